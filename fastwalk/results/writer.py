"""Writing a results file so that no crash, at any moment, can damage it.

The HDF5 library writes only drafts. A draft is built whole under another name and renamed into
place. After that only two kinds of write touch the file: rows at their fixed addresses and, once
those are synced, their `done` flags.

Every array is cut into chunks, each some rows of one experiment, and a draft allocates only those
with a wanted row. The rest cost no disk, and read as NaN in arrays of floats and 0 in the others.
"""

import errno
import functools
import glob
import io
import math
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import hdf5
from fastwalk.results.combination import Combination
from fastwalk.results.contents import Contents, Reader, StoredGraph, pieces, spell_bytes

if TYPE_CHECKING:
    import h5py

SYNC_BYTES = 32 << 20  # A sync can't be interrupted, so Ctrl-C may wait for this much.

# HDF5 spends some kilobytes of memory on each chunk that it reads, and caches those under 1 MB.
_LEAST_CHUNK_BYTES, _MOST_CHUNK_BYTES = 4 << 10, 512 << 10
# An experiment's last chunk may be partly empty. With so many chunks to each, that hardly counts.
_CHUNKS_TO_AN_EXPERIMENT = 16
# How a file system says that it has no locks. Cray's give 524, which is Linux's own ENOTSUPP.
_NO_LOCKS = (*files.UNSUPPORTED, errno.ENOLCK, 524)


class Addresses:
    """Where a file's rows lie. Those of an older format, or repacked by another tool, have none."""

    def __init__(self, file: "h5py.File", contents: Contents) -> None:
        self.contents = contents
        self._chunk_rows: dict[str, int] = {}
        self._chunks: dict[str, dict[tuple[int, ...], int]] = {}  # by the index of their first row
        for dataset in hdf5.datasets(contents):
            stored, axes = file[dataset.name], len(dataset.outer)
            rows = self._chunk_rows[dataset.name] = (stored.chunks or stored.shape)[axes - 1] or 1
            chunks: list[h5py.h5d.StoreInfo] = []
            plain = stored.dtype == hdf5.dtype_of(dataset.array)
            plain &= not stored.id.get_create_plist().get_nfilters()
            if plain and stored.chunks == dataset.chunk_shape(rows):
                stored.id.chunk_iter(chunks.append)
            self._chunks[dataset.name] = {c.chunk_offset[:axes]: c.byte_offset for c in chunks}

    def extents(self, array: str, place: int, rows: range) -> Iterator[tuple[int, int]]:
        """Yield the address and the size of each stretch of the file that these rows fill."""
        name, index = hdf5.locate(array, place)
        chunk_rows, size = self._chunk_rows[name], self.contents.row_bytes(array, place)
        for first in _chunk_starts(rows, chunk_rows):
            start, stop = max(first, rows.start), min(first + chunk_rows, rows.stop)
            yield self._chunks[name][*index, first] + (start - first) * size, (stop - start) * size

    def has_room(self, place: int, rows: range) -> bool:
        """Return whether these rows of an experiment are allocated in every array."""
        return all(
            (*index, first) in self._chunks[name]
            for name, index in (hdf5.locate(array, place) for array in self.contents.arrays)
            for first in _chunk_starts(rows, self._chunk_rows[name])
        )


class RowWriter:
    """Fills in the rows of a file that is laid out. They count once they are committed."""

    def __init__(self, path: Path, addresses: Addresses) -> None:
        self._file, self._addresses = path.open("r+b", buffering=0), addresses
        self._pending: list[tuple[int, Sequence[range]]] = []
        self._pending_bytes = 0

    def write(self, place: int, rows: Sequence[range], data: Mapping[str, np.ndarray]) -> None:
        """Write each quantity's `data` to these runs of an experiment's rows."""
        for quantity in self._addresses.contents.quantities:
            self._write(quantity, place, rows, data[quantity])
            self._pending_bytes += data[quantity].nbytes
        self._pending.append((place, rows))
        if self._pending_bytes >= SYNC_BYTES:
            self.commit()

    def commit(self) -> None:
        """Put the rows written so far on disk, and then set their flags."""
        # They are forgotten first: after a failed sync, another could succeed though they are lost.
        pending, self._pending, self._pending_bytes = self._pending, [], 0
        if pending:
            files.sync(self._file.fileno())
        for place, rows in pending:
            self._write("done", place, rows, np.ones(sum(map(len, rows))))

    def close(self) -> None:
        """Commit, and put the flags on disk too."""
        with self._file:
            self.commit()
            files.sync(self._file.fileno())

    def _write(self, array: str, place: int, rows: Sequence[range], data: np.ndarray) -> None:
        rest = np.ascontiguousarray(data, hdf5.dtype_of(array)).data.cast("B")
        for span in rows:
            for address, size in self._addresses.extents(array, place, span):
                write_at(self._file, address, rest[:size])
                rest = rest[size:]


def write_at(file: io.FileIO, offset: int, data: memoryview) -> None:
    """Write bytes at an address. This is the one way in which a published file is written."""
    file.seek(offset)
    rest = data.cast("B")
    while rest:
        rest = rest[file.write(rest) :]


