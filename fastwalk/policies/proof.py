"""The test with a proof: bets that a rival is no more than ε better than the leader.

docs/identify.md has the proof. Here lengths are in units of R, the rule's `remaining`.

A *stretch* is a piece of a walk from one of the two nodes, up to the exit or to either of them. If
the leader's value were m and the rival's m + ε, a stretch would give a sample x of its node's
value: its length, plus the value of where it ends. A bet with the stake λ multiplies its wealth by

    1 + λ·(x − m)        for each stretch of the leader's (an *up* bet), or by
    1 + λ·(m + ε − y)    for each of the rival's (a *down* bet),

where y is x, or c + 1 for a stretch longer than the bet's cap c. The rival is beaten once the mean
wealth of the up bets, times that of the down bets, passes a threshold at every m from 0 to 1 − ε.

Two shortcuts only lower that product, since a bet's log wealth is concave in lengths and in m:
each length is split between the ends of its bin, and between two values of m the chord is used.
"""

import math
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.jit import jitable

# The ends of the bins: 0, and four to an octave from 1/256 to 32.
ENDS = np.append(0.0, 2.0 ** (np.arange(-32, 21) / 4))

# Any bets that are fixed in advance keep the proof. These put most weight where gaps usually lie.
UP_STAKES = 2.0 ** np.arange(-8, 7)
CAPS = 2.0 ** np.array([5, 5, 5, 4, 3, 3, 2, 2, 1, 1, 0, -1, -2, -3, -5])
DOWN_STAKES = np.append(2.0 ** np.arange(-8, -3), [0.09, 0.125, 0.18, 0.23, 0.32])
DOWN_STAKES = np.append(DOWN_STAKES, 0.98 / (CAPS[10:] + 1))
CAP_ENDS = np.searchsorted(ENDS, CAPS)
_WEIGHTS = np.array(
    [
        [1, 1, 2, 4, 8, 14, 18, 18, 12, 8, 4, 2, 1, 1, 1],
        [1, 1, 2, 4, 6, 6, 8, 8, 8, 8, 8, 6, 4, 4, 6],
    ]
)
LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum(axis=1, keepdims=True))

UP, DOWN = 0, 1
EXITED, RETURNED, CROSSED = 0, 1, 2  # A stretch ends at the exit, its own node or the other.
FROM_BELOW, FROM_ABOVE = 0, 1
RUINED = -1e30  # the log wealth of an up bet that could lose more than all, which counts for 0
TOLERANCE = 0.01  # of the least log wealth
LEAST_GAIN = 0.2  # Plans take each side's bets to have gained this much more than they have.


class Proof(NamedTuple):
    """Each array's first axis is the lane. Under the asymptotic test they are all empty."""

    # [lane, node, other node, ending, end of a bin, from below or above]: the stretches, by length.
    # Where stretches aren't kept for each pair, there is one "other node", and none crosses to it.
    stretches: Floats
    began: Floats  # [lane, node, other node]: how far into the walk an open stretch began, or −1
    elapsed: Floats  # [lane, 1]: the length of the walk so far
    beaten_by: Ints  # [lane, node]: the last leader that has beaten it, or −1
    # [lane, rival, up or down]: 1 over the progress against it is about the sum of these, each
    # over the plays of its own side's node.
    need: Floats
    wealth: Floats  # [lane, low or high m, up or down, bet]: room for logarithms
    scale: float  # turns the hooks' lengths into units of R
    epsilon: float
    threshold: float  # its logarithm


def start(
    lanes: int, nodes: int, *, remaining: float, epsilon: float, delta: float, samples: str
) -> Proof:
    """The test before any walk. `remaining` and `epsilon` are in the hooks' units.

    Its `samples` are "rewards", or stretches for all "pairs" of nodes, or for all "nodes" singly.
    """
    others, rivals = nodes if samples == "pairs" else 1, max(nodes - 1, 1)
    if samples == "nodes":  # One step can feed both sides, so each gets half of δ.
        threshold = math.log(2 * rivals / delta) + math.log(2 / delta)
    else:
        threshold = math.log(rivals / delta)
    remaining = max(remaining, 1e-150)  # It is 0 where all lengths are.
    return Proof(
        stretches=np.zeros((lanes, nodes, others, 3, len(ENDS), 2)),
        began=np.full((lanes, nodes, others), -1.0),
        elapsed=np.zeros((lanes, min(nodes, 1))),
        beaten_by=np.full((lanes, nodes), -1, np.int64),
        need=np.zeros((lanes, nodes, 2)),
        wealth=np.zeros((lanes, 2, 2, len(CAPS) if nodes else 0)),
        scale=1 / remaining,
        epsilon=epsilon / remaining,
        threshold=threshold,
    )


