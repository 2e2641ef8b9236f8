"""A log's recorded visits as the walks, and what their replays say of the site, in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastwalk.arrays import Floats, Ints, u32
from fastwalk.engine.sources import Paths, Source, most_remaining
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.graph import Graph
from fastwalk.logs.comparison import Comparison
from fastwalk.logs.report import figure, several
from fastwalk.logs.visits import Visits
from fastwalk.strategies.adversary import Channels


@dataclass(frozen=True)
class Replay(Source):
    """Playing a page draws one of the visits that began there."""

    origin: Visits

    @property
    def name(self) -> str:
        return f"replay of {self.origin.name}"

    @property
    def graph(self) -> Graph:
        return self.origin.graph

    def playable(self) -> Ints:
        visits = self.origin
        if not visits.playable:
            raise FastwalkError(
                f"no page of {visits.name} has {visits.min_entries:,} entries (the most "
                f"is {visits.entries.max():g}), so the log is too thin to replay. "
                "Lower --min-visits, or name the pages to play with --playable."
            )
        return np.array([self.graph.index(label) for label in visits.playable])

    def check(self, playable: Ints, knows_matrix: str | None, opposed: bool) -> None:
        if opposed:
            raise FastwalkError("a replay takes its lengths from the log: drop the adversary.")
        if knows_matrix:
            raise FastwalkError(
                f"{knows_matrix} needs the transition matrix, and recorded visits have none. "
                "Replay ada-ix or exp3, or run it on the graph that `fastwalk fit` writes."
            )
        for node in playable[self.origin.entries[playable] == 0]:
            raise FastwalkError(
                f"no visit began at {self.graph.labels[node]!r}, so it can't be replayed."
            )

    def doubts(self) -> list[str]:
        return []

    def most_steps(self) -> float:
        return len(self.origin.page) / len(self.origin.weight)

    def remaining(self, playable: Ints) -> float:
        visits = self.origin
        used = np.isin(visits.entry, playable)
        total = visits.total[used]
        return most_remaining(visits.entry[used], visits.weight[used], total, np.zeros_like(total))

    def paths(self, channels: Channels | None) -> Paths:
        """The visits, by entry page. Each view is an edge, to the next view or the exit."""
        visits = self.origin
        order = np.argsort(visits.entry, kind="stable")
        views = np.diff(visits.start)[order]
        start = np.append(0, np.cumsum(views))
        edge = np.repeat(visits.start[order] - start[:-1], views) + np.arange(start[-1])
        row = np.searchsorted(visits.entry[order], np.arange(len(visits.labels) + 1))
        weight, target, length = visits.weight[order], visits.following, visits.length.copy()
        return Paths(row.astype(u32), weight, start.astype(u32), edge.astype(u32), target, length)

    def values(self, channels: Channels | None) -> Floats:
        return self.origin.entry_means[:, None]


def warn_of_doubts(visits: Visits, pages: Ints) -> None:
    """A replay takes the highest mean for the truth, so its results are as sure as that lead."""
    if len(pages) < 2:
        return
    found = Comparison(visits, pages)
    top = int(found.mean.argmax())
    rivals = found.rivals(top)
    close = [f"It can't be told apart from {rivals}."] if rivals else []
    if doubts := [*close, *found.cautions(top)]:
        warn(
            f"The best page of {visits.name}, {found.labels[top]!r}, is in doubt, and so are the "
            f"results of replaying it. {' '.join(doubts)}"
        )


def what_is_played(visits: Visits, pages: Ints, chosen: bool) -> str:
    which = "chosen" if chosen else f"with {visits.min_entries:,} or more entries"
    best = pages[visits.entry_means[pages].argmax()]
    return (
        f"Playing the {several(len(pages), 'page')} {which}. Regret is against "
        f"{visits.labels[best]!r}, whose visits average {figure(visits.entry_means[best])}."
    )


def baseline(visits: Visits, pages: Ints, epochs: int) -> str:
    """The exact expected regret of playing each page as often as visitors enter there."""
    entries, means = visits.entries[pages], visits.entry_means[pages]
    regret = epochs * entries @ (means.max() - means) / entries.sum()
    return f"Baseline: today's mix of entries to these pages has a regret of {figure(regret)}."


def candidates(found: Comparison) -> str:
    """What the replays take for the truth."""
    best, second = np.argsort(-found.mean, kind="stable")[:2]
    return (
        f"Of {len(found.pages):,} candidates, {found.labels[best]!r} did best in this log, with "
        f"{figure(found.mean[best])} {found.unit} a visit. "
        f"Next came {found.labels[second]!r}, with {figure(found.mean[second])}. "
        "The replays take the log's means for the truth: if the real lead is half as large, a "
        "test needs about four times the visitors."
    )


def forecast(found: Comparison, row: Mapping[str, Any]) -> str:
    """What a test by one rule would take. `row` is its row of the summary, with its parameters."""
    if not row["seeds"]:
        return f"{row['policy']} has no finished replay here."
    capped, delta, epsilon = row["capped"], row["policy.delta"], row["policy.epsilon"]
    wrong = round(row["error"] * row["seeds"])
    visitors = row["epochs"] if capped >= 0.5 else row["median"]
    need = f"more than {visitors:,}" if capped >= 0.5 else f"about {_round(visitors)}"
    words = f"A test by {row['policy']} is likely to need {need} visitors{_days(found, visitors)}."
    if capped < 0.05:
        words += f" Plan for {_round(row['q95'])}, which was enough in 19 replays out of 20."
    if capped:
        words += (
            f" In {100 * capped:.3g}% of the replays it hadn't ended after {row['epochs']:,} "
            "visitors, and picked the page then in the lead. Raise -T, or say with --epsilon how "
            "small a difference doesn't matter."
        )
    page = f"a page more than {epsilon:g} below the best" if epsilon else "a wrong page"
    words += f" It picked {page} in {wrong:,} of {row['seeds']:,} replays"
    if row["error"] > delta:
        return f"{words}, which is more than the {100 * delta:.3g}% allowed."
    return f"{words}, where {100 * delta:.3g}% are allowed."


def _days(found: Comparison, visitors: float) -> str:
    """How long that takes, where the log has a day or more of times to tell by."""
    span = 0.0 if found.visits._began is None else float(np.ptp(found.visits._began)) / 86_400
    if not span >= 1:
        return ""
    days = several(math.ceil(visitors / found.entries.sum() * span), "day")
    return f" ({days} of these pages' entries, at the log's rate)"


def _round(visitors: float) -> str:
    """Up, to two significant digits."""
    step = 10 ** max(len(str(int(visitors))) - 2, 0)
    return f"{math.ceil(visitors / step) * step:,}"
