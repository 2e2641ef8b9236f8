"""The kinds of `Results.plot`. Each function works out its numbers, and fills all the panels."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.font_manager import FontProperties

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs.hardness import identification
from fastwalk.plots import figure, style
from fastwalk.plots.axes import (
    format_axes,
    is_narrow,
    keep_every_value,
    name_ticks,
    points,
    spans_decades,
    text_width,
)
from fastwalk.plots.figure import Pen
from fastwalk.plots.lines import Line, against_parameter, draw_line, ended, shown_ends
from fastwalk.results import statistics
from fastwalk.results.contents import PARTS
from fastwalk.results.formatting import final_words, in_words
from fastwalk.results.outcome import column_statistics, is_replay
from fastwalk.results.panels import BANDS, Arrangement, Words
from fastwalk.results.table import Names, Row, Table

_FEW_CHECKPOINTS = 6  # So few are marked, since the line between them is a guess.
_BINS = 60
_BARS = 30  # On a larger graph, only the most played nodes get a bar.
_HEAT_MAP_TICKS = 12

Series = list[tuple[Pen, Table]]


class _Plot(NamedTuple):
    """An arrangement with its panels made, and the options of `Results.plot`."""

    table: Table
    names: Names
    across: list[str]
    panels: list[tuple[Axes, Series]]
    options: Mapping[str, Any]

    def option(self, name: str, default: Any) -> Any:
        return self.options.get(name) or default

    def overlay(self, ax: Axes, drawn: Any, pen: Pen) -> Callable[[], None] | None:
        """The call of the user's overlay for one line."""
        overlay = self.options.get("overlay")
        return functools.partial(overlay, ax, drawn, pen.color) if overlay else None


def draw(arranged: Arrangement, options: Mapping[str, Any]) -> Axes:
    """Draw an arrangement, and return its first panel."""
    kind, table, names, across, panels, _ = arranged
    ax, size, font_size = map(options.get, ("ax", "size", "font_size"))
    with figure.panels(len(panels), ax, size, font_size) as axes:
        pens = _pens(arranged, options.get("colours"), solid=bool(options.get("overlay")))
        # Where room is short, the horizon that all panels share is left to the caption.
        horizons = {names.words(row)["epochs"] for row in table}
        spare = horizons if len(horizons) == 1 < len(axes) and is_narrow(axes[0]) else set()
        filled = []
        for ax, (title, series) in zip(axes, panels.items(), strict=True):
            shown = tuple(word for word in title if word not in spare)
            ax.set_title(style.literal(_text(names, shown), 120))
            filled.append((ax, [(pens[label], rows) for label, rows in series.items()]))
        _KINDS[kind](_Plot(table, names, across, filled, options))
    return axes[0]


def _curves(plot: _Plot) -> None:
    """Draw a quantity against the epoch."""
    quantity, log = plot.table.quantity, plot.option("log", "none")
    single_seeds = not plot.table.over and not any(map(statistics.is_split, plot.table))
    band = plot.option("band", "sd" if single_seeds else "interval")
    for ax, series in plot.panels:
        lines = []
        for pen, (row, *_) in series:
            found = statistics.curve(row, quantity, spread=band == "quantiles")
            outcome = row.outcomes[0]
            shown, overlay = outcome.epoch > 0, plot.overlay(ax, outcome, pen)
            lines.append(Line(pen, outcome.epoch[shown], _band(found, band)[:, shown], overlay))
        # Regret is 0 until the first mistake, and a log axis may leave that start out.
        risen = [line.band[0, np.argmax(line.band[0] != 0) :] for line in lines]
        positive = "y" in log and not keep_every_value(ax, "y", np.concatenate(risen))
        for line in lines:
            draw_line(ax, line, positive, marked=len(line.x) <= _FEW_CHECKPOINTS)
        ax.margins(x=0)
        format_axes(ax, "epoch", f"{in_words(quantity)} ({BANDS[band]})", log)
        if "x" not in log:
            ax.set_xlim(left=0)


