"""The kinds of `Results.plot`. Each function works out its numbers, and fills all the panels."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib import rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.font_manager import FontProperties

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs.hardness import identification
from fastwalk.plots import axes, figure, style
from fastwalk.plots.axes import format_axes, name_ticks, set_log_scales, spans_decades
from fastwalk.plots.lines import Line, Pen, against_parameter, choose_pens, draw_line, running_off
from fastwalk.results import statistics
from fastwalk.results.contents import PARTS, Identity
from fastwalk.results.formatting import in_words
from fastwalk.results.outcome import column_statistics, entry_of, is_replay
from fastwalk.results.panels import BANDS, Plot
from fastwalk.results.table import Row, Table

_FEW_CHECKPOINTS = 6  # So few are marked, since the line between them is a guess.
_BINS = 60
_BARS = 30  # On a larger graph, only the most played nodes get a bar.
_HEAT_MAP_TICKS = 12

Series = list[tuple[Pen, Table]]
Panels = dict[Axes, Series]


def draw(plot: Plot) -> Axes:
    """Draw a plot, and return its first panel."""
    ems = 7 + 1.9 * plot.most_series if plot.kind == "forest" else None
    ax, size, font_size = map(plot.option, ("ax", "size", "font_size"))
    with figure.panels(len(plot.panels), ax, size, font_size, ems) as made:
        pens, panels = _pens(plot), {}
        # Where room is short, the horizon that all panels share is left to the caption.
        spare = plot.table.shared(["epochs"]) if len(made) > 1 and axes.is_narrow(made[0]) else []
        for ax, (title, series) in zip(made, plot.panels.items(), strict=True):
            ax.set_title(style.literal(plot.table.name(title.without(spare)), 120))
            panels[ax] = [(pens[label], rows) for label, rows in series.items()]
        _KINDS[plot.kind](plot, panels)
    return made[0]


def _curves(plot: Plot, panels: Panels) -> None:
    """Draw a quantity against the epoch."""
    quantity, log = plot.table.quantity, plot.option("log", "none")
    single_seeds = not plot.table.over and not any(map(statistics.is_split, plot.table))
    band = plot.option("band", "sd" if single_seeds else "interval")
    for ax, series in panels.items():
        lines = []
        for pen, (row,) in series:
            found = statistics.curve(row, quantity, spread=band == "quantiles")
            outcome = row.outcomes[0]
            shown = outcome.epoch > 0
            lines.append(Line(pen, outcome.epoch[shown], _band(found, band)[:, shown], outcome))
        # Regret is 0 until the first mistake, and a log axis may leave that start out.
        risen = [line.band[0, np.argmax(line.band[0] != 0) :] for line in lines]
        set_log_scales(ax, log, y=np.concatenate(risen))
        for line in lines:
            draw_line(ax, line, len(line.x) <= _FEW_CHECKPOINTS, plot.option("overlay"))
        ax.margins(x=0)
        format_axes(ax, "epoch", f"{in_words(quantity)} ({BANDS[band]})")
        if "x" not in log:
            ax.set_xlim(left=0)


def _parameter(plot: Plot, panels: Panels) -> None:
    """Draw final values against a swept parameter.

    A series is a level if it lacks the parameter, or if it alone leaves it at its default.
    """
    (setting,), band, overlay = plot.across, plot.option("band", "interval"), plot.option("overlay")
    on_line = {own: own.along(setting).rows for series in panels.values() for _, own in series}
    if "." in setting and max(map(len, on_line.values())) > 1:
        for own, rows in on_line.items():
            stored = entry_of(own.rows[0].outcomes[0]).identity
            if len(rows) == 1 and stored.without([setting]) == stored:
                on_line[own] = []
    swept = plot.table.with_rows(row for rows in on_line.values() for row in rows)
    numeric, ticks = swept.is_numeric(setting), _ticks(swept, setting)

    middles = [_band(row, band)[0] for row in plot.table]
    wide = numeric and spans_decades(list(ticks))
    tall = spans_decades(middles) or (wide and setting == "epochs" and min(middles) > 0)
    log = plot.option("log", "x" * wide + "y" * bool(tall))
    names = _setting_name(swept, setting), f"{_final_name(plot.table)} ({BANDS[band]})"
    for ax, series in panels.items():
        lines = []
        for pen, own in series:
            rows = on_line[own]
            if overlay and not rows:  # The others are then solid.
                pen = pen._replace(linestyle="--")
            values = np.array([_band(row, band) for row in rows or own.rows[:1]]).T
            outcomes = [row.outcomes[0] for row in rows]
            lines.append(Line(pen, [row[setting] for row in rows], values, outcomes))
        against_parameter(ax, lines, ticks, names, log, overlay)


def _delta(plot: Plot, panels: Panels) -> None:
    """Draw rules' stopping epochs against ln(1/δ), beside the yardsticks."""
    band, log = plot.option("band", "interval"), plot.option("log", "none")
    for ax, series in panels.items():
        set_log_scales(ax, log)
        for pen, table in series:
            rows = table.along("policy.delta")
            x = [-math.log(row["policy.delta"]) for row in rows]
            draw_line(ax, Line(pen, x, np.array([_band(row, band) for row in rows]).T), marked=True)
        widest, thin = ax.dataLim.x1, 0.6 * rcParams["lines.linewidth"]
        ray = np.linspace(0 if log == "none" else widest / 100, widest, 100)
        for place, (label, slope) in enumerate(_yardsticks(series)):
            if 0 < slope < np.inf:
                dashes, label = (0, (4, 1.5)) if place % 2 else "-", style.literal(label)
                ax.plot(ray, slope * ray, color="0.45", ls=dashes, lw=thin, label=label)
        ax.set_xlim(left=None if "x" in log else 0)
        ax.set_ylim(bottom=None if "y" in log else 0)
        format_axes(ax, "ln(1/δ)", f"{_final_name(plot.table)} ({BANDS[band]})")


