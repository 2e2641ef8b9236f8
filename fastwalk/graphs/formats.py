"""The other formats of graph files: networks, whose edges are read as a table, and matrices.

Each reader returns None if the file isn't in its format.
"""

import dataclasses
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from fastwalk.arrays import Floats
from fastwalk.doubts import Doubt
from fastwalk.errors import FastwalkError
from fastwalk.graphs.edge_lists import ADJACENCY, EXIT, from_table, nodes_among, without_comments
from fastwalk.graphs.edges import check_size
from fastwalk.graphs.weights import FileEdges, GraphOptions
from fastwalk.tables import LINE, Column, Row, Table, TextFile, lazy_table, read_errors, split
from fastwalk.text import counts_up, is_integer, is_number

MAX_STATES = 5_000  # of a dense matrix, whose every cell is held as text for a moment


def network(file: TextFile, options: GraphOptions) -> FileEdges | None:
    """Pajek's format, or one that networkx parses: GraphML, GML or an edge list with attributes."""
    head = "\n".join(file.head)
    if re.search(r"(?im)^\s*\*vertices\s+\d", head):
        return _pajek(file, options)
    graphml, gml = "<graphml" in head, re.search(r"(?m)^\s*graph\s*\[", head)
    attributes = b"{'" in file.data and re.search(rb"(?m)^\S+\s+\S+\s+\{'", file.data)
    if not (graphml or gml or attributes):
        return None
    import networkx as nx

    text = (file if graphml or gml else without_comments(file, options)).data.decode().lstrip()
    defaults = _graphml_defaults(text, file.name) if graphml else {}
    with read_errors(file.name, Exception):  # its parsers have many kinds of error
        if graphml or gml:
            parsed = nx.parse_graphml(text) if graphml else nx.parse_gml(text, label=None)
        else:  # Left to itself, networkx would cut a line at the # in a label.
            parsed = nx.parse_edgelist(text.split("\n"), None, create_using=nx.MultiDiGraph)
    return _from_network(file.name, parsed, defaults, options)


def _from_network(name: str, parsed: Any, defaults: Any, options: GraphOptions) -> FileEdges:
    """The edges of a networkx graph, each of whose attributes is read as a column.

    A node goes by its label if every node has a different one, and otherwise by its id.
    """
    if not parsed.number_of_edges():
        raise FastwalkError(f"{name} has no edges.")
    labels = parsed.nodes(data="label")
    names = {node: str(label).strip() for node, label in labels if label is not None}
    if len(set(names.values()) - {""}) < len(parsed):
        names = {node: str(node).strip() for node in parsed}
    rows = []
    for source, target, own in parsed.edges(data=True):
        row = {**defaults, "undirected": not parsed.is_directed()}
        row |= {column: value for column, value in own.items() if np.isscalar(value)}
        if row["undirected"] and names[source] == EXIT:
            source, target = target, source
        rows.append(row | {"source": names[source], "target": names[target]})
    with read_errors(name):
        frame = pl.DataFrame(rows, infer_schema_length=None)
    frame = frame.with_columns(pl.exclude("undirected").fill_null(1))
    return from_table(lazy_table(name, frame.lazy()), options, list(names.values()))


def _graphml_defaults(text: str, name: str) -> dict[str, Any]:
    """The edges' default attributes. networkx leaves those out, as it does any further graph."""
    with read_errors(name, ElementTree.ParseError):
        root = ElementTree.fromstring(text)
    outer, graphs = len(root.findall("{*}graph")), len(root.findall(".//{*}graph"))
    if graphs > 1:
        found = f"{outer} graphs" if outer > 1 else "a graph nested in another"
        raise FastwalkError(f"{name} holds {found}. Save one flat graph in each file.")
    defaults = {}
    for attribute in root.findall("{*}key"):
        default = (attribute.findtext("{*}default") or "").strip()
        if default and attribute.get("for", "all") in ("edge", "all"):
            defaults[attribute.get("attr.name", "")] = default
    return defaults


