"""Event logs: a row for each page view, with its session and time, in any order."""

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import columns, paths, repeats, selecting, sessions
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views
from fastwalk.logs.report import Report, several
from fastwalk.logs.visits import ENOUGH
from fastwalk.tables.table import Table
from fastwalk.tables.times import Times

_IDLE = 1800  # seconds after which web analytics usually ends a visit


def read(table: Table, options: LogOptions, report: Report) -> Views:
    keys, where, when = _roles(table, options, report)
    session = sessions.number(table, keys)
    named = f"session {' + '.join(repr(table.columns[at]) for at in keys)}"
    named += f", page {table.columns[where]!r}"
    named += "" if when is None else f", time {table.columns[when]!r}"
    report.note(f"Read {several(len(session), 'event')}: {named}.")
    page, labels, ignored = selecting.pages(table.text(where), options, report)
    if when is None:
        report.doubt("No column is plainly the time, so events stay in file order. See --time.")
        times = Times(np.arange(len(page), dtype=float), 1, "", guessed=True)
    else:
        times = selecting.times(table, when, options)
    if len(keys) == 1:
        asked = bool(options.session)
        session = sessions.part_visitors(table, keys[0], session, times.ticks, asked, report)

    kept = ~ignored
    for role, lack in ("session", session < 0), ("page", page < 0), ("time", np.isnan(times.ticks)):
        if dropped := np.count_nonzero(lack & kept):
            report.doubt(f"Dropped {several(dropped, 'event')} with no {role}.")
            kept &= ~lack
    value = selecting.values(table, options)
    dated = selecting.calendar(table, times, options, report)
    selecting.check_lost(value, kept, options, report)
    if not kept.any():
        return Views(labels, page[:0], kept[:0])
    if kept.all():
        rows, begins = sessions.sort(session, times.ticks, report)
    else:
        order, begins = sessions.sort(session[kept], times.ticks[kept], report)
        rows = np.flatnonzero(kept)[order]
    del session, kept, ignored

    page, dwell = page[rows], _dwell(times, rows, begins)
    if len(copies := repeats.copies(table, rows, page, dwell, report)):
        rows, page = np.delete(rows, copies), np.delete(page, copies)
        begins = np.delete(begins, copies)
        dwell = _dwell(times, rows, begins)
    free = table.others(*keys, where, when, *(table.named(name) for name, _ in options.where))
    repeats.check_kinds(table, set(free), rows, page, begins, report)
    if value is None:
        repeats.check_counts(table, set(free), report)
    if when is not None:
        _check_times(times, dwell, table.columns[when], options, report)
        _check_ties(table, when, free, rows, dwell, report)
    if options.gap:
        idle = dwell > options.gap
        begins[1:] |= idle[:-1]
        dwell[idle] = np.nan
        report.note(
            f"Began {several(idle.sum(), 'new visit')} at gaps of over {options.gap:g} seconds."
        )
    earned = dwell if options.reward == "seconds" else None if value is None else value[rows]
    return Views(labels, page, begins, None, earned, dated and dated.seconds(rows))


def _dwell(times: Times, rows: Ints, begins: Flags) -> Floats:
    """The seconds from each event to its session's next, and NaN after the last."""
    dwell = np.diff(times.ticks[rows], append=np.nan)
    dwell[:-1][begins[1:]] = np.nan
    dwell /= times.per_second
    return dwell


def _roles(table: Table, options: LogOptions, report: Report) -> tuple[list[int], int, int | None]:
    """The columns of the session, the page and the time."""
    keys = columns.session(table, options, report)
    page = columns.page(table, keys, options, report)
    time = table.named(options.time) if options.time else columns.time(table, keys, page, report)
    if time is None and (options.gap or options.reward == "seconds" or options.time_unit):
        raise columns.undecided(table, "time")
    if page in keys or time in (*keys, page):
        raise FastwalkError(f"{table.name}: session, page and time must be different columns.")
    if not options.page and page in table.matching(columns.PATH):
        spaced = table.share(page, r"^\S+ \S+ ") > 0.2
        if spaced or paths.holds_paths(table, page):
            report.doubt(
                f"Took {table.first(page)[:60]!r} as one page. If it is a visit, see --path."
            )
    return keys, page, time


def _check_times(
    times: Times, dwell: Floats, name: str, options: LogOptions, report: Report
) -> None:
    """Say how the times were read, and what in the seconds between events looks wrong."""
    steps, idle = np.count_nonzero(dwell >= 0), np.count_nonzero(dwell > _IDLE)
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
    if times.form == "times of day" and (dwell > 12 * 3600).any():
        report.doubt("Times have no date, so a visit that passes midnight is out of order.")


def _check_ties(
    table: Table, when: int, free: list[int], rows: Ints, dwell: Floats, report: Report
) -> None:
    """Events of the same time stay in file order, which a column that numbers them may belie."""
    if not (ties := np.count_nonzero(dwell == 0)):
        return
    finer = ""
    for column in set(free).intersection(table.matching(".*(step|seq|sequence|index|hitnumber)")):
        rise = np.diff(table.text(column).cast(float, strict=False).to_numpy()[rows], append=np.nan)
        if (rise[dwell == 0] < 0).any() and not (rise[dwell > 0] < 0).any():
            finer = f", as {table.columns[column]!r} seems to be"
    tied = f"Left {several(ties, 'event')} in file order, at the time of the one before."
    if finer or 2 * ties > np.count_nonzero(dwell >= 0):
        name = table.columns[when]
        report.doubt(f"{tied} If a column is finer than {name!r}{finer}, give it as --time.")
    else:
        report.note(tied)
