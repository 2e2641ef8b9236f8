"""Results as an xarray Dataset. Large ones are read only as far as they are indexed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from fastwalk.engine.quantities import QUANTITIES
from fastwalk.results.contents import COUNTS, Contents
from fastwalk.results.outcome import Outcome, done_flags, entry_of, finished_pieces
from fastwalk.results.table import Table

_EAGER_BYTES = 128 << 20


def to_dataset(contents: Contents, table: Table) -> xr.Dataset:
    """Return the rows of a table's experiments, with their settings as coordinates."""
    outcomes = [row.outcomes[0] for row in table]
    done = np.array([np.pad(own, (0, contents.seeds - len(own))) for own in done_flags(outcomes)])
    nodes = max(entry_of(outcome).playable_count for outcome in outcomes)
    variables: dict[str, Any] = {"done": (("experiment", "seed"), done)}
    for quantity in contents.quantities:
        kept = QUANTITIES[quantity]
        width = kept.columns(contents.checkpoints, nodes)
        rows = _LazyRows(outcomes, quantity, done, (*done.shape, width))
        dimensions = "experiment", "seed", "only" if kept.axis == "seed" else kept.axis
        variable = xr.Variable(dimensions, indexing.LazilyIndexedArray(rows))
        variables[quantity] = variable.isel(only=0, missing_dims="ignore")

    coordinates: dict[str, Any] = {
        name: ("experiment", _column(table, name)) for name in (*table.settings, "device")
    }
    coordinates["seed"] = contents.seeds_at(range(contents.seeds))
    coordinates["epoch"] = ("experiment", "checkpoint"), np.array([o.epoch for o in outcomes])
    if set(COUNTS) & set(contents.record):
        labels = [(*outcome.playable, *[""] * nodes)[:nodes] for outcome in outcomes]
        coordinates["label"] = ("experiment", "node"), np.array(labels, object)
    dataset = xr.Dataset(variables, coordinates, {"root_seed": contents.root_seed})
    for name in table.settings:
        dataset = dataset.set_xindex(name)  # so that `sel` takes it
    return dataset.load() if dataset.nbytes <= _EAGER_BYTES else dataset


def _column(table: Table, name: str) -> np.ndarray:
    values = [row.get(name) for row in table]
    if table.is_numeric(name):
        return np.array([np.nan if value is None else value for value in values])
    if all(isinstance(value, bool) for value in values):
        return np.array(values)
    return np.array(["" if value is None else str(value) for value in values], object)


@dataclass(eq=False)
class _LazyRows(BackendArray):
    """[experiment, seed, column], with NaN for unfinished seeds and past a graph's last node."""

    outcomes: Sequence[Outcome]
    quantity: str
    done: np.ndarray
    shape: tuple[int, ...] = ()
    dtype = np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        """Read some of each axis. xarray asks for them in ascending order."""
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        experiments, seeds, columns = map(np.atleast_1d, picked)
        seeds, repeated = np.unique(seeds, return_inverse=True)
        found = np.full((len(experiments), len(seeds), len(columns)), np.nan)
        chosen = self.done[experiments] & np.isin(np.arange(self.shape[1]), seeds)
        outcomes = [self.outcomes[place] for place in experiments]
        pieces = finished_pieces(outcomes, self.quantity, chosen) if outcomes else ()
        for place, some, rows in pieces:
            real = columns[columns < rows.shape[1]]
            found[place, np.searchsorted(seeds, some), : len(real)] = rows[:, real]
        return found[:, repeated].reshape([size for part in picked for size in part.shape])