def _yardsticks(series: Series) -> Iterator[tuple[str, float]]:
    """Yield the label and the H of each yardstick H·ln(1/δ), averaged over any pooled graphs.

    A replay has none: its results keep only the fitted chain, and the visits aren't walks on that.
    """
    by_epsilon = {row.get("policy.epsilon"): row for _, (row, *_) in series}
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


def _distribution(plot: Plot, panels: Panels) -> None:
    """Draw histograms of final values. Those of a panel share bins that look equally wide."""
    width = 0.8 * rcParams["lines.linewidth"]
    for ax, ends in _scale_final_values(plot, panels, usual_log="").items():
        scale = ax.xaxis.get_transform()
        edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(ends), _BINS))
        edges[[0, -1]] = min(edges[0], ends[0]), max(edges[-1], ends[1])
        for pen, (row,) in panels[ax]:
            sample = statistics.final_values(row, plot.table.quantity)
            shares = np.histogram(sample, edges)[0] / max(len(sample), 1)
            ax.stairs(shares, edges, fill=True, color=pen.color, alpha=0.2)
            ax.stairs(shares, edges, color=pen.color, ls=pen.linestyle, lw=width, label=pen.label)
        format_axes(ax, _final_name(plot.table), "share of seeds")


def _tail(plot: Plot, panels: Panels) -> None:
    """Draw the share of seeds at or above each final value."""
    for ax in _scale_final_values(plot, panels, usual_log="y"):
        for pen, (row,) in panels[ax]:
            tail = statistics.tail(row, plot.table.quantity)
            line = Line(pen, tail["x"], _band(tail, plot.option("band", "interval")))
            draw_line(ax, line, marked=False, steps=True)
        format_axes(ax, f"{_final_name(plot.table)} x", "share of seeds at x or above")


def _scale_final_values(plot: Plot, panels: Panels, usual_log: str) -> dict[Axes, Floats]:
    """Scale each panel to show every seed, and return its least and greatest value."""
    ends = {}
    for ax, series in panels.items():  # One series at a time is held in memory.
        samples = (statistics.final_values(row, plot.table.quantity) for _, (row,) in series)
        found = [end for sample in samples if len(sample) for end in (sample.min(), sample.max())]
        ends[ax] = np.array([min(found, default=0), max(found, default=0)])
    log = plot.option("log", "x" * spans_decades([*np.ravel([*ends.values()])]) + usual_log)
    for ax, own in ends.items():
        set_log_scales(ax, log, x=[*own, *own / 300])
    return ends


