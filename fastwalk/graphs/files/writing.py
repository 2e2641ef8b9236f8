"""Writing a graph as a table of edges that reads back as the same graph, bit for bit."""

import gzip
from pathlib import Path
from typing import IO, cast

import numpy as np

from fastwalk import files
from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath
from fastwalk.graphs.files.building import EXIT
from fastwalk.graphs.graph import Graph


def write_graph(graph: Graph, path: FilePath, *, overwrite: bool = False) -> None:
    """Write `graph` as CSV, gzipped if the name ends in .gz. It appears whole or not at all."""
    import polars as pl

    from fastwalk.tables.labels import number_nodes

    names = pl.Series([*map(_spell, graph.labels), EXIT])
    nodes, edges = graph.nodes, np.arange(graph.edges)
    source, target = graph.source, graph.target
    probability, length = graph.probability, graph.length
    mentions = np.column_stack([source, target]).ravel()
    if number_nodes(mentions[mentions < nodes], graph.labels)[0] != list(graph.labels):
        # A reader numbers nodes as they first appear. So the exits go first, one for every node,
        # with probability 0 where it has none.
        stays = np.flatnonzero(graph.exit_probability == 0)
        source, target = np.append(source, stays), np.append(target, np.full(len(stays), nodes))
        probability = np.append(probability, np.zeros(len(stays)))
        length = np.append(length, np.ones(len(stays)))
        edges = np.argsort(np.where(target == nodes, source, nodes), kind="stable")
    table = pl.DataFrame(
        {
            "source": names.gather(source[edges]),
            "target": names.gather(target[edges]),
            "probability": probability[edges],
            "length": length[edges],
        }
    )
    with files.writing(path, overwrite) as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 1, file) as packed:
                table.write_csv(cast(IO[bytes], packed))
        else:
            table.write_csv(file)


def _spell(label: str) -> str:
    if not label or label != label.strip() or "\r" in label or "\0" in label:
        raise FastwalkError(
            f"the label {label!r} wouldn't read back: in a graph file, a label isn't empty and "
            "has no spaces around it, carriage return or null. Rename the node."
        )
    return "\\" + label if label.lstrip("\\") == EXIT else label
