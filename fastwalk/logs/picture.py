"""A ranking as a picture: a row for each page, with predicted beside observed."""

from typing import TYPE_CHECKING

import numpy as np

from fastwalk import pictures
from fastwalk.errors import FastwalkError
from fastwalk.logs.visits import ENOUGH

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_PAGES = 200

_ADVICE = {
    "predicted": "predicted length is a fair guide",
    "observed": "go by observed length: the chain misleads",
    "neither": "the log doesn't show that the entry page matters",
    "untested": "untested: there are no visits to check it on",
    "too little data": "too little data to trust",
}


def draw(
    pages: "pd.DataFrame", top: int, name: str, unit: str, trust: str, ax: "Axes | None"
) -> "Axes":
    if not len(pages):
        raise FastwalkError("no page has enough views to be drawn. Lower --min-visits.")
    shown = pages.head(min(top, MOST_PAGES))
    if trust == "observed":  # the pages to act on belong in the picture
        known = pages[pages["entries"] >= ENOUGH].nlargest(3, "observed")
        shown = pages.loc[shown.index.union(known.index)]
    rows = np.arange(len(shown))
    enough = (shown["entries"] >= ENOUGH).to_numpy()
    few = (shown["entries"] > 0).to_numpy() & ~enough & shown["observed"].notna().to_numpy()
    enough = enough & shown["observed"].notna().to_numpy()
    offset = 0.15 if enough.any() or few.any() else 0
    blue, orange = pictures.COLOURS[:2]
    with pictures.style():
        ax = ax or pictures.figure(7.5, 1.9 + 0.3 * len(shown)).add_subplot()
        ax.hlines(rows - offset, shown["low"], shown["high"], blue)
        ax.plot(shown["predicted"], rows - offset, "o", color=blue, label="predicted")
        if enough.any():
            sure, at = shown[enough], rows[enough] + offset
            ax.hlines(at, sure["observed_low"], sure["observed_high"], orange)
            ax.plot(sure["observed"], at, "s", color=orange, label="observed")
        if few.any():
            label = f"observed, under {ENOUGH} entries"
            at = rows[few] + offset
            ax.plot(shown["observed"][few], at, "s", color=orange, mfc="none", label=label)
        ax.set_yticks(rows, [pictures.literal(page, 40) for page in shown["page"]])
        ax.set_ylim(len(shown) - 0.4, -0.6)
        ax.set_xlim(left=0)
        ax.set_xlabel(f"length of a visit in {unit}, with 95% intervals")
        title = f"Entry pages of {pictures.literal(name, 50)}\n{_ADVICE[trust]}"
        ax.set_title(title, pad=24)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, borderaxespad=0)
    return ax
