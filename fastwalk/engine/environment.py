"""The environment: an adversary's lengths, and a walk on every lane.

Walks go in rounds of one move on each lane, which lets the lanes' cache misses overlap. Lists grow
without a branch: an entry is always written, and the count moves on only if it is wanted.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words, i64, u32, u64, zeros
from fastwalk.engine.lists import FirstVisits, Steps
from fastwalk.engine.selection import BAD_LENGTH
from fastwalk.engine.tables import NEAR_MOVES, NO_VISIT, Moves, among_next, pick
from fastwalk.jit import is_across_lanes, jitable, prefetch
from fastwalk.jit.parts import Code
from fastwalk.strategies.compiling import Hooks

STRETCHES_PER_LANE = 8

# Adding −0.0 changes no number, so the compiler drops the addition. With 0.0 it would have to keep
# it, since that turns −0.0 into 0.0.
NO_LENGTH = -0.0


class Opposing(NamedTuple):
    """The state of an adversary's parts."""

    adversary: Any  # its own state
    rng: Words
    channel_length: Floats  # [channel + 1, lane]: the last row, for fixed edges, isn't its to write
    longest: float
    play: Ints  # [lane]
    fault: Ints


class AdversaryCode(NamedTuple):
    set_lengths: Code
    played: Code | None


@functools.lru_cache(maxsize=256)
def adversary_code(hooks: Hooks) -> AdversaryCode:
    """An adversary's hooks, as parts."""
    own_lengths, own_played, is_plugin = hooks["set_lengths"], hooks["played"], hooks.is_plugin
    at_once = is_across_lanes(hooks.owner.set_lengths)

    def set_lengths(state: Opposing, lo: int, hi: int, t: int) -> int:
        lengths, lanes = state.channel_length[:-1], range(i64(lo), i64(hi))
        if at_once:
            own_lengths(state.adversary, lengths, range(u64(lo), u64(hi)), t, state.rng)
        else:
            for lane in lanes:
                own_lengths(state.adversary, lengths, lane, t, state.rng)
        if is_plugin:
            for channel in range(len(lengths)):
                for lane in lanes:
                    if not 0.0 <= lengths[channel, lane] <= state.longest:
                        state.fault[lane] = BAD_LENGTH
        return 0

    def played(state: Opposing, lo: int, hi: int, t: int) -> int:
        for lane in range(i64(lo), i64(hi)):
            own_played(state.adversary, i64(state.play[lane]), lane, t)
        return 0

    return AdversaryCode(hooks.code(set_lengths), hooks.code(played) if "played" in hooks else None)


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
    last: Ints  # [lane]: the last move that was picked
    active: Ints  # the lanes that haven't reached the exit
    paused: Words  # [1]: how many lanes were active when the list of steps filled, or 0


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
    room = playable + 1 + max(table.most_inner for table in tables)  # with one move's repeats
    stretches = STRETCHES_PER_LANE * lanes + 64 if len(tables[0].steps) else 0
    walks = Walks(
        rng=streams,
        start=start,
        channel_length=channel_length,
        visits=FirstVisits.empty(lanes, room if visits else 1),
        steps=Steps.empty(tables[0].steps, lanes, stretches),
        stamp=zeros((playable + 1 if visits else 0, lanes), u32),
        bits=zeros(lanes, u64),
        so_far=zeros(lanes),
        last=zeros(lanes, u32),
        active=zeros(lanes + 1, u32),
        paused=zeros(1, u64),
    )
    return [Walking(table, walks) for table in tables]


@jitable
def stamp_start(table: Moves, w: Walks, lane: int, t: int) -> None:
    """Mark the walk's first node as visited, and the spare stamp that unplayable nodes share."""
    w.stamp[w.visits.node[lane], lane] = w.stamp[u64(table.playable), lane] = t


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
    """As `list_visit`, between two moves."""
    w.so_far[lane] = w.visits.length[lane]
    return list_visit(w, place, _stamped(table, w.last[lane]), lane, NO_LENGTH, t)


@jitable
def _follow_links(table: Moves, w: Walks, listed: u64, end: u64, t: int, first: bool) -> u64:
    """Turn the entries from `listed` to `end`, which link to `table.visits`, into first visits.

    Each visit that has a next adds a link to the list. Returns where the first visits end.
    """
    visits, entry = w.visits, listed
    while entry != end:
        visit, lane = table.visits[visits.node[entry]], u64(visits.lane[entry])
        node, before, following = visit.node, visit.before, visit.next
        if first:  # No visit inside a walk's first move is a repeat.
            visits.node[entry], visits.before[entry], w.stamp[node, lane] = node, before, t
        else:
            listed += list_visit(w, listed, node, lane, before, t)
        visits.node[end], visits.lane[end] = following, lane
        entry, end = entry + u64(1), end + u64(following != NO_VISIT)
    return end if first else listed


