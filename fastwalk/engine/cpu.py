"""The CPU driver: the order of an epoch, the parts that it calls, and a block under way.

The loop over epochs knows no policy, adversary or record, and so is compiled once. `link` binds a
job's parts to a block, and the loop calls each of them on all of the block's lanes in turn.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Ints, u64
from fastwalk.engine import lists, recorder, selection
from fastwalk.engine.block import Arrays, Block, by_lane, carried, start_block
from fastwalk.engine.environment import Listing, adversary_code, walk_rival, walker
from fastwalk.engine.job import Job, next_budget
from fastwalk.engine.learner import learner_code
from fastwalk.engine.lists import Lateness, arrived
from fastwalk.engine.recorder import phase_of
from fastwalk.jit import jitable
from fastwalk.jit.parts import Code, Packed, Part, call
from fastwalk.policies.ordinary import Ordinary

# The places in a clock. The loop keeps the first five, and is told the other two.
PLAYED, WALKED, PLAY_CHECKPOINT, WALK_CHECKPOINT, RUNNING, LAST, FEWEST = range(7)

UNBOUNDED = 2**62
# Narrowing a block takes about as long as this many moves, so it waits until they would be wasted.
_NARROWING_MOVES = 50_000
# Parts that are compiled for one lane are about 1.4 times as fast on it. Compiling them takes a few
# seconds, once, so only a lone seed of this many epochs gets them.
LONG_RUN = 1_000_000

# Ordinary policies take turns. Threads would only fight over the interpreter, and users' classes
# needn't be safe for them.
_python_turn = threading.RLock()


class Stages(NamedTuple):
    """Each is a list of parts, which are called with the epoch or, for checkpoints, its number."""

    lengths: Any  # The adversary sets them.
    warm_up: Any
    select: Any
    played: Any  # The recorder, the adversary and the queue hear of the plays.
    play_checkpoint: Any
    release: Any  # The queue hands over the plays whose walks are due.
    walk: Any  # This has a part for each phase, of which only one is called.
    rival: Any  # So has this, or none.
    steps: Any  # The learner sees the steps listed so far.
    learn: Any
    walked: Any  # The recorder hears of the walks.
    walk_checkpoint: Any
    stop: Any  # The last of these returns how many lanes still run.
    listed: Any = ()  # A tracer reads the steps listed so far, even those that no policy is shown.


class Loop(NamedTuple):
    stages: Stages
    clock: Ints
    checkpoints: Ints
    late: Lateness
    warm_up: int
    period: int
    horizon: int
    play_cost: int  # of selecting on all lanes, counted in moves


@jitable
def _each(parts: Any, t: int) -> int:
    """Call the parts in turn, and return what the last returns."""
    result = 0
    for i in range(len(parts)):
        result = call(parts[i], t)
    return result


@jitable
def _walks_due(late: Lateness, played: int, horizon: int) -> tuple[int, int]:
    """How many walks the learner is shown by then, and how many are taken.

    They differ only at the horizon, where late walks are still taken for the record.
    """
    shown = arrived(late, played)
    return shown, played if played == horizon else shown


def run_epochs(loop: Loop, lo: int, hi: int, budget: int) -> int:
    """Run until the LAST epoch is over, for about `budget` moves, or until only the FEWEST lanes
    are running. Returns what is left of the budget.
    """
    stages, clock = loop.stages, loop.clock
    played, walked, last = clock[PLAYED], clock[WALKED], clock[LAST]
    shown, wanted = _walks_due(loop.late, played, loop.horizon)
    while budget > 0 and (played < last or walked < wanted):
        if walked == wanted:
            clock[PLAYED] = played = played + 1
            shown, wanted = _walks_due(loop.late, played, loop.horizon)
            _each(stages.lengths, played)
            if played > loop.warm_up:
                _each(stages.select, played)
                budget -= loop.play_cost
            else:
                _each(stages.warm_up, played)
                budget -= 1
            _each(stages.played, played)
            if played == loop.checkpoints[u64(clock[PLAY_CHECKPOINT])]:
                _each(stages.play_checkpoint, clock[PLAY_CHECKPOINT])
                clock[PLAY_CHECKPOINT] += 1
        if walked < wanted:
            clock[WALKED] = walked = walked + 1
            _each(stages.release, walked)
            phase, moves = u64(phase_of(walked, loop.period, len(stages.walk))), -1
            while moves < 0:
                moves = call(stages.walk[phase], walked)
                budget -= abs(moves)
                _each(stages.listed, walked)
                if walked <= shown:
                    _each(stages.steps, walked)
            if walked <= shown:
                _each(stages.learn, walked)
            if len(stages.rival):
                call(stages.rival[phase], walked)
            _each(stages.walked, walked)
            if walked == loop.checkpoints[u64(clock[WALK_CHECKPOINT])]:
                _each(stages.walk_checkpoint, clock[WALK_CHECKPOINT])
                clock[WALK_CHECKPOINT] += 1
        if len(stages.stop) and walked == wanted:
            clock[RUNNING] = _each(stages.stop, played)
            if clock[RUNNING] <= clock[FEWEST]:
                break
    return budget


def link(job: Job, block: Block, checked: bool, alone: bool = False) -> Stages:
    """The parts for each stage of an epoch. If `checked`, the strategies' are plain Python.

    If `alone`, they are compiled for a block of one lane.
    """

    def binder(state: object, strategy: int | None = None) -> Callable[..., list[Part]]:
        """A function that binds code to `state`, and leaves out any that is None or False.

        Where the state's first field is a strategy's own, `strategy` says whose: 0 for the policy
        and 1 for the adversary.
        """
        axes = {(0, *axis[1:]) for axis in job.lane_axes if axis[0] == strategy}
        packed = Packed(state, block.lanes, axes)
        compiled = strategy is None or not (checked or (strategy == 0 and job.is_ordinary))

        def bind(code: Any) -> Part:
            code = code if isinstance(code, Code) else Code(code)
            return Part(code._replace(alone=True) if alone else code, packed, compiled=compiled)

        return lambda *codes: [bind(code) for code in codes if code]

    code, learner = learner_code(job.policy_hooks, job.tree), binder(block.learning, 0)
    lengths, played = [], []
    if job.adversary_hooks:
        own, adversary = adversary_code(job.adversary_hooks), binder(block.opposing, 1)
        lengths, played = adversary(own.set_lengths), adversary(own.played)
    record, records = binder(block.recording), recorder.parts_for(job.record)
    queues = [binder(queue) for queue in block.queues]
    walks = [
        binder(phase)(walker(Listing.of(phase.table, job.lists_visits)))[0]
        for phase in block.walking
    ]
    return Stages(
        lengths=lengths,
        warm_up=binder(block.learning.selection)(job.warm_up and selection.take_turns),
        select=learner(code.prepare, code.select),
        played=[
            *record(*records.played),
            *played,
            *learner(job.recalls_draws and code.note_draw),
            *(part for queue in queues for part in queue(lists.hold)),
        ],
        play_checkpoint=record(*records.play_checkpoint),
        release=[
            *(part for queue in queues for part in queue(lists.release)),
            *learner(job.recalls_draws and code.recall_draw),
        ],
        walk=walks,
        rival=[binder(rival)(walk_rival)[0] for rival in block.rivals if records.needs_rival],
        steps=learner(_show_steps if job.is_ordinary else code.see_steps),
        learn=learner(code.learn),
        walked=record(*records.walked),
        walk_checkpoint=record(*records.walk_checkpoint),
        stop=[*learner(code.judge), *record(code.judge and recorder.record_stops)],
    )


def _show_steps(state: selection.Learning, lo: int, hi: int, t: int) -> int:
    """Show the steps to an ordinary Python policy."""
    for lane, source, target, length in state.steps.read():
        Ordinary.transition(state.policy, source, target, lane, length)
    return 0


class Driver:
    """A block under way."""

    def __init__(self, job: Job, seeds: range) -> None:
        self.job, self.seeds, self.block = job, seeds, start_block(job, seeds)
        skipped = np.count_nonzero(job.checkpoint_epochs == 0)
        self.clock = np.array([0, 0, skipped, skipped, len(seeds), 0, 0], np.int64)
        self._budget = 100 if job.checked or job.is_ordinary else 100_000
        self._loop: Part | None = None

    @property
    def lanes(self) -> int:
        return self.block.lanes

    @property
    def epochs_done(self) -> int:
        """Summed over its seeds. One that has stopped counts as having done them all."""
        running = int(self.clock[RUNNING])
        return running * int(self.clock[WALKED]) + (len(self.seeds) - running) * self.job.epochs

    @property
    def epoch(self) -> int:
        """The last that was begun."""
        return int(self.clock[PLAYED])

    @property
    def faults(self) -> np.ndarray:
        """What kernels have found wrong on each lane."""
        return self.block.learning.selection.fault

    def use(self, stages: Stages) -> None:
        """Run these parts from now on. The loop is compiled if they all are."""
        job, lanes = self.job, self.block.lanes
        self._stages = stages  # The compiled loop holds only their addresses, so keep them alive.
        compiled = all(part.link for parts in stages for part in parts)
        if compiled:
            stages = Stages(*map(_links, stages))
        scanned = job.channel_count + (0 if job.tree else job.nodes)
        state = Loop(
            stages=stages,
            clock=self.clock,
            checkpoints=job.checkpoint_epochs,
            late=job.lateness,
            warm_up=job.warm_up,
            period=job.experiment.phase_epochs,
            horizon=job.epochs,
            play_cost=1 + lanes * scanned // 8,
        )
        self._loop = Part(Code(run_epochs), Packed(state, lanes), compiled=compiled)

    def run(self, last: int, budget: int = UNBOUNDED, fewest: int = -1) -> int:
        """Call `run_epochs`, and return what is left of the `budget`."""
        if self._loop is None:
            self.use(link(self.job, self.block, self.job.checked))
        assert self._loop is not None
        self.clock[LAST], self.clock[FEWEST] = last, fewest
        turn = _python_turn if self.job.is_ordinary else contextlib.nullcontext()
        with turn, np.errstate(over="ignore"):  # Random streams wrap by design.
            return self._loop.run(budget)

    def run_briefly(self, last: int, fewest: int = -1) -> bool:
        """Run toward the epoch `last` for a moment. False if that was too short."""
        if self._loop is None:  # Link first, so that compiling isn't timed.
            self.use(link(self.job, self.block, self.job.checked, self._is_long_and_alone()))
        began = time.perf_counter()
        if self.run(last, self._budget, fewest) > 0:
            return True
        self._budget = next_budget(self._budget, time.perf_counter() - began)
        return False

    def advance(self) -> None:
        """Run for a moment. Once half of the seeds have stopped, drop their lanes."""
        fewest = self.lanes // 2 if self.job.separable else 0
        if self.clock[RUNNING] > fewest:
            self.run_briefly(self.job.epochs, fewest)
        else:
            # The rest may soon stop too, and then there is nothing to save.
            self.run(self.job.epochs, _NARROWING_MOVES, 0)
            self._narrow()

    def rows(self, name: str) -> np.ndarray:
        """The rows of one quantity, as far as they are written."""
        rows: np.ndarray = getattr(self.block.recording.rows, name)
        return rows

    def arrays(self) -> Arrays:
        """All that it takes to go on from here, but for the rows of results."""
        return carried(self.block) | {"clock": self.clock}

    def resize(self, state: Arrays) -> None:
        """Make room for `arrays` that were saved when fewer lanes were left."""
        if (lanes := len(state["totals.row"])) != self.lanes:
            self._restart(lanes)

    def _restart(self, lanes: int) -> None:
        """Take a new block of so many lanes, which records into the same rows."""
        rows = self.block.recording.rows
        self.block, self._loop = start_block(self.job, self.seeds[:lanes], rows), None

    def _is_long_and_alone(self) -> bool:
        """Whether it pays to compile parts for one lane."""
        job = self.job
        # A rule or a split lane may end long before the horizon. Each edit of a plug-in recompiles.
        if "stop" in job.policy_hooks or job.experiment.split or job.has_plugin:
            return False
        return len(self.seeds) == 1 and job.epochs >= LONG_RUN

    def _narrow(self) -> None:
        """Drop the lanes of seeds that have stopped."""
        running = np.flatnonzero(self.block.learning.verdict.node < 0)
        if self.epochs_done == len(self.seeds) * self.job.epochs or self.faults.any():
            return
        own, shared = by_lane(self.job, self.block)
        self._restart(len(running))
        new_own, new_shared = by_lane(self.job, self.block)
        for name, array in own.items():
            new_own[name][...] = array[..., running]
        for name, array in shared.items():
            new_shared[name][...] = array


def _links(parts: Sequence[Part]) -> np.ndarray:
    return np.array([part.link for part in parts], np.int64)
