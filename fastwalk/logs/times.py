"""Columns of times: dates in a fixed list of spellings, or numbers in a unit."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from fastwalk.arrays import Floats, Ints
from fastwalk.cells import BadCell
from fastwalk.doubts import Readings
from fastwalk.errors import FastwalkError
from fastwalk.logs.options import LogOptions
from fastwalk.tables import Column, Table
from fastwalk.text import is_clock, is_date, is_number

DAY = "date|day|eventdate"  # the names of a column of dates
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / 86_400}
_CLOCK_UNITS = "s", "ms", "us", "ns"
_EARLIEST, _LATEST = 6e8, 4e9  # 1989 and 2096, in seconds since 1970
_DIGITS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# Besides these, the day and the month may be numbers before the year. %B also reads Jan.
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%B-%d"),
    *("%d %B %Y", "%d. %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y", "%d-%B-%y", "%d %B %y"),
    *("%B %d, %Y", "%B %d %Y", "%A, %d %B %Y", "%A, %B %d, %Y", "%A %B %d %Y", "%A %d %B %Y"),
)
_MOMENT = re.compile(
    r"(?P<date>.*?)(?:(?P<join>T|,? | at |:)(?P<clock>\d\d?:\d\d(:\d\d)?|\d{6})(?P<fraction>\.\d+)?"
    r"(?P<half>\s?[AaPp][Mm])?(?P<zone> ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?))?)?"
)
_ORDERS: Readings = {f"If the {x} comes first": {"dates": f"{x}-first"} for x in ("day", "month")}


class Times(NamedTuple):
    """Ticks since the earliest time, NaN for an empty cell. Whole ticks subtract exactly."""

    ticks: Floats
    per_second: float
    form: str  # how they were read, for a report: "Times are ..."
    origin: float | None = None  # the earliest time in seconds since 1970, if they have dates
    units: tuple[str, ...] = ()  # those that they could be in, if only their order is sure

    def seconds(self, rows: Ints) -> Floats:
        """The times of these rows in seconds, since 1970 if they have dates."""
        return self.ticks[rows] / self.per_second + (self.origin or 0)


def read_times(column: Column, options: LogOptions) -> Times:
    """A column's times. Without `--since` or `--until`, it is enough that durations are right."""
    table, cells = column.table, column.values()
    if cells.dtype == pl.Time:
        cells = cells.dt.to_string("%H:%M:%S%.f")
    if cells.dtype == pl.Duration:
        return _since(cells.cast(pl.Duration("us")).to_physical(), 1e6, "durations")
    if cells.dtype.is_temporal():
        return _dated(cells.cast(pl.Datetime("us")).to_physical())
    first = str(cells.first(ignore_nulls=True) or 0)
    # Times of day go with the table's column of dates.
    dated = table.matching(DAY) or [each for each in table.columns if is_date(each.first)]
    days = [each for each in dated if each != column]
    if is_clock(first) and len(days) == 1:
        cells = days[0].text().str.replace(r"[ T]00:00(:00(\.0+)?)?$", "") + " " + cells
    with table.locating_errors(cells, column):
        if is_clock(first) and len(days) != 1:
            return _since(_dates("1970-01-01 " + cells, options), 1e6, "times of day")
        if cells.dtype == pl.String and ("/" in first or is_date(first) or not is_number(first)):
            return _dated(_dates(cells, options))
        numbers = table.parse(cells, options.decimal, whole=True)
        return _from_numbers(numbers, options.time_unit, column.name)


def try_times(found: list[Column], options: LogOptions) -> Times | None:
    """The times in the only column found. Bad ones are no error unless an option needs them."""
    try:
        return read_times(found[0], options) if len(found) == 1 else None
    except FastwalkError:
        if options.has_dates or options.time:
            raise
        return None


def calendar(table: Table, read: Times | None, options: LogOptions) -> Times | None:
    """The times that say when a visit took place: those `read`, or else a column of dates."""
    if read and read.origin is not None:
        return read
    days = try_times(table.matching(DAY), options.plus({"time_unit": None, "time": None}))
    if days and days.origin is not None:
        return days
    if options.has_dates:
        raise FastwalkError("--since and --until need dates. Name their column with --time COLUMN.")
    return None if read is None or read.units or read.form == "times of day" else read


def _since(ticks: pl.Series, per_second: float, form: str) -> Times:
    since = ticks.to_frame().lazy().select((pl.first() - (ticks.min() or 0)).cast(pl.Float64))
    return Times(since.collect().to_series().to_numpy(), per_second, form)


