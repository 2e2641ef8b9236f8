"""Optimism about the learnt chain. Play the highest μ̂_v + scale·½√(ln t · Σ_i N̂_vi² s_i), where

    s_i = [(2 max μ̂)² + Σ_j C_ij (l_ij + μ̂_j − μ̂_i)²] / n_i²

is the variance that row i's counts C_ij leave in a value, with one phantom step as a prior.
The narrow width makes use of what walks reveal unasked; the long phantom step keeps a node from
being dropped after a few unlucky walks.

With a `memory`, the counts are multiplied by e^(−gap/memory) and the chain is refitted after every
gap of memory/8 epochs, rounded up. And t stops growing at that number.
"""

import math
from dataclasses import dataclass

from fastwalk.arrays import Lanes, Words
from fastwalk.jit import across_lanes, jitable
from fastwalk.policies.base import FOREVER, Forgetful, Problem, Scaled
from fastwalk.policies.model import Model, ModelBased, fit

FADINGS = 8  # in a memory. Each takes a refit.


@jitable
def fade(s: Model, lane: int, kept: float) -> None:
    for i in range(s.step.shape[1]):
        # Counts that have all but gone are dropped, since subnormal floats are very slow.
        for j in range(s.counts.shape[2]):
            share = kept if s.counts[lane, i, j] > 1e-50 else 0.0
            s.counts[lane, i, j] *= share
            s.lengths[lane, i, j] *= share
        share = kept if s.leaves[lane, i] > 1e-50 else 0.0
        s.squares[lane, i] *= share
        s.leaves[lane, i] *= share
    s.stale[lane] = True


@dataclass(frozen=True)
class ModelUcb(ModelBased, Forgetful[Model], Scaled[Model]):
    """Learns the chain, and plays an upper confidence bound on its values."""

    name = "model-ucb"

    def start(self, problem: Problem, lanes: int) -> Model:
        model = super().start(problem, lanes)
        return model._replace(scale=self.scale, memory=self.memory or FOREVER)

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
        return s.scale * 0.5 * math.sqrt(math.log(min(t, s.memory)))

    @staticmethod
    @across_lanes
    def finish(s: Model, lanes: Lanes, t: int) -> None:
        gap = (s.memory + FADINGS - 1) // FADINGS
        if s.memory != FOREVER and t % gap == 0:
            for lane in lanes:
                fade(s, lane, math.exp(-gap / s.memory))
