"""Lines with bands: regret against the epoch, and final regret against a parameter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from scipy.special import stdtrit

from fastwalk import pictures
from fastwalk.arrays import Floats
from fastwalk.results import summaries
from fastwalk.results.outcome import Outcome, setting
from fastwalk.results.plots.panels import (
    Series,
    Subject,
    arrange,
    choose,
    dress,
    finish,
    log_axes,
    mixes_horizons,
    spans_decades,
    title_of,
)
from fastwalk.results.selection import along, is_numeric, values_of

Overlay = Callable[[Axes, Outcome, str], None]

# What the line and its band are, as the axis says it.
_BANDS = {
    "sd": "mean ± sd",
    "quantiles": "median, 5–95%",
    "interval": "mean, 95% interval",
    "none": "mean",
}
_AXIS_LETTERS = 38  # that fit across a panel


def curves(
    subject: Subject,
    *,
    quantity: str = "regret",
    band: str = "sd",
    log: str = "none",
    overlay: Overlay | None = None,
) -> Axes:
    title, log = _title(quantity, band), log_axes(log)
    panels = arrange(subject)
    for ax, in_panel in panels:
        for series in in_panel:
            (outcome,) = series.outcomes
            shown = outcome.epoch > 0
            line = _along_epochs(outcome, quantity, band)[:, shown]
            _draw(ax, outcome.epoch[shown], line, series, log)
            if overlay:
                overlay(ax, outcome, series.colour)
        ax.margins(x=0)
        dress(ax, "epoch", title, log)
        if "x" not in log:
            ax.set_xlim(left=0)
    return finish(subject, panels)


def parameter(
    subject: Subject,
    *,
    x: str | None = None,
    quantity: str = "regret",
    band: str = "interval",
    log: str | None = None,
    overlay: Callable[[Axes, list[Outcome], str], None] | None = None,
) -> Axes:
    name, title = subject.axis(x), f"final {_title(quantity, band)}"
    values = values_of(subject.outcomes, name)
    numeric = is_numeric(values)
    points = {outcome: _at_horizon(outcome, quantity, band) for outcome in subject.outcomes}
    if log is None:
        middles = [middle for middle, _, _ in points.values()]
        wide = numeric and spans_decades(values)
        tall = spans_decades(middles) or (wide and name == "epochs" and min(middles) > 0)
        log = "x" * wide + "y" * tall or "none"
    log = log_axes(log) if numeric else log_axes(log).replace("x", "")

    by: tuple[str, ...] = ("adversary",) if name == "graph" else ("graph", "adversary")
    if not mixes_horizons(subject.outcomes, [name]):
        by += ("epochs",)
    panels = arrange(subject, across=[name], by=by)
    for ax, in_panel in panels:
        for series in in_panel:
            if not (outcomes := along(series.outcomes, name)):  # a level to compare the others with
                level, low, high = points[series.outcomes[0]]
                ax.axhline(level, color=series.colour, linestyle="--", label=series.label)
                ax.axhspan(low, high, color=series.colour, alpha=0.12, linewidth=0)
                continue
            places = [setting(outcome, name) for outcome in outcomes]
            line = np.array([points[outcome] for outcome in outcomes]).T
            if numeric:
                _draw(ax, places, line, series, log, marker="o", markersize=4)
            else:
                _draw_apart(ax, [values.index(place) for place in places], line, series)
            if overlay:
                overlay(ax, outcomes, series.colour)
        dress(ax, subject.axis_title(name), title, log)
        if not numeric:
            names = [pictures.literal(value, 30) for value in values]
            ax.set_xticks(range(len(values)), names, rotation=30, ha="right")
            ax.set_xlim(-0.5, len(values) - 0.5)
        elif _have_room(values, "x" in log):
            ax.set_xticks(values, [f"{value:,.10g}" for value in values])
            ax.xaxis.set_minor_locator(ticker.NullLocator())
    return finish(subject, panels)


def _have_room(values: list[float], logarithmic: bool) -> bool:
    """Whether an axis can have a tick at each value."""
    places = np.sort(np.log(np.maximum(values, 1e-300)) if logarithmic else values)
    letters = max(len(f"{value:,.10g}") for value in values) + 1
    return bool((np.diff(places) * _AXIS_LETTERS >= letters * np.ptp(places)).all())


def _title(quantity: str, band: str) -> str:
    return f"{title_of(quantity)} ({_BANDS[choose('band', band, list(_BANDS))]})"


def _along_epochs(outcome: Outcome, quantity: str, band: str) -> Floats:
    """The line, and the lower and upper edges of its band: [3, checkpoints]."""
    if band == "quantiles":
        levels = [0.5, 0.05, 0.95]
        return np.asarray(outcome.statistics(quantity, quantiles=levels)[levels]).T
    found = outcome.statistics(quantity)
    student = stdtrit(max(np.count_nonzero(outcome.done()) - 1, 1), 0.975)
    reach = {"sd": found["sd"], "interval": student * found["se"], "none": np.nan}[band]
    return np.array([found["mean"], found["mean"] - reach, found["mean"] + reach])


def _at_horizon(outcome: Outcome, quantity: str, band: str) -> tuple[float, float, float]:
    row = summaries.summary(outcome, (), quantity, 0.95)
    mean = row["mean"]
    return {
        "sd": (mean, mean - row["sd"], mean + row["sd"]),
        "quantiles": (row["median"], row["q05"], row["q95"]),
        "interval": (mean, row["low"], row["high"]),
        "none": (mean, np.nan, np.nan),
    }[band]


def _draw(ax: Axes, x: Any, line: Floats, series: Series, log: str, **style: Any) -> None:
    middle, low, high = line
    if "y" in log:  # what isn't positive has no place, and mustn't stretch the axis
        middle = np.where(middle > 0, middle, np.nan)
    ax.plot(x, middle, color=series.colour, label=series.label, **style)
    limits = ax.dataLim.frozen()
    ax.fill_between(x, low, high, color=series.colour, alpha=0.2, linewidth=0)
    if "y" in log:
        ax.dataLim.set(limits)
        ax.update_datalim([point for point in zip(x, high, strict=True) if point[1] > 0])


def _draw_apart(ax: Axes, x: list[int], line: Floats, series: Series) -> None:
    """Values with no order get points and bars, and no line between them."""
    middle, low, high = line
    ax.plot(x, middle, "o", markersize=4, color=series.colour, label=series.label)
    ax.vlines(x, low, high, color=series.colour)
