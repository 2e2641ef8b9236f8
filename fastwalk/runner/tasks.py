"""Tasks: how the work is cut into them, and how a worker advances one.

A task is some seeds of one job. A long one can run in turns of about a minute, after each of which
its state comes back to be saved. `advance` runs a turn, on a thread or on another machine.
"""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fastwalk.engine import job as sizing
from fastwalk.engine.block import Arrays
from fastwalk.engine.fingerprints import refuse_changed_start
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import Simulation

TURN_SECONDS = 60.0
_RUN_PER_SAVE = 100  # A turn lasts at least this many times as long as its state takes to save.
BYTES_A_SECOND = 100e6  # A disk or a network is taken to be no faster than this.
_MOST_SEEDS = 1 << 20  # A task needs no more than this to fill any GPU.
_VECTOR = 8  # Lanes come cheapest in multiples of this.
_FEW_LANES = 32  # A block of fewer lanes than this costs much more for each.


@dataclasses.dataclass(eq=False)
class Task:
    job: Job
    place: int  # its experiment's position in the results
    rows: range  # the rows that it fills there
    seeds: range  # These differ from the rows only in a shard.
    seed_bytes: int  # the size of one seed's results
    name: str = ""  # its experiment's
    width: int | None = None  # the lanes in a block, or None to leave that to the engine
    saved: bool = False  # Whether its state is on disk, so that it can't be cut.
    state: Arrays | None = None  # a state to go on from
    saving_seconds: float = 0  # what its latest save took, with any trip from a worker and back
    stopping: bool = False  # Asks a thread of this process to hand it back now.
    # Epochs, summed over its seeds: those done so far, and those of them that an earlier run did.
    advanced: int = 0
    inherited: int = 0

    def __getitem__(self, part: slice) -> "Task":
        return dataclasses.replace(self, rows=self.rows[part], seeds=self.seeds[part])

    @property
    def nbytes(self) -> int:
        return len(self.seeds) * self.seed_bytes

    @property
    def turn_seconds(self) -> float:
        if self.job.is_ordinary:  # A Python object's state isn't arrays, so it can't come back.
            return math.inf
        lanes = min(len(self.seeds), self.width or len(self.seeds))
        sending = (lanes * self.job.working_bytes + self.nbytes) / BYTES_A_SECOND
        return max(TURN_SECONDS, _RUN_PER_SAVE * max(sending, self.saving_seconds))

    @property
    def seconds(self) -> float:
        """A rough cost on one core."""
        return len(self.seeds) * self.job.seed_seconds


class Turn(NamedTuple):
    """What a worker hands back: a task's rows if it is finished, and otherwise its state."""

    arrays: Arrays
    finished: bool
    advanced: int
    inherited: int


def advance(task: Task, seconds: float) -> Turn:
    """Run a task until it is finished, `seconds` have passed, or it is asked to stop."""
    simulation = Simulation(task.job, task.seeds, task.width)
    if task.state:
        with contextlib.suppress(KeyError, ValueError):  # One that doesn't fit costs a restart.
            simulation.restore(task.state)
        task.state = None  # The simulation has its own copy, and a state can be large.
    task.inherited += simulation.epochs_done - task.advanced
    task.advanced = simulation.epochs_done

    due = time.monotonic() + seconds
    while not simulation.finished and not task.stopping:
        task.advanced += simulation.advance()
        if time.monotonic() >= due:
            break
    refuse_changed_start(task.job)
    arrays = simulation.rows if simulation.finished else simulation.state()
    return Turn(arrays, simulation.finished, task.advanced, task.inherited)


class TaskSize(NamedTuple):
    """How large a task should be: long enough to hide its overhead, small enough to hold."""

    seconds: float
    bytes: int
    # Whether workers may yet arrive, so that some of the work should be kept back for them.
    elastic: bool = False


def cut(work: Sequence[Task], task_size: TaskSize, workers: Callable[[], int]) -> Iterator[Task]:
    """Yield the same work in the same order, in tasks of the right size.

    Each is cut only when it is asked for, to suit as many workers as there are by then.
    """
    uncut = total = sum(whole.seconds for whole in work)
    for whole in work:
        rest, cut_for = whole, 0
        while rest.seeds:
            if cut_for != (count := workers()):
                cut_for, rest.width = count, block_width(whole.job, count)
                size = _seeds_per_task(rest, math.ceil(count * whole.seconds / total), task_size)
            if whole.saved:
                size = len(whole.seeds)
            elif task_size.elastic:  # Take at most half of a worker's share of what is left.
                half_share = uncut / whole.job.seed_seconds / count / 2
                size = min(size, max(_FEW_LANES, in_vectors(half_share)))
            task, rest = rest[:size], rest[size:]
            uncut -= task.seconds
            yield task


def block_width(job: Job, workers: int) -> int | None:
    """Return the lanes in a block, or None on a GPU, whose driver sizes its own launches."""
    return sizing.width(job, workers) if job.device == "cpu" else None


def _seeds_per_task(whole: Task, share: int, task_size: TaskSize) -> int:
    """Return the seeds in a task, for work that should be spread over `share` of the workers."""
    seeds, width = len(whole.seeds), whole.width or 1
    blocks = max(1, int(min(task_size.seconds / whole.job.seed_seconds, _MOST_SEEDS)) // width)
    fitting = max(1, task_size.bytes // whole.seed_bytes)
    size = min(blocks * width, fitting // width * width or width)
    tasks = math.ceil(seeds / size)
    if tasks >= 8 * share:
        return size
    # With few tasks, even shares matter more than full blocks.
    even = math.ceil(seeds / (math.ceil(tasks / share) * share))
    return even if even < _FEW_LANES else min(size, in_vectors(even))


def in_vectors(lanes: float) -> int:
    """Round a number of lanes up, so that they fill the processor's vectors."""
    return math.ceil(lanes / _VECTOR) * _VECTOR
