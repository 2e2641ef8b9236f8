"""The results of one experiment. Every figure here counts finished seeds only."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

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
            return self._done(arrays)

    def rows(self, quantity: str = "regret", columns: int | slice = slice(None)) -> np.ndarray:
        """A row for each finished seed. Choose `columns` to hold less in memory."""
        location = self._locate(quantity)
        with self._reader.arrays() as arrays:
            return self._gather(arrays, location, self._done(arrays), columns)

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
        location = self._locate(quantity)
        with self._reader.arrays() as arrays:
            done = self._done(arrays)
            sums = np.full(len(done), np.nan)
            for piece, rows in self._pieces(arrays, location, done):
                sums[piece][done[piece]] = np.einsum("sc,c->s", rows, weights)
        return sums

    def _locate(self, quantity: str) -> Location:
        contents = self._reader.contents
        if quantity not in QUANTITIES:
            raise unknown("quantity", quantity, QUANTITIES)
        if quantity not in contents.quantities:
            how = f"Run with --record {quantity}." if quantity in RECORDS else "`identify` does."
            raise FastwalkError(f"these results don't record {quantity}. {how}")
        return contents.locate(quantity, self._index)

    def _done(self, arrays: Any) -> Flags:
        done: Flags = arrays["done"][self._index, : self._reader.contents.seeds] == 1
        return done

    def _pieces(
        self, arrays: Any, location: Location, done: Flags
    ) -> Iterator[tuple[slice, np.ndarray]]:
        dataset = arrays[location.dataset]
        for piece in pieces(range(len(done)), location.row_bytes):
            if done[piece].any():
                rows = dataset[location.at(piece)].reshape(-1, location.width)
                yield piece, rows if done[piece].all() else rows[done[piece]]

    def _gather(
        self, arrays: Any, location: Location, done: Flags, columns: int | slice
    ) -> np.ndarray:
        shape = np.empty(location.width)[columns].shape
        gathered, filled = np.empty((np.count_nonzero(done), *shape), location.dtype), 0
        for _, rows in self._pieces(arrays, location, done):
            gathered[filled : filled + len(rows)] = rows[:, columns]
            filled += len(rows)
        return gathered

    def _moments(self, arrays: Any, location: Location, done: Flags) -> dict[Any, Floats]:
        """Pieces are pooled about their own means, so a small spread survives a large mean."""
        count, mean, squares = 0, np.zeros(location.width), np.zeros(location.width)
        for _, rows in self._pieces(arrays, location, done):
            shift, share = rows.mean(axis=0) - mean, len(rows) / (count + len(rows))
            squares += len(rows) * rows.var(axis=0) + count * share * shift**2
            mean += share * shift
            count += len(rows)
        nothing = np.full(location.width, np.nan)
        sd = np.sqrt(squares / (count - 1)) if count > 1 else nothing
        return {"mean": mean if count else nothing, "se": sd / np.sqrt(max(count, 1)), "sd": sd}

    def _quantiles(
        self, arrays: Any, location: Location, done: Flags, levels: Sequence[float]
    ) -> Floats:
        found = np.full((len(levels), location.width), np.nan)
        if len(levels) and done.any():
            step = max(1, _QUANTILE_BYTES // (8 * int(done.sum())))
            for first in range(0, location.width, step):
                columns = slice(first, first + step)
                found[:, columns] = np.quantile(
                    self._gather(arrays, location, done, columns), levels, 0, overwrite_input=True
                )
        return found


# The package reads an outcome through the functions below, which keeps them out of its public face.


def entry_of(outcome: Outcome) -> Entry:
    return outcome._entry


def is_replay(outcome: Outcome) -> bool:
    return outcome.graph_name.startswith("replay of ")


def check_final(quantity: str) -> None:
    if quantity in COUNTS:
        raise FastwalkError(f"{quantity} has a value for each node, not one for each seed.")


def moments(outcome: Outcome, quantity: str, levels: Sequence[float] = ()) -> dict[Any, Floats]:
    """`Outcome.statistics`, as arrays."""
    location = outcome._locate(quantity)
    with outcome._reader.arrays() as arrays:
        done = outcome._done(arrays)
        found = outcome._moments(arrays, location, done)
        found |= zip(levels, outcome._quantiles(arrays, location, done, levels), strict=True)
    return found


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
    reader, location = outcomes[0]._reader, outcomes[0]._locate(quantity)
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