def _plays(plot: Plot, panels: Panels) -> None:
    """Draw a bar for each node's share of epochs, for as many top nodes as there is room for."""
    quantity = plot.table.quantity
    for ax, series in panels.items():
        rows = [row for _, (row,) in series]
        nodes, shares = rows[0].outcomes[0].playable, []
        for row in rows:
            if plot.table.over and any(outcome.playable != nodes for outcome in row.outcomes):
                raise FastwalkError("plays can be pooled only over graphs with the same nodes.")
            counts = [column_statistics(outcome, quantity)["mean"] for outcome in row.outcomes]
            shares.append(np.nanmean(counts, axis=0) / row["epochs"])
        shown, across, width = np.arange(len(nodes)), "node", 0.8 / len(series)
        most = min(_BARS, int(axes.points(ax)[0] / 0.7 / rcParams["font.size"]))
        if len(nodes) > most:
            shown = np.argsort(-np.max(shares, axis=0), kind="stable")[:most]
            across = f"node (the top {most} of {len(nodes):,})"
        for place, (pen, _) in enumerate(series):
            middles = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
            ax.bar(middles, shares[place][shown], width, color=pen.color, label=pen.label)
        set_log_scales(ax, plot.option("log", "").replace("x", ""))
        format_axes(ax, across, f"share of epochs {'played' if quantity == 'plays' else 'visited'}")
        name_ticks(ax, [style.literal(nodes[node], 24) for node in shown.tolist()])
        ax.grid(False, axis="x")


def _forest(plot: Plot, panels: Panels) -> None:
    """Draw each paired difference's interval in a row. Its mark is filled if that leaves out 0."""
    table, size = plot.table, 0.8 * rcParams["lines.markersize"]
    baselines = {row: table.label(row.baseline.identity.policy) for row in table if row.baseline}
    first, *others = set(baselines.values())
    name = f"{in_words(table.quantity)} minus {'the other' if others else first}'s (95% interval)"
    labels_before, left_before = None, 1.0
    for ax, series in panels.items():
        pens, labels = {row: pen for pen, rows in series for row in rows}, []
        log = plot.option("log", "").replace("y", "")
        set_log_scales(ax, log, x=[0, *(row["mean"] for row in pens)])
        ax.axvline(0, color=rcParams["axes.edgecolor"], linewidth=rcParams["axes.linewidth"])
        for place, (row, pen) in enumerate(pens.items()):
            with running_off(ax, [place], _band(row, "interval")[:, None], upright=False) as ends:
                ax.hlines(place, *ends, color=pen.color)
            fill = pen.color if row["low"] > 0 or row["high"] < 0 else ax.get_facecolor()
            ax.plot(row["mean"], place, "o", color=pen.color, mfc=fill, ms=size)
            labels.append(pen.label + (style.literal(f" − {baselines[row]}", 40) if others else ""))
        ax.set(xmargin=0.08, ylim=(len(pens) - 0.5, -0.5))
        ax.grid(False, axis="y")
        ax.spines["left"].set_visible(False)
        format_axes(ax, name, "")
        ax.set_yticks(range(len(labels)), labels)
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        # Rows are named once in each row of panels, unless they change from one panel to the next.
        left = ax.get_position().x0
        ax.tick_params("y", length=0, labelleft=labels != labels_before or left <= left_before)
        labels_before, left_before = labels, left


