"""Graph files: tables of edges, edge lists, transition matrices, Matrix Market, GraphML, GML."""

from pathlib import Path

from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath
from fastwalk.graphs.files.building import GraphOptions, build
from fastwalk.graphs.files.writing import write_graph
from fastwalk.graphs.graph import Graph

__all__ = ["read_graph", "write_graph"]


def read_graph(
    path: FilePath,
    *,
    weights: str | None = None,
    exit: str | float | None = None,
    directed: bool | str | None = None,
    decimal: str | None = None,
) -> Graph:
    """Read a graph file of any kind. Its content says which.

    weights: what its numbers are, where it doesn't say: "probability", "count" or "none".
    exit: how a graph of counts or bare links exits. "link" gives each node one more link, to the
        exit; a number is each node's probability of exiting; "none" adds nothing.
    directed: False takes each link both ways. By default they go one way, unless the file says
        that it is undirected.
    decimal: "point" or "comma", where the numbers could have either.
    """
    from fastwalk.graphs.files import edge_list, market, matrix, networks
    from fastwalk.tables.opening import load
    from fastwalk.tables.table import Table

    options = GraphOptions(weights, exit, directed, decimal)  # type: ignore[arg-type]
    file = load(path)
    if isinstance(file, Table):
        edges = edge_list.read_table(file, options)
    else:
        edges = (
            market.read(file, options)
            or networks.read(file, options)
            or edge_list.read_named(file, options)
            or matrix.read(file, options)
            or edge_list.read_bare(file, options)
        )
        comments = [line for line in file.head if line.startswith(("#", "%"))]
        edges = edge_list.apply_comments(comments, edges, file.name)
    del file  # a large file's text needn't be in memory while its graph is built
    try:
        return build(edges, options, Path(path).name)
    except FastwalkError as error:
        raise FastwalkError(f"{path}: {error}") from None
