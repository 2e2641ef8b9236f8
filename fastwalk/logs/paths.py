"""Logs with a visit on each row: as a path such as `a > b`, or with a step in each cell."""

import csv
import functools
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from fastwalk.arrays import Floats
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError
from fastwalk.logs import columns, filters
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.times import calendar, try_times
from fastwalk.logs.views import Views, read_values
from fastwalk.tables import LINE, Column, Table, TextFile, read_errors, unclosed_quote
from fastwalk.text import counts_up, is_integer, is_number, key

ARROWS = (" > ", "-->", "->", "=>", "→", " » ", " › ", ">")
COMMENT = r"^(?:[#%](?:\s|$)|sep=.$)"
# Each of these turns up inside pages' names more often than those before it.
_SEPARATORS = (*ARROWS, "\t", ";", "|", ",", " ")
_UNUSUAL = [*(f" {mark} " for mark in (*"-/:+.", "then", "to")), *"^~•·¦§\\*", "::", "__"]
STEP = r".*(url|uri|page|path|step|touch|click|screen|state|channel).*|[xvtsp]?|col(umn)?|event"
_HEADING = "id|(visit|session|journey|route|step)s?|first"
_MOST = 1e15  # visits on one path, so that counts stay whole numbers in floating point


def holds_paths(column: Column) -> bool:
    """Whether the cells are whole visits, and not one page each."""
    arrows = "|".join([r"^[\[(].*[\])]$", *ARROWS])
    lists = r"^[^/]*[;|,\t]|[;|, ]\s*(/|https?://)"
    return column.share(arrows) > 0 or column.share(lists) > 0.2


def read_column(table: Table, options: LogOptions, report: LogReport) -> Views:
    """The views in a table with a column of paths."""
    fits = [table.named(options.path)] if options.path else table.matching(columns.PATH)
    if len(fits := list(filter(holds_paths, fits)) or fits) != 1:
        likely = sorted(table.columns, key=lambda column: not holds_paths(column))
        raise columns.undecided("path", fits or likely)
    paths = fits[0].values()
    report.note(f"Read {several(len(paths), 'path')} from {fits[0]}.")
    if isinstance(paths.dtype, pl.List | pl.Array):
        with read_errors(f"the paths of {table.name}"):
            return _from_rows(table, fits, paths.cast(pl.List(pl.String)), options, report)
    paths = _plain_spaces(fits[0].text())
    given = None if options.separator == table.separator else options.separator
    if (pages := _as_lists(paths, report)) is None:
        pages = _split(paths, given or _separator(paths, in_cells=True), report)
    return _from_rows(table, fits, pages, options, report)


def numbered_steps(names: Sequence[str], stem: str = STEP) -> list[int]:
    """The columns that a header numbers as the steps of a visit, such as X1, X2 and X3."""
    series = defaultdict(list)
    for at, name in enumerate(map(key, names)):
        if re.search(r"\d", name) and re.fullmatch(stem, bare := re.sub(r"\d+", "", name)):
            series[bare].append(at)
    found = [name for name in series if len(series[name]) > 1]
    # An export may number several facts about each step. The page is the one named as an address.
    found.sort(key=lambda name: (not name.startswith("url"), "page" not in name, len(name)))
    return series[found[0]] if found else []


def read_wide(table: Table, options: LogOptions, report: LogReport) -> Views:
    """The views in a table with a column for each step."""
    free = filters.left_over(table, [], options)
    steps = [Column(table, position) for position in numbered_steps(table.names)]
    if steps := [column for column in steps if column in free]:
        steps.sort(key=lambda column: [int(x) for x in re.findall(r"\d+", column.name)])
        # The first step may have a name of its own, as in entry, step2, step3.
        before = Column(table, min(column.position for column in steps) - 1)
        if before in free and not is_number(before.first):
            seen = before.sample.is_in(pl.concat(column.sample for column in steps).implode())
            steps = [before, *steps] if 2 * seen.sum() > seen.count() else steps
    else:
        facts = columns.SESSION, columns.COUNT, columns.TIME, "id|date|"
        steps = [x for x in free if not x.is_named(*facts) and not columns.is_moment(x)]
    if not steps:
        raise FastwalkError(f"{table.name} has no column of pages.")
    cells = pl.DataFrame({str(step.position): _matomo_views(step) for step in steps})
    report.note(f"Read {several(len(cells), 'row')}, with steps from {steps[0]} to {steps[-1]}.")
    pages = _unpadded(cells.select(pl.concat_list(pl.all())).to_series())
    return _from_rows(table, steps, pages, options, report)


def _matomo_views(step: Column) -> pl.Series:
    """A step's cells. Matomo lists downloads and events too, and calls a page view an action."""
    name, cells = key(step.name), step.text()
    kind = step.table.find("type" + name[3:]) if name.startswith("urlactiondetails") else None
    return cells if kind is None else cells.set(kind.text().ne_missing("action"), None)


