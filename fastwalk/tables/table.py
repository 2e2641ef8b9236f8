"""A table from any source. Columns are fetched one at a time, which keeps a large one small."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.tables.cells import key
from fastwalk.tables.numbers import BadCell, decimal_mark, parse_numbers


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: tuple[str, ...]  # as typed
    fetch: Callable[[Sequence[int]], pl.DataFrame]
    sample: list[list[str]]  # the first rows as text; empty cells at a row's end may be left out
    separator: str | None = None
    first_line: int | None = None  # None where the source has rows, but no lines
    empty_rows: Ints = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows that were skipped as empty, as comments or as the header again."""
    titles: int = 0  # lines above the table that were skipped

    def error(self, row: int, message: str) -> FastwalkError:
        """An error that names the place of a row, counted without the empty ones."""
        row += int(np.searchsorted(self.empty_rows - range(len(self.empty_rows)), row, "right"))
        place = f"row {row + 1}" if self.first_line is None else f"line {row + self.first_line}"
        return FastwalkError(f"{self.name}, {place}: {message}")

    def named(self, name: str) -> int:
        """The column that a user named."""
        found = [column for column, typed in enumerate(self.columns) if typed == name.strip()]
        if len(found) == 1:
            return found[0]
        if (column := self.find([key(name)])) is None:
            raise FastwalkError(f"{self.name}: {unknown('column', name, self.columns)}")
        return column

    def find(self, keys: Iterable[str], advice: str = "Keep one.") -> int | None:
        """The one column whose name has any of these keys."""
        wanted = set(keys)
        found = [column for column, name in enumerate(self.columns) if key(name) in wanted]
        if len(found) > 1:
            names = " and ".join(repr(self.columns[column]) for column in found)
            raise FastwalkError(f"{self.name}: the columns {names} have the same role. {advice}")
        return found[0] if found else None

    def sampled(self, column: int) -> list[str]:
        """The column's first cells that aren't empty."""
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def values(self, column: int) -> pl.Series:
        """The column in its own type. Text has no spaces around it, and is null if empty."""
        return _trimmed(self.fetch([column]).to_series())

    def text(self, column: int) -> pl.Series:
        values = self.values(column)
        if values.dtype.is_float() and (values == values.round()).all():
            values = values.cast(pl.Int64, strict=False)  # pandas makes floats of ids with gaps
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
            raise FastwalkError(
                f"{self.name}: the column {self.columns[column]!r} holds {values.dtype}, not text."
            )
        return values.cast(pl.String)

    def numbers(
        self,
        *columns: int,
        decimal: str | None = None,
        missing: float | None = None,
        whole: bool = False,
    ) -> Floats:
        """Finite numbers, one column after another. An empty cell is `missing`, or an error.

        `whole` says that they are usually integers, so that `1.234` may well be over a thousand.
        """
        cells = pl.concat([_trimmed(column) for column in self.fetch(columns)], rechunk=True)
        try:
            numbers = self.parse(cells, decimal, whole)
            if missing is None and numbers.has_nulls():
                raise BadCell(numbers.is_null(), "is empty.")
        except BadCell as bad:
            position, row = divmod(bad.index, len(cells) // len(columns))
            raise self.bad_cell(row, columns[position], cells[bad.index], bad) from None
        return numbers.cast(pl.Float64).fill_null(missing or 0.0).to_numpy()

    def parse(self, cells: pl.Series, decimal: str | None, whole: bool) -> pl.Series:
        """Cells of this table as numbers. Its other cells may show what `1.234` means."""
        likely = decimal_mark(cell for row in self.sample for cell in row[:100])
        if likely is None and not whole and self.separator != ";":
            likely = "."
        return parse_numbers(cells, decimal, likely)

    def bad_cell(self, row: int, column: int, cell: object, bad: BadCell) -> FastwalkError:
        shown = "" if cell is None else f", {str(cell)[:80]!r},"
        return self.error(row, f"the cell in column {self.columns[column]!r}{shown} {bad}")


def _trimmed(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        text = values.cast(pl.String).str.strip_chars()
        return text.replace("", None) if (text == "").any() else text
    return values
