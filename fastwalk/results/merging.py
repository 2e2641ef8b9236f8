"""New results files made from results that exist: several files merged, or a selection saved."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence

from fastwalk import files
from fastwalk.errors import FastwalkError, warn
from fastwalk.files import FilePath
from fastwalk.results import disk
from fastwalk.results.compatibility import difference, refusal
from fastwalk.results.contents import Contents, Entry
from fastwalk.results.disk import Copy
from fastwalk.results.identity import Identity
from fastwalk.results.layout import StoredGraph
from fastwalk.results.readers import FileReader, Reader, finished_seeds
from fastwalk.results.results import Results, load
from fastwalk.results.shards import check_complete


@files.one_command()
def merge(paths: Iterable[FilePath], out: FilePath, *, overwrite: bool = False) -> Results:
    """Join the shards of a run, or files of different experiments, into the results file `out`.

    Merged shards equal the run that was never cut. Results that one run couldn't have put in one
    file are refused, and so are shards of which one is missing.
    """
    readers = _open(paths)
    files.check_output(out, overwrite)
    finished = {name: finished_seeds(reader) for name, reader in readers.items()}
    held = {name: reader.contents for name, reader in readers.items()}
    try:
        _check_settings(held)
        entries = _entries(held, finished)
        check_complete({name: each.shard for name, each in held.items() if each.shard})
    except FastwalkError as error:
        raise FastwalkError(f"can't merge: {error}") from error
    _warn_of_unfinished_shards(held, finished)

    places = {entry.identity: place for place, entry in enumerate(entries)}
    copies = []
    for reader in readers.values():
        own, shard = reader.contents, reader.contents.shard
        moves = {place: places[entry.identity] for place, entry in enumerate(own.entries)}
        copies.append(Copy(reader, moves, shard.held_seeds if shard else range(own.seeds)))
    contents = dataclasses.replace(
        copies[0].reader.contents,
        entries=entries,
        seeds=max(copy.rows.stop for copy in copies),
        provenance=tuple(run for each in held.values() for run in each.provenance),
        shard=None,
    )
    _write(out, contents, {}, copies)
    return load(out)


@files.one_command()
def save(reader: Reader, chosen: Sequence[int], path: FilePath, overwrite: bool) -> None:
    """Write the experiments at the `chosen` places of `reader` to a file of their own."""
    if reader.path:
        files.note_input(reader.path)
    files.check_output(path, overwrite)
    held, shard = reader.contents, reader.contents.shard
    if shard:
        shard = dataclasses.replace(shard, ranks=tuple(shard.ranks[place] for place in chosen))
    entries = tuple(held.entries[place] for place in chosen)
    keys = () if reader.path else {entry.graph_key for entry in entries}
    copy = Copy(reader, {old: new for new, old in enumerate(chosen)}, range(held.seeds))
    contents = dataclasses.replace(held, entries=entries, shard=shard)
    _write(path, contents, {key: reader.graph(key) for key in keys}, [copy])


def _open(paths: Iterable[FilePath]) -> dict[str, FileReader]:
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable):
        paths = [paths]
    readers = {str(reader.path): reader for reader in map(FileReader, paths)}
    if not readers:
        raise FastwalkError("there is no file to merge.")
    for name in readers:
        files.note_input(name)
    return readers


def _check_settings(held: Mapping[str, Contents]) -> None:
    def settings(contents: Contents) -> tuple[str, ...]:
        return (
            f"the root seed {contents.root_seed}",
            f"{contents.checkpoints:,} checkpoints",
            f"records of {', '.join(contents.quantities)}",
        )

    first = next(iter(held))
    for name, contents in held.items():
        for expected, found in zip(settings(held[first]), settings(contents), strict=True):
            if found != expected:
                raise FastwalkError(f"{first} has {expected}, and {name} has {found}.")


def _entries(
    held: Mapping[str, Contents], finished: Mapping[str, list[list[range]]]
) -> tuple[Entry, ...]:
    """Each experiment once. They follow the files' order, and within a run's shards the run's."""
    ranks: dict[Identity, tuple[int, ...]] = {}
    found: dict[Identity, Entry] = {}
    with_seeds: dict[Identity, tuple[str, Entry]] = {}  # each with the name of its file
    run_order: dict[str, int] = {}
    for name, contents in held.items():
        shard = contents.shard
        run_number = run_order.setdefault(shard.runs[-1] if shard else name, len(run_order))
        for place, entry in enumerate(contents.entries):
            rank = (run_number, *shard.ranks[place]) if shard else (run_number, place)
            ranks[entry.identity] = min(rank, ranks.get(entry.identity, rank))
            found.setdefault(entry.identity, entry)
        started = [e for e, seeds in zip(contents.entries, finished[name], strict=True) if seeds]
        if refusal((entry for _, entry in with_seeds.values()), started):
            other, why = next(
                (f, w) for f, e in with_seeds.values() if (w := refusal([e], started))
            )
            raise FastwalkError(f"{name} is unlike {other}: {why}")
        for entry in started:
            other, earlier = with_seeds.setdefault(entry.identity, (name, entry))
            if how := difference(earlier, entry):
                raise FastwalkError(f"{name} is unlike {other} in {entry}: {how}.")
            found[entry.identity] = earlier
    return tuple(found[key] for key in sorted(ranks, key=ranks.__getitem__))


def _warn_of_unfinished_shards(
    held: Mapping[str, Contents], finished: Mapping[str, list[list[range]]]
) -> None:
    for name, contents in held.items():
        done = sum(len(span) for spans in finished[name] for span in spans)
        if contents.shard and (left := contents.seeds * len(contents.entries) - done):
            warn(
                f"shard {contents.shard} in {name} has {left:,} unfinished seeds. Finish it and "
                "merge again, or give its command the merged file and no --shard."
            )


def _write(
    out: FilePath, contents: Contents, graphs: Mapping[str, StoredGraph], copies: Sequence[Copy]
) -> None:
    path = files.as_path(out, "a results file")
    with disk.sole_writer(path):
        disk.check_room(path, disk.room_for(contents, graphs, copies))
        with disk.explaining_errors(path):
            disk.publish(disk.place_of(path), contents, graphs, copies)
