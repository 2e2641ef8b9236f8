"""Splitting and roulette: when an ensemble pauses, and which of its lanes then go on.

Most seeds soon stop adding regret, and a few add most of it. An ensemble is many lanes whose
weights add up to 1, and its regret in a stage is the weighted sum of theirs. At each pause, lanes
that still add regret are cloned and the others are thinned. The expected weight of a lane's copies
is its own weight, so the ensemble's regret has exactly the mean of one seed's, whatever the rule
for the number of copies. That rule decides only the variance and the cost:

1. A lane's *rate* is its regret in the second half of the last stage, over the most that it could
   have been, and the ensemble's *age* is the epoch, over that of its first pause.
2. The lane's *density* is rate·√age, kept between 1/(4·age) and 4, and rounded to a power of two.
3. The lanes of one density are a *bin*. From it, ⌈density · weight · starting lanes⌉ lanes are
   drawn by systematic resampling, and share its weight equally.
4. Where that would be too many lanes, every bin is thinned alike.

The constants were tuned on `grid`, `tunable`, `star`, `line` and `random`. A change to any of them
changes the numbers, so it must raise `SPLIT_NUMERICS`.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words
from fastwalk.jit import kernel

FIRST_PAUSE = 100
LEAST_DENSITY, MOST_DENSITY = 0.25, 4.0
USUAL_LANES, MOST_LANES, FEWEST_LANES = 128, 16_384, 8
ENSEMBLE_BYTES = 32 << 20  # An ensemble of large states gets fewer lanes, to fit in this.

_BINS = 40  # from the most density down to the least at the longest horizon


class Schedule(NamedTuple):
    """How the ensembles of one experiment are run."""

    lanes: int  # at the start: a power of two, so that their weights add up exactly
    ends: tuple[int, ...]  # the last epoch of each stage

    @classmethod
    def of(cls, epochs: int, first_round: int, state_bytes: int) -> Self:
        """The schedule for a horizon, where a walk from each node takes `first_round` epochs.

        Each stage doubles the epochs played. A longer horizon starts with more lanes, so that some
        of the rare ones that add regret for all of it are among them.
        """
        pauses, pause = [], max(FIRST_PAUSE, 4 * first_round)
        wanted = min(max(epochs // pause - 1, USUAL_LANES), MOST_LANES)
        fitting = max(ENSEMBLE_BYTES // max(state_bytes, 1), FEWEST_LANES)
        while pause <= 0.75 * epochs:
            pauses.append(pause)
            pause *= 2
        return cls(1 << min(wanted, fitting).bit_length() - 1, (*pauses, epochs))

    def most_lanes(self, epoch: int) -> float:
        """About the most lanes that go on from a pause.

        Where no lane ever settles, the stages that have more than the usual lanes then cost under
        a tenth of the whole.
        """
        return min(self.lanes, USUAL_LANES * max(1.0, self.ends[-1] / epoch / 100))


class Lanes(NamedTuple):
    """The lanes of some ensembles. Each ensemble's lie together, and the ensembles are in order."""

    ensemble: Ints
    weight: Floats


def resample(
    schedule: Schedule, epoch: int, lanes: Lanes, rate: Floats, streams: Words
) -> tuple[Ints, Lanes]:
    """Draw the lanes that go on from a pause. Returns the parent of each, and the new lanes.

    `streams` has one for each ensemble, so what is drawn for one doesn't depend on the others.
    """
    age = epoch / schedule.ends[0]
    density = np.clip(rate * math.sqrt(age), LEAST_DENSITY / age, MOST_DENSITY)
    halvings = np.frexp(MOST_DENSITY / math.sqrt(2) / density)[1]  # the nearest whole number
    first = np.searchsorted(lanes.ensemble, np.arange(streams.shape[1] + 1))
    copies, weight = np.empty(len(rate), np.int64), lanes.weight.copy()
    wanted = schedule.lanes * MOST_DENSITY * 0.5 ** np.arange(_BINS)
    most, room = float(schedule.most_lanes(epoch)), np.empty((4, _BINS))
    _count_copies(first, halvings, weight, wanted, most, streams, room, copies)
    parents = np.repeat(np.arange(len(rate)), copies)
    return parents, Lanes(lanes.ensemble[parents], weight[parents])


@kernel
def _count_copies(
    first: Ints,
    bins: Ints,
    weight: Floats,
    wanted: Floats,
    most: float,
    streams: Words,
    room: Floats,
    copies: Ints,
) -> None:
    """Write each lane's number of `copies`, and replace its `weight` with that of each copy.

    Ensemble e has the lanes first[e]:first[e + 1]. A bin wants `wanted` lanes for a weight of 1.
    """
    total, drawn, offset, passed = room[0], room[1], room[2], room[3]
    for ensemble in range(len(first) - 1):
        lanes = range(first[ensemble], first[ensemble + 1])
        for b in range(len(wanted)):
            total[b] = passed[b] = 0.0
        for lane in lanes:
            total[bins[lane]] += weight[lane]
        all_wanted = 0.0
        for b in range(len(wanted)):
            all_wanted += total[b] * wanted[b]
        for b in range(len(wanted)):
            if total[b]:
                share = total[b] * wanted[b] * min(most / all_wanted, 1.0)
                drawn[b] = max(math.ceil(share - 1e-9), 1)  # Rounding mustn't add a lane.
                offset[b] = rng.uniform(streams, ensemble)
        # A bin's weights are laid end to end, under a comb of evenly spaced teeth at a random
        # offset. Each lane gets a copy for each tooth that falls on it.
        for lane in lanes:
            b = bins[lane]
            teeth_before = math.floor(passed[b] / total[b] * drawn[b] + offset[b])
            passed[b] += weight[lane]
            copies[lane] = math.floor(passed[b] / total[b] * drawn[b] + offset[b]) - teeth_before
            weight[lane] = total[b] / drawn[b]


@kernel
def draw_streams(streams: Words, ensemble: Ints, out: Words) -> None:
    """Write a fresh stream for each lane, drawn from the stream of its ensemble."""
    for lane in range(len(ensemble)):
        for word in range(3):
            out[word, lane] = rng.bits(streams, ensemble[lane])
        out[3, lane] = 1


@kernel
def add_regret(
    ensemble: Ints, weight: Floats, regret: Floats, rows: Floats, lo: int, hi: int
) -> None:
    """Add each lane's weighted `regret` at the checkpoints lo:hi to the row of its ensemble.

    The terms are added one at a time, so a sum's rounding is the same for blocks of any width.
    """
    for lane in range(len(ensemble)):
        row, own = rows[ensemble[lane]], regret[lane]
        for checkpoint in range(np.uint64(lo), np.uint64(hi)):
            row[checkpoint] += weight[lane] * own[checkpoint]
