"""The files that networkx reads: GraphML, GML, and its edge lists with attributes.

The edges become a table with a column for each attribute, which is then read like any other.
"""

import dataclasses
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.edges import check_size
from fastwalk.graphs.files import EXIT, FileEdges, GraphOptions, nodes_among, unescape
from fastwalk.tables import (
    LINE,
    Rows,
    Table,
    TextFile,
    encode,
    lazy_table,
    read_errors,
    warn_of_lookalikes,
)
from fastwalk.text import is_integer, is_number, key

# Files with an edge a row: under a header that names the columns, or bare.

_END = "(id|node|nodeid|page|state)?"
_SOURCE = f"(source|from|src|origin){_END}|channelfrom|node1|id1"
_TARGET = f"(target|to|dst|dest|destination){_END}|channelto|node2|id2"
_PROBABILITY = "probabilit(y|ies)|prob|p|transitionprobability"
_COUNT = "counts?|n|weight|frequency|freq|clicks"
_LIKE_LENGTH = "(len|lne|reward|time|duration|dwell|seconds|cost|distance).*"
# A first row with one of these is a header, even if it lacks a column that a graph needs.
_HEADER_WORDS = {"source", "target", "probability", "count", "length"}
_BOTH_WAYS = {"directed": "false|no|0", "undirected": "true|yes|1"}  # by the column's name
_HEADER = "source,target,probability,length"
_IF_A_LOG = "If it is a click log, make a graph of it with `fastwalk fit`."


def read_named(file: TextFile, options: GraphOptions) -> FileEdges | None:
    def is_header(cells: list[str], _: Rows) -> bool:
        def has(names: str) -> bool:
            return any(re.fullmatch(names, key(cell)) for cell in cells)

        commented = re.match("[#%]( |$)", cells[0])
        if commented and not (key(cells[0]) and has(f"{_PROBABILITY}|{_COUNT}")):
            return False
        return has(_SOURCE) and has(_TARGET)

    if (place := file.find(is_header)) is None:
        return None
    table = file.table(*place)
    if _roles(table, options)[2] is None:  # With no weights, a comment would pass for an edge.
        table = without_comments(file).table(*place)
    titles = [line for line in file.head[: place[0]] if not line.startswith(("#", "%"))]
    return apply_comments(titles, read_table(table, options), file.name)


def read_table(table: Table, options: GraphOptions, listed: Sequence[str] = ()) -> FileEdges:
    """`listed` are the nodes, if the file lists them apart from its edges."""
    source, target, weight, length, weights = _roles(table, options)
    for column in table.matching(_LIKE_LENGTH) if length is None else ():
        warn(f"{table.name}: {table.columns[column]!r} isn't named length, so it is unused.")
    labels, sources, targets = _ends(table, source, target, listed)
    amounts, decimal = np.ones(len(sources)), options.decimal
    if weight is not None:
        # No probability is over a thousand, so 1.000 is 1 whatever the file's other numbers say.
        if weights == "probability" and decimal is None:
            decimal = "comma" if table.text(weight).str.contains(",").any() else "point"
        amounts = table.amounts(weight, decimal=decimal, whole=weights == "count")
    elif options.weights is None:
        for column in table.others(source, target, *table.matching(".*id|label|", _LIKE_LENGTH)):
            if is_number(table.first(column)):
                name = table.columns[column]
                warn(f"{table.name}: {name!r} is unused. For weights, add weights=count.")
    if options.weights is None and weight in table.matching("weight"):
        totals = np.bincount(sources, amounts)
        if totals.max() <= 1 + 1e-6 and ((totals > 0) & (totals < 1 - 1e-6)).any():
            raise FastwalkError(
                f"{table.name}: its weights could be probabilities or relative weights. "
                "Add the option weights=probability or weights=count."
            )
    lengths = None if length is None else table.amounts(length, decimal=options.decimal, missing=1)
    both = _undirected(table, table.others(source, target, weight, length))
    return FileEdges(labels, sources, targets, amounts, weights, lengths, undirected=both)


