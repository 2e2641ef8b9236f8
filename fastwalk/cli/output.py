"""Printing results as a table, CSV or JSON. Users' text stays text in each."""

import codecs
import csv
import functools
import io
import itertools
import json
import math
import numbers
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

Row = Mapping[str, Any]

# What stands for our own signs on a terminal that lacks them.
_IN_ASCII = dict(zip("±×≈≤≥…·─−–", ("+-", "x", "~", "<=", ">=", "...", *"*---"), strict=True))


def tolerate_any_terminal() -> None:
    """Have the standard streams spell out any character that their encoding lacks."""

    def spell_out(error: Any) -> tuple[str, int]:
        lacking = error.object[error.start : error.end]
        return "".join(_IN_ASCII.get(c) or ascii(c)[1:-1] for c in lacking), error.end

    codecs.register_error("fastwalk", spell_out)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="fastwalk")


def prepare_output(format_: str) -> str:
    """Make output for programs UTF-8 and buffered, whatever the environment says."""
    if format_ != "table" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors, write_through=False)
    return format_


def print_rows(
    rows: Iterable[Row],
    format_: str = "table",
    *,
    columns: Sequence[str] | None = None,
    title: str | None = None,
    decimals: int | None = None,
    right: Collection[str] = (),
) -> None:
    """Print rows with the keys `columns`, or the first row's. Only a table has a title or rounds.

    Numbers are set to the right, and so is the text of the columns in `right`. For a DataFrame,
    pass `frame.to_dict("records")`. CSV and JSON are printed as the rows come, and in CSV a tuple
    is a list in JSON.
    """
    rows = iter(rows)
    first = list(itertools.islice(rows, 1))
    names = list(columns or (first[0] if first else ()))
    rows = itertools.chain(first, rows)
    if format_ == "json":
        template = ", ".join(json.dumps(name).replace("%", "%%") + ": %s" for name in names)
        lines = (template % cells for cells in _spelt(rows, names, _json_cell))
        sys.stdout.write("[")
        sys.stdout.writelines(f"{',' if i else ''}\n{{{line}}}" for i, line in enumerate(lines))
        sys.stdout.write("\n]\n")
    elif format_ == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, names))
        writer.writerows(_spelt(rows, names, _csv_cell))
    else:
        cells = [[_plain(row.get(name)) for name in names] for row in rows]
        _print_table(names, cells, title, decimals, right)


def print_json(document: Any, *, compact: bool = False) -> None:
    """Print strict JSON, in which a number that isn't finite is null."""
    click.echo(json.dumps(_plain(document), indent=None if compact else 2, allow_nan=False))


def print_text(text: str, *, err: bool = False) -> None:
    """Print a line that may hold a user's text."""
    click.echo(printable(text), sys.stderr if err else sys.stdout)


def print_notes(lines: Iterable[str], format_: str) -> None:
    """Print words that go with a result: beside a table, and apart from output for programs."""
    for line in lines:
        print_text(line, err=format_ != "table")


def print_wrapped(paragraphs: Iterable[str], *, err: bool = False) -> None:
    """Print each in lines of up to 100 characters, with no label or policy's name cut in two."""
    for paragraph in paragraphs:
        for line in textwrap.wrap(paragraph, 100, break_long_words=False, break_on_hyphens=False):
            print_text(line, err=err)


def printable(text: str) -> str:
    """`text` with its control codes spelled out, so that a terminal obeys none of them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spell(value: Any, decimals: int | None = None) -> str:
    """A value as a table shows it: six significant digits, and a dash for what is missing."""
    value = _plain(value)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and decimals is not None:
        return f"{value:,.{decimals}f}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _plain(value: Any) -> Any:
    """`value` in Python's own types, with None for a number that isn't finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _spelt(rows: Iterator[Row], names: list[str], spell: Callable[[Any], Any]) -> Iterator[Any]:
    """Yield each row's cells. A trace has millions, so they are spelt by stretches of a column."""
    remembering = functools.lru_cache(1 << 16)(spell)  # Labels and walks often recur.
    while stretch := list(itertools.islice(rows, 1_000)):
        columns = []
        for name in names:
            values: list[Any] = [row.get(name) for row in stretch]
            kinds = set(map(type, values))
            if kinds <= {int, float} and math.isfinite(sum(values)):
                columns.append(map(repr, values))
            else:
                columns.append(map(remembering if kinds <= {str, tuple} else spell, values))
        yield from zip(*columns, strict=True)


def _json_cell(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _csv_cell(value: Any) -> Any:
    return _json_cell(value) if isinstance(value, tuple) else spreadsheet_safe(_plain(value))


def spreadsheet_safe(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def _print_table(
    names: list[str],
    cells: list[list[Any]],
    title: str | None,
    decimals: int | None,
    right: Collection[str],
) -> None:
    """However narrow the terminal, no figure or label is cut short."""
    columns = []
    for place, name in enumerate(names):
        texts = [printable(name), *(spell(line[place], decimals) for line in cells)]
        texts = [_as_shown(text) for text in texts]
        widest = max(map(_width, texts))
        numeric = name in right or any(isinstance(line[place], numbers.Real) for line in cells)
        pad = str.rjust if numeric else str.ljust
        columns.append([pad(text, widest + len(text) - _width(text)) for text in texts])
    if title:
        print_text(title)
    if columns:
        header, *lines = map("  ".join, zip(*columns, strict=True))
        lines = [click.style(header, bold=True), "─" * _width(header), *lines]
        click.echo("\n".join(lines), sys.stdout)


def _as_shown(text: str) -> str:
    """`text` as standard output will spell it, so that columns line up there."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, getattr(sys.stdout, "errors", None) or "strict").decode(encoding)


def _width(text: str) -> int:
    """The cells that `text` takes on a terminal: two for an ideograph, none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)
