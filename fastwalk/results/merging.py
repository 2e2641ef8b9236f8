"""`merge`: one results file from several, and the check that no shard of a run is missing."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError, warn
from fastwalk.files import FilePath
from fastwalk.results.combination import Combination, Source, combine
from fastwalk.results.disk import write_whole
from fastwalk.results.readers import FileReader
from fastwalk.results.results import Results, load
from fastwalk.results.shards import Shard


@files.one_command()
def merge(paths: Iterable[FilePath], out: FilePath, *, overwrite: bool = False) -> Results:
    """Join the shards of a run, or files of different experiments, into the results file `out`.

    Merged shards equal the run that was never cut. Results that one run couldn't have put in one
    file are refused, and so are shards of which one is missing.
    """
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    readers = {str(reader.path): reader for reader in map(FileReader, paths)}
    if not readers:
        raise FastwalkError("there is no file to merge.")
    for name in readers:
        files.note_input(name)
    files.check_output(out, overwrite)
    sources = [Source.stored(reader) for reader in readers.values()]
    try:
        combination = combine(sources, whole=True)
        _check_shards(sources, combination)
    except FastwalkError as error:
        raise FastwalkError(f"can't merge: {error}") from error
    write_whole(out, combination)
    return load(out)


def _check_shards(sources: Sequence[Source], combination: Combination) -> None:
    """Refuse shards of which one is missing, and warn of those that are unfinished.

    Each shard answers for its latest run only. An experiment that has since been dropped from a
    sweep keeps the seeds that it has, as it does in a file without shards.
    """
    shards = {source: source.contents.shard for source in sources if source.contents.shard}
    unfinished, incomplete, unclaimed = _shortfalls(shards, combination)
    present: dict[tuple[int, str | None], set[int]] = defaultdict(set)
    for shard in shards.values():
        for run in (None, *shard.runs):
            present[shard.count, run].add(shard.index)
    # Where seeds are lacking, every shard must have been given that very run.
    siblings = {
        source: present[shard.count, shard.runs[-1] if source in incomplete else None]
        for source, shard in shards.items()
    }
    for source in sorted(shards, key=lambda source: -len(siblings[source])):
        if len(siblings[source]) < shards[source].count:
            raise _missing(source, siblings[source], shards)
    for source, seeds in (+unfinished).items():
        warn(
            f"shard {shards[source]} in {source} has {seeds:,} unfinished seeds. Finish it and "
            "merge again, or give its command the merged file and no --shard."
        )
    if unclaimed:
        warn(
            f"{unclaimed:,} seeds fall to none of these shards, which were last run with unlike "
            "commands or releases. Give each the same command, and merge again."
        )


def _shortfalls(
    shards: Mapping[Source, Shard], combination: Combination
) -> tuple[Counter[Source], set[Source], int]:
    """Account for the seeds that the shards' latest runs want, and that no file has.

    Returns how many fall to each shard, the shards whose run lacks any, and how many fall to none.
    """
    unfinished, incomplete, unclaimed = Counter[Source](), set[Source](), 0
    for entry, parts in zip(combination.contents.entries, combination.parts, strict=True):
        asking = {
            key: shard for key, shard in shards.items() if entry.identity in shard.experiments
        }
        if not asking:
            continue
        lacking = np.ones(max(entry.seeds or 0, *(shard.seeds for shard in asking.values())), bool)
        for part in parts:
            for rows in part.finished:
                lacking[part.source.contents.seeds_at(slice(rows.start, rows.stop))] = False
        lacking = lacking[: max(shard.seeds for shard in asking.values())]
        if lacking.any():
            incomplete.update(key for key, shard in asking.items() if lacking[: shard.seeds].any())
            for source, shard in asking.items():
                share = shard.share(entry.identity)
                unfinished[source] += int(lacking[share].sum())
                lacking[share] = False
            unclaimed += int(lacking.sum())
    return unfinished, incomplete, unclaimed


def _missing(source: Source, present: set[int], shards: Mapping[Source, Shard]) -> FastwalkError:
    count = shards[source].count
    missing = sorted(set(range(count)) - present)
    listed = ", ".join(f"{index}/{count}" for index in missing[:10])
    listed += f" and {len(missing) - 10:,} more" * (len(missing) > 10)
    message = f"shard {listed} is" if len(missing) == 1 else f"shards {listed} are"
    message += f" missing from the run that made {source}."
    for other, shard in shards.items():
        if shard.count != count or shard.index not in present:
            return FastwalkError(
                f"{message} {other} is shard {shard} of another run. Give every shard the same "
                "experiments, seeds and N."
            )
    return FastwalkError(f"{message} Run what is missing, and name every shard's file.")
