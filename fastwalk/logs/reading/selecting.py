"""The options that choose which rows, pages and dates count, and what a view earns."""

import contextlib

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import BadCell, Table, encode
from fastwalk.times import DAY, Times, day_column, read_times

BLANKS = ["-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", r"\N", "(not set)"]
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def keep_rows(table: Table, options: LogOptions, report: LogReport) -> None:
    """Keep the rows that have, in each column of `--where`, one of its values."""
    wanted: dict[int, list[str]] = {}
    for name, value in options.where:
        wanted.setdefault(table.named(name), []).append(value)
    masks = []
    for column, values in wanted.items():
        cells = table.text(column).fill_null("")
        held = cells.unique(maintain_order=True).to_list()
        # Each tool spells true and false in its own letter case.
        truths = {cell.lower(): cell for cell in held[:9] if cell.lower() in ("true", "false")}
        values, name = [truths.get(value.lower(), value) for value in values], table.columns[column]
        for value in set(values) - set(held):
            raise FastwalkError(f"{table.name}, --where {name}: {unknown('value', value, held)}")
        near = set(map(_loosely, values))
        for cell in [cell for cell in held if _loosely(cell) in near and cell not in values][:1]:
            report.warn(f"Left out rows with {cell!r}. To keep them, add --where '{name}={cell}'.")
        masks.append(cells.is_in(values).to_numpy())
    if masks:
        table.keep(kept := np.all(masks, axis=0))
        asked = " and ".join(dict.fromkeys(repr(name) for name, _ in options.where))
        report.note(f"Kept {kept.sum():,} of {several(len(kept), 'row')} by their {asked}.")


def _loosely(value: str) -> str:
    return value.casefold().removesuffix(".0")


def pages(
    cells: pl.Series, options: LogOptions, report: LogReport
) -> tuple[Ints, list[str], Flags]:
    """Each cell's code or -1, the codes' labels, and which cells are to be ignored."""
    [page], labels = encode([cells])
    if options.strip_query:
        [short], labels = encode(
            [pl.Series(labels, dtype=pl.String).str.replace(r"(.)\?[^#]*", "$1")]
        )
        page = np.append(short, np.int32(-1))[page]
        report.note(f"Without queries, {several(len(short), 'label')} became {len(labels):,}.")
    for label in set(options.ignore) - set(labels):
        if not options.where:
            raise FastwalkError(f"{report.name}, --ignore: {unknown('page', label, labels)}")
        report.warn(f"--ignore names {label!r}, which is in no row that --where keeps.")
    ignored = np.array([*(label in options.ignore for label in labels), False])[page]
    if options.ignore:
        report.note(f"Ignored {several(ignored.sum(), 'view')} that --ignore names.")
    return page, labels, ignored


def values(table: Table, options: LogOptions) -> Floats | None:
    """The column of `--value`. An empty cell earns 0, and true earns 1."""
    if options.value is None:
        return None
    cells = table.values(column := table.named(options.value))
    if not cells.dtype.is_numeric():
        cells = table.text(column)
        cells = cells.set(cells.is_in(BLANKS).fill_null(False), None)
    with table.locating_errors(cells, column):
        plain, sign = cells, None
        if cells.dtype == pl.String:
            # Only one currency's sign is taken off, so that a mix of currencies is refused.
            sign = cells.str.extract(r"(\p{Sc})").drop_nulls().first()
            bare = cells.str.replace(str(sign or "$"), "", literal=True).str.strip_chars()
            plain = bare.str.to_lowercase().replace(_TRUTHS)
        # Money seldom has three decimals, so 1.200 € may well be over a thousand.
        numbers = table.parse(plain, options.decimal, bool(sign)).cast(pl.Float64).fill_null(0)
        if (bad := (numbers < 0) | (numbers > 1e100)).any():
            raise BadCell(
                bad, "isn't from 0 to 1e100. Take a refund off its sale, or leave it out."
            )
    return numbers.to_numpy()


def check_lost(value: Floats | None, kept: Flags, options: LogOptions, report: LogReport) -> None:
    if value is not None and (lost := value[~kept].sum()):
        report.warn(f"The rows left out hold {lost:,.2f} of {options.value!r}.")


def times(table: Table, column: int, options: LogOptions, in_unit: bool = True) -> Times:
    unit = options.time_unit if in_unit else None
    return read_times(table, column, unit, options.dates, options.decimal, options.has_dates)


def calendar(
    table: Table, read: Times | None, options: LogOptions, report: LogReport
) -> Times | None:
    """The times that say when a visit took place: those `read`, or else a column of dates."""
    if (read is None or read.origin is None) and (day := day_column(table, None)) is not None:
        with contextlib.suppress(*() if options.has_dates else (FastwalkError,)):
            if (days := times(table, day, options, in_unit=False)).origin is not None:
                if options.has_dates and day not in table.matching(DAY):
                    report.warn(f"Took {table.columns[day]!r} as the date of each visit.")
                return days
    if options.has_dates and (read is None or read.origin is None):
        raise FastwalkError(
            f"{table.name}: --since and --until need dates. Name their column with --time COLUMN."
        )
    return None if read is None or read.units or read.form == "times of day" else read
