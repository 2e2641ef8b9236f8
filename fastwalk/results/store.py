"""Where a run puts its results: memory, or a file that it can resume and extend.

Making a store changes nothing. It tells what is `missing` and what room it needs; `create`
then makes that room, and `write` fills it.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.results import compatibility, disk, layout
from fastwalk.results.contents import Contents
from fastwalk.results.disk import Copy
from fastwalk.results.layout import StoredGraph
from fastwalk.results.readers import FileReader, MemoryReader, Reader, finished_seeds
from fastwalk.results.shards import Shard

SYNC_SECONDS = 0.5  # syncs are batched: a crash loses about this much finished work


class MemoryStore:
    def __init__(self, wanted: Contents, graphs: Mapping[str, StoredGraph]) -> None:
        self.contents = self.wanted = wanted
        self.changed = True
        self.memory_bytes = wanted.nbytes
        self.disk_bytes = 0
        self._graphs = graphs

    def missing(self, experiment: int) -> list[range]:
        return [range(self.wanted.seeds)]

    def check_room(self) -> None:
        pass

    def create(self) -> None:
        self._arrays = {
            name: np.zeros(shape, dtype)
            for name, (shape, dtype) in self.contents.datasets().items()
        }

    def write(self, experiment: int, seeds: range, rows: Mapping[str, np.ndarray]) -> None:
        place = slice(seeds.start, seeds.stop)
        for quantity in self.contents.quantities:
            location = self.contents.locate(quantity, experiment)
            room = self._arrays[location.dataset][location.at(place)]
            room[...] = rows[quantity].reshape(room.shape)
        self._arrays["done"][experiment, place] = 1

    def commit(self) -> None:
        pass

    commit_if_due = close = commit

    def reader(self) -> Reader:
        return MemoryReader(self.contents, self._arrays, self._graphs)


class FileStore:
    """Adds to a results file. To write, hold `disk.sole_writer(path)` from before making the store.

    `wanted` is the part of the run that falls to this file, and `contents` all that it will hold.
    """

    def __init__(
        self,
        path: Path,
        run: Contents,
        graphs: Mapping[str, StoredGraph],
        *,
        overwrite: bool = False,
        replace: bool = False,
        shard: Shard | None = None,
    ) -> None:
        self._name, self._path = path, disk.place_of(path)
        self._copies: list[Copy] = []  # the earlier file, if it has seeds to keep
        self._finished: dict[int, list[range]] = {}
        self._lineage: str | None = None
        self._offsets: dict[str, int] | None = None
        self._writer: disk.RowWriter | None = None
        self._unsynced: list[tuple[int, range]] = []
        self._synced_at = time.monotonic()
        self.changed = True  # whether the file has yet to be given these contents
        self.contents = self.wanted = compatibility.share(run, shard, None) if shard else run
        if not overwrite and self._path.exists() and self._path.stat().st_size:
            try:
                self._join(FileReader(path), run, shard, replace)
            except FastwalkError as error:
                advice = "Another file will do, or --overwrite starts this one afresh."
                if isinstance(error, compatibility.Changed):
                    advice = "Choose another file, or run what has changed afresh with --replace."
                cause = str(error).replace(str(path), "it", 1)
                raise FastwalkError(f"can't add to {path}: {cause} {advice}") from error
        keys = {entry.graph_key for entry in self.wanted.entries}
        self._graphs = {key: graph for key, graph in graphs.items() if key in keys}
        self.memory_bytes = 0
        self.disk_bytes = (
            0 if self._offsets else disk.room_for(self.contents, self._graphs, self._copies)
        )

    def missing(self, experiment: int) -> list[range]:
        """Those of the wanted seeds that the experiment still lacks."""
        gaps, first, seeds = [], 0, self.wanted.seeds
        for span in self._finished.get(experiment, ()):
            gaps.append(range(first, min(span.start, seeds)))
            first = span.stop
        return [gap for gap in (*gaps, range(first, seeds)) if gap]

    def check_room(self) -> None:
        disk.check_room(self._name, self.disk_bytes)

    def create(self) -> None:
        with disk.explaining_errors(self._name):
            self._offsets = self._offsets or disk.publish(
                self._path, self.contents, self._graphs, self._copies, self._lineage
            )
            self._writer = disk.RowWriter(self._path, self.contents, self._offsets)

    def write(self, experiment: int, seeds: range, rows: Mapping[str, np.ndarray]) -> None:
        assert self._writer
        with disk.explaining_errors(self._name):
            for quantity in self.contents.quantities:
                self._writer.write_rows(quantity, experiment, seeds, rows[quantity])
        self._unsynced.append((experiment, seeds))
        self.commit_if_due()

    def commit_if_due(self) -> None:
        if self._writer and (
            self._writer.sync_due or time.monotonic() - self._synced_at >= SYNC_SECONDS
        ):
            self.commit()

    def close(self) -> None:
        if self._writer:
            try:
                self.commit()
                with disk.explaining_errors(self._name):
                    self._writer.sync()
            finally:
                self._writer.close()

    def reader(self) -> Reader:
        return FileReader(self._name)

    def _join(self, earlier: FileReader, run: Contents, shard: Shard | None, replace: bool) -> None:
        held = earlier.contents
        finished = {place: seeds for place, seeds in enumerate(finished_seeds(earlier)) if seeds}
        if not finished:  # A file with no finished seed has nothing to lose, so it is replaced.
            return
        compatibility.check_settings(held, run, shard)
        self.wanted = compatibility.share(run, shard, held) if shard else run
        self.contents = compatibility.extend(held, finished, self.wanted, replace)
        kept = {p: p for p, entry in enumerate(held.entries) if self.contents.entries[p] is entry}
        self._finished = {place: finished[place] for place in finished.keys() & kept}
        self._copies = [Copy(earlier, kept, range(held.seeds))]
        if len(kept) == len(held.entries):
            self._lineage = earlier.lineage  # Open readers stay valid while a file only grows.
        self.changed = self.contents is not held
        if not self.changed:
            with earlier.arrays() as file:
                self._offsets = layout.read_offsets(file, held)

    def commit(self) -> None:
        """Put the rows written so far on disk, and then count them."""
        if self._writer and self._unsynced:
            try:
                with disk.explaining_errors(self._name):
                    self._writer.sync()
                    for experiment, seeds in self._unsynced:
                        self._writer.mark_done(experiment, seeds)
            except FastwalkError:
                self._unsynced.clear()  # A later sync could succeed though these rows were lost.
                raise
            self._unsynced.clear()
            self._synced_at = time.monotonic()


Store: TypeAlias = MemoryStore | FileStore
