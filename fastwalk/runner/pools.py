"""Where tasks run: on threads of this process, or on an executor that the caller brings.

The main thread only waits, so that Ctrl-C always reaches it.

To another process a task travels in two pieces. Its graphs, or the visits to replay, may be large
and are shared by many experiments. The rest is small, and holds any plug-in as source.
"""

import ctypes
import dataclasses
import functools
import math
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from fastwalk import machine
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.fingerprints import fingerprint
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.runner.options import Execution
from fastwalk.runner.tasks import Task, TaskSize, Turn, advance

T = TypeVar("T")
LargeFields = tuple[Any, ...]

# A task for another process costs milliseconds to send. One for a GPU must fill the card.
LOCAL = TaskSize(seconds=0.2, bytes=8 << 20)
REMOTE = TaskSize(seconds=2.0, bytes=16 << 20, elastic=True)
GPU = TaskSize(seconds=math.inf, bytes=256 << 20)

_LARGE_FIELDS = "graph", "replay", "then"  # of an Experiment
_LINGERING_SECONDS = 0.5


class Pool:
    """An executor of threads, with what it takes to cut tasks for it."""

    local = True  # whether tasks run in this process

    def __init__(self, executor: Executor, workers: int, options: Execution) -> None:
        self._executor, self._workers, self._saving = executor, workers, options.out is not None
        self.task_size = GPU if options.device != "cpu" else LOCAL if self.local else REMOTE

    def workers(self) -> int:
        """Return how many tasks can run at once, just now. A cluster may have no worker yet."""
        return self._workers

    def expected(self) -> int:
        """Return how many workers to cut tasks for: at least one, and any on their way."""
        return self._workers

    def submit(self, task: Task) -> Future[Turn]:
        """Give a task a turn."""
        try:
            return self._executor.submit(advance, task, self._seconds(task))
        except RuntimeError as error:
            if "thread" not in str(error):
                raise
            raise FastwalkError(
                f"the system won't start {self._workers:,} threads. Ask for fewer with --threads."
            ) from error

    def result(self, task: Task, future: Future[Turn]) -> Turn | None:
        """Return what a turn has brought back, or None if it was lost and should be run again."""
        return future.result()

    def _seconds(self, task: Task) -> float:
        return task.turn_seconds if self._saving else math.inf


class Processes(Pool):
    """An executor of other processes. It can't be told to keep a graph, so each task has a copy."""

    local = False
    _latest: tuple[LargeFields, bytes] = (), b""  # Many tasks in a row share these.

    def submit(self, task: Task) -> Future[Turn]:
        if self._latest[0] != (large := large_fields(task)):
            self._latest = large, dumps(large)
        return self._executor.submit(
            advance_packed, self._latest[1], pack(task), self._seconds(task)
        )


@contextmanager
def open_pool(options: Execution) -> Iterator[Pool]:
    """Give the pool of the caller's executor, or else of threads of our own."""
    executor = options.executor
    workers = options.threads or getattr(executor, "_max_workers", None) or machine.cores()
    if executor is None:
        if options.device != "cpu":
            workers = 2  # One thread copies while the other feeds the GPU.
        with _own_threads(workers) as threads:
            yield Pool(threads, workers, options)
    elif isinstance(executor, Executor):
        kind = Pool if isinstance(executor, ThreadPoolExecutor) else Processes
        yield kind(executor, workers, options)
    else:
        raise FastwalkError(
            "an executor is a concurrent.futures.Executor or a Dask Client, "
            f"not {type(executor).__name__}."
        )


def large_fields(task: Task) -> LargeFields:
    return tuple(getattr(task.job.experiment, name) for name in _LARGE_FIELDS)


def pack(task: Task) -> bytes:
    """Return all that another process needs to go on with a task, but for its large fields."""
    return dumps(vars(task) | {"job": _pack_job(task.job)})


def advance_packed(large: bytes | LargeFields, packed: bytes, seconds: float) -> Turn:
    """Unpack a task in a worker's process, and `advance` it."""
    task: Any = Task(**pickle.loads(packed))
    task.job = _unpack_job(large, task.job)
    return advance(task, seconds)


def dumps(thing: object) -> bytes:
    """Pickle anything, with the classes and functions of a script or notebook."""
    import cloudpickle  # A run on threads shouldn't wait for this import.

    return bytes(cloudpickle.dumps(thing))


@functools.lru_cache(maxsize=1)  # A job's tasks are sent one after another.
def _pack_job(job: Job) -> bytes:
    experiment = _fields(job.experiment, *_LARGE_FIELDS)
    return dumps((experiment, _fields(job, "experiment"), fingerprint(job)))


@functools.lru_cache(maxsize=4)
def _unpack_job(large: bytes | LargeFields, packed_job: bytes) -> Job:
    values = _unpack_large(large) if isinstance(large, bytes) else large
    experiment_fields, job_fields, senders = pickle.loads(packed_job)
    experiment = Experiment(**dict(zip(_LARGE_FIELDS, values, strict=True)), **experiment_fields)
    job = Job(experiment, **job_fields)
    if fingerprint(job) != senders:
        raise FastwalkError(
            f"a worker would compute other numbers for {experiment.policy_name} on "
            f"{experiment.graph_name} than this process. Install the same fastwalk on each, and "
            "give each the same version of any module or file that a plug-in reads."
        )
    return job


_unpack_large = functools.lru_cache(maxsize=1)(pickle.loads)


def _fields(value: Any, *without: str) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if name not in without}


@contextmanager
def _own_threads(count: int) -> Iterator[Executor]:
    """Give threads that nobody waits for after an interruption: one may be in a compilation."""
    executor = ThreadPoolExecutor(count, "fastwalk")
    try:
        yield executor
    except KeyboardInterrupt:
        for thread in executor._threads:
            threading.Thread(target=_pass_interruption, args=[thread], daemon=True).start()
        raise
    finally:
        executor.shutdown(wait=False)


def _pass_interruption(thread: threading.Thread) -> None:
    """Raise KeyboardInterrupt in a thread that goes on, as one in an endless hook does.

    It would otherwise keep a core, and keep Python from exiting. A compilation or an import is left
    to finish, since either would be left broken.
    """
    thread.join(_LINGERING_SECONDS)
    while thread.is_alive() and thread.ident:
        stack = traceback.walk_stack(sys._current_frames().get(thread.ident))
        modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
        if not any(name.startswith(("numba.", "importlib.")) for name in modules):
            target, error = ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(target, error)
        thread.join(_LINGERING_SECONDS)


def interruptibly(
    function: Callable[..., T], *arguments: object, meanwhile: Callable[[], None] = lambda: None
) -> T:
    """Call a function on another thread, and wait for it in a way that Ctrl-C can end.

    On the main thread Numba's compiler would swallow the interruption, or fail oddly on it.
    """
    with _own_threads(1) as thread:
        future = thread.submit(function, *arguments)
        while not wait([future], timeout=0.1).done:
            meanwhile()
        return future.result()
