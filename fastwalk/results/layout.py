"""The layout of the results file, which docs/results-file.md describes for its users.

The HDF5 library lays a file out once, with every array contiguous and at a fixed address.
It never opens a published file for writing: `disk` fills the arrays in place.
h5py is imported where it is used, since a run without a file needs none of it.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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

FORMAT_VERSION = 2  # the latest that can be read
_FORMAT_1_QUANTITIES = {"regret", "plays", "covers", "reward", "realised"}

# The datasets that hold a text for each experiment.
_TEXTS = (*PARTS, "device", "fingerprint", "graph_key", "parameters", "ingredients", "identity")
_EDGES = ("start", "target", "probability", "length")


class StoredGraph(NamedTuple):
    graph: Graph
    playable: Ints


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """The file, for reading.

    Through a plain unbuffered file HDF5 takes no lock, caches no rows, and shares nothing with
    other handles in this process, so what is read after a `done` flag is as new as that flag.
    """
    import h5py

    with path.open("rb", buffering=0) as raw:
        try:
            file = h5py.File(raw, "r")
        except OSError as error:
            if "truncated" in str(error):
                raise FastwalkError(
                    f"{path} is truncated: its end is missing. Copy it again from its source."
                ) from error
            raise _foreign(path) from error
        with file:
            yield file


def read_contents(file: h5py.File, path: Path) -> Contents:
    """What the file holds, once its arrays prove to have the shapes that it promises."""
    try:
        version = int(file.attrs["format_version"])
        if version > FORMAT_VERSION and "regret" in file:
            raise FastwalkError(
                f"{path} has format {version}, from a later fastwalk. Upgrade to open it."
            )
        contents = _read_contents(file)
        whole = all(file[name].shape == shape for name, (shape, _) in contents.datasets().items())
    except FastwalkError:
        raise
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, OSError) as error:
        raise _foreign(path) from error
    if not whole:
        raise _foreign(path)
    return contents


def read_graph(file: h5py.File, key: str) -> StoredGraph:
    from fastwalk.graphs.graph import Graph

    group = file["graphs"][key]
    graph = Graph(
        labels=tuple(group["labels"].asstr()[:]),
        **{name: group[name][:] for name in _EDGES},
        **json.loads(group.attrs["description"]),
    )
    return StoredGraph(graph, group["playable"][:])


def read_offsets(file: h5py.File, contents: Contents) -> dict[str, int] | None:
    """The address of each array that a run fills in. None if another tool has repacked them."""
    offsets = {}
    for name, (_, dtype) in contents.datasets().items():
        dataset = file[name]
        offsets[name] = dataset.id.get_offset() if dataset.size else 0
        if offsets[name] is None or dataset.dtype != dtype:
            return None
    return offsets


def lay_out(
    file: h5py.File,
    contents: Contents,
    graphs: Mapping[str, StoredGraph],
    lineage: str,
) -> None:
    """Describe `contents` in an empty file, with no seed done and only these graphs."""
    entries, shard = contents.entries, contents.shard
    file.attrs["format_version"] = _format_of(contents)
    file.attrs["lineage"] = lineage
    if shard:
        file.attrs["shard"] = json.dumps(dataclasses.asdict(shard))
    file.attrs["root_seed"] = contents.root_seed
    file.attrs["provenance"] = json.dumps(contents.provenance)

    texts = [_texts_of(entry) for entry in entries]
    described = [_write_texts(file, name, (own[name] for own in texts)) for name in _TEXTS]
    file["epoch"] = np.array([entry.epoch for entry in entries], "<i8")
    stored = file.create_group("graphs")
    for key in dict.fromkeys(entry.graph_key for entry in entries):
        if key in graphs:
            _write_graph(stored.create_group(key), graphs[key])

    experiment = _dimension(file, "experiment", range(len(entries)))
    seed = _dimension(file, "seed", shard.held_seeds if shard else range(contents.seeds))
    checkpoint = _dimension(file, "checkpoint", range(contents.checkpoints))
    for name, (shape, dtype) in contents.datasets().items():
        _reserve(file, name, shape, dtype, zeroed=name == "done")

    for dataset in described:
        _attach(dataset, experiment)
    _attach(file["epoch"], experiment, checkpoint)
    _attach(file["done"], experiment, seed)
    for name in contents.quantities:
        if QUANTITIES[name].axis == "checkpoint":
            _attach(file[name], experiment, seed, checkpoint)
            file[name].attrs["coordinates"] = "epoch graph policy adversary"
        elif QUANTITIES[name].axis == "seed":
            _attach(file[name], experiment, seed)
            file[name].attrs["coordinates"] = "graph policy adversary"


def copy_graphs(old: h5py.File, new: h5py.File, keys: Iterable[str]) -> None:
    for key in keys:
        old.copy(old["graphs"][key], new["graphs"], key)


def description_bytes(file: h5py.File, contents: Contents) -> int:
    """The size of all in a file that isn't results, which is mostly its graphs."""
    results = sum(file[name].id.get_storage_size() for name in contents.datasets())
    return int(file.id.get_filesize() - results)


