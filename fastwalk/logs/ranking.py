"""Entry pages, ranked by what their visitors earn, with a verdict on which to choose."""

import dataclasses
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.files import FilePath
from fastwalk.graphs import analysis
from fastwalk.logs.comparison import Comparison, Observed
from fastwalk.logs.options import names, seconds
from fastwalk.logs.reading import read_any
from fastwalk.logs.report import figure, percent, several
from fastwalk.logs.trust import assess, held_out, predicted_interval
from fastwalk.logs.visits import ENOUGH, Flows, Visits
from fastwalk.plots import rankings
from fastwalk.tables import read_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = [
    *("page", "predicted", "low", "high", "observed", "observed_low", "observed_high"),
    *("views", "entries", "shrunk", "chance_best"),
]
_SORTS = {
    "shrunk": ["shrunk", "predicted"],
    "predicted": ["predicted"],
    "observed": ["has_enough_entries", "observed", "predicted"],
}


class Ranking:
    """What `rank` found.

    pages: a row for each page, in the order asked for: `page`; `predicted`, with a 95%
        interval from `low` to `high` where the chain is trusted; `observed`, with one from
        `observed_low` to `observed_high`; `views` and `entries`; and for candidates, `shrunk` and
        `chance_best`.
    trust: whether the chain forecasts well ("predicted"), worse than each page's own average
        ("observed"), or can't be judged ("neither", "untested" or "too little data").
    verdict: all this in plain words, the choice first.
    held_out: the test of the chain on held-out visits, or None if the log allows none.
    left_out: how many pages had too few views to be listed.
    report: what was read, reordered and dropped.
    best: the page to choose, or None if the log allows no choice.
    decisive: whether it beats every other candidate at 95%.
    cautions: reasons to doubt its lead, a sentence or two each.
    average: what a visit to the whole site earns, or None if the log holds no visits.
    overturn: for a decisive lead, a sentence on the visits that would undo it.
    """

    def __init__(
        self,
        log: Visits | Flows,
        candidates: Ints,
        least: int,
        smooth: float,
        life: float,
        sort: str,
    ) -> None:
        """Rank the candidates and the pages with `least` views. A half-`life` of 0 is none."""
        self.name, self.unit, self._sort = log.name, "views", sort
        self.best: str | None = None
        self.overturn: str | None = None
        self.cautions: list[str] = []
        self.decisive, self.average, self.held_out = False, None, None
        self._choice: list[str] = []  # the start of the verdict, which chooses or says why not

        chain = counted = log.flows() if isinstance(log, Visits) else log
        table = pd.DataFrame({"views": counted.views, "entries": counted.entries})
        if (table % 1 == 0).all(axis=None) and counted.views.max() < 2**62:
            table = table.astype(np.int64)
        table["page"] = pd.Series(log.labels, dtype=str)
        listed = (counted.views >= least) | table.index.isin(candidates)
        if isinstance(log, Visits):
            visits = _decayed(log, life) if life else log
            chain, observed = visits.flows() if life else counted, Observed(visits, visits.weight)
            table["observed"] = observed.mean
            table["observed_low"], table["observed_high"] = observed.interval()
            self.unit, self.average = log._unit, float(np.average(log.total, weights=visits.weight))
            self.held_out = held_out(log, smooth) if listed.any() else None
            if len(candidates):
                found = Comparison(visits, candidates)
                table.loc[candidates, ["shrunk", "chance_best"]] = np.c_[found.shrunk, found.chance]
                self._choose(found, self.average, decayed=life > 0)
            else:
                self._choice = [
                    f"No page can be recommended: none has {several(least, 'entry')}. "
                    "Lower --min-visits, or name the candidates with --playable."
                ]

        chain = chain.smoothed(smooth)
        table["predicted"] = analysis.values(chain.graph)
        self.trust, remarks = assess(table[listed], self.held_out, counted)
        if self.trust == "predicted" and (ends := predicted_interval(chain.graph, observed)):
            table["low"], table["high"] = ends
        elif listed.any():
            remarks.append("Predicted length has no interval, as this log doesn't vouch for one.")
        self.left_out, self.report = int((~listed).sum()), chain.report
        if self.left_out:
            remarks.append(
                f"Left out {several(self.left_out, 'page')} of {len(listed):,} with fewer than "
                f"{several(least, 'view')}. Lower --min-visits to list them."
            )
        self.verdict, self._choice = (*self._choice, *remarks), self._choice or remarks[:1]
        table = table.reindex(columns=_COLUMNS).assign(has_enough_entries=table["entries"] >= least)
        table = table[listed].sort_values(_SORTS[sort], ascending=False, kind="stable")
        self.pages: pd.DataFrame = table[_COLUMNS].reset_index(drop=True)

    def _choose(self, found: Comparison, average: float, decayed: bool) -> None:
        # Where every visit earns the same there is no choice, and `assess` says so.
        if len(found.pages) == 1 or np.ptp(found.visits.total):
            self.best, self.decisive = found.labels[found.best], found.decisive
            self.cautions = found.cautions(found.best, decayed=decayed)
            self.overturn = found.overturn() if found.decisive else None
            self._choice = found.verdict(average, self.cautions)

    def __repr__(self) -> str:
        return "\n".join([*self.verdict, "", repr(self.pages)])

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the best candidates, with the choice and the site's average marked."""
        top, pages = min(specs.count(top, "top"), rankings.MOST_PAGES), self.pages
        if not len(pages):
            raise FastwalkError("no page has enough views to be drawn. Lower --min-visits.")
        # The chain's forecasts are drawn only where they are asked for, or are all that there is.
        if self._sort != "predicted" and pages["shrunk"].count() > 1:
            pages = pages.dropna(subset="shrunk").drop(columns="predicted")
        shown = pages[(np.arange(len(pages)) < top) | (pages["page"] == self.best)]
        more = [f"Not shown: {len(pages) - len(shown):,} more."] if len(shown) < len(pages) else []
        beside = [
            "" if np.isnan(chance) else f"{figure(shrunk)}, {percent(chance)} to be best"
            for shrunk, chance in zip(shown["shrunk"], shown["chance_best"], strict=True)
        ]
        shown = shown.assign(chosen=shown["page"] == self.best, beside=beside)
        axis = f"{self.unit} a visit, by entry page, in {self.name}"
        return rankings.draw(shown, self.average, [*self._choice, *more], axis, ax)


