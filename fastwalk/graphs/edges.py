"""Edges in any order, and the table that a `Graph` makes of them.

The table is sorted by source, target and length, so a graph has the same table in whatever order
its edges came, and tidying a tidy table changes no bit of it.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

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

    def __getitem__(self, index: int | slice) -> Any:
        chosen = self._numbers[index]
        return tuple(map(str, chosen)) if isinstance(chosen, range) else str(chosen)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numbered | tuple | list) and tuple(self) == tuple(other)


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


def check_size(nodes: int, edges: int) -> None:
    """Refuse a graph past the limits. Call it before allocating one."""
    if nodes < 1:
        raise FastwalkError("a graph needs at least one node besides the exit.")
    for size, limit, what in (nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges"):
        if size > limit:
            raise FastwalkError(f"this graph has {size:,} {what}, and the limit is {limit:,}.")
    needed = edges * BYTES_PER_EDGE
    if needed > 1e8 and needed > machine.total_memory():
        raise FastwalkError(
            f"a graph of {edges:,} edges needs about {needed / 1e9:.1f} GB of memory, "
            f"and this process may use {machine.total_memory() / 1e9:.1f} GB."
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Edges:
    """Arrays with an entry for each edge. A target of `nodes` is the exit."""

    labels: Sequence[str]
    source: Ints
    target: Ints
    weight: Floats  # a probability, or a number to be made into one
    length: Floats

    @property
    def nodes(self) -> int:
        return len(self.labels)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def take(self, rows: Any) -> Self:
        """The edges that an index or a mask picks."""
        columns = "source", "target", "weight", "length"
        return self.replace(**{name: getattr(self, name)[rows] for name in columns})

    def totals(self, counted: Flags | None = None) -> Floats:
        """The sum of the weights of each node's edges, or of those that are `counted`."""
        weight = self.weight if counted is None else self.weight * counted
        return np.asarray(np.bincount(self.source, weight, self.nodes), float)

    def has_exit(self) -> Flags:
        """The nodes with an edge to the exit, even if its weight is 0."""
        return np.bincount(self.source[self.target == self.nodes], minlength=self.nodes) > 0

    def with_exits(self, probability: Floats, length: Floats | float = 1.0) -> Self:
        """With a further edge to the exit from each node whose `probability` isn't 0."""
        leaving = np.flatnonzero(probability).astype(np.int32)
        return self.replace(
            source=np.append(self.source, leaving),
            target=np.append(self.target, np.full_like(leaving, self.nodes)),
            weight=np.append(self.weight, probability[leaving]),
            length=np.append(self.length, np.full(self.nodes, length)[leaving]),
        )

    def absorbing(self) -> Flags:
        """The states that lead only to themselves, if the weights are probabilities."""
        stays = self.totals(self.source == self.target)
        certain = (stays >= 1) & (stays <= 1 + SUM_TOLERANCE)
        return np.asarray(certain & (self.totals(self.source != self.target) == 0))

    def exiting_at(self, states: Flags) -> Self:
        """With these states made the exit, and the others numbered anew."""
        if not states.any():
            return self
        labels = tuple(self.labels[node] for node in np.flatnonzero(~states).tolist())
        number = np.append(np.where(states, len(labels), np.cumsum(~states) - 1), len(labels))
        kept = self.take(~states[self.source])
        return kept.replace(labels=labels, source=number[kept.source], target=number[kept.target])

    def check(self, weight: str = "probability", heaviest: float = 1 + SUM_TOLERANCE) -> None:
        """Refuse the first edge whose weight or length is out of range."""
        ranges = (self.weight, weight, heaviest), (self.length, "length", MAX_LENGTH)
        for column, what, most in ranges:
            valid = (column >= 0) & (column <= most)
            if not valid.all():
                edge = valid.argmin()
                source, target = self.source[edge], self.target[edge]
                end = "the exit" if target == self.nodes else repr(self.labels[target])
                raise FastwalkError(
                    f"the edge from {self.labels[source]!r} to {end} has {what} "
                    f"{column[edge]:.10g}. A {what} must be a number from 0 to {most:g}."
                )

    def table(
        self, exit_length: Floats | float = 1.0
    ) -> tuple[Sequence[str], Ints, Ints, Floats, Floats]:
        """The labels and arrays of a `Graph`. Any exits that get added have `exit_length`."""
        check_size(self.nodes, len(self.source))
        self.check()
        edges = self._summing_to_one(exit_length)._sorted()
        start = edges.source.searchsorted(np.arange(self.nodes + 1, dtype=edges.source.dtype))
        # Adding 0.0 turns a length of -0.0 into 0.0, so that equal graphs have equal digests.
        return as_labels(self.labels), start, edges.target, edges.weight, edges.length + 0.0

    def _summing_to_one(self, exit_length: Floats | float) -> Self:
        """With an exit for what a node without one lacks, and any other node's sum scaled to 1."""
        total = self.totals()
        rounding = (np.bincount(self.source, minlength=self.nodes) + 2) * np.finfo(float).eps
        off = abs(total - 1) > rounding
        if not off.any():
            return self
        has_exit = self.has_exit()
        wrong = np.where(has_exit, abs(total - 1), total - 1) > SUM_TOLERANCE + rounding
        if wrong.any():
            node = int(wrong.argmax())
            raise FastwalkError(
                f"the probabilities of the edges from {self.labels[node]!r} sum to "
                f"{total[node]:.10g}. They must sum to 1 within {SUM_TOLERANCE:g}, or to less if "
                "none of the edges leads to the exit."
            )
        short = off & ~has_exit & (total < 1)
        scaled = self.replace(weight=self.weight / np.where(off & ~short, total, 1)[self.source])
        return scaled.with_exits(np.where(short, 1 - total, 0), exit_length)

    def _sorted(self) -> Self:
        """The edges that can be taken, in order, with those of the same ends and length as one."""
        order = (self.source * np.int64(self.nodes + 1) + self.target).argsort(kind="stable")
        edges = self.take(order if self.weight.all() else order[self.weight[order] > 0])
        again = (edges.source[1:] == edges.source[:-1]) & (edges.target[1:] == edges.target[:-1])
        if not again.any():
            return edges
        # Sorting on several keys is slow, so only parallel edges get it.
        places = np.flatnonzero(np.append(again, False) | np.append(False, again))
        parallel = edges.take(places)
        order = np.lexsort((parallel.length, parallel.target, parallel.source))
        edges.weight[places], edges.length[places] = parallel.weight[order], parallel.length[order]
        first = np.flatnonzero(np.append(True, ~again | (edges.length[1:] != edges.length[:-1])))
        return edges.take(first).replace(weight=np.add.reduceat(edges.weight, first))
