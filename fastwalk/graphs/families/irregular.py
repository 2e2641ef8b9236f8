"""Random graphs. Each node's first edge follows one cycle through all, so that they connect."""

import dataclasses
from typing import Literal

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.graphs.families.base import EdgeGroup, Family


@dataclasses.dataclass(frozen=True)
class Irregular(Family):
    """Each node draws its exit probability, and splits the rest among its edges at random."""

    nodes: int = 30
    degree: int = 4
    seed: int = 0
    min_exit: float = 0.1
    max_exit: float = 0.6
    lengths: Literal["unit", "uniform"] = "unit"

    def targets(self, rng: np.random.Generator, cycle: Ints) -> Ints:
        """[nodes, degree − 1]: the further targets of each node of `cycle`, in its order."""
        raise NotImplementedError

    def check(self) -> None:
        self.require("nodes", self.nodes >= 2, "at least 2")
        self.require("degree", 1 <= self.degree < self.nodes, f"from 1 to {self.nodes - 1:,}")
        self.require("seed", self.seed >= 0, "at least 0")
        self.require_probabilities("min_exit", "max_exit")
        self.require("min_exit", self.min_exit <= self.max_exit, f"at most {self.max_exit}")

    def size(self) -> tuple[int, int]:
        return self.nodes, self.nodes * (self.degree + 1)

    def edges(self) -> list[EdgeGroup]:
        rng = np.random.default_rng(self.seed)
        cycle = rng.permutation(self.nodes)
        target = np.full((self.nodes, self.degree + 1), self.nodes, np.int32)
        target[cycle, 0] = np.roll(cycle, -1)
        target[cycle, 1:-1] = self.targets(rng, cycle)
        target.sort(axis=1)

        exits = rng.uniform(self.min_exit, self.max_exit, self.nodes)
        probability = rng.standard_exponential(target.shape)
        probability *= ((1 - exits) / probability[:, :-1].sum(axis=1))[:, None]
        probability[:, -1] = exits
        length = rng.random(target.shape) if self.lengths == "uniform" else 1.0
        return [
            EdgeGroup(np.arange(self.nodes, dtype=np.int32)[:, None], target, probability, length)
        ]


@dataclasses.dataclass(frozen=True)
class Random(Irregular):
    """A sparse random graph: each node leads to `degree` others, and all values differ."""

    name = "random"

    def targets(self, rng: np.random.Generator, cycle: Ints) -> Ints:
        # Sorted draws, each then pushed one further than the last, are distinct.
        ahead = rng.integers(2, self.nodes - self.degree + 2, (self.nodes, self.degree - 1))
        ahead.sort(axis=1)
        ahead += np.arange(self.degree - 1)
        ahead += np.arange(self.nodes)[:, None]
        return cycle.take(ahead, mode="wrap")


@dataclasses.dataclass(frozen=True)
class PowerLaw(Irregular):
    """A random graph like a web site's: a few popular nodes get most of the links."""

    name = "power-law"

    nodes: int = 100
    exponent: float = 2.1

    def check(self) -> None:
        self.require("exponent", self.exponent > 1, "above 1")
        super().check()

    def targets(self, rng: np.random.Generator, cycle: Ints) -> Ints:
        # Popularity ∝ rank^(−1/(γ−1)) gives in-degrees k with frequency ∝ k^(−γ).
        popularity = np.arange(1, self.nodes + 1) ** (-1 / (self.exponent - 1))
        links = rng.multinomial(self.nodes * (self.degree - 1), popularity / popularity.sum())
        return rng.permutation(np.arange(self.nodes).repeat(links)).reshape(self.nodes, -1)
