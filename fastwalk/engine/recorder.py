"""The recorder: regret and the other quantities of a run, as parts.

Values are kept relative to the rival, the node that is best on average. Sums then grow only as
fast as regret does, and lose no digits to cancellation.

To add a record, list it in `quantities`, write its part here, and name that in `parts_for`.
"""

import collections
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints, i64, u64, zeros
from fastwalk.engine.lists import FirstVisits
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.engine.selection import Verdict
from fastwalk.jit import jitable

Rows: Any = collections.namedtuple("Rows", QUANTITIES)  # type: ignore[misc]
"""An array [seed + 1, column] for each quantity, with no rows if it wasn't asked for. The last row
takes what is recorded of seeds that have stopped.
"""


class Values(NamedTuple):
    """In phase p, node v falls short of the rival by gap[p, v] − Σ slope[p, c, v]·length[c].

    The sum is over the channels c, and all is in the user's units.
    """

    gap: Floats
    slope: Floats
    top: Floats  # [phase]: the best lead over the rival, where there are no channels
    rival: int
    period: int  # the epochs in a phase
    tie: float  # Values that are closer than this differ only by rounding.
    unit: float  # the user's length of the policies' 1


class Totals(NamedTuple):
    """Sums over the epochs so far. The last axis of each is the lane."""

    lost: Floats  # against the rival
    channel_length: Floats  # [phase, channel, lane]
    dynamic: Floats
    best: Ints
    earned: Floats  # by the policy's walks
    rival_earned: Floats
    written: Ints  # the checkpoints that have been written of the walks
    row: Ints  # not a sum: the lane's row in the results


class Recording(NamedTuple):
    """The state of the recorder's parts."""

    values: Values
    checkpoints: Ints
    totals: Totals
    rows: Any
    play: Ints  # [lane]
    channel_length: Floats  # [channel + 1, lane]
    leads: Floats  # [3, lane]: room for some nodes' leads over the rival
    visits: FirstVisits
    verdict: Verdict


class Parts(NamedTuple):
    """The recorder's parts for each stage of an epoch, and what they need of the environment."""

    played: list[Callable[..., int]]
    play_checkpoint: list[Callable[..., int]]
    walked: list[Callable[..., int]]
    walk_checkpoint: list[Callable[..., int]]
    needs_visits: bool
    needs_rival: bool


def parts_for(record: Collection[str]) -> Parts:
    """The parts that keep regret and these records, on a CPU or a GPU."""

    def when(names: set[str], part: Callable[..., int]) -> list[Callable[..., int]]:
        return [] if names.isdisjoint(record) else [part]

    return Parts(
        played=[
            record_regret,
            *when({"plays"}, record_plays),
            *when({"dynamic", "best"}, record_dynamic),
        ],
        play_checkpoint=[checkpoint_plays],
        walked=[*when({"reward", "realised"}, record_reward), *when({"covers"}, record_covers)],
        walk_checkpoint=when({"reward", "realised"}, checkpoint_walks),
        needs_visits="covers" in record,
        needs_rival="realised" in record,
    )


def start_rows(record: Collection[str], seeds: int, checkpoints: int, nodes: int) -> Any:
    """Empty `Rows` for regret and these records."""
    shapes = (
        (seeds + 1 if name in ("regret", *record) else 0, quantity.columns(checkpoints, nodes))
        for name, quantity in QUANTITIES.items()
    )
    return Rows(*map(zeros, shapes, (quantity.dtype for quantity in QUANTITIES.values())))


def start_totals(values: Values, lanes: int) -> Totals:
    return Totals(
        lost=zeros(lanes),
        channel_length=zeros((*values.slope.shape[:2], lanes)),
        dynamic=zeros(lanes),
        best=zeros(lanes, np.int64),
        earned=zeros(lanes),
        rival_earned=zeros(lanes),
        written=zeros(lanes, np.int64),
        row=np.arange(lanes, dtype=np.uint32),
    )


@jitable
def phase_of(t: int, period: int, phases: int) -> int:
    """The phase of epoch t, counted from 0."""
    return (t - 1) // period % phases if phases > 1 else 0


@jitable
def epochs_in(phase: int, t: int, period: int, phases: int) -> int:
    """How many of the first t epochs fall in a phase."""
    rounds, rest = divmod(t, period * phases)
    return rounds * period + min(max(rest - phase * period, 0), period)


def record_regret(r: Recording, lo: int, hi: int, t: int) -> int:
    """Add what the play falls short of the rival by, under this epoch's lengths."""
    values, lost, lanes = r.values, r.totals.lost, range(i64(lo), i64(hi))
    phase = u64(phase_of(t, values.period, len(values.gap)))
    for lane in lanes:
        lost[lane] += values.gap[phase, r.play[lane]]
    for c in range(values.slope.shape[1]):
        for lane in lanes:
            lost[lane] -= values.slope[phase, c, r.play[lane]] * r.channel_length[c, lane]
        for lane in lanes:
            r.totals.channel_length[phase, c, lane] += r.channel_length[c, lane]
    return 0


def record_plays(r: Recording, lo: int, hi: int, t: int) -> int:
    """Count the node that was played."""
    for lane in range(i64(lo), i64(hi)):
        r.rows.plays[r.totals.row[lane], r.play[lane]] += 1
    return 0


