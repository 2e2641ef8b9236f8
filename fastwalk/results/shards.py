"""Shards: shares of a run that never communicate, and that `merge` joins.

Shard I of N takes the seeds I, I + N, I + 2N and so on of every experiment. An experiment with
fewer than N seeds starts at a shard that its name picks, so that many such experiments keep all
the shards busy. A share thus never depends on the other experiments, or on what was run before.
"""

import dataclasses
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError
from fastwalk.results.identity import Identity

MAX_SHARDS = 100_000


@dataclass(frozen=True)
class Shard:
    """Which shard a file is, and what has been asked of it."""

    index: int
    count: int
    # The seed that each row of its file stands for, ascending.
    numbers: Ints = field(default_factory=lambda: np.zeros(0, np.int32), compare=False)
    # A digest of each whole run that it has had its share of, the latest last.
    runs: tuple[str, ...] = ()
    # The latest run's number of seeds, and its experiments.
    seeds: int = 0
    experiments: frozenset[Identity] = frozenset()
    # Release 1.1 could deal whole experiments to shards. These say where each stood in its run.
    ranks: Mapping[Identity, tuple[int, int]] = field(default_factory=dict, compare=False)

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

    def share(self, experiment: Identity) -> Ints:
        """Return the seeds of an experiment of the latest run that fall to this shard."""
        if self.ranks:
            return self.numbers
        turn = int(_digest(str(experiment)), 16) if self.seeds < self.count else 0
        return np.arange((self.index + turn) % self.count, self.seeds, self.count, dtype=np.int32)

    def of(self, experiments: Sequence[Identity], seeds: int) -> Self:
        """Return this shard of a run."""
        run = _digest((seeds, [str(experiment) for experiment in experiments]))
        shard = dataclasses.replace(
            self, runs=(run,), seeds=seeds, experiments=frozenset(experiments)
        )
        unlike = experiments if seeds < self.count else experiments[:1]
        numbers = np.unique(np.concatenate([shard.share(each) for each in unlike]))
        return dataclasses.replace(shard, numbers=numbers)

    def then(self, later: Self) -> Self:
        """Return this shard once it has been given a later run too."""
        runs = (*(run for run in self.runs if run not in later.runs), *later.runs)
        numbers = np.union1d(self.numbers, later.numbers)
        return dataclasses.replace(later, runs=runs, numbers=numbers)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