def rank(
    log: Any,
    *,
    min_visits: int = ENOUGH,
    smooth: float = 0,
    sort: str = "shrunk",
    playable: str | Iterable[str] | None = None,
    playable_file: FilePath | None = None,
    half_life: str | timedelta | None = None,
    **options: Any,
) -> Ranking:
    """Say which of a log's pages to choose as an entry, and how sure that is.

    `log` is a file, a DataFrame or `Visits`, and `options` are those of `read_log`.

    min_visits: the entries that make a page a candidate, and the views that get it listed.
    smooth: as for `fit`.
    sort: "shrunk" puts the candidates first; "predicted" and "observed" go by those columns.
    playable, playable_file: the candidates, if not all the pages with enough entries.
    half_life: the age, such as "7d", at which a visit counts as half of one.
    """
    least = specs.count(min_visits, "min_visits", least=0)
    if sort not in _SORTS:
        raise unknown("sort", str(sort), _SORTS)
    life = 0 if half_life is None else seconds(half_life, "--half-life")
    read, named = read_any(log, options), playable is not None or playable_file is not None
    candidates = np.zeros(0, int)
    if isinstance(read, Visits):
        enough = np.flatnonzero((read.entries >= least) & (read.entries > 0))
        candidates = named_pages(read, playable, playable_file) if named else enough
    elif sort == "observed" or named or life:
        raise FastwalkError(
            f"{read.name} is a clickstream, so it has no observed lengths to sort, to compare "
            "between playable pages or to weigh by age."
        )
    return Ranking(read, candidates, least, smooth, life, sort)


def named_pages(visits: Visits, named: str | Iterable[str] | None, file: FilePath | None) -> Ints:
    """The pages that a user chose. A file's list may hold some at which no visit began."""
    typed = [visits.graph.index(label) for label in names(() if named is None else named)]
    pages = typed + [visits.graph.index(label) for label in (read_labels(file) if file else [])]
    idle = [page for page in pages if not visits.entries[page]]
    if idle and idle[0] in typed:
        raise FastwalkError(f"no visit began at {visits.labels[idle[0]]!r}, so it can't be played.")
    if len(idle) == len(pages):
        raise FastwalkError(f"no visit of {visits.name} began at any of the playable pages.")
    if idle:
        example = f"that no visit entered by, such as {visits.labels[idle[0]]!r}"
        warn(f"{file}: left out {several(len(idle), 'page')} {example}.")
    return np.setdiff1d(pages, np.array(idle, int))


def _decayed(visits: Visits, half_life: float) -> Visits:
    """The same visits, each counting for less the longer before the last one it began."""
    if visits._began is None or not np.isfinite(visits._began).all():
        raise FastwalkError(
            f"--half-life needs the time of every visit of {visits.name}. Name its column with "
            "--time COLUMN and, if it holds small numbers, their unit with --time-unit."
        )
    halvings = np.minimum((visits._began.max() - visits._began) / half_life, 40)  # no weight is 0
    weight = visits.weight * 0.5**halvings
    note = f"Weighed by their age, the visits count as {weight.sum():,.0f}."
    return dataclasses.replace(visits, weight=weight, report=(*visits.report, note))
