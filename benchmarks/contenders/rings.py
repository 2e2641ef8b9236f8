"""The paper's two rings, and the constants that its algorithms need on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

NODES = 9


class Ring(NamedTuple):
    cumulative: Floats  # [node, target]: the chance of that target or an earlier one; exit last
    gap: Floats  # under the adversary, for each unit that node 0's exit is the longer by
    hit: Floats  # [visited, start]
    rho: float
    bound: float
    eta: float


def ring(adversarial: bool, epochs: int) -> Ring:
    stay = np.eye(NODES)
    loops = np.full(NODES, 0.3) if adversarial else 0.4 + 0.2 * stay[1]
    moves = loops * stay + 0.1 * (np.roll(stay, 1, axis=1) + np.roll(stay, -1, axis=1))
    visits, rho = np.linalg.inv(stay - moves), float(moves.sum(axis=1).max())
    value = visits[:, 0] * (1 - moves[0].sum()) if adversarial else visits.sum(axis=1)
    hit = (visits / visits.diagonal()).T.copy()
    alpha = hit.min(axis=1)
    bound = np.log(0.01 * (1 - rho) / (NODES * epochs)) / np.log(rho)
    eta = np.sqrt(np.log(NODES) / epochs / (1 + 2 * ((1 - alpha) / (1 + alpha)).sum())) / bound
    cumulative = np.column_stack([moves.cumsum(axis=1), np.ones(NODES)])
    return Ring(cumulative, value.max() - value, hit, rho, bound, eta)
