"""`estimate_sweep`: what a sweep would cost. Time comes from really running a little of it."""

import dataclasses
import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from fastwalk import files, machine
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import Simulation, compile_and_check
from fastwalk.errors import FastwalkError, warn
from fastwalk.results.contents import PARTS
from fastwalk.runner.options import Execution, all_but, takes
from fastwalk.runner.pools import interruptibly
from fastwalk.runner.sweeps import SweepSpec, read_sweep
from fastwalk.runner.tasks import block_width
from fastwalk.runner.work import Work, kind_of

if TYPE_CHECKING:
    import pandas as pd

_TRIAL_SECONDS = 0.05
_ALL_TRIALS_SECONDS = 3.0
_GPU_TRIAL_SEEDS = 1 << 18


class Estimate(NamedTuple):
    """What is left of a run. Compilation, a few seconds for each new policy, comes on top."""

    experiments: "pd.DataFrame"  # a row each: its missing `seeds`, and `seconds` on one worker
    workers: int
    seconds: float  # on all of the workers
    memory_bytes: int  # at the peak, with Python itself and the graphs
    disk_bytes: int  # free space needed
    at_most: bool  # With a precision the figures are for the most seeds, and so upper bounds.


@files.one_command()
@takes(all_but("progress", among=Execution.declared()))
def estimate_sweep(spec: SweepSpec, **given: Any) -> Estimate:
    """Return what `sweep` would have left to do, with its time, memory and disk. Write nothing."""
    import pandas as pd
    import psutil

    jobs, options = read_sweep(spec, **given)
    with Work(jobs, dataclasses.replace(options, precision=None)) as work:
        tasks, workers = work.missing(), work.pool.expected()
        memory, disk = work.memory_bytes(tasks), work.store.disk_bytes
        try:
            work.check(tasks)
        except FastwalkError as error:
            warn(str(error))
    seeds: Counter[Job] = Counter()
    for task in tasks:
        seeds[task.job] += len(task.seeds)
    seconds = _time(seeds, workers)
    memory += psutil.Process().memory_info().rss  # By now it holds the graphs and the kernels.

    identities = {job: work.store.contents.entries[at].identity for at, job in work.jobs.items()}
    conditions = dict.fromkeys(name for each in identities.values() for name in each.conditions)
    rows = [
        {name: identity.setting(name) for name in (*PARTS, "epochs")}
        | {"seeds": seeds[job], "seconds": seconds.get(job, 0.0)}
        | {name: identity.setting(name) for name in conditions}
        for job, identity in identities.items()
    ]
    # Threads beyond the cores add nothing.
    parallel = min(workers, machine.cores()) if work.pool.local else workers
    total = sum(seconds.values()) / max(1, min(parallel, seeds.total()))
    return Estimate(pd.DataFrame(rows), workers, total, memory, disk, bool(options.precision))


def _time(seeds: Counter[Job], workers: int) -> dict[Job, float]:
    """Time the costliest jobs. The rest get their policy's ratio of true to rough cost."""
    ratios: dict[tuple[type, type], list[float]] = defaultdict(list)
    seconds, spent = {}, 0.0
    for job in sorted(seeds, key=lambda job: -seeds[job] * job.seed_seconds):
        seen = ratios[kind_of(job)]
        if not seen:
            interruptibly(compile_and_check, job)
        if not seen or spent < _ALL_TRIALS_SECONDS:
            began = time.perf_counter()
            seen.append(interruptibly(_seed_seconds, job, seeds[job], workers) / job.seed_seconds)
            spent += time.perf_counter() - began
            ratio = seen[-1]
        else:
            ratio = sum(seen) / len(seen)
        seconds[job] = seeds[job] * job.seed_seconds * ratio
    return seconds


def _seed_seconds(job: Job, seeds: int, workers: int) -> float:
    """Run a block over and over, or the start of a long one, for a moment."""
    width = block_width(job, workers)
    block = range(min(seeds, width or _GPU_TRIAL_SEEDS))
    simulation = Simulation(job, block, width)
    simulation.advance()  # The clock starts after this, when the tables are built.
    began, epochs = time.perf_counter(), 0
    while not epochs or time.perf_counter() - began < _TRIAL_SECONDS:
        if simulation.finished:
            simulation = Simulation(job, block, width)
        epochs += simulation.advance()
    return (time.perf_counter() - began) / epochs * job.epochs
