"""The environment's walks: one on every lane, in rounds of one move each.

Taking lanes in turn lets their cache misses overlap. Lists grow without a branch: an entry is
always written, and the count moves on only if it is wanted.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words, i64, u32, u64, zeros
from fastwalk.engine.lists import FirstVisits, Steps
from fastwalk.engine.moves import EXITS, GOES_ON, NEAR_MOVES, Moves, among_next, pick
from fastwalk.jit import jitable, prefetch, record
from fastwalk.jit.parts import Code

PENDING = record(lane=u32, visit=u32)
STRETCHES_PER_LANE = 8

# Adding −0.0 changes no number, so the compiler drops the addition. With 0.0 it would have to keep
# it, since that turns −0.0 into 0.0.
NO_LENGTH = -0.0


class Walks(NamedTuple):
    """The walks under way, and the lists that they fill."""

    rng: Words
    start: Ints  # [lane]: the node that was played
    channel_length: Floats  # [channel + 1, lane]: in the user's units; the last row stays 0
    visits: FirstVisits
    steps: Steps
    stamp: Ints  # [node, lane]: the last epoch that visited it
    bits: Words  # [lane]: the draw for the next move
    so_far: Floats  # [lane]: the length before the last move
    last: Ints  # [lane]: the last move that was taken
    active: Ints  # the lanes that haven't reached the exit
    pending: NDArray[Any]  # PENDING: moves whose inner visits are still to be listed
    paused: Words  # [1]: how many lanes were queued when the list of steps filled, or 0


class Walking(NamedTuple):
    """The state of the environment's parts. Phases differ in their tables, and share the walks."""

    table: Moves
    walks: Walks


def start_walks(
    tables: list[Moves], streams: Words, start: Ints, channel_length: Floats, *, visits: bool
) -> list[Walking]:
    """Room for a walk on each lane of `streams`, on any of `tables`.

    First visits are listed if `visits` is set, and steps if the tables hold them.
    """
    lanes, playable = streams.shape[1], tables[0].playable
    most_inner = max(1, *(table.most_inner for table in tables))
    stretches = STRETCHES_PER_LANE * lanes + 64 if len(tables[0].steps) else 0
    walks = Walks(
        rng=streams,
        start=start,
        channel_length=channel_length,
        visits=FirstVisits.empty(lanes, playable + 1 if visits else 1),
        steps=Steps.empty(tables[0].steps, lanes, stretches),
        stamp=zeros((playable + 1 if visits else 0, lanes), u32),
        bits=zeros(lanes, u64),
        so_far=zeros(lanes),
        last=zeros(lanes, u32),
        active=zeros(lanes + 1, u32),
        pending=zeros(lanes * most_inner + 1 if visits else 0, PENDING),
        paused=zeros(1, u64),
    )
    return [Walking(table, walks) for table in tables]


@jitable
def begin_listing(table: Moves, w: Walks, lane: int, t: int) -> None:
    """Nodes that can't be played share a spare stamp, which makes them look visited."""
    w.so_far[lane], w.stamp[u64(table.playable), lane] = 0.0, t


@jitable
def _stamped(table: Moves, move: int) -> u32:
    """The row of stamps for the node at which a move ends."""
    return u32(min(table.moves[move].target, u32(table.playable)))


@jitable
def list_visit(w: Walks, place: u64, node: int, lane: int, before: float, t: int) -> u64:
    """Write a visit that lies `before` into the last move. Returns 1 if it is a first, else 0."""
    visits = w.visits
    visits.node[place], visits.lane[place] = node, lane
    visits.before[place] = w.so_far[lane] + before
    first = w.stamp[node, lane] != u32(t)
    w.stamp[node, lane] = t
    return u64(first)


@jitable
def list_arrival(table: Moves, w: Walks, place: u64, lane: int, t: int) -> u64:
    """As `list_visit`, between two moves. Only a walk that gets here needs its start stamped."""
    w.stamp[w.visits.node[lane], lane], w.so_far[lane] = t, w.visits.length[lane]
    return list_visit(w, place, _stamped(table, w.last[lane]), lane, NO_LENGTH, t)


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
def _fetch_ahead(table: Moves, w: Walks, last: Ints, lanes: Ints, count: u64) -> None:
    """A move takes two loads, of which the second needs the first. On a large graph both go to
    memory, so ask for each of them on every lane before waiting for any.
    """
    for i in range(count):
        prefetch(table.moves, among_next(table, last[lanes[i]], rng.peek(w.rng, lanes[i])))
    for i in range(count):
        prefetch(table.moves, pick(table, last[lanes[i]], rng.peek(w.rng, lanes[i])))
    for i in range(count if len(w.stamp) else u64(0)):
        prefetch(w.stamp, _stamped(table, last[lanes[i]]), lanes[i])


