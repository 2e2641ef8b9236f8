"""Storing, reading, summarising and drawing results. Only this package knows the file's format.

A run fills a `store`. `combination` decides what may share a file, and `writer` makes the file, in
the format of `hdf5`. `Results` holds a `table` of experiments, to which `statistics` adds columns
by the arithmetic of `intervals`. `formatting` prints those, and `panels` and `charts` draw them.
"""

from fastwalk.results.outcome import Outcome
from fastwalk.results.results import Results, load, merge

__all__ = ["Outcome", "Results", "load", "merge"]
