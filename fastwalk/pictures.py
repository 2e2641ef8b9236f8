"""What every picture shares: its style, literal text, and saving. Matplotlib loads on first use."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")

# Okabe and Ito's palette, which colour-blind readers can tell apart, then three more.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#777777"),
)

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlesize": "medium",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,  # which `literal` counts on
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "fastwalk",  # the same picture gives the same file
}


def literal(text: object, most: int | None = None) -> str:
    """A user's text as matplotlib must get it to draw it as typed, cut to `most` characters."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if most is not None and len(shown) > most:
        shown = shown[: most - 1] + "…"
    # A legend leaves out labels that start with an underscore.
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Draw inside this. It leaves the user's own settings as they were."""
    import matplotlib
    from matplotlib.rcsetup import cycler

    with matplotlib.rc_context(_STYLE):
        matplotlib.rcParams["axes.prop_cycle"] = cycler(color=COLOURS)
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
    if not path.parent.is_dir():
        raise FastwalkError(f"{path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise FastwalkError(f"{path} is a folder. Name a file for the picture.")
    return path


def save(picture: Any, path: str | os.PathLike[str]) -> None:
    """Write a Figure, or the figure of an Axes, in the format that the path names, and close it."""
    from matplotlib import pyplot

    path, whole = check_path(path), picture.get_figure(root=True)
    drawn = io.BytesIO()  # so that a failure to draw leaves an older picture whole
    with style():
        whole.savefig(drawn, format=path.suffix[1:].lower(), dpi=200, bbox_inches="tight")
    pyplot.close(whole)
    path.write_bytes(drawn.getvalue())
