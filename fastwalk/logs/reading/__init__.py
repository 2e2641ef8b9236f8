"""From a file or a DataFrame to visits.

`read_any` tells the log's layout, and hands it to that layout's reader: `events` for a view a row,
`paths` for a table with a visit a row, `lines` for a visit a line under no header. Each gives
`Views`, which `views.assemble` makes into `Visits`. A `clickstream` has no visits, only `Flows`.
"""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.flows import Flows
from fastwalk.logs.reading import clickstream, columns, events, lines, paths, selecting
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views, assemble
from fastwalk.logs.report import LogReport
from fastwalk.logs.visits import Visits
from fastwalk.tables import Rows, Table, TextFile, load
from fastwalk.text import is_date, is_number, key


def read_log(
    log: Any,
    *,
    layout: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    path: str | None = None,
    count: str | Sequence[str] = (),
    session: str | Sequence[str] | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    dates: str | None = None,
    page: str | None = None,
    gap: str | timedelta | None = None,
    exit: str | Sequence[str] = (),
    reward: str = "views",
    last_view: float | str | None = None,
    max_length: int | None = None,
    min_visits: int | None = None,
    where: str | Sequence[str] | Mapping[str, Any] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    ignore: str | Sequence[str] = (),
    strip_query: bool = False,
    value: str | None = None,
) -> Visits:
    """The visits in a file, or in a pandas or Polars DataFrame. Their `report` says what was read.

    An option that the log makes obvious isn't needed.

    layout: "paths" (a visit a row) or "events" (a view a row).
    separator: what stands between pages in a path, or between the columns of events.
    decimal: "point" or "comma", where numbers could have either.
    path, count: the column of paths, and the columns that add up to how often each was taken.
    session, time, page: the columns of events. Several columns may make up the session.
    time_unit: "s", "ms", "us", "ns" or "days", for times that are numbers.
    dates: "day-first" or "month-first", where dates could be either.
    gap: an idle time, such as "30m", after which a session's next view begins a new visit.
    exit: labels that mark the end of a visit, and aren't pages.
    reward: what a view earns: "views" (1) or "seconds" (the time until the next).
    last_view: the seconds that a visit's last view earns (0), or "mean" for the others' mean.
    max_length: drop visits of more views than this.
    min_visits: the entries that make a page playable in a replay (30).
    where: the rows to keep, as "device=mobile", a list of such, or {"device": "mobile"}.
    since, until: keep the visits that began from and up to these dates, such as "2024-03-31".
    ignore: labels that aren't pages, whose views are left out.
    strip_query: take the query, from ? on, off each address.
    value: a column to earn in place of views, such as revenue.
    """
    options = {name: value for name, value in locals().items() if name != "log"}
    visits = read_any(log, options)
    if isinstance(visits, Flows):
        raise FastwalkError(
            f"{visits.name} is a clickstream: it counts clicks on links, and holds no visits to "
            "replay. Make a graph of it with `fastwalk fit`, and run that."
        )
    return visits


def read_any(source: Any, given: Mapping[str, Any]) -> Visits | Flows:
    """A log's visits or, if it has only counts of clicks, those. It may have been read already."""
    options = specs.build(LogOptions, {name: x for name, x in given.items() if x is not None})
    if isinstance(source, Visits | Flows):
        if options != LogOptions():
            raise FastwalkError("these visits are already read. Pass such options to read_log.")
        return source
    report = LogReport(str(source) if isinstance(source, str | os.PathLike) else "DataFrame")
    log = _read(source, options, report)  # Once it returns, the file's text is out of memory.
    return assemble(log, options, report) if isinstance(log, Views) else log


def _read(source: Any, options: LogOptions, report: LogReport) -> Views | Flows:
    table = load(source, options.separator)
    if isinstance(table, TextFile):
        table = clickstream.find(table, options) or _find_table(table, options) or table
    if isinstance(table, TextFile):
        views = lines.read(table, options, report)
        options.refuse_unused("paths with no header", report.name)
        return views
    report.skipped(table.titles, "line", "above the table")
    report.skipped(table.empty_rows, "row", "with no data")
    layout = options.layout or _layout(table, options)
    options.refuse_unused(layout, report.name)
    selecting.keep_rows(table, options, report)
    if layout == "clickstream":
        return clickstream.read(table, options, report)
    return (paths.read if layout == "paths" else events.read)(table, options, report)


def _find_table(file: TextFile, options: LogOptions) -> Table | None:
    """The table in a text file, or None if it has no header and so is a visit a line."""
    given = [*options.session, options.time, options.page, options.path, *options.count]
    named = {key(name): name for name in given if name not in (None, "none")}

    def is_header(cells: list[str], below: Rows) -> bool:
        if len(cells) < 2 or any(">" in cell for cell in cells):
            return False
        # A comment is a header only if the rows have its very columns.
        if cells[0].startswith(("#", "% ")) and len(cells) not in map(len, below):
            return False
        if named:
            return named.keys() <= set(map(key, cells))
        # A visit can pass through pages named user and product, but those turn up in other rows.
        rows, names = [row for row in below if row != cells] or below, set(cells)
        fits = sum(len(x) <= len(cells) and (names.isdisjoint(x) or _timed(x)) for x in rows)
        if fits < 0.8 * len(rows) or any(map(is_number, cells)):
            return False
        found = [(role, name) for name in map(key, cells) for role in columns.roles(name)]
        roles = {role for role, _ in found}
        two_roles = len(roles) > 1 and len({name for _, name in found}) > 1
        first = rows[0] if rows and len(rows[0]) > 1 else []
        event = "session" in roles and any(
            is_date(x) or re.match(columns.ADDRESS, x) for x in first
        )
        return "path" in roles or (options.layout != "paths" and (two_roles or event))

    if place := file.find(is_header):
        return file.table(*place)
    if not named and options.layout != "events":
        return None
    # The options say that there is a header. It is likely the widest row, or the first above paths.
    separator, rows = file.likely_rows()
    top = max(rows, key=lambda line: len(rows[line]), default=0)
    top = min(rows, default=0) if ">" in file.head[top] else top
    for missing in named.keys() - set(map(key, rows.get(top, []))):
        raise FastwalkError(f"{file.name}: {unknown('column', named[missing], rows.get(top, []))}")
    return file.table(top, separator)


def _timed(row: list[str]) -> bool:
    """Whether the row holds a date and time, as an event does and a visit's pages don't."""
    return any(":" in cell and is_date(cell) for cell in row)


def _layout(table: Table, options: LogOptions) -> str:
    if clickstream.has_columns(table.columns):
        return "clickstream"
    if options.path or options.count:
        return "paths"
    if options.session or options.page or (path := columns.choose(table, "path")) is None:
        return "events"
    # In an event log, a column named path holds the page's address.
    session, time = (set(table.matching(*columns.NAMES[role])) for role in ("session", "time"))
    single = session - {path} or (time and not table.share(path, "[ ;|,]"))
    return "events" if single and not paths.holds_paths(table, path) else "paths"
