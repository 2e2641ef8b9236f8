"""The format of the results file, which docs/results-file.md describes for its users.

This reads every format that has been released, and describes results in a draft of the latest.
h5py is imported where it is used, since a run without a file needs none of it.
"""

import errno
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

from fastwalk import files
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.errors import FastwalkError
from fastwalk.results.contents import (
    ARRAYS,
    CONDITIONS,
    COUNTS,
    PARTS,
    Contents,
    Entry,
    Identity,
    NamedPart,
    Read,
    Reader,
    StoredGraph,
)
from fastwalk.results.shards import MAX_SHARDS, Shard

if TYPE_CHECKING:
    import h5py

FORMAT_VERSION = 3

# The datasets that hold a text for each experiment.
_TEXTS = (
    *PARTS,
    *("device", "fingerprint", "graph_key", "parameters", "ingredients", "identity", "precision"),
)
# Those that hold a number for each, named as in `Entry`. Formats 1 and 2 have none of them.
_NUMBERS = {"seeds": "<i8", "short": "u1", "widest_gap": "<f8"}
_EDGES = ("start", "target", "probability", "length")
_GRAPH_FIELDS = ("name", "parameters", "default_adversary")
_MOST_HEAP_BYTES = 256 << 20


class Dataset(NamedTuple):
    """One of the file's arrays of rows, such as `regret` or `plays/3`."""

    name: str
    array: str
    places: range  # the experiments that it holds
    outer: tuple[int, ...]  # its shape up to the rows: experiments, if they are stacked, and seeds
    row_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.outer, *self.row_shape

    def chunk_shape(self, rows: int) -> tuple[int, ...]:
        """Return the shape of a chunk that holds so many rows of one experiment."""
        return *[1] * (len(self.outer) - 1), rows, *self.row_shape


def locate(array: str, place: int) -> tuple[str, tuple[int, ...]]:
    """Return the dataset with an experiment's rows, and their index in it."""
    # Graphs differ in size, so counts by node can't be stacked.
    return (f"{array}/{place}", ()) if array in COUNTS else (array, (place,))


def dtype_of(array: str) -> np.dtype:
    return np.dtype(ARRAYS[array].dtype).newbyteorder("<")


def datasets(contents: Contents) -> Iterator[Dataset]:
    """Yield the datasets that a run fills in."""
    everyone = range(len(contents.entries))
    for array in contents.arrays:
        for places in [range(p, p + 1) for p in everyone] if array in COUNTS else [everyone]:
            name, index = locate(array, places[0])
            outer = (len(places), contents.seeds) if index else (contents.seeds,)
            yield Dataset(name, array, places, outer, contents.row_shape(array, places[0]))


class FileReader(Reader):
    """Opens the file afresh for each reading, so it follows a run and holds nothing open.

    It keeps to the experiments and seeds that the file had at first: an extension only adds
    to them. It also keeps the file's `lineage`, a random name that changes if the file is replaced.
    """

    path: Path

    def __init__(self, path: files.FilePath) -> None:
        self.path = files.as_path(path, "a results file")
        if not self.path.is_file():
            raise FastwalkError(f"there is no results file {self.path}.")
        self._place = self.path.absolute()
        with opened(self.path) as file:
            version = int(file.attrs["format_version"])
            if version > FORMAT_VERSION and "regret" in file:
                raise FastwalkError(
                    f"{self.path} has format {version}, from a later fastwalk. Upgrade to open it."
                )
            self.contents = _read_contents(file, version)
            self.lineage = file.attrs.get("lineage")

    @contextmanager
    def reading(self) -> Iterator[Read]:
        with self.opened() as file:
            dataset = functools.lru_cache(len(ARRAYS))(file.__getitem__)

            def read(array: str, place: int, rows: slice) -> Any:
                name, index = locate(array, place)
                return dataset(name)[*index, rows]

            yield read

    @functools.lru_cache(maxsize=8)  # noqa: B019 (a reader holds nothing open)
    def graph(self, key: str) -> StoredGraph:
        from fastwalk.graphs.graph import Graph

        with self.opened() as file:
            group = file["graphs"][key]
            fields = json.loads(group.attrs["description"]) | {n: group[n][:] for n in _EDGES}
            try:
                graph = Graph(labels=tuple(group["labels"].asstr()[:]), **fields)
            except FastwalkError as error:
                raise _foreign(self.path) from error
            return StoredGraph(graph, group["playable"][:])

    @contextmanager
    def opened(self) -> Iterator["h5py.File"]:
        """Open the file, unless it is no longer the one that was loaded."""
        with opened(self._place) as file:
            # A run that asks for a precision ends by giving back the rows that it didn't need.
            shrunk = file["done"].shape[1] < self.contents.seeds
            if shrunk or file.attrs.get("lineage") != self.lineage:
                raise FastwalkError(f"{self.path} was replaced after it was loaded. Load it again.")
            yield file


