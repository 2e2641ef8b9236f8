"""Series: a pen for each, and its line with a band around it, which may have no end."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.plots import style
from fastwalk.plots.axes import format_axes, name_ticks, set_log_scales

Overlay = Callable[[Axes, Any, str], None]  # called after a line, with its subject and colour

_DASHES = (
    *("-", (0, (4, 1.5)), (0, (1, 1)), (0, (4, 1.2, 1, 1.2)), (0, (8, 1.5))),
    *((0, (3, 1, 1, 1, 1, 1)), (0, (2, 2))),
)
_MARKERS = "os^Dv<>PX"
_FAR = 1e4  # An interval with no end is drawn to this many times its middle, far off the panel.


class Pen(NamedTuple):
    """How a series is drawn. The fields are keywords of Matplotlib's `plot`."""

    label: str
    color: str
    linestyle: Any
    marker: str


def choose_pens(series: Sequence[tuple[str, Any]], palette: Any, solid: bool) -> list[Pen]:
    """Return a pen for each label and colour. A colour of None comes from the `palette`.

    With `solid`, all lines are alike but for colour, so that an overlay has the dashes to itself.
    """
    cycle = rcParams["axes.prop_cycle"].by_key()
    if palette is None or not len(palette):
        palette = cycle.get("color", style.COLOURS)
        if len(series) > len(palette) and tuple(palette) == style.COLOURS:
            palette = colormaps["turbo"](np.linspace(0.05, 0.95, len(series)))
    usual = itertools.cycle(map(_colour, [palette] if isinstance(palette, str) else palette))
    dashes = itertools.cycle(["-"] if solid else cycle.get("linestyle", _DASHES))
    markers = itertools.cycle("o" if solid else cycle.get("marker", _MARKERS))
    found = []
    for (label, own), next_colour in zip(series, usual, strict=False):
        colour = next_colour if own is None else _colour(own)
        found.append(Pen(style.literal(label, 70), colour, next(dashes), next(markers)))
    return found


def _colour(colour: Any) -> str:
    if not is_color_like(colour):
        raise FastwalkError(f"{colour!r} isn't a colour. Give one like 'black' or '#0072B2'.")
    return colour if isinstance(colour, str) else to_hex(colour, keep_alpha=True)


class Line(NamedTuple):
    """A series' values, and the band around them."""

    pen: Pen
    x: Any  # Against a parameter, a series that has no value of it has no x, and is a level.
    band: Floats  # [middle, low or high; point]
    subject: Any = None  # what it is a picture of


def against_parameter(
    ax: Axes,
    lines: Sequence[Line],
    ticks: dict[Any, str],
    names: tuple[str, str],
    log: str,
    overlay: Overlay | None = None,
) -> None:
    """Draw lines against a parameter's values, which `ticks` spells. Those may be words."""
    values = list(ticks)
    numeric = not any(isinstance(value, str | bool) for value in values)
    middles = np.concatenate([line.band[0] for line in lines])
    set_log_scales(ax, log if numeric else log.replace("x", ""), x=values, y=middles)
    for place, line in enumerate(lines):
        if not line.x:
            ax.axhline(line.band[0, 0], **line.pen._replace(marker="None")._asdict())
            with running_off(ax, values[:1] if numeric else [0], line.band) as ends:
                ax.axhspan(*ends[:, 0], color=line.pen.color, alpha=0.12, linewidth=0)
            continue
        if not numeric:  # Values with no order get points and bars, side by side, and no line.
            aside = (place - (len(lines) - 1) / 2) * min(0.1, 0.6 / len(lines))
            x = [values.index(value) + aside for value in line.x]
            line = line._replace(pen=line.pen._replace(linestyle=""), x=x)
        draw_line(ax, line, marked=True, overlay=overlay)
    format_axes(ax, *names, values if numeric else ())
    if not numeric:
        name_ticks(ax, [style.literal(text, 40) for text in ticks.values()])
        ax.set_xlim(-0.5, len(values) - 0.5)


def draw_line(
    ax: Axes, line: Line, marked: bool, overlay: Overlay | None = None, steps: bool = False
) -> None:
    """Draw a line and its band, on axes that have their scales already."""
    middle, colour = line.band[0], line.pen.color
    ax.plot(
        line.x,
        np.where(middle > 0, middle, np.nan) if ax.get_yscale() == "log" else middle,
        **line.pen._replace(marker=line.pen.marker if marked else "None")._asdict(),
        markersize=rcParams["lines.markersize"] * 2 / 3,
        drawstyle="steps-post" if steps else "default",
    )
    with running_off(ax, line.x, line.band) as (low, high):
        if line.pen.linestyle == "" or len(middle) == 1:
            ax.vlines(line.x, low, high, color=colour)
        else:
            step: Any = "post" if steps else None
            ax.fill_between(line.x, low, high, step=step, color=colour, alpha=0.2, linewidth=0)
    if overlay:
        overlay(ax, line.subject, colour)


@contextlib.contextmanager
def running_off(ax: Axes, places: Any, band: Floats, upright: bool = True) -> Iterator[Floats]:
    """Give a band's edges to draw. One with no end, or deep on a log axis, runs off the panel."""
    middle, edges, limits = band[0], band[1:], ax.dataLim.frozen()
    yield np.where(np.isinf(edges), np.sign(edges) * _FAR * (abs(middle) + 1), edges)
    shown = np.isfinite(edges)
    if ax.get_yscale() == "log":
        shown &= (edges > 0) & (edges > middle / 3)
    points = np.column_stack([np.tile(places, (2, 1))[shown], edges[shown]])
    ax.dataLim.set(limits)
    ax.update_datalim(points if upright else points[:, ::-1])
