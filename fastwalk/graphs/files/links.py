"""What every kind of graph file comes down to, and how the options make a graph of that."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.graph import Graph
from fastwalk.specs import Spec
from fastwalk.tables.cells import is_integer

EXIT = "*"


@dataclasses.dataclass(frozen=True)
class Options(Spec):
    name = "graph file"

    weights: Literal["probability", "count", "none"] | None
    exit: Literal["link", "none"] | float | None
    directed: bool
    decimal: str | None

    def check(self) -> None:
        if isinstance(self.exit, float):
            self.require("exit", 0 <= self.exit <= 1, "link, none or a probability")


@dataclasses.dataclass(frozen=True, eq=False)
class Links:
    """A file's edges as it gives them. A target of `len(labels)` is the exit."""

    labels: Sequence[str]
    source: Ints
    target: Ints
    weight: Floats
    weights: str  # what they are: "probability", "count", or "none" if all are 1
    length: Floats | None = None
    from_matrix: bool = False  # so a state that only leads to itself is the exit


def unescape(label: str) -> str:
    r"""`\*` is a node named `*`, `\\*` is one named `\*`, and so on."""
    return label[1:] if label.lstrip("\\") == EXIT else label


def build(links: Links, options: Options, name: str) -> Graph:
    _check_ends(links, name)
    if links.weights != "probability":
        links = _share_out(links if options.directed else _both_ways(links), options.exit, name)
    elif options.exit not in (None, "none") or not options.directed:
        raise FastwalkError(
            "its numbers are probabilities, which settle where a walk goes and how it exits. "
            "To use exit or directed, add the option weights=count or weights=none."
        )
    if not links.from_matrix:
        edges = (links.source, links.target, links.weight, links.length)
        return Graph.from_edges(*edges, labels=links.labels, name=name)
    # The exit becomes one more state, which only leads to itself.
    nodes = len(links.labels)
    ends = (np.append(links.source, nodes), np.append(links.target, nodes))
    matrix = sparse.coo_array((np.append(links.weight, 1), ends), shape=(nodes + 1, nodes + 1))
    spare = max(links.labels, key=len, default="") + EXIT
    return Graph.from_matrix(matrix, labels=[*links.labels, spare], name=name)


def _check_ends(links: Links, name: str) -> None:
    """A node that was meant as the exit would add a step to each walk."""
    from fastwalk.tables.labels import EXIT_NAMES

    for node in np.flatnonzero(
        np.bincount(links.source, minlength=len(links.labels)) == 0
    ).tolist():
        if EXIT_NAMES.fullmatch(label := links.labels[node]) and not is_integer(label):
            warn(f"{name}: {label!r} counts as a node. If it is the exit, write it as {EXIT}.")


def _both_ways(links: Links) -> Links:
    width = len(links.labels) + 1
    back = np.flatnonzero((links.source != links.target) & (links.target < width - 1))
    source = np.append(links.source, links.target[back])
    target = np.append(links.target, links.source[back])
    rows = np.append(np.arange(len(links.source)), back)
    if links.weights == "none":  # a link that is listed both ways is still one link
        once = np.unique(source.astype(np.int64) * width + target, return_index=True)[1]
        source, target, rows = source[once], target[once], rows[once]
    length = None if links.length is None else links.length[rows]
    return dataclasses.replace(
        links, source=source, target=target, weight=links.weight[rows], length=length
    )


def _share_out(links: Links, exit: str | float | None, name: str) -> Links:
    """Probabilities in proportion to the weights, after the exit has taken its share."""
    nodes = len(links.labels)
    if exit is None and links.weights == "none" and (links.target < nodes).all():
        exit = "link"
        warn(
            f"{name} has no probabilities, so each node's links are equally likely and the exit "
            "is one more link. Choose with the option exit=link, exit=0.15 or exit=none."
        )
    total = np.bincount(links.source, links.weight, nodes).astype(float)
    if not np.isfinite(total).all():
        raise FastwalkError("its counts are too large to add up.")
    leaving = np.full(nodes, exit if isinstance(exit, float) else 0.0)
    if exit == "link":
        leaving = 1 / (total + 1)
        probability = links.weight / (total + 1)[links.source]
    else:
        probability = links.weight / np.where(total > 0, total, 1)[links.source]
        probability *= 1 - leaving[links.source]
    leaving[total == 0] = 1
    leaves = np.flatnonzero(leaving)
    return dataclasses.replace(
        links,
        source=np.append(links.source, leaves.astype(np.int32)),
        target=np.append(links.target, np.full(len(leaves), nodes, np.int32)),
        weight=np.append(probability, leaving[leaves]),
        length=None if links.length is None else np.append(links.length, np.ones(len(leaves))),
        from_matrix=links.from_matrix and not exit,
    )