def _heatmap(plot: Plot, panels: Panels) -> None:
    """Draw mean final values against two parameters, on one scale of colour for all panels."""
    table, (across, up) = plot.table, plot.across
    columns, rows = (_ticks(table.along(name), name) for name in plot.across)
    ends = np.nanmin(table.values("mean")), np.nanmax(table.values("mean"))
    norm = (LogNorm if spans_decades(ends) else Normalize)(*ends)
    x, y = (style.literal(_setting_name(table, name)) for name in plot.across)
    for ax, series in panels.items():
        means = {(row[across], row[up]): row["mean"] for _, own in series for row in own}
        cells = [[means.get((column, row), np.nan) for column in columns] for row in rows]
        image = ax.imshow(cells, norm=norm, origin="lower", aspect="auto", interpolation="none")
        ax.set(xlabel=x, ylabel=y)
        ax.grid(False)
    ax.figure.colorbar(image, ax=list(panels), label=style.literal(f"mean {_final_name(table)}"))

    xs, ys = ([style.literal(text, 40) for text in side.values()] for side in (columns, rows))
    for ax in panels:
        name_ticks(ax, xs, math.ceil(len(xs) / _HEAT_MAP_TICKS))
        room = np.clip(axes.points(ax)[1] // (1.4 * rcParams["font.size"]), 1, _HEAT_MAP_TICKS)
        step = math.ceil(len(ys) / room)
        ax.set_yticks(range(0, len(ys), step), ys[::step])
        _write_in_cells(ax, ax.images[-1])


def _write_in_cells(ax: Axes, image: Any) -> None:
    """Write a heat map's numbers on it, if they fit."""
    font, cells = FontProperties(size=style.small_type()), image.get_array().filled(np.nan)
    width, height = np.divide(axes.points(ax), cells.shape[::-1])
    texts = {
        at: f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:.3g}"
        for at, mean in np.ndenumerate(cells)
        if not np.isnan(mean)
    }
    fit_across = axes.text_width(max(texts.values(), key=len), font) < 0.8 * width
    if fit_across and height >= 1.5 * font.get_size_in_points():
        for (row, column), text in texts.items():
            light = np.dot(image.to_rgba(cells[row, column])[:3], [0.3, 0.59, 0.11]) > 0.5
            ink = "black" if light else "white"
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


def _band(found: Row | Mapping[str, Any], band: str) -> Floats:
    """Return a line and the lower and upper edges of its band, from their statistics."""
    if band == "quantiles":
        return np.array([found["median"], found["q05"], found["q95"]])
    mean = found["mean"]
    if band == "interval":
        return np.array([mean, found["low"], found["high"]])
    margin = found["sd"] if band == "sd" else np.nan
    return np.array([mean, mean - margin, mean + margin])


def _pens(plot: Plot) -> dict[Identity, Pen]:
    """Return each series' pen, which it has in every panel. Colours go by name, or in order."""
    colours = plot.option("colours")
    named, palette = (colours, None) if isinstance(colours, Mapping) else ({}, colours)
    chosen = []
    for series in plot.series:
        words = plot.table.words(series).values()
        keys = [*map(str, words), *(word.name for word in words)]
        chosen.append((plot.table.name(series), next((named[k] for k in keys if k in named), None)))
    pens = choose_pens(chosen, palette, solid=bool(plot.option("overlay")))
    return dict(zip(plot.series, pens, strict=True))


def _final_name(table: Table) -> str:
    capped = table.quantity == "stopped" and any(map(statistics.is_capped, table))
    return in_words(table.quantity, final=True) + (", or T if capped" if capped else "")


def _setting_name(table: Table, setting: str) -> str:
    """Return a setting in words: "ucb scale" for "policy.scale", if only UCB has one."""
    kind, _, key = setting.partition(".")
    if not key:
        return "horizon T" if setting == "epochs" else setting
    parts = {getattr(row.identity, kind)._replace(given=()) for row in table.along(setting)}
    owner, *others = map(table.label, parts)
    return f"{kind if others or len(owner) > 20 else owner} {key}"


def _ticks(table: Table, setting: str) -> dict[Any, str]:
    """Return each value of a setting, and how an axis spells it."""
    if setting in PARTS:
        return {row[setting]: table.label(getattr(row.identity, setting)) for row in table}
    values = table.values(setting)
    return {v: str(v) if isinstance(v, str | bool) else f"{v:,.10g}" for v in values}
