"""The instances of Wang, Yang and Wang's "Random Walk Bandits"."""

import dataclasses
import math

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.graphs.families.base import EdgeGroup, Family


@dataclasses.dataclass(frozen=True)
class Ring(Family):
    """The paper's stochastic ring, on which one node holds a walk longer than the rest."""

    name = "ring"

    nodes: int = 9
    neighbour: float = 0.1
    loop: float = 0.4
    best_loop: float = 0.6
    best: int = 1

    def check(self) -> None:
        self.require("nodes", self.nodes >= 2, "at least 2")
        self.require_node("best")
        _check_ring(self, self.neighbour, "loop", "best_loop")

    def size(self) -> tuple[int, int]:
        return self.nodes, 4 * self.nodes

    def edges(self) -> list[EdgeGroup]:
        loops = np.full(self.nodes, self.loop)
        loops[self.best] = self.best_loop
        return _ring(loops, self.neighbour)


@dataclasses.dataclass(frozen=True)
class AdversarialRing(Family):
    """The paper's adversarial ring: all nodes alike, until an adversary sets the lengths."""

    name = "adversarial-ring"
    default_adversary = "gaussian-exit"

    nodes: int = 9
    neighbour: float = 0.1
    loop: float = 0.3

    def check(self) -> None:
        self.require("nodes", self.nodes >= 2, "at least 2")
        _check_ring(self, self.neighbour, "loop")

    def size(self) -> tuple[int, int]:
        return self.nodes, 4 * self.nodes

    def edges(self) -> list[EdgeGroup]:
        return _ring(np.full(self.nodes, self.loop), self.neighbour)


@dataclasses.dataclass(frozen=True)
class Theorem5Graph(Family):
    """Theorem 5's two nodes, too alike to tell apart within the horizon; `mirror` swaps them."""

    name = "theorem5"
    uses_horizon = True

    mirror: bool = False
    epsilon: float | None = None

    def check(self) -> None:
        if self.epsilon is not None:
            self.require("epsilon", 0 < self.epsilon <= 0.25, "above 0 and at most 0.25")

    def at_horizon(self, epochs: int) -> Family:
        return dataclasses.replace(self, epsilon=self.epsilon or 1 / (4 * math.sqrt(epochs)))

    def size(self) -> tuple[int, int]:
        return 2, 6

    def edges(self) -> list[EdgeGroup]:
        assert self.epsilon is not None
        order = [1, 0] if self.mirror else [0, 1]
        return [
            EdgeGroup(order, order, [0.5, 0.5 + self.epsilon]),
            EdgeGroup([0, 1], [1, 0], self.epsilon),
        ]


@dataclasses.dataclass(frozen=True)
class Theorem7Graph(Family):
    """Theorem 7's graph: probability p between any two nodes, and an adversary for the lengths."""

    name = "theorem7"
    default_adversary = "theorem7"

    nodes: int = 4
    p: float = 0.1

    def check(self) -> None:
        self.require("nodes", self.nodes >= 1, "at least 1")
        self.require("p", 0 <= self.p * self.nodes < 1, f"from 0 to below 1/nodes = 1/{self.nodes}")

    def size(self) -> tuple[int, int]:
        return self.nodes, self.nodes * (self.nodes + 1)

    def edges(self) -> list[EdgeGroup]:
        every = np.arange(self.nodes)
        return [EdgeGroup(every[:, None], every, self.p)]


def _check_ring(ring: Family, neighbour: float, *loops: str) -> None:
    ring.require("neighbour", 0 <= neighbour <= 0.5, "from 0 to 0.5")
    for key in loops:
        loop, most = getattr(ring, key), 1 - 2 * neighbour
        ring.require(key, 0 <= loop <= most + 1e-15, f"from 0 to 1 − 2·neighbour = {most:g}")


def _ring(loops: Floats, neighbour: float) -> list[EdgeGroup]:
    every = np.arange(len(loops))
    sides = (every[:, None] + [-1, 1]) % len(loops)
    return [EdgeGroup(every, every, loops), EdgeGroup(every[:, None], sides, neighbour)]
