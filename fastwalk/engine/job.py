"""A job: an experiment that is checked, renumbered and tabulated, so that kernels can trust it.

Its sizes also say how many seeds should run side by side.
"""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastwalk import machine, specs
from fastwalk.arrays import Ints
from fastwalk.engine import learner, recorder, sources, tables, trees
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.lists import Lateness
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.engine.recorder import Values
from fastwalk.engine.sources import MOST_STEPS
from fastwalk.engine.splitting import Schedule
from fastwalk.engine.tables import Phase, Tables
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.graphs.graph import Graph
from fastwalk.jit.parts import Axes, axes_of, leaves
from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.ordinary import Ordinary
from fastwalk.strategies.adversary import FIXED, Arena, Channels
from fastwalk.strategies.blame import blaming
from fastwalk.strategies.compiling import Hooks

MOST_SLOPES = 25_000_000  # Exact regret needs a float for each node, channel and phase.

MOST_LANES = 256  # More gain nothing, and leave the first-level cache.
FEWEST_LANES = 16  # Fewer no longer fill vectors or hide latency.
CACHE_BYTES = 16 << 20  # A block should fit in this, to be served from the last-level cache.
MEMORY_BYTES = 3 << 29  # for all the blocks that run at once
POOL_BYTES = 96 << 20  # for the ensembles that run side by side
SLICE_SECONDS = 0.05  # Kernels return this often, so that Ctrl-C and progress work.

_PLAIN = np.ndarray, np.generic, int, float
_PATH_BYTES = 96  # A move table takes about this much for each path, while it is built or after.
_SEEDS_AN_ENSEMBLE = 16  # A guess at its cost, which runs from 3 seeds to 140.
# Guesses at what an ordinary Python policy takes, for a seed and for an epoch.
_ORDINARY_BYTES = 1 << 20
_ORDINARY_NANOSECONDS = 30_000


