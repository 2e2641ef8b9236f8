"""Where a run puts its results: memory, or a file that it can resume and extend.

Making a store changes nothing. It tells what is `missing` and what room that needs. `create` then
makes the room, and `write` fills it. A run may `ask` for more seeds and go round again, until it
calls `finish`.
"""

import dataclasses
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.engine.quantities import QUANTITIES, RECORDS
from fastwalk.errors import FastwalkError
from fastwalk.results import writer
from fastwalk.results.combination import OVERWRITE_ADVICE, Combination, Part, combine, parts_of
from fastwalk.results.contents import ARRAYS, Contents, Entry, Reader, StoredGraph, pieces, runs
from fastwalk.results.hdf5 import FileReader

SYNC_SECONDS = 0.5  # Syncs are batched: a crash loses about this much finished work.
GROWTH = 3  # A file's room grows by this factor, so that many rounds of seeds cost few copies.


class Store:
    """Which rows a run wants, and which are finished. `MemoryStore` or `FileStore` keeps them.

    `contents` is all that the store will hold, and `places` has the places there of the run's
    experiments. `wanted` has the number of seeds that the run wants of each, over all shards.
    """

    def __init__(self, run: Contents, contents: Contents) -> None:
        self.contents = contents
        places = {entry.identity: place for place, entry in enumerate(contents.entries)}
        self.wanted = {places[entry.identity]: entry.seeds for entry in run.entries}
        self.places = list(self.wanted)
        self.finished: list[list[range]] = [[] for _ in contents.entries]
        self._precision = run.entries[0].precision

    def wanted_rows(self, place: int) -> list[range]:
        """Return the runs of rows that this run, or its shard, wants of an experiment."""
        if shard := self.contents.shard:
            return runs(self.contents.rows_of(shard.share(str(self.contents.entries[place]))))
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

    def final_regrets(self, place: int, rows: range) -> Floats:
        """Return the final regret in these rows of an experiment, which must be finished."""
        size = self.contents.row_bytes("regret", place)
        with self._reader().reading() as read:
            found = [read("regret", place, some)[:, -1].copy() for some in pieces(rows, size)]
        return np.concatenate([np.zeros(0), *found])

    def finish(self, short: Collection[int] = ()) -> Reader:
        """End a run that has all it wants. The experiments at `short` missed their precision."""
        if self._precision:
            self._revise({p: max(n, self.extent(p)) for p, n in self.wanted.items()}, short)
        return self._close_and_read()

    def _revise(self, seeds: Mapping[int, int], short: Collection[int]) -> None:
        """Describe the experiments at these places as having so many seeds."""
        entries = list(self.contents.entries)
        for place, count in seeds.items():
            entries[place] = dataclasses.replace(
                entries[place], seeds=count, precision=self._precision, short=place in short
            )
        self.contents = dataclasses.replace(self.contents, entries=tuple(entries))

    def _reader(self) -> Reader:
        raise NotImplementedError

    def _close_and_read(self) -> Reader:
        return self._reader()


class MemoryStore(Store):
    """Keeps results in NumPy arrays, one for each experiment and quantity."""

    disk_bytes = 0

    def __init__(self, run: Contents, graphs: Mapping[str, StoredGraph]) -> None:
        super().__init__(run, run)
        self._graphs = graphs
        self._arrays = {
            name: [np.zeros((0, *run.row_shape(name, p)), ARRAYS[name].dtype) for p in self.places]
            for name in run.arrays
        }

    @property
    def memory_bytes(self) -> int:
        """The memory that `create` will allocate."""
        growing = (p for p, n in self.wanted.items() if n > len(self._arrays["done"][p]))
        return sum(self.wanted[place] * self.contents.seed_bytes(place) for place in growing)

    def ask(self, seeds: Mapping[int, int], most: int) -> None:
        """Want so many seeds of the experiments at these places. None will need over `most`."""
        self.wanted |= seeds
        self._revise(seeds, short=seeds)

    def create(self) -> None:
        """Make room for the wanted rows, unless there is room."""
        for held in self._arrays.values():
            for place, old in enumerate(held):
                if len(old) < self.wanted[place]:
                    held[place] = np.zeros((self.wanted[place], *old.shape[1:]), old.dtype)
                    held[place][: len(old)] = old

    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        """Keep these rows of each quantity."""
        for name, held in self._arrays.items():
            room = held[place][rows.start : rows.stop]
            room[...] = 1 if name == "done" else data[name].reshape(room.shape)
        self.finished[place].append(rows)

    def commit(self) -> None:
        """Do nothing, since there is no disk to check, sync or close."""

    check_room = commit_if_due = close = commit

    def _reader(self) -> Reader:
        return Reader(self.contents, self._arrays, self._graphs)


