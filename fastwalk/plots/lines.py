"""Lines with bands around them, which may have no end.

`log` names the logarithmic axes: "x", "y", "xy" or "none".
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.plots import style
from fastwalk.plots.axes import format_axes, keep_every_value, name_ticks
from fastwalk.plots.figure import Pen

_FAR = 1e4  # An interval with no end is drawn to this many times its middle, far off the panel.


class Line(NamedTuple):
    """A series' values, and the band around them."""

    pen: Pen
    x: Any  # Against a parameter, a series that has no value of it has no x, and is a level.
    band: Floats  # [middle, low or high; point]
    overlay: Callable[[], None] | None = None  # called as soon as the line is drawn


def against_parameter(
    ax: Axes, lines: Sequence[Line], ticks: dict[Any, str], names: tuple[str, str], log: str
) -> None:
    """Lines against a parameter's values, which `ticks` spells. Those may be words."""
    values = list(ticks)
    numeric = not any(isinstance(value, str | bool) for value in values)
    middles = np.concatenate([line.band[0] for line in lines])
    positive = "y" in log and not keep_every_value(ax, "y", middles)
    if "x" in log:
        keep_every_value(ax, "x", values)
    for place, line in enumerate(lines):
        if not line.x:
            level, low, high = ended(line.band)[:, 0]
            ax.axhline(level, **line.pen._replace(marker="None")._asdict())
            limits = ax.dataLim.frozen()
            ax.axhspan(low, high, color=line.pen.color, alpha=0.12, linewidth=0)
            ax.dataLim.set(limits)
            ax.update_datalim(shown_ends([1], line.band, positive), updatex=False)
        elif numeric:
            draw_line(ax, line, positive, marked=True)
        else:  # Values with no order get points and bars, side by side, and no line.
            aside = (place - (len(lines) - 1) / 2) * min(0.1, 0.6 / len(lines))
            x = [values.index(value) + aside for value in line.x]
            dots = line._replace(pen=line.pen._replace(linestyle=""), x=x)
            draw_line(ax, dots, positive, marked=True)
    format_axes(ax, *names, log, values if numeric else ())
    if not numeric:
        name_ticks(ax, [style.literal(text, 40) for text in ticks.values()])
        ax.set_xlim(-0.5, len(values) - 0.5)


def draw_line(ax: Axes, line: Line, positive: bool, marked: bool, steps: bool = False) -> None:
    """Draw a line and its band. With `positive`, the axis has no place for 0 or less."""
    middle, low, high = ended(line.band)
    ax.plot(
        line.x,
        np.where(middle > 0, middle, np.nan) if positive else middle,
        **line.pen._replace(marker=line.pen.marker if marked else "None")._asdict(),
        markersize=rcParams["lines.markersize"] * 2 / 3,
        drawstyle="steps-post" if steps else "default",
    )
    limits = ax.dataLim.frozen()
    if line.pen.linestyle == "" or len(middle) == 1:
        ax.vlines(line.x, low, high, color=line.pen.color)
    else:
        step: Any = "post" if steps else None
        ax.fill_between(line.x, low, high, step=step, color=line.pen.color, alpha=0.2, linewidth=0)
    ax.dataLim.set(limits)
    ax.update_datalim(shown_ends(line.x, line.band, positive))
    if line.overlay:
        line.overlay()


def ended(band: Floats) -> Floats:
    """The band with far ends in place of infinite ones, which Matplotlib would leave undrawn."""
    return np.where(np.isinf(band), np.sign(band) * _FAR * (abs(band[0]) + 1), band)


def shown_ends(x: Any, band: Floats, positive: bool) -> Floats:
    """The points of a band that its panel must hold. On a log axis a deep one may run off it."""
    middle, low, high = band
    ends = np.concatenate([low, high])
    shown = np.isfinite(ends)
    if positive:
        shown &= (ends > 0) & (ends > np.tile(middle, 2) / 3)
    return np.column_stack([np.tile(x, 2)[shown], ends[shown]])
