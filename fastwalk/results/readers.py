"""Where results are read from: memory or a file.

Either reader's `arrays` are those of `contents.datasets()`, as they are now. Read `done` first.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

from fastwalk import files
from fastwalk.errors import FastwalkError
from fastwalk.results import layout
from fastwalk.results.contents import Contents, spans
from fastwalk.results.layout import StoredGraph


class MemoryReader:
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
            if file.attrs.get("lineage") != self.lineage:
                raise FastwalkError(f"{self.path} was replaced after it was loaded. Load it again.")
            yield file

    def graph(self, key: str) -> StoredGraph:
        if key not in self._graphs:
            with self.arrays() as file:
                self._graphs[key] = layout.read_graph(file, key)
        return self._graphs[key]


Reader: TypeAlias = MemoryReader | FileReader


def finished_seeds(reader: Reader) -> list[list[range]]:
    """For each experiment, the runs of consecutive seeds that are done."""
    contents = reader.contents
    with reader.arrays() as arrays:
        done = arrays["done"]
        return [spans(done[place, : contents.seeds]) for place in range(len(contents.entries))]
