"""`combine`: the one rule for which results may stand in one file, and where each of them goes.

Resuming, extending and replacing combine a file with a run. Merging combines several files, and
saving takes a selection from one set of results. Nothing is written here.
"""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.results.contents import Contents, Entry, Identity, Ingredient, Reader, runs
from fastwalk.results.shards import Shard
from fastwalk.strategies.identity import refusal, why_other

_RULES_OF_1_1 = ("track-model", "track-reward", "even-split")


class ChangedError(FastwalkError):
    """An experiment isn't what it was when its results were made, which `replace` would settle."""


class Source:
    """Experiments to combine: those at the `chosen` places of some results, or of a run to come."""

    def __init__(
        self, reader: Reader, chosen: Iterable[int] | None = None, *, is_run: bool = False
    ) -> None:
        self.reader, self.contents, self.is_run = reader, reader.contents, is_run
        self.underway: Collection[Identity] = ()  # those with work that is saved beside the results
        self.parts = []
        with reader.reading() as read:
            for place in range(len(self.contents.entries)) if chosen is None else chosen:
                finished = [] if is_run else runs(np.flatnonzero(reader.done(read, place)))
                self.parts.append(Part(self, place, self.contents.entries[place], finished))

    def __str__(self) -> str:
        return str(self.reader.path)


class Part(NamedTuple):
    """One experiment, as one source has it."""

    source: Source
    place: int
    entry: Entry
    finished: Sequence[range]  # runs of rows

    @property
    def is_run(self) -> bool:
        return self.source.is_run

    @property
    def binds(self) -> bool:
        """Whether it has numbers, or is about to. A plug-in that failed at once may be mended."""
        return self.is_run or bool(self.finished)


class Combination(NamedTuple):
    """New contents, and for each of their experiments the parts whose finished rows it keeps."""

    contents: Contents
    parts: Sequence[Sequence[Part]]


def combine(
    sources: Sequence[Source], *, replace: bool = False, whole: bool = False
) -> Combination:
    """Join sources, or refuse them if that would mix unlike results.

    Each experiment stands once, with the most seeds that any source asks of it. With `replace`, a
    later version of an experiment displaces an earlier one. `whole` joins shards to a whole run.
    """
    for later in sources[1:]:
        _check_settings(sources[0], later)
    joined: dict[Identity, list[Part]] = {}
    for source in sources:
        for part in source.parts:
            earlier = joined.get(part.entry.identity)
            joined[part.entry.identity] = _joined(earlier, part, replace) if earlier else [part]
    if whole:
        joined = {part.entry.identity: joined[part.entry.identity] for part in _in_order(sources)}
    binding = [part for parts in joined.values() for part in parts if part.binds]
    _check_tests(binding, replace)
    _check_ingredients(sources, binding, replace)

    shards = [source.contents.shard for source in sources if source.contents.shard and not whole]
    contents = dataclasses.replace(
        sources[0].contents,
        entries=tuple(map(_entry, joined.values())),
        provenance=tuple(run for source in sources for run in source.contents.provenance),
        shard=functools.reduce(Shard.then, shards) if shards else None,
    )
    return Combination(contents, list(joined.values()))


def _in_order(sources: Sequence[Source]) -> list[Part]:
    """Return all parts in the order of their sources, the shards of one run counting as one."""
    run_numbers: dict[object, int] = {}

    def rank(part: Part) -> tuple[int, ...]:
        shard = part.source.contents.shard
        run = run_numbers.setdefault(shard.runs[-1] if shard else part.source, len(run_numbers))
        if not shard:
            return (run,)
        # A shard that was lost and run again has forgotten in what order its experiments came.
        return run, -len(shard.runs), *shard.ranks.get(str(part.entry), (0, part.place))

    return sorted((part for source in sources for part in source.parts), key=rank)


def _joined(parts: list[Part], later: Part, replace: bool) -> list[Part]:
    """Return the parts of an experiment that remain when a later one comes."""
    old, new = parts[0].entry, later.entry
    unlike = _difference(old, new)
    if not later.binds:
        return parts if unlike else [*parts, later]
    underway = old.identity in parts[0].source.underway and old.fingerprint == new.fingerprint
    if any(part.binds for part in parts) or underway:
        return [later] if unlike and replace else [*parts, later]
    return [later] if unlike or old.digests != new.digests else [*parts, later]


