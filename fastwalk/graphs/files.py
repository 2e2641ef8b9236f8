"""Graph files: tables of edges, edge lists, transition matrices, Matrix Market, GraphML, GML."""

import dataclasses
import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Literal, cast

import numpy as np

from fastwalk import files
from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.files import FilePath
from fastwalk.graphs.graph import Graph
from fastwalk.specs import Spec
from fastwalk.text import is_integer

# What every kind of graph file comes down to, and how the options make a graph of that.

EXIT = "*"


@dataclasses.dataclass(frozen=True)
class GraphOptions(Spec):
    name = "graph file"

    weights: Literal["probability", "count", "none"] | None
    exit: Literal["link", "none"] | float | None
    directed: bool | None
    decimal: Literal["point", "comma"] | None

    def check(self) -> None:
        if isinstance(self.exit, float):
            self.require("exit", 0 <= self.exit <= 1, "link, none or a probability")


@dataclasses.dataclass(frozen=True, eq=False)
class FileEdges:
    """A file's edges as it gives them. A target of `len(labels)` is the exit."""

    labels: Sequence[str]
    source: Ints
    target: Ints
    weight: Floats
    weights: str  # what they are: "probability", "count", or "none" if they don't matter
    length: Floats | None = None
    from_matrix: bool = False  # In a matrix, a state that only leads to itself is the exit.
    undirected: Flags | None = None  # the edges that the file says go both ways


def unescape(label: str) -> str:
    r"""`\*` is a node named `*`, `\\*` is one named `\*`, and so on."""
    return label[1:] if label.lstrip("\\") == EXIT else label


def nodes_among(labels: Sequence[str], mentions: Ints | None = None) -> tuple[list[str], Ints]:
    """The nodes, in the order in which the labels are mentioned, and the number of each label."""
    from fastwalk.tables import number_nodes

    mentions = np.arange(len(labels)) if mentions is None else mentions
    exit = labels.index(EXIT) if EXIT in labels else -1
    nodes, number = number_nodes(mentions[mentions != exit], labels)
    return list(map(unescape, nodes)), number


def build(edges: FileEdges, options: GraphOptions, name: str) -> Graph:
    _check_ends(edges, name)
    if edges.weights == "none":
        edges = dataclasses.replace(edges, weight=np.ones(len(edges.source)))
    listed, edges = len(edges.source), _both_ways(edges, options.directed)
    both_ways = options.directed is False or len(edges.source) > listed
    if edges.weights != "probability":
        edges = _to_probabilities(edges, options.exit, name)
    elif both_ways or options.exit not in (None, "none"):
        raise FastwalkError(
            "its numbers are probabilities, which settle where a walk goes and how it exits. "
            "For an exit or undirected links, add the option weights=count or weights=none."
        )
    if not edges.from_matrix:
        arrays = edges.source, edges.target, edges.weight, edges.length
        return Graph.from_edges(*arrays, labels=edges.labels, name=name)
    from scipy import sparse

    # `from_matrix` takes every state that only leads to itself as the exit. Ours joins them as one
    # more state, under a label that no node has.
    nodes = len(edges.labels)
    ends = (np.append(edges.source, nodes), np.append(edges.target, nodes))
    matrix = sparse.coo_array((np.append(edges.weight, 1), ends), shape=(nodes + 1, nodes + 1))
    spare = max(edges.labels, key=len, default="") + EXIT
    return Graph.from_matrix(matrix, labels=[*edges.labels, spare], name=name)


def _check_ends(edges: FileEdges, name: str) -> None:
    """A node that was meant as the exit would add a step to each walk."""
    from fastwalk.tables import EXIT_NAMES

    edges_from = np.bincount(edges.source, minlength=len(edges.labels))
    for node in np.flatnonzero(edges_from == 0).tolist():
        if EXIT_NAMES.fullmatch(label := edges.labels[node]) and not is_integer(label):
            warn(f"{name}: {label!r} counts as a node. If it is the exit, write it as {EXIT}.")


