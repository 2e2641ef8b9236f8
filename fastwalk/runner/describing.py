"""From experiments to what their results will say of them."""

import contextlib
import datetime
import functools
import hashlib
import math
import os
import platform
import shlex
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.experiment import NUMERICS, Experiment
from fastwalk.graphs.families import FAMILIES
from fastwalk.results.contents import Contents, Entry, Parameter
from fastwalk.results.layout import StoredGraph
from fastwalk.results.merging import clash
from fastwalk.results.outcome import split
from fastwalk.runner.settings import MAX_EXPERIMENTS, Sampling

_MAX_EPOCH_CELLS = 50_000_000  # the `epoch` table is held in memory
_LIBRARIES = ("fastwalk", "numba", "llvmlite", "numpy", "scipy", "h5py")


def describe(
    experiments: Sequence[Experiment], sampling: Sampling, device: str
) -> tuple[list[Experiment], Contents, dict[str, StoredGraph]]:
    """The distinct experiments, the contents of their results, and the graphs that those name."""
    check_count(len(experiments), sampling.checkpoints)
    distinct: dict[Any, tuple[Experiment, Entry]] = {}
    graphs: dict[str, StoredGraph] = {}
    for experiment in experiments:
        entry = _entry(experiment, sampling.checkpoints, device)
        _, first = distinct.setdefault(entry.key, (experiment, entry))
        if first.fingerprint != entry.fingerprint:
            raise _same_name(clash([first], [entry]) or str(entry))
        graphs[entry.graph_key] = StoredGraph(experiment.graph, experiment.playable_nodes)
    entries = tuple(entry for _, entry in distinct.values())
    if name := clash(entries, entries):
        raise _same_name(name)
    record = tuple(sampling.record)
    contents = Contents(entries, sampling.seeds, sampling.seed, record, (_provenance(),))
    return [experiment for experiment, _ in distinct.values()], contents, graphs


def check_count(experiments: int, checkpoints: int) -> None:
    if not experiments:
        raise FastwalkError("there is no experiment to run.")
    if experiments > MAX_EXPERIMENTS:
        raise FastwalkError(
            f"{experiments:,} experiments are over the limit of {MAX_EXPERIMENTS:,} for one run. "
            "Sweep fewer values."
        )
    if experiments * checkpoints > _MAX_EPOCH_CELLS:
        raise FastwalkError(
            f"{experiments:,} experiments can have at most {_MAX_EPOCH_CELLS // experiments:,} "
            f"checkpoints each, not {checkpoints:,}."
        )


def _same_name(name: str) -> FastwalkError:
    return FastwalkError(
        f"{name} stands for two different things in this run, so their results couldn't be told "
        "apart. Give each a name of its own, or run them separately."
    )


def _entry(experiment: Experiment, checkpoints: int, device: str) -> Entry:
    graph = experiment.graph
    playable = _digest(np.asarray(experiment.playable_nodes, "<i4").tobytes())
    # A file's options stand only in its name.
    options = {
        f"graph.{key}": _typed(text) for key, text in split(experiment.graph_name)[1].items()
    }
    return Entry(
        graph=experiment.graph_name,
        policy=experiment.policy_name,
        adversary=experiment.adversary_name,
        epoch=experiment.checkpoints(checkpoints),
        parameters=options | experiment.parameters,
        device=device,
        fingerprint=experiment.fingerprint,
        ingredients=_ingredients(experiment, playable),
        graph_key=_digest(f"{graph.digest} {playable} {graph.name!a}".encode()),
        playable_count=len(experiment.playable_nodes),
    )


def _ingredients(experiment: Experiment, playable: str) -> dict[str, str]:
    """Each of these must stay the same throughout a file, even from one experiment to another.

    Files keep these names, so they can't be reworded.
    """
    name = experiment.graph_name
    family = FAMILIES.get(split(name)[0])
    horizon = f" at T = {experiment.epochs:,}" if family and family.uses_horizon else ""
    digests = {
        "the version of the engine's numerics": str(NUMERICS),
        f"the graph {name}{horizon}": (experiment.visits or experiment.graph).digest,
        f"the set of playable nodes of {name}": playable,
    }
    for kind, strategy in ("policy", experiment.policy), ("adversary", experiment.adversary):
        if strategy is not None:
            if strategy.is_plugin():
                digests[f"the code of the {kind} {strategy.name}"] = strategy.code_digest()
            digests[f"the {kind} {strategy.describe()}"] = strategy.fingerprint
    return {what: digest[:16] for what, digest in digests.items()}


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
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version()} | _versions(),
    }


@functools.cache
def _versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}