class Listing(NamedTuple):
    """All that decides the code of a walk."""

    visits: bool  # whether first visits are listed
    steps: bool
    channels: bool  # whether some lengths follow an adversary's channels
    far: bool  # whether the tables are too large for the processor's nearer caches

    @classmethod
    def of(cls, table: Moves, visits: bool) -> "Listing":
        far = len(table.moves) > NEAR_MOVES
        return cls(visits, len(table.steps) > 0, len(table.channel) > 0, far)


@functools.cache
def mover(listing: Listing) -> Callable[[Moves, Walks, int, int, float, u64, u64], u64]:
    visiting, stepping, varying, _ = listing

    @jitable
    def move(
        table: Moves, w: Walks, last: int, lane: int, so_far: float, stretch: u64, queued: u64
    ) -> u64:
        """Take the move after `last` that `bits` picks, and list its steps at `stretch`.

        The lane joins the queue at `queued` if it has further to go or visits to list. Returns
        the queue's new end.
        """
        index = pick(table, last, w.bits[lane])
        taken = table.moves[index]
        target, length, visit, extra = taken.target, taken.length, taken.visit, 0.0
        if varying:
            extra = w.channel_length[table.channel[index], lane] * table.scale
            length += extra
        if stepping:
            listed = w.steps.stretches[stretch]
            listed.extra, listed.lane, listed.source = extra, lane, table.moves[last].target
            listed.first, listed.end = table.first_step[index], table.first_step[index + u64(1)]
        w.last[lane], w.visits.length[lane] = index, so_far + length
        if visiting:
            w.pending[queued].lane, w.pending[queued].visit = lane, visit
            return queued + u64(visit != EXITS)
        w.active[queued] = lane
        return queued + u64(target != table.exit)

    return move


@functools.cache
def walker(listing: Listing) -> Code:
    (visiting, stepping, _, far), move = listing, mover(listing)

    def walk(state: Walking, lo: int, hi: int, t: int) -> int:
        """Walk from each lane's `start`, and return the number of moves taken.

        If the list of steps fills first, the number is negative, and the next call goes on.
        """
        table, w = state.table, state.walks
        visits, lanes = w.visits, u64(hi)
        listed, moves, queued = lanes, u64(0), u64(0)
        if stepping:
            queued, w.paused[0] = w.paused[0], 0
        if queued:
            listed = visits.end[0]
        else:
            if far:
                for lane in range(lanes):
                    prefetch(table.moves, w.start[lane])
                _fetch_ahead(table, w, w.start, visits.lane, lanes)
            for lane in range(lanes):  # The draws have a loop of their own, so that they vectorise.
                w.bits[lane] = rng.bits(w.rng, lane)
            for lane in range(lanes):
                visits.node[lane] = w.start[lane]
                if visiting:
                    begin_listing(table, w, lane, t)
            for lane in range(lanes):
                queued = move(table, w, visits.node[lane], lane, NO_LENGTH, lane, queued)
            moves = lanes
        while queued:
            if stepping:  # noqa: SIM102  # Numba drops a constant's branch only if it stands alone.
                if moves + lanes > len(w.steps.stretches):
                    w.paused[0] = queued
                    break
            walking = queued
            if visiting:
                # The first pass is a loop of its own. The later ones read what was just written,
                # which teaches the processor to wait for each store.
                counts = _list_next(table, w, (u64(0), queued, listed, u64(0)), t)
                while counts[0] != counts[1]:
                    counts = _list_next(table, w, counts, t)
                listed, walking = counts[2], counts[3]
            if far:
                _fetch_ahead(table, w, w.last, w.active, walking)
            queued = u64(0)
            for i in range(walking):
                lane = u64(w.active[i])
                if visiting:
                    listed += list_arrival(table, w, listed, lane, t)
                w.bits[lane] = rng.bits(w.rng, lane)
                queued = move(table, w, w.last[lane], lane, visits.length[lane], moves + i, queued)
            moves += walking
        visits.end[0] = listed
        if stepping:
            w.steps.end[0] = moves
        return -i64(moves) if queued else i64(moves)

    return Code(walk, str(listing), "the walk")


class Rival(NamedTuple):
    """Walks from the one node that realised regret is measured against."""

    table: Moves
    rng: Words
    channel_length: Floats
    earned: Floats  # [lane]: their lengths so far
    node: int


def walk_rival(rival: Rival, lo: int, hi: int, t: int) -> int:
    table = rival.table
    for lane in range(i64(lo), i64(hi)):
        index = u64(rival.node)
        while table.moves[index].target != table.exit:
            index = pick(table, index, rng.bits(rival.rng, lane))
            rival.earned[lane] += table.moves[index].length
            if len(table.channel):
                rival.earned[lane] += rival.channel_length[table.channel[index], lane] * table.scale
    return 0
