"""From what a user calls a graph to the graph."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.files import as_path
from fastwalk.graphs.families import FAMILIES
from fastwalk.graphs.graph import Graph


def load_graph(
    spec: str | os.PathLike[str] | Graph,
    *,
    epochs: int = 100_000,
    parameters: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Graph:
    """A family, `NAME:key=value`, or a file, `PATH` or `PATH:key=value`.

    `parameters` add to those in `spec`; a file's are the options of `read_graph`. A relative path
    starts from `base`. `epochs` is the horizon, on which a few families depend.
    """
    if isinstance(spec, Graph):
        if parameters:
            raise FastwalkError(f"{spec.name} is already built, so it takes no parameters.")
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise FastwalkError(
            f"a graph is a family's name, a path or a Graph, not {type(spec).__name__}. "
            "Convert it with Graph.from_matrix or Graph.from_networkx."
        )
    folder = base or Path()
    if not isinstance(spec, str) or (spec not in FAMILIES and (folder / spec).is_file()):
        return _read(folder / as_path(spec, "a graph file"), parameters or {})

    name, given = specs.parse(spec)
    for key, value in (parameters or {}).items():
        if key in given:
            raise FastwalkError(f"{spec!r} gives {key} twice.")
        given[key] = value
    if name in FAMILIES:
        return specs.build(FAMILIES[name], given).build(specs.count(epochs, "epochs"))
    if name.partition(":")[0] in FAMILIES:
        raise FastwalkError(f"{spec!r}: write parameters as NAME:key=value,key=value.")
    path = folder / as_path(name, "a graph file")
    if path.suffix or os.sep in name or path.is_file():
        return _read(path, given)
    raise FastwalkError(f"{unknown('graph', name, FAMILIES)} Or give the path of a graph file.")


def _read(path: Path, options: Mapping[str, Any]) -> Graph:
    from fastwalk.graphs.files import read_graph

    known = list(inspect.signature(read_graph).parameters)[1:]
    options = {key.replace("-", "_"): value for key, value in options.items()}
    for key in options.keys() - known:
        raise unknown("graph file option", key, known)
    return read_graph(path, **options)
