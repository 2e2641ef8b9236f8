"""Where a run puts its results: memory, or a file that it can resume and extend.

Making a store changes nothing. It tells what is `missing` and what room that needs. `create` then
makes the room, and `write` fills it. A run may `ask` for more seeds and go round again, until it
calls `finish`.
"""

import dataclasses
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

import numpy as np

from fastwalk import files
from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.results import disk, layout, storage
from fastwalk.results.combination import ChangedError, Combination, Source, combine
from fastwalk.results.contents import Contents, Entry, consecutive, pieces
from fastwalk.results.layout import StoredGraph
from fastwalk.results.readers import FileReader, MemoryReader, Ragged, Reader

SYNC_SECONDS = 0.5  # Syncs are batched: a crash loses about this much finished work.
GROWTH = 3  # A file's room grows by this factor, so that many rounds of seeds cost few copies.


class Store(ABC):
    """What memory and a file have in common: which rows are wanted, and which are finished.

    `contents` is all that the store will hold, and `places` has the places there of the run's
    experiments. `wanted` has the number of seeds that the run wants of each, over all shards.
    """

    def __init__(self, run: Contents, contents: Contents) -> None:
        self.contents = contents
        places = {entry.identity: place for place, entry in enumerate(contents.entries)}
        self.places = [places[entry.identity] for entry in run.entries]
        self.wanted = {place: run.asked(n) for n, place in enumerate(self.places)}
        self.finished: dict[int, list[range]] = defaultdict(list)
        self._precision = run.entries[0].precision
        self._changed = True  # whether what is stored has yet to be given these contents

    @property
    def memory_bytes(self) -> int:
        """The memory that `create` will allocate."""
        return 0

    @property
    def disk_bytes(self) -> int:
        """The free disk space that `create` needs."""
        return 0

    def wanted_rows(self, place: int) -> list[range]:
        """Return the runs of rows that this run, or its shard, wants of an experiment."""
        if shard := self.contents.shard:
            share = shard.share(self.contents.entries[place].identity)
            return consecutive(self.contents.rows_of(share))
        return [range(self.wanted[place])]

    def missing(self, place: int) -> Iterator[range]:
        """Yield the runs of wanted rows that an experiment still lacks."""
        finished = sorted(self.finished[place], key=lambda span: span.start)
        for wanted in self.wanted_rows(place):
            first = wanted.start
            for span in (*finished, range(wanted.stop, wanted.stop)):
                if rows := range(first, min(span.start, wanted.stop)):
                    yield rows
                first = max(first, span.stop)

    def extent(self, place: int) -> int:
        """Return one more than an experiment's last finished row, or 0 if it has none."""
        return max((span.stop for span in self.finished[place]), default=0)

    def ask(self, seeds: Mapping[int, int], most: int) -> None:
        """Want so many seeds of the experiments at these places. None will need over `most`."""
        assert not self.contents.shard
        self.wanted |= seeds
        self._revise(seeds, short=seeds)

    def final_regrets(self, place: int, rows: range) -> Floats:
        """Return the final regret in these rows of an experiment, which must be finished."""
        size = self.contents.locate("regret", place).row_bytes
        with self._arrays() as arrays:
            found = [arrays["regret"][place, some][:, -1].copy() for some in pieces(rows, size)]
        return np.concatenate([np.zeros(0), *found])

    def finish(self, short: Collection[int] = ()) -> Reader:
        """End a run that has all it wants. The experiments at `short` missed their precision."""
        if self._precision:
            self._revise({p: max(n, self.extent(p)) for p, n in self.wanted.items()}, short)
        return self._results()

    def _revise(self, seeds: Mapping[int, int], short: Collection[int]) -> None:
        """Describe the experiments at these places as having so many seeds."""
        entries = list(self.contents.entries)
        for place, count in seeds.items():
            old, request = entries[place], (count, self._precision, place in short)
            if (old.seeds, old.precision, old.short) != request:
                self._changed = True
                entries[place] = dataclasses.replace(
                    old, seeds=count, precision=self._precision, short=place in short
                )
        rows = max(entry.seeds or 0 for entry in entries)
        self.contents = dataclasses.replace(self.contents, entries=tuple(entries), seeds=rows)

    @abstractmethod
    def create(self) -> None:
        """Make room for the wanted rows, unless there is room."""

    @abstractmethod
    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        """Keep these rows of each quantity."""

    @abstractmethod
    def _arrays(self) -> AbstractContextManager[Mapping[str, Any]]: ...

    @abstractmethod
    def _results(self) -> Reader: ...


