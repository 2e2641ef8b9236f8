"""A file with a visit on each line and no header, in plain form or in SPMF's.

Nearly any text could be read so. The checks here refuse what is more likely something else.
"""

import csv
import re

import polars as pl

from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import columns, paths
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import LINE, TextFile, unclosed_quote
from fastwalk.text import is_clock, is_date, is_integer, is_number, key

_GRAPH = "is a graph file, not a log. Try `fastwalk inspect`."
_EVENTS = "For events, give it a header and name the columns with --session, --time and --page"
_IF_VISITS = "If each line is a visit, add --layout paths."


def read(file: TextFile, options: LogOptions, report: LogReport) -> Views:
    if re.search(r"(?im)matrixmarket|<graphml|^graph\s*\[", "\n".join(file.head[:3])):
        raise FastwalkError(f"{file.name} {_GRAPH}")
    lines = file.lines().with_columns(paths.plain_spaces(LINE).str.strip_chars()).collect()
    lines = lines.filter(LINE.str.contains(r"[^\s,;]"))
    spmf = lines["line"].tail(5).str.contains(r"(^|\s)-1\s+(\S+\s+)?-2$").any()
    comments = lines["line"].str.contains("^[#%@]" if spmf else r"^(?:[#%](?:\s|$)|sep=.$)")
    report.skipped(int(comments.sum()), "comment line")
    notes, lines = lines.filter(comments)["line"], lines.filter(~comments)
    if len(lines) > 1 and re.fullmatch(f"(?!pages)({columns.PATH})", key(lines["line"][0][:99])):
        header = lines["line"] == lines["line"][0]  # joined files repeat it
        report.skipped(int(header.sum()), "line", "of header")
        lines = lines.filter(~header)
    report.note(f"Read {several(len(lines), 'line')}, each a visit.")
    pages = _spmf(lines, notes, report) if spmf else paths.as_lists(lines["line"], report)
    if pages is None:
        pages = _split(file, lines, options, report)
    return paths.flatten(pages, options, report)


def _split(
    file: TextFile, lines: pl.DataFrame, options: LogOptions, report: LogReport
) -> pl.Series:
    """Each line as a list of pages."""
    if not options.layout and not lines["line"].str.contains_any(list(paths.ARROWS)).any():
        _refuse_table(file, lines.head(200).filter(~LINE.str.starts_with("#"))["line"])
    separator = options.separator or paths.separator_of(lines["line"], file.name)
    if separator in paths.ARROWS:
        if not options.separator:
            _refuse_columns(lines["line"], separator, file.name)
        # A spreadsheet saves the path as one cell, and pads the row.
        line = LINE.str.strip_chars_end(",;\t")
        inner = line.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
        lines = lines.with_columns(inner.fill_null(line))
    if len(separator) == 1 and separator != ">" and lines["line"].str.contains('"').any():
        report.note(f"Split paths at {separator!r}, outside quotes.")
        rows: list[list[str]] = []
        for number, text in lines.iter_rows():
            try:
                rows += csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
            except csv.Error:
                raise unclosed_quote(file.name, number) from None
        pages = pl.Series(rows, dtype=pl.List(pl.String))
    else:
        pages = paths.split(lines["line"], separator, report)
    if not options.layout and len(lines) > 2:
        _check_first(lines, pages, separator, report)
    return pages


def _spmf(lines: pl.DataFrame, notes: pl.Series, report: LogReport) -> pl.Series:
    """-1 ends each step and -2 the visit. `<3>` is a step's time, and `@ITEM=7=home` a name."""
    lines = lines.with_columns(LINE.str.replace_all(r"<\d+>\s*", ""))
    odd = lines.filter(~LINE.str.contains(r"^(?:[^\s-]\S*\s+-1\s+)*(?:[^\s-]\S*\s+)?-2$"))
    if len(odd):
        raise FastwalkError(
            f"{report.name}, line {odd['number'][0]}: in SPMF's form, a visit has -1 after each "
            "page and -2 at its end. Several pages in one step have no order, and can't be read."
        )
    report.note("Took -1 as the end of a step and -2 as the end of a visit, as SPMF does.")
    pages = lines["line"].str.replace_all(r"\s+-1\b|\s*-2$", "").str.extract_all(r"\S+")
    names = dict(re.findall(r"(?m)^@ITEM=(.+?)=(.+)", "\n".join(notes)))
    distinct = names and len(set(names.values())) == len(names)
    return pages.list.eval(pl.element().replace(names)) if distinct else pages


def _refuse_columns(lines: pl.Series, arrow: str, name: str) -> None:
    """In `a > b,3`, the 3 is another column, and no part of a page's name."""
    visits = lines.filter(lines.str.contains(arrow, literal=True))
    for mark in ",;\t":
        cells = visits.str.strip_chars_end(mark).str.count_matches(mark, literal=True)
        numbered = visits.str.contains(rf'{mark}[\s"]*\d[\d.,]*[\s"]*({mark}|$)|^"?\d+"?{mark}')
        if numbered.all() or (len(visits) > 4 and cells.n_unique() == 1 and cells[0]):
            raise FastwalkError(
                f"{name} seems to have columns, split by {mark!r}, but none named path. "
                "Name them with --path COLUMN and --count COLUMN, or add a header such as "
                f"path,count. If each line is one whole visit, add --separator '{arrow}'."
            )


