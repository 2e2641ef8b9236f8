"""A column's cells as numbers, or as the labels of nodes."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from fastwalk.arrays import Ints
from fastwalk.doubts import Readings
from fastwalk.errors import warn

_SPACES = r"[\s'’_]"  # these only ever group thousands


class BadCell(Exception):
    """The first cell that a mask marks, and the end of a sentence on what is wrong with it."""

    def __init__(self, mask: pl.Series, complaint: str, readings: Readings | None = None) -> None:
        super().__init__(complaint)
        self.readings = readings
        self.index: int = mask.arg_true()[0]


def decimal_mark(cells: pl.Series) -> str | None:
    """The decimal mark that these cells use, if some can be read in one way only."""
    point, comma = (cells.str.contains(_pattern(mark)) for mark in ".,")
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "." if only_point else ","


def parse_numbers(cells: pl.Series, decimal: str | None, likely: str | None) -> pl.Series:
    """Cells such as 1.5, 1 234,5, 50% or 1/2 as finite numbers, and empty ones as nulls.

    `likely` is the decimal mark to take if the cells allow both.
    """
    if cells.dtype.is_numeric():
        numbers = cells if cells.dtype.is_integer() else cells.cast(pl.Float64)
    else:
        numbers = _from_text(cells, {"point": ".", "comma": ","}.get(decimal or ""), likely)
    bad = cells.is_not_null() & ~numbers.is_finite().fill_null(False)
    if bad.any():
        raise BadCell(bad, "isn't a finite number.")
    return numbers


def _from_text(cells: pl.Series, mark: str | None, likely: str | None) -> pl.Series:
    # Nearly every file ends in one of these two casts. Integers keep a time's last digits.
    for dtype in (pl.Int64, pl.Float64) if (mark or likely) == "." else (pl.Int64,):
        if (plain := cells.cast(dtype, strict=False)).null_count() == cells.null_count():
            return plain
    cells = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
    if mark:
        return _with_mark(cells, mark)
    point, comma = _with_mark(cells, "."), _with_mark(cells, ",")
    if max(point.null_count(), comma.null_count()) > cells.null_count() or point.equals(comma):
        return min(point, comma, key=pl.Series.null_count)
    if likely == "," or (likely == "." and not cells.str.contains(",", literal=True).any()):
        return comma if likely == "," else point
    raise BadCell(
        point != comma,
        "could hold decimals or thousands.",
        {f"If the decimal mark is a {name}": {"decimal": name} for name in ("point", "comma")},
    )


def _pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+)"
    fraction = rf"(?:[{mark}][0-9]*)?"
    return rf"^[-+]?(?:{grouped}{fraction}|[0-9]*{fraction}(?:[eE][-+]?[0-9]+)?) ?%?$"


def _with_mark(cells: pl.Series, mark: str) -> pl.Series:
    """The cells as numbers with this decimal mark, and null where they aren't."""
    cell = pl.first()
    digits = cell.str.replace_all(rf"{_SPACES}|[%{',' if mark == '.' else '.'}]", "")
    number = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    scaled = pl.when(cell.str.ends_with("%")).then(number / 100).otherwise(number)
    top, bottom = (cell.str.extract(r"^([0-9]+)/([0-9]+)$", n).cast(pl.Float64) for n in (1, 2))
    read = pl.when(cell.str.contains(_pattern(mark))).then(scaled).otherwise(top / bottom)
    return cells.to_frame().select(read).to_series()


def encode(columns: Iterable[pl.Series]) -> tuple[list[Ints], list[str]]:
    """A code for each cell, the same in all columns and -1 for null, and the label of each code.

    Labels that differ only in Unicode's normal form are one. The order of the codes is an accident
    of threading: `number_nodes` gives a repeatable one.
    """
    categories = pl.Categories.random()
    coded = [column.cast(pl.Categorical(categories)) for column in columns]
    codes = [column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for column in coded]
    labels = categories.to_series()
    composed = labels.str.normalize("NFC")
    if composed.equals(labels) or not (twice := composed.is_duplicated()).any():
        return list(codes), labels.to_list()
    # A label that the file spells in only one way stays as it was typed.
    [merged], kept = encode([composed.zip_with(twice, labels)])
    return [np.append(merged, np.int32(-1))[each] for each in codes], kept


def number_nodes(codes: Ints, labels: Sequence[str]) -> tuple[list[str], Ints]:
    """The labels of the codes that occur, in the order of their nodes, and each code's node.

    The order is by value if every label is an integer, and otherwise by first appearance. A code
    that doesn't occur gets the number after the last node's, which is the exit's.
    """
    first = np.full(len(labels), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(codes))]
    nodes = pl.DataFrame({"code": order, "label": pl.Series(list(labels), dtype=pl.String)[order]})
    if not (values := nodes["label"].cast(pl.Int128, strict=False)).has_nulls():
        nodes = nodes.sort(values, maintain_order=True)
    number = np.full(len(labels), len(nodes), np.int32)
    number[nodes["code"].to_numpy()] = np.arange(len(nodes))
    return nodes["label"].to_list(), number


def warn_of_lookalikes(labels: Sequence[str], name: str) -> None:
    """Point out labels such as `Home` and `home`, or `/a/` and `/a`, which stay two nodes."""
    typed = pl.Series(list(labels), dtype=pl.String)
    typed = typed.filter(typed.str.contains(r"..|\d"))  # As states, a and A often differ.
    look = typed.str.normalize("NFKC").str.to_lowercase().str.replace(r"(\.0?|/)$", "")
    for shared in look.filter(look.is_duplicated())[:1]:
        one, other, *_ = typed.filter(look == shared)
        warn(
            f"{name}: {one!r} and {other!r} look alike, but count as different. "
            "If they are one, spell them the same."
        )
