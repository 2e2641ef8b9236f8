"""The tables that kernels read of a source: its moves, and its exact values.

A move is a path, digested so that a walk takes it in a few loads and no branch. Nodes are
renumbered here, the playable ones first, and lengths are in the policies' unit.
"""

import hashlib
import itertools
import threading
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, i64, u32, u64, zeros
from fastwalk.engine.lists import STEP
from fastwalk.engine.recorder import Values, epochs_in
from fastwalk.engine.sources import Paths, Source
from fastwalk.jit import either, jitable, kernel, record
from fastwalk.strategies.adversary import Channels

# A move holds all that a walk needs of it in half a cache line, since on a large graph each further
# line is a trip to memory.
MOVE = record(
    slot=u64,  # of the alias method: a threshold in the high bits, and an alias in the mask's bits
    length=np.float64,  # without the last edge, if that has a channel
    target=u32,
    visit=u32,  # begins the list of first visits inside the move, without its two ends
    first=u32,  # The mask + 1 moves from the target begin here. Spare ones have no chance.
    mask=u32,
)
VISIT = record(before=np.float64, node=u32, next=u32)
NO_VISIT = 0  # the link that ends a list

NEAR_MOVES = 1 << 17  # More no longer fit the processor's nearer caches.
TIE = 1e-12  # Values that are closer than this, relatively, differ only by rounding.

Phase = tuple[Source, Channels | None]


class Moves(NamedTuple):
    moves: NDArray[Any]  # [move] of MOVE. For each node v, move v is the empty one that ends there.
    visits: NDArray[Any]  # linked lists of VISIT
    channel: Ints  # [move], or empty without an adversary
    first_step: Ints  # [move + 1], or empty like `steps`
    steps: NDArray[Any]  # STEP, or empty if nothing reads them
    playable: int
    exit: int
    most_inner: int  # visits in one move
    unit: float
    scale: float  # 1 / unit


@jitable
def among_next(table: Moves, last: int, bits: u64) -> u64:
    """Of the moves that can follow `last`, the one that the lowest `bits` number."""
    return u64(table.moves[last].first + (bits & table.moves[last].mask))


@jitable
def pick(table: Moves, last: int, bits: u64) -> u64:
    """The move after `last` that 64 random bits select, by Walker's alias method."""
    own = among_next(table, last, bits)
    slot = table.moves[own].slot
    return u64(either(bits < slot, own, among_next(table, last, slot)))


def tabulate(
    paths: Paths, order: Ints, playable: int, unit: float, channels: Channels | None, *, steps: bool
) -> Moves:
    """The table of `paths`, with node `order[v]` numbered v. It lists their `steps` if asked."""
    channel = np.empty(0, np.uint32)
    if channels:
        # The remainder moves fixed edges from channel −1 to one past the last, whose length is 0.
        channel = (channels.of_edge % (len(channels.mean) + 1)).astype(np.uint32)
    nodes, inner = len(order), len(paths.edge) - len(paths.weight)
    rank = np.append(np.argsort(order), nodes).astype(u32)
    sizes = 1 << np.ceil(np.log2(np.maximum(np.diff(paths.row), 1))).astype(np.int64)
    count = nodes + int(sizes.sum())
    table = Moves(
        moves=zeros(count, MOVE),
        visits=np.empty(inner + 1, VISIT),
        channel=np.zeros(count if len(channel) else 0, u32),
        first_step=np.zeros(count + 1 if steps else 0, u32),
        steps=np.empty(len(paths.edge) if steps else 0, STEP),
        playable=playable,
        exit=nodes,
        most_inner=min(int(np.diff(paths.start).max()) - 1, playable),
        unit=unit,
        scale=1 / unit,
    )
    empty = table.moves[:nodes]
    empty["first"], empty["mask"] = (nodes + np.cumsum(sizes) - sizes)[order], sizes[order] - 1
    empty["target"] = np.arange(nodes)
    share, stack = np.empty(sizes.max()), np.empty(sizes.max(), np.int64)
    _fill(table, paths, channel, rank, np.full(nodes + 1, -1), share, stack)
    return table


@kernel
def _fill(
    table: Moves, paths: Paths, channel: Ints, rank: Ints, seen: Ints, share: Floats, stack: Ints
) -> None:
    """Write the moves from every node. The last three arrays are scratch."""
    visits = NO_VISIT + 1
    for v in range(table.exit):
        first, size = i64(table.moves[rank[v]].first), table.moves[rank[v]].mask + 1
        low, high = i64(paths.row[v]), i64(paths.row[v + 1])
        _alias(paths.weight[low:high], table.moves[first : first + size], share, stack)
        for path in range(low, high):
            visits = _digest(table, paths, path, first + path - low, rank, v, seen, visits)
            if len(channel):
                table.channel[first + path - low] = channel[paths.edge[paths.start[path + 1] - 1]]
        for i in range(size if len(table.steps) else 0):
            table.first_step[first + i + 1] = paths.start[min(low + i + 1, high)]


