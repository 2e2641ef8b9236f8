"""A log's recorded visits as the walks: playing a page draws one of the visits that began there."""

from dataclasses import dataclass

import numpy as np

from fastwalk.arrays import Floats, Ints, u32
from fastwalk.engine.sources import Paths, Source, most_remaining
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits
from fastwalk.strategies.adversary import Channels


@dataclass(frozen=True)
class Replay(Source):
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
