"""A file with a visit on each line and no header, in plain form or in SPMF's.

Nearly any text could be read so. The checks here refuse what is more likely something else.
"""

import csv
import dataclasses
import re

import numpy as np
import polars as pl

from fastwalk.errors import FastwalkError
from fastwalk.logs import columns, paths
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import Report, several
from fastwalk.logs.views import Views
from fastwalk.tables.cells import is_clock, is_date, is_integer, is_number, key
from fastwalk.tables.sheet import LINE, Sheet

_NOT_A_VISIT = r"^(?:[#%](?:\s|$)|sep=.$)"


def read(sheet: Sheet, options: LogOptions, report: Report) -> Views:
    if "matrixmarket" in sheet.head[0].lower():
        raise _graph_file(sheet)
    line = paths.plain_spaces(LINE).str.strip_chars()
    lines = sheet.lines().with_row_index("number", 1).with_columns(line).collect()
    lines = lines.filter(LINE.str.contains(r"[^\s,;]"))
    spmf = bool(lines["line"].tail(5).str.contains(r"(^|\s)-1\s+-2$").any())
    comments = lines["line"].str.contains("^[#%@]" if spmf else _NOT_A_VISIT)
    report.skipped(int(comments.sum()), "comment line")
    notes, lines = lines.filter(comments)["line"], lines.filter(~comments)
    if len(lines) > 1 and key(lines["line"][0]) in columns.keys("path") - {"pages"}:
        header = lines["line"] == lines["line"][0]  # joined files repeat it
        report.skipped(int(header.sum()), "line", "of header")
        lines = lines.filter(~header)
    report.note(f"Read {several(len(lines), 'line')}, each a visit.")
    if spmf:
        return _spmf(lines, notes, report)
    if (pages := paths.as_lists(lines["line"], report)) is not None:
        return paths.flatten(pages, None, report)

    if not options.layout and not lines["line"].str.contains_any(list(paths.ARROWS)).any():
        _refuse_table(sheet)
    separator = options.separator or paths.separator_of(lines["line"], sheet.name)
    if not options.separator:
        _refuse_columns(lines, separator, report)
    if separator in paths.ARROWS:  # a spreadsheet saves the path as one cell, and pads the row
        line = LINE.str.strip_chars_end(",;\t")
        inner = line.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
        lines = lines.with_columns(inner.fill_null(line))
    if len(separator) == 1 and separator != ">" and lines["line"].str.contains('"').any():
        report.note(f"Split paths at {separator!r}, outside quotes.")
        pages = _quoted(lines, separator, sheet.name)
    else:
        pages = paths.split(lines["line"], separator, report)
    if not options.layout:
        _check_title(lines, pages, separator, report)
    views = paths.flatten(pages, None, report)
    if not options.layout:
        _check_ids(views, report)
    return views


def _graph_file(sheet: Sheet) -> FastwalkError:
    return FastwalkError(f"{sheet.name} is a graph file, not a log. Try `fastwalk inspect`.")


def _quoted(lines: pl.DataFrame, separator: str, name: str) -> pl.Series:
    rows: list[list[str]] = []
    for number, line in lines.iter_rows():
        try:
            rows += csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
        except csv.Error:
            raise FastwalkError(
                f"{name}, line {number}: a quoted page doesn't end with a quote just before the "
                'separator. Write a quote inside quotes twice, as "".'
            ) from None
    return pl.Series(rows, dtype=pl.List(pl.String))


def _spmf(lines: pl.DataFrame, notes: pl.Series, report: Report) -> Views:
    """-1 ends each step and -2 the visit. `<3>` is a step's time, and `@ITEM=7=home` a name."""
    lines = lines.with_columns(LINE.str.replace_all(r"<\d+>\s*", ""))
    odd = lines.filter(~LINE.str.contains(r"^(?:[^\s-]\S*\s+-1\s+)*(?:[^\s-]\S*\s+)?-2$"))
    if len(odd):
        raise FastwalkError(
            f"{report.name}, line {odd['number'][0]}: in SPMF's form, a visit has -1 after each "
            "page and -2 at its end. Several pages in one step have no order, and can't be read."
        )
    report.note("Took -1 as the end of a step and -2 as the end of a visit, as SPMF does.")
    steps = lines["line"].str.replace_all(r"\s+-1\s+|\s*-2$", " ").str.strip_suffix("-2")
    views = paths.flatten(steps.str.split(" "), None, report)
    items = (re.fullmatch(r"@ITEM=(.+?)=(.+)", note) for note in notes)
    names = {item[1]: item[2] for item in items if item}
    labels = [names.get(label, label).strip() for label in views.labels]
    return dataclasses.replace(views, labels=labels) if len(set(labels)) == len(labels) else views


