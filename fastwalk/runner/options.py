"""The options of a run that hold for all of its experiments, checked once."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastwalk import files, specs
from fastwalk.arrays import Ints
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.engine.quantities import RECORDS, STOPPING
from fastwalk.engine.simulation import DEVICES
from fastwalk.errors import FastwalkError, unknown
from fastwalk.policies.base import Rule
from fastwalk.results.shards import Shard

# The epochs at which a run keeps its curves: log-spaced, evenly spaced, or chosen.

MAX_CHECKPOINTS = 100_000

_FORMS = "Write a count such as 100, or linear:100, or epochs such as 100,500,1000."


class Checkpoints(NamedTuple):
    """Every experiment of a run has `size` of them, and its last is its horizon."""

    size: int
    linear: bool = False
    chosen: tuple[int, ...] = ()

    @classmethod
    def read(cls, given: object, longest: int) -> Self:
        """From what a user wrote, for a run whose longest horizon is `longest`."""
        if isinstance(given, str) and ":" in given:
            spacing, _, size = given.partition(":")
            if (spacing := spacing.strip().lower()) not in ("linear", "log"):
                raise FastwalkError(f"checkpoints can't be {given!r}. {_FORMS}")
            return cls(_size(size), spacing == "linear")
        if isinstance(given, str) and "," in given:
            given = _listed(given)
        if isinstance(given, str) or not isinstance(given, Iterable) or _is_scalar(given):
            return cls(_size(given))
        chosen = sorted({specs.count(epoch, "each of the checkpoints") for epoch in given})
        if not chosen:
            raise FastwalkError(f"the list of checkpoints is empty. {_FORMS}")
        if chosen[-1] > longest:
            raise FastwalkError(f"the checkpoint {chosen[-1]:,} is past the horizon, {longest:,}.")
        return cls(_size(len(chosen) + (chosen[-1] < longest)), chosen=tuple(chosen))

    def of(self, horizon: int) -> Ints:
        """Their epochs. A horizon too short for them all has zeros first."""
        if self.chosen:
            epochs = np.array([*(epoch for epoch in self.chosen if epoch < horizon), horizon])
        elif self.linear:
            steps = min(self.size, horizon)
            epochs = np.arange(1, steps + 1) * horizon // steps
        else:
            epochs = _log_spaced(horizon, min(self.size, horizon))
        return np.pad(epochs, (self.size - len(epochs), 0))


@functools.lru_cache(maxsize=64)
def _log_spaced(horizon: int, size: int) -> Ints:
    """Where log-spaced epochs would collide they step by 1, and the rest spread out again."""
    epochs, last = [], 0
    for left in range(size, 1, -1):
        last = max(last + 1, round(last * (horizon / max(last, 1)) ** (1 / left)))
        epochs.append(last := min(last, horizon - left + 1))
    return np.array([*epochs, horizon])


def _size(given: object) -> int:
    return specs.count(given, "checkpoints", most=MAX_CHECKPOINTS)


def _listed(text: str) -> list[str]:
    """The items of "100,500,1000". A comma may also have been meant to mark thousands."""
    if re.search(r",0\d\d(,|$)|^\d,\d{3}$", text.strip()):
        raise FastwalkError(
            f"checkpoints {text} could be read two ways. Write a number without commas, as 1000, "
            'and put a space after each comma of a list, as "1, 100".'
        )
    return text.strip().removesuffix(",").split(",")


def _is_scalar(given: object) -> bool:
    return isinstance(given, np.ndarray) and not given.ndim


# A summary holds one number for each seed of an experiment, a few times over.
MAX_SEEDS = 100_000_000
MAX_EXPERIMENTS = 100_000
MAX_THREADS = 4096
_MAX_EPOCH_CELLS = 50_000_000  # The results' table of epochs is held in memory.


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Where the work is done and its results go. None of this changes a number but `device`."""

    out: str | os.PathLike[str] | None = None
    overwrite: bool = False
    replace: bool = False
    shard: str | tuple[int, int] | None = None
    threads: int | None = None
    scheduler: str | None = None
    executor: Any = None
    device: str = "cpu"
    checked: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise unknown("device", str(self.device), DEVICES)
        if self.share and self.out is None:
            raise FastwalkError("a shard needs a file of its own. Name it with -o, or out=.")
        if self.threads is not None:
            threads = specs.count(self.threads, "threads", most=MAX_THREADS)
            object.__setattr__(self, "threads", threads)
        if self.scheduler is not None and self.executor is not None:
            raise FastwalkError("give a scheduler or an executor, not both.")
        if self.scheduler is not None and self.threads is not None:
            raise FastwalkError(
                "a scheduler's workers bring their own threads. Leave out --threads, and start "
                "each with `dask worker --nthreads`."
            )
        if self.checked and self.device != "cpu":
            raise FastwalkError("a checked run is in plain Python, on the CPU. Leave out --device.")

    @property
    def share(self) -> Shard | None:
        return None if self.shard is None else Shard.read(self.shard)

    @property
    def path(self) -> Path | None:
        return None if self.out is None else files.as_path(self.out, "a results file")


class Sampling(NamedTuple):
    """Which seeds are run, and what is kept of each."""

    seeds: int
    seed: int
    checkpoints: Checkpoints
    record: tuple[str, ...]

    @classmethod
    def read(
        cls,
        horizons: Sequence[int],
        seeds: object = 1_000,
        seed: object = 0,
        checkpoints: object = 100,
        record: Collection[str] = (),
    ) -> Self:
        """From what a user wrote, for a run with these horizons."""
        record = [record] if isinstance(record, str) else list(record)
        for name in record:
            if name not in RECORDS:
                raise unknown("record", str(name), RECORDS)
        return cls(
            specs.count(seeds, "seeds", most=MAX_SEEDS),
            specs.count(seed, "seed", least=0),
            Checkpoints.read(checkpoints, max(horizons)),
            tuple(name for name in RECORDS if name in record),
        )

    def of_rules(self) -> Self:
        """For rules, of which the stop and the recommendation are kept too."""
        return self._replace(record=(*self.record, *STOPPING))

    def check_count(self, experiments: int) -> None:
        if not experiments:
            raise FastwalkError("there is no experiment to run.")
        if experiments > MAX_EXPERIMENTS:
            raise FastwalkError(
                f"{experiments:,} experiments are over the limit of {MAX_EXPERIMENTS:,} for one "
                "run. Sweep fewer values."
            )
        if experiments * self.checkpoints.size > _MAX_EPOCH_CELLS:
            raise FastwalkError(
                f"{experiments:,} experiments can have at most {_MAX_EPOCH_CELLS // experiments:,} "
                f"checkpoints each, not {self.checkpoints.size:,}."
            )

    def job(self, experiment: Experiment, execution: Execution) -> Job:
        """The experiment made ready to run. This is where a bad one is refused or warned of."""
        if isinstance(experiment.policy, Rule) and "stopped" not in self.record:
            raise FastwalkError(
                f"{experiment.policy.name} is a rule that stops and names the best node, so it has "
                "no regret to compare. Run it with `fastwalk identify`."
            )
        epochs = self.checkpoints.of(experiment.epochs)
        job = Job(experiment, self.seed, epochs, self.record, execution.device, execution.checked)
        job.warn()
        return job
