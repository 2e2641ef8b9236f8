"""Lines with bands: regret against the epoch, and final regret against a parameter."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.plots.figure import Picture, Series
from fastwalk.plots.panels import (
    choose,
    final_title,
    format_axes,
    keep_every_value,
    log_axes,
    name_ticks,
    spans_decades,
    title_of,
)
from fastwalk.results import estimates, summaries
from fastwalk.results.contents import pieces
from fastwalk.results.outcome import Outcome, columns_of, moments
from fastwalk.results.selection import Group, along, is_numeric, values_of

# What the line and its band are, as the axis says it.
_BANDS = {
    "sd": "mean ± sd",
    "quantiles": "median, 5–95%",
    "interval": "mean, 95% interval",
    "none": "mean",
}
_LEVELS = {"median": 0.5, "q05": 0.05, "q95": 0.95}
_FEW_CHECKPOINTS = 6  # so few are marked, since the line between them is a guess


def curves(
    picture: Picture,
    *,
    band: str | None = None,
    log: str = "none",
    overlay: Callable[[Axes, Outcome, str], None] | None = None,
) -> None:
    quantity = picture.study.quantity
    band = band or ("interval" if picture.study.over else "sd")
    title, log = band_title(title_of(quantity, ["checkpoint"]), band), log_axes(log)
    for ax, in_panel in picture.panels:
        lines = [band_of(_along_epochs(s.groups[0], quantity, band), band) for s in in_panel]
        # Regret is 0 until the first mistake, and a log axis may leave that start out.
        risen = [line[0, np.argmax(line[0] != 0) :] for line in lines]
        positive = "y" in log and not keep_every_value(ax, "y", np.concatenate(risen))
        for series, line in zip(in_panel, lines, strict=True):
            outcome = series.groups[0].outcomes[0]
            shown = outcome.epoch > 0
            marked = int(shown.sum()) <= _FEW_CHECKPOINTS
            draw_line(ax, outcome.epoch[shown], line[:, shown], series, positive, marked)
            if overlay:
                overlay(ax, outcome, series.colour)
        ax.margins(x=0)
        format_axes(ax, "epoch", title, log)
        if "x" not in log:
            ax.set_xlim(left=0)


def parameter(
    picture: Picture,
    *,
    band: str = "interval",
    log: str | None = None,
    overlay: Callable[[Axes, list[Outcome], str], None] | None = None,
) -> None:
    (name,), title = picture.across, band_title(final_title(picture.study), band)
    ends = {line.group: band_of(line.row, band) for line in summaries.summary(picture.study)}
    lines = _lines(picture, name)
    on_lines = [group for groups in lines.values() for group in groups]
    values = values_of(on_lines, name)
    numeric = is_numeric(values)
    if log is None:
        middles = [ends[group][0] for group in picture.groups]
        wide = numeric and spans_decades(values)
        tall = spans_decades(middles) or (wide and name == "epochs" and min(middles) > 0)
        log = ("x" if wide else "") + ("y" if tall else "") or "none"
    log = log_axes(log) if numeric else log_axes(log).replace("x", "")

    for ax, in_panel in picture.panels:
        middles = [ends[group][0] for series in in_panel for group in series.groups]
        positive = "y" in log and not keep_every_value(ax, "y", middles)
        if "x" in log:
            keep_every_value(ax, "x", values)
        for place, series in enumerate(in_panel):
            if not (groups := lines[series.groups[0]]):
                level, low, high = ends[series.groups[0]]
                ax.axhline(level, **(series._replace(dashes="--") if overlay else series).line)
                ax.axhspan(low, high, color=series.colour, alpha=0.12, linewidth=0)
                continue
            x = [group.settings[name] for group in groups]
            line = np.array([ends[group] for group in groups]).T
            if numeric:
                draw_line(ax, x, line, series, positive, marked=True)
            else:  # values with no order get points and bars, side by side, and no line
                aside = (place - (len(in_panel) - 1) / 2) * min(0.1, 0.6 / len(in_panel))
                x = [values.index(value) + aside for value in x]
                ax.plot(x, line[0], **series._replace(dashes="").line, **_marks(series))
                ax.vlines(x, line[1], line[2], color=series.colour)
            if overlay:
                overlay(ax, [group.outcomes[0] for group in groups], series.colour)
        format_axes(
            ax, picture.setting_title(name, on_lines), title, log, values if numeric else ()
        )
        if not numeric:
            texts = {group.settings[name]: picture.value_text(group, name) for group in on_lines}
            name_ticks(ax, [texts[value] for value in values])
            ax.set_xlim(-0.5, len(values) - 0.5)


def _lines(picture: Picture, name: str) -> dict[Group, list[Group]]:
    """Each series, by its first group, in the order of the axis. A level gets an empty list.

    A level is a series that lacks the parameter, or that alone leaves it at its default.
    """
    series = [series.groups for panel in picture.panels for series in panel.series]
    lines = {groups[0]: along(groups, name) for groups in series}
    if "." in name and max(map(len, lines.values())) > 1:
        for first, groups in lines.items():
            if len(groups) == 1 and first.identity.without([name]) == first.identity:
                groups.clear()
    return lines


def band_title(quantity: str, band: str) -> str:
    return f"{quantity} ({_BANDS[choose('band', band, list(_BANDS))]})"


def band_of(found: Mapping[str, Any], band: str) -> Floats:
    """The line, and the lower and upper edges of its band."""
    if band == "quantiles":
        return np.array([found[name] for name in _LEVELS])
    mean = found["mean"]
    if band == "interval":
        return np.array([mean, found["low"], found["high"]])
    margin = found["sd"] if band == "sd" else np.nan
    return np.array([mean, mean - margin, mean + margin])


def _along_epochs(group: Group, quantity: str, band: str) -> Mapping[str, Any]:
    """What `band_of` needs, at each checkpoint."""
    levels = list(_LEVELS.values()) if band == "quantiles" else []
    first, *others = group.outcomes
    if not others:  # its seeds can be read piece by piece
        found = moments(first, quantity, levels)
        margin = found["se"] * estimates.student(max(int(first.done().sum()) - 1, 1), 0.95)
        found |= {"low": found["mean"] - margin, "high": found["mean"] + margin}
        return found | {name: found[level] for name, level in zip(_LEVELS, levels, strict=False)}
    if any((other.epoch != first.epoch).any() for other in others):
        raise FastwalkError("curves with different checkpoints can't be pooled.")
    parts = []
    for piece in pieces(range(len(first.epoch)), len(group.outcomes) * len(first.done())):
        values = estimates.balanced(columns_of(group.outcomes, quantity, piece).transpose(2, 0, 1))
        parts.append(estimates.estimate(values, 0.95))
        if levels:
            parts[-1].update(zip(_LEVELS, estimates.quantiles(values, levels), strict=True))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def draw_line(ax: Axes, x: Any, line: Floats, series: Series, positive: bool, marked: bool) -> None:
    """With `positive`, the axis has no place for 0 or less, and the band mustn't stretch it."""
    middle, low, high = line
    if positive:
        middle = np.where(middle > 0, middle, np.nan)
    ax.plot(x, middle, **series.line, **(_marks(series) if marked else {}))
    limits = ax.dataLim.frozen()
    ax.fill_between(x, low, high, color=series.colour, alpha=0.2, linewidth=0)
    if positive:
        ax.dataLim.set(limits)
        ax.update_datalim([point for point in zip(x, high, strict=True) if point[1] > 0])


def _marks(series: Series) -> dict[str, Any]:
    return {"marker": series.marker, "markersize": rcParams["lines.markersize"] * 2 / 3}
