"""From what a user names to a job for each experiment.

A `Grid` is the product of graphs, adversaries, conditions and policies. A sweep file describes one,
and a run is a grid whose only long axis is its policies. Each graph is built once and shared.
"""

import dataclasses
import functools
import inspect
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from fastwalk import files, machine, specs
from fastwalk.engine.experiment import Experiment, default_policies
from fastwalk.engine.job import Job
from fastwalk.engine.quantities import STOPPING
from fastwalk.engine.sources import Source
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs.families import FAMILIES, Family, load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.policies import RULES, default_rules, load_policy
from fastwalk.policies.base import Policy, Rule
from fastwalk.results.contents import spell_bytes, split_name
from fastwalk.runner.options import Conditions, Options, all_but, several
from fastwalk.strategies.adversaries import load_adversary
from fastwalk.strategies.adversary import Adversary

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

MAX_EXPERIMENTS = 100_000
_MAX_EPOCH_CELLS = 50_000_000  # The results' table of epochs is held in memory.
_BYTES_AN_EDGE = 30  # that a graph keeps once it is built

T = TypeVar("T")
GraphSpec: TypeAlias = str | os.PathLike[str] | Graph

# The conditions that an `Experiment` takes as they are given, with nothing to load.
PLAIN_CONDITIONS = all_but("adversary", "playable", "then", "period", among=Conditions.declared())


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where in a sweep a mistake is."""
    try:
        yield
    except FastwalkError as error:
        if not place:
            raise
        raise FastwalkError(f"{place}: {error}") from error


@dataclasses.dataclass(eq=False)
class Choice:
    """A graph, log, adversary or policy, as a user named it."""

    spec: Any  # a name or path; from Python, the thing itself will do
    key: str = ""  # where a sweep says it, as in "policies[1]"
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    base: Path | None = None  # the folder that a path starts from
    is_log: bool = False

    def __post_init__(self) -> None:
        self._graphs: dict[int | None, Graph] = {}  # by horizon, if they depend on that

    def load(self, loader: Callable[..., T], **more: Any) -> T:
        """Return what `load_graph`, `load_policy` or `load_adversary` makes of it."""
        with at(self.key):
            return loader(self.spec, parameters=self.parameters, base=self.base, **more)

    @functools.cached_property
    def policy(self) -> Policy[Any]:
        return self.load(load_policy)

    @functools.cached_property
    def family(self) -> type[Family] | None:
        is_name = isinstance(self.spec, str) and not self.is_log
        return FAMILIES.get(split_name(self.spec)[0]) if is_name else None

    def graph(self, epochs: int) -> Graph:
        """Return the graph for a horizon: the same one, unless its family depends on that."""
        if self.replay:
            return self.replay.graph
        horizon = epochs if self.family and self.family.uses_horizon else None
        if horizon not in self._graphs:
            graph = self.load(load_graph, epochs=epochs)
            self._graphs[horizon] = graph if self.family else self._renamed(graph)
        return self._graphs[horizon]

    @functools.cached_property
    def replay(self) -> Source | None:
        """The visits to replay, if this is a log."""
        if not self.is_log:
            return None
        from fastwalk.logs.replay import Replay  # A run on a graph loads nothing of logs.

        return Replay(self._renamed(self.load(_load_log)))

    def _renamed(self, loaded: Any) -> Any:
        """Name a sweep's file by its path as written and its options, which tell it from others."""
        if not self.key or not isinstance(self.spec, str | os.PathLike):
            return loaded
        name, options = split_name(os.fspath(self.spec))
        options |= {key.replace("-", "_"): _spell(value) for key, value in self.parameters.items()}
        listed = ",".join(f"{key}={value}" for key, value in sorted(options.items()))
        name = f"{name}:{listed}" if listed else name
        return loaded if name == loaded.name else dataclasses.replace(loaded, name=name)


