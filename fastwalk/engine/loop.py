"""The order of an epoch. This loop knows no policy, adversary or record, and is compiled once."""

from typing import Any, NamedTuple

from fastwalk.arrays import Ints, u64
from fastwalk.engine.lists import Lateness, arrived
from fastwalk.engine.recorder import phase_of
from fastwalk.jit import jitable
from fastwalk.jit.parts import call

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
