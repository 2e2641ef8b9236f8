"""Selection by scanning every node, a row of lanes at a time so that it vectorises.

Each function here and in `trees` closes over a policy's hooks and returns a `Selector`.
"""

import enum
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words, i64, u32
from fastwalk.jit import jitable
from fastwalk.strategies.compiling import Hook


class Fault(enum.IntEnum):
    """What a kernel found wrong with a hook's result. A GPU can't raise, so kernels note it."""

    NONE = 0
    SCORE = 1
    WEIGHT = 2
    CHOICE = 3
    LENGTH = 4


BAD_SCORE, BAD_WEIGHT, BAD_CHOICE, BAD_LENGTH = (int(fault) for fault in Fault if fault)


class Choice(NamedTuple):
    rng: Words
    play: Ints  # [lane]
    level: Floats  # [lane]: the best score so far, or a running total of weights
    mark: Floats  # [lane]: where in the total weight the draw fell, or the tree's last width
    tree: NDArray[Any]  # [lane, node], or empty
    fault: Ints  # [lane]
    nodes: int
    warm_up: int


class Selector(NamedTuple):
    select: Callable[[Any, Choice, int, int, int], None]
    """(state, choice, first lane, end lane, t): write `play` for those lanes."""
    refresh: Callable[[Any, Choice, int, int], None] | None = None
    """(state, choice, v, lane): hear that a walk has visited v."""


def highest_score(hooks: Mapping[str, Hook], linear: bool, guarded: bool) -> Selector:
    """Play the highest `score`, or if `linear` the highest mean + width·spread."""
    score, mean, spread, width = (hooks[name] for name in ("score", "mean", "spread", "width"))

    @jitable
    def contest(s: Any, v: int, lane: int, t: int, w: float, best: float, leader: Any) -> Any:
        if linear:
            index = mean(s, v, lane) + w * spread(s, v, lane) if w else mean(s, v, lane)
        else:
            index = score(s, v, lane, t)
        better = index > best
        if guarded:
            better |= math.isnan(index)  # so that a NaN stays to be noticed
        return (float(index) if better else best), (u32(v) if better else leader)

    @jitable
    def select(s: Any, c: Choice, lo: int, hi: int, t: int) -> None:
        w, lanes = width(s, t), range(i64(lo), i64(hi))
        for lane in lanes:
            c.level[lane], c.play[lane] = contest(s, 0, lane, t, w, -math.inf, u32(0))
        v = u32(1)
        while v + 4 <= c.nodes:  # four at a time, to keep the leader in a register
            for lane in lanes:
                best, leader = contest(s, i64(v), lane, t, w, c.level[lane], c.play[lane])
                best, leader = contest(s, i64(v) + 1, lane, t, w, best, leader)
                best, leader = contest(s, i64(v) + 2, lane, t, w, best, leader)
                c.level[lane], c.play[lane] = contest(s, i64(v) + 3, lane, t, w, best, leader)
            v = u32(v + 4)
        for last in range(i64(v), c.nodes):
            for lane in lanes:
                best, leader = contest(s, last, lane, t, w, c.level[lane], c.play[lane])
                c.level[lane], c.play[lane] = best, leader
        if guarded:
            for lane in lanes:
                if math.isnan(c.level[lane]):
                    c.fault[lane] = BAD_SCORE

    return Selector(select)


@jitable
def moderate(total: float) -> bool:
    """Whether a total weight is far enough from underflow and overflow to need no `rescale`."""
    return (total > 1e-50) & (total < 1e50)


def weighted_draw(hooks: Mapping[str, Hook], guarded: bool) -> Selector:
    """Draw a node in proportion to its `weight`."""
    weight, rescale, drawing = hooks["weight"], hooks["rescale"], hooks["drawing"]

    @jitable
    def add_up(s: Any, c: Choice, lo: int, hi: int) -> None:
        for lane in range(i64(lo), i64(hi)):
            c.level[lane] = 0.0
        for v in range(c.nodes):
            for lane in range(i64(lo), i64(hi)):
                share = weight(s, v, lane)
                c.level[lane] += math.nan if guarded and share < 0.0 else share

    @jitable
    def climb(s: Any, v: int, lane: int, mark: float, level: float, play: Any) -> Any:
        level += weight(s, v, lane)
        return level, u32(play + u32(level <= mark))

    @jitable
    def select(s: Any, c: Choice, lo: int, hi: int, t: int) -> None:
        lanes = range(i64(lo), i64(hi))
        add_up(s, c, lo, hi)
        all_moderate = True
        for lane in lanes:
            all_moderate &= moderate(c.level[lane])
        if not all_moderate:
            for lane in lanes:
                if not moderate(c.level[lane]):
                    rescale(s, lane)
            add_up(s, c, lo, hi)
            for lane in lanes:
                if not 0.0 < c.level[lane] < math.inf:
                    c.fault[lane] = BAD_WEIGHT
        for lane in lanes:
            drawing(s, lane, c.level[lane])
        for lane in lanes:
            c.mark[lane] = rng.uniform(c.rng, lane)
        for lane in lanes:
            c.mark[lane] *= c.level[lane]
            c.level[lane], c.play[lane] = 0.0, 0
        v = u32(0)
        while v + 4 < c.nodes:
            for lane in lanes:
                level, play = climb(s, i64(v), lane, c.mark[lane], c.level[lane], c.play[lane])
                level, play = climb(s, i64(v) + 1, lane, c.mark[lane], level, play)
                level, play = climb(s, i64(v) + 2, lane, c.mark[lane], level, play)
                c.level[lane], c.play[lane] = climb(s, i64(v) + 3, lane, c.mark[lane], level, play)
            v = u32(v + 4)
        for last in range(i64(v), c.nodes - 1):
            for lane in lanes:
                c.level[lane] += weight(s, last, lane)
                c.play[lane] += u32(c.level[lane] <= c.mark[lane])

    return Selector(select)


def own_choice(hooks: Mapping[str, Hook]) -> Selector:
    """Play what `choose` returns."""
    choose = hooks["choose"]

    @jitable
    def select(s: Any, c: Choice, lo: int, hi: int, t: int) -> None:
        for lane in range(i64(lo), i64(hi)):
            v = choose(s, lane, t, c.rng)
            if 0 <= v < c.nodes and v == i64(v):
                c.play[lane] = v
            else:
                c.fault[lane] = BAD_CHOICE

    return Selector(select)
