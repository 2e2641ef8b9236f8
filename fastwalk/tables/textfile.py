"""Finding the table in a text file: its separator, its quoting, and the lines above it."""

import csv
import dataclasses
import functools
import io
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from fastwalk.errors import FastwalkError
from fastwalk.tables.cells import is_number
from fastwalk.tables.table import Table, lazy_table

Rows: TypeAlias = list[list[str]]

LINE = pl.col("line")
_SEPARATORS = ("\t", ";", ",", "|", " ")  # a comma comes late, as it is also found inside cells
_HEAD_LINES, _HEAD_BYTES, _TITLE_LINES = 200, 2**24, 60
_MOST_CELLS = 20_000  # of a line that are looked at; no table is wider


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, without those that are empty at its end."""
    line = line.removeprefix("\ufeff")  # where files were joined
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell too long for that module
        cells = line.split(separator)
    cells = [cell.strip() for cell in cells[:_MOST_CELLS]]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclasses.dataclass(frozen=True, eq=False)
class TextFile:
    """The lines of a file. Rewriting them keeps their number, so errors can name a line."""

    name: str
    data: bytes  # UTF-8
    separator: str | None = None  # the user's, to try first

    @functools.cached_property
    def head(self) -> list[str]:
        """The first lines, from which the form of the whole is judged."""
        lines = self.data[:_HEAD_BYTES].split(b"\n", _HEAD_LINES)[:_HEAD_LINES]
        return [line.decode(errors="ignore") for line in lines]

    @functools.cached_property
    def rows(self) -> dict[str, dict[int, list[str]]]:
        """For each separator to try, the cells of the head's lines that have any, by index."""
        usable = re.fullmatch(r'[^>"\n\r\x80-\U0010ffff]', self.separator or "")
        return {
            mark: {at: row for at, line in enumerate(self.head) if (row := split(line, mark))}
            for mark in (*(usable[0] if usable else ""), *_SEPARATORS)
        }

    def lines(self) -> pl.LazyFrame:
        return pl.scan_lines(self.data).with_row_index("number", 1)

    def rewritten(self, line: pl.Expr) -> "TextFile":
        out = io.BytesIO()
        self.lines().select(line).sink_csv(out, include_header=False, quote_style="never")
        return TextFile(self.name, out.getvalue(), self.separator)

    def without_comments(self) -> "TextFile":
        """With each line that starts with # or % left empty."""
        if b"#" not in self.data and b"%" not in self.data:
            return self
        return self.rewritten(LINE.str.replace(r"^[\s\x22]*[#%].*", ""))

    def find(self, is_header: Callable[[list[str], Rows], object]) -> tuple[int, str] | None:
        """The index and separator of the first line whose cells, given the rows below, pass."""
        for line in sorted(set().union(*self.rows.values()))[:_TITLE_LINES]:
            for mark, rows in self.rows.items():
                if line in rows and is_header(rows[line], [rows[n] for n in rows if n > line]):
                    return line, mark
        return None

    def likely_rows(self) -> tuple[str, dict[int, list[str]]]:
        """For a file with no known header: the first separator to cut most lines, and its rows."""
        for mark, rows in self.rows.items():
            cut = [len(row) > 1 for row in rows.values()]
            if cut and (2 * sum(cut) > len(cut) or cut[-1]):
                return mark, rows
        # One column, perhaps with the empty ones that a spreadsheet adds.
        mark = next((mark for mark in ",;" if self.data.rstrip().endswith(mark.encode())), "\t")
        return mark, self.rows[mark]

    def table(
        self,
        line: int,
        separator: str,
        columns: Sequence[str] = (),
        quoted: bool = True,
        headed: bool = False,
    ) -> Table:
        """The table whose header is that line.

        If `columns` gives the names, the line is its first row, unless it is `headed` all the same.
        """
        headed = headed or not columns
        titles = sum(bool(text.strip(" \t,;|")) for text in self.head[:line])
        columns, start = columns or self.rows[separator].get(line, [""]), line + headed
        data, quoted = self._strict_csv(start, separator, quoted)
        # One column more than the header has shows up the rows that are too long.
        names = [str(column) for column in range(len(columns) + 1)]
        frame = pl.scan_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=start,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
            raise_if_empty=False,
        )
        cells = [pl.col(name).fill_null("").str.strip_chars(" \t\xa0\ufeff") for name in names]
        blank = [cell == "" for cell in cells]
        # Files that were joined end to end repeat their header.
        again = [cell == name for cell, name in zip(cells, columns, strict=False)]
        comment = cells[0].str.starts_with("# ")
        no_row = pl.all_horizontal(blank[0] | comment, *blank[1:]) | pl.all_horizontal(
            *again, headed
        )
        # The first cell alone clears most files, which saves reading the others.
        odd, long = frame.select(odd=blank[0] | comment | again[0], long=~blank[-1]).collect()
        empty = frame.select(no_row).collect().to_series() if odd.any() else odd
        if long.any():
            raise FastwalkError(
                f"{self.name}, line {long.arg_true()[0] + start + 1}: more than the "
                f"table's {len(columns)} cells. Put quotes around a label or a decimal comma "
                f"that holds the separator {separator!r}, and give every column a name."
            )
        rows = (~empty).arg_true().to_numpy() if empty.any() else None
        form = {"separator": separator, "first_line": start + 1, "titles": titles}
        table = lazy_table(self.name, frame, columns, rows=rows, empty_rows=empty.sum(), **form)
        self._refuse_totals(table, separator)
        return table

    def _strict_csv(self, start: int, separator: str, quoted: bool) -> tuple[bytes, bool]:
        """The same rows in the strict CSV that Polars needs, and whether quotes are quoting."""
        file = self
        if separator == " ":
            line = LINE.str.strip_chars()
            single = line.str.replace_all(r"[ \t]{2,}|\t", " ")
            file = self.rewritten(pl.when(line.str.contains('"')).then(line).otherwise(single))
        if not quoted or b'"' not in file.data:
            return file.data, False
        mark = f"\\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}]{"+" if separator == " " else "*"})'
        strict = LINE.str.contains(rf"^(?:{cell}(?:{mark}{cell})*)?$")
        if file.lines().slice(start).select(strict.all()).collect().item():
            return file.data, True
        # The csv module forgives spaces around quotes, and a quote in the middle of a cell.
        lines, out = io.StringIO(file.data.decode()), io.StringIO()
        out.writelines(lines.readline() for _ in range(start))
        tidy = (re.sub(r'" +$', '"', line) for line in lines)
        rows = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            csv.writer(out, delimiter=separator, lineterminator="\n").writerows(rows)
        except csv.Error:
            if separator == "\t":  # tab-separated files seldom quote: these belong to the text
                return file.data, False
            raise unclosed_quote(self.name, out.getvalue().count("\n") + 1) from None
        return out.getvalue().encode(), True

    def _refuse_totals(self, table: Table, separator: str) -> None:
        """A last row of totals would otherwise pass for a page named Total."""
        line = self.data[-4096:].rstrip(b" \t\n,;|").rpartition(b"\n")[2].decode(errors="ignore")
        cells = split(line, separator)[: len(table.columns)]
        words = [cell for cell in cells if cell and not is_number(cell)]
        total = re.fullmatch(r"(?i)(grand )?(totals?|sum):?", " ".join(words))
        if not total or (table.text(cells.index(words[0])) == words[0]).sum() > 1:
            return
        for column in (column for column, cell in enumerate(cells) if is_number(cell)):
            try:
                *above, last = table.numbers(column, decimal=None, missing=0)
            except FastwalkError:
                continue
            if len(above) > 1 and np.isclose(sum(above), last, rtol=1e-3):
                raise table.error(len(above), "this is a row of totals. Delete it.")


def unclosed_quote(name: str, line: int) -> FastwalkError:
    return FastwalkError(
        f"{name}, line {line}: a quoted cell doesn't end with a quote just before the separator. "
        'Write a quote inside quotes twice, as "".'
    )
