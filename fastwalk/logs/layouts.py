"""Where a file's table is, if it has one, and whether a row is a view or a whole visit."""

import re
from collections import Counter

from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs import clickstream, columns, paths
from fastwalk.logs.options import LogOptions
from fastwalk.tables import LINE, Row, Table, TextFile
from fastwalk.text import counts_up, is_clock, is_date, is_integer, is_number, key

_REMARK = r"^(?:[#%](?:\s|$)|##|#[A-Za-z-]+:|sep=.$)"  # a line that is never a header
_GRAPH_BANNER = r"(?im)matrixmarket|<graphml|^graph\s*\[|^\*vertices"
_REQUEST = r'(^|[\s",])(GET|POST|HEAD)[\s",]+(/|http)'


def of_table(table: Table, options: LogOptions) -> str:
    """The layout that a table's columns and the user's options show."""
    if clickstream.has_columns(table.names):
        return "clickstream"
    if options.path or options.count not in ((), ("none",)):
        return "paths"
    if options.page:
        return "events"
    pages, found = table.matching(columns.SURE_PAGE), table.matching(columns.PATH)
    if not pages and (steps := paths.numbered_steps(table.names)):
        ids = table.matching(columns.VISIT, "id") or table.matching(columns.SESSION)
        named = [] if options.session else [column.name for column in ids[:1]]
        raise Doubt(
            f"it has a column for each step of a visit, such as {table.columns[steps[0]]}. "
            "If one column holds all the pages, name it with --page COLUMN.",
            {"If each of those cells is a view": {"layout": "wide", "session": named}},
        )
    if options.session or not found:
        return "events"
    # A column named path holds a whole visit or, in an event log, the page's address.
    path, ids = found[0], [x for x in table.matching(columns.SESSION) if x not in found]
    recurring = list(filter(columns.recurs, ids))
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


def find_table(file: TextFile, options: LogOptions) -> Table | None:
    """The table in a text file, or None if it has a visit on each line and no header."""
    asked = [*options.session, *options.page, *options.count, options.time, options.path]
    given = [name for name in asked if name and name != "none"]
    named = {key(name): name for name in given if not is_integer(name)}

    def is_header(cells: Row, below: list[Row]) -> bool:
        if len(cells) < 2 or any(">" in cell for cell in cells):
            return False
        if named:  # Only the user can make a header of a comment, and only if the rows fit it.
            fits = not cells[0].startswith(("#", "%")) or len(cells) in map(len, below)
            return fits and named.keys() <= set(map(key, cells))
        return _has_roles(cells, below, options) or _has_steps(cells, below, options)

    bare = file
    if any(re.match(_REMARK, line) for line in file.head):
        bare = file.rewritten(LINE.str.replace(_REMARK + ".*", ""))
    if place := bare.find(is_header) or (named and file.find(is_header)):
        return file.table(*place)
    separator, rows = _cut(bare)
    if named:
        line = next((at for at in rows if set(named) == set(map(key, rows[at]))), None)
        if line is not None:  # The table has one column, unless empty ones pad it.
            padded = separator != " " and separator in bare.head[line]
            return bare.table(line, separator if padded else "\t", rows[line])
        top = max(rows.values(), key=len, default=[])
        missing = min(named.keys() - set(map(key, top)) or named)
        raise FastwalkError(f"{file.name}: {unknown('column', named[missing], top)}")
    if options.layout == "wide" or (options.layout == "paths" and not given):
        return None
    if given or options.layout:
        return _unnamed_table(bare, options)
    lines = [line for line in bare.head if line.strip()]
    if 2 * sum(bool(re.search(_REQUEST, line)) for line in lines) > len(lines):
        raise FastwalkError(
            f"{file.name} is a web server's log, whose requests include pictures, scripts and "
            "robots. Make a table of its page views, with a visitor, a time and a page in each row."
        )
    if re.search(_GRAPH_BANNER, "\n".join(file.head[:3])) or _is_graph(file, list(rows.values())):
        raise FastwalkError(f"{file.name} is a graph file, not a log. Try `fastwalk inspect`.")
    if options.separator not in paths.ARROWS and _has_columns(separator, list(rows.values())):
        raise _which_columns(_unnamed_table(bare, options))
    return None


