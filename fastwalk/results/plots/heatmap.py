"""Mean final regret against two parameters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from fastwalk import pictures
from fastwalk.errors import FastwalkError
from fastwalk.results.outcome import PARTS, setting
from fastwalk.results.plots.panels import Subject, arrange, spans_decades, title_of
from fastwalk.results.selection import along, is_numeric, values_of

_NUMBERED = 6, 12  # the most columns and rows whose numbers fit in their cells
_TICKS = 12


def heatmap(
    subject: Subject, *, x: str | None = None, y: str | None = None, quantity: str = "regret"
) -> Axes:
    """A panel for each policy too. All share one scale of colour, logarithmic if that helps."""
    title = f"mean final {title_of(quantity)}"
    across = subject.axis(x, taken=y and subject.axis(y))
    up = subject.axis(y, taken=across, flag="y")
    outcomes = along(along(subject.outcomes, up), across)
    if across == up or not outcomes:
        raise FastwalkError(f"a heat map needs experiments that vary in both {across} and {up}.")
    columns, rows = values_of(outcomes, across), values_of(along(outcomes, up), up)
    means = {outcome: outcome.final(quantity).mean() for outcome in outcomes}
    values = list(means.values())
    norm = (LogNorm if spans_decades(values) else Normalize)(min(values), max(values))

    names = [pictures.literal(subject.axis_title(name)) for name in (across, up)]
    having = subject._replace(outcomes=[o for o in subject.outcomes if o in means])
    panels = arrange(having, across=[across, up], by=(*PARTS, "epochs"))
    for ax, (series,) in panels:
        cells = np.full((len(rows), len(columns)), np.nan)
        for outcome in series.outcomes:
            cell = rows.index(setting(outcome, up)), columns.index(setting(outcome, across))
            cells[cell] = means[outcome]
        image = ax.imshow(cells, norm=norm, origin="lower", aspect="auto", interpolation="none")
        if len(columns) <= _NUMBERED[0] and len(rows) <= _NUMBERED[1]:
            for (row, column), mean in np.ndenumerate(cells):
                if not np.isnan(mean):
                    text = f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:.3g}"
                    ink = "white" if norm(mean) < 0.6 else "black"
                    ax.text(column, row, text, ha="center", va="center", size="small", color=ink)
        ax.set_xticks(*_ticks(columns))
        ax.set_yticks(*_ticks(rows))
        if sum(len(label.get_text()) + 2 for label in ax.get_xticklabels()) > 40:
            ax.tick_params("x", labelrotation=45)
        ax.set(xlabel=names[0], ylabel=names[1])
        ax.grid(False)
    panels[0].ax.figure.colorbar(image, ax=[panel.ax for panel in panels], label=title)
    return panels[0].ax


def _ticks(values: list[Any]) -> tuple[range, list[str]]:
    places = range(0, len(values), -(-len(values) // _TICKS))
    spelled = (f"{v:,.10g}" if is_numeric([v]) else v for v in values[:: places.step])
    return places, [pictures.literal(value, 24) for value in spelled]
