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

    The order of the codes is an accident of threading: `node_order` gives the one to keep.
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


def node_order(codes: Ints, labels: Sequence[str]) -> Ints:
    """The codes that occur: by value if every label is an integer, else by first appearance."""
    first = np.full(len(labels), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(codes))]
    numbers = pl.Series("label", list(labels), pl.String)[order].cast(pl.Int128, strict=False)
    if numbers.has_nulls():
        return order
    by_value = numbers.to_frame().with_row_index().sort("label", maintain_order=True)
    return np.asarray(order[by_value["index"].to_numpy()])


def numbering(order: Ints, codes: int) -> Ints:
    """Each code's position in `order`, and `len(order)` for those not in it."""
    number = np.full(codes, len(order), np.int32)
    number[order] = np.arange(len(order))
    return number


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