def _undirected(table: Table, columns: list[int]) -> Flags | None:
    """The rows that go both ways, if one of these columns says, as Gephi's Type does."""
    for column in columns:
        said = _BOTH_WAYS.get(key(table.columns[column]))
        if said or re.fullmatch("(un)?directed|mutual", key(table.first(column))):
            both = table.text(column).str.contains(f"(?i)^({said or 'undirected|mutual'})$")
            return both.fill_null(False).to_numpy()
    return None


def _roles(table: Table, options: GraphOptions) -> tuple[int, int, int | None, int | None, str]:
    """The columns of the source, target, weight and length, and what the weights are."""
    source, target, probability, length = map(
        table.find, (_SOURCE, _TARGET, _PROBABILITY, "lengths?|len")
    )
    if source is None or target is None:
        raise _no_header(table.name)
    count = table.find(_COUNT) if probability is None or options.weights == "count" else None
    weight = probability if count is None else count
    others = table.others(source, target, length)
    others = [at for at in others if "directed" not in key(table.columns[at] + table.first(at))]
    if weight is None and options.weights in ("probability", "count") and len(others) == 1:
        weight = others[0]
    if weight is not None and options.weights != "none":
        kind = options.weights or ("probability" if count is None else "count")
        return source, target, weight, length, kind
    stated = options.weights or length is not None or EXIT in table.sample(target)
    if options.weights != "none" and (stated or (others and not options.exit)):
        raise FastwalkError(
            f"{table.name} has no column named probability or count, only "
            f"{', '.join(map(repr, table.columns))}. Name one so, or make all links equally "
            "likely with the option weights=none."
        )
    return source, target, None, length, "none"


def _no_header(name: str) -> FastwalkError:
    return FastwalkError(
        f"{name} isn't a graph file: it has no header with a source and a target, like "
        f"{_HEADER}. {_IF_A_LOG}"
    )


def apply_comments(lines: list[str], edges: FileEdges, name: str) -> FileEdges:
    """SNAP's files say in a comment that they are undirected, and KONECT's start with `% sym`."""
    notes = re.sub("non-?directed", "undirected", "\n".join(lines).lower())
    denied = re.search(r"not undirected|undirected\W*(false|no)\b", notes)
    if denied or not re.search(r"\bundirected\b|^% sym\b", notes):
        return edges
    if re.search(r"\bdirected\b", notes):
        warn(f"{name}: its comments say both directed and undirected. See the option directed.")
        return edges
    return dataclasses.replace(edges, undirected=np.ones(len(edges.source), bool))


