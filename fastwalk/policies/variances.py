"""What `ucb-v` and `thompson` share: the mean and the variance of first-visit samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.policies.base import Policy
from fastwalk.policies.means import Means, add_with_squares
from fastwalk.policies.problem import Problem


class Variances(NamedTuple):
    means: Means
    squares: Floats  # [node, lane]: the sum of squared deviations, n·var
    top: Floats  # [lane]: the highest mean, which stands in for the range of a sample


@dataclass(frozen=True)
class VarianceAware(Policy[Variances]):
    def start(self, problem: Problem, lanes: int) -> Variances:
        means = Means.empty(problem.nodes, lanes)
        return Variances(means, np.zeros(means.mean.shape), np.zeros(lanes))

    @staticmethod
    def observe(s: Variances, v: int, lane: int, sample: float, entry: bool) -> None:
        add_with_squares(s.means, s.squares, v, lane, sample)
