"""How things are spread: final regret over seeds, and plays over nodes."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.plots import style
from fastwalk.plots.figure import Picture, Series
from fastwalk.plots.panels import (
    final_title,
    format_axes,
    keep_every_value,
    log_axes,
    name_ticks,
    points,
    spans_decades,
    title_of,
)
from fastwalk.results.estimates import balanced
from fastwalk.results.outcome import finals, moments
from fastwalk.results.selection import Group

_BINS = 60
_TAIL_POINTS = 2000
_BARS = 30  # on a larger graph, only the most played nodes


def distribution(picture: Picture, *, log: str | None = None) -> None:
    quantity, title = picture.study.quantity, final_title(picture.study)
    log = log_axes(log or ("x" if _is_wide(picture, quantity) else "none"))
    for ax, in_panel in picture.panels:
        ends = _scale(ax, in_panel, quantity, log)
        # A panel's series share their bins, which look equally wide.
        scale = ax.xaxis.get_transform()
        edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(ends), _BINS))
        edges[[0, -1]] = min(edges[0], ends[0]), max(edges[-1], ends[1])
        for series in in_panel:
            final = _final(series.groups[0], quantity)
            shares = np.histogram(final, edges)[0] / max(len(final), 1)
            ax.stairs(shares, edges, fill=True, color=series.colour, alpha=0.2)
            ax.stairs(shares, edges, linewidth=0.8 * rcParams["lines.linewidth"], **series.line)
        format_axes(ax, title, "share of seeds", log)


def tail(picture: Picture, *, log: str | None = None) -> None:
    quantity, title = picture.study.quantity, f"{final_title(picture.study)} x"
    log = log_axes(log or ("xy" if _is_wide(picture, quantity) else "y"))
    for ax, in_panel in picture.panels:
        _scale(ax, in_panel, quantity, log)
        for series in in_panel:
            worst_first = np.sort(_final(series.groups[0], quantity))[::-1]
            if count := len(worst_first):
                # Every one of the worst seeds, and ever fewer of the rest.
                ranks = np.unique(np.geomspace(1, count, _TAIL_POINTS).round().astype(int))
                ax.step(worst_first[ranks - 1], ranks / count, where="post", **series.line)
        format_axes(ax, title, "share of seeds at x or above", log)


def plays(picture: Picture, *, log: str = "none") -> None:
    quantity = picture.study.quantity
    title_of(quantity, ["node"])
    log = log_axes(log).replace("x", "")
    for ax, in_panel in picture.panels:
        outcomes = [outcome for series in in_panel for outcome in series.groups[0].outcomes]
        labels = outcomes[0].playable
        if picture.study.over and any(outcome.playable != labels for outcome in outcomes):
            raise FastwalkError("plays can be pooled only over graphs with the same nodes.")
        shares = np.array([_shares(series.groups[0], quantity) for series in in_panel])
        shown, across = np.arange(len(labels)), "node"
        most = min(_BARS, int(points(ax)[0] / 0.7 / rcParams["font.size"]))
        if len(labels) > most:
            shown = np.argsort(-shares.max(axis=0), kind="stable")[:most]
            across = f"node (the top {most} of {len(labels):,})"
        width = 0.8 / len(in_panel)
        for place, (series, share) in enumerate(zip(in_panel, shares, strict=True)):
            middles = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
            ax.bar(middles, share[shown], width, color=series.colour, label=series.label)
        verb = "played" if quantity == "plays" else "visited"
        format_axes(ax, across, f"share of epochs {verb}", log)
        name_ticks(ax, [style.literal(labels[node], 24) for node in shown])
        ax.grid(False, axis="x")


def _final(group: Group, quantity: str) -> Floats:
    values = balanced(finals(group.outcomes, quantity)[None])
    return values[~np.isnan(values)]


def _shares(group: Group, quantity: str) -> Floats:
    means = [moments(outcome, quantity)["mean"] for outcome in group.outcomes]
    return np.asarray(np.nanmean(means, axis=0) / group.identity.epochs)


def _ends(groups: list[Group], quantity: str) -> Floats:
    """The least and the greatest final value."""
    every = (_final(group, quantity) for group in groups)
    ends = [end for final in every if len(final) for end in (final.min(), final.max())]
    return np.array([min(ends, default=0), max(ends, default=0)])


def _is_wide(picture: Picture, quantity: str) -> bool:
    """Whether a logarithmic axis would show every seed, and show them better."""
    return spans_decades(_ends(picture.groups, quantity).tolist())


def _scale(ax: Axes, in_panel: list[Series], quantity: str, log: str) -> Floats:
    """Give the x axis a scale that shows every seed, and return the ends of what it must show."""
    ends = _ends([series.groups[0] for series in in_panel], quantity)
    if "x" in log and not keep_every_value(ax, "x", [*ends, *ends / 300]):
        ax.set_xscale("log")
    return ends
