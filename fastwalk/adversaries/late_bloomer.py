"""The edges that leave one node have length 0 for the share `until` of the horizon, and then 1.

All other edges have length `others`. The node defaults to the graph's best playable one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.adversaries.base import Adversary, Arena, Channels
from fastwalk.arrays import Floats, Words
from fastwalk.graphs import analysis


class Bloom(NamedTuple):
    dormant: int  # epochs
    others: float


@dataclass(frozen=True)
class LateBloomer(Adversary[Bloom]):
    """The node that is best in the end is the worst at first."""

    name = "late-bloomer"

    until: float = 0.25
    others: float = 0.5
    node: str | None = None

    def check(self) -> None:
        self.require("until", 0 <= self.until <= 1, "from 0 to 1")
        self.require("others", 0 <= self.others <= 1, "from 0 to 1")

    def channels(self, arena: Arena) -> Channels:
        best = int(analysis.values(arena.graph)[arena.playable].argmax())
        of_edge = arena.by_source(arena.node(self.node, best))
        return Channels(of_edge, np.array([1 - self.until, self.others]))

    def start(self, arena: Arena, lanes: int) -> Bloom:
        return Bloom(round(self.until * arena.epochs), self.others)

    @staticmethod
    def set_lengths(s: Bloom, value: Floats, lane: int, t: int, rng: Words) -> None:
        value[0, lane], value[1, lane] = (1.0 if t > s.dormant else 0.0), s.others
