"""Event logs: a row for each page view, with its session and time, in any order."""

import re

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.logs import columns
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import Report, several
from fastwalk.logs.views import Views
from fastwalk.logs.visits import ENOUGH
from fastwalk.tables.cells import is_clock, is_date, key
from fastwalk.tables.labels import encode
from fastwalk.tables.table import Table
from fastwalk.tables.times import Times, columns_like, read_times

# Taken as a session's id, these would join every unknown visitor into one visit.
_NO_ID = ["-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", r"\N", "(not set)"]
_IDLE = 1800  # seconds after which web analytics usually ends a visit


def read(table: Table, options: LogOptions, report: Report) -> Views:
    roles = {
        "session": columns.need(table, "session", options.session),
        "page": columns.need(table, "page", options.page),
    }
    if (time := _time_column(table, options, set(roles.values()))) is not None:
        roles["time"] = time
    if len(set(roles.values())) < len(roles):
        raise FastwalkError(f"{table.name}: session, page and time must be different columns.")
    _check_columns(table, roles, report)

    session = _sessions(table.text(roles["session"]))
    [page], labels = encode([table.text(roles["page"])])
    named = ", ".join(f"{role} {table.columns[column]!r}" for role, column in roles.items())
    report.note(f"Read {several(len(page), 'event')}: {named}.")
    if time is None:
        report.doubt("No column is plainly the time, so events stay in file order. See --time.")
        times = Times(np.arange(len(page), dtype=float), 1, "")
    else:
        unit = options.time_unit
        times = read_times(table, time, unit=unit, dates=options.dates, decimal=options.decimal)

    ticks = times.ticks
    lacks = {"session": session < 0, "page": page < 0, "time": np.isnan(ticks)}
    whole = np.ones(len(page), bool)
    for role, lacking in lacks.items():
        if dropped := np.count_nonzero(lacking & whole):
            report.doubt(f"Dropped {several(dropped, 'event')} with no {role}.")
            whole &= ~lacking
    if not whole.all():
        session, page, ticks = session[whole], page[whole], ticks[whole]
    if not len(page):
        return Views(labels, page, np.zeros(0, bool))

    order, begins = _sort(session, ticks, report)
    dwell = np.diff(ticks[order], append=np.nan)
    dwell[:-1][begins[1:]] = np.nan
    dwell /= times.per_second
    if time is not None:
        _check_times(times, dwell, table.columns[time], options, report)
    if options.gap:
        idle = dwell > options.gap
        begins[1:] |= idle[:-1]
        dwell[idle] = np.nan
        report.note(
            f"Began {several(idle.sum(), 'new visit')} at gaps of over {options.gap:g} seconds."
        )
    return Views(labels, page[order], begins, None, dwell if options.reward == "seconds" else None)


def _time_column(table: Table, options: LogOptions, taken: set[int]) -> int | None:
    column = columns.find(table, "time", options.time)
    dated, clocks = (set(columns_like(table, looks)) - taken for looks in (is_date, is_clock))
    if column is None and len(dated) == 1:
        [column] = dated
    if column is None:
        timed = options.gap or options.reward == "seconds" or options.time_unit
        return columns.need(table, "time", None) if timed or dated or clocks else None
    bare_days = column in dated and not any(":" in cell for cell in table.sampled(column))
    # A column of clock times is read together with the days.
    return clocks.pop() if bare_days and len(clocks) == 1 and not options.time else column


def _check_columns(table: Table, roles: dict[str, int], report: Report) -> None:
    for cell in table.sampled(roles["session"]):
        if re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", cell):
            raise FastwalkError(
                f"{table.name}: a spreadsheet has rounded session ids such as {cell}, which would "
                "join different visitors. Export the log again, with that column as text."
            )
    for column, name in enumerate(table.columns):
        if key(name) not in columns.KINDS or column in roles.values():
            continue
        if len(kinds := table.text(column).drop_nulls().unique(maintain_order=True)) > 1:
            report.doubt(
                f"Every row counts as a page view, whether {name!r} is {kinds[0]!r} or "
                f"{kinds[1]!r}. Remove the rows that aren't."
            )


def _check_times(
    times: Times, dwell: Floats, name: str, options: LogOptions, report: Report
) -> None:
    """Say how the times were read, and what in the seconds between events looks wrong."""
    steps, ties = np.count_nonzero(dwell >= 0), np.count_nonzero(dwell == 0)
    idle = np.count_nonzero(dwell > _IDLE)
    if not times.guessed:
        report.note(f"Times are {times.form}.")
        if idle and not options.gap:
            report.note(
                f"Visits hold {several(idle, 'pause')} of over 30 minutes. "
                "To begin a new visit at each, add --gap 30m."
            )
    elif options.gap or options.reward == "seconds":
        if times.could_be_days or (steps >= ENOUGH and 2 * idle > steps):
            other = "days" if times.could_be_days else "ms"
            raise FastwalkError(
                f"{report.name}: nothing shows the unit of {name!r}, and seconds look unlikely. "
                f"Add --time-unit {other}, --time-unit s or another."
            )
        report.doubt(f"Took {name!r} as seconds. If it isn't, set --time-unit.")
    if times.undated and (dwell > 12 * 3600).any():
        report.doubt("Times have no date, so a visit that passes midnight is out of order.")
    if ties:
        tied = f"Left {several(ties, 'event')} in file order, at the time of the one before."
        if 2 * ties > steps:
            report.doubt(f"{tied} If a column is finer than {name!r}, give it as --time.")
        else:
            report.note(tied)


def _sessions(ids: pl.Series) -> Ints:
    """Number the sessions as they first appear, with -1 for none.

    Comparing 64-bit hashes is several times quicker than comparing text. Among ten million
    sessions, the chance that any two share a hash is 3 in a million.
    """
    import pandas as pd

    session: Ints = pd.factorize(ids.hash().to_numpy())[0].astype(np.int32)
    session[ids.is_in(_NO_ID).fill_null(True).to_numpy()] = -1
    return session


def _sort(session: Ints, ticks: Floats, report: Report) -> tuple[Ints, Flags]:
    """The order by session, time and then file order, and where each session begins in it."""
    order = _by_session(session, np.arange(len(session), dtype=np.uint32))
    grouped = session[order]
    begins = np.append(True, grouped[1:] != grouped[:-1])
    backward = (np.diff(ticks[order]) < 0) & ~begins[1:]
    if backward.any():
        by_time = pl.DataFrame({"time": ticks}).select(pl.arg_sort_by("time", maintain_order=True))
        order = _by_session(session, by_time.to_series().to_numpy())
    shuffled = np.count_nonzero(np.bincount(grouped[1:][backward]))
    if shuffled:
        report.note(f"Sorted {shuffled:,} of {several(begins.sum(), 'session')} into time order.")
    return order, begins


def _by_session(session: Ints, rows: Ints) -> Ints:
    """`rows`, sorted stably by session. Packed into one word, they take NumPy's vector sort."""
    packed = session[rows].astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(rows), dtype=np.uint32)
    packed.sort()
    packed &= 2**32 - 1
    return rows[packed]
