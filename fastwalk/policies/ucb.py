"""Algorithm 2 of the paper: play the highest mean + scale·√(8 ξ_t ln t / n).

The mean is over a node's n first-visit samples, and ξ_t = max(ρ/(1−ρ), 5 ln t) / ln(1/ρ).
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from fastwalk.policies.base import Problem
from fastwalk.policies.means import Optimism, Optimistic, add_sample


@dataclass(frozen=True)
class Ucb(Optimistic):
    """The paper's Algorithm 2: an upper confidence bound on first-visit samples."""

    name = "ucb"
    knows = ("rho",)

    rho: float | None = None

    def check(self) -> None:
        super().check()
        self.require("rho", self.rho is None or 0 < self.rho < 1, "between 0 and 1")

    def resolve(self, problem: Problem) -> Self:
        return replace(self, rho=self.rho or problem.rho)

    def constants(self) -> tuple[float, ...]:
        assert self.rho is not None
        return self.scale, self.rho / (1 - self.rho), -1 / math.log(self.rho)

    @staticmethod
    def width(s: Optimism, t: int) -> float:
        scale, odds, steps = s.constants
        log = math.log(t)
        return scale * math.sqrt(8 * max(odds, 5 * log) * steps * log)

    @staticmethod
    def observe(s: Optimism, v: int, lane: int, sample: float, entry: bool) -> None:
        add_sample(s, v, lane, sample)
