"""The contracts of a policy and of a rule, and what they are told before they play.

A policy's nodes are numbered 0..K−1 over the playable ones, and its lengths are in units of the
longest edge where that exceeds 1. Its state is a NamedTuple of numbers and arrays, each lane's
part its own. In each epoch the engine calls, of the hooks that the policy defines:

1. `prepare`;
2. one way to select: `score`; `mean`, `spread` and `width`; `weight`, `rescale` and `drawing`; or
   `choose`;
3. `recall_draw`;
4. `transition`, for each step of the walk;
5. `reward`;
6. `estimate` for all first visits, and then `observe` for all of them, in the walk's order;
7. `finish`.

During the warm-up it plays each node in turn, in place of 1 and 2. Where feedback is late, 3 to 7
are called for each walk as it arrives, and the warm-up lasts until a walk from each node has.

A rule is a policy that looks for the best node. After each epoch from the end of the warm-up on,
the engine calls its `stop`. It calls `recommend` once: when `stop` first returns true, or else at
the horizon.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.strategies.base import Strategy, added


class Problem:
    """The size of the graph, and whatever else the policy declares that it `knows`.

    Arrays follow the policy's numbering of nodes: the K playable ones first.
    """

    def __init__(
        self,
        graph: Graph,
        order: Ints,
        playable: int,
        epochs: int,
        knows: tuple[str, ...],
        longest: float = 1.0,
        remaining: float = math.inf,
    ) -> None:
        self.nodes = playable
        """K, the number of playable nodes."""
        self.all_nodes = graph.nodes
        self.longest = longest
        """The longest edge, in the user's units. Hooks see lengths over max(1, longest)."""
        self._graph, self._order, self._epochs, self._knows = graph, order, epochs, knows
        self._remaining = remaining

    @property
    def epochs(self) -> int:
        """The horizon T."""
        self._allow("T")
        return self._epochs

    @property
    def rho(self) -> float:
        """ρ, the largest row sum of M, or a stand-in where that is 0 or all but 1."""
        self._allow("rho", "M")
        rho = self._graph.max_row_sum
        if rho > 1 - 1e-5:
            return 1 - 1 / float(analysis.expected_steps(self._graph).max())
        return rho or 0.5

    @property
    def remaining(self) -> float:
        """However long a walk has lasted, at most this much more is expected."""
        self._allow("remaining")
        return self._remaining

    @property
    def transitions(self) -> Floats:
        """[all_nodes, all_nodes + 1]: M, with the exit as the last column."""
        self._allow("M")
        graph = self._graph
        table = np.zeros((graph.nodes, graph.nodes + 1))
        np.add.at(table, (graph.source, graph.target), graph.probability)
        ordered: Floats = table[np.ix_(self._order, np.append(self._order, graph.nodes))]
        return ordered

    @property
    def expected_visits(self) -> Floats:
        """[K, all_nodes]: N, the expected visits to each node in a walk from each playable one."""
        self._allow("M")
        rows = np.ix_(self._order[: self.nodes], self._order)
        visits: Floats = analysis.expected_visits(self._graph)[rows]
        return visits

    @property
    def hit_probabilities(self) -> Floats:
        """[K, K]: q, the chance that a walk from the row's node visits the column's."""
        visits = self.expected_visits[:, : self.nodes]
        hits: Floats = np.clip(visits / visits.diagonal(), 0, 1)
        return hits

    @property
    def centrality(self) -> Floats:
        """[K]: α, each node's least hit probability."""
        self._allow("M")
        return analysis.centrality(self._graph, self._order[: self.nodes])

    @property
    def _labels(self) -> list[str]:
        return [self._graph.labels[node] for node in self._order.tolist()]

    @functools.cached_property
    def _links(self) -> int:
        """How many ordered pairs of different nodes have an edge."""
        graph = self._graph
        between = (graph.target != graph.source) & (graph.target != graph.nodes)
        pairs = graph.source[between].astype(np.int64) * graph.nodes + graph.target[between]
        return int(np.count_nonzero(np.diff(np.sort(pairs), prepend=-1)))

    def _allow(self, *facts: str) -> None:
        if not set(facts) & set(self._knows):
            raise FastwalkError(
                f"a policy reads {facts[0]} without declaring it. "
                f'Add knows = ("{facts[0]}",) to its class.'
            )