class FileStore(Store):
    """Adds a run to a results file. To write, hold `sole_writer(path)` from before making it.

    `underway` tells whether an experiment has work under way that is saved beside the file.
    """

    memory_bytes = 0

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
        self._file = writer.Destination(path)
        held = [] if overwrite else _held(path, run, underway)
        if held:  # New experiments get the file's records.
            kept = {*run.record, *(set(RECORDS) & set(held[0].reader.contents.record))}
            run = dataclasses.replace(run, record=tuple(n for n in QUANTITIES if n in kept))
        reader = Reader(run, {}, graphs)
        new = [Part(reader, place, finished=(), binds=True) for place in range(len(run.entries))]
        combination = combine([held, new] if held else [new], replace=replace)
        super().__init__(run, combination.contents)
        self.finished = [combination.finished(place) for place in range(len(self.finished))]
        self._parts = combination.parts  # Whence a draft takes rows, until the file is opened.
        self._spare: dict[int, int] = {}  # by place, the rows to make room for ahead of need
        self._file_reader: FileReader | None = None
        self._committed_at = time.monotonic()
        if held:
            self._take_over(held[0].reader)
        self._draft = self._needed_draft()

    def _take_over(self, held: Reader) -> None:
        """Keep the file's lineage if it only grows, and fill it in as it is if it needn't grow."""
        assert isinstance(held, FileReader)
        old, new = held.contents, self.contents
        kept = sum(parts[0].reader is held for parts in self._parts)
        if kept == len(old.entries) and new.moved(range(old.seeds), old) == [range(old.seeds)]:
            self._file.lineage = held.lineage
        if kept == len(new.entries) and _requests(old) == _requests(new):
            with held.opened() as file:
                self._file.addresses = writer.Addresses(file, old)

    @property
    def disk_bytes(self) -> int:
        """The free disk space that `create` needs."""
        return self._draft.size if self._draft else 0

    def check_room(self) -> None:
        """Refuse a run whose file couldn't be made."""
        self._file.check_room(self.disk_bytes)

    def ask(self, seeds: Mapping[int, int], most: int) -> None:
        self.wanted |= seeds
        if not self._has_room():
            self._spare |= {place: max(n, min(GROWTH * n, most)) for place, n in seeds.items()}
            entries = self.contents.entries
            self._revise({p: max(self._spare[p], entries[p].seeds) for p in seeds}, short=seeds)
        self._draft = self._needed_draft()

    def create(self) -> None:
        if self._draft:
            self._file.publish(self._draft)
        self._parts, self._draft, self._file_reader = [], None, None
        self._file.open()

    def write(self, place: int, rows: range, data: Mapping[str, np.ndarray]) -> None:
        self._file.write(place, rows, data)
        self.finished[place].append(rows)
        self.commit_if_due()

    def commit_if_due(self) -> None:
        """Commit, if enough time has passed."""
        if time.monotonic() - self._committed_at >= SYNC_SECONDS:
            self.commit()

    def commit(self) -> None:
        """Put the rows written so far on disk, and then count them."""
        self._file.commit()
        self._committed_at = time.monotonic()

    def close(self) -> None:
        self._file.close()

    def _reader(self) -> Reader:
        self.commit()
        self._file_reader = self._file_reader or FileReader(self._file.name)
        return self._file_reader

    def _close_and_read(self) -> Reader:
        self._spare = {}
        if draft := self._needed_draft():
            self._file.publish(draft)
        self.close()
        reader = FileReader(self._file.name)
        self._file.check_not_replaced()
        return reader

    def _has_room(self) -> bool:
        """Return whether the file describes the contents, and has all the missing rows."""
        found = self._file.addresses
        if not found or _requests(found.contents) != _requests(self.contents):
            return False
        return all(found.has_room(p, rows) for p in self.wanted for rows in self.missing(p))

    def _needed_draft(self) -> writer.Draft | None:
        """Return the file that would have room, or None if the one in place has."""
        if self._has_room():
            return None
        parts = self._parts or [[part] for part in parts_of(self._reader())]
        in_file = sum(len(span) for own in parts for part in own for span in part.finished)
        if in_file != sum(len(span) for spans in self.finished for span in spans):
            raise writer.taken(self._file.name)
        rooms = {place: self.wanted_rows(place) for place in self.wanted}
        rooms |= {place: [range(rows)] for place, rows in self._spare.items()}
        return writer.Draft(Combination(self.contents, parts), rooms)


def _requests(contents: Contents) -> object:
    """Return what has been asked of some results."""
    asked = [(entry.seeds, entry.precision, entry.short) for entry in contents.entries]
    return contents.shard, contents.seeds, asked


def _held(path: Path, run: Contents, underway: Callable[[Entry], bool]) -> list[Part]:
    """Return the experiments that a file holds, or none if it has nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return []
    try:
        parts = parts_of(FileReader(path))
    except FastwalkError as error:
        raise FastwalkError(f"{error} {OVERWRITE_ADVICE}") from error
    saved = [part for part in parts if underway(part.entry)]
    going_on = {entry.fingerprint for entry in run.entries}
    for part in saved:
        part.binds |= part.entry.fingerprint in going_on
    return parts if saved or any(part.binds for part in parts) else []
