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

SAVE_SECONDS = 60.0
_RUN_PER_SAVE = 100  # A task runs at least this many times as long as it takes to save.
_BYTES_A_SECOND = 100e6  # A disk or network that hasn't been timed is taken to be this fast.


class SavedStates:
    """The saved states of one run. `names` has its experiments' names, by place in the results."""

    def __init__(self, results: Path | None) -> None:
        self._folder = results and results.with_name(f".{results.name}.underway")
        self.names: Mapping[int, str] = {}

    def underway(self) -> Callable[[Entry], bool]:
        """Return a test of whether an experiment has a saved state now."""
        saved = {stem.partition("-")[0] for _, stem, _ in self._found() if stem}
        return lambda entry: bool(saved) and _digest(str(entry)) in saved

    def prepare(self, task: Task) -> None:
        """Give a task any state that was saved for it, and say how soon to save it."""
        if self._folder and not task.job.is_ordinary:  # A Python object's state isn't arrays.
            task.interval = _interval(task.state_bytes / _BYTES_A_SECOND)
            task.state = self._load(task) if task.saved else None

    def save(self, task: Task, state: Arrays, from_worker: bool = False) -> None:
        """Keep a task's state, and set its next interval by how long that took."""
        began, path = time.monotonic(), self._path(task)
        try:
            path.parent.mkdir(exist_ok=True)
            with files.writing(path) as file:
                np.savez(file, name=path.name, **state)  # type: ignore[arg-type]
            task.saved = True
        except (FastwalkError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).rpartition(": ")[2].rstrip(".")
            warn(f"can't save blocks under way in {path.parent}: {cause}. A stop would lose them.")
        sent = 2 * sum(array.nbytes for array in state.values()) * from_worker
        task.interval = _interval(time.monotonic() - began + sent / _BYTES_A_SECOND)

    def drop(self, task: Task) -> None:
        """Remove the state of a task whose rows are on disk."""
        _remove(self._path(task))

    def split_saved(self, work: Sequence[Task]) -> list[Task]:
        """Return `work`, with each task that an earlier run saved cut out of it and put first."""
        spans = defaultdict(list)
        for _, stem, rows in self._found():
            spans[stem].append((rows.start, rows.stop))
        saved, fresh = [], []
        for rest in work:
            for start, stop in sorted(spans[self._stem(rest)]) if spans else ():
                if (first := rest.rows.start) <= start < stop <= rest.rows.stop:
                    fresh.append(rest[: start - first])
                    saved.append(rest[start - first : stop - first])
                    saved[-1].saved, rest = True, rest[stop - first :]
            fresh.append(rest)
        return saved + [task for task in fresh if task.rows]

    def clear(self, finished: Mapping[int, int] | None = None) -> None:
        """Remove every state, or those made useless now that so many rows are done at each place.

        An outdated state lasts until then, so that a mistyped command, soon stopped, loses nothing.
        """
        done = {_digest(self.names[place]): rows for place, rows in (finished or {}).items()}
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

    def _load(self, task: Task) -> Arrays | None:
        path = self._path(task)
        # Damage shows as any of a dozen exceptions, from zipfile, zlib or NumPy's parser.
        with contextlib.suppress(Exception), path.open("rb") as file:
            archive = np.load(file, allow_pickle=False)
            if archive.zip.testzip() is None and archive["name"] == path.name:
                return dict(archive)
        warn(f"a saved block in {path.parent} is damaged, so its seeds start again.")
        return None

    def _path(self, task: Task) -> Path:
        assert self._folder
        return self._folder / f"{self._stem(task)}-{task.rows.start}-{task.rows.stop}.npz"

    def _stem(self, task: Task) -> str:
        """Return a digest of the experiment's name, and one of all that its states depend on."""
        job, seeds = task.job, task.seeds
        first_seed = seeds.start - task.rows.start * seeds.step
        settings = job.root, job.checkpoint_epochs.tolist(), tuple(job.record), job.device
        code = cache.sources_digest(cache.ENGINE + cache.RULES), fingerprint(job)
        version = _digest(code, settings, first_seed, seeds.step)
        return f"{_digest(self.names[task.place])}-{version}"


def _interval(saving_seconds: float) -> float:
    return max(SAVE_SECONDS, _RUN_PER_SAVE * saving_seconds)


def _digest(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:16]


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # One that stays is never used again.
        path.unlink()
