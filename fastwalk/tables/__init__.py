"""The one place that turns a user's file into text or a table, however it was saved."""

from fastwalk.tables.text import read_text

__all__ = ["read_text"]