class Walks(NamedTuple):
    """Where an experiment's walks come from: a graph or a log, and any graphs that follow it."""

    first: Choice
    playable: tuple[str, ...] | None
    then: tuple[Choice, ...]
    period: int | None

    def fields(self, epochs: int) -> dict[str, Any]:
        """Return the fields that it gives to an `Experiment` with this horizon."""
        first, *later = (choice.graph(epochs) for choice in (self.first, *self.then))
        # A later graph that has another's name, as unnamed graphs do, gains its phase's number.
        digests = {first.name: first.digest} if later else {}
        for place, graph in enumerate(later):
            if digests.setdefault(graph.name, graph.digest) != graph.digest:
                later[place] = dataclasses.replace(graph, name=f"phase {place + 2} {graph.name}")
        loaded = {"graph": first, "then": later, "replay": self.first.replay}
        return loaded | {"playable": self.playable, "period": self.period}


class Grid(NamedTuple):
    walks: list[Walks]
    adversaries: list[Choice]  # If it is empty, each graph has its own.
    policies: list[Choice]  # If it is empty, the default policies run.
    axes: Mapping[str, list[Any]]  # the values of each of the plain conditions


def grid_of(graphs: Iterable[Any], policies: Any, conditions: Conditions) -> Grid:
    """Return the grid of a run on these graphs or `Visits`."""
    later = tuple(map(Choice, conditions.then))
    firsts = [Choice(graph, is_log=_is_visits(graph)) for graph in graphs]
    return Grid(
        walks=[Walks(first, conditions.playable, later, conditions.period) for first in firsts],
        adversaries=[] if conditions.adversary is None else [Choice(conditions.adversary)],
        policies=[Choice(policy) for policy in several(policies)],
        axes={name: [getattr(conditions, name)] for name in PLAIN_CONDITIONS},
    )


def choose(graph: "GraphSpec | Visits", policy: Any, **conditions: Any) -> Experiment:
    """Return the one experiment that `fastwalk.run` would make of these arguments."""
    [(_, experiment)] = _experiments(grid_of([graph], [policy], Conditions.read(conditions)))
    return experiment


def regret_policy(spec: Any) -> Policy[Any]:
    """Load a policy whose regret is wanted, and so refuse a rule."""
    policy = load_policy(spec)
    if isinstance(policy, Rule):
        raise FastwalkError(
            f"{policy.name} is a rule that stops and names the best node, so it has no regret to "
            "compare. Run it with `fastwalk identify`."
        )
    return policy


def with_targets(grid: Grid, deltas: list[Any], epsilons: list[Any]) -> Grid:
    """Return a grid of rules, with each at each δ and ε but for one that it states itself."""
    axes = {name: axis for name, axis in (("delta", deltas), ("epsilon", epsilons)) if axis}
    replaying = any(walks.first.is_log for walks in grid.walks)
    rules = []
    for choice in grid.policies or map(Choice, default_rules(replaying)):
        rule, spec = choice.policy, choice.spec
        if not isinstance(rule, Rule):
            with at(choice.key):
                raise FastwalkError(
                    f"{rule.name} never stops or names a node, so it can't identify the best. Use "
                    f"{', '.join(RULES)}, or a class derived from fastwalk.Rule."
                )
        typed = specs.parse(spec)[1] if isinstance(spec, str) else specs.given(rule)
        unstated = {name: axes[name] for name in all_but(*typed, *choice.parameters, among=axes)}
        rules += [Choice(rule, choice.key, target) for target in product(unstated)]
    return grid._replace(policies=rules)


