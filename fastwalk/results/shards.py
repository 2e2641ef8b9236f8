"""Shards: shares of a run that never communicate, and that `merge` joins.

Shard I of N takes the seeds I, I + N, I + 2N and so on of every experiment. An experiment with
fewer than N seeds starts at a shard that its name picks, so that many such experiments keep all
the shards busy. A share thus never depends on the other experiments, or on what was run before.
"""

import dataclasses
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError, warn

MAX_SHARDS = 100_000
_ADVICE = "Give every shard the same experiments, seeds and N, and name all of their files."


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
    for count, file in {shard.count: file for file, shard in reversed([*shards.items()])}.items():
        present = {shard.index for shard in shards.values() if shard.count == count}
        if missing := [f"{index}/{count}" for index in range(count) if index not in present]:
            more = f" and {len(missing) - 10:,} more" if len(missing) > 10 else ""
            which = f"shards {', '.join(missing[:10])}{more} are"
            which = f"shard {missing[0]} is" if len(missing) == 1 else which
            raise FastwalkError(f"{which} missing from the run that made {file}. {_ADVICE}")
    unfinished = Counter[str]()
    for experiment, spans in finished:
        asking = {file: shard for file, shard in shards.items() if experiment in shard.experiments}
        lacking = np.ones(max((shard.seeds for shard in asking.values()), default=0), bool)
        for span in spans:
            lacking[span.start : span.stop] = False
        for file, shard in asking.items() if lacking.any() else ():
            share = shard.share(experiment)
            unfinished[file] += int(lacking[share].sum())
            lacking[share] = False
        if lacking.any():
            raise FastwalkError(
                f"seed {lacking.argmax()} of {experiment} falls to none of these "
                f"shards, so one is missing or is of another run. {_ADVICE}"
            )
    for file, count in (+unfinished).items():
        warn(
            f"shard {shards[file]} in {file} has {count:,} unfinished seeds. Finish it and "
            "merge again, or give its command the merged file and no --shard."
        )


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
