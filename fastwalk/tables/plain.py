"""The two simplest files: a table of numbers, and a list of labels."""

import re

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.files import FilePath
from fastwalk.tables.cells import is_integer, is_number, key

_NOT_A_NUMBER = re.compile(r"(?i)nan|n/?a|null|-?inf(inity)?|#\S+[!?]|#n/a")
_LABELS = "nodes?|pages?|playable|label"


def read_numbers(path: FilePath, *, decimal: str | None = None) -> tuple[list[str] | None, Floats]:
    """A table's column names, or None if it has no header, and its numbers as [row, column].

    A first column with no name is a DataFrame's index, and is left out.
    """
    from fastwalk.tables.opening import load
    from fastwalk.tables.textfile import TextFile

    if decimal not in (None, "point", "comma"):
        raise unknown("decimal mark", str(decimal), ["point", "comma"])
    if not isinstance(file := load(path), TextFile):
        raise FastwalkError(f"{path} is JSON or Parquet. Save its numbers as CSV.")
    separator, rows = file.likely_rows()
    numeric = _data_lines(rows)
    if not numeric:
        raise FastwalkError(f"{path} has no row of numbers.")
    start, width = numeric[0], max(len(rows[line]) for line in numeric)
    above = [line for line in rows if line < start]
    header = rows[above[-1]] if above else []
    if separator == "," and width == 2 and all(map(is_integer, rows[start])):
        # One column of decimal commas looks like two columns of integers.
        fractions = [rows[line][1] for line in numeric if len(rows[line]) == 2]
        padded = any(len(cell) > 1 and cell.startswith("0") for cell in fractions)
        ragged = len(fractions) < len(numeric)
        if decimal == "comma" or (len(header) < 2 and (padded or ragged)):
            separator, width = ";", 1
        elif decimal is None and len(header) == 1 and all(map(is_integer, fractions)):
            raise FastwalkError(
                f"{path}, line {start + 1}: this could be two numbers, or one with a decimal "
                "comma. Name both columns, or use decimal points."
            )
    if len(header) == width:
        table = file.table(above[-1], separator)
    elif len(header) > 1 and above[-1] == start - 1 and separator != " ":
        raise FastwalkError(
            f"{path}, line {start}: {len(header)} column names stand over {width} columns."
        )
    else:
        header = []
        table = file.table(start, separator, [str(n + 1) for n in range(width)])
    columns = range(1 if header and not header[0] else 0, width)
    numbers = table.numbers(*columns, decimal=decimal).reshape(len(columns), -1)
    names = [header[column] for column in columns] if header else None
    return names, np.array(numbers.T, order="C")


def _data_lines(rows: dict[int, list[str]]) -> list[int]:
    """A row with a cell such as n/a is still data: it must be reported, not taken for a header."""
    lines = [
        line
        for line, row in rows.items()
        if any(is_number(cell) or _NOT_A_NUMBER.fullmatch(cell) for cell in row)
        and not row[0].startswith("# ")
    ]
    if len(lines) < 2:
        return lines
    # Columns named by number: 0, 1, 2 above fractions, or beside a DataFrame's index.
    first, below = rows[lines[0]], [rows[line] for line in lines[1:]]
    counted = any(first == [str(n + base) for n in range(len(first))] for base in (0, 1))
    fractions = not all(is_integer(cell) for row in below for cell in row)
    indexed = not first[0] and all(row[0] == str(n) for n, row in enumerate(below))
    return lines[1:] if indexed or (counted and fractions and len(first) > 2) else lines


def read_labels(path: FilePath) -> list[str]:
    """The labels in a file of one a line, or in a table's column named node or page."""
    from fastwalk.tables.opening import load
    from fastwalk.tables.textfile import TextFile

    found = load(path)
    if isinstance(found, TextFile):
        del found.rows[" "]  # A label such as "home page" is no header of two columns.
        place = found.find(lambda cells, _: len(cells) > 1 and any(map(_is_header, cells)))
        found = found.table(*place) if place else found
    if isinstance(found, TextFile):
        labels = _below_header(found.data.decode(), path)
    else:
        # A table that we printed has a quote before what a spreadsheet would run as a formula.
        columns = [found.text(column) for column in found.matching(_LABELS)[:1]]
        labels = [re.sub(r"^'(?=[-=+@])", "", cell) for each in columns for cell in each if cell]
    if not labels:
        raise FastwalkError(f"{path} has no labels. Write one on each line.")
    return labels


def _is_header(cell: str) -> bool:
    return re.fullmatch(_LABELS, key(cell)) is not None


def _below_header(text: str, path: FilePath) -> list[str]:
    """A header comes first, or after a title and an empty line."""
    labels = _lines(text)
    title, *rest = re.split(r'\n[ \t,;"]*\n', "\n".join(text.split("\n", 9)[:9]), maxsplit=1)
    for at in (0, len(_lines(title))) if rest else (0,):
        if at + 1 < len(labels) and _is_header(labels[at]):
            warn(
                f"{path}: took {labels[at]!r} as a header, and read what is below it. "
                "If it is a label, add a first line that says node."
            )
            return labels[at + 1 :]
    return labels


def _lines(text: str) -> list[str]:
    """Without empty lines, comments, quotes and a spreadsheet's empty columns."""
    lines = [line.strip() for line in text.split("\n")]
    lines = [line for line in lines if line.strip(' \t,;"') and not re.match("# |sep=.$", line)]
    for mark in ",;":
        while lines and all(line.endswith(mark) for line in lines):
            lines = [line[:-1].rstrip() for line in lines]
    return [
        line[1:-1].replace('""', '"') if len(line) > 2 and line[0] == line[-1] == '"' else line
        for line in lines
    ]
