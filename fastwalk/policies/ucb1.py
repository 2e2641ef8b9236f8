"""UCB1 of Auer, Cesa-Bianchi and Fischer: mean + scale·√(2 ln t / n), over a node's n plays."""

import math
from dataclasses import dataclass

from fastwalk.policies.means import Optimism, Optimistic, add_sample


@dataclass(frozen=True)
class Ucb1(Optimistic):
    """The classic upper confidence bound, blind to the walk."""

    name = "ucb1"

    @staticmethod
    def width(s: Optimism, t: int) -> float:
        return s.constants[0] * math.sqrt(2 * math.log(t))

    @staticmethod
    def reward(s: Optimism, v: int, lane: int, length: float) -> None:
        add_sample(s, v, lane, length)
