"""Blocks on the card: sending them, launching in bounded slices, and fetching their results."""

import contextlib
import functools
import itertools
import operator
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import cuda
from numba.core.errors import NumbaError
from numba.cuda.cudadrv.driver import CudaAPIError

from fastwalk.engine import cpu, faults, sizing
from fastwalk.engine.cuda.kernel import thread
from fastwalk.engine.epoch import Block
from fastwalk.engine.job import Job, Tick
from fastwalk.engine.ledger import RECORDS, Ledger
from fastwalk.engine.setup import leaves
from fastwalk.errors import FastwalkError
from fastwalk.strategies.compiling import reason

THREADS = 128  # in a CUDA block
MEMORY_SHARE = 0.4  # of what is free, for one block: two are in flight

warnings.filterwarnings("ignore", "(?s).*Grid size")  # few seeds are no mistake

_kernels: dict[str, Any] = {}
_launching = threading.Lock()  # a launch only queues work, except under the simulator


def require_card() -> None:
    if not cuda.is_available():
        raise FastwalkError(
            "--device cuda found no NVIDIA GPU with a working driver. Check that nvidia-smi lists "
            "one, or use --device cpu."
        )


def rehearse(job: Job) -> None:
    with _card_errors():
        _lanes_that_fit(job)
        if job.rules.guarded:
            _vet(job)
        stream = cuda.stream()
        table, block = _send((job.setup.table, job.start(range(1))), stream)
        try:
            _launch(job, table, block, 0, stream)
        except NumbaError as error:
            raise FastwalkError(
                f"{job.setup.name} won't compile for CUDA, where hooks have `math` but little of "
                f"NumPy: {reason(error)}"
            ) from error
        stream.synchronize()


def run(job: Job, seeds: range, width: int | None, tick: Tick) -> Iterator[Ledger]:
    """Each call has a stream of its own, so one thread's copies overlap another's launches."""
    with _card_errors():
        stream, width = cuda.stream(), width or _lanes_that_fit(job)
        table = _send(job.setup.table, stream)
        for first in range(0, len(seeds), width):
            yield _run_block(job, table, seeds[first : first + width], stream, tick)


def _run_block(job: Job, table: Any, seeds: range, stream: Any, tick: Tick) -> Ledger:
    host, budget = job.start(seeds), 16
    block = _send(host, stream)
    while (running := (clock := host.clock[0].copy()) <= job.setup.epochs).any():
        began = time.perf_counter()
        _launch(job, table, block, budget, stream)
        _fetch(("clock", "choice.fault"), block, host, stream)
        budget = sizing.next_budget(budget, time.perf_counter() - began)
        faults.check(job, host.choice.fault)
        for stalled in np.flatnonzero(running & (host.clock[0] == clock))[:1]:
            # A hook that raises only stops its thread. The same seed on the CPU can say why.
            next(cpu.run(job, seeds[stalled : stalled + 1], 1, lambda _: tick(0), False))
            raise FastwalkError(f"{job.setup.name} failed on the GPU, in seed {seeds[stalled]}.")
        tick(int((host.clock[0] - clock).sum()))
    _fetch([f"book.{name}" for name in ("regret", *RECORDS)], block, host, stream)
    return host.book


def _vet(job: Job) -> None:
    """A GPU checks no index, so a plug-in first plays a whole seed on the CPU, which does."""
    next(cpu.run(job, range(1), 1, lambda _: None, False))
    arrays = [leaf for _, leaf in leaves(job.setup.states(2)) if isinstance(leaf, np.ndarray)]
    shared = any(np.may_share_memory(*pair) for pair in itertools.combinations(arrays, 2))
    if shared or not all(array.flags.forc for array in arrays):
        raise FastwalkError(
            f"{job.setup.name} can't run on CUDA while its state holds a view of an array. "
            "Give each field an array of its own."
        )


def _lanes_that_fit(job: Job) -> int:
    """Blocks are built in the host's memory, so that bounds them too."""
    tables = sum(np.asarray(leaf).nbytes for _, leaf in leaves(job.setup.table))
    free = cuda.current_context().get_memory_info().free
    if tables + job.lane_bytes > MEMORY_SHARE * free:
        raise FastwalkError(
            f"one seed of {job.setup.name} needs {(tables + job.lane_bytes) / 1e9:.1f} GB on this "
            f"graph, too much for the {free / 1e9:.1f} GB free on the card. Use --device cpu."
        )
    room = min(MEMORY_SHARE * free - tables, sizing.free_bytes() / 4)
    return max(1, int(room // job.lane_bytes))


def _launch(job: Job, table: Any, block: Block, budget: int, stream: Any) -> None:
    lanes, key = len(block.walks.length), job.rules.key
    threads = min(THREADS, lanes)
    with _launching:
        if key not in _kernels:
            _kernels[key] = cuda.jit(thread(job.rules))
        _kernels[key][-(-lanes // threads), threads, stream](table, block, job.setup.epochs, budget)


def _send(part: Any, stream: Any) -> Any:
    """Nested tuples, with each array copied to the card."""
    if isinstance(part, tuple):
        parts = map(functools.partial(_send, stream=stream), part)
        return getattr(type(part), "_make", tuple)(parts)
    return cuda.to_device(part, stream) if isinstance(part, np.ndarray) else part


def _fetch(names: Iterable[str], block: Block, host: Block, stream: Any) -> None:
    for part in map(operator.attrgetter, names):
        if part(host).size:
            part(block).copy_to_host(part(host), stream)
    stream.synchronize()


@contextlib.contextmanager
def _card_errors() -> Iterator[None]:
    try:
        yield
    except CudaAPIError as error:
        raise FastwalkError(f"the GPU failed: {error}") from error
