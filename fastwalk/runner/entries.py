"""The entries of a run's results: the name, digests and parameters of each experiment."""

import contextlib
import datetime
import functools
import hashlib
import importlib.metadata
import math
import platform
import shlex
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
    Parameter,
    StoredGraph,
)
from fastwalk.runner.options import Options
from fastwalk.strategies.base import Strategy
from fastwalk.strategies.identity import code_digest

_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "h5py")


def describe(
    jobs: Sequence[Job], options: Options
) -> tuple[list[Job], Contents, dict[str, StoredGraph]]:
    """Return the distinct jobs, the contents of their results, and the graphs that those name."""
    distinct: dict[Identity, tuple[Job, Entry]] = {}
    graphs: dict[str, StoredGraph] = {}
    plugins = _plugins([job.experiment for job in jobs])
    for job in jobs:
        entry = _entry(job, plugins, options.seeds, options.precision and str(options.precision))
        _, first = distinct.setdefault(entry.identity, (job, entry))
        if first.fingerprint != entry.fingerprint:
            raise _same_name(_ambiguous([first, entry]) or str(entry))
        graphs[entry.graph_key] = StoredGraph(job.experiment.graph, job.experiment.playable_nodes)
    entries = tuple(entry for _, entry in distinct.values())
    if name := _ambiguous(entries):
        raise _same_name(name)
    shard = options.shard and options.shard.of(list(distinct), options.seeds)
    contents = Contents(entries, options.seed, tuple(jobs[0].record), (_provenance(),), shard)
    return [job for job, _ in distinct.values()], contents, graphs


def _ambiguous(entries: Sequence[Entry]) -> str | None:
    """An ingredient that has two digests among these entries, if one does."""
    seen: dict[str, str] = {}
    pairs = (pair for entry in entries for pair in entry.digests.items())
    return next((name for name, digest in pairs if seen.setdefault(name, digest) != digest), None)


def _same_name(name: object) -> FastwalkError:
    return FastwalkError(
        f"{name} stands for two different things in this run, so their results couldn't be told "
        "apart. Give each a name of its own, or run them separately."
    )


class _Plugin(NamedTuple):
    name: str
    digest: str  # of its code


def _plugins(experiments: Sequence[Experiment]) -> dict[type, _Plugin]:
    """Each plug-in's class. Unlike classes of one name go by their files too, as "a.py:Mine"."""
    classes = {type(s) for e in experiments for s in (e.policy, e.adversary) if s and s.is_plugin()}
    by_name: dict[str, dict[type, str]] = defaultdict(dict)
    for cls in classes:
        by_name[cls.name][cls] = code_digest(cls)
    plugins = {}
    for name, digests in by_name.items():
        paths = _short_paths(list(digests)) if len(set(digests.values())) > 1 else {}
        for cls, digest in digests.items():
            plugins[cls] = _Plugin(f"{paths[cls]}:{name}" if paths else name, digest)
    return plugins


def _short_paths(classes: Sequence[type]) -> dict[type, str]:
    """The file of each class, with as few of its folders as tell the files apart."""
    paths = {
        cls: Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or cls.__module__)
        for cls in classes
    }
    parts = {cls: path.resolve().parts for cls, path in paths.items()}
    depth = 1
    while len({own[-depth:] for own in parts.values()}) < len(set(parts.values())):
        depth += 1
    return {cls: Path(*own[-depth:]).as_posix() for cls, own in parts.items()}


def _entry(job: Job, plugins: Mapping[type, _Plugin], seeds: int, precision: str | None) -> Entry:
    experiment = job.experiment
    graph, then = experiment.graph, experiment.then
    conditions = {name: getattr(experiment, name) for name in CONDITIONS}
    conditions["then"] = tuple(NamedPart.parse(later.name) for later in then)
    identity = Identity(
        graph=NamedPart.parse(experiment.graph_name),
        policy=_part(experiment.policy, plugins),
        adversary=_part(experiment.adversary, plugins) if experiment.adversary else NO_ADVERSARY,
        epochs=experiment.epochs,
        **conditions,
    )
    playable = _digest(np.asarray(experiment.playable_nodes, "<i4").tobytes())
    # Stored files hold these names, so they must stay as they are.
    digests = {"the version of the engine's numerics": str(NUMERICS)}
    sources = experiment.replay or graph, *then
    for part, source in zip((identity.graph, *identity.then), sources, strict=True):
        family = FAMILIES.get(part.name)
        horizon = f" at T = {experiment.epochs:,}" if family and family.uses_horizon else ""
        if digests.setdefault(f"the graph {part}{horizon}", source.digest) != source.digest:
            raise _same_name(f"the graph {part}")
    digests[f"the set of playable nodes of {identity.graph}"] = playable
    for kind, strategy in ("policy", experiment.policy), ("adversary", experiment.adversary):
        if strategy is not None:
            if plugin := plugins.get(type(strategy)):
                digests[f"the code of the {kind} {plugin.name}"] = plugin.digest
            digests[f"the {kind} {identity.setting(kind)}"] = strategy.fingerprint
    # A file's options stand only in its name.
    options = {f"graph.{key}": _typed(text) for key, text in identity.graph.given}
    return Entry(
        identity=identity,
        digests={ingredient: digest[:16] for ingredient, digest in digests.items()},
        epoch=job.checkpoint_epochs,
        parameters=options | job.parameters,
        device=job.device,
        fingerprint=fingerprint(job),
        graph_key=_digest(f"{graph.digest} {playable} {graph.name!a}".encode()),
        playable_count=len(experiment.playable_nodes),
        widest_gap=math.inf if job.channels else float(np.ptp(job.values.gap, axis=1).max()),
        seeds=seeds,
        precision=precision,
        short=precision is not None,
    )


def _part(strategy: Strategy, plugins: Mapping[type, _Plugin]) -> NamedPart:
    plugin = plugins.get(type(strategy))
    if type(strategy).describe is not Strategy.describe:  # a plug-in that names itself
        return NamedPart.parse(strategy.describe())
    return NamedPart(plugin.name if plugin else strategy.name, tuple(specs.given(strategy).items()))


def _typed(text: str) -> Parameter:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if math.isfinite(number := kind(text)):
                return number
    return text


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _provenance() -> dict[str, Any]:
    return {
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "command": shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]),
        "machine": f"{platform.system()} {platform.machine()}, {machine.cores()} cores",
        "versions": dict(_versions()),
    }


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    own = sys.modules["fastwalk"].__version__  # A checkout may be newer than what was installed.
    return {"python": platform.python_version(), "fastwalk": own} | libraries