def _parameter(plot: _Plot) -> None:
    """Draw final values against a swept parameter."""
    (setting,), band = plot.across, plot.option("band", "interval")
    bands = _final_bands(plot.table, band)
    on_lines = _rows_on_lines(plot, setting)
    swept = plot.table.with_rows(row for rows in on_lines.values() for row in rows)
    numeric, ticks = swept.is_numeric(setting), _ticks(plot.names, swept, setting)

    middles = [middle for middle, _, _ in bands.values()]
    wide = numeric and spans_decades(list(ticks))
    tall = spans_decades(middles) or (wide and setting == "epochs" and min(middles) > 0)
    log = plot.option("log", ("x" if wide else "") + ("y" if tall else ""))
    names = _setting_name(plot.names, swept, setting), f"{_final_name(plot.table)} ({BANDS[band]})"
    for ax, series in plot.panels:
        lines = []
        for pen, rows in series:
            on_line = on_lines[rows]
            if not on_line and plot.options.get("overlay"):  # The others are then solid.
                pen = pen._replace(linestyle="--")
            values = np.array([bands[row] for row in on_line or [rows[0]]]).T
            overlay = plot.overlay(ax, [row.outcomes[0] for row in on_line], pen)
            lines.append(Line(pen, [row[setting] for row in on_line], values, overlay))
        against_parameter(ax, lines, ticks, names, log if numeric else log.replace("x", ""))


def _rows_on_lines(plot: _Plot, setting: str) -> dict[Table, list[Row]]:
    """Each series' rows in the order of the axis, or none if it is a level.

    A level is a series that lacks the parameter, or that alone leaves it at its default.
    """
    lines = {rows: list(rows.along(setting)) for _, series in plot.panels for _, rows in series}
    if "." in setting and max(map(len, lines.values())) > 1:
        for rows in lines.values():
            if len(rows) == 1 and rows[0].identity.without([setting]) == rows[0].identity:
                rows.clear()
    return lines


def _delta(plot: _Plot) -> None:
    """Draw rules' stopping epochs against ln(1/δ), beside the yardsticks."""
    band, log = plot.option("band", "interval"), plot.option("log", "none")
    bands = _final_bands(plot.table, band)
    for ax, series in plot.panels:
        for pen, table in series:
            rows = table.along("policy.delta")
            x = [-math.log(row["policy.delta"]) for row in rows]
            line = Line(pen, x, np.array([bands[row] for row in rows]).T)
            draw_line(ax, line, "y" in log, marked=True)
        widest, thin = ax.dataLim.x1, 0.6 * rcParams["lines.linewidth"]
        ray = np.linspace(0 if log == "none" else widest / 100, widest, 100)
        for place, (label, slope) in enumerate(_yardsticks(series)):
            if 0 < slope < np.inf:
                dashes, label = (0, (4, 1.5)) if place % 2 else "-", style.literal(label)
                ax.plot(ray, slope * ray, color="0.45", ls=dashes, lw=thin, label=label)
        ax.set_xlim(left=None if "x" in log else 0)
        ax.set_ylim(bottom=None if "y" in log else 0)
        format_axes(ax, "ln(1/δ)", f"{_final_name(plot.table)} ({BANDS[band]})", log)


def _yardsticks(series: Series) -> Iterator[tuple[str, float]]:
    """The label and the H of each yardstick H·ln(1/δ), averaged over any pooled graphs.

    A replay has none: its results keep only the fitted chain, and the visits aren't walks on that.
    """
    by_epsilon = {rows[0].get("policy.epsilon"): rows[0] for _, rows in series}
    for epsilon, row in by_epsilon.items():
        if any(map(is_replay, row.outcomes)):
            return
        found = [
            identification(o.graph, o.playable_nodes, float(o.parameters["policy.epsilon"]))
            for o in row.outcomes
        ]
        which = f", ε = {epsilon:g}" if len(by_epsilon) > 1 else ""
        yield f"yardstick: whole walks{which}", float(np.mean([one.walks for one in found]))
        yield f"yardstick: rewards alone{which}", float(np.mean([one.rewards for one in found]))


