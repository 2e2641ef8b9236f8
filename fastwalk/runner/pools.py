"""Where tasks run: threads of this process, or an executor that the caller brings."""

import abc
import math
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from fastwalk import machine
from fastwalk.errors import FastwalkError
from fastwalk.runner.options import Execution
from fastwalk.runner.saving import SavedStates, resumed
from fastwalk.runner.tasks import Task, TaskResult, TaskSize
from fastwalk.runner.threads import own_threads

# A task for another process costs milliseconds to send. One for a GPU must fill the card.
LOCAL = TaskSize(seconds=0.2, bytes=8 << 20)
REMOTE = TaskSize(seconds=2.0, bytes=16 << 20, elastic=True)
GPU = TaskSize(seconds=math.inf, bytes=256 << 20)

_LAST_SAVE_SECONDS = 25.0  # Slurm, by default, kills a job 30 seconds after asking it to stop.


class Pool(abc.ABC):
    local = False  # whether tasks run in this process

    def __init__(self, executor: Executor, workers: int, task_size: TaskSize) -> None:
        self._executor, self._workers, self.task_size = executor, workers, task_size

    def workers(self) -> int:
        """How many tasks can run at once, just now. A cluster may have no worker yet."""
        return self._workers

    def expected(self) -> int:
        """How many workers to cut tasks for: at least one, and those that are on their way."""
        return self._workers

    @abc.abstractmethod
    def submit(self, task: Task) -> Future[TaskResult]:
        """Run a task. One in another process comes back unfinished whenever a save is due."""

    def abandon(self, pending: Mapping[Future[TaskResult], Task]) -> None:  # noqa: B027
        """Have running tasks save themselves and give up, where they can be reached."""


class Threads(Pool):
    local = True

    def __init__(
        self, executor: Executor, workers: int, task_size: TaskSize, saves: SavedStates
    ) -> None:
        super().__init__(executor, workers, task_size)
        self._saves, self._abandoned = saves, threading.Event()

    def submit(self, task: Task) -> Future[TaskResult]:
        try:
            return self._executor.submit(self._run, task)
        except RuntimeError as error:
            if "thread" not in str(error):
                raise
            raise FastwalkError(
                f"the system won't start {self._workers:,} threads. Ask for fewer with --threads."
            ) from error

    def abandon(self, pending: Mapping[Future[TaskResult], Task]) -> None:
        self._abandoned.set()
        # A task that has yet to advance has nothing to save, and may be deep in a compilation.
        saving = [
            future
            for future, task in pending.items()
            if task.advanced > task.inherited and task.interval < math.inf
        ]
        wait(saving, _LAST_SAVE_SECONDS)

    def _run(self, task: Task) -> TaskResult:
        simulation = resumed(task.job, task.seeds, task.width, task.take_state())
        task.inherited = task.advanced = kept = simulation.epochs_done
        kept_at = time.monotonic()
        while not simulation.finished:
            abandoned = self._abandoned.is_set()
            due = abandoned or time.monotonic() - kept_at >= task.interval
            if due and task.advanced > kept and task.interval < math.inf:
                self._saves.save(task, simulation.state())
                kept, kept_at = task.advanced, time.monotonic()
            if abandoned:
                raise CancelledError
            task.advanced += simulation.advance()
        return TaskResult(simulation.rows, True, task.advanced, task.advanced)


@contextmanager
def open_pool(execution: Execution, saves: SavedStates) -> Iterator[Pool]:
    executor, on_cpu = execution.executor, execution.device == "cpu"
    workers = execution.threads or getattr(executor, "_max_workers", None) or machine.cores()
    local_size, remote_size = (LOCAL, REMOTE) if on_cpu else (GPU, GPU)
    if execution.scheduler is not None or _is_dask(executor):
        try:
            from fastwalk.runner.cluster import open_cluster
        except ModuleNotFoundError as error:
            raise FastwalkError(
                f"a scheduler needs Dask, and {error.name} isn't installed. "
                'Install it with: pip install "fastwalk[dask]"'
            ) from error
        with open_cluster(execution.scheduler, executor, remote_size) as cluster:
            yield cluster
    elif executor is None:
        # Two threads feed a GPU, so that one copies while the other computes.
        workers = workers if on_cpu else 2
        with own_threads(workers) as own:
            yield Threads(own, workers, local_size, saves)
    elif isinstance(executor, ThreadPoolExecutor):
        yield Threads(executor, workers, local_size, saves)
    elif isinstance(executor, Executor):
        from fastwalk.runner.remote import Processes

        yield Processes(executor, workers, remote_size)
    else:
        raise FastwalkError(
            "an executor is a concurrent.futures.Executor or a Dask Client, "
            f"not {type(executor).__name__}."
        )


def _is_dask(executor: object) -> bool:
    return any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__)