def read_bare(file: TextFile, options: GraphOptions) -> FileEdges:
    """Source, target, then a weight and a length if the options say what the weight is."""
    file = without_comments(file)
    separator, rows = file.likely_rows()
    lines = list(rows)
    typical = rows[lines[len(lines) // 2]] if lines else []
    width = len(typical)
    header = lines and {key(cell) for cell in rows[lines[0]]} & _HEADER_WORDS
    named = header and not any(header & set(rows[line]) for line in lines[1:])
    if typical[2:] == ["{}"]:  # networkx writes each edge's attributes, even if it has none
        options = dataclasses.replace(options, weights="none")
    worded = width > 2 and options.weights != "none" and not is_number(typical[2])
    ragged = len({len(rows[line]) for line in lines[len(lines) // 2 :]}) > 2
    if width < 2 or named or worded or ragged:
        raise _no_header(file.name)
    if width > 2 and options.weights is None:
        raise FastwalkError(
            f"{file.name} has no header like {_HEADER}: line {lines[0] + 1} is "
            f"{file.head[lines[0]][:60]!r}. Add one, or say what the third column holds with "
            f"the option weights=probability, weights=count or weights=none. {_IF_A_LOG}"
        )
    numbered = all(all(map(is_integer, rows[line][:2])) for line in lines[len(lines) // 2 :])

    def is_title(row: list[str]) -> bool:
        words = numbered and not any(map(is_integer, row[:2]))
        return len(row) != width or words or not all(map(is_number, row[2:3]))

    start = next((line for line in lines if not is_title(rows[line])), lines[0])
    if start > lines[0]:
        warn(f"{file.name}: skipped what stands above line {start + 1}, which isn't an edge.")
    elif not numbered and not {*rows[start]} & {cell for n in lines[1:] for cell in rows[n]}:
        warn(f"{file.name}: line {start + 1} was read as an edge. If it isn't, put # before it.")
    weights = options.weights or "none"
    if weights != "none" and width < 3:
        raise FastwalkError(f"{file.name} has no third column to take as {weights}.")
    known = ["source", "target", *([] if weights == "none" else [weights, "length"])]
    columns = [*known, *map(str, range(len(known) + 1, width + 1))][:width]
    table = file.table(start, separator, columns)
    return read_table(table, dataclasses.replace(options, weights=weights))


def without_comments(file: TextFile) -> TextFile:
    """Among the edges, `#python` is more likely a node than a comment."""
    bare = file.without_comments()
    if bare is not file:
        begun = LINE.str.contains(r"^\s*[^#%\s]").cum_max()
        odd = file.lines().filter(begun & LINE.str.contains(r'^[\s"]*[#%][^#%\s]')).collect()
        if len(odd):
            warn(
                f"{file.name}: skipped line {odd['number'][0]}, {odd['line'][0][:40]!r}, and any "
                "others that start with # or %. To keep them, add a header and a count column."
            )
    return bare


def _ends(
    table: Table, source: int, target: int, listed: Sequence[str]
) -> tuple[list[str], Ints, Ints]:
    cells = pl.Series(listed, dtype=pl.String).replace("", None).drop_nulls()
    (first, *ends), labels = encode(chain([cells], map(table.text, (source, target))))
    if not len(ends[0]):
        raise FastwalkError(f"{table.name} has a header, but no edges.")
    for codes, role in zip(ends, ("source", "target"), strict=True):
        if codes.min() < 0:
            raise table.error(int(codes.argmin()), f"the {role} is empty. The exit is {EXIT}.")
    nodes, number = nodes_among(labels, np.append(first, np.column_stack(ends)))
    sources, targets = number[ends[0]], number[ends[1]]
    if (leaves := sources == len(nodes)).any():
        raise table.error(
            int(leaves.argmax()),
            rf"{EXIT} is the exit, so no edge leaves it. Write a node of that name as \{EXIT}.",
        )
    warn_of_lookalikes(nodes, table.name)
    return nodes, sources, targets


# A dense transition matrix: a row for each state left, a column for each state reached.

MAX_STATES = 5_000  # every cell is held as text for a moment
_TOTALS = ("total", "grandtotal", "sum", "rowsum", "all")


def read_matrix(file: TextFile, options: GraphOptions) -> FileEdges | None:
    return _labelled(file, options) or _unlabelled(file, options)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _is_header(cells: list[str], below: Rows) -> bool:
    """The rows below hold numbers, and start with different names, most of them from this one."""
    names = [_folded(row[0]) for row in below]
    known = set(map(_folded, cells))
    if not below or 2 * sum(name in known for name in names) <= len(names):
        return False
    if 2 * len(set(names)) <= len(names) or len(cells) < 2:
        return False
    if cells[0] and all(map(is_number, cells)):  # rather a row of data
        return False
    numeric = [is_number(cell) for row in below for cell in row[1:20] if cell]
    return 2 * sum(numeric) > len(numeric) and (max(len(cells), len(below[0])) > 2 or not cells[0])


def _labelled(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if (place := file.find(_is_header)) is None:
        return None
    line, separator = place
    columns, *below = (row for at, row in file.rows[separator].items() if at >= line)
    if columns[0] and any(row[0] == columns[0] for row in below):
        if all(len(row) <= len(columns) for row in below):
            return None  # edges with weights, among a few nodes
        columns = ["", *columns]  # R leaves out the corner cell
    _check_size(file, len(columns) - 1)
    table = file.table(line, separator, columns, headed=True)
    reached, left = columns[1:], table.text(0).fill_null("").to_list()
    rows, spelling = set(left), {_folded(name): name for name in left}
    if not rows <= set(reached):  # the header may be in another letter case
        reached = [name if name in rows else spelling.get(_folded(name), name) for name in reached]
    for names, what in (reached, "column"), (left, "row"):
        name, times = Counter(names).most_common(1)[0]
        if times > 1 or "" in names:
            problem = f"two {what}s named {name!r}" if times > 1 else f"a {what} with no name"
            raise FastwalkError(f"{file.name}: the matrix has {problem}.")
    # A state may lack a row or a column, but one of each is rather a name misspelt.
    if (no_column := rows - set(reached)) and (no_row := set(reached) - rows - {EXIT}):
        raise table.error(
            left.index(min(no_column)),
            f"the row {min(no_column)!r} has no column, and {min(no_row)!r} has no row.",
        )
    states = list(dict.fromkeys([*left, *reached]))
    nodes, numbers = nodes_among(states)
    number = dict(zip(states, numbers.tolist(), strict=True))
    cells = _cells(table, range(1, len(columns)), options)
    row_of, column_of = np.nonzero(cells)
    source = np.array([number[name] for name in left])[row_of]
    target = np.array([number[name] for name in reached])[column_of]
    kept = source < len(nodes)
    if (target[~kept] < len(nodes)).any():
        raise table.error(left.index(EXIT), f"{EXIT} is the exit, so it can lead only to itself.")
    edges = source[kept], target[kept], cells[row_of, column_of][kept]
    return FileEdges(nodes, *edges, options.weights or "probability", from_matrix=True)


def _unlabelled(file: TextFile, options: GraphOptions) -> FileEdges | None:
    file = file.without_comments()
    separator, rows = file.likely_rows()
    numeric = {line: row for line, row in rows.items() if all(map(is_number, row))}
    if not numeric:
        return None
    start, states = min(numeric), max(map(len, numeric.values()))
    cells = [cell for row in numeric.values() for cell in row]
    if len({len(row) for row in numeric.values()}) > 2 and all(map(is_integer, cells)):
        return None  # visits, or lists of neighbours
    if len(rows.get(start - 1, [])) == states > 1 and any(map(is_number, rows[start - 1][1:])):
        start -= 1  # a first row with a cell such as n/a, which must be reported
    if states <= 4:  # So few columns are edges, unless they can't be nodes' numbers or are 0 and 1.
        fractions = not all(is_integer(cell) for row in numeric.values() for cell in row[:2])
        flags = states > 2 and len(numeric) == states and set(cells) <= {"0", "1"}
        if not (fractions or flags):
            return None
    _check_size(file, states)
    table = file.table(start, separator, [str(n + 1) for n in range(states)])
    if (height := len(table.values(0))) != states:
        raise FastwalkError(
            f"{file.name} has no header, and isn't a square matrix: it has {height:,} rows "
            f"of {states:,} numbers. Name the columns source, target and probability if it "
            "lists edges."
        )
    matrix = _cells(table, range(states), options)
    source, target = np.nonzero(matrix)
    weight = matrix[source, target]
    header = [unescape(name) for name in rows.get(start - 1, [])]
    labels = header if len(header) == states else [str(state) for state in range(states)]
    return FileEdges(
        labels, source, target, weight, options.weights or "probability", from_matrix=True
    )


def _check_size(file: TextFile, states: int) -> None:
    if states > MAX_STATES:
        raise FastwalkError(
            f"{file.name} is a matrix of more than the limit of {MAX_STATES:,} states. "
            "Save it as a table of edges, or as Matrix Market."
        )


def _cells(table: Table, columns: range, options: GraphOptions) -> Floats:
    whole, last = options.weights == "count", table.columns[-1]
    cells = table.amounts(*columns, decimal=options.decimal, missing=0, whole=whole)
    matrix = cells.reshape(len(columns), -1).T
    if key(last) in _TOTALS and np.allclose(matrix[:, :-1].sum(axis=1), matrix[:, -1], 1e-2):
        raise FastwalkError(f"{table.name}: {last!r} is a column of totals. Delete it.")
    if options.weights is None and (sums := matrix.sum(axis=1)).max() > 1.01:
        fault = f"this row sums to {sums.max():.10g}, so these aren't probabilities."
        turned = np.allclose(matrix.sum(axis=0), 1, atol=1e-3)
        advice = "Transpose the matrix." if turned else "For counts, add the option weights=count."
        raise table.error(int(sums.argmax()), f"{fault} {advice}")
    return matrix


# Matrix Market files. Nodes are numbered from 1, as the file numbers them.

_WEIGHTS = {"pattern": "none", "integer": "count", "real": "probability", "double": "probability"}


def read_market(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if not any(line.lower().lstrip("% ").startswith("matrixmarket") for line in file.head):
        if file.name.lower().removesuffix(".gz").endswith(".mtx"):
            raise FastwalkError(f"{file.name} doesn't start with a %%MatrixMarket line.")
        return None
    from scipy import sparse
    from scipy.io import mminfo, mmread

    # SciPy wants the banner just so, and would read 0,5 as 0 and stop at a stray letter.
    line = LINE.str.strip_chars().str.replace(r"(?i)^%*\s*MatrixMarket", "%%MatrixMarket")
    file = file.rewritten(line.str.replace(r"(\d),(\d+(?:[eE][-+]?\d+)?)$", "$1.$2"))
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    sound = LINE.str.contains(rf"^(?:%.*|(?:\d+\s+\d+\s+)?{number}|\d+\s+\d+|)$")
    odd = file.lines().filter(~sound).head(1).collect()
    if len(odd):
        raise FastwalkError(
            f"{file.name}, line {odd['number'][0]}: {odd['line'][0][:60]!r} isn't an entry of a "
            "real Matrix Market matrix."
        )
    data = file.data.lstrip()
    try:
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(data))
        if rows != columns or field not in _WEIGHTS:
            raise ValueError(f"it must be square and real, not {rows} × {columns} and {field}")
        check_size(rows, entries)
        matrix = sparse.coo_array(mmread(io.BytesIO(data)), dtype=np.float64)
    except (ValueError, OverflowError) as error:
        raise FastwalkError(f"{file.name}: {str(error).rstrip('.')}.") from None
    if not ((matrix.data >= 0) & np.isfinite(matrix.data)).all():
        raise FastwalkError(f"{file.name} has an entry that is negative or not finite.")
    matrix.eliminate_zeros()
    weights = options.weights or _WEIGHTS[field]
    if options.weights is None and weights == "probability" and matrix.sum(axis=1).max() > 1.01:
        raise FastwalkError(
            f"{file.name}: row {matrix.sum(axis=1).argmax() + 1} sums to more than 1, so these "
            "aren't probabilities. If they are relative weights, add the option weights=count."
        )
    labels = [str(node + 1) for node in range(rows)]
    edges = matrix.row, matrix.col, matrix.data
    return FileEdges(labels, *edges, weights, from_matrix=weights != "none")


_FORMS = re.compile(r"(?P<graphml><graphml)|(?P<gml>^graph\s*\[)|(?P<edges>^\S+\s+\S+\s+\{')", re.M)
_UNUSED = ("id", "key", "label")  # attributes that only name an edge


def read_network(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if not (form := _FORMS.search("\n".join(file.head))):
        return None
    import networkx as nx

    with read_errors(file.name, Exception):  # its parsers have many kinds of error
        if form["edges"]:  # Left to itself, networkx would cut a line at the # in a label.
            lines = without_comments(file).data.decode().split("\n")
            network = nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)
        else:
            text = file.data.decode().lstrip()
            network = nx.parse_gml(text, label=None) if form["gml"] else nx.parse_graphml(text)
        labels = {node: str(x).strip() for node, x in network.nodes(data="label") if x is not None}
        if len(set(labels.values())) < len(network):
            labels = {node: str(node).strip() for node in network}
        rows = [
            {key: x for key, x in edge.items() if key not in _UNUSED and np.isscalar(x)}
            | {"source": labels[source], "target": labels[target]}
            for source, target, edge in network.edges(data=True)
        ]
        frame = pl.LazyFrame(rows, infer_schema_length=None).fill_null(1)
    if not rows:
        raise FastwalkError(f"{file.name} has no edges.")
    edges = read_table(lazy_table(file.name, frame), options, list(labels.values()))
    return dataclasses.replace(edges, undirected=np.full(len(rows), not network.is_directed()))
