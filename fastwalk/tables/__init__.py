"""The one place that turns a user's file into text or a table, however it was saved.

`decoding` gives a file's text, and `opening.load` a `Table` or, where the header is yet to be
found, a `TextFile`. `numbers`, `times` and `labels` parse a table's columns.

Polars is slow to load, so the modules that need it are imported where they are used.
"""

from fastwalk.tables.decoding import read_text
from fastwalk.tables.plain import read_labels, read_numbers

__all__ = ["read_labels", "read_numbers", "read_text"]
