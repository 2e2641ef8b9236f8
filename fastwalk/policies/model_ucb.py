"""Optimism about the learnt chain. Play the highest μ̂_v + ½√(ln t · Σ_i N̂_vi² s_i), where

    s_i = [(2 max μ̂)² + Σ_j C_ij (l_ij + μ̂_j − μ̂_i)²] / n_i²

is the variance that row i's counts C_ij leave in a value, with one phantom step as a prior.
The narrow width makes use of what walks reveal unasked; the long phantom step keeps a node from
being dropped after a few unlucky walks.
"""

import math
from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.policies.model import Model, ModelBased, fit


@dataclass(frozen=True)
class ModelUcb(ModelBased):
    """Learns the chain, and plays an upper confidence bound on its values."""

    name = "model-ucb"

    @staticmethod
    def prepare(s: Model, lane: int, t: int, rng: Words) -> None:
        if not s.stale[lane]:
            return
        prior, nodes = (2.0 * fit(s, lane)) ** 2, s.step.shape[1]
        for i in range(nodes):
            surprise = s.squares[lane, i]
            for j in range(nodes + 1):
                rise = s.value[j, lane] - s.value[i, lane]
                surprise += rise * (2.0 * s.lengths[lane, i, j] + rise * s.counts[lane, i, j])
            s.step[lane, i] = (prior + max(surprise, 0.0)) / max(s.leaves[lane, i], 1.0) ** 2
        for v in range(len(s.spread)):
            variance = 0.0
            for i in range(nodes):
                variance += s.matrix[lane, v, i] ** 2 * s.step[lane, i]
            s.spread[v, lane] = math.sqrt(variance)

    @staticmethod
    def spread(s: Model, v: int, lane: int) -> float:
        return float(s.spread[v, lane])

    @staticmethod
    def width(s: Model, t: int) -> float:
        return 0.5 * math.sqrt(math.log(t))
