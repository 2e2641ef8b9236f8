"""The figure as a whole: its grid of panels, each series' style, and text that fits its size."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex
from matplotlib.font_manager import FontProperties

from fastwalk.errors import FastwalkError
from fastwalk.plots import style
from fastwalk.plots.arrangement import Arrangement, Words
from fastwalk.plots.panels import is_narrow, points, text_width
from fastwalk.results.identity import PARTS
from fastwalk.results.selection import Group

_DASHES = (
    *("-", (0, (4, 1.5)), (0, (1, 1)), (0, (4, 1.2, 1, 1.2)), (0, (8, 1.5))),
    *((0, (3, 1, 1, 1, 1, 1)), (0, (2, 2))),
)
_MARKERS = "os^Dv<>PX"
_LEGEND_INSIDE = 3  # more entries than this would hide the data
# Where a line may break, the best first: between phrases, at a comma, between words, within one.
_BREAKS = r"(?=\()|(?<=, )(?![^(]*\))", r"(?<=, )", r"(?<=[ :/])", r"(?<=[-_.,])"
_INCHES = 0.5, 60  # the least and the most that a side can be


class Series(NamedTuple):
    label: str
    colour: str
    dashes: Any
    marker: str
    groups: list[Group]

    @property
    def line(self) -> dict[str, Any]:
        return {"label": self.label, "color": self.colour, "linestyle": self.dashes}


class Panel(NamedTuple):
    ax: Axes
    series: list[Series]


class Picture:
    """An arrangement's panels, ready to be drawn in. A label has one style in every panel.

    A picture `for_page` was given a size or a font size, and is refused if it doesn't fit them.
    Any other is always drawn.
    """

    def __init__(
        self, arranged: Arrangement, ax: Any, size: Any, colours: Any, solid: bool, for_page: bool
    ) -> None:
        self.study, self.groups, self.across = arranged.study, arranged.groups, arranged.across
        styles = self._styles(arranged, colours, solid)
        self.own = ax is None
        if size is not None and not self.own:
            raise FastwalkError("your own axes have their size already: give size or ax, not both.")
        count, self.for_page = len(arranged.panels), for_page
        if size is not None:
            size = _inches(size)
        elif style.is_set("figure.figsize") and _holds(rcParams["figure.figsize"], count):
            size = rcParams["figure.figsize"]
        self.can_grow = self.own and size is None
        axes = _new_axes(count, size, for_page) if self.own else _given_axes(ax, count)
        self.figure: Any = axes[0].figure
        self.panels = []
        # Where room is short, the horizon that all panels share is left to the caption.
        horizons = {arranged.study.words(group)["epochs"] for group in arranged.groups}
        spare = horizons if len(horizons) == 1 < len(axes) and is_narrow(axes[0]) else set()
        for ax, (title, series) in zip(axes, arranged.panels.items(), strict=True):
            ax.set_title(self.text(tuple(word for word in title if word not in spare), 120))
            drawn = [Series(self.text(key, 70), *styles[key], series[key]) for key in series]
            self.panels.append(Panel(ax, drawn))

    def text(self, words: Words, most: int) -> str:
        return style.literal(", ".join(map(self.study.label, words)), most)

    def setting_title(self, name: str, groups: Sequence[Group]) -> str:
        """A setting in words: "ucb scale" for "policy.scale", if only UCB has one."""
        kind, _, key = name.partition(".")
        if not key:
            return "horizon T" if name == "epochs" else name
        parts = {getattr(g.identity, kind)._replace(given=()) for g in groups if name in g.settings}
        owner, *others = map(self.study.label, parts)
        return f"{kind if others or len(owner) > 20 else owner} {key}"

    def value_text(self, group: Group, name: str) -> str:
        """A setting's value, as an axis shows it."""
        value = group.settings[name]
        if name in PARTS:
            value = self.study.label(self.study.part(group, name))
        return style.literal(value if isinstance(value, str | bool) else f"{value:,.10g}", 40)

    def finish(self) -> None:
        """Add the legend, and fit the text to the panels."""
        axes = [panel.ax for panel in self.panels]
        narrow = any(map(is_narrow, axes))
        # A caller's figure is rearranged only if it has no room, and holds nothing else.
        ours = self.own or (narrow and len(axes) > 1 and set(self.figure.axes) == set(axes))
        if ours and self.figure.get_layout_engine() is None:
            _pack(self.figure.get_figure(root=True))
        if ours and narrow:
            _name_outer_axes_only(axes)
        self._add_legends(axes, ours, narrow)
        if ours and narrow:
            for _ in range(2):  # wrapped text leaves the panels less room
                self.figure.get_figure(root=True).draw_without_rendering()
                _wrap_text(axes, 1)
        else:  # laying the figure out just to measure it is slow, and will widen its panels
            _wrap_text(axes, 1.15)

    def _add_legends(self, axes: Sequence[Axes], ours: bool, narrow: bool) -> None:
        """One in each panel or, where those would hide the data or waste a page, one for all."""
        found = [ax.get_legend_handles_labels() for ax in axes]
        entries = {name: handle for pair in found for handle, name in zip(*pair, strict=True)}
        sizes = [len(names) for _, names in found]
        long, repeated = max(sizes) > _LEGEND_INSIDE, len(entries) < sum(sizes)
        if self.for_page:
            only_shared = ours and (narrow or long or repeated or not self.can_grow)
        else:
            only_shared = self.own and long
        shared = bool(entries) and (only_shared or (ours and narrow)) and self._share(entries)
        for ax, size in zip(axes, sizes, strict=True):
            if size and not only_shared:
                # Hidden, it still serves a program that calls `ax.get_legend()`.
                ax.legend(fontsize=style.small_type("legend.fontsize")).set_visible(not shared)

    def _share(self, entries: Mapping[str, Any]) -> bool:
        """Put one legend under all the panels, in as few rows as fit. False if there is no room."""
        font = FontProperties(size=style.small_type("legend.fontsize"))
        em, room = font.get_size_in_points(), points(self.figure)[0]
        widths = np.array([text_width(label, font) + 4.4 * em for label in entries])
        for rows in range(1, len(entries) + 1):
            columns = math.ceil(len(entries) / rows)
            if sum(column.max() for column in np.array_split(widths, columns)) <= room:
                break
        fits = 1.5 * em * rows <= points(self.figure)[1] / 2 and widths.max() <= room
        if not fits and self.for_page and not self.can_grow:
            raise FastwalkError(
                f"a legend of {len(entries)} series doesn't fit in a picture of this size. Give "
                "it more room, smaller type or shorter labels, or choose fewer experiments."
            )
        if not fits and not self.own:
            return False
        legend = self.figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside lower center",
            prop=font,
            ncols=columns,
            handlelength=2.6,
            handletextpad=0.5,
            columnspacing=1.3,
            borderpad=0.1,
            borderaxespad=0.2,
        )
        if self.can_grow or not fits:
            needed = legend.get_window_extent().size / self.figure.dpi
            width, height = self.figure.get_size_inches()
            self.figure.set_size_inches(max(width, needed[0] + 0.2), height + needed[1])
        return True

    def _styles(
        self, arranged: Arrangement, chosen: Any, solid: bool
    ) -> dict[Words, tuple[str, Any, str]]:
        """Each series' colour, dashes and marker. With `solid`, an overlay has dashes to itself."""
        keys = list(dict.fromkeys(key for series in arranged.panels.values() for key in series))
        cycle = rcParams["axes.prop_cycle"].by_key()
        palette = cycle.get("color", style.COLOURS)
        if len(keys) > len(palette) and tuple(palette) == style.COLOURS:
            palette = [to_hex(c) for c in colormaps["turbo"](np.linspace(0.05, 0.95, len(keys)))]
        named = {}
        if isinstance(chosen, Mapping):
            self.study.check_names("colour", chosen)
            named = {name: _colour(colour) for name, colour in chosen.items()}
        elif chosen is not None and len(chosen):
            palette = [chosen] if isinstance(chosen, str) else chosen
        colours = itertools.cycle([_colour(colour) for colour in palette])
        dashes = itertools.cycle(["-"] if solid else cycle.get("linestyle", _DASHES))
        markers = itertools.cycle("o" if solid else cycle.get("marker", _MARKERS))
        styles = {}
        for key, colour in zip(keys, colours, strict=False):
            names = [*map(str, key), *(word.name for word in key)]
            colour = next((named[name] for name in names if name in named), colour)
            styles[key] = colour, next(dashes), next(markers)
        return styles