class _CheckedFile(io.FileIO):
    """A file for HDF5 to read, which refuses a damaged heap of texts.

    HDF5 steps through a heap by the sizes of its objects, and so never gets past one of size 0.
    """

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        if count >= 16 and bytes(buffer[:8]) == b"GCOL\1\0\0\0":
            (size,) = struct.unpack_from("<Q", buffer, 8)
            self.seek(-count, io.SEEK_CUR)
            heap, place = self.read(min(size, _MOST_HEAP_BYTES)), 16
            while place + 16 <= len(heap):
                index, size = struct.unpack_from("<H6xQ", heap, place)
                if not index and not size:
                    raise _foreign(Path(self.name))
                # An object has a header and is padded. Number 0 is the free space, with its header.
                place += 16 + -(-size // 8) * 8 if index else size
        return count


@contextmanager
def opened(path: Path) -> Iterator["h5py.File"]:
    """Open a file for reading, and take any failure to make sense of it for damage.

    Through a plain unbuffered file HDF5 takes no lock, caches no rows, and shares nothing with
    other handles in this process, so what is read after a `done` flag is as new as that flag.
    """
    import h5py

    try:
        with _CheckedFile(path) as raw, h5py.File(raw, "r", rdcc_nbytes=0) as file:
            yield file
    except BaseException as error:
        # The traceback holds HDF5's settings, which refer to `raw`. If they outlived the
        # interpreter, as they would under `gc.freeze`, HDF5 would crash as it freed them.
        traceback.clear_frames(error.__traceback__)
        other = isinstance(error, FastwalkError | MemoryError) or not isinstance(error, Exception)
        # A damaged address makes an invalid seek. The system's other errors aren't the file's.
        if other or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        if "truncated" in str(error):
            raise FastwalkError(
                f"{path} is truncated: its end is missing. Copy it again from its source."
            ) from error
        raise _foreign(path) from error


def _foreign(path: Path) -> FastwalkError:
    return FastwalkError(f"{path} isn't a fastwalk results file, or it is damaged.")


def _read_contents(file: "h5py.File", version: int) -> Contents:
    """Return what the file holds, once its arrays prove to have the shapes that it promises."""
    count, rows = file["done"].shape
    shard = json.loads(file.attrs.get("shard", "null"))
    columns = {name: file[name].asstr()[:].tolist() for name in _TEXTS if name in file}
    if version >= 3:
        columns |= {name: file[name][:].tolist() for name in _NUMBERS}
    else:
        columns["seeds"] = [shard["seeds"] if shard else rows] * count
    columns["epoch"] = file["epoch"][:]
    playable = {key: len(file[f"graphs/{key}/playable"]) for key in set(columns["graph_key"])}
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    entries = tuple(_read_entry(record, playable[record["graph_key"]]) for record in records)
    contents = Contents(
        entries=entries,
        root_seed=int(file.attrs["root_seed"]),
        record=tuple(name for name in QUANTITIES if name != "regret" and name in file),
        provenance=tuple(json.loads(file.attrs["provenance"])),
        shard=shard and _read_shard(shard, file["seed"][:].astype(int), entries),
    )
    shapes_fit = all(file[each.name].shape == each.shape for each in datasets(contents))
    if not shapes_fit or min(columns["seeds"]) < 1:
        raise ValueError("the arrays don't fit their description")
    return contents


def _read_entry(stored: Mapping[str, Any], playable_count: int) -> Entry:
    return Entry(
        identity=_read_identity(stored),
        digests=json.loads(stored["ingredients"]),
        parameters=json.loads(stored["parameters"]),
        playable_count=playable_count,
        widest_gap=stored.get("widest_gap", np.inf),
        precision=stored.get("precision") or None,
        short=bool(stored.get("short")),
        **{name: stored[name] for name in ("epoch", "device", "fingerprint", "graph_key", "seeds")},
    )


def _read_identity(stored: Mapping[str, Any]) -> Identity:
    def part(fields: Mapping[str, Any]) -> NamedPart:
        return NamedPart(fields["name"], tuple(fields["given"].items()))

    if "identity" not in stored:  # Release 1.0 stored names only as text.
        graph, policy, adversary = (NamedPart.parse(stored[name]) for name in PARTS)
        return Identity(graph, policy, adversary, int(stored["epoch"][-1]))
    record = json.loads(stored["identity"])
    # A file from before a condition existed lacks it, and its experiments ran as usual.
    fields = {name: record[name] for name in ("epochs", *CONDITIONS) if name in record}
    fields |= {name: part(record[name]) for name in PARTS}
    fields["then"] = tuple(map(part, record["then"]))
    return Identity(**fields)


def _read_shard(fields: Mapping[str, Any], numbers: Any, entries: Sequence[Entry]) -> Shard:
    names = list(map(str, entries))
    ranks = [(int(run), int(place)) for run, place in fields.get("ranks", ())]
    shard = Shard(
        index=int(fields["index"]),
        count=int(fields["count"]),
        numbers=numbers,
        runs=tuple(map(str, fields["runs"])),
        seeds=int(fields["seeds"]),
        experiments=frozenset(names[n] for n in fields.get("experiments", range(len(names)))),
        ranks=dict(zip(names, ranks, strict=True)) if ranks else {},
    )
    ascending = (np.diff(numbers) > 0).all()
    if not (ascending and shard.runs and 0 <= shard.index < shard.count <= MAX_SHARDS):
        raise ValueError("that describes no shard")
    return shard


def describe(
    file: "h5py.File", contents: Contents, graphs: Iterable[tuple[str, StoredGraph]], lineage: str
) -> None:
    """Begin a draft with its attributes, its experiments and their graphs."""
    import h5py

    text = h5py.string_dtype()
    file.attrs["format_version"] = FORMAT_VERSION
    file.attrs["lineage"] = lineage
    file.attrs["root_seed"] = contents.root_seed
    file.attrs["provenance"] = json.dumps(contents.provenance)
    if contents.shard:
        file.attrs["shard"] = _shard_text(contents.shard, list(map(str, contents.entries)))

    texts = [_texts(entry) for entry in contents.entries]
    for name in _TEXTS:
        _write(file, name, [own[name] for own in texts], text)
    for name, dtype in (_NUMBERS | {"epoch": "<i8"}).items():
        _write(file, name, [getattr(entry, name) for entry in contents.entries], dtype)
    for key, (graph, playable) in graphs:
        group = file.create_group(f"graphs/{key}")
        description = {name: getattr(graph, name) for name in _GRAPH_FIELDS}
        group.attrs["description"] = json.dumps(description, default=dict)
        _write(group, "labels", graph.labels, text)
        _write(group, "playable", playable, "<i4")
        for name in _EDGES:
            _write(group, name, getattr(graph, name))


def description_bytes(contents: Contents, graphs: Iterable[tuple[str, StoredGraph]]) -> int:
    """Return a size that all but the rows of a file stays under."""
    size = 65_536 + 4 * contents.seeds + 2 * len(json.dumps(contents.provenance))
    for entry in contents.entries:
        size += 2048 + 12 * contents.checkpoints + 2 * len(json.dumps(_texts(entry)))
    for _, (graph, _) in graphs:
        labels = len("".join(graph.labels).encode(errors="replace"))
        size += 16_384 + 20 * graph.edges + 64 * graph.nodes + 2 * labels
    return size


def _texts(entry: Entry) -> dict[str, str]:
    """Return an experiment's texts. Its names say in words what `identity` does as data."""

    def fields(part: NamedPart) -> dict[str, Any]:
        return {"name": part.name, "given": dict(part.given)}

    identity = entry.identity
    record = identity._asdict() | {name: fields(getattr(identity, name)) for name in PARTS}
    record |= {"then": list(map(fields, identity.then)), "digests": entry.digests}
    return {name: identity.setting(name) for name in PARTS} | {
        "device": entry.device,
        "fingerprint": entry.fingerprint,
        "graph_key": entry.graph_key,
        "parameters": json.dumps(dict(entry.parameters)),
        "ingredients": json.dumps(entry.digests),
        "identity": json.dumps(record),
        "precision": entry.precision or "",
    }


def _shard_text(shard: Shard, names: Sequence[str]) -> str:
    fields = {name: getattr(shard, name) for name in ("index", "count", "seeds", "runs")}
    fields["experiments"] = [place for place, name in enumerate(names) if name in shard.experiments]
    if shard.ranks:
        fields["ranks"] = [shard.ranks[name] for name in names]
    return json.dumps(fields)


def _write(group: "h5py.Group", name: str, values: Any, dtype: Any = None) -> None:
    """Write a dataset. `group[name] = values` is so much slower that sweeps of graphs feel it."""
    from h5py import h5d, h5s, h5t

    try:
        values = np.ascontiguousarray(values, dtype)
        kind, space = h5t.py_create(values.dtype, logical=True), h5s.create_simple(values.shape)
        h5d.create(group.id, name.encode(), kind, space).write(h5s.ALL, h5s.ALL, values)
    except ValueError as error:
        raise FastwalkError(
            f"HDF5 can't store the {name} of this run, since some of that text holds a NUL "
            "character or isn't valid Unicode. Rename it."
        ) from error


def name_dimensions(file: "h5py.File", contents: Contents) -> None:
    """Give every array its netCDF dimensions, which is what lets xarray open the file."""
    import h5py

    file["experiment"] = np.arange(len(contents.entries), dtype="<i4")
    file["seed"] = contents.seeds_at(range(contents.seeds)).astype("<i4")
    file["checkpoint"] = np.arange(contents.checkpoints, dtype="<i4")
    for name in "experiment", "seed", "checkpoint":
        file[name].make_scale(name)
    axes = dict.fromkeys([*_TEXTS, *_NUMBERS], ["experiment"])  # noqa: RUF024 (none is changed)
    axes["epoch"] = ["experiment", "checkpoint"]
    for dataset in datasets(contents):
        name, array, shape = dataset.name, dataset.array, dataset.shape
        if array in COUNTS:
            axes[name] = ["seed", f"node_{shape[1]}"]
            # This wording is netCDF's own mark of a dimension that has no values.
            mark = f"This is a netCDF dimension but not a netCDF variable.{shape[1]:10}"
            file.require_dataset(axes[name][1], shape[1:], "<i4").make_scale(mark)
        else:
            axes[name] = ["experiment", "seed", "checkpoint"][: len(shape)]
            if array != "done":
                file[name].attrs["coordinates"] = "epoch " * (len(shape) == 3) + " ".join(PARTS)
    # HDF5's own `attach_scale` also lists the array in an attribute of each dimension. That list
    # can hold only a few thousand, and each experiment may have two arrays of its own.
    for name, dimensions in axes.items():
        references = np.empty(len(dimensions), h5py.vlen_dtype(h5py.ref_dtype))
        for axis, dimension in enumerate(dimensions):
            references[axis] = np.array([file[dimension].ref], h5py.ref_dtype)
        file[name].attrs["DIMENSION_LIST"] = references
