"""What `ada-ix` and `edge-hedge` share: p = softmax(η Σ g), with η tuned to the variance so far.

Each epoch gives an estimate g of every node's gain. η = √(ln K / V), where V adds up Var_p(g).
"""

import math
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.jit import jitable


class Hedge(NamedTuple):
    chance: Floats  # [node, lane]: p
    gain: Floats  # g, this epoch's
    gains: Floats  # Σ g
    variance: Floats  # [lane]: V

    @classmethod
    def fresh(cls, nodes: int, lanes: int, variance: float) -> "Hedge":
        chance, gain, gains = (np.zeros((nodes, lanes)) for _ in range(3))
        return cls(chance, gain, gains, np.full(lanes, variance))


@jitable
def set_chances(h: Hedge, lane: int, uniform: float) -> None:
    """Set p, with a share of it `uniform`."""
    nodes, top, total = len(h.gains), -math.inf, 0.0
    eta = math.sqrt(math.log(nodes) / h.variance[lane])
    for v in range(nodes):
        top = max(top, h.gains[v, lane])
    for v in range(nodes):
        # Below e⁻¹⁰⁰ a chance is as good as 0, and exp would slow down on its way there.
        h.chance[v, lane] = math.exp(max(eta * (h.gains[v, lane] - top), -100.0))
        total += h.chance[v, lane]
    scale, floor = (1.0 - uniform) / total, uniform / nodes
    for v in range(nodes):
        h.chance[v, lane] = h.chance[v, lane] * scale + floor


@jitable
def bank(h: Hedge, lane: int) -> None:
    """Add g to the sums, and clear it for the next epoch."""
    mean = 0.0
    for v in range(len(h.gain)):
        mean += h.chance[v, lane] * h.gain[v, lane]
    for v in range(len(h.gain)):
        h.variance[lane] += h.chance[v, lane] * (h.gain[v, lane] - mean) ** 2
        h.gains[v, lane] += h.gain[v, lane]
        h.gain[v, lane] = 0.0
