"""A user's file as text."""

import gzip
import io
import math
import os
import zlib
from pathlib import Path
from typing import TypeAlias

from fastwalk.errors import FastwalkError

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 8 * 2**30  # a file is held in memory, for a moment twice


def read_text(path: FilePath) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, gzipped or not, with `\\n` line ends."""
    import charset_normalizer

    # The last four arguments turn off the scoring of how much the text looks like prose, which
    # misjudges short tables. The first encoding in which the whole file is valid wins.
    match = charset_normalizer.from_bytes(
        _read_bytes(Path(path)),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        threshold=math.inf,
        steps=1,
        chunk_size=1,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise FastwalkError(
            f"{path} isn't text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. "
            "If it is a workbook or an archive, save its table as CSV UTF-8."
        )
    del match  # it holds the bytes
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _read_bytes(path: Path) -> bytes:
    too_large = FastwalkError(
        f"{path} is over the limit of {MAX_BYTES / 2**30:g} GB of text. Keep fewer rows or columns."
    )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb", buffering=0) as file:
            data = file.readall()
    except OSError as error:
        raise FastwalkError(f"can't read {path}: {error.strerror}.") from None
    if not data.startswith(b"\x1f\x8b"):
        return data
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(data)) as packed:
            while block := packed.read(2**24):
                unpacked.write(block)
                if unpacked.tell() > MAX_BYTES:
                    raise too_large
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FastwalkError(f"{path} is a damaged or unfinished gzip file: {error}.") from None
    return unpacked.getvalue()
