"""What every family of graphs has in common."""

import dataclasses
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.graphs.edges import check_size, tidy
from fastwalk.graphs.graph import Graph
from fastwalk.graphs.labels import Numbered
from fastwalk.specs import Spec


class EdgeGroup(NamedTuple):
    """Edges, as arrays that broadcast together. What a node has left over goes to the exit."""

    source: ArrayLike
    target: ArrayLike
    probability: ArrayLike
    length: ArrayLike = 1.0


@dataclasses.dataclass(frozen=True)
class Family(Spec):
    """Graphs under a name. A subclass's fields are its parameters."""

    uses_horizon: ClassVar[bool] = False
    default_adversary: ClassVar[str | None] = None

    def size(self) -> tuple[int, int]:
        """The numbers of nodes and, at most, of edges: known before anything is allocated."""
        raise NotImplementedError

    def edges(self) -> list[EdgeGroup]:
        raise NotImplementedError

    def at_horizon(self, epochs: int) -> "Family":
        """This family with a value for each parameter that was left open."""
        return self

    def build(self, epochs: int) -> Graph:
        family = self.at_horizon(epochs)
        nodes, edges = family.size()
        check_size(nodes, edges)
        labels = Numbered(nodes)
        groups = (np.broadcast_arrays(*group) for group in family.edges())
        columns = [np.concatenate(column, axis=None) for column in zip(*groups, strict=True)]
        table = tidy(labels, *columns)
        return Graph(labels, *table, self.describe(), family.parameters, self.default_adversary)

    def require_probabilities(self, *keys: str) -> None:
        for key in keys:
            self.require(key, 0 <= getattr(self, key) <= 1, "from 0 to 1")

    def require_node(self, key: str) -> None:
        last = self.size()[0] - 1
        self.require(key, 0 <= getattr(self, key) <= last, f"a node from 0 to {last:,}")
