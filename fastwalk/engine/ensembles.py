"""The driver of a split experiment, in which each "seed" is an ensemble of weighted lanes.

The lanes of several ensembles wait in one pool. In each stage they pass through the CPU driver a
block at a time, and between stages `splitting` says which of them go on.
"""

import math

import numpy as np

from fastwalk.engine import cpu, faults, splitting
from fastwalk.engine.block import Arrays, by_lane
from fastwalk.engine.job import Job, block_lanes
from fastwalk.engine.splitting import Lanes
from fastwalk.rng import Purpose, streams

# The arrays of a block, by their names in `carried`, that make one lane differ from another.
_INHERITED = "policy.", "tree.", "queues."
_STREAMS, _LOST = ("walks.rng", "selection.rng"), "totals.lost"


class _Shuttle:
    """A block that takes lanes from the pool, plays them for a stage, and puts them back."""

    def __init__(self, job: Job, lanes: int) -> None:
        self.driver = cpu.Driver(job, range(lanes))
        own, shared = by_lane(job, self.driver.block)
        wanted = *_INHERITED, *_STREAMS, _LOST
        self.own = {name: array for name, array in own.items() if name.startswith(wanted)}
        # A policy may keep what is the same on all lanes only once, and change it as epochs pass.
        self.shared = shared | {"clock": self.driver.clock}

    def load(self, pool: Arrays, lanes: slice) -> None:
        for name, array in self.own.items():
            array[...] = pool[name][..., lanes]
        for name, array in self.shared.items():
            array[...] = pool[name]
        # Walks mark the nodes that they visit with the epoch, and these epochs are played again.
        self.driver.block.walking[0].walks.stamp[...] = 0

    def unload(self, pool: Arrays, lanes: slice) -> None:
        for name, array in self.own.items():
            pool[name][..., lanes] = array


