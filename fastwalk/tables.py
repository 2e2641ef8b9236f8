"""Tables from a user's file or DataFrame, however it was saved.

`load` gives a `Table` where the source names its columns, and otherwise a `TextFile`, in which the
caller looks for its header. A `Table` parses its columns as text or numbers, and `encode` turns
labels into codes. `read_numbers` and `read_labels` read the two simplest kinds of file whole.

Polars is slow to load, so a module that every run needs imports this one where it reads a file.
"""

import contextlib
import csv
import dataclasses
import functools
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import polars.selectors as cs

from fastwalk.arrays import Floats, Ints
from fastwalk.doubts import Doubt, Options
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.files import FilePath, note_input
from fastwalk.text import decode, is_integer, is_number, key, read_bytes
from fastwalk.text import read_text as read_text

_SPACES = r"[\s'’_]"  # these only ever group thousands


class BadCell(Exception):
    """The first cell that a mask marks, and the end of a sentence on what is wrong with it."""

    def __init__(
        self, mask: pl.Series, complaint: str, readings: Mapping[str, Options] = {}
    ) -> None:
        super().__init__(complaint)
        self.readings = readings
        self.index: int = mask.arg_true()[0]


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that these cells use, if some can be read in one way only."""
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def parse_numbers(cells: pl.Series, decimal: str | None, likely: str | None) -> pl.Series:
    """Cells such as 1.5, 1 234,5, 50% or 1/2 as finite numbers, and empty ones as nulls.

    `likely` is the decimal mark to take if the cells allow both.
    """
    if cells.dtype == pl.String:
        numbers = _from_text(cells, {"point": ".", "comma": ","}.get(decimal or ""), likely)
    elif cells.dtype.is_numeric():
        numbers = cells if cells.dtype.is_integer() else cells.cast(pl.Float64)
    else:
        numbers = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if (bad := cells.is_not_null() & ~numbers.is_finite().fill_null(False)).any():
        raise BadCell(bad, "isn't a finite number.")
    return numbers


def _from_text(cells: pl.Series, mark: str | None, likely: str | None) -> pl.Series:
    # Nearly every file ends in one of these two casts. Integers keep a time's last digits.
    for dtype in (pl.Int64, pl.Float64) if (mark or likely) == "." else (pl.Int64,):
        if (plain := cells.cast(dtype, strict=False)).null_count() == cells.null_count():
            return plain
    cells = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
    if mark:
        return _with_mark(cells, mark)
    point, comma = _with_mark(cells, "."), _with_mark(cells, ",")
    if max(point.null_count(), comma.null_count()) > cells.null_count() or point.equals(comma):
        return min(point, comma, key=pl.Series.null_count)
    if likely == "," or (likely == "." and not cells.str.contains(",", literal=True).any()):
        return comma if likely == "," else point
    readings = {
        f"If the decimal mark is a {name}": {"decimal": name} for name in ("point", "comma")
    }
    raise BadCell(point != comma, "could hold decimals or thousands.", readings)


def _pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+)"
    return rf"^[-+]?(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)? ?%?$"


def _with_mark(cells: pl.Series, mark: str) -> pl.Series:
    """The cells as numbers with this decimal mark, and null where they aren't."""
    cell = pl.first()
    digits = cell.str.replace_all(rf"{_SPACES}|[%{',' if mark == '.' else '.'}]", "")
    number = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    scaled = pl.when(cell.str.ends_with("%")).then(number / 100).otherwise(number)
    top, bottom = (cell.str.extract(r"^([0-9]+)/([0-9]+)$", n).cast(pl.Float64) for n in (1, 2))
    read = pl.when(cell.str.contains(_pattern(mark))).then(scaled).otherwise(top / bottom)
    return cells.to_frame().select(read).to_series()


_SAMPLE_CELLS = 500_000
_TEXT = (cs.string() | cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String)