@contextlib.contextmanager
def drawing(
    arranged: Arrangement, *, ax: Any, size: Any, font_size: float | None, colours: Any, solid: bool
) -> Iterator[Picture]:
    """A picture to draw in, which is finished on the way out."""
    with style.style(font_size):
        picture = Picture(
            arranged, ax, size, colours, solid, size is not None or font_size is not None
        )
        try:
            yield picture
            picture.finish()
        except BaseException:
            if picture.own:
                pyplot.close(picture.figure)
            raise


def _colour(colour: Any) -> str:
    if not is_color_like(colour):
        raise FastwalkError(f"{colour!r} isn't a colour. Give one like 'black' or '#0072B2'.")
    return colour if isinstance(colour, str) else to_hex(colour, keep_alpha=True)


def _given_axes(given: Any, count: int) -> list[Axes]:
    axes = list(np.ravel(given))
    if len(axes) != count:
        raise FastwalkError(f"this plot has {count} panels, but {len(axes)} axes were given.")
    return axes


def _new_axes(count: int, size: Sequence[float] | None, for_page: bool) -> list[Axes]:
    if size is None:
        columns = count if count <= 3 else 2 if count == 4 else min(math.ceil(count**0.5), 6)
        width, height = (5.6, 3.9) if count == 1 else (4.4, 3.4)
        size = columns * width, math.ceil(count / columns) * height
    else:
        columns = _columns(size, count)
    if for_page and not _holds(size, count):
        raise FastwalkError(
            f"{count} panels in {rcParams['font.size']:g}-point type don't fit in {size[0]:g} × "
            f"{size[1]:g} inches. Give them more room or smaller type, or choose fewer experiments."
        )
    figure = style.figure(*size)
    _pack(figure)
    rows = math.ceil(count / columns)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _columns(size: Sequence[float], count: int) -> int:
    """Those that make the panels a little wider than tall, and leave few places empty."""

    def misfit(columns: int) -> float:
        rows = math.ceil(count / columns)
        shape = size[0] / columns / (size[1] / rows)
        return abs(math.log(shape / 1.25)) + 2 * (rows * columns - count) / count

    return min(range(1, count + 1), key=misfit)


