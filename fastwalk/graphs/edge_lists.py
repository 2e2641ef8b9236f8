"""Graph files that list an edge on each row, under a header or bare."""

import csv
import re
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Ints
from fastwalk.cells import encode, number_nodes, warn_of_lookalikes
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError
from fastwalk.graphs.edges import SUM_TOLERANCE
from fastwalk.graphs.weights import FileEdges, GraphOptions
from fastwalk.tables import LINE, Column, Row, Table, TextFile, split
from fastwalk.text import is_integer, is_number, key

EXIT = "*"

# The columns that `write_graph` writes. The last is there only if a label needs a quote in front,
# lest a spreadsheet run it. In a file without that column, such a quote is part of the label.
WRITTEN = ("source", "target", "probability", "length", "escaped")
FORMULA = r"'*[=+\-@]"

# The names of columns, as `key` spells them.
_END = "(id|node|nodeid|page|state)?"
_SOURCE = f"(source|from|src|origin){_END}|channelfrom|node1|id1"
_TARGET = f"(target|to|dst|dest|destination){_END}|channelto|node2|id2"
_PROBABILITY = "probabilit(y|ies)|prob|p|transitionprobability"
_COUNT = "counts?|n|weight|frequency|freq|clicks"
_LENGTH = "lengths?|len"
_LIKE_LENGTH = "(len|lne|reward|time(?!stamp)|duration|dwell|seconds|cost|distance).*"
_NO_WEIGHT = "(.*id|label|key|index|unnamed.*|timestamp|(un)?directed)?"
_WAYS = "directed|undirected|mutual"
COMMENT = r"^[\s\x22]*[#%]([^,;|].*|[,;|\s]*)$"  # but not a first cell that is just #
_TAG = r"[#%][^#%\s]"  # how a label such as #python starts

_EQUALLY_LIKELY: Readings = {"If a node's links are equally likely": {"weights": "none"}}
_WEIGHT_READINGS: Readings = {
    "If it holds counts or relative weights": {"weights": "count"},
    "If it holds probabilities": {"weights": "probability"},
    **_EQUALLY_LIKELY,
}
EITHER_WAY: Readings = {
    "If each link goes one way": {"directed": True},
    "If each goes both ways": {"directed": False},
}
ADJACENCY = (
    "An adjacency list isn't read: put each link on a line of its own. "
    "If this is a click log, make a graph of it with `fastwalk fit`."
)


def nodes_among(labels: Sequence[str], mentions: Ints | None = None) -> tuple[list[str], Ints]:
    r"""The nodes, in order of mention, and each label's number. `\*` is a node named `*`."""
    mentions = np.arange(len(labels)) if mentions is None else mentions
    exit = labels.index(EXIT) if EXIT in labels else -1
    nodes, number = number_nodes(mentions[mentions != exit], labels)
    return [node[1:] if node.lstrip("\\") == EXIT else node for node in nodes], number


def from_table(table: Table, options: GraphOptions, listed: Sequence[str] = ()) -> FileEdges:
    """An edge from each row. `listed` are the nodes, if the file lists them apart."""
    source, target = table.find(_SOURCE), table.find(_TARGET)
    if source is None or target is None:
        raise FastwalkError(
            f"{table.name} isn't a graph file: its columns, {', '.join(map(str, table.columns))}, "
            f"don't name both a source and a target. {ADJACENCY}"
        )
    labels, sources, targets = _ends(table, source, target, listed)
    length = _length_column(table, options)
    weight, weights = _weight_column(table, table.others(source, target, length), options)
    amounts, decimal = np.ones(len(sources)), options.decimal
    if weight is not None:
        # No probability is over a thousand, so 1.000 is 1 whatever the file's other numbers say.
        if weights == "probability" and decimal is None:
            decimal = "comma" if weight.text().str.contains(",").any() else "point"
        amounts = table.numbers(weight, decimal=decimal, whole=weights == "count")
    if options.weights is None and weight in table.matching("weight"):
        totals = np.bincount(sources, amounts)
        short = (totals > 0) & (totals < 1 - SUM_TOLERANCE)
        if totals.max() <= 1 + SUM_TOLERANCE and short.any():
            raise Doubt(
                f"the column 'weight' could hold probabilities or relative weights: those from "
                f"{labels[int(short.argmax())]!r} sum to {totals[short][0]:.10g}.",
                _WEIGHT_READINGS,
            )
    lengths = np.ones(len(sources))
    if length is not None:
        lengths = table.numbers(length, decimal=options.decimal, missing=1)
    spare = table.others(source, target, weight, length)
    both_ways = options.directed is None and _undirected(spare)
    edges = FileEdges(labels, sources, targets, amounts, lengths, weights, both_ways)
    if options.layout is None and weight is None:
        _check_no_lists(edges)
    return edges


