"""The options of a run that hold for all of its experiments, checked once."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from fastwalk import files, specs
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.engine.quantities import RECORDS, STOPPING
from fastwalk.engine.simulation import DEVICES
from fastwalk.errors import FastwalkError, unknown
from fastwalk.policies.base import Rule
from fastwalk.results.shards import Shard
from fastwalk.runner.checkpoints import Checkpoints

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
