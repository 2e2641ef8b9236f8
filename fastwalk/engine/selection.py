"""The learner's state, and the ways to select a node.

Each way closes over a policy's hooks, and returns the part that writes `play`. A *scan* looks at
every node, a row of lanes at a time, so that it vectorises. Large graphs have `trees` instead.
"""

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fastwalk import rng
from fastwalk.arrays import Flags, Floats, Ints, Words, i64, u32
from fastwalk.engine.lists import FirstVisits, Steps
from fastwalk.jit import jitable
from fastwalk.strategies.compiling import Hooks


class Fault(enum.IntEnum):
    """What a kernel found wrong with a hook's result. A GPU can't raise, so kernels note it."""

    NONE = 0
    SCORE = 1
    WEIGHT = 2
    CHOICE = 3
    LENGTH = 4
    RECOMMENDATION = 5


BAD_SCORE, BAD_WEIGHT, BAD_CHOICE, BAD_LENGTH, BAD_RECOMMENDATION = map(int, list(Fault)[1:])


class Selection(NamedTuple):
    """What selecting keeps. Each array has an entry for each lane."""

    rng: Words
    play: Ints
    best: Floats  # the highest score so far in a scan
    total: Floats  # the sum of the weights at the last draw, or 0 before the first
    point: Floats  # where in that sum the draw fell
    passed: Floats  # the weights that a scan has passed on its way there
    fault: Ints
    nodes: int


class Tree(NamedTuple):
    inner: Floats  # [lane, row, place]: its matches or sums, or nothing where a scan selects
    built: Flags  # [lane]
    width: Floats  # [lane]: at the last selection
    nodes: int
    levels: Words  # the place at which each level of a tournament starts, and the end of the last
    shift: int  # A match has 2^shift players.


class Verdict(NamedTuple):
    """What a rule that stops has said."""

    node: Ints  # [lane]: the node that it recommends, or −1 while it runs
    epoch: Ints  # [lane]: when it stopped, or 0 if it ran out of epochs
    first: int  # the first epoch at which it is asked
    last: int


class Learning(NamedTuple):
    """The state of a learner's parts."""

    policy: Any  # its own state
    selection: Selection
    tree: Tree
    draw: Floats  # [node + 1, lane]: a draw's weights, or just the played node's, and their total
    drawn: Ints  # [lane]: the node that the draw picked
    visits: FirstVisits
    steps: Steps
    estimates: Floats  # [entry of the first visits]
    verdict: Verdict


Select = Callable[[Learning, int, int, int], int]


def take_turns(c: Selection, lo: int, hi: int, t: int) -> int:
    """The warm-up, which plays each node in turn."""
    node = (t - 1) % c.nodes
    for lane in range(i64(lo), i64(hi)):
        c.play[lane] = node
    return 0


def highest_score(hooks: Hooks) -> Select:
    """Play the highest `score`, or else the highest mean + width·spread."""
    score, mean, spread, width = (hooks[name] for name in ("score", "mean", "spread", "width"))
    linear = hooks.owner.selection() == "mean"
    is_plugin, widening = hooks.is_plugin, linear and "width" in hooks

    @jitable
    def contest(s: Any, v: int, lane: int, t: int, w: float, best: float, leader: Any) -> Any:
        if widening:
            index = mean(s, v, lane) + w * spread(s, v, lane) if w else mean(s, v, lane)
        elif linear:
            index = mean(s, v, lane)
        else:
            index = score(s, v, lane, t)
        better = index > best
        if is_plugin:
            better |= math.isnan(index)  # A NaN stays in the lead, so that it is noticed.
        return (float(index) if better else best), (u32(v) if better else leader)

    def select(state: Learning, lo: int, hi: int, t: int) -> int:
        s, c, lanes = state.policy, state.selection, range(i64(lo), i64(hi))
        w = width(s, t) if widening else 0.0
        for lane in lanes:
            c.best[lane], c.play[lane] = contest(s, 0, lane, t, w, -math.inf, u32(0))
        v = u32(1)
        while v + 4 <= c.nodes:  # Four at a time keep the leader in a register.
            for lane in lanes:
                best, leader = contest(s, i64(v), lane, t, w, c.best[lane], c.play[lane])
                best, leader = contest(s, i64(v) + 1, lane, t, w, best, leader)
                best, leader = contest(s, i64(v) + 2, lane, t, w, best, leader)
                c.best[lane], c.play[lane] = contest(s, i64(v) + 3, lane, t, w, best, leader)
            v = u32(v + 4)
        for last in range(i64(v), c.nodes):
            for lane in lanes:
                c.best[lane], c.play[lane] = contest(
                    s, last, lane, t, w, c.best[lane], c.play[lane]
                )
        if is_plugin:
            for lane in lanes:
                if math.isnan(c.best[lane]):
                    c.fault[lane] = BAD_SCORE
        return 0

    return select