def product(axes: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return each point of some axes, the last varying fastest."""
    check_count(math.prod(map(len, axes.values())))
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def check_count(experiments: int, checkpoints: int = 1) -> None:
    """Refuse a run of more experiments, or checkpoints in all, than results can hold."""
    if experiments > MAX_EXPERIMENTS:
        raise FastwalkError(
            f"{experiments:,} experiments are over the limit of {MAX_EXPERIMENTS:,} for one "
            "run. Sweep fewer values."
        )
    if experiments * checkpoints > _MAX_EPOCH_CELLS:
        raise FastwalkError(
            f"{experiments:,} experiments can have at most {_MAX_EPOCH_CELLS // experiments:,} "
            f"checkpoints each, not {checkpoints:,}."
        )


def jobs_of(grid: Grid, options: Options) -> list[Job]:
    """Return a job for each of a grid's experiments. A bad one is refused or warned of here."""
    axes: list[list[Any]] = [grid.walks, grid.adversaries, grid.policies, *grid.axes.values()]
    check_count(math.prod(len(axis) or 1 for axis in axes), options.checkpoints.size)
    found = options.checkpoints.epochs(grid.axes["epochs"])
    checkpoints = {horizon: np.array(epochs) for horizon, epochs in found.items()}
    _check_memory(grid)
    jobs = []
    for place, experiment in _experiments(grid):
        is_rule = isinstance(experiment.policy, Rule)
        if is_rule and options.precision:
            raise FastwalkError("a precision is of regret, and rules have none. Give seeds.")
        record = (*options.record, *STOPPING) if is_rule else options.record
        epochs = checkpoints[experiment.epochs]
        with at(place):
            job = Job(experiment, options.seed, epochs, record, options.device, options.checked)
            job.warn()
        jobs.append(job)
    check_count(len(jobs), options.checkpoints.size)  # Only now are the default policies counted.
    return jobs


def _check_memory(grid: Grid) -> None:
    """Refuse graphs of families that wouldn't fit in memory together, before any is built."""
    edges, choices = [], (each for walks in grid.walks for each in (walks.first, *walks.then))
    for choice in dict.fromkeys(choices):
        if choice.family:
            with at(choice.key):
                parameters = {**specs.parse(choice.spec)[1], **choice.parameters}
                edges.append(specs.build(choice.family, parameters).size()[1])
    needed = sum(edges) * _BYTES_AN_EDGE
    if len(edges) > 1 and not machine.has_free(needed):
        raise FastwalkError(
            f"these {len(edges):,} graphs need {spell_bytes(needed)} of memory together, which "
            "isn't free. Sweep a few of them at a time, into the same file."
        )


def _experiments(grid: Grid) -> Iterator[tuple[str, Experiment]]:
    """Yield each experiment, with the keys that a message about it should name."""
    policies = [(choice.key, choice.policy) for choice in grid.policies]
    adversaries = [(choice.key, choice.load(_load_adversary)) for choice in grid.adversaries]
    conditions = product({name: axis for name, axis in grid.axes.items() if name != "epochs"})
    for walks in grid.walks:
        horizons = [walks.fields(epochs) | {"epochs": epochs} for epochs in grid.axes["epochs"]]
        own = Choice(horizons[0]["graph"].default_adversary or "none", walks.first.key)
        for adversary_key, adversary in adversaries or [("", own.load(_load_adversary))]:
            to_run = policies or [("", load_policy(name)) for name in default_policies(adversary)]
            for condition, (key, policy), fields in itertools.product(conditions, to_run, horizons):
                place = " with ".join(filter(None, (walks.first.key, adversary_key, key)))
                with at(place):
                    made = Experiment(policy=policy, adversary=adversary, **fields, **condition)
                yield place, made


def _load_adversary(spec: Any, parameters: Any, base: Path | None) -> Adversary[Any] | None:
    if isinstance(spec, str) and spec.strip().lower() == "none" and not parameters:
        return None
    return load_adversary(spec, parameters=parameters, base=base)


def _load_log(spec: Any, parameters: Any, base: Path | None) -> Any:
    if _is_visits(spec) and not parameters:
        return spec
    from fastwalk.logs.reading import read_log

    if not isinstance(spec, str | os.PathLike):
        raise FastwalkError("a log is a path with options, or Visits with none.")
    known = list(inspect.signature(read_log).parameters)[1:]
    options = {key.replace("-", "_"): value for key, value in parameters.items()}
    for key in options.keys() - known:
        raise unknown("log option", key, known)
    return read_log((base or Path()) / files.as_path(spec, "a log"), **options)


def _is_visits(thing: object) -> bool:
    if isinstance(thing, str | os.PathLike | Graph):
        return False
    from fastwalk.logs.visits import Visits

    return isinstance(thing, Visits)


def _spell(value: Any) -> str:
    """Return a file's option as it stands in a name."""
    if isinstance(value, Mapping):
        return "+".join(f"{key}={_spell(entry)}" for key, entry in value.items())
    if isinstance(value, list):
        return "+".join(map(_spell, value))
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.replace(",", "comma").replace("\t", "tab").strip() or "space"
