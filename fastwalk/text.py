"""A user's file as text, and what a cell of it looks like. Nothing here needs Polars."""

import io
import math
import os
import re
from pathlib import Path
from unicodedata import normalize

from fastwalk import files, machine
from fastwalk.errors import FastwalkError
from fastwalk.files import FilePath

MAX_BYTES = 8 * 2**30
_COPIES = 3  # of a file that are in memory for a moment: as read, decoded, and as UTF-8
_LONGEST = 200  # characters of a name; a longer cell may be a whole visit
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?%?|\d+/\d+")
# What a single cell looks like. These judge a file's form; whole columns go through Polars.
is_integer = re.compile(r"[-+]?[0-9]+").fullmatch
is_clock = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([aApP][mM])?").fullmatch
is_date = re.compile(
    r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d{2,4}(T|\b(?![./]))|[A-Za-z]{3,9} \d\d?, \d{4}"
).match


def read_text(path: FilePath) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, packed or not, with `\\n` line ends."""
    return decode(read_bytes(path), path)


def decode(data: bytes, name: object) -> str:
    """The text in these bytes, which came from the file `name`."""
    import charset_normalizer

    # The last four arguments turn off the scoring of how much the text looks like prose, which
    # misjudges short tables. The first encoding in which the whole file is valid wins.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        threshold=math.inf,
        steps=1,
        chunk_size=1,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise FastwalkError(
            f"{name} isn't text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. "
            "If it is a workbook or an archive, save its table as CSV UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_bytes(path: FilePath) -> bytes:
    """The file's content, unpacked if it is compressed. A pipe will do."""
    from xopen import xopen

    files.note_input(path)
    most, data = min(MAX_BYTES, machine.free_memory() // _COPIES), io.BytesIO()
    try:
        with Path(path).open("rb") as file:
            size = Path(path).stat().st_size
            # Given a file with no name, xopen goes by the content and not by the suffix.
            source = xopen(os.fdopen(file.fileno(), "rb", closefd=False), "rb", threads=0)
            while size <= most and (block := source.read(2**20)):
                data.write(block)
                size = data.tell()
    except Exception as error:  # each way of packing has its own kinds of error
        damaged = f"it is a damaged or unfinished gzip or other packed file ({error})"
        cause = getattr(error, "strerror", None) or damaged
        raise FastwalkError(f"can't read {path}: {cause}.") from None
    if size > most:
        cause = "" if most == MAX_BYTES else ", which the free memory sets"
        raise FastwalkError(
            f"{path} is over the limit of {most / 2**30:.3g} GB{cause}. Keep fewer rows or columns."
        )
    return data.getvalue()


def key(name: str) -> str:
    """A column's name without its case, spaces and punctuation: `Session ID` is `session_id`."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name[:_LONGEST]).casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(normalize("NFKC", cell)) is not None


def counts_up(cells: list[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, or 1, 2, 3."""
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