def _refuse_table(file: TextFile, head: pl.Series) -> None:
    """A table whose columns have unusual names, or none, would pass for visits of a few pages."""
    if 2 * head.str.contains(r'(^|[\s",])(GET|POST|HEAD)[\s",]+(/|http)').sum() > len(head):
        raise FastwalkError(
            f"{file.name} is a web server's log, whose requests include pictures, scripts and "
            f"robots. Make a table of its page views. {_EVENTS}."
        )
    separator, by_line = file.likely_rows()
    rows = [row for row in by_line.values() if not row[0].startswith("#")]
    body = rows[len(rows) // 2 :]  # well below any title
    width = len(body[0]) if body else 0
    alike = [row for row in rows if len(row) == width]
    even = width > 1 and len(alike) > 1 and sum(len(x) == width for x in body) >= 0.9 * len(body)
    header, below = (alike[0], list(zip(*alike[1:], strict=True))) if even else ([], [])
    # Where a last column is often empty, the rows are uneven, but the columns before it are full.
    full = list(zip(*body, strict=False)) if len(body) > 1 and width > 1 else []
    numeric, names = [all(map(is_number, column)) for column in below], set(map(key, header))

    clocks = 2 * head.str.contains(r"\d:\d\d:\d\d").sum() > len(head)
    times = any(all(is_date(x) or is_clock(x) for x in column) for column in below or full)
    numbers_and_words = any(numeric) and not (all(numeric) and is_number(header[0]))
    usual = any({"session", "time", "count"}.intersection(columns.roles(name)) for name in names)
    headed = usual and set(header).isdisjoint(cell for column in below for cell in column)
    all_one_length = even and len(alike) >= 30 and separator != " "
    if clocks or times or numbers_and_words or headed or all_one_length:
        matrix = even and all(numeric[1:]) and set(below[0]) <= set(header)
        if matrix or {"source", "target"} <= names:
            raise FastwalkError(f"{file.name} {_GRAPH}")
        top = next(row for row in rows if len(row) >= width)
        shown = columns.examples(zip(top[:12], alike[-1], strict=False))
        raise FastwalkError(
            f"{file.name} looks like a table, with columns that start {shown}. {_EVENTS}; for "
            f"paths, with --path and --count. {_IF_VISITS}"
        )


def _check_first(lines: pl.DataFrame, pages: pl.Series, separator: str, report: LogReport) -> None:
    """A first line that shares no page with the rest may be a title, and a first page an id."""
    numbers = lines["number"].head(200).to_list()
    cells = pages.head(200).list.head(200).to_list()
    rows = [[page.strip() for page in row if page.strip()] for row in cells]
    # A title is the first line, or the first few if the only empty line sets them apart.
    gaps = [at for at in range(1, len(numbers)) if numbers[at] > numbers[at - 1] + 1]
    apart = gaps[0] if len(gaps) == 1 and gaps[0] <= min(8, len(rows) / 2) else 0
    end, first = apart or 1, lines["line"][0].rstrip(",;")
    above, below = ([page for row in part for page in row] for part in (rows[:end], rows[end:]))
    unseen = not pages[end:].explode().str.strip_chars().is_in(above).any()
    worded = " " in first and (separator == " " or separator not in first)
    # A header has a name for each column, also for one that the rows below leave empty.
    widths = {line.count(separator) + 1 for line in lines["line"].head(200)}
    padded = widths == {len(rows[0])} and any(len(row) < len(rows[0]) for row in rows)
    title = unseen and (worded or padded) and len(set(below)) < len(below)
    steps = sum(bool(re.fullmatch(r"(step|page|touch|click)\d+", key(page))) for page in above) > 1
    over_numbers = all(map(is_integer, below)) and not all(map(is_integer, above))
    linked = [{bool(re.match(columns.ADDRESS, page)) for page in part} for part in (above, below)]
    over_addresses = unseen and len(above) > 1 and linked == [{False}, {True}]
    advice = f"{first[:60]!r} looks like a title or a header. If it is, start it with '# '."
    if over_numbers or over_addresses or (unseen and steps) or (title and apart):
        raise FastwalkError(f"{report.name}, line {numbers[0]}: {advice} {_IF_VISITS}")
    if title:
        report.warn(f"Line {numbers[0]} was read as a visit, but {advice} {_IF_VISITS}")
    # Pages recur, so first cells that never do, where the others do, are likely ids.
    entries, rest = [row[0] for row in rows if row], [page for row in rows for page in row[1:]]
    if len(set(rest)) < len(rest) and len({*entries, *rest}) == len(entries) + len(set(rest)):
        report.warn(
            f"Each line starts with a page that occurs only there, such as {entries[0]!r}. "
            "If those are visitors' ids, remove them."
        )
