"""What one GPU thread does: the engine's parts, inlined into one loop, on its own lane.

Walks differ in length, so a loop over epochs would idle a warp until its longest walk had ended.
The loop here is over moves. A thread whose walk has ended begins its next epoch at once.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastwalk import rng
from fastwalk.arrays import Ints, i64, u32, u64
from fastwalk.engine import recorder, selection
from fastwalk.engine.block import Block
from fastwalk.engine.environment import (
    Listing,
    Walks,
    adversary_code,
    list_arrival,
    list_visit,
    mover,
    stamp_start,
    walk_rival,
)
from fastwalk.engine.job import Job
from fastwalk.engine.learner import learner_code
from fastwalk.engine.recorder import Recording, Values
from fastwalk.engine.tables import NO_VISIT, Moves
from fastwalk.jit import jitable
from fastwalk.jit.parts import Code
from fastwalk.strategies.compiling import Hooks

_NO_SLOPE = np.zeros((1, 0, 0))


class Rules(NamedTuple):
    """All that decides the code of a kernel."""

    policy: Hooks
    adversary: Hooks | None
    tree: bool
    recalling: bool
    listing: Listing
    record: frozenset[str]

    @classmethod
    def of(cls, job: Job) -> "Rules":
        listing, record = Listing.of(job.tables[0], job.lists_visits), frozenset(job.record)
        hooks = job.policy_hooks, job.adversary_hooks
        return cls(*hooks, job.tree, job.recalls_draws, listing, record)


def epochs(rules: Rules) -> Callable[[Block, Ints, int, int, int, int], None]:
    learner, (choose, take) = learner_code(rules.policy, rules.tree, True), mover(rules.listing)
    adversary = adversary_code(rules.adversary) if rules.adversary else (None, None)
    set_lengths, played = map(_inlined, adversary)
    prepare, select, note_draw, recall_draw, see_steps, learn, _ = map(_inlined, learner)
    visiting, stepping, recalling = rules.listing.visits, rules.listing.steps, rules.recalling
    opposed = rules.adversary is not None

    records, take_turns = recorder.parts_for(rules.record), _inlined(Code(selection.take_turns))
    record_play, record_walk = _in_turn(*records.played), _in_turn(*records.walked)
    write_checkpoint = _in_turn(*records.play_checkpoint, *records.walk_checkpoint)
    rival = _inlined(Code(walk_rival) if records.needs_rival else None)

    @jitable
    def run(b: Block, clock: Ints, own: int, warm_up: int, last: int, budget: int) -> None:
        """Run until epoch `last` is done, or the first epoch to end after `budget` moves.

        The thread's `own` lane is its column of `clock`: its epochs done, and its next checkpoint.
        """
        table, w = b.walking[0]
        lanes, r = u64(len(w.last)), _with_known_sizes(b.recording, opposed)
        t, checkpoint, walking, place = clock[0, own], clock[1, own], False, u64(0)
        while walking or (t < last and budget > 0):
            # The shift gives 0, but the compiler can't tell. It would otherwise work out the lane's
            # address in every array before the loop, and keeping those would double the registers.
            lo = lane = i64(u32(own + (t >> 63)))
            hi = lo + 1
            if not walking:
                t += 1
                set_lengths(b.opposing, lo, hi, t)
                if t > warm_up:
                    prepare(b.learning, lo, hi, t)
                    select(b.learning, lo, hi, t)
                else:
                    take_turns(b.learning.selection, lo, hi, t)
                record_play(r, lo, hi, t)
                played(b.opposing, lo, hi, t)
                if recalling:
                    note_draw(b.learning, lo, hi, t)
                    recall_draw(b.learning, lo, hi, t)
                w.last[lane] = w.visits.node[lane] = w.start[lane]
                w.visits.length[lane], place = 0.0, u64(lo) + lanes
                if visiting:
                    w.so_far[lane] = 0.0
                    stamp_start(table, w, lane, t)
            w.bits[lane] = rng.bits(w.rng, lane)
            choose(table, w, w.last[lane], lane, u64(lo))
            target, visit = take(table, w, lane, w.visits.length[lane], u64(lo))
            walking, budget = target != table.exit, budget - 1
            if stepping:
                w.steps.end[lane] = hi
                see_steps(b.learning, lo, hi, t)
            if visiting:
                place = _list_move(table, w, visit, walking, lane, place, t)
            if not walking:
                w.visits.end[lane] = place
                learn(b.learning, lo, hi, t)
                rival(b.rivals[0], lo, hi, t)
                record_walk(r, lo, hi, t)
                if t == r.checkpoints[checkpoint]:
                    write_checkpoint(r, lo, hi, checkpoint)
                    checkpoint += 1
        clock[0, own], clock[1, own] = t, checkpoint

    return run


@functools.cache
def _inlined(code: Code | None) -> Any:
    return jitable(code.function if code else _nothing)


@functools.cache
def _in_turn(*parts: Callable[..., int]) -> Any:
    """One inlined part that calls these, one after another."""
    if len(parts) < 2:
        return _inlined(Code(parts[0]) if parts else None)
    first, rest = _in_turn(parts[0]), _in_turn(*parts[1:])

    @jitable
    def both(state: Any, lo: int, hi: int, t: int) -> int:
        first(state, lo, hi, t)
        rest(state, lo, hi, t)
        return 0

    return both


def _nothing(state: Any, lo: int, hi: int, t: int) -> int:
    return 0


@jitable
def _with_known_sizes(r: Recording, opposed: bool) -> Recording:
    """The same arrays, of which the compiler now knows that they have one phase and, unless the
    policy is `opposed`, no channel. The recorder's loops over those vanish, and hold no registers.
    """
    gap, slope = r.values.gap[np.newaxis, 0], r.values.slope if opposed else _NO_SLOPE
    return Recording(Values(gap, slope, *r.values[2:]), *r[1:])


@jitable
def _list_move(
    table: Moves, w: Walks, visit: int, goes_on: bool, lane: int, place: u64, t: int
) -> u64:
    """A lane's first visits lie a row of lanes apart, so that a warp's are side by side."""
    lanes = u64(len(w.last))
    while visit != NO_VISIT:
        inner = table.visits[visit]
        place += lanes * list_visit(w, place, inner.node, lane, inner.before, t)
        visit = inner.next
    if goes_on:
        place += lanes * list_arrival(table, w, place, lane, t)
    return place
