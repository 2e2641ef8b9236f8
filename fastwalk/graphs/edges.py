"""From edges as people give them to the one table that a `Graph` holds.

The table is sorted by source, target and length, so a graph has the same table in whatever order
its edges came, and tidying a tidy table changes no bit of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwalk import machine
from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError

MAX_NODES = 10_000_000
MAX_EDGES = 200_000_000
BYTES_PER_EDGE = 100  # at the peak of building a graph and finding its values
MAX_LENGTH = 1e100  # so that the variance of a walk's length is finite too
SUM_TOLERANCE = 1e-6


class EdgeTable(NamedTuple):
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
    pair, probability, length = edges
    new = np.ones(len(pair), bool)
    new[1:] = (pair[1:] != pair[:-1]) | (length[1:] != length[:-1])
    if new.all():
        return edges
    return _Edges(pair[new], np.add.reduceat(probability, np.flatnonzero(new)), length[new])
