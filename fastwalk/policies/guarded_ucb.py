"""A UCB for visitors who aren't Markov, to whom a page met mid-visit isn't the same as an entry.

Entry samples (n_e, m_e) and mid-walk samples (n_m, m_m) are kept apart. A node's var is the
variance of all entry samples plus its own squared deviations, over its number of samples. The means
are combined with precisions n_e/var and 1/(var/n_m + τ²), and the index adds
scale·√(2 ln t / their sum).

τ² is the variance of the mid-walk bias: the mean over nodes of (m_e − m_m)² − s, where
s = var·(1/n_e + 1/n_m), weighted by 1/(s + τ²)². Both it and the variance of all entry samples
are estimated anew every 50 epochs.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.jit import jitable
from fastwalk.policies.base import Problem, Scaled
from fastwalk.policies.means import Means, add_with_squares

REFIT_EPOCHS = 50


class Guard(NamedTuple):
    entry: Means
    mid: Means
    squares: Floats  # [node, lane]: deviations of both kinds of sample, each from its own mean
    rewards: Means  # [1, lane]: all entry samples
    reward_squares: Floats
    pooled: Floats  # [lane]: their variance
    bias: Floats  # [lane]: τ²
    next_refit: Ints  # [lane]: its epoch
    mean: Floats
    spread: Floats
    shares: bool
    learns_bias: bool
    scale: float


@jitable
def variance(s: Guard, v: int, lane: int) -> float:
    samples = float(s.entry.count[v, lane]) + float(s.mid.count[v, lane])
    # The floor keeps precisions finite when all samples are the same.
    return float(max((s.pooled[lane] + s.squares[v, lane]) / samples, 1e-100))


@jitable
def combine(s: Guard, v: int, lane: int) -> None:
    var, mids = variance(s, v, lane), s.mid.count[v, lane]
    own, shared = s.entry.count[v, lane] / var, mids / (var + mids * s.bias[lane])
    lean = (s.mid.mean[v, lane] - s.entry.mean[v, lane]) * (shared / (own + shared))
    s.mean[v, lane], s.spread[v, lane] = s.entry.mean[v, lane] + lean, 1 / math.sqrt(own + shared)


@jitable
def estimate_bias(s: Guard, lane: int) -> float:
    total = weights = 0.0
    for v in range(len(s.mean)):
        if s.mid.count[v, lane]:
            noise = variance(s, v, lane) * (1 / s.entry.count[v, lane] + 1 / s.mid.count[v, lane])
            weight = 1 / (noise + s.bias[lane]) ** 2
            total += weight * ((s.entry.mean[v, lane] - s.mid.mean[v, lane]) ** 2 - noise)
            weights += weight
    return max(total / weights, 0.0) if weights else 0.0


@dataclass(frozen=True)
class GuardedUcb(Scaled[Guard]):
    """A UCB that trusts mid-walk samples only as far as entry samples bear them out."""

    name = "guarded-ucb"

    share: Literal["auto", "none", "all"] = "auto"

    def start(self, problem: Problem, lanes: int) -> Guard:
        shape = problem.nodes, lanes
        return Guard(
            entry=Means.empty(*shape),
            mid=Means.empty(*shape),
            squares=np.zeros(shape),
            rewards=Means.empty(1, lanes),
            reward_squares=np.zeros((1, lanes)),
            pooled=np.zeros(lanes),
            bias=np.zeros(lanes),
            next_refit=np.zeros(lanes, np.int64),
            mean=np.zeros(shape),
            spread=np.zeros(shape),
            shares=self.share != "none",
            learns_bias=self.share == "auto",
            scale=self.scale,
        )

    @staticmethod
    def prepare(s: Guard, lane: int, t: int, rng: Words) -> None:
        if t >= s.next_refit[lane]:
            s.next_refit[lane] = t + REFIT_EPOCHS
            s.pooled[lane] = s.reward_squares[0, lane] / s.rewards.count[0, lane]
            if s.learns_bias:
                s.bias[lane] = estimate_bias(s, lane)
            for v in range(len(s.mean)):
                combine(s, v, lane)

    @staticmethod
    def mean(s: Guard, v: int, lane: int) -> float:
        return float(s.mean[v, lane])

    @staticmethod
    def spread(s: Guard, v: int, lane: int) -> float:
        return float(s.spread[v, lane])

    @staticmethod
    def width(s: Guard, t: int) -> float:
        return s.scale * math.sqrt(2 * math.log(t))

    @staticmethod
    def observe(s: Guard, v: int, lane: int, sample: float, entry: bool) -> None:
        if entry:
            add_with_squares(s.entry, s.squares, v, lane, sample)
            add_with_squares(s.rewards, s.reward_squares, 0, lane, sample)
        elif s.shares:
            add_with_squares(s.mid, s.squares, v, lane, sample)
        else:
            return
        combine(s, v, lane)