def record_dynamic(r: Recording, lo: int, hi: int, t: int) -> int:
    """Compare the play with this epoch's best node, for `dynamic` and `best`."""
    values, lanes = r.values, range(i64(lo), i64(hi))
    phase = u64(phase_of(t, values.period, len(values.gap)))
    lead, played, top = r.leads[0], r.leads[1], r.leads[2]
    if values.slope.shape[1]:
        for v in range(values.gap.shape[1]):
            for lane in lanes:
                lead[lane] = -values.gap[phase, v]
            for c in range(values.slope.shape[1]):
                slope = values.slope[phase, c, v]
                for lane in lanes:
                    lead[lane] += slope * r.channel_length[c, lane]
            for lane in lanes:
                top[lane] = max(top[lane], lead[lane]) if v else lead[lane]
                played[lane] = lead[lane] if r.play[lane] == v else played[lane]
    else:
        for lane in lanes:
            played[lane], top[lane] = -values.gap[phase, r.play[lane]], values.top[phase]
    for lane in lanes:
        r.totals.dynamic[lane] += top[lane] - played[lane]
        r.totals.best[lane] += top[lane] - played[lane] <= values.tie
    return 0


def record_reward(r: Recording, lo: int, hi: int, t: int) -> int:
    """Add the length of the walk."""
    for lane in range(i64(lo), i64(hi)):
        r.totals.earned[lane] += r.visits.length[lane]
    return 0


def record_covers(r: Recording, lo: int, hi: int, t: int) -> int:
    """Count each node that the walk visited."""
    # One lane alone finds its first visits a row of lanes apart. All the lanes share one list.
    stride = len(r.play) if hi - lo == 1 else 1
    for i in range(u64(lo), r.visits.end[lo], u64(stride)):
        r.rows.covers[r.totals.row[r.visits.lane[i]], r.visits.node[i]] += 1
    return 0


@jitable
def _regret(values: Values, totals: Totals, lane: int, t: int) -> float:
    """A lane's regret against the node that has been best until epoch t."""
    phases, channels, nodes = values.slope.shape
    best = 0.0  # This is the rival's own lead, which nothing beats while values are fixed.
    for v in range(nodes if channels or phases > 1 else 0):
        lead = 0.0
        for p in range(phases):
            lead -= epochs_in(p, t, values.period, phases) * values.gap[p, v]
            for c in range(channels):
                lead += values.slope[p, c, v] * totals.channel_length[p, c, lane]
        best = max(best, lead)
    return float(totals.lost[lane] + best)


@jitable
def _write_plays(rows: Any, totals: Totals, lane: int, checkpoint: int, regret: float) -> None:
    row = totals.row[lane]
    rows.regret[row, checkpoint] = regret
    if len(rows.dynamic):
        rows.dynamic[row, checkpoint] = totals.dynamic[lane]
    if len(rows.best):
        rows.best[row, checkpoint] = totals.best[lane]


@jitable
def _write_walks(rows: Any, totals: Totals, lane: int, checkpoint: int, unit: float) -> None:
    row, earned = totals.row[lane], totals.earned[lane]
    if len(rows.reward):
        rows.reward[row, checkpoint] = earned * unit
    if len(rows.realised):
        rows.realised[row, checkpoint] = (totals.rival_earned[lane] - earned) * unit


def checkpoint_plays(r: Recording, lo: int, hi: int, checkpoint: int) -> int:
    """Write what follows from the plays."""
    for lane in range(i64(lo), i64(hi)):
        regret = _regret(r.values, r.totals, lane, r.checkpoints[checkpoint])
        _write_plays(r.rows, r.totals, lane, checkpoint, regret)
    return 0


def checkpoint_walks(r: Recording, lo: int, hi: int, checkpoint: int) -> int:
    """Write what follows from the walks, which under a delay are taken later than the plays."""
    for lane in range(i64(lo), i64(hi)):
        _write_walks(r.rows, r.totals, lane, checkpoint, r.values.unit)
        r.totals.written[lane] = checkpoint + 1
    return 0


def record_stops(r: Recording, lo: int, hi: int, t: int) -> int:
    """End the rows of the seeds that have just stopped. Returns how many lanes still run."""
    rows, totals, spare, running = r.rows, r.totals, len(r.rows.regret) - 1, 0
    for lane in range(i64(lo), i64(hi)):
        row, node = totals.row[lane], r.verdict.node[lane]
        running += node < 0
        if node < 0 or row == spare:
            continue
        if len(rows.stopped):
            rows.stopped[row, 0], rows.recommended[row, 0] = r.verdict.epoch[lane], node
            gap = r.values.gap[0, node]
            rows.shortfall[row, 0] = gap if gap > r.values.tie else 0.0
        for checkpoint in range(len(r.checkpoints)):
            if r.checkpoints[checkpoint] > t:
                _write_plays(rows, totals, lane, checkpoint, totals.lost[lane])
            if checkpoint >= totals.written[lane] and r.checkpoints[checkpoint] > 0:
                _write_walks(rows, totals, lane, checkpoint, r.values.unit)
        totals.row[lane] = spare
    return running
