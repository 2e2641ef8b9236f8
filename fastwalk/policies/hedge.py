"""What `ada-ix` and `edge-hedge` share: p = softmax(η Σ g), with η tuned to the variance so far.

Each epoch gives an estimate g of every node's gain. η = √(ln K / V), where V adds up Var_p(g).
"""

import math
from typing import NamedTuple

from fastwalk.arrays import Floats, zeros
from fastwalk.jit import jitable
from fastwalk.policies.means import find_highest

# Below e⁻¹⁰⁰ a chance is as good as 0, and exp would slow down on its way there.
LEAST_EXPONENT = -100.0
LEAST_WEIGHT = math.exp(LEAST_EXPONENT)


class Hedge(NamedTuple):
    chance: Floats  # [node, lane]: p
    gain: Floats  # g, this epoch's
    gains: Floats  # Σ g
    variance: Floats  # [lane]: V
    eta: Floats  # [lane], like the next two, which are room to work in
    top: Floats
    total: Floats

    @classmethod
    def fresh(cls, nodes: int, lanes: int, variance: float) -> "Hedge":
        by_node = [zeros((nodes, lanes)) for _ in range(3)]
        by_lane = [zeros(lanes) for _ in range(4)]
        by_lane[0][:] = variance
        return cls(*by_node, *by_lane)


@jitable
def set_chances(h: Hedge, lanes: range, uniform: float) -> None:
    """Set p, with a share of it `uniform`."""
    nodes, log = len(h.gains), math.log(len(h.gains))
    find_highest(h.gains, lanes, h.top)
    for lane in lanes:
        h.eta[lane], h.total[lane] = math.sqrt(log / h.variance[lane]), 0.0
    for v in range(nodes):
        # Soon one node leads and most are far behind, and neither kind needs a call of exp. Any
        # other keeps its exponent, which is negative, for the second loop.
        between = 0
        for lane in lanes:
            exponent = h.eta[lane] * (h.gains[v, lane] - h.top[lane])
            known = LEAST_WEIGHT if exponent <= LEAST_EXPONENT else 1.0
            needed = (exponent > LEAST_EXPONENT) & (exponent < 0.0)
            h.chance[v, lane] = exponent if needed else known
            between += needed
        if between:
            for lane in lanes:
                if h.chance[v, lane] < 0.0:
                    h.chance[v, lane] = math.exp(h.chance[v, lane])
        for lane in lanes:
            h.total[lane] += h.chance[v, lane]
    for lane in lanes:
        h.total[lane] = (1.0 - uniform) / h.total[lane]
    for v in range(nodes):
        for lane in lanes:
            h.chance[v, lane] = h.chance[v, lane] * h.total[lane] + uniform / nodes


@jitable
def add_gains(h: Hedge, lanes: range) -> None:
    """Add g to the sums, and clear it for the next epoch."""
    mean = h.total
    for lane in lanes:
        mean[lane] = 0.0
    for v in range(len(h.gain)):
        for lane in lanes:
            mean[lane] += h.chance[v, lane] * h.gain[v, lane]
    for v in range(len(h.gain)):
        for lane in lanes:
            h.variance[lane] += h.chance[v, lane] * (h.gain[v, lane] - mean[lane]) ** 2
        for lane in lanes:
            h.gains[v, lane] += h.gain[v, lane]
            h.gain[v, lane] = 0.0
