"""An adversary of your own: fastwalk run ring -a examples/my_adversary.py:MyAdversary"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import fastwalk
from fastwalk.rng import uniform


class State(NamedTuple):
    last: np.ndarray  # [lane]: the channel of the node that was played last, or −1
    chance: float


@dataclass(frozen=True)
class MyAdversary(fastwalk.Adversary[State]):
    """With some chance, the edges that leave the last node played have length 0. All others 1."""

    chance: float = 0.5

    def channels(self, arena: fastwalk.Arena) -> fastwalk.Channels:
        # Channel v for the edges that leave playable node v, and a last one for all the rest.
        of_edge = arena.by_source(*arena.playable)
        return fastwalk.Channels(of_edge, mean=np.ones(len(arena.playable) + 1))

    def start(self, arena: fastwalk.Arena, lanes: int) -> State:
        return State(np.full(lanes, -1), self.chance)

    @staticmethod
    def set_lengths(s: State, value: np.ndarray, lane: int, t: int, rng: np.ndarray) -> None:
        strikes = uniform(rng, lane) < s.chance
        for channel in range(len(value)):
            value[channel, lane] = 0.0 if strikes and channel == s.last[lane] else 1.0

    @staticmethod
    def played(s: State, v: int, lane: int, t: int) -> None:
        s.last[lane] = v
