"""`combine`: the one rule for which results may stand in one file, and where each of them goes.

Resuming, extending and replacing combine a file with a run. Merging combines several files, and
saving takes a selection from one set of results. Nothing is written here.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.results.contents import Contents, Entry, Identity, Reader, runs
from fastwalk.results.shards import Shard
from fastwalk.strategies.identity import refusal, why_other

OVERWRITE_ADVICE = "Another file will do, or --overwrite starts this one afresh."
_RULES_OF_1_1 = ("track-model", "track-reward", "even-split")


@dataclasses.dataclass(eq=False)
class Part:
    """One experiment, as one source has it: some results, or a run to come."""

    reader: Reader
    place: int
    finished: Sequence[range]  # runs of rows
    # Whether it has numbers, or is about to. A plug-in that failed at once may be mended.
    binds: bool

    @property
    def entry(self) -> Entry:
        return self.reader.contents.entries[self.place]


def parts_of(reader: Reader, places: Sequence[int] | None = None) -> list[Part]:
    """Return the experiments at these places of some results, or all of them."""
    places = places or range(len(reader.contents.entries))
    finished = (runs(np.flatnonzero(done)) for done in reader.done(places))
    return [Part(reader, p, rows, bool(rows)) for p, rows in zip(places, finished, strict=True)]


class Combination(NamedTuple):
    """New contents, and for each of their experiments the parts whose finished rows it keeps."""

    contents: Contents
    parts: Sequence[Sequence[Part]]

    def finished(self, place: int) -> list[range]:
        """Return the runs of an experiment's new rows that its parts fill."""
        spans = ((span, part.reader) for part in self.parts[place] for span in part.finished)
        return [rows for span, old in spans for rows in self.contents.moved(span, old.contents)]


def combine(
    sources: Sequence[Sequence[Part]], *, replace: bool = False, whole: bool = False
) -> Combination:
    """Join the parts of several sources, or refuse them if that would mix unlike results.

    Each experiment stands once, with the most seeds that any source asks of it. With `replace`, a
    later version of an experiment displaces an earlier one. `whole` joins shards to a whole run.
    """
    readers = [source[0].reader for source in sources]
    parts = [part for source in sources for part in source]
    for later in readers[1:]:
        _check_settings(readers[0], later, whole)
    joined: dict[Identity, list[Part]] = {
        part.entry.identity: [] for part in (_in_order_of_run(parts) if whole else parts)
    }
    for part in parts:
        joined[part.entry.identity] = _joined(joined[part.entry.identity], part, replace)
    binding = [part for part in parts if part.binds and part in joined[part.entry.identity]]
    _check_tests(binding, replace)
    _check_ingredients(binding, replace)

    shards = [reader.contents.shard for reader in readers if reader.contents.shard and not whole]
    contents = dataclasses.replace(
        readers[0].contents,
        entries=tuple(map(_entry, joined.values())),
        provenance=tuple(run for reader in readers for run in reader.contents.provenance),
        shard=functools.reduce(Shard.then, shards) if shards else None,
    )
    return Combination(contents, list(joined.values()))


def _in_order_of_run(parts: Sequence[Part]) -> list[Part]:
    """Return parts in the order of their sources, the shards of one run counting as one."""
    run_numbers: dict[object, int] = {}

    def rank(part: Part) -> tuple[int, ...]:
        shard = part.reader.contents.shard
        run = run_numbers.setdefault(shard.runs[-1] if shard else part.reader, len(run_numbers))
        if not shard:
            return (run,)
        # A shard that was lost and run again has forgotten in what order its experiments came.
        return run, -len(shard.runs), *shard.ranks.get(str(part.entry), (0, part.place))

    return sorted(parts, key=rank)


def _joined(parts: list[Part], later: Part, replace: bool) -> list[Part]:
    """Return the parts of an experiment that remain when a later one comes."""
    if not parts:
        return [later]
    old, new = parts[0].entry, later.entry
    unlike = _difference(old, new, devices=True)
    if not later.binds:
        return parts if unlike else [*parts, later]
    if any(part.binds for part in parts):
        return [later] if unlike and replace else [*parts, later]
    return [later] if unlike or old.digests != new.digests else [*parts, later]


def _entry(parts: Sequence[Part]) -> Entry:
    """Return the first part's description, with the request of the part that has most seeds."""
    first, *others = parts
    for part in others:
        # Whether a run may use another device depends on the seeds left to do, which `Work` knows.
        if how := _difference(first.entry, part.entry, devices=bool(part.finished)):
            why = f"{part.entry} has changed since its results were made: {how}."
            raise _changed(first, part, why, replace=False)
    most = max((part.entry for part in parts), key=lambda entry: entry.seeds)
    return dataclasses.replace(
        first.entry,
        seeds=most.seeds,
        precision=most.precision,
        short=most.short,
        widest_gap=min(part.entry.widest_gap for part in parts),  # Older formats don't know it.
    )


def _difference(old: Entry, new: Entry, devices: bool) -> str | None:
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


def _check_settings(first: Reader, later: Reader, whole: bool) -> None:
    """Refuse a source that differs from the first in what all experiments of a file share."""

    def settings(contents: Contents) -> tuple[str, ...]:
        return (
            f"shard {contents.shard}" if contents.shard and not whole else "a whole run",
            f"the results of `{'identify' if 'stopped' in contents.record else 'run'}`",
            f"the root seed {contents.root_seed}",
            f"{contents.checkpoints:,} checkpoints",
            f"records of {', '.join(contents.quantities)}",
        )

    for held, new in zip(settings(first.contents), settings(later.contents), strict=True):
        if new != held:
            why = f"it has {held}, and {later.path or 'this run'} has {new}."
            raise _refused(first, later, why, f"Ask for the same. {OVERWRITE_ADVICE}")


def _check_tests(binding: Sequence[Part], replace: bool) -> None:
    """Refuse to put the proved test beside rules of release 1.1, whose names don't show theirs."""
    rules = (part for part in binding if part.entry.identity.policy.name in _RULES_OF_1_1)
    by_test = {part.entry.parameters.get("policy.test"): part for part in rules}
    if None in by_test and "proved" in by_test:
        why = (
            f"the results of {by_test[None].entry} come from fastwalk 1.1, whose rules stopped by "
            "the test that is now test=asymptotic. They can't stand beside the proved test's."
        )
        earlier, later = sorted((by_test[None], by_test["proved"]), key=binding.index)
        raise _changed(earlier, later, why, replace)


def _check_ingredients(binding: Sequence[Part], replace: bool) -> None:
    """Refuse sources between which one name, such as a graph file's, stands for two things."""
    users: dict[str, Part] = {}
    for part in binding:
        for name, digest in part.entry.digests.items():
            old = users.setdefault(name, part)
            why = old.reader is not part.reader and refusal(name, old.entry.digests[name], digest)
            if why:
                raise _changed(old, part, why, replace)


def _changed(old: Part, new: Part, why: str, replace: bool) -> FastwalkError:
    """Return the error for something that isn't what it was when `old` was made."""
    advice = "Choose another file, or run what has changed afresh with --replace."
    if replace:
        advice = f"Those of {old.entry} would be left beside the new ones, so replace them too."
    return _refused(old.reader, new.reader, why, advice)


def _refused(old: Reader, new: Reader, why: str, advice: str) -> FastwalkError:
    """Return the error for a file and another file, or for a file and a run, which gets advice."""
    if new.path:
        return FastwalkError(f"can't merge {new.path} with {old.path}: {why}")
    return FastwalkError(f"can't add to {old.path}: {why} {advice}")
