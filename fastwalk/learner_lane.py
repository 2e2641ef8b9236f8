"""One lane of the engine's learner parts, driven from Python for a `Learner`.

Nodes are numbered as policies number them, and lengths are in the policies' unit. Nothing here is
checked, or safe from two threads: `Learner` sees to both.
"""

from collections.abc import Callable, Sequence
from typing import Any

from fastwalk.arrays import zeros
from fastwalk.engine import faults, job, learner, trees
from fastwalk.engine.lists import STEP, FirstVisits, Steps
from fastwalk.errors import FastwalkError
from fastwalk.jit.internals import reason
from fastwalk.jit.parts import Code, Packed, Part, axes_of
from fastwalk.policies import Policy, sparse_model
from fastwalk.policies.base import Problem
from fastwalk.policies.race import Racing
from fastwalk.policies.uniform import Uniform
from fastwalk.rng import Purpose, streams
from fastwalk.strategies.blame import blaming
from fastwalk.strategies.compiling import Hooks

_POOL = 1_024  # A longer walk is handed over in stretches of this many steps.
# A walk is longer than this many times a true `remaining` with a chance of e⁻¹⁹ at most.
_UNLIKELY = 20

Chosen = tuple[int, float | None, tuple[float, ...]]
"""A node, its chance if that is known, and what to recall of the draw."""


# What to say when a policy reads a fact that its Learner wasn't given.
_UNSTATED = {
    "epochs": "is tuned to a horizon. Give the Learner epochs=, about how many walks you expect.",
    "rho": "needs to know ρ. Give the Learner rho=, the highest chance at any node that a walk "
    "goes on.",
    "remaining": "can keep to its delta only if it is told `remaining`: however long a visit has "
    "lasted, at most this much more is expected. `fastwalk identify --log FILE` prints it for a "
    "log of past visits. Give it to the Learner as remaining=.",
}


class StatedProblem(Problem):
    """A problem with no graph behind it. It knows only the `facts` that the user has stated."""

    def __init__(
        self, policy: Policy[Any], nodes: int, all_nodes: int, longest: float, **facts: Any
    ) -> None:
        self.nodes, self.all_nodes, self.longest, self._links = nodes, all_nodes, longest, 0
        self._name, self._knows, self._facts = policy.name, policy.knows, facts

    epochs = property(lambda self: self._stated("epochs", "T"))
    rho = property(lambda self: self._stated("rho", "rho"))
    remaining = property(lambda self: self._stated("remaining", "remaining"))

    def _stated(self, fact: str, declared_as: str) -> Any:
        self._allow(declared_as)
        if self._facts.get(fact) is None:
            raise FastwalkError(f"{self._name} {_UNSTATED[fact]}")
        return self._facts[fact]