State = TypeVar("State")

SELECTIONS = ("score", "mean", "weight", "choose")
FEEDBACK = {"reward": "reward", "observe": "first visits", "transition": "transitions"}


@dataclass(frozen=True)
class Policy(Strategy, Generic[State]):
    """A way of choosing where each walk starts. Its dataclass fields are its parameters."""

    HOOKS: ClassVar[tuple[str, ...]] = (
        *("prepare", "score", "mean", "spread", "width", "weight", "rescale", "drawing"),
        *("choose", "recall_draw", "transition", "reward", "estimate", "observe", "finish"),
    )
    REQUIRED: ClassVar[tuple[str, ...]] = ("start",)

    knows: ClassVar[tuple[str, ...]] = ()
    """What `Problem` may tell it: any of "M", "T", "rho" and "remaining"."""
    warms_up: ClassVar[bool] = True
    """Whether epochs 1..K play each node once."""
    local: ClassVar[bool] = False
    """A promise that a node's `mean`, `spread` or `weight` changes only when a walk visits it, or
    in `rescale`. On large graphs the engine then keeps a tree, where it would scan every node."""
    cost: ClassVar[str] = "K"
    """How the work of an epoch grows, for `fastwalk list`."""
    most_nodes: ClassVar[int | None] = None
    """The most nodes that it can handle."""
    counts_all_nodes: ClassVar[bool] = True
    """Whether nodes that can't be played count toward `most_nodes`."""
    instead: ClassVar[str] = "ucb"
    """A policy to suggest on larger graphs."""

    def resolve(self, problem: Problem) -> Self:
        """This policy with the parameters that depend on the problem filled in."""
        return self

    def start(self, problem: Problem, lanes: int) -> State:
        """The state before the first epoch. This is ordinary Python; the hooks are compiled."""
        raise NotImplementedError

    def _doubts(self, problem: Problem) -> list[str]:
        """What the user should know of the parameters that they gave, before a run."""
        return []

    def _check_log(self) -> None:
        """Refuse, or warn, if it is about to be shown recorded visits and mustn't trust them."""

    @staticmethod
    def prepare(s: Any, lane: int, t: int, rng: Words) -> None:
        """Get ready to select in epoch t, counted from 1."""

    @staticmethod
    def score(s: Any, v: int, lane: int, t: int) -> float:
        """Play the node that scores highest, the lowest of any that tie. Only reads the state."""
        return 0.0

    @staticmethod
    def mean(s: Any, v: int, lane: int) -> float:
        """Play as if `score` were mean + width·spread."""
        return 0.0

    @staticmethod
    def spread(s: Any, v: int, lane: int) -> float:
        return 0.0

    @staticmethod
    def width(s: Any, t: int) -> float:
        return 0.0

    @staticmethod
    def weight(s: Any, v: int, lane: int) -> float:
        """Draw a node in proportion to its weight. Only reads the state."""
        return 1.0

    @staticmethod
    def rescale(s: Any, lane: int) -> None:
        """Bring the total weight back toward 1. Called when it has left 1e-50 to 1e50."""

    @staticmethod
    def drawing(s: Any, lane: int, total: float) -> None:
        """Hear the total weight, just before a draw."""

    @staticmethod
    def choose(s: Any, lane: int, t: int, rng: Words) -> int:
        """Name the node to play."""
        return 0

    @staticmethod
    def recall_draw(s: Any, v: int, lane: int, weight: float, total: float) -> None:
        """Hear again v's weight, and the total, at the draw of the walk that is about to be shown.

        The node that was played comes last. A policy that sees only rewards hears of no other.
        """

    @staticmethod
    def transition(s: Any, source: int, target: int, lane: int, length: float) -> None:
        """See a step. Nodes from K up can't be played, and `problem.all_nodes` is the exit."""

    @staticmethod
    def reward(s: Any, v: int, lane: int, length: float) -> None:
        """See the length of the walk from v, the node that was played."""

    @staticmethod
    def estimate(s: Any, v: int, lane: int, sample: float) -> float:
        """Turn a sample into what `observe` gets, while the state is as it was at the draw."""
        return sample

    @staticmethod
    def observe(s: Any, v: int, lane: int, sample: float, entry: bool) -> None:
        """See the length from the first visit to v to the exit. `entry`: the walk began at v."""

    @staticmethod
    def finish(s: Any, lane: int, t: int) -> None:
        """End the feedback of epoch t."""

    @classmethod
    def reads(cls) -> list[str]:
        return [feedback for hook, feedback in FEEDBACK.items() if cls.defines(hook)]

    @classmethod
    def selection(cls) -> str:
        """The hook by which it selects. A subclass's choice overrides its parent's."""
        for base in cls.__mro__[: cls.__mro__.index(Policy)]:
            ways = [hook for hook in SELECTIONS if hook in vars(base)]
            if len(ways) == 1:
                return ways[0]
            if ways:
                break
        raise FastwalkError(f"{cls.name} must define exactly one of {', '.join(SELECTIONS)}.")

    @classmethod
    def check_hooks(cls) -> None:
        super().check_hooks()
        cls.selection()
        pairs = ("spread", "width"), ("width", "spread"), ("estimate", "observe")
        for hook, partner in (*pairs, ("recall_draw", "weight")):
            if cls.defines(hook) and not cls.defines(partner):
                raise FastwalkError(f"{cls.name} defines {hook}, so it needs {partner} too.")


