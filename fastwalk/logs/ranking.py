"""Entry pages, ranked by how long the fitted chain keeps their visitors."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs import analysis
from fastwalk.logs import verdict
from fastwalk.logs.estimates import Z, observed_se, predicted_se
from fastwalk.logs.fitting import check_smooth, smoothed
from fastwalk.logs.holdout import HeldOut, held_out
from fastwalk.logs.reading import read_any
from fastwalk.logs.report import several
from fastwalk.logs.visits import ENOUGH, Visits

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SORTS = ("predicted", "observed")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What `rank` found.

    pages: a row for each page, best first: `page`; `predicted`, with its 95% interval from `low`
        to `high`; `observed`, with `observed_low` and `observed_high`; `views` and `entries`.
    trust: which to go by: "predicted", "observed", "neither", "untested" or "too little data".
    verdict: that in plain words, a sentence each.
    held_out: the test on held-out visits, or None if the log allows none.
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

    def __repr__(self) -> str:
        return "\n".join([repr(self.pages), "", *self.verdict])

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the best pages' predicted and observed lengths, with their intervals."""
        from fastwalk.logs.picture import draw

        return draw(self.pages, specs.count(top, "top"), self.name, self.unit, self.trust, ax)


def rank(
    log: Any,
    *,
    min_visits: int = ENOUGH,
    smooth: float = 0,
    sort: str = "predicted",
    **options: Any,
) -> Ranking:
    """Rank a log's pages as entries, and test how far that can be trusted.

    `log` is a file, a DataFrame or `Visits`, and `options` are those of `read_log`.

    min_visits: pages with fewer views stay in the chain, but aren't listed.
    smooth: as for `fit`.
    sort: "predicted", or "observed", which puts pages with under `min_visits` entries last.
    """
    import pandas as pd

    least, smooth = specs.count(min_visits, "min_visits", least=0), check_smooth(smooth)
    if sort not in SORTS:
        raise unknown("sort", str(sort), SORTS)
    read = read_any(log, options)
    visits, flows = (read, read.flows) if isinstance(read, Visits) else (None, read)
    if visits is None and sort == "observed":
        raise FastwalkError(
            f"{flows.name} is a clickstream, so it has no observed lengths to sort."
        )
    chain = smoothed(flows, smooth)
    value = analysis.values(chain.graph)
    listed = np.flatnonzero(flows.views >= least)

    blank = np.full(len(value), np.nan)
    margin = Z * predicted_se(chain) if len(listed) else blank
    observed = blank if visits is None else visits.entry_means
    observed_margin = blank if visits is None else _student(flows.entries) * observed_se(visits)
    listed = listed[np.argsort(-value[listed], kind="stable")]
    if sort == "observed":
        listed = listed[np.lexsort((-observed[listed], flows.entries[listed] < least))]
    whole = (flows.count % 1 == 0).all() and flows.views.max() < 2**62
    columns = {
        "predicted": value,
        "low": np.maximum(value - margin, 0),
        "high": value + margin,
        "observed": observed,
        "observed_low": np.maximum(observed - observed_margin, 0),
        "observed_high": observed + observed_margin,
        "views": flows.views.astype(np.int64 if whole else float),
        "entries": flows.entries.astype(np.int64 if whole else float),
    }
    pages = pd.DataFrame(
        {
            "page": pd.Series([flows.labels[page] for page in listed.tolist()], dtype=str),
            **{name: column[listed] for name, column in columns.items()},
        }
    )

    unit = "views" if (flows.length == 1).all() else "seconds"
    test = None if visits is None or not len(listed) else held_out(visits, smooth)
    trust, sentences = verdict.judge(pages, test, flows, unit, has_visits=visits is not None)
    if left_out := len(value) - len(listed):
        sentences.append(
            f"Left out {several(left_out, 'page')} of {len(value):,} with fewer than "
            f"{several(least, 'view')}. Lower --min-visits to list them."
        )
    return Ranking(flows.name, unit, pages, trust, tuple(sentences), test, left_out, chain.report)


def _student(samples: Any) -> Any:
    from scipy.special import stdtrit

    return stdtrit(samples - 1, 0.975)
