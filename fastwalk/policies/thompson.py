"""Gaussian Thompson sampling on first-visit samples. Play the highest

m + z·√(n·var + (max m)²) / n, with z standard normal.
"""

import math
from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.policies.means import highest
from fastwalk.policies.variances import VarianceAware, Variances
from fastwalk.rng import normal


@dataclass(frozen=True)
class Thompson(VarianceAware):
    """The best of a Gaussian draw around each mean first-visit sample."""

    name = "thompson"

    @staticmethod
    def choose(s: Variances, lane: int, t: int, rng: Words) -> int:
        top = highest(s.means.mean, lane)
        best, leader = -math.inf, 0
        for v in range(len(s.squares)):
            error = math.sqrt(s.squares[v, lane] + top * top) / s.means.count[v, lane]
            draw = s.means.mean[v, lane] + normal(rng, lane) * error
            if draw > best:
                best, leader = draw, v
        return leader
