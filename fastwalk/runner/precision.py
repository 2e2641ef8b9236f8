"""Adding seeds in rounds until each experiment's interval is as narrow as was asked.

The rounds end at fixed numbers of seeds, and an experiment stops at the first of those at which
its interval is narrow enough. That depends only on the seeds' numbers, and so not on threads,
clusters or interruptions. A finer precision fails wherever a coarser one did, so it goes on from
the same file to the numbers of a fresh run.
"""

import math
from collections.abc import Callable, Iterator

from fastwalk.engine.job import Job
from fastwalk.errors import warn
from fastwalk.results import intervals
from fastwalk.results.intervals import Estimate
from fastwalk.results.outcome import bounds
from fastwalk.runner.options import Precision
from fastwalk.runner.plan import Plan
from fastwalk.runner.progress import Progress
from fastwalk.runner.tasks import in_vectors

FIRST_ROUND = 32  # Fewer seeds say too little of a tail.
_LONG_SECONDS = 30  # of one core. A run that needs more is worth a word on splitting.
_HEAVY_TAIL = 2  # Regret's sd over its mean, from which splitting tends to pay.


def rounds(most: int) -> Iterator[int]:
    """The seeds in all after each round: a quarter more each time, up to `most`."""
    seeds = FIRST_ROUND
    while seeds < most:
        yield seeds
        seeds += in_vectors(seeds / 4)
    yield most


def shortfall(found: Estimate, precision: Precision) -> float:
    """How many times too far the interval's farther end is. It is precise enough at 1 or less."""
    reach = float(max(found.high - found.mean, found.mean - found.low))
    if reach == 0:
        return 0.0
    allowed = precision.distance(found.mean)
    return reach / allowed if allowed > 0 and math.isfinite(reach) else math.inf


def seeds_needed(found: Estimate, precision: Precision) -> float:
    """A forecast of the seeds in all after which an interval will be precise enough.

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


def add_seeds(
    plan: Plan, precision: Precision, most: int, work: Callable[[], None], progress: Progress
) -> list[Job]:
    """Do rounds of `work` until every job is precise. Return those that reached `most` first."""
    entries = dict(
        zip(plan.jobs, (plan.store.contents.entries[at] for at in plan.places), strict=True)
    )
    limits = {job: bounds(entry, "regret") for job, entry in entries.items()}
    # What a file holds already is used, so a job joins at the round that covers it.
    asked = {job: _round_from(plan.finished_extent(job), most) for job in plan.jobs}
    short: dict[Job, float] = {}
    advised = False
    while asked:
        plan.ask(asked, most)
        work()
        found = {
            job: intervals.interval(plan.final_regrets(job), bounds=limits[job]) for job in asked
        }
        too_wide = {job: shortfall(found[job], precision) for job in asked}
        unfinished = [job for job in asked if too_wide[job] > 1]
        short |= {job: too_wide[job] for job in unfinished if asked[job] == most}
        asked = {job: _round_from(asked[job] + 1, most) for job in unfinished if job not in short}

        needed = {job: min(seeds_needed(found[job], precision), most) for job in asked}
        seconds = {job: max(needed[job] - asked[job], 0) * job.seed_seconds for job in asked}
        progress.foreseen = sum(seconds.values())
        if asked:
            widest = max(too_wide[job] for job in asked)
            progress.note = f"within {_reached(widest, precision)} so far, of {precision} asked"
        for job in asked:
            if not advised and seconds[job] > _LONG_SECONDS and _splitting_helps(job, found[job]):
                advised = True
                warn(
                    f"{entries[job]} may need {float(f'{needed[job]:.2g}'):,.0f} seeds, since a "
                    "few of them lose most of the regret. --split may get there much sooner."
                )
    if short:
        job = max(short, key=short.__getitem__)
        others = f", and so are {len(short) - 1:,} more" if len(short) > 1 else ""
        warn(
            f"{entries[job]} is short of the precision {precision} after {most:,} seeds, at "
            f"{_reached(short[job], precision)}{others}. Allow more seeds with -n or, where a mean "
            "is near 0, give the precision as an amount of regret."
        )
    return list(short)


def _round_from(seeds: int, most: int) -> int:
    """The first round that has this many seeds or more, or else the last."""
    return next((each for each in rounds(most) if each >= seeds), most)


def _reached(times: float, precision: Precision) -> str:
    """The precision that is so many times the one asked for."""
    return str(precision._replace(amount=float(f"{precision.amount * times:.2g}")))


def _splitting_helps(job: Job, found: Estimate) -> bool:
    heavy = bool(found.sd > _HEAVY_TAIL * abs(found.mean))
    return heavy and not job.experiment.split and job.can_split
