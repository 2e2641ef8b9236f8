"""From the edges that a file lists to those that a walk takes.

This settles which way they go, how a walk exits, and their probabilities. Where the file and the
options leave one of these open, a `Doubt` gives the options that settle it.
"""

import dataclasses
import re
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.doubts import Doubt, Readings
from fastwalk.graphs.edges import SUM_TOLERANCE, Edges, some_of
from fastwalk.specs import Spec

_MOST_ROUNDING = 0.11  # Thirds to one place lack 0.1. A row that lacks more leaks on purpose.

# What other tools call the end of a walk, perhaps in brackets.
_EXIT_NAME = re.compile(
    r"(?i)[(<\[_]*(exit(ed)?|end|stop|null|drop.?(off|out)|conver(sion|ted)|leave|bounce|quit|done"
    r"|finish(ed)?|sink|absorb(ed|ing)?|terminal|churn(ed)?)[)>\]_]*"
)
_AT_ENDS: Readings = {
    "If a state with no way out is the exit, and no node": {"exit": "ends"},
    "If it is a node, from which a walk exits at once": {"exit": "none"},
}
_ANYWHERE: Readings = {
    "If each node has one more link, to the exit": {"exit": "link"},
    "If a walk exits at each step with a fixed chance, such as 0.15": {"exit": 0.15},
}


@dataclasses.dataclass(frozen=True)
class GraphOptions(Spec):
    """The options of `read_graph`."""

    name = "graph file"

    weights: Literal["probability", "count", "none"] | None = None
    exit: Literal["link", "ends", "none"] | float | None = None
    directed: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    length: str | None = None
    header: bool | None = None
    comments: bool | None = None
    layout: Literal["edges", "matrix"] | None = None

    def check(self) -> None:
        if isinstance(self.exit, float):
            self.require("exit", 0 <= self.exit <= 1, "link, ends, none or a probability")


@dataclasses.dataclass(frozen=True, eq=False)
class FileEdges(Edges):
    """A file's edges as it gives them."""

    weights: str  # what they are: "probability", "count", or "none" if they don't matter
    undirected: Flags | bool = False  # the edges that the file says go both ways
    is_matrix: bool = False
    titles: Sequence[str] = ()  # the lines above the edges

    @classmethod
    def of_matrix(
        cls, labels: list[str], rows: Ints, columns: Ints, entries: Floats, weights: str | None
    ) -> Self:
        """An edge of length 1 for each entry, which is a probability unless `weights` says."""
        lengths, weights = np.ones(len(entries)), weights or "probability"
        return cls(labels, rows, columns, entries, lengths, weights, is_matrix=True)


def with_probabilities(edges: FileEdges, options: GraphOptions) -> Edges:
    """The edges that a walk can take, with probabilities for weights."""
    if edges.weights == "none":
        edges = edges.replace(weight=np.ones(len(edges.source)), is_matrix=False)
    listed, edges = len(edges.source), _both_ways(edges, options.directed)
    exit, anywhere = options.exit, options.exit == "link" or isinstance(options.exit, float)
    if edges.weights != "probability":
        return _in_proportion(edges if anywhere else _settle_ends(edges, exit), exit)
    if anywhere or options.directed is False or len(edges.source) > listed:
        readings: Readings = {"If they are relative weights": {"weights": "count"}}
        if options.directed is None and not anywhere:
            readings["If each edge goes one way"] = {"directed": True}
        raise Doubt(
            "its numbers are probabilities, which settle where a walk goes and how it exits. "
            "They leave no room for an added exit or for undirected links.",
            readings,
        )
    edges = _settle_ends(edges, exit)
    if options.weights is None:
        _check_sums(edges)
    return edges


def _both_ways(edges: FileEdges, directed: bool | None) -> FileEdges:
    """With the reverse of each edge that the option, or else the file, says is undirected."""
    if directed or (directed is None and not np.any(edges.undirected)):
        return edges
    source, target, width = edges.source, edges.target, np.int64(edges.nodes + 1)
    turned = (source != target) & (target < edges.nodes)
    if directed is None:  # An undirected file may list a link once, or both ways already.
        turned &= edges.undirected & ~np.isin(target * width + source, source * width + target)
    source, target = np.append(source, target[turned]), np.append(target, source[turned])
    edges = edges.take(np.append(np.arange(len(turned)), np.flatnonzero(turned)))
    edges = edges.replace(source=source, target=target)
    if edges.weights == "none" and directed is False:  # a link listed both ways is still one link
        return edges.take(np.unique(source * width + target, return_index=True)[1])
    return edges


