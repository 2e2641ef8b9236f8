"""The edges that leave the favoured node have length 1, and all others `low`.

The favour passes from `first` to `second` after a third of the horizon, or to and fro every
`period` epochs. They default to the first playable node and the one halfway along.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.adversaries.base import Adversary, Arena, Channels
from fastwalk.arrays import Floats, Words
from fastwalk.errors import FastwalkError


class Turns(NamedTuple):
    period: int
    most: int  # switches
    low: float


@dataclass(frozen=True)
class Switch(Adversary[Turns]):
    """The best node switches."""

    name = "switch"

    period: int | None = None
    low: float = 0.4
    first: str | None = None
    second: str | None = None

    def check(self) -> None:
        self.require("period", self.period is None or self.period > 0, "1 or more")
        self.require("low", 0 <= self.low <= 1, "from 0 to 1")

    def channels(self, arena: Arena) -> Channels:
        first, second = arena.node(self.first), arena.node(self.second, len(arena.playable) // 2)
        if first == second:
            raise FastwalkError(
                "switch needs two different nodes, and first and second are both "
                f"{arena.graph.labels[first]!r}. Name them, as in switch:first=a,second=b."
            )
        period, most, _ = self.start(arena, 0)
        rounds, rest = divmod(arena.epochs, 2 * period)
        share = (rounds * period + min(rest, period) if most > 1 else period) / arena.epochs
        mean = self.low + (1 - self.low) * np.array([share, 1 - share, 0])
        return Channels(arena.by_source(first, second), mean)

    def start(self, arena: Arena, lanes: int) -> Turns:
        if self.period is None:
            return Turns(max(arena.epochs // 3, 1), 1, self.low)
        return Turns(min(self.period, arena.epochs), arena.epochs, self.low)

    @staticmethod
    def set_lengths(s: Turns, value: Floats, lane: int, t: int, rng: Words) -> None:
        turn = min((t - 1) // s.period, s.most) % 2
        value[turn, lane], value[1 - turn, lane], value[2, lane] = 1.0, s.low, s.low
