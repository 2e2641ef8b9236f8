"""Telling which layout a log has, and handing it to that layout's reader."""

import os
from collections.abc import Sequence
from typing import Any

from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs import clickstream, columns, events, lines, paths
from fastwalk.logs.flows import Flows
from fastwalk.logs.options import ONLY_FOR, LogOptions
from fastwalk.logs.report import Report
from fastwalk.logs.views import Views, assemble
from fastwalk.logs.visits import Visits
from fastwalk.tables.cells import is_number, key
from fastwalk.tables.frames import frame_table, is_parquet, parquet_table
from fastwalk.tables.sheet import Rows, Sheet
from fastwalk.tables.table import Table


def read(source: Any, options: LogOptions) -> Visits | Flows:
    report = Report(str(source) if isinstance(source, str | os.PathLike) else "DataFrame")
    log = _read(source, options, report)  # which lets go of the file's text
    return assemble(log, options, report) if isinstance(log, Views) else log


def _read(source: Any, options: LogOptions, report: Report) -> Views | Flows:
    if not isinstance(source, str | os.PathLike):
        table = frame_table(source)
    elif is_parquet(source):
        table = parquet_table(source)
    else:
        sheet = Sheet.read(source, options.separator)
        if (found := _find_table(sheet, options)) is None:
            views = lines.read(sheet, options, report)
            _check_options("paths", options, report)
            return views
        table = found
    report.skipped(table.titles, "line", "above the table")
    report.skipped(len(table.empty_rows), "row", "with no data")
    layout = options.layout or _layout(table, options)
    _check_options(layout, options, report)
    if layout == "clickstream":
        return clickstream.read(table, options, report)
    return (paths.read_table if layout == "paths" else events.read)(table, options, report)


def _find_table(sheet: Sheet, options: LogOptions) -> Table | None:
    """The table in a text file, or None if it has no header and so is a visit a line."""
    if options.layout in (None, "clickstream"):
        if table := clickstream.find(sheet, certain=options.layout is not None):
            return table
        if options.layout:
            raise FastwalkError(
                f"{sheet.name} isn't a clickstream: its rows must hold prev, curr, type and n."
            )
    given = [options.session, options.time, options.page, options.path, *options.count]
    named = [name for name in given if name not in (None, "none")]
    wanted = {key(name) for name in named}

    def is_header(cells: list[str], below: Rows) -> bool:
        keys = {key(cell) for cell in cells}
        if len(cells) < 2 or any(">" in cell for cell in cells):
            return False
        if wanted:
            return wanted <= keys
        roles = {role for role in columns.NAMES if keys & columns.keys(role)}
        known = sum(any(name in columns.keys(role) for role in roles) for name in keys)
        # A visit can pass through pages named user and product, but those turn up in other rows.
        rows = [row for row in below if row != cells] or below
        fits = sum(len(row) <= len(cells) and not set(row) & set(cells) for row in rows)
        if fits < 0.8 * len(rows) or any(map(is_number, cells)):
            return False
        return "path" in roles or (options.layout != "paths" and known > 1 and len(roles) > 1)

    if place := sheet.find(is_header):
        return sheet.under_header(*place)
    if named or options.layout == "events":
        separator, rows = sheet.grid()
        widest = max(rows, key=lambda line: len(rows[line]), default=0)
        if len(cells := sheet.cells(widest, separator)) < 2 or ">" in sheet.head[widest]:
            widest = min(rows, default=0)
            cells = sheet.cells(widest, separator)
        for name in named:
            if key(name) not in map(key, cells):
                raise FastwalkError(f"{sheet.name}: {unknown('column', name, cells)}")
        return sheet.under_header(widest, separator)
    return None


def _layout(table: Table, options: LogOptions) -> str:
    if clickstream.has_columns(table.columns):
        return "clickstream"
    if options.path or options.count:
        return "paths"
    if options.session or options.page or options.time:
        return "events"
    path = columns.find(table, "path")
    if path is None:
        return "events"
    # In an event log, a column named path holds the page's address.
    visits = any(
        cell.startswith(("[", "(")) or any(arrow in cell for arrow in paths.ARROWS)
        for cell in table.sampled(path)
    )
    return "paths" if visits or not _has(table.columns, "session") else "events"


def _has(names: Sequence[str], role: str) -> bool:
    return any(key(name) in columns.keys(role) - columns.keys("path") for name in names)


def _check_options(layout: str, options: LogOptions, report: Report) -> None:
    unused = [flag for other in ONLY_FOR if other != layout for flag in options.used(other)]
    if layout == "clickstream" and options.max_length:
        unused.append("--max-length")
    if unused:
        raise FastwalkError(
            f"{report.name} has the layout {layout}, to which {' and '.join(unused)} can't apply. "
            "Leave that out, or give another --layout."
        )
