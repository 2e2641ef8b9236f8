"""Files with an edge a row: under a header that names the columns, or bare."""

import dataclasses

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.files.links import EXIT, Links, Options, unescape
from fastwalk.tables.cells import is_integer, is_number, key
from fastwalk.tables.labels import encode, node_order, numbering, warn_of_lookalikes
from fastwalk.tables.sheet import LINE, Rows, Sheet
from fastwalk.tables.table import Table


def _keys(*words: str) -> set[str]:
    return {word + end for word in words for end in ("", "id", "node", "nodeid", "page", "state")}


_SOURCE = _keys("source", "from", "src", "origin") | {"channelfrom", "node1", "id1"}
_TARGET = _keys("target", "to", "dst", "dest", "destination") | {"channelto", "node2", "id2"}
_PROBABILITY = {"probability", "probabilities", "prob", "p", "transitionprobability"}
_COUNT = {"count", "counts", "n", "weight", "frequency", "freq", "clicks"}
_LENGTH = {"length", "lengths", "len"}
_LIKE_LENGTH = ("len", "lne", "reward", "time", "duration", "dwell", "seconds", "cost", "distance")
_TELLING = {"source", "target", "probability", "count", "length"}  # of a header that lacks a column
_HEADER = "source,target,probability,length"
_IF_A_LOG = "If it is a click log, make a graph of it with `fastwalk fit`."


def read_named(sheet: Sheet, options: Options) -> Links | None:
    place = sheet.find(_is_header)
    if place is None:
        return None
    table = sheet.under_header(*place)
    source, target = table.find(_SOURCE), table.find(_TARGET)
    assert source is not None and target is not None
    probability, length = table.find(_PROBABILITY), table.find(_LENGTH)
    count = table.find(_COUNT) if probability is None or options.weights == "count" else None
    weight = probability if count is None else count
    others = [
        column for column in range(len(table.columns)) if column not in (source, target, length)
    ]
    if weight is None and options.weights in ("probability", "count") and len(others) == 1:
        weight = others[0]
    weights: str = options.weights or ("probability" if count is None else "count")
    if weight is None and weights != "none":
        exits = EXIT in table.sampled(target)
        if options.weights or (others and not options.exit) or length is not None or exits:
            raise FastwalkError(
                f"{sheet.name} has no column named probability or count, only "
                f"{', '.join(map(repr, table.columns))}. Name one so, or make all links equally "
                "likely with the option weights=none."
            )
        weights = "none"
    if length is None:
        for column in others:
            if key(table.columns[column]).startswith(_LIKE_LENGTH):
                warn(
                    f"{sheet.name}: {table.columns[column]!r} isn't named length, so it is unused."
                )
    if weights == "none":
        table, weight = _without_comments(sheet).under_header(*place), None
    elif options.weights is None and key(table.columns[weight or 0]) == "weight":
        weights = _weights_or_probabilities(table, source, weight or 0, options)
    return _links(table, source, target, weight, length, weights, options)


def _is_header(cells: list[str], _: Rows) -> bool:
    keys = [key(cell) for cell in cells]
    commented = cells[0] in ("#", "%") or cells[0].startswith(("# ", "% "))
    if commented and (not keys[0] or not (_PROBABILITY | _COUNT) & set(keys)):
        return False
    return any(name in _SOURCE for name in keys) and any(name in _TARGET for name in keys)


def _weights_or_probabilities(table: Table, source: int, weight: int, options: Options) -> str:
    """A column named weight holds counts, unless it could as well hold probabilities."""
    numbers = _amounts(table, weight, options)
    totals = np.bincount(encode([table.text(source)])[0][0] + 1, numbers)
    if totals.max(initial=0) <= 1 + 1e-6 and ((totals > 0) & (totals < 1 - 1e-6)).any():
        raise FastwalkError(
            f"{table.name}: the column {table.columns[weight]!r} could hold probabilities or "
            "relative weights. Add the option weights=probability or weights=count."
        )
    return "count"