class Lane:
    """A policy's state and compiled parts, with the lists that a run's walks would have filled."""

    def __init__(self, policy: Policy[Any], problem: Problem, root: int, index: int) -> None:
        self._room_grows = isinstance(policy, sparse_model.SparseModel) and policy.edges is None
        with blaming(policy.name):
            self.policy = policy = policy.resolve(problem)
            self.state = policy.start(problem, 1)
        job.refuse_state(policy.name, self.state)
        self.nodes, self.exit = problem.nodes, problem.all_nodes
        self.weighs = policy.selection() == "weight"
        self.stream = streams(root, Purpose.POLICY, range(index, index + 1))
        self._draws_at_start = self.stream.item(3)  # A stream's last word counts its draws.
        self._selection = selection = learner.start_selection(self.stream, self.nodes)
        self._tree = tree = trees.uses_tree(policy, self.nodes)
        self._lists_visits = learner.reads_visits(policy, tree)
        self._visits = FirstVisits.empty(1, self.nodes + 1)
        self._steps = Steps.empty(zeros(_POOL, STEP), 1, 1)
        self._steps.end[0] = 1
        self._targets, self._lengths = (self._steps.pool[name] for name in ("target", "length"))
        self._source, self._end = (self._steps.stretches[name] for name in ("source", "end"))
        self._learning = learning = learner.start_learning(
            *(policy, self.state, selection, self._visits.node[:1], self._visits, self._steps),
            tree=tree,
            recalling=True,
        )
        self.verdict, self.draw_size = learning.verdict, len(learning.draw)

        # With the lane axes that a run would declare, the two share their compiled parts.
        with blaming(policy.name):
            self._axes = axes_of((self.state,), 1) & axes_of((policy.start(problem, 2),), 2)
        self._bind()

    def _bind(self) -> None:
        """Link the compiled parts to the present state."""
        policy, tree = self.policy, self._tree
        self._packed = Packed(self._learning, 1, self._axes)  # The parts hold only its address.
        hooks = Hooks.of(type(policy))

        def bound(code: Code | None) -> Any:
            try:
                return code and _explained(Part(code, self._packed).run, hooks)
            except Exception as error:
                if not hooks.is_plugin:
                    raise
                faults.refuse_hooks(hooks, self.state)
                raise FastwalkError(f"{policy.name} won't compile: {reason(error)}") from None

        self._parts: Any = learner.LearnerCode(*map(bound, learner.learner_code(hooks, tree)))

    def grow_room(self, edges: int) -> None:
        """Give `sparse-model` room for so many edges, unless its user has set a limit."""
        if self._room_grows:
            self.state = sparse_model.with_room(self.state, edges)
            self._learning = self._learning._replace(policy=self.state)
            self._bind()

    def play(self, node: int) -> Chosen:
        """Play a node without asking the policy, as the warm-up does."""
        self._selection.play[0], self._selection.total[0] = node, 0.0
        return node, 1.0, self._noted_draw()

    def prepare(self, t: int) -> None:
        if self._parts.prepare:
            self._parts.prepare(t)

    def select(self, t: int) -> Chosen:
        """Let the policy choose in epoch t."""
        self.prepare(t)
        self._parts.select(t)
        self._check()
        node, chance = self._selection.play.item(0), None
        draw = self._noted_draw()
        if draw:  # It holds every node's weight, or only the played node's, and then their total.
            chance = draw[node if len(draw) > 2 else 0] / draw[-1]
        elif self.weighs:
            chance = float(self.policy.weight(self.state, node, 0)) / self._selection.total.item(0)
        elif type(self.policy) is Uniform:
            chance = 1 / self.nodes
        elif self.stream.item(3) == self._draws_at_start:
            chance = 1.0
        return node, chance, draw

    def require_recall(self) -> None:
        """Refuse a policy that can't weigh a walk by an earlier draw."""
        if self.weighs and not self.draw_size:
            raise FastwalkError(
                f"{self.policy.name} draws by weight, so it can learn only from the walk of its "
                "latest play. For others, give it the hook recall_draw(s, v, lane, weight, total)."
            )

    def learn(
        self, t: int, walk: Sequence[int], lengths: Sequence[float], draw: Sequence[float]
    ) -> None:
        """Let the policy learn from the walk of epoch t."""
        if self._room_grows and sparse_model.spare_room(self.state) < len(walk):
            self.grow_room(2 * (self.state.edges.used.item(0) + len(walk)))
        parts, visits = self._parts, self._visits
        firsts: dict[int, float] = {walk[0]: 0.0}
        total = 0.0
        for node, length in zip(walk, lengths, strict=True):
            if self._lists_visits and node < self.nodes and node not in firsts:
                firsts[node] = total
            total += length
        visits.length[0], visits.end[0] = total, len(firsts)
        visits.node[: len(firsts)] = list(firsts)
        visits.before[: len(firsts)] = list(firsts.values())
        if parts.recall_draw:
            self._learning.draw[:, 0] = draw
            parts.recall_draw(t)
        if parts.see_steps:
            targets = [*walk[1:], self.exit]
            for low in range(0, len(walk), _POOL):
                self._source[0], self._end[0] = walk[low], (size := min(len(walk) - low, _POOL))
                self._targets[:size] = targets[low : low + size]
                self._lengths[:size] = lengths[low : low + size]
                parts.see_steps(t)
        parts.learn(t)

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

    def judge(self, t: int) -> None:
        """Ask a rule that stops whether it is done."""
        if self._parts.judge:
            self._parts.judge(t)
            self._check()

    def _noted_draw(self) -> tuple[float, ...]:
        if not self._parts.note_draw:
            return ()
        self._parts.note_draw(0)
        return tuple(self._learning.draw.ravel().tolist())

    def _check(self) -> None:
        if self._selection.fault.item(0):
            noted, self._selection.fault[0] = self._selection.fault.copy(), 0
            faults.blame(noted, self.policy, self.nodes)


def _explained(run: Callable[[int], int], hooks: Hooks) -> Callable[[int], int]:
    """A plug-in's compiled hook can fail, and can't say at which line."""

    def explained(t: int) -> int:
        try:
            return run(t)
        except Exception as error:
            raise FastwalkError(
                f"{hooks.owner.name} failed: {error!r}. `fastwalk run` on a graph finds the line."
            ) from error

    return explained if hooks.is_plugin else run
