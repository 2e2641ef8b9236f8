"""Move tables: paths digested so that a walk takes one in a few loads and no branch.

Nodes are renumbered here, the playable ones first, and lengths are in the policies' unit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.engine.paths import Paths
from fastwalk.jit import jitable, kernel, record

u32, u64 = np.uint32, np.uint64

# A node's alias table has mask + 1 slots from `slot`; its moves begin at `move`.
ROW = record(slot=u32, mask=u32, move=u32)
# `length` leaves out the last edge if that has a channel. `visit` begins the list of first visits
# inside the move, without its two ends, and is 0 if there are none.
MOVE = record(length=np.float64, target=u32, visit=u32)
VISIT = record(before=np.float64, node=u32, next=u32)
STEP = record(length=np.float64, target=u32)


class Moves(NamedTuple):
    rows: NDArray[Any]  # [node] of ROW
    slots: Words  # a threshold in the high bits, and an alias in the bits of the mask
    moves: NDArray[Any]  # [move] of MOVE
    visits: NDArray[Any]  # linked lists of VISIT
    channel: Ints  # [move], or empty without an adversary
    first_step: Ints  # [move + 1]
    steps: NDArray[Any]  # STEP, or empty if nothing reads them
    playable: int
    exit: int
    unit: float
    scale: float  # 1 / unit


@jitable
def pick(table: Moves, node: int, bits: np.uint64) -> np.uint64:
    """The move from `node` that 64 random bits select, by Walker's alias method."""
    row = table.rows[node]
    mask = u64(row.mask)
    slot = table.slots[row.slot + (bits & mask)]
    move: np.uint64 = row.move + ((bits if bits < slot else slot) & mask)
    return move


def tabulate(
    paths: Paths, order: Ints, playable: int, unit: float, channel: Ints, *, steps: bool
) -> Moves:
    """The tables for `paths`, with node `order[v]` numbered v.

    `channel` is each edge's, or empty. A fixed edge has the highest channel, whose value stays 0.
    """
    nodes, count = len(order), len(paths.weight)
    rank = np.append(np.argsort(order), nodes).astype(u32)
    sizes = 1 << np.ceil(np.log2(np.maximum(np.diff(paths.row), 1))).astype(np.int64)
    rows = np.empty(nodes, ROW)
    rows["slot"], rows["mask"] = (np.cumsum(sizes) - sizes)[order], sizes[order] - 1
    rows["move"] = paths.row[order]
    table = Moves(
        rows=rows,
        slots=np.zeros(sizes.sum(), u64),
        moves=np.empty(count, MOVE),
        visits=np.zeros(len(paths.edge) - count + 1, VISIT),
        channel=channel[paths.edge[paths.start[1:] - 1]] if len(channel) else channel,
        first_step=paths.start,
        steps=np.empty(len(paths.edge) if steps else 0, STEP),
        playable=playable,
        exit=nodes,
        unit=unit,
        scale=1 / unit,
    )
    share, stack = np.empty(sizes.max()), np.empty(sizes.max(), np.int64)
    _fill(table, paths, rank, np.full(nodes + 1, -1), share, stack)
    return table


@kernel
def _fill(table: Moves, paths: Paths, rank: Ints, seen: Ints, share: Floats, stack: Ints) -> None:
    visits = 1
    for v in range(table.exit):
        row = table.rows[rank[v]]
        slots = table.slots[row.slot : row.slot + row.mask + 1]
        _alias(paths.weight[paths.row[v] : paths.row[v + 1]], slots, share, stack)
        for path in range(np.int64(paths.row[v]), np.int64(paths.row[v + 1])):
            move, node, length, first = table.moves[path], rank[v], 0.0, visits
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
            table.visits[visits - 1].next = 0
            move.length, move.target, move.visit = length, node, first if visits > first else 0


@jitable
def _alias(weights: Floats, slots: Words, share: Floats, stack: Ints) -> None:
    """Vose's method. Slots short of their share stack up from the left, the others from the right."""
    size, total = len(slots), 0.0
    for i in range(len(weights)):
        total += weights[i]
    short, ample = 0, size
    for i in range(size):
        share[i] = weights[i] / total * size if i < len(weights) else 0.0
        slots[i] = i
        if share[i] < 1.0:
            stack[short] = i
            short += 1
        else:
            ample -= 1
            stack[ample] = i
    while short > 0 and ample < size:
        needy, donor = stack[short - 1], stack[ample]
        slots[needy] = u64(share[needy] * 2.0**64) & ~u64(size - 1) | u64(donor)
        share[donor] = max(share[donor] + share[needy] - 1.0, 0.0)
        if share[donor] < 1.0:
            stack[short - 1] = donor
            ample += 1
        else:
            short -= 1
