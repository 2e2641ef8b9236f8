"""The layout of the results file, which docs/results-file.md describes for its users.

This reads every format that has been released, and describes results in a draft of the latest.
h5py is imported where it is used, since a run without a file needs none of it.
"""

from __future__ import annotations

import functools
import io
import json
import struct
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.errors import FastwalkError
from fastwalk.results.contents import Contents, Entry, pieces
from fastwalk.results.identity import PARTS, Identity, Ingredient, read_format_1
from fastwalk.results.shards import MAX_SHARDS, Shard

if TYPE_CHECKING:
    import h5py

    from fastwalk.graphs.graph import Graph

FORMAT_VERSION = 3

# The datasets that hold a text for each experiment.
_TEXTS = (
    *PARTS,
    *("device", "fingerprint", "graph_key", "parameters", "ingredients", "identity", "precision"),
)
# Those that hold a number for each, named as in `Entry`. Formats 1 and 2 have none of them.
_NUMBERS = {"seeds": "<i8", "short": "u1", "widest_gap": "<f8"}
_EDGES = ("start", "target", "probability", "length")
_HEAP_SIGNATURE = b"GCOL\1\0\0\0"
_MOST_HEAP_BYTES = 256 << 20
# What reading a description raises if it isn't ours. HDF5 adds RuntimeError for damage.
_MISREADINGS = (KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError, OSError)


class StoredGraph(NamedTuple):
    graph: Graph
    playable: Ints


