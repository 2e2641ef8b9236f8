"""An adaptive adversary: the edges that leave a playable node have length 1 − strength·share.

The share is that of recent plays which went to the node, fading over `memory` epochs. Regret is
against the lengths that the policy's own plays brought about.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.adversaries.base import Adversary, Arena, Channels, clip
from fastwalk.arrays import Floats, Words


class Shares(NamedTuple):
    share: Floats  # [playable node, lane]
    strength: float
    rate: float


@dataclass(frozen=True)
class Spoiler(Adversary[Shares]):
    """Shortens the edges of whichever nodes were played of late."""

    name = "spoiler"

    strength: float = 0.5
    memory: int = 100

    def check(self) -> None:
        self.require("strength", 0 <= self.strength <= 1, "from 0 to 1")
        self.require("memory", self.memory > 0, "1 or more")

    def channels(self, arena: Arena) -> Channels:
        return Channels(arena.by_source(*arena.playable), np.ones(len(arena.playable) + 1))

    def start(self, arena: Arena, lanes: int) -> Shares:
        return Shares(np.zeros((len(arena.playable), lanes)), self.strength, 1 / self.memory)

    @staticmethod
    def set_lengths(s: Shares, value: Floats, lane: int, t: int, rng: Words) -> None:
        for v in range(len(s.share)):
            value[v, lane] = clip(1.0 - s.strength * s.share[v, lane])
        value[len(s.share), lane] = 1.0

    @staticmethod
    def played(s: Shares, v: int, lane: int, t: int) -> None:
        for other in range(len(s.share)):
            # A share stops fading short of the subnormal floats, which are very slow.
            s.share[other, lane] = max(s.share[other, lane] * (1.0 - s.rate), 1e-100)
        s.share[v, lane] += s.rate
