"""From a file or a DataFrame to visits, or to a refusal that lists every doubt.

This module finds a file's table and tells its layout. `events` then reads a view a row, and `paths`
a visit a row. Both give `Views`, which `views.assemble` checks and makes into `Visits`. A
`clickstream` has no visits, only `Flows`.
"""

import dataclasses
import inspect
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from fastwalk import specs
from fastwalk.doubts import Doubt, Readings, read_or_refuse
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs import clickstream, columns, events, filters, paths, views
from fastwalk.logs.flows import Flows
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport
from fastwalk.logs.visits import Visits
from fastwalk.tables import LINE, Column, Row, Table, TextFile, load
from fastwalk.text import counts_up, is_clock, is_date, is_integer, is_number, key

_GRAPH = "is a graph file, not a log. Try `fastwalk inspect`."
_REMARK = r"^(?:[#%](?:\s|$)|##|#[A-Za-z-]+:|sep=.$)"  # a line that is never a header


def read_log(log: Any, **options: Any) -> Visits:
    """The visits in a file, or in a pandas or Polars DataFrame. Their `report` says what was read.

    A log that can be read in only one way needs no option. Any other is refused, with the options
    for each reading. An option that may be repeated takes a list, and `where` a mapping too.
    """
    visits = read_any(log, options)
    if isinstance(visits, Flows):
        raise FastwalkError(
            f"{visits.name} is a clickstream: it counts clicks on links, and holds no visits to "
            "replay. Make a graph of it with `fastwalk fit`, and run that."
        )
    return visits


def _list_options(function: Any) -> None:
    """Show the log options in a function's signature and help."""
    fields, keyword = dataclasses.fields(LogOptions), inspect.Parameter.KEYWORD_ONLY
    signature = inspect.signature(function)
    options = [inspect.Parameter(field.name, keyword, default=field.default) for field in fields]
    function.__signature__ = signature.replace(parameters=[signature.parameters["log"], *options])
    lines = (f"{field.name}: {field.metadata['help']}" for field in fields)
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])


_list_options(read_log)


def read_any(source: Any, given: Mapping[str, Any]) -> Visits | Flows:
    """A log's visits or, if it has only counts of clicks, those. It may have been read already."""
    options = specs.build(LogOptions, {name: x for name, x in given.items() if x is not None})
    if isinstance(source, Visits | Flows):
        if options != LogOptions():
            raise FastwalkError("these visits are already read. Pass such options to read_log.")
        return source
    loaded = load(source, options.separator)
    return read_or_refuse(loaded.name, lambda added: _read(loaded, options.plus(added)), flags=True)


def _read(source: Table | TextFile, options: LogOptions) -> Visits | Flows:
    report = LogReport(source.name)
    layout: str = options.layout or "paths"
    if isinstance(source, TextFile):
        if options.skip:
            source = source.rewritten(pl.when(pl.col("number") > options.skip).then(LINE))
        source = clickstream.find(source, options) or _find_table(source, options) or source
    if isinstance(source, TextFile):
        read = paths.read_lines(source, options, report)
        options.refuse_unused(f"{layout} with no header", report.name)
    else:
        report.skipped(source.titles, "line", "above the table")
        report.skipped(source.empty_rows, "row", "with no data")
        if not len(source.samples[0]):
            raise FastwalkError(f"{source.name} has a header, but no visits.")
        layout = options.layout or _layout(source, options)
        options.refuse_unused(layout, report.name)
        settled = filters.with_export(source, options, report) if layout == "events" else options
        source = filters.kept_rows(source, settled, report)
        if layout == "clickstream":
            return clickstream.read(source, options, report)
        reader = {"events": events.read, "paths": paths.read_column, "wide": paths.read_wide}
        read = reader[layout](source, settled, report)
    views.check_second_views(read, layout, options)
    return views.assemble(read, options, report)


def _layout(table: Table, options: LogOptions) -> str:
    """The layout that a table's columns and the user's options show."""
    if clickstream.has_columns(table.names):
        return "clickstream"
    if options.path or options.count not in ((), ("none",)):
        return "paths"
    if options.page:
        return "events"
    pages, found = table.matching(columns.SURE_PAGE), table.matching(columns.PATH)
    if not pages and (steps := [Column(table, at) for at in paths.numbered_steps(table.names)]):
        ids = table.matching(columns.VISIT, "id") or table.matching(columns.SESSION)
        named = [] if options.session else [column.name for column in ids[:1]]
        raise Doubt(
            "it has a visit on each row, with a column for each step, such as "
            f"{columns.examples(steps[:2])}. If one column holds all the pages, name it "
            "with --page COLUMN.",
            {"If each of those cells is a view": {"layout": "wide", "session": named}},
        )
    if options.session or not found:
        return "events"
    # In an event log, a column named path holds the page's address.
    path, ids = found[0], [x for x in table.matching(columns.SESSION) if x not in found]
    recurring = [column for column in ids if column.sample.drop_nulls().is_duplicated().any()]
    if recurring and set(pages) - set(found):
        return "events"
    if any(map(paths.holds_paths, found)):
        if not any(column.is_named(columns.VISIT) for column in recurring):
            return "paths"
    elif not recurring and not options.needs_seconds:
        timed = table.matching(columns.ORDER) and not table.matching(columns.COUNT)
        return "events" if timed and not ids and not path.share(" ") else "paths"
    elif path.share(r"^\S+ \S+ |\w[\^~]\w") <= 0.2:
        return "events"
    raise Doubt(
        f"a cell of {columns.examples([path])} could be a whole visit, or one page.",
        {"If it is a visit": {"path": path.name}, "If it is a page": {"page": [path.name]}},
    )


