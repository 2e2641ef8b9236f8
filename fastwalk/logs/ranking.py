"""Entry pages, ranked by what their visitors earn, with a verdict on which to choose."""

import dataclasses
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.files import FilePath
from fastwalk.graphs import analysis
from fastwalk.logs.comparison import (
    Comparison,
    cautions,
    compare,
    lift,
    named_pages,
    observed_interval,
    percent,
    verdict,
    what_would_overturn,
)
from fastwalk.logs.fitting import check_smooth, smoothed
from fastwalk.logs.flows import Flows
from fastwalk.logs.options import names, seconds
from fastwalk.logs.reading import read_any
from fastwalk.logs.report import figure, several
from fastwalk.logs.trust import HeldOut, assess, held_out, predicted_interval
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.plots import rankings
from fastwalk.plots.style import shortened

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SORTS = ("shrunk", "predicted", "observed")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What `rank` found.

    best: the page to choose, or None if the log allows no choice.
    decisive: whether it beats every other candidate at 95%.
    overturn: for a decisive lead, a sentence on the visits that would undo it.
    cautions: reasons to doubt its lead, a sentence or two each.
    average: what a visit to the whole site earns, or None if the log holds no visits.
    pages: a row for each page, in the order asked for: `page`; `predicted`, with a 95%
        interval from `low` to `high` where the chain is trusted; `observed`, with one from
        `observed_low` to `observed_high`; `views` and `entries`; and for candidates, `shrunk` and
        `chance_best`.
    trust: whether the chain forecasts well ("predicted"), worse than each page's own average
        ("observed"), or can't be judged ("neither", "untested" or "too little data").
    verdict: all that in plain words, the choice first.
    held_out: the test of the chain on held-out visits, or None if the log allows none.
    left_out: how many pages had too few views to be listed.
    report: what was read, reordered and dropped.
    """

    name: str
    unit: str
    pages: "pd.DataFrame"
    trust: str
    verdict: tuple[str, ...]
    held_out: HeldOut | None
    left_out: int
    report: tuple[str, ...]
    best: str | None = None
    decisive: bool = False
    cautions: list[str] = dataclasses.field(default_factory=list)
    average: float | None = None
    overturn: str | None = None
    _sort: str = "predicted"

    def __repr__(self) -> str:
        return "\n".join([*self.verdict, "", repr(self.pages)])

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the best candidates, with the choice and the site's average marked."""
        top, pages = specs.count(top, "top"), self.pages
        if not len(pages):
            raise FastwalkError("no page has enough views to be drawn. Lower --min-visits.")
        # The chain's forecasts are drawn only where they are asked for, or are all that there is.
        forecasts = self._sort == "predicted" or int(pages["shrunk"].count()) < 2
        pages = pages if forecasts else pages[pages["shrunk"].notna()]
        headline, detail = self._headings()
        unit, name = shortened(self.unit, 40), shortened(self.name, 40)
        choice = rankings.Choice(
            headline=headline,
            detail=detail,
            axis=f"{unit} a visit, by entry page, in {name}",
            best=self.best,
            average=self.average,
            overturn=self.overturn,
            cautions=self.cautions,
            spell_value=figure,
            spell_chance=percent,
        )
        return rankings.draw(pages, choice, top, forecasts, ax)

    def _headings(self) -> tuple[str, str]:
        """The picture's headline, and the line under it."""
        if self.best is None or self.average is None:
            detail = "These are the chain's forecasts, and only a guess."
            return "No page can be recommended", detail
        expected = self.pages["shrunk"].max()
        gain = f"{lift(expected, self.average)} the site's average"
        lead = "Its lead is decisive" if self.decisive else "Its lead isn't decisive"
        if self.pages["shrunk"].count() == 1:
            lead = "It is the only candidate"
        detail = f"Expect {figure(expected)} {shortened(self.unit, 20)} a visit. {lead}"
        detail += ", but see the caution below." if self.cautions and self.decisive else "."
        page = shortened(self.best, 36)
        return (f"Choose {page}: {gain}" if self.decisive else f"Best bet: {page}, {gain}"), detail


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
    least, smooth = specs.count(min_visits, "min_visits", least=0), check_smooth(smooth)
    if sort not in SORTS:
        raise unknown("sort", str(sort), SORTS)
    life = None if half_life is None else seconds(half_life, "--half-life")
    read = read_any(log, options)
    named = playable is not None or playable_file is not None
    visits, found, average = None, None, None
    if isinstance(read, Visits):
        pages: Ints = np.flatnonzero((read.entries >= least) & (read.entries > 0))
        if named:
            pages = named_pages(read, names(() if playable is None else playable), playable_file)
        counted, unit = read.flows, read._unit
        visits = read if life is None else _decayed(read, life)
        found = compare(visits, pages) if len(pages) else None
        average = float(np.average(visits.total, weights=visits.weight))
    elif sort == "observed" or named or life:
        raise FastwalkError(
            f"{read.name} is a clickstream, so it has no observed lengths to sort, to compare "
            "between playable pages or to weigh by age."
        )
    else:
        counted, unit = read, "views"

    chain = smoothed(counted if visits is None else visits.flows, smooth)
    table = _table(counted, chain, visits, found, least, sort)
    test = held_out(read, smooth) if isinstance(read, Visits) and len(table) else None
    trust, sentences = assess(table, test, counted, unit, has_visits=visits is not None)
    interval = predicted_interval(chain, visits) if visits and trust == "predicted" else None
    if interval:
        table["low"], table["high"] = (end[table.index] for end in interval)
    elif len(table):
        sentences.append("Predicted length has no interval, since this log doesn't vouch for one.")
    if left_out := len(counted.labels) - len(table):
        sentences.append(
            f"Left out {several(left_out, 'page')} of {len(counted.labels):,} with fewer than "
            f"{several(least, 'view')}. Lower --min-visits to list them."
        )

    best, decisive, doubts, choice = None, False, [], []
    if visits and not found:
        choice = [
            f"No page can be recommended: none has {several(least, 'entry')}. Lower --min-visits, "
            "or name the candidates with --playable."
        ]
    # Where every visit earns the same there is no choice, and `assess` has said so.
    elif found and (len(found.pages) == 1 or np.ptp(found.visits.total)):
        best, decisive = found.label(found.best), found.decisive
        doubts = cautions(found, found.best, decayed=life is not None)
        choice = verdict(found, average or 0, doubts)
    return Ranking(
        name=counted.name,
        unit=unit,
        pages=table.reset_index(drop=True),
        trust=trust,
        verdict=(*choice, *sentences),
        held_out=test,
        left_out=left_out,
        report=chain.report,
        best=best,
        decisive=decisive,
        cautions=doubts,
        average=average,
        overturn=what_would_overturn(found) if found and decisive else None,
        _sort=sort,
    )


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


