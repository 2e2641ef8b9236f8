"""The CUDA driver: it sends a block to the card, launches it in slices, and fetches results."""

import contextlib
import functools
import itertools
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from cuda.core import CUDAError  # type: ignore[import-not-found]
from numba import cuda
from numba.core.errors import NumbaError
from numba.cuda.cudadrv.driver import CudaAPIError

from fastwalk.engine import cpu, faults, sizing
from fastwalk.engine.block import Arrays, Block, carried, start_block
from fastwalk.engine.cuda import memory
from fastwalk.engine.cuda.kernel import kernel_for
from fastwalk.engine.cuda.lane import Rules
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.jit.internals import reason
from fastwalk.jit.parts import leaves

THREADS = 128  # in a CUDA block

warnings.filterwarnings("ignore", "(?s).*Grid size")  # Few seeds are no mistake.

_launching = threading.Lock()  # A launch only queues work, except under the simulator.


def require_card() -> None:
    if not cuda.is_available():
        raise FastwalkError(
            "--device cuda found no NVIDIA GPU with a working driver. Check that nvidia-smi lists "
            "one, or use --device cpu."
        )


def compile_and_check(job: Job) -> None:
    """Compile the kernel, and refuse a job that doesn't fit the card."""
    CardDriver.width(job)
    if job.has_plugin:
        _vet(job)
    try:
        driver = CardDriver(job, range(1))
        while not driver.move_in():
            pass
        driver.launch(0)
    except NumbaError as error:
        raise FastwalkError(
            f"{job.name} won't compile for CUDA, where hooks have `math` but little of "
            f"NumPy: {reason(error)}"
        ) from error


class CardDriver:
    """A block under way. It has a stream of its own, so its copies overlap another's launches."""

    def __init__(self, job: Job, seeds: range) -> None:
        self.job, self.seeds = job, seeds
        self.clock = np.zeros((2, len(seeds)), np.int64)
        self.clock[1] = np.count_nonzero(job.checkpoint_epochs == 0)
        self._budget = 16
        self._copies: dict[int, Any] = {}  # on the card, by the id of the host's array

    @functools.cached_property
    def block(self) -> Block:
        """Built on first use, so that a block that waits for the card holds no memory."""
        return start_block(self.job, self.seeds)

    @staticmethod
    def width(job: Job) -> int:
        with _card_errors():
            return memory.width(job)

    @property
    def epochs_done(self) -> int:
        return int(self.clock[0].sum())

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The kernel's, but for the budget, as they are on the host."""
        return self.block, self.clock, self.job.warm_up, self.job.epochs

    def move_in(self) -> bool:
        """Send the block to the card, or else wait a moment for room. True once it is there."""
        if not self._copies:
            with _card_errors(), memory.admission(self.job, len(self.seeds)) as admitted:
                if admitted:
                    self._stream = cuda.stream()
                    self._sent = self._send(self.arguments)
        return bool(self._copies)

    def launch(self, budget: int) -> None:
        """Run each lane for about `budget` moves, and fetch the clock and the faults."""
        threads = min(THREADS, len(self.seeds))
        grid = -(-len(self.seeds) // threads), threads, self._stream
        with _card_errors(), _launching:
            kernel_for(Rules.of(self.job))[grid](*self._sent, budget)
        self._fetch([self.clock, self.block.learning.selection.fault])
        memory.note_use()

    def advance(self) -> None:
        if not self.move_in():
            return
        job, before, began = self.job, self.clock[0].copy(), time.perf_counter()
        self.launch(self._budget)
        self._budget = sizing.next_budget(self._budget, time.perf_counter() - began)
        faults.check(job, self.block.learning.selection.fault)
        for stalled in np.flatnonzero((before < job.epochs) & (self.clock[0] == before))[:1]:
            # A hook that raises only stops its thread. The same seed on the CPU can say why.
            _play_on_cpu(job, self.seeds[stalled : stalled + 1])
            raise FastwalkError(f"{job.name} failed on the GPU, in seed {self.seeds[stalled]}.")

    def rows(self, name: str) -> np.ndarray:
        rows: np.ndarray = getattr(self.block.recording.rows, name)
        self._fetch([rows])
        return rows

    def arrays(self) -> Arrays:
        arrays = carried(self.block) | {"clock": self.clock}
        self._fetch(arrays.values())
        return arrays

    def resize(self, lanes: int) -> None:
        """Seeds on a card never stop early, so a block keeps its lanes."""

    def _send(self, part: Any) -> Any:
        """Nested tuples with the card's arrays. What parts share here, they share there."""
        if isinstance(part, tuple):
            return getattr(type(part), "_make", tuple)(map(self._send, part))
        if isinstance(part, np.ndarray) and id(part) not in self._copies:
            self._copies[id(part)] = cuda.to_device(part, self._stream)
        return self._copies[id(part)] if isinstance(part, np.ndarray) else part

    def _fetch(self, arrays: Iterable[np.ndarray]) -> None:
        if self._copies:
            with _card_errors():
                for array in filter(np.size, arrays):
                    self._copies[id(array)].copy_to_host(array, self._stream)
                self._stream.synchronize()


def _play_on_cpu(job: Job, seeds: range) -> None:
    driver = cpu.Driver(job, seeds)
    while driver.epochs_done < job.epochs * len(seeds):
        with faults.explained(driver):
            driver.advance()


def _vet(job: Job) -> None:
    """A GPU checks no index, so a plug-in first plays a whole seed on the CPU, which does."""
    _play_on_cpu(job, range(1))
    arrays = [leaf for _, leaf in leaves(job.states(2)) if isinstance(leaf, np.ndarray)]
    shared = any(np.may_share_memory(*pair) for pair in itertools.combinations(arrays, 2))
    if shared or not all(array.flags.forc for array in arrays):
        raise FastwalkError(
            f"{job.name} can't run on CUDA while its state holds a view of an array. "
            "Give each field an array of its own."
        )


@contextlib.contextmanager
def _card_errors() -> Iterator[None]:
    """Numba allocates and copies by itself, but links and launches through `cuda.core`."""
    try:
        yield
    except (CudaAPIError, CUDAError) as error:
        raise FastwalkError(f"the GPU failed: {error}") from error