@jitable
def _digest(
    table: Moves, paths: Paths, path: int, index: int, rank: Ints, v: int, seen: Ints, visits: int
) -> int:
    """Write `path`, from node v, as the move `index`. Returns how many `visits` are in use then."""
    move, node, length, first = table.moves[index], rank[v], 0.0, visits
    seen[node] = path
    for step in range(paths.start[path], paths.start[path + 1]):
        if seen[node] != path and node < table.playable:
            seen[node] = path
            visit = table.visits[visits]
            visits += 1
            visit.before, visit.node, visit.next = length, node, visits
        edge = paths.edge[step]
        node, leg = rank[paths.target[edge]], paths.length[edge] / table.unit
        length += leg
        if len(table.steps):
            table.steps[step].length, table.steps[step].target = leg, node
    if node != table.exit:
        move.first, move.mask = table.moves[node].first, table.moves[node].mask
    move.length, move.target, move.visit = length, node, NO_VISIT
    if visits > first:
        move.visit, table.visits[visits - 1].next = first, NO_VISIT
    return visits


@jitable
def _alias(weights: Floats, moves: NDArray[Any], share: Floats, stack: Ints) -> None:
    """Fill the alias slots of a node's `moves`, by Vose's method.

    Slots that are short of their share are stacked from the left, and the rest from the right.
    """
    size, total = len(moves), 0.0
    for i in range(len(weights)):
        total += weights[i]
    short, ample = 0, size
    for i in range(size):
        share[i] = weights[i] / total * size if i < len(weights) else 0.0
        moves[i].slot = i
        if share[i] < 1.0:
            stack[short] = i
            short += 1
        else:
            ample -= 1
            stack[ample] = i
    while short > 0 and ample < size:
        needy, donor = stack[short - 1], stack[ample]
        moves[needy].slot = u64(share[needy] * 2.0**64) & ~u64(size - 1) | u64(donor)
        share[donor] = max(share[donor] + share[needy] - 1.0, 0.0)
        if share[donor] < 1.0:
            stack[short - 1] = donor
            ample += 1
        else:
            short -= 1


class Tables(list[Moves]):
    """The moves of each phase. Unlike a plain list, it can be referred to weakly."""


# A sweep may have thousands of graphs, so tables last only while they are in use. Those of the
# latest few graphs are kept too, for as long as the graphs live, to be there for the next task.
KEPT_GRAPHS = 2
_in_use: weakref.WeakValueDictionary[Hashable, Tables] = weakref.WeakValueDictionary()
_latest: weakref.WeakKeyDictionary[Any, Tables] = weakref.WeakKeyDictionary()
_solved: weakref.WeakKeyDictionary[Any, dict[Hashable, Floats]] = weakref.WeakKeyDictionary()
_making = threading.Lock()


def moves(
    phases: Sequence[Phase], order: Ints, playable: int, *, unit: float = 1.0, steps: bool = False
) -> Tables:
    """The move tables of these phases, shared with whoever else is using the same ones."""
    sources = tuple((source.digest, _tag(channels)) for source, channels in phases)
    key, origin = (sources, _hashed(order), playable, unit, steps), phases[0][0].origin
    with _making:
        if (tables := _in_use.get(key)) is None:
            _latest.pop(origin, None)
            for old in list(_latest)[: -KEPT_GRAPHS + 1]:  # Free the room before taking more.
                del _latest[old]
            own = [
                tabulate(source.paths(channels), order, playable, unit, channels, steps=steps)
                for source, channels in phases
            ]
            tables = _in_use[key] = _latest[origin] = _with_one_pool(own)
        return tables


def _with_one_pool(tables: list[Moves]) -> Tables:
    """Join the phases' steps, since whoever reads a walk's steps knows nothing of phases."""
    if len(tables) == 1:
        return Tables(tables)
    pool = np.concatenate([table.steps for table in tables]).view(tables[0].steps.dtype)
    offsets = itertools.accumulate((len(table.steps) for table in tables), initial=0)
    return Tables(
        table._replace(steps=pool, first_step=table.first_step + offset)
        for table, offset in zip(tables, offsets, strict=False)
    )


def values(
    phases: Sequence[Phase], playable: Ints, epochs: int, period: int, unit: float
) -> Values:
    """The exact values of the playable nodes, relative to the one that is best on average."""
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
    """A source's values. With channels they take a solve, which its experiments share."""
    if channels is None:
        return source.values(None)
    with _making:
        known = _solved.setdefault(source.origin, {})
        if (key := _tag(channels)) not in known:
            known[key] = source.values(channels)
        return known[key]


def _tag(channels: Channels | None) -> Hashable:
    """What tables depend on of an adversary."""
    return channels and (_hashed(channels.of_edge), len(channels.mean))


def _hashed(array: Ints) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()
