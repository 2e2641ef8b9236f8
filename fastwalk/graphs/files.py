"""Reading and writing graph files.

`edge_lists` and `formats` read a file's edges as it gives them. This module makes a graph of those:
it settles which way they go, how a walk exits, and their probabilities. It refuses where the file
and the options leave one of these open.
"""

import dataclasses
import gzip
import re
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import polars as pl

from fastwalk import files, tables
from fastwalk.arrays import Flags, Floats
from fastwalk.cells import number_nodes
from fastwalk.doubts import Doubt, Options, Readings, read_or_refuse
from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath
from fastwalk.graphs import edge_lists, formats
from fastwalk.graphs.edge_lists import EXIT, FORMULA, WRITTEN, FileEdges, GraphOptions
from fastwalk.graphs.edges import SUM_TOLERANCE, some_of
from fastwalk.graphs.graph import Graph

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


def read_graph(
    path: FilePath,
    *,
    weights: str | None = None,
    exit: str | float | None = None,
    directed: bool | str | None = None,
    decimal: str | None = None,
    length: str | int | None = None,
    header: bool | str | None = None,
    comments: bool | str | None = None,
    layout: str | None = None,
) -> Graph:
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
    arguments: dict[str, Any] = dict(locals())
    del arguments["path"]
    given = GraphOptions(**arguments)
    file = tables.load(path)

    def read(added: Options) -> Graph:
        options = dataclasses.replace(given, **added)
        edges = _with_probabilities(_read_edges(file, options), options)
        arrays = edges.source, edges.target, edges.weight, edges.length
        try:
            return Graph.from_edges(*arrays, labels=edges.labels, name=Path(path).name)
        except FastwalkError as error:
            raise FastwalkError(f"{path}: {error}") from None

    return read_or_refuse(str(path), read, flags=False)


def _read_edges(file: tables.Table | tables.TextFile, options: GraphOptions) -> FileEdges:
    """The edges of a file in any format. Its content says which."""
    if isinstance(file, tables.Table):
        return edge_lists.from_table(file, options)
    if edge_lists.is_written(file):
        return edge_lists.under_header(file, options) or edge_lists.headless(file, options)
    edges = (
        formats.matrix_market(file, options)
        or formats.pajek(file, options)
        or formats.network(file, options)
        or edge_lists.under_header(file, options)
        or formats.labelled_matrix(file, options)
        or formats.unlabelled_matrix(file, options)
        or edge_lists.headless(file, options)
    )
    notes = [*edges.titles, *filter(edge_lists.is_comment, file.head)]
    if options.directed is None and _say_undirected(notes):
        return dataclasses.replace(edges, undirected=np.ones(len(edges.source), bool))
    return edges


def _say_undirected(notes: list[str]) -> bool:
    """Whether titles or comments say that links go both ways, as SNAP's and KONECT's do."""
    text = re.sub("non-?directed", "undirected", "\n".join(notes).lower())
    denied = re.search(r"not undirected|undirected\W*(false|no)\b", text)
    if denied or not re.search(r"(?m)\bundirected\b|^% sym\b|\bdirected\W*(false|no)\b", text):
        return False
    if re.search(r"\bdirected\b(?!\W*(false|no)\b)", text):
        raise Doubt("its comments say both 'directed' and 'undirected'.", edge_lists.EITHER_WAY)
    return True


def _with_probabilities(edges: FileEdges, options: GraphOptions) -> FileEdges:
    """The edges that a walk can take, with probabilities for weights."""
    if edges.weights == "none":
        edges = dataclasses.replace(edges, weight=np.ones(len(edges.source)), is_matrix=False)
    listed, edges = len(edges.source), _both_ways(edges, options.directed)
    exits_anywhere = options.exit == "link" or isinstance(options.exit, float)
    if edges.weights == "probability":
        if exits_anywhere or options.directed is False or len(edges.source) > listed:
            readings: Readings = {"If they are relative weights": {"weights": "count"}}
            if options.directed is None and not exits_anywhere:
                readings["If each edge goes one way"] = {"directed": True}
            raise Doubt(
                "its numbers are probabilities, which settle where a walk goes and how it exits. "
                "They leave no room for an added exit or for undirected links.",
                readings,
            )
        edges = _settle_ends(edges, options.exit)
        if options.weights is None:
            _check_sums(edges)
        return edges
    return _in_proportion(
        edges if exits_anywhere else _settle_ends(edges, options.exit), options.exit
    )


def _totals(edges: FileEdges, counted: Flags | bool = True) -> Floats:
    """The sum of the weights of each node's `counted` edges."""
    return np.bincount(edges.source, edges.weight * counted, len(edges.labels)).astype(float)


def _rows(edges: FileEdges, rows: Any) -> FileEdges:
    """The edges that an index or a mask picks."""
    return dataclasses.replace(
        edges,
        source=edges.source[rows],
        target=edges.target[rows],
        weight=edges.weight[rows],
        length=None if edges.length is None else edges.length[rows],
        undirected=None,
    )


