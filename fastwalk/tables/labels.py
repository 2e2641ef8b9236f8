"""Columns of labels as node numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from fastwalk.arrays import Ints
from fastwalk.errors import warn

_LABEL = pl.col("label")

# What other tools call the end of a visit.
EXIT_NAMES = re.compile(r"(?i)[(<_]*(exit|end|stop|null|drop.?off)[)>_]*|\(conversion\)|-[12]")


def encode(columns: Iterable[pl.Series]) -> tuple[list[Ints], list[str]]:
    """A code for each cell, the same in all columns and -1 for null, and the label of each code.

    The order of the codes is an accident of threading: `number_nodes` gives a repeatable one.
    """
    categories = pl.Categories.random()
    coded = [column.cast(pl.Categorical(categories)) for column in columns]
    codes = [column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for column in coded]
    labels = categories.to_series()
    composed = labels.str.normalize("NFC")
    if composed.equals(labels) or not (twice := composed.is_duplicated()).any():
        return list(codes), labels.to_list()
    # Unicode has two spellings of é. Where a file mixes them, they are one label.
    merged, kept = encode([composed.zip_with(twice, labels)])
    return [np.append(merged[0], np.int32(-1))[each] for each in codes], kept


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
    """`Home` and `home`, `/a/` and `/a`, or `7.0` and `7` stay two nodes, but may be a slip.

    So may an address with and without the tag of a campaign.
    """
    look = _LABEL.str.normalize("NFKC").str.to_lowercase()
    look = look.str.replace(r"[?&](utm_[a-z]+|gclid|fbclid)=.*", "").str.replace(r"(\.0?|/)$", "")
    alike = (
        pl.DataFrame({"label": list(labels)}, {"label": pl.String})
        .filter(_LABEL.str.contains(r"..|\d"))  # as states, a and A are often meant to differ
        .with_columns(look=look)
        .filter(pl.col("look").is_duplicated())
    )
    if len(alike):
        one, other, *_ = alike.filter(pl.col("look") == alike["look"][0])["label"]
        warn(
            f"{name}: {one!r} and {other!r} look alike, but count as different. "
            "If they are one, spell them the same."
        )
