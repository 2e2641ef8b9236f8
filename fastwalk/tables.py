"""Tables from a user's file or DataFrame, however it was saved.

`load` gives a `Table` where the source names its columns, and otherwise a `TextFile`, in which the
caller looks for its header. `read_numbers` and `read_labels` read the two simplest kinds of file.

Polars is slow to load, so a module that every run needs imports this one where it reads a file.
"""

import contextlib
import csv
import dataclasses
import functools
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import polars.selectors as cs

from fastwalk.arrays import Floats, Ints
from fastwalk.cells import BadCell, decimal_mark, parse_numbers
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.files import FilePath, note_input
from fastwalk.text import counts_up, decode, is_integer, is_number, key, read_bytes

Row: TypeAlias = list[str]

LINE = pl.col("line")
_TEXT = (cs.string() | cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String)
_SEPARATORS = ("\t", ";", ",", "|", " ")  # a comma comes late, as it is also found inside cells
_HEAD_LINES, _HEAD_BYTES, _TITLE_LINES = 200, 2**24, 60
_MOST_CELLS = 20_000  # of a line that are looked at; no table is wider
_SAMPLE_CELLS = 500_000
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(r"""(?is)\s*(\[\s*\[[\s\d"'.]|<(\?xml|!doctype|html)(?!.{,2000}<graphml))""")
_NOT_A_NUMBER = re.compile(r"(?i)nan|n/?a|null|-?inf(inity)?|#\S+[!?]|#n/a")
_LABELS = re.compile("nodes?|pages?|playable|label")


@dataclasses.dataclass(frozen=True)
class Column:
    """A column of a table. In a message it is its name, in quotes."""

    table: "Table"
    position: int

    @property
    def name(self) -> str:
        """Its name or, if it has none, its position from 1. Either will do in an option."""
        return self.table.names[self.position] or str(self.position + 1)

    def __str__(self) -> str:
        return repr(self.name[:60])

    def is_named(self, *patterns: str) -> bool:
        """Whether its name, as `key` spells it, matches one of these regular expressions."""
        return any(re.fullmatch(pattern, self.table.keys[self.position]) for pattern in patterns)

    @property
    def sample(self) -> pl.Series:
        """Its first rows as text, by which to judge what it holds."""
        return self.table.samples[self.position]

    @property
    def first(self) -> str:
        """Its first cell that isn't empty."""
        return str(self.sample.first(ignore_nulls=True) or "")

    def share(self, pattern: str) -> float:
        """The share of the sample's filled cells in which the regular expression is found."""
        return float(self.sample.str.contains(pattern).sum() / max(self.sample.count(), 1))

    def values(self) -> pl.Series:
        """All its cells, in their own type."""
        return self.table.fetch([self])[0]

    def text(self) -> pl.Series:
        """All its cells, as text."""
        return _as_text(self.values())


