"""Which experiments may join the results that a file already holds."""

import dataclasses
import hashlib
from collections.abc import Collection, Iterable

from fastwalk.errors import FastwalkError
from fastwalk.results.contents import Contents, Entry
from fastwalk.results.shards import Shard
from fastwalk.strategies import identity


class Changed(FastwalkError):
    """An experiment isn't what it was when its results were made."""


def extend(
    held: Contents, started: Collection[int], wanted: Contents, replace: bool = False
) -> Contents:
    """`held`, grown to include `wanted`; `held` itself if it already does.

    `started` has the places of its experiments with a finished seed. The others may change freely,
    so a plug-in that failed at once can be mended and run again. With `replace`, so may those that
    `wanted` has in another version. An entry that keeps its seeds stays the same object.
    """
    entries = {entry.identity: entry for entry in held.entries}
    kept = {held.entries[place].identity: held.entries[place] for place in started}
    added = [place for place, entry in enumerate(wanted.entries) if entry.identity not in entries]
    for entry in wanted.entries:
        old = entries.get(entry.identity)
        if old is None or ((replace or entry.identity not in kept) and difference(old, entry)):
            entries[entry.identity] = entry
            kept.pop(entry.identity, None)

    if why := refusal(kept.values(), wanted.entries):
        if not replace:
            raise Changed(why)
        stale = next(old for old in kept.values() if refusal([old], wanted.entries))
        raise FastwalkError(
            f"{refusal([stale], wanted.entries)} Those of {stale} would be left beside the new "
            "ones, so replace them in the same run."
        )
    for entry in wanted.entries:
        old = kept.get(entry.identity)
        # The device is left out here: it matters only if seeds are left to do, which `Plan` knows.
        if old and (how := difference(old, dataclasses.replace(entry, device=old.device))):
            raise Changed(f"{entry} has changed since its results were made: {how}.")

    shard = held.shard and wanted.shard and held.shard.grown(wanted.shard, added)
    same = tuple(entries.values()) == held.entries and shard == held.shard
    if same and wanted.seeds <= held.seeds:
        return held
    return dataclasses.replace(
        held,
        entries=tuple(entries.values()),
        seeds=max(held.seeds, wanted.seeds),
        provenance=held.provenance + wanted.provenance,
        shard=shard,
    )


def share(whole: Contents, shard: Shard, held: Contents | None) -> Contents:
    """A shard's part of a run. A file that has begun keeps to the way in which it was cut."""
    named = [str(entry) for entry in whole.entries]
    run = hashlib.sha256(ascii((whole.seeds, named)).encode()).hexdigest()[:16]
    groups = held.shard.groups if held and held.shard else None
    shard = shard.cut([entry.identity.epochs for entry in whole.entries], whole.seeds, run, groups)
    entries = tuple(whole.entries[place] for _, place in shard.ranks)
    return dataclasses.replace(whole, entries=entries, seeds=len(shard.held_seeds), shard=shard)


def refusal(earlier: Iterable[Entry], later: Iterable[Entry]) -> str | None:
    """Why `later` experiments can't join the results of `earlier` ones, if they can't."""
    digests = {name: digest for entry in earlier for name, digest in entry.digests.items()}
    for entry in later:
        for name, digest in entry.digests.items():
            if name in digests and (why := identity.refusal(str(name), digests[name], digest)):
                return why
    return None


def difference(old: Entry, new: Entry) -> str | None:
    """Why the seeds of two entries for one experiment can't be mixed, if they can't."""
    if old.fingerprint != new.fingerprint:
        for name, value in old.parameters.items():
            if new.parameters.get(name, value) != value:
                return f"{name} was {value}, and is now {new.parameters[name]}"
        return "it would give other numbers"
    if (old.epoch != new.epoch).any():
        return "its checkpoints are at other epochs"
    if old.device != new.device:
        return f"it ran on {old.device}, not on {new.device}"
    return None


def check_settings(held: Contents, wanted: Contents, shard: Shard | None) -> None:
    """Refuse a run that differs from a file in what all of its experiments share."""
    if str(held.shard) != str(shard):
        holds = f"shard {held.shard}" if held.shard else "a whole run"
        raise FastwalkError(f"it holds {holds}, and each shard needs a file of its own.")
    if ("stopped" in held.record) != ("stopped" in wanted.record):
        raise FastwalkError("the results of `identify` and of `run` need files of their own.")
    if held.root_seed != wanted.root_seed:
        raise FastwalkError(
            f"its root seed is {held.root_seed}, not {wanted.root_seed}. "
            f"To add to it, ask for seed {held.root_seed}."
        )
    if held.checkpoints != wanted.checkpoints:
        raise FastwalkError(
            f"it has {held.checkpoints} checkpoints, not {wanted.checkpoints}. "
            f"To add to it, ask for {held.checkpoints}."
        )
    if missing := [name for name in wanted.record if name not in held.record]:
        raise FastwalkError(
            f"it doesn't record {' or '.join(missing)}, and its finished seeds can't gain that."
        )