class MemoryStore(Store):
    """Keeps results in NumPy arrays, one for each experiment and quantity."""

    def __init__(self, run: Contents, graphs: Mapping[str, StoredGraph]) -> None:
        super().__init__(run, run)
        self._graphs = graphs
        self._rows: dict[str, list[np.ndarray]] = {}
        for array in storage.arrays(run, [range(0)] * len(run.entries)):
            self._rows[array.name] = [np.zeros((0, *array.row_shape), array.dtype)] * len(
                array.rooms
            )

    @property
    def memory_bytes(self) -> int:
        growing = (p for p, n in self.wanted.items() if n > len(self._rows["done"][p]))
        return sum(self.wanted[place] * self.contents.seed_bytes(place) for place in growing)

    def create(self) -> None:
        for place, seeds in self.wanted.items():
            for _, held, index in self._holders(place):
                if len(old := held[index]) < seeds:
                    held[index] = np.zeros((seeds, *old.shape[1:]), old.dtype)
                    held[index][: len(old)] = old

    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        for name, held, index in self._holders(place):
            room = held[index][rows.start : rows.stop]
            room[...] = 1 if name == "done" else data[name].reshape(room.shape)
        self.finished[place].append(rows)

    def commit(self) -> None:
        """Do nothing, since there is no disk to check, sync or close."""

    check_room = commit_if_due = close = commit

    def _holders(self, place: int) -> Iterator[tuple[str, list[np.ndarray], int]]:
        """Yield the name of each of an experiment's arrays, its list, and its index in that."""
        for quantity in self.contents.quantities:
            location = self.contents.locate(quantity, place)
            yield quantity, self._rows[location.dataset], location.experiment or 0
        yield "done", self._rows["done"], place

    def _arrays(self) -> AbstractContextManager[Mapping[str, Any]]:
        return self._results().arrays()

    def _results(self) -> Reader:
        arrays = {name: Ragged(held, self.contents.seeds) for name, held in self._rows.items()}
        return MemoryReader(self.contents, arrays, self._graphs)


