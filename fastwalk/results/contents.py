"""What a set of results says about itself: everything but the numbers and the graphs."""

import functools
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
    seeds: int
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
        return np.array(self.shard.held_seeds if self.shard else range(self.seeds), np.int64)

    def rows(self, experiment: int) -> int:
        """How many rows, from the first, can hold the experiment's seeds."""
        asked = self.entries[experiment].seeds
        return self.seeds if asked is None else asked

    def locate(self, quantity: str, experiment: int) -> Location:
        kept = QUANTITIES[quantity]
        width = kept.columns(self.checkpoints, self.entries[experiment].playable_count)
        dtype = np.dtype(kept.dtype).newbyteorder("<").str
        if kept.axis == "node":  # graphs differ in size, so these can't be stacked
            return Location(f"{quantity}/{experiment}", None, width, dtype)
        return Location(quantity, experiment, width, dtype)

    def datasets(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The shape and type of each array that a run fills in."""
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
        """The size of one seed's results."""
        return 1 + sum(self.locate(name, experiment).row_bytes for name in self.quantities)

    @property
    def nbytes(self) -> int:
        return self.seeds * sum(map(self.seed_bytes, range(len(self.entries))))


def pieces(seeds: range, row_bytes: int) -> Iterator[slice]:
    """`seeds` in slices that are small enough to hold in memory."""
    step = max(1, PIECE_BYTES // max(row_bytes, 1))
    for first in range(seeds.start, seeds.stop, step):
        yield slice(first, min(first + step, seeds.stop))


def spans(flags: np.ndarray) -> list[range]:
    """The runs of consecutive seeds whose flag is set."""
    edges = np.flatnonzero(np.diff(flags.astype(bool), prepend=False, append=False)).tolist()
    return [range(first, stop) for first, stop in zip(edges[::2], edges[1::2], strict=True)]


def spell_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.0f} PB"
