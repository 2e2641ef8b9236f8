"""Results as an xarray Dataset. Large ones are read only as far as they are indexed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from fastwalk.engine.quantities import QUANTITIES
from fastwalk.results.contents import pieces
from fastwalk.results.readers import Reader
from fastwalk.results.table import Table

_EAGER_BYTES = 128 << 20


def to_dataset(reader: Reader, indices: Sequence[int], table: Table) -> xr.Dataset:
    contents = reader.contents
    outcomes = [row.outcomes[0] for row in table]
    with reader.arrays() as arrays:
        done = arrays["done"][:, : contents.seeds][list(indices)] == 1
    variables: dict[str, Any] = {"done": (("experiment", "seed"), done)}
    coordinates: dict[str, Any] = {
        name: ("experiment", _column(table, name)) for name in (*table.settings, "device")
    }
    coordinates["seed"] = contents.seed_numbers
    coordinates["epoch"] = ("experiment", "checkpoint"), np.array([o.epoch for o in outcomes])
    for quantity in contents.quantities:
        rows = _LazyRows(reader, indices, quantity, done)
        axis = QUANTITIES[quantity].axis
        variable = xr.Variable(("experiment", "seed", "column"), indexing.LazilyIndexedArray(rows))
        if axis == "seed":
            variable = variable.isel(column=0)
        else:
            variable.dims = "experiment", "seed", axis
        variables[quantity] = variable
        if axis == "node" and "label" not in coordinates:
            labels = np.full((len(outcomes), rows.shape[2]), "", object)
            for row, outcome in zip(labels, outcomes, strict=True):
                row[: len(outcome.playable_nodes)] = outcome.playable
            coordinates["label"] = ("experiment", "node"), labels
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


class _LazyRows(BackendArray):
    """[experiment, seed, column], with NaN for unfinished seeds and past a graph's last node."""

    def __init__(
        self, reader: Reader, indices: Sequence[int], quantity: str, done: np.ndarray
    ) -> None:
        self.reader, self.done = reader, done
        self.locations = [reader.contents.locate(quantity, index) for index in indices]
        self.shape = (*done.shape, max(location.width for location in self.locations))
        self.dtype = np.dtype(np.float64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        experiments, seeds, columns = map(np.atleast_1d, picked)
        found = np.full((len(experiments), len(seeds), len(columns)), np.nan)
        with self.reader.arrays() as arrays:
            for out, experiment in zip(found, experiments, strict=True):
                location, finished = self.locations[experiment], self.done[experiment, seeds]
                real = np.flatnonzero(columns < location.width)
                for piece in pieces(range(self.shape[1]), location.row_bytes):
                    inside = np.flatnonzero(
                        finished & (piece.start <= seeds) & (seeds < piece.stop)
                    )
                    if len(inside):
                        rows = arrays[location.dataset][location.at(piece)].reshape(
                            -1, location.width
                        )
                        within = np.ix_(seeds[inside] - piece.start, columns[real])
                        out[np.ix_(inside, real)] = rows[within]
        return found.reshape([size for part in picked for size in part.shape])