@dataclasses.dataclass(eq=False)
class Table:
    """A table from any source. Its columns are fetched one at a time, to save memory."""

    name: str
    columns: tuple[str, ...]  # as typed
    source: Callable[[Sequence[int], int | None], pl.LazyFrame]  # some columns, up to some row
    separator: str | None = None
    first_line: int | None = None  # None where the source has rows, but no lines
    rows: Ints | None = None  # those of the source that count, if not all do
    titles: int = 0  # lines above the table that were skipped
    empty_rows: int = 0  # those skipped as empty, as comments or as the header again

    def __post_init__(self) -> None:
        self._sample = self._first_rows()
        # Readers ask for the same names again and again, and a table may have thousands.
        self._matching = functools.cache(functools.partial(_matching, [*map(key, self.columns)]))

    def _first_rows(self) -> list[pl.Series]:
        """The rows by which a column is judged: about 20,000, or fewer in a wide table."""
        width = len(self.columns)
        return self.fetch(range(width), 200 + _SAMPLE_CELLS // max(width, 25))

    def fetch(self, columns: Sequence[int], stop: int | None = None) -> list[pl.Series]:
        """The columns in their own types. Text has no spaces around it, and is null if empty."""
        tidy = _TEXT.str.strip_chars().replace("", None), cs.float().fill_nan(None)
        with read_errors(self.name):
            frame = self.source(columns, stop).with_columns(tidy).collect()
        return list(frame if self.rows is None else frame[self.rows[self.rows < len(frame)]])

    def keep(self, mask: Any) -> None:
        """Leave out the other rows from now on."""
        self.rows = np.flatnonzero(mask) if self.rows is None else self.rows[np.asarray(mask)]
        if len((sample := self._first_rows())[0]):
            self._sample = sample

    def error(self, row: int, message: str, readings: Mapping[str, Options] = {}) -> Doubt:
        """An error that names the row's line, and any options that would settle it."""
        row = row if self.rows is None else int(self.rows[row])
        place = f"row {row + 1}" if self.first_line is None else f"line {row + self.first_line}"
        return Doubt(f"{self.name}, {place}: {message}", readings)

    def named(self, name: str) -> int:
        """The column that a user gave, by its name or by its position from 1."""
        if self.columns.count(name.strip()) == 1:
            return self.columns.index(name.strip())
        if is_integer(name) and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        if (column := self.find(key(name))) is None:
            raise FastwalkError(f"{self.name}: {unknown('column', name, self.columns)}")
        return column

    def matching(self, *patterns: str) -> list[int]:
        """The columns whose names, as `key` spells them, match one of these expressions."""
        return list(self._matching("|".join(patterns)))

    def find(self, pattern: str) -> int | None:
        """The only column whose name matches, if any does."""
        if len(found := self.matching(pattern)) > 1:
            names = " and ".join(repr(self.columns[column]) for column in found)
            raise FastwalkError(f"{self.name}: the columns {names} have the same role. Keep one.")
        return found[0] if found else None

    def sample(self, column: int) -> pl.Series:
        """The column's first rows as text, by which to judge what it holds."""
        cells = self._sample[column]
        if cells.dtype == pl.String or cells.dtype.is_numeric():
            return _as_text(cells)
        return pl.Series([None if x is None else str(x) for x in cells.to_list()], dtype=pl.String)

    def share(self, column: int, pattern: str) -> float:
        """The share of the column's first cells in which the regular expression is found."""
        cells = self.sample(column).drop_nulls()
        return float(cells.str.contains(pattern).sum() / max(len(cells), 1))

    def others(self, *taken: int | None) -> list[int]:
        """All columns but these."""
        return [column for column in range(len(self.columns)) if column not in taken]

    def first(self, column: int) -> str:
        """The column's first cell that isn't empty."""
        return str(self.sample(column).first(ignore_nulls=True) or "")

    def values(self, column: int) -> pl.Series:
        """A whole column, in its own type."""
        return self.fetch([column])[0]

    def text(self, column: int) -> pl.Series:
        """A whole column, as text."""
        values = self.values(column)
        with read_errors(f"the column {self.columns[column]!r} of {self.name} as text"):
            return _as_text(values)

    def numbers(
        self, *columns: int, decimal: str | None, missing: float | None = None, whole: bool = False
    ) -> Floats:
        """Numbers, one column after another. An empty cell is `missing`, or an error."""
        cells = pl.concat(self.fetch(columns), rechunk=True)
        with self.locating_errors(cells, *columns):
            numbers = self.parse(cells, decimal, whole)
            if missing is None and numbers.has_nulls():
                raise BadCell(numbers.is_null(), "is empty.")
        return numbers.cast(pl.Float64).fill_null(missing or 0.0).to_numpy()

    def amounts(self, *columns: int, most: float = np.inf, **how: Any) -> Floats:
        """Numbers from 0 to `most`, such as counts, probabilities and lengths."""
        numbers = self.numbers(*columns, **how)
        if (bad := (numbers < 0) | (numbers > most)).any():
            position, row = divmod(at := int(bad.argmax()), len(numbers) // len(columns))
            name, span = self.columns[columns[position]], "up" if most == np.inf else f"to {most:g}"
            fault = f"{'negative' if numbers[at] < 0 else 'too large'}: {numbers[at]:g}"
            raise self.error(row, f"{name!r} is {fault}. It must be from 0 {span}.")
        return numbers

    def parse(self, cells: pl.Series, decimal: str | None, whole: bool) -> pl.Series:
        """Cells as numbers. If they are usually `whole`, `1.234` may well be over a thousand."""
        texts = [column.head(200) for column in self._sample[:100] if column.dtype == pl.String]
        likely = decimal_mark(pl.concat(texts)) if texts else None
        if likely is None and not whole and self.separator != ";":
            likely = "."
        return parse_numbers(cells, decimal, likely)

    @contextlib.contextmanager
    def locating_errors(self, cells: pl.Series, *columns: int) -> Iterator[None]:
        """Turn a `BadCell` among the cells of these columns into an error that says where it is."""
        try:
            yield
        except BadCell as bad:
            position, row = divmod(bad.index, len(cells) // len(columns))
            shown = "" if cells[bad.index] is None else f", {str(cells[bad.index])[:80]!r},"
            name = self.columns[columns[position]]
            raise self.error(
                row, f"the cell in column {name!r}{shown} {bad}", bad.readings
            ) from None


def _matching(keys: list[str], pattern: str) -> list[int]:
    names = re.compile(pattern)
    return [at for at, name in enumerate(keys) if names.fullmatch(name)]


def _as_text(cells: pl.Series) -> pl.Series:
    """The cells as text. pandas makes floats of ids with gaps, so 7.0 is 7 while that is exact."""
    if cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() <= 2**53)).all():
        cells = cells.cast(pl.Int64)
    return cells.cast(pl.String)


def lazy_table(name: str, frame: pl.LazyFrame, columns: Sequence[str] = (), **more: Any) -> Table:
    """A table of this frame, under its own column names or under `columns`."""
    with read_errors(name):
        names = tuple(columns or frame.collect_schema())
    return Table(name, names, lambda at, stop: frame.slice(0, stop).select(pl.nth(at)), **more)


@contextlib.contextmanager
def read_errors(what: str, kind: type[Exception] = pl.exceptions.PolarsError) -> Iterator[None]:
    """Turn a library's error into one line."""
    try:
        yield
    except kind as error:
        raise FastwalkError(f"can't read {what}: {str(error).partition(chr(10))[0]}") from None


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


_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(r"""(?is)\s*(\[\s*\[[\s\d"'.]|<(\?xml|!doctype|html)(?!.{,2000}<graphml))""")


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
    return Table(
        "DataFrame",
        tuple(map(str, frame.columns)),
        lambda wanted, stop: pl.LazyFrame({str(n): _series(frame.iloc[:stop, n]) for n in wanted}),
    )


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


_LABEL = pl.col("label")

# What other tools call the end of a visit.
EXIT_NAMES = re.compile(r"(?i)[(<_]*(exit|end|stop|null|drop.?off)[)>_]*|\(conversion\)|-[12]")


def encode(columns: Iterable[pl.Series]) -> tuple[list[Ints], list[str]]:
    """A code for each cell, the same in all columns and -1 for null, and the label of each code.

    Labels that differ only in Unicode's normal form are one.

    The order of the codes is an accident of threading: `number_nodes` gives a repeatable one.
    """
    categories = pl.Categories.random()
    coded = [column.cast(pl.Categorical(categories)) for column in columns]
    codes = [column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for column in coded]
    labels = categories.to_series()
    composed = labels.str.normalize("NFC")
    if composed.equals(labels) or not (twice := composed.is_duplicated()).any():
        return list(codes), labels.to_list()
    # A label that the file spells in only one way stays as it was typed.
    merged, kept = encode([composed.zip_with(twice, labels)])
    return [np.append(merged[0], np.int32(-1))[each] for each in codes], kept


def number_nodes(codes: Ints, labels: Sequence[str]) -> tuple[list[str], Ints]:
    """The labels of the codes that occur, in the order of their nodes, and each code's node.

    The order is by value if every label is an integer, and otherwise by first appearance. A code
    that doesn't occur gets the number after the last node's, which is the exit's.
    """
    first = np.full(len(labels), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(codes))]
    nodes = pl.DataFrame({"code": order, "label": pl.Series(list(labels), dtype=pl.String)[order]})
    if not (values := nodes["label"].cast(pl.Int128, strict=False)).has_nulls():
        nodes = nodes.sort(values, maintain_order=True)
    number = np.full(len(labels), len(nodes), np.int32)
    number[nodes["code"].to_numpy()] = np.arange(len(nodes))
    return nodes["label"].to_list(), number


def warn_of_lookalikes(labels: Sequence[str], name: str) -> None:
    """Point out labels such as `Home` and `home`, or `/a/` and `/a`, which stay two nodes."""
    look = _LABEL.str.normalize("NFKC").str.to_lowercase().str.replace(r"(\.0?|/)$", "")
    alike = (
        pl.DataFrame({"label": list(labels)}, {"label": pl.String})
        .filter(_LABEL.str.contains(r"..|\d"))  # as states, a and A are often meant to differ
        .with_columns(look=look)
        .filter(pl.col("look").is_duplicated())
    )
    if len(alike):
        one, other, *_ = alike.filter(pl.col("look") == alike["look"][0])["label"]
        warn(
            f"{name}: {one!r} and {other!r} look alike, but count as different. "
            "If they are one, spell them the same."
        )


_NOT_A_NUMBER = re.compile(r"(?i)nan|n/?a|null|-?inf(inity)?|#\S+[!?]|#n/a")
_LABELS = "nodes?|pages?|playable|label"


def read_numbers(path: FilePath, *, decimal: str | None = None) -> tuple[list[str] | None, Floats]:
    """A table's column names, or None if it has no header, and its numbers as [row, column].

    A first column with no name is a DataFrame's index, and is left out.
    """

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
