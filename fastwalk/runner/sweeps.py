"""Sweeps: the product of graphs, adversaries, policies, their parameters and horizons."""

import dataclasses
import inspect
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fastwalk import files
from fastwalk.engine.experiment import Experiment, default_policies
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs.families import FAMILIES, load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.logs.replay import Replay
from fastwalk.logs.visits import Visits
from fastwalk.policies import Policy, default_rules, load_policy
from fastwalk.policies.base import Rule
from fastwalk.results import Results
from fastwalk.results.identity import split_name
from fastwalk.runner.costs import Estimate, estimate
from fastwalk.runner.experiments import adversary_for, is_none, named_phases
from fastwalk.runner.identifying import load_rule
from fastwalk.runner.options import Execution, Sampling
from fastwalk.runner.runs import execute
from fastwalk.runner.sweep_file import Choice, Grid, at, read_grid, read_table
from fastwalk.strategies.adversaries import load_adversary

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client


# From a sweep's axes to its experiments, with each graph built once and shared.

SweepSpec: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def read_sweep(spec: SweepSpec, execution: Execution | None = None) -> tuple[list[Job], Sampling]:
    """A job for each experiment of a sweep file, or of a mapping with the same keys."""
    execution = execution or Execution()
    if isinstance(spec, Mapping):
        return _build(read_grid(spec), Path(), execution)
    path = files.as_path(spec, "a sweep file")
    table = read_table(path)
    with at(str(path)):
        return _build(read_grid(table), path.parent, execution)


def _build(grid: Grid, base: Path, execution: Execution) -> tuple[list[Job], Sampling]:
    policies = []
    for key, spec, parameters, *_ in grid.policies:
        with at(key):
            policies.append((key, load_policy(spec, parameters=parameters, base=base)))
    if any(grid.targets) or any(isinstance(policy, Rule) for _, policy in policies):
        policies, grid = list(_rules(grid, base)), grid._replace(sampling=grid.sampling.of_rules())
    return list(_jobs(grid, policies, base, execution)), grid.sampling


def _rules(grid: Grid, base: Path) -> Iterator[tuple[str, Policy[Any]]]:
    """A sweep that has a rule, a delta or an epsilon is one of `identify`, and has only rules."""
    rules = grid.policies or [Choice(n, n, {}, {}, []) for n in default_rules(bool(grid.logs))]
    for (key, spec, parameters, *_), target in itertools.product(rules, grid.targets):
        with at(key):
            yield key, load_rule(spec, target, parameters, base)


def _jobs(
    grid: Grid, policies: list[tuple[str, Policy[Any]]], base: Path, execution: Execution
) -> Iterator[Job]:
    adversaries = []
    for key, spec, parameters, *_ in grid.adversaries:
        with at(key):
            none = is_none(spec) and not parameters
            adversaries.append(
                (key, None if none else load_adversary(spec, parameters=parameters, base=base))
            )

    for key, sources in _sources(grid, base):
        with at(key):
            first = sources[grid.horizons[0]]["graph"]
            against = adversaries or [("", adversary_for(first, None))]
        for adversary_key, adversary in against:
            to_run = policies or [("", load_policy(name)) for name in default_policies(adversary)]
            for (delay, batch), (policy_key, policy), epochs in itertools.product(
                grid.feedback, to_run, grid.horizons
            ):
                fields = sources[epochs] | {"epochs": epochs, "delay": delay, "batch": batch}
                with at(" with ".join(filter(None, (key, adversary_key, policy_key)))):
                    experiment = Experiment(policy=policy, adversary=adversary, **fields)
                    yield grid.sampling.job(experiment, execution)


