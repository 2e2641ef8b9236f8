"""The work of a run: finding the seeds that its results lack, and keeping workers busy on them."""

import dataclasses
import functools
import heapq
import time
import weakref
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack

from fastwalk import machine
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import compile_and_check
from fastwalk.engine.tables import KEPT_GRAPHS
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import Results, writer
from fastwalk.results.contents import spell_bytes
from fastwalk.results.store import FileStore, MemoryStore
from fastwalk.runner.entries import describe
from fastwalk.runner.options import Options
from fastwalk.runner.pools import Pool, interruptibly, open_pool
from fastwalk.runner.progress import Progress, spell_seconds
from fastwalk.runner.saving import SavedStates
from fastwalk.runner.tasks import BYTES_A_SECOND, Task, Turn, block_width, cut

# Each worker may have a task, with one to spare. More are submitted only while their rows fit here.
PENDING_BYTES = 64 << 20
_QUEUE = 16  # Tasks queue up so that no worker idles through a sync, at most so many for each.
_POLL_SECONDS = 0.1
# A kernel returns many times a second, so a task that isn't back by then is stuck in a hook.
_STOPPING_SECONDS = 5.0
_MAX_SECONDS = 10 * 31_557_600  # A run of over ten years is taken for a typing mistake.
_GPU_CORES = 1000  # In that check, a GPU counts as so many cores.


