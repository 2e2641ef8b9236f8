"""The lengths of the paper's lower bound, Theorem 7, for the graph of the same name.

Every edge has length clip(½ + η), η ~ N(0, σ²), and the best node's exit gets ε/(1 − Kp) more.
With S = √((1 − Kp) σ² T / (1 + 2p/(1 − Kp))), the paper prints one η an epoch and ε = 2S/T. But
then any walk of two steps shows whether its exit was the longer one. The repaired instance gives
exit edges an η of their own, and takes ε = S/(2T).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.adversaries.base import Adversary, Arena, Channels, clip
from fastwalk.arrays import Floats, Words
from fastwalk.graphs.graph import Graph
from fastwalk.rng import normal


class Instance(NamedTuple):
    sigma: float
    bonus: float
    repaired: bool


def scale(graph: Graph, sigma: float, epochs: int) -> float:
    """S, with 1 − Kp read as the graph's mean exit probability."""
    leave = float(graph.exit_probability.mean())
    return sigma * math.sqrt(leave * epochs / (1 + 2 * (1 - leave) / graph.nodes / leave))


@dataclass(frozen=True)
class Theorem7(Adversary[Instance]):
    """The hard instance of the paper's Theorem 7, as printed or repaired."""

    name = "theorem7"

    sigma: float = 0.1
    repaired: bool = False
    node: str | None = None

    def check(self) -> None:
        self.require("sigma", 0 < self.sigma <= 1e100, "above 0")

    def channels(self, arena: Arena) -> Channels:
        exits = arena.graph.target == arena.graph.nodes
        of_edge = np.where(exits, arena.by_source(arena.node(self.node)), 2)
        return Channels(of_edge, np.array([clip(0.5 + self.start(arena, 0).bonus), 0.5, 0.5]))

    def start(self, arena: Arena, lanes: int) -> Instance:
        epsilon = scale(arena.graph, self.sigma, arena.epochs) / arena.epochs
        epsilon *= 0.5 if self.repaired else 2
        bonus = epsilon / float(arena.graph.exit_probability.mean())
        return Instance(self.sigma, bonus, self.repaired)

    @staticmethod
    def set_lengths(s: Instance, value: Floats, lane: int, t: int, rng: Words) -> None:
        inner = 0.5 + s.sigma * normal(rng, lane)
        outer = 0.5 + s.sigma * normal(rng, lane) if s.repaired else inner
        value[0, lane], value[1, lane] = clip(outer + s.bonus), clip(outer)
        value[2, lane] = clip(inner)
