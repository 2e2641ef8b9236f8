"""A graph whose gap and centrality are set apart from each other.

Self-loops change no hit probability. So let a walk that leaves its node go to each other one with
probability p. Then q = p + (K − 2)·p·q for any two nodes, and p = α / (1 + (K − 2)·α) makes that α.
If a walk stays h_v steps at v, then (1 + p)·μ_v = h_v + p·Σμ. So a longer stay at one node, by
(1 + p)·Δ steps, puts it Δ above every other.
"""

import dataclasses

import numpy as np

from fastwalk.graphs.families.base import EdgeGroup, Family


@dataclasses.dataclass(frozen=True)
class Tunable(Family):
    """Every node has exactly this `centrality`, and all but the best have exactly this `gap`."""

    name = "tunable"

    nodes: int = 9
    gap: float = 0.5
    centrality: float = 0.1
    loop: float = 0.5
    best: int = 1

    def check(self) -> None:
        self.require("nodes", self.nodes >= 2, "at least 2")
        self.require("gap", 0 <= self.gap <= 1e6, "from 0 to 1e6")
        self.require("centrality", 0 <= self.centrality < 1, "at least 0 and below 1")
        self.require("loop", 0 <= self.loop < 1, "at least 0 and below 1")
        self.require_node("best")

    def size(self) -> tuple[int, int]:
        return self.nodes, self.nodes * (self.nodes + 1)

    def edges(self) -> list[EdgeGroup]:
        every = np.arange(self.nodes)
        scale = 1 + (self.nodes - 2) * self.centrality
        move, exits = self.centrality / scale, (1 - self.centrality) / scale
        stay = np.full(self.nodes, 1 / (1 - self.loop))
        stay[self.best] += (1 + move) * self.gap
        matrix = np.where(every[:, None] == every, 1 - 1 / stay, move / stay[:, None])
        return [
            EdgeGroup(every[:, None], every, matrix),
            EdgeGroup(every, self.nodes, exits / stay),
        ]
