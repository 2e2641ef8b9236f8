"""The results of one experiment. Every figure here counts finished seeds only."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.engine.quantities import QUANTITIES, RECORDS, STOPPING
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results import estimates
from fastwalk.results.contents import COUNTS, CURVES, Entry, Location, Parameter, pieces
from fastwalk.results.identity import NO_ADVERSARY
from fastwalk.results.readers import Reader

if TYPE_CHECKING:
    import pandas as pd

    from fastwalk.graphs.graph import Graph

# Exact quantiles need whole columns in memory. More columns than fit here take more passes.
_QUANTILE_BYTES = 128 << 20


class Outcome:
    """One experiment's description and its seeds' results.

    A `quantity` is "regret" or a record. Its columns are playable nodes for "plays" and "covers",
    just one for "stopped", "recommended" and "shortfall", and checkpoints for the rest.
    """

    def __init__(self, reader: Reader, index: int) -> None:
        self._reader, self._index = reader, index
        self._entry = entry = reader.contents.entries[index]
        self.graph_name = str(entry.identity.graph)
        self.policy_name = str(entry.identity.policy)
        self.adversary_name = str(entry.identity.adversary)
        self.epochs = entry.identity.epochs
        self.epoch = entry.epoch  # at each checkpoint
        self.device = entry.device
        self.fingerprint = entry.fingerprint

    def __repr__(self) -> str:
        return f"<Outcome: {self._entry}>"

    def __str__(self) -> str:
        return str(self._entry)

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every resolved parameter, under names such as "graph.nodes" and "policy.scale"."""
        return dict(self._entry.parameters)

    @property
    def graph(self) -> "Graph":
        return self._reader.graph(self._entry.graph_key).graph

    @property
    def playable_nodes(self) -> Ints:
        """The positions in `graph` of the nodes that could be played."""
        return self._reader.graph(self._entry.graph_key).playable

    @property
    def playable(self) -> tuple[str, ...]:
        """Their labels."""
        labels = self.graph.labels
        return tuple(labels[node] for node in self.playable_nodes.tolist())

    def done(self) -> Flags:
        """Which seeds are finished."""
        with self._reader.arrays() as arrays:
            return _done(self, arrays)

    def rows(self, quantity: str = "regret", columns: int | slice = slice(None)) -> np.ndarray:
        """A row for each finished seed. Choose `columns` to hold less in memory."""
        with _reading(self, quantity) as rows:
            return rows.gather(columns)

    def final(self, quantity: str = "regret") -> Floats:
        """Each finished seed's value at the horizon."""
        check_final(quantity)
        return self.rows(quantity, -1)

    def statistics(
        self, quantity: str = "regret", *, quantiles: Sequence[float] = ()
    ) -> "pd.DataFrame":
        """The mean, se and sd of each column, and each of `quantiles` under its own number.

        `low` to `high` is the mean's 95% interval. The index is the epoch, or the node's label.
        A number for each seed stands at the horizon, as it is stored and with no interval.
        """
        import pandas as pd

        if not all(0 <= level <= 1 for level in quantiles):
            raise FastwalkError(f"quantiles lie between 0 and 1, unlike {list(quantiles)}.")
        found = moments(self, quantity, quantiles)
        if quantity in COUNTS:
            return pd.DataFrame(found, pd.Index(self.playable, name="node"))
        return pd.DataFrame(found, pd.Index(self.epoch[-len(found["mean"]) :], name="epoch"))

    def weighted_sums(self, weights: Floats, quantity: str = "regret") -> Floats:
        """Each seed's row times `weights`, for every seed: NaN where it is unfinished."""
        with _reading(self, quantity) as rows:
            sums = np.full(len(rows.done), np.nan)
            for seeds, piece in rows.pieces():
                sums[seeds][rows.done[seeds]] = np.einsum("sc,c->s", piece, weights)
        return sums


