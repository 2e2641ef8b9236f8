"""The charts of results. Each function fills one panel, but for the heat maps, which share a scale.

`log` names the logarithmic axes: "x", "y", "xy" or "none".
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, to_rgb
from matplotlib.font_manager import FontProperties

from fastwalk.arrays import Floats
from fastwalk.plots import style
from fastwalk.plots.axes import (
    format_axes,
    keep_every_value,
    name_ticks,
    points,
    spans_decades,
    text_width,
)
from fastwalk.plots.figure import Pen

_FEW_CHECKPOINTS = 6  # So few are marked, since the line between them is a guess.
_BINS = 60
_BARS = 30  # On a larger graph, only the most played nodes get a bar.
_HEAT_MAP_TICKS = 12
_FAR = 1e4  # An interval with no end is drawn to this many times its middle, far off the panel.


class Line(NamedTuple):
    """A series' values, and the band around them."""

    pen: Pen
    x: Any  # Against a parameter, a series that has no value of it has no x, and is a level.
    band: Floats  # [middle, low or high; point]
    overlay: Callable[[], None] | None = None  # called as soon as the line is drawn


def curves(ax: Axes, lines: Sequence[Line], name: str, log: str) -> None:
    """Lines against the epoch."""
    # Regret is 0 until the first mistake, and a log axis may leave that start out.
    risen = [line.band[0, np.argmax(line.band[0] != 0) :] for line in lines]
    positive = "y" in log and not keep_every_value(ax, "y", np.concatenate(risen))
    for line in lines:
        _draw(ax, line, positive, marked=len(line.x) <= _FEW_CHECKPOINTS)
    ax.margins(x=0)
    format_axes(ax, "epoch", name, log)
    if "x" not in log:
        ax.set_xlim(left=0)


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
            level, low, high = _ended(line.band)[:, 0]
            ax.axhline(level, **line.pen._replace(marker="None")._asdict())
            limits = ax.dataLim.frozen()
            ax.axhspan(low, high, color=line.pen.color, alpha=0.12, linewidth=0)
            ax.dataLim.set(limits)
            ax.update_datalim(_shown_ends([1], line.band, positive), updatex=False)
        elif numeric:
            _draw(ax, line, positive, marked=True)
        else:  # Values with no order get points and bars, side by side, and no line.
            aside = (place - (len(lines) - 1) / 2) * min(0.1, 0.6 / len(lines))
            x = [values.index(value) + aside for value in line.x]
            dots = line._replace(pen=line.pen._replace(linestyle=""), x=x)
            _draw(ax, dots, positive, marked=True)
    format_axes(ax, *names, log, values if numeric else ())
    if not numeric:
        name_ticks(ax, [style.literal(text, 40) for text in ticks.values()])
        ax.set_xlim(-0.5, len(values) - 0.5)


def against_confidence(
    ax: Axes, lines: Sequence[Line], yardsticks: Iterable[tuple[str, float]], name: str, log: str
) -> None:
    """Lines against ln(1/δ), beside rays of given slopes, which are solid and dashed in turn."""
    for line in lines:
        _draw(ax, line, "y" in log, marked=True)
    widest = max(max(line.x) for line in lines)
    x = np.linspace(0 if log == "none" else widest / 100, widest, 100)
    for place, (label, slope) in enumerate(yardsticks):
        if 0 < slope < np.inf:
            dashes, width = (0, (4, 1.5)) if place % 2 else "-", 0.6 * rcParams["lines.linewidth"]
            ax.plot(x, slope * x, color="0.45", ls=dashes, lw=width, label=style.literal(label))
    ax.set_xlim(left=None if "x" in log else 0)
    ax.set_ylim(bottom=None if "y" in log else 0)
    format_axes(ax, "ln(1/δ)", name, log)


def tails(ax: Axes, lines: Sequence[Line], name: str, log: str) -> None:
    """The share of seeds at or above each x, from the greatest x down."""
    every_x = np.concatenate([line.x for line in lines])
    _scale_to_show(ax, np.array([min(every_x, default=0), max(every_x, default=0)]), log)
    for line in lines:
        _draw(ax, line, "y" in log, marked=False, steps=True)
    format_axes(ax, f"{name} x", "share of seeds at x or above", log)


def histograms(
    ax: Axes, samples: Iterable[tuple[Pen, Floats]], ends: Floats, name: str, log: str
) -> None:
    """Histograms from one of the `ends` to the other. They share bins that look equally wide."""
    _scale_to_show(ax, ends, log)
    scale = ax.xaxis.get_transform()
    edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(ends), _BINS))
    edges[[0, -1]] = min(edges[0], ends[0]), max(edges[-1], ends[1])
    width = 0.8 * rcParams["lines.linewidth"]
    for pen, sample in samples:
        shares = np.histogram(sample, edges)[0] / max(len(sample), 1)
        ax.stairs(shares, edges, fill=True, color=pen.color, alpha=0.2)
        ax.stairs(shares, edges, color=pen.color, ls=pen.linestyle, lw=width, label=pen.label)
    format_axes(ax, name, "share of seeds", log)


