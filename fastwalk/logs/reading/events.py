"""Event logs: a row for each page view, with its session and time, in any order."""

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import checks, columns, paths, selecting, sessions
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import Table
from fastwalk.times import Times


def read(table: Table, options: LogOptions, report: LogReport) -> Views:
    keys, what, when = _roles(table, options, report)
    session = sessions.number(table, keys)
    named = f"session {' + '.join(repr(table.columns[at]) for at in keys)}"
    named += f", page {table.columns[what]!r}"
    named += "" if when is None else f", time {table.columns[when]!r}"
    report.note(f"Read {several(len(session), 'event')}: {named}.")
    page, labels, ignored = selecting.pages(table.text(what), options, report)
    if when is None:
        report.warn("No column is plainly the time, so events stay in file order. See --time.")
        times = Times(np.arange(len(page), dtype=float), 1, "", units=("s",))
    else:
        times = selecting.times(table, when, options)
    if len(keys) == 1:
        asked = bool(options.session)
        session = sessions.split_by_visitor(table, keys[0], session, times.ticks, asked, report)

    kept = ~ignored
    for role, lack in ("session", session < 0), ("page", page < 0), ("time", np.isnan(times.ticks)):
        if dropped := np.count_nonzero(lack & kept):
            report.warn(f"Dropped {several(dropped, 'event')} with no {role}.")
            kept &= ~lack
    value = selecting.values(table, options)
    dated = selecting.calendar(table, times, options, report)
    selecting.check_lost(value, kept, options, report)
    if not kept.any():
        return Views(labels, page[:0], kept[:0])
    if kept.all():  # This saves copying the columns of a large log.
        rows, begins = sessions.sort(session, times.ticks, report)
    else:
        order, begins = sessions.sort(session[kept], times.ticks[kept], report)
        rows = np.flatnonzero(kept)[order]
    del session, kept, ignored

    page, dwell = page[rows], _dwell(times, rows, begins)
    if len(copies := _duplicates(table, rows, page, dwell, report)):
        rows, page = np.delete(rows, copies), np.delete(page, copies)
        begins = np.delete(begins, copies)
        dwell = _dwell(times, rows, begins)
    filtered = [table.named(name) for name, _ in options.where]
    free = set(table.others(*keys, what, when, *filtered))
    checks.check_kinds(table, free, rows, page, begins, report)
    if value is None:
        checks.check_counts(table, free, report)
    if when is not None:
        checks.check_times(times, dwell, table.columns[when], options, report)
        checks.check_ties(table, when, free, rows, dwell, report)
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


def _roles(
    table: Table, options: LogOptions, report: LogReport
) -> tuple[list[int], int, int | None]:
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
            report.warn(
                f"Took {table.first(page)[:60]!r} as one page. If it is a visit, see --path."
            )
    return keys, page, time


def _duplicates(table: Table, rows: Ints, page: Ints, dwell: Floats, report: LogReport) -> Ints:
    """The places of the events that their id, session, page and time prove to be copies."""
    # Only events at the same time can be copies. `moment` numbers each run of those.
    tied = np.flatnonzero((dwell == 0) | np.append(False, dwell[:-1] == 0))
    moment = np.cumsum(np.append(True, dwell[tied[:-1]] != 0))[: len(tied)]
    alike = pl.DataFrame({"moment": moment, "page": page[tied]})
    for column in table.matching(columns.EVENT_ID):
        ids, name = table.text(column)[rows], table.columns[column]
        again = alike.with_columns(id=ids[tied]).select(~pl.struct(pl.all()).is_first_distinct())
        found: Ints = tied[(again.to_series() & ids[tied].is_not_null()).to_numpy()]
        # An id has a value for each event. A code for the kind of event, or the page, has fewer.
        events, distinct = ids.count() - len(found), ids.drop_nulls().n_unique()
        if 0.6 * events < distinct < events and column not in table.matching("id"):
            report.warn(f"Counted {several(events - distinct, 'row')} whose {name!r} repeats.")
        if distinct >= max(0.9 * events, 2):
            report.skipped(len(found), "event", f"that {name!r} shows to be duplicates")
            return found
    # Beside a session, a page and a time, any other column may tell the rows apart.
    for column in range(len(table.columns)) if len(table.columns) > 3 else ():
        if alike.is_duplicated().any():
            alike = alike.with_columns(table.values(column)[rows[tied]].alias(str(column)))
    if repeats := len(alike) - alike.n_unique():
        (report.warn if repeats > 0.02 * len(rows) else report.note)(
            f"Counted {several(repeats, 'row')} identical to another. If they are duplicates, "
            "remove them, or export each event's id as a column event_id."
        )
    return tied[:0]
