"""A dense transition matrix: a row for each state left, a column for each state reached."""

import unicodedata
from collections import Counter

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs.files.building import EXIT, FileEdges, GraphOptions, nodes_among, unescape
from fastwalk.tables.cells import is_integer, is_number, key
from fastwalk.tables.table import Table
from fastwalk.tables.textfile import Rows, TextFile

MAX_STATES = 5_000  # every cell is held as text for a moment
_TOTALS = ("total", "grandtotal", "sum", "rowsum", "all")


def read(file: TextFile, options: GraphOptions) -> FileEdges | None:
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
