"""What every picture shares: its style, literal text, and saving. Matplotlib loads on first use."""

import contextlib
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastwalk import files
from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")

# A picture names its creator with a checksum of its content. The name alone wouldn't show that the
# file is ours to replace: it survives editing, and LaTeX copies it into a paper that includes it.
_SEAL = re.compile(rb"fastwalk, checksum [0-9a-f]{8}")
_MOST_BYTES = 1 << 29  # A larger file is no picture of ours, and isn't read.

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
    "text.latex.preamble": r"\usepackage{amsmath,amssymb}",  # for signs such as ⩽ and ℝ
    "svg.hashsalt": "fastwalk",  # the same picture gives the same file
}


# These are made for 10-point type, and shrink with smaller type.
_STROKES: tuple[Any, ...] = (
    *("lines.linewidth", "lines.markersize", "lines.markeredgewidth", "grid.linewidth"),
    *("axes.linewidth", "axes.labelpad", "axes.titlepad"),
    *(f"{axis}tick.major.{what}" for axis in "xy" for what in ("size", "width", "pad")),
)

_LATEX_ASCII = {sign: "\\" + sign for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def literal(text: object, most: int | None = None) -> str:
    """A user's text as matplotlib must get it to draw it as typed, cut to `most` characters."""
    from matplotlib import rcParams

    shown = _printable(text) if most is None else shortened(_printable(text), most)
    if rcParams["text.usetex"]:
        return latex_literal(shown)
    # A legend leaves out labels that start with an underscore.
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def shortened(text: str, most: int) -> str:
    """Cut out the middle of a long text, since names that begin alike often differ at the end."""
    if len(text) <= most:
        return text
    return text[: most // 2] + "…" + text[len(text) - (most - 1) // 2 :]


def latex_literal(text: str) -> str:
    """A user's text as LaTeX must get it to set it as typed."""
    from pylatexenc.latexencode import unicode_to_latex

    def spelled(character: str) -> str:
        if character.isascii():
            return _LATEX_ASCII.get(character, character)
        kind = unicodedata.decomposition(character).partition(" ")[0]
        if kind in ("<super>", "<sub>"):
            plain = latex_literal(unicodedata.normalize("NFKC", character))
            return f"\\text{kind.strip('<>')}script{{{plain}}}"
        # LaTeX reads these letters itself, in whichever way suits the document's fonts.
        if unicodedata.name(character, "").startswith(("LATIN", "CYRILLIC")):
            return character
        return str(unicode_to_latex(character, unknown_char_warning=False))

    composed = unicodedata.normalize("NFC", _printable(text))
    return re.sub("-(?=-)", "-{}", "".join(map(spelled, composed)))  # or -- would be a dash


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
        try:
            yield
        except RuntimeError as error:  # This is how Matplotlib says that LaTeX failed.
            if not rcParams["text.usetex"] or "latex" not in str(error):
                raise
            cause = re.search("^! (.*)", str(error), re.MULTILINE)
            raise FastwalkError(
                f"LaTeX can't set this picture's text: {cause[1] if cause else error} "
                "Change text.latex.preamble or the label, or turn off text.usetex."
            ) from None


def figure(width: float = 6.4, height: float = 4.2) -> "Figure":
    """A new figure of that many inches, which a notebook or `pyplot.show` displays."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def check_path(path: files.FilePath, overwrite: bool = False) -> Path:
    """Refuse a path that no picture can or may be saved to. Call it before the work."""
    path = Path(path)
    if path.suffix[1:].lower() not in FORMATS:
        raise FastwalkError(f"{path}: a picture's name must end in .png, .svg or .pdf.")
    files.check_output(path, overwrite, is_ours)
    return path


def save(picture: Any, path: files.FilePath, overwrite: bool = False, *, trim: bool = True) -> None:
    """Write a Figure, or the figure of an Axes, in the format that the path names, and close it.

    Without `overwrite` it replaces only a picture that fastwalk drew. Without `trim` it keeps its
    size exactly, as a picture made for a page must.
    """
    from matplotlib import pyplot

    whole, drawn = picture.get_figure(root=True), io.BytesIO()
    try:
        format_ = check_path(path, overwrite).suffix[1:].lower()
        with style():
            whole.savefig(
                drawn,
                format=format_,
                bbox_inches="tight" if trim else None,
                metadata={"Creator": "fastwalk, checksum 00000000"},
            )
    finally:
        pyplot.close(whole)
    with files.writing(path, overwrite, is_ours) as file:
        file.write(_sealed(drawn.getvalue()))


def is_ours(path: Path) -> bool:
    """Whether a file is a picture that `save` wrote, and that nothing has changed since."""
    content = path.read_bytes() if path.stat().st_size <= _MOST_BYTES else b""
    return bool(_SEAL.search(content)) and _sealed(content) == content


def _sealed(content: bytes) -> bytes:
    """Fill in a picture's checksum, which covers all but itself and the four bytes after it."""
    before, after = _SEAL.split(content, maxsplit=1)
    seal = b"fastwalk, checksum %08x" % zlib.crc32(before + after[4:])
    if content.startswith(b"\x89PNG"):  # Those bytes are then the PNG's own checksum of its text.
        after = zlib.crc32(b"tEXtCreator\0" + seal).to_bytes(4) + after[4:]
    return before + seal + after