class Ensembles:
    """Some ensembles under way."""

    def __init__(self, job: Job, seeds: range) -> None:
        self.job, self.seeds, self._schedule = job, seeds, job.schedule
        self._width = block_lanes(job, 1)
        self._streams = streams(job.root, Purpose.ENSEMBLE, seeds)
        self._rows = np.zeros((len(seeds), len(job.checkpoint_epochs)))
        # The stage, and how many of the pool's lanes have played it.
        self._position = np.zeros(2, np.int64)
        each, ensembles = self._schedule.lanes, np.arange(len(seeds))
        self._lanes = Lanes(ensembles.repeat(each), np.full(len(seeds) * each, 1 / each))
        self._shuttles: dict[int, _Shuttle] = {}
        unplayed = self._shuttle_for(min(self._width, self.lanes))
        shared = {name: array.copy() for name, array in unplayed.shared.items()}
        self._pool: Arrays = unplayed.own | shared
        self._begin_stage(np.zeros(self.lanes, np.int64))

    @property
    def lanes(self) -> int:
        return len(self._lanes.weight)

    @property
    def epochs_done(self) -> int:
        """A measure of progress that ends at the horizon times the number of ensembles.

        Lanes grow fewer as stages grow longer, so the work goes about as the root of the epoch.
        """
        horizon, (stage, played) = self.job.epochs, self._position.tolist()
        if stage == len(self._schedule.ends):
            return len(self.seeds) * horizon
        start, end = self._span
        # The block's last epoch counts only when its lanes are back in the pool.
        in_block = min(self._shuttle.driver.epoch, end - 1) - start
        done = played * (end - start) + self._shuttle.driver.lanes * in_block
        low, high = (len(self.seeds) * math.isqrt(epoch * horizon) for epoch in (start, end))
        return low + (high - low) * done // (self.lanes * (end - start))

    def advance(self) -> None:
        """Play the block for a moment, and load the next if that ends its stage."""
        driver, (start, end) = self._shuttle.driver, self._span
        middle = (start + end) // 2
        with faults.explained(driver):
            if driver.epoch <= middle:
                if not driver.run_briefly(middle):
                    return
                self._lost_halfway[self._in_block] = self._shuttle.own[_LOST]
            finished = driver.run_briefly(end)
        if finished:
            self._end_block()

    def rows(self, name: str) -> np.ndarray:
        """The regret of each ensemble, which is all that is recorded."""
        return self._rows

    def arrays(self) -> Arrays:
        """All that it takes to go on from here, but for the rows of results."""
        driver = self._shuttle.driver
        own = {"position": self._position, "streams": self._streams, "halfway": self._lost_halfway}
        pool = {f"pool.{name}": array for name, array in self._pool.items()}
        block = driver.arrays() | {"block.regret": driver.rows("regret")}
        return own | self._lanes._asdict() | pool | block

    def resize(self, state: Arrays) -> None:
        """Make room for `arrays` that were saved in another stage."""
        self._position[:] = state["position"]
        self._lanes = Lanes(*(state[name].copy() for name in Lanes._fields))
        self._begin_stage(np.zeros(self.lanes, np.int64))

    @property
    def _span(self) -> tuple[int, int]:
        """The epoch after which this stage starts, and its last."""
        stage, ends = int(self._position[0]), self._schedule.ends
        return ends[stage - 1] if stage else 0, ends[stage]

    def _begin_stage(self, parents: np.ndarray) -> None:
        """Fill the pool with copies of these of its lanes, each with fresh streams."""
        for name, array in next(iter(self._shuttles.values())).own.items():
            if name.startswith(_INHERITED):
                self._pool[name] = self._pool[name].take(parents, axis=-1)
            else:
                self._pool[name] = np.zeros((*array.shape[:-1], len(parents)), array.dtype)
        with np.errstate(over="ignore"):  # Random streams wrap by design.
            for name in _STREAMS:
                splitting.draw_streams(self._streams, self._lanes.ensemble, self._pool[name])
        self._lost_halfway = np.zeros(self.lanes)
        self._load_block()

    def _load_block(self) -> None:
        played = int(self._position[1])
        lanes = min(self._width, self.lanes - played)
        self._shuttle, self._in_block = self._shuttle_for(lanes), slice(played, played + lanes)
        self._shuttle.load(self._pool, self._in_block)

    def _shuttle_for(self, lanes: int) -> _Shuttle:
        """The one of full width is kept. Each stage's last block has one of its own."""
        if lanes not in self._shuttles:
            self._shuttles = {n: own for n, own in self._shuttles.items() if n == self._width}
            self._shuttles[lanes] = _Shuttle(self.job, lanes)
        return self._shuttles[lanes]

    def _end_block(self) -> None:
        driver, lanes = self._shuttle.driver, self._in_block
        self._shuttle.unload(self._pool, lanes)
        ensemble, weight = self._lanes
        first, end = self._pool["clock"][cpu.PLAY_CHECKPOINT], driver.clock[cpu.PLAY_CHECKPOINT]
        regret = driver.rows("regret")
        splitting.add_regret(ensemble[lanes], weight[lanes], regret, self._rows, first, end)
        self._position[1] = lanes.stop
        if lanes.stop < self.lanes:
            self._load_block()
        else:
            self._end_stage(later_checkpoints=slice(end, None))

    def _end_stage(self, later_checkpoints: slice) -> None:
        (start, end), lost = self._span, self._pool[_LOST]
        self._position[:] = self._position[0] + 1, 0
        if end == self.job.epochs:
            return
        ensemble, weight = self._lanes
        self._rows[:, later_checkpoints] += np.bincount(ensemble, weight * lost)[:, np.newaxis]
        for name, array in self._shuttle.shared.items():
            self._pool[name][...] = array
        most = (end - (start + end) // 2) * float(self.job.values.gap.max())
        rate = (lost - self._lost_halfway) / (most or 1.0)
        with np.errstate(over="ignore"):
            parents, self._lanes = splitting.resample(
                self._schedule, end, self._lanes, rate, self._streams
            )
        self._begin_stage(parents)