def _ends(
    table: Table, source: Column, target: Column, listed: Sequence[str]
) -> tuple[list[str], Ints, Ints]:
    """The nodes' labels, and the numbers of each row's source and target."""
    texts = (column.text() for column in (source, target))
    if tuple(table.names) == WRITTEN:
        texts = (text.str.replace(f"^'({FORMULA})", "$1") for text in texts)
    listed_cells = pl.Series(listed, dtype=pl.String).replace("", None).drop_nulls()
    (first, *ends), labels = encode(chain([listed_cells], texts))
    if not len(ends[0]):
        raise FastwalkError(f"{table.name} has a header, but no edges.")
    for codes, role in zip(ends, ("source", "target"), strict=True):
        if codes.min() < 0:
            raise table.error(int(codes.argmin()), f"the {role} is empty. The exit is {EXIT}.")
    nodes, number = nodes_among(labels, np.append(first, np.column_stack(ends)))
    sources, targets = number[ends[0]], number[ends[1]]
    if (sources == len(nodes)).any():
        cause = rf"{EXIT} is the exit, so no edge leaves it. Write a node of that name as \{EXIT}."
        raise table.error(int(sources.argmax()), cause)
    warn_of_lookalikes(nodes, table.name)
    return nodes, sources, targets


def _matters(column: Column) -> bool:
    """Whether a column could change the answer: it holds numbers other than 1."""
    return is_number(column.first) and not column.text().is_in(["1", "1.0"]).all()


def _length_column(table: Table, options: GraphOptions) -> Column | None:
    if options.length is not None:
        return None if options.length == "none" else table.named(options.length)
    if length := table.find(_LENGTH):
        return length
    for column in filter(_matters, table.matching(_LIKE_LENGTH)):
        name = column.name if column.name.isidentifier() else column.position + 1
        raise Doubt(
            f"the column {column}, which holds {column.first}, isn't named length.",
            {"If each edge earns it": {"length": name}, "If each edge earns 1": {"length": "none"}},
        )
    return None


def _weight_column(
    table: Table, spare: list[Column], options: GraphOptions
) -> tuple[Column | None, str]:
    """The column of weights, among the `spare` ones if none is named so, and what they are."""
    if options.weights == "none":
        return None, "none"
    names = [("probability", _PROBABILITY), ("count", _COUNT)]
    for kind, name in reversed(names) if options.weights == "count" else names:
        if column := table.find(name):
            return column, options.weights or kind
    unwanted = [_NO_WEIGHT, _LIKE_LENGTH] if options.length == "none" else [_NO_WEIGHT]
    spare = [column for column in spare if not column.is_named(*unwanted)]
    numeric = list(filter(_matters, spare))
    if options.weights is None and not numeric:
        return None, "none"
    found = numeric or [column for column in spare if is_number(column.first)]
    if options.weights and len(found) == 1:
        return found[0], options.weights
    shown = ", ".join(f"{column} (such as {column.first})" for column in found)
    cause = f"there is no column named probability or count{f', only {shown}' if found else ''}."
    if len(found) == 1:
        raise Doubt(cause, _WEIGHT_READINGS)
    raise Doubt(f"{cause} Give the weights one of those names.", _EQUALLY_LIKELY)


def _undirected(columns: list[Column]) -> Flags | bool:
    """The rows that go both ways, if one of these columns says, as Gephi's Type does."""
    for column in columns:
        name = key(column.name)
        if name not in ("directed", "undirected") and not column.share(f"(?i)^({_WAYS})$"):
            continue
        cells = column.text().str.to_lowercase().fill_null("directed")
        odd = ~cells.str.contains(f"^({_WAYS}|true|yes|1|false|no|0)$")
        if odd.any():
            row = odd.arg_true()[0]
            cause = f"{cells[row]!r} is neither directed nor undirected."
            raise column.table.error(row, cause, EITHER_WAY)
        both_ways = "false|no|0" if name == "directed" else "true|yes|1"
        return cells.str.contains(f"^(undirected|mutual|{both_ways})$").to_numpy()
    return False


def _check_no_lists(edges: FileEdges) -> None:
    """Refuse an adjacency list that has two columns, as in `a: b` or `a,"b c"`."""
    links = np.bincount(edges.source, minlength=len(edges.labels))
    if links.max() > 1:
        return
    sources = {edges.labels[node] for node in edges.source.tolist()}
    colons = not links[edges.target[edges.target < len(links)]].any() and all(
        re.search(":( |$)", label) for label in sources
    )
    for label in edges.labels:
        parts = re.split(r"""[\s,;|:\[\]{}'"]+""", label)
        if colons or (label not in sources and len(parts) > 1 and not sources.isdisjoint(parts)):
            raise Doubt(
                f"{label!r} looks like part of an adjacency list. {ADJACENCY}",
                {"If it is one node's label": {"layout": "edges"}},
            )


