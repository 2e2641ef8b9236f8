"""Telling which layout a log has, and handing it to that layout's reader."""

import os
import re
from collections.abc import Mapping
from typing import Any

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.flows import Flows
from fastwalk.logs.reading import clickstream, columns, events, lines, paths, selecting
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views, assemble
from fastwalk.logs.report import Report
from fastwalk.logs.visits import Visits
from fastwalk.tables.cells import is_date, is_number, key
from fastwalk.tables.opening import load
from fastwalk.tables.sheet import Rows, Sheet
from fastwalk.tables.table import Table

_ROLES = {role: re.compile("|".join(tiers)) for role, tiers in columns.NAMES.items()}


def read_any(source: Any, given: Mapping[str, Any]) -> Visits | Flows:
    """A log's visits or, if it has only counts of clicks, those. It may have been read already."""
    options = specs.build(LogOptions, {name: x for name, x in given.items() if x is not None})
    if isinstance(source, Visits | Flows):
        if options != LogOptions():
            raise FastwalkError("these visits are already read. Pass such options to read_log.")
        return source
    report = Report(str(source) if isinstance(source, str | os.PathLike) else "DataFrame")
    log = _read(source, options, report)  # which lets go of the file's text
    return assemble(log, options, report) if isinstance(log, Views) else log


def _read(source: Any, options: LogOptions, report: Report) -> Views | Flows:
    table = load(source, options.separator)
    if isinstance(table, Sheet):
        table = clickstream.find(table, options) or _find_table(table, options) or table
    if isinstance(table, Sheet):
        views = lines.read(table, options, report)
        options.refuse_unused("paths with no header", report.name)
        return views
    report.skipped(table.titles, "line", "above the table")
    report.skipped(table.empty_rows, "row", "with no data")
    layout = options.layout or _layout(table, options)
    options.refuse_unused(layout, report.name)
    selecting.keep_rows(table, options, report)
    readers = {"clickstream": clickstream.read, "paths": paths.read_table, "events": events.read}
    return readers[layout](table, options, report)  # type: ignore[return-value]


def _find_table(sheet: Sheet, options: LogOptions) -> Table | None:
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
        found = [(role, x) for x in map(key, cells) for role in _ROLES if _ROLES[role].fullmatch(x)]
        roles = {role for role, _ in found}
        typed = any(is_date(x) or re.match(columns.ADDRESS, x) for row in rows[:1] for x in row)
        sure = (len(roles) > 1 and len({name for _, name in found}) > 1) or (
            "session" in roles and typed and len(rows[0]) > 1
        )
        return "path" in roles or (options.layout != "paths" and sure)

    if place := sheet.find(is_header):
        return sheet.table(*place)
    if not named and options.layout != "events":
        return None
    separator, rows = sheet.grid()
    top = max(rows, key=lambda line: len(rows[line]), default=0)
    top = min(rows, default=0) if ">" in sheet.head[top] else top
    for missing in named.keys() - set(map(key, rows.get(top, []))):
        raise FastwalkError(f"{sheet.name}: {unknown('column', named[missing], rows.get(top, []))}")
    return sheet.table(top, separator)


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
    whose, when = (set(table.matching(*columns.NAMES[role])) for role in ("session", "time"))
    single = whose - {path} or (when and not table.share(path, "[ ;|,]"))
    return "events" if single and not paths.holds_paths(table, path) else "paths"
