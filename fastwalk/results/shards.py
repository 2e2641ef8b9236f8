"""Shards: shares of a run that never communicate, and that `merge` joins.

Shard I of N takes the seeds I, I + N, I + 2N and so on of every experiment. An experiment with
fewer than N seeds starts at a shard that its name picks, so that many such experiments keep all
the shards busy. A share thus never depends on the other experiments, or on what was run before.
"""

import dataclasses
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError, warn

MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """Which shard a file is, and what has been asked of it. Experiments go by their full names."""

    index: int
    count: int
    # The seed that each row of its file stands for, ascending.
    numbers: Ints = field(default_factory=lambda: np.zeros(0, int), compare=False)
    # A digest of each whole run that it has had its share of, the latest last.
    runs: tuple[str, ...] = ()
    # The latest run's number of seeds, and its experiments.
    seeds: int = 0
    experiments: frozenset[str] = frozenset()
    # Release 1.1 could deal whole experiments to shards. These say where each stood in its run.
    ranks: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @classmethod
    def read(cls, given: object) -> Self:
        """Parse the text "I/N", or the pair (I, N)."""
        pair = re.split(r"\s*/\s*", given.strip()) if isinstance(given, str) else given
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise FastwalkError(f"a shard is written I/N, such as 0/8, not {given!r}.")
        count = specs.count(pair[1], "the N of a shard I/N", most=MAX_SHARDS)
        index = specs.count(pair[0], "the I of a shard I/N", least=0)
        if index >= count:
            raise FastwalkError(
                f"there is no shard {index}/{count}: they count from 0, so the last is "
                f"{count - 1}/{count}."
            )
        return cls(index, count)

    def share(self, experiment: str) -> Ints:
        """Return the seeds of an experiment of the latest run that fall to this shard."""
        if self.ranks:
            return self.numbers
        turn = int(_digest(experiment), 16) if self.seeds < self.count else 0
        return np.arange((self.index + turn) % self.count, self.seeds, self.count)

    def of(self, experiments: Sequence[object], seeds: int) -> Self:
        """Return this shard of a run."""
        names = list(map(str, experiments))
        shard = dataclasses.replace(
            self, runs=(_digest((seeds, names)),), seeds=seeds, experiments=frozenset(names)
        )
        shares = map(shard.share, names if seeds < self.count else names[:1])
        return dataclasses.replace(shard, numbers=np.unique(np.concatenate(list(shares))))

    def then(self, later: Self) -> Self:
        """Return this shard once it has been given a later run too."""
        runs = (*(run for run in self.runs if run not in later.runs), *later.runs)
        numbers = np.union1d(self.numbers, later.numbers)
        return dataclasses.replace(later, runs=runs, numbers=numbers)


def check_complete(
    shards: Mapping[str, Shard], finished: Iterable[tuple[str, Sequence[range]]]
) -> None:
    """Refuse shards, by their files' names, of which one is missing. Warn of unfinished ones.

    `finished` has each experiment's finished seeds. A shard answers for its latest run only, so an
    experiment that was dropped from a sweep keeps what it has, as it does in a file of a whole run.
    """
    owed = Counter[str]()  # by each file whose run lacks seeds: how many of those are its own
    for experiment, spans in finished:
        lacking = np.ones(max((shard.seeds for shard in shards.values()), default=0), bool)
        for span in spans:
            lacking[span.start : span.stop] = False
        for file, shard in shards.items():
            if experiment in shard.experiments and lacking[: shard.seeds].any():
                owed[file] += int(lacking[shard.share(experiment)].sum())

    present: dict[tuple[int, str | None], set[int]] = defaultdict(set)
    for shard in shards.values():
        for run in (None, *shard.runs):
            present[shard.count, run].add(shard.index)
    # Where seeds are lacking, every shard must have been given that very run.
    siblings = {
        file: present[shard.count, shard.runs[-1] if file in owed else None]
        for file, shard in shards.items()
    }
    for file in sorted(shards, key=lambda file: -len(siblings[file])):
        if len(siblings[file]) < shards[file].count:
            raise _missing(file, siblings[file], shards)
    for file, count in (+owed).items():
        warn(
            f"shard {shards[file]} in {file} has {count:,} unfinished seeds. Finish it and "
            "merge again, or give its command the merged file and no --shard."
        )
    if owed and not owed.total():
        warn(
            "some seeds fall to none of these shards, which were last run with unlike commands or "
            "releases. Give each the same command, and merge again."
        )


def _missing(file: str, present: set[int], shards: Mapping[str, Shard]) -> FastwalkError:
    count = shards[file].count
    missing = sorted(set(range(count)) - present)
    listed = ", ".join(f"{index}/{count}" for index in missing[:10])
    listed += f" and {len(missing) - 10:,} more" * (len(missing) > 10)
    which = f"shard {listed} is" if len(missing) == 1 else f"shards {listed} are"
    advice = "Run what is missing, and name every shard's file."
    for other, shard in shards.items():
        if shard.count != count or shard.index not in present:
            advice = f"{other} is shard {shard} of another run. Give each the same command and N."
    return FastwalkError(f"can't merge: {which} missing from the run that made {file}. {advice}")


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
