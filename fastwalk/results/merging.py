"""Which experiments may join the results that a file already holds."""

import dataclasses
from collections.abc import Iterable, Sequence

from fastwalk.errors import FastwalkError
from fastwalk.results.contents import Contents, Entry


def merge(held: Contents, started: Sequence[bool], wanted: Contents) -> Contents:
    """`held`, grown to include `wanted`; `held` itself if it already does.

    `started` says which of its experiments have a finished seed. The others bind nothing, so
    a plug-in that failed at once can be mended and run again.
    """
    _check_settings(held, wanted)
    binding = [entry for entry, begun in zip(held.entries, started, strict=True) if begun]
    if changed := clash(binding, wanted.entries):
        raise FastwalkError(f"{changed} has changed since its results were made.")

    entries = {entry.key: entry for entry in held.entries}
    kept = {entry.key for entry in binding}
    for entry in wanted.entries:
        old = entries.get(entry.key)
        if old is not None and entry.key in kept:
            if old.fingerprint != entry.fingerprint or (old.epoch != entry.epoch).any():
                raise FastwalkError(
                    f"{entry} has changed since its results were made{_difference(old, entry)}."
                )
        elif old is None or (old.fingerprint, old.device) != (entry.fingerprint, entry.device):
            entries[entry.key] = entry

    if tuple(entries.values()) == held.entries and wanted.seeds <= held.seeds:
        return held
    return dataclasses.replace(
        held,
        entries=tuple(entries.values()),
        seeds=max(held.seeds, wanted.seeds),
        provenance=held.provenance + wanted.provenance,
    )


def clash(earlier: Iterable[Entry], later: Iterable[Entry]) -> str | None:
    """An ingredient that has one name, but one digest in `earlier` and another in `later`."""
    digests = {name: digest for entry in earlier for name, digest in entry.ingredients.items()}
    for entry in later:
        for name, digest in entry.ingredients.items():
            if digests.get(name, digest) != digest:
                return name
    return None


def _check_settings(held: Contents, wanted: Contents) -> None:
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


def _difference(old: Entry, new: Entry) -> str:
    for name, value in old.parameters.items():
        if new.parameters.get(name, value) != value:
            return f": {name} was {value}, and is now {new.parameters[name]}"
    return ""