def _holds(size: Sequence[float], count: int) -> bool:
    """Whether a figure of so many inches gives each of `count` panels eight ems each way."""
    columns, em = _columns(size, count), rcParams["font.size"] / 72
    return bool(min(size[0] / columns, size[1] / math.ceil(count / columns)) >= 8 * em)


def _pack(figure: Any) -> None:
    pad = rcParams["font.size"] / 72 / 3
    figure.set_layout_engine("constrained", wspace=0.04, hspace=0.04, w_pad=pad, h_pad=pad)


def _inches(size: Any) -> tuple[float, float]:
    try:
        width, height = map(float, re.split("[x×X]", size) if isinstance(size, str) else size)
    except (TypeError, ValueError):
        raise FastwalkError(
            f"a size is a width and a height in inches, such as 5.5x1.6, not {size!r}."
        ) from None
    if not all(_INCHES[0] <= side <= _INCHES[1] for side in (width, height)):
        raise FastwalkError(
            f"a picture's sides are from {_INCHES[0]} to {_INCHES[1]} inches, unlike {size!r}."
        )
    return width, height


def _name_outer_axes_only(axes: Sequence[Axes]) -> None:
    corners = [ax.get_position().p0.round(3) for ax in axes]
    for ax, (left, bottom) in zip(axes, corners, strict=True):
        ax.xaxis.label.set_visible(not any(x == left and y < bottom for x, y in corners))
        ax.yaxis.label.set_visible(not any(y == bottom and x < left for x, y in corners))


def _wrap_text(axes: Sequence[Axes], stretch: float) -> None:
    """Break panels' titles and the names of their axes where they would run far past them."""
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
