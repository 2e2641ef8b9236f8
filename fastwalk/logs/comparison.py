"""Which of the candidate entry pages is best, judged by the visits that began at each.

A page's observed mean m has a sampling variance v. The true means are taken to be normal around a
common centre with spread τ, and the centre and τ are both integrated out. Given them, a page's
true mean is normal, with

    mean  centre + k (m − centre),    variance  k v,    where  k = τ² / (τ² + v).

So a mean is pulled toward the centre as far as it is unsure, which undoes the winner's curse, and
draws from these laws give each page's chance of being best.

The verdict puts that in plain words, with the reasons to doubt it.
"""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np
from scipy.special import stdtrit

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, warn
from fastwalk.files import FilePath
from fastwalk.graphs.edges import some_of
from fastwalk.logs.flows import ratio, sum_by
from fastwalk.logs.report import figure, several
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.tables import read_labels

_GRID = 200  # values of τ at which its posterior is worked out
_SPREADS = 40  # equally likely values of τ that then stand for that posterior
_DRAWS = 250  # of the true means, at each of those
_CONTENDERS = 1_000  # pages among which draws are made; any others have no chance worth a draw
_NAMED = 5  # candidates whose chance the verdict spells out
_OUTLIERS = 3  # the most visits that are left out to see whether a lead rests on them
_LATEST = (0.25, 0.1)  # the shares of the visits that count as the latest part of a log
_CHANGED = 2.8  # standard errors; several rivals and parts are tried, so 2 would warn too often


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


def squared_errors(visits: Visits, means: Floats) -> Floats:
    """Each visit's squared distance from its entry page's mean.

    A path that converted 1 time in 40 is held as 40 visits that each earn p = 1/40. The real ones
    earned 0 or 1, which adds p(1 − p).
    """
    total = visits.total
    within = total * (1 - total) if visits._averaged and total.max() <= 1 else 0
    return np.asarray((total - np.nan_to_num(means)[visits.entry]) ** 2 + within)


def squares_by_entry(visits: Visits, weight: Floats, means: Floats) -> Floats:
    """For each page, the sum of its entries' squared distances from their mean.

    A few equal visits don't show that all are equal, so the sum is never less than what one visit
    would add if it were as far off as a visit is long.
    """
    squares = sum_by(visits.entry, weight * squared_errors(visits, means), len(means))
    earning = weight @ (visits.total > 0)
    usual = weight @ visits.total / earning if earning else 1
    return np.asarray(np.maximum(squares, np.fmax(means, usual) ** 2))


def observed_se(visits: Visits) -> Floats:
    """The standard error of each page's observed mean, or NaN under two entries."""
    squares = squares_by_entry(visits, visits.weight, visits.entry_means)
    return np.sqrt(ratio(squares, visits.entries * (visits.entries - 1) * (visits.entries >= 2)))


def observed_interval(visits: Visits) -> tuple[Floats, Floats]:
    """The ends of Student's 95% interval for each page's observed mean."""
    margin = stdtrit(visits.entries - 1, 0.975) * observed_se(visits)
    return np.maximum(visits.entry_means - margin, 0), visits.entry_means + margin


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


def verdict(found: Comparison, average: float, doubts: list[str]) -> list[str]:
    """The page to choose, whether its lead is decisive, the doubts, and each page's chance."""
    expected = found.shrunk[found.best]
    choice = (
        f"Choose {found.label(found.best)!r}: expect {figure(expected)} {found.visits._unit} a "
        f"visit, {lift(expected, average)} the site's average of {figure(average)}."
    )
    warnings = [f"Caution: {doubt}" for doubt in doubts]
    if len(found.pages) == 1:
        alone = "It is the only candidate, so it has been compared with no other page."
        return [choice, alone, *warnings]
    if found.decisive:
        lead = "The lead is decisive: over the whole log, it beats every other candidate at 95%. "
        lead += what_would_overturn(found)
    else:
        lead = f"The lead isn't decisive: it can't be told apart from {rivals(found, found.best)}."
    likeliest = np.lexsort((-found.shrunk, -found.chance))
    chances = [f"{found.label(at)!r} {percent(found.chance[at])}" for at in likeliest[:_NAMED]]
    if len(rest := likeliest[_NAMED:]):
        others = (
            f"the other {len(rest):,} together" if len(rest) > 1 else repr(found.label(rest[0]))
        )
        chances.append(f"{others} {percent(found.chance[rest].sum())}")
    return [choice, lead, *warnings, f"Chance of being best: {', '.join(chances)}."]


def what_would_overturn(found: Comparison) -> str:
    """The least that a rival would have to gain to draw level with a decisive choice.

    No test can see a kind of visit that isn't in the log. The reader knows whether one could be.
    """
    visits, goal = found.visits, found.mean[found.best]
    shortfall = found.entries * (goal - found.mean)
    shortfall[found.best] = np.inf
    rival = int(shortfall.argmin())
    needed = goal + shortfall[rival]
    # Visits of whole lengths, such as views, need the next whole length. The 1e-9 is for rounding.
    amount = (
        f"{math.floor(needed + 1e-9) + 1:,}" if (visits.total % 1 == 0).all() else figure(needed)
    )
    sentence = (
        f"It would be overturned by one visit of {amount} {visits._unit} from "
        f"{found.label(rival)!r}, which has {several(round(found.entries[rival]), 'entry')}"
    )
    longest = visits.total.max()
    if goal < longest < needed and not visits._averaged:
        enough = math.floor(shortfall[rival] / (longest - goal) + 1e-9) + 1
        sentence += f", or by {enough:,} like the log's longest, of {_plain(longest)}"
    return sentence + "."