@jitable
def moderate(total: float) -> bool:
    """Whether a total weight is far enough from underflow and overflow to need no `rescale`."""
    return (total > 1e-50) & (total < 1e50)


def weighted_draw(hooks: Hooks) -> Select:
    """Draw a node in proportion to its `weight`."""
    weight, rescale, drawing = hooks["weight"], hooks["rescale"], hooks["drawing"]
    is_plugin = hooks.is_plugin

    @jitable
    def share(s: Any, v: int, lane: int) -> float:
        own: float = weight(s, v, lane)
        return math.nan if is_plugin and own < 0.0 else own

    @jitable
    def add_up(s: Any, totals: Floats, nodes: int, lo: int, hi: int) -> None:
        for lane in range(i64(lo), i64(hi)):
            totals[lane] = 0.0
        v = u32(0)
        while v + 4 <= nodes:
            for lane in range(i64(lo), i64(hi)):
                total = totals[lane] + share(s, i64(v), lane) + share(s, i64(v) + 1, lane)
                totals[lane] = total + share(s, i64(v) + 2, lane) + share(s, i64(v) + 3, lane)
            v = u32(v + 4)
        for last in range(i64(v), nodes):
            for lane in range(i64(lo), i64(hi)):
                totals[lane] += share(s, last, lane)

    @jitable
    def climb(s: Any, v: int, lane: int, point: float, passed: float, play: Any) -> Any:
        passed += weight(s, v, lane)
        return passed, u32(play + u32(passed <= point))

    def select(state: Learning, lo: int, hi: int, t: int) -> int:
        s, c, lanes = state.policy, state.selection, range(i64(lo), i64(hi))
        add_up(s, c.total, c.nodes, lo, hi)
        all_moderate = True
        for lane in lanes:
            all_moderate &= moderate(c.total[lane])
        if not all_moderate:
            for lane in lanes:
                if not moderate(c.total[lane]):
                    rescale(s, lane)
            add_up(s, c.total, c.nodes, lo, hi)
            for lane in lanes:
                if not 0.0 < c.total[lane] < math.inf:
                    c.fault[lane] = BAD_WEIGHT
        for lane in lanes:
            drawing(s, lane, c.total[lane])
        for lane in lanes:
            c.point[lane] = rng.uniform(c.rng, lane)
        for lane in lanes:
            c.point[lane] *= c.total[lane]
            c.passed[lane], c.play[lane] = 0.0, 0
        v = u32(0)
        while v + 4 < c.nodes:
            for lane in lanes:
                point = c.point[lane]
                passed, play = climb(s, i64(v), lane, point, c.passed[lane], c.play[lane])
                passed, play = climb(s, i64(v) + 1, lane, point, passed, play)
                passed, play = climb(s, i64(v) + 2, lane, point, passed, play)
                c.passed[lane], c.play[lane] = climb(s, i64(v) + 3, lane, point, passed, play)
            v = u32(v + 4)
        for last in range(i64(v), c.nodes - 1):
            for lane in lanes:
                c.passed[lane] += weight(s, last, lane)
                c.play[lane] += u32(c.passed[lane] <= c.point[lane])
        return 0

    return select


@jitable
def is_node(v: float, nodes: int) -> bool:
    """Whether a number that a hook returned is a node. A plug-in's may return any."""
    return 0 <= v < nodes and v == i64(v)


def own_choice(hooks: Hooks) -> Select:
    """Play what `choose` returns."""
    choose = hooks["choose"]

    def select(state: Learning, lo: int, hi: int, t: int) -> int:
        c = state.selection
        for lane in range(i64(lo), i64(hi)):
            v = choose(state.policy, lane, t, c.rng)
            if is_node(v, c.nodes):
                c.play[lane] = v
            else:
                c.fault[lane] = BAD_CHOICE
        return 0

    return select