def _settle_ends(edges: FileEdges, exit: str | float | None) -> FileEdges:
    """Make each state with no way out either the exit or a node that exits at once."""
    total, chances = edges.totals(), edges.weights == "probability"
    # Among probabilities, a loop below 1 leaves a way out, and one above is a fault.
    stuck = edges.absorbing() if chances else edges.totals(edges.source != edges.target) == 0
    ends, absorbing = stuck | (total == 0), stuck & (total > 0)
    exits = ends if exit == "ends" else absorbing & edges.is_matrix
    stated = bool(exits.any() or edges.has_exit().any())
    if exit is None:
        _check_ends(edges, ends & ~exits, absorbing, stated)
    # Probabilities that sum to less than 1 leak, and those that sum to more are refused for that.
    uneven = chances and ((total < 1) | (total > 1 + SUM_TOLERANCE)).any()
    if not (stated or uneven or ends.any()):
        rescaled = {"weights": "count"} if chances else {}
        raise Doubt(
            f"a walk from {some_of(edges.labels, range(edges.nodes))} can't reach the exit: the "
            "file names none, and every state has a way on.",
            {case: {**rescaled, **options} for case, options in _ANYWHERE.items()},
        )
    if edges.is_matrix:  # Sums then have the same bits, in whatever order the columns stand.
        edges = edges.take(np.lexsort((edges.target, edges.source)))
    return edges.take(~ends[edges.source]).exiting_at(exits) if ends.any() else edges


def _check_ends(edges: FileEdges, ends: Flags, absorbing: Flags, stated: bool) -> None:
    """Refuse a file that leaves open how a walk ends, when no option says."""
    if edges.weights == "none" and not stated:
        raise Doubt(
            "it has bare links, which don't say how a walk ends.",
            _ANYWHERE | (_AT_ENDS if ends.any() else {}),
        )
    doubtful = np.flatnonzero(ends).tolist()
    # Beside a stated exit, or among edges with probabilities, a mere target is a node.
    if stated or (edges.weights == "probability" and not edges.is_matrix):
        doubtful = [v for v in doubtful if absorbing[v] or _EXIT_NAME.fullmatch(edges.labels[v])]
    if doubtful:
        raise Doubt(
            f"there is no way out of {some_of(edges.labels, doubtful)}, so a walk that ends there "
            "could be one step longer or shorter.",
            _AT_ENDS | ({} if stated or edges.weights == "probability" else _ANYWHERE),
        )


def _check_sums(edges: FileEdges) -> None:
    """Refuse probabilities whose sums are wrong, or seem to miss 1 only by a rounding."""
    total, has_exit = edges.totals(), edges.has_exit()
    short = (total < 1 - SUM_TOLERANCE) & (total > 0)
    rescale: Readings = {"If they are rounded or are counts, scale them": {"weights": "count"}}

    def sum_of(faulty: Flags) -> str:
        node = int(faulty.argmax())
        return f"the probabilities from {edges.labels[node]!r} sum to {total[node]:.10g}"

    if (over := total > 1 + SUM_TOLERANCE).any():
        turned = edges.is_matrix and abs(np.bincount(edges.target, edges.weight) - 1).max() <= 0.02
        hint = " Transpose the matrix if its columns are the states left: they sum to 1."
        raise Doubt(f"{sum_of(over)}, which is over 1.{hint if turned else ''}", rescale)
    if (short & has_exit).any():
        raise Doubt(f"{sum_of(short & has_exit)}. With the exit's, they must sum to 1.", rescale)
    rounded = _could_be_rounded(edges, short, 1 - total)
    if edges.is_matrix and has_exit.any():  # Such a row even has a 0 for the exit.
        rounded = short & (total > 1 - _MOST_ROUNDING)
    # With no exit stated, leaks are the exit, unless all are roundings beside rows that have none.
    only_leaks = (rounded == short).all() and total.all() and not short.all()
    if rounded.any() and (has_exit.any() or only_leaks):
        leak: Readings = {"If the rest is a chance of exiting": {"weights": "probability"}}
        raise Doubt(
            f"{sum_of(rounded)}, which could be a rounding or a chance of exiting.",
            rescale | leak if has_exit.any() else leak | rescale,
        )


def _could_be_rounded(edges: FileEdges, short: Flags, lack: Floats) -> Flags:
    """The `short` nodes that lack less than cutting their probabilities' last digits would lose."""
    near = edges.take((short & (lack <= _MOST_ROUNDING))[edges.source])
    last_digit = np.zeros(len(near.weight))
    for places in range(7, 1, -1):  # 0.5 may have been 0.50, but is seldom a rounded 0.54.
        last_digit[abs(near.weight - near.weight.round(places)) < 1e-12] = 10.0**-places
    room = near.replace(weight=last_digit).totals()
    several = np.bincount(near.source, minlength=len(lack)) > 1
    return np.asarray(several & (lack < room - 1e-12))


def _in_proportion(edges: Edges, exit: str | float | None) -> Edges:
    """Probabilities in proportion to the weights, after the exit has taken its share."""
    total = edges.totals()
    if not np.isfinite(total).all():
        raise Doubt("its counts are too large to add up.")
    if exit == "link":
        leaving, probability = 1 / (total + 1), edges.weight / (total + 1)[edges.source]
    else:
        chance = exit if isinstance(exit, float) else 0.0
        leaving = np.where(total > 0, chance, 1)
        probability = edges.weight / np.where(total > 0, total, 1)[edges.source] * (1 - chance)
    return edges.replace(weight=probability).with_exits(leaving)