def _pajek(file: TextFile, options: GraphOptions) -> FileEdges:
    """Read Pajek's format, which networkx gets wrong if it has lists, or both arcs and edges."""
    import networkx as nx

    parsed, section, vertices, matrix_row = nx.MultiDiGraph(), "", 0, 0
    for number, line in enumerate(file.data.decode().split("\n"), 1):
        cells = split(line, " ")
        if not cells or re.match(r"(?i)[#%]|\*network$", cells[0]):
            continue
        try:
            if cells[0].lower() == "*vertices" and not vertices:
                section, vertices = "vertices", int(cells[1])
                check_size(vertices, 0)
                parsed.add_nodes_from(range(1, vertices + 1))
            elif re.fullmatch(r"(?i)\*((arcs|edges)(list)?|matrix)", cells[0]):
                section, matrix_row = cells[0][1:].lower(), 0
            elif section == "vertices":
                parsed.nodes[int(cells[0])]["label"] = cells[1] if len(cells) > 1 else None
            elif section:
                matrix_row += 1
                source = matrix_row if section == "matrix" else int(cells[0])
                for target, weight in _pajek_links(section, cells, vertices):
                    parsed.add_edge(source, target, weight=weight, undirected="edges" in section)
                if len(parsed) > vertices:
                    raise KeyError(line)
        except (ValueError, LookupError) as error:
            limit = f" {error}" if isinstance(error, FastwalkError) else ""
            raise FastwalkError(
                f"{file.name}, line {number}: {line[:60]!r} isn't a vertex or a link of one Pajek "
                f"network of {vertices:,} vertices.{limit}"
            ) from None
    if options.weights is None and {w for *_, w in parsed.edges(data="weight")} <= {"1", "1.0"}:
        options = dataclasses.replace(options, weights="none")
    return _from_network(file.name, parsed, {}, options)


def _pajek_links(section: str, cells: Row, vertices: int) -> list[tuple[int, str]]:
    """The target and weight of each link on one line of a section."""
    if section == "matrix":
        return [link for link in zip(range(1, vertices + 1), cells, strict=True) if float(link[1])]
    if section.endswith("list"):
        return [(int(target), "1") for target in cells[1:]]
    # The weight may be left out before attributes such as `c Blue`, which come in pairs.
    weighted = len(cells) > 2 and (is_number(cells[2]) or len(cells) % 2)
    return [(int(cells[1]), cells[2] if weighted else "1")]


def matrix_market(file: TextFile, options: GraphOptions) -> FileEdges | None:
    """Matrix Market, whose nodes are numbered from 1."""
    banner = r"(?i)^[%\s]*MatrixMarket\s+matrix\s+(\S+)\s+(\S+)"
    if not (found := next(filter(None, (re.match(banner, line) for line in file.head)), None)):
        if file.name.lower().removesuffix(".gz").endswith(".mtx"):
            raise FastwalkError(f"{file.name} doesn't start with a %%MatrixMarket line.")
        return None
    from scipy import sparse
    from scipy.io import mminfo, mmread

    field = found[2].lower().removeprefix("unsigned-").replace("double", "real")
    kinds = {"pattern": "none", "integer": "count", "real": "probability"}
    if field not in kinds:
        raise FastwalkError(f"{file.name}: the matrix must be real, not {field}.")
    weights = options.weights or kinds[field]
    # SciPy reads a number only as far as it fits the field: 1e2 or 1.9 as the integer 1, and 0,5
    # as 0. So every field is read as real, and every line is checked first.
    read_as = "pattern" if field == "pattern" else "real"
    line = LINE.str.strip_chars().str.replace(banner, f"%%MatrixMarket matrix $1 {read_as}")
    if field == "real":
        line = line.str.replace(r"(\d),(\d+(?:[eE][-+]?\d+)?)$", "$1.$2")
    file = file.rewritten(line)
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    entry = rf"\d+\s+\d+\s+{number}" if found[1].lower() == "coordinate" else number
    entry = r"\d+\s+\d+" if field == "pattern" else entry
    lines = file.lines().filter(~LINE.str.contains("^(%|$)"))
    sizes = lines.head(1).filter(~LINE.str.contains(r"^\d+(\s+\d+){1,2}$"))
    entries = lines.slice(1).filter(~LINE.str.contains(f"^{entry}$")).head(1)
    odd = pl.concat([sizes, entries]).collect()
    if len(odd):
        raise FastwalkError(
            f"{file.name}, line {odd['number'][0]}: {odd['line'][0][:60]!r} doesn't belong in a "
            f"Matrix Market file whose entries are {field}."
        )
    data = file.data.lstrip()
    try:
        rows, columns, count, _, _, symmetry = mminfo(io.BytesIO(data))
        if rows != columns:
            raise ValueError(f"the matrix must be square, not {rows} × {columns}")
        check_size(rows, count)
        matrix = sparse.coo_array(mmread(io.BytesIO(data)), dtype=np.float64)
        if not ((matrix.data >= 0) & np.isfinite(matrix.data)).all():
            raise ValueError("an entry is negative or not finite")
        if symmetry != "general" and matrix.tocsr().nnz < matrix.nnz:
            raise ValueError("a symmetric matrix lists each pair once. Make its banner general")
    except (ValueError, OverflowError) as error:
        raise FastwalkError(f"{file.name}: {str(error).rstrip('.')}.") from None
    matrix.eliminate_zeros()
    labels = [str(node + 1) for node in range(rows)]
    return FileEdges.of_matrix(labels, matrix.row, matrix.col, matrix.data, weights)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names_at(cells: Row, below: list[Row]) -> int | None:
    """If these cells head a matrix, where its rows are named: first, or in the first text.

    The rows below must hold numbers, and at that position different names, most from these cells.
    """
    if not below or len(cells) < 2 or all(map(is_number, cells)):
        return None
    known, wide = set(map(_folded, cells)), max(len(cells), len(below[0])) > 2 or not cells[0]
    words = [at for at, cell in enumerate(below[0]) if cell and not is_number(cell)]
    for at in 0, *words[:1]:
        names = [_folded(row[min(at, len(row) - 1)]) for row in below]
        if wide and 2 * min(len(set(names)), sum(name in known for name in names)) > len(names):
            others = [cell for row in below for cell in (row[:at] + row[at + 1 :])[:19] if cell]
            if 2 * sum(map(is_number, others)) > len(others):
                return at
    return None