def _both_ways(edges: FileEdges, directed: bool | None) -> FileEdges:
    """With the reverse of each edge that the option, or else the file, says is undirected."""
    if directed or (directed is None and edges.undirected is None):
        return edges
    width = len(edges.labels) + 1
    ends = edges.source.astype(np.int64), edges.target.astype(np.int64)
    turned = (edges.source != edges.target) & (edges.target < width - 1)
    if directed is None and edges.undirected is not None:
        # An undirected file may list a link once, or both ways already.
        turned &= edges.undirected & ~np.isin(ends[1] * width + ends[0], ends[0] * width + ends[1])
    rows = np.append(np.arange(len(turned)), np.flatnonzero(turned))
    source, target = np.append(ends[0], ends[1][turned]), np.append(ends[1], ends[0][turned])
    if edges.weights == "none" and directed is False:  # a link listed both ways is still one link
        once = np.unique(source * width + target, return_index=True)[1]
        source, target, rows = source[once], target[once], rows[once]
    length = None if edges.length is None else edges.length[rows]
    return dataclasses.replace(
        edges, source=source, target=target, weight=edges.weight[rows], length=length
    )


def _to_probabilities(edges: FileEdges, exit: str | float | None, name: str) -> FileEdges:
    """Probabilities in proportion to the weights, after the exit has taken its share."""
    nodes = len(edges.labels)
    if exit is None and edges.weights == "none" and (edges.target < nodes).all():
        exit = "link"
        warn(
            f"{name} has no probabilities, so each node's links are equally likely and the exit "
            "is one more link. Choose with the option exit=link, exit=0.15 or exit=none."
        )
    total = np.bincount(edges.source, edges.weight, nodes).astype(float)
    if not np.isfinite(total).all():
        raise FastwalkError("its counts are too large to add up.")
    leaving = np.full(nodes, exit if isinstance(exit, float) else 0.0)
    if exit == "link":
        leaving = 1 / (total + 1)
        probability = edges.weight / (total + 1)[edges.source]
    else:
        probability = edges.weight / np.where(total > 0, total, 1)[edges.source]
        probability *= 1 - leaving[edges.source]
    leaving[total == 0] = 1
    leaves = np.flatnonzero(leaving)
    if not (len(leaves) or edges.from_matrix or (edges.target == nodes).any()):
        raise FastwalkError("a walk can't reach the exit. Add the option exit=link or exit=0.15.")
    return dataclasses.replace(
        edges,
        source=np.append(edges.source, leaves.astype(np.int32)),
        target=np.append(edges.target, np.full(len(leaves), nodes, np.int32)),
        weight=np.append(probability, leaving[leaves]),
        length=None if edges.length is None else np.append(edges.length, np.ones(len(leaves))),
        from_matrix=edges.from_matrix and not exit,
    )


# Writing a graph as a table of edges that reads back as the same graph, bit for bit.


def write_graph(graph: Graph, path: FilePath, *, overwrite: bool = False) -> None:
    """Write `graph` as CSV, gzipped if the name ends in .gz. It appears whole or not at all."""
    import polars as pl

    from fastwalk.tables import number_nodes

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
    from fastwalk.graphs import formats
    from fastwalk.tables import Table, load

    options = GraphOptions(weights, exit, directed, decimal)  # type: ignore[arg-type]
    file = load(path)
    if isinstance(file, Table):
        edges = formats.read_table(file, options)
    else:
        edges = (
            formats.read_market(file, options)
            or formats.read_network(file, options)
            or formats.read_named(file, options)
            or formats.read_matrix(file, options)
            or formats.read_bare(file, options)
        )
        comments = [line for line in file.head if line.startswith(("#", "%"))]
        edges = formats.apply_comments(comments, edges, file.name)
    del file  # a large file's text needn't be in memory while its graph is built
    try:
        return build(edges, options, Path(path).name)
    except FastwalkError as error:
        raise FastwalkError(f"{path}: {error}") from None
