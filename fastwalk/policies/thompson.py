"""Gaussian Thompson sampling on first-visit samples. Play the highest

m + scale·z·√(n·var + (max m)²) / n, with z standard normal.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastwalk.arrays import Floats, Lanes, Words, u64, zeros
from fastwalk.jit import across_lanes
from fastwalk.policies.base import Problem, Scaled
from fastwalk.policies.means import Variances, add_with_squares, find_highest
from fastwalk.rng import _normals


class Draws(NamedTuple):
    samples: Variances
    drawn: Floats  # [node, lane]: this epoch's
    normal: Floats  # [lane]: room for a node's z
    words: Words  # [lane]: and for the bits that it comes from
    scale: float


@dataclass(frozen=True)
class Thompson(Scaled[Draws]):
    """The best of a Gaussian draw around each mean first-visit sample."""

    name = "thompson"

    def start(self, problem: Problem, lanes: int) -> Draws:
        samples, drawn = Variances.empty(problem.nodes, lanes), zeros((problem.nodes, lanes))
        return Draws(samples, drawn, zeros(lanes), zeros(lanes, u64), self.scale)

    @staticmethod
    @across_lanes
    def prepare(s: Draws, lanes: Lanes, t: int, rng: Words) -> None:
        means, squares, top = s.samples
        find_highest(means.mean, lanes, top)
        for v in range(len(squares)):
            _normals(rng, lanes, s.normal, s.words)
            for lane in lanes:
                error = math.sqrt(squares[v, lane] + top[lane] * top[lane]) / means.count[v, lane]
                s.drawn[v, lane] = means.mean[v, lane] + s.normal[lane] * error * s.scale

    @staticmethod
    def mean(s: Draws, v: int, lane: int) -> float:
        return float(s.drawn[v, lane])

    @staticmethod
    def observe(s: Draws, v: int, lane: int, sample: float, entry: bool) -> None:
        add_with_squares(s.samples.means, s.samples.squares, v, lane, sample)