def _unpadded(pages: pl.Series) -> pl.Series:
    """The lists without the empty and NA cells at their ends."""
    cell = pl.element().str.strip_chars().fill_null("")
    filled = ~cell.is_in(["", *columns.BLANKS])
    return pages.list.eval(pl.element().filter(filled.cum_sum(reverse=True) > 0))


def _from_rows(
    table: Table, taken: list[Column], pages: pl.Series, options: LogOptions, report: LogReport
) -> Views:
    """The views in each row's pages, with how often and when the table says that it was taken."""
    free = filters.left_over(table, taken, options)
    for column in free:
        filters.check_flag(column)
    weight = None
    if counts := _count_columns(table, free, options):
        report.note(f"Counted each by {' + '.join(map(str, counts))}.")
        each = [table.numbers(x, most=_MOST, decimal=options.decimal, whole=True) for x in counts]
        weight = np.sum(each, axis=0)
    views = _flatten(pages, options, report, weight)
    if options.value:  # A path earns it at its last view, and shares it among its visits.
        last = np.roll(views.begins, -1)
        views.earned = np.zeros(len(last))
        views.earned[last] = read_values(table, views)[views.rows[last]] / views.weights(last)
    if len(clocks := columns.times(table, taken, [], options.time)) > 1 and options.has_dates:
        raise columns.undecided("time", clocks)
    views.times = calendar(table, try_times(clocks, options), options)
    return views


def _count_columns(table: Table, free: list[Column], options: LogOptions) -> list[Column]:
    """The columns that add up to how often each row's visit occurred."""
    if options.count:
        return columns.given(table, options.count)
    if len(fits := [column for column in free if column.is_named(columns.COUNT)]) == 1:
        return fits
    if not fits and len(both := table.matching("totalconversions|totalnull")) == 2:
        return both  # as ChannelAttribution's tables have it
    other = table.matching("no|row|rank|.*id|(path)?length|steps", columns.ORDER)
    other += table.matching("")[:1] if any(table.names) else []  # a DataFrame's index
    if options.session or table.matching(columns.SESSION):  # Then a row is likely one visit.
        single = table.matching(columns.VISIT, columns.CASE, columns.ORDER)
        other += free if single else table.matching(columns.SESSION, columns.AMOUNT)
    if fits := fits or [x for x in free if x not in other and is_number(x.first)]:
        doubt = columns.undecided("count", fits)
        doubt.readings["If a row is one visit"] = {"count": ["none"]}
        raise doubt
    return []


def read_lines(file: TextFile, options: LogOptions, report: LogReport) -> Views:
    """The views in a file with a visit on each line and no header, in plain form or in SPMF's."""
    lines = file.lines().collect()
    lines = lines.with_columns(_plain_spaces(lines["line"]).str.strip_chars(" \ufeff"))
    lines = lines.filter(LINE.str.contains(r'[^\s,;"]'))
    spmf = lines["line"].tail(5).str.contains(r"(^|\s)-1\s+(\S+\s+)?-2\s*$").any()
    comments = lines["line"].str.contains("^[#%@]" if spmf else COMMENT)
    report.did("Skipped", comments.sum(), "line", "of comment")
    notes, lines = lines.filter(comments)["line"], lines.filter(~comments)
    if len(lines) > 1 and re.fullmatch(f"(?!pages)({columns.PATH})", key(lines["line"][0][:99])):
        header = lines["line"] == lines["line"][0]  # Joined files repeat it.
        report.did("Skipped", header.sum(), "line", "of header")
        lines, options = lines.filter(~header), options.plus({"skip": 0})
        lines = lines.with_columns(LINE.str.replace(r'^"([^"]*)"$', "$1"))  # Each line is one cell.
    report.note(f"Read {several(len(lines), 'line')}, each a visit.")
    pages = _spmf(lines, notes, report) if spmf else _as_lists(lines["line"], report)
    if pages is not None:
        return _flatten(pages, options, report)
    separator = options.separator or _separator(lines["line"])
    pages = _split_lines(lines, separator, report)
    if options.skip is None and options.layout != "paths":
        _check_title(lines, pages, separator)
    if not options.layout:
        _check_end_cells(pages)
    if options.layout == "wide":
        pages = _unpadded(_without_ids(pages, options.session))
    return _flatten(pages, options, report)


def _without_ids(pages: pl.Series, positions: Sequence[str]) -> pl.Series:
    widest = pages.list.len().max() or 0
    for position in positions:
        if not (is_integer(position) and 1 <= int(position) <= widest):  # type: ignore[operator]
            raise FastwalkError(f"--session {position!r} is neither a column's name nor its place.")
    place = pl.int_range(1, pl.len() + 1)
    return pages.list.eval(pl.element().filter(~place.is_in(list(map(int, positions)))))