def labelled_matrix(file: TextFile, options: GraphOptions) -> FileEdges | None:
    """A dense matrix with a named row for each state left, and a column for each reached."""
    if options.layout == "edges":
        return None
    if b"# " in file.data or b"% " in file.data:
        file = file.rewritten(LINE.str.replace(r"^[#%]+ .*", ""))
    place = file.find(lambda row, below: _names_at(row, below) is not None)
    if place is None:
        return None
    line, separator = place
    columns, *below = (row for at, row in file.rows[separator].items() if at >= line)
    position = _names_at(columns, below) or 0
    if not position and columns[0] and any(row[0] == columns[0] for row in below):
        if all(len(row) <= len(columns) for row in below):
            return None  # edges with weights, among a few nodes
        columns = ["", *columns]  # R leaves out the corner cell
    _check_states(file, len(columns) - 1)
    table = file.table(line, separator, columns)
    names_at = Column(table, position)
    left = names_at.text().fill_null("").to_list()
    rows, spelling = set(left), {_folded(name): name for name in left}
    numbers_at = [  # Any other column holds remarks.
        at
        for at in table.others(names_at)
        if _folded(at.name) in spelling or at.share(r"\d") or not at.first
    ]
    reached = [columns[at.position] for at in numbers_at]
    if not rows <= set(reached):  # the header may be in another letter case
        reached = [name if name in rows else spelling.get(_folded(name), name) for name in reached]
    for names, what in (reached, "column"), (left, "row"):
        name, times = Counter(names).most_common(1)[0]
        if times > 1 or "" in names:
            problem = f"two {what}s named {name!r}" if times > 1 else f"a {what} with no name"
            raise FastwalkError(f"{file.name}: the matrix has {problem}. {ADJACENCY}")
    # A state may lack a row or a column, but one of each is rather a name misspelt.
    no_column, no_row = rows - set(reached), set(reached) - rows - {EXIT}
    if no_column and no_row:
        row, column = min(no_column), min(no_row)
        cause = f"the row {row!r} has no column, and {column!r} has no row."
        raise table.error(left.index(row), cause)
    states = list(dict.fromkeys([*left, *reached]))
    nodes, numbers = nodes_among(states)
    number = dict(zip(states, numbers.tolist(), strict=True))
    cells = _cells(table, numbers_at, options)
    row_of, column_of = np.nonzero(cells)
    source = np.array([number[name] for name in left])[row_of]
    target = np.array([number[name] for name in reached])[column_of]
    kept = source < len(nodes)
    if (target[~kept] < len(nodes)).any():
        raise table.error(left.index(EXIT), f"{EXIT} is the exit, so it can lead only to itself.")
    edges = FileEdges.of_matrix(nodes, source, target, cells[row_of, column_of], options.weights)
    return edges.take(kept)


