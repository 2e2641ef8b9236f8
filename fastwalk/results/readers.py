"""Where results are read from: memory or a file.

Either reader's `arrays` are those of `contents.datasets()`, as they are now. Read `done` first.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError
from fastwalk.results import layout
from fastwalk.results.contents import Contents
from fastwalk.results.layout import StoredGraph


class Ragged:
    """Experiments' arrays of unlike lengths, indexed as one [experiment, seed, ...] array.

    Rows past the end of an experiment's own array read as 0, so their `done` flags aren't set.
    """

    def __init__(self, arrays: Sequence[np.ndarray], seeds: int) -> None:
        self._arrays, self._seeds = arrays, range(seeds)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        # An array such as `plays/3` has one experiment, and so no axis for them.
        experiments = key[0] if len(key) == 2 else 0
        seeds: slice = key[-1]
        if isinstance(experiments, slice):
            places = range(len(self._arrays))[experiments]
            return np.stack([self[place, seeds] for place in places])
        rows: np.ndarray = self._arrays[experiments][seeds]
        if lacking := len(self._seeds[seeds]) - len(rows):
            return np.concatenate([rows, np.zeros((lacking, *rows.shape[1:]), rows.dtype)])
        return rows


class MemoryReader:
    """Reads results that are in memory."""

    def __init__(
        self, contents: Contents, arrays: Mapping[str, Any], graphs: Mapping[str, StoredGraph]
    ) -> None:
        self.contents = contents
        self.path: Path | None = None
        self._arrays = arrays
        self._graphs = graphs

    def arrays(self) -> AbstractContextManager[Mapping[str, Any]]:
        return nullcontext(self._arrays)

    def graph(self, key: str) -> StoredGraph:
        return self._graphs[key]


class FileReader:
    """Opens the file afresh for each reading, so it follows a run and holds nothing open.

    It keeps to the experiments and seeds that the file had at first: an extension only adds
    to them. It also keeps the file's `lineage`, a random name that changes if the file is replaced.
    """

    def __init__(self, path: files.FilePath) -> None:
        path = files.as_path(path, "a results file")
        if not path.is_file():
            raise FastwalkError(f"there is no results file {path}.")
        self.path: Path | None = path
        self._place = path.absolute()
        self._graphs: dict[str, StoredGraph] = {}
        with layout.opened(path) as file:
            self.contents = layout.read_contents(file, path)
            self.lineage = file.attrs.get("lineage")

    @contextmanager
    def arrays(self) -> Iterator[Any]:
        with layout.opened(self._place) as file:
            # A run that asks for a precision ends by giving back the rows that it didn't need.
            shrunk = file["done"].shape[1] < self.contents.seeds
            if shrunk or file.attrs.get("lineage") != self.lineage:
                raise FastwalkError(f"{self.path} was replaced after it was loaded. Load it again.")
            yield file

    def graph(self, key: str) -> StoredGraph:
        if key not in self._graphs:
            with self.arrays() as file:
                self._graphs[key] = layout.read_graph(file, key, self._place)
        return self._graphs[key]


Reader: TypeAlias = MemoryReader | FileReader