def _table(
    counted: Flows,
    chain: Flows,
    visits: Visits | None,
    found: Comparison | None,
    least: int,
    sort: str,
) -> "pd.DataFrame":
    """The pages to list, in order and indexed by their numbers, with `low` and `high` left empty.

    `counted` has the log's own counts, where `chain` and `visits` may be smoothed or decayed.
    """
    import pandas as pd

    value = analysis.values(chain.graph)
    observed, observed_low, observed_high, shrunk, chance = np.full((5, len(value)), np.nan)
    if found:
        shrunk[found.pages], chance[found.pages] = found.shrunk, found.chance
    if visits:
        observed = visits.entry_means
        observed_low, observed_high = observed_interval(visits)
    count = np.int64 if (counted.count % 1 == 0).all() and counted.views.max() < 2**62 else float
    table = pd.DataFrame(
        {
            "page": pd.Series(counted.labels, dtype=str),
            "predicted": value,
            "low": np.nan,
            "high": np.nan,
            "observed": observed,
            "observed_low": observed_low,
            "observed_high": observed_high,
            "views": counted.views.astype(count),
            "entries": counted.entries.astype(count),
            "shrunk": shrunk,
            "chance_best": chance,
        }
    )
    keys: dict[str, tuple[Any, ...]] = {
        "shrunk": (-shrunk,),
        "predicted": (),
        "observed": (-observed, counted.entries < least),
    }
    order = np.lexsort((-value, *keys[sort]))
    listed = (counted.views >= least) | ~np.isnan(shrunk)
    return table.iloc[order[listed[order]]].copy()