@jitable
def is_wanted(p: Proof) -> bool:
    return bool(p.began.shape[1] > 0)


@jitable
def add_stretch(p: Proof, lane: int, node: int, other: int, ending: int, length: float) -> None:
    """Split a stretch between the ends of its bin, in a way that keeps its mean length."""
    counts, x = p.stretches[lane, node, other, ending], length * p.scale
    end = np.searchsorted(ENDS, x)
    if end == 0:
        counts[0, FROM_BELOW] += 1.0
    elif end == len(ENDS):
        counts[end - 1, FROM_ABOVE] += 1.0
    else:
        share = (x - ENDS[end - 1]) / (ENDS[end] - ENDS[end - 1])
        counts[end, FROM_BELOW] += share
        counts[end - 1, FROM_ABOVE] += 1.0 - share


@jitable
def follow_step(p: Proof, lane: int, source: int, target: int, length: float) -> None:
    """Open the stretches that begin with this step, and add those that end at its target."""
    nodes, others = p.began.shape[1:]
    if source < nodes:
        p.began[lane, source, :] = p.elapsed[lane, 0]
    p.elapsed[lane, 0] += length
    if target < nodes:
        for other in range(others):
            _end_stretch(p, lane, target, other, RETURNED)
        for node in range(nodes if others > 1 else 0):
            _end_stretch(p, lane, node, target, CROSSED)


@jitable
def end_walk(p: Proof, lane: int) -> None:
    """Add the stretches that are still open at the exit."""
    nodes, others = p.began.shape[1:]
    for node in range(nodes):
        if p.began[lane, node, node % others] >= 0.0:  # This one is open if the walk came here.
            for other in range(others):
                _end_stretch(p, lane, node, other, EXITED)
    p.elapsed[lane, 0] = 0.0


@jitable
def _end_stretch(p: Proof, lane: int, node: int, other: int, ending: int) -> None:
    if p.began[lane, node, other] >= 0.0:
        add_stretch(p, lane, node, other, ending, p.elapsed[lane, 0] - p.began[lane, node, other])
        p.began[lane, node, other] = -1.0


@jitable
def _up_bet(counts: Floats, bet: int, own: float, other: float) -> float:
    """The log wealth of a bet that the leader's value is above `own`, if the rival's is `other`."""
    stake, wealth = UP_STAKES[bet], 0.0
    if stake * own >= 1.0:
        return RUINED
    for ending, onward in enumerate((0.0, own, other)):
        for end in range(len(ENDS)):
            count = counts[ending, end, FROM_BELOW] + counts[ending, end, FROM_ABOVE]
            if count > 0.0:
                wealth += count * math.log(1.0 + stake * (ENDS[end] + onward - own))
    return wealth


@jitable
def _down_bet(counts: Floats, bet: int, own: float, other: float) -> float:
    """The log wealth of a bet that the rival's value is below `own`, if the leader's is `other`."""
    stake, cap, wealth, capped = DOWN_STAKES[bet], CAP_ENDS[bet], 0.0, 0.0
    for ending, onward in enumerate((0.0, own, other)):
        for end in range(cap + 1):
            count = counts[ending, end, FROM_BELOW]
            count += counts[ending, end, FROM_ABOVE] if end < cap else 0.0
            if count > 0.0:
                wealth += count * math.log(1.0 + stake * (own - ENDS[end] - onward))
        capped += counts[ending, cap, FROM_ABOVE]
        for end in range(cap + 1, len(ENDS)):
            capped += counts[ending, end, FROM_BELOW] + counts[ending, end, FROM_ABOVE]
    return wealth + capped * math.log(1.0 + stake * (own - ENDS[cap] - 1.0))


