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
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from fastwalk.engine.experiment import Experiment
from fastwalk.engine.fingerprints import fingerprint
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.runner.tasks import Task, TaskResult, TaskSize, advance

T = TypeVar("T")
LargeFields = tuple[Any, ...]

# A task for another process costs milliseconds to send. One for a GPU must fill the card.
LOCAL = TaskSize(seconds=0.2, bytes=8 << 20)
REMOTE = TaskSize(seconds=2.0, bytes=16 << 20, elastic=True)
GPU = TaskSize(seconds=math.inf, bytes=256 << 20)

_LARGE_FIELDS = "graph", "replay", "then"  # of an Experiment
_THREAD_NAME = "fastwalk"
_LINGERING_SECONDS = 0.5


class Pool:
    """An executor of threads, with what it takes to cut tasks for it."""

    local = True  # whether tasks run in this process

    def __init__(self, executor: Executor, workers: int, task_size: TaskSize) -> None:
        self._executor, self._workers, self.task_size = executor, workers, task_size

    def workers(self) -> int:
        """How many tasks can run at once, just now. A cluster may have no worker yet."""
        return self._workers

    def expected(self) -> int:
        """How many workers to cut tasks for: at least one, and those that are on their way."""
        return self._workers

    def submit(self, task: Task) -> Future[TaskResult]:
        """Advance a task. It comes back unfinished whenever it is due to be saved."""
        try:
            return self._executor.submit(advance, task, task.interval)
        except RuntimeError as error:
            if "thread" not in str(error):
                raise
            raise FastwalkError(
                f"the system won't start {self._workers:,} threads. Ask for fewer with --threads."
            ) from error

    def result(self, task: Task, future: Future[TaskResult]) -> TaskResult | None:
        """What a task has brought back, or None if it was lost and should be submitted again."""
        return future.result()


class Processes(Pool):
    """An executor of other processes. It can't be told to keep a graph, so each task has a copy."""

    local = False
    _latest: tuple[LargeFields, bytes] = (), b""  # Many tasks in a row share these.

    def submit(self, task: Task) -> Future[TaskResult]:
        if self._latest[0] != (large := large_fields(task)):
            self._latest = large, dumps(large)
        return self._executor.submit(advance_packed, self._latest[1], pack(task), task.interval)


def large_fields(task: Task) -> LargeFields:
    return tuple(getattr(task.job.experiment, name) for name in _LARGE_FIELDS)


def pack(task: Task) -> bytes:
    """All that another process needs to go on with a task, but for its large fields."""
    return dumps((_pack_job(task.job), _fields(task, without=["job"])))


def advance_packed(large: bytes | LargeFields, packed: bytes, seconds: float) -> TaskResult:
    """Unpack a task in a worker's process, and `advance` it."""
    packed_job, fields = pickle.loads(packed)
    task = Task(_unpack_job(large, packed_job), **fields)
    del fields  # so that `advance` can free the state
    return advance(task, seconds)


def dumps(thing: object) -> bytes:
    """Pickle anything, with the classes and functions of a script or notebook."""
    import cloudpickle  # A run on threads shouldn't wait for this import.

    return bytes(cloudpickle.dumps(thing))


@functools.lru_cache(maxsize=1)  # A job's tasks are sent one after another.
def _pack_job(job: Job) -> bytes:
    experiment = _fields(job.experiment, without=list(_LARGE_FIELDS))
    return dumps((experiment, _fields(job, without=["experiment"]), fingerprint(job)))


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


def _fields(value: Any, without: list[str]) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(value))
    return {name: getattr(value, name) for name in names if name not in without}


@contextmanager
def own_threads(count: int) -> Iterator[Executor]:
    """Threads that nobody waits for after an interruption: one may be deep in a compilation."""
    executor = ThreadPoolExecutor(count, _THREAD_NAME)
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
    with own_threads(1) as thread:
        future = thread.submit(function, *arguments)
        while not wait([future], timeout=0.1).done:
            meanwhile()
        return future.result()


def still_busy(seconds: float) -> bool:
    """Whether, after waiting this long, a thread of an interrupted run is still busy."""
    deadline = time.monotonic() + seconds
    ours = [thread for thread in threading.enumerate() if thread.name.startswith(_THREAD_NAME)]
    for thread in ours:
        thread.join(max(0, deadline - time.monotonic()))
    return any(thread.is_alive() for thread in ours)
