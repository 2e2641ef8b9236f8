"""Reading a graph from a file of any format, and writing one that reads back the same."""

import dataclasses
import gzip
import re
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from fastwalk import files, specs, tables
from fastwalk.cells import number_nodes
from fastwalk.doubts import Doubt, Options, read_or_refuse
from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath
from fastwalk.graphs import edge_lists, formats
from fastwalk.graphs.edge_lists import COMMENT, EXIT, FORMULA, WRITTEN
from fastwalk.graphs.graph import Graph
from fastwalk.graphs.weights import FileEdges, GraphOptions, with_probabilities


def read_graph(path: FilePath, **options: Any) -> Graph:
    """Read a graph file of any kind. Its content says which, and a refusal names what it needs.

    weights: what its numbers are: "probability", "count" or "none".
    exit: how a walk ends. "ends" takes each state with no way out as the exit, and "none" keeps it
        as a node. For counts and bare links, "link" gives each node one more link, to the exit,
        and a number is each node's probability of exiting.
    directed: False takes each link both ways, and True one way, whatever the file says.
    decimal: "point" or "comma", where the numbers could have either.
    length: the column of the edges' lengths, by name or by position from 1, or "none".
    header: whether the first line above bare links is something other than a link.
    comments: whether every line that starts with # or % is a comment.
    layout: "edges" or "matrix", for a file that could be either.
    """
    given, file = specs.build(GraphOptions, options), tables.load(path)

    def read(added: Options) -> Graph:
        chosen = dataclasses.replace(given, **added)
        edges = with_probabilities(_read_edges(file, chosen), chosen)
        try:
            return Graph(*edges.table(), Path(path).name)
        except FastwalkError as error:
            raise FastwalkError(f"{path}: {error}") from None

    return read_or_refuse(str(path), read, flags=False)


def _read_edges(file: tables.Table | tables.TextFile, options: GraphOptions) -> FileEdges:
    """The edges of a file in any format. Its content says which."""
    if isinstance(file, tables.Table):
        return edge_lists.from_table(file, options)
    if edge_lists.is_written(file) and not options.comments:
        return edge_lists.from_table(file.table(0, ","), options)
    edges = formats.matrix_market(file, options) or formats.network(file, options)
    if edges is None:
        bare = edge_lists.without_comments(file, options)
        edges = (
            edge_lists.under_header(bare, options)
            or formats.labelled_matrix(file, options)
            or formats.unlabelled_matrix(bare, options)
            or edge_lists.headless(bare, file.head, options)
        )
    notes = [*edges.titles, *(line for line in file.head if re.match(COMMENT, line))]
    undirected = options.directed is None and _say_undirected(notes)
    return edges.replace(undirected=True) if undirected else edges


def _say_undirected(notes: list[str]) -> bool:
    """Whether titles or comments say that links go both ways, as SNAP's and KONECT's do."""
    text = re.sub("non-?directed", "undirected", "\n".join(notes).lower())
    denied = re.search(r"not undirected|undirected\W*(false|no)\b", text)
    if denied or not re.search(r"(?m)\bundirected\b|^% sym\b|\bdirected\W*(false|no)\b", text):
        return False
    if re.search(r"\bdirected\b(?!\W*(false|no)\b)", text):
        raise Doubt("its comments say both 'directed' and 'undirected'.", edge_lists.EITHER_WAY)
    return True


def write_graph(graph: Graph, path: FilePath, *, overwrite: bool = False) -> None:
    """Write `graph` as a table of edges that reads back as the same graph, bit for bit.

    The file is CSV, gzipped if its name ends in .gz. It appears whole or not at all.
    """
    names = pl.Series([*map(_spell, graph.labels), EXIT])
    escaped = names.str.contains(r"^[=+\-@]").any()
    if escaped:
        names = names.str.replace(f"^({FORMULA})", "'$1")
    table = pl.DataFrame({column: getattr(graph, column) for column in WRITTEN[:4]})
    mentions, exit = np.column_stack([graph.source, graph.target]).ravel(), graph.nodes
    if number_nodes(mentions[mentions < exit], graph.labels)[0] != list(graph.labels):
        # A reader numbers nodes as they first appear. So the exits go first, one for every node,
        # with probability 0 where it has none.
        lacking = pl.DataFrame({"source": np.flatnonzero(graph.exit_probability == 0)})
        added = lacking.with_columns(target=exit, probability=0.0, length=1.0)
        table = pl.concat([table, added], how="vertical_relaxed")
        place = pl.when(pl.col("target") == exit).then("source").otherwise(exit)
        table = table.sort(place, maintain_order=True)
    table = table.with_columns(names.gather(table[end]).alias(end) for end in WRITTEN[:2])
    if escaped:
        table = table.with_columns(pl.lit(True).alias(WRITTEN[-1]))
    with files.writing(path, overwrite) as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, file) as packed:
                table.write_csv(cast(IO[bytes], packed))
        else:
            table.write_csv(file)


def _spell(label: str) -> str:
    """The label as a file has it, where a bare * would be the exit."""
    if not label or label != label.strip() or "\r" in label or "\0" in label:
        raise FastwalkError(
            f"the label {label!r} wouldn't read back: in a graph file, a label isn't empty and "
            "has no spaces around it, carriage return or null. Rename the node."
        )
    return "\\" + label if label.lstrip("\\") == EXIT else label
