"""What every kind of graph file comes down to, and how the options make a graph of that."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.graph import Graph
from fastwalk.specs import Spec
from fastwalk.tables.cells import is_integer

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
    from fastwalk.tables.labels import number_nodes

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
    from fastwalk.tables.labels import EXIT_NAMES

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
