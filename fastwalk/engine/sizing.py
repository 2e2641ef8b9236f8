"""How many lanes a block gets, how long a kernel runs, and the sizes that the engine refuses."""

import psutil

from fastwalk.engine.job import Job
from fastwalk.engine.setup import Setup
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits

MOST_STEPS = 10_000_000  # expected in one walk: a kernel can't be stopped within an epoch
MOST_LANES = 256  # more gain nothing, and leave the first-level cache
FEWEST_LANES = 16  # fewer no longer fill vectors or hide latency
CACHE_BYTES = 16 << 20  # what a block should fit in, to be served from the last-level cache
MEMORY_BYTES = 3 << 29  # for all the blocks that run at once
SLICE_SECONDS = 0.05  # kernels return this often, so that Ctrl-C and progress work


def check_steps(source: Graph | Visits) -> None:
    if _most_steps(source) > MOST_STEPS and isinstance(source, Graph):
        node = source.labels[int(analysis.expected_steps(source).argmax())]
        raise FastwalkError(
            f"a walk from {node!r} takes {_most_steps(source):.3g} steps on average, too long to "
            f"simulate (the limit is {MOST_STEPS:,}). Raise the exit probabilities, or use "
            "`fastwalk inspect` for exact values."
        )


def check(job: Job) -> None:
    check_steps(job.setup.source)
    if job.lane_bytes > (memory := psutil.virtual_memory().total):
        raise FastwalkError(
            f"one seed of {job.setup.name} needs {job.lane_bytes / 1e9:.1f} GB on this graph, and "
            f"the machine has {memory / 1e9:.1f} GB. Use a smaller graph or a lighter policy."
        )


def lanes_for(source: Graph | Visits, lane_bytes: int, workers: int, wanted: int) -> int:
    """Up to `wanted` lanes: as many as memory allows, and as keep an epoch short."""
    by_time = int(MOST_STEPS / _most_steps(source))
    return max(1, min(wanted, MEMORY_BYTES // workers // lane_bytes, by_time))


def width(job: Job, workers: int) -> int:
    wanted = min(max(CACHE_BYTES // job.lane_bytes, FEWEST_LANES), MOST_LANES)
    if job.setup.tree:  # trees don't vectorise, so more lanes would only crowd the cache
        wanted = FEWEST_LANES
    return lanes_for(job.setup.source, job.lane_bytes, workers, wanted)


def next_budget(budget: int, seconds: float) -> int:
    """The work for a kernel's next call, when `budget` took that long."""
    return int(budget * min(SLICE_SECONDS / seconds, 8)) + 1


def free_bytes() -> int:
    return int(psutil.virtual_memory().available)


def epoch_seconds(setup: Setup) -> float:
    """A rough guess at the cost of an epoch on one lane."""
    selection = 500 if setup.tree else setup.state_bytes / 50
    channels = len(setup.channels.mean) if setup.channels else 0
    return 1e-9 * (3 * _most_steps(setup.source) + selection + 3 * channels)


def _most_steps(source: Graph | Visits) -> float:
    if isinstance(source, Visits):
        return len(source.page) / len(source.weight)
    return float(analysis.expected_steps(source).max())
