"""One lane of the engine's learner parts, driven from Python for a `Learner`.

Nodes are numbered as policies number them, and lengths are in the policies' unit. No walk is
checked here, and nothing is safe from two threads: `Learner` sees to both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastwalk import specs
from fastwalk.arrays import zeros
from fastwalk.engine import faults, job, learner, trees
from fastwalk.engine.experiment import MOST_EPOCHS
from fastwalk.engine.lists import STEP, FirstVisits, Steps
from fastwalk.errors import FastwalkError
from fastwalk.jit.internals import reason
from fastwalk.jit.parts import Packed, Part, axes_of
from fastwalk.policies import Policy, sparse_model
from fastwalk.policies.base import Problem
from fastwalk.policies.ordinary import Ordinary
from fastwalk.policies.race import Racing
from fastwalk.policies.uniform import Uniform
from fastwalk.rng import Purpose, streams
from fastwalk.strategies.blame import blaming
from fastwalk.strategies.compiling import Hooks

_POOL = 1_024  # A longer walk is handed over in stretches of this many steps.
# A walk is longer than this many times a true `remaining` with a chance of e⁻¹⁹ at most.
_UNLIKELY = 20

# What to say when a policy reads a fact that its Learner wasn't given.
_UNSTATED = {
    "epochs": "is tuned to a horizon. Give the Learner epochs=, about how many walks you expect.",
    "rho": "needs to know ρ. Give the Learner rho=, the highest chance at any node that a walk "
    "goes on.",
    "remaining": "can keep to its delta only if it is told `remaining`: however long a visit has "
    "lasted, at most this much more is expected. `fastwalk identify --log FILE` prints it for a "
    "log of past visits. Give it to the Learner as remaining=.",
}


@dataclass(frozen=True)
class Facts(specs.Spec):
    """What the user has said of the walks to come."""

    name = "Learner"

    longest: float
    epochs: int | None
    rho: float | None
    remaining: float | None

    def check(self) -> None:
        self.require("longest", self.longest > 0, "above 0")
        self.require("rho", self.rho is None or 0 < self.rho < 1, "between 0 and 1")
        self.require("remaining", self.remaining is None or self.remaining >= 0, "0 or more")
        if self.epochs is not None:
            specs.count(self.epochs, "epochs", 1, MOST_EPOCHS)


class StatedProblem(Problem):
    """A problem with no graph behind it. Making one refuses a policy that can't learn from it."""

    def __init__(self, policy: Policy[Any], nodes: int, all_nodes: int, facts: Facts) -> None:
        if isinstance(policy, Ordinary):
            raise FastwalkError(f"{policy.name} already has select and observe: call those.")
        if "M" in policy.knows:
            raise FastwalkError(
                f"{policy.name} must be told the transition matrix, which real walks don't have. "
                "Use ada-ix or exp3."
            )
        if len({facts.remaining, policy.parameters.get("remaining")} - {None}) > 1:
            raise FastwalkError(f"remaining is given twice, here and in {policy.describe()}.")
        job.refuse_size(policy, nodes, all_nodes, "this Learner")
        policy.check_hooks()
        self.nodes, self.all_nodes, self.longest, self._links = nodes, all_nodes, facts.longest, 0
        self._name, self._knows, self._facts = policy.name, policy.knows, facts

    epochs = property(lambda self: self._stated("epochs", "T"))
    rho = property(lambda self: self._stated("rho", "rho"))
    remaining = property(lambda self: self._stated("remaining", "remaining"))

    def _stated(self, fact: str, declared_as: str) -> Any:
        self._allow(declared_as)
        if getattr(self._facts, fact) is None:
            raise FastwalkError(f"{self._name} {_UNSTATED[fact]}")
        return getattr(self._facts, fact)


class Walk(NamedTuple):
    """A walk as the policy sees it."""

    epoch: int  # of its play, or 0 if it has none
    nodes: list[int]
    lengths: list[float]
    draw: Sequence[float]


