"""Storing, reading, summarising and drawing results. Only this package knows the file's layout."""

from fastwalk.results.outcome import Outcome
from fastwalk.results.results import Results, load

__all__ = ["Outcome", "Results", "load"]
