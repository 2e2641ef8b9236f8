"""Algorithm 3 of the paper: play v with chance p_v ∝ exp(η Σ Ẑ_v), where

    Ẑ_v = B − (B − Z_v)·1[v visited] / Σ_i p_i q_iv

and q_iv is the chance that a walk from i visits v. The paper prints the expected number of visits
for q, which biases Ẑ; `q=printed` selects that.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastwalk.arrays import Floats, zeros
from fastwalk.graphs.analysis import DENSE_LIMIT
from fastwalk.graphs.graph import read_only
from fastwalk.policies.arithmetic import dot, padded
from fastwalk.policies.base import Problem
from fastwalk.policies.weights import Exponential, Weights, add_loss


@dataclass(frozen=True)
class ExpWeights(Exponential):
    """The paper's Algorithm 3: exponential weights on first-visit samples."""

    name = "exp-weights"
    knows = ("M", "T")
    cost = "K per visit"
    most_nodes = DENSE_LIMIT
    instead = "exp3"

    q: Literal["exact", "printed"] = "exact"

    def centrality(self, problem: Problem) -> Floats:
        return problem.centrality

    def reach(self, problem: Problem) -> Floats:
        printed = self.q == "printed"
        q = problem.expected_visits[:, : problem.nodes] if printed else problem.hit_probabilities
        reach = zeros((len(q), padded(len(q))))
        reach[:, : len(q)] = q.T
        np.fill_diagonal(reach, 1)
        return read_only(reach)

    @staticmethod
    def recall_draw(s: Weights, v: int, lane: int, weight: float, total: float) -> None:
        s.by_lane[lane, v], s.total[lane] = weight, total

    @staticmethod
    def estimate(s: Weights, v: int, lane: int, sample: float) -> float:
        return float((s.bound - sample) * s.total[lane] / dot(s.by_lane[lane], s.reach[v]))

    @staticmethod
    def observe(s: Weights, v: int, lane: int, sample: float, entry: bool) -> None:
        add_loss(s, v, lane, sample)
