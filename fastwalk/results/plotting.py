"""Plots of results: each kind works out its numbers and hands them to `plots.charts`."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs.hardness import identification
from fastwalk.plots import charts, figure, style
from fastwalk.plots.axes import is_narrow, spans_decades
from fastwalk.plots.charts import Line
from fastwalk.plots.figure import Pen
from fastwalk.results import statistics
from fastwalk.results.arrangement import BANDS, Arrangement, Words
from fastwalk.results.identity import PARTS
from fastwalk.results.outcome import is_replay, moments
from fastwalk.results.table import Names, Row, Table
from fastwalk.results.tabulating import final_words, in_words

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
    quantity = plot.table.quantity
    single_seeds = not plot.table.over and not any(map(statistics.is_split, plot.table))
    band = plot.option("band", "sd" if single_seeds else "interval")
    for ax, series in plot.panels:
        lines = []
        for pen, (row, *_) in series:
            found = statistics.curve(row, quantity, spread=band == "quantiles")
            outcome = row.outcomes[0]
            shown, overlay = outcome.epoch > 0, plot.overlay(ax, outcome, pen)
            lines.append(Line(pen, outcome.epoch[shown], _band(found, band)[:, shown], overlay))
        name = f"{in_words(quantity)} ({BANDS[band]})"
        charts.curves(ax, lines, name, plot.option("log", "none"))


def _parameter(plot: _Plot) -> None:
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
        charts.against_parameter(ax, lines, ticks, names, log if numeric else log.replace("x", ""))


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
    (setting,), band = plot.across, plot.option("band", "interval")
    bands, name = _final_bands(plot.table, band), f"{_final_name(plot.table)} ({BANDS[band]})"
    for ax, series in plot.panels:
        lines = []
        for pen, rows in series:
            x = [-math.log(row[setting]) for row in rows.along(setting)]
            lines.append(Line(pen, x, np.array([bands[row] for row in rows.along(setting)]).T))
        charts.against_confidence(ax, lines, _yardsticks(series), name, plot.option("log", "none"))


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
    quantity, name = plot.table.quantity, _final_name(plot.table)
    ends = [_ends(series, quantity) for _, series in plot.panels]
    log = plot.option("log", "x" if spans_decades(np.ravel(ends).tolist()) else "none")
    for (ax, series), own_ends in zip(plot.panels, ends, strict=True):
        # One series at a time is held in memory.
        samples = ((pen, statistics.final_values(rows[0], quantity)) for pen, rows in series)
        charts.histograms(ax, samples, own_ends, name, log)


def _ends(series: Series, quantity: str) -> Floats:
    """The least and the greatest final value in a panel."""
    samples = (statistics.final_values(rows[0], quantity) for _, rows in series)
    ends = [end for sample in samples if len(sample) for end in (sample.min(), sample.max())]
    return np.array([min(ends, default=0), max(ends, default=0)])


def _tail(plot: _Plot) -> None:
    tails = {row: statistics.tail(row, plot.table.quantity) for row in plot.table}
    every_x = np.concatenate([tail["x"] for tail in tails.values()])
    log = plot.option("log", "xy" if spans_decades(every_x.tolist() or [0]) else "y")
    band, name = plot.option("band", "interval"), _final_name(plot.table)
    for ax, series in plot.panels:
        lines = [Line(pen, tails[row]["x"], _band(tails[row], band)) for pen, (row, *_) in series]
        charts.tails(ax, lines, name, log)


def _plays(plot: _Plot) -> None:
    quantity = plot.table.quantity
    name = f"share of epochs {'played' if quantity == 'plays' else 'visited'}"
    for ax, series in plot.panels:
        rows = [rows[0] for _, rows in series]
        nodes = rows[0].outcomes[0].playable
        if plot.table.over and any(o.playable != nodes for row in rows for o in row.outcomes):
            raise FastwalkError("plays can be pooled only over graphs with the same nodes.")
        shares = [
            np.nanmean([moments(o, quantity)["mean"] for o in row.outcomes], axis=0) / row["epochs"]
            for row in rows
        ]
        pens = [pen for pen, _ in series]
        charts.bars(ax, pens, np.array(shares), nodes, name, plot.option("log", "none"))


def _forest(plot: _Plot) -> None:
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
        pens, values = [], []
        for pen, rows in series:
            for row in rows:
                against = style.literal(f" − {baselines[row]}", 40) if others else ""
                pens.append(pen._replace(label=pen.label + against))
                values.append(bands[row])
        log = plot.option("log", "none")
        charts.forest(ax, pens, np.array(values).T, f"{name} (95% interval)", log)
        # Rows are named once in each row of panels, unless they change from one panel to the next.
        labels, left = [pen.label for pen in pens], ax.get_position().x0
        ax.tick_params("y", labelleft=labels != labels_before or left <= left_before)
        labels_before, left_before = labels, left


def _heatmap(plot: _Plot) -> None:
    bands, (across, up) = _final_bands(plot.table, "none"), plot.across
    columns, rows = (_ticks(plot.names, plot.table.along(name), name) for name in plot.across)
    column_of, row_of = ({value: n for n, value in enumerate(side)} for side in (columns, rows))
    cells = np.full((len(plot.panels), len(rows), len(columns)), np.nan)
    for panel, (_, [(_, table)]) in enumerate(plot.panels):
        for row in table:
            cells[panel, row_of[row[up]], column_of[row[across]]] = bands[row][0]
    names = [_setting_name(plot.names, plot.table, name) for name in plot.across]
    charts.heat_maps(
        [ax for ax, _ in plot.panels],
        cells,
        ticks=[list(columns.values()), list(rows.values())],
        names=[*names, f"mean {_final_name(plot.table)}"],
    )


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