class Draft:
    """A file to be made: a combination with its finished rows, and room for the `wanted` rows."""

    def __init__(self, combination: Combination, wanted: Mapping[int, Sequence[range]]) -> None:
        self._contents, self._parts = combination
        self._rooms = []  # for each experiment, from the first row that it needs to the last
        for place in range(len(self._parts)):
            needed = [*combination.finished(place), *wanted.get(place, ())]
            first = min((rows.start for rows in needed), default=0)
            self._rooms.append(range(first, max((rows.stop for rows in needed), default=0)))

    @functools.cached_property
    def size(self) -> int:
        """A little over the size of the file."""
        size = hdf5.description_bytes(self._contents, self._graphs())
        for dataset in hdf5.datasets(self._contents):
            rows, starts = self._chunks(dataset)
            chunk_bytes = rows * self._contents.row_bytes(dataset.array, dataset.places[0])
            size += 4096 + sum(map(len, starts.values())) * (chunk_bytes + 128)  # with their index
        return size

    def write(self, path: Path, lineage: str) -> Addresses:
        """Make the file at `path`, sync it, and return its addresses."""
        import h5py

        _claim(path, self.size)
        with h5py.File(path, "r+", locking=False) as file, path.open("r+b") as raw:
            hdf5.describe(file, self._contents, self._graphs(), lineage)
            unsynced = 0
            for size in self._allocate(file):
                unsynced += size
                if unsynced >= SYNC_BYTES:
                    files.sync(raw.fileno())
                    unsynced = 0
            hdf5.name_dimensions(file, self._contents)
        with hdf5.opened(path) as file:
            addresses = Addresses(file, self._contents)
        with closing(RowWriter(path, addresses)) as writer:
            self._copy(writer)
        return addresses

    def _graphs(self) -> Iterator[tuple[str, StoredGraph]]:
        """Yield each graph under its key. Those in files are read one at a time."""
        readers = {parts[0].entry.graph_key: parts[0].reader for parts in self._parts}
        return ((key, reader.graph(key)) for key, reader in readers.items())

    def _chunks(self, dataset: hdf5.Dataset) -> tuple[int, dict[int, range]]:
        """Return the rows in a dataset's chunks, and by place the first row of those to make."""
        seeds, rooms = max(self._contents.seeds, 1), {p: self._rooms[p] for p in dataset.places}
        row_bytes = self._contents.row_bytes(dataset.array, dataset.places[0])
        usual = sum(map(len, rooms.values())) / len(rooms)
        size = usual * row_bytes / (1 if usual == seeds else _CHUNKS_TO_AN_EXPERIMENT)
        most_rows = max(1, min(max(size, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES) // row_bytes)
        rows = math.ceil(seeds / math.ceil(seeds / most_rows))  # So the last is nearly full.
        return rows, {place: _chunk_starts(room, rows) for place, room in rooms.items()}

    def _allocate(self, file: "h5py.File") -> Iterator[int]:
        """Make the datasets, with every row unfinished. Yield the size of each write."""
        for dataset in hdf5.datasets(self._contents):
            rows, starts = self._chunks(dataset)
            chunk, dtype = dataset.chunk_shape(rows), hdf5.dtype_of(dataset.array)
            fill, chunks = np.nan if dtype.kind == "f" else 0, chunk if all(dataset.shape) else None
            made = file.create_dataset(
                dataset.name, dataset.shape, dtype, chunks=chunks, fillvalue=fill
            )
            blank, corner = np.full(chunk, fill, dtype).tobytes(), [0] * len(dataset.row_shape)
            for place in dataset.places:
                _, index = hdf5.locate(dataset.array, place)
                for first in starts[place]:
                    made.id.write_direct_chunk((*index, first, *corner), blank)
                    yield len(blank)

    def _copy(self, writer: RowWriter) -> None:
        """Copy each part's finished rows to their new places, opening each source once."""
        copies: dict[Reader, list[tuple[int, range, int]]] = defaultdict(list)
        for place, parts in enumerate(self._parts):
            for part in parts:
                copies[part.reader] += [(part.place, span, place) for span in part.finished]
        for reader, spans in copies.items():
            old = reader.contents
            with reader.reading() as read:
                for old_place, span, place in spans:
                    for piece in pieces(span, old.seed_bytes(old_place)):
                        rows = self._contents.moved(range(piece.start, piece.stop), old)
                        data = {name: read(name, old_place, piece) for name in old.quantities}
                        writer.write(place, rows, data)


class Destination:
    """The place of a results file that this process writes. Hold `sole_writer` meanwhile.

    Some clusters have no locks, or locks that hold on one node only. So this also watches for a
    second writer: it never replaces that one's work, and fails if its own file is replaced.
    """

    def __init__(self, name: Path) -> None:
        self.name, self.place = name, place_of(name)
        self.lineage = os.urandom(16).hex()  # A file keeps this for as long as it only grows.
        self.addresses: Addresses | None = None  # of the file in place, if rows may go there
        self._writer: RowWriter | None = None
        self._seen = _stamp(self.place)

    def check_room(self, size: int) -> None:
        """Refuse to begin a file of `size` bytes that couldn't be finished."""
        files.check_not_read_only(self.name)
        free = shutil.disk_usage(self.place.parent).free
        if size > free + sum(draft.stat().st_size for draft in self._drafts()):
            copied = ", since a file grows by being copied" if self.place.exists() else ""
            raise FastwalkError(
                f"{self.name} needs {spell_bytes(size)} of free disk space{copied}, but "
                f"{spell_bytes(free)} is free. Make room, or ask for fewer seeds, checkpoints or "
                "records."
            )

    def publish(self, draft: Draft) -> None:
        """Put a new file in place."""
        if self._writer:
            self.close()
            self.check_not_replaced()
        self.check_room(draft.size)
        # Each draft has a name of its own, so that two writers never fill the same one.
        path = self.place.with_name(f".{self.place.name}.{os.urandom(4).hex()}.draft")
        with self._explaining_errors():
            for abandoned in self._drafts():
                abandoned.unlink(missing_ok=True)
            try:
                addresses = draft.write(path, self.lineage)
                stamp = _stamp(path)
                if _stamp(self.place) != self._seen:
                    raise taken(self.name)
                files.put_in_place(path, self.place)
                self._seen, self.addresses = stamp, addresses
            finally:
                path.unlink(missing_ok=True)

    def open(self) -> None:
        """Get ready to write rows, unless that is done."""
        assert self.addresses
        with self._explaining_errors():
            self._writer = self._writer or RowWriter(self.place, self.addresses)
            self.check_not_replaced()

    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        assert self._writer
        with self._explaining_errors():
            self._writer.write(place, [rows], data)

    def commit(self) -> None:
        if self._writer:
            with self._explaining_errors():
                self._writer.commit()
                self.check_not_replaced()

    def close(self) -> None:
        """Put all that was written on disk."""
        writer, self._writer = self._writer, None
        if writer:
            with self._explaining_errors():
                writer.close()

    def check_not_replaced(self) -> None:
        """Fail unless the file in place is still the one that this process read or made."""
        stamp = _stamp(self.place)
        if not stamp or not self._seen or stamp[0] != self._seen[0]:
            raise FastwalkError(
                f"{self.name} was replaced or removed while this run wrote it, so it lacks this "
                "run's latest seeds. Make sure that no other run writes it, and run this again."
            )
        self._seen = stamp

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn a failure of the file system into advice."""
        try:
            yield
        except OSError as error:
            raise FastwalkError(
                f"can't write {self.name}: {error.strerror or error}. What it held is safe: "
                "put that right, and run the same command again."
            ) from error

    def _drafts(self) -> list[Path]:
        """Return the drafts that crashes have left."""
        start, folder = f".{glob.escape(self.place.name)}", self.place.parent
        return [*folder.glob(f"{start}.{'[0-9a-f]' * 8}.draft"), *folder.glob(f"{start}.draft")]


def write_whole(out: files.FilePath, combination: Combination) -> None:
    """Write a file that has the finished rows of a combination, and no room for more."""
    path = files.as_path(out, "a results file")
    with sole_writer(path):
        Destination(path).publish(Draft(combination, {}))


def place_of(path: Path) -> Path:
    """Return the place that `path` really names, so that links to one file share its lock."""
    place = files.check_output(path)
    if place.exists() and not place.is_file():
        raise FastwalkError(f"can't write results to {path}: it isn't a regular file.")
    return place


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep other runs from writing `path`. The lock dies with its process, however that ends."""
    import filelock

    place = place_of(path)
    # A lock that is only a file would outlive a job killed on another node, and block its restart.
    lock = filelock.FileLock(place.with_name(f".{place.name}.lock"), 0, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise taken(path) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise FastwalkError(f"can't write {path}: {error.strerror or error}.") from error
        warn(f"the file system of {path} has no locks. Make sure that no other run writes it.")
    try:
        yield
    finally:
        lock.release()


def taken(path: Path) -> FastwalkError:
    """Return the error for a file that has a second writer."""
    return FastwalkError(
        f"another run is writing {path}. Wait for it to end, or choose another file."
    )


def _stamp(path: Path) -> tuple[int, int] | None:
    """Return a file's inode and the time of its last write, or None if there is no such file."""
    try:
        with path.open("rb", buffering=0) as file:  # Only an opening makes NFS ask afresh.
            found = os.fstat(file.fileno())
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns


def _claim(path: Path, size: int) -> None:
    """Make an empty HDF5 file that already owns its room on the disk.

    So the disk can't fill up under a run, or under the HDF5 library, which may then crash.
    The library gives back what it didn't use.
    """
    import h5py

    empty = io.BytesIO()
    h5py.File(empty, "w").close()
    with path.open("wb", buffering=0) as file:
        write_at(file, 0, empty.getbuffer())
        if sys.platform == "linux":
            try:
                os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                if error.errno not in files.UNSUPPORTED:  # Some file systems can't reserve room.
                    raise


def _chunk_starts(rows: range, chunk_rows: int) -> range:
    """Return the first row of each chunk that holds one of `rows`."""
    return range(rows.start - rows.start % chunk_rows, rows.stop if rows else 0, chunk_rows)
