"""One walk on every lane, in rounds of one move each.

Taking lanes in turn lets their cache misses overlap. Lists grow without a branch: an entry is
always written, and the count moves on only if it is wanted.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words, i64, u32, u64, zeros
from fastwalk.engine.moves import EXITS, GOES_ON, Moves, pick
from fastwalk.jit import jitable, prefetch, record

Take = Callable[..., tuple[int, float, int]]

PENDING = record(lane=u32, visit=u32)


class Walks(NamedTuple):
    rng: Words
    value: Floats  # [channel + 1, lane]: this epoch's, in the user's units; the last row stays 0
    length: Floats  # [lane]
    # The first visits of this epoch. Entry i < lanes is the start of lane i's walk.
    node: Ints
    lane: Ints
    before: Floats  # the length walked before the visit
    stamp: Ints  # [node, lane]: the last epoch that visited it
    bits: Words  # [lane]: the draw for the next move
    so_far: Floats  # [lane]: the length before the last move
    at: Ints  # [lane]: where the walk stands
    active: Ints  # the lanes that haven't reached the exit
    pending: NDArray[Any]  # PENDING: moves whose inner visits are still to be listed


def start_walks(table: Moves, streams: Words, channels: int, *, visits: bool) -> Walks:
    """Room for a walk on each lane of `streams`, and for its first visits if asked."""
    lanes = streams.shape[1]
    room = (table.playable + 1) * lanes if visits else lanes
    walks = Walks(
        rng=streams,
        value=zeros((channels + 1, lanes)),
        length=zeros(lanes),
        node=zeros(room, u32),
        lane=zeros(room, u32),
        before=zeros(room),
        stamp=zeros((table.playable + 1 if visits else 0, lanes), u32),
        bits=zeros(lanes, u64),
        so_far=zeros(lanes),
        at=zeros(lanes, u32),
        active=zeros(lanes + 1, u32),
        pending=zeros(lanes * max(table.most_inner, 1) + 1 if visits else 0, PENDING),
    )
    walks.lane[:lanes] = np.arange(lanes)
    return walks


@jitable
def begin_listing(table: Moves, w: Walks, lane: int, t: int) -> None:
    """Nodes that can't be played share a spare stamp, which makes them look visited."""
    w.so_far[lane], w.stamp[u64(table.playable), lane] = 0.0, t


@jitable
def list_visit(w: Walks, place: u64, node: int, lane: int, before: float, t: int) -> u64:
    """Write a visit that lies `before` into the last move. Returns 1 if it is a first, else 0."""
    w.node[place], w.lane[place], w.before[place] = node, lane, w.so_far[lane] + before
    first = w.stamp[node, lane] != u32(t)
    w.stamp[node, lane] = t
    return u64(first)


@jitable
def list_arrival(table: Moves, w: Walks, place: u64, lane: int, t: int) -> u64:
    """As `list_visit`, between two moves. Only a walk that gets here needs its start stamped."""
    w.stamp[w.node[lane], lane], w.so_far[lane] = t, w.length[lane]
    return list_visit(w, place, min(w.at[lane], u32(table.playable)), lane, -0.0, t)


@jitable
def _list_inner(table: Moves, w: Walks, queued: u64, listed: u64, t: int) -> tuple[u64, u64]:
    """List the visits inside the pending moves. Returns the counts of visits and active lanes."""
    # The first pass is a loop of its own. The later ones read what was just written, which
    # teaches the processor to wait for each store.
    counts = _list_next(table, w, (u64(0), queued, listed, u64(0)), t)
    while counts[0] != counts[1]:
        counts = _list_next(table, w, counts, t)
    return counts[2], counts[3]


@jitable
def _list_next(table: Moves, w: Walks, counts: tuple[u64, ...], t: int) -> tuple[u64, ...]:
    """List one visit of each pending move. A move with more to list queues again."""
    done, end, listed, walking = counts
    queued = end
    for i in range(done, end):
        lane, visit = w.pending[i].lane, table.visits[w.pending[i].visit]
        following = visit.next
        listed += list_visit(w, listed, visit.node, lane, visit.before, t)
        w.pending[queued].lane, w.pending[queued].visit, w.active[walking] = lane, following, lane
        queued += u64(following > GOES_ON)
        walking += u64(following == GOES_ON)
    return end, queued, listed, walking


@jitable
def _fetch_ahead(table: Moves, w: Walks, at: Ints, lanes: Ints, count: u64) -> None:
    """A move takes three loads, each of which needs the one before. On a large graph all go to
    memory, so ask for each of them on every lane before waiting for any.
    """
    for i in range(count):
        prefetch(table.rows, at[lanes[i]])
    for i in range(count):
        row = table.rows[at[lanes[i]]]
        prefetch(table.slots, row.first + (rng.peek(w.rng, lanes[i]) & row.mask))
    for i in range(count):
        prefetch(table.moves, pick(table, at[lanes[i]], rng.peek(w.rng, lanes[i])))
    for i in range(count if len(w.stamp) else u64(0)):
        prefetch(w.stamp, min(at[lanes[i]], u32(table.playable)), lanes[i])


def mover(transition: Any, varying: bool) -> Take:
    """The function that takes one move. It tells each step to `transition`, unless that is None."""
    streaming = transition is not None

    @jitable
    def take(
        table: Moves, w: Walks, s: Any, node: int, lane: int, bits: u64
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
    """The function that walks from each `node[lane]`, and lists first visits if `visiting`."""

    @jitable
    def advance(
        table: Moves, w: Walks, s: Any, node: int, lane: int, so_far: float, queued: u64
    ) -> u64:
        """Take a move, and queue the lane if it has further to go or visits to list."""
        target, length, visit = take(table, w, s, node, lane, w.bits[lane])
        w.at[lane], w.length[lane] = target, so_far + length
        if not visiting:
            w.active[queued] = lane
            return queued + u64(target != table.exit)
        job = w.pending[queued]
        job.lane, job.visit = lane, visit
        return queued + u64(visit != EXITS)

    @jitable
    def walk(table: Moves, w: Walks, s: Any, t: int) -> tuple[int, int]:
        """Returns the number of first visits, the starts included, and of moves taken."""
        lanes = u64(len(w.length))
        listed, moves, queued = lanes, lanes, u64(0)
        if table.far:
            _fetch_ahead(table, w, w.node, w.lane, lanes)
        for lane in range(lanes):  # apart from the next loop, so that it vectorises
            w.bits[lane] = rng.bits(w.rng, lane)
        if visiting:
            for lane in range(lanes):
                begin_listing(table, w, lane, t)
        for lane in range(lanes):
            queued = advance(table, w, s, w.node[lane], lane, -0.0, queued)
        while queued:
            walking = queued
            if visiting:
                listed, walking = _list_inner(table, w, queued, listed, t)
            moves, queued = moves + walking, u64(0)
            if table.far:
                _fetch_ahead(table, w, w.at, w.active, walking)
            for i in range(walking):
                lane = u64(w.active[i])
                if visiting:
                    listed += list_arrival(table, w, listed, lane, t)
                w.bits[lane] = rng.bits(w.rng, lane)
                queued = advance(table, w, s, w.at[lane], lane, w.length[lane], queued)
        return i64(listed), i64(moves)

    return walk
