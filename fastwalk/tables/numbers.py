"""Columns of numbers, with a decimal point or comma, thousands grouped or not, 50% or 1/2."""

import re
from collections.abc import Iterable

import polars as pl

from fastwalk.errors import unknown

_MARKS = {"point": ".", "comma": ","}
_SPACES = r"[\s'’_]"  # these only ever group thousands


class BadCell(Exception):
    """The first cell that a mask marks, and the end of a sentence on what is wrong with it."""

    def __init__(self, mask: pl.Series, complaint: str) -> None:
        super().__init__(complaint)
        self.index: int = mask.arg_true()[0]


def check_decimal(decimal: object) -> None:
    if decimal is not None and str(decimal) not in _MARKS:
        raise unknown("decimal mark", str(decimal), _MARKS)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells use, if some can be read in one way only."""
    point, comma = (re.compile(_pattern(mark)) for mark in ".,")
    marked = (cell for cell in cells if "." in cell or "," in cell)
    fits = {(bool(point.match(cell)), bool(comma.match(cell))) for cell in marked}
    if ((True, False) in fits) == ((False, True) in fits):
        return None
    return "." if (True, False) in fits else ","


def parse_numbers(cells: pl.Series, decimal: str | None, likely: str | None) -> pl.Series:
    """Finite numbers and nulls. `likely` is the mark to take if the cells allow both."""
    if cells.dtype == pl.String:
        numbers = _from_text(cells, _MARKS.get(decimal or ""), likely)
    elif cells.dtype.is_numeric():
        numbers = cells if cells.dtype.is_integer() else cells.cast(pl.Float64)
    else:
        numbers = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    bad = cells.is_not_null() & ~numbers.is_finite().fill_null(False)
    if bad.any():
        raise BadCell(bad, "isn't a finite number.")
    return numbers


def _from_text(cells: pl.Series, mark: str | None, likely: str | None) -> pl.Series:
    # Nearly every file ends in one of these two casts. Integers keep a time's last digits.
    first = cells.head(100)
    if first.cast(pl.Int64, strict=False).null_count() == first.null_count():
        integers = cells.cast(pl.Int64, strict=False)
        if integers.null_count() == cells.null_count():
            return integers
    usual = mark or likely
    if usual == "." or (usual == "," and not cells.str.contains(".", literal=True).any()):
        pointed = cells if usual == "." else cells.str.replace(",", ".", literal=True)
        plain = pointed.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain

    cells = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
    if mark:
        return _spelled(cells, mark)
    point, comma = _spelled(cells, "."), _spelled(cells, ",")
    if point.null_count() != comma.null_count():
        return min(point, comma, key=pl.Series.null_count)
    if point.null_count() > cells.null_count() or point.equals(comma):
        return point
    if likely == "," or (likely == "." and not cells.str.contains(",", literal=True).any()):
        return comma if likely == "," else point
    raise BadCell(
        point != comma,
        "could hold decimals or thousands. Set the option decimal to point or comma.",
    )


def _pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+)"
    return rf"^[-+]?(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)? ?%?$"


def _spelled(cells: pl.Series, mark: str) -> pl.Series:
    """The cells as numbers with this decimal mark, and null where they aren't."""
    cell = pl.col("cell")
    number = (
        cell.str.replace_all(rf"{_SPACES}|[%{',' if mark == '.' else '.'}]", "")
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
    )
    scaled = pl.when(cell.str.ends_with("%")).then(number / 100).otherwise(number)
    valid = cell.str.contains(_pattern(mark))
    top, bottom = (
        cell.str.extract(r"^([0-9]+)/([0-9]+)$", part).cast(pl.Float64) for part in (1, 2)
    )
    read = pl.when(valid).then(scaled).otherwise(top / bottom)
    return cells.to_frame("cell").select(read).to_series()
