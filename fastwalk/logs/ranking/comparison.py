"""Which of the candidate entry pages is best, judged by the visits that began at each.

A page's observed mean m has a sampling variance v. The true means are taken to be normal around a
common centre with spread τ, and the centre and τ are both integrated out. Given them, a page's
true mean is normal, with

    mean  centre + k (m − centre),    variance  k v,    where  k = τ² / (τ² + v).

So a mean is pulled toward the centre as far as it is unsure, which undoes the winner's curse, and
draws from these laws give each page's chance of being best.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np
from scipy.special import stdtrit

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.files import FilePath
from fastwalk.logs.flows import ratio, sum_by
from fastwalk.logs.ranking.estimates import squared_errors, squares_by_entry
from fastwalk.logs.report import several
from fastwalk.logs.visits import Visits
from fastwalk.tables import read_labels

_GRID = 200  # values of τ at which its posterior is worked out
_SPREADS = 40  # equally likely values of τ that then stand for that posterior
_DRAWS = 250  # of the true means, at each of those
_CONTENDERS = 1_000  # pages among which draws are made; any others have no chance worth a draw


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The candidates. Each array has an entry for each, and `best` and `at` are positions there."""

    visits: Visits
    pages: Ints
    entries: Floats
    mean: Floats
    variance: Floats  # of the mean
    shrunk: Floats
    chance: Floats
    best: int

    def label(self, at: int) -> str:
        return self.visits.labels[int(self.pages[at])]

    def rivals(self, leader: int) -> Ints:
        """The positions that the leader doesn't beat at 95%, strongest first.

        This is Welch's test, two-sided because the leader was picked after seeing the data.
        """
        both = self.variance[leader] + self.variance
        part = self.variance**2 / np.maximum(self.entries - 1, 1)
        freedom = both**2 / (part[leader] + part)
        margin = stdtrit(freedom, 0.975) * np.sqrt(both)
        order = np.argsort(-self.shrunk, kind="stable")
        beaten = self.mean[leader] - self.mean > margin
        return np.compress(~beaten[order] & (order != leader), order)

    @property
    def decisive(self) -> bool:
        return len(self.pages) > 1 and not len(self.rivals(self.best))


def named_pages(visits: Visits, named: Iterable[str], file: FilePath | None) -> Ints:
    """The pages that a user chose. A file's list may hold some at which no visit began."""
    pages = [visits.graph.index(label) for label in named]
    for page in pages:
        if not visits.entries[page]:
            raise FastwalkError(
                f"no visit began at {visits.labels[page]!r}, so it can't be played."
            )
    pages += [visits.graph.index(label) for label in ([] if file is None else read_labels(file))]
    if not visits.entries[pages].any():
        raise FastwalkError(f"no visit of {visits.name} began at any of the playable pages.")
    if idle := [page for page in pages if not visits.entries[page]]:
        warn(
            f"{file}: left out {several(len(idle), 'page')} that no visit entered by, such as "
            f"{visits.labels[idle[0]]!r}."
        )
    return np.setdiff1d(pages, np.array(idle, int))


def compare(visits: Visits, pages: Ints) -> Comparison:
    """Compare these pages, each of which has an entry."""
    entries, mean, variance = moments(visits, pages, visits.weight)
    shrunk, chance = _posterior(mean, variance)
    return Comparison(visits, pages, entries, mean, variance, shrunk, chance, int(shrunk.argmax()))


def moments(visits: Visits, pages: Ints, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """For each of `pages`: its entries under these weights, their mean, and that mean's variance.

    Where long visits are rare, a page that happened to get none looks surer than it is. So its
    variance is raised toward that of all `pages`, scaled up to its mean if that is higher. That
    pooled variance gets as many visits' weight as the kurtosis, so heavy tails raise it more.
    """
    size = len(visits.labels)
    entries = sum_by(visits.entry, weight, size)
    mean = ratio(sum_by(visits.entry, weight * visits.total, size), entries)
    squares = squares_by_entry(visits, weight, mean)
    among: Flags = np.isin(visits.entry, pages) & (weight > 0)
    spread = squared_errors(visits, mean)[among]
    pooled = np.average(spread, weights=weight[among])
    kurtosis = np.average((spread / (pooled or 1)) ** 2, weights=weight[among])
    own = squares / np.maximum(entries - 1, 1)
    usual = np.average(visits.total[among], weights=weight[among]) or 1
    raised = ratio(squares + kurtosis * pooled * np.fmax(mean / usual, 1) ** 2, entries + kurtosis)
    return entries[pages], mean[pages], ratio(np.maximum(own, raised), entries)[pages]


def _posterior(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Each page's expected true mean, and its chance of having the highest."""
    tau = _spreads(mean, variance)[:, None]
    precision = 1 / (variance + tau**2)  # [τ, page], like all that follow
    total, kept = precision.sum(axis=1, keepdims=True), tau**2 * precision
    centre = (precision * mean).sum(axis=1, keepdims=True) / total
    expected, sd = centre + kept * (mean - centre), np.sqrt(kept * variance)

    top = np.argsort(-(expected + 3 * sd).max(axis=0), kind="stable")[:_CONTENDERS]
    rng = np.random.default_rng(0)
    shift = rng.standard_normal((_DRAWS, _SPREADS, 1)) / np.sqrt(total)  # the centre's own error
    draws = rng.normal(expected[:, top] + (1 - kept[:, top]) * shift, sd[:, top])
    wins = np.bincount(top[draws.argmax(axis=2).ravel()], minlength=len(mean))
    return expected.mean(axis=0), wins / wins.sum()


def _spreads(mean: Floats, variance: Floats) -> Floats:
    """Equally likely values of τ.

    Before the data, its density is τ / (τ² + scale²)^1.5: pages most likely differ by about a
    tenth of their mean, and may well differ by far more.
    """
    finest = np.sqrt(variance.min())
    scale = np.median(mean) / 10 + finest
    tau = np.geomspace(finest / 100, 30 * (scale + np.ptp(mean)), _GRID)
    precision = 1 / (variance + tau[:, None] ** 2)
    total = precision.sum(axis=1)
    centre = (precision * mean).sum(axis=1) / total
    misfit = (precision * (mean - centre[:, None]) ** 2).sum(axis=1)
    log_likelihood = (np.log(precision).sum(axis=1) - np.log(total) - misfit) / 2
    # The grid is even in log τ, which multiplies the prior density by τ.
    log_posterior = log_likelihood + (2 * np.log(tau) - 1.5 * np.log1p((tau / scale) ** 2))
    below = np.cumsum(np.exp(log_posterior - log_posterior.max()))
    return tau[np.searchsorted(below / below[-1], (np.arange(_SPREADS) + 0.5) / _SPREADS)]
