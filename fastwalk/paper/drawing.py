"""What the reproductions' figures share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fastwalk.paper.estimates import Interval
from fastwalk.plots import style as pictures
from fastwalk.plots.panels import format_axes

BLUE = pictures.COLOURS[0]

# The lines of what the paper prints, of what is right or exact, and of a guide to the eye.
PRINTED: dict[str, Any] = {"color": "#b00020", "linestyle": ":", "linewidth": 1.6}
THEORY: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1.1}
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 1}
_POINTS: dict[str, Any] = {"marker": "o", "markersize": 4, "linewidth": 1.2}


def panels(columns: int, rows: int = 1, *, height: float = 3.8) -> list[Axes]:
    figure = pictures.figure(6.4 if columns == 1 else 9.6, height * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(rows * columns)]


def points(ax: Axes, x: ArrayLike, estimates: Sequence[Interval], **style: Any) -> None:
    """Measurements, with a bar for each interval."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
    ax.errorbar(x, value, np.maximum([value - low, high - value], 0), **_POINTS | style)


def label(ax: Axes, x: str, y: str, *, log: str = "none", legend: Any = "best") -> None:
    """Name and scale the axes as plots of results do, once all is drawn."""
    format_axes(ax, x, y, log)
    ax.legend(fontsize="small", loc=legend)


def interval_rows(ax: Axes, estimates: Mapping[str, Interval]) -> None:
    """A row for each name, with its measurement and interval."""
    for row, estimate in enumerate(estimates.values()):
        ax.plot([estimate.low, estimate.high], [row, row], color=BLUE, linewidth=1.2)
        ax.plot(estimate.value, row, "o", color=BLUE, markersize=4)
    ax.set_yticks(range(len(estimates)), list(estimates))
    ax.set_ylim(len(estimates) - 0.5, -0.5)