def read_bare(sheet: Sheet, options: Options) -> Links:
    """Source, target, then a weight and a length if the options say what the weight is."""
    sheet = _without_comments(sheet)
    separator, rows = sheet.grid()
    lines = list(rows)
    typical = rows[lines[len(lines) // 2]] if lines else []
    width = len(typical)
    header = lines and {key(cell) for cell in rows[lines[0]]} & _TELLING
    named = header and not any(header & set(rows[line]) for line in lines[1:])
    if typical[2:] == ["{}"]:  # networkx writes each edge's attributes, even if it has none
        options = dataclasses.replace(options, weights="none")
    worded = width > 2 and options.weights != "none" and not is_number(typical[2])
    ragged = len({len(rows[line]) for line in lines[len(lines) // 2 :]}) > 2
    if width < 2 or named or worded or ragged:
        raise FastwalkError(
            f"{sheet.name} isn't a graph file: it has no header with a source and a target, like "
            f"{_HEADER}. {_IF_A_LOG}"
        )
    if width > 2 and options.weights is None:
        raise FastwalkError(
            f"{sheet.name} has no header like {_HEADER}: line {lines[0] + 1} is "
            f"{sheet.head[lines[0]][:60]!r}. Add one, or say what the third column holds with "
            f"the option weights=probability, weights=count or weights=none. {_IF_A_LOG}"
        )
    numbered = all(all(map(is_integer, rows[line][:2])) for line in lines[len(lines) // 2 :])

    def is_title(row: list[str]) -> bool:
        words = numbered and not any(map(is_integer, row[:2]))
        return len(row) != width or words or not all(map(is_number, row[2:3]))

    start = next((line for line in lines if not is_title(rows[line])), lines[0])
    if start > lines[0]:
        warn(f"{sheet.name}: skipped what stands above line {start + 1}, which isn't an edge.")
    elif not numbered and not {*rows[start]} & {cell for n in lines[1:] for cell in rows[n]}:
        warn(f"{sheet.name}: line {start + 1} was read as an edge. If it isn't, put # before it.")
    weights = options.weights or "none"
    if weights != "none" and width < 3:
        raise FastwalkError(f"{sheet.name} has no third column to take as {weights}.")
    columns = ["source", "target", weights, "length", *map(str, range(5, width + 1))][:width]
    table = sheet.table(columns, start, separator, titles=start)
    weight = None if weights == "none" else 2
    return _links(table, 0, 1, weight, 3 if weight and width > 3 else None, weights, options)


def _without_comments(sheet: Sheet) -> Sheet:
    """Among the edges, `#python` is more likely a node than a comment."""
    bare = sheet.without_comments()
    if bare is not sheet:
        begun = LINE.str.contains(r"^\s*[^#%\s]").cum_max()
        lines = sheet.lines().with_row_index(offset=1)
        odd = lines.filter(begun & LINE.str.contains(r'^[\s"]*[#%][^#%\s]')).collect()
        if len(odd):
            warn(
                f"{sheet.name}: skipped line {odd['index'][0]}, {odd['line'][0][:40]!r}, and any "
                "others that start with # or %. To keep them, add a header and a count column."
            )
    return bare


def _links(
    table: Table,
    source: int,
    target: int,
    weight: int | None,
    length: int | None,
    weights: str,
    options: Options,
) -> Links:
    labels, sources, targets = _ends(table, source, target)
    return Links(
        labels,
        sources,
        targets,
        np.ones(len(sources)) if weight is None else _amounts(table, weight, options, weights),
        weights,
        None if length is None else _amounts(table, length, options, missing=1),
    )


def _ends(table: Table, source: int, target: int) -> tuple[list[str], Ints, Ints]:
    ends, labels = encode(table.text(column) for column in (source, target))
    if not len(ends[0]):
        raise FastwalkError(f"{table.name} has a header, but no edges.")
    for codes, role in zip(ends, ("source", "target"), strict=True):
        if codes.min() < 0:
            raise table.error(int(codes.argmin()), f"the {role} is empty. The exit is {EXIT}.")
    exit = labels.index(EXIT) if EXIT in labels else -1
    if (leaves := ends[0] == exit).any():
        raise table.error(
            int(leaves.argmax()),
            rf"{EXIT} is the exit, so no edge leaves it. Write a node of that name as \{EXIT}.",
        )
    mentions = np.column_stack(ends).ravel()
    order = node_order(mentions[mentions != exit], labels)
    number = numbering(order, len(labels))
    nodes = [unescape(labels[code]) for code in order.tolist()]
    warn_of_lookalikes(nodes, table.name)
    return nodes, number[ends[0]], number[ends[1]]


def _amounts(
    table: Table, column: int, options: Options, kind: str = "", missing: float | None = None
) -> Floats:
    # No probability is over a thousand, so 1.000 is 1 whatever the file's other numbers say.
    decimal = options.decimal
    if kind == "probability" and decimal is None:
        decimal = "comma" if table.text(column).str.contains(",", literal=True).any() else "point"
    numbers = table.numbers(column, decimal=decimal, missing=missing, whole=kind == "count")
    if (negative := numbers < 0).any():
        row = int(negative.argmax())
        raise table.error(row, f"{table.columns[column]} is negative: {numbers[row]:g}.")
    return numbers
