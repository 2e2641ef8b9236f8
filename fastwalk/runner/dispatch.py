"""Opening a pool and keeping it busy, while each task's rows are stored as they come back."""

import math
import time
import weakref
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from fastwalk import machine
from fastwalk.errors import FastwalkError
from fastwalk.runner import executors
from fastwalk.runner.executors import Pool
from fastwalk.runner.options import Execution
from fastwalk.runner.plan import PENDING_BYTES, Plan
from fastwalk.runner.progress import Progress
from fastwalk.runner.tasks import Task, TaskResult, cut

_QUEUE = 16  # Tasks queue up so that no worker idles through a sync, at most so many for each.
_POLL_SECONDS = 0.1
# A kernel returns many times a second, so a task that isn't back by then is stuck in a hook.
_STOPPING_SECONDS = 5.0


@contextmanager
def open_pool(execution: Execution) -> Iterator[Pool]:
    """The workers that a run has asked for. They can serve any number of `dispatch` calls."""
    executor, on_cpu = execution.executor, execution.device == "cpu"
    workers = execution.threads or getattr(executor, "_max_workers", None) or machine.cores()
    local_size = executors.LOCAL if on_cpu else executors.GPU
    remote_size = executors.REMOTE if on_cpu else executors.GPU
    is_dask = any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__)
    if execution.scheduler is not None or is_dask:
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
        with executors.own_threads(workers) as threads:
            yield Pool(threads, workers, local_size)
    elif isinstance(executor, ThreadPoolExecutor):
        yield Pool(executor, workers, local_size)
    elif isinstance(executor, Executor):
        yield executors.Processes(executor, workers, remote_size)
    else:
        raise FastwalkError(
            "an executor is a concurrent.futures.Executor or a Dask Client, "
            f"not {type(executor).__name__}."
        )


def dispatch(plan: Plan, pool: Pool, progress: Progress) -> None:
    """Do all of a plan's work. However that ends, keep what is finished and save what is begun."""
    store, saves = plan.store, plan.saves
    pending: dict[Future[TaskResult], Task] = {}
    # An interruption may come within `submit`, when a task is running but not yet pending.
    begun: weakref.WeakSet[Task] = weakref.WeakSet()

    def collect(future: Future[TaskResult]) -> bool:
        """Keep what a task has brought back, and say whether it is finished."""
        task = pending[future]
        result = pool.result(task, future)
        if result is None:
            return False
        task.advanced, task.inherited = result.advanced, result.inherited
        if result.finished:
            store.write(task.place, task.rows, result.arrays)
            if task.saved:
                store.commit()  # Its state must last until its rows are on disk.
                saves.drop(task)
            progress.finished(task)
        else:
            task.state = result.arrays
            if _is_worth_saving(task):
                saves.save(task, result.arrays, from_worker=not pool.local)
        return result.finished

    tasks = cut(plan.work, pool.task_size, pool.expected)
    left = sum(len(whole.seeds) for whole in plan.work)
    progress.add(plan.work)
    try:
        while left or pending:
            while left and _has_room(pending.values(), pool):
                task = next(tasks)
                saves.prepare(task)
                begun.add(task)
                pending[pool.submit(task)] = task
                left -= len(task.seeds)
            if not pending:
                time.sleep(_POLL_SECONDS)
            ready = wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done
            while ready:
                future = ready.pop()
                finished, task = collect(future), pending.pop(future)
                if not finished:
                    pending[pool.submit(task)] = task
            store.commit_if_due()
            progress.show(pending.values())
    finally:
        for task in begun:
            task.stopping = True
        for future in pending:
            future.cancel()
        if pool.local:  # Workers elsewhere can't be reached.
            wait([f for f, task in pending.items() if _is_worth_saving(task)], _STOPPING_SECONDS)
        for future in pending:
            if future.done() and not future.cancelled() and not future.exception():
                collect(future)


def _is_worth_saving(task: Task) -> bool:
    """A task that has yet to advance has nothing to save, and may be deep in a compilation."""
    return task.interval < math.inf and task.advanced > task.inherited


def _has_room(pending: Collection[Task], pool: Pool) -> bool:
    """Whether to cut another task. Long ones never queue, since more workers may yet arrive."""
    workers = pool.workers()
    if len(pending) < workers:
        return True
    if len(pending) >= _QUEUE * workers:
        return False
    if sum(task.seconds for task in pending) > 4 * pool.task_size.seconds * workers:
        return False
    sizes = [task.nbytes for task in pending]
    return len(pending) == workers or sum(sizes) + max(sizes) <= PENDING_BYTES
