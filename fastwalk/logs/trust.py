"""How far the fitted chain can be trusted, by a test on visits that it wasn't fitted to.

The visits are dealt into five folds. Each fold's lengths are predicted from its entry pages alone,
by three rules fitted to the other four: the overall mean, the chain's value, and the entry page's
own average, shrunk toward the overall mean as far as its entries are few.

A chain that passes this test may still be wrong, since a small log has little power to fail it.
So its intervals allow for sampling error and for the misfit that the entry pages show.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtri

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.comparison import Observed
from fastwalk.logs.report import several
from fastwalk.logs.visits import ENOUGH, Flows, Visits, ratio

FOLDS = 5
_CLEAR = 2  # standard errors
_SLIGHT = 0.05  # a share of the chain's R² that isn't worth a warning, however sure
_PROBES = 64  # past the dense limit; they give a standard error to within about 10%
_MISFIT_QUANTILE = 0.1  # Few pages measure the misfit, so it is taken at a 90% upper bound.
Z = 1.959964  # for 95% intervals

_ADVICE = {
    "observed": "Don't go by predicted length: the chain forecasts new visits clearly worse than "
    "each page's own average. That happens when the next click depends on more than the present "
    "page.",
    "predicted": "Predicted length is a fair guide: the chain forecasts new visits about as well "
    "as each page's own average, or better.",
    "neither": "The chain is unproven here: single visits vary so much that the entry page doesn't "
    "clearly help to forecast one. That has no bearing on which page is best on average.",
    "untested": "This ranking is untested: a clickstream has no visits to check it on. It assumes "
    "that the next click depends on the present page alone, which is often far from true.",
}


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """R² is the share of the overall mean's squared error that a rule removes."""

    visits: float
    chain_r2: float
    chain_se: float
    average_r2: float
    average_se: float
    difference_se: float  # of chain_r2 − average_r2, which are measured on the same visits

    @property
    def trust(self) -> str:
        """Which to go by: the "predicted" length, the "observed" one, or "neither"."""
        average_helps = self.average_r2 > _CLEAR * self.average_se
        behind = self.average_r2 - self.chain_r2
        if average_helps and behind > max(_CLEAR * self.difference_se, _SLIGHT * self.chain_r2):
            return "observed"
        return "predicted" if average_helps or self.chain_r2 > _CLEAR * self.chain_se else "neither"


def held_out(visits: Visits, smooth: float) -> HeldOut | None:
    """Score the three rules. None if there are too few visits, or all have the same length."""
    if visits.weight.sum() < ENOUGH or np.ptp(visits.total) == 0:
        return None
    weights, errors = [], []
    for held in _folds(visits.weight):
        fitted, tested = visits.weight - held, held > 0
        if not fitted.any():
            return None
        overall, flows = np.average(visits.total, weights=fitted), visits.flows(fitted)
        rules = [
            np.full(len(visits.labels), overall),
            np.where(flows.views > 0, analysis.values(flows.smoothed(smooth).graph), overall),
            _shrunk_average(visits, fitted, overall),
        ]
        weights.append(held[tested])
        errors.append((np.array(rules)[:, visits.entry[tested]] - visits.total[tested]) ** 2)
    weight = np.concatenate(weights)
    mean, chain, average = np.concatenate(errors, axis=1)

    def share(gain: Floats) -> tuple[float, float]:
        """A gain as a share of the mean's error, and the standard error of that ratio."""
        whole = weight @ mean
        part = weight @ gain / whole
        return float(part), float(np.sqrt(weight @ (gain - part * mean) ** 2) / whole)

    scores = *share(mean - chain), *share(mean - average), share(average - chain)[1]
    return HeldOut(float(visits.weight.sum()), *scores)


def _folds(weight: Floats) -> Iterator[Floats]:
    """Each fold's share of each visit's weight. A path taken n times is dealt out n times."""
    rng = np.random.default_rng(0)
    fraction, whole = np.modf(weight)
    left, owner = whole.astype(np.int64), rng.integers(FOLDS, size=len(weight))
    for fold in range(FOLDS):
        dealt = rng.binomial(left, 1 / (FOLDS - fold))
        left -= dealt
        yield dealt + fraction * (owner == fold)


def _shrunk_average(visits: Visits, weight: Floats, overall: float) -> Floats:
    """Bühlmann and Straub's credibility: shrink by the variance within pages over that between."""
    entries = visits.by_entry(weight)
    means = np.nan_to_num(ratio(visits.by_entry(weight * visits.total), entries))
    total, groups = entries.sum(), np.count_nonzero(entries)
    if groups < 2 or total <= groups:
        return np.full(len(means), overall)
    within = weight @ (visits.total - means[visits.entry]) ** 2 / (total - groups)
    excess = entries @ (means - overall) ** 2 - (groups - 1) * within
    between = max(excess / (total - entries @ entries / total), 0)
    credibility = np.nan_to_num(ratio(entries * between, entries * between + within))
    return overall + credibility * (means - overall)


