"""Regular shapes, in which one node exits less often than the rest.

That node is always the best: any other's value is a step plus a discounted average of its
neighbours', so it can't be the highest.
"""

import dataclasses

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.graphs.families.base import EdgeGroup, Family


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shape(Family):
    """A walk that doesn't exit stays put with chance `stay`, and else moves to a neighbour."""

    exit: float = 0.4
    best_exit: float = 0.1
    best: int = 1
    stay: float = 0.2

    def neighbours(self) -> tuple[Ints, Ints]:
        """Each pair of neighbours, once."""
        raise NotImplementedError

    def weights(self, source: Ints, target: Ints) -> Floats:
        return np.ones(len(source))

    def check(self) -> None:
        self.require_probabilities("exit", "stay")
        self.require("best_exit", 0 <= self.best_exit <= self.exit, f"from 0 to exit = {self.exit}")
        self.require_node("best")

    def edges(self) -> list[EdgeGroup]:
        one, other = self.neighbours()
        source, target = np.append(one, other), np.append(other, one)
        weight = self.weights(source, target)
        share = (1 - self.stay) * weight / np.bincount(source, weight)[source]
        every = np.arange(self.size()[0])
        onward = np.where(every == self.best, 1 - self.best_exit, 1 - self.exit)
        return [
            EdgeGroup(source, target, onward[source] * share),
            EdgeGroup(every, every, onward * self.stay),
        ]


@dataclasses.dataclass(frozen=True)
class _Counted(Shape):
    nodes: int = 9

    def check(self) -> None:
        self.require("nodes", self.nodes >= 2, "at least 2")
        super().check()

    def size(self) -> tuple[int, int]:
        return self.nodes, 4 * self.nodes


@dataclasses.dataclass(frozen=True)
class CompleteGraph(_Counted):
    """Every node leads to every other, so each walk tells of many nodes."""

    name = "complete"

    def size(self) -> tuple[int, int]:
        return self.nodes, self.nodes * (self.nodes + 1)

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.triu_indices(self.nodes, 1)


@dataclasses.dataclass(frozen=True)
class LineGraph(_Counted):
    """Nodes in a row, with a share `forward` of the moves going to the next one."""

    name = "line"

    forward: float = 0.5

    def check(self) -> None:
        self.require("forward", 0 < self.forward < 1, "above 0 and below 1")
        super().check()

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.arange(self.nodes - 1), np.arange(1, self.nodes)

    def weights(self, source: Ints, target: Ints) -> Floats:
        return np.where(target > source, self.forward, 1 - self.forward)


@dataclasses.dataclass(frozen=True)
class StarGraph(_Counted):
    """Leaves that meet only at a hub, node 0."""

    name = "star"

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.zeros(self.nodes - 1, int), np.arange(1, self.nodes)


@dataclasses.dataclass(frozen=True)
class GridGraph(Shape):
    """A rectangle of nodes, numbered row by row, with moves up, down, left and right."""

    name = "grid"

    rows: int = 4
    columns: int = 4

    def check(self) -> None:
        self.require("rows", self.rows >= 2, "at least 2")
        self.require("columns", self.columns >= 2, "at least 2")
        super().check()

    def size(self) -> tuple[int, int]:
        return self.rows * self.columns, 6 * self.rows * self.columns

    def neighbours(self) -> tuple[Ints, Ints]:
        cell = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        return np.append(cell[:, :-1], cell[:-1]), np.append(cell[:, 1:], cell[1:])
