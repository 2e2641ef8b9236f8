"""The CPU driver: it links a block's parts, and runs all of its lanes in lockstep."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Ints, u64
from fastwalk.engine import environment, lists, recorder, selection
from fastwalk.engine.block import Arrays, Block, carried, copy_lanes, start_block
from fastwalk.engine.environment import adversary_code
from fastwalk.engine.job import Job, next_budget, width
from fastwalk.engine.learner import learner_code
from fastwalk.engine.lists import Lateness, arrived
from fastwalk.engine.recorder import phase_of
from fastwalk.jit import jitable
from fastwalk.jit.parts import Code, Packed, Part, call
from fastwalk.policies.ordinary import Ordinary

# The order of an epoch. This loop knows no policy, adversary or record, and is compiled once.

# The places in a clock. The loop keeps the first five, and is told the other two.
PLAYED, WALKED, PLAY_CHECKPOINT, WALK_CHECKPOINT, RUNNING, LAST, FEWEST = range(7)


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


UNBOUNDED = 2**62
# Narrowing a block takes about as long as this many moves, so it waits until they would be wasted.
_NARROWING_MOVES = 50_000
# Parts that are compiled for one lane are about 1.4 times as fast on it. Compiling them takes a few
# seconds, once, so only a lone seed of this many epochs gets them.
LONG_RUN = 1_000_000

# Ordinary policies take turns. Threads would only fight over the interpreter, and users' classes
# needn't be safe for them.
_python_turn = threading.RLock()


def link(job: Job, block: Block, checked: bool, alone: bool = False) -> Stages:
    """The parts for each stage of an epoch. If `checked`, the strategies' are plain Python.

    If `alone`, they are compiled for a block of one lane.
    """

    def binder(state: object, strategy: int | None = None) -> Callable[..., list[Part]]:
        """`strategy` is 0 for the policy and 1 for the adversary, whose state comes first."""
        axes = {(0, *axis[1:]) for axis in job.lane_axes if axis[0] == strategy}
        packed = Packed(state, block.lanes, axes)
        compiled = strategy is None or not (checked or (strategy == 0 and job.is_ordinary))

        def bind(code: Any) -> Part:
            code = code if isinstance(code, Code) else Code(code)
            return Part(code._replace(alone=True) if alone else code, packed, compiled=compiled)

        return lambda *codes: [bind(code) for code in codes if code]

    def wanted(function: object, *names: str) -> object:
        return function if set(names) & set(job.record) else None

    code, learner = learner_code(job.policy_hooks, job.tree), binder(block.learning, 0)
    lengths, played = [], []
    if job.adversary_hooks:
        own, adversary = adversary_code(job.adversary_hooks), binder(block.opposing, 1)
        lengths, played = adversary(own.set_lengths), adversary(own.played)
    record, queues = binder(block.recording), [binder(queue) for queue in block.queues]
    walkers = [
        environment.walker(environment.Listing.of(table, job.lists_visits)) for table in job.tables
    ]
    rivals = block.rivals if "realised" in job.record else ()
    return Stages(
        lengths=lengths,
        warm_up=binder(block.learning.selection)(job.warm_up and selection.take_turns),
        select=learner(code.prepare, code.select),
        played=[
            *record(recorder.record_regret, wanted(recorder.record_plays, "plays")),
            *record(wanted(recorder.record_dynamic, "dynamic", "best")),
            *played,
            *learner(job.recalls_draws and code.note_draw),
            *(part for queue in queues for part in queue(lists.hold)),
        ],
        play_checkpoint=record(recorder.checkpoint_plays),
        release=[
            *(part for queue in queues for part in queue(lists.release)),
            *learner(job.recalls_draws and code.recall_draw),
        ],
        walk=[binder(phase)(own)[0] for phase, own in zip(block.walking, walkers, strict=True)],
        rival=[binder(rival)(environment.walk_rival)[0] for rival in rivals],
        steps=learner(_show_steps if job.is_ordinary else code.see_steps),
        learn=learner(code.learn),
        walked=record(
            wanted(recorder.record_reward, "reward", "realised"),
            wanted(recorder.record_covers, "covers"),
        ),
        walk_checkpoint=record(wanted(recorder.checkpoint_walks, "reward", "realised")),
        stop=[*learner(code.judge), *record(code.judge and recorder.record_stops)],
    )


def _show_steps(state: selection.Learning, lo: int, hi: int, t: int) -> int:
    for lane, source, target, length in state.steps.read():
        Ordinary.transition(state.policy, source, target, lane, length)
    return 0


class Driver:
    """A block under way."""

    def __init__(self, job: Job, seeds: range) -> None:
        self.job, self.seeds, self.block = job, seeds, start_block(job, seeds)
        skipped = np.count_nonzero(job.checkpoint_epochs == 0)
        self.clock = np.array([0, 0, skipped, skipped, len(seeds), 0, 0], np.int64)
        self._budget, self._can_narrow = 100 if job.checked or job.is_ordinary else 100_000, True
        self._loop: Part | None = None

    @staticmethod
    def width(job: Job) -> int:
        return width(job, 1)

    @property
    def epochs_done(self) -> int:
        """Summed over its seeds. One that has stopped counts as having done them all."""
        running = int(self.clock[RUNNING])
        return running * int(self.clock[WALKED]) + (len(self.seeds) - running) * self.job.epochs

    @property
    def epoch(self) -> int:
        """The last that was begun."""
        return int(self.clock[PLAYED])

    def use(self, stages: Stages) -> None:
        """Run these parts from now on. The loop is compiled if they all are."""
        job, lanes = self.job, self.block.lanes
        self._stages = stages  # The compiled loop holds only their addresses, so keep them alive.
        compiled = all(part.link for parts in stages for part in parts)
        if compiled:
            stages = Stages(*map(_links, stages))
        scanned = job.channel_count + (0 if job.tree else job.nodes)
        state = Loop(
            *(stages, self.clock, job.checkpoint_epochs, job.lateness, job.warm_up),
            *(job.experiment.phase_epochs, job.epochs, 1 + lanes * scanned // 8),
        )
        self._loop = Part(Code(run_epochs), Packed(state, lanes), compiled=compiled)

    def run(self, last: int, budget: int = UNBOUNDED, fewest: int = -1) -> int:
        """Run the loop once: see `loop.run_epochs`."""
        if self._loop is None:
            self.use(link(self.job, self.block, self.job.checked))
        assert self._loop is not None
        self.clock[LAST], self.clock[FEWEST] = last, fewest
        turn = _python_turn if self.job.is_ordinary else contextlib.nullcontext()
        with turn, np.errstate(over="ignore"):  # Random streams wrap by design.
            return self._loop.run(budget)

    def advance(self) -> None:
        """Run for a moment."""
        lanes, running = self.block.lanes, int(self.clock[RUNNING])
        if self._can_narrow and running <= lanes // 2:
            # Half the lanes have stopped. The rest may soon, and then there is nothing to save.
            self.run(self.job.epochs, _NARROWING_MOVES, 0)
            self._narrow()
            return
        if self._loop is None:  # Link first, so that compiling isn't timed.
            self.use(link(self.job, self.block, self.job.checked, self._is_long_and_alone()))
        began, fewest = time.perf_counter(), lanes // 2 if self._can_narrow else 0
        if self.run(self.job.epochs, self._budget, fewest) <= 0:
            self._budget = next_budget(self._budget, time.perf_counter() - began)

    def rows(self, name: str) -> np.ndarray:
        """Of one quantity, as far as they are written."""
        rows: np.ndarray = getattr(self.block.recording.rows, name)
        return rows

    def arrays(self) -> Arrays:
        """All that it takes to go on from here, but for the rows of results."""
        return carried(self.block) | {"clock": self.clock}

    def resize(self, lanes: int) -> None:
        """Make room for `arrays` that were saved when only so many lanes were left."""
        if lanes != self.block.lanes:
            rows = self.block.recording.rows
            self.block, self._loop = start_block(self.job, self.seeds[:lanes], rows), None

    def _is_long_and_alone(self) -> bool:
        """A rule may stop long before its horizon, and a plug-in is compiled anew at each edit."""
        job, stops = self.job, "stop" in self.job.policy_hooks
        return len(self.seeds) == 1 and job.epochs >= LONG_RUN and not (stops or job.has_plugin)

    def _narrow(self) -> None:
        """Drop the lanes of seeds that have stopped."""
        running = np.flatnonzero(self.block.learning.verdict.node < 0)
        if self.epochs_done == len(self.seeds) * self.job.epochs or self.faults.any():
            return
        block = start_block(self.job, self.seeds[: len(running)], self.block.recording.rows)
        if copy_lanes(self.block, block, running):
            self.block, self._loop = block, None
        else:
            self._can_narrow = False

    @property
    def faults(self) -> np.ndarray:
        return self.block.learning.selection.fault


def _links(parts: Sequence[Part]) -> np.ndarray:
    return np.array([part.link for part in parts], np.int64)
