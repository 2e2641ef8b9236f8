"""What a set of results holds: its experiments, what tells them apart, and their rows' shapes.

An experiment's identity is kept as data. Text is made from it only to be shown.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Flags, Ints
from fastwalk.engine.quantities import QUANTITIES, Quantity
from fastwalk.errors import FastwalkError
from fastwalk.results.shards import Shard

if TYPE_CHECKING:
    from fastwalk.graphs.graph import Graph

Parameter: TypeAlias = int | float | str | bool
Read: TypeAlias = Callable[[str, int, slice], np.ndarray]  # from array, experiment and rows

PARTS = ("graph", "policy", "adversary")
CURVES = tuple(name for name, quantity in QUANTITIES.items() if quantity.axis == "checkpoint")
COUNTS = tuple(name for name, quantity in QUANTITIES.items() if quantity.axis == "node")
ARRAYS = {"done": Quantity("done", "seed", "uint8"), **QUANTITIES}

# Rows are read and copied in pieces of about this size, however many seeds there are.
PIECE_BYTES = 8 << 20


class NamedPart(NamedTuple):
    """A graph, policy or adversary: its name, and the parameters that aren't at their defaults."""

    name: str
    given: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        listed = ",".join([f"{key}={text}" for key, text in self.given])
        return f"{self.name}:{listed}" if listed else self.name

    @classmethod
    def parse(cls, text: str) -> "NamedPart":
        """Return the part that shows as `text`. A file's odd name is left whole."""
        if not (match := re.fullmatch(r"(.*?):([\w-]+=.+)", text)):
            return cls(text)
        pairs = (pair.partition("=") for pair in re.split(r",(?=[\w-]+=)", match[2]))
        return cls(match[1], tuple((key, value) for key, _, value in pairs))


def split_name(typed: str) -> tuple[str, dict[str, str]]:
    """Return a name and its parameters, as typed. A file's odd name is left whole."""
    try:
        return specs.parse(typed)
    except FastwalkError:
        return typed, {}


NO_ADVERSARY = NamedPart("none")
ALL = NamedPart("all")  # stands for a part that has been pooled or set aside


class Identity(NamedTuple):
    """Two experiments are the same one if these are equal.

    Each field with a default is a condition of a run, and its default means "as usual". It takes
    its value from the `Experiment`'s attribute of the same name, and is stored and shown from here.
    """

    graph: NamedPart
    policy: NamedPart
    adversary: NamedPart
    epochs: int
    then: tuple[NamedPart, ...] = ()
    period: int | None = None
    delay: int = 0
    batch: int = 1
    split: bool = False

    def __str__(self) -> str:
        against = "" if self.adversary == NO_ADVERSARY else f" against {self.adversary}"
        under = "".join(f", {phrase(name, value)}" for name, value in self.conditions.items())
        return f"{self.policy} on {self.graph}{against} at T = {self.epochs:,}{under}"

    @property
    def conditions(self) -> dict[str, Any]:
        """The conditions that aren't as usual."""
        return {n: self.setting(n) for n, usual in CONDITIONS.items() if getattr(self, n) != usual}

    def setting(self, name: str) -> Any:
        """Return a field as a cell of a table: a number, text or None."""
        value = getattr(self, name)
        if name == "then":
            return " + ".join(map(str, value or ())) or "none"
        return str(value) if name in PARTS else value

    def without(self, names: Collection[str]) -> "Identity":
        """Return this identity with `names` blanked, such as "delay" or "graph.seed"."""
        blanks: dict[str, Any] = {}
        for name in names:
            field, _, key = name.partition(".")
            if key:
                part = blanks.get(field, getattr(self, field))
                blanks[field] = NamedPart(part.name, tuple([p for p in part.given if p[0] != key]))
            elif field in self._fields:
                blanks[field] = ALL if field in PARTS else None
        return self._replace(**blanks) if blanks else self


CONDITIONS: Mapping[str, Any] = Identity._field_defaults


def phrase(name: str, value: Any) -> str:
    """Return the horizon or a condition in words: "T = 1,000", "delay 10", "then ring:best=3"."""
    if isinstance(value, bool):
        return name if value else f"no {name}"
    if name == "then":
        return f"then {value}"
    return f"T = {value:,}" if name == "epochs" else f"{name} {value:,}"


