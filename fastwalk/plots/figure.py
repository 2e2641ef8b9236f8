"""A figure of panels: its size and its legend.

Matplotlib's constrained layout places everything. This module chooses the grid and the legend's
columns, and breaks text that is too long for its panel.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from fastwalk.errors import FastwalkError
from fastwalk.plots import style
from fastwalk.plots.axes import is_narrow, points, text_width

_LEGEND: dict[str, Any] = {"loc": "outside lower center", "borderpad": 0.1, "borderaxespad": 0.2}
_LEGEND |= {"handlelength": 2.6, "handletextpad": 0.5, "columnspacing": 1.3}
_LEGEND_INSIDE = 3  # More entries than this would hide the data.
# Where a line may break, the best first: between phrases, at a comma, between words, within one.
_BREAKS = r"(?=\()|(?<=, )(?![^(]*\))", r"(?<=, )", r"(?<=[ :/])", r"(?<=[-_.,])(?!\})"


@contextlib.contextmanager
def panels(
    count: int, ax: Any = None, size: Any = None, font_size: Any = None, ems_high: Any = None
) -> Iterator[list[Axes]]:
    """Give panels to draw in: the caller's `ax`, or a new figure's. They get a legend at the end.

    `ems_high` is the height that suits each panel, where the figure's size is ours to choose.
    """
    if ax is not None and size is not None:
        raise FastwalkError("your own axes have their size already: give size or ax, not both.")
    if ax is not None and np.size(ax) != count:
        raise FastwalkError(f"this plot has {count} panels, but {np.size(ax)} axes were given.")
    with style.style(font_size):
        axes = _new_panels(count, size, ems_high) if ax is None else list(np.ravel(ax))
        try:
            yield axes
            _finish(axes, ax is None, size, for_page=size is not None or font_size is not None)
        except BaseException:
            if ax is None:
                pyplot.close(axes[0].get_figure(root=True))
            raise


def _new_panels(count: int, size: Any, ems_high: float | None) -> list[Axes]:
    em, inches = rcParams["font.size"] / 72, rcParams["figure.figsize"]
    inches = inches if size is None else _inches(size)
    columns = _columns(inches, count)
    holds = min(inches[0] / columns, inches[1] / math.ceil(count / columns)) >= 8 * em
    if size is not None and not holds:
        raise FastwalkError(
            f"{count} panels in {rcParams['font.size']:g}-point type don't fit in "
            f"{inches[0]:g} × {inches[1]:g} inches. Give them more room or smaller type, or "
            "choose fewer experiments."
        )
    if size is None and not (holds and style.is_set("figure.figsize")):
        columns = count if count <= 3 else min(math.ceil(count**0.5), 6)
        width, height = np.maximum((5.6, 3.9) if count == 1 else (4.4, 3.4), 12 * em)
        height = ems_high * em if ems_high else height
        inches = width * columns, height * math.ceil(count / columns)
    figure, rows = style.figure(*inches), math.ceil(count / columns)
    _constrain(figure)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _columns(size: Sequence[float], count: int) -> int:
    """The columns that make the panels a little wider than tall, and leave few places empty."""

    def misfit(columns: int) -> float:
        rows = math.ceil(count / columns)
        shape = size[0] / columns / (size[1] / rows)
        return abs(math.log(shape / 1.25)) + 2 * (rows * columns - count) / count

    return min(range(1, count + 1), key=misfit)


def _constrain(figure: Any) -> None:
    pad = rcParams["font.size"] / 72 / 3
    figure.set_layout_engine("constrained", wspace=0.04, hspace=0.04, w_pad=pad, h_pad=pad)


def _finish(axes: list[Axes], ours: bool, size: Any, for_page: bool) -> None:
    """Add a legend to each panel or, where they have no room for it, one under them all."""
    figure: Any = axes[0].get_figure(root=True)
    if ours:
        cramped = for_page or is_narrow(axes[0])
    else:  # A caller's figure is rearranged only if these panels are all that it holds.
        cramped = len(axes) > 1 and is_narrow(axes[0]) and set(axes[0].figure.axes) == set(axes)
    if cramped and figure.get_layout_engine() is None:
        _constrain(figure)
    entries = {ax: len(ax.get_legend_handles_labels()[1]) for ax in axes}
    most, inside = max(entries.values()), [ax for ax in axes if entries[ax]]
    if most and (cramped or (ours and most > _LEGEND_INSIDE)):
        legend, fits = _legend_below(axes)
        if not fits and size is not None:
            raise FastwalkError(
                f"a legend of {len(legend.texts)} series doesn't fit in a picture of this size. "
                "Give it more room, smaller type or shorter labels, or choose fewer experiments."
            )
        if ours and size is None and not (fits and style.is_set("figure.figsize")):
            width, height = legend.get_window_extent().size / figure.dpi
            figure.set_figwidth(max(figure.get_figwidth(), width + 0.2))
            figure.set_figheight(figure.get_figheight() + height)
        if ours or fits:
            inside = []
        else:
            legend.remove()
    for ax in inside:
        ax.legend(fontsize=style.small_type("legend.fontsize"))
    _fit_text(axes, rearrange=cramped)


def _legend_below(axes: list[Axes]) -> tuple[Any, bool]:
    """Add a legend for all panels in as few rows as will do. Returns it, and whether it fits."""
    figure: Any = axes[0].figure
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    look = _LEGEND | {"fontsize": style.small_type("legend.fontsize")}
    legend: Any = None
    for columns in dict.fromkeys(math.ceil(len(entries) / (n + 1)) for n in range(len(entries))):
        if legend:
            legend.remove()
        legend = figure.legend(entries.values(), entries.keys(), ncols=columns, **look)
        width, height = legend.get_window_extent().size / figure.bbox.size
        if width <= 1:
            break
    return legend, width <= 1 and height <= 0.5


def _fit_text(axes: list[Axes], rearrange: bool) -> None:
    """Break long titles and names of axes. To `rearrange` is to make the most of little room."""
    if not rearrange:  # Laying a figure out just to measure it is slow, and will widen its panels.
        _wrap_text(axes, stretch=1.15)
        return
    if is_narrow(axes[0]):
        _name_outer_axes_only(axes)
    figure: Any = axes[0].get_figure(root=True)
    for _ in range(2):  # Wrapped text leaves the panels less room.
        figure.get_layout_engine().execute(figure)
        _wrap_text(axes, stretch=1)


def _name_outer_axes_only(axes: list[Axes]) -> None:
    corners = [ax.get_position().p0.round(3) for ax in axes]
    for ax, (left, bottom) in zip(axes, corners, strict=True):
        ax.xaxis.label.set_visible(not any(x == left and y < bottom for x, y in corners))
        ax.yaxis.label.set_visible(not any(y == bottom and x < left for x, y in corners))


def _wrap_text(axes: list[Axes], stretch: float) -> None:
    for ax in axes:
        width, height = (stretch * side for side in points(ax))
        for text, room in (ax.title, width), (ax.xaxis.label, width), (ax.yaxis.label, height):
            font = text.get_fontproperties()
            room += (3.3 if text is ax.yaxis.label else 0.6) * font.get_size_in_points()
            lines = [_wrapped(line, room, font, _BREAKS) for line in text.get_text().split("\n")]
            text.set_text("\n".join(line.strip() for line in itertools.chain(*lines)))


def _wrapped(text: str, room: float, font: FontProperties, breaks: Sequence[str]) -> list[str]:
    """Lines no wider than `room`, broken at the first kind of place in `breaks` that will do."""
    if not breaks or text_width(text, font) <= room:
        return [text]
    lines = [""]
    for piece in filter(None, re.split(breaks[0], text)):
        if lines[-1] and text_width(lines[-1] + piece, font) > room:
            lines.append("")
        lines[-1] += piece
    return [short for line in lines for short in _wrapped(line, room, font, breaks[1:])]


def _inches(size: Any) -> tuple[float, float]:
    try:
        width, height = map(float, re.split("[x×X]", size) if isinstance(size, str) else size)
    except (TypeError, ValueError):
        width = height = math.nan
    if not (0.5 <= width <= 60 and 0.5 <= height <= 60):
        raise FastwalkError(
            f"a size is a width and a height from 0.5 to 60 inches, such as 5.5x1.6, not {size!r}."
        )
    return width, height
