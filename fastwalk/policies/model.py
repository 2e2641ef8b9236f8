"""What the model policies share: a chain learnt from the transitions seen, and nothing else.

A fit costs K³, so it is redone only when the played node has been left 10% more often than at the
last one. Matrices are [lane, source, target], since a lane works through its own alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats, zeros
from fastwalk.jit import jitable
from fastwalk.policies.arithmetic import add_scaled, padded
from fastwalk.policies.base import FOREVER, Policy, Problem

GROWTH = 1.1


class Model(NamedTuple):
    counts: Floats  # [lane, source, target], with the exit last
    lengths: Floats  # their sum
    squares: Floats  # [lane, source]: the sum of squared lengths
    leaves: Floats  # [lane, source]: n, the steps from it
    fitted_leaves: Floats  # n at the last fit
    stale: Flags  # [lane]
    matrix: Floats  # [lane, node, padded node]: M̂, until `solve` turns it into N̂
    step: Floats  # [lane, node]: what a visit to the node adds, to a length or to a variance
    value: Floats  # [node + 1, lane]: μ̂, with 0 for the exit
    spread: Floats  # [playable node, lane]
    scale: float = 1.0
    memory: int = FOREVER


@jitable
def fit(s: Model, lane: int) -> float:
    """Set N̂ and μ̂ from the plain frequencies, and return the highest μ̂."""
    nodes = s.step.shape[1]
    for i in range(nodes):
        share = 1.0 / max(s.leaves[lane, i], 1.0)
        s.fitted_leaves[lane, i], s.step[lane, i] = s.leaves[lane, i], 0.0
        for j in range(nodes):
            s.matrix[lane, i, j] = s.counts[lane, i, j] * share
        for j in range(nodes + 1):
            s.step[lane, i] += s.lengths[lane, i, j] * share
    s.stale[lane] = False
    return solve(s, lane)


@jitable
def solve(s: Model, lane: int) -> float:
    """Turn `matrix` into (I − matrix)⁻¹, set value = matrix·step, and return the highest value.

    This is Gauss–Jordan elimination as the closure I + M + M² + …, which needs no pivoting.
    """
    nodes, top = s.step.shape[1], 0.0
    for k in range(nodes):
        returns = 1.0 / (1.0 - s.matrix[lane, k, k])
        for i in range(nodes):
            if i != k and s.matrix[lane, i, k] != 0.0:
                add_scaled(s.matrix[lane, i], s.matrix[lane, k], s.matrix[lane, i, k] * returns)
        for j in range(nodes):
            s.matrix[lane, k, j] *= returns
    for i in range(nodes):
        s.matrix[lane, i, i] += 1.0
        value = 0.0
        for j in range(nodes):
            value += s.matrix[lane, i, j] * s.step[lane, j]
        s.value[i, lane], top = value, max(top, value)
    return top


@dataclass(frozen=True)
class ModelBased(Policy[Model]):
    cost = "K, and K³ a refit"
    most_nodes = 256
    instead = "sparse-model"

    def start(self, problem: Problem, lanes: int) -> Model:
        nodes = problem.all_nodes
        return Model(
            counts=np.zeros((lanes, nodes, nodes + 1)),
            lengths=np.zeros((lanes, nodes, nodes + 1)),
            squares=np.zeros((lanes, nodes)),
            leaves=np.zeros((lanes, nodes)),
            fitted_leaves=np.zeros((lanes, nodes)),
            stale=np.ones(lanes, bool),
            matrix=zeros((lanes, nodes, padded(nodes))),
            step=np.zeros((lanes, nodes)),
            value=np.zeros((nodes + 1, lanes)),
            spread=np.zeros((problem.nodes, lanes)),
        )

    @staticmethod
    def mean(s: Model, v: int, lane: int) -> float:
        return float(s.value[v, lane])

    @staticmethod
    def transition(s: Model, source: int, target: int, lane: int, length: float) -> None:
        s.counts[lane, source, target] += 1.0
        s.lengths[lane, source, target] += length
        s.squares[lane, source] += length * length
        s.leaves[lane, source] += 1.0

    @staticmethod
    def reward(s: Model, v: int, lane: int, length: float) -> None:
        s.stale[lane] |= s.leaves[lane, v] >= GROWTH * s.fitted_leaves[lane, v]
