"""An A/B/n test. It uses only the lengths of whole walks, and so assumes no chain.

A node's value is the mean of its n rewards. In the terms of `race`, V is the sum of σ²/n for the
leader and the rival, and S is the rival's third moment over n² minus the leader's. A phantom of the
leader earns nothing, and one of the rival takes a longest step to the leader.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Words
from fastwalk.jit import jitable
from fastwalk.policies import proof, race
from fastwalk.policies.base import Problem
from fastwalk.policies.race import Race, Racing


class Rewards(NamedTuple):
    race: Race
    powers: Floats  # [lane, node, 3]: the sums of its rewards, their squares and their cubes
    variance: Floats  # [lane, node]: σ² at the last look, with the phantoms


@jitable
def _spread(s: Rewards, v: int, lane: int, reach: float, threshold: float) -> tuple[float, float]:
    """The variance and the third moment of v's mean."""
    n, mean = float(s.race.seen[lane, v]), s.race.value[lane, v]
    square, cube = s.powers[lane, v, 1] / n, s.powers[lane, v, 2] / n
    s.variance[lane, v] = race.with_phantoms(max(square - mean * mean, 0.0), n, reach, threshold)
    return s.variance[lane, v] / n, (cube - mean * (3.0 * square - 2.0 * mean * mean)) / (n * n)


@jitable
def _estimate(s: Rewards, lane: int) -> None:
    """Set each node's value to the mean of its rewards."""
    for v in range(s.variance.shape[1]):
        s.race.value[lane, v] = s.powers[lane, v, 0] / max(s.race.seen[lane, v], 1)


@jitable
def _look(s: Rewards, lane: int) -> None:
    """Weigh the evidence against each rival, and stop if it is enough."""
    r, nodes = s.race, s.variance.shape[1]
    _estimate(s, lane)
    threshold, weakest = race.begin_look(r, lane), math.inf
    leader = r.leader[lane]
    top = r.value[lane, leader]
    top_variance, top_third = _spread(s, leader, lane, top, threshold)
    for v in range(nodes):
        r.expected[lane, v] = r.seen[lane, v] + race.on_the_way(r, v, lane)
        if v != leader:
            variance, third = _spread(s, v, lane, r.longest + top - r.value[lane, v], threshold)
            z = race.evidence(r, v, lane, variance + top_variance, third - top_third)
            weakest = min(weakest, z)
    race.end_look(r, lane, weakest, threshold)


@dataclass(frozen=True)
class EvenSplit(Racing[Rewards]):
    """An A/B/n test: each node in turn, until the rewards show which is best."""

    name = "even-split"
    cost = "1"

    def start(self, problem: Problem, lanes: int) -> Rewards:
        shape = lanes, problem.nodes
        started = self.start_race(problem, lanes, problem.nodes, "rewards")
        return Rewards(started, np.zeros((*shape, 3)), np.zeros(shape))

    @staticmethod
    def choose(s: Rewards, lane: int, t: int, rng: Words) -> int:
        return race.next_play(s.race, lane, t)

    @staticmethod
    def reward(s: Rewards, v: int, lane: int, length: float) -> None:
        s.powers[lane, v, 0] += length
        s.powers[lane, v, 1] += length * length
        s.powers[lane, v, 2] += length * length * length
        if proof.is_wanted(s.race.proof):
            proof.add_stretch(s.race.proof, lane, v, 0, proof.EXITED, length)
        if race.count_walk(s.race, v, lane):
            _look(s, lane)

    @staticmethod
    def recommend(s: Rewards, lane: int) -> int:
        if not s.race.done[lane]:
            _estimate(s, lane)
        return race.highest(s.race.value[lane])
