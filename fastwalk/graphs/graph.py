"""A graph of K nodes and an exit. Each edge has a probability and a length."""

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

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs.edges import (
    MAX_LENGTH,
    SUM_TOLERANCE,
    Edges,
    Numbered,
    as_labels,
    check_size,
    some_of,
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
        if not self.exit_probability.all():
            trapped = depths(self.nodes + 1, self.target, self.source, self.nodes) < 0
            if trapped.any():
                raise FastwalkError(
                    f"a walk from {some_of(self.labels, np.flatnonzero(trapped).tolist())} can't "
                    "reach the exit, and would never end. Add an edge that leads out."
                )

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
        source = _indices(source, "source", len(names) - 1)
        target = _indices(target, "target", len(names))
        probability = _numbers(probability, "probabilities")
        length = np.ones(source.shape) if length is None else _numbers(length, "lengths")
        shapes = [column.shape for column in (source, target, probability, length)]
        if source.ndim != 1 or len(set(shapes)) > 1:
            raise FastwalkError(
                "source, target, probability and length must be flat arrays with an entry per "
                f"edge, not of shapes {', '.join(map(str, shapes))}."
            )
        return cls(*Edges(names, source, target, probability, length).table(), name)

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
        from scipy import sparse

        if hasattr(matrix, "columns"):  # a DataFrame, whose columns may stand in another order
            if len(matrix.index) != len(matrix.columns) or set(matrix.index) != set(matrix.columns):
                raise FastwalkError("the matrix's rows and columns must have the same labels.")
            labels, matrix = matrix.index if labels is None else labels, matrix[matrix.index]
        is_sparse = sparse.issparse(matrix)
        matrix = matrix if is_sparse else _numbers(matrix, "the matrix's entries")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise FastwalkError(f"a transition matrix must be square, not of shape {matrix.shape}.")
        states = matrix.shape[0]
        check_size(states, matrix.nnz if is_sparse else int(np.count_nonzero(matrix)))
        names = Numbered(states) if labels is None else as_labels(labels)
        if len(names) != states:
            raise FastwalkError(f"the matrix has {states:,} rows, but {len(names):,} labels.")

        source, target, entries = sparse.find(matrix)
        length, exit_length = _matrix_lengths(lengths, states, source, target)
        edges = Edges(names, source, target, _numbers(entries, "the matrix's entries"), length)
        exits = edges.absorbing()
        return cls(*edges.exiting_at(exits).table(exit_length[~exits]), name)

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
        edges = _network_edges(network, weight, length, weighted=exit is None)
        if exit is None:
            return cls(*edges.table(), name)
        if exit != "link" and (isinstance(exit, str) or not 0 <= exit <= 1):
            raise FastwalkError(f"exit must be 'link' or a probability from 0 to 1, not {exit!r}.")
        edges.check("weight", MAX_LENGTH)
        total = edges.totals()
        leaving = 1 / (total + 1) if exit == "link" else np.where(total > 0, exit, 1.0)
        onward = (1 - leaving[edges.source]) * edges.weight
        edges = edges.replace(weight=onward / np.where(total > 0, total, 1)[edges.source])
        return cls(*edges.with_exits(leaving).table(), name)

    @property
    def nodes(self) -> int:
        return len(self.labels)

    @property
    def edges(self) -> int:
        """The number of edges, those to the exit included."""
        return len(self.target)

    @functools.cached_property
    def source(self) -> Ints:
        return read_only(np.arange(self.nodes, dtype=np.int32).repeat(np.diff(self.start)))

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
        Edges(self.labels, self.source, self.target, self.probability, self.length).check()


def _numbers(given: Any, what: str) -> Floats:
    """`given` as an array of floats. `what` names it in an error."""
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        return np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise FastwalkError(f"{what} must be real numbers: {error}.") from None


def _indices(given: ArrayLike, what: str, most: int) -> Ints:
    column = np.asarray(given)
    if column.size and (column.dtype.kind not in "iu" or column.min() < 0 or column.max() > most):
        raise FastwalkError(
            f"each {what} must be an integer from 0 to {most:,}: a position among the labels"
            + (", or their number for the exit." if what == "target" else ".")
        )
    return column.astype(np.int32, copy=False)


def _matrix_lengths(lengths: Any, states: int, source: Ints, target: Ints) -> tuple[Floats, Floats]:
    """The length of each given edge, and of each state's edge to the exit."""
    from scipy import sparse

    if sparse.issparse(lengths):
        lengths = sparse.csr_array(lengths)
    else:
        lengths = _numbers(1 if lengths is None else lengths, "lengths")
    if lengths.shape in ((), (states,)):
        each = np.broadcast_to(lengths, states)
        return each[source], each
    if lengths.shape not in ((states, states), (states, states + 1)):
        raise FastwalkError(
            f"lengths must be one number, one for each row, or a matrix of {states:,} rows with a "
            f"column for each state and perhaps one for the exit; not of shape {lengths.shape}."
        )
    exits = np.ones(states)
    if lengths.shape[1] > states:
        exits = lengths[np.arange(states), np.full(states, states)]
    return (lengths[source, target] if len(source) else np.zeros(0)), exits


def _network_edges(network: Any, weight: str | None, length: str, weighted: bool) -> Edges:
    """A networkx graph's edges. Unless they must be `weighted`, a missing weight is 1."""
    if not hasattr(network, "is_directed"):
        raise FastwalkError(f"expected a networkx graph, not {type(network).__name__}.")
    check_size(len(network), network.number_of_edges())
    if network.is_directed() and "*" in network and set(network["*"]) - {"*"}:
        raise FastwalkError("the node '*' is the exit, so no edge may leave it.")
    nodes = [node for node in network if node != "*"]
    number = {node: index for index, node in enumerate([*nodes, "*"])}
    links = [link for link in network.to_directed(as_view=True).edges(data=True) if link[0] != "*"]
    given = [data.get(weight) for *_, data in links]
    if weighted and None in given:
        raise FastwalkError(
            f"the edge {links[given.index(None)][:2]} has no {weight!r} to give its probability. "
            "Name the attribute with weight=, or say how to exit: exit='link' for one more edge at "
            "each node, or a probability such as exit=0.15."
        )
    source, target = (np.array([number[link[end]] for link in links], int) for end in (0, 1))
    weights = _numbers([1 if share is None else share for share in given], "weights")
    lengths = _numbers([data.get(length, 1) for *_, data in links], "lengths")
    return Edges(as_labels(nodes), source, target, weights, lengths)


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


def depths(nodes: int, source: Ints, target: Ints, root: int) -> Ints:
    """The fewest of these edges that lead from `root` to each node, or −1 if none do."""
    if nodes <= SMALL + 1:  # The exit may count as one more node.
        onward: list[list[int]] = [[] for _ in range(nodes)]
        for one, other in zip(source.tolist(), target.tolist(), strict=True):
            onward[one].append(other)
        found, queue = {root: 0}, [root]
        for node in queue:
            for other in set(onward[node]).difference(found):
                found[other] = found[node] + 1
                queue.append(other)
        return np.array([found.get(node, -1) for node in range(nodes)])

    from scipy.sparse import csgraph, csr_array

    links = csr_array((np.ones(len(source), bool), (source, target)), shape=(nodes, nodes))
    steps = csgraph.dijkstra(links, indices=root, unweighted=True)
    return np.where(np.isfinite(steps), steps, -1).astype(np.int32)
