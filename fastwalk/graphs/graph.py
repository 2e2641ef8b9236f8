"""A graph of K nodes and an exit. Each edge has a probability and a length.

Below `Graph` is what its links alone decide: which nodes lead to which, and whether the paper's
assumption holds.
"""

import dataclasses
import functools
import hashlib
import json
import unicodedata
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs.edges import (
    SUM_TOLERANCE,
    as_labels,
    check_numbers,
    matrix_edges,
    networkx_edges,
    some_of,
    tidy,
)

if TYPE_CHECKING:
    from scipy import sparse


# Up to this many nodes, dense matrices are quicker than sparse ones. They also do without SciPy,
# which takes longer to import than a small run takes to simulate.
SMALL = 400

T = TypeVar("T")
Array = TypeVar("Array", bound=NDArray[Any])

_COLUMNS = {"start": np.int64, "target": np.int32, "probability": np.float64, "length": np.float64}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable graph in which every node can reach the exit.

    Make one with `from_edges`, `from_matrix` or `from_networkx`. The edges of node v are
    `start[v]:start[v + 1]` of `target`, `probability` and `length`, sorted by target and length.
    Target K is the exit. Every probability is positive, and each node's sum to 1.
    """

    labels: Sequence[str]
    start: Ints
    target: Ints
    probability: Floats
    length: Floats
    name: str = "graph"
    parameters: Mapping[str, int | float | str | bool] = dataclasses.field(default_factory=dict)
    default_adversary: str | None = None

    def __post_init__(self) -> None:
        for column, dtype in _COLUMNS.items():
            array = np.ascontiguousarray(getattr(self, column), dtype)
            object.__setattr__(self, column, read_only(array))
        self._check_table()
        self._check_exits()

    @classmethod
    def from_edges(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        probability: ArrayLike,
        length: ArrayLike | None = None,
        *,
        labels: Iterable[object],
        name: str = "graph",
    ) -> Self:
        """A graph from an entry per edge, in any order.

        Sources and targets are positions in `labels`, and target `len(labels)` is the exit.
        A node with no edge to the exit takes one, of length 1, with the probability left over;
        a node that has one must sum to 1. Repeated edges add up, unless their lengths differ.
        """
        names = as_labels(labels)
        return cls(names, *tidy(names, source, target, probability, length), name)

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        *,
        lengths: Any = None,
        labels: Iterable[object] | None = None,
        name: str = "graph",
    ) -> Self:
        """A graph from a square transition matrix: dense, scipy.sparse or a DataFrame.

        A state that only leads to itself is the exit, and a row that leads there must sum to 1.
        Any other row exits with the probability that it lacks.

        `lengths` is one number, one for each row, or a matrix like `matrix`, which may have a
        further column for those added exits. Lengths not given are 1.
        """
        names, table = matrix_edges(matrix, lengths, labels)
        return cls(names, *table, name)

    @classmethod
    def from_networkx(
        cls,
        network: Any,
        *,
        weight: str | None = "weight",
        length: str = "length",
        exit: float | Literal["link"] | None = None,
        name: str = "graph",
    ) -> Self:
        """A graph from a networkx graph, in which a node "*" is the exit.

        `weight` and `length` name attributes of the edges. The weights are probabilities, unless
        `exit` is given: then a node's edges share in proportion to their weights (1 where there is
        none). The exit takes that probability or, with "link", is one more edge of weight 1.
        """
        names, table = networkx_edges(network, weight, length, exit)
        return cls(names, *table, name)

    @property
    def nodes(self) -> int:
        return len(self.labels)

    @property
    def edges(self) -> int:
        """The number of edges, those to the exit included."""
        return len(self.target)

    @functools.cached_property
    def source(self) -> Ints:
        return read_only(np.repeat(np.arange(self.nodes, dtype=np.int32), np.diff(self.start)))

    @functools.cached_property
    def exit_probability(self) -> Floats:
        """Each node's chance of exiting at its next step."""
        exits = self.target == self.nodes
        total = np.bincount(self.source[exits], self.probability[exits], self.nodes)
        return read_only(np.asarray(total, np.float64))

    @functools.cached_property
    def matrix(self) -> "sparse.csr_array":
        """M, the K × K transition probabilities among the nodes."""
        from scipy import sparse

        inner = self.target < self.nodes
        start = np.append(0, np.cumsum(inner, dtype=np.int32))[self.start].astype(np.int32)
        matrix = sparse.csr_array(
            (self.probability[inner], self.target[inner], start), shape=(self.nodes, self.nodes)
        )
        matrix.sum_duplicates()
        read_only(matrix.data)
        return matrix

    @functools.cached_property
    def max_row_sum(self) -> float:
        """ρ, the largest row sum of M. It is exactly 1 if some node never exits directly."""
        if not self.exit_probability.all():
            return 1.0
        inner = np.where(self.target < self.nodes, self.probability, 0)
        largest = np.add.reduceat(inner, self.start[:-1]).max()
        return min(1.0, float(f"{largest:.15g}"))  # 0.8, not the sum's 0.7999999999999999

    @functools.cached_property
    def digest(self) -> str:
        """A SHA-256 of the labels and edges."""
        digest = hashlib.sha256(json.dumps(list(self.labels)).encode())
        for column in _COLUMNS:
            digest.update(getattr(self, column))
        return digest.hexdigest()

    def index(self, label: str) -> int:
        """The position of the node with this label, in either of Unicode's spellings of é."""
        typed = str(label)
        for spelled in typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD")):
            if spelled in self._positions:
                return self._positions[spelled]
        raise unknown("node", typed, self.labels)

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {self.nodes:,} nodes, {self.edges:,} edges>"

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def _check_table(self) -> None:
        """Kernels index by this table unchecked, so verify it however it was made."""
        sound = (
            self.start.shape == (self.nodes + 1,)
            and self.target.shape == self.probability.shape == self.length.shape
            and (self.start[0], self.start[-1]) == (0, self.target.size)
            and self.nodes > 0
            and (self.start[1:] > self.start[:-1]).all()
            and 0 <= self.target.min() <= self.target.max() <= self.nodes
            and self.probability.all()
            and abs(np.add.reduceat(self.probability, self.start[:-1]) - 1).max() <= SUM_TOLERANCE
        )
        if not sound:
            raise FastwalkError("these arrays aren't a table of edges. Use Graph.from_edges.")
        check_numbers(self.labels, self.source, self.target, self.probability, self.length)

    def _check_exits(self) -> None:
        if self.exit_probability.all():
            return
        trapped = depths(self.nodes + 1, self.target, self.source, self.nodes) < 0
        if trapped.any():
            raise FastwalkError(
                f"a walk from {some_of(self.labels, np.flatnonzero(trapped).tolist())} can't "
                "reach the exit, and would never end. Add an edge that leads out."
            )


