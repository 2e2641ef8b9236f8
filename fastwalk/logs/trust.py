"""How far the fitted chain can be trusted, by a test on visits that it wasn't fitted to.

The visits are dealt into five folds. Each fold's lengths are predicted from its entry pages alone,
by three rules fitted to the other four: the overall mean, the chain's value, and the entry page's
own average, shrunk toward the overall mean as far as its entries are few.

A chain that passes this test may still be wrong, since a small log has little power to fail it.
So its intervals allow for sampling error and for the misfit that the entry pages show.
"""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtri

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.logs.comparison import observed_interval, observed_se
from fastwalk.logs.fitting import smoothed
from fastwalk.logs.flows import Flows, ratio, sum_by
from fastwalk.logs.report import several
from fastwalk.logs.visits import ENOUGH, Visits

if TYPE_CHECKING:
    import pandas as pd


FOLDS = 5
_CLEAR = 2  # standard errors
_SLIGHT = 0.05  # a share of the chain's R² that isn't worth a warning, however sure
_PROBES = 64  # past the dense limit; they give a standard error to within about 10%
_MISFIT_QUANTILE = 0.1  # Few pages measure the misfit, so it is taken at a 90% upper bound.
Z = 1.959964  # for 95% intervals


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """R² is the share of the overall mean's squared error that a rule removes."""

    visits: float
    chain_r2: float
    chain_se: float
    average_r2: float
    average_se: float
    difference_se: float  # of chain_r2 − average_r2, which are measured on the same visits


