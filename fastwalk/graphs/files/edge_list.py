"""Files with an edge a row: under a header that names the columns, or bare."""

import dataclasses
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.files.building import EXIT, FileEdges, GraphOptions, nodes_among
from fastwalk.tables.cells import is_integer, is_number, key
from fastwalk.tables.labels import encode, warn_of_lookalikes
from fastwalk.tables.table import Table
from fastwalk.tables.textfile import LINE, Rows, TextFile

_END = "(id|node|nodeid|page|state)?"
_SOURCE = f"(source|from|src|origin){_END}|channelfrom|node1|id1"
_TARGET = f"(target|to|dst|dest|destination){_END}|channelto|node2|id2"
_PROBABILITY = "probabilit(y|ies)|prob|p|transitionprobability"
_COUNT = "counts?|n|weight|frequency|freq|clicks"
_LIKE_LENGTH = "(len|lne|reward|time|duration|dwell|seconds|cost|distance).*"
# A first row with one of these is a header, even if it lacks a column that a graph needs.
_HEADER_WORDS = {"source", "target", "probability", "count", "length"}
_BOTH_WAYS = {"directed": "false|no|0", "undirected": "true|yes|1"}  # by the column's name
_HEADER = "source,target,probability,length"
_IF_A_LOG = "If it is a click log, make a graph of it with `fastwalk fit`."


def read_named(file: TextFile, options: GraphOptions) -> FileEdges | None:
    def is_header(cells: list[str], _: Rows) -> bool:
        def has(names: str) -> bool:
            return any(re.fullmatch(names, key(cell)) for cell in cells)

        commented = re.match("[#%]( |$)", cells[0])
        if commented and not (key(cells[0]) and has(f"{_PROBABILITY}|{_COUNT}")):
            return False
        return has(_SOURCE) and has(_TARGET)

    if (place := file.find(is_header)) is None:
        return None
    table = file.table(*place)
    if _roles(table, options)[2] is None:  # With no weights, a comment would pass for an edge.
        table = without_comments(file).table(*place)
    titles = [line for line in file.head[: place[0]] if not line.startswith(("#", "%"))]
    return apply_comments(titles, read_table(table, options), file.name)


def read_table(table: Table, options: GraphOptions, listed: Sequence[str] = ()) -> FileEdges:
    """`listed` are the nodes, if the file lists them apart from its edges."""
    source, target, weight, length, weights = _roles(table, options)
    for column in table.matching(_LIKE_LENGTH) if length is None else ():
        warn(f"{table.name}: {table.columns[column]!r} isn't named length, so it is unused.")
    labels, sources, targets = _ends(table, source, target, listed)
    amounts, decimal = np.ones(len(sources)), options.decimal
    if weight is not None:
        # No probability is over a thousand, so 1.000 is 1 whatever the file's other numbers say.
        if weights == "probability" and decimal is None:
            decimal = "comma" if table.text(weight).str.contains(",").any() else "point"
        amounts = table.amounts(weight, decimal=decimal, whole=weights == "count")
    elif options.weights is None:
        for column in table.others(source, target, *table.matching(".*id|label|", _LIKE_LENGTH)):
            if is_number(table.first(column)):
                name = table.columns[column]
                warn(f"{table.name}: {name!r} is unused. For weights, add weights=count.")
    if options.weights is None and weight in table.matching("weight"):
        totals = np.bincount(sources, amounts)
        if totals.max() <= 1 + 1e-6 and ((totals > 0) & (totals < 1 - 1e-6)).any():
            raise FastwalkError(
                f"{table.name}: its weights could be probabilities or relative weights. "
                "Add the option weights=probability or weights=count."
            )
    lengths = None if length is None else table.amounts(length, decimal=options.decimal, missing=1)
    both = _undirected(table, table.others(source, target, weight, length))
    return FileEdges(labels, sources, targets, amounts, weights, lengths, undirected=both)


def _undirected(table: Table, columns: list[int]) -> Flags | None:
    """The rows that go both ways, if one of these columns says, as Gephi's Type does."""
    for column in columns:
        said = _BOTH_WAYS.get(key(table.columns[column]))
        if said or re.fullmatch("(un)?directed|mutual", key(table.first(column))):
            both = table.text(column).str.contains(f"(?i)^({said or 'undirected|mutual'})$")
            return both.fill_null(False).to_numpy()
    return None


def _roles(table: Table, options: GraphOptions) -> tuple[int, int, int | None, int | None, str]:
    """The columns of the source, target, weight and length, and what the weights are."""
    source, target, probability, length = map(
        table.find, (_SOURCE, _TARGET, _PROBABILITY, "lengths?|len")
    )
    if source is None or target is None:
        raise _no_header(table.name)
    count = table.find(_COUNT) if probability is None or options.weights == "count" else None
    weight = probability if count is None else count
    others = table.others(source, target, length)
    others = [at for at in others if "directed" not in key(table.columns[at] + table.first(at))]
    if weight is None and options.weights in ("probability", "count") and len(others) == 1:
        weight = others[0]
    if weight is not None and options.weights != "none":
        kind = options.weights or ("probability" if count is None else "count")
        return source, target, weight, length, kind
    stated = options.weights or length is not None or EXIT in table.sample(target)
    if options.weights != "none" and (stated or (others and not options.exit)):
        raise FastwalkError(
            f"{table.name} has no column named probability or count, only "
            f"{', '.join(map(repr, table.columns))}. Name one so, or make all links equally "
            "likely with the option weights=none."
        )
    return source, target, None, length, "none"