@jitable
def _fetch_ahead(table: Moves, w: Walks, last: Ints, lanes: Ints, count: u64) -> None:
    """Prefetch the next move of each lane.

    A move takes two loads, of which the second needs the first. On a large graph both go to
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
def mover(listing: Listing) -> tuple[Callable[..., None], Callable[..., tuple[u32, u32]]]:
    """The two halves of a move. If steps are listed, they fill the entry `stretch` between them."""
    _, stepping, varying, _ = listing

    @jitable
    def choose(table: Moves, w: Walks, last: int, lane: int, stretch: u64) -> None:
        """Pick the move after `last`, with the lane's `bits`."""
        if stepping:
            w.steps.stretches[stretch].source = table.moves[last].target
        w.last[lane] = pick(table, last, w.bits[lane])

    @jitable
    def take(table: Moves, w: Walks, lane: int, so_far: float, stretch: u64) -> tuple[u32, u32]:
        """Take that move. Returns where it ends, and the link to the first visit inside it."""
        index = u64(w.last[lane])
        taken = table.moves[index]
        target, length, visit, extra = taken.target, taken.length, taken.visit, 0.0
        if varying:
            extra = w.channel_length[table.channel[index], lane] * table.scale
            length += extra
        if stepping:
            listed = w.steps.stretches[stretch]
            listed.extra, listed.lane = extra, lane
            listed.first, listed.end = table.first_step[index], table.first_step[index + u64(1)]
        w.visits.length[lane] = so_far + length
        return target, visit

    return choose, take


@functools.cache
def walker(listing: Listing) -> Code:
    """The part that takes a walk on every lane, and lists what `listing` asks for."""
    (visiting, stepping, _, far), (choose, take) = listing, mover(listing)

    @jitable
    def move_all(
        table: Moves, w: Walks, count: u64, moves: u64, listed: u64, t: int, first: bool
    ) -> tuple[u64, u64]:
        """Take the `first` move of every lane, or the next of the `count` that are active.

        Returns how many first visits are listed then, and how many lanes are still active.
        """
        # Short loops keep their arrays in registers, and let the processor read further ahead.
        if first:
            for lane in range(count):
                w.bits[lane] = rng.bits(w.rng, lane)
            for lane in range(count):
                choose(table, w, w.start[lane], lane, lane)
        else:
            for i in range(count):
                lane = u64(w.active[i])
                if visiting:
                    listed += list_arrival(table, w, listed, lane, t)
                w.bits[lane] = rng.bits(w.rng, lane)
                choose(table, w, w.last[lane], lane, moves + i)
        visits, end, active = w.visits, listed, u64(0)
        for i in range(count):
            lane = i if first else u64(w.active[i])
            so_far = NO_LENGTH if first else visits.length[lane]
            target, visit = take(table, w, lane, so_far, moves + i)
            w.active[active] = lane
            active += u64(target != table.exit)
            if visiting:
                visits.node[end], visits.lane[end] = visit, lane
                end += u64(visit != NO_VISIT)
        return _follow_links(table, w, listed, end, t, first), active

    def walk(state: Walking, lo: int, hi: int, t: int) -> int:
        """Walk from each lane's `start`, and return the number of moves taken.

        If the list of steps fills first, the number is negative, and the next call goes on.
        """
        table, w = state.table, state.walks
        visits, lanes = w.visits, u64(hi)
        listed, moves, active = lanes, u64(0), u64(0)
        if stepping:
            active, w.paused[0] = w.paused[0], 0
        if active:
            listed = visits.end[0]
        else:
            if far:
                for lane in range(lanes):
                    prefetch(table.moves, w.start[lane])
                _fetch_ahead(table, w, w.start, visits.lane, lanes)
            for lane in range(lanes):
                visits.node[lane] = w.start[lane]
            listed, active = move_all(table, w, lanes, moves, listed, t, True)
            moves = lanes
            if visiting:
                for i in range(active):
                    stamp_start(table, w, u64(w.active[i]), t)
        while active:
            if stepping:  # noqa: SIM102  # Numba drops a constant's branch only if it stands alone.
                if moves + lanes > len(w.steps.stretches):
                    w.paused[0] = active
                    break
            count = active
            if far:
                _fetch_ahead(table, w, w.last, w.active, count)
            listed, active = move_all(table, w, count, moves, listed, t, False)
            moves += count
        visits.end[0] = listed
        if stepping:
            w.steps.end[0] = moves
        return -i64(moves) if active else i64(moves)

    return Code(walk, str(listing), "the walk")


class Rival(NamedTuple):
    """Walks from the one node that realised regret is measured against."""

    table: Moves
    rng: Words
    channel_length: Floats
    earned: Floats  # [lane]: their lengths so far
    node: int


def walk_rival(rival: Rival, lo: int, hi: int, t: int) -> int:
    """Walk from the rival node on each lane, and add up the length."""
    table = rival.table
    for lane in range(i64(lo), i64(hi)):
        index = u64(rival.node)
        while table.moves[index].target != table.exit:
            index = pick(table, index, rng.bits(rival.rng, lane))
            rival.earned[lane] += table.moves[index].length
            if len(table.channel):
                rival.earned[lane] += rival.channel_length[table.channel[index], lane] * table.scale
    return 0
