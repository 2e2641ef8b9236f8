"""The move table and the exact values of a graph or of a log, shared by its experiments."""

import hashlib
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from fastwalk.adversaries.base import FIXED, Channels
from fastwalk.arrays import Floats, Ints
from fastwalk.engine import paths
from fastwalk.engine.ledger import Values
from fastwalk.engine.moves import Moves, tabulate
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits

Made = TypeVar("Made")

_shared: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()
_making = threading.Lock()


def playable_first(nodes: int, playable: Ints) -> Ints:
    return np.argsort(np.bincount(playable, minlength=nodes) == 0, kind="stable")


def table(
    source: Graph | Visits,
    order: Ints,
    playable: int,
    channels: Channels | None = None,
    unit: float = 1.0,
    steps: bool = False,
) -> Moves:
    channel = np.empty(0, np.uint32)
    if channels:
        channel = (channels.of_edge % (len(channels.mean) + 1)).astype(np.uint32)  # FIXED is last

    def make() -> Moves:
        if isinstance(source, Visits):
            found = paths.recorded(source)
        else:
            varies = channels.of_edge != FIXED if channels else np.zeros(source.edges, bool)
            found = paths.grow(source, varies)
        return tabulate(found, order, playable, unit, channel, steps=steps)

    return _share(source, (_tag(order), playable, _tag(channel), unit, steps), make)


def values(source: Graph | Visits, playable: Ints, channels: Channels | None) -> Values:
    if isinstance(source, Visits):
        fixed, slope = source.entry_means[playable], np.empty((0, len(playable)))
    elif channels is None:
        fixed, slope = analysis.values(source)[playable], np.empty((0, len(playable)))
    else:
        key = _tag(channels.of_edge), len(channels.mean)
        terms = _share(source, key, lambda: _linear_terms(source, channels))
        fixed, slope = terms[playable, -1], terms[playable, :-1].T
    rival = int(np.argmax(fixed + np.einsum("c,cv", channels.mean, slope) if channels else fixed))
    return Values(fixed[rival] - fixed, np.ascontiguousarray(slope - slope[:, [rival]]), rival)


def _linear_terms(graph: Graph, channels: Channels) -> Floats:
    """[node, channel + 1]: a walk's expected uses of each channel, and its length elsewhere."""
    fixed, count = channels.of_edge == FIXED, len(channels.mean)
    weight = graph.probability * np.where(fixed, graph.length, 1)
    column = np.where(fixed, count, channels.of_edge)
    per_step = sparse.coo_array((weight, (graph.source, column)), shape=(graph.nodes, count + 1))
    return analysis.solve(graph, per_step.toarray())


def _tag(array: Ints) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _share(source: Graph | Visits, key: Hashable, make: Callable[[], Made]) -> Made:
    with _making:
        known = _shared.setdefault(source, {})
        if key not in known:
            known[key] = make()
        made: Made = known[key]
        return made
