"""The paper's adversary. It draws one W ~ N(mean, sd²) an epoch; the favoured node's exit edge has
length clip(W + bonus), and every other exit edge clip(W). Other edges keep their lengths.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.adversaries.base import FIXED, Adversary, Arena, Channels, clip
from fastwalk.arrays import Floats, Lanes, Words, u64, zeros
from fastwalk.jit import across_lanes
from fastwalk.rng import _normals


class Bell(NamedTuple):
    mean: float
    sd: float
    bonus: float
    words: Words  # [lane]: room for the draws' bits


@dataclass(frozen=True)
class GaussianExit(Adversary[Bell]):
    """The paper's adversary: noisy exit edges, one of them longer."""

    name = "gaussian-exit"

    mean: float = 0.5
    sd: float = 0.1
    bonus: float = 0.5
    node: str | None = None

    def check(self) -> None:
        self.require("sd", 0 <= self.sd <= 1e100, "from 0 to 1e100")

    def channels(self, arena: Arena) -> Channels:
        exits = arena.graph.target == arena.graph.nodes
        of_edge = np.where(exits, arena.by_source(arena.node(self.node)), FIXED)
        return Channels(of_edge, np.clip([self.mean + self.bonus, self.mean], 0, 1))

    def start(self, arena: Arena, lanes: int) -> Bell:
        return Bell(self.mean, self.sd, self.bonus, zeros(lanes, u64))

    @staticmethod
    @across_lanes
    def set_lengths(s: Bell, value: Floats, lanes: Lanes, t: int, rng: Words) -> None:
        _normals(rng, lanes, value[1], s.words)
        for lane in lanes:
            w = s.mean + s.sd * value[1, lane]
            value[0, lane], value[1, lane] = clip(w + s.bonus), clip(w)