@jitable
def _mix(wealth: Floats, side: int, along: float) -> tuple[float, float, float]:
    """One side's log mean wealth at a point `along` the chords, its slope, and the best bet's."""
    best = RUINED
    for bet in range(len(CAPS)):
        best = max(best, (1.0 - along) * wealth[0, side, bet] + along * wealth[1, side, bet])
    total = slope = 0.0
    for bet in range(len(CAPS)):
        low, high = wealth[0, side, bet], wealth[1, side, bet]
        part = math.exp((1.0 - along) * low + along * high - best + LOG_WEIGHTS[side, bet])
        total += part
        slope += part * (high - low)
    return best + math.log(total), slope / total, best


@jitable
def _least_on_chords(wealth: Floats) -> tuple[float, float, float]:
    """A lower bound on the log product between two values of m, and each side's best bet there.

    On the chords the log product is convex. So bisection on its slope closes in on the least, and
    the last tangent lies below it.
    """
    along = reach = 0.5
    while True:
        up, up_slope, best_up = _mix(wealth, UP, along)
        down, down_slope, best_down = _mix(wealth, DOWN, along)
        slope = up_slope + down_slope
        if abs(slope) * reach < TOLERANCE or reach < 1e-12:
            return up + down - abs(slope) * reach, best_up, best_down
        reach /= 2
        along += reach if slope < 0.0 else -reach


@jitable
def _challenge(p: Proof, lane: int, leader: int, rival: int, values: Floats) -> tuple[float, float]:
    """How near the rival is to being beaten, from 0 to 1, and the up bets' share of the gains."""
    others, top, wealth = p.began.shape[2], 1.0 - p.epsilon, p.wealth[lane]
    if top <= 0.0:  # No two values differ by more than R.
        return 1.0, 0.5
    ahead = p.stretches[lane, leader, rival % others]
    behind = p.stretches[lane, rival, leader % others]
    low = min(max(values[rival] * p.scale - p.epsilon, 0.0), top)
    high = min(values[leader] * p.scale, top)
    for span in (low, high), (0.0, low), (high, top):  # The least is nearly always in the first.
        for place, m in enumerate(span):
            for bet in range(len(CAPS)):
                wealth[place, UP, bet] = _up_bet(ahead, bet, m, m + p.epsilon)
                wealth[place, DOWN, bet] = _down_bet(behind, bet, m + p.epsilon, m)
        least, best_up, best_down = _least_on_chords(wealth)
        if not least >= p.threshold:
            up, down = max(best_up, 0.0) + LEAST_GAIN, max(best_down, 0.0) + LEAST_GAIN
            return (up + down) / (up + down + p.threshold - least), up / (up + down)
    return 1.0, 0.5


@jitable
def check(p: Proof, lane: int, leader: int, values: Floats, walks: Ints) -> float:
    """Try to beat each rival, and return the least progress, which is 1 once all are beaten.

    `values` are the nodes' estimates, and `walks` counts those that began at each.
    """
    least = 1.0
    for rival in range(len(values)):
        if rival == leader or p.beaten_by[lane, rival] == leader:
            continue
        progress, share = _challenge(p, lane, leader, rival, values)
        if progress >= 1.0:
            p.beaten_by[lane, rival] = leader
        p.need[lane, rival, UP] = share * walks[leader] / progress
        p.need[lane, rival, DOWN] = (1.0 - share) * walks[rival] / progress
        least = min(least, progress)
    return least


@jitable
def most_telling(p: Proof, lane: int, leader: int, played: Ints, seen: Ints) -> int:
    """The rival that is furthest from being beaten, or else the leader.

    A play of the leader tells against every rival. So it comes first if its worth against each,
    counted in plays of that rival, adds up to more than 1.
    """
    ahead = max(played[leader], seen[leader])
    furthest, most, worth = leader, 0.0, 0.0
    for rival in range(len(played)):
        if rival != leader and p.beaten_by[lane, rival] != leader:
            behind = max(played[rival], seen[rival])
            up, down = p.need[lane, rival, UP] / ahead, p.need[lane, rival, DOWN] / behind
            worth += (up / ahead) / (down / behind)
            if up + down > most:
                furthest, most = rival, up + down
    return leader if worth > 1.0 else furthest
