"""After Audibert, Munos and Szepesvári's UCB-V, on first-visit samples. The index is

m + √(var·ln t / n) + ½·(max m)·ln t / n.
"""

import math
from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.policies.means import highest
from fastwalk.policies.variances import VarianceAware, Variances


@dataclass(frozen=True)
class UcbV(VarianceAware):
    """An upper confidence bound from the variance of first-visit samples."""

    name = "ucb-v"

    @staticmethod
    def prepare(s: Variances, lane: int, t: int, rng: Words) -> None:
        s.top[lane] = highest(s.means.mean, lane)

    @staticmethod
    def score(s: Variances, v: int, lane: int, t: int) -> float:
        log = math.log(t)
        bonus = math.sqrt(s.squares[v, lane] * log) + 0.5 * s.top[lane] * log
        return float(s.means.mean[v, lane] + bonus / s.means.count[v, lane])
