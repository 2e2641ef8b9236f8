"""After Audibert, Munos and Szepesvári's UCB-V, on first-visit samples. The index is

    m + scale·[√(var·ln t / n) + ½·(max m)·ln t / n].

With a `memory`, each sample's weight is multiplied by 1 − 1/memory after each walk, and t stops
growing at that number.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastwalk.arrays import Lanes, Words
from fastwalk.jit import across_lanes
from fastwalk.policies.base import FOREVER, Forgetful, Problem, Scaled
from fastwalk.policies.means import Variances, add_with_squares, find_highest

LEAST_COUNT = 1e-50  # A count stops fading here, so that it can still be divided by.


class Bounds(NamedTuple):
    samples: Variances
    scale: float
    memory: int


@dataclass(frozen=True)
class UcbV(Forgetful[Bounds], Scaled[Bounds]):
    """An upper confidence bound from the variance of first-visit samples."""

    name = "ucb-v"

    def start(self, problem: Problem, lanes: int) -> Bounds:
        return Bounds(Variances.empty(problem.nodes, lanes), self.scale, self.memory or FOREVER)

    @staticmethod
    @across_lanes
    def prepare(s: Bounds, lanes: Lanes, t: int, rng: Words) -> None:
        find_highest(s.samples.means.mean, lanes, s.samples.top)

    @staticmethod
    def score(s: Bounds, v: int, lane: int, t: int) -> float:
        (means, squares, top), log = s.samples, math.log(min(t, s.memory))
        bonus = math.sqrt(squares[v, lane] * log) + 0.5 * top[lane] * log
        return float(means.mean[v, lane] + s.scale * bonus / means.count[v, lane])

    @staticmethod
    def observe(s: Bounds, v: int, lane: int, sample: float, entry: bool) -> None:
        add_with_squares(s.samples.means, s.samples.squares, v, lane, sample)

    @staticmethod
    @across_lanes
    def finish(s: Bounds, lanes: Lanes, t: int) -> None:
        (count, total, _), squares = s.samples.means, s.samples.squares
        for v in range(len(count) if s.memory != FOREVER else 0):
            for lane in lanes:
                kept = 1 - 1 / s.memory if count[v, lane] > LEAST_COUNT else 1.0
                count[v, lane] *= kept
                total[v, lane] *= kept
                squares[v, lane] *= kept
