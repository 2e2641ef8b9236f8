"""The table that a `Graph` holds, from edges as people give them: arrays, matrices or networkx.

The table is sorted by source, target and length, so a graph has the same table in whatever order
its edges came, and tidying a tidy table changes no bit of it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from fastwalk import machine
from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError

MAX_NODES = 10_000_000
MAX_EDGES = 200_000_000
BYTES_PER_EDGE = 100  # at the peak of building a graph and finding its values
MAX_LENGTH = 1e100  # so that the variance of a walk's length is finite too
SUM_TOLERANCE = 1e-6


class Numbered(Sequence[str]):
    """The labels "0", "1", ..., without a string in memory for each."""

    def __init__(self, nodes: int) -> None:
        self._numbers = range(nodes)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        chosen = self._numbers[index]
        return tuple(map(str, chosen)) if isinstance(chosen, range) else str(chosen)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbered | tuple | list) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return f"Numbered({len(self)})"


def as_labels(given: Iterable[object]) -> Sequence[str]:
    """`given` as an immutable sequence of distinct strings."""
    if isinstance(given, Numbered):
        return given
    labels = tuple(map(str, given))
    if len(set(labels)) < len(labels):
        [(label, times)] = Counter(labels).most_common(1)
        raise FastwalkError(f"{times} nodes have the label {label!r}. Give each its own.")
    return labels


def some_of(labels: Sequence[str], nodes: Sequence[int], most: int = 5) -> str:
    """The first few of `nodes` by label, for a message."""
    named = ", ".join(repr(labels[node]) for node in nodes[:most])
    return named if len(nodes) <= most else f"{named} and {len(nodes) - most:,} more"


class EdgeTable(NamedTuple):
    """The arrays of a `Graph`."""

    start: Ints
    target: Ints
    probability: Floats
    length: Floats


class _Edges(NamedTuple):
    """Edges in any order. The pair is source · (nodes + 1) + target, which sorts by both."""

    pair: Ints
    probability: Floats
    length: Floats


def check_size(nodes: int, edges: int) -> None:
    """Refuse a graph past the limits. Call it before allocating one."""
    if nodes < 1:
        raise FastwalkError("a graph needs at least one node besides the exit.")
    for size, limit, what in (nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges"):
        if size > limit:
            raise FastwalkError(f"this graph has {size:,} {what}, and the limit is {limit:,}.")
    if (needed := edges * BYTES_PER_EDGE) > 1e8 and needed > (has := machine.total_memory()):
        raise FastwalkError(
            f"a graph of {edges:,} edges needs about {needed / 1e9:.1f} GB of memory, "
            f"and this process may use {has / 1e9:.1f} GB."
        )


def as_numbers(given: object, what: str) -> Floats:
    """`given` as an array of floats. `what` names it in an error."""
    try:
        if np.iscomplexobj(given):  # type: ignore[arg-type]
            raise TypeError("they are complex")
        return np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise FastwalkError(f"{what} must be real numbers: {error}.") from None


def tidy(
    labels: Sequence[str],
    source: ArrayLike,
    target: ArrayLike,
    probability: ArrayLike,
    length: ArrayLike | None = None,
    exit_length: ArrayLike = 1.0,
) -> EdgeTable:
    """Check the edges, give each node its exit, add up repeats and sort.

    `exit_length`, one number or one per node, is the length of the exits that get added.
    """
    nodes = len(labels)
    check_size(nodes, np.size(source))
    source, target = _indices(source, "source", nodes - 1), _indices(target, "target", nodes)
    probability = as_numbers(probability, "probabilities")
    length = np.ones(source.shape) if length is None else as_numbers(length, "lengths")
    shapes = [column.shape for column in (source, target, probability, length)]
    if source.ndim != 1 or len(set(shapes)) > 1:
        raise FastwalkError(
            "source, target, probability and length must be flat arrays with an entry per edge, "
            f"not of shapes {', '.join(map(str, shapes))}."
        )
    check_numbers(labels, source, target, probability, length)

    divisor, remainder = _balance(labels, source, target, probability)
    if (divisor != 1).any():
        probability = probability / divisor[source]
    short = np.flatnonzero(remainder)
    # Adding 0.0 turns a length of -0.0 into 0.0, so that equal graphs have equal digests.
    edges = _Edges(
        np.concatenate(
            [source.astype(np.int64) * (nodes + 1) + target, short * (nodes + 1) + nodes]
        ),
        np.concatenate([probability, remainder[short]]),
        np.concatenate([length, np.broadcast_to(exit_length, nodes)[short]]) + 0.0,
    )
    edges = _add_repeats(_sort(edges))
    start = np.searchsorted(edges.pair, np.arange(nodes + 1) * (nodes + 1))
    return EdgeTable(start, (edges.pair % (nodes + 1)).astype(np.int32), *edges[1:])


def check_numbers(
    labels: Sequence[str], source: Ints, target: Ints, probability: Floats, length: Floats
) -> None:
    """Refuse the first edge whose probability or length is out of range."""
    for column, what, most, rule in (
        (probability, "probability", 1 + SUM_TOLERANCE, "between 0 and 1"),
        (length, "length", MAX_LENGTH, f"not negative, and at most {MAX_LENGTH:g}"),
    ):
        valid = (column >= 0) & (column <= most)
        if not valid.all():
            edge = valid.argmin()
            end = "the exit" if target[edge] == len(labels) else repr(labels[target[edge]])
            raise FastwalkError(
                f"the edge from {labels[source[edge]]!r} to {end} has {what} {column[edge]:.10g}. "
                f"A {what} must be a number, {rule}."
            )


def _indices(given: ArrayLike, what: str, most: int) -> Ints:
    column = np.asarray(given)
    if column.size and (column.dtype.kind not in "iu" or column.min() < 0 or column.max() > most):
        raise FastwalkError(
            f"each {what} must be an integer from 0 to {most:,}: a position among the labels"
            + (", or their number for the exit." if what == "target" else ".")
        )
    return column.astype(np.int32, copy=False)


def _balance(
    labels: Sequence[str], source: Ints, target: Ints, probability: Floats
) -> tuple[Floats, Floats]:
    """What makes each row sum to 1: a divisor, or the probability of an exit that it lacks."""
    nodes = len(labels)
    total = np.bincount(source, probability, nodes)
    rounding = (np.bincount(source, minlength=nodes) + 2) * np.finfo(float).eps
    has_exit = np.zeros(nodes, bool)
    has_exit[source[target == nodes]] = True
    wrong = np.where(has_exit, abs(total - 1), total - 1) > SUM_TOLERANCE + rounding
    if wrong.any():
        node = int(wrong.argmax())
        rule = "With an edge to the exit they must sum to 1" if has_exit[node] else "The most is 1"
        raise FastwalkError(
            f"the probabilities of the edges from {labels[node]!r} sum to {total[node]:.10g}. "
            f"{rule}, within {SUM_TOLERANCE:g}."
        )
    off = abs(total - 1) > rounding
    short = off & ~has_exit & (total < 1)
    return np.where(off & ~short, total, 1.0), np.where(short, 1 - total, 0.0)


def _sort(edges: _Edges) -> _Edges:
    """The edges that can be taken, in order."""
    order = np.argsort(edges.pair, kind="stable")
    if not edges.probability.all():
        order = order[edges.probability[order] > 0]
    pair = edges.pair[order]
    # Sorting on several keys is slow, so only parallel edges get it.
    repeats = np.flatnonzero(pair[1:] == pair[:-1])
    if len(repeats):
        parallel = np.zeros(len(pair), bool)
        parallel[repeats] = parallel[repeats + 1] = True
        among = order[parallel]
        order[parallel] = among[np.lexsort((edges.length[among], pair[parallel]))]
    return _Edges(pair, edges.probability[order], edges.length[order])


def _add_repeats(edges: _Edges) -> _Edges:
    """Sorted edges, with those of the same ends and length made one."""
    pair, probability, length = edges
    new = np.ones(len(pair), bool)
    new[1:] = (pair[1:] != pair[:-1]) | (length[1:] != length[:-1])
    if new.all():
        return edges
    return _Edges(pair[new], np.add.reduceat(probability, np.flatnonzero(new)), length[new])


def matrix_edges(
    matrix: Any, lengths: Any, labels: Iterable[object] | None
) -> tuple[Sequence[str], EdgeTable]:
    """The labels and table for `Graph.from_matrix`."""
    from scipy import sparse

    if hasattr(matrix, "columns"):  # a DataFrame, whose columns may stand in another order
        if len(matrix.index) != len(matrix.columns) or set(matrix.index) != set(matrix.columns):
            raise FastwalkError("the matrix's rows and columns must have the same labels.")
        matrix = matrix[matrix.index]
        labels = matrix.index if labels is None else labels
    if not sparse.issparse(matrix):
        matrix = as_numbers(matrix, "the matrix's entries")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise FastwalkError(f"a transition matrix must be square, not of shape {matrix.shape}.")
    states = matrix.shape[0]
    check_size(states, matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix)))
    names = Numbered(states) if labels is None else as_labels(labels)
    if len(names) != states:
        raise FastwalkError(f"the matrix has {states:,} rows, but there are {len(names):,} labels.")
    if sparse.issparse(matrix):
        source, target, probability = sparse.find(matrix)
    else:
        source, target = np.nonzero(matrix)
        probability = matrix[source, target]
    probability = as_numbers(probability, "the matrix's entries")

    length, exit_length = _lengths(lengths, states, source, target)

    node = ~_absorbing(states, source, target, probability)
    if not node.all():
        names = tuple(names[state] for state in np.flatnonzero(node).tolist())
        number, kept = np.where(node, np.cumsum(node) - 1, len(names)), node[source]
        source, target = number[source[kept]], number[target[kept]]
        probability, length = probability[kept], length[kept]
    return names, tidy(names, source, target, probability, length, exit_length[node])


def networkx_edges(
    network: Any, weight: str | None, length: str, exit: float | str | None
) -> tuple[Sequence[str], EdgeTable]:
    """The labels and table for `Graph.from_networkx`."""
    if not hasattr(network, "is_directed"):
        raise FastwalkError(f"expected a networkx graph, not {type(network).__name__}.")
    check_size(len(network), network.number_of_edges())
    number = {node: index for index, node in enumerate(n for n in network if n != "*")}
    labels, nodes = as_labels(number), len(number)
    number["*"] = nodes
    links = network if network.is_directed() else network.to_directed(as_view=True)
    edges = [edge for edge in links.edges(data=True) if edge[0] != "*"]
    if network.is_directed() and "*" in network and set(network["*"]) - {"*"}:
        raise FastwalkError("the node '*' is the exit, so no edge may leave it.")
    source, target = (np.array([number[edge[end]] for edge in edges], int) for end in (0, 1))
    lengths = as_numbers([data.get(length, 1) for *_, data in edges], "lengths")

    given = [data.get(weight) for *_, data in edges]
    if exit is None:
        if None in given:
            raise FastwalkError(
                f"the edge {edges[given.index(None)][:2]} has no {weight!r} to give its "
                "probability. Name the attribute with weight=, or say how to exit: "
                "exit='link' for one more edge at each node, or a probability such as exit=0.15."
            )
        return labels, tidy(labels, source, target, as_numbers(given, "weights"), lengths)

    weights = as_numbers([1 if share is None else share for share in given], "weights")
    if exit != "link" and (isinstance(exit, str) or not 0 <= exit <= 1):
        raise FastwalkError(f"exit must be 'link' or a probability from 0 to 1, not {exit!r}.")
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        edge = int(valid.argmin())
        raise FastwalkError(
            f"the edge {edges[edge][:2]} has weight {weights[edge]}. "
            "A weight must be finite and not negative."
        )
    total = np.bincount(source, weights, nodes)
    exits = 1 / (total + 1) if exit == "link" else np.where(total > 0, exit, 1)
    probability = (1 - exits[source]) * weights / np.where(total > 0, total, 1)[source]
    every = np.arange(nodes)
    return labels, tidy(
        labels,
        np.append(source, every),
        np.append(target, np.full(nodes, nodes)),
        np.append(probability, exits),
        np.append(lengths, np.ones(nodes)),
    )


def _lengths(lengths: Any, states: int, source: Ints, target: Ints) -> tuple[Floats, Floats]:
    """The length of each given edge, and of each state's edge to the exit."""
    from scipy import sparse

    if sparse.issparse(lengths):
        lengths = sparse.csr_array(lengths)
    else:
        lengths = as_numbers(1 if lengths is None else lengths, "lengths")
    if lengths.shape in ((), (states,)):
        each = np.broadcast_to(lengths, states)
        return each[source], each
    if lengths.shape not in ((states, states), (states, states + 1)):
        raise FastwalkError(
            "lengths must be one number, one for each row, or a matrix of shape "
            f"{(states, states)} or, with the exit last, {(states, states + 1)}; "
            f"not {lengths.shape}."
        )
    exits = np.ones(states)
    if lengths.shape[1] > states:
        exits = lengths[np.arange(states), np.full(states, states)]
    return (lengths[source, target] if len(source) else np.zeros(0)), exits


def _absorbing(states: int, source: Ints, target: Ints, probability: Floats) -> Flags:
    """The states that only lead to themselves."""
    absorbing = np.zeros(states, bool)
    absorbing[source[(probability >= 1) & (probability <= 1 + SUM_TOLERANCE)]] = True
    absorbing[source[source != target]] = False
    return absorbing
