"""How things are spread: final regret over seeds, and plays over nodes."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from fastwalk import pictures
from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.results.contents import COUNTS
from fastwalk.results.outcome import Outcome
from fastwalk.results.plots.panels import (
    Subject,
    arrange,
    choose,
    dress,
    finish,
    log_axes,
    spans_decades,
    title_of,
)

_BY = ("graph", "adversary", "epochs")
_BINS = 60
_TAIL_POINTS = 2000
_BARS = 30  # on a larger graph, only the most played nodes


def distribution(subject: Subject, *, quantity: str = "regret", log: str | None = None) -> Axes:
    title = f"final {title_of(quantity)}"
    log = log_axes(log or ("x" if _is_wide(subject, quantity) else "none"))
    panels = arrange(subject, by=_BY)
    for ax, in_panel in panels:
        edges = _bins([series.outcomes[0] for series in in_panel], quantity, "x" in log)
        for series in in_panel:
            final = series.outcomes[0].final(quantity)
            shares = np.histogram(final, edges)[0] / len(final)
            ax.stairs(shares, edges, fill=True, color=series.colour, alpha=0.2)
            ax.stairs(shares, edges, color=series.colour, linewidth=1.2, label=series.label)
        dress(ax, title, "share of seeds", log)
    return finish(subject, panels)


def tail(subject: Subject, *, quantity: str = "regret", log: str | None = None) -> Axes:
    title = f"final {title_of(quantity)} x"
    log = log_axes(log or ("xy" if _is_wide(subject, quantity) else "y"))
    panels = arrange(subject, by=_BY)
    for ax, in_panel in panels:
        for series in in_panel:
            worst_first = np.sort(series.outcomes[0].final(quantity))[::-1]
            count = len(worst_first)
            # Every one of the worst seeds, and ever fewer of the rest.
            ranks = np.unique(np.geomspace(1, count, _TAIL_POINTS).round().astype(int))
            if "x" in log:
                ranks = ranks[worst_first[ranks - 1] > 0]
            values, shares = worst_first[ranks - 1], ranks / count
            ax.step(values, shares, where="post", color=series.colour, label=series.label)
        dress(ax, title, "share of seeds at x or above", log)
    return finish(subject, panels)


def plays(subject: Subject, *, quantity: str = "plays", log: str = "none") -> Axes:
    choose("quantity for this plot", quantity, COUNTS)
    log = log_axes(log).replace("x", "")
    panels = arrange(subject, by=_BY)
    for ax, in_panel in panels:
        outcomes = [series.outcomes[0] for series in in_panel]
        shares = np.array([o.statistics(quantity)["mean"] / o.epochs for o in outcomes])
        labels = outcomes[0].playable
        shown, across = np.arange(len(labels)), "node"
        if len(labels) > _BARS:
            shown = np.argsort(-shares.max(axis=0), kind="stable")[:_BARS]
            across = f"node (the top {_BARS} of {len(labels):,})"
        width = 0.8 / len(in_panel)
        for place, (series, share) in enumerate(zip(in_panel, shares, strict=True)):
            middles = np.arange(len(shown)) - 0.4 + (place + 0.5) * width
            ax.bar(middles, share[shown], width, color=series.colour, label=series.label)
        verb = "played" if quantity == "plays" else "visited"
        dress(ax, across, f"share of epochs {verb}", log)
        names = [pictures.literal(labels[node], 24) for node in shown]
        crowded = sum(len(name) + 1 for name in names) > 45
        ax.set_xticks(range(len(shown)), names, rotation=90 * crowded)
        ax.tick_params("x", labelsize="x-small" if len(shown) > 15 else None)
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.grid(False, axis="x")
    return finish(subject, panels)


def _is_wide(subject: Subject, quantity: str) -> bool:
    """Whether a logarithmic axis would show every seed, and show them better."""
    finals = (outcome.final(quantity) for outcome in subject.outcomes)
    return spans_decades([end for final in finals for end in (final.min(), final.max())])


def _bins(outcomes: list[Outcome], quantity: str, logarithmic: bool) -> Floats:
    """Bins that a panel's series share."""
    low, high = np.inf, -np.inf
    for outcome in outcomes:
        final = outcome.final(quantity)
        final = final[final > 0] if logarithmic else final
        low, high = final.min(initial=low), final.max(initial=high)
    if low > high:
        raise FastwalkError(f"no final {quantity} is above 0, so a log axis would show nothing.")
    if logarithmic:
        return np.geomspace(low / 1.01, high * 1.01, _BINS + 1)
    return np.histogram_bin_edges([low, high], _BINS)