class _Rows(NamedTuple):
    """One experiment's rows of one quantity, in open results, and which of them are finished."""

    dataset: Any
    location: Location
    done: Flags

    def pieces(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some seeds at a time, with the rows of those that are finished."""
        for seeds in pieces(range(len(self.done)), self.location.row_bytes):
            if (done := self.done[seeds]).any():
                piece = self.dataset[self.location.at(seeds)].reshape(-1, self.location.width)
                yield seeds, piece if done.all() else piece[done]

    def gather(self, columns: int | slice) -> np.ndarray:
        shape = np.count_nonzero(self.done), *np.empty(self.location.width)[columns].shape
        gathered, filled = np.empty(shape, self.location.dtype), 0
        for _, piece in self.pieces():
            gathered[filled : filled + len(piece)] = piece[:, columns]
            filled += len(piece)
        return gathered

    def moments(self) -> estimates.Moments:
        found = estimates.Moments.of(np.empty((self.location.width, 0)))
        for _, piece in self.pieces():
            found = found.joined(estimates.Moments.of(piece.T.astype(float, copy=False)))
        return found

    def quantiles(self, levels: Sequence[float]) -> Floats:
        found = np.full((len(levels), self.location.width), np.nan)
        if len(levels) and self.done.any():
            step = max(1, _QUANTILE_BYTES // (8 * int(self.done.sum())))
            for first in range(0, self.location.width, step):
                some = slice(first, first + step)
                found[:, some] = np.quantile(self.gather(some), levels, 0, overwrite_input=True)
        return found


# These are functions and not methods, since every method of an `Outcome` is public.


def entry_of(outcome: Outcome) -> Entry:
    return outcome._entry


def is_replay(outcome: Outcome) -> bool:
    return outcome.graph_name.startswith("replay of ")


def is_split(outcome: Outcome) -> bool:
    """Whether each row is the mean of an ensemble, and no single seed."""
    return outcome._entry.identity.split


def check_final(quantity: str) -> None:
    if quantity in COUNTS:
        raise FastwalkError(f"{quantity} has a value for each node, not one for each seed.")


def bounds(entry: Entry, quantity: str, epoch: Any = None) -> estimates.Bounds:
    """The least and the greatest that a seed's value can be at an epoch, by default the horizon."""
    identity = entry.identity
    epoch = identity.epochs if epoch is None else np.maximum(epoch, 1)
    most = epoch * entry.widest_gap
    if quantity == "regret":  # which can be negative where the best node changes
        return (0 if identity.adversary == NO_ADVERSARY and not identity.then else -most), most
    if quantity in ("best", "stopped", *COUNTS):
        return 0, epoch
    ceilings = {"dynamic": most, "shortfall": entry.widest_gap}
    return (0, ceilings[quantity]) if quantity in ceilings else (-math.inf, math.inf)


def moments(
    outcome: Outcome, quantity: str, levels: Sequence[float] = (), confidence: float = 0.95
) -> dict[Any, Floats]:
    """`Outcome.statistics`, as arrays."""
    epoch = outcome.epoch if quantity in CURVES else None
    with _reading(outcome, quantity) as rows:
        mean = estimates.from_moments(
            rows.moments(), confidence, bounds(outcome._entry, quantity, epoch)
        )
        found: dict[Any, Floats] = {"mean": mean.mean, "se": mean.se, "sd": mean.sd}
        if quantity not in STOPPING:
            found |= {"low": mean.low, "high": mean.high}
        if is_split(outcome):
            return found | {name: np.full_like(mean.sd, np.nan) for name in ("sd", *levels)}
        return found | dict(zip(levels, rows.quantiles(levels), strict=True))


def rows_in_pieces(outcome: Outcome, quantity: str) -> Iterator[np.ndarray]:
    """The finished seeds' rows, as many at a time as fit in a piece of memory."""
    with _reading(outcome, quantity) as rows:
        yield from (piece for _, piece in rows.pieces())


def extents(outcomes: Sequence[Outcome]) -> dict[Outcome, int]:
    """For each experiment, the number of seeds up to the last that is finished."""
    outcomes = list(dict.fromkeys(outcomes))
    reader, found = outcomes[0]._reader, {}
    with reader.arrays() as arrays:
        for places, experiments in _neighbours(outcomes, reader.contents.seeds):
            seeds = max(map(reader.contents.rows, range(experiments.start, experiments.stop)))
            for place, done in zip(places, arrays["done"][experiments, :seeds] == 1, strict=True):
                found[outcomes[place]] = seeds - int(done[::-1].argmax()) if done.any() else 0
    return found


def started(outcomes: Sequence[Outcome]) -> set[Outcome]:
    """Those with a finished seed."""
    return {outcome for outcome, extent in extents(outcomes).items() if extent}


def finals(outcomes: Sequence[Outcome], quantity: str, seeds: int | None = None) -> Floats:
    """[experiment, seed]: values at the horizon, and NaN where unfinished, so seeds line up."""
    check_final(quantity)
    if quantity == "recommended":
        raise FastwalkError("recommended names a node, so it has no mean. Summarise shortfall.")
    values = columns_of(outcomes, quantity, slice(-1, None), seeds)[:, :, 0]
    if quantity == "stopped":  # a seed that never stopped took the whole horizon
        return np.where(values == 0, [[outcome.epochs] for outcome in outcomes], values)
    return values


def columns_of(
    outcomes: Sequence[Outcome], quantity: str, columns: slice, seeds: int | None = None
) -> Floats:
    """[experiment, seed, column] of a quantity that isn't kept by node, NaN where unfinished.

    It has the first so many `seeds`, by default up to the last that any experiment has finished.
    The experiments are distinct ones of one set of results. Neighbours in it are read together.
    """
    reader, location = outcomes[0]._reader, _locate(outcomes[0], quantity)
    seeds = max(extents(outcomes).values()) if seeds is None else seeds
    found = np.full((len(outcomes), seeds, len(range(location.width)[columns])), np.nan)
    with reader.arrays() as arrays:
        flags, dataset = arrays["done"], arrays[location.dataset]
        for places, experiments in _neighbours(outcomes, seeds * location.row_bytes):
            for piece in pieces(range(seeds), location.row_bytes):
                done = flags[experiments, piece] == 1
                if done.any():
                    rows = dataset[experiments, piece].reshape(*done.shape, location.width)
                    found[places, piece] = np.where(done[:, :, None], rows[:, :, columns], np.nan)
    return found


@contextmanager
def _reading(outcome: Outcome, quantity: str) -> Iterator[_Rows]:
    location = _locate(outcome, quantity)
    with outcome._reader.arrays() as arrays:
        yield _Rows(arrays[location.dataset], location, _done(outcome, arrays))


def _locate(outcome: Outcome, quantity: str) -> Location:
    contents = outcome._reader.contents
    if quantity not in QUANTITIES:
        raise unknown("quantity", quantity, QUANTITIES)
    if quantity not in contents.quantities:
        how = f"Run with --record {quantity}." if quantity in RECORDS else "`identify` does."
        raise FastwalkError(f"these results don't record {quantity}. {how}")
    return contents.locate(quantity, outcome._index)


def _done(outcome: Outcome, arrays: Any) -> Flags:
    return np.asarray(arrays["done"][outcome._index, : outcome._reader.contents.seeds] == 1)


def _neighbours(outcomes: Sequence[Outcome], size: int) -> Iterator[tuple[Ints, slice]]:
    """Runs of experiments, of `size` bytes each, that are stored side by side and fit in memory.

    Each comes as its places among `outcomes`, and its slice of the stored arrays.
    """
    indices = np.array([outcome._index for outcome in outcomes])
    order = np.argsort(indices)
    for run in np.split(order, np.flatnonzero(np.diff(indices[order]) != 1) + 1):
        for piece in pieces(range(len(run)), size):
            places = run[piece]
            yield places, slice(int(indices[places[0]]), int(indices[places[-1]]) + 1)
