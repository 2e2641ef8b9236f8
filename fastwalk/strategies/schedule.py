"""Any lengths at all, from a table with a row for each epoch and a column for each edge.

A column named `a>b` sets the edge from a to b, `a>*` a's exit, and `a>` all edges that leave a.
Edges that no column names keep their lengths. Without names, the columns are all the edges, in the
graph's order.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.errors import FastwalkError
from fastwalk.graphs.edges import MAX_LENGTH
from fastwalk.graphs.graph import Graph, read_only
from fastwalk.strategies.adversary import FIXED, Adversary, Arena, Channels
from fastwalk.strategies.identity import flatten
from fastwalk.strategies.reach import digest


class Rows(NamedTuple):
    lengths: Floats  # [row, channel]
    hold: int


@dataclass(frozen=True)
class Schedule(Adversary[Rows]):
    """Lengths read from a file or an array, a row an epoch."""

    name = "schedule"

    file: str | None = None
    lengths: Any = None
    """In place of a file: an array, a DataFrame, or a mapping from names to columns."""
    hold: int = 1
    """Epochs a row."""
    repeat: bool = False

    def check(self) -> None:
        self.require("hold", self.hold > 0, "1 or more")
        if (self.file is None) == (self.lengths is None):
            raise FastwalkError("schedule needs a file or lengths, as in schedule:file=table.csv.")
        rows = self._table[1]
        if rows.ndim != 2 or not rows.size:
            raise FastwalkError("a schedule needs a row for each epoch and a column for each edge.")
        for row, column in np.argwhere(~((rows >= 0) & (rows <= MAX_LENGTH)))[:1]:
            raise FastwalkError(
                f"row {row + 1}, column {column + 1} of the schedule is {rows[row, column]}. "
                f"A length must be a number, not negative, and at most {MAX_LENGTH:g}."
            )

    @classmethod
    def _build(cls, parameters: Mapping[str, Any], base: Path | None) -> Self:
        """The file keeps its name as written, so that a sweep can resume from another folder."""
        built = super()._build(parameters, base)
        if built.file is not None:
            object.__setattr__(built, "file", str(parameters["file"]))
        return built

    @functools.cached_property
    def _table(self) -> tuple[list[str] | None, Floats]:
        """Read once, so that the schedule travels to workers without its file."""
        if self.file is not None:
            from fastwalk.tables import read_numbers

            names, rows = read_numbers(self.file)
            return names, np.array(rows, order="C")
        try:
            if not hasattr(self.lengths, "keys"):
                return None, np.array(self.lengths, float, order="C")
            columns = np.array([self.lengths[name] for name in self.lengths], float)
            return [str(name) for name in self.lengths], columns.T.copy()
        except (TypeError, ValueError) as error:
            raise FastwalkError(f"a schedule must be a table of numbers: {error}") from error

    @property
    def parameters(self) -> dict[str, Any]:
        parameters = super().parameters
        if self.lengths is not None and "_table" in vars(self):
            parameters["lengths"] = f"table-{self.fingerprint[:8]}"
        return parameters

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.hold, *flatten(self._table))

    def channels(self, arena: Arena) -> Channels:
        names, rows = self._table
        if len(rows) * self.hold < arena.epochs and not self.repeat:
            raise FastwalkError(
                f"the schedule covers {len(rows) * self.hold:,} epochs, and the run has "
                f"{arena.epochs:,}. Add rows, or set hold=EPOCHS or repeat=true."
            )
        if names is None and rows.shape[1] != arena.graph.edges:
            raise FastwalkError(
                f"the schedule has {rows.shape[1]:,} columns and the graph {arena.graph.edges:,} "
                "edges. Give each edge a column, or name the columns, as in a>b or a>*."
            )
        of_edge = np.arange(rows.shape[1]) if names is None else _named(arena.graph, names)
        rounds, rest = divmod(arena.epochs, len(rows) * self.hold)
        uses = rounds * self.hold + np.clip(rest - self.hold * np.arange(len(rows)), 0, self.hold)
        return Channels(of_edge, np.einsum("r,rc", uses, rows) / arena.epochs, rows.max())

    def start(self, arena: Arena, lanes: int) -> Rows:
        return Rows(read_only(self._table[1].view()), self.hold)

    @staticmethod
    def set_lengths(s: Rows, value: Floats, lane: int, t: int, rng: Words) -> None:
        row = (t - 1) // s.hold % len(s.lengths)
        for channel in range(len(value)):
            value[channel, lane] = s.lengths[row, channel]


def _named(graph: Graph, names: list[str]) -> Ints:
    of_edge = np.full(graph.edges, FIXED)
    for channel, name in enumerate(names):
        source, arrow, target = (part.strip() for part in name.replace("->", ">").partition(">"))
        if not arrow:
            raise FastwalkError(f"schedule column {name!r} names no edge. Write a>b, a>* or a>.")
        node = graph.index(source)
        edges = np.arange(graph.start[node], graph.start[node + 1])
        if target:
            end = graph.nodes if target == "*" else graph.index(target.replace("\\*", "*"))
            edges = edges[graph.target[edges] == end]
        if not len(edges) or (of_edge[edges] != FIXED).any():
            fault = "another column sets too" if len(edges) else f"{graph.name} doesn't have"
            raise FastwalkError(f"schedule column {name!r} names an edge that {fault}.")
        of_edge[edges] = channel
    return of_edge