@dataclasses.dataclass(eq=False)
class Table:
    """A table from any source. Its columns are fetched one at a time, to save memory."""

    name: str
    names: Sequence[str]  # of the columns, as typed
    # The columns at some positions, from some row on, and for at most so many rows.
    source: Callable[[list[int], int, int | None], pl.LazyFrame]
    rows: Ints | None = None  # those of the source that count, if not all do
    separator: str | None = None
    first_line: int | None = None  # None where the source has rows, but no lines
    titles: int = 0  # lines above the table that were skipped
    empty_rows: int = 0  # those skipped as empty, as comments or as the header again

    def __post_init__(self) -> None:
        self.keys = list(map(key, self.names))
        most = 200 + _SAMPLE_CELLS // max(len(self.names), 25)  # about 20,000 unless it is wide
        self.samples = list(map(_as_text, self.fetch(self.columns, most)))

    @property
    def columns(self) -> list[Column]:
        return [Column(self, position) for position in range(len(self.names))]

    def others(self, *taken: Column | None) -> list[Column]:
        """All columns but these."""
        left_out = set(taken)
        return [column for column in self.columns if column not in left_out]

    def matching(self, *patterns: str) -> list[Column]:
        """The columns whose names match one of these regular expressions."""
        return [column for column in self.columns if column.is_named(*patterns)]

    def find(self, pattern: str) -> Column | None:
        """The only column whose name matches, if any does."""
        if len(found := self.matching(pattern)) > 1:
            names = " and ".join(map(str, found))
            raise FastwalkError(f"{self.name}: the columns {names} have the same role. Keep one.")
        return found[0] if found else None

    def named(self, name: str) -> Column:
        """The column that a user gave, by its name or by its position from 1."""
        if self.names.count(name.strip()) == 1:
            return Column(self, self.names.index(name.strip()))
        if is_integer(name) and 1 <= int(name) <= len(self.names):
            return Column(self, int(name) - 1)
        if (column := self.find(key(name))) is None:
            raise FastwalkError(f"{self.name}: {unknown('column', name, self.names)}")
        return column

    def fetch(self, columns: Sequence[Column], most: int | None = None) -> list[pl.Series]:
        """The columns in their own types. Text has no spaces around it, and is null if empty."""
        start = int(self.rows[0]) if self.rows is not None and len(self.rows) else 0
        tidy = _TEXT.str.strip_chars().replace("", None), cs.float().fill_nan(None)
        with read_errors(self.name):
            frame = self.source([column.position for column in columns], start, most)
            cells = frame.with_columns(tidy).collect()
        if self.rows is None:
            return list(cells)
        return list(cells[self.rows[self.rows < start + len(cells)] - start])

    def where(self, mask: Any) -> "Table":
        """The table of the rows that a mask keeps."""
        rows = np.flatnonzero(mask) if self.rows is None else self.rows[np.asarray(mask)]
        return dataclasses.replace(self, rows=rows)

    def error(self, row: int, message: str, readings: Readings | None = None) -> Doubt:
        """An error that names the row's line, and any options that would settle it."""
        row = row if self.rows is None else int(self.rows[row])
        place = f"row {row + 1}" if self.first_line is None else f"line {row + self.first_line}"
        return Doubt(f"{self.name}, {place}: {message}", readings)

    @contextlib.contextmanager
    def locating_errors(self, cells: pl.Series, *columns: Column) -> Iterator[None]:
        """Turn a `BadCell` among the cells of these columns into an error that says where it is."""
        try:
            yield
        except BadCell as bad:
            position, row = divmod(bad.index, len(cells) // len(columns))
            shown = "" if cells[bad.index] is None else f", {str(cells[bad.index])[:80]!r},"
            message = f"the cell in column {columns[position]}{shown} {bad}"
            raise self.error(row, message, bad.readings) from None

    def parse(self, cells: pl.Series, decimal: str | None, whole: bool) -> pl.Series:
        """Cells as numbers. If they are usually `whole`, `1.234` may well be over a thousand."""
        likely = decimal_mark(pl.concat([sample.head(200) for sample in self.samples[:100]]))
        if likely is None and not whole and self.separator != ";":
            likely = "."
        return parse_numbers(
            cells if cells.dtype.is_numeric() else _as_text(cells), decimal, likely
        )

    def numbers(
        self,
        *columns: Column,
        decimal: str | None = None,
        missing: float | None = None,
        whole: bool = False,
        least: float = 0,
        most: float = np.inf,
    ) -> Floats:
        """Numbers, one column after another. An empty cell is `missing`, or an error."""
        cells = pl.concat(self.fetch(columns), rechunk=True)
        with self.locating_errors(cells, *columns):
            numbers = self.parse(cells, decimal, whole).cast(pl.Float64)
            if missing is None and numbers.has_nulls():
                raise BadCell(numbers.is_null(), "is empty.")
            if (numbers < least).any():
                raise BadCell(numbers < least, "is negative. It must be from 0 up.")
            if (numbers > most).any():
                raise BadCell(numbers > most, f"is over the limit of {most:g}.")
        return numbers.fill_null(missing or 0.0).to_numpy()


def _as_text(cells: pl.Series) -> pl.Series:
    """The cells as text. pandas makes floats of ids with gaps, so 7.0 is 7 while that is exact."""
    if cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() <= 2**53)).all():
        cells = cells.cast(pl.Int64)
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary, pl.Object):
        return pl.Series([None if x is None else str(x) for x in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def lazy_table(name: str, frame: pl.LazyFrame, names: Sequence[str] = (), **more: Any) -> Table:
    """A table of this frame, under its own column names or under `names`."""
    with read_errors(name):
        names = names or list(frame.collect_schema())
    return Table(name, names, lambda at, *rows: frame.slice(*rows).select(pl.nth(at)), **more)


@contextlib.contextmanager
def read_errors(what: str, kind: type[Exception] = pl.exceptions.PolarsError) -> Iterator[None]:
    """Turn a library's error into one line."""
    try:
        yield
    except kind as error:
        raise FastwalkError(f"can't read {what}: {str(error).partition(chr(10))[0]}") from None


def split(line: str, separator: str) -> Row:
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
    def rows(self) -> dict[str, dict[int, Row]]:
        """For each separator to try, the cells of the head's lines that have any, by index."""
        usable = re.fullmatch(r'[^>"\n\r\x80-\U0010ffff]', self.separator or "")
        return {
            mark: {at: row for at, line in enumerate(self.head) if (row := split(line, mark))}
            for mark in (*(usable[0] if usable else ""), *_SEPARATORS)
        }

    def lines(self) -> pl.LazyFrame:
        """A frame with each `line` and its `number`."""
        return pl.scan_lines(self.data).with_row_index("number", 1)

    def rewritten(self, line: pl.Expr) -> "TextFile":
        """The file with each line replaced by this expression of `LINE`."""
        out = io.BytesIO()
        self.lines().select(line).sink_csv(out, include_header=False, quote_style="never")
        return TextFile(self.name, out.getvalue(), self.separator)

    def find(self, is_header: Callable[[Row, list[Row]], object]) -> tuple[int, str] | None:
        """The index and separator of the first line whose cells, given the rows below, pass."""
        for line in sorted(set().union(*self.rows.values()))[:_TITLE_LINES]:
            for mark, rows in self.rows.items():
                if line in rows and is_header(rows[line], [rows[n] for n in rows if n > line]):
                    return line, mark
        return None

    def likely_rows(self) -> tuple[str, dict[int, Row]]:
        """For a file with no known header: the first separator to cut most lines, and its rows."""
        for mark, rows in self.rows.items():
            cut = [len(row) > 1 for row in rows.values()]
            if cut and (2 * sum(cut) > len(cut) or cut[-1]):
                return mark, rows
        # One column, perhaps with the empty ones that a spreadsheet adds.
        mark = next((mark for mark in ",;" if self.data.rstrip().endswith(mark.encode())), "\t")
        return mark, self.rows[mark]

    def table(self, line: int, separator: str, names: Row | None = None) -> Table:
        """The table whose header is that line, under the header's names or under `names`."""
        names = names or self.rows[separator][line]
        return self.body(line + 1, separator, names, headed=True)

    def body(
        self, start: int, separator: str, names: Row, headed: bool = False, quoted: bool = True
    ) -> Table:
        """The table whose first row is that line. A column with no name goes by its position."""
        data, quoted = self._strict_csv(start, separator, quoted)
        # One column more than the header has shows up the rows that are too long.
        positions = [str(column) for column in range(len(names) + 1)]
        frame = pl.scan_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=start,
            schema=dict.fromkeys(positions, pl.String),
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
            raise_if_empty=False,
        )
        cells = [pl.col(at).fill_null("").str.strip_chars(" \t\xa0\ufeff") for at in positions]
        blank = [cell == "" for cell in cells]
        blank[0] |= cells[0].str.starts_with("# ")
        # Files that were joined end to end repeat their header.
        again = [cell == name for cell, name in zip(cells, names, strict=False)]
        no_row = pl.all_horizontal(blank) | pl.all_horizontal(*again, headed)
        # The first cell alone clears most files, which saves reading the others.
        odd, long = frame.select(odd=blank[0] | again[0], long=~blank[-1]).collect()
        empty = frame.select(no_row).collect().to_series() if odd.any() else odd
        if long.any():
            raise FastwalkError(
                f"{self.name}, line {long.arg_true()[0] + start + 1}: more than the "
                f"table's {len(names)} cells. Put quotes around a label or a decimal comma "
                f"that holds the separator {separator!r}, and give every column a name."
            )
        table = lazy_table(
            self.name,
            frame,
            names,
            rows=(~empty).arg_true().to_numpy() if empty.any() else None,
            separator=separator,
            first_line=start + 1,
            titles=sum(bool(text.strip(" \t,;|")) for text in self.head[: start - headed]),
            empty_rows=empty.sum(),
        )
        last_line = self.data[-4096:].rstrip(b" \t\n,;|").rpartition(b"\n")[2]
        _refuse_totals(table, split(last_line.decode(errors="ignore"), separator))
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


def _refuse_totals(table: Table, last_row: Row) -> None:
    """Refuse a last row of totals, which would pass for a page named Total."""
    cells = dict(zip(table.columns, last_row, strict=False))
    words = {column: cell for column, cell in cells.items() if cell and not is_number(cell)}
    if not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", " ".join(words.values())):
        return
    if any((column.text() == word).sum() > 1 for column, word in words.items()):
        return
    for column in (column for column, cell in cells.items() if is_number(cell)):
        try:
            *above, last = table.numbers(column, missing=0, least=-np.inf)
        except FastwalkError:
            continue
        if len(above) > 1 and np.isclose(sum(above), last, rtol=1e-3):
            raise table.error(len(above), "this is a row of totals. Delete it.")


def unclosed_quote(name: str, line: int) -> FastwalkError:
    return FastwalkError(
        f"{name}, line {line}: a quoted cell doesn't end with a quote just before the separator. "
        'Write a quote inside quotes twice, as "".'
    )


def load(source: Any, separator: str | None = None) -> Table | TextFile:
    """A table from Parquet, JSON or a DataFrame, or the lines of a text file or a workbook."""
    if not isinstance(source, str | os.PathLike):
        return _frame_table(source)
    name, path = str(source), Path(source)
    if _is_parquet(path):
        note_input(path)
        return lazy_table(name, pl.scan_parquet(path.resolve(), glob=False))
    text = _text(read_bytes(source), name)
    if text.startswith("```"):  # pasted with its Markdown fence
        text = re.sub(r"(?m)^```.*", "", text)
    if not text or text.isspace():
        raise FastwalkError(f"{name} is empty.")
    if _MARKUP.match(text):
        raise FastwalkError(f"{name} is JSON, XML or HTML, with no table. Save it as CSV.")
    if not (json := re.match(r'\s*(?:(?://|#).*\s+)?(\[\s*)?\{\s*"', text)):
        return TextFile(name, text.encode(), separator)
    with read_errors(f"{name} as JSON, which has no NaN, no comments and no comma before a brace"):
        read = pl.read_json if json[1] else pl.read_ndjson
        frame = read(text.encode(), infer_schema_length=None)
        while nested := [column.name for column in frame if column.dtype == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
    return lazy_table(name, frame.lazy())


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() == ".parquet"


def _text(data: bytes, name: str) -> str:
    """The text of a file, or a workbook's table with tabs between its cells."""
    if not data.startswith(_WORKBOOK):
        return decode(data, name)
    import pandas as pd

    with read_errors(f"{name} as a workbook", Exception):  # its reader has many kinds of error
        book = pd.read_excel(
            io.BytesIO(data), None, engine="calamine", header=None, dtype=str, na_filter=False
        )
    sheets = [(title, sheet) for title, sheet in book.items() if not sheet.empty]
    if not sheets:
        return ""
    (title, first), *rest = sheets
    for other, sheet in rest:
        # A table may go on in the next sheet, or stand behind a cover. Notes are smaller than it.
        if (sheet.shape[1] == first.shape[1] and len(sheet) > 1) or sheet.size >= first.size:
            raise FastwalkError(
                f"{name}: the table could be in the sheet {title!r}, in {other!r} or in both. "
                "Save all its rows as one sheet, in a file of their own."
            )
    if rest:
        warn(f"{name}: read only the first and largest sheet, {title!r}.")
    return str(first.to_csv(sep="\t", header=False, index=False))


def _frame_table(frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return lazy_table("DataFrame", frame.lazy())
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise FastwalkError(
            f"a log is a file's path, or a pandas or Polars DataFrame, not {type(frame).__name__}."
        )
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def source(positions: list[int], start: int, most: int | None) -> pl.LazyFrame:
        rows = frame.iloc[start:].iloc[:most]
        return pl.LazyFrame({str(at): _series(rows.iloc[:, at]) for at in positions})

    return Table("DataFrame", list(map(str, frame.columns)), source)


def _series(column: Any) -> pl.Series:
    """A column from pandas. Polars' own conversion needs pyarrow, which users may not have."""
    if hasattr(column.dtype, "pyarrow_dtype"):  # then they do have it
        return pl.Series(column.array.__arrow_array__())
    if column.dtype.kind in "mM":
        column = column.dt.tz_convert(None) if hasattr(column.dtype, "tz") else column
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if column.dtype.kind == "f" or (column.dtype.kind in "iub" and not column.hasnans):
        return pl.Series(column.to_numpy())
    cells = column.to_numpy(object, na_value=None)
    if any(isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) for cell in cells[:100]):
        lists: list[Any] = [cell if getattr(cell, "__len__", None) else [] for cell in cells]
        return pl.Series([[str(page) for page in row if page is not None] for row in lists])
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def read_numbers(path: FilePath) -> tuple[Row | None, Floats]:
    """A table's column names, or None if it has no header, and its numbers as [row, column].

    A first column with no name is a DataFrame's index, and is left out.
    """
    if not isinstance(file := load(path), TextFile):
        raise FastwalkError(f"{path} is JSON or Parquet. Save its numbers as CSV.")
    separator, rows = file.likely_rows()
    # A line with a cell such as n/a must be reported, and not taken for a header.
    numeric = [
        line
        for line, row in rows.items()
        if row[0][:2] != "# " and any(is_number(x) or _NOT_A_NUMBER.fullmatch(x) for x in row)
    ]
    if not numeric:
        raise FastwalkError(f"{path} has no row of numbers.")
    # Columns may be named by number: 0, 1, 2 above fractions, or beside a DataFrame's index.
    top, *below = (rows[line] for line in numeric)
    whole = all(is_integer(cell) for row in below for cell in row)
    indexed = below and not top[0] and counts_up([row[0] for row in below])
    if indexed or (counts_up(top) and not whole and len(top) > 2):
        del numeric[0]
    start, width = numeric[0], max(len(rows[line]) for line in numeric)
    above = max((line for line in rows if line < start), default=-1)
    header = rows.get(above, [])
    if separator == "," and width == 2 and len(header) < 2 and all(map(is_integer, rows[start])):
        # One column of decimal commas looks like two columns of integers.
        fractions = [rows[line][1] for line in numeric if len(rows[line]) == 2]
        if len(fractions) < len(numeric) or any(re.match(r"0\d", cell) for cell in fractions):
            separator, width = ";", 1
        elif header and all(map(is_integer, fractions)):
            raise FastwalkError(
                f"{path}, line {start + 1}: this could be two numbers, or one with a decimal "
                "comma. Name both columns, or use decimal points."
            )
    if len(header) == width:
        table = file.table(above, separator, header)
    elif len(header) > 1 and above == start - 1 and separator != " ":
        raise FastwalkError(f"{path}, line {start}: {len(header)} names head {width} columns.")
    else:
        header, table = [], file.body(start, separator, [""] * width)
    first = 1 if header and not header[0] else 0
    numbers = table.numbers(*table.columns[first:], least=-np.inf)
    return header[first:] or None, numbers.reshape(width - first, -1).T


def read_labels(path: FilePath) -> list[str]:
    """The labels in a file of one a line, or in a table's column named node or page."""
    found = load(path)
    if isinstance(found, TextFile):
        del found.rows[" "]  # A label such as "home page" is no header of two columns.
        place = found.find(
            lambda row, _: len(row) > 1 and any(map(_LABELS.fullmatch, map(key, row)))
        )
        found = found.table(*place) if place else found
    if isinstance(found, TextFile):
        labels = _listed_labels(found)
    else:
        # A table that we printed has a quote before what a spreadsheet would run as a formula.
        columns = [column.text() for column in found.matching(_LABELS.pattern)[:1]]
        labels = [re.sub(r"^'(?=[-=+@])", "", cell) for each in columns for cell in each if cell]
    if not labels:
        raise FastwalkError(f"{path} has no labels. Write one on each line.")
    return labels


def _listed_labels(file: TextFile) -> list[str]:
    """Each line, without comments, a header, quotes and a spreadsheet's empty columns."""
    lines = {
        at: line.strip()
        for at, line in enumerate(file.data.decode().split("\n"))
        if line.strip(' \t,;"') and not re.match("# |sep=.$", line.strip())
    }
    labels = list(lines.values())
    while labels and {label[-1] for label in labels} in ({","}, {";"}):
        labels = [label[:-1].rstrip() for label in labels]
    labels = [x[1:-1].replace('""', '"') if re.fullmatch('".+"', x) else x for x in labels]
    # A header comes first, or after a title and an empty line.
    for at, (line, label) in enumerate(zip(lines, labels[:-1][:9], strict=False)):
        if line - 1 not in lines and _LABELS.fullmatch(key(label)):
            warn(
                f"{file.name}: took {label!r} as a header, and read what is below it. "
                "If it is a label, add a first line that says node."
            )
            return labels[at + 1 :]
    return labels
