"""Writing a results file so that no crash, at any moment, can damage it.

The HDF5 library writes only drafts. A draft is built whole under another name and renamed into
place. After that only two kinds of write touch the file: rows at their fixed addresses and, once
those are synced, their `done` flags.
"""

import errno
import functools
import glob
import io
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import layout, storage
from fastwalk.results.combination import Combination, Part
from fastwalk.results.contents import Contents, pieces, spell_bytes
from fastwalk.results.layout import StoredGraph
from fastwalk.results.readers import Reader
from fastwalk.results.storage import Addresses

SYNC_BYTES = 32 << 20  # A sync can't be interrupted, so Ctrl-C may wait for this much.

# How a file system says that it has no locks. Cray's give 524, which is Linux's own ENOTSUPP.
_NO_LOCKS = (*files.UNSUPPORTED, errno.ENOLCK, 524)


class RowWriter:
    """Fills in the arrays of a file that is laid out."""

    def __init__(self, path: Path, contents: Contents, addresses: Mapping[str, Addresses]) -> None:
        self.contents, self._addresses = contents, addresses
        self._file = path.open("r+b", buffering=0)
        self._unsynced = 0

    @property
    def sync_due(self) -> bool:
        return self._unsynced >= SYNC_BYTES

    def write_rows(
        self, quantity: str, experiment: int, rows: list[range], data: np.ndarray
    ) -> None:
        """Write `data` to these runs of an experiment's rows."""
        location = self.contents.locate(quantity, experiment)
        data = np.ascontiguousarray(data, location.dtype)
        self._write(location.dataset, location.experiment or 0, rows, data)

    def mark_done(self, experiment: int, rows: list[range]) -> None:
        """Set the flags of these runs of an experiment's rows."""
        self._write("done", experiment, rows, np.ones(sum(map(len, rows)), np.uint8))

    def _write(self, dataset: str, experiment: int, rows: list[range], data: np.ndarray) -> None:
        rest, addresses = data.data.cast("B"), self._addresses[dataset]
        for span in rows:
            for address, size in addresses.extents(experiment, span):
                write_at(self._file, address, rest[:size])
                rest = rest[size:]
        self._unsynced += data.nbytes

    def sync(self) -> None:
        files.sync(self._file.fileno())
        self._unsynced = 0

    def close(self) -> None:
        self._file.close()


def write_at(file: io.FileIO, offset: int, data: memoryview) -> None:
    """Write bytes at an address. This is the one way in which a published file is written."""
    file.seek(offset)
    rest = data.cast("B")
    while rest:
        rest = rest[file.write(rest) :]


class Draft:
    """A file to be made: a combination with its finished rows, and room for the `wanted` rows.

    A graph that isn't among `graphs` is taken from the results that are combined.
    """

    def __init__(
        self,
        combination: Combination,
        graphs: Mapping[str, StoredGraph],
        wanted: Mapping[int, range],
    ) -> None:
        self._contents = contents = combination.contents
        self._graphs: dict[str, StoredGraph] = {}
        self._stored_graphs: dict[str, Reader] = {}
        self._copies: dict[Reader, list[tuple[Part, int]]] = defaultdict(list)
        rooms = []
        for place, parts in enumerate(combination.parts):
            key, rows = contents.entries[place].graph_key, [wanted.get(place, range(0))]
            reader = parts[0].source.reader
            if key in graphs or reader is None:
                self._graphs[key] = graphs[key]
            elif reader.path:
                self._stored_graphs[key] = reader
            else:
                self._graphs[key] = reader.graph(key)
            for part in parts:
                if part.finished and part.source.reader:
                    self._copies[part.source.reader].append((part, place))
                    rows.append(_extent(part, contents))
            starts, stops = [r.start for r in rows if r], [r.stop for r in rows if r]
            rooms.append(range(min(starts, default=0), max(stops, default=0)))
        self._arrays = storage.arrays(contents, rooms)

    @functools.cached_property
    def size(self) -> int:
        """A little over the size of the file."""
        size = sum(array.disk_bytes() for array in self._arrays)
        size += layout.description_bytes(self._contents, self._graphs.values())
        for reader in set(self._stored_graphs.values()):
            with reader.arrays() as old:
                size += layout.stored_description_bytes(old, reader.contents)
        return size

    def write(self, path: Path, lineage: str) -> Mapping[str, Addresses]:
        """Make the file at `path`, sync it, and return the addresses of its arrays."""
        _claim(path, self.size)
        self._lay_out(path, lineage)
        with layout.opened(path) as file:
            addresses = storage.read_addresses(file, self._contents)
        with closing(RowWriter(path, self._contents, addresses)) as writer:
            for reader, copies in self._copies.items():
                with reader.arrays() as arrays:
                    for part, place in copies:
                        _copy(arrays, part, writer, place)
            writer.sync()
        return addresses

    def _lay_out(self, path: Path, lineage: str) -> None:
        import h5py

        with h5py.File(path, "r+", locking=False) as file, path.open("r+b") as raw:
            layout.describe(file, self._contents, lineage)
            graphs = file.create_group("graphs")
            for key, graph in self._graphs.items():
                layout.write_graph(graphs.create_group(key), graph)
            for reader in dict.fromkeys(self._stored_graphs.values()):
                with reader.arrays() as old:
                    for key, holder in self._stored_graphs.items():
                        if holder is reader and key not in graphs:
                            graphs.copy(old["graphs"][key], key)
            unsynced = 0
            for array in self._arrays:
                for size in array.create(file):
                    unsynced += size
                    if unsynced >= SYNC_BYTES:
                        files.sync(raw.fileno())
                        unsynced = 0
            layout.name_dimensions(file, self._contents)