class _CheckedFile(io.FileIO):
    """A file for HDF5 to read, which refuses a damaged heap of texts.

    HDF5 steps through a heap by the sizes of its objects, and so never gets past one of size 0.
    """

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        if count >= 16 and bytes(buffer[:8]) == _HEAP_SIGNATURE:
            (size,) = struct.unpack_from("<Q", buffer, 8)
            self.seek(start)
            heap, place = self.read(min(size, _MOST_HEAP_BYTES)), 16
            while place + 16 <= len(heap):
                index, size = struct.unpack_from("<H6xQ", heap, place)
                if not index and not size:
                    raise _foreign(Path(self.name))
                # An object has a header and is padded. Number 0 is the free space, with its header.
                place += 16 + -(-size // 8) * 8 if index else size
        return count


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """Open a file for reading, and explain whatever damage HDF5 meets while it is open.

    Through a plain unbuffered file HDF5 takes no lock, caches no rows, and shares nothing with
    other handles in this process, so what is read after a `done` flag is as new as that flag.
    """
    try:
        with _CheckedFile(path) as raw, _open(raw) as file:
            yield file
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        from_hdf5 = frame.f_globals.get("__name__", "").startswith("h5py")
        if not from_hdf5 or getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        if "truncated" in str(error):
            raise FastwalkError(
                f"{path} is truncated: its end is missing. Copy it again from its source."
            ) from error
        raise _foreign(path) from error


def read_contents(file: h5py.File, path: Path) -> Contents:
    """Return what the file holds, once its arrays prove to have the shapes that it promises."""
    try:
        version = int(file.attrs["format_version"])
        if version > FORMAT_VERSION and "regret" in file:
            raise FastwalkError(
                f"{path} has format {version}, from a later fastwalk. Upgrade to open it."
            )
        contents = _read_contents(file, version)
        whole = all(file[name].shape == shape for name, (shape, _) in contents.datasets().items())
    except FastwalkError:
        raise
    except _MISREADINGS as error:
        raise _foreign(path) from error
    if not whole:
        raise _foreign(path)
    return contents


def read_graph(file: h5py.File, key: str, path: Path) -> StoredGraph:
    """Return the graph that is stored under `key`."""
    from fastwalk.graphs.graph import Graph

    try:
        group = file["graphs"][key]
        graph = Graph(
            labels=tuple(group["labels"].asstr()[:]),
            **{name: group[name][:] for name in _EDGES},
            **json.loads(group.attrs["description"]),
        )
        return StoredGraph(graph, group["playable"][:])
    except (FastwalkError, *_MISREADINGS) as error:
        raise _foreign(path) from error


def describe(file: h5py.File, contents: Contents, lineage: str) -> None:
    """Begin a draft with its attributes and the descriptions of its experiments."""
    entries = contents.entries
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs["lineage"] = lineage
    file.attrs["root_seed"] = contents.root_seed
    file.attrs["provenance"] = json.dumps(contents.provenance)
    if shard := contents.shard:
        file.attrs["shard"] = _shard_text(shard, entries)

    texts = [_texts_of(entry) for entry in entries]
    for name in _TEXTS:
        _write_texts(file, name, (own[name] for own in texts))
    for name, dtype in _NUMBERS.items():
        file[name] = np.array([getattr(entry, name) for entry in entries], dtype)
    file["epoch"] = np.array([entry.epoch for entry in entries], "<i8")


def write_graph(group: h5py.Group, stored: StoredGraph) -> None:
    """Write a graph into an empty group."""
    graph = stored.graph
    group.attrs["description"] = json.dumps(
        {
            "name": graph.name,
            "parameters": dict(graph.parameters),
            "default_adversary": graph.default_adversary,
        }
    )
    _write_texts(group, "labels", graph.labels)
    for name in _EDGES:
        group[name] = getattr(graph, name)
    group["playable"] = np.asarray(stored.playable, "<i4")


def description_bytes(contents: Contents, graphs: Iterable[StoredGraph]) -> int:
    """Return a size that the description of `contents` stays under, with these graphs."""
    size = 65_536 + 4 * contents.seeds + 2 * len(json.dumps(contents.provenance))
    for entry in contents.entries:
        size += 2048 + 12 * contents.checkpoints + 2 * len(json.dumps(_texts_of(entry)))
    for graph, _ in graphs:
        labels = len("".join(graph.labels).encode(errors="replace"))
        size += 16_384 + 20 * graph.edges + 64 * graph.nodes + 2 * labels
    return size


def stored_description_bytes(file: h5py.File, contents: Contents) -> int:
    """Return the size of all in a file that isn't results, which is mostly its graphs."""
    results = sum(file[name].id.get_storage_size() for name in contents.datasets())
    return int(file.id.get_filesize() - results)


def _open(raw: _CheckedFile) -> h5py.File:
    import h5py

    try:
        return h5py.File(raw, "r", rdcc_nbytes=0)
    except BaseException as error:
        # The traceback holds HDF5's settings, which refer to `raw`. If they outlived the
        # interpreter, as they would under `gc.freeze`, HDF5 would crash as it freed them.
        traceback.clear_frames(error.__traceback__)
        raise


def _foreign(path: Path) -> FastwalkError:
    return FastwalkError(f"{path} isn't a fastwalk results file, or it is damaged.")


def _read_contents(file: h5py.File, version: int) -> Contents:
    count, rows = file["done"].shape
    shard = json.loads(file.attrs["shard"]) if "shard" in file.attrs else None
    if version >= 3:
        numbers = {name: file[name][:].tolist() for name in _NUMBERS}
        numbers["short"] = list(map(bool, numbers["short"]))
    else:
        numbers = {"seeds": [shard["seeds"] if shard else rows] * count}
    if min(numbers["seeds"]) < 1 or (max(numbers["seeds"]) > rows and not shard):
        raise ValueError("the experiments' seeds don't fit the arrays")
    entries = tuple(_read_entries(file, numbers))
    return Contents(
        entries=entries,
        seeds=rows,
        root_seed=int(file.attrs["root_seed"]),
        record=tuple(name for name in QUANTITIES if name != "regret" and name in file),
        provenance=tuple(json.loads(file.attrs["provenance"])),
        shard=_read_shard(file, shard, entries) if shard else None,
    )


def _read_entries(file: h5py.File, numbers: Mapping[str, list[Any]]) -> Iterator[Entry]:
    columns = {name: file[name].asstr()[:].tolist() for name in _TEXTS if name in file}
    counts = {key: len(file[f"graphs/{key}/playable"]) for key in set(columns["graph_key"])}
    for place, epoch in enumerate(file["epoch"][:]):
        texts = {name: column[place] for name, column in columns.items()}
        if "identity" in texts:
            record = json.loads(texts["identity"])
            identity = Identity.from_record(record)
            digests = {Ingredient(*fields): digest for *fields, digest in record["digests"]}
        else:
            names, sentences = [texts[name] for name in PARTS], json.loads(texts["ingredients"])
            identity, digests = read_format_1(names, int(epoch[-1]), sentences)
        yield Entry(
            identity=identity,
            digests=digests,
            epoch=epoch,
            parameters=json.loads(texts["parameters"]),
            device=texts["device"],
            fingerprint=texts["fingerprint"],
            graph_key=texts["graph_key"],
            playable_count=counts[texts["graph_key"]],
            precision=texts.get("precision") or None,
            **{name: column[place] for name, column in numbers.items()},
        )


def _texts_of(entry: Entry) -> dict[str, str]:
    """Return an experiment's texts. Names and `ingredients` say in words what `identity` does."""
    digests = [[*ingredient, digest] for ingredient, digest in entry.digests.items()]
    return {name: entry.identity.setting(name) for name in PARTS} | {
        "device": entry.device,
        "fingerprint": entry.fingerprint,
        "graph_key": entry.graph_key,
        "parameters": json.dumps(dict(entry.parameters)),
        "ingredients": json.dumps({str(name): digest for name, digest in entry.digests.items()}),
        "identity": json.dumps(entry.identity.to_record() | {"digests": digests}),
        "precision": entry.precision or "",
    }


def _read_shard(file: h5py.File, fields: Mapping[str, Any], entries: Sequence[Entry]) -> Shard:
    identities = [entry.identity for entry in entries]
    ranks = [(int(run), int(place)) for run, place in fields.get("ranks", ())]
    latest = fields.get("experiments", range(len(entries)))
    shard = Shard(
        index=int(fields["index"]),
        count=int(fields["count"]),
        numbers=file["seed"][:],
        runs=tuple(map(str, fields["runs"])),
        seeds=int(fields["seeds"]),
        experiments=frozenset(identities[place] for place in latest),
        ranks=dict(zip(identities, ranks, strict=True)) if ranks else {},
    )
    fits = len(shard.numbers) == file["done"].shape[1] and (np.diff(shard.numbers) > 0).all()
    if not (fits and shard.runs and 0 <= shard.index < shard.count <= MAX_SHARDS):
        raise ValueError("the shard's description doesn't fit its arrays")
    return shard


def _shard_text(shard: Shard, entries: Sequence[Entry]) -> str:
    identities = [entry.identity for entry in entries]
    fields = {name: getattr(shard, name) for name in ("index", "count", "seeds", "runs")}
    fields["experiments"] = [n for n, each in enumerate(identities) if each in shard.experiments]
    if shard.ranks:
        fields["ranks"] = [shard.ranks[each] for each in identities]
    return json.dumps(fields)


def _write_texts(group: h5py.Group, name: str, texts: Iterable[str]) -> None:
    import h5py

    try:
        group.create_dataset(name, data=np.array(list(texts), h5py.string_dtype()))
    except ValueError as error:
        raise FastwalkError(
            f"HDF5 can't store the {name} of this run, since some of that text holds a NUL "
            "character or isn't valid Unicode. Rename it."
        ) from error


def name_dimensions(file: h5py.File, contents: Contents) -> None:
    """Give every array its netCDF dimensions, which is what lets xarray open the file."""
    file["experiment"] = np.arange(len(contents.entries), dtype="<i4")
    file["checkpoint"] = np.arange(contents.checkpoints, dtype="<i4")
    numbers = file.create_dataset("seed", (contents.seeds,), "<i4")
    for piece in pieces(range(contents.seeds), 8):
        numbers[piece] = contents.seeds_at(piece)
    experiment, seed, checkpoint = (
        _dimension(file[name], name) for name in ("experiment", "seed", "checkpoint")
    )

    @functools.cache
    def node(count: int) -> h5py.Reference:
        # This wording is netCDF's own mark of a dimension that has no values.
        mark = f"This is a netCDF dimension but not a netCDF variable.{count:10}"
        return _dimension(file.create_dataset(f"node_{count}", (count,), "<i4"), mark)

    for name in (*_TEXTS, *_NUMBERS):
        _attach(file[name], experiment)
    _attach(file["epoch"], experiment, checkpoint)
    _attach(file["done"], experiment, seed)
    for name in contents.quantities:
        if QUANTITIES[name].axis == "checkpoint":
            _attach(file[name], experiment, seed, checkpoint)
            file[name].attrs["coordinates"] = "epoch graph policy adversary"
        elif QUANTITIES[name].axis == "seed":
            _attach(file[name], experiment, seed)
            file[name].attrs["coordinates"] = "graph policy adversary"
        else:
            for place, entry in enumerate(contents.entries):
                _attach(file[f"{name}/{place}"], seed, node(entry.playable_count))


def _dimension(dataset: h5py.Dataset, name: str) -> h5py.Reference:
    dataset.make_scale(name)
    return dataset.ref


def _attach(dataset: h5py.Dataset, *dimensions: h5py.Reference) -> None:
    """Name the dimensions of an array.

    HDF5's own `attach_scale` also lists the array in an attribute of each dimension. That list
    can hold only a few thousand, and each experiment may have two arrays of its own.
    """
    import h5py

    references = np.empty(len(dimensions), h5py.vlen_dtype(h5py.ref_dtype))
    for axis, dimension in enumerate(dimensions):
        references[axis] = np.array([dimension], h5py.ref_dtype)
    dataset.attrs["DIMENSION_LIST"] = references
