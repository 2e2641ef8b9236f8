"""Where the rows of a results file lie on the disk, so that they can be written without HDF5.

An array whose rows are all wanted is contiguous. Any other is cut into chunks, each some rows of
one experiment, and only the chunks with a wanted row are allocated. The rest cost no disk, and
HDF5 reads them as the array's fill value: NaN for floats, and 0 for integers.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastwalk.results.contents import Contents, pieces

if TYPE_CHECKING:
    import h5py

# HDF5 spends some kilobytes of memory on each chunk that it reads, and caches those under 1 MB.
_LEAST_CHUNK_BYTES = 4 << 10
_MOST_CHUNK_BYTES = 512 << 10
# An experiment's last chunk is partly empty. With so many chunks to each, that hardly counts.
_CHUNKS_TO_AN_EXPERIMENT = 16


class Array(NamedTuple):
    """An array of results that is to be made."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    rooms: Sequence[range]  # for each of its experiments, the rows that must be allocated

    @property
    def seed_axis(self) -> int:
        """0 for one experiment's own array, such as plays/3, and otherwise 1."""
        return int("/" not in self.name)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.shape[self.seed_axis + 1 :]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.row_shape) * np.dtype(self.dtype).itemsize

    def chunk_rows(self) -> int | None:
        """Return the rows in a chunk, or None if the array is to be contiguous."""
        seeds, wanted = self.shape[self.seed_axis], sum(map(len, self.rooms))
        size = wanted * self.row_bytes // (_CHUNKS_TO_AN_EXPERIMENT * len(self.rooms))
        rows = max(1, min(max(size, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES) // self.row_bytes)
        return None if wanted == seeds * len(self.rooms) or rows >= seeds else rows

    def disk_bytes(self) -> int:
        """Return a little over its size on the disk, with the index of its chunks."""
        rows = self.chunk_rows()
        if rows is None:
            return 512 + len(self.rooms) * self.shape[self.seed_axis] * self.row_bytes
        chunks = sum(len(_chunk_starts(room, rows)) for room in self.rooms)
        return 8192 + chunks * (rows * self.row_bytes + 128)

    def create(self, file: h5py.File) -> Iterator[int]:
        """Make it in a draft, with every row unfinished. Yield the size of each write."""
        fill = np.nan if np.dtype(self.dtype).kind == "f" else 0
        rows, stacked = self.chunk_rows(), self.seed_axis
        if rows is None:
            dataset = file.create_dataset(self.name, self.shape, self.dtype, fill_time="never")
            seeds = range(self.shape[stacked])
            for experiments in pieces(range(len(self.rooms)), len(seeds) * self.row_bytes):
                for some in pieces(seeds, self.row_bytes):
                    where = (experiments, some) if stacked else (some,)
                    shape = [axis.stop - axis.start for axis in where]
                    blank = np.full((*shape, *self.row_shape), fill, self.dtype)
                    dataset[where] = blank
                    yield blank.nbytes
            return
        chunk = (1,) * stacked + (rows, *self.row_shape)
        dataset = file.create_dataset(
            self.name, self.shape, self.dtype, chunks=chunk, fillvalue=fill
        )
        data = np.full(chunk, fill, self.dtype).tobytes()
        for experiment, room in enumerate(self.rooms):
            for first in _chunk_starts(room, rows):
                corner = (experiment,) * stacked + (first,) + (0,) * len(self.row_shape)
                dataset.id.write_direct_chunk(corner, data)
                yield len(data)


def arrays(contents: Contents, rooms: Sequence[range]) -> list[Array]:
    """Return the arrays of a file that has room for these rows of each experiment."""
    found = []
    for name, (shape, dtype) in contents.datasets().items():
        _, _, experiment = name.partition("/")
        found.append(Array(name, shape, dtype, [rooms[int(experiment)]] if experiment else rooms))
    return found


class Addresses(NamedTuple):
    """Where the rows of an array lie in its file. A contiguous one has a chunk an experiment."""

    chunk_rows: int
    row_bytes: int
    chunks: Mapping[tuple[int, int], int]  # the address of each, by experiment and first row

    def extents(self, experiment: int, rows: range) -> Iterator[tuple[int, int]]:
        """Yield the address and the size of each stretch of the file that these rows fill."""
        for first in _chunk_starts(rows, self.chunk_rows):
            start, stop = max(first, rows.start), min(first + self.chunk_rows, rows.stop)
            address = self.chunks[experiment, first] + (start - first) * self.row_bytes
            yield address, (stop - start) * self.row_bytes


def read_addresses(file: h5py.File, contents: Contents) -> dict[str, Addresses]:
    """Return the addresses of each array. One that another tool has repacked has no chunks."""
    rooms = [range(0)] * len(contents.entries)
    return {array.name: _addresses(file[array.name], array) for array in arrays(contents, rooms)}


def has_room(
    addresses: Mapping[str, Addresses], contents: Contents, experiment: int, rows: range
) -> bool:
    """Return whether these rows of an experiment are allocated in every array."""
    locations = [contents.locate(quantity, experiment) for quantity in contents.quantities]
    places = [("done", experiment), *((each.dataset, each.experiment or 0) for each in locations)]
    return all(
        (place, first) in addresses[name].chunks
        for name, place in places
        for first in _chunk_starts(rows, addresses[name].chunk_rows)
    )


def _addresses(dataset: h5py.Dataset, array: Array) -> Addresses:
    axis, row_bytes = array.seed_axis, array.row_bytes
    rows = (dataset.chunks or dataset.shape)[axis] or 1
    chunks: dict[tuple[int, int], int] = {}

    def note(chunk: h5py.h5d.StoreInfo) -> None:
        chunks[chunk.chunk_offset[0] * axis, chunk.chunk_offset[axis]] = chunk.byte_offset

    if dataset.dtype == array.dtype and not dataset.id.get_create_plist().get_nfilters():
        if dataset.chunks == (1,) * axis + (rows, *array.row_shape):
            dataset.id.chunk_iter(note)
        elif (start := dataset.id.get_offset()) is not None:
            for experiment in range(len(array.rooms)):
                chunks[experiment, 0] = start + experiment * rows * row_bytes
    return Addresses(rows, row_bytes, chunks)


def _chunk_starts(rows: range, chunk_rows: int) -> range:
    """Return the first row of each chunk that holds one of `rows`."""
    return range(rows.start - rows.start % chunk_rows, rows.stop if rows else 0, chunk_rows)