class _Stamp(NamedTuple):
    """What tells whether a file has been replaced, or written to."""

    inode: int
    modified: int


class Destination:
    """The place of a results file that this process writes. Hold `sole_writer` meanwhile.

    Some clusters have no locks, or locks that hold on one node only. So this also watches for a
    second writer: it never replaces that one's work, and fails if its own file is replaced.
    """

    def __init__(self, name: Path) -> None:
        self.name, self.place = name, place_of(name)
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

    def publish(self, draft: Draft, lineage: str) -> Mapping[str, Addresses]:
        """Put a new file in place, and return the addresses of its arrays."""
        self.check_room(draft.size)
        # Each draft has a name of its own, so that two writers never fill the same one.
        path = self.place.with_name(f".{self.place.name}.{os.urandom(4).hex()}.draft")
        with self.explaining_errors():
            for abandoned in self._drafts():
                abandoned.unlink(missing_ok=True)
            try:
                addresses = draft.write(path, lineage)
                stamp = _stamp(path)
                if _stamp(self.place) != self._seen:
                    raise taken(self.name)
                files.put_in_place(path, self.place)
                self._seen = stamp
            finally:
                path.unlink(missing_ok=True)
        return addresses

    def check_not_replaced(self) -> None:
        """Fail unless the file in place is still the one that this process read or made."""
        stamp = _stamp(self.place)
        if not stamp or not self._seen or stamp.inode != self._seen.inode:
            raise FastwalkError(
                f"{self.name} was replaced or removed while this run wrote it, so it lacks this "
                "run's latest seeds. Make sure that no other run writes it, and run this again."
            )
        self._seen = stamp

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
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
        Destination(path).publish(Draft(combination, {}, {}), new_lineage())


def new_lineage() -> str:
    """Return a random name, which a file keeps for as long as it only grows."""
    return os.urandom(16).hex()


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


def _stamp(path: Path) -> _Stamp | None:
    """Return None if there is no such file. It is opened, since only then does NFS ask afresh."""
    try:
        with path.open("rb", buffering=0) as file:
            found = os.fstat(file.fileno())
    except FileNotFoundError:
        return None
    return _Stamp(found.st_ino, found.st_mtime_ns)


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


def _extent(part: Part, contents: Contents) -> range:
    """Return the rows of `contents` from a part's first finished seed to its last."""
    first, last, held = part.finished[0][:1], part.finished[-1][-1:], part.source.contents
    return range(contents.moved(first, held)[0].start, contents.moved(last, held)[0].stop)


def _copy(arrays: Mapping[str, np.ndarray], part: Part, writer: RowWriter, place: int) -> None:
    """Copy a part's finished rows from its arrays to the experiment at `place` in a draft."""
    held = part.source.contents
    for span in part.finished:
        for piece in pieces(span, held.seed_bytes(part.place)):
            rows = writer.contents.moved(range(piece.start, piece.stop), held)
            for quantity in held.quantities:
                location = held.locate(quantity, part.place)
                data = arrays[location.dataset][location.at(piece)]
                writer.write_rows(quantity, place, rows, data)
            writer.mark_done(place, rows)
            if writer.sync_due:
                writer.sync()