def _distribution(plot: _Plot) -> None:
    """Draw histograms of final values. Those of a panel share bins that look equally wide."""
    quantity, width = plot.table.quantity, 0.8 * rcParams["lines.linewidth"]
    log, ends = _scale_final_values(plot, usual_log="")
    for (ax, series), own in zip(plot.panels, ends, strict=True):
        scale = ax.xaxis.get_transform()
        edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(own), _BINS))
        edges[[0, -1]] = min(edges[0], own[0]), max(edges[-1], own[1])
        for pen, (row, *_) in series:
            sample = statistics.final_values(row, quantity)
            shares = np.histogram(sample, edges)[0] / max(len(sample), 1)
            ax.stairs(shares, edges, fill=True, color=pen.color, alpha=0.2)
            ax.stairs(shares, edges, color=pen.color, ls=pen.linestyle, lw=width, label=pen.label)
        format_axes(ax, _final_name(plot.table), "share of seeds", log)


def _tail(plot: _Plot) -> None:
    """Draw the share of seeds at or above each final value."""
    log, _ = _scale_final_values(plot, usual_log="y")
    for ax, series in plot.panels:
        for pen, (row, *_) in series:
            tail = statistics.tail(row, plot.table.quantity)
            line = Line(pen, tail["x"], _band(tail, plot.option("band", "interval")))
            draw_line(ax, line, "y" in log, marked=False, steps=True)
        format_axes(ax, f"{_final_name(plot.table)} x", "share of seeds at x or above", log)


def _scale_final_values(plot: _Plot, usual_log: str) -> tuple[str, list[Floats]]:
    """Scale each x axis to show every seed. Return the log axes, and each panel's extremes."""
    ends = []
    for _, series in plot.panels:  # One series at a time is held in memory.
        samples = (statistics.final_values(rows[0], plot.table.quantity) for _, rows in series)
        found = [end for sample in samples if len(sample) for end in (sample.min(), sample.max())]
        ends.append(np.array([min(found, default=0), max(found, default=0)]))
    log = plot.option("log", "x" * spans_decades(np.ravel(ends).tolist()) + usual_log)
    for (ax, _), own in zip(plot.panels, ends, strict=True):
        if "x" in log and not keep_every_value(ax, "x", [*own, *own / 300]):
            ax.set_xscale("log")
    return log, ends


def _plays(plot: _Plot) -> None:
    """Draw a bar for each node's share of epochs, for as many top nodes as there is room for."""
    quantity = plot.table.quantity
    name = f"share of epochs {'played' if quantity == 'plays' else 'visited'}"
    for ax, series in plot.panels:
        nodes, shares = series[0][1][0].outcomes[0].playable, []
        for _, (row, *_) in series:
            if plot.table.over and any(outcome.playable != nodes for outcome in row.outcomes):
                raise FastwalkError("plays can be pooled only over graphs with the same nodes.")
            counts = [column_statistics(outcome, quantity)["mean"] for outcome in row.outcomes]
            shares.append(np.nanmean(counts, axis=0) / row["epochs"])
        shown, across, width = np.arange(len(nodes)), "node", 0.8 / len(series)
        most = min(_BARS, int(points(ax)[0] / 0.7 / rcParams["font.size"]))
        if len(nodes) > most:
            shown = np.argsort(-np.max(shares, axis=0), kind="stable")[:most]
            across = f"node (the top {most} of {len(nodes):,})"
        for place, (pen, _) in enumerate(series):
            middles = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
            ax.bar(middles, shares[place][shown], width, color=pen.color, label=pen.label)
        format_axes(ax, across, name, plot.option("log", "").replace("x", ""))
        name_ticks(ax, [style.literal(nodes[node], 24) for node in shown.tolist()])
        ax.grid(False, axis="x")


