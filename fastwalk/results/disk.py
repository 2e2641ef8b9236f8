"""Writing a results file so that no crash, at any moment, can damage it.

A file is built whole under another name and renamed into place. After that only two kinds of
write touch it: rows at their fixed addresses and, once those are synced, their `done` flags.
"""

import io
import os
import shutil
import sys
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastwalk.results import layout
from fastwalk.results.contents import Contents, pieces, spans
from fastwalk.results.layout import StoredGraph
from fastwalk.results.sources import FileSource


class RowWriter:
    """Fills in the arrays of a file that is laid out."""

    def __init__(self, path: Path, contents: Contents, offsets: Mapping[str, int]) -> None:
        self.contents = contents
        self.offsets = offsets
        self.file = path.open("r+b", buffering=0)

    def write_rows(self, quantity: str, experiment: int, first: int, rows: np.ndarray) -> None:
        table = self.contents.table(quantity, experiment)
        row = (table.experiment or 0) * self.contents.seeds + first
        offset = self.offsets[table.dataset] + row * table.row_bytes
        write_at(self.file, offset, np.ascontiguousarray(rows, table.dtype).data)

    def mark_done(self, experiment: int, seeds: range) -> None:
        offset = self.offsets["done"] + experiment * self.contents.seeds + seeds.start
        write_at(self.file, offset, memoryview(b"\1" * len(seeds)))

    def sync(self) -> None:
        os.fsync(self.file.fileno())

    def close(self) -> None:
        self.file.close()


def write_at(file: io.FileIO, offset: int, data: memoryview) -> None:
    """Every write to a results file goes through here."""
    file.seek(offset)
    rest = data.cast("B")
    while rest:
        rest = rest[io.FileIO.write(file, rest) :]


def publish(
    path: Path, contents: Contents, graphs: Mapping[str, StoredGraph], earlier: FileSource | None
) -> None:
    """Replace `path` by a file for `contents` that holds the finished seeds of `earlier`."""
    draft = draft_of(path)
    try:
        with ExitStack() as stack:
            old = stack.enter_context(earlier.arrays()) if earlier else None
            offsets = _lay_out(draft, contents, graphs, old, _lineage(earlier, contents))
            writer = RowWriter(draft, contents, offsets)
            stack.callback(writer.close)
            if sys.platform == "linux":  # claim the room now, so that a run can't run out of it
                os.posix_fallocate(writer.file.fileno(), 0, draft.stat().st_size)
            if earlier:
                _copy_finished(old, earlier.contents, writer)
                shutil.copymode(path, draft)
            writer.sync()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if sys.platform != "win32":  # the rename must last before any seed is counted
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


class _Draft(io.FileIO):
    """Keeps a failed write from the HDF5 library, which can crash after one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data)
        try:
            write_at(self, self.tell(), view)
        except OSError as error:
            self.failure = self.failure or error
        return view.nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


def _lay_out(
    path: Path,
    contents: Contents,
    graphs: Mapping[str, StoredGraph],
    earlier: h5py.File | None,
    lineage: str,
) -> dict[str, int]:
    with _Draft(path, "w+") as draft:
        try:
            with h5py.File(draft, "w") as file:
                layout.lay_out(file, contents, graphs, earlier)
                file.attrs["lineage"] = lineage
                offsets = layout.read_offsets(file, contents)
        finally:
            if draft.failure:
                raise draft.failure
    assert offsets is not None
    return offsets


def _lineage(earlier: FileSource | None, contents: Contents) -> str:
    """A name that a file keeps for as long as it only grows."""
    if earlier and earlier.lineage:
        held = earlier.contents.entries
        if contents.entries[: len(held)] == held:
            return str(earlier.lineage)
    return uuid.uuid4().hex


def _copy_finished(arrays: Any, held: Contents, writer: RowWriter) -> None:
    for experiment in range(len(held.entries)):
        for seeds in spans(arrays["done"][experiment]):
            for quantity in held.quantities:
                table = held.table(quantity, experiment)
                for piece in pieces(seeds, table.row_bytes):
                    rows = arrays[table.dataset][table.at(piece)]
                    writer.write_rows(quantity, experiment, piece.start, rows)
            writer.mark_done(experiment, seeds)
