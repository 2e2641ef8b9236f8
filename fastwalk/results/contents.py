"""What a set of results says about itself: everything but the numbers and the graphs."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.results.identity import PARTS, Identity, Ingredient
from fastwalk.results.shards import Shard

Parameter: TypeAlias = int | float | str | bool

CURVES = tuple(name for name, quantity in QUANTITIES.items() if quantity.axis == "checkpoint")
COUNTS = tuple(name for name, quantity in QUANTITIES.items() if quantity.axis == "node")

# Rows are read and copied in pieces of about this size, however many seeds there are.
PIECE_BYTES = 8 << 20


@dataclass(frozen=True, eq=False)
class Entry:
    """One experiment, as results remember it."""

    identity: Identity
    digests: Mapping[Ingredient, str]
    epoch: Ints  # at each checkpoint
    parameters: Mapping[str, Parameter]
    device: str
    fingerprint: str
    graph_key: str  # names the stored graph and playable nodes, which experiments share
    playable_count: int
    widest_gap: float = math.inf  # the most regret that one epoch can add, where that is known
    # How many seeds have been asked of it. None is all that its results have rows for.
    seeds: int | None = None
    precision: str | None = None  # such as "2%", if that is what chose its number of seeds
    short: bool = False  # whether it has yet to reach that precision

    def __str__(self) -> str:
        return str(self.identity)

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """All that it can be selected by: its identity's fields, its device and its parameters."""
        names = {name: self.identity.setting(name) for name in (*PARTS, "then")}
        return {**self.identity._asdict(), **names, "device": self.device, **self.parameters}


class Location(NamedTuple):
    """Where one experiment's rows of one quantity lie: a row for each seed."""

    dataset: str
    experiment: int | None  # its position in a dataset that all share, or None if it has its own
    width: int
    dtype: str

    def at(self, seeds: slice) -> tuple[int | slice, ...]:
        return (seeds,) if self.experiment is None else (self.experiment, seeds)

    @property
    def row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Contents:
    """The experiments of a results file, and what they share."""

    entries: tuple[Entry, ...]
    seeds: int  # the rows of every array: as many as the experiment with the most needs
    root_seed: int
    record: tuple[str, ...]
    provenance: tuple[Mapping[str, Any], ...]
    shard: Shard | None = None  # if these are one share of a run's seeds

    @property
    def checkpoints(self) -> int:
        return len(self.entries[0].epoch)

    @property
    def quantities(self) -> tuple[str, ...]:
        return "regret", *self.record

    @property
    def seed_numbers(self) -> Ints:
        """The seed that each row stands for. It differs from the row only in a shard."""
        return self.seeds_at(slice(0, self.seeds))

    def seeds_at(self, rows: slice) -> Ints:
        """Return the seeds that these rows stand for."""
        if self.shard:
            return self.shard.numbers[rows].astype(np.int64)
        return np.arange(rows.start, rows.stop)

    def rows_of(self, seeds: Ints) -> Ints:
        """Return the rows that stand for these seeds."""
        if self.shard:
            return np.searchsorted(self.shard.numbers, seeds.astype(self.shard.numbers.dtype))
        return seeds

    def moved(self, rows: range, old: "Contents") -> list[range]:
        """Return the runs of rows that stand for the same seeds as these rows of `old`."""
        if not self.shard and not old.shard:
            return [rows]
        return consecutive(self.rows_of(old.seeds_at(slice(rows.start, rows.stop))))

    def asked(self, experiment: int) -> int:
        """Return how many seeds have been asked of an experiment, over all shards."""
        return self.entries[experiment].seeds or self.seeds

    def rows(self, experiment: int) -> int:
        """Return how many rows, from the first, can hold an experiment's seeds."""
        asked = self.asked(experiment)
        return int(self.rows_of(np.array(asked))) if self.shard else asked

    def locate(self, quantity: str, experiment: int) -> Location:
        """Return where an experiment's rows of a quantity lie."""
        kept = QUANTITIES[quantity]
        width = kept.columns(self.checkpoints, self.entries[experiment].playable_count)
        dtype = np.dtype(kept.dtype).newbyteorder("<").str
        if kept.axis == "node":  # graphs differ in size, so these can't be stacked
            return Location(f"{quantity}/{experiment}", None, width, dtype)
        return Location(quantity, experiment, width, dtype)

    def datasets(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """Return the shape and type of each array that a run fills in."""
        stacked = (len(self.entries), self.seeds)
        found: dict[str, tuple[tuple[int, ...], str]] = {"done": (stacked, "u1")}
        for quantity in self.quantities:
            axis = QUANTITIES[quantity].axis
            for experiment in range(len(self.entries) if axis == "node" else 1):
                location = self.locate(quantity, experiment)
                rows = (self.seeds,) if location.experiment is None else stacked
                found[location.dataset] = (
                    rows if axis == "seed" else (*rows, location.width),
                    location.dtype,
                )
        return found

    def seed_bytes(self, experiment: int) -> int:
        """Return the size of one seed's results."""
        return 1 + sum(self.locate(name, experiment).row_bytes for name in self.quantities)


def pieces(seeds: range, row_bytes: int) -> Iterator[slice]:
    """Cut `seeds` into slices that are small enough to hold in memory."""
    step = max(1, PIECE_BYTES // max(row_bytes, 1))
    for first in range(seeds.start, seeds.stop, step):
        yield slice(first, min(first + step, seeds.stop))


def spans(flags: np.ndarray) -> list[range]:
    """Return the runs of consecutive rows whose flag is set."""
    edges = np.flatnonzero(np.diff(flags.astype(bool), prepend=False, append=False)).tolist()
    return [range(first, stop) for first, stop in zip(edges[::2], edges[1::2], strict=True)]


def consecutive(rows: Ints) -> list[range]:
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
