"""A log once it is read: its `Visits`, and the `Flows` along links that a Markov chain keeps."""

import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.logs.report import several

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
    _unit: str = "views"  # of the lengths
    _averaged: bool = False  # The lengths of a visit that occurred several times are their means.

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        page, pages = np.asarray(self.page), len(self.labels)
        if page.dtype.kind not in "iu" or ((page < 0) | (page >= pages)).any():
            raise FastwalkError(f"{self.name}: each page must be an index into the labels.")
        types = {"start": np.int64, "page": np.int32, "length": np.float64, "weight": np.float64}
        for field, dtype in types.items():
            array: Any = np.ascontiguousarray(getattr(self, field), dtype).view()
            array.flags.writeable = False
            object.__setattr__(self, field, array)
        start, length, weight = self.start, self.length, self.weight
        rules = {
            "there must be a visit": weight.ndim == 1 and weight.size > 0,
            "a view has one length": page.ndim == 1 and length.shape == page.shape,
            "start must rise from 0 to the number of views, with a step for each visit": (
                start.shape == (len(weight) + 1,)
                and (start[0], start[-1]) == (0, len(page))
                and (np.diff(start) > 0).all()
            ),
            "each page must have a view": np.bincount(self.page.ravel(), minlength=pages).all(),
            "labels must differ": len(set(self.labels)) == pages,
            "lengths must be finite and not negative": ((length >= 0) & (length < np.inf)).all(),
            "weights must be finite and above 0": ((weight > 0) & (weight < np.inf)).all(),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise FastwalkError(f"{self.name}: {broken[0]}.")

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

    @property
    def following(self) -> Ints:
        """The page after each view. After a visit's last, it is the exit, `len(labels)`."""
        following = np.roll(self.page, -1)
        following[self.start[1:] - 1] = len(self.labels)
        return following

    def by_entry(self, amounts: Floats) -> Floats:
        """For each page, the sum of the amounts of the visits that began there."""
        return sum_by(self.entry, amounts, len(self.labels))

    @functools.cached_property
    def entries(self) -> Floats:
        """How many visits began at each page."""
        return self.by_entry(self.weight)

    @functools.cached_property
    def entry_means(self) -> Floats:
        """The mean length of the visits that began at each page, and NaN where none did."""
        return ratio(self.by_entry(self.weight * self.total), self.entries)

    @functools.cached_property
    def playable(self) -> tuple[str, ...]:
        """The pages that a replay plays unless it is told which."""
        enough = (self.entries >= self.min_entries) & (self.entries > 0)
        return tuple(itertools.compress(self.labels, enough))

    def flows(self, weight: Floats | None = None) -> "Flows":
        """How often each link was taken, if each visit counts with its own `weight` or this."""
        count = np.repeat(self.weight if weight is None else weight, np.diff(self.start))
        links = self.page, self.following, count, self.length
        return Flows(self.labels, *links, self.entries, self.name, self.report).tallied()

    @functools.cached_property
    def graph(self) -> Graph:
        """The plain fitted chain, with the same labels in the same order."""
        return self.flows().graph

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.labels, len(self.weight)]).encode())
        for array in (self.start, self.page, self.length, self.weight):
            digest.update(array.data)
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Flows:
    """A row for each link that was taken. A target of `len(labels)` is the exit."""

    labels: Sequence[str]
    source: Ints
    target: Ints
    count: Floats
    length: Floats  # the mean of what the link's views earned
    entries: Floats  # [pages]
    name: str
    report: tuple[str, ...]

    @functools.cached_property
    def views(self) -> Floats:
        return sum_by(self.source, self.count, len(self.labels))

    @functools.cached_property
    def graph(self) -> Graph:
        """The chain of plain frequencies. Values are linear in lengths, so means lose nothing."""
        probability = self.count / self.views[self.source]
        return Graph.from_edges(
            self.source, self.target, probability, self.length, labels=self.labels, name=self.name
        )

    def tallied(self) -> "Flows":
        """The flows with the rows of each link added up, and without links that nobody took."""
        import pandas as pd

        width = len(self.labels) + 1
        link, keys = pd.factorize(self.source.astype(np.int64) * width + self.target)
        count, earned = sum_by(link, self.count), sum_by(link, self.count * self.length)
        taken = count > 0
        source, target = np.divmod(keys[taken], width)
        length = earned[taken] / count[taken]
        return replace(self, source=source, target=target, count=count[taken], length=length)

    def grouped(self, least: int) -> "Flows":
        """The flows with the pages of under `least` views merged into one, `(other)`."""
        rare = self.views < least
        if not rare.any():
            return self
        if rare.all():
            raise FastwalkError(
                f"no page of {self.name} has {several(least, 'view')}: the most is "
                f"{self.views.max():,.0f}. Lower --min-visits."
            )
        labels, other = list(itertools.compress(self.labels, ~rare)), "(other)"
        while other in labels:
            other = f"({other})"
        number = np.append(np.where(rare, len(labels), np.cumsum(~rare) - 1), len(labels) + 1)
        note = f"Grouped {several(rare.sum(), 'page')} with under {least:,} views as {other!r}."
        links = number[self.source], number[self.target], self.count, self.length
        entries = sum_by(number[:-1], self.entries)
        return Flows((*labels, other), *links, entries, self.name, (*self.report, note)).tallied()

    def smoothed(self, views: float) -> "Flows":
        """Pull each page's chance of exiting toward the site's, by adding `views` average views.

        Those that don't exit follow the page's own links, so the chain stays as sparse as the log.
        A page with no links gets one to itself.
        """
        if not 0 <= (views := specs.number(views, "smooth")) <= 1e15:
            raise FastwalkError(f"smooth must be a number of views, from 0 up, not {views:g}.")
        if not views:
            return self
        pages = len(self.labels)
        exits, earned = self.target == pages, self.count * self.length
        leave = self.count[exits].sum() / self.count.sum()
        onward = sum_by(self.source, self.count * ~exits, pages)
        ends = np.flatnonzero(onward == 0)
        # Rows to add: a share on each link, a loop on each page with none, an exit on each page.
        source = np.concatenate([self.source[~exits], ends, np.arange(pages)])
        target = np.concatenate([self.target[~exits], ends, np.full(pages, pages)])
        share = np.append(self.count[~exits] / onward[self.source[~exits]], np.ones(len(ends)))
        count = views * np.append((1 - leave) * share, np.full(pages, leave))
        staying, leaving = (earned[x].sum() / (self.count[x].sum() or 1) for x in (~exits, exits))
        note = f"Smoothed each page with {several(views, 'view')}, of which {leave:.1%} exit."
        return replace(
            self,
            source=np.append(self.source, source),
            target=np.append(self.target, target),
            count=np.append(self.count, count),
            length=np.append(self.length, np.where(target == pages, leaving, staying)),
            report=(*self.report, note),
        ).tallied()


def sum_by(group: Ints, amounts: Floats, groups: int = 0) -> Floats:
    """The sum of the amounts in each group, for at least so many `groups`."""
    return np.asarray(np.bincount(group, amounts, groups), np.float64)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and NaN where `bottom` isn't above 0."""
    quotient: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
    return quotient
