"""Exp3: the paper's Algorithm 3 as if no walk ever left its start, so q = I."""

from dataclasses import dataclass

from fastwalk.policies.exponential import Exponential, Weights, suffer


@dataclass(frozen=True)
class Exp3(Exponential):
    """Exponential weights, blind to the walk."""

    name = "exp3"
    knows = ("rho", "T")
    local = True
    cost = "log K"

    @staticmethod
    def reward(s: Weights, v: int, lane: int, length: float) -> None:
        suffer(s, v, lane, (s.bound - length) * s.total[lane] / s.weight[v, lane])
