"""Selection in O(log K) for `local` policies on large graphs.

Each lane has a binary tree laid out as a heap: the root is 1, the children of i are 2i and 2i + 1,
and node v is the leaf K + v. Leaves aren't stored, but read from the policy.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastwalk import rng
from fastwalk.arrays import i64
from fastwalk.engine.select import BAD_SCORE, BAD_WEIGHT, Choice, Selector, moderate
from fastwalk.jit import jitable, prefetch, record
from fastwalk.strategies.compiling import Hook

# The winner under a tree node, which stays the winner for as long as the width is at most `until`.
MATCH = record(centre=np.float64, spread=np.float64, until=np.float64, winner=np.int64)
SUM = record(total=np.float64)

ROUNDING = 2.0**-48  # well above the relative error of a computed index


@jitable
def fetch_path(c: Choice, v: int, lane: int) -> None:
    """Ask for all that a `refresh` will read, but for the top, which stays in the cache."""
    at = (c.nodes + v) >> 1
    while at >= 512:
        prefetch(c.tree, lane, at & ~1)
        prefetch(c.tree, lane, at | 1)
        at >>= 1


def kinetic_tree(hooks: Mapping[str, Hook]) -> Selector:
    """Play the highest mean + width·spread: exactly what a scan would, ties and rounding included.

    Every index moves with the width, so a plain tournament would go stale. Here each match knows
    the width at which its loser could catch up, and is replayed only then.
    """
    mean, spread, width = hooks["mean"], hooks["spread"], hooks["width"]

    @jitable
    def side(s: Any, c: Choice, lane: int, at: int) -> tuple[float, float, float, int]:
        if at >= c.nodes:
            v = at - c.nodes
            return float(mean(s, v, lane)), float(spread(s, v, lane)), math.inf, v
        match = c.tree[lane, at]
        return match.centre, match.spread, match.until, match.winner

    @jitable
    def replay(s: Any, c: Choice, lane: int, at: int, w: float) -> bool:
        """Decide the match `at`, and say whether its result has changed."""
        m1, s1, until1, v1 = side(s, c, lane, 2 * at)
        m2, s2, until2, v2 = side(s, c, lane, 2 * at + 1)
        index1, index2 = (m1 + w * s1, m2 + w * s2) if w else (m1, m2)
        if math.isnan(index1) or math.isnan(index2):
            c.fault[lane] = BAD_SCORE
        if index2 > index1 or (index2 == index1 and v2 < v1):
            m1, s1, v1, m2, s2 = m2, s2, v2, m1, s1
        until = min(until1, until2)
        if m1 != m2 or s1 != s2:
            lead = m1 - m2 - ROUNDING * (abs(m1) + abs(m2))
            gain = s1 - s2 - ROUNDING * (abs(s1) + abs(s2))
            if w < 0.0 or not lead + w * gain > 0.0:
                until = w  # too close to call for any other width
            elif gain < 0.0:
                until = min(until, max(w, -lead / gain))
        match = c.tree[lane, at]
        old = match.centre, match.spread, match.until, match.winner
        match.centre, match.spread, match.until, match.winner = m1, s1, until, v1
        return bool(old[0] != m1 or old[1] != s1 or old[2] != until or old[3] != v1)

    @jitable
    def select(s: Any, c: Choice, lo: int, hi: int, t: int) -> None:
        w = float(width(s, t))
        for lane in range(i64(lo), i64(hi)):
            if t == c.warm_up + 1 or not w >= c.mark[lane]:
                for at in range(c.nodes - 1, 0, -1):
                    replay(s, c, lane, at, w)
            c.mark[lane] = w
            at = 1 if c.tree[lane, 1].until < w else 0
            while at:
                if 2 * at < c.nodes and c.tree[lane, 2 * at].until < w:
                    at = 2 * at
                elif 2 * at + 1 < c.nodes and c.tree[lane, 2 * at + 1].until < w:
                    at = 2 * at + 1
                else:
                    replay(s, c, lane, at, w)
                    at >>= 1
            c.play[lane] = c.tree[lane, 1].winner

    @jitable
    def refresh(s: Any, c: Choice, v: int, lane: int) -> None:
        at = (c.nodes + v) >> 1
        while at and replay(s, c, lane, at, c.mark[lane]):
            at >>= 1

    return Selector(select, refresh)


def sum_tree(hooks: Mapping[str, Hook]) -> Selector:
    """Draw a node in proportion to its weight, by descending a tree of partial sums."""
    weight, rescale, drawing = hooks["weight"], hooks["rescale"], hooks["drawing"]

    @jitable
    def under(s: Any, c: Choice, lane: int, at: int) -> float:
        if at < c.nodes:
            return float(c.tree[lane, at].total)
        share = float(weight(s, at - c.nodes, lane))
        return math.nan if share < 0.0 else share

    @jitable
    def add(s: Any, c: Choice, lane: int, at: int) -> None:
        c.tree[lane, at].total = under(s, c, lane, 2 * at) + under(s, c, lane, 2 * at + 1)

    @jitable
    def build(s: Any, c: Choice, lane: int) -> None:
        for at in range(c.nodes - 1, 0, -1):
            add(s, c, lane, at)

    @jitable
    def select(s: Any, c: Choice, lo: int, hi: int, t: int) -> None:
        for lane in range(i64(lo), i64(hi)):
            if t == c.warm_up + 1:
                build(s, c, lane)
            if not moderate(c.tree[lane, 1].total):
                rescale(s, lane)
                build(s, c, lane)
            drawing(s, lane, c.tree[lane, 1].total)
            if not 0.0 < c.tree[lane, 1].total < math.inf:
                c.fault[lane] = BAD_WEIGHT
            mark, at = rng.uniform(c.rng, lane) * c.tree[lane, 1].total, 1
            while at < c.nodes:
                left = under(s, c, lane, 2 * at)
                right = mark >= left and under(s, c, lane, 2 * at + 1) > 0.0
                mark, at = (mark - left, 2 * at + 1) if right else (mark, 2 * at)
            c.play[lane] = at - c.nodes

    @jitable
    def refresh(s: Any, c: Choice, v: int, lane: int) -> None:
        at = (c.nodes + v) >> 1
        while at:
            add(s, c, lane, at)
            at >>= 1

    return Selector(select, refresh)
