"""From what a user names to experiments, and from those to jobs.

A `Grid` is the product of graphs, adversaries, policies and conditions. A sweep file describes one,
and a run is a grid with a single row for each policy. Each graph is built once and shared.
"""

import dataclasses
import inspect
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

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
from fastwalk.runner.options import Conditions, Execution, Sampling, all_but, several
from fastwalk.strategies.adversaries import load_adversary
from fastwalk.strategies.adversary import Adversary

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

MAX_EXPERIMENTS = 100_000
_MAX_EPOCH_CELLS = 50_000_000  # The results' table of epochs is held in memory.
_BYTES_AN_EDGE = 30  # that a graph keeps once it is built
_SMALL_BYTES = 64 << 20  # For less than this, no time is spent on asking the system.

GraphSpec: TypeAlias = str | os.PathLike[str] | Graph
# One policy or several: each a name, a `Policy`, or any object with `select` and `observe`.
Policies: TypeAlias = object

# The conditions that an `Experiment` takes as they are given, with nothing to load.
PLAIN_CONDITIONS = all_but("adversary", "playable", "then", "period", among=Conditions.declared())


class Choice(NamedTuple):
    """One point on the axis of graphs, logs, adversaries or policies."""

    spec: Any  # a name or path; from Python, the thing itself will do
    key: str = ""  # where a sweep says it, as in "policies[1]"
    parameters: Mapping[str, Any] = {}
    playable: tuple[str, ...] | None = None
    # An axis of what may follow a graph: each point is the later graphs, and their period.
    phases: Sequence[tuple[tuple["Choice", ...], int | None]] = ()


class Grid(NamedTuple):
    graphs: list[Choice]
    logs: list[Choice]
    adversaries: list[Choice]  # If it is empty, each graph has its own.
    policies: list[Choice]  # If it is empty, the default policies run.
    axes: Mapping[str, list[Any]]  # the values of each of the plain conditions
    targets: Sequence[Mapping[str, Any]] = ()  # for rules: each delta with each epsilon
    base: Path | None = None  # the folder that paths start from
    rules_allowed: bool = True


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where in a sweep a mistake is."""
    try:
        yield
    except FastwalkError as error:
        if not place:
            raise
        raise FastwalkError(f"{place}: {error}") from error


def grid_of(graph: "GraphSpec | Visits", policies: Policies, options: Mapping[str, Any]) -> Grid:
    """The grid of a run, from the arguments of `fastwalk.run`."""
    conditions = Conditions.read(options)
    later = tuple(map(Choice, conditions.then))
    source = Choice(graph, playable=conditions.playable, phases=[(later, conditions.period)])
    replaying = not isinstance(graph, str | os.PathLike | Graph) and _is_visits(graph)
    return Grid(
        graphs=[] if replaying else [source],
        logs=[source] if replaying else [],
        adversaries=[] if conditions.adversary is None else [Choice(conditions.adversary)],
        policies=[Choice(policy) for policy in several(policies)],
        axes={name: [getattr(conditions, name)] for name in PLAIN_CONDITIONS},
    )


def choose(graph: "GraphSpec | Visits", policy: Any, **conditions: Any) -> Experiment:
    """The one experiment that `fastwalk.run` would make of these arguments."""
    grid = grid_of(graph, [policy], conditions)
    [(_, experiment)] = _experiments(grid, _policies(grid))
    return experiment


def targets(deltas: list[Any], epsilons: list[Any]) -> list[dict[str, Any]]:
    """Each δ with each ε, as a rule's parameters. An empty list leaves that one to the rule."""
    axes = {"delta": deltas, "epsilon": epsilons}
    return _product({name: axis for name, axis in axes.items() if axis})


def check_count(experiments: int, sampling: Sampling) -> None:
    """Refuse a run of more experiments, or checkpoints in all, than results can hold."""
    if experiments > MAX_EXPERIMENTS:
        raise FastwalkError(
            f"{experiments:,} experiments are over the limit of {MAX_EXPERIMENTS:,} for one "
            "run. Sweep fewer values."
        )
    if experiments * sampling.checkpoints.size > _MAX_EPOCH_CELLS:
        raise FastwalkError(
            f"{experiments:,} experiments can have at most {_MAX_EPOCH_CELLS // experiments:,} "
            f"checkpoints each, not {sampling.checkpoints.size:,}."
        )


