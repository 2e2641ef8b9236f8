"""A block: the states of the three parts, for some seeds that run side by side in its lanes.

The parts meet only in the arrays that their states share, and this is where they are joined.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import u32, zeros
from fastwalk.engine import learner, recorder
from fastwalk.engine.environment import Opposing, Rival, Walking, start_walks
from fastwalk.engine.job import Job
from fastwalk.engine.lists import Queue, start_queue
from fastwalk.engine.recorder import Recording
from fastwalk.engine.selection import Learning
from fastwalk.jit.parts import leaves
from fastwalk.rng import Purpose, streams

Arrays = dict[str, NDArray[Any]]


class Block(NamedTuple):
    learning: Learning
    opposing: Opposing
    walking: tuple[Walking, ...]  # for each phase
    rivals: tuple[Rival, ...]
    queues: tuple[Queue, ...]  # none unless feedback is late
    recording: Recording

    @property
    def lanes(self) -> int:
        return len(self.recording.play)


def start_block(job: Job, seeds: range, rows: Any = None) -> Block:
    """Before the first epoch. It records into `rows`, or into new ones with a row for each seed."""
    lanes, late = len(seeds), job.experiment.is_late
    purposes = Purpose.WALKS, Purpose.POLICY, Purpose.ADVERSARY, Purpose.RIVAL
    walk_rng, policy_rng, adversary_rng, rival_rng = (streams(job.root, p, seeds) for p in purposes)
    own, opposing = job.states(lanes)
    selection = learner.start_selection(policy_rng, job.nodes)
    play, lengths = selection.play, zeros((job.channel_count + 1, lanes))
    # A late walk is taken from an earlier play, under the lengths of that epoch.
    start, walk_lengths = (zeros(lanes, u32), zeros(lengths.shape)) if late else (play, lengths)
    walking = start_walks(job.tables, walk_rng, start, walk_lengths, visits=job.lists_visits)
    visits, steps = walking[0].walks.visits, walking[0].walks.steps
    learning = learner.start_learning(
        *(job.policy, own, selection, start, visits, steps),
        tree=job.tree,
        recalling=job.recalls_draws,
        judged=(job.warm_up, job.epochs),
    )
    queued = (play, start), (lengths[:-1], walk_lengths[:-1]), (learning.draw, learning.draw)
    totals, checkpoints = recorder.start_totals(job.values, lanes), job.checkpoint_epochs
    rows = rows or recorder.start_rows(job.record, lanes, len(checkpoints), job.nodes)
    longest = job.channels.longest if job.channels else 0.0
    return Block(
        learning=learning,
        opposing=Opposing(opposing, adversary_rng, lengths, longest, play, selection.fault),
        walking=tuple(walking),
        rivals=tuple(
            Rival(table, rival_rng, walk_lengths, totals.rival_earned, job.values.rival)
            for table in job.tables
        ),
        queues=tuple(start_queue(a, b, job.waiting) for a, b in queued if late and len(a)),
        recording=Recording(
            *(job.values, checkpoints, totals, rows, play, lengths),
            *(zeros((3, lanes)), visits, learning.verdict),
        ),
    )


def carried(block: Block) -> Arrays:
    """The arrays that carry the seeds from one epoch to the next, by name. Others are scratch."""
    learning = block.learning
    parts = {
        "policy": learning.policy,
        "learner": (learning.selection, learning.tree, learning.verdict),
        "adversary": block.opposing,
        "walks": (block.walking[0].walks.rng, block.rivals[0].rng),
        "queues": tuple(queue.held for queue in block.queues),
        "totals": block.recording.totals,
    }
    return {
        ".".join(map(str, (name, *path))): leaf
        for name, part in parts.items()
        for path, leaf in leaves(part)
        if isinstance(leaf, np.ndarray) and leaf.flags.writeable
    }


def copy_lanes(wide: Block, narrow: Block, lanes: NDArray[np.intp]) -> bool:
    """Give a narrower block some `lanes` of another. False if a state's lanes can't be found."""
    arrays = carried(narrow)
    for name, array in carried(wide).items():
        for axis, size in enumerate(arrays[name].shape):
            if size != array.shape[axis]:
                if (array.shape[axis], size) != (wide.lanes, narrow.lanes):
                    return False
                array = array.take(lanes, axis)
        arrays[name][...] = array
    return True