def _entry(parts: Sequence[Part]) -> Entry:
    """Return the first part's description, with the request of the part that has most seeds."""
    first, *others = parts
    for part in others:
        # Whether a run may use another device depends on the seeds left to do, which `Plan` knows.
        how = _difference(first.entry, part.entry, devices=not part.is_run)
        if how and part.is_run:
            raise ChangedError(f"{part.entry} has changed since its results were made: {how}.")
        if how:
            raise FastwalkError(f"{part.source} is unlike {first.source} in {part.entry}: {how}.")
    most = max((part.entry for part in parts), key=lambda entry: entry.seeds)
    return dataclasses.replace(
        first.entry,
        seeds=most.seeds,
        precision=most.precision,
        short=most.short,
        widest_gap=min(part.entry.widest_gap for part in parts),  # Older formats don't know it.
    )


def _difference(old: Entry, new: Entry, devices: bool = True) -> str | None:
    """Return why the seeds of two entries for one experiment can't be mixed, if they can't."""
    alike = old.fingerprint == new.fingerprint
    for name, value in old.parameters.items():
        # A parameter that is worked out may be in no fingerprint. A float may differ by rounding.
        if new.parameters.get(name, value) != value and (isinstance(value, int) or not alike):
            return f"{name} was {value}, and is now {new.parameters[name]}"
    if not alike:
        return why_other(old.fingerprint, new.fingerprint)
    if (old.epoch != new.epoch).any():
        return "its checkpoints are at other epochs"
    if devices and old.device != new.device:
        return f"it ran on {old.device}, not on {new.device}"
    return None


def _check_tests(binding: Sequence[Part], replace: bool) -> None:
    """Refuse to put the proved test beside rules of release 1.1, whose names don't show theirs."""
    by_test = {
        part.entry.parameters.get("policy.test"): part
        for part in binding
        if part.entry.identity.policy.name in _RULES_OF_1_1
    }
    old, proved = by_test.get(None), by_test.get("proved")
    if old and proved:
        kind = ChangedError if proved.is_run and not replace else FastwalkError
        raise kind(
            f"the results of {old.entry} come from fastwalk 1.1, whose rules stopped by the test "
            "that is now test=asymptotic. They can't stand beside those of the proved test."
        )


def _check_ingredients(sources: Sequence[Source], binding: Sequence[Part], replace: bool) -> None:
    """Refuse sources between which one name, such as a graph file's, stands for two things."""
    by_source: dict[Source, list[tuple[Ingredient, Part]]] = defaultdict(list)
    for part in binding:
        by_source[part.source] += [(name, part) for name in part.entry.digests]
    users: dict[Ingredient, Part] = {}
    for source in sources:
        for name, part in by_source[source]:
            old = users.get(name)
            why = old and refusal(str(name), old.entry.digests[name], part.entry.digests[name])
            if not old or not why:
                continue
            if not part.is_run:
                raise FastwalkError(f"{source} is unlike {old.source}: {why}")
            if replace:
                raise FastwalkError(
                    f"{why} Those of {old.entry} would be left beside the new ones, so replace "
                    "them in the same run."
                )
            raise ChangedError(why)
        users.update(by_source[source])


def _check_settings(first: Source, later: Source) -> None:
    """Refuse a source that differs from the first in what all experiments of a file share."""
    held, new = first.contents, later.contents
    if not later.is_run:
        for expected, found in zip(_settings(held), _settings(new), strict=True):
            if found != expected:
                raise FastwalkError(f"{first} has {expected}, and {later} has {found}.")
    elif str(held.shard) != str(new.shard):
        holds = f"shard {held.shard}" if held.shard else "a whole run"
        raise FastwalkError(f"it holds {holds}, and each shard needs a file of its own.")
    elif ("stopped" in held.record) != ("stopped" in new.record):
        raise FastwalkError("the results of `identify` and of `run` need files of their own.")
    elif held.root_seed != new.root_seed:
        raise FastwalkError(
            f"its root seed is {held.root_seed}, not {new.root_seed}. "
            f"To add to it, ask for seed {held.root_seed}."
        )
    elif held.checkpoints != new.checkpoints:
        raise FastwalkError(
            f"it has {held.checkpoints} checkpoints, not {new.checkpoints}. "
            f"To add to it, ask for {held.checkpoints}."
        )
    elif missing := [name for name in new.record if name not in held.record]:
        raise FastwalkError(
            f"it doesn't record {' or '.join(missing)}, and the seeds it has begun can't gain that."
        )


def _settings(contents: Contents) -> tuple[str, ...]:
    return (
        f"the root seed {contents.root_seed}",
        f"{contents.checkpoints:,} checkpoints",
        f"records of {', '.join(contents.quantities)}",
    )