class FileStore(Store):
    """Adds a run to a results file. To write, hold `disk.sole_writer(path)` from before making it.

    `underway` tells whether an experiment has work under way that is saved beside the file.
    """

    def __init__(
        self,
        path: Path,
        run: Contents,
        graphs: Mapping[str, StoredGraph],
        *,
        overwrite: bool,
        replace: bool,
        underway: Callable[[Entry], bool],
    ) -> None:
        self._destination, self._graphs = disk.Destination(path), graphs
        try:
            held = None if overwrite else _held(path, underway)
            sources = [held, Source.run(run)] if held else [Source.run(run)]
            combination = combine(sources, replace=replace)
        except FastwalkError as error:
            advice = "Another file will do, or --overwrite starts this one afresh."
            if isinstance(error, ChangedError):
                advice = "Choose another file, or run what has changed afresh with --replace."
            cause = str(error).replace(str(path), "it", 1)
            raise FastwalkError(f"can't add to {path}: {cause} {advice}") from error
        super().__init__(run, combination.contents)
        # Whence the next draft takes its finished rows. Once there is a writer, it is the file.
        self._parts = combination.parts
        self._lineage = disk.new_lineage()
        self._addresses: Mapping[str, storage.Addresses] | None = None
        self._spare: dict[int, int] = {}  # by place, the rows to make room for ahead of need
        self._next_draft: disk.Draft | None = None  # kept while it is up to date
        self._writer: disk.RowWriter | None = None
        self._unsynced: list[tuple[int, range]] = []
        self._synced_at = time.monotonic()
        if held:
            self._take_over(held, combination)

    def _take_over(self, held: Source, combination: Combination) -> None:
        """Note which rows of the file are kept, and whether it can be filled in as it is."""
        old, new = held.contents, self.contents
        kept = [part for parts in combination.parts for part in parts if part.source is held]
        for part in kept:
            for span in part.finished:
                self.finished[part.place] += new.moved(span, old)
        assert isinstance(held.reader, FileReader)
        if len(kept) == len(old.entries) and new.moved(range(old.seeds), old) == [range(old.seeds)]:
            self._lineage = held.reader.lineage  # Open readers stay valid while a file only grows.
        self._changed = (
            len(kept) < len(new.entries)
            or (new.shard, new.seeds) != (old.shard, old.seeds)
            or any(new.asked(place) != old.asked(place) for place in range(len(kept)))
        )
        with held.reader.arrays() as file:
            # The unfinished rows of an older format don't read as NaN, so it is laid out afresh.
            if not self._changed and file.attrs["format_version"] == layout.FORMAT_VERSION:
                self._addresses = storage.read_addresses(file, old)

    @property
    def disk_bytes(self) -> int:
        return self._draft().size if self._needs_draft() else 0

    def check_room(self) -> None:
        """Refuse a run whose file couldn't be made."""
        self._destination.check_room(self.disk_bytes)

    def ask(self, seeds: Mapping[int, int], most: int) -> None:
        assert not self.contents.shard
        self.wanted |= seeds
        self._next_draft = None
        if not all(map(self._has_room, seeds)):
            self._spare |= {place: max(n, min(GROWTH * n, most)) for place, n in seeds.items()}
            rooms = {place: max(self._spare[place], self.contents.asked(place)) for place in seeds}
            self._revise(rooms, short=seeds)

    def create(self) -> None:
        if self._needs_draft():
            self._publish()
        if not self._writer:
            assert self._addresses is not None
            with self._destination.explaining_errors():
                self._writer = disk.RowWriter(
                    self._destination.place, self.contents, self._addresses
                )
                self._destination.check_not_replaced()

    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        assert self._writer
        with self._destination.explaining_errors():
            for quantity in self.contents.quantities:
                self._writer.write_rows(quantity, place, [rows], data[quantity])
        self._unsynced.append((place, rows))
        self.finished[place].append(rows)
        self.commit_if_due()

    def commit_if_due(self) -> None:
        """Commit, if enough has been written or enough time has passed."""
        if self._writer and (
            self._writer.sync_due or time.monotonic() - self._synced_at >= SYNC_SECONDS
        ):
            self.commit()

    def commit(self) -> None:
        """Put the rows written so far on disk, and then count them."""
        if self._writer and self._unsynced:
            try:
                with self._destination.explaining_errors():
                    self._writer.sync()
                    for place, rows in self._unsynced:
                        self._writer.mark_done(place, [rows])
                    self._destination.check_not_replaced()
            except FastwalkError:
                self._unsynced.clear()  # A later sync could succeed though these rows were lost.
                raise
            self._unsynced.clear()
            self._synced_at = time.monotonic()

    def close(self) -> None:
        """Put all that was written on disk."""
        if self._writer:
            try:
                with closing(self._writer), self._destination.explaining_errors():
                    self.commit()
                    self._writer.sync()
            finally:
                self._writer = None

    def _has_room(self, place: int) -> bool:
        return all(
            self._addresses and storage.has_room(self._addresses, self.contents, place, rows)
            for rows in self.missing(place)
        )

    def _needs_draft(self) -> bool:
        return self._changed or not all(map(self._has_room, self.wanted))

    def _draft(self) -> disk.Draft:
        if self._next_draft:
            return self._next_draft
        parts = self._parts
        if self._writer:
            self.commit()
            held = Source.stored(FileReader(self._destination.name))
            if _count(held.finished) != _count(self.finished):
                raise disk.taken(self._destination.name)
            parts = combine([held]).parts
        rooms = {}
        for place in self.wanted:
            if rows := self.wanted_rows(place):
                rooms[place] = range(rows[0].start, max(rows[-1].stop, self._spare.get(place, 0)))
        self._next_draft = disk.Draft(Combination(self.contents, parts), self._graphs, rooms)
        return self._next_draft

    def _publish(self) -> None:
        draft = self._draft()
        if self._writer:
            self.close()
            self._destination.check_not_replaced()
        self._addresses = self._destination.publish(draft, self._lineage)
        self._changed, self._next_draft = False, None

    def _arrays(self) -> AbstractContextManager[Mapping[str, Any]]:
        self.commit()
        return layout.opened(self._destination.place)

    def _results(self) -> Reader:
        if self._changed:
            self._spare, self._next_draft = {}, None
            self._publish()
        self.close()
        reader = FileReader(self._destination.name)
        self._destination.check_not_replaced()
        return reader


def _count(finished: Mapping[int, Sequence[range]]) -> int:
    return sum(len(span) for spans in finished.values() for span in spans)


def _held(path: Path, underway: Callable[[Entry], bool]) -> Source | None:
    """Return what a file holds, or None if it has nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return None
    held = Source.stored(FileReader(path))
    saved = {entry.identity for entry in held.contents.entries if underway(entry)}
    return (
        dataclasses.replace(held, underway=saved) if saved or any(held.finished.values()) else None
    )


@files.one_command()
def save(reader: Reader, chosen: Sequence[int], path: files.FilePath, overwrite: bool) -> None:
    """Write the experiments at the `chosen` places of `reader` to a file of their own."""
    if reader.path:
        files.note_input(reader.path)
    files.check_output(path, overwrite)
    disk.write_whole(path, combine([Source.stored(reader, chosen)]))