def held_out(visits: Visits, smooth: float = 0) -> HeldOut | None:
    """Score the three rules. None if there are too few visits, or all have the same length."""
    if visits.weight.sum() < ENOUGH or np.ptp(visits.total) == 0:
        return None
    weights, errors = [], []
    for held in _folds(visits.weight):
        fitted, tested = visits.weight - held, held > 0
        if not fitted.any():
            return None
        overall = np.average(visits.total, weights=fitted)
        rules = [
            np.full(len(visits.labels), overall),
            _chain(visits, fitted, overall, smooth),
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

    return HeldOut(
        float(visits.weight.sum()),
        *share(mean - chain),
        *share(mean - average),
        share(average - chain)[1],
    )


def _folds(weight: Floats) -> Iterator[Floats]:
    """Each fold's share of each visit's weight. A path taken n times is dealt out n times."""
    rng = np.random.default_rng(0)
    fraction, whole = np.modf(weight)
    left, owner = whole.astype(np.int64), rng.integers(FOLDS, size=len(weight))
    for fold in range(FOLDS):
        dealt = rng.binomial(left, 1 / (FOLDS - fold))
        left -= dealt
        yield dealt + fraction * (owner == fold)


def _chain(visits: Visits, weight: Floats, unseen: float, smooth: float) -> Floats:
    """Each page's value on the chain of the visits so weighted, or `unseen` if it is in none."""
    sizes, kept = np.diff(visits.start), weight > 0
    views = np.repeat(kept, sizes)
    seen = np.bincount(visits.page[views], minlength=len(visits.labels)) > 0
    part = Visits(
        [visits.labels[page] for page in np.flatnonzero(seen).tolist()],
        np.append(0, np.cumsum(sizes[kept])),
        (np.cumsum(seen, dtype=np.int32) - 1)[visits.page[views]],
        visits.length[views],
        weight[kept],
        visits.name,
    )
    value = np.full(len(seen), unseen)
    value[seen] = analysis.values(smoothed(part.flows, smooth).graph)
    return value


def _shrunk_average(visits: Visits, weight: Floats, overall: float) -> Floats:
    """Bühlmann and Straub's credibility: shrink by the variance within pages over that between."""
    pages = len(visits.labels)
    entries = sum_by(visits.entry, weight, pages)
    means = np.nan_to_num(ratio(sum_by(visits.entry, weight * visits.total, pages), entries))
    total, groups = entries.sum(), np.count_nonzero(entries)
    if groups < 2 or total <= groups:
        return np.full(pages, overall)
    within = weight @ (visits.total - means[visits.entry]) ** 2 / (total - groups)
    excess = entries @ (means - overall) ** 2 - (groups - 1) * within
    between = max(excess / (total - entries @ entries / total), 0)
    credibility = np.nan_to_num(ratio(entries * between, entries * between + within))
    return overall + credibility * (means - overall)


def predicted_interval(chain: Flows, visits: Visits) -> tuple[Floats, Floats] | None:
    """The ends of each value's 95% interval, or None if under two pages can check the chain."""
    value = analysis.values(chain.graph)
    checked = (visits.entries >= ENOUGH) & (value > 0)
    if checked.sum() < 2:
        return None
    miss = visits.entry_means[checked] / value[checked] - 1
    misfit = _misfit(miss, observed_se(visits)[checked] / value[checked])
    margin = Z * np.hypot(predicted_se(chain), misfit * value)
    # A chain can fit most pages and be far out on one, so it never overrules a page's own visits.
    own_low, own_high = np.where(checked, observed_interval(visits), visits.entry_means)
    return np.fmin(np.maximum(value - margin, 0), own_low), np.fmax(value + margin, own_high)


def _misfit(miss: Floats, se: Floats) -> float:
    """An upper bound on the deviation of the chain's relative errors, beyond sampling error.

    At the true deviation τ, Σ miss² / (se² + τ²) is chi-squared. It has one degree of freedom
    fewer than there are pages, since a fitted chain always reproduces the overall mean.
    """
    from scipy.optimize import brentq

    expected = chdtri(len(miss) - 1, 1 - _MISFIT_QUANTILE)

    def excess(deviation: float) -> float:
        return float((miss**2 / (se**2 + deviation**2)).sum() - expected)

    if excess(0) <= 0:
        return 0.0
    return float(brentq(excess, 0, 2 * np.sqrt((miss**2).sum() / expected)))


def predicted_se(flows: Flows) -> Floats:
    """The standard error of each page's value if the chain holds, by the delta method.

    Page i has n_i views, and each has a surprise l_ij + μ_j − μ_i. An error in page i's mean
    surprise reaches μ_v times the expected visits N_vi, so

        var μ_v = Σ_i N_vi² s_i,    s_i = (σ² + the sum of page i's squared surprises) / n_i².

    σ² stands for one more view, as far off as a whole visit is long. Without it, a page seen once
    would have no surprise and so no error.
    """
    graph, pages = flows.graph, len(flows.labels)
    value = np.append(analysis.values(graph), 0)
    surprise = flows.length + value[flows.target] - value[flows.source]
    squares = sum_by(flows.source, flows.count * (surprise**2 + flows.variance), pages)
    typical = np.average(value[:-1], weights=flows.views)
    spread = np.sqrt(typical**2 + squares) / flows.views
    if pages <= analysis.DENSE_LIMIT:
        visits = analysis.expected_visits(graph)
        return np.asarray(np.sqrt(np.einsum("vi,vi,i->v", visits, visits, spread**2)))
    # With random signs on the pages' errors, a solution's mean square is the same sum.
    rng, variance = np.random.default_rng(0), np.zeros(pages)
    for _ in range(_PROBES):
        variance += analysis.solve(graph, spread * rng.choice([-1, 1], pages)) ** 2
    return np.sqrt(variance / _PROBES)


def assess(
    pages: "pd.DataFrame", test: HeldOut | None, flows: Flows, unit: str, *, has_visits: bool
) -> tuple[str, list[str]]:
    """Whether the chain or each page's own average forecasts better, and the evidence."""
    if not len(pages) or flows.views.max() < ENOUGH:
        most = flows.views.max()
        return "too little data", [
            f"Too little data for the chain: the most viewed page has {several(most, 'view')}"
            + (f", and a mean needs about {ENOUGH}." if most < ENOUGH else ".")
        ]
    value = analysis.values(flows.graph)
    if np.ptp(value) <= 1e-9 * value.max() and (test is None or not _beats_the_mean(test)[1]):
        return "neither", [
            f"There is nothing to learn: every page has the same value, {value[0]:.4g} {unit}."
        ]
    if not has_visits:
        untested = (
            "This ranking is untested: a clickstream has no visits to check it on. It assumes "
            "that the next click depends on the present page alone, which is often far from true."
        )
        best = pages.loc[pages["predicted"].idxmax()]
        guess = f"The chain puts {best['page']!r} first, at {best['predicted']:,.2f} {unit}."
        return "untested", [untested, guess]
    if test is None:
        if flows.entries.sum() < ENOUGH:
            few = several(flows.entries.sum(), "visit")
            return "too little data", [f"Too little data to test the chain: only {few}."]
        return "neither", ["There is nothing to learn: every visit has the same length."]

    trust, advice = _trust(test)
    scores = (
        f"On held-out visits the chain explains {test.chain_r2:.1%} of the variation in length "
        f"(± {_CLEAR * test.chain_se:.1%}), and each entry page's own average explains "
        f"{test.average_r2:.1%} (± {_CLEAR * test.average_se:.1%})."
    )
    sentences = [advice, scores, *_agreement(pages)]
    if thin := int((pages["views"] < ENOUGH).sum()):
        sentences.append(f"Treat the {several(thin, 'page')} with under {ENOUGH} views as guesses.")
    return trust, sentences


def _beats_the_mean(test: HeldOut) -> tuple[bool, bool]:
    """Whether the chain, and whether the average, clearly beats the overall mean."""
    return test.chain_r2 > _CLEAR * test.chain_se, test.average_r2 > _CLEAR * test.average_se


def _trust(test: HeldOut) -> tuple[str, str]:
    """The word for how far the chain is trusted, and the advice that goes with it."""
    chain, average = _beats_the_mean(test)
    behind = test.average_r2 - test.chain_r2
    if average and behind > max(_CLEAR * test.difference_se, _SLIGHT * test.chain_r2):
        return "observed", (
            "Don't go by predicted length: the chain forecasts new visits clearly worse than each "
            "page's own average. That happens when the next click depends on more than the "
            "present page."
        )
    if chain or average:
        return "predicted", (
            "Predicted length is a fair guide: the chain forecasts new visits about as well as "
            "each page's own average, or better."
        )
    return "neither", (
        "The chain is unproven here: single visits vary so much that the entry page doesn't "
        "clearly help to forecast one. That has no bearing on which page is best on average."
    )


def _agreement(pages: "pd.DataFrame") -> list[str]:
    """How well predicted and observed lengths agree, where a page has enough entries."""
    known = pages[(pages["entries"] >= ENOUGH) & (pages["observed"] > 0)]
    if not len(known):
        return [f"No listed page has {ENOUGH} entries, so none can be checked on its own."]
    miss = (known["predicted"] / known["observed"] - 1).abs().mean()
    sentence = (
        f"For the {several(len(known), 'page')} with {ENOUGH} or more entries, predicted length "
        f"is off from observed by {miss:.0%} on average"
    )
    if len(known) < 3 or min(known["predicted"].nunique(), known["observed"].nunique()) < 2:
        return [sentence + "."]
    correlation = known["predicted"].rank().corr(known["observed"].rank())
    return [f"{sentence}, with a rank correlation of {correlation:.2f}."]
