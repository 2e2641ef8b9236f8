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
from fastwalk.results.contents import CURVES
from fastwalk.results.outcome import Outcome, described, setting, split
from fastwalk.results.selection import alike, full_name, values_of

MAX_PANELS = 48
MAX_SERIES = 40
_TITLE_WIDTH = 44  # characters
_LEGEND_INSIDE = 3  # more entries than this would hide the data
_LEGEND_ROWS = 5  # for each inch of height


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

    def axis_title(self, name: str) -> str:
        """A setting in words: "ucb scale" for "policy.scale", if only UCB has one."""
        part, _, key = name.partition(".")
        if not key:
            return "horizon T" if name == "epochs" else name
        having = (o for o in self.outcomes if setting(o, name) is not None)
        owner, *others = {split(str(setting(o, part)))[0] for o in having}
        return f"{part if others or len(owner) > 20 else owner} {key}"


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
    horizons = mixes_horizons(subject.outcomes, across)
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
    axes = _axes(subject.ax, len(groups))
    for ax, (title, series) in zip(axes, groups.items(), strict=True):
        ax.set_title(_wrapped([pictures.literal(part, _TITLE_WIDTH + 12) for part in title]))
        drawn = [
            Series(pictures.literal(label, 60), colours[label], outcomes)
            for label, outcomes in series.items()
        ]
        panels.append(Panel(ax, drawn))
    return panels


def mixes_horizons(outcomes: Sequence[Outcome], across: Sequence[str]) -> bool:
    """Whether a graph's panel would hold several horizons, which labels must then tell apart."""
    groups = alike(outcomes, but=["policy", "epochs", *across])
    return any(len(values_of(group, "epochs")) > 1 for group in groups)


def dress(ax: Axes, x: str, y: str, log: str) -> None:
    """Name the axes, and set their scales and ticks."""
    ax.set(xlabel=pictures.literal(x), ylabel=pictures.literal(y))
    if "x" in log:
        ax.set_xscale("log")
    else:
        ax.locator_params("x", nbins=6)
    if "y" in log:
        ax.set_yscale("log")
    # Ticks are plain numbers while those are short, and powers of ten beyond.
    for axis, most in (ax.xaxis, 1.2e5), (ax.yaxis, 3e6):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log":
            if low > 3e-4 and high < most:
                subs = (1, 2, 5) if high < 100 * low else (1,)
                axis.set_major_locator(ticker.LogLocator(subs=subs))
                axis.set_major_formatter("{x:,.10g}")
                axis.set_minor_formatter(ticker.NullFormatter())
        elif 1000 <= max(-low, high) < most:
            axis.set_major_formatter("{x:,.10g}")
        elif isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_useMathText(True)
            formatter.set_powerlimits((-3, 4))


def finish(subject: Subject, panels: Sequence[Panel]) -> Axes:
    """Add the legends, and return the first panel. A long legend stands once, beside them all."""
    found = [panel.ax.get_legend_handles_labels() for panel in panels]
    if subject.ax is None and max(len(labels) for _, labels in found) > _LEGEND_INSIDE:
        entries = {
            label: handle
            for handles, labels in found
            for handle, label in zip(handles, labels, strict=True)
        }
        figure: Any = panels[0].ax.figure
        width, height = figure.get_size_inches()
        legend = figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside right center",
            fontsize="small",
            ncols=math.ceil(len(entries) / (_LEGEND_ROWS * height)),
        )
        figure.set_figwidth(width + legend.get_window_extent().width / figure.dpi)
    else:
        for panel, (handles, _) in zip(panels, found, strict=True):
            if handles:
                panel.ax.legend(fontsize="small")
    return panels[0].ax


def choose(what: str, value: str, known: Sequence[str]) -> str:
    if value not in known:
        raise unknown(what, str(value), known)
    return value


def log_axes(log: str) -> str:
    return choose("choice of log axes", log, ("x", "y", "xy", "none"))


def title_of(quantity: str) -> str:
    return CURVES[choose("quantity for this plot", quantity, list(CURVES))]


def spans_decades(values: Sequence[Any]) -> bool:
    """Whether the values are better seen on a logarithmic axis."""
    return bool(min(values) > 0 and max(values) >= 16 * min(values))


def _defaults(outcomes: Sequence[Outcome], name: str) -> list[Any]:
    """The values that a parameter has where it wasn't set."""
    part, _, key = name.partition(".")
    return values_of((o for o in outcomes if key not in split(str(setting(o, part)))[1]), name)


def _wrapped(parts: Sequence[str]) -> str:
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) + 2 <= _TITLE_WIDTH:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return "\n".join(lines)


def _palette(count: int) -> list[str]:
    if count <= len(pictures.COLOURS):
        return list(pictures.COLOURS[:count])
    return [to_hex(colour) for colour in colormaps["turbo"](np.linspace(0.05, 0.95, count))]


def _axes(given: Any, count: int) -> list[Axes]:
    if given is not None:
        axes = list(np.ravel(given))
        if len(axes) != count:
            raise FastwalkError(f"this plot has {count} panels, but {len(axes)} axes were given.")
        return axes
    columns = count if count <= 3 else 2 if count == 4 else min(math.ceil(count**0.5), 6)
    rows = math.ceil(count / columns)
    width, height = (5.6, 3.9) if count == 1 else (4.4, 3.4)
    figure = pictures.figure(columns * width, rows * height)
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.06)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
