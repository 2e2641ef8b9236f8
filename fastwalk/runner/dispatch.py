"""Keeping a pool busy, and storing each task's rows while the next ones run."""

import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait

from fastwalk.runner.plan import PENDING_BYTES, Plan
from fastwalk.runner.pools import Pool
from fastwalk.runner.progress import Progress
from fastwalk.runner.tasks import Task, TaskResult, cut

_QUEUE = 16  # Tasks queue up so that no worker idles through a sync, at most so many for each.
_POLL_SECONDS = 0.1


def dispatch(plan: Plan, pool: Pool, progress: Progress) -> None:
    """Do all of a plan's work. However that ends, keep what is finished and save what is begun."""
    store, saves = plan.store, plan.saves
    pending: dict[Future[TaskResult], Task] = {}

    def collect(future: Future[TaskResult]) -> bool:
        """Keep what a task has brought back, and say whether it is finished."""
        task, result = pending[future], future.result()
        task.inherited += result.began - task.advanced
        task.advanced = result.advanced
        if result.finished:
            store.write(task.place, task.rows, result.arrays)
            if task.saved:
                store.commit()  # Its state must last until its rows are on disk.
                saves.drop(task)
            progress.finished(task)
        else:
            saves.save(task, result.arrays, from_worker=True)
            task.state = result.arrays
        return result.finished

    tasks = cut(plan.work, pool.task_size, pool.expected)
    left = sum(len(whole.seeds) for whole in plan.work)
    progress.begin()
    try:
        while left or pending:
            while left and _has_room(pending.values(), pool):
                task = next(tasks)
                saves.prepare(task)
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
        for future in pending:
            future.cancel()
        pool.abandon(pending)
        for future in pending:
            if future.done() and not future.cancelled() and not future.exception():
                collect(future)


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