def _forest(plot: _Plot) -> None:
    """Draw a row for each paired difference, with its interval."""
    bands = _final_bands(plot.table, "interval")
    baselines = {
        row: plot.names.label(plot.names.part(row.baseline, "policy"))
        for row in plot.table
        if row.baseline
    }
    first, *others = set(baselines.values())
    name = f"{in_words(plot.table.quantity)} minus {'the other' if others else first}'s"
    if plot.options.get("ax") is None and figure.can_grow(plot.options.get("size")):
        tiers = len({ax.get_position().y0 for ax, _ in plot.panels})
        most = max(sum(len(rows) for _, rows in series) for _, series in plot.panels)
        whole: Any = plot.panels[0][0].figure
        whole.set_figheight(tiers * (7 + 1.9 * most) * rcParams["font.size"] / 72)

    labels_before, left_before = None, 1.0
    for ax, series in plot.panels:
        drawn = [(pen, row) for pen, rows in series for row in rows]
        band = np.array([bands[row] for _, row in drawn]).T
        _intervals_in_rows(ax, [pen.color for pen, _ in drawn], band, plot.option("log", ""))
        format_axes(ax, f"{name} (95% interval)", "", plot.option("log", "").replace("y", ""))
        labels = [
            pen.label + (style.literal(f" − {baselines[row]}", 40) if others else "")
            for pen, row in drawn
        ]
        ax.set_yticks(range(len(labels)), labels)
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        # Rows are named once in each row of panels, unless they change from one panel to the next.
        left = ax.get_position().x0
        ax.tick_params("y", length=0, labelleft=labels != labels_before or left <= left_before)
        labels_before, left_before = labels, left


def _intervals_in_rows(ax: Axes, colours: list[str], band: Floats, log: str) -> None:
    """Draw an interval in each row. Its mark is filled if it leaves out 0, and hollow otherwise."""
    if "x" in log:
        keep_every_value(ax, "x", [0, *band[0]])
    ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=rcParams["axes.linewidth"])
    for row, (colour, (mean, low, high)) in enumerate(zip(colours, ended(band).T, strict=True)):
        limits = ax.dataLim.frozen()
        ax.hlines(row, low, high, color=colour)
        ax.dataLim.set(limits)
        fill = colour if low > 0 or high < 0 else ax.get_facecolor()
        ax.plot(mean, row, "o", color=colour, mfc=fill, ms=0.8 * rcParams["lines.markersize"])
    ax.update_datalim(shown_ends(range(len(colours)), band, positive=False)[:, ::-1])
    ax.margins(x=0.08)
    ax.set_ylim(len(colours) - 0.5, -0.5)
    ax.grid(False, axis="y")
    ax.spines["left"].set_visible(False)


def _heatmap(plot: _Plot) -> None:
    """Draw mean final values against two parameters, on one scale of colour for all panels."""
    bands, (across, up) = _final_bands(plot.table, "none"), plot.across
    columns, rows = (_ticks(plot.names, plot.table.along(name), name) for name in plot.across)
    cells = np.full((len(plot.panels), len(rows), len(columns)), np.nan)
    for own, (_, [(_, table)]) in zip(cells, plot.panels, strict=True):
        for row in table:
            own[list(rows).index(row[up]), list(columns).index(row[across])] = bands[row][0]
    ends, axes = (np.nanmin(cells), np.nanmax(cells)), [ax for ax, _ in plot.panels]
    norm = (LogNorm if spans_decades(ends) else Normalize)(*ends)
    x, y = (style.literal(_setting_name(plot.names, plot.table, name)) for name in plot.across)
    for ax, own in zip(axes, cells, strict=True):
        image = ax.imshow(own, norm=norm, origin="lower", aspect="auto", interpolation="none")
        ax.set(xlabel=x, ylabel=y)
        ax.grid(False)
    axes[0].figure.colorbar(image, ax=axes, label=style.literal(f"mean {_final_name(plot.table)}"))

    xs, ys = ([style.literal(text, 40) for text in side.values()] for side in (columns, rows))
    for ax, own in zip(axes, cells, strict=True):
        name_ticks(ax, xs, math.ceil(len(xs) / _HEAT_MAP_TICKS))
        room = np.clip(points(ax)[1] // (1.4 * rcParams["font.size"]), 1, _HEAT_MAP_TICKS)
        step = math.ceil(len(ys) / room)
        ax.set_yticks(range(0, len(ys), step), ys[::step])
        _write_in_cells(ax, own)


def _write_in_cells(ax: Axes, cells: Floats) -> None:
    """Write a heat map's numbers on it, if they fit."""
    font, (width, height) = FontProperties(size=style.small_type()), points(ax)
    texts = {
        at: f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:.3g}"
        for at, mean in np.ndenumerate(cells)
        if not np.isnan(mean)
    }
    fit_across = text_width(max(texts.values(), key=len), font) < 0.8 * width / cells.shape[1]
    if fit_across and height / len(cells) >= 1.5 * font.get_size_in_points():
        for (row, column), text in texts.items():
            fill = ax.images[-1].to_rgba(cells[row, column])[:3]
            ink = "black" if np.dot(fill, [0.3, 0.59, 0.11]) > 0.5 else "white"
            ax.text(column, row, text, ha="center", va="center", font=font, color=ink)


