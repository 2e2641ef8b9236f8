"""A table from any source. Columns are fetched one at a time, which keeps a large one small."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.tables.cells import key
from fastwalk.tables.numbers import BadCell, decimal_mark, parse_numbers

_SAMPLE_CELLS = 500_000
_TEXT = (cs.string() | cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String)


@dataclasses.dataclass(eq=False)
class Table:
    name: str
    columns: tuple[str, ...]  # as typed
    source: Callable[[Sequence[int], int | None], pl.LazyFrame]  # some columns, up to some row
    separator: str | None = None
    first_line: int | None = None  # None where the source has rows, but no lines
    rows: Ints | None = None  # those of the source that count, if not all do
    titles: int = 0  # lines above the table that were skipped
    empty_rows: int = 0  # those skipped as empty, as comments or as the header again

    def __post_init__(self) -> None:
        # What a column holds is judged by its first rows: about 20,000, or fewer in a wide table.
        width = len(self.columns)
        self._sample = self.fetch(range(width), 200 + _SAMPLE_CELLS // max(width, 25))

    def fetch(self, columns: Sequence[int], stop: int | None = None) -> list[pl.Series]:
        """The columns in their own types. Text has no spaces around it, and is null if empty."""
        tidy = _TEXT.str.strip_chars().replace("", None), cs.float().fill_nan(None)
        with read_errors(self.name):
            frame = self.source(columns, stop).with_columns(tidy).collect()
        return list(frame if self.rows is None else frame[self.rows[self.rows < len(frame)]])

    def keep(self, mask: Any) -> None:
        """Leave out the other rows from now on. The sample stays that of the whole table."""
        self.rows = np.flatnonzero(mask) if self.rows is None else self.rows[np.asarray(mask)]

    def error(self, row: int, message: str) -> FastwalkError:
        row = row if self.rows is None else int(self.rows[row])
        place = f"row {row + 1}" if self.first_line is None else f"line {row + self.first_line}"
        return FastwalkError(f"{self.name}, {place}: {message}")

    def named(self, name: str) -> int:
        """The column that a user named."""
        if self.columns.count(name.strip()) == 1:
            return self.columns.index(name.strip())
        if (column := self.find(key(name))) is None:
            raise FastwalkError(f"{self.name}: {unknown('column', name, self.columns)}")
        return column

    def matching(self, *patterns: str) -> list[int]:
        """The columns whose names, as `key` spells them, match one of these expressions."""
        names = re.compile("|".join(patterns))
        return [at for at, name in enumerate(self.columns) if names.fullmatch(key(name))]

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
            return cells.cast(pl.String)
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
        return str(self.sample(column).drop_nulls().first() or "")

    def values(self, column: int) -> pl.Series:
        return self.fetch([column])[0]

    def text(self, column: int) -> pl.Series:
        values = self.values(column)
        if values.dtype.is_float() and (values == values.round()).all():
            values = values.cast(pl.Int64, strict=False)  # pandas makes floats of ids with gaps
        with read_errors(f"the column {self.columns[column]!r} of {self.name} as text"):
            return values.cast(pl.String)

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
            raise self.error(row, f"the cell in column {name!r}{shown} {bad}") from None


def lazy_table(name: str, frame: pl.LazyFrame, columns: Sequence[str] = (), **more: Any) -> Table:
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
