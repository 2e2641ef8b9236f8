"""The states of tasks under way, kept beside a results file so that a stop loses little.

Each is a NumPy archive of plain arrays in the folder `.FILE.underway`. Nothing depends on one: a
state that is missing, damaged or outdated only makes its task start again from the first epoch.
"""

import contextlib
import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from fastwalk import files
from fastwalk.engine.block import Arrays
from fastwalk.engine.fingerprints import fingerprint
from fastwalk.errors import FastwalkError, warn
from fastwalk.jit import cache
from fastwalk.results.contents import Entry
from fastwalk.runner.tasks import Task


class SavedStates:
    """The saved states beside a results file. A run in memory has none."""

    def __init__(self, results: Path | None) -> None:
        self._folder = results and results.with_name(f".{results.name}.underway")

    def underway(self) -> Callable[[Entry], bool]:
        """Return a test of whether an experiment has a saved state now."""
        saved = {stem.partition("-")[0] for _, stem, _ in self._found()}
        return lambda entry: bool(saved) and _digest(str(entry)) in saved

    def wants(self, task: Task) -> bool:
        """Return whether a task has anything to save. One that hasn't may be in a compilation."""
        return bool(self._folder) and not task.job.is_ordinary and task.advanced > task.inherited

    def save(self, task: Task, state: Arrays) -> None:
        """Keep a task's state, and note how long that took."""
        began, path = time.monotonic(), self._path(task)
        try:
            path.parent.mkdir(exist_ok=True)
            with files.writing(path) as file:
                np.savez(file, name=path.name, **state)  # type: ignore[arg-type]
            task.saved = True
        except (FastwalkError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).rpartition(": ")[2].rstrip(".")
            warn(f"can't save blocks under way in {path.parent}: {cause}. A stop would lose them.")
        task.saving_seconds = time.monotonic() - began

    def load(self, task: Task) -> Arrays | None:
        """Return a task's saved state, unless that is damaged."""
        path = self._path(task)
        # Damage shows as any of a dozen exceptions, from zipfile, zlib or NumPy's parser.
        with contextlib.suppress(Exception), path.open("rb") as file:
            archive = np.load(file, allow_pickle=False)
            if archive.zip.testzip() is None and archive["name"] == path.name:
                return dict(archive)
        warn(f"a saved block in {path.parent} is damaged, so its seeds start again.")
        return None

    def drop(self, task: Task) -> None:
        """Remove the state of a task whose rows are on disk."""
        _remove(self._path(task))

    def saved_first(self, work: Sequence[Task]) -> list[Task]:
        """Return `work`, with each task that an earlier run saved cut out of it and put first."""
        spans = defaultdict(list)
        for _, stem, rows in self._found():
            spans[stem].append((rows.start, rows.stop))
        saved, fresh = [], []
        for rest in work:
            for start, stop in sorted(spans[_stem(rest)]) if spans else ():
                if (first := rest.rows.start) <= start < stop <= rest.rows.stop:
                    fresh.append(rest[: start - first])
                    saved.append(rest[start - first : stop - first])
                    saved[-1].saved, rest = True, rest[stop - first :]
            fresh.append(rest)
        return saved + [task for task in fresh if task.rows]

    def clear(self, finished: Mapping[str, int] | None = None) -> None:
        """Remove every state, or those made useless now that so many rows of each name are done.

        An outdated state lasts until then, so that a mistyped command, soon stopped, loses nothing.
        """
        done = {_digest(name): rows for name, rows in (finished or {}).items()}
        for path, stem, rows in self._found():
            useless = rows.start < done.get(stem.partition("-")[0], 0)
            if finished is None or useless or path.suffix == ".draft":
                _remove(path)
        if self._folder:
            with contextlib.suppress(OSError):  # It is absent, or other runs' states are in it.
                self._folder.rmdir()

    def _found(self) -> Iterator[tuple[Path, str, range]]:
        """Yield each file in the folder, with the stem and the rows that its name gives."""
        for path in sorted(self._folder.glob("*")) if self._folder else ():
            match = re.fullmatch(r"(\w+-\w+)-(\d+)-(\d+)\.npz", path.name) or ("", "", "0", "0")
            yield path, match[1], range(int(match[2]), int(match[3]))

    def _path(self, task: Task) -> Path:
        assert self._folder
        return self._folder / f"{_stem(task)}-{task.rows.start}-{task.rows.stop}.npz"


def _stem(task: Task) -> str:
    """Return a digest of the experiment's name, and one of all that its states depend on."""
    job, seeds = task.job, task.seeds
    first_seed = seeds.start - task.rows.start * seeds.step
    settings = job.root, job.checkpoint_epochs.tolist(), tuple(job.record), job.device
    code = cache.sources_digest(cache.ENGINE + cache.RULES), fingerprint(job)
    return f"{_digest(task.name)}-{_digest(code, settings, first_seed, seeds.step)}"


def _digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:16]


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # One that stays is never used again.
        path.unlink()
