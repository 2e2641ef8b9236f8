"""The picture of `tune`: each candidate's regret against the first parameter, with the choice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fastwalk.plots import figure, style
from fastwalk.plots.axes import spans_decades
from fastwalk.plots.lines import Line, against_parameter, choose_pens


class Candidate(NamedTuple):
    """One setting of the varied parameters, and its mean regret with an interval."""

    parameters: Mapping[str, Any]  # The first goes across, and the others tell lines apart.
    mean: float
    low: float
    high: float
    best: bool
    tied: bool


def draw(candidates: Sequence[Candidate], name: str, title: str, ax: Axes | None = None) -> Axes:
    """Draw the candidates, and ring the best and its ties. `name` says what the means are of."""
    across, *others = candidates[0].parameters
    values = list(dict.fromkeys(one.parameters[across] for one in candidates))
    numeric = not any(isinstance(value, str | bool) for value in values)
    values = sorted(values) if numeric else values
    by_label = defaultdict(list)
    for one in sorted(candidates, key=lambda one: values.index(one.parameters[across])):
        by_label[_named(one, others)].append(one)
    log = "x" if numeric and spans_decades(values) else ""
    log += "y" if spans_decades([one.mean for one in candidates]) else ""

    with figure.panels(1, ax) as (ax,):
        pens = choose_pens([(label, None) for label in by_label], palette=None, solid=False)
        lines = [
            Line(
                pen,
                x=[one.parameters[across] for one in own],
                band=np.array([(one.mean, one.low, one.high) for one in own]).T,
            )
            for pen, own in zip(pens, by_label.values(), strict=True)
        ]
        ticks = {value: _spelled(value) for value in values}
        against_parameter(ax, lines, ticks, (across, f"{name} (mean, 95% interval)"), log)
        ax.set_title(style.literal(title, 120))

        places = np.concatenate([line.get_xydata() for line in ax.lines])
        drawn = [one for own in by_label.values() for one in own]
        best = next(place for place, one in enumerate(drawn) if one.best)
        chosen = style.literal(f"chosen: {_named(drawn[best], [across, *others])}", 70)
        _ring(ax, places[[best]], chosen, "black", 2.2)
        if ties := [place for place, one in enumerate(drawn) if one.tied and not one.best]:
            _ring(ax, places[ties], "tied with it", "0.55", 1.7)
    return ax


def _ring(ax: Axes, places: Any, label: str, colour: str, size: float) -> None:
    size *= rcParams["lines.markersize"]
    ax.plot(*places.T, "o", mfc="none", mec=colour, ms=size, clip_on=False, label=label)


def _named(candidate: Candidate, names: Sequence[str]) -> str:
    return ", ".join(f"{name}={_spelled(candidate.parameters[name])}" for name in names)


def _spelled(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
