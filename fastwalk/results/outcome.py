"""The results of one experiment. Every figure here counts finished seeds only."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.engine.quantities import QUANTITIES, RECORDS
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.contents import COUNTS, Entry, Location, Parameter, pieces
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

        The index is the epoch, or the node's label. A number for each seed stands at the horizon.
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

    def moments(self) -> dict[Any, Floats]:
        """Pieces are pooled about their own means, so a small spread survives a large mean."""
        width = self.location.width
        count, mean, squares = 0, np.zeros(width), np.zeros(width)
        for _, piece in self.pieces():
            shift, share = piece.mean(axis=0) - mean, len(piece) / (count + len(piece))
            squares += len(piece) * piece.var(axis=0) + count * share * shift**2
            mean += share * shift
            count += len(piece)
        nothing = np.full(width, np.nan)
        sd = np.sqrt(squares / (count - 1)) if count > 1 else nothing
        return {"mean": mean if count else nothing, "se": sd / np.sqrt(max(count, 1)), "sd": sd}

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


def check_final(quantity: str) -> None:
    if quantity in COUNTS:
        raise FastwalkError(f"{quantity} has a value for each node, not one for each seed.")


def moments(outcome: Outcome, quantity: str, levels: Sequence[float] = ()) -> dict[Any, Floats]:
    """`Outcome.statistics`, as arrays."""
    with _reading(outcome, quantity) as rows:
        return rows.moments() | dict(zip(levels, rows.quantiles(levels), strict=True))


def started(outcomes: Sequence[Outcome]) -> set[Outcome]:
    """Those with a finished seed."""
    reader, found = outcomes[0]._reader, set[Outcome]()
    with reader.arrays() as arrays:
        for places, experiments in _neighbours(outcomes, reader.contents.seeds):
            done = arrays["done"][experiments, : reader.contents.seeds] == 1
            found.update(outcomes[place] for place in places[done.any(axis=1)].tolist())
    return found


def finals(outcomes: Sequence[Outcome], quantity: str) -> Floats:
    """[experiment, seed]: values at the horizon, and NaN where unfinished, so seeds line up."""
    check_final(quantity)
    if quantity == "recommended":
        raise FastwalkError("recommended names a node, so it has no mean. Summarise shortfall.")
    values = columns_of(outcomes, quantity, slice(-1, None))[:, :, 0]
    if quantity == "stopped":  # a seed that never stopped took the whole horizon
        return np.where(values == 0, [[outcome.epochs] for outcome in outcomes], values)
    return values


def columns_of(outcomes: Sequence[Outcome], quantity: str, columns: slice) -> Floats:
    """[experiment, seed, column] of a quantity that isn't kept by node, NaN where unfinished.

    The experiments are distinct ones of one set of results. Neighbours in it are read together.
    """
    reader, location = outcomes[0]._reader, _locate(outcomes[0], quantity)
    seeds = reader.contents.seeds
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
