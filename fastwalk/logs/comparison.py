"""Which of the candidate entry pages is best, judged by the visits that began at each.

A page's observed mean m has a sampling variance v. The true means are taken to be normal around a
common centre with spread τ, and the centre and τ are both integrated out. Given them, a page's
true mean is normal, with

    mean  centre + k (m − centre),    variance  k v,    where  k = τ² / (τ² + v).

So a mean is pulled toward the centre as far as it is unsure, which undoes the winner's curse, and
draws from these laws give each page's chance of being best.
"""

import math

import numpy as np
from scipy.special import stdtrit

from fastwalk.arrays import Floats, Ints
from fastwalk.graphs.edges import some_of
from fastwalk.logs.report import figure, percent, several
from fastwalk.logs.visits import ENOUGH, Visits, ratio

_GRID = 200  # values of τ at which its posterior is worked out
_SPREADS = 40  # equally likely values of τ that then stand for that posterior
_DRAWS = 250  # of the true means, at each of those
_CONTENDERS = 1_000  # pages among which draws are made; any others have no chance worth a draw
_NAMED = 5  # candidates whose chance the verdict spells out
_OUTLIERS = 3  # the most visits that are left out to see whether a lead rests on them
_LATEST = (0.25, 0.1)  # the shares of the visits that count as the latest part of a log
_CHANGED = 2.8  # standard errors; several rivals and parts are tried, so 2 would warn too often


class Observed:
    """Each page's entries, their mean and its standard error, if visits have these weights."""

    def __init__(self, visits: Visits, weight: Floats) -> None:
        self.visits, self.weight, total = visits, weight, visits.total
        self.entries = visits.by_entry(weight)
        self.mean = ratio(visits.by_entry(weight * total), self.entries)
        self.errors = (total - np.nan_to_num(self.mean)[visits.entry]) ** 2  # of each visit
        if visits._averaged and total.max() <= 1:
            # A path that converted 1 time in 40 is held as 40 visits that each earn p = 1/40. The
            # real ones earned 0 or 1, which adds p(1 − p).
            self.errors += total * (1 - total)
        # A few equal visits don't show that all are equal, so a page's sum is never less than what
        # one visit would add if it were as far off as a visit is long.
        earning = weight @ (total > 0)
        least = np.fmax(self.mean, weight @ total / earning if earning else 1) ** 2
        self.squares = np.maximum(visits.by_entry(weight * self.errors), least)
        pairs = self.entries * (self.entries - 1) * (self.entries >= 2)
        self.se = np.sqrt(ratio(self.squares, pairs))

    def interval(self) -> tuple[Floats, Floats]:
        """The ends of Student's 95% interval for each mean, which are NaN under two entries."""
        margin = stdtrit(self.entries - 1, 0.975) * self.se
        return np.maximum(self.mean - margin, 0), self.mean + margin

    def among(self, pages: Ints) -> tuple[Floats, Floats, Floats]:
        """For each of `pages`: its entries, their mean, and a cautious variance of that mean.

        Where long visits are rare, a page that happened to get none looks surer than it is. So its
        variance is raised toward that of all `pages`, scaled up to its mean if that is higher. That
        pooled variance gets as many visits' weight as the kurtosis, so heavy tails raise it more.
        """
        entries, mean, squares = self.entries[pages], self.mean[pages], self.squares[pages]
        weight = self.weight * np.isin(self.visits.entry, pages)
        pooled = np.average(self.errors, weights=weight)
        kurtosis = np.average((self.errors / (pooled or 1)) ** 2, weights=weight)
        scale = np.fmax(mean / (np.average(self.visits.total, weights=weight) or 1), 1)
        raised = ratio(squares + kurtosis * pooled * scale**2, entries + kurtosis)
        own = squares / np.maximum(entries - 1, 1)
        return entries, mean, ratio(np.maximum(own, raised), entries)