def read_only(array: Array) -> Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def per_graph(compute: Callable[[Graph], T]) -> Callable[[Graph], T]:
    """Keep a function's result for as long as its graph lives. An array is made read-only."""
    results: weakref.WeakKeyDictionary[Graph, T] = weakref.WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(graph: Graph) -> T:
        if graph not in results:
            results[graph] = result = compute(graph)
            if isinstance(result, np.ndarray):
                read_only(result)
        return results[graph]

    return cached


def broken_assumptions(graph: Graph) -> list[str]:
    """A clause for each part of the paper's assumption that fails.

    It is that M is primitive, its rows sum to less than 1, and lengths are in [0, 1]. M is
    primitive when every node can reach every other and the cycles' lengths share no divisor.
    """
    return list(_broken(graph))  # a copy, so that no caller can change what is kept


@per_graph
def components(graph: Graph) -> Ints:
    """The number of each node's strongly connected component."""
    return strong_components(graph.nodes, *_moves(graph))


@per_graph
def _broken(graph: Graph) -> tuple[str, ...]:
    broken = []
    if parts := int(components(graph).max()):
        broken.append(f"not every node can reach every other ({parts + 1:,} components)")
    elif (graph.target == graph.nodes).all():
        broken.append("its one node has no self-loop")
    elif (period := _period(graph)) > 1:
        broken.append(f"walks return to a node only in multiples of {period:,} steps")
    if closed := int((graph.exit_probability == 0).sum()):
        broken.append(f"{closed:,} of {graph.nodes:,} nodes never exit directly (row sum 1)")
    if (longest := graph.length.max()) > 1:
        broken.append(f"lengths exceed 1 (the longest is {longest:.10g})")
    return tuple(broken)


def _period(graph: Graph) -> int:
    """The greatest common divisor of the cycles' lengths, in a strongly connected graph."""
    if (graph.source == graph.target).any():
        return 1
    source, target = _moves(graph)
    depth = depths(graph.nodes, source, target, 0)
    return int(np.gcd.reduce(depth[source] + 1 - depth[target]))


def _moves(graph: Graph) -> tuple[Ints, Ints]:
    """The ends of the edges that don't exit."""
    inner = graph.target < graph.nodes
    return graph.source[inner], graph.target[inner]


def depths(nodes: int, source: Ints, target: Ints, root: int) -> Ints:
    """The fewest of these edges that lead from `root` to each node, or −1 if none do."""
    if nodes <= SMALL + 1:  # The exit may count as one more node.
        links, depth = _dense(nodes, source, target), np.full(nodes, -1)
        frontier, steps = np.arange(nodes) == root, 0
        while frontier.any():
            depth[frontier], steps = steps, steps + 1
            frontier = links[frontier].any(axis=0) & (depth < 0)
        return depth

    from scipy.sparse.csgraph import breadth_first_order

    ancestor = breadth_first_order(_sparse(nodes, source, target), root)[1]
    reached = ancestor >= 0
    ancestor[~reached] = root
    depth = reached.astype(np.int32)
    while (ancestor != root).any():  # Each pass doubles how far up the tree the ancestors are.
        depth, ancestor = depth + depth[ancestor], ancestor[ancestor]
    reached[root] = True
    return np.where(reached, depth, -1)


def strong_components(nodes: int, source: Ints, target: Ints) -> Ints:
    """A number for each node, from 0 up, that it shares with those that it leads to and from."""
    if nodes <= SMALL:
        reaches = _dense(nodes, source, target) | np.eye(nodes, dtype=bool)
        for node in range(nodes):  # Warshall's closure
            reaches[reaches[:, node]] |= reaches[node]
        lowest = (reaches & reaches.T).argmax(axis=1)
        return np.asarray(np.cumsum(lowest == np.arange(nodes))[lowest] - 1)

    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(_sparse(nodes, source, target), connection="strong")[1])


def _dense(nodes: int, source: Ints, target: Ints) -> Flags:
    links = np.zeros((nodes, nodes), bool)
    links[source, target] = True
    return links


def _sparse(nodes: int, source: Ints, target: Ints) -> object:
    from scipy import sparse

    return sparse.csr_array((np.ones(len(source), bool), (source, target)), shape=(nodes, nodes))
