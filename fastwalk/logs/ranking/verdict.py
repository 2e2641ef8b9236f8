"""A comparison of entry pages in plain words: the choice, and the reasons to doubt it."""

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.graphs.edges import some_of
from fastwalk.logs.ranking.comparison import Comparison, moments
from fastwalk.logs.report import figure, several
from fastwalk.logs.visits import ENOUGH

_NAMED = 5  # candidates whose chance the verdict spells out
_OUTLIERS = 3  # the most visits that are left out to see whether a lead rests on them
_LATEST = (0.25, 0.1)  # the shares of the visits that count as the latest part of a log
_CHANGED = 2.8  # standard errors; several rivals and parts are tried, so 2 would warn too often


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
    lead = "The lead is decisive: over the whole log, it beats every other candidate at 95%."
    if not found.decisive:
        lead = f"The lead isn't decisive: it can't be told apart from {rivals(found, found.best)}."
    likeliest = np.lexsort((-found.shrunk, -found.chance))
    chances = [f"{found.label(at)!r} {percent(found.chance[at])}" for at in likeliest[:_NAMED]]
    if len(rest := likeliest[_NAMED:]):
        others = (
            f"the other {len(rest):,} together" if len(rest) > 1 else repr(found.label(rest[0]))
        )
        chances.append(f"{others} {percent(found.chance[rest].sum())}")
    return [choice, lead, *warnings, f"Chance of being best: {', '.join(chances)}."]


def rivals(found: Comparison, leader: int) -> str:
    return some_of(found.visits.labels, found.pages[found.rivals(leader)].tolist(), 3)


def lift(expected: float, average: float) -> str:
    change = expected / average - 1 if average else 0
    if abs(change) < 0.0005:
        return "level with"
    return f"{abs(change):.{int(abs(change) < 0.1)}%} {'above' if change > 0 else 'below'}"


def percent(chance: float) -> str:
    """No chance is shown as a certainty."""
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
            longest = f"{figure(length[0]).removesuffix('.00')} {visits._unit}"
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
