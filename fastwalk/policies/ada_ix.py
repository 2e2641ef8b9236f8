"""Adaptive exponential weights with implicit exploration, knowing neither M nor T.

    g_v = 1[v visited]·(Z_v − b) / (Σ_i p_i q̂_iv + 3/√t)

for the t-th walk seen. The baseline b is (1 + all past rewards)/t. q̂_vv = 1, and q̂_iv is the
number of past walks from i that visited v, over 1 + the number from i. So q̂ is most accurate for
the nodes that are played most, which are those that weigh most in the sum. V starts at 1.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints, Lanes, Words, zeros
from fastwalk.jit import across_lanes
from fastwalk.policies.arithmetic import dot, padded
from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.weights import Hedge, add_gains, set_chances

LEAST_EXPONENT = -30.0  # A node so far behind is drawn once in 10¹³ epochs, and needs no exp.


class Implicit(NamedTuple):
    hedge: Hedge
    rewards: Floats  # [lane]: 1 + all of them
    walks: Floats  # [lane]: 1 + their number
    baseline: Floats  # [lane]: b
    floor: Floats  # [lane]: 3/√t
    plays: Floats  # [i, lane]: 1 + the walks from i
    per_play: Floats  # its inverse, which saves K divisions an epoch
    hits: Floats  # [lane, v, padded i]: the walks from i that visited v, or 0 where v is i
    start: Ints  # [lane]: of the walk that is being seen
    share: Floats  # [lane, padded i]: p_i / plays_i, at its draw


@dataclass(frozen=True)
class AdaIx(Policy[Implicit]):
    """Exponential weights that tune themselves and learn the hit probabilities."""

    name = "ada-ix"
    warms_up = False
    cost = "K per visit"
    most_nodes = 2_000
    counts_all_nodes = False
    instead = "exp3"
    _numerics = 2

    def start(self, problem: Problem, lanes: int) -> Implicit:
        nodes = problem.nodes
        return Implicit(
            hedge=Hedge.fresh(nodes, lanes, 1.0),
            rewards=np.ones(lanes),
            walks=np.ones(lanes),
            baseline=np.ones(lanes),
            floor=np.full(lanes, 3.0),
            plays=np.ones((nodes, lanes)),
            per_play=np.ones((nodes, lanes)),
            hits=zeros((lanes, nodes, padded(nodes))),
            start=zeros(lanes, np.uint32),
            share=zeros((lanes, padded(nodes))),
        )

    @staticmethod
    @across_lanes
    def prepare(s: Implicit, lanes: Lanes, t: int, rng: Words) -> None:
        set_chances(s.hedge, lanes, 0.0, LEAST_EXPONENT)
        for i in range(len(s.plays)):
            for lane in lanes:
                s.share[lane, i] = s.hedge.chance[i, lane] * s.per_play[i, lane]

    @staticmethod
    def weight(s: Implicit, v: int, lane: int) -> float:
        return float(s.hedge.chance[v, lane])

    @staticmethod
    def recall_draw(s: Implicit, v: int, lane: int, weight: float, total: float) -> None:
        s.hedge.chance[v, lane], s.share[lane, v] = weight, weight * s.per_play[v, lane]

    @staticmethod
    def reward(s: Implicit, v: int, lane: int, length: float) -> None:
        s.rewards[lane] += length
        s.plays[v, lane] += 1.0
        s.per_play[v, lane] = 1.0 / s.plays[v, lane]
        s.start[lane] = v

    @staticmethod
    def estimate(s: Implicit, v: int, lane: int, sample: float) -> float:
        covered = s.hedge.chance[v, lane] + dot(s.share[lane], s.hits[lane, v])
        return float((sample - s.baseline[lane]) / (covered + s.floor[lane]))

    @staticmethod
    def observe(s: Implicit, v: int, lane: int, sample: float, entry: bool) -> None:
        s.hedge.gain[v, lane] = sample
        if not entry:
            s.hits[lane, v, s.start[lane]] += 1.0

    @staticmethod
    @across_lanes
    def finish(s: Implicit, lanes: Lanes, t: int) -> None:
        add_gains(s.hedge, lanes)
        for lane in lanes:
            s.walks[lane] += 1.0
            s.baseline[lane] = s.rewards[lane] / s.walks[lane]
            s.floor[lane] = 3.0 / math.sqrt(s.walks[lane])