def _no_header(name: str) -> FastwalkError:
    return FastwalkError(
        f"{name} isn't a graph file: it has no header with a source and a target, like "
        f"{_HEADER}. {_IF_A_LOG}"
    )


def apply_comments(lines: list[str], edges: FileEdges, name: str) -> FileEdges:
    """SNAP's files say in a comment that they are undirected, and KONECT's start with `% sym`."""
    notes = re.sub("non-?directed", "undirected", "\n".join(lines).lower())
    denied = re.search(r"not undirected|undirected\W*(false|no)\b", notes)
    if denied or not re.search(r"\bundirected\b|^% sym\b", notes):
        return edges
    if re.search(r"\bdirected\b", notes):
        warn(f"{name}: its comments say both directed and undirected. See the option directed.")
        return edges
    return dataclasses.replace(edges, undirected=np.ones(len(edges.source), bool))


def read_bare(file: TextFile, options: GraphOptions) -> FileEdges:
    """Source, target, then a weight and a length if the options say what the weight is."""
    file = without_comments(file)
    separator, rows = file.likely_rows()
    lines = list(rows)
    typical = rows[lines[len(lines) // 2]] if lines else []
    width = len(typical)
    header = lines and {key(cell) for cell in rows[lines[0]]} & _HEADER_WORDS
    named = header and not any(header & set(rows[line]) for line in lines[1:])
    if typical[2:] == ["{}"]:  # networkx writes each edge's attributes, even if it has none
        options = dataclasses.replace(options, weights="none")
    worded = width > 2 and options.weights != "none" and not is_number(typical[2])
    ragged = len({len(rows[line]) for line in lines[len(lines) // 2 :]}) > 2
    if width < 2 or named or worded or ragged:
        raise _no_header(file.name)
    if width > 2 and options.weights is None:
        raise FastwalkError(
            f"{file.name} has no header like {_HEADER}: line {lines[0] + 1} is "
            f"{file.head[lines[0]][:60]!r}. Add one, or say what the third column holds with "
            f"the option weights=probability, weights=count or weights=none. {_IF_A_LOG}"
        )
    numbered = all(all(map(is_integer, rows[line][:2])) for line in lines[len(lines) // 2 :])

    def is_title(row: list[str]) -> bool:
        words = numbered and not any(map(is_integer, row[:2]))
        return len(row) != width or words or not all(map(is_number, row[2:3]))

    start = next((line for line in lines if not is_title(rows[line])), lines[0])
    if start > lines[0]:
        warn(f"{file.name}: skipped what stands above line {start + 1}, which isn't an edge.")
    elif not numbered and not {*rows[start]} & {cell for n in lines[1:] for cell in rows[n]}:
        warn(f"{file.name}: line {start + 1} was read as an edge. If it isn't, put # before it.")
    weights = options.weights or "none"
    if weights != "none" and width < 3:
        raise FastwalkError(f"{file.name} has no third column to take as {weights}.")
    known = ["source", "target", *([] if weights == "none" else [weights, "length"])]
    columns = [*known, *map(str, range(len(known) + 1, width + 1))][:width]
    table = file.table(start, separator, columns)
    return read_table(table, dataclasses.replace(options, weights=weights))


def without_comments(file: TextFile) -> TextFile:
    """Among the edges, `#python` is more likely a node than a comment."""
    bare = file.without_comments()
    if bare is not file:
        begun = LINE.str.contains(r"^\s*[^#%\s]").cum_max()
        odd = file.lines().filter(begun & LINE.str.contains(r'^[\s"]*[#%][^#%\s]')).collect()
        if len(odd):
            warn(
                f"{file.name}: skipped line {odd['number'][0]}, {odd['line'][0][:40]!r}, and any "
                "others that start with # or %. To keep them, add a header and a count column."
            )
    return bare


def _ends(
    table: Table, source: int, target: int, listed: Sequence[str]
) -> tuple[list[str], Ints, Ints]:
    cells = pl.Series(listed, dtype=pl.String).replace("", None).drop_nulls()
    (first, *ends), labels = encode(chain([cells], map(table.text, (source, target))))
    if not len(ends[0]):
        raise FastwalkError(f"{table.name} has a header, but no edges.")
    for codes, role in zip(ends, ("source", "target"), strict=True):
        if codes.min() < 0:
            raise table.error(int(codes.argmin()), f"the {role} is empty. The exit is {EXIT}.")
    nodes, number = nodes_among(labels, np.append(first, np.column_stack(ends)))
    sources, targets = number[ends[0]], number[ends[1]]
    if (leaves := sources == len(nodes)).any():
        raise table.error(
            int(leaves.argmax()),
            rf"{EXIT} is the exit, so no edge leaves it. Write a node of that name as \{EXIT}.",
        )
    warn_of_lookalikes(nodes, table.name)
    return nodes, sources, targets
