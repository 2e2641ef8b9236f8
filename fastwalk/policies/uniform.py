"""The baseline that learns nothing."""

from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.policies.base import Policy, Problem
from fastwalk.rng import uniform


@dataclass(frozen=True)
class Uniform(Policy[int]):
    """Any node, with equal chance."""

    name = "uniform"
    warms_up = False
    cost = "1"

    def start(self, problem: Problem, lanes: int) -> int:
        return problem.nodes

    @staticmethod
    def choose(s: int, lane: int, t: int, rng: Words) -> int:
        return int(uniform(rng, lane) * s)
