"""Adding seeds in rounds until each experiment's interval is as narrow as was asked.

The rounds end at fixed numbers of seeds, and an experiment stops at the first of those at which
its interval is narrow enough. That depends only on the seeds' numbers, and so not on threads,
clusters or interruptions. A finer precision fails wherever a coarser one did, so it goes on from
the same file to the numbers of a fresh run.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from fastwalk.engine.job import Job
from fastwalk.errors import warn
from fastwalk.results import intervals
from fastwalk.results.intervals import Estimate
from fastwalk.results.outcome import bounds
from fastwalk.runner.options import Precision
from fastwalk.runner.tasks import in_vectors
from fastwalk.runner.work import Work

FIRST_ROUND = 32  # Fewer seeds say too little of a tail.
_LONG_SECONDS = 30  # of one core. A run that needs more is worth a word on splitting.
_HEAVY_TAIL = 2  # Regret's sd over its mean, from which splitting tends to pay.


def rounds(most: int) -> Iterator[int]:
    """Yield the seeds in all after each round: a quarter more each time, up to `most`."""
    seeds = FIRST_ROUND
    while seeds < most:
        yield seeds
        seeds += in_vectors(seeds / 4)
    yield most


def shortfall(found: Estimate, precision: Precision) -> float:
    """Return how many times too far an interval's farther end is. At 1 or less it is precise."""
    reach = float(max(found.high - found.mean, found.mean - found.low))
    if reach == 0:
        return 0.0
    allowed = precision.distance(found.mean)
    return reach / allowed if allowed > 0 and math.isfinite(reach) else math.inf


def seeds_needed(found: Estimate, precision: Precision) -> float:
    """Forecast the seeds in all after which an interval will be precise enough.

    Two standard errors of its reach shrink as the root of the number of seeds. The rest allows for
    one unseen seed, and so shrinks as that number itself.
    """
    allowed = precision.distance(found.mean)
    reach = shortfall(found, precision) * allowed
    if not 0 < reach < math.inf:
        return math.inf
    usual = min(2 * found.se, reach)
    root = (usual + math.sqrt(usual**2 + 4 * allowed * (reach - usual))) / (2 * allowed)
    return float(found.seeds * root**2)


def add_seeds(work: Work, precision: Precision, most: int) -> Collection[int]:
    """Do rounds of work until each experiment is precise, or has `most` seeds.

    Returns the places of those that fall short.
    """
    store, entries, advised = work.store, work.store.contents.entries, False
    # What a file holds already is used, so an experiment joins at the round that covers it.
    asked = {place: _round_from(store.extent(place), most) for place in work.jobs}
    finals = dict.fromkeys(asked, np.zeros(0))
    too_wide: dict[int, float] = {}  # the `shortfall` of each that isn't precise yet
    while asked:
        store.ask(asked, most)
        work.complete()
        this_round, asked, work.progress.foreseen = asked, {}, 0
        for place, seeds in this_round.items():
            fresh = store.final_regrets(place, range(len(finals[place]), seeds))
            finals[place] = np.concatenate([finals[place], fresh])
            found = intervals.interval(finals[place], bounds=bounds(entries[place], "regret"))
            too_wide[place] = shortfall(found, precision)
            if too_wide[place] <= 1:
                del too_wide[place], finals[place]
            elif seeds < most:
                asked[place] = _round_from(seeds + 1, most)
                job, needed = work.jobs[place], min(seeds_needed(found, precision), most)
                seconds = max(needed - asked[place], 0) * job.seed_seconds
                work.progress.foreseen += seconds
                if not advised and seconds > _LONG_SECONDS and _splitting_helps(job, found):
                    advised = True
                    warn(
                        f"{entries[place]} may need {_rounded(needed):,.0f} seeds, since a few of "
                        "them lose most of the regret. --split may get there much sooner."
                    )
        widest = _rounded(precision.amount * max(too_wide.values(), default=1))
        reached = precision._replace(amount=widest)
        work.progress.note = f"within {reached} so far, of {precision} asked"
    if too_wide:
        others = f", and so are {len(too_wide) - 1:,} more" if len(too_wide) > 1 else ""
        warn(
            f"{entries[max(too_wide, key=too_wide.__getitem__)]} is short of the precision "
            f"{precision} after {most:,} seeds, at {reached}{others}. Allow more seeds with -n "
            "or, where a mean is near 0, give the precision as an amount of regret."
        )
    return too_wide


def _round_from(seeds: int, most: int) -> int:
    """Return the first round that has this many seeds or more, or else the last."""
    return next((each for each in rounds(most) if each >= seeds), most)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")


def _splitting_helps(job: Job, found: Estimate) -> bool:
    heavy = bool(found.sd > _HEAVY_TAIL * abs(found.mean))
    return heavy and not job.experiment.split and job.can_split