def _names_ends(cells: Sequence[str]) -> bool:
    """Whether these cells name a source and a target."""
    names = list(map(key, cells))
    return all(any(re.fullmatch(end, name) for name in names) for end in (_SOURCE, _TARGET))


def under_header(file: TextFile, options: GraphOptions) -> FileEdges | None:
    """A table whose header names its source and target, or None if there is no such header."""

    def is_header(cells: list[str], below: list[Row]) -> bool:
        # A title such as "Links from page to page" is wider than the rows, and parts the two words.
        fits = not below or len(cells) <= max(map(len, below))
        return _names_ends(cells) and (fits or any(map(_names_ends, pairwise(cells))))

    place = options.header is not False and options.layout != "matrix" and file.find(is_header)
    if not place:
        return None
    line, separator = place
    rows, width = file.rows[separator], len(file.rows[separator][line])
    below = {cell for at, row in rows.items() if at > line for cell in row[:2]}
    for at, row in rows.items():
        if at < line and len(row) == width and below & set(row[:2]) and not options.header:
            raise Doubt(
                f"line {at + 1}, {file.head[at][:60]!r}, looks like an edge, but stands above what "
                f"looks like the header, on line {line + 1}.",
                {"If both are edges": {"header": False}, "If it is a title": {"header": True}},
            )
    return from_table(file.table(line, separator), options).replace(titles=file.head[:line])


def is_written(file: TextFile) -> bool:
    """Whether the file is as `write_graph` leaves one, whose labels may look like anything."""
    if not file.head[0].startswith(",".join(WRITTEN[:4])):
        return False
    lines = file.data[:100_000].decode(errors="ignore").split("\n")[:-1]
    # People type a length of 1, which `write_graph` gives as 1.0.
    return not any(is_integer(cell) for row in csv.reader(lines) for cell in row[3:4])


def without_comments(file: TextFile, options: GraphOptions) -> TextFile:
    """With comments left empty. A line such as `#python java` may be an edge instead."""
    if b" # " in file.data or b"{}" in file.data:  # networkx writes {} for no attributes
        file = file.rewritten(LINE.str.replace(r"^([\d.\s]*\d\s+[\d.]+)\s+# .*|\s\{\}\s*$", "$1"))
    if b"#" not in file.data and b"%" not in file.data:
        return file
    bare = file.rewritten(LINE.str.replace(COMMENT, ""))
    if options.comments:
        return bare
    separator, rows = file.likely_rows()
    targets = [cell for row in rows.values() for cell in row[1:2]]
    if options.comments is False or any(re.match(_TAG, target) for target in targets):
        return file.rewritten(LINE.str.replace(r"^[\s\x22]*[#%]+(\s.*|$)", ""))
    among_edges = LINE.str.contains(r"^\s*[^#%\s]").cum_max()
    tagged = file.lines().filter(among_edges & LINE.str.contains(rf'^[\s"]*{_TAG}'))
    widths = {len(row) for row in bare.rows[separator].values()}
    for number, line in tagged.head(200).collect().iter_rows():
        if len(split(line, separator)) in widths:
            raise Doubt(
                f"line {number}, {line[:60]!r}, could be a comment or an edge.",
                {
                    "If every line that starts with # or % is a comment": {"comments": True},
                    "If labels may start so": {"comments": False},
                },
            )
    return bare


def headless(bare: TextFile, lines: list[str], options: GraphOptions) -> FileEdges:
    """Edges with no header: a source and a target, and perhaps a weight and a length.

    `lines` are the file's first ones, with their comments.
    """
    separator, rows = bare.likely_rows()
    if not rows:
        raise FastwalkError(f"{bare.name} has only comments, and no edges.")
    if separator == "\t" and set(map(len, bare.rows[" "].values())) == {2}:
        separator, rows = " ", bare.rows[" "]  # Some lines may have a space for the tab.
    start = _first_edge(bare, rows, options)
    # NumPy writes a header behind a #. It counts only if it fits the columns, one name for each.
    above = [line for line in lines[:start] if line.strip()]
    columns = split(above[-1].lstrip("#% "), separator) if above else []
    if len(columns) != len(rows[start]) or not _names_ends(columns):
        columns = _bare_columns(bare, rows, start, options)
    table = bare.body(start, separator, columns)
    if not options.header and columns[:2] == ["source", "target"]:
        _check_above(table, {line: row for line, row in rows.items() if line <= start}, options)
    return from_table(table, options).replace(titles=lines[:start])