def _split_lines(lines: pl.DataFrame, separator: str, report: LogReport) -> pl.Series:
    """Each line as a list of pages, which may be in quotes."""
    if separator in ARROWS or len(separator) > 1:
        # A spreadsheet saves the path as one cell, and pads the row.
        line = LINE.str.strip_chars_end(",;\t")
        inner = line.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
        return _split(lines.select(inner.fill_null(line)).to_series(), separator, report)
    if not lines["line"].str.contains('"').any():
        return _split(lines["line"], separator, report)
    report.note(f"Split paths at {separator!r}, outside quotes.")
    rows: list[list[str]] = []
    for number, text in lines.iter_rows():
        try:
            rows += csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True)
        except csv.Error:
            raise unclosed_quote(report.name, number) from None
    return pl.Series(rows, dtype=pl.List(pl.String))


def _spmf(lines: pl.DataFrame, notes: pl.Series, report: LogReport) -> pl.Series:
    """SPMF's form: -1 ends a step and -2 a visit, `<3>` is a time, and `@ITEM=7=home` a name."""
    lines = lines.with_columns(LINE.str.replace_all(r"<\d+>\s*", "").str.strip_chars())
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


def _head(pages: pl.Series) -> list[list[str]]:
    """The pages of the first visits."""
    cells = pages.head(200).list.head(200).to_list()
    return [[page.strip() for page in row if page.strip()] or [""] for row in cells]


def _check_title(lines: pl.DataFrame, pages: pl.Series, separator: str) -> None:
    """Doubt first lines that share no page with the rest, and are unlike them."""
    rows, numbers = _head(pages), lines["number"].head(200).to_list()
    if len(rows) < 3:
        return
    # A title is the first line, or the first few if the only empty line sets them apart.
    gaps = [at for at in range(1, len(numbers)) if numbers[at] > numbers[at - 1] + 1]
    apart = gaps[0] if len(gaps) == 1 and gaps[0] <= min(8, len(rows) / 2) else 0
    end, first = apart or 1, lines["line"][0]
    above, below = ([page for row in part for page in row] for part in (rows[:end], rows[end:]))
    coded = [all(re.match(r"/|http|\d+$", page) for page in part) for part in (above, below)]
    unseen = not pages[end:].explode().str.strip_chars().is_in(above).any()
    if coded[1]:  # Words stand out from addresses, and from numbers even if they are seen again.
        odd = not coded[0] and (unseen or all(map(is_integer, below)))
    else:
        worded = " " in first and (separator == " " or separator not in first)
        named = any(re.fullmatch(_HEADING, key(page)) for page in above)
        # Where pages recur a lot, a line of new ones is odd enough, unless it has arrows.
        rare = 2 * len(set(below)) <= len(below) and (len(above) == 1 or separator not in ARROWS)
        odd = unseen and len(set(below)) < len(below) and bool(apart or worded or named or rare)
    if odd:
        raise Doubt(
            f"line {numbers[0]}, {first[:60]!r}, looks like a title or a header.",
            {"If it is": {"skip": numbers[end - 1]}, "If it is a visit": {"skip": 0}},
        )


def _check_end_cells(pages: pl.Series) -> None:
    """Doubt first or last cells that occur nowhere else in a line, and look like ids or counts."""
    if len(rows := _head(pages)) < 3:
        return
    firsts, lasts = [row[0] for row in rows], [row[-1] for row in rows]
    readings: Readings = {}
    numbered = len(rows) >= 5 and counts_up(firsts)
    if numbered or _stand_apart(firsts, [row[1:] for row in rows], least=3):
        readings["If those are no pages"] = {"layout": "wide", "session": ["1"]}
    prefixed = all(re.match(r"\S*\d\S*[:\s]", x) for x in firsts) and len(set(firsts)) == len(rows)
    counted = _stand_apart(lasts, [row[:-1] for row in rows], least=max(len(rows), 5))
    if readings or prefixed or counted:
        one, other, *_ = firsts if readings or prefixed else lasts
        raise Doubt(
            f"{one!r}, {other!r} and the like may hold an id or a count. A count needs a column "
            "of its own, beside one named path.",
            readings | {"If they are pages": {"layout": "paths"}},
        )


def _stand_apart(cells: list[str], rest: list[list[str]], least: int) -> bool:
    """Whether cells are never among the rest, and have `least` values or a form of their own."""
    pages = [page for row in rest for page in row]
    if not all(rest) or not set(cells).isdisjoint(pages) or len(set(pages)) == len(pages):
        return False
    numbers = all(map(is_number, cells)) and not any(map(is_number, pages))
    codes = all(re.search(r"\d", x) for x in cells) and not any(re.search(r"\d", x) for x in pages)
    return numbers or len(set(cells)) >= (2 if codes else least)


