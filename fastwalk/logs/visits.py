"""Recorded visits, each a sequence of page views."""

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.logs.flows import Flows, ratio, sum_by, tally

if TYPE_CHECKING:
    from fastwalk.graphs.graph import Graph

ENOUGH = 30  # samples below which a mean says little


@dataclass(frozen=True, eq=False, repr=False)
class Visits:
    """The visits of a log, checked once. `fastwalk.read_log` makes them."""

    labels: Sequence[str]  # the pages
    start: Ints  # the views of visit i are start[i]:start[i + 1]
    page: Ints  # [views]
    length: Floats  # [views] what the view earns: the length of the edge that leaves it
    weight: Floats  # [visits] how many times the visit occurred
    name: str = "log"
    report: tuple[str, ...] = ()  # what was read, reordered and dropped, a sentence each
    min_entries: int = ENOUGH  # the entries that make a page playable in a replay
    _began: Floats | None = None  # [visits] in seconds, where the log says when
    _column: str | None = None  # the name of the column that the lengths came from, if any
    _averaged: bool = False  # The lengths of a visit that occurred several times are their means.

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        self._freeze("start", np.int64)
        self._freeze("length", np.float64)
        self._freeze("weight", np.float64)
        start, page, pages = self.start, np.asarray(self.page), len(self.labels)
        self._require(self.weight.ndim == 1 and self.weight.size > 0, "there must be a visit")
        self._require(page.ndim == 1 and self.length.shape == page.shape, "a view has one length")
        self._require(
            start.shape == (len(self.weight) + 1,)
            and (start[0], start[-1]) == (0, len(page))
            and (np.diff(start) > 0).all(),
            "start must rise from 0 to the number of views, with a step for each visit",
        )
        self._require(
            page.dtype.kind in "iu" and 0 <= page.min() <= page.max() < pages,
            "each page must be an index into the labels",
        )
        self._freeze("page", np.int32)
        self._require(len(set(self.labels)) == pages, "labels must differ")
        self._require(np.bincount(self.page, minlength=pages).all(), "each page must have a view")
        self._require(
            0 <= self.length.min() <= self.length.max() < np.inf,
            "lengths must be finite and not negative",
        )
        self._require(
            0 < self.weight.min() <= self.weight.max() < np.inf,
            "weights must be finite and above 0",
        )

    @property
    def _unit(self) -> str:
        """Of the lengths."""
        return self._column or ("views" if (self.length == 1).all() else "seconds")

    def _freeze(self, field: str, dtype: type) -> None:
        array: Any = np.ascontiguousarray(getattr(self, field), dtype).view()
        array.flags.writeable = False
        object.__setattr__(self, field, array)

    def _require(self, holds: object, rule: str) -> None:
        if not holds:
            raise FastwalkError(f"{self.name}: {rule}.")

    def __repr__(self) -> str:
        return f"<Visits {self.name}: {self.weight.sum():,.0f} visits, {len(self.labels):,} pages>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Visits, tuple(getattr(self, field.name) for field in fields(self))

    @functools.cached_property
    def entry(self) -> Ints:
        """The first page of each visit."""
        return self.page[self.start[:-1]]

    @functools.cached_property
    def total(self) -> Floats:
        """The length of each visit."""
        return np.add.reduceat(self.length, self.start[:-1])

    @functools.cached_property
    def entries(self) -> Floats:
        """How many visits began at each page."""
        return sum_by(self.entry, self.weight, len(self.labels))

    @functools.cached_property
    def entry_means(self) -> Floats:
        """The mean length of the visits that began at each page, and NaN where none did."""
        return ratio(sum_by(self.entry, self.weight * self.total, len(self.labels)), self.entries)

    @functools.cached_property
    def playable(self) -> tuple[str, ...]:
        """The pages that a replay plays unless it is told which."""
        enough = (self.entries >= self.min_entries) & (self.entries > 0)
        return tuple(self.labels[page] for page in np.flatnonzero(enough).tolist())

    @functools.cached_property
    def flows(self) -> Flows:
        following = np.roll(self.page, -1)
        following[self.start[1:] - 1] = len(self.labels)
        return tally(
            self.page,
            following,
            np.repeat(self.weight, np.diff(self.start)),
            self.length,
            labels=self.labels,
            entries=self.entries,
            name=self.name,
            report=self.report,
        )

    @property
    def graph(self) -> "Graph":
        """The plain fitted chain, with the same labels in the same order."""
        return self.flows.graph

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.labels, len(self.weight)]).encode())
        for array in (self.start, self.page, self.length, self.weight):
            digest.update(array.data)
        return digest.hexdigest()
