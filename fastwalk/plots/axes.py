"""One panel's axes: their names, scales that lose no value, and ticks that never overprint."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats
from fastwalk.plots import style

_NARROW = 18  # ems


def format_axes(ax: Axes, x: str, y: str, values: Sequence[float] = ()) -> None:
    """Name the axes, and set their ticks. Call it once all is drawn.

    The x axis has a tick at each of `values`, if there is room.
    """
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y))
    # Ticks are plain numbers while those are short, and powers of ten beyond.
    for axis, most in (ax.xaxis, 1.2e5), (ax.yaxis, 3e6):
        low, high = axis.get_view_interval()
        largest, linear = max(abs(low), abs(high)), axis.get_scale() == "linear"
        least = getattr(axis.get_transform(), "linthresh", low)
        own = values if axis is ax.xaxis else ()
        axis.set_major_locator(_SpacedTicks(own))
        axis.set_minor_formatter(ticker.NullFormatter())
        plain = largest >= 1000 if linear else least > 3e-4
        if plain and is_narrow(ax) and largest < 1e9:
            axis.set_major_formatter(_short)
        elif (plain and largest < most) or (own and (plain or not linear)):
            axis.set_major_formatter("{x:,.10g}")
        elif isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
            formatter.set_useMathText(True)
            formatter.set_powerlimits((-3, 4))
        if own or is_narrow(ax):
            axis.set_minor_locator(ticker.NullLocator())


def set_log_scales(ax: Axes, log: str, **values: ArrayLike) -> None:
    """Make the axes in `log`, such as "xy" or "none", logarithmic. Call it before drawing.

    An axis that must show `values` of 0 or less is linear near 0, and logarithmic on both sides.
    """
    for name in {"x", "y"} & set(log):
        shown, set_scale = np.asarray(values.get(name, ()), float), getattr(ax, f"set_{name}scale")
        if (shown <= 0).any():
            sizes = np.abs(shown[np.isfinite(shown) & (shown != 0)])
            # The smallest tenth of the values may share the linear part, and there are few decades.
            small = max(np.quantile(sizes, 0.1), sizes.max() / 1e4) if len(sizes) else 1
            set_scale("symlog", linthresh=10.0 ** math.floor(math.log10(small)), linscale=0.9)
        else:
            set_scale("log")


class _SpacedTicks(ticker.Locator):
    """The most ticks whose labels stand clear of each other, chosen anew at each drawing."""

    axis: Any

    def __init__(self, preferred: Sequence[float] = ()) -> None:
        self.preferred = np.array(sorted(preferred), float)

    def __call__(self) -> Any:
        low, high = sorted(self.axis.get_view_interval())
        fallback: Any = []
        for ticks in self._choices(low, high):
            places = self._places(ticks)
            inside = (places > -1e-9) & (places < 1 + 1e-9)
            if inside.sum() > 1 and self._fit(ticks[inside], np.diff(places[inside])):
                return ticks[inside]
            if inside.any() and not fallback:
                fallback = [ticks[inside][inside.sum() // 2]]
        return fallback

    def _choices(self, low: float, high: float) -> Iterator[Floats]:
        """Yield sets of ticks, the best first."""
        yield self.preferred
        if self.axis.get_scale() != "linear":
            yield self.preferred[::2]
            least = getattr(self.axis.get_transform(), "linthresh", low)
            first, last = np.log10([least, max(-low, high, least)])
            powers = np.arange(math.floor(first), math.ceil(last) + 1)
            if high < 100 * low:
                yield np.outer(10.0**powers, [1, 2, 5]).ravel()
            for step in range(1, len(powers) + 1):
                sizes = 10.0 ** (
                    powers[powers % step == 0] if low > 0 else powers[step - 1 :: step]
                )
                yield np.concatenate([-sizes[::-1], [0], sizes])
        for bins in range(6 if self.axis.axis_name == "x" else 8, 0, -1):
            yield np.asarray(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high))

    def _places(self, ticks: Floats) -> Floats:
        """Return where ticks stand along the axis, from 0 to 1."""
        ends = sorted(self.axis.get_view_interval())
        scaled = self.axis.get_transform().transform(np.array([*ends, *ticks]))
        return np.asarray((scaled[2:] - scaled[0]) / (scaled[1] - scaled[0]))

    def _fit(self, ticks: Floats, gaps: Floats) -> bool:
        font = self.axis.majorTicks[0].label1.get_fontproperties()
        em, (width, height) = font.get_size_in_points(), points(self.axis.axes)
        if self.axis.axis_name == "y":
            return bool((gaps * height >= 1.6 * em).all())
        labels = self.axis.get_major_formatter().format_ticks(ticks)
        widths = np.array([text_width(label, font) for label in labels])
        return bool((gaps * width >= (widths[1:] + widths[:-1]) / 2 + 0.8 * em).all())


def name_ticks(ax: Axes, names: Sequence[str], step: int = 1) -> None:
    """Put names at 0, 1, 2... along the x axis, turned if they wouldn't fit side by side."""
    places, names = range(0, len(names), step), names[::step]
    ax.set_xticks(places, names)
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    labels = ax.get_xticklabels()
    font, room = labels[0].get_fontproperties(), points(ax)[0] / len(names)
    em = font.get_size_in_points()
    if max(text_width(name, font) for name in names) + em / 8 > room:
        upright = room < 2.2 * em
        for label in labels:
            if upright:
                label.set(rotation=90, size=min(em, max(0.85 * room, 5)))
            else:
                label.set(rotation=35, ha="right", rotation_mode="anchor")


def points(box: Any) -> tuple[float, float]:
    """The width and height of a panel or a figure, in points."""
    width, height = box.bbox.size * 72 / box.figure.dpi
    return width, height


def is_narrow(ax: Axes) -> bool:
    """Whether a panel is too narrow for long numbers, or for a legend inside it."""
    return bool(points(ax)[0] < _NARROW * ax.xaxis.label.get_size())  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=4096)
def text_width(text: str, font: FontProperties) -> float:
    """The width of a text in points. A power of ten in mathematical type counts as its digits."""
    if text.startswith("$"):
        text = "".join(letter for letter in text if letter.isdigit() or letter in "-.")
    text = re.sub(r"\{?\\[a-zA-Z]+(\{.*?\}|\})", "x", text)  # LaTeX's name for one sign
    return float(text_to_path.get_text_width_height_descent(text.rstrip(), font, False)[0])


def spans_decades(values: Sequence[Any]) -> bool:
    """Whether the values are better seen on a logarithmic axis."""
    return bool(min(values) > 0 and max(values) >= 16 * min(values))


def _short(value: float, _: object = None) -> str:
    """Write 10,000 as 10k."""
    size, suffix = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k") if abs(value) >= 1e3 else (1, "")
    return ticker.Formatter.fix_minus(f"{value / size:.6g}{suffix}")
