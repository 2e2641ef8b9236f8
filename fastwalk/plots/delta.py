"""The mean stopping epoch against ln(1/δ), beside the yardstick H·ln(1/δ)."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib import rcParams

from fastwalk.graphs.hardness import identification
from fastwalk.plots.curves import band_of, band_title, draw_line
from fastwalk.plots.figure import Picture, Series
from fastwalk.plots.panels import final_title, format_axes, log_axes
from fastwalk.results import summaries
from fastwalk.results.outcome import is_replay
from fastwalk.results.selection import along

_DASHES = {"whole walks": "-", "rewards alone": (0, (4, 1.5))}


def delta(picture: Picture, *, band: str = "interval", log: str = "none") -> None:
    (name,), log = picture.across, log_axes(log)
    title = band_title(final_title(picture.study), band)
    rows = {line.group: line.row for line in summaries.summary(picture.study)}
    widest = max(-math.log(group.settings[name]) for group in picture.groups)
    across = np.linspace(widest / 100 if "x" in log or "y" in log else 0, widest, 100)
    for ax, in_panel in picture.panels:
        for series in in_panel:
            groups = along(series.groups, name)
            x = [-math.log(group.settings[name]) for group in groups]
            line = np.array([band_of(rows[group], band) for group in groups]).T
            draw_line(ax, x, line, series, "y" in log, marked=True)
        for label, dashes, hardness in _yardsticks(in_panel):
            width = 0.6 * rcParams["lines.linewidth"]
            ax.plot(across, hardness * across, color="0.45", ls=dashes, lw=width, label=label)
        ax.set_xlim(left=None if "x" in log else 0)
        ax.set_ylim(bottom=None if "y" in log else 0)
        format_axes(ax, "ln(1/δ)", title, log)


def _yardsticks(in_panel: list[Series]) -> Iterator[tuple[str, object, float]]:
    """Each one's label, dashes and H, averaged over any pooled graphs.

    A replay has none: its results keep only the fitted chain, and the visits aren't walks on that.
    """
    by_epsilon = {s.groups[0].settings.get("policy.epsilon"): s.groups[0] for s in in_panel}
    for epsilon, group in by_epsilon.items():
        if any(map(is_replay, group.outcomes)):
            return
        found = [
            identification(o.graph, o.playable_nodes, float(o.parameters["policy.epsilon"]))
            for o in group.outcomes
        ]
        means = np.mean([(one.walks, one.rewards) for one in found], axis=0)
        which = f", ε = {epsilon:g}" if len(by_epsilon) > 1 else ""
        for (seen, dashes), hardness in zip(_DASHES.items(), means, strict=True):
            if 0 < hardness < math.inf:
                yield f"yardstick: {seen}{which}", dashes, hardness