def _find_table(file: TextFile, options: LogOptions) -> Table | None:
    """The table in a text file, or None if it has a visit on each line and no header."""
    asked = [*options.session, *options.page, *options.count, options.time, options.path]
    given = [name for name in asked if name and name != "none"]
    named = {key(name): name for name in given if not is_integer(name)}

    def is_header(cells: list[str], below: list[Row]) -> bool:
        if len(cells) < 2 or any(">" in cell for cell in cells):
            return False
        if named:  # Only the user can make a header of a comment, and only if the rows fit it.
            fits = not cells[0].startswith(("#", "%")) or len(cells) in map(len, below)
            return fits and named.keys() <= set(map(key, cells))
        return _has_roles(cells, below, options) or _has_steps(cells, below, options)

    bare = file
    if any(re.match(_REMARK, line) for line in file.head):
        bare = file.rewritten(LINE.str.replace(_REMARK + ".*", ""))
    for each in [bare, file] if named else [bare]:
        if place := each.find(is_header):
            return file.table(*place)
    if re.search(r"(?im)matrixmarket|<graphml|^graph\s*\[|^\*vertices", "\n".join(file.head[:3])):
        raise FastwalkError(f"{file.name} {_GRAPH}")
    separator, rows = bare.likely_rows()
    if named:
        top = max(rows.values(), key=len, default=[])
        top = next(iter(rows.values())) if any(">" in cell for cell in top) else top
        if missing := named.keys() - set(map(key, top)):
            raise FastwalkError(f"{file.name}: {unknown('column', named[min(missing)], top)}")
        return bare.table(next(at for at in rows if rows[at] == top), separator)  # of one column
    if options.layout == "wide" or (options.layout == "paths" and not given):
        return None
    if given or options.layout:
        return _unnamed_table(bare, separator, rows, options)
    _refuse_server_log(bare)
    _refuse_graph(file, list(rows.values()))
    if _has_columns(separator, list(rows.values()), options):
        raise _which_columns(_unnamed_table(bare, separator, rows, options))
    return None


def _has_roles(cells: list[str], below: list[Row], options: LogOptions) -> bool:
    """Whether a line is a header, by the roles that its names have."""
    # A visit can pass through pages named user and product, but those turn up in other rows.
    rows, names = [row for row in below if row != cells] or below, set(cells)
    fits = [len(x) <= len(cells) and (names.isdisjoint(x) or "time" in map(_form, x)) for x in rows]
    if sum(fits) < 0.8 * len(rows) or any(map(is_number, cells)):
        return False
    found = {
        (role, name)
        for name in map(key, cells)
        for role, usual in columns.ROLES.items()
        if re.fullmatch(usual, name)
    }
    roles = {role for role, _ in found}
    if options.layout == "wide":
        return "session" in roles or "id" in map(key, cells)
    if "path" in roles or options.layout == "paths":
        return "path" in roles
    first = set(map(_form, rows[0])) if rows and len(rows[0]) > 1 else set()
    two_roles = len(roles) > 1 and len({name for _, name in found}) > 1
    return two_roles or ("session" in roles and bool(first & {"time", "address"}))


def _has_steps(cells: list[str], below: list[Row], options: LogOptions) -> bool:
    """Whether a line is a header that numbers the steps of a visit."""
    if options.layout == "paths" or any(len(row) > len(cells) for row in below):
        return False
    if counts_up(cells[1:]):
        return len(cells) > 2 and key(cells[0]) in ("", "id")  # as pandas heads its columns
    steps = paths.numbered_steps(cells, ".+" if options.layout == "wide" else paths.STEP)
    if not steps or not below or is_number(cells[steps[0]]):
        return False
    # Pages may be numbered too, as p1 and p2 are, but then so are those below.
    stem = re.sub(r"\d+", "", cells[steps[0]])
    pages = (cell for row in below if row != cells for cell in row)
    return not any(re.sub(r"\d+", "", page) == stem for page in pages)


def _refuse_server_log(file: TextFile) -> None:
    lines = [line for line in file.head if line.strip()]
    requests = [re.search(r'(^|[\s",])(GET|POST|HEAD)[\s",]+(/|http)', line) for line in lines]
    if 2 * sum(map(bool, requests)) > len(lines):
        raise FastwalkError(
            f"{file.name} is a web server's log, whose requests include pictures, scripts and "
            "robots. Make a table of its page views, with a visitor, a time and a page in each row."
        )


