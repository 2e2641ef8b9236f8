"""A ranking as a picture: a bar for each candidate, with the choice and the site's average."""

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastwalk.plots import style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


MOST_PAGES = 200
_PALE, _INK = "#B9C6CF", "#333333"
_HEADING: dict[str, Any] = {"va": "bottom", "size": "small"}  # for text just above the axes


class Choice(NamedTuple):
    """What is said around the bars. All of it is plain text."""

    headline: str
    detail: str
    axis: str  # what the bars measure
    best: str | None
    average: float | None
    overturn: str | None  # what would undo a decisive lead
    cautions: Sequence[str]
    spell_value: Callable[[float], str]
    spell_chance: Callable[[float], str]


def draw(
    pages: "pd.DataFrame", choice: Choice, top: int, forecasts: bool, ax: "Axes | None"
) -> "Axes":
    """Draw the `top` rows of `Ranking.pages` and the best, with the chain's `forecasts` or not."""
    from matplotlib.transforms import offset_copy

    shown = pages[(np.arange(len(pages)) < min(top, MOST_PAGES)) | (pages["page"] == choice.best)]
    notes = [choice.overturn] if choice.overturn else []
    notes += [f"Caution: {caution}" for caution in choice.cautions]
    if more := len(pages) - len(shown):
        notes.append(f"Not shown: {more:,} more.")
    lines = [style.literal(line) for note in notes for line in textwrap.wrap(note, 110)]
    with style.style():
        ax = ax or style.figure(8, 2.1 + 0.32 * len(shown) + 0.16 * len(lines)).add_subplot()
        _draw_rows(ax, shown, choice, forecasts)
        headline, detail = style.literal(choice.headline), style.literal(choice.detail)
        ax.set_title(headline, loc="left", pad=38, fontsize="large", fontweight="bold")
        ax.annotate(detail, (0, 1), (0, 22), xycoords="axes fraction", textcoords="offset points")
        ax.set_xlabel(style.literal(choice.axis))
        legend = ax.legend(
            loc="upper left", ncols=3, fontsize="small", borderaxespad=0, borderpad=0
        )
        legend.set_bbox_to_anchor(
            (0, 0), offset_copy(ax.transAxes, ax.get_figure(root=True), y=-0.6)
        )
        if lines:
            ax.annotate(
                "\n".join(lines),
                (0, 0),
                (0, -6),
                xycoords=legend,
                textcoords="offset points",
                va="top",
                fontsize="small",
                color=style.COLOURS[1] if choice.cautions else _INK,
            )
    return ax


def _draw_rows(ax: "Axes", shown: "pd.DataFrame", choice: Choice, forecasts: bool) -> None:
    rows, blue = np.arange(len(shown)), style.COLOURS[0]
    chosen, known = (shown["page"] == choice.best).to_numpy(), shown["shrunk"].notna().to_numpy()
    candidates = shown[known]
    if known.any():
        colours = np.where(chosen[known], blue, _PALE)
        ax.barh(rows[known], candidates["shrunk"], 0.66, color=list(colours), label="to expect")
        ends = candidates[["observed_low", "observed_high"]].to_numpy().T
        ax.errorbar(
            candidates["observed"],
            rows[known],
            xerr=abs(ends - candidates["observed"].to_numpy()),
            fmt="o",
            ms=3.5,
            lw=1,
            color=_INK,
            label=style.literal("seen so far, with 95% interval"),
        )
        for x, heading, texts in (
            (1.1, "expect", map(choice.spell_value, candidates["shrunk"])),
            (1.28, "chance best", map(choice.spell_chance, candidates["chance_best"])),
        ):
            ax.text(x, 1.005, heading, transform=ax.transAxes, ha="right", **_HEADING)
            beside = ax.get_yaxis_transform()
            for row, text in zip(rows[known], texts, strict=True):
                weight = "bold" if chosen[row] else "normal"
                ax.text(
                    x,
                    row,
                    style.literal(text),
                    transform=beside,
                    ha="right",
                    va="center",
                    weight=weight,
                )
    if forecasts:
        marks = {"color": style.COLOURS[1], "mfc": "white", "label": "the chain's forecast"}
        ax.plot(shown["predicted"], rows, "D", ms=5, **marks)  # type: ignore[arg-type]
    if choice.average is not None:
        ax.axvline(choice.average, color=_INK, lw=1, ls="--")
        label = f"site's average, {choice.spell_value(choice.average)}"
        where = ax.get_xaxis_transform()
        ax.text(choice.average, 1.005, label, transform=where, ha="center", **_HEADING)
    ax.set_yticks(rows, [style.literal(page, 40) for page in shown["page"]])
    for row in rows[chosen]:
        ax.get_yticklabels()[row].set(fontweight="bold", color=blue)
    # One wild interval mustn't squeeze every bar into a corner.
    reach = shown[["shrunk", "observed", *["predicted"] * forecasts]].max(axis=None)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1.6 * max(reach, choice.average or 0)) or 1)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")
    ax.tick_params(axis="y", length=0)