def _is_graph(file: TextFile, rows: list[Row]) -> bool:
    """Whether the rows are edges or a labelled matrix, which would pass for short visits."""
    if len(rows) < 2:
        return False
    body, remarks = rows[len(rows) // 2 :], [x for x in file.head if re.match(_REMARK, x)]
    said = re.search(r"(?i)\b(graph|edges|fromnodeid)\b", " ".join(remarks))
    edges = {"source", "target"} <= set(map(key, rows[0])) or (said and set(map(len, body)) == {2})
    attributes = all(row[-1].endswith("}") and "{" in "".join(row[2:3]) for row in body)
    matrix = all(len(x) > 2 and x[0] in rows[0] and all(map(is_number, x[1:])) for x in body)
    return bool(edges or attributes or (matrix and not any(map(is_number, rows[0]))))


def _form(cell: str) -> str:
    """What a cell holds, as far as that shows."""
    if is_date(cell) or is_clock(cell) or re.search(r"\d:\d\d:\d\d", cell):
        return "time"
    return "number" if is_number(cell) else "address" if re.match(columns.ADDRESS, cell) else "word"


def _has_roles(cells: Row, below: list[Row], options: LogOptions) -> bool:
    """Whether a line is a header, by the roles that its names have."""
    # A visit can pass through pages named user and product, but those turn up in other rows.
    rows, names = [row for row in below if row != cells] or below, set(cells)
    fits = [len(x) <= len(cells) and (names.isdisjoint(x) or "time" in map(_form, x)) for x in rows]
    if sum(fits) < 0.8 * len(rows) or any(map(is_number, cells)):
        return False
    keys = set(map(key, cells))
    session, path, *others = ({x for x in keys if re.fullmatch(role, x)} for role in columns.ROLES)
    if options.layout == "wide":
        return bool(session) or "id" in keys
    if path or options.layout == "paths":
        return bool(path)
    first = set(map(_form, rows[0])) if rows and len(rows[0]) > 1 else set()
    two_roles = sum(map(bool, [session, *others])) > 1 and len(session.union(*others)) > 1
    return two_roles or bool(session and first & {"time", "address"})


def _has_steps(cells: Row, below: list[Row], options: LogOptions) -> bool:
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


def _even_rows(rows: list[Row]) -> list[Row]:
    """The rows of the usual width, if nearly all those well below any title have it."""
    body = rows[len(rows) // 2 :]
    alike = [row for row in rows if len(row) == len(body[0]) > 1]
    return alike if sum(row in alike for row in body) >= max(0.9 * len(body), 1) else []


def _cut(file: TextFile) -> tuple[str, dict[int, Row]]:
    """A separator that cuts the lines evenly, as columns are, or else the likeliest; its rows."""
    for mark, rows in file.rows.items():
        if mark != " " and len(_even_rows(list(rows.values()))) > 1:
            return mark, rows
    return file.likely_rows()


def _has_columns(separator: str, rows: list[Row]) -> bool:
    """Whether lines that could pass for visits are a table, in which only some cells are pages."""
    # Where a last column is often empty, the rows are uneven, but the columns before it are full.
    forms = [set(map(_form, column)) for column in zip(*rows[len(rows) // 2 :], strict=False)]
    if len(rows) > 1 and len(forms) > 1 and {"time"} in forms:
        return True
    even, ids = _even_rows(rows), [row[0] for row in rows]
    cells = [cell for row in even for cell in row]
    if len(even) < 2 or (separator == " " and re.search("[>→»›]", "".join(cells))):
        return False
    if {"number"} in forms and not all(map(is_number, cells)):
        return True
    # Visits vary in length. A few lines of one length show a table if a cell holds a whole visit.
    nested = re.search(r"[\s,;|>→»›]", "".join(cells))
    if nested and (len(even) > 3 or all(re.match(r"[^/\s]*\d", cell) for cell in ids)):
        return True
    in_runs = 2 < 1 + sum(map(str.__ne__, ids, ids[1:])) == len(set(ids)) < len(ids)
    sessions = in_runs and set(ids).isdisjoint(cell for row in rows for cell in row[1:])
    return sessions or (len(even) >= 30 and (separator != " " or len(even[0]) == 2))


def _unnamed_table(file: TextFile, options: LogOptions) -> Table:
    """The table in a file with no usual names. If it has none at all, its columns are numbered."""
    separator, rows = _cut(file)
    if not rows:
        raise FastwalkError(f"{file.name} has no visits.")
    usual = Counter(map(len, list(rows.values())[len(rows) // 2 :])).most_common(1)[0][0]
    line = next(at for at, row in rows.items() if len(row) >= usual)
    top, below = rows[line], [row for at, row in rows.items() if at > line]
    by_column = list(zip(top, *below, strict=False))
    if all(_form(first) == "word" for first in top):
        if any("word" not in map(_form, rest) for _, *rest in by_column if rest):
            return file.table(line, separator)
        recurs = any(first in rest for first, *rest in by_column)
        if options.skip is None and not recurs and not re.search(r"\d", top[0]):
            raise Doubt(
                f"line {line + 1}, {file.head[line][:60]!r}, of what looks like a table, could be "
                "a header.",
                {"If it is": {"skip": line + 1}, "If it is a row": {"skip": 0}},
            )
    return file.body(line, separator, [""] * max(map(len, [top, *below])))


def _which_columns(table: Table) -> Doubt:
    """The doubt what a table is, when no name says. Its first answer leads on to the others."""
    readings: Readings = {}
    cells = [set(sample.drop_nulls()) for sample in table.samples[:3]]
    if len(cells) > 2 and cells[1] & cells[2] and not is_number(table.columns[1].first):
        ids = [] if cells[0] & cells[1] else ["1"]
        readings["If a row is a visit, and a cell a step"] = {"layout": "wide", "session": ids}
    elif found := list(filter(paths.holds_paths, table.columns)):
        readings = columns.readings("path", found[:1])
    elif found := columns.likely_sessions(table):
        readings = columns.readings("session", found[:1])
    elif found := [column for column in table.columns[1:] if column.share(" ")]:
        readings = columns.readings("path", found[:1])
    return Doubt(
        f"it looks like a table, with the columns {columns.examples(table.columns)}. "
        "For events, name them with --session, --time and --page; for paths, with --path and "
        "--count. A column's position will do for its name. A report of totals holds no visits.",
        readings | {"If each line is a visit": {"layout": "paths"}},
    )