class Work(ExitStack):
    """A run's jobs, the store for their results, and the pool of workers that fills it.

    Making one changes nothing. Inside a `with`, `complete` runs the seeds that the store wants. The
    store may then be asked for more, round after round, until `results` ends the run.
    """

    def __init__(self, jobs: Sequence[Job], options: Options) -> None:
        super().__init__()
        self._options, path = options, options.path
        distinct, run, graphs = describe(jobs, options)
        self._saves = SavedStates(path and writer.place_of(path))
        self._discard_saves = options.overwrite
        self._rehearsed: set[tuple[type, type]] = set()
        self.store: MemoryStore | FileStore
        if path is None:
            self.store = MemoryStore(run, graphs)
        else:
            how = {"overwrite": options.overwrite, "replace": options.replace}
            self.store = FileStore(path, run, graphs, **how, underway=self._saves.underway())
        contents = self.store.contents
        if contents.record != run.record:  # New experiments get the file's records.
            distinct = [dataclasses.replace(job, record=contents.record) for job in distinct]
        pairs = zip(self.store.places, distinct, strict=True)
        # By place in the store. A shard may have no seed of an experiment.
        self.jobs = {place: job for place, job in pairs if self.store.wanted_rows(place)}
        self.callback(self.store.close)
        self.progress = Progress(options.progress, self)

    @functools.cached_property
    def pool(self) -> Pool:
        """The workers. They start only once there is something for them to do."""
        options = self._options
        packages = {kind.__module__.partition(".")[0] for kind in type(options.executor).__mro__}
        if options.scheduler is None and "distributed" not in packages:
            return self.enter_context(open_pool(options))
        try:
            from fastwalk.runner.cluster import open_cluster
        except ModuleNotFoundError as error:
            raise FastwalkError(
                f"a scheduler needs Dask, and {error.name} isn't installed. "
                'Install it with: pip install "fastwalk[dask]"'
            ) from error
        return self.enter_context(open_cluster(options))

    def missing(self) -> list[Task]:
        """Return a task for each unbroken range of seeds that the store wants and lacks."""
        contents, path, tasks = self.store.contents, self._options.path, []
        for place, job in self.jobs.items():
            entry, size = contents.entries[place], contents.seed_bytes(place)
            for rows in self.store.missing(place):
                if entry.device != job.device:
                    raise FastwalkError(
                        f"{path} began {entry} on {entry.device}, and {job.device} may give other "
                        f"numbers for a seed. Go on with --device {entry.device}, or choose "
                        "another file."
                    )
                seeds = rows
                if shard := contents.shard:
                    first, last = shard.numbers[[rows[0], rows[-1]]].tolist()
                    seeds = range(first, last + 1, shard.count)
                tasks.append(Task(job, place, rows, seeds, size, str(entry)))
            if entry.device != job.device:
                warn(f"{path} already holds results for this run, made on {entry.device}.")
        return tasks

    def complete(self) -> None:
        """Run the missing seeds. Whatever can be refused is, before any file is touched."""
        tasks = self.missing()
        if not tasks:
            return
        self.check(tasks)
        # Workers elsewhere make the same checks of a plug-in or a GPU with their first task.
        for task in tasks if self.pool.local else ():
            if kind_of(task.job) not in self._rehearsed:
                self._rehearsed.add(kind_of(task.job))
                interruptibly(compile_and_check, task.job, meanwhile=self.progress.show)
        self.store.create()
        if self._discard_saves:
            self._saves.clear()
            self._discard_saves = False
        self._dispatch(self._saves.saved_first(tasks))

    def results(self, short: Collection[int] = ()) -> Results:
        """Return the results, once none is missing. Those at `short` missed their precision."""
        reader, entries = self.store.finish(short), self.store.contents.entries
        self._saves.clear({str(entries[p]): self.store.wanted_rows(p)[-1].stop for p in self.jobs})
        return Results(reader, list(self.jobs) or None)

    def memory_bytes(self, tasks: Sequence[Task]) -> int:
        """Return the most that this process will allocate: results, pending rows, lanes, tables."""
        workers, lanes, largest = self.pool.expected(), 0, self.pool.task_size.bytes
        for task in tasks:
            width = min(block_width(task.job, workers) or 0, len(task.seeds))
            lanes = max(lanes, width * task.job.working_bytes)
            largest = max(largest, width * task.seed_bytes)
        rows = min(sum(task.nbytes for task in tasks), max(PENDING_BYTES, (workers + 1) * largest))
        if not self.pool.local:
            return self.store.memory_bytes + rows
        blocks = min(workers, sum(len(task.seeds) for task in tasks))
        graphs = {task.job.experiment.graph: task.job.table_bytes for task in tasks}
        tables = sum(heapq.nlargest(blocks + KEPT_GRAPHS, graphs.values()))
        return self.store.memory_bytes + rows + blocks * lanes + tables

    def check(self, tasks: Sequence[Task]) -> None:
        """Refuse tasks that lack the disk, the memory or the time."""
        self.store.check_room()
        needed = self.memory_bytes(tasks)
        if not machine.has_free(needed):
            advice = "Use fewer threads, checkpoints or records."
            if self.store.memory_bytes > needed / 2:
                advice = "Give it a file to write (-o, or out=), and its results will need none."
            raise FastwalkError(
                f"this run needs {spell_bytes(needed)} of memory, but "
                f"{spell_bytes(machine.free_memory())} is free. {advice}"
            )
        cores = self.pool.expected() * (1 if self._options.device == "cpu" else _GPU_CORES)
        seconds = sum(task.seconds for task in tasks) / cores
        if self.pool.local and seconds > _MAX_SECONDS:
            raise FastwalkError(
                f"this run would take about {spell_seconds(seconds)}. Use fewer epochs or seeds."
            )

    def _dispatch(self, uncut: Sequence[Task]) -> None:
        """Run these tasks. However that ends, keep what is finished and save what is begun."""
        pool, left = self.pool, sum(len(task.seeds) for task in uncut)
        tasks = cut(uncut, pool.task_size, pool.expected)
        pending: dict[Future[Turn], Task] = {}
        # An interruption may come within `submit`, when a task is running but not yet pending.
        begun: weakref.WeakSet[Task] = weakref.WeakSet()
        self.progress.add(uncut)
        try:
            while left or pending:
                while left and has_room(pending.values(), pool):
                    task = next(tasks)
                    task.state = self._saves.load(task) if task.saved else None
                    begun.add(task)
                    pending[pool.submit(task)] = task
                    left -= len(task.seeds)
                if not pending:
                    time.sleep(_POLL_SECONDS)
                ready = wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done
                while ready:
                    future = ready.pop()
                    finished, task = self._collect(pending[future], future), pending.pop(future)
                    if not finished:
                        pending[pool.submit(task)] = task
                self.store.commit_if_due()
                self.progress.show(pending.values())
        finally:
            for task in begun:
                task.stopping = True
            for future in pending:
                future.cancel()
            if pool.local:  # Workers elsewhere can't be reached.
                wait([f for f in pending if self._saves.wants(pending[f])], _STOPPING_SECONDS)
            for future, task in pending.items():
                if future.done() and not future.cancelled() and not future.exception():
                    self._collect(task, future)

    def _collect(self, task: Task, future: Future[Turn]) -> bool:
        """Keep what a task's turn has brought back, and return whether the task is finished."""
        turn = self.pool.result(task, future)
        if turn is None:
            return False
        task.advanced, task.inherited = turn.advanced, turn.inherited
        if turn.finished:
            self.store.write(task.place, task.rows, turn.arrays)
            if task.saved:
                self.store.commit()  # Its state must last until its rows are on disk.
                self._saves.drop(task)
            self.progress.finished(task)
        else:
            task.state = turn.arrays
            if self._saves.wants(task):
                self._saves.save(task, turn.arrays)
                if not self.pool.local:
                    size = sum(array.nbytes for array in turn.arrays.values())
                    task.saving_seconds += 2 * size / BYTES_A_SECOND
        return turn.finished


def kind_of(job: Job) -> tuple[type, type]:
    """Return what a job needs compiled."""
    return type(job.experiment.policy), type(job.experiment.adversary)


def has_room(pending: Collection[Task], pool: Pool) -> bool:
    """Return whether to cut another task. Long ones never queue, since workers may yet arrive."""
    workers = pool.workers()
    if len(pending) < workers:
        return True
    seconds = sum(task.seconds for task in pending)
    if len(pending) >= _QUEUE * workers or seconds > 4 * pool.task_size.seconds * workers:
        return False
    sizes = [task.nbytes for task in pending]
    return len(pending) == workers or sum(sizes) + max(sizes) <= PENDING_BYTES
