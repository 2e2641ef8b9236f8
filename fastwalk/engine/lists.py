"""What passes between the learner and the environment: lists of one walk on each lane, and plays.

Nodes are numbered as policies number them, and lengths are in the policies' unit.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, i64, u32, u64, zeros
from fastwalk.jit import jitable, record

STEP = record(length=np.float64, target=u32)
# A walk leaves `source` by the steps pool[first:end], and the last of them is longer by `extra`.
STRETCH = record(extra=np.float64, lane=u32, source=u32, first=u32, end=u32)


class FirstVisits(NamedTuple):
    """The first visits of all the walks, each lane's in its walk's order.

    Entry i < lanes is the start of lane i's walk.
    """

    length: Floats  # [lane]: of the whole walk
    node: Ints  # [entry]
    lane: Ints
    before: Floats  # the length that was walked before the visit
    end: Ints  # [lane]: the entries for the lanes from `lo` on end at end[lo]

    @classmethod
    def empty(cls, lanes: int, room: int) -> "FirstVisits":
        """With `room` for so many entries for each lane."""
        node, lane = zeros(room * lanes, u32), zeros(room * lanes, u32)
        lane[:lanes] = np.arange(lanes)
        return cls(zeros(lanes), node, lane, zeros(room * lanes), zeros(lanes, np.uint64))


class Steps(NamedTuple):
    """The steps of all the walks. Walks have no bound, so it is handed over whenever it fills."""

    pool: NDArray[Any]  # of STEP
    stretches: NDArray[Any]  # of STRETCH, each lane's in its walk's order
    end: Ints  # [lane]: as in FirstVisits

    @classmethod
    def empty(cls, pool: NDArray[Any], lanes: int, room: int) -> "Steps":
        return cls(pool, zeros(room, STRETCH), zeros(lanes, np.uint64))

    def read(self) -> Iterator[tuple[int, int, int, float]]:
        """The lane, source, target and length of each step, for code that isn't compiled.

        Python takes many times as long to read a record a field at a time, as kernels do.
        """
        for extra, lane, source, first, end in self.stretches[: self.end[0]].tolist():
            steps = self.pool[first:end].tolist()
            steps[-1] = steps[-1][0] + extra, steps[-1][1]
            for length, target in steps:
                yield lane, source, target, length
                source = target


class Lateness(NamedTuple):
    """A walk arrives `delay` epochs after the end of its batch."""

    delay: int
    batch: int

    def arrival(self, t: int) -> int:
        """The epoch at whose end the walk of epoch t arrives."""
        return -(-t // self.batch) * self.batch + self.delay


@jitable
def arrived(late: Lateness, t: int) -> int:
    """How many walks have arrived by the end of epoch t."""
    sent = max(t - late.delay, 0)
    return sent // late.batch * late.batch if late.batch > 1 else sent


class Queue(NamedTuple):
    """Holds back what a late walk needs, from its play until it is due.

    A walk depends only on its play, its epoch's lengths and the lane's stream. So it can be taken
    when it is due, and is the walk that it would have been at once. The queue then has a fixed
    size, however long the walks are.
    """

    entering: NDArray[Any]  # [row, lane]
    held: NDArray[Any]  # [slot, row, lane]: epoch t has the slot t % slots
    leaving: NDArray[Any]


def start_queue(entering: NDArray[Any], leaving: NDArray[Any], slots: int) -> Queue:
    rows = entering.reshape(-1, entering.shape[-1])
    return Queue(rows, zeros((slots, *rows.shape), rows.dtype), leaving.reshape(rows.shape))


def hold(queue: Queue, lo: int, hi: int, t: int) -> int:
    """Keep what enters in epoch t."""
    slot = u64(t % len(queue.held))
    for row in range(len(queue.entering)):
        for lane in range(i64(lo), i64(hi)):
            queue.held[slot, row, lane] = queue.entering[row, lane]
    return 0


def release(queue: Queue, lo: int, hi: int, t: int) -> int:
    """Hand over what entered in epoch t."""
    slot = u64(t % len(queue.held))
    for row in range(len(queue.leaving)):
        for lane in range(i64(lo), i64(hi)):
            queue.leaving[row, lane] = queue.held[slot, row, lane]
    return 0
