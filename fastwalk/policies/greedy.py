"""Algorithm 1 of the paper: play the highest mean first-visit sample."""

from dataclasses import dataclass

from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.means import Means, add


@dataclass(frozen=True)
class Greedy(Policy[Means]):
    """The paper's Algorithm 1: the highest mean first-visit sample."""

    name = "greedy"
    local = True
    cost = "log K"

    def start(self, problem: Problem, lanes: int) -> Means:
        return Means.empty(problem.nodes, lanes)

    @staticmethod
    def mean(s: Means, v: int, lane: int) -> float:
        return float(s.mean[v, lane])

    @staticmethod
    def observe(s: Means, v: int, lane: int, sample: float, entry: bool) -> None:
        add(s, v, lane, sample)
