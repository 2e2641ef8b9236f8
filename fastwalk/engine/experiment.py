"""What to run, as a plain value. The engine's `Job` checks that it can be run, and runs it."""

import dataclasses
import functools
from typing import Any

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.engine.sources import Source, aligned
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.policies.base import Policy
from fastwalk.strategies.adversary import Adversary
from fastwalk.strategies.reach import digest

NUMERICS = 1
"""Goes up with any change to the engine that changes a seed's numbers."""
SPLIT_NUMERICS = 1
"""Goes up with any change to splitting that changes an ensemble's numbers."""

MOST_EPOCHS = 4_000_000_000  # Walks stamp nodes with the epoch, in 32 bits.
MOST_PHASES = 1_000


def default_policies(adversary: Adversary[Any] | None) -> list[str]:
    return ["greedy", "ucb"] if adversary is None else ["exp-weights"]


@dataclasses.dataclass(frozen=True, eq=False)
class Experiment:
    graph: Graph
    policy: Policy[Any]
    adversary: Adversary[Any] | None
    epochs: int
    playable: tuple[str, ...] | None = None
    replay: Source | None = None
    """Recorded visits to replay, in place of walks on `graph`, which is then fitted to them."""
    then: tuple[Graph, ...] = ()
    """Graphs that take turns with the first, and start over."""
    period: int | None = None
    """The epochs in a graph's turn. By default each has one turn, and they fill the horizon."""
    delay: int = 0
    """A walk reaches the policy this many epochs after the end of its batch."""
    batch: int = 1
    split: bool = False
    """Whether each row is the weighted mean of an ensemble, in place of one seed: see `split`."""

    def __post_init__(self) -> None:
        for name, least in {"epochs": 1, "period": 1, "delay": 0, "batch": 1}.items():
            if name != "period" or self.period is not None:
                count = specs.count(getattr(self, name), name, least, MOST_EPOCHS)
                object.__setattr__(self, name, count)
        object.__setattr__(self, "then", tuple(self.then))
        if self.period is not None and not self.then:
            raise FastwalkError("a period is each graph's turn, so name another with --then.")
        if self.then and self.replay is not None:
            raise FastwalkError("a replay takes its walks from the log: drop --then.")
        if len(self.then) >= MOST_PHASES:
            raise FastwalkError(f"at most {MOST_PHASES:,} graphs can take turns.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def sources(self) -> tuple[Source, ...]:
        """Where the walks of each phase come from."""
        if self.replay is not None:
            return (self.replay,)
        return tuple(Source(aligned(graph, self.graph)) for graph in (self.graph, *self.then))

    @property
    def phase_epochs(self) -> int:
        return self.period or -(-self.epochs // (1 + len(self.then)))

    @property
    def is_late(self) -> bool:
        return self.delay > 0 or self.batch > 1

    @property
    def graph_name(self) -> str:
        return self.sources[0].name

    @property
    def policy_name(self) -> str:
        return self.policy.describe()

    @property
    def adversary_name(self) -> str:
        return self.adversary.describe() if self.adversary else "none"

    @functools.cached_property
    def playable_nodes(self) -> Ints:
        if self.playable is None:
            return self.sources[0].playable()
        if not self.playable:
            raise FastwalkError("the list of playable nodes is empty.")
        return np.unique([self.graph.index(label) for label in self.playable])

    @functools.cached_property
    def fingerprint(self) -> str:
        """Of all that decides the numbers, but for the root seed."""
        # Stored results keep their fingerprints, so an option counts only when it is used.
        first, *later = (source.digest for source in self.sources)
        return digest(
            NUMERICS,
            first,
            self.playable_nodes.astype(np.int64).tobytes(),
            self.policy.fingerprint,
            self.adversary and self.adversary.fingerprint,
            self.epochs,
            *(("then", *later, self.phase_epochs) if later else ()),
            *(("late", self.delay, self.batch) if self.is_late else ()),
            *(("split", SPLIT_NUMERICS) if self.split else ()),
        )
