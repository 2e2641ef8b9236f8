"""Wikipedia's clickstream: how often each link was followed, with no visits."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastwalk.cells import encode, number_nodes
from fastwalk.errors import FastwalkError
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.views import codes_of
from fastwalk.logs.visits import Flows, sum_by
from fastwalk.tables import Row, Table, TextFile
from fastwalk.text import is_number, key

_REFUSAL = "isn't a clickstream: its rows must hold prev, curr, type and n."
_COLUMNS = ("prev(title)?", "curr(title)?", "n|count")
# Other titles that start so, such as other-worldliness in some wikis, are articles.
_OUTSIDE = re.compile(
    "other-(search|external|internal|empty|other|google|wikipedia|bing|yahoo|twitter|facebook)"
)


def has_columns(names: Sequence[str]) -> bool:
    return all(any(re.fullmatch(usual, key(name)) for name in names[:99]) for usual in _COLUMNS)


def find(file: TextFile, options: LogOptions) -> Table | None:
    """The clickstream in a file, as published or under a header."""

    def is_row(cells: list[str]) -> bool:
        if len(cells) < 4 or not is_number(cells[3]):
            return False
        typed = cells[2] in ("link", "external", "other")
        return bool(options.layout or typed or _OUTSIDE.fullmatch(cells[0]))

    def is_first(cells: list[str], below: list[Row]) -> bool:
        return has_columns(cells) or (is_row(cells) and 2 * sum(map(is_row, below)) >= len(below))

    if options.layout not in (None, "clickstream") or not (place := file.find(is_first)):
        if options.layout == "clickstream":
            raise FastwalkError(f"{file.name} {_REFUSAL}")
        return None
    line, separator = place
    if has_columns(cells := file.rows[separator][line]):
        return file.table(line, separator)
    line = next(at for at, row in file.rows[separator].items() if len(row) >= 3)
    # As published, quotes belong to the titles: "Heroes" and Heroes are different articles.
    quoted = separator != "\t" or file.head[line].rstrip().endswith('"')
    names = ["prev", "curr", "type", "n", *map(str, range(5, len(cells) + 1))]
    return file.body(line, separator, names, quoted=quoted)


def read(table: Table, options: LogOptions, report: LogReport) -> Flows:
    """Visitors who reach a page and follow no link from it are taken to exit there."""
    if not has_columns(table.names):
        raise FastwalkError(f"{table.name} {_REFUSAL}")
    prev, curr, n = filter(None, map(table.find, _COLUMNS))
    (source, target), labels = encode(end.text().str.normalize("NFC") for end in (prev, curr))
    count = table.numbers(n, decimal=options.decimal, whole=True)
    if (bad := (source < 0) | (target < 0)).any():
        raise table.error(int(bad.argmax()), "a row needs two titles.")
    report.note(f"Read {several(len(count), 'row')} of a clickstream.")
    report.did("Skipped", np.count_nonzero(count == 0), "row", "with a count of 0")

    is_page = np.array([not _OUTSIDE.fullmatch(label) for label in labels], bool)
    is_page[codes_of(labels, "exit", options)] = False
    mentions = np.column_stack([source, target])[count > 0].ravel()
    nodes, number = number_nodes(mentions[is_page[mentions]], labels)
    if not (pages := len(nodes)):
        raise FastwalkError(f"{table.name} has no clicks.")
    source, target = number[source], number[target]
    inflow, outflow = (sum_by(end, count, pages + 1)[:pages] for end in (target, source))
    entries = sum_by(target, count * (source == pages), pages + 1)[:pages]
    links, exits = (source < pages) & (count > 0), np.maximum(inflow - outflow, 0)
    report.note(
        f"Kept {several(pages, 'page')}, with {several(entries.sum(), 'entry')} and "
        f"{several(count[links].sum(), 'click')} on links. A page's exits are its arrivals less "
        f"its clicks, which leaves {several(np.count_nonzero(exits == 0), 'page')} with none."
    )
    source = np.append(source[links], np.arange(pages))
    target = np.append(target[links], np.full(pages, pages))
    count, name = np.append(count[links], exits), Path(table.name).name
    ones = np.ones(len(count))
    return Flows(nodes, source, target, count, ones, entries, name, tuple(report.lines)).tallied()
