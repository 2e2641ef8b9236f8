"""Trees, which select in O(log K) for `local` policies on large graphs. Each lane has its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, i64, u64, zeros
from fastwalk.engine.selection import BAD_SCORE, BAD_WEIGHT, Learning, Select, Tree, moderate
from fastwalk.graphs.graph import read_only
from fastwalk.jit import either, higher, jitable, lower, prefetch
from fastwalk.policies.base import Policy
from fastwalk.strategies.compiling import Hooks

# From so many nodes on, a tree is quicker than a scan. A tree of weights draws other nodes than a
# scan does, so its threshold is part of a seed's numbers.
TREE_NODES = {"mean": 512, "weight": 1024}

# The rows of a tournament. A match has the mean and the spread of its winner, who is known by its
# place one level down, and stays the winner for as long as the width is at most UNTIL.
MEAN, SPREAD, UNTIL, WINNER = range(4)
MOST_PLAYERS = 32  # in a match
ROUNDING = 2.0**-48  # well above the relative error of a computed index


TreeCode = tuple[Select, Callable[..., None], Callable[..., None]]
"""`select`; `fetch`, which prefetches for a visited node; and `refresh`, which takes it in."""


def uses_tree(policy: Policy[Any], nodes: int) -> bool:
    """Whether a tree selects for this policy on so many nodes, in place of a scan."""
    return policy.local and nodes >= TREE_NODES.get(policy.selection(), math.inf)


def start_tree(policy: Policy[Any], nodes: int, lanes: int, wanted: bool) -> Tree:
    """Trees that the first selection will build. Unless they are `wanted`, they take no room."""
    rounds = max(math.ceil(math.log2(nodes) / math.log2(MOST_PLAYERS)), 1)
    shift = math.ceil(math.log2(nodes) / rounds)
    sizes = [math.ceil(nodes / 2 ** (shift * level)) for level in range(rounds + 1)]
    levels = read_only(np.cumsum([0, *sizes], dtype=np.uint64))
    rows, places = (1, nodes) if policy.selection() == "weight" else (4, sum(sizes))
    inner = zeros((lanes, rows, places * wanted))
    return Tree(inner, zeros(lanes, bool), zeros(lanes), nodes, levels, u64(shift))


@jitable
def _lead_lasts(m1: float, s1: float, m2: float, s2: float, w: float) -> float:
    """How far the width can grow with m1 + w·s1 surely ahead of m2 + w·s2, rounding included."""
    lead = (m1 - ROUNDING * abs(m1)) - (m2 + ROUNDING * abs(m2))
    closing = (s2 + ROUNDING * abs(s2)) - (s1 - ROUNDING * abs(s1))
    margin = either((m1 == m2) & (s1 == s2), 1e100, lead - w * closing)  # Equals never part.
    return float(either(margin > 0.0, margin, 0.0) / either(closing > 1e-200, closing, 1e-200))


@jitable
def _players(tree: Tree, level: int, i: u64) -> range:
    """The places that meet in match i of a level."""
    first = tree.levels[u64(level - 1)] + (i << tree.shift)
    return range(first, min(first + (u64(1) << tree.shift), tree.levels[u64(level)]))


def tournament(hooks: Hooks) -> TreeCode:
    """Play the highest mean + width·spread: exactly what a scan would, ties and rounding included.

    Level 0 has a copy of each node's mean and spread. Each further level has a match for every
    2^shift places of the one below, up to the final. Wide matches are played in vectors.

    Every index moves with the width, so results would go stale. Each match therefore knows the
    width at which a loser, there or below, could catch up, and is played anew only then.
    """
    mean, spread, width = hooks["mean"], hooks["spread"], hooks["width"]
    is_plugin, widening = hooks.is_plugin, "width" in hooks

    @jitable
    def index(own: Floats, at: u64, w: float) -> float:
        return float(own[MEAN, at] + w * own[SPREAD, at] if widening and w else own[MEAN, at])

    @jitable
    def play(tree: Tree, lane: int, level: int, i: u64, fault: Ints) -> None:
        """Decide match i of a level."""
        own, w, players = tree.inner[lane], tree.width[lane], _players(tree, level, i)
        top, best = -math.inf, players.stop - u64(1)
        for at in players:
            top = higher(top, index(own, at, w))
        for at in players:
            best = min(best, either(index(own, at, w) == top, at, players.stop))
        m, s, match = own[MEAN, best], own[SPREAD, best], tree.levels[u64(level)] + i
        until = math.inf
        if widening:
            for at in players:
                until = lower(until, _lead_lasts(m, s, own[MEAN, at], own[SPREAD, at], w))
            until = w + until if w >= 0.0 else w
            if level > 1:
                for at in players:
                    until = lower(until, own[UNTIL, at])
        if is_plugin:
            for at in players:
                if math.isnan(index(own, at, w)):
                    fault[lane] = BAD_SCORE
        own[MEAN, match], own[SPREAD, match] = m, s
        own[UNTIL, match], own[WINNER, match] = until, i64(best)

    @jitable
    def build(s: Any, tree: Tree, lane: int, fault: Ints) -> None:
        own = tree.inner[lane]
        for v in range(tree.nodes):
            own[MEAN, v], own[SPREAD, v] = mean(s, v, lane), spread(s, v, lane)
        for level in range(1, len(tree.levels) - 1):
            for i in range(tree.levels[level + 1] - tree.levels[level]):
                play(tree, lane, level, i, fault)

    @jitable
    def replay_stale(tree: Tree, lane: int, fault: Ints) -> None:
        """Play anew each match that may not hold at the present width, after those below it."""
        until, w = tree.inner[lane, UNTIL], tree.width[lane]
        level, i = len(tree.levels) - 2, u64(0)
        while until[-1] < w:
            players = _players(tree, level, i)
            stale = players.stop
            if level > 1:
                for at in players:
                    stale = min(stale, either(until[at] < w, at, players.stop))
            if stale < players.stop:
                level, i = level - 1, stale - tree.levels[level - 1]
            else:
                play(tree, lane, level, i, fault)
                level, i = level + 1, i >> tree.shift

    def select(state: Learning, lo: int, hi: int, t: int) -> int:
        tree, c, w = state.tree, state.selection, float(width(state.policy, t))
        for lane in range(i64(lo), i64(hi)):
            holds = tree.built[lane] and w >= tree.width[lane]
            tree.built[lane], tree.width[lane] = True, w
            if not holds:
                build(state.policy, tree, lane, c.fault)
            replay_stale(tree, lane, c.fault)
            at = tree.inner.shape[2] - 1
            for _ in range(len(tree.levels) - 2):
                at = i64(tree.inner[lane, WINNER, u64(at)])
            c.play[lane] = at
        return 0

    @jitable
    def fetch(tree: Tree, v: int, lane: int) -> None:
        for row in MEAN, SPREAD:
            prefetch(tree.inner, lane, row, v)
        for row in MEAN, SPREAD, UNTIL, WINNER:
            prefetch(tree.inner, lane, row, tree.levels[1] + (u64(v) >> tree.shift))

    @jitable
    def refresh(s: Any, tree: Tree, fault: Ints, v: int, lane: int) -> None:
        own, w, i = tree.inner[lane], tree.width[lane], u64(v)
        own[MEAN, i], own[SPREAD, i] = mean(s, v, lane), spread(s, v, lane)
        for level in range(1, len(tree.levels) - 1):
            at, i = tree.levels[u64(level - 1)] + i, i >> tree.shift
            match = tree.levels[u64(level)] + i
            ours, top, winner = index(own, at, w), index(own, match, w), own[WINNER, match]
            loses = (ours < top) | ((ours == top) & (i64(at) > winner))
            if (i64(at) == winner) | (not loses):
                play(tree, lane, level, i, fault)
                continue
            # A loser who still loses can only shorten the winner's lead. Most visits end here.
            if not widening:
                return
            m1, s1 = own[MEAN, match], own[SPREAD, match]
            lasts = _lead_lasts(m1, s1, own[MEAN, at], own[SPREAD, at], w)
            until = min(w + lasts, own[UNTIL, at] if level > 1 else math.inf)
            if until >= own[UNTIL, match]:
                return
            own[UNTIL, match] = until

    return select, fetch, refresh


def sum_tree(hooks: Hooks) -> TreeCode:
    """Draw a node in proportion to its weight, by descending a tree of partial sums.

    It is a heap: the root is 1, i has the children 2i and 2i + 1, and node v is the leaf K + v.
    Leaves are read from the policy's state.
    """
    weight, rescale, drawing = hooks["weight"], hooks["rescale"], hooks["drawing"]

    @jitable
    def under(s: Any, tree: Tree, lane: int, at: int) -> float:
        if at < tree.nodes:
            return float(tree.inner[lane, 0, at])
        share = float(weight(s, at - tree.nodes, lane))
        return math.nan if share < 0.0 else share

    @jitable
    def add(s: Any, tree: Tree, lane: int, at: int) -> None:
        tree.inner[lane, 0, at] = under(s, tree, lane, 2 * at) + under(s, tree, lane, 2 * at + 1)

    @jitable
    def build(s: Any, tree: Tree, lane: int) -> None:
        for at in range(tree.nodes - 1, 0, -1):
            add(s, tree, lane, at)

    def select(state: Learning, lo: int, hi: int, t: int) -> int:
        s, tree, c = state.policy, state.tree, state.selection
        for lane in range(i64(lo), i64(hi)):
            if not tree.built[lane]:
                build(s, tree, lane)
                tree.built[lane] = True
            if not moderate(tree.inner[lane, 0, 1]):
                rescale(s, lane)
                build(s, tree, lane)
            c.total[lane] = total = tree.inner[lane, 0, 1]
            drawing(s, lane, total)
            if not 0.0 < total < math.inf:
                c.fault[lane] = BAD_WEIGHT
            point, at = rng.uniform(c.rng, lane) * total, 1
            while at < tree.nodes:
                left = under(s, tree, lane, 2 * at)
                right = point >= left and under(s, tree, lane, 2 * at + 1) > 0.0
                point, at = (point - left, 2 * at + 1) if right else (point, 2 * at)
            c.play[lane] = at - tree.nodes
        return 0

    @jitable
    def refresh(s: Any, tree: Tree, fault: Ints, v: int, lane: int) -> None:
        at = (tree.nodes + v) >> 1
        while at:
            add(s, tree, lane, at)
            at >>= 1

    @jitable
    def fetch(tree: Tree, v: int, lane: int) -> None:
        at = (tree.nodes + v) >> 1
        while at >= 512:  # The top stays in the cache.
            prefetch(tree.inner, lane, 0, at)
            at >>= 1

    return select, fetch, refresh
