"""Wikipedia's clickstream: how often each link was followed, with no visits."""

from pathlib import Path

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.logs.flows import Flows, sum_by, tally
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import Report, several
from fastwalk.logs.views import exit_codes
from fastwalk.tables.cells import is_number, key
from fastwalk.tables.labels import encode, node_order, numbering
from fastwalk.tables.sheet import Rows, Sheet
from fastwalk.tables.table import Table

_TYPES = ("link", "external", "other")
_COLUMNS = {"prev": ("prev", "prevtitle"), "curr": ("curr", "currtitle"), "n": ("n", "count")}
# Other titles that start so, such as other-worldliness in some wikis, are articles.
_OUTSIDE = {
    f"other-{source}"
    for source in (
        *("search", "external", "internal", "empty", "other"),
        *("google", "wikipedia", "bing", "yahoo", "twitter", "facebook"),
    )
}


def has_columns(names: list[str] | tuple[str, ...]) -> bool:
    return all(any(key(name) in keys for name in names) for keys in _COLUMNS.values())


def find(sheet: Sheet, certain: bool) -> Table | None:
    """The clickstream in a file, as published or under a header."""

    def is_row(cells: list[str]) -> bool:
        typed = len(cells) >= 4 and (certain or cells[2] in _TYPES)
        return typed and is_number(cells[3])

    def is_first(cells: list[str], below: Rows) -> bool:
        return has_columns(cells) or (is_row(cells) and 2 * sum(map(is_row, below)) >= len(below))

    if (place := sheet.find(is_first)) is None:
        return None
    line, separator = place
    cells = sheet.cells(line, separator)
    if has_columns(cells):
        return sheet.under_header(line, separator)
    if any(len(sheet.cells(above, separator)) >= 3 for above in range(line)):
        line = next(above for above in range(line) if len(sheet.cells(above, separator)) >= 3)
    # As published, quotes belong to the titles: "Heroes" and Heroes are different articles.
    quoted = separator != "\t" or sheet.head[line].rstrip().endswith('"')
    names = ["prev", "curr", "type", "n", *map(str, range(5, len(cells) + 1))]
    return sheet.table(names, line, separator, titles=line, quoted=quoted)


def read(table: Table, options: LogOptions, report: Report) -> Flows:
    """Visitors who reach a page and follow no link from it are taken to exit there."""
    if not has_columns(table.columns):
        raise FastwalkError(f"{table.name}: a clickstream has the columns prev, curr, type and n.")
    prev, curr, n = (table.find(keys) or 0 for keys in _COLUMNS.values())
    (source, target), labels = encode(table.text(column) for column in (prev, curr))
    count = table.numbers(n, decimal=options.decimal, whole=True)
    if (bad := (source < 0) | (target < 0) | (count < 0)).any():
        raise table.error(int(bad.argmax()), "a row needs two titles, and a count from 0 up.")
    report.note(f"Read {several(len(count), 'row')} of a clickstream.")
    report.skipped(np.count_nonzero(count == 0), "row", "with a count of 0")

    is_page = np.array([label not in _OUTSIDE for label in labels], bool)
    is_page[exit_codes(labels, options, table.name)] = False
    mentions = np.column_stack([source, target])[count > 0].ravel()
    order = node_order(mentions[is_page[mentions]], labels)
    if not (pages := len(order)):
        raise FastwalkError(f"{table.name} has no clicks.")
    number = numbering(order, len(labels))
    source, target = number[source], number[target]
    inflow, outflow = (sum_by(end, count, pages + 1)[:pages] for end in (target, source))
    entries = sum_by(target, count * (source == pages), pages + 1)[:pages]
    links = (source < pages) & (count > 0)
    exits = np.flatnonzero(inflow > outflow)
    report.note(
        f"Kept {several(pages, 'page')}, with {several(entries.sum(), 'entry')} and "
        f"{several(count[links].sum(), 'click')} on links."
    )
    report.note(
        f"A page's exits are its arrivals less its clicks, which leaves "
        f"{several(pages - len(exits), 'page')} with none."
    )
    return tally(
        np.append(source[links], exits),
        np.append(target[links], np.full(len(exits), pages)),
        np.append(count[links], (inflow - outflow)[exits]),
        np.ones(np.count_nonzero(links) + len(exits)),
        labels=tuple(labels[code] for code in order.tolist()),
        entries=entries,
        name=Path(table.name).name,
        report=tuple(report.lines),
    )
