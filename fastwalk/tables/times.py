"""Columns of times: dates in their common spellings, or numbers in a unit."""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from fastwalk.arrays import Floats
from fastwalk.tables.cells import is_clock, is_date, is_number, key
from fastwalk.tables.numbers import BadCell
from fastwalk.tables.table import Table

PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / 86_400}

# In these formats {0} and {1} stand for the day and the month, in one order or the other.
_DATES = {
    **{rf"\d{{4}}{re.escape(mark)}\d": f"%Y{mark}%m{mark}%d" for mark in "-/."},
    r"\d\d?\.\d\d?\.\d{4}": "%d.%m.%Y",
    r"\d\d?\.\d\d?\.\d\d\b": "%d.%m.%y",
    **{rf"\d\d?{mark}\d\d?{mark}\d{{4}}": f"{{0}}{mark}{{1}}{mark}%Y" for mark in "/-"},
    r"\d\d?/\d\d?/\d\d\b": "{0}/{1}/%y",
    **{rf"\d\d?{mark}\D+{mark}\d{{4}}": f"%d{mark}%B{mark}%Y" for mark in " -/"},
    r"\d\d?-\D+-\d\d\b": "%d-%B-%y",
    r"\D+ \d\d?, \d{4}": "%B %d, %Y",
    r"\D+ \d\d? \d{4}": "%B %d %Y",
    r"\D+, \d\d? \D+ \d{4}": "%a, %d %B %Y",
    r"\d{8}[T ]": "%Y%m%d",
}
_CLOCKS = ("%H:%M:%S", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M:%S%.f %p", "%I:%M %p")
_ZONES = ("Z", " UTC", " GMT", "%#z", " %#z")
_DIGITS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


class Times(NamedTuple):
    """Ticks since the earliest time, NaN for an empty cell. Whole ticks subtract exactly."""

    ticks: Floats
    per_second: float
    form: str  # how they were read, for a report: "Times are ..."
    guessed: bool = False  # nothing showed the unit, so only their order is sure
    could_be_days: bool = False  # as a spreadsheet counts them, from 1900
    undated: bool = False  # times of day, all taken to be on one day


def read_times(
    table: Table, column: int, *, unit: str | None, dates: str | None, decimal: str | None
) -> Times:
    cells = table.values(column)
    if cells.dtype == pl.Time:
        cells = cells.dt.to_string("%H:%M:%S%.f")
    try:
        if cells.dtype.is_temporal():
            if cells.dtype == pl.Duration:
                return _since(cells.cast(pl.Duration("us")).to_physical(), 1e6, "durations")
            return _dated(cells.cast(pl.Datetime("us")).to_physical())
        first = str(cells.drop_nulls().first())
        if cells.dtype == pl.String and is_clock(first):
            if (day := _day_column(table, column)) is not None:
                days = table.text(day).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
                cells = days + " " + cells  # so that an error quotes both
                return _dated(_dates(cells, dates))
            clocks = _dates("1970-01-01 " + cells, dates)
            return _since(clocks, 1e6, "times of day")._replace(undated=True)
        if cells.dtype == pl.String and ("/" in first or is_date(first) or not is_number(first)):
            return _dated(_dates(cells, dates))
        return _from_numbers(table.parse(cells, decimal, True), unit, table.columns[column])
    except BadCell as bad:
        raise table.bad_cell(bad.index, column, cells[bad.index], bad) from None


def _since(ticks: pl.Series, per_second: float, form: str) -> Times:
    earliest = ticks.min() or 0
    return Times(np.asarray((ticks - earliest).cast(pl.Float64)), per_second, form)


def _dated(ticks: pl.Series, per_second: float = 1e6, form: str = "dates") -> Times:
    """Ticks since 1970. Their first and last dates let a user see that they were read right."""
    first, last = (
        str(np.datetime64(int(float(str(end or 0)) / per_second // 60), "m")).replace("T", " ")
        for end in (ticks.min(), ticks.max())
    )
    return _since(ticks, per_second, f"{form}, from {first} to {last}")


def columns_like(table: Table, looks: Callable[[str], bool]) -> list[int]:
    """The columns whose first cell looks so."""
    return [at for at in range(len(table.columns)) if any(map(looks, table.sampled(at)[:1]))]


def _day_column(table: Table, clock: int) -> int | None:
    """The column of dates that goes with a column of clock times."""
    named, dated = table.find(["date", "day", "eventdate"]), columns_like(table, is_date)
    if named not in (None, clock):
        return named
    return dated[0] if len(dated) == 1 else None


def _from_numbers(numbers: pl.Series, unit: str | None, name: str) -> Times:
    if named := re.search(r"(?i)(?:^|[\W_])(ms|us|ns|s)\W*$|(seconds|millis|micros)", name):
        word = key(named[1] or named[2])
        unit = unit or {"seconds": "s", "millis": "ms", "micros": "us"}.get(word, word)
    if unit:
        return _since(numbers, PER_SECOND[unit], f"in {unit}")
    low, high = (float(str(end or 0)) for end in (numbers.min(), numbers.max()))
    spelling = _DIGITS.get(len(f"{low:.0f}"))
    if spelling and numbers.dtype.is_integer() and f"{low:.0f}".startswith(("199", "20")):
        moments = _parse(numbers.cast(pl.String), spelling)
        if moments.null_count() == numbers.null_count():
            return _dated(moments)
    for unit in "s", "ms", "us", "ns":
        per_second = PER_SECOND[unit]
        if 6e8 <= low / per_second <= high / per_second < 4e9:  # the years 1989 to 2096
            return _dated(numbers, per_second, f"in {unit} since 1970")
    days = 32_000 < low <= high < 73_000 and high - low < 4000
    return _since(numbers, 1, "in s")._replace(guessed=True, could_be_days=days)


def _dates(cells: pl.Series, order: str | None) -> pl.Series:
    """Microseconds since 1970. The day and month stand in the one order that fits every cell."""
    if re.search(r":\d\d,\d", str(cells.drop_nulls().first())):  # as Python's logging writes it
        cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2")
    orders = {"day-first": ("%d", "%m"), "month-first": ("%m", "%d")}
    if order or not cells.str.contains(r"^\d\d?[/-]\d").any():
        return _spelled(cells, orders[order or "day-first"])
    readings, failures = [], []
    for fields in orders.values():
        try:
            readings.append(_spelled(cells, fields))
        except BadCell as bad:
            failures.append(bad)
    if not readings:
        raise max(failures, key=lambda bad: bad.index)
    # Within a single day, either order gives the same durations.
    if (readings[0] - readings[-1]).drop_nulls().n_unique() > 1:
        raise BadCell(
            readings[0] != readings[-1],
            "could start with the day or the month. "
            "Set the option dates (--dates) to day-first or month-first.",
        )
    return readings[0]


def _spelled(cells: pl.Series, fields: tuple[str, str]) -> pl.Series:
    """Parse in the format of the first cell, then in that of the first one left, and so on."""
    moments = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    left, zoned = cells.is_not_null(), set()
    while left.any():
        found = _format(cells[left.arg_max() or 0], fields)
        if found is None:
            raise BadCell(left, "isn't a time. Write it like 2024-01-31 13:45:00.")
        shape, spelling = found
        zoned.add(spelling.endswith(_ZONES))
        if len(zoned) > 1:
            raise BadCell(left, "and those above it differ: only some name a time zone.")
        cell = pl.col("cell")
        # The shape keeps 31/01/24 from being read in the year 24.
        alike = pl.when(pl.lit(left) & cell.str.contains(f"^{shape}")).then(cell)
        moments = moments.fill_null(_parse(cells.to_frame("cell").select(alike)["cell"], spelling))
        left = cells.is_not_null() & moments.is_null()
    return moments


def _format(cell: str, fields: tuple[str, str]) -> tuple[str, str] | None:
    """The shape of a cell's date, and a format that parses the whole cell."""
    endings = itertools.product(("T", " ", ", ", ":"), (*_CLOCKS, "%H%M%S"), ("", *_ZONES))
    one = pl.Series([cell])
    for ending in ("", *map("".join, endings)):
        for shape, date in _DATES.items():
            spelling = date.format(*fields) + ending
            if re.match(shape, cell, re.ASCII) and not _parse(one, spelling).has_nulls():
                return shape, spelling
    return None


def _parse(cells: pl.Series, spelling: str) -> pl.Series:
    parsed = pl.col("cell").str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    return cells.to_frame("cell").select(parsed.to_physical()).to_series()
