"""Keeping a pool busy, and storing each task's rows while the next ones run."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from fastwalk.results.store import Store
from fastwalk.runner.pools import Pool
from fastwalk.runner.progress import Progress
from fastwalk.runner.tasks import Order, Rows, Task

# Tasks queue up so that no worker idles through a sync. Past one for each worker and one to
# spare, their results must fit in this.
FLIGHT_BYTES = 64 << 20
_QUEUE = 16  # tasks for each worker, at most


def dispatch(
    tasks: Iterator[Task], order: Order, pool: Pool, store: Store, progress: Progress
) -> None:
    """Run every task. However that ends, store those that finished and abandon the rest."""
    flight: dict[Future[Rows], Task] = {}

    def land(future: Future[Rows]) -> None:
        task = flight[future]
        store.write(task.work.place, task.seeds, future.result())
        progress.finished(task)
        del flight[future]

    progress.begin()
    try:
        waiting = next(tasks, None)
        while waiting or flight:
            workers = pool.workers()
            room = FLIGHT_BYTES - sum(task.nbytes for task in flight.values())
            while waiting and (
                len(flight) <= workers
                or (waiting.nbytes <= room and len(flight) < _QUEUE * workers)
            ):
                flight[pool.submit(waiting, order)] = waiting
                room -= waiting.nbytes
                waiting = next(tasks, None)
            ready = wait(flight, timeout=0.1, return_when=FIRST_COMPLETED).done
            while ready:
                land(ready.pop())
            store.commit_if_due()
            progress.show(flight.values())
    finally:
        pool.abandon()
        for future in flight:
            future.cancel()
        for future in list(flight):
            if future.done() and not future.cancelled() and not future.exception():
                land(future)
