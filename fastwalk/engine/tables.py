"""The move tables and the exact values of a source, which its experiments share."""

import hashlib
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.engine.moves import Moves, tabulate
from fastwalk.engine.recorder import Values, epochs_in
from fastwalk.engine.sources import Source
from fastwalk.strategies.adversary import Channels

Made = TypeVar("Made")

TIE = 1e-12  # Values that are closer than this, relatively, differ only by rounding.

_shared: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()
_making = threading.Lock()


def playable_first(nodes: int, playable: Ints) -> Ints:
    return np.argsort(np.bincount(playable, minlength=nodes) == 0, kind="stable")


def moves(
    source: Source,
    order: Ints,
    playable: int,
    channels: Channels | None = None,
    unit: float = 1.0,
    steps: bool = False,
) -> Moves:
    channel = np.empty(0, np.uint32)
    if channels:  # The remainder gives fixed edges, whose channel is −1, the last one.
        channel = (channels.of_edge % (len(channels.mean) + 1)).astype(np.uint32)
    return _share(
        source,
        (_tag(order), playable, _tag(channel), unit, steps),
        lambda: tabulate(source.paths(channels), order, playable, unit, channel, steps=steps),
    )


def values(
    phases: Sequence[tuple[Source, Channels | None]],
    playable: Ints,
    epochs: int,
    period: int,
    unit: float,
) -> Values:
    terms = np.array([_terms(*phase)[playable] for phase in phases])  # [phase, node, channel + 1]
    fixed, slope, channels = terms[:, :, -1], terms[:, :, :-1].transpose(0, 2, 1), phases[0][1]
    usual, most = fixed, fixed
    if channels:
        usual = fixed + np.array([np.einsum("c,cv", channels.mean, part) for part in slope])
        most = fixed + channels.longest * slope.sum(axis=1)
    count = len(phases)
    shares = np.array([epochs_in(phase, epochs, period, count) for phase in range(count)]) / epochs
    rival = int(np.argmax((shares[:, None] * usual).sum(axis=0)))
    gap = np.ascontiguousarray(fixed[:, [rival]] - fixed)
    return Values(
        gap=gap,
        slope=np.ascontiguousarray(slope - slope[:, :, [rival]]),
        top=-gap.min(axis=1),
        rival=rival,
        period=period,
        tie=TIE * float(most.max()),
        unit=unit,
    )


def _terms(source: Source, channels: Channels | None) -> Floats:
    if channels is None:
        return source.values(None)
    key = _tag(channels.of_edge), len(channels.mean)
    return _share(source, key, lambda: source.values(channels))


def _tag(array: Ints) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _share(source: Source, key: Hashable, make: Callable[[], Made]) -> Made:
    with _making:
        known = _shared.setdefault(source.origin, {})
        if key not in known:
            known[key] = make()
        made: Made = known[key]
        return made