def jobs_of(grid: Grid, sampling: Sampling, execution: Execution) -> tuple[list[Job], Sampling]:
    """A job for each of a grid's experiments, and the sampling as it applies to them.

    This is where a bad experiment is refused or warned of.
    """
    checkpoints = sampling.checkpoints.up_to(max(grid.axes["epochs"]))
    sampling = dataclasses.replace(sampling, checkpoints=checkpoints)
    policies = _policies(grid)
    if any(isinstance(policy, Rule) for _, policy in policies):
        if sampling.precision:
            raise FastwalkError(
                "a precision is of regret, and rules have none. Give seeds instead."
            )
        sampling = dataclasses.replace(sampling, record=(*sampling.record, *STOPPING))
    _check_memory(grid)
    epochs = {horizon: np.array(checkpoints.of(horizon)) for horizon in grid.axes["epochs"]}
    jobs = []
    for place, experiment in _experiments(grid, policies):
        with at(place):
            job = Job(
                experiment,
                sampling.seed,
                epochs[experiment.epochs],
                record=sampling.record,
                device=execution.device,
                checked=execution.checked,
            )
            job.warn()
        jobs.append(job)
    check_count(len(jobs), sampling)
    return jobs, sampling


def _check_memory(grid: Grid) -> None:
    """Refuse graphs of families that wouldn't fit in memory together, before any is built."""
    phases = (phase for graph in grid.graphs for later, _ in graph.phases for phase in later)
    edges = []
    for choice in {id(each): each for each in (*grid.graphs, *phases)}.values():
        if family := _family(choice):
            with at(choice.key):
                parameters = {**specs.parse(choice.spec)[1], **choice.parameters}
                edges.append(specs.build(family, parameters).size()[1])
    needed = sum(edges) * _BYTES_AN_EDGE
    if len(edges) > 1 and needed > _SMALL_BYTES and needed > (free := machine.free_memory()):
        raise FastwalkError(
            f"these {len(edges):,} graphs need {spell_bytes(needed)} of memory together, but "
            f"{spell_bytes(free)} is free. Sweep a few of them at a time, into the same file."
        )


def _family(choice: Choice) -> type[Family] | None:
    return FAMILIES.get(split_name(choice.spec)[0]) if isinstance(choice.spec, str) else None