def _refuse_columns(lines: pl.DataFrame, separator: str, report: Report) -> None:
    """In `a > b,3`, the 3 is another column, and no part of a page's name."""
    if separator not in paths.ARROWS:
        return
    visits = lines["line"].filter(lines["line"].str.contains(separator, literal=True))
    for mark in ",;\t":
        cells = visits.str.strip_chars_end(mark).str.count_matches(mark, literal=True)
        numbered = visits.str.contains(rf'{mark}[\s"]*\d[\d.,]*[\s"]*({mark}|$)|^"?\d+"?{mark}')
        if numbered.all() or (len(visits) > 4 and cells.n_unique() == 1 and cells[0]):
            raise FastwalkError(
                f"{report.name} seems to have columns, split by {mark!r}, but none named path. "
                "Name them with --path COLUMN and --count COLUMN, or add a header such as "
                f"path,count. If each line is one whole visit, add --separator '{separator}'."
            )


def _refuse_table(sheet: Sheet) -> None:
    """An event log whose columns have unusual names would pass for visits of three pages."""
    separator, by_line = sheet.grid()
    rows = list(by_line.values())
    body = rows[len(rows) // 2 :]
    width = len(body[0]) if body else 0
    alike = [row for row in rows if len(row) == width]
    if width < 2 or len(alike) < 2 or sum(len(row) == width for row in body) < 0.9 * len(body):
        return
    below = list(zip(*alike[1:], strict=True))
    names = {key(cell) for cell in alike[0]}
    numeric = [all(map(is_number, column)) for column in below]
    named = not set(alike[0]) & {cell for column in below for cell in column}
    if (
        any(all(is_date(cell) or is_clock(cell) for cell in column) for column in below)
        or (any(numeric) and (not all(numeric) or not is_number(alike[0][0])))
        or (named and any(names & columns.keys(role) for role in ("session", "time", "count")))
        or (len(alike) >= 30 and separator != " ")
    ):
        if {"source", "target"} <= names or (all(numeric[1:]) and set(below[0]) <= set(alike[0])):
            raise _graph_file(sheet)
        raise FastwalkError(
            f"{sheet.name} looks like a table that starts {', '.join(map(repr, alike[0][:12]))}. "
            "For events, give it a header and name the columns with --session, --time and --page; "
            "for counted paths, with --path and --count. If each line is a visit, add "
            "--layout paths."
        )


def _check_ids(views: Views, report: Report) -> None:
    """In `u1,a,b`, a first page that is never seen again is rather the visitor."""
    first = views.page[views.begins]
    seen = np.bincount(views.page)
    if len(first) > 2 and (seen[first] == 1).all() and seen.max() > 1:
        report.doubt(
            f"Each line starts with a page that occurs only there, such as "
            f"{views.labels[first[0]]!r}. If those are visitors' ids, remove them."
        )


def _check_title(lines: pl.DataFrame, pages: pl.Series, separator: str, report: Report) -> None:
    """A first line that is set apart from the rest, and shares no page with it, is no visit."""
    if len(lines) < 3:
        return
    numbers = lines["number"].head(200).to_list()
    rows = [[page.strip() for page in row if page.strip()] for row in pages.head(200).to_list()]
    gaps = [at for at in range(1, len(numbers)) if numbers[at] > numbers[at - 1] + 1]
    end = gaps[0] if len(gaps) == 1 and gaps[0] <= min(8, len(rows) / 2) else 0
    above, below = (
        [page for row in part for page in row] for part in (rows[: end or 1], rows[end or 1 :])
    )
    first = lines["line"][0].rstrip(",;")
    worded = " " in first and (separator == " " or separator not in first)
    numbered = all(map(is_integer, below)) and not all(map(is_integer, above))
    steps = sum(bool(re.fullmatch(r"(step|page|touch|click)\d+", key(page))) for page in above) > 1
    alone = not pages[end or 1 :].explode().str.strip_chars().is_in(above).any()
    wordy = alone and worded and len(set(below)) < len(below)
    advice = (
        f"{first[:60]!r} looks like a title or a header. If it is, delete it or start it with "
        "'# '. If it is a visit, add --layout paths."
    )
    if numbered or (alone and steps) or (wordy and end):
        raise FastwalkError(f"{report.name}, line {numbers[0]}: {advice}")
    if wordy:
        report.doubt(f"Line {numbers[0]} was read as a visit, but {advice}")
