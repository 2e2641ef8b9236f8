"""From a file or a DataFrame to a table, or to lines of text in which to look for one."""

import io
import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from fastwalk.errors import FastwalkError, warn
from fastwalk.files import note_input
from fastwalk.tables.decoding import decode, read_bytes
from fastwalk.tables.table import Table, lazy_table, read_errors
from fastwalk.tables.textfile import TextFile

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(r"""(?is)\s*(\[\s*\[[\s\d"'.]|<(\?xml|!doctype|html)(?!.{,2000}<graphml))""")


def load(source: Any, separator: str | None = None) -> Table | TextFile:
    """Parquet, JSON and DataFrames name their columns. Text and workbooks leave that to find."""
    if not isinstance(source, str | os.PathLike):
        return _frame_table(source)
    name, path = str(source), Path(source)
    if _is_parquet(path):
        note_input(path)
        return lazy_table(name, pl.scan_parquet(path.resolve(), glob=False))
    text = _text(read_bytes(source), name)
    if text.startswith("```"):  # pasted with its Markdown fence
        text = re.sub(r"(?m)^```.*", "", text)
    if not text or text.isspace():
        raise FastwalkError(f"{name} is empty.")
    if _MARKUP.match(text):
        raise FastwalkError(f"{name} is JSON, XML or HTML, with no table. Save it as CSV.")
    if not (json := re.match(r'\s*(\[\s*)?\{\s*"', text)):
        return TextFile(name, text.encode(), separator)
    with read_errors(name):
        read = pl.read_json if json[1] else pl.read_ndjson
        frame = read(text.encode(), infer_schema_length=None)
        while nested := [column.name for column in frame if column.dtype == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
    return lazy_table(name, frame.lazy())


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() == ".parquet"


def _text(data: bytes, name: str) -> str:
    if not data.startswith(_WORKBOOK):
        return decode(data, name)
    import pandas as pd

    with read_errors(f"{name} as a workbook", Exception):  # its reader has many kinds of error
        book = pd.read_excel(
            io.BytesIO(data), None, engine="calamine", header=None, dtype=str, na_filter=False
        )
    filled = [title for title, sheet in book.items() if not sheet.empty]
    if len(filled) > 1:
        warn(f"{name}: read only the sheet {filled[0]!r}. To read another, move it to the front.")
    return book[filled[0]].to_csv(sep="\t", header=False, index=False) if filled else ""


def _frame_table(frame: Any) -> Table:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return lazy_table("DataFrame", frame.lazy())
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise FastwalkError(
            f"a log is a file's path, or a pandas or Polars DataFrame, not {type(frame).__name__}."
        )
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return Table(
        "DataFrame",
        tuple(map(str, frame.columns)),
        lambda wanted, stop: pl.LazyFrame({str(n): _series(frame.iloc[:stop, n]) for n in wanted}),
    )


def _series(column: Any) -> pl.Series:
    """A column from pandas. Polars' own conversion needs pyarrow, which users may not have."""
    if column.dtype.kind in "mM":
        column = column.dt.tz_convert(None) if hasattr(column.dtype, "tz") else column
        return pl.Series(column.dt.as_unit("us").to_numpy())
    if column.dtype.kind == "f" or (column.dtype.kind in "iub" and not column.hasnans):
        return pl.Series(column.to_numpy())
    cells = column.to_numpy(object, na_value=None)
    if any(isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) for cell in cells[:100]):
        lists: list[Any] = [cell if getattr(cell, "__len__", None) else [] for cell in cells]
        return pl.Series([[str(page) for page in row if page is not None] for row in lists])
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