@dataclass(frozen=True, eq=False)
class Entry:
    """One experiment, as results remember it."""

    identity: Identity
    # Of each thing that can change under its name, such as "the graph site.csv".
    digests: Mapping[str, str]
    epoch: Ints  # at each checkpoint
    parameters: Mapping[str, Parameter]
    device: str
    fingerprint: str
    graph_key: str  # names the stored graph and playable nodes, which experiments share
    playable_count: int
    seeds: int  # how many have been asked of it, over all shards
    widest_gap: float = math.inf  # the most regret that one epoch can add, where that is known
    precision: str | None = None  # such as "2%", if that is what chose its number of seeds
    short: bool = False  # whether it has yet to reach that precision

    def __str__(self) -> str:
        return str(self.identity)

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """All that it can be selected by: its identity's fields, its device and its parameters."""
        names = {name: self.identity.setting(name) for name in (*PARTS, "then")}
        return {**self.identity._asdict(), **names, "device": self.device, **self.parameters}


@dataclass(frozen=True, eq=False)
class Contents:
    """The experiments of a set of results, and what they share.

    An experiment goes by its `place` among the entries. In each array it has a row for each seed.
    """

    entries: tuple[Entry, ...]
    root_seed: int
    record: tuple[str, ...]
    provenance: tuple[Mapping[str, Any], ...]
    shard: Shard | None = None  # if these are one share of a run's seeds

    @functools.cached_property
    def seeds(self) -> int:
        """The number of rows that the experiment with the most needs."""
        return len(self.shard.numbers) if self.shard else max(e.seeds for e in self.entries)

    @property
    def checkpoints(self) -> int:
        return len(self.entries[0].epoch)

    @property
    def quantities(self) -> tuple[str, ...]:
        return "regret", *self.record

    @property
    def arrays(self) -> tuple[str, ...]:
        return "done", *self.quantities

    def rows(self, place: int) -> int:
        """Return how many rows, from the first, can hold an experiment's seeds."""
        return int(self.rows_of(self.entries[place].seeds))

    def seeds_at(self, rows: range) -> Ints:
        """Return the seeds that these rows stand for. They differ only in a shard."""
        numbers = np.arange(rows.start, rows.stop)
        return self.shard.numbers[numbers] if self.shard else numbers

    def rows_of(self, seeds: Any) -> Any:
        """Return the rows that stand for these seeds."""
        return np.searchsorted(self.shard.numbers, seeds) if self.shard else seeds

    def moved(self, rows: range, old: "Contents") -> list[range]:
        """Return the runs of rows that stand for the same seeds as these rows of `old`."""
        return runs(self.rows_of(old.seeds_at(rows))) if self.shard or old.shard else [rows]

    def row_shape(self, array: str, place: int) -> tuple[int, ...]:
        """Return the shape of one of an experiment's rows, which is () if it is one number."""
        shapes = {"checkpoint": (self.checkpoints,), "node": (self.entries[place].playable_count,)}
        return shapes.get(ARRAYS[array].axis, ())

    def row_bytes(self, array: str, place: int) -> int:
        return math.prod(self.row_shape(array, place)) * np.dtype(ARRAYS[array].dtype).itemsize

    def seed_bytes(self, place: int) -> int:
        """Return the size of all that is kept of one seed."""
        return sum(self.row_bytes(array, place) for array in self.arrays)


class StoredGraph(NamedTuple):
    graph: "Graph"
    playable: Ints


class Reader:
    """Reads results in memory, from `arrays[name][place]`. A `FileReader` does so from a file."""

    path: Path | None = None

    def __init__(
        self, contents: Contents, arrays: Mapping[str, Any], graphs: Mapping[str, StoredGraph]
    ) -> None:
        self.contents, self._arrays, self._graphs = contents, arrays, graphs

    @contextmanager
    def reading(self) -> Iterator[Read]:
        """Give a function that reads rows as they are now. Read their `done` flags first."""
        yield lambda array, place, rows: self._arrays[array][place][rows]

    def done(self, places: Iterable[int]) -> Iterator[Flags]:
        """Yield the flags of each experiment's finished rows."""
        with self.reading() as read:
            for place in places:
                yield read("done", place, slice(self.contents.rows(place))) == 1

    def graph(self, key: str) -> StoredGraph:
        return self._graphs[key]


def pieces(rows: range, row_bytes: int) -> Iterator[slice]:
    """Cut rows into slices that are small enough to hold in memory."""
    step = max(1, PIECE_BYTES // max(row_bytes, 1))
    for first in range(rows.start, rows.stop, step):
        yield slice(first, min(first + step, rows.stop))


def runs(rows: Ints) -> list[range]:
    """Return ascending rows as runs of consecutive ones."""
    edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist(), len(rows)]
    return [range(rows[a], rows[b - 1] + 1) for a, b in itertools.pairwise(edges) if a < b]


def spell_bytes(size: float) -> str:
    """Return a size as people write it, such as "16.2 MB"."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.0f} PB"
