"""What a run has left to do and what that needs, worked out before anything is changed."""

import dataclasses
from collections.abc import Sequence

from fastwalk import machine
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import disk
from fastwalk.results.contents import spell_bytes
from fastwalk.results.store import FileStore, MemoryStore, Store
from fastwalk.runner.describing import describe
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
    """`jobs` are this run's, or its shard's, and `places` their positions in the store's results.

    `work` has a task for each unbroken range of seeds that they still lack. `tasks.cut` splits it.
    """

    def __init__(self, jobs: Sequence[Job], sampling: Sampling, execution: Execution) -> None:
        self._device, path = execution.device, execution.path
        distinct, run, graphs = describe(jobs, sampling)
        self.store: Store
        if path is None:
            self.store = MemoryStore(run, graphs)
        else:
            self.store = FileStore(
                path,
                run,
                graphs,
                overwrite=execution.overwrite,
                replace=execution.replace,
                shard=execution.share,
            )
        contents, wanted, shard = self.store.contents, self.store.wanted, self.store.wanted.shard
        places = {entry.identity: place for place, entry in enumerate(contents.entries)}
        self.places = [places[entry.identity] for entry in wanted.entries]
        self.jobs = [distinct[place] for _, place in shard.ranks] if shard else distinct
        if contents.record != wanted.record:  # New experiments get the file's records.
            self.jobs = [dataclasses.replace(job, record=contents.record) for job in self.jobs]
        names = {place: str(contents.entries[place]) for place in self.places}
        self.saves = SavedStates(path and disk.place_of(path), names)

        seeds = shard.held_seeds if shard else range(wanted.seeds)
        self.work: list[Task] = []
        for job, place in zip(self.jobs, self.places, strict=True):
            missing = self.store.missing(place)
            if (device := contents.entries[place].device) != job.device:
                if missing:
                    raise FastwalkError(
                        f"{path} began {names[place]} on {device}, and {job.device} may give "
                        f"other numbers for a seed. Go on with --device {device}, or choose "
                        "another file."
                    )
                warn(f"{path} already holds results for this run, made on {device}.")
            whole = Task(job, place, range(len(seeds)), seeds, contents.seed_bytes(place))
            self.work += [whole[rows.start : rows.stop] for rows in missing]

    def memory_bytes(self, pool: Pool) -> int:
        """The most that this process will allocate: results, pending tasks and their lanes."""
        workers, lanes, task = pool.expected(), 0, pool.task_size.bytes
        for whole in self.work:
            width = min(block_width(whole.job, workers) or 0, len(whole.seeds))
            lanes = max(lanes, width * whole.job.lane_bytes)
            task = max(task, width * whole.seed_bytes)
        rows = sum(whole.nbytes for whole in self.work)
        pending = min(rows, max(PENDING_BYTES, (workers + 1) * task))
        blocks = min(workers, sum(len(whole.seeds) for whole in self.work)) if pool.local else 0
        return self.store.memory_bytes + pending + blocks * lanes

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
