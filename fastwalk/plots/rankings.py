"""A ranking as a picture: a bar for each candidate, with the choice and the site's average."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from fastwalk.plots import style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MOST_PAGES = 200
_INCHES = 8.5
_PALE, _INK = "#B9C6CF", "#333333"


def draw(
    pages: "pd.DataFrame", average: float | None, verdict: list[str], axis: str, ax: "Axes | None"
) -> "Axes":
    """Draw rows of `Ranking.pages`, with the verdict's first sentence above and the rest below.

    Each row also says whether it is `chosen`, and what to write `beside` its bar. The chain's
    forecasts are drawn if `pages` has them.
    """
    inches = ax.bbox.width / ax.figure.dpi if ax else _INCHES
    title, notes = _lines(verdict[:1], 10 * inches), _lines(verdict[1:], 13 * inches)
    rows, known = np.arange(len(pages)), pages["shrunk"].notna().to_numpy()
    with style.style():
        height = 1.3 + 0.32 * len(pages) + 0.17 * len(title + notes)
        ax = ax or style.figure(_INCHES, height).add_subplot()
        if known.any():
            bars = pages[known]
            colours = np.where(bars["chosen"], style.COLOURS[0], _PALE).tolist()
            ax.barh(rows[known], bars["shrunk"], 0.66, color=colours, label="to expect")
            errors = abs(bars[["observed_low", "observed_high"]].T - bars["observed"]).to_numpy()
            seen = style.literal("seen so far, with 95% interval")
            ax.errorbar(bars["observed"], rows[known], xerr=errors, fmt=".", c=_INK, label=seen)
            beside = ax.secondary_yaxis("right")
            beside.set_yticks(rows, list(map(style.literal, pages["beside"])))
            beside.set_frame_on(False)
            beside.tick_params(length=0)
        if "predicted" in pages:
            colour = style.COLOURS[1]
            ax.plot(pages["predicted"], rows, "D", c=colour, mfc="w", label="the chain's forecast")
        if average is not None:
            ax.axvline(average, color=_INK, lw=1, ls="--", label="the site's average")
        ax.set_yticks(rows, [style.literal(page, 40) for page in pages["page"]])
        ax.tick_params(axis="y", length=0, grid_alpha=0)
        # One wild interval mustn't squeeze every bar into a corner.
        reach = pages.filter(["shrunk", "observed", "predicted"]).max(axis=None)
        ax.set_xlim(0, min(ax.get_xlim()[1], 1.6 * max(reach, average or 0)) or 1)
        ax.set_ylim(len(pages) - 0.4, -0.6)
        ax.set_xlabel(style.literal(axis, 90))
        columns, pad = (4, 26) if inches > 7 else (2, 40)
        ax.set_title("\n".join(title), loc="left", pad=pad, fontweight="bold")
        ax.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, fontsize="small", borderpad=0
        )
        below = ("axes fraction", ax.xaxis.label)
        ax.annotate("\n".join(notes), (0, -0.5), xycoords=below, va="top", fontsize="small")
    return ax


def _lines(sentences: list[str], letters: float) -> list[str]:
    """The sentences in lines of up to so many letters."""
    wrapped = (textwrap.wrap(sentence, max(int(letters), 20)) for sentence in sentences)
    return [style.literal(line) for lines in wrapped for line in lines]