def _first_edge(file: TextFile, rows: dict[int, Row], options: GraphOptions) -> int:
    """The first line of the edges, all of which must have as many cells."""
    lines = list(rows)
    later = [rows[line] for line in lines[len(lines) // 2 :]]
    width = len(later[0])
    numbered = all(is_integer(cell) or cell == EXIT for row in later for cell in row[:2])

    def is_edge(row: list[str]) -> bool:
        words = numbered and not any(map(is_integer, row[:2]))
        weighted = all(map(is_number, row[2:3])) or options.weights == "none"
        chances = options.layout is None and any(re.match(r"0?[.,]\d+$", end) for end in row[:2])
        return len(row) == width > 1 and weighted and not (words or chances)

    edges = [line for line in lines[bool(options.header) :] if is_edge(rows[line])]
    uneven = [line for line in lines if edges and line > edges[0] and len(rows[line]) != width]
    if uneven or not edges:
        line = (uneven or lines)[0]
        raise FastwalkError(
            f"{file.name} isn't a matrix or a list of edges, each with a source and a target: "
            f"line {line + 1} is {file.head[line][:60]!r}. {ADJACENCY}"
        )
    return edges[0]


def _bare_columns(file: TextFile, rows: dict[int, Row], start: int, options: GraphOptions) -> Row:
    """The names that the columns would have under a header."""
    width, top = len(rows[start]), next(iter(rows.values()))
    if len(top) == width and {"probability", "count", "length"} & set(map(key, top[:2])):
        return top  # a header that lacks a source or a target, and is refused for that
    if width > 2 and options.weights is None:
        sources = {row[0] for row in rows.values()}
        listed = len(sources) == len(rows) and any(row[-1] in sources for row in rows.values())
        raise Doubt(
            f"no columns are named source and target, and line {start + 1} has a third column: "
            f"{file.head[start][:60]!r}.{f' {ADJACENCY}' if listed else ''}",
            _WEIGHT_READINGS,
        )
    if options.weights in (None, "none"):
        known = ["source", "target"]
    elif width < 3:
        raise FastwalkError(f"{file.name} has no third column to take as {options.weights}.")
    else:
        # A fourth column is the length, unless it looks like KONECT's seconds since 1970.
        dated = width > 3 and re.fullmatch(r"\d{9,}", rows[start][3])
        known = ["source", "target", str(options.weights), "time" if dated else "length"]
    return [*known, *map(str, range(len(known) + 1, width + 1))][:width]


def _check_above(table: Table, rows: dict[int, Row], options: GraphOptions) -> None:
    """Check that the last of these rows is the first edge, and that those above it are none."""
    *above, (start, first) = rows.items()
    later = pl.concat([end.text()[1:] for end in table.columns[:2]])
    links = len(later) // 2  # below the first
    labels = set(later.unique())
    for line, row in above:
        numbers = all(map(is_integer, row))
        if numbers and _are_sizes(row, labels | set(first[:2]), links + 1):
            continue
        if numbers or 2 * sum(cell in labels or cell in first for cell in row) > len(row):
            raise table.error(
                line - start,
                f"{' '.join(row)[:60]!r} has another shape than the edges below. {ADJACENCY}",
                {"If it is a title, a header or a line of sizes": {"header": True}},
            )
    if options.header is False or not links:
        return
    numbered = all(map(is_integer, filter(None, chain(first, labels))))
    if all(map(is_integer, first)) and _are_sizes(first, labels, links):
        what = "the numbers of nodes and links"
    elif len(first) == 2 and labels.isdisjoint(first) and not numbered:
        what = "a header or a title, since neither name comes again"
    else:
        return
    raise table.error(
        0,
        f"{' '.join(first)[:60]!r} could be a link, or {what}.",
        {"If it is no link": {"header": True}, "If it is a link": {"header": False}},
    )


def _are_sizes(cells: list[str], labels: set[str], links: int) -> bool:
    """Whether these integers could count the nodes with these `labels`, and their links."""
    nodes, *rest = map(int, cells)
    if not rest:
        return nodes >= len(labels) or nodes == links
    # Links that go both ways may be counted once and listed twice, or the reverse.
    doubled = any(size in (links / 2, links * 2) and str(size) not in labels for size in rest)
    swapped = nodes == links > len(labels) and str(nodes) not in labels and rest == [len(labels)]
    return swapped or (nodes >= len(labels) and (links in rest or doubled))