def bars(
    ax: Axes, pens: Sequence[Pen], shares: Floats, nodes: Sequence[str], name: str, log: str
) -> None:
    """Bars of `shares[pen, node]`, for as many of the highest nodes as there is room for."""
    shown, across = np.arange(len(nodes)), "node"
    most = min(_BARS, int(points(ax)[0] / 0.7 / rcParams["font.size"]))
    if len(nodes) > most:
        shown = np.argsort(-shares.max(axis=0), kind="stable")[:most]
        across = f"node (the top {most} of {len(nodes):,})"
    width = 0.8 / len(pens)
    for place, (pen, share) in enumerate(zip(pens, shares, strict=True)):
        middles = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
        ax.bar(middles, share[shown], width, color=pen.color, label=pen.label)
    format_axes(ax, across, name, log.replace("x", ""))
    name_ticks(ax, [style.literal(nodes[node], 24) for node in shown.tolist()])
    ax.grid(False, axis="x")


def forest(ax: Axes, pens: Sequence[Pen], band: Floats, name: str, log: str) -> None:
    """A row for each interval. Its mark is filled where it leaves out 0, and hollow otherwise."""
    if "x" in log:
        keep_every_value(ax, "x", [0, *band[0]])
    ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=rcParams["axes.linewidth"])
    for row, (pen, (mean, low, high)) in enumerate(zip(pens, _ended(band).T, strict=True)):
        limits = ax.dataLim.frozen()
        ax.hlines(row, low, high, color=pen.color)
        ax.dataLim.set(limits)
        fill = pen.color if low > 0 or high < 0 else ax.get_facecolor()
        ax.plot(mean, row, "o", color=pen.color, mfc=fill, ms=0.8 * rcParams["lines.markersize"])
    ax.update_datalim(_shown_ends(range(len(pens)), band, positive=False)[:, ::-1])
    ax.margins(x=0.08)
    format_axes(ax, name, "", log.replace("y", ""))
    ax.set_yticks(range(len(pens)), [pen.label for pen in pens])
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    ax.set_ylim(len(pens) - 0.5, -0.5)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=0)


def heat_maps(
    axes: Sequence[Axes], cells: Floats, ticks: Sequence[Sequence[str]], names: Sequence[str]
) -> None:
    """Draw `cells[panel, row, column]` on one scale of colour, logarithmic if that helps.

    `ticks` are those of the columns and of the rows. `names` are theirs, and the colours'.
    """
    ends = float(np.nanmin(cells)), float(np.nanmax(cells))
    norm = (LogNorm if spans_decades(ends) else Normalize)(*ends)
    across, up, colour = map(style.literal, names)
    for ax, own in zip(axes, cells, strict=True):
        image = ax.imshow(own, norm=norm, origin="lower", aspect="auto", interpolation="none")
        ax.set(xlabel=across, ylabel=up)
        ax.grid(False)
    axes[0].figure.colorbar(image, ax=axes, label=colour)

    columns, rows = ([style.literal(text, 40) for text in side] for side in ticks)
    font = FontProperties(size=style.small_type())
    for ax, own in zip(axes, cells, strict=True):
        width, height = points(ax)
        name_ticks(ax, columns, -(-len(columns) // _HEAT_MAP_TICKS))
        room = max(1, min(_HEAT_MAP_TICKS, int(height / 1.4 / rcParams["font.size"])))
        step = -(-len(rows) // room)
        ax.set_yticks(range(0, len(rows), step), rows[::step])
        texts = {at: _spell(mean) for at, mean in np.ndenumerate(own) if not np.isnan(mean)}
        fit_up = height / len(rows) >= 1.5 * font.get_size_in_points()
        if fit_up and text_width(max(texts.values(), key=len), font) < 0.8 * width / len(columns):
            for (row, column), text in texts.items():
                light = np.dot(to_rgb(image.cmap(norm(own[row, column]))), [0.3, 0.59, 0.11])
                ink = "black" if light > 0.5 else "white"
                ax.text(column, row, text, ha="center", va="center", font=font, color=ink)


def _draw(ax: Axes, line: Line, positive: bool, marked: bool, steps: bool = False) -> None:
    """Draw a line and its band. With `positive`, the axis has no place for 0 or less."""
    middle, low, high = _ended(line.band)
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
    ax.update_datalim(_shown_ends(line.x, line.band, positive))
    if line.overlay:
        line.overlay()


def _ended(band: Floats) -> Floats:
    """The band with far ends in place of infinite ones, which Matplotlib would leave undrawn."""
    return np.where(np.isinf(band), np.sign(band) * _FAR * (abs(band[0]) + 1), band)


def _shown_ends(x: Any, band: Floats, positive: bool) -> Floats:
    """The points of a band that its panel must hold. On a log axis a deep one may run off it."""
    middle, low, high = band
    ends = np.concatenate([low, high])
    shown = np.isfinite(ends)
    if positive:
        shown &= (ends > 0) & (ends > np.tile(middle, 2) / 3)
    return np.column_stack([np.tile(x, 2)[shown], ends[shown]])


def _scale_to_show(ax: Axes, ends: Floats, log: str) -> None:
    """Give the x axis a scale that shows everything between the `ends`."""
    if "x" in log and not keep_every_value(ax, "x", [*ends, *ends / 300]):
        ax.set_xscale("log")


def _spell(mean: float) -> str:
    return f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:.3g}"
