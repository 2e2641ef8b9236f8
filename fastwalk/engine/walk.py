"""One walk on every lane, in rounds of one move each.

Taking lanes in turn lets their cache misses overlap. Lists grow without a branch: an entry is
always written, and the count moves on only if it is wanted.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words
from fastwalk.engine.moves import Moves, pick
from fastwalk.jit import jitable, record

i64, u32, u64 = np.int64, np.uint32, np.uint64

Take = Callable[..., tuple[int, float, int]]

PENDING = record(so_far=np.float64, lane=u32, visit=u32)


class Walks(NamedTuple):
    rng: Words
    value: Floats  # [channel + 1, lane]: this epoch's lengths, in the user's units; the last row stays 0
    length: Floats  # [lane]
    # The first visits of this epoch. Entry i < lanes is the start of lane i's walk.
    node: Ints
    lane: Ints
    before: Floats  # the length walked before the visit
    stamp: Ints  # [node, lane]: the last epoch that visited it
    bits: Words  # [lane]: the draw for the next move
    at: Ints  # [lane]: where the walk stands
    active: Ints  # the lanes that haven't reached the exit
    pending: NDArray[Any]  # PENDING: moves whose inner visits are still to be listed


def start_walks(table: Moves, streams: Words, channels: int, *, visits: bool) -> Walks:
    """Room for a walk on each lane of `streams`, and for its first visits if asked."""
    lanes = streams.shape[1]
    room = (table.playable + 1) * lanes if visits else lanes
    walks = Walks(
        rng=streams,
        value=np.zeros((channels + 1, lanes)),
        length=np.zeros(lanes),
        node=np.zeros(room, u32),
        lane=np.zeros(room, u32),
        before=np.zeros(room),
        stamp=np.zeros((table.playable + 1 if visits else 0, lanes), u32),
        bits=np.zeros(lanes, u64),
        at=np.zeros(lanes, u32),
        active=np.zeros(lanes, u32),
        pending=np.zeros(1 << lanes.bit_length(), PENDING),
    )
    walks.lane[:lanes] = np.arange(lanes)
    return walks


@jitable
def list_visit(
    w: Walks, place: np.uint64, node: int, lane: int, before: float, t: int
) -> np.uint64:
    """Write a visit at `place`. Returns 1 if it is the walk's first to a playable node, else 0."""
    w.node[place], w.lane[place], w.before[place] = node, lane, before
    first = w.stamp[node, lane] != u32(t)
    w.stamp[node, lane] = t
    return u64(first)


@jitable
def list_arrival(
    table: Moves, w: Walks, place: np.uint64, node: int, lane: int, before: float, t: int
) -> np.uint64:
    """As `list_visit`, where a move begins. Nodes that can't be played share a spare stamp."""
    row = min(u64(node), u64(table.playable))
    return list_visit(w, place, row, lane, before, t) & u64(node < table.playable)


def mover(transition: Any, varying: bool) -> Take:
    """The function that takes one move. It tells each step to `transition`, unless that is None."""
    streaming = transition is not None

    @jitable
    def take(
        table: Moves, w: Walks, s: Any, node: int, lane: int, bits: np.uint64
    ) -> tuple[int, float, int]:
        """Returns where it ends, its length, and the first of its inner visits."""
        index = pick(table, node, bits)
        varied = w.value[table.channel[index], lane] * table.scale if varying else 0.0
        if streaming:
            source, stop = i64(node), table.first_step[index + u64(1)]
            for i in range(table.first_step[index], stop):
                step = table.steps[i]
                length = step.length + (varied if i + 1 == stop else 0.0)
                transition(s, source, i64(step.target), i64(lane), length)
                source = i64(step.target)
        move = table.moves[index]
        return move.target, move.length + varied if varying else move.length, move.visit

    return take


def walker(take: Take, visiting: bool) -> Callable[..., tuple[int, int]]:
    """The function that walks from `node[lane]` on every lane, listing first visits if `visiting`."""

    @jitable
    def advance(
        table: Moves,
        w: Walks,
        s: Any,
        node: int,
        lane: int,
        so_far: float,
        walking: np.uint64,
        queued: np.uint64,
    ) -> tuple[np.uint64, np.uint64]:
        target, length, visit = take(table, w, s, node, lane, w.bits[lane])
        w.at[lane], w.length[lane], w.active[walking] = target, so_far + length, lane
        if visiting:
            job = w.pending[queued]
            job.so_far, job.lane, job.visit = so_far, lane, visit
        return walking + u64(target != table.exit), queued + u64(visit != 0)

    @jitable
    def list_inner(
        table: Moves, w: Walks, queued: np.uint64, listed: np.uint64, t: int
    ) -> np.uint64:
        """Work through the pending moves a visit at a time; one with more to list queues again."""
        done, wrap = u64(0), u64(len(w.pending) - 1)
        while done != queued:
            job = w.pending[done & wrap]
            so_far, lane, visit = job.so_far, job.lane, table.visits[job.visit]
            before, node, following = visit.before, visit.node, visit.next
            listed += list_visit(w, listed, node, lane, so_far + before, t)
            job = w.pending[queued & wrap]
            job.so_far, job.lane, job.visit = so_far, lane, following
            queued += u64(following != 0)
            done += u64(1)
        return listed

    @jitable
    def walk(table: Moves, w: Walks, s: Any, t: int) -> tuple[int, int]:
        """Returns the number of first visits, the starts included, and of moves taken."""
        lanes = u64(len(w.length))
        listed, moves, walking, queued = lanes, lanes, u64(0), u64(0)
        for lane in range(lanes):  # apart from the next loop, so that it vectorises
            w.bits[lane] = rng.bits(w.rng, lane)
        for lane in range(lanes):
            node = w.node[lane]
            if visiting:
                w.stamp[node, lane] = t
            walking, queued = advance(table, w, s, node, lane, 0.0, walking, queued)
        while True:
            if visiting:
                listed = list_inner(table, w, queued, listed, t)
            if not walking:
                return i64(listed), i64(moves)
            remaining, walking, queued = walking, u64(0), u64(0)
            moves += remaining
            for i in range(remaining):
                lane = u64(w.active[i])
                node, so_far = w.at[lane], w.length[lane]
                if visiting:
                    listed += list_arrival(table, w, listed, node, lane, so_far, t)
                w.bits[lane] = rng.bits(w.rng, lane)
                walking, queued = advance(table, w, s, node, lane, so_far, walking, queued)

    return walk
