"""A ranking as a picture: a bar for each candidate, with the choice and the site's average."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.transforms import offset_copy

from fastwalk.errors import FastwalkError
from fastwalk.logs.comparison import lift, percent
from fastwalk.logs.report import figure
from fastwalk.plots import style as pictures

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from fastwalk.logs.ranking import Ranking

MOST_PAGES = 200
_PALE, _INK = "#B9C6CF", "#333333"
_HEADING: dict[str, Any] = {"va": "bottom", "size": "small"}  # for text just above the axes


def draw(ranking: "Ranking", top: int, ax: "Axes | None") -> "Axes":
    pages = ranking.pages
    if not len(pages):
        raise FastwalkError("no page has enough views to be drawn. Lower --min-visits.")
    # The chain's forecasts are drawn only where they are asked for, or are all that there is.
    forecasts = ranking._sort == "predicted" or int(pages["shrunk"].count()) < 2
    pages = pages if forecasts else pages[pages["shrunk"].notna()]
    shown = pages[(np.arange(len(pages)) < min(top, MOST_PAGES)) | (pages["page"] == ranking.best)]
    notes = [f"Caution: {caution}" for caution in ranking.cautions]
    if more := len(pages) - len(shown):
        notes.append(f"Not shown: {more:,} more.")
    lines = [pictures.literal(line) for note in notes for line in textwrap.wrap(note, 110)]
    with pictures.style():
        ax = ax or pictures.figure(8, 2.1 + 0.32 * len(shown) + 0.16 * len(lines)).add_subplot()
        _draw_rows(ax, shown, ranking, forecasts)
        headline, detail = _headings(ranking)
        ax.set_title(headline, loc="left", pad=38, fontsize="large", fontweight="bold")
        above = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate(detail, (0, 1), (0, 22), **above)  # type: ignore[arg-type]
        unit, name = (pictures.literal(text, 40) for text in (ranking.unit, ranking.name))
        ax.set_xlabel(f"{unit} a visit, by entry page, in {name}")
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
                color=pictures.COLOURS[1] if ranking.cautions else _INK,
            )
    return ax


def _headings(ranking: "Ranking") -> tuple[str, str]:
    if ranking.best is None or ranking.average is None:
        return "No page can be recommended", "These are the chain's forecasts, and only a guess."
    expected = ranking.pages["shrunk"].max()
    gain = f"{lift(expected, ranking.average)} the site's average"
    lead = "Its lead is decisive" if ranking.decisive else "Its lead isn't decisive"
    if ranking.pages["shrunk"].count() == 1:
        lead = "It is the only candidate"
    detail = f"Expect {figure(expected)} {pictures.literal(ranking.unit, 20)} a visit. {lead}"
    detail += ", but see the caution below." if ranking.cautions and ranking.decisive else "."
    page = pictures.literal(ranking.best, 36)
    return (f"Choose {page}: {gain}" if ranking.decisive else f"Best bet: {page}, {gain}"), detail


def _draw_rows(ax: "Axes", shown: "pd.DataFrame", ranking: "Ranking", forecasts: bool) -> None:
    rows, blue = np.arange(len(shown)), pictures.COLOURS[0]
    chosen, known = (shown["page"] == ranking.best).to_numpy(), shown["shrunk"].notna().to_numpy()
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
            label="seen so far, with 95% interval",
        )
        for x, heading, texts in (
            (1.1, "expect", map(figure, candidates["shrunk"])),
            (1.28, "chance best", map(percent, candidates["chance_best"])),
        ):
            ax.text(x, 1.005, heading, transform=ax.transAxes, ha="right", **_HEADING)
            beside = ax.get_yaxis_transform()
            for row, text in zip(rows[known], texts, strict=True):
                weight = "bold" if chosen[row] else "normal"
                ax.text(x, row, text, transform=beside, ha="right", va="center", weight=weight)
    if forecasts:
        style = {"color": pictures.COLOURS[1], "mfc": "white", "label": "the chain's forecast"}
        ax.plot(shown["predicted"], rows, "D", ms=5, **style)  # type: ignore[arg-type]
    if ranking.average is not None:
        ax.axvline(ranking.average, color=_INK, lw=1, ls="--")
        label, where = f"site's average, {figure(ranking.average)}", ax.get_xaxis_transform()
        ax.text(ranking.average, 1.005, label, transform=where, ha="center", **_HEADING)
    ax.set_yticks(rows, [pictures.literal(page, 40) for page in shown["page"]])
    for row in rows[chosen]:
        ax.get_yticklabels()[row].set(fontweight="bold", color=blue)
    # One wild interval mustn't squeeze every bar into a corner.
    reach = shown[["shrunk", "observed", *["predicted"] * forecasts]].max(axis=None)
    ax.set_xlim(0, min(ax.get_xlim()[1], 1.6 * max(reach, ranking.average or 0)) or 1)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")
    ax.tick_params(axis="y", length=0)