def _sources(grid: Grid, base: Path) -> Iterator[tuple[str, dict[int, dict[str, Any]]]]:
    """Each graph or log with each of its phases: its key, and its fields of an Experiment.

    Those are given for every horizon, on which a family may depend.
    """
    built: dict[int, dict[int, Graph]] = {}  # by the id of a choice, which many graphs may share

    def graphs(choice: Choice) -> dict[int, Graph]:
        if id(choice) not in built:
            with at(choice.key):
                built[id(choice)] = _graphs(choice, grid.horizons, base)
        return built[id(choice)]

    for place, choice in enumerate((*grid.graphs, *grid.logs)):
        with at(choice.key):
            visits = _read_visits(choice, base) if place >= len(grid.graphs) else None
        first = dict.fromkeys(grid.horizons, visits.graph) if visits else graphs(choice)
        with at(choice.key):
            common: dict[str, Any] = {
                "replay": visits and Replay(visits),
                "playable": _playable(choice, base),
            }
        for later, period in choice.phases:
            sources = {}
            for epochs, graph in first.items():
                then = named_phases(graph, [graphs(phase)[epochs] for phase in later])
                sources[epochs] = common | {"graph": graph, "then": then, "period": period}
            yield choice.key, sources


def _graphs(choice: Choice, horizons: list[int], base: Path) -> dict[int, Graph]:
    family = FAMILIES.get(split_name(choice.spec)[0]) if isinstance(choice.spec, str) else None
    graphs: dict[int, Graph] = {}
    for epochs in horizons:
        if not graphs or (family and family.uses_horizon):
            graph = load_graph(choice.spec, epochs=epochs, parameters=choice.parameters, base=base)
            if not family and graph.name != (name := _name(choice, graph.name)):
                graph = dataclasses.replace(graph, name=name)
        graphs[epochs] = graph
    return graphs


def _read_visits(choice: Choice, base: Path) -> Visits:
    if isinstance(choice.spec, Visits) and not choice.parameters:
        return choice.spec
    if not isinstance(choice.spec, str | os.PathLike):
        raise FastwalkError("a log is a path with options, or Visits with none.")
    from fastwalk.logs.reading import read_log

    known = list(inspect.signature(read_log).parameters)[1:]
    options = {key.replace("-", "_"): value for key, value in choice.parameters.items()}
    for key in options.keys() - known:
        raise unknown("log option", key, known)
    visits = read_log(base / files.as_path(choice.spec, "a log"), **options)
    return dataclasses.replace(visits, name=_name(choice, visits.name))


def _name(choice: Choice, own: str) -> str:
    """A file goes by its path as written and its options, which tell it from all others."""
    if not isinstance(choice.spec, str | os.PathLike):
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


def _playable(choice: Choice, base: Path) -> tuple[str, ...] | None:
    if not choice.playable:
        return None
    labels = choice.playable.get("playable", [])
    labels = list(labels) if isinstance(labels, list | tuple) else [labels]
    for label in labels:
        if not isinstance(label, str | int) or isinstance(label, bool):
            raise FastwalkError(f"playable must list labels of nodes, in quotes, not {label!r}.")
    if "playable_file" in choice.playable:
        from fastwalk.tables import read_labels

        with at("playable_file"):
            labels += read_labels(base / str(choice.playable["playable_file"]))
    return tuple(dict.fromkeys(map(str, labels)))


@files.one_command()
def sweep(
    spec: SweepSpec,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    replace: bool = False,
    shard: str | tuple[int, int] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: "Executor | Client | None" = None,
    device: str = "cpu",
    checked: bool = False,
    progress: bool = True,
) -> Results:
    """Run a sweep file, or a mapping with the same keys. The options are those of `run`.

    A mapping may hold a `Graph`, `Visits`, policy or adversary wherever a file has a name.
    """
    execution = Execution(
        out=out,
        overwrite=overwrite,
        replace=replace,
        shard=shard,
        threads=threads,
        scheduler=scheduler,
        executor=executor,
        device=device,
        checked=checked,
        progress=progress,
    )
    return execute(*read_sweep(spec, execution), execution)


@files.one_command()
def estimate_sweep(
    spec: SweepSpec,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    replace: bool = False,
    shard: str | tuple[int, int] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: "Executor | Client | None" = None,
    device: str = "cpu",
    checked: bool = False,
) -> Estimate:
    """What `sweep` would have left to do, with its time, memory and disk. It writes nothing."""
    execution = Execution(
        out=out,
        overwrite=overwrite,
        replace=replace,
        shard=shard,
        threads=threads,
        scheduler=scheduler,
        executor=executor,
        device=device,
        checked=checked,
    )
    return estimate(*read_sweep(spec, execution), execution)
