"""Running means, and the other statistics that index policies share."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints, u64, zeros
from fastwalk.graphs.graph import read_only
from fastwalk.jit import jitable
from fastwalk.policies.base import Policy, Problem


class Means(NamedTuple):
    count: Ints  # type: ignore[assignment]  # [node, lane], like the others
    total: Floats
    mean: Floats

    @classmethod
    def empty(cls, nodes: int, lanes: int, count: type = np.uint32) -> "Means":
        shape = nodes, lanes
        return cls(zeros(shape, count), zeros(shape), zeros(shape))


@jitable
def add(means: Means, v: int, lane: int, sample: float) -> int:
    """Take in a sample, and return how many there are now."""
    count: int = means.count[v, lane] + 1
    total = means.total[v, lane] + sample
    means.count[v, lane], means.total[v, lane], means.mean[v, lane] = count, total, total / count
    return count


@jitable
def add_with_squares(means: Means, squares: Floats, v: int, lane: int, sample: float) -> int:
    """As `add`, keeping the sum of squared deviations too, by Welford's update."""
    surprise = sample - means.mean[v, lane]
    count = add(means, v, lane, sample)
    squares[v, lane] += max(surprise * (sample - means.mean[v, lane]), 0.0)
    return count


@jitable
def find_highest(values: Floats, lanes: range, top: Floats) -> None:
    """Write each lane's highest value to `top`."""
    for lane in lanes:
        top[lane] = values[0, lane]
    for v in range(1, len(values)):
        for lane in lanes:
            top[lane] = max(top[lane], values[v, lane])


@functools.cache
def inverse_roots() -> Floats:
    """1/√n for small n: looking it up is several times quicker than a root and a division."""
    return read_only(np.append(0.0, 1 / np.sqrt(np.arange(1, 1 << 18))))


@jitable
def inverse_root(table: Floats, n: int) -> float:
    return float(table[u64(n)]) if n < len(table) else 1.0 / math.sqrt(n)


class Variances(NamedTuple):
    """The mean and the variance of each node's samples."""

    means: Means  # Its counts are floats, which can fade.
    squares: Floats  # [node, lane]: the sum of squared deviations, n·var
    top: Floats  # [lane]: the highest mean, which stands in for the range of a sample

    @classmethod
    def empty(cls, nodes: int, lanes: int) -> "Variances":
        return cls(Means.empty(nodes, lanes, np.float64), zeros((nodes, lanes)), zeros(lanes))


class Optimism(NamedTuple):
    means: Means
    spread: Floats
    roots: Floats
    constants: tuple[float, ...]  # of the width


@jitable
def add_sample(s: Optimism, v: int, lane: int, sample: float) -> None:
    s.spread[v, lane] = inverse_root(s.roots, add(s.means, v, lane, sample))


@dataclass(frozen=True)
class Optimistic(Policy[Optimism]):
    """A policy that plays the highest mean + width(t)/√n."""

    local = True
    cost = "log K"

    scale: float = 1.0

    def check(self) -> None:
        self.require("scale", 0 <= self.scale <= 1e100, "from 0 to 1e100")

    def constants(self) -> tuple[float, ...]:
        return (self.scale,)

    def start(self, problem: Problem, lanes: int) -> Optimism:
        means = Means.empty(problem.nodes, lanes)
        return Optimism(means, zeros(means.mean.shape), inverse_roots(), self.constants())

    @staticmethod
    def mean(s: Optimism, v: int, lane: int) -> float:
        return float(s.means.mean[v, lane])

    @staticmethod
    def spread(s: Optimism, v: int, lane: int) -> float:
        return float(s.spread[v, lane])
