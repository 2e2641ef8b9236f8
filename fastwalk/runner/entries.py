"""The entries of a run's results: the name, digests and parameters of each experiment."""

import contextlib
import datetime
import hashlib
import importlib
import math
import platform
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastwalk import machine, specs
from fastwalk.engine.experiment import NUMERICS, Experiment
from fastwalk.engine.fingerprints import fingerprint
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.graphs.families import FAMILIES
from fastwalk.results.contents import (
    CONDITIONS,
    NO_ADVERSARY,
    Contents,
    Entry,
    Identity,
    NamedPart,
    StoredGraph,
)
from fastwalk.runner.options import Options
from fastwalk.strategies.base import Strategy

_VERSIONED = ("fastwalk", "numba", "llvmlite", "numpy", "scipy")

Plugins = Mapping[type, tuple[str, str]]  # the name of each plug-in, and the digest of its code


def describe(
    jobs: Sequence[Job], options: Options
) -> tuple[list[Job], Contents, dict[str, StoredGraph]]:
    """Return the distinct jobs, the contents of their results, and the graphs that those name."""
    plugins, distinct, entries, graphs = _plugins(jobs), [], {}, {}
    meanings: dict[object, str] = {}
    for job in jobs:
        experiment = job.experiment
        identity = _identity(experiment, plugins)
        digests = {}
        for name, digest in _digests(experiment, identity, plugins):
            digests[name] = _only_meaning(meanings, name, digest[:16])
        _only_meaning(meanings, identity, fingerprint(job))
        if identity not in entries:
            distinct.append(job)
            entries[identity] = entry = _entry(job, identity, digests, options)
            graphs[entry.graph_key] = StoredGraph(experiment.graph, experiment.playable_nodes)
    shard = options.shard and options.shard.of(list(entries), options.seeds)
    shared = options.seed, tuple(jobs[0].record), (_provenance(),), shard
    return distinct, Contents(tuple(entries.values()), *shared), graphs


def _entry(job: Job, identity: Identity, digests: dict[str, str], options: Options) -> Entry:
    graph = job.experiment.graph
    # A file's options stand only in its name.
    of_file = {f"graph.{key}": _typed(text) for key, text in identity.graph.given}
    return Entry(
        identity=identity,
        digests=digests,
        epoch=job.checkpoint_epochs,
        parameters=of_file | job.parameters,
        device=job.device,
        fingerprint=fingerprint(job),
        graph_key=_digest(f"{graph.digest} {_playable(job.experiment)} {graph.name!a}".encode()),
        playable_count=job.nodes,
        widest_gap=math.inf if job.channels else float(np.ptp(job.values.gap, axis=1).max()),
        seeds=options.seeds,
        precision=str(options.precision) if options.precision else None,
        short=bool(options.precision),
    )


def _only_meaning(meanings: dict[object, str], name: object, digest: str) -> str:
    if meanings.setdefault(name, digest) != digest:
        raise FastwalkError(
            f"{name} stands for two different things in this run, so their results couldn't be "
            "told apart. Give each a name of its own, or run them separately."
        )
    return digest


def _identity(experiment: Experiment, plugins: Plugins) -> Identity:
    def part(strategy: Strategy) -> NamedPart:
        if type(strategy).describe is not Strategy.describe:  # a plug-in that names itself
            return NamedPart.parse(strategy.describe())
        name, _ = plugins.get(type(strategy), (strategy.name, ""))
        return NamedPart(name, tuple(specs.given(strategy).items()))

    conditions = {name: getattr(experiment, name) for name in CONDITIONS}
    conditions["then"] = tuple(NamedPart.parse(later.name) for later in experiment.then)
    adversary = part(experiment.adversary) if experiment.adversary else NO_ADVERSARY
    graph = NamedPart.parse(experiment.graph_name)
    return Identity(graph, part(experiment.policy), adversary, experiment.epochs, **conditions)


def _digests(
    experiment: Experiment, names: Identity, plugins: Plugins
) -> Iterator[tuple[str, str]]:
    """Yield each thing that could change under its name, with its digest.

    Stored files hold these names, so they must stay as they are.
    """
    yield "the version of the engine's numerics", str(NUMERICS)
    sources = experiment.replay or experiment.graph, *experiment.then
    for part, source in zip((names.graph, *names.then), sources, strict=True):
        family = FAMILIES.get(part.name)
        horizon = f" at T = {experiment.epochs:,}" if family and family.uses_horizon else ""
        yield f"the graph {part}{horizon}", source.digest
    yield f"the set of playable nodes of {names.graph}", _playable(experiment)
    for kind, strategy in ("policy", experiment.policy), ("adversary", experiment.adversary):
        if type(strategy) in plugins:
            name, code = plugins[type(strategy)]
            yield f"the code of the {kind} {name}", code
        if strategy is not None:
            yield f"the {kind} {names.setting(kind)}", strategy.fingerprint


def _plugins(jobs: Sequence[Job]) -> Plugins:
    """Find the plug-ins. Unlike classes of one name go by their files too, as "a.py:Mine"."""
    used = (each for job in jobs for each in (job.experiment.policy, job.experiment.adversary))
    codes = {cls: cls._code_digest() for cls in {type(s) for s in used if s and s.is_plugin()}}
    plugins: dict[type, tuple[str, str]] = {}
    for cls, code in codes.items():
        name, namesakes = cls.name, [other for other in codes if other.name == cls.name]
        if any(codes[other] != code for other in namesakes):
            paths, depth = set(map(_path, namesakes)), 1
            while len({path[-depth:] for path in paths}) < len(paths):  # as few folders as will do
                depth += 1
            name = f"{Path(*_path(cls)[-depth:]).as_posix()}:{name}"
        plugins[cls] = name, code
    return plugins


def _path(cls: type) -> tuple[str, ...]:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file or cls.__module__).resolve().parts


def _playable(experiment: Experiment) -> str:
    return _digest(np.asarray(experiment.playable_nodes, "<i4").tobytes())


def _typed(text: str) -> int | float | str:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if math.isfinite(number := kind(text)):
                return number
    return text


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _provenance() -> dict[str, Any]:
    versions = {name: importlib.import_module(name).__version__ for name in _VERSIONED}
    return {
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "command": shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
        "machine": f"{platform.system()} {platform.machine()}, {machine.cores()} cores",
        "versions": {"python": platform.python_version()} | versions,
    }
