"""An index policy of your own: fastwalk run ring -p examples/my_policy.py:MyPolicy:scale=2"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import fastwalk


class State(NamedTuple):
    visits: np.ndarray  # [node, lane], like the next two
    mean: np.ndarray
    error: np.ndarray
    scale: float


@dataclass(frozen=True)
class MyPolicy(fastwalk.Policy[State]):
    """Plays the highest mean + scale·√(ln t / n), over a node's n first-visit samples."""

    scale: float = 1.5

    def start(self, problem: fastwalk.Problem, lanes: int) -> State:
        shape = problem.nodes, lanes
        return State(np.zeros(shape), np.zeros(shape), np.zeros(shape), self.scale)

    @staticmethod
    def score(s: State, v: int, lane: int, t: int) -> float:
        return float(s.mean[v, lane] + s.error[v, lane] * s.scale * math.sqrt(math.log(t)))

    @staticmethod
    def observe(s: State, v: int, lane: int, sample: float, entry: bool) -> None:
        s.visits[v, lane] += 1
        s.mean[v, lane] += (sample - s.mean[v, lane]) / s.visits[v, lane]
        s.error[v, lane] = 1 / math.sqrt(s.visits[v, lane])