def _plain(amount: float) -> str:
    """A figure, without decimals if it is whole."""
    return figure(amount).removesuffix(".00")


def rivals(found: Comparison, leader: int) -> str:
    """The first few of the pages that the leader doesn't beat, by name."""
    return some_of(found.visits.labels, found.pages[found.rivals(leader)].tolist(), 3)


def lift(expected: float, average: float) -> str:
    """How a figure stands to the average, as in "13% above"."""
    change = expected / average - 1 if average else 0
    if abs(change) < 0.0005:
        return "level with"
    return f"{abs(change):.{int(abs(change) < 0.1)}%} {'above' if change > 0 else 'below'}"


def percent(chance: float) -> str:
    """A chance as a percentage, which is never shown as a certainty."""
    return "<1%" if chance < 0.005 else ">99%" if chance >= 0.995 else f"{chance:.0%}"


def cautions(found: Comparison, leader: int, *, decayed: bool = False) -> list[str]:
    """Reasons to doubt a lead that the means and their errors don't show.

    The page with the highest mean is checked for outliers too, since a reader may prefer it.
    `decayed` says that the visits were weighed by their age.
    """
    leaders = dict.fromkeys([leader, int(found.mean.argmax())])
    doubts = [_stale(found, leader), *(_outliers(found, at) for at in leaders)]
    if found.visits._averaged and found.visits.total.max() > 1:
        doubts.append(
            f"Each row's {found.visits._unit!r} is shared evenly among its visits. That hides how "
            "much they vary, so the lead may look surer than it is. Give each visit its own row."
        )
    if decayed and (thin := np.count_nonzero(found.entries < ENOUGH)):
        least = int(found.entries.argmin())
        doubts.append(
            f"With this --half-life, the entries of {several(thin, 'candidate')} count as fewer "
            f"than {ENOUGH} visits, and those of {found.label(least)!r} as "
            f"{found.entries[least]:.2g}. So intervals are wide, or missing under 2 visits. "
            "A longer half-life counts more of the log."
        )
    elif found.entries[leader] < ENOUGH:
        few = several(found.entries[leader], "visit")
        doubts.append(f"{found.label(leader)!r} is judged on only {few}.")
    return [sentence for sentence in doubts if sentence]


def _outliers(found: Comparison, at: int) -> str | None:
    """Whether the longest few visits make a tenth of a page's mean, and most of its lead."""
    visits = found.visits
    own = visits.entry == found.pages[at]
    order = np.argsort(-visits.total[own], kind="stable")
    length, weight = visits.total[own][order], visits.weight[own][order]
    mean, others = found.mean[at], np.delete(found.mean, at)
    level = min((mean + others.max()) / 2 if len(others) else 0.75 * mean, 0.9 * mean)
    for few in range(1, _OUTLIERS + 1):
        # A path that was taken many times loses only so many of its count.
        left = np.clip(np.cumsum(weight) - few * min(1, weight[0]), 0, weight)
        if left.sum() > 0 and (without := np.average(length, weights=left)) < level:
            cause, them = (f"{few} visits, the longest", "them") if few > 1 else ("one visit", "it")
            longest = f"{_plain(length[0])} {visits._unit}"
            return (
                f"{found.label(at)!r} averages {figure(mean)}, but that rests on {cause} of "
                f"{longest}. Without {them}, the mean is {figure(without)}."
            )
    return None


def _stale(found: Comparison, best: int) -> str | None:
    """Whether the lead over some rival has clearly shrunk in the latest visits, and is gone."""
    visits, pages, began = found.visits, found.pages, found.visits._began
    if began is None or len(pages) < 2 or not np.isfinite(began).all():
        return None
    name, among = found.label(best), np.isin(visits.entry, pages)
    for share in _LATEST:
        late = began >= np.quantile(began, 1 - share, weights=visits.weight, method="inverted_cdf")
        if not (among & late).any() or not (among & ~late).any():
            continue
        entries, now, variance = moments(visits, pages, visits.weight * late)
        _, before, past_variance = moments(visits, pages, visits.weight * ~late)
        part = f"the latest {late @ visits.weight / visits.weight.sum():.0%} of visits"
        if not entries[best] and share * found.entries[best] > 5:
            return f"The lead may be stale: none of {part} began at {name!r}."
        lead, error = _lead(now, variance, best)
        past, past_error = _lead(before, past_variance, best)
        fell = (
            (past > 0) & (lead < past / 2) & (past - lead > _CHANGED * np.hypot(error, past_error))
        )
        if (gone := fell & (lead < 2 * error)).any():
            rival = np.flatnonzero(gone)[now[gone].argmax()]
            return (
                f"The lead is stale: in {part}, {name!r} averages {figure(now[best])} against "
                f"{figure(now[rival])} for {found.label(rival)!r}. Earlier it averaged "
                f"{figure(before[best])}. Rank again with --since or --half-life."
            )
    return None


def _lead(mean: Floats, variance: Floats, best: int) -> tuple[Floats, Floats]:
    """The lead of `best` over each candidate, and its standard error."""
    return mean[best] - mean, np.sqrt(variance[best] + variance)
