"""Columns of labels as node numbers."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from fastwalk.arrays import Ints
from fastwalk.tables.cells import is_integer


def encode(columns: Iterable[pl.Series]) -> tuple[list[Ints], list[str]]:
    """A code for each cell, the same in all columns and -1 for null, and the label of each code.

    The order of the codes is an accident of threading: `node_order` gives the one to keep.
    """
    categories = pl.Categories.random()
    coded = [column.cast(pl.Categorical(categories)) for column in columns]
    codes = [column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for column in coded]
    return list(codes), categories.to_series().to_list()


def node_order(codes: Ints, labels: Sequence[str]) -> Ints:
    """The codes that occur: by value if every label is an integer, else by first appearance."""
    first = np.full(len(labels), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(codes))]
    if all(is_integer(labels[code]) for code in order):
        return np.array(sorted(order.tolist(), key=lambda code: int(labels[code])), np.int64)
    return order


def numbering(order: Ints, codes: int) -> Ints:
    """Each code's position in `order`, and `len(order)` for those not in it."""
    number = np.full(codes, len(order), np.int32)
    number[order] = np.arange(len(order))
    return number