@dataclass(frozen=True)
class Rule(Policy[State]):
    """A policy that stops, and names a node. `fastwalk.identify` runs it."""

    HOOKS = (*Policy.HOOKS, "stop", "recommend")
    REQUIRED = ("start", "stop", "recommend")

    delta: float = field(default=0.05, kw_only=True)
    """The chance of an error that is allowed."""
    epsilon: float = field(default=0.0, kw_only=True)
    """A node within this much of the best value is no error. It is in the graph's own units."""

    def __post_init__(self) -> None:
        super().__post_init__()  # These two aren't left to `check`, which a subclass may replace.
        self.require("delta", 0 < self.delta < 1, "between 0 and 1, such as 0.05")
        self.require("epsilon", self.epsilon >= 0, "0 or more")

    def _check_log(self) -> None:
        if self.reads() != ["reward"]:
            warn(
                f"{self.name} trusts that a page met mid-visit is the same as an entry there. Real "
                "visitors aren't like that, so it may err far more often than delta allows. Plan a "
                "real test with track-reward or even-split."
            )

    @staticmethod
    def stop(s: Any, lane: int, t: int) -> bool:
        """Whether enough has been seen by the end of epoch t."""
        return False

    @staticmethod
    def recommend(s: Any, lane: int) -> int:
        """Name the node that it takes for the best."""
        return 0


FOREVER = 2**62  # the memory of a policy that never forgets


@dataclass(frozen=True)
class Scaled(Policy[State]):
    """A policy whose exploration is multiplied by `scale`."""

    scale: float = added(1.0)

    def check(self) -> None:
        super().check()
        self.require("scale", 0 <= self.scale <= 1e100, "from 0 to 1e100")


@dataclass(frozen=True)
class Forgetful(Policy[State]):
    """A policy in which what it has seen fades by a factor of about e in `memory` epochs."""

    memory: int | None = added(None)

    def check(self) -> None:
        super().check()
        self.require("memory", self.memory is None or 2 <= self.memory < FOREVER, "2 or more")
