"""Graph files: tables of edges, edge lists, transition matrices and Matrix Market."""

from pathlib import Path

from fastwalk.errors import FastwalkError
from fastwalk.graphs.files.links import Options, build
from fastwalk.graphs.files.writing import write_graph
from fastwalk.graphs.graph import Graph
from fastwalk.tables import FilePath

__all__ = ["read_graph", "write_graph"]


def read_graph(
    path: FilePath,
    *,
    weights: str | None = None,
    exit: str | float | None = None,
    directed: bool | str = True,
    decimal: str | None = None,
) -> Graph:
    """Read a graph file of any kind. Its content says which.

    weights: what its numbers are, where it doesn't say: "probability", "count" or "none".
    exit: how a graph of counts or bare links exits. "link" gives each node one more link, to the
        exit; a number is each node's probability of exiting; "none" adds nothing.
    directed: False takes each link both ways.
    decimal: "point" or "comma", where the numbers could have either.
    """
    from fastwalk.graphs.files import edge_list, market, matrix
    from fastwalk.tables.numbers import check_decimal
    from fastwalk.tables.sheet import Sheet

    options = Options(weights, exit, directed, decimal)  # type: ignore[arg-type]
    check_decimal(decimal)
    sheet = Sheet.read(path)
    links = (
        market.read(sheet, options)
        or edge_list.read_named(sheet, options)
        or matrix.read(sheet, options)
        or edge_list.read_bare(sheet, options)
    )
    del sheet  # a large file's text needn't be in memory while its graph is built
    try:
        return build(links, options, Path(path).name)
    except FastwalkError as error:
        raise FastwalkError(f"{path}: {error}") from None