@dataclass(frozen=True, eq=False)
class Job:
    """An experiment, with all else that its seeds need. Making one refuses what can't be run.

    What it derives is worked out on first use, and only its fields are pickled.
    """

    experiment: Experiment
    root: int = 0
    checkpoints: Ints | None = None
    """Any zeros, and then epochs that rise to the horizon. By default only the horizon."""
    record: Collection[str] = ()
    device: str = "cpu"
    checked: bool = False
    """Whether to run the strategies' hooks as plain Python."""

    def __post_init__(self) -> None:
        for name in set(self.record) - set(QUANTITIES):
            raise unknown("record", name, QUANTITIES)
        rising = self.checkpoint_epochs[self.checkpoint_epochs != 0]
        if (np.diff(rising, prepend=0) <= 0).any() or self.checkpoint_epochs[-1] != self.epochs:
            raise FastwalkError(f"checkpoints must rise to the horizon, {self.epochs:,}.")
        refuse_misfits(self.experiment)
        if self.experiment.split and (obstacle := self._split_obstacle):
            raise FastwalkError(f"--split can't {obstacle}. Drop one of the two.")
        needed = self.working_bytes
        # Asking the system takes a while, and any machine has this much.
        if needed > CACHE_BYTES and needed > (memory := machine.total_memory()):
            raise FastwalkError(
                f"one seed of {self.name} needs {needed / 1e9:.1f} GB on this graph, and "
                f"{memory / 1e9:.1f} GB may be used. Use a smaller graph, a lighter policy or "
                "less delay."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def warn(self) -> None:
        """Say what the user should know before trusting the results."""
        warn_of_doubts(self.experiment, self.warm_up, self.values)
        for doubt in self.experiment.policy._doubts(self.problem):
            warn(doubt)

    @property
    def name(self) -> str:
        policy, adversary = self.experiment.policy, self.experiment.adversary
        return policy.name + (f" against {adversary.name}" if adversary else "")

    @property
    def epochs(self) -> int:
        return self.experiment.epochs

    @property
    def nodes(self) -> int:
        """K, the number of playable nodes."""
        return len(self.experiment.playable_nodes)

    @property
    def has_plugin(self) -> bool:
        return any(hooks.is_plugin for hooks in (self.policy_hooks, self.adversary_hooks) if hooks)

    @property
    def is_ordinary(self) -> bool:
        """Whether the policy is an ordinary Python object, whose state the engine can't see."""
        return isinstance(self.experiment.policy, Ordinary)

    @functools.cached_property
    def checkpoint_epochs(self) -> Ints:
        return np.array([self.epochs] if self.checkpoints is None else self.checkpoints, np.int64)

    @functools.cached_property
    def order(self) -> Ints:
        """The graph's node for each of the policy's numbers: the playable ones come first."""
        nodes, playable = np.arange(self.experiment.graph.nodes), self.experiment.playable_nodes
        return np.argsort(~np.isin(nodes, playable), kind="stable")

    @functools.cached_property
    def problem(self) -> Problem:
        knows, playable = self.experiment.policy.knows, self.experiment.playable_nodes
        bounded = self.experiment.sources if "remaining" in knows else ()
        remaining = max((source.remaining(playable) for source in bounded), default=np.inf)
        return Problem(
            self._told[0], self.order, self.nodes, self.epochs, knows, self.longest, remaining
        )

    @functools.cached_property
    def arena(self) -> Arena:
        return Arena(self._told[0], self.experiment.playable_nodes, self.epochs)

    @functools.cached_property
    def policy(self) -> Policy[Any]:
        """With the parameters that depend on the problem filled in."""
        with blaming(self.name):
            return self.experiment.policy.resolve(self.problem)

    @property
    def parameters(self) -> dict[str, int | float | str | bool]:
        """Every parameter of the graph, the resolved policy and the adversary."""
        graph, adversary = self.experiment.graph, self.experiment.adversary
        groups: dict[str, Any] = {"graph": graph, "policy": self.policy, "adversary": adversary}
        return {
            f"{group}.{key}": value if isinstance(value, int | float) else specs.spell(value)
            for group, owner in groups.items()
            for key, value in (owner.parameters if owner else {}).items()
            if value is not None
        }

    @functools.cached_property
    def policy_hooks(self) -> Hooks:
        return Hooks.of(type(self.policy))

    @functools.cached_property
    def adversary_hooks(self) -> Hooks | None:
        return Hooks.of(type(self.experiment.adversary)) if self.experiment.adversary else None

    @functools.cached_property
    def channels(self) -> Channels | None:
        if (adversary := self.experiment.adversary) is None:
            return None
        with blaming(self.name):
            channels = adversary.channels(self.arena)
        return sound_channels(channels, adversary.name, self.arena.graph, len(self._told[1]))

    @property
    def channel_count(self) -> int:
        return len(self.channels.mean) if self.channels else 0

    @functools.cached_property
    def longest(self) -> float:
        """The longest edge, in the user's units."""
        longest = [self.channels.longest if self.channels else 0.0]
        for source, channels in self._phases:
            fixed = source.length[channels.of_edge == FIXED] if channels else source.length
            longest.append(float(fixed.max(initial=0)))
        return max(longest)

    @property
    def unit(self) -> float:
        """The user's length of the policies' 1."""
        return max(self.longest, 1.0)

    @property
    def tables(self) -> Tables:
        """The move tables. The job doesn't hold them, so whoever will need them again should."""
        steps = self.lists_steps
        return tables.moves(self._phases, self.order, self.nodes, unit=self.unit, steps=steps)

    @property
    def table_bytes(self) -> int:
        """About the memory that the move tables take."""
        nodes = self.experiment.graph.nodes
        paths = (max(len(source.length), sources.most_paths(nodes)) for source, _ in self._phases)
        return _PATH_BYTES * sum(paths)

    @functools.cached_property
    def values(self) -> Values:
        playable, period = self.experiment.playable_nodes, self.experiment.phase_epochs
        return tables.values(self._phases, playable, self.epochs, period, self.unit)

    @functools.cached_property
    def tree(self) -> bool:
        """Whether a tree selects, in place of a scan."""
        return trees.uses_tree(self.policy, self.nodes)

    @property
    def lists_steps(self) -> bool:
        return self.policy.defines("transition")

    @property
    def lists_visits(self) -> bool:
        for_records = recorder.parts_for(self.record).needs_visits
        return learner.reads_visits(self.policy, self.tree) or for_records

    @property
    def lateness(self) -> Lateness:
        return Lateness(self.experiment.delay, self.experiment.batch)

    @property
    def waiting(self) -> int:
        """The most plays whose walks are still to arrive, or 0 where each arrives at once."""
        return min(sum(self.lateness), self.epochs) if self.experiment.is_late else 0

    @property
    def recalls_draws(self) -> bool:
        """Whether the policy is reminded of each draw when its walk arrives."""
        # A built-in policy needs no reminding of a draw that it has only just made.
        wanted = self.experiment.is_late or self.policy.is_plugin()
        return wanted and self.policy.defines("recall_draw")

    @property
    def warm_up(self) -> int:
        """The epochs of the warm-up, which lasts until a walk from each node has arrived."""
        return self.lateness.arrival(self.nodes) if self.policy.warms_up else 0

    @property
    def most_steps(self) -> float:
        return max(source.most_steps() for source in self.experiment.sources)

    @functools.cached_property
    def schedule(self) -> Schedule:
        """How its ensembles are run, if it is split."""
        return Schedule.of(self.epochs, self.lateness.arrival(self.nodes), self._inherited_bytes)

    @property
    def can_split(self) -> bool:
        """Whether the same job would be accepted with `split`."""
        return self._split_obstacle is None

    @property
    def _split_obstacle(self) -> str | None:
        experiment, name = self.experiment, self.policy.name
        if experiment.then:
            return "serve --then: where the best node moves, it is slower than plain seeds"
        if experiment.adversary:
            return f"serve an adversary, here {experiment.adversary_name}: values must stay fixed"
        if "stop" in self.policy.HOOKS:
            return f"serve {name}, a rule that stops: it estimates only mean regret"
        if self.record:
            return f"keep the record {', '.join(self.record)}: it estimates only mean regret"
        if self.device != "cpu":
            return f"run on --device {self.device}"
        if self.is_ordinary:
            return f"clone the state of {name}, which is an ordinary Python object"
        if not self.separable:
            return f"clone the state of {name} until each of its arrays has one lane axis, or none"
        return None

    @functools.cached_property
    def lane_bytes(self) -> int:
        """About the working memory of one lane, its results included."""
        shape = len(self.checkpoint_epochs), self.nodes
        results = sum(QUANTITIES[name].columns(*shape) for name in {"regret", *self.record})
        floats = 64 + results + self._draw_rows + self.channel_count * (1 + len(self._phases))
        return self._inherited_bytes + 28 * self.nodes * self.lists_visits + 8 * floats

    @property
    def working_bytes(self) -> int:
        """About the working memory of one seed: a lane, or in a split experiment an ensemble."""
        if not self.experiment.split:
            return self.lane_bytes
        # At a pause, the lanes and their copies exist together, each with its streams and weight.
        return self.lane_bytes + 2 * self.schedule.lanes * (self._inherited_bytes + 112)

    @property
    def _inherited_bytes(self) -> int:
        """What a lane remembers of past epochs: the strategies' states, its tree and its queue."""
        own = _ORDINARY_BYTES if self.is_ordinary else self.state_bytes
        queued = self.waiting * (1 + self.channel_count + self._draw_rows)
        return own + 32 * self.nodes * self.tree + 8 * queued

    @property
    def _draw_rows(self) -> int:
        return learner.draw_rows(self.policy, self.nodes) * self.recalls_draws

    @functools.cached_property
    def seed_seconds(self) -> float:
        """A rough guess at the cost of one seed, good enough to size tasks."""
        selection = self.state_bytes / 50  # A scan reads most of the state.
        if self.tree or self.policy.cost.startswith("log K"):
            selection = min(selection, 500)
        epoch = 3 * self.most_steps + selection + 3 * self.channel_count
        seconds = 1e-9 * (epoch + _ORDINARY_NANOSECONDS * self.is_ordinary) * self.epochs
        return seconds * (_SEEDS_AN_ENSEMBLE if self.experiment.split else 1)

    def states(self, lanes: int) -> tuple[Any, Any]:
        """The policy's and the adversary's, before the first epoch."""
        states = self._start(lanes)
        if not axes_of(states, lanes).issuperset(self.lane_axes):  # Kernels count on this.
            raise FastwalkError(f"{self.name}: an array from start() has too few or many lanes.")
        return states

    @property
    def state_bytes(self) -> int:
        """What each further lane adds to the states."""
        return self._growth[0]

    @property
    def lane_axes(self) -> Axes:
        """The axes, of the arrays in the states, that run over the lanes."""
        return self._growth[1]

    @property
    def separable(self) -> bool:
        """Whether a lane's state can be copied to another block: an array has one lane axis, or is
        the same for any number of lanes.
        """
        return self._growth[2]

    @functools.cached_property
    def _growth(self) -> tuple[int, Axes, bool]:
        """How the states for two lanes differ from those for one."""
        one, two = self._start(1), self._start(2)
        sizes = [sum(np.asarray(x).nbytes for _, x in leaves(states)) for states in (one, two)]
        axes = axes_of(one, 1) & axes_of(two, 2)
        grown = {
            (*path, axis)
            for (path, few), (_, more) in zip(leaves(one), leaves(two), strict=False)
            for axis, size in enumerate(np.shape(few))
            if np.shape(more)[axis : axis + 1] != (size,)
        }
        separable = grown == axes and len({axis[:-1] for axis in axes}) == len(axes)
        return sizes[1] - sizes[0], axes, separable

    def _start(self, lanes: int) -> tuple[Any, Any]:
        policy, adversary = self.policy, self.experiment.adversary
        with blaming(self.name):
            own = policy.start(self.problem, lanes)
            opposing = adversary.start(self.arena, lanes) if adversary and self.channels else 0
        for strategy, state in (policy, own), (adversary, opposing):
            if strategy and strategy.is_plugin() and not isinstance(strategy, Ordinary):
                refuse_state(strategy.name, state)
        return own, opposing

    @functools.cached_property
    def _told(self) -> tuple[Graph, list[Any]]:
        """The graph that strategies are told of, and where in it each phase's edges stand."""
        graphs = [source.graph for source in self.experiment.sources]
        return sources.average(graphs) if len(graphs) > 1 else (graphs[0], [slice(None)])

    @functools.cached_property
    def _phases(self) -> list[Phase]:
        whole = self.channels
        return [
            (source, whole._replace(of_edge=whole.of_edge[edges]) if whole else None)
            for source, edges in zip(self.experiment.sources, self._told[1], strict=True)
        ]


def lanes_for(steps: float, lane_bytes: int, workers: int, wanted: int) -> int:
    """Up to `wanted` lanes: as many as memory allows, and as keep an epoch of long walks short."""
    memory = MEMORY_BYTES
    if wanted * lane_bytes > CACHE_BYTES:  # Asking the system takes a while.
        memory = min(memory, machine.total_memory() // 3)
    return max(1, min(wanted, memory // workers // lane_bytes, int(MOST_STEPS / steps)))


def width(job: Job, workers: int) -> int:
    """How many seeds to run side by side on a CPU, given that `workers` such groups run at once."""
    if not job.experiment.split:
        return block_lanes(job, workers)
    # Late in a run an ensemble has few lanes, so it takes many ensembles to fill a block.
    wanted = min(POOL_BYTES // job.working_bytes, 2 * MOST_LANES)
    return lanes_for(1, job.working_bytes, workers, wanted)


def block_lanes(job: Job, workers: int) -> int:
    """The best number of lanes on a CPU, given that `workers` blocks run at once."""
    wanted = min(max(CACHE_BYTES // job.lane_bytes, FEWEST_LANES), MOST_LANES)
    if job.tree:  # Trees don't vectorise across lanes, so more would only crowd the cache.
        wanted = FEWEST_LANES
    return lanes_for(job.most_steps, job.lane_bytes, workers, wanted)


def next_budget(budget: int, seconds: float) -> int:
    """The work for a kernel's next call, when `budget` took that long."""
    return int(budget * min(SLICE_SECONDS / seconds, 8)) + 1


def refuse_misfits(experiment: Experiment) -> None:
    """Refuse a policy, an adversary and a source that don't go together."""
    policy, adversary, playable = experiment.policy, experiment.adversary, experiment.playable_nodes
    for strategy in policy, adversary:
        if strategy and strategy.is_plugin():
            strategy.check_hooks()
    refuse_size(policy, len(playable), experiment.graph.nodes, experiment.graph_name)
    if experiment.is_late and policy.selection() == "weight" and not policy.defines("recall_draw"):
        raise FastwalkError(
            f"{policy.name} draws by weight, so a late walk must be weighed by the probabilities "
            "of its own draw. Give it the hook recall_draw(s, v, lane, weight, total)."
        )
    if "stop" in policy.HOOKS and (adversary or experiment.then):
        raise FastwalkError(
            f"{policy.name} looks for the best node, so that must stay the same: "
            "drop the adversary and any further graphs."
        )
    for source in experiment.sources:
        source.check(playable, policy.name if "M" in policy.knows else None, bool(adversary))


def refuse_size(policy: Policy[Any], playable: int, nodes: int, where: str) -> None:
    """Refuse a graph, named `where`, that has more nodes than the policy can handle."""
    size = nodes if policy.counts_all_nodes else playable
    if policy.most_nodes is not None and size > policy.most_nodes:
        raise FastwalkError(
            f"{policy.name} handles up to {policy.most_nodes:,} nodes, and {where} has {size:,}. "
            f"Use {policy.instead}."
        )


def refuse_state(who: str, state: Any) -> None:
    """Refuse a plug-in's state unless kernels can take it."""
    for _, leaf in leaves(state):
        kind: Any = np.asarray(leaf).dtype if isinstance(leaf, _PLAIN) else np.dtype(object)
        fields = [kind[name] for name in kind.names or ()] if isinstance(leaf, np.ndarray) else []
        if any(part.kind not in "biuf" or part.itemsize > 8 for part in fields or [kind]):
            raise FastwalkError(
                f"{who}.start must return a NamedTuple of numbers and NumPy arrays of numbers."
            )


def sound_channels(channels: Any, who: str, graph: Graph, phases: int) -> Channels:
    """What an adversary's `channels` returned, in the types that kernels take."""
    if not isinstance(channels, Channels):
        raise FastwalkError(f"{who}.channels must return a fastwalk.Channels.")
    of_edge, mean = np.asarray(channels.of_edge), np.asarray(channels.mean, float)
    if mean.ndim != 1 or not len(mean) or not np.isfinite(mean).all():
        raise FastwalkError(f"{who}.channels must give a finite mean for each channel.")
    whole = of_edge.shape == (graph.edges,) and of_edge.dtype.kind in "iu"
    if not whole or of_edge.min() < FIXED or of_edge.max() >= len(mean):
        raise FastwalkError(
            f"{who}.channels must give each of the {graph.edges:,} edges a whole number from "
            f"-1 to {len(mean) - 1}."
        )
    if not 0 <= channels.longest < np.inf:
        raise FastwalkError(f"{who}.channels must declare a finite longest length.")
    if graph.nodes * len(mean) * phases > MOST_SLOPES:
        turns = f" in {phases:,} phases" if phases > 1 else ""
        raise FastwalkError(
            f"{who} varies {len(mean):,} lengths on {graph.nodes:,} nodes{turns}, and exact regret "
            f"allows a product of {MOST_SLOPES:,}. Use a smaller graph, or an adversary with few "
            "channels, such as gaussian-exit or switch."
        )
    return Channels(of_edge.astype(np.int64), mean, float(channels.longest))


def warn_of_doubts(experiment: Experiment, warm_up: int, values: Values) -> None:
    """Warn of an experiment that will run, but may not show what its user expects."""
    epochs, nodes = experiment.epochs, len(experiment.playable_nodes)
    if epochs <= warm_up:
        waits = " and waits for those walks" if experiment.is_late else ""
        warn(
            f"{epochs:,} epochs end within the warm-up, which plays each of {nodes:,} "
            f"nodes once{waits}. Raise the epochs, or make fewer nodes playable."
        )
    if epochs <= experiment.phase_epochs * len(experiment.then):
        warn(f"{epochs:,} epochs end before each graph has had its turn. Lower the period.")
    policy, is_rule = experiment.policy, "stop" in experiment.policy.HOOKS
    for source in () if is_rule else experiment.sources:  # Rules don't need the paper's assumption.
        for doubt in source.doubts():
            warn(doubt)
    if experiment.replay is not None:
        policy._check_log()
    if is_rule and not policy.parameters["epsilon"] and (values.gap[0] <= values.tie).sum() > 1:
        warn(
            f"nodes of {experiment.graph_name} tie for best, so a rule will seldom stop. "
            "Give an epsilon above 0."
        )
    elif experiment.adversary is None and nodes > 1 and not values.gap.any():
        warn(
            f"all playable nodes of {experiment.graph_name} have one value: "
            "there is nothing to learn."
        )
