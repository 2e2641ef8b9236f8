"""The engine's door: some seeds of a job, run a moment at a time, and saved or resumed."""

import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwalk.engine import cpu, cuda, faults
from fastwalk.engine.block import Arrays
from fastwalk.engine.ensembles import Ensembles
from fastwalk.engine.job import Job
from fastwalk.engine.job import width as cpu_width
from fastwalk.engine.quantities import QUANTITIES

_sound: weakref.WeakSet[Job] = weakref.WeakSet()
_checking = threading.Lock()


def compile_and_check(job: Job) -> None:
    """Get the kernels ready, so that a broken plug-in or a missing GPU shows before any work.

    A plug-in also plays its first epochs, where most mistakes show.
    """
    _check(job)
    if job.device == "cpu":
        cpu.Driver(job, range(1)).run(0, 0)


def _check(job: Job) -> None:
    """Rehearse a plug-in and try the GPU, once for each job."""
    with _checking:
        if job not in _sound:
            if job.device == "cuda":
                cuda.refuse_unsupported(job)
            if job.has_plugin:
                faults.check_lanes(job)
            if job.device == "cuda":
                cuda.driver().compile_and_check(job)
            _sound.add(job)


class Simulation:
    """Runs `seeds`, `width` of them at a time. In a split experiment each is an ensemble."""

    def __init__(self, job: Job, seeds: range, width: int | None = None) -> None:
        _check(job)
        self.job, self.seeds = job, seeds
        self._tables = job.tables  # They are kept only while something holds them.
        self._kind: Any = Ensembles if job.experiment.split else cpu.Driver
        if job.device == "cuda":
            self._kind = cuda.driver().CardDriver
            width = width or self._kind.width(job)
        self._width = width or cpu_width(job, 1)
        self._driver: Any = None
        self._done = 0  # the seeds of the blocks that are finished
        shape = len(job.checkpoint_epochs), job.nodes
        self.rows: Arrays = {
            name: np.empty((len(seeds), QUANTITIES[name].columns(*shape)), QUANTITIES[name].dtype)
            for name in ("regret", *job.record)
        }
        """Regret and each of the job's records, with a row for each seed, once it is `finished`."""

    @property
    def finished(self) -> bool:
        return self._done == len(self.seeds)

    @property
    def epochs_done(self) -> int:
        """Summed over the seeds."""
        return self._done * self.job.epochs + (self._driver.epochs_done if self._driver else 0)

    def advance(self) -> int:
        """Run for about 50 ms at most, and return how much `epochs_done` has grown."""
        before, job = self.epochs_done, self.job
        if self._driver is None:
            self._driver = self._kind(job, self.seeds[self._done : self._done + self._width])
        driver, count = self._driver, len(self._driver.seeds)
        if self._kind is cpu.Driver:  # The other drivers explain their own failures.
            with faults.explained(driver):
                driver.advance()
        else:
            driver.advance()
        if driver.epochs_done == count * job.epochs:
            for name, rows in self.rows.items():
                rows[self._done : self._done + count] = driver.rows(name)[:count]
            self._driver, self._done = None, self._done + count
        return self.epochs_done - before

    def state(self) -> Arrays:
        """Plain arrays from which `restore` goes on. They hold only until the next `advance`."""
        driver = None if self.job.is_ordinary else self._driver  # Objects aren't arrays.
        sizes = self._done, len(driver.seeds) if driver else 0
        return {"sizes": np.array(sizes)} | self._arrays(self._done, driver)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from a `state` of the same job, seeds and kernels, whatever the width was.

        One that doesn't fit raises a ValueError or a KeyError, and leaves the simulation fresh.
        """
        done, seeds = state["sizes"].tolist()
        if not (done >= 0 and 0 <= seeds <= len(self.seeds) - done):
            raise ValueError("the saved state is of other seeds")
        driver = self._kind(self.job, self.seeds[done : done + seeds]) if seeds else None
        if driver:
            driver.resize(state)
        for name, array in self._arrays(done, driver).items():
            if (state[name].shape, state[name].dtype) != (array.shape, array.dtype):
                raise ValueError(f"the saved {name} has another shape or type")
            array[...] = state[name]
        self._done, self._driver = done, driver

    def _arrays(self, done: int, driver: Any) -> Arrays:
        """The rows of the seeds that are `done`, and the rows and state of those under way."""
        arrays = {f"done.{name}": rows[:done] for name, rows in self.rows.items()}
        if driver:
            arrays |= {f"rows.{name}": driver.rows(name) for name in self.rows} | driver.arrays()
        return arrays


def simulate(
    job: Job, seeds: range, width: int | None = None, tick: Callable[[int], None] | None = None
) -> Arrays:
    """The rows of a whole Simulation. `tick` hears of each advance, and may raise to abandon it."""
    simulation = Simulation(job, seeds, width)
    while not simulation.finished:
        epochs = simulation.advance()
        if tick:
            tick(epochs)
    return simulation.rows