_KINDS = {
    "curves": _curves,
    "distribution": _distribution,
    "tail": _tail,
    "parameter": _parameter,
    "heatmap": _heatmap,
    "plays": _plays,
    "forest": _forest,
    "delta": _delta,
}


def _band(found: Any, band: str) -> Floats:
    """From columns of statistics, the line and the lower and upper edges of its band."""
    if band == "quantiles":
        return np.array([found["median"], found["q05"], found["q95"]])
    mean = found["mean"]
    if band == "interval":
        return np.array([mean, found["low"], found["high"]])
    margin = found["sd"] if band == "sd" else np.nan
    return np.array([mean, mean - margin, mean + margin])


def _final_bands(table: Table, band: str) -> dict[Row, Floats]:
    """Each row's final value, or difference from its baseline, with the ends of its band."""
    found = statistics.summary(table) if band == "quantiles" else statistics.means(table)
    return {row: _band(figures, band) for row, figures in zip(table, found, strict=True)}


def _pens(arranged: Arrangement, colours: Any, solid: bool) -> dict[Words, Pen]:
    """A series has one pen in every panel. `colours` go by name, or are a palette."""
    named, palette = (colours, None) if isinstance(colours, Mapping) else ({}, colours)
    arranged.names.check("colour", named)
    chosen = []
    for label in arranged.series:
        keys = [*map(str, label), *(word.name for word in label)]
        colour = next((named[key] for key in keys if key in named), None)
        chosen.append((_text(arranged.names, label), colour))
    return dict(zip(arranged.series, figure.pens(chosen, palette, solid), strict=True))


def _text(names: Names, words: Words) -> str:
    return ", ".join(map(names.label, words))


def _final_name(table: Table) -> str:
    capped = table.quantity == "stopped" and any(map(statistics.is_capped, table))
    return final_words(table.quantity) + (", or T if capped" if capped else "")


def _setting_name(names: Names, table: Table, setting: str) -> str:
    """A setting in words: "ucb scale" for "policy.scale", if only UCB has one."""
    kind, _, key = setting.partition(".")
    if not key:
        return "horizon T" if setting == "epochs" else setting
    parts = {getattr(row.identity, kind)._replace(given=()) for row in table.along(setting)}
    owner, *others = map(names.label, parts)
    return f"{kind if others or len(owner) > 20 else owner} {key}"


def _ticks(names: Names, table: Table, setting: str) -> dict[Any, str]:
    """Each value of a setting, and how an axis spells it."""

    def spelled(row: Row) -> str:
        value = names.label(names.part(row, setting)) if setting in PARTS else row[setting]
        return str(value) if isinstance(value, str | bool) else f"{value:,.10g}"

    return {row[setting]: spelled(row) for row in table}