class Lane:
    """A policy's state and compiled parts, with the lists that a run's walks would have filled."""

    def __init__(self, policy: Policy[Any], problem: Problem, root: int, index: int) -> None:
        self._room_grows = isinstance(policy, sparse_model.SparseModel) and policy.edges is None
        with blaming(policy.name):
            self.policy = policy = policy.resolve(problem)
            self.state, for_two = policy.start(problem, 1), policy.start(problem, 2)
        job.refuse_state(policy.name, self.state)
        # With the lane axes that a run would declare, the two share their compiled parts.
        self._axes = axes_of((self.state,), 1) & axes_of((for_two,), 2)
        self.nodes, self.exit = problem.nodes, problem.all_nodes
        self.weighs = policy.selection() == "weight"
        self.stream = streams(root, Purpose.POLICY, range(index, index + 1))
        self._draws_at_start = self.stream.item(3)  # A stream's last word counts its draws.
        self._tree = trees.uses_tree(policy, self.nodes)
        self._lists_visits = learner.reads_visits(policy, self._tree)
        selection = learner.start_selection(self.stream, self.nodes)
        visits = FirstVisits.empty(1, self.nodes + 1)
        steps = Steps.empty(zeros(_POOL, STEP), 1, 1)
        steps.end[0] = 1
        self._learning = learner.start_learning(
            policy,
            self.state,
            selection,
            visits.node[:1],
            visits,
            steps,
            tree=self._tree,
            recalling=True,
        )
        self.verdict, self.draw_size = self._learning.verdict, len(self._learning.draw)
        self._link()

    def _link(self) -> None:
        """Compile the parts, and bind them to the present state."""
        hooks, packed = Hooks.of(type(self.policy)), Packed(self._learning, 1, self._axes)
        codes = learner.learner_code(hooks, self._tree)._asdict()
        try:
            self._parts = {name: Part(code, packed) for name, code in codes.items() if code}
        except Exception as error:
            faults.refuse_hooks(hooks, self.state)
            raise FastwalkError(f"{self.policy.name} won't compile: {reason(error)}") from None

    def run(self, part: str, t: int) -> None:
        """Run one of `LearnerCode`'s parts, if the policy has it, and raise for a hook's fault."""
        if part not in self._parts:
            return
        try:
            self._parts[part].run(t)
        except Exception as error:  # A compiled hook can't say at which line.
            raise FastwalkError(
                f"{self.policy.name} failed: {error!r}. `fastwalk run` on a graph finds the line."
            ) from error
        fault = self._learning.selection.fault
        if fault.item(0):
            noted, fault[0] = fault.copy(), 0
            faults.blame(noted, self.policy, self.nodes)

    def select(self, t: int, forced: int | None) -> tuple[int, float | None, tuple[float, ...]]:
        """Return the node of epoch t, its chance if that is known, and what to recall of the draw.

        A node that is `forced`, as in the warm-up, is played without asking the policy.
        """
        selection = self._learning.selection
        if forced is None:
            self.run("prepare", t)
            self.run("select", t)
        else:
            selection.play[0], selection.total[0] = forced, 0.0
        node = selection.play.item(0)
        draw: tuple[float, ...] = ()
        if self.draw_size:
            self.run("note_draw", t)
            draw = tuple(self._learning.draw.ravel().tolist())
        return node, self._chance(node, draw) if forced is None else 1.0, draw

    def _chance(self, node: int, draw: Sequence[float]) -> float | None:
        if draw:  # It holds every node's weight, or only the played node's, and then their total.
            return draw[node if len(draw) > 2 else 0] / draw[-1]
        if self.weighs:
            total: float = self._learning.selection.total.item(0)
            return float(self.policy.weight(self.state, node, 0)) / total
        if type(self.policy) is Uniform:
            return 1 / self.nodes
        return 1.0 if self.stream.item(3) == self._draws_at_start else None

    def learn(self, walk: Walk, t: int) -> None:
        """Let the policy learn from a walk, as that of epoch t."""
        _, nodes, lengths, draw = walk
        if self._room_grows and sparse_model.spare_room(self.state) < len(nodes):
            self.grow_room(2 * (self.state.edges.used.item(0) + len(nodes)))
        visits, steps = self._learning.visits, self._learning.steps
        firsts, total = {nodes[0]: 0.0}, 0.0
        for node, length in zip(nodes, lengths, strict=True):
            if self._lists_visits and node < self.nodes:
                firsts.setdefault(node, total)
            total += length
        visits.length[0], visits.end[0] = total, len(firsts)
        visits.node[: len(firsts)] = list(firsts)
        visits.before[: len(firsts)] = list(firsts.values())
        if draw:
            self._learning.draw[:, 0] = draw
            self.run("recall_draw", t)
        if "see_steps" in self._parts:
            targets = [*nodes[1:], self.exit]
            for low in range(0, len(nodes), _POOL):
                size = min(len(nodes) - low, _POOL)
                steps.stretches["source"], steps.stretches["end"] = nodes[low], size
                steps.pool["target"][:size] = targets[low : low + size]
                steps.pool["length"][:size] = lengths[low : low + size]
                self.run("see_steps", t)
        self.run("learn", t)

    def grow_room(self, edges: int) -> None:
        """Give `sparse-model` room for so many edges, unless its user has set a limit."""
        if self._room_grows:
            self.state = sparse_model.with_room(self.state, edges)
            self._learning = self._learning._replace(policy=self.state)
            self._link()

    def require_recall(self) -> None:
        """Refuse a policy that can't weigh a walk by an earlier draw."""
        if self.weighs and not self.draw_size:
            raise FastwalkError(
                f"{self.policy.name} draws by weight, so it can learn only from the walk of its "
                "latest play. For others, give it the hook recall_draw(s, v, lane, weight, total)."
            )

    def doubt(self, length: float) -> str | None:
        """What is seen to be wrong with a parameter, now that a walk of this length has come."""
        policy = self.policy
        proved = isinstance(policy, Racing) and policy.test == "proved"
        if proved and length > _UNLIKELY * (remaining := policy.parameters["remaining"]):
            return (
                f"a walk of length {length:g} shows that remaining={remaining:g} is too small, so "
                f"{policy.name} may err more often than delta allows. Start a new test with a "
                "larger one."
            )
        limited = isinstance(policy, sparse_model.SparseModel) and not self._room_grows
        if limited and not sparse_model.spare_room(self.state):
            return (
                f"{policy.describe()} has filled its room, and learns less from here on. One that "
                "is started without `edges` grows its room."
            )
        return None
