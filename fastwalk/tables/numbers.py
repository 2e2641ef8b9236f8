"""Columns of numbers, with a decimal point or comma, thousands grouped or not, 50% or 1/2."""

import polars as pl

_SPACES = r"[\s'’_]"  # these only ever group thousands


class BadCell(Exception):
    """The first cell that a mask marks, and the end of a sentence on what is wrong with it."""

    def __init__(self, mask: pl.Series, complaint: str) -> None:
        super().__init__(complaint)
        self.index: int = mask.arg_true()[0]


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that these cells use, if some can be read in one way only."""
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def parse_numbers(cells: pl.Series, decimal: str | None, likely: str | None) -> pl.Series:
    """Finite numbers and nulls. `likely` is the mark to take if the cells allow both."""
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
    advice = "could hold decimals or thousands. Set the option decimal to point or comma."
    raise BadCell(point != comma, advice)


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
