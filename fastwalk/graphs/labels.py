"""The names of a graph's nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from fastwalk.errors import FastwalkError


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
