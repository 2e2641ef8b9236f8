"""Exp3: the paper's Algorithm 3 as if no walk ever left its start, so q = I."""

from dataclasses import dataclass

from fastwalk.policies.weights import Exponential, Weights, add_loss


@dataclass(frozen=True)
class Exp3(Exponential):
    """Exponential weights, blind to the walk."""

    name = "exp3"
    knows = ("rho", "T")
    local = True
    cost = "log K"

    @staticmethod
    def recall_draw(s: Weights, v: int, lane: int, weight: float, total: float) -> None:
        s.late[lane], s.total[lane] = weight, total

    @staticmethod
    def reward(s: Weights, v: int, lane: int, length: float) -> None:
        weight = s.late[lane] if s.late[lane] else s.weight[v, lane]
        add_loss(s, v, lane, (s.bound - length) * s.total[lane] / weight)
