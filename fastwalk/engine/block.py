"""A block: the states of the learner, the environment and the recorder, for seeds side by side.

The three meet only in the arrays that their states share, and this is where they are joined.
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
    """A block before its first epoch. It records into `rows`, or into new ones."""
    lanes, late, tables = len(seeds), job.experiment.is_late, job.tables
    policy_state, adversary_state = job.states(lanes)
    selection = learner.start_selection(streams(job.root, Purpose.POLICY, seeds), job.nodes)
    play, lengths = selection.play, zeros((job.channel_count + 1, lanes))
    # A late walk is taken from an earlier play, under the lengths of that epoch.
    start, walk_lengths = (zeros(lanes, u32), zeros(lengths.shape)) if late else (play, lengths)
    walk_rng, rival_rng = (streams(job.root, use, seeds) for use in (Purpose.WALKS, Purpose.RIVAL))
    walking = start_walks(tables, walk_rng, start, walk_lengths, visits=job.lists_visits)
    walks = walking[0].walks
    learning = learner.start_learning(
        job.policy,
        policy_state,
        selection,
        drawn=start,
        visits=walks.visits,
        steps=walks.steps,
        tree=job.tree,
        recalling=job.recalls_draws,
        judged=(job.warm_up, job.epochs),
    )
    opposing = Opposing(
        adversary=adversary_state,
        rng=streams(job.root, Purpose.ADVERSARY, seeds),
        channel_length=lengths,
        longest=job.channels.longest if job.channels else 0.0,
        play=play,
        fault=selection.fault,
    )
    recording = Recording(
        values=job.values,
        checkpoints=job.checkpoint_epochs,
        totals=recorder.start_totals(job.values, lanes),
        rows=rows or recorder.start_rows(job.record, lanes, len(job.checkpoint_epochs), job.nodes),
        play=play,
        channel_length=lengths,
        leads=zeros((3, lanes)),
        visits=walks.visits,
        verdict=learning.verdict,
    )
    earned = recording.totals.rival_earned
    rivals = [Rival(table, rival_rng, walk_lengths, earned, job.values.rival) for table in tables]
    queued = (play, start), (lengths[:-1], walk_lengths[:-1]), (learning.draw, learning.draw)
    queues = [start_queue(a, b, job.waiting) for a, b in queued if late and len(a)]
    return Block(learning, opposing, tuple(walking), tuple(rivals), tuple(queues), recording)


def carried(block: Block) -> Arrays:
    """The arrays that carry the seeds from one epoch to the next, by name. Others are scratch."""
    learning = block.learning
    records: dict[str, Any] = {
        "selection": learning.selection,
        "tree": learning.tree,
        "verdict": learning.verdict,
        "totals": block.recording.totals,
    }
    named = {
        f"{name}.{field}": value
        for name, record in records.items()
        for field, value in record._asdict().items()
    }
    named |= {"walks.rng": block.walking[0].walks.rng, "rival.rng": block.rivals[0].rng}
    nested = {
        "policy": learning.policy,
        "adversary": block.opposing,
        "queues": tuple(queue.held for queue in block.queues),
    }
    for name, state in nested.items():
        named |= {_name(name, path): leaf for path, leaf in leaves(state)}
    return {
        name: array
        for name, array in named.items()
        if isinstance(array, np.ndarray) and array.flags.writeable and array.size
    }


def by_lane(job: Job, block: Block) -> tuple[Arrays, Arrays]:
    """What is `carried`: views whose last axis is the lane, and the arrays that all lanes share.

    It serves a job that has no adversary, and whose lanes are `separable`.
    """
    axes = {_name("policy", path): axis for strategy, *path, axis in job.lane_axes if not strategy}
    axes["tree.inner"] = 0
    own, shared = {}, {}
    for name, array in carried(block).items():
        if name in axes:
            own[name] = np.moveaxis(array, axes[name], -1)
        elif name.startswith("policy."):
            shared[name] = array
        else:
            own[name] = array
    return own, shared


def _name(part: str, path: Any) -> str:
    return f"{part}.{'.'.join(map(str, path))}"