def _product(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def _policies(grid: Grid) -> list[tuple[str, Policy[Any]]]:
    """Each policy with its key. A grid that has a rule or a target may have only rules."""
    choices = grid.policies
    if grid.targets and not choices:
        choices = [Choice(name) for name in default_rules(bool(grid.logs))]
    loaded = []
    for choice in choices:
        with at(choice.key):
            policy = load_policy(choice.spec, parameters=choice.parameters, base=grid.base)
        loaded.append((choice, policy))
    if not grid.targets and not any(isinstance(policy, Rule) for _, policy in loaded):
        return [(choice.key, policy) for choice, policy in loaded]
    if not grid.rules_allowed:
        name = next(policy.name for _, policy in loaded if isinstance(policy, Rule))
        raise FastwalkError(
            f"{name} is a rule that stops and names the best node, so it has no regret to compare. "
            "Run it with `fastwalk identify`."
        )
    rules = []
    for (choice, policy), target in itertools.product(loaded, grid.targets or [{}]):
        with at(choice.key):
            rules.append((choice.key, _aimed(policy, choice, target)))
    return rules


def _aimed(rule: Policy[Any], choice: Choice, target: Mapping[str, Any]) -> Policy[Any]:
    """The rule, with those parameters of `target` that its user didn't state."""
    if not isinstance(rule, Rule):
        raise FastwalkError(
            f"{rule.name} never stops or names a node, so it can't identify the best. Use "
            f"{', '.join(RULES)}, or a class derived from fastwalk.Rule."
        )
    typed = specs.parse(choice.spec)[1] if isinstance(choice.spec, str) else specs.given(rule)
    stated = {*typed, *choice.parameters}
    return load_policy(rule, parameters={key: target[key] for key in target if key not in stated})


def _experiments(
    grid: Grid, policies: list[tuple[str, Policy[Any]]]
) -> Iterator[tuple[str, Experiment]]:
    """Each experiment, with the keys that a message about it should name."""
    adversaries = [(choice.key, _adversary(choice, grid.base)) for choice in grid.adversaries]
    horizons = grid.axes["epochs"]
    conditions = _product({name: axis for name, axis in grid.axes.items() if name != "epochs"})
    for key, fields in _sources(grid):
        own = Choice(fields[horizons[0]]["graph"].default_adversary, key)
        for adversary_key, adversary in adversaries or [("", _adversary(own, None))]:
            to_run = policies or [("", load_policy(name)) for name in default_policies(adversary)]
            for condition, (policy_key, policy), epochs in itertools.product(
                conditions, to_run, horizons
            ):
                place = " with ".join(filter(None, (key, adversary_key, policy_key)))
                with at(place):
                    experiment = Experiment(
                        policy=policy,
                        adversary=adversary,
                        epochs=epochs,
                        **fields[epochs],
                        **condition,
                    )
                yield place, experiment


def _adversary(choice: Choice, base: Path | None) -> Adversary[Any] | None:
    spec = "none" if choice.spec is None else choice.spec
    if isinstance(spec, str) and spec.strip().lower() == "none" and not choice.parameters:
        return None
    with at(choice.key):
        return load_adversary(spec, parameters=choice.parameters, base=base)


def _sources(grid: Grid) -> Iterator[tuple[str, dict[int, dict[str, Any]]]]:
    """Each graph or log with each of its phases: its key, and its fields of an `Experiment`.

    Those are given for every horizon, on which a family may depend.
    """
    horizons = grid.axes["epochs"]
    built: dict[int, dict[int, Graph]] = {}  # by the id of a choice, which many graphs may share

    def graphs(choice: Choice) -> dict[int, Graph]:
        if id(choice) not in built:
            with at(choice.key):
                built[id(choice)] = _graphs(choice, horizons, grid.base)
        return built[id(choice)]

    for position, choice in enumerate((*grid.graphs, *grid.logs)):
        replay = _replay(choice, grid.base) if position >= len(grid.graphs) else None
        first = dict.fromkeys(horizons, replay.graph) if replay else graphs(choice)
        for later, period in choice.phases:
            shared = {"replay": replay, "playable": choice.playable, "period": period}
            fields = {}
            for epochs, graph in first.items():
                then = _named_phases(graph, [graphs(phase)[epochs] for phase in later])
                fields[epochs] = shared | {"graph": graph, "then": then}
            yield choice.key, fields


def _graphs(choice: Choice, horizons: list[int], base: Path | None) -> dict[int, Graph]:
    """The graph for each horizon: the same one, unless its family depends on the horizon."""
    family = _family(choice)
    graphs: dict[int, Graph] = {}
    for epochs in horizons:
        if not graphs or (family and family.uses_horizon):
            graph = load_graph(choice.spec, epochs=epochs, parameters=choice.parameters, base=base)
            if not family and graph.name != (name := _name(choice, graph.name)):
                graph = dataclasses.replace(graph, name=name)
        graphs[epochs] = graph
    return graphs


def _named_phases(first: Graph, later: Sequence[Graph]) -> tuple[Graph, ...]:
    """The later phases. One that has another's name, as unnamed graphs do, gains its number."""
    digests, phases = {first.name: first.digest} if later else {}, []
    for number, graph in enumerate(later, 2):
        if digests.setdefault(graph.name, graph.digest) != graph.digest:
            graph = dataclasses.replace(graph, name=f"phase {number} {graph.name}")
        phases.append(graph)
    return tuple(phases)


def _is_visits(thing: object) -> bool:
    from fastwalk.logs.visits import Visits  # A run on a graph loads nothing of logs.

    return isinstance(thing, Visits)


def _replay(choice: Choice, base: Path | None) -> Source:
    from fastwalk.logs.replay import Replay

    if _is_visits(choice.spec) and not choice.parameters:
        return Replay(choice.spec)
    from fastwalk.logs.reading import read_log

    with at(choice.key):
        if not isinstance(choice.spec, str | os.PathLike):
            raise FastwalkError("a log is a path with options, or Visits with none.")
        known = list(inspect.signature(read_log).parameters)[1:]
        options = {key.replace("-", "_"): value for key, value in choice.parameters.items()}
        for key in options.keys() - known:
            raise unknown("log option", key, known)
        visits = read_log((base or Path()) / files.as_path(choice.spec, "a log"), **options)
    return Replay(dataclasses.replace(visits, name=_name(choice, visits.name)))


def _name(choice: Choice, own: str) -> str:
    """A sweep's file goes by its path as written and its options, which tell it from others."""
    if not choice.key or not isinstance(choice.spec, str | os.PathLike):
        return own
    name, options = split_name(os.fspath(choice.spec))
    for key, value in choice.parameters.items():
        options[key.replace("-", "_")] = _spell(value)
    listed = ",".join(f"{key}={value}" for key, value in sorted(options.items()))
    return f"{name}:{listed}" if listed else name


def _spell(value: Any) -> str:
    if isinstance(value, Mapping):
        return "+".join(f"{key}={_spell(entry)}" for key, entry in value.items())
    if isinstance(value, list):
        return "+".join(map(_spell, value))
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.replace(",", "comma").replace("\t", "tab").strip() or "space"