def _plain_spaces(paths: pl.Series) -> pl.Series:
    """The paths with plain spaces. Text copied from a web page has others around its arrows."""
    return paths.str.replace_all(r"[\p{Zs}&&[^ ]]", " ")


def _as_lists(paths: pl.Series, report: LogReport) -> pl.Series | None:
    """The pages, if every path is written `['a', 'b']` or `[1, 2]`, as pandas saves a list."""
    item = r"""'[^']*'|"[^"]*"|\d+"""
    whole = rf"^\[\s*(?:(?:{item})[\s,]*)*\]$"
    if not len(paths) or not all(part.str.contains(whole).all() for part in (paths[:9], paths)):
        return None
    report.note("Read each path as a list in brackets.")
    unquoted = pl.element().str.replace(r"""^['"](.*)['"]$""", "$1")
    return paths.str.extract_all(item).list.eval(unquoted)


def _separator(paths: pl.Series, in_cells: bool = False) -> str:
    """What stands between pages: the first of the usual separators that the paths hold."""

    @functools.cache
    def holding(mark: str) -> int:
        return int(paths.str.contains(mark, literal=True).sum())

    # In a marker such as <s>, the > is no arrow.
    usual = [x for x in _SEPARATORS if holding(x) and (x != ">" or holding(x) != holding("<"))]
    first = usual[0] if usual else " "
    # A separator that is much rarer than a later one may just be part of some page's name.
    # That is seldom so of an arrow, and the later one is often a space within names.
    share = 0.05 if first == " > " else 0.5
    rivals = [x for x in usual if holding(first) < share * (0.1 if x == " " else 1) * holding(x)]
    unspaced = "[^ ]> | >[^ =>]|[^ ]>[^ =>]"
    if first == " > " and paths.str.replace_all(r"</?\w+>", "x").str.contains(unspaced).any():
        rivals.append(">")
    if usual and first in " ,":  # Split at spaces, `a / b` would pass through a page named `/`.
        for mark in (mark for mark in _UNUSUAL if 2 * holding(mark) > holding(first)):
            at_end = paths.str.starts_with(mark.lstrip()) | paths.str.ends_with(mark.rstrip())
            rivals += [] if at_end.any() else [mark]
    if rivals:
        marks, spelt = [*rivals[:2], first], {" ": "space", "\t": "tab"}
        counts = ", ".join(f"{x!r} is in {several(holding(x), 'path')}" for x in marks)
        raise Doubt(
            f"the separator isn't plain: {counts}.",
            {f"If {x!r} stands between pages": {"separator": spelt.get(x, x)} for x in marks},
        )
    if in_cells and usual == [" "]:  # A cell such as `Contact us` reads as a name.
        spaced = paths.filter(paths.str.contains(" ", literal=True)).head(200)
        if spaced.str.contains(r"^\p{Lu}\p{Ll}*( \p{Ll}+)+$").all():
            raise Doubt(
                f"{spaced[0][:60]!r} could be one page, as in a report of totals, or several.",
                {"If it is several": {"separator": "space"}, "If it is one": {"separator": ">"}},
            )
    return first


def _split(paths: pl.Series, separator: str, report: LogReport) -> pl.Series:
    """Each path as a list of pages, some of which may be empty or padded."""
    report.note(f"Split paths at {separator!r}.")
    if separator == " ":
        return paths.str.replace_all("\t", " ", literal=True).str.split(" ")
    if separator == " > ":  # An arrow at either end has lost its outer space.
        paths = paths.str.strip_suffix(" >").str.strip_prefix("> ")
    return paths.str.strip_suffix(separator).str.split(separator)


def _flatten(
    pages: pl.Series, options: LogOptions, report: LogReport, counts: Floats | None = None
) -> Views:
    """The views in a list of pages for each path."""
    sizes = pages.list.len().fill_null(0).to_numpy()
    cells = pages.filter(sizes > 0).explode().str.strip_chars().replace("", None)
    views = Views(cells, options, report)
    path, kept = np.repeat(np.arange(len(pages), dtype=np.int32), sizes), views.codes >= 0
    empty = len(pages) - np.count_nonzero(np.bincount(path[kept]))
    report.did("Skipped", empty, "path", "with no pages")
    if counts is not None:
        report.did("Skipped", np.sum(counts == 0), "path", "with a count of 0")
        kept &= counts[path] > 0
    kept &= ~views.ignored
    views.page, views.rows, views.counts = views.codes[kept], path[kept], counts
    views.begins = np.diff(views.rows, prepend=-1) != 0
    return views
