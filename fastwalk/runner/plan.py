"""What a run has left to do and what that needs, worked out before anything is changed."""

import dataclasses
import heapq
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fastwalk import machine
from fastwalk.arrays import Floats
from fastwalk.engine.job import Job
from fastwalk.engine.tables import KEPT_GRAPHS
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import writer
from fastwalk.results.contents import spell_bytes
from fastwalk.results.results import Results
from fastwalk.results.store import FileStore, MemoryStore
from fastwalk.runner.entries import describe
from fastwalk.runner.executors import Pool
from fastwalk.runner.options import Execution, Sampling
from fastwalk.runner.progress import spell_seconds
from fastwalk.runner.saving import SavedStates
from fastwalk.runner.tasks import Task, block_width

# Each worker may have a task, with one to spare. More are submitted only while their rows fit here.
PENDING_BYTES = 64 << 20
_SMALL_BYTES = 16 << 20  # A run that needs less doesn't spend time on asking the system.
_MAX_SECONDS = 10 * 31_557_600  # A run of over ten years is taken for a typing mistake.
_GPU_CORES = 1000  # In that check, a GPU counts as so many cores.


class Plan:
    """A run's jobs, the store for their results, and the work that is left.

    `jobs` are those with a seed in this run, or in its shard, and `places` their places in the
    store. `work` has a task for each unbroken range of seeds that they lack.

    A run calls `start` and does the work. It may then `ask` for more seeds and go round again. It
    ends with `finish`. `precision` is only noted in the results, as what chose those numbers.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        sampling: Sampling,
        execution: Execution,
        precision: str | None = None,
    ) -> None:
        self._device, self._path = execution.device, execution.path
        self._discard_saves = execution.overwrite
        distinct, run, graphs = describe(jobs, sampling, execution.share, precision)
        self.saves = SavedStates(self._path and writer.place_of(self._path))
        self.store: MemoryStore | FileStore
        if self._path is None:
            self.store = MemoryStore(run, graphs)
        else:
            self.store = FileStore(
                self._path,
                run,
                graphs,
                overwrite=execution.overwrite,
                replace=execution.replace,
                underway=self.saves.underway(),
            )
        contents = self.store.contents
        if contents.record != run.record:  # New experiments get the file's records.
            distinct = [dataclasses.replace(job, record=contents.record) for job in distinct]
        pairs = zip(distinct, self.store.places, strict=True)
        self._places = {job: place for job, place in pairs if self.store.wanted_rows(place)}
        self.jobs, self.places = list(self._places), list(self._places.values())
        self.saves.names = {place: str(contents.entries[place]) for place in self.places}
        self._finals: dict[Job, Floats] = {}
        self.work = self._find_work()
        for job, place in self._places.items():
            if (device := contents.entries[place].device) != job.device:
                warn(f"{self._path} already holds results for this run, made on {device}.")

    def start(self) -> None:
        """Make room for the work, and put first the tasks that an earlier run saved."""
        self.store.create()
        if self._discard_saves:
            self.saves.clear()
            self._discard_saves = False
        self.work = self.saves.split_saved(self.work)

    def ask(self, seeds: Mapping[Job, int], most: int) -> None:
        """Raise the numbers of seeds of these jobs. No job will be asked for more than `most`."""
        self.store.ask({self._places[job]: count for job, count in seeds.items()}, most)
        self.work = self._find_work()

    def finished_extent(self, job: Job) -> int:
        """Return one more than a job's last finished row, or 0 if it has none."""
        return self.store.extent(self._places[job])

    def final_regrets(self, job: Job) -> Floats:
        """Return the final regret of each seed that has been asked of a job, once all are done."""
        place = self._places[job]
        known, wanted = self._finals.get(job, np.zeros(0)), self.store.wanted[place]
        if len(known) < wanted:
            fresh = self.store.final_regrets(place, range(len(known), wanted))
            known = self._finals[job] = np.concatenate([known, fresh])
        return known[:wanted]

    def finish(self, short: Collection[Job] = ()) -> Results:
        """Return the results, once no work is left. The `short` jobs missed their precision."""
        reader = self.store.finish({self._places[job] for job in short})
        self.saves.clear({place: self.store.wanted_rows(place)[-1].stop for place in self.places})
        return Results(reader, self.places or None)

    def _find_work(self) -> list[Task]:
        contents, work = self.store.contents, []
        for job, place in self._places.items():
            entry = contents.entries[place]
            for rows in self.store.missing(place):
                if entry.device != job.device:
                    raise FastwalkError(
                        f"{self._path} began {entry} on {entry.device}, and {job.device} may give "
                        f"other numbers for a seed. Go on with --device {entry.device}, or choose "
                        "another file."
                    )
                seeds = rows
                if shard := contents.shard:
                    first, last = shard.numbers[[rows[0], rows[-1]]].tolist()
                    seeds = range(first, last + 1, shard.count)
                work.append(Task(job, place, rows, seeds, contents.seed_bytes(place)))
        return work

    def memory_bytes(self, pool: Pool) -> int:
        """The most that this process will allocate: results, pending tasks, lanes and tables."""
        workers, lanes, task = pool.expected(), 0, pool.task_size.bytes
        for whole in self.work:
            width = min(block_width(whole.job, workers) or 0, len(whole.seeds))
            lanes = max(lanes, width * whole.job.working_bytes)
            task = max(task, width * whole.seed_bytes)
        rows = sum(whole.nbytes for whole in self.work)
        pending = min(rows, max(PENDING_BYTES, (workers + 1) * task))
        blocks = min(workers, sum(len(whole.seeds) for whole in self.work)) if pool.local else 0
        graphs = {whole.job.experiment.graph: whole.job.table_bytes for whole in self.work}
        tables = sum(heapq.nlargest(blocks + KEPT_GRAPHS, graphs.values())) if pool.local else 0
        return self.store.memory_bytes + pending + blocks * lanes + tables

    def check(self, pool: Pool) -> None:
        """Refuse a run that can't end well."""
        self.store.check_room()
        needed = self.memory_bytes(pool)
        if needed > _SMALL_BYTES and needed > (free := machine.free_memory()):
            advice = "Use fewer threads, checkpoints or records."
            if self.store.memory_bytes > needed / 2:
                advice = "Give it a file to write (-o, or out=), and its results will need none."
            raise FastwalkError(
                f"this run needs {spell_bytes(needed)} of memory, but {spell_bytes(free)} is "
                f"free. {advice}"
            )
        cores = pool.expected() * (1 if self._device == "cpu" else _GPU_CORES)
        seconds = sum(whole.seconds for whole in self.work) / cores
        if pool.local and seconds > _MAX_SECONDS:
            raise FastwalkError(
                f"this run would take about {spell_seconds(seconds)}. Use fewer epochs or seeds."
            )

    def one_of_each_kind(self) -> list[Job]:
        """Enough of the jobs with work left to need each policy and adversary compiled."""
        return list({kind_of(whole.job): whole.job for whole in self.work}.values())


def kind_of(job: Job) -> tuple[type, type]:
    return type(job.experiment.policy), type(job.experiment.adversary)
