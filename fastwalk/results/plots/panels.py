"""What the kinds of plot share: sorting experiments into panels and series, and dressing axes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from fastwalk import pictures
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.outcome import Outcome, described, setting, split
from fastwalk.results.selection import alike, full_name, values_of

MAX_PANELS = 48
MAX_SERIES = 40
_TITLE_WIDTH = 44  # characters
_LEGEND_INSIDE = 6  # more entries than this would hide the data

TITLES = {"regret": "regret", "realised": "realised regret", "reward": "reward"}


class Subject(NamedTuple):
    """What is to be drawn, and the caller's axes if there are any."""

    outcomes: Sequence[Outcome]
    swept: Sequence[str]
    ax: Any

    def axis(self, asked: str | None, *, taken: str | None = None, flag: str = "x") -> str:
        """The parameter to put on an axis: that asked for, or the swept one with most values."""
        if asked is not None:
            return full_name(self.outcomes, asked)
        counts = {name: len(values_of(self.outcomes, name)) for name in (*self.swept, "epochs")}
        varied = [name for name, count in counts.items() if count > 1 and name != taken]
        if not varied:
            raise FastwalkError(
                f"there is no swept parameter to put on the {flag} axis. Sweep one, or name one."
            )
        return max(varied, key=counts.__getitem__)


class Series(NamedTuple):
    label: str
    colour: str
    outcomes: list[Outcome]


class Panel(NamedTuple):
    ax: Axes
    series: list[Series]


def arrange(
    subject: Subject, *, across: Sequence[str] = (), by: Sequence[str] = ("graph", "adversary")
) -> list[Panel]:
    """A titled panel for each value of `by`, and in it a series for each remaining difference.

    The experiments of one series differ only in `across`, which the caller puts on an axis.
    A label has one colour in every panel.
    """
    groups: dict[tuple[str, ...], dict[str, list[Outcome]]] = defaultdict(dict)
    horizons = len(values_of(subject.outcomes, "epochs")) > 1
    # Beside "ucb:scale=0.1", plain "ucb" reads better as "ucb:scale=1".
    shown = [name for name in subject.swept if len(_defaults(subject.outcomes, name)) == 1]
    for outcomes in alike(subject.outcomes, but=across):
        words = described(outcomes[0], without=across, showing=shown)
        if not horizons and "epochs" not in by:
            words.pop("epochs", None)
        if words.get("adversary") == "none":
            del words["adversary"]
        title = tuple(words.pop(part) for part in by if part in words)
        groups[title].setdefault(", ".join(words.values()), outcomes)

    labels = list(dict.fromkeys(label for series in groups.values() for label in series))
    widest = max(map(len, groups.values()))
    if len(groups) > MAX_PANELS or widest > MAX_SERIES:
        raise FastwalkError(
            f"{len(groups):,} panels of up to {widest:,} series would be unreadable: the limits "
            f"are {MAX_PANELS} and {MAX_SERIES}. Choose some experiments with --where, or select()."
        )
    colours = dict(zip(labels, _palette(len(labels)), strict=True))
    panels = []
    axes = _axes(subject.ax, len(groups), legend_beside=widest > _LEGEND_INSIDE)
    for ax, (title, series) in zip(axes, groups.items(), strict=True):
        parts = [pictures.literal(part, _TITLE_WIDTH + 12) for part in title]
        ax.set_title((", " if len(", ".join(parts)) <= _TITLE_WIDTH else "\n").join(parts))
        drawn = [
            Series(pictures.literal(label, 60), colours[label], outcomes)
            for label, outcomes in series.items()
        ]
        panels.append(Panel(ax, drawn))
    return panels


def dress(ax: Axes, x: str, y: str, log: str) -> None:
    """Name the axes, set their scales and add the legend."""
    ax.set(xlabel=pictures.literal(x), ylabel=pictures.literal(y))
    if "x" in log:
        ax.set_xscale("log")
    else:
        ax.locator_params("x", nbins=6)
    if "y" in log:
        ax.set_yscale("log")
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_useMathText(True)
            formatter.set_powerlimits((-3, 5))
        elif axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            if low > 1e-3 and high < 3e4:  # plain numbers, where they are short
                subs = (1, 2, 5) if high < 100 * low else (1,)
                axis.set_major_locator(ticker.LogLocator(subs=subs))
                axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
                axis.set_minor_formatter(ticker.NullFormatter())
    entries = len(ax.get_legend_handles_labels()[1])
    if entries > _LEGEND_INSIDE:
        columns = math.ceil(entries / 20)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="x-small", ncols=columns)
    elif entries:
        ax.legend(fontsize="small")


def choose(what: str, value: str, known: Sequence[str]) -> str:
    if value not in known:
        raise unknown(what, str(value), known)
    return value


def log_axes(log: str) -> str:
    return choose("choice of log axes", log, ("x", "y", "xy", "none"))


def title_of(quantity: str) -> str:
    return TITLES[choose("quantity for this plot", quantity, list(TITLES))]


def spans_decades(values: Sequence[Any]) -> bool:
    """Whether the values are better seen on a logarithmic axis."""
    return bool(min(values) > 0 and max(values) >= 16 * min(values))


def _defaults(outcomes: Sequence[Outcome], name: str) -> list[Any]:
    """The values that a parameter has where it wasn't set."""
    part, _, key = name.partition(".")
    return values_of((o for o in outcomes if key not in split(str(setting(o, part)))[1]), name)


def _palette(count: int) -> list[str]:
    if count <= len(pictures.COLOURS):
        return list(pictures.COLOURS[:count])
    return [to_hex(colour) for colour in colormaps["turbo"](np.linspace(0.05, 0.95, count))]


def _axes(given: Any, count: int, legend_beside: bool) -> list[Axes]:
    if given is not None:
        axes = list(np.ravel(given))
        if len(axes) != count:
            raise FastwalkError(f"this plot has {count} panels, but {len(axes)} axes were given.")
        return axes
    columns = count if count <= 3 else 2 if count == 4 else min(math.ceil(count**0.5), 6)
    rows = math.ceil(count / columns)
    width, height = (5.6, 3.9) if count == 1 else (4.4, 3.4)
    figure = pictures.figure(columns * (width + 2 * legend_beside), rows * height)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
