"""Cutting a run into shards that never communicate, and checking that a merge has them all.

The shards form `groups` equal groups. Each experiment goes to one group, and that group's shards
take its seeds in turn. A seed thus stays in its shard when a run gains more seeds.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from fastwalk import specs
from fastwalk.errors import FastwalkError

MAX_SHARDS = 100_000
_FEW_SEEDS = 32  # A block of fewer lanes than this costs much more for each.
_MANY_EXPERIMENTS = 8  # With so many experiments in each group, the groups' costs even out.


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    groups: int = 1
    seeds: int = 0  # how many the whole run has
    # A digest of each whole run that the file has had its share of, the latest last.
    runs: tuple[str, ...] = ()
    # For each experiment here: the first of those runs that had it, and its place in that run.
    ranks: tuple[tuple[int, int], ...] = ()

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @classmethod
    def read(cls, given: object) -> Self:
        """From the text "I/N", or the pair (I, N)."""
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

    @property
    def held_seeds(self) -> range:
        """The seeds of the whole run that the rows of this shard's file stand for."""
        return range(self.index // self.groups, self.seeds, self.count // self.groups)

    def cut(self, horizons: Sequence[int], seeds: int, run: str, groups: int | None) -> Self:
        """This shard of a run whose experiments have these horizons."""
        groups = groups or _groups(self.count, len(horizons), seeds)
        # They are dealt longest first, and each round of the deal starts one group further on.
        # So no group gets all the long ones, or all those of one policy.
        dealt = enumerate(sorted(range(len(horizons)), key=lambda place: -horizons[place]))
        own = [place for n, place in dealt if (n + n // groups - self.index) % groups == 0]
        ranks = tuple((0, place) for place in sorted(own))
        return dataclasses.replace(self, groups=groups, seeds=seeds, runs=(run,), ranks=ranks)

    def grown(self, later: Self, added: Sequence[int]) -> Self:
        """After a `later` run, whose experiments at the places `added` are new to the file."""
        runs = tuple(dict.fromkeys(self.runs + later.runs))
        ranks = tuple((len(runs) - 1, later.ranks[place][1]) for place in added)
        return dataclasses.replace(
            self, seeds=max(self.seeds, later.seeds), runs=runs, ranks=self.ranks + ranks
        )


def check_complete(shards: Mapping[str, Shard]) -> None:
    """Refuse these shards, under the names of their files, if one of their run is missing."""
    present: dict[tuple[int, int, str], set[int]] = {}
    for shard in shards.values():
        for run in shard.runs:
            present.setdefault((shard.count, shard.groups, run), set()).add(shard.index)

    def siblings(name: str) -> set[int]:
        shard = shards[name]
        return present[shard.count, shard.groups, shard.runs[-1]]

    for name in sorted(shards, key=lambda name: -len(siblings(name))):
        count = shards[name].count
        if len(siblings(name)) < count:
            missing = sorted(set(range(count)) - siblings(name))
            listed = ", ".join(f"{index}/{count}" for index in missing[:10])
            listed += f" and {len(missing) - 10:,} more" * (len(missing) > 10)
            message = f"shard {listed} is" if len(missing) == 1 else f"shards {listed} are"
            message += f" missing from the run that made {name}."
            for other, shard in shards.items():
                if shard.count != count or shard.index in missing:
                    raise FastwalkError(
                        f"{message} {other} is shard {shard} of another run. Give every shard "
                        "the same experiments, seeds and N."
                    )
            raise FastwalkError(f"{message} Run what is missing, and name every shard's file.")


def _groups(count: int, experiments: int, seeds: int) -> int:
    """One group is the most even cut. More are better where it leaves a shard few seeds."""
    groups = 1
    for more in range(2, min(count, experiments) + 1):
        share = seeds * groups / count
        worthwhile = share < 1 or (share < _FEW_SEEDS and experiments >= _MANY_EXPERIMENTS * more)
        if worthwhile and count % more == 0:
            groups = more
    return groups