def _both_ways(edges: FileEdges, directed: bool | None) -> FileEdges:
    """With the reverse of each edge that the option, or else the file, says is undirected."""
    said = edges.undirected
    if directed or (directed is None and (said is None or not said.any())):
        return edges
    width = len(edges.labels) + 1
    source, target = edges.source.astype(np.int64), edges.target.astype(np.int64)
    turned = (source != target) & (target < width - 1)
    if directed is None and said is not None:
        # An undirected file may list a link once, or both ways already.
        turned &= said & ~np.isin(target * width + source, source * width + target)
    source, target = np.append(source, target[turned]), np.append(target, source[turned])
    edges = _rows(edges, np.append(np.arange(len(turned)), np.flatnonzero(turned)))
    edges = dataclasses.replace(edges, source=source, target=target)
    if edges.weights == "none" and directed is False:  # a link listed both ways is still one link
        return _rows(edges, np.unique(source * width + target, return_index=True)[1])
    return edges


def _settle_ends(edges: FileEdges, exit: str | float | None) -> FileEdges:
    """Make each state with no way out either the exit or a node that exits at once."""
    nodes, is_loop = len(edges.labels), edges.source == edges.target
    ends, loop = _totals(edges, ~is_loop) == 0, _totals(edges, is_loop)
    if edges.weights == "probability":  # A loop below 1 leaves a way out, and one above is a fault.
        ends &= (loop == 0) | ((loop >= 1) & (loop <= 1 + SUM_TOLERANCE))
    absorbing = ends & (loop > 0)
    exits = ends if exit == "ends" else absorbing & edges.is_matrix
    stated = exits.any() or (edges.target == nodes).any()
    if exit is None:
        _check_ends(edges, ends & ~exits, absorbing, stated)
    total = _totals(edges)
    # Probabilities that sum to less than 1 leak, and those that sum to more are refused for that.
    uneven = edges.weights == "probability" and ((total < 1) | (total > 1 + SUM_TOLERANCE)).any()
    if not (stated or uneven or ends.any()):
        rescaled = {"weights": "count"} if edges.weights == "probability" else {}
        raise Doubt(
            f"a walk from {some_of(edges.labels, range(nodes))} can't reach the exit: the file "
            "names none, and every state has a way on.",
            {case: {**rescaled, **options} for case, options in _ANYWHERE.items()},
        )
    if edges.is_matrix:  # Sums then have the same bits, in whatever order the columns stand.
        edges = _rows(edges, np.lexsort((edges.target, edges.source)))
    if not ends.any():
        return edges
    edges = _rows(edges, ~ends[edges.source])
    labels = [edges.labels[node] for node in np.flatnonzero(~exits).tolist()]
    number = np.append(np.where(exits, len(labels), np.cumsum(~exits) - 1), len(labels))
    source, target = number[edges.source], number[edges.target]
    return dataclasses.replace(edges, labels=labels, source=source, target=target)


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
    nodes, total = len(edges.labels), _totals(edges)
    has_exit = np.bincount(edges.source[edges.target == nodes], minlength=nodes) > 0
    short = (total < 1 - SUM_TOLERANCE) & (total > 0)
    rescale: Readings = {
        "If they are rounded, or are counts, scale each node's to 1": {"weights": "count"}
    }

    def sum_of(faulty: Flags) -> str:
        node = int(faulty.argmax())
        return f"the probabilities from {edges.labels[node]!r} sum to {total[node]:.10g}"

    if (over := total > 1 + SUM_TOLERANCE).any():
        turned = edges.is_matrix and np.allclose(
            np.bincount(edges.target, edges.weight), 1, 0, 0.02
        )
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
    near = _rows(edges, (short & (lack <= _MOST_ROUNDING))[edges.source])
    last_digit = np.zeros(len(near.weight))
    for places in range(7, 1, -1):  # 0.5 may have been 0.50, but is seldom a rounded 0.54.
        last_digit[abs(near.weight - near.weight.round(places)) < 1e-12] = 10.0**-places
    room = np.bincount(near.source, last_digit, len(lack))
    several = np.bincount(near.source, minlength=len(lack)) > 1
    return np.asarray(several & (lack < room - 1e-12))


def _in_proportion(edges: FileEdges, exit: str | float | None) -> FileEdges:
    """Probabilities in proportion to the weights, after the exit has taken its share."""
    nodes, total = len(edges.labels), _totals(edges)
    if not np.isfinite(total).all():
        raise Doubt("its counts are too large to add up.")
    leaving = np.full(nodes, exit if isinstance(exit, float) else 0.0)
    if exit == "link":
        leaving = 1 / (total + 1)
        probability = edges.weight / (total + 1)[edges.source]
    else:
        probability = edges.weight / np.where(total > 0, total, 1)[edges.source]
        probability *= 1 - leaving[edges.source]
    leaving[total == 0] = 1
    leaves = np.flatnonzero(leaving)
    return dataclasses.replace(
        edges,
        source=np.append(edges.source, leaves.astype(np.int32)),
        target=np.append(edges.target, np.full(len(leaves), nodes, np.int32)),
        weight=np.append(probability, leaving[leaves]),
        length=None if edges.length is None else np.append(edges.length, np.ones(len(leaves))),
    )


def write_graph(graph: Graph, path: FilePath, *, overwrite: bool = False) -> None:
    """Write `graph` as a table of edges that reads back as the same graph, bit for bit.

    The file is CSV, gzipped if its name ends in .gz. It appears whole or not at all.
    """
    names = pl.Series([*map(_spell, graph.labels), EXIT])
    escaped = names.str.contains(r"^[=+\-@]").any()
    if escaped:
        names = names.str.replace(f"^({FORMULA})", "'$1")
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
