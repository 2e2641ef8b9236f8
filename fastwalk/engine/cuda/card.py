"""The CUDA driver: it sends a block to the card, launches it in slices, and fetches results.

All the threads of a process share the card's memory. Each sizes its blocks alone, so together they
may want more than there is. A block therefore waits until it fits.
"""

import contextlib
import functools
import itertools
import math
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numba
import numpy as np
from cuda.bindings.nvjitlink import nvJitLinkError
from cuda.core._utils.cuda_utils import CUDAError  # It is public only from cuda-core 1.3 on.
from numba import cuda
from numba.core.errors import NumbaError
from numba.cuda.cudadrv.driver import CudaAPIError

from fastwalk import machine
from fastwalk.engine import cpu, faults
from fastwalk.engine.block import Arrays, Block, carried, start_block
from fastwalk.engine.cuda.kernel import kernel_for
from fastwalk.engine.cuda.lane import Rules
from fastwalk.engine.job import SLICE_SECONDS, Job, next_budget
from fastwalk.errors import FastwalkError
from fastwalk.jit.internals import reason
from fastwalk.jit.parts import leaves

THREADS = 128  # in a CUDA block
BLOCK_SHARE = 0.4  # of what is free: two blocks then fit, and one copies while the other computes
USABLE_SHARE = 0.9  # The rest is for kernels, and for what `Job.lane_bytes` leaves out.
PATIENCE_SECONDS = 120.0  # If no block has run for this long, none is about to make room.

warnings.filterwarnings("ignore", "(?s).*Grid size")  # Few seeds are no mistake.

_admitting = threading.Lock()  # One block at a time asks for room and takes it.
_launching = threading.Lock()  # A launch only queues work, except under the simulator.


def compile_and_check(job: Job) -> None:
    """Compile the kernel, and refuse a job that doesn't fit the card."""
    CardDriver.width(job)
    if job.has_plugin:
        _vet(job)
    driver = CardDriver(job, range(1))
    while not driver.move_in():
        pass
    driver.launch(0)


class CardDriver:
    """A block under way. It has a stream of its own, so its copies overlap another's launches."""

    last_use = -math.inf  # when any block last ran, and so was worth waiting for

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
        """The lanes for a block. It is built in the host's memory, so that bounds it too."""
        with card_errors(job):
            card = memory()
        if _bytes(job, 1) > USABLE_SHARE * card.total:
            raise _too_large(job, 1, f"the {card.total / 1e9:.1f} GB that the card has")
        room = min(BLOCK_SHARE * card.free - _bytes(job, 0), machine.free_memory() / 4)
        return max(1, int(room // job.lane_bytes))

    @property
    def epochs_done(self) -> int:
        return int(self.clock[0].sum())

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The kernel's, but for the budget, as they are on the host."""
        return self.block, self.clock, self.job.warm_up, self.job.epochs

    def move_in(self) -> bool:
        """Send the block to the card, or else wait a moment for room. True once it is there."""
        if self._copies:
            return True
        job, lanes = self.job, len(self.seeds)
        with card_errors(job), _admitting:
            free = memory().free
            if _bytes(job, lanes) <= USABLE_SHARE * free:
                self._stream = cuda.stream()
                self._sent = self._send(self.arguments)
                CardDriver.last_use = time.monotonic()
                return True
        if time.monotonic() - CardDriver.last_use > PATIENCE_SECONDS:
            raise _too_large(job, lanes, f"the {free / 1e9:.1f} GB that are free on the card")
        time.sleep(SLICE_SECONDS)
        return False

    def launch(self, budget: int) -> None:
        """Run each lane for about `budget` moves, and fetch the clock and the faults."""
        threads = min(THREADS, len(self.seeds))
        grid = -(-len(self.seeds) // threads), threads, self._stream
        with card_errors(self.job), _launching:
            kernel_for(Rules.of(self.job))[grid](*self._sent, budget)
        self._fetch([self.clock, self.block.learning.selection.fault])
        CardDriver.last_use = time.monotonic()

    def advance(self) -> None:
        if not self.move_in():
            return
        job, before, began = self.job, self.clock[0].copy(), time.perf_counter()
        self.launch(self._budget)
        self._budget = next_budget(self._budget, time.perf_counter() - began)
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

    def resize(self, state: Arrays) -> None:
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
            with card_errors(self.job):
                for array in filter(np.size, arrays):
                    self._copies[id(array)].copy_to_host(array, self._stream)
                self._stream.synchronize()


def memory() -> Any:
    """Return the card's `free` and `total` bytes."""
    context = cuda.current_context()
    if not numba.config.ENABLE_CUDASIM:  # Numba puts off freeing the arrays of finished blocks.
        context.memory_manager.deallocations.clear()
    return context.get_memory_info()


def _bytes(job: Job, lanes: int) -> int:
    tables = leaves((job.tables[0], job.values))
    return sum(np.asarray(leaf).nbytes for _, leaf in tables) + lanes * job.lane_bytes


def _too_large(job: Job, lanes: int, there_is: str) -> FastwalkError:
    seeds = "one seed" if lanes == 1 else f"a block of {lanes:,} seeds"
    return FastwalkError(
        f"{seeds} of {job.name} needs {_bytes(job, lanes) / 1e9:.1f} GB on this graph, too much "
        f"for {there_is}. Use --device cpu."
    )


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
def card_errors(job: Job) -> Iterator[None]:
    """Retell in a line the errors of Numba's compiler, of the linker, and of the card."""
    try:
        yield
    except NumbaError as error:
        raise FastwalkError(
            f"{job.name} won't compile for CUDA, where hooks have `math` but little of "
            f"NumPy: {reason(error)}"
        ) from error
    except (CudaAPIError, CUDAError, nvJitLinkError) as error:
        if "too much global constant data" in str(error):
            raise FastwalkError(
                f"{job.name} reads over 64 KiB of global arrays, which is more than CUDA allows. "
                "Have start() put them in the state."
            ) from error
        raise FastwalkError(f"the GPU failed: {error}") from error