def _dated(ticks: pl.Series, per_second: float = 1e6, form: str = "dates") -> Times:
    """Ticks since 1970. Their first and last dates let a user see that they were read right."""
    ends = [float(str(end or 0)) / per_second for end in (ticks.min(), ticks.max())]
    first, last = (str(np.datetime64(int(end // 60), "m")).replace("T", " ") for end in ends)
    return _since(ticks, per_second, f"{form}, from {first} to {last}")._replace(origin=ends[0])


def _from_numbers(numbers: pl.Series, unit: str | None, name: str) -> Times:
    """Numbers as times, in the unit that the user, the column's name or their size shows."""
    if named := re.search(r"(?:^|[\W_])(ms|us|ns|s)\W*$|(millis|micros|seconds)", name.lower()):
        unit = unit or named[1] or {"seconds": "s", "millis": "ms", "micros": "us"}[named[2]]
    low, high = (float(str(end or 0)) for end in (numbers.min(), numbers.max()))
    spelling = _DIGITS.get(len(f"{low:.0f}")) if f"{low:.0f}".startswith(("199", "20")) else None
    if spelling and not unit and numbers.dtype.is_integer():
        moments = _parse(numbers.cast(pl.String), spelling)
        if moments.null_count() == numbers.null_count():
            return _dated(moments)
    for each in [unit] if unit else _CLOCK_UNITS:
        if _EARLIEST <= low / _PER_SECOND[each] <= high / _PER_SECOND[each] < _LATEST:
            return _dated(numbers, _PER_SECOND[each], f"in {each} since 1970")
    if not unit and low >= _EARLIEST:
        _refuse_mixed_units(numbers)
    times = _since(numbers, _PER_SECOND[unit or "s"], f"in {unit or 's'}")
    serial = 32_000 < low <= high < 73_000 and high - low < 4000  # a spreadsheet's days from 1900
    if not unit:
        return times._replace(units=("days", "s", "ms") if serial else ("s", "ms"))
    days_from_1970 = low - 25_569
    return times._replace(origin=days_from_1970 * 86_400) if serial and unit == "days" else times


def _refuse_mixed_units(numbers: pl.Series) -> None:
    """Refuse times that are all dates but not in one unit, which would sort wrongly."""
    fits = [(numbers / _PER_SECOND[unit]).is_between(_EARLIEST, _LATEST) for unit in _CLOCK_UNITS]
    if sum(fit.sum() for fit in fits) == numbers.count() and sum(fit.any() for fit in fits) > 1:
        first = next(fit for fit in fits if fit.drop_nulls().first())
        raise BadCell(~first, "is in another unit than the times above it. Write all in one.")


def _refuse_years_first(cells: pl.Series) -> None:
    """Refuse dates like 24/01/13 if their last part varies too much to be the year."""
    parts = cells.str.extract_groups(r"^(\d\d)[-/.](\d\d)[-/.](\d\d)\b").struct.unnest()
    first, month, last = (part.cast(pl.Int8).drop_nulls().to_numpy() for part in parts)
    if len(last) and month.max() <= 12 and last.max() <= 31 and np.ptp(last) > np.ptp(first):
        complaint = "could start with the year. If it does, write years with four digits."
        raise BadCell(cells.is_not_null(), complaint, _ORDERS)


def _dates(cells: pl.Series, options: LogOptions) -> pl.Series:
    """Microseconds since 1970. The day and month stand in the one order that fits every cell."""
    first, order = str(cells.first(ignore_nulls=True)), options.dates
    if re.search(r":\d\d,\d", first):  # as Python's logging writes it
        cells = cells.str.replace(r"(:\d\d),(\d)", "$1.$2")
    if not order and re.match(r"\d\d[-/.]\d\d[-/.]\d\d\b", first):
        _refuse_years_first(cells)
    if order or not cells.str.contains(r"^\d\d?[/-]\d").any():
        return _parse_all(cells, "" if order == "month-first" else "./-")
    readings, failures = [], []
    for day_first in "./-", ".":  # Unless the user says otherwise, 01.02.2024 is in February.
        try:
            readings.append(_parse_all(cells, day_first))
        except BadCell as bad:
            failures.append(bad)
    if not readings:
        raise max(failures, key=lambda bad: bad.index)
    # Within a single day, either order gives the same durations.
    shift = (readings[0] - readings[-1]).drop_nulls()
    if shift.n_unique() > 1 or (options.has_dates and (shift != 0).any()):
        raise BadCell(readings[0] != readings[-1], "could be day-first or month-first.", _ORDERS)
    return readings[0]


def _parse_all(cells: pl.Series, day_first: str) -> pl.Series:
    """Parse in the format of the first cell, then in that of the first one left, and so on.

    The day comes before the month in dates that are written with one of the marks in `day_first`.
    """
    moments = pl.Series([None]).new_from_index(0, len(cells))
    zoned: set[bool] = set()
    while (left := cells.is_not_null() & moments.is_null()).any():
        parts = _MOMENT.fullmatch(cells[at := left.arg_max() or 0])
        if parts and (spelling := _format(parts, day_first)):
            parsed = _parse(cells, spelling)
            moments = moments.fill_null(parsed) if zoned else parsed
            zoned.add(parts["zone"] is None)
        if moments[at] is None:
            raise BadCell(left, "isn't a time. Write it like 2024-01-31 13:45:00.")
        if len(zoned) > 1:
            raise BadCell(left, "and those above it differ: only some name a time zone.")
    return moments


def _format(parts: re.Match[str], day_first: str) -> str | None:
    """The format of one time, or None if its date has no known spelling."""
    if numeric := re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})", parts["date"]):
        fields = ["%d", "%m"] if numeric[1] in day_first else ["%m", "%d"]
        spelling = numeric[1].join([*fields, "%y" if len(numeric[2]) == 2 else "%Y"])
    else:
        date = pl.Series([parts["date"]])
        spelling = next((each for each in _DATES if _parse(date, each)[0] is not None), "")
    if spelling and (clock := parts["clock"]):
        spelling += parts["join"] + ("%H%M%S", "%H:%M", "%H:%M:%S")[clock.count(":")]
        spelling += "%.f" * bool(parts["fraction"]) + re.sub(r"\w+", "%p", parts["half"] or "")
        spelling += re.sub("[-+].*", "%#z", parts["zone"] or "")
    return (spelling.replace("%H", "%I") if parts["half"] else spelling) or None


def _parse(cells: pl.Series, spelling: str) -> pl.Series:
    parsed = pl.first().str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    plausible = pl.when(parsed.to_physical() > -(10**16)).then(parsed)  # %Y reads 31/01/24 in 24
    return cells.to_frame().lazy().select(plausible.to_physical()).collect().to_series()