def _posterior(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Each page's expected true mean, and its chance of having the highest.

    Before the data, the density of τ is τ / (τ² + scale²)^1.5: pages most likely differ by about a
    tenth of their mean, and may well differ by far more.
    """
    finest = np.sqrt(variance.min())
    scale = np.median(mean) / 10 + finest
    tau = np.geomspace(finest / 100, 30 * (scale + np.ptp(mean)), _GRID)[:, None]
    precision = 1 / (variance + tau**2)  # [τ, page], like all that follow
    total = precision.sum(axis=1, keepdims=True)
    centre = (precision * mean).sum(axis=1, keepdims=True) / total
    fit = (np.log(precision) - precision * (mean - centre) ** 2).sum(axis=1, keepdims=True)
    # The grid is even in log τ, which multiplies the prior density by τ.
    log_prior = 2 * np.log(tau) - 1.5 * np.log1p((tau / scale) ** 2)
    log_posterior = (fit - np.log(total)) / 2 + log_prior
    below = np.cumsum(np.exp(log_posterior - log_posterior.max()))
    at = np.searchsorted(below / below[-1], (np.arange(_SPREADS) + 0.5) / _SPREADS)

    kept = tau[at] ** 2 * precision[at]
    expected, sd = centre[at] + kept * (mean - centre[at]), np.sqrt(kept * variance)
    top = np.argsort(-(expected + 3 * sd).max(axis=0), kind="stable")[:_CONTENDERS]
    rng = np.random.default_rng(0)
    shift = rng.standard_normal((_DRAWS, _SPREADS, 1)) / np.sqrt(total[at])  # the centre's error
    draws = rng.normal(expected[:, top] + (1 - kept[:, top]) * shift, sd[:, top])
    wins = np.bincount(top[draws.argmax(axis=2).ravel()], minlength=len(mean))
    return expected.mean(axis=0), wins / wins.sum()


class Comparison:
    """These pages, each of which has an entry. `best` and `leader` are positions among them."""

    def __init__(self, visits: Visits, pages: Ints) -> None:
        self.visits, self.pages, self.unit = visits, pages, visits._unit
        self.labels = [visits.labels[page] for page in pages.tolist()]
        self.entries, self.mean, self.variance = Observed(visits, visits.weight).among(pages)
        self.shrunk, self.chance = _posterior(self.mean, self.variance)
        self.best = int(self.shrunk.argmax())
        self.decisive = len(pages) > 1 and not self.rivals(self.best)

    def rivals(self, leader: int) -> str:
        """The names of the strongest pages that the leader doesn't beat at 95%, or "" if none.

        This is Welch's test, two-sided because the leader was picked after seeing the data.
        """
        both = self.variance[leader] + self.variance
        part = self.variance**2 / np.maximum(self.entries - 1, 1)
        freedom = both**2 / (part[leader] + part)
        beaten = self.mean[leader] - self.mean > stdtrit(freedom, 0.975) * np.sqrt(both)
        order = np.argsort(-self.shrunk, kind="stable")
        close = order[~beaten[order] & (order != leader)].tolist()
        return some_of(self.labels, close, 3) if close else ""

    def verdict(self, average: float, cautions: list[str]) -> list[str]:
        """The page to choose, whether its lead is decisive, the cautions, and the chances."""
        expected = self.shrunk[self.best]
        change = expected / average - 1 if average else 0
        lift = f"{abs(change):.{int(abs(change) < 0.1)}%} {'above' if change > 0 else 'below'}"
        choice = (
            f"Choose {self.labels[self.best]!r}: expect {figure(expected)} {self.unit} a visit, "
            f"{'level with' if abs(change) < 5e-4 else lift} the site's average of "
            f"{figure(average)}."
        )
        warnings = [f"Caution: {caution}" for caution in cautions]
        if len(self.pages) == 1:
            alone = "It is the only candidate, so it has been compared with no other page."
            return [choice, alone, *warnings]
        if self.decisive:
            lead = "is decisive: over the whole log, it beats every other candidate at 95%. "
            lead += self.overturn()
        else:
            lead = f"isn't decisive: it can't be told apart from {self.rivals(self.best)}."
        likeliest = np.lexsort((-self.shrunk, -self.chance))
        chances = [f"{self.labels[at]!r} {percent(self.chance[at])}" for at in likeliest[:_NAMED]]
        if len(rest := likeliest[_NAMED:]):
            chances.append(f"{several(len(rest), 'other')} {percent(self.chance[rest].sum())}")
        return [
            choice,
            f"The lead {lead}",
            *warnings,
            f"Chance of being best: {', '.join(chances)}.",
        ]

    def overturn(self) -> str:
        """The least that a rival would have to gain to draw level with a decisive choice.

        No test can see a kind of visit that isn't in the log. The reader knows if one could be.
        """
        total, goal = self.visits.total, self.mean[self.best]
        shortfall = self.entries * (goal - self.mean)
        shortfall[self.best] = np.inf
        rival = int(shortfall.argmin())
        needed, longest = goal + shortfall[rival], total.max()
        # Whole lengths, such as views, need the next whole length. The 1e-9 is for rounding.
        amount = math.floor(needed + 1e-9) + 1 if (total % 1 == 0).all() else needed
        sentence = (
            f"It would be overturned by one visit of {_plain(amount)} {self.unit} from "
            f"{self.labels[rival]!r}, which has {several(round(self.entries[rival]), 'entry')}"
        )
        if goal < longest < needed and not self.visits._averaged:
            enough = math.floor(shortfall[rival] / (longest - goal) + 1e-9) + 1
            sentence += f", or by {enough:,} like the log's longest, of {_plain(longest)}"
        return sentence + "."

    def cautions(self, leader: int, *, decayed: bool = False) -> list[str]:
        """Reasons to doubt a lead that the means and their errors don't show.

        The page with the highest mean is checked for outliers too, since a reader may prefer it.
        `decayed` says that the visits were weighed by their age.
        """
        leaders = dict.fromkeys([leader, int(self.mean.argmax())])
        doubts = [self._stale(leader), *map(self._outliers, leaders)]
        if self.visits._averaged and self.visits.total.max() > 1:
            doubts.append(
                f"Each row's {self.unit!r} is shared evenly among its visits. That hides how much "
                "they vary, so the lead may look surer than it is. Give each visit its own row."
            )
        if decayed and (thin := np.count_nonzero(self.entries < ENOUGH)):
            doubts.append(
                f"With this --half-life, the entries of {several(thin, 'candidate')} count as "
                f"fewer than {ENOUGH} visits. So intervals are wide, or missing under 2 visits."
            )
        elif self.entries[leader] < ENOUGH:
            few = several(self.entries[leader], "visit")
            doubts.append(f"{self.labels[leader]!r} is judged on only {few}.")
        return [sentence for sentence in doubts if sentence]

    def _outliers(self, leader: int) -> str | None:
        """A caution if the longest few visits make a tenth of a mean, and most of its lead."""
        own = np.flatnonzero(self.visits.entry == self.pages[leader])
        own = own[np.argsort(-self.visits.total[own], kind="stable")]
        length, weight = self.visits.total[own], self.visits.weight[own]
        mean, others = self.mean[leader], np.delete(self.mean, leader)
        level = min((mean + others.max()) / 2 if len(others) else 0.75 * mean, 0.9 * mean)
        for few in range(1, _OUTLIERS + 1):
            # A path that was taken many times loses only so many of its count.
            left = np.clip(np.cumsum(weight) - few * min(1, weight[0]), 0, weight)
            if left.sum() > 0 and (without := np.average(length, weights=left)) < level:
                cause = f"{few} visits, the longest" if few > 1 else "one visit"
                return (
                    f"{self.labels[leader]!r} averages {figure(mean)}, but that rests on {cause} "
                    f"of {_plain(length[0])} {self.unit}. Without {'them' if few > 1 else 'it'}, "
                    f"the mean is {figure(without)}."
                )
        return None

    def _stale(self, leader: int) -> str | None:
        """A caution if the lead over some rival has clearly gone in the latest visits."""
        visits, weight, began = self.visits, self.visits.weight, self.visits._began
        if began is None or len(self.pages) < 2 or not np.isfinite(began).all():
            return None
        name, among = self.labels[leader], np.isin(visits.entry, self.pages)
        for share in _LATEST:
            late = began >= np.quantile(began, 1 - share, weights=weight, method="inverted_cdf")
            if late[among].all() or not late[among].any():
                continue
            entries, now, variance = Observed(visits, weight * late).among(self.pages)
            _, before, past_variance = Observed(visits, weight * ~late).among(self.pages)
            part = f"the latest {late @ weight / weight.sum():.0%} of visits"
            if not entries[leader] and share * self.entries[leader] > 5:
                return f"The lead may be stale: none of {part} began at {name!r}."
            lead, past = now[leader] - now, before[leader] - before
            error, past_error = (np.sqrt(each[leader] + each) for each in (variance, past_variance))
            fell = past - lead > _CHANGED * np.hypot(error, past_error)
            if (gone := fell & (past > 0) & (lead < past / 2) & (lead < 2 * error)).any():
                rival = np.flatnonzero(gone)[now[gone].argmax()]
                return (
                    f"The lead is stale: in {part}, {name!r} averages {figure(now[leader])} "
                    f"against {figure(now[rival])} for {self.labels[rival]!r}. Earlier it averaged "
                    f"{figure(before[leader])}. Rank again with --since or --half-life."
                )
        return None


def _plain(amount: float) -> str:
    """A figure, without decimals if it is whole."""
    return figure(amount).removesuffix(".00")