def _form(cell: str) -> str:
    """What a cell holds, as far as that shows."""
    if is_date(cell) or is_clock(cell) or re.search(r"\d:\d\d:\d\d", cell):
        return "time"
    return "number" if is_number(cell) else "address" if re.match(columns.ADDRESS, cell) else "word"


def _refuse_graph(file: TextFile, rows: list[Row]) -> None:
    """Refuse a list of edges or a labelled matrix, which would pass for short visits."""
    if len(rows) < 2:
        return
    body, comments = rows[len(rows) // 2 :], [x for x in file.head if re.match(_REMARK, x)]
    said = re.search(r"(?i)\b(graph|edges|fromnodeid)\b", " ".join(comments))
    edges = {"source", "target"} <= set(map(key, rows[0])) or (said and set(map(len, body)) == {2})
    attributes = all(row[-1].endswith("}") and "{" in "".join(row[2:3]) for row in body)
    matrix = all(
        len(row) > 2 and row[0] in rows[0] and list(map(_form, row)).count("number") == len(row) - 1
        for row in body
    )
    if edges or attributes or (matrix and not any(map(is_number, rows[0]))):
        raise FastwalkError(f"{file.name} {_GRAPH}")


def _has_columns(separator: str, rows: list[Row], options: LogOptions) -> bool:
    """Whether lines that could pass for visits are a table, in which only some cells are pages."""
    body = rows[len(rows) // 2 :]  # well below any title
    # Where a last column is often empty, the rows are uneven, but the columns before it are full.
    forms = [set(map(_form, column)) for column in zip(*body, strict=False)]
    if len(rows) < 2 or len(forms) < 2:
        return False
    if visits := [row for row in rows if any(arrow in "".join(row) for arrow in paths.ARROWS)]:
        # In `a > b,3`, the 3 is another column, and no part of a page's name.
        beside = (
            (len(rows) > 3 and len(set(map(len, rows))) == 1)
            or len(visits) > 4
            or {"number"} in forms
            or {"time"} in forms
        )
        cut = separator != " " and options.separator not in paths.ARROWS
        return cut and beside and len(set(map(len, visits))) == 1
    width = len(body[0])
    alike = [row for row in rows if len(row) == width]
    even = len(alike) > 1 and sum(len(row) == width for row in body) >= 0.9 * len(body)
    words = any("number" not in form for form in forms) or "number" not in map(_form, alike[0])
    all_one_length = len(alike) >= 30 and (separator != " " or width == 2)
    mixed = {"number"} in forms and words
    return {"time"} in forms or (even and (mixed or all_one_length or _runs(rows)))


def _runs(rows: list[Row]) -> bool:
    """Whether each row is an id and a page: the ids stand in runs, and are no pages."""
    ids, rest = [row[0] for row in rows], {cell for row in rows for cell in row[1:]}
    runs = 1 + sum(map(str.__ne__, ids, ids[1:]))
    return rest.isdisjoint(ids) and 2 < runs == len(set(ids)) < len(ids)


def _unnamed_table(
    file: TextFile, separator: str, rows: dict[int, list[str]], options: LogOptions
) -> Table:
    """The table in a file with no usual names. If it has none at all, its columns are numbered."""
    if not rows:
        raise FastwalkError(f"{file.name} has no visits.")
    usual = Counter(map(len, list(rows.values())[len(rows) // 2 :])).most_common(1)[0][0]
    line = next(at for at, row in rows.items() if len(row) >= usual)
    top, below = rows[line], [row for at, row in rows.items() if at > line]
    by_column = list(zip(top, *below, strict=False))
    coded = any(_form(first) != "word" for first in top)
    headed = not coded and any("word" not in map(_form, rest) for _, *rest in by_column if rest)
    recurs = any(first in rest for first, *rest in by_column)
    if not (headed or coded or recurs) and options.skip is None:
        raise Doubt(
            f"{file.name}, line {line + 1}: {file.head[line][:60]!r} could be a header.",
            {"If it is": {"skip": line + 1}, "If it is a row": {"skip": 0}},
        )
    if headed:
        return file.table(line, separator)
    return file.body(line, separator, [""] * max(map(len, [top, *below])))


def _which_columns(table: Table) -> Doubt:
    """The doubt what a table is, when no name says. Its first answer leads on to the others."""
    readings: Readings = {}
    cells = [set(sample.drop_nulls()) for sample in table.samples[:3]]
    if len(cells) > 2 and cells[1] & cells[2] and not is_number(table.columns[1].first):
        ids = [] if cells[0] & cells[1] else ["1"]
        readings["If a row is a visit, and a cell a step"] = {"layout": "wide", "session": ids}
    elif found := list(filter(paths.holds_paths, table.columns)):
        readings[f"If {found[0]} holds whole visits"] = {"path": found[0].name}
    elif found := columns.likely_sessions(table):
        readings[f"If a row is a view, and {found[0]} its session"] = {"session": [found[0].name]}
    return Doubt(
        f"it looks like a table, with the columns {columns.examples(table.columns)}. "
        "For events, name them with --session, --time and --page; for paths, with --path and "
        "--count. A column's position will do for its name. A report of totals holds no visits.",
        readings | {"If each line is a visit": {"layout": "paths"}},
    )
