"""What a single cell looks like. These judge a file's form; whole columns go through Polars."""

import re
import unicodedata


def key(name: str) -> str:
    """A column's name without its case, spaces and punctuation: `Session ID` is `session_id`."""
    return re.sub(r"[\W_]+", "", _plain(name).casefold())


def is_number(cell: str) -> bool:
    number = r"[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s?%?|\d+/\d+"
    return re.fullmatch(number, _plain(cell)) is not None


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell)


def is_integer(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]+", cell) is not None


def is_date(cell: str) -> bool:
    return re.match(r"\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d{2,4}\b(?![./])", cell) is not None


def is_clock(cell: str) -> bool:
    return re.fullmatch(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([aApP][mM])?", cell) is not None