def size_bound(contents: Contents, graphs: Mapping[str, StoredGraph]) -> int:
    """A size that a file of `contents` and `graphs` stays under."""
    size = 65_536 + contents.nbytes + 4 * contents.seeds + 2 * len(json.dumps(contents.provenance))
    for entry in contents.entries:
        size += 2048 + 12 * contents.checkpoints + 2 * len(json.dumps(_texts_of(entry)))
    for graph, _ in graphs.values():
        labels = len("".join(graph.labels).encode(errors="replace"))
        size += 16_384 + 20 * graph.edges + 64 * graph.nodes + 2 * labels
    return size


def _format_of(contents: Contents) -> int:
    """Format 1 where it will do, so that release 1 opens all that it wouldn't misread."""
    later = contents.shard or not _FORMAT_1_QUANTITIES.issuperset(contents.quantities)
    return 2 if later or any(entry.identity.conditions for entry in contents.entries) else 1


def _foreign(path: Path) -> FastwalkError:
    return FastwalkError(f"{path} isn't a fastwalk results file, or it is damaged.")


def _texts_of(entry: Entry) -> dict[str, str]:
    """The names and `ingredients` say in words what `identity` does, for people and release 1."""
    digests = [[*ingredient, digest] for ingredient, digest in entry.digests.items()]
    return {name: entry.identity.setting(name) for name in PARTS} | {
        "device": entry.device,
        "fingerprint": entry.fingerprint,
        "graph_key": entry.graph_key,
        "parameters": json.dumps(dict(entry.parameters)),
        "ingredients": json.dumps({str(name): digest for name, digest in entry.digests.items()}),
        "identity": json.dumps(entry.identity.to_record() | {"digests": digests}),
    }


def _read_entries(file: h5py.File) -> Iterator[Entry]:
    columns = {name: file[name].asstr()[:].tolist() for name in _TEXTS if name in file}
    counts = {key: len(file[f"graphs/{key}/playable"]) for key in set(columns["graph_key"])}
    for epoch, *row in zip(file["epoch"][:], *columns.values(), strict=True):
        texts = dict(zip(columns, row, strict=True))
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
        )


def _read_contents(file: h5py.File) -> Contents:
    return Contents(
        entries=tuple(_read_entries(file)),
        seeds=file["done"].shape[1],
        root_seed=int(file.attrs["root_seed"]),
        record=tuple(name for name in QUANTITIES if name != "regret" and name in file),
        provenance=tuple(json.loads(file.attrs["provenance"])),
        shard=_read_shard(file) if "shard" in file.attrs else None,
    )


def _read_shard(file: h5py.File) -> Shard:
    fields = json.loads(file.attrs["shard"])
    ranks = tuple((int(run), int(place)) for run, place in fields["ranks"])
    shard = Shard(**fields | {"runs": tuple(map(str, fields["runs"])), "ranks": ranks})
    valid = 0 <= shard.index < shard.count <= MAX_SHARDS and shard.groups > 0 and shard.runs
    if not valid or file["done"].shape != (len(ranks), len(shard.held_seeds)):
        raise ValueError("the shard's description doesn't fit its arrays")
    return shard


def _write_graph(group: h5py.Group, stored: StoredGraph) -> None:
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


def _write_texts(group: h5py.Group, name: str, texts: Iterable[str]) -> h5py.Dataset:
    import h5py

    try:
        return group.create_dataset(name, data=np.array(list(texts), h5py.string_dtype()))
    except ValueError as error:
        raise FastwalkError(
            f"HDF5 can't store the {name} of this run, since some of that text holds a NUL "
            "character or isn't valid Unicode. Rename it."
        ) from error


def _reserve(
    file: h5py.File, name: str, shape: tuple[int, ...], dtype: str, zeroed: bool
) -> h5py.Dataset:
    import h5py

    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return file.create_dataset(
        name, shape, dtype, dcpl=settings, fill_time="alloc" if zeroed else "never"
    )


def _dimension(file: h5py.File, name: str, values: range) -> h5py.Dataset:
    """A netCDF dimension, which is what lets xarray open the file."""
    scale = file.create_dataset(name, (len(values),), "<i4")
    for piece in pieces(range(len(values)), 4):
        some = values[piece]
        scale[piece] = np.arange(some.start, some.stop, some.step, dtype="<i4")
    scale.make_scale(name)
    return scale


def _attach(dataset: h5py.Dataset, *scales: h5py.Dataset) -> None:
    for axis, scale in zip(dataset.dims, scales, strict=True):
        axis.attach_scale(scale)