def unlabelled_matrix(file: TextFile, options: GraphOptions) -> FileEdges | None:
    """A square of numbers, perhaps under a row of names or a line with its size."""
    separator, rows = file.likely_rows()
    numeric = {line: row for line, row in rows.items() if all(map(is_number, row))}
    if not numeric or options.layout == "edges":
        return None
    states, top = max(map(len, numeric.values())), numeric[min(numeric)]
    if len(numeric) > 1 and len(top) < states and set(top) == {str(states)}:
        del numeric[min(numeric)]
    if options.layout is None and not _is_matrix(file, separator, numeric):
        return None
    start = min(numeric)
    above = rows.get(start - 1, [])
    if len(above) == states > 1 and 0 < sum(map(is_number, above)) < states:
        start, above = start - 1, []  # a first row with a cell such as n/a, which must be reported
    _check_states(file, states)
    table = file.body(start, separator, [str(n + 1) for n in range(states)])
    height = len(table.columns[0].values())
    if len(top) == states == height - 1 and counts_up(top):  # The columns are named by number.
        above, height = top, states
        table = table.where(np.arange(states + 1) > 0)
    if height != states:
        raise FastwalkError(
            f"{file.name} isn't a square matrix: it has {height:,} rows of {states:,} numbers. "
            f"If it lists edges, add the option layout=edges. {ADJACENCY}"
        )
    matrix = _cells(table, table.columns, options)
    names = above if len(above) == states > 1 else [str(state) for state in range(states)]
    source, target = np.nonzero(matrix)
    return FileEdges.of_matrix(names, source, target, matrix[source, target], options.weights)


def _is_matrix(file: TextFile, separator: str, rows: dict[int, list[str]]) -> bool:
    """Whether these rows of numbers are a matrix, and not edges or an adjacency list."""
    ends = {word for row in rows.values() for word in " ".join(row[:2]).split()}
    if not all(map(is_integer, ends)):
        return True  # Fractions aren't nodes' numbers.
    cells = {cell for row in rows.values() for cell in row}
    widths = {len(row) for row in rows.values()}
    states = max(widths)
    padded = separator != " " and len({file.head[line].count(separator) for line in rows}) == 1
    if len(widths) > 1 and not padded and all(map(is_integer, cells)):
        return False
    if states > 4 or not len(rows) == states > 2:
        return states > 4
    if cells <= {"0", "1"}:
        return True
    if max(map(int, ends)) <= len(ends) and all(row[2:3] != ["0"] for row in rows.values()):
        return False  # The nodes are numbered in sequence, and no weight is 0.
    raise Doubt(
        f"its {states} rows of {states} numbers could be a matrix, or edges with weights.",
        {"If it is a matrix": {"layout": "matrix"}, "If it lists edges": {"layout": "edges"}},
    )


def _check_states(file: TextFile, states: int) -> None:
    if states > MAX_STATES:
        raise FastwalkError(
            f"{file.name} is a matrix of more than the limit of {MAX_STATES:,} states. "
            "Save it as a table of edges, or as Matrix Market."
        )


def _cells(table: Table, columns: Sequence[Column], options: GraphOptions) -> Floats:
    """A matrix's numbers, with 0 for an empty cell."""
    whole, last = options.weights == "count", columns[-1]
    cells = table.numbers(*columns, decimal=options.decimal, missing=0, whole=whole)
    matrix = cells.reshape(len(columns), -1).T
    named_total = last.is_named("(grand)?total|(row)?sum|all")
    if named_total and np.allclose(matrix[:, :-1].sum(axis=1), matrix[:, -1], 1e-2):
        raise FastwalkError(f"{table.name}: {last} is a column of totals. Delete it.")
    return matrix
