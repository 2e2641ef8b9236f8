"""What every picture shares: its style, literal text, and saving. Matplotlib loads on first use."""

import contextlib
import os
import unicodedata
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastwalk import files
from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")

# Okabe and Ito's palette, which colour-blind readers can tell apart, then three more.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#777777"),
)

# Each of these holds only where the user's rcParams leave Matplotlib's default.
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "fastwalk",  # the same picture gives the same file
}


# These are made for 10-point type, and shrink with smaller type.
_STROKES: tuple[Any, ...] = (
    *("lines.linewidth", "lines.markersize", "lines.markeredgewidth", "grid.linewidth"),
    *("axes.linewidth", "axes.labelpad", "axes.titlepad"),
    *(f"{axis}tick.major.{what}" for axis in "xy" for what in ("size", "width", "pad")),
)

_LATEX = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "−": "$-$",
    "√": r"$\surd$",
}
_GREEK = dict.fromkeys("αβγδεζηθικλμνξπρστυφχψω", str.lower) | dict.fromkeys(
    "ΓΔΘΛΞΠΣΦΨΩ", str.title
)


def literal(text: object, most: int | None = None) -> str:
    """A user's text as matplotlib must get it to draw it as typed, cut to `most` characters."""
    from matplotlib import rcParams

    shown = _printable(text)
    if most is not None and len(shown) > most:  # names that begin alike often differ at the end
        shown = shown[: most // 2] + "…" + shown[len(shown) - (most - 1) // 2 :]
    if rcParams["text.usetex"]:
        return latex_literal(shown)
    # A legend leaves out labels that start with an underscore.
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def latex_literal(text: str) -> str:
    """A user's text as LaTeX must get it to set it as typed."""

    def spelled(letter: str) -> str:
        if letter not in _GREEK:
            return _LATEX.get(letter, letter)
        name = unicodedata.name(letter).rpartition(" ")[2].replace("LAMDA", "LAMBDA")
        return f"$\\{_GREEK[letter](name)}$"

    return "".join(map(spelled, _printable(text))).replace("--", "-{}-").replace("--", "-{}-")


def _printable(text: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def is_set(key: Any) -> bool:
    """Whether one of the rcParams has been changed from Matplotlib's default."""
    from matplotlib import rcParams, rcParamsDefault

    return bool(rcParams[key] != rcParamsDefault[key])


def small_type(key: Any = None) -> Any:
    """The size for lesser text: the user's rcParam `key`, or one that is still easy to read."""
    from matplotlib import rcParams

    if key and is_set(key):
        return rcParams[key]
    return "small" if rcParams["font.size"] >= 10 else "medium"


@contextlib.contextmanager
def style(font_size: float | None = None) -> Iterator[None]:
    """Draw inside this. The user's own settings win, and are left as they were."""
    from matplotlib import rc_context, rcParams
    from matplotlib.rcsetup import cycler

    if font_size is not None and not (isinstance(font_size, Real) and 3 <= font_size <= 72):
        raise FastwalkError(f"the font size is from 3 to 72 points, unlike {font_size!r}.")
    points = rcParams["font.size"] if font_size is None else font_size
    ours = _STYLE | {key: rcParams[key] * min(points / 10, 1) for key in _STROKES}
    ours["axes.prop_cycle"] = cycler(color=COLOURS)
    ours = {key: value for key, value in ours.items() if not is_set(key)}
    # `literal` counts on mathematics being parsed.
    with rc_context(ours | {"font.size": points, "text.parse_math": True}):
        yield


def figure(width: float = 6.4, height: float = 4.2) -> "Figure":
    """A new figure of that many inches, which a notebook or `pyplot.show` displays."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def check_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that no picture can be saved to. Call it before the work."""
    path = Path(path)
    if path.suffix[1:].lower() not in FORMATS:
        raise FastwalkError(f"{path}: a picture's name must end in .png, .svg or .pdf.")
    files.check_output(path)
    return path


def save(picture: Any, path: str | os.PathLike[str], *, trim: bool = True) -> None:
    """Write a Figure, or the figure of an Axes, in the format that the path names, and close it.

    Without `trim` it keeps its size exactly, as a picture made for a page must.
    """
    from matplotlib import pyplot

    path, whole = check_path(path), picture.get_figure(root=True)
    with style(), files.writing(path) as file:
        whole.savefig(file, format=path.suffix[1:].lower(), bbox_inches="tight" if trim else None)
    pyplot.close(whole)
