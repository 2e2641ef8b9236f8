"""Where tasks run: threads of this process, or an executor that the caller brings."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Protocol

import cloudpickle

from fastwalk.errors import FastwalkError
from fastwalk.runner import shipping
from fastwalk.runner.settings import Execution
from fastwalk.runner.tasks import Grain, Order, Rows, Task, simulate

# A task for another process costs milliseconds to send. One for a GPU must fill the card.
LOCAL = Grain(seconds=0.2, bytes=8 << 20)
REMOTE = Grain(seconds=2.0, bytes=16 << 20)
GPU = Grain(seconds=math.inf, bytes=1 << 30)

_THREAD_NAME = "fastwalk"


class Pool(Protocol):
    local: bool  # whether tasks run in this process

    def workers(self) -> int:
        """How many tasks can run at once, just now."""

    def submit(self, task: Task, order: Order) -> Future[Rows]: ...

    def abandon(self) -> None:
        """Have running tasks give up, where they can be reached."""


class Threads:
    local = True

    def __init__(self, executor: Executor, workers: int) -> None:
        self._executor, self._workers = executor, workers
        self._abandoned = threading.Event()

    def workers(self) -> int:
        return self._workers

    def submit(self, task: Task, order: Order) -> Future[Rows]:
        def tick(epochs: int) -> None:
            task.advanced += epochs
            if self._abandoned.is_set():
                raise CancelledError

        experiment = task.work.experiment
        return self._executor.submit(simulate, experiment, task.seeds, task.width, order, tick)

    def abandon(self) -> None:
        self._abandoned.set()


class Processes:
    """Any other executor. It can't be asked to keep a graph, so each task carries its own."""

    local = False

    def __init__(self, executor: Executor, workers: int) -> None:
        self._executor, self._workers = executor, workers
        self._stage: tuple[object, bytes] = None, b""

    def workers(self) -> int:
        return self._workers

    def submit(self, task: Task, order: Order) -> Future[Rows]:
        experiment = task.work.experiment
        if self._stage[0] is not (stage := shipping.stage_of(experiment)):
            self._stage = stage, cloudpickle.dumps(stage)
        parcel = shipping.pack(experiment)
        return self._executor.submit(
            shipping.simulate_packed, self._stage[1], parcel, task.seeds, task.width, order
        )

    def abandon(self) -> None:
        pass


@contextmanager
def open_pool(execution: Execution) -> Iterator[Pool]:
    executor = execution.executor
    workers = execution.threads or cores()
    if execution.scheduler is not None or _is_dask(executor):
        try:
            from fastwalk.runner.cluster import open_cluster
        except ModuleNotFoundError as error:
            raise FastwalkError(
                f"a scheduler needs Dask, and {error.name} isn't installed. "
                'Install it with: pip install "fastwalk[dask]"'
            ) from error
        with open_cluster(execution.scheduler, executor) as cluster:
            yield cluster
    elif executor is None:
        workers = workers if execution.device == "cpu" else 1
        with _own_threads(workers) as own:
            yield Threads(own, workers)
    elif isinstance(executor, Executor):
        kind = Threads if isinstance(executor, ThreadPoolExecutor) else Processes
        yield kind(executor, execution.threads or getattr(executor, "_max_workers", workers))
    else:
        raise FastwalkError(
            "an executor is a concurrent.futures.Executor or a Dask Client, "
            f"not {type(executor).__name__}."
        )


def aside(function: Callable[..., object], *arguments: object) -> None:
    """Call a function on another thread, and wait for it in a way that Ctrl-C can end.

    On the main thread Numba's compiler would swallow the interruption, or fail oddly on it.
    """
    with _own_threads(1) as thread:
        future = thread.submit(function, *arguments)
        while not wait([future], timeout=0.1).done:
            pass
        future.result()


def stragglers(seconds: float) -> bool:
    """Whether, after waiting this long, a thread of an interrupted run is still busy."""
    deadline = time.monotonic() + seconds
    ours = [thread for thread in threading.enumerate() if thread.name.startswith(_THREAD_NAME)]
    for thread in ours:
        thread.join(max(0, deadline - time.monotonic()))
    return any(thread.is_alive() for thread in ours)


@contextmanager
def _own_threads(count: int) -> Iterator[Executor]:
    """Nobody waits for these after an interruption: one may be deep in a compilation."""
    executor = ThreadPoolExecutor(count, _THREAD_NAME)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False)


def grain(pool: Pool, device: str) -> Grain:
    if device != "cpu":
        return GPU
    return LOCAL if pool.local else REMOTE


def cores() -> int:
    """The cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _is_dask(executor: object) -> bool:
    return any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__)