def predicted_interval(graph: Graph, observed: Observed) -> tuple[Floats, Floats] | None:
    """The ends of each value's 95% interval, or None if under two pages can check the chain."""
    from scipy.optimize import brentq

    value = analysis.values(graph)
    checked = (observed.entries >= ENOUGH) & (value > 0)
    if checked.sum() < 2:
        return None
    miss, se = observed.mean[checked] / value[checked] - 1, observed.se[checked] / value[checked]
    # If the chain's relative errors have the deviation τ, Σ miss² / (se² + τ²) is chi-squared. It
    # lacks one degree of freedom, since a fitted chain always reproduces the overall mean.
    expected = chdtri(len(miss) - 1, 1 - _MISFIT_QUANTILE)

    def excess(tau: float) -> float:
        return float((miss**2 / (se**2 + tau**2)).sum() - expected)

    misfit = brentq(excess, 0, 2 * np.sqrt(miss @ miss / expected)) if excess(0) > 0 else 0
    margin = Z * np.hypot(predicted_se(graph, observed.visits), misfit * value)
    # A chain can fit most pages and be far out on one, so it never overrules a page's own visits.
    own_low, own_high = np.where(checked, observed.interval(), observed.mean)
    return np.fmin(np.maximum(value - margin, 0), own_low), np.fmax(value + margin, own_high)


def predicted_se(graph: Graph, visits: Visits) -> Floats:
    """The standard error of each page's value if the chain holds, by the delta method.

    Page i has n_i views, and each has a surprise l_ij + μ_j − μ_i. An error in page i's mean
    surprise reaches μ_v times the expected visits N_vi, so

        var μ_v = Σ_i N_vi² s_i,    s_i = (σ² + the sum of page i's squared surprises) / n_i².

    σ² stands for one more view, as far off as a whole visit is long. Without it, a page seen once
    would have no surprise and so no error.
    """
    value, weight = analysis.values(graph), np.repeat(visits.weight, np.diff(visits.start))
    surprise = visits.length + np.append(value, 0)[visits.following] - value[visits.page]
    views, squares = (np.bincount(visits.page, weight * each) for each in (1, surprise**2))
    spread = np.sqrt(np.average(value, weights=views) ** 2 + squares) / views
    if graph.nodes <= analysis.DENSE_LIMIT:
        reach = analysis.expected_visits(graph)
        return np.asarray(np.sqrt(np.einsum("vi,vi,i->v", reach, reach, spread**2)))
    # With random signs on the pages' errors, a solution's mean square is the same sum.
    rng = np.random.default_rng(0)
    signs = (rng.choice([-1, 1], graph.nodes) for _ in range(_PROBES))
    return np.sqrt(sum(analysis.solve(graph, spread * each) ** 2 for each in signs) / _PROBES)


def assess(pages: pd.DataFrame, test: HeldOut | None, flows: Flows) -> tuple[str, list[str]]:
    """The word for how far the chain of a ranking's `pages` is trusted, and the evidence."""
    if not len(pages) or flows.views.max() < ENOUGH:
        most = f"the most viewed page has {several(flows.views.max(), 'view')}"
        return "too little data", [f"Too little data for the chain: {most}."]
    value = analysis.values(flows.graph)
    if np.ptp(value) <= 1e-9 * value.max() and (test is None or test.trust == "neither"):
        return "neither", [f"There is nothing to learn: every page has the value {value[0]:.4g}."]
    if "observed" not in pages:
        best = pages.loc[pages["predicted"].idxmax()]
        guess = f"The chain puts {best['page']!r} first, at {best['predicted']:,.2f} views."
        return "untested", [_ADVICE["untested"], guess]
    if test is None and flows.entries.sum() < ENOUGH:
        few = several(flows.entries.sum(), "visit")
        return "too little data", [f"Too little data to test the chain: only {few}."]
    if test is None:
        return "neither", ["There is nothing to learn: every visit has the same length."]
    scores = (
        f"On held-out visits the chain explains {test.chain_r2:.1%} of the variation in length "
        f"(± {_CLEAR * test.chain_se:.1%}), and each entry page's own average explains "
        f"{test.average_r2:.1%} (± {_CLEAR * test.average_se:.1%})."
    )
    sentences = [_ADVICE[test.trust], scores, _agreement(pages)]
    if thin := (pages["views"] < ENOUGH).sum():
        sentences.append(f"Treat the {several(thin, 'page')} with under {ENOUGH} views as guesses.")
    return test.trust, sentences


def _agreement(pages: pd.DataFrame) -> str:
    """How well predicted and observed lengths agree, where a page has enough entries."""
    known = pages[(pages["entries"] >= ENOUGH) & (pages["observed"] > 0)]
    if not len(known):
        return f"No listed page has {ENOUGH} entries, so none can be checked on its own."
    miss = (known["predicted"] / known["observed"] - 1).abs().mean()
    correlation = known[["predicted", "observed"]].corr("spearman", min_periods=3).iloc[0, 1]
    ranks = "" if np.isnan(correlation) else f", with a rank correlation of {correlation:.2f}"
    return (
        f"For the {several(len(known), 'page')} with {ENOUGH} or more entries, predicted length "
        f"is off from observed by {miss:.0%} on average{ranks}."
    )
