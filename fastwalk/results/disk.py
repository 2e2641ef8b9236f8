"""Writing a results file so that no crash, at any moment, can damage it.

A file is built whole under another name and renamed into place. After that only two kinds of
write touch it: rows at their fixed addresses and, once those are synced, their `done` flags.
"""

import errno
import io
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError, warn
from fastwalk.results import layout
from fastwalk.results.contents import Contents, pieces, spans, spell_bytes
from fastwalk.results.layout import StoredGraph
from fastwalk.results.readers import Reader

SYNC_BYTES = 32 << 20  # A sync can't be interrupted, so Ctrl-C may wait for this much.


class Copy(NamedTuple):
    """Results whose finished seeds go into a new file, and where they go."""

    reader: Reader
    places: Mapping[int, int]  # for each experiment taken, its place in the new file
    rows: range  # for each of the reader's seeds, its row there


class RowWriter:
    """Fills in the arrays of a file that is laid out."""

    def __init__(self, path: Path, contents: Contents, offsets: Mapping[str, int]) -> None:
        self.contents = contents
        self.offsets = offsets
        self.file = path.open("r+b", buffering=0)
        self._unsynced = 0

    @property
    def sync_due(self) -> bool:
        return self._unsynced >= SYNC_BYTES

    def write_rows(self, quantity: str, experiment: int, seeds: range, rows: np.ndarray) -> None:
        location = self.contents.locate(quantity, experiment)
        start = (location.experiment or 0) * self.contents.seeds * location.row_bytes
        self._write(self.offsets[location.dataset] + start, seeds, np.asarray(rows, location.dtype))

    def mark_done(self, experiment: int, seeds: range) -> None:
        start = self.offsets["done"] + experiment * self.contents.seeds
        self._write(start, seeds, np.ones(len(seeds), np.uint8))

    def _write(self, start: int, seeds: range, rows: np.ndarray) -> None:
        data, size = np.ascontiguousarray(rows).data.cast("B"), rows.nbytes // len(seeds)
        if seeds.step == 1:
            write_at(self.file, start + seeds.start * size, data)
        else:  # a shard's seeds lie between those of the others
            for row, seed in enumerate(seeds):
                write_at(self.file, start + seed * size, data[row * size : (row + 1) * size])
        self._unsynced += len(data)

    def sync(self) -> None:
        files.sync(self.file.fileno())
        self._unsynced = 0

    def close(self) -> None:
        self.file.close()


def write_at(file: io.FileIO, offset: int, data: memoryview) -> None:
    """The one way in which a published file is written."""
    file.seek(offset)
    rest = data.cast("B")
    while rest:
        rest = rest[file.write(rest) :]


def publish(
    path: Path,
    contents: Contents,
    graphs: Mapping[str, StoredGraph],
    copies: Sequence[Copy],
    lineage: str | None = None,
) -> dict[str, int]:
    """Replace `path` by a file for `contents` that holds the finished seeds of `copies`.

    A graph that isn't among `graphs` is taken from `copies`. Returns the addresses of the arrays.
    """
    import h5py

    draft = draft_of(path)
    try:
        _claim(draft, room_for(contents, graphs, copies))
        with h5py.File(draft, "r+", locking=False) as file:
            layout.lay_out(file, contents, graphs, lineage or os.urandom(16).hex())
            for reader, keys in _graph_holders(contents, graphs, copies):
                with reader.arrays() as old:
                    layout.copy_graphs(old, file, keys)
            offsets = layout.read_offsets(file, contents)
        assert offsets is not None
        with closing(RowWriter(draft, contents, offsets)) as writer:
            for copy in copies:
                _copy_finished(copy, writer)
            writer.sync()
        files.put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    return offsets


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def place_of(path: Path) -> Path:
    """The place that `path` really names, so that links to one file share its lock."""
    place = files.check_output(path)
    if place.exists() and not place.is_file():
        raise FastwalkError(f"can't write results to {path}: it isn't a regular file.")
    return place


def room_for(contents: Contents, graphs: Mapping[str, StoredGraph], copies: Sequence[Copy]) -> int:
    """A little over the size of the file that `publish` makes."""
    size = layout.size_bound(contents, graphs)
    for reader, _ in _graph_holders(contents, graphs, copies):
        with reader.arrays() as old:
            size += layout.description_bytes(old, reader.contents)
    return size


def check_room(path: Path, size: int) -> None:
    """Refuse to begin a file of `size` bytes that couldn't be finished."""
    files.check_not_read_only(path)
    place = place_of(path)
    draft = draft_of(place)  # One that a crash left will be reused, so its room counts as free.
    free = shutil.disk_usage(place.parent).free
    if size > free + (draft.stat().st_size if draft.exists() else 0):
        copied = ", since a file grows by being copied" if place.exists() else ""
        raise FastwalkError(
            f"{path} needs {spell_bytes(size)} of free disk space{copied}, but "
            f"{spell_bytes(free)} is free. Make room, or ask for fewer seeds, checkpoints or "
            "records."
        )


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
        raise FastwalkError(
            f"another run is writing {path}. Wait for it to end, or choose another file."
        ) from None
    except OSError as error:
        if error.errno not in (*files.UNSUPPORTED, errno.ENOLCK):
            raise FastwalkError(f"can't write {path}: {error.strerror or error}.") from error
        warn(f"the file system of {path} has no locks. Make sure that no other run writes it.")
    try:
        yield
    finally:
        lock.release()


@contextmanager
def explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FastwalkError(
            f"can't write {path}: {error.strerror or error}. What it held is safe: "
            "put that right, and run the same command again."
        ) from error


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


def _graph_holders(
    contents: Contents, graphs: Mapping[str, StoredGraph], copies: Sequence[Copy]
) -> Iterator[tuple[Reader, set[str]]]:
    """The results to copy graphs from, each with the keys of those graphs."""
    lacking = {entry.graph_key for entry in contents.entries} - graphs.keys()
    for copy in copies:
        if keys := lacking & {entry.graph_key for entry in copy.reader.contents.entries}:
            lacking -= keys
            yield copy.reader, keys


def _copy_finished(copy: Copy, writer: RowWriter) -> None:
    held = copy.reader.contents
    with copy.reader.arrays() as arrays:
        done = arrays["done"]
        for old, new in copy.places.items():
            for seeds in spans(done[old, : held.seeds]):
                for quantity in held.quantities:
                    location = held.locate(quantity, old)
                    for piece in pieces(seeds, location.row_bytes):
                        rows = arrays[location.dataset][location.at(piece)]
                        writer.write_rows(quantity, new, copy.rows[piece], rows)
                        if writer.sync_due:
                            writer.sync()
                writer.mark_done(new, copy.rows[seeds.start : seeds.stop])
