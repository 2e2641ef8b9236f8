"""Cutting the missing seeds into tasks. A task is one or more blocks of one experiment."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.experiment import Experiment

Rows = dict[str, np.ndarray]

_MOST_SEEDS = 1 << 20  # more than fill any GPU
_VECTOR = 8  # lanes come cheapest in multiples of this


class Work(NamedTuple):
    """What is left to do of one experiment."""

    experiment: Experiment
    place: int  # among the experiments of the results
    missing: list[range]
    seed_bytes: int

    @property
    def seeds(self) -> int:
        return sum(map(len, self.missing))

    @property
    def seconds(self) -> float:
        """A rough cost on one core."""
        return self.seeds * self.experiment.seed_seconds


class Grain(NamedTuple):
    """How large a task should be: long enough to hide its overhead, small enough to hold."""

    seconds: float
    bytes: int


class Order(NamedTuple):
    """What every task of a run is asked for: keywords of `Experiment.simulate`."""

    root: int
    checkpoints: int
    record: Collection[str]
    device: str
    checked: bool


@dataclass(eq=False)
class Task:
    work: Work
    seeds: range
    width: int | None
    advanced: int = 0  # epochs simulated so far, summed over its seeds

    @property
    def nbytes(self) -> int:
        return len(self.seeds) * self.work.seed_bytes

    @property
    def epochs(self) -> int:
        return len(self.seeds) * self.work.experiment.epochs


def simulate(
    experiment: Experiment,
    seeds: range,
    width: int | None,
    order: Order,
    tick: Callable[[int], None] | None = None,
) -> Rows:
    return experiment.simulate(seeds, width=width, tick=tick, **order._asdict())


def cut(works: Sequence[Work], order: Order, workers: int, grain: Grain) -> Iterator[Task]:
    """The tasks, in the order of their experiments. They are made as they are needed."""
    total = sum(work.seconds for work in works)
    for work in works:
        width = block_width(work, order, workers)
        size = _task_size(work, width or 1, math.ceil(workers * work.seconds / total), grain)
        for span in work.missing:
            for first in range(0, len(span), size):
                yield Task(work, span[first : first + size], width)


def block_width(work: Work, order: Order, workers: int) -> int | None:
    """None on a GPU, whose driver sizes its own launches."""
    return work.experiment.block_width(order.record, workers) if order.device == "cpu" else None


def _task_size(work: Work, width: int, share: int, grain: Grain) -> int:
    """Seeds in a task, for an experiment whose cost is that of `share` workers' parts."""
    blocks = max(1, int(min(grain.seconds / work.experiment.seed_seconds, _MOST_SEEDS)) // width)
    fitting = max(1, grain.bytes // work.seed_bytes)
    size = min(blocks * width, fitting // width * width or width)
    tasks = math.ceil(work.seeds / size)
    if tasks >= 8 * share:
        return size
    # With few tasks, even shares matter more than full blocks.
    even = math.ceil(work.seeds / (math.ceil(tasks / share) * share))
    return even if even < 4 * _VECTOR else min(size, math.ceil(even / _VECTOR) * _VECTOR)
