"""The visits of a log, lined up for a warm start."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError
from fastwalk.learning.checks import ROUNDING
from fastwalk.logs.visits import Visits

MOST_VISITS = 20_000_000


class History(NamedTuple):
    visits: Visits
    order: Ints  # those that began at a playable node, each as often as it occurred
    shares: list[float]  # [node]: of those

    def walk(self, visit: int) -> tuple[list[str], list[float]]:
        views = slice(self.visits.start.item(visit), self.visits.start.item(visit + 1))
        labels = [self.visits.labels[page] for page in self.visits.page[views].tolist()]
        return labels, self.visits.length[views].tolist()


def read_history(
    log: Any, options: dict[str, Any], nodes: Sequence[str], longest: float, seed: int
) -> History:
    from fastwalk.logs import read_log

    visits, numbers = read_log(log, **options), {label: v for v, label in enumerate(nodes)}
    starts = np.array([numbers.get(label, -1) for label in visits.labels])[visits.entry]
    if not len(used := np.flatnonzero(starts >= 0)):
        raise FastwalkError(
            f"no visit in {visits.name} began at a playable node, such as {nodes[0]!r}."
        )
    times = visits.weight[used]
    if (times != times.round()).any() or times.sum() > MOST_VISITS:
        raise FastwalkError(
            f"a warm start takes whole counts of visits, up to {MOST_VISITS:,} in all."
        )
    step = np.maximum.reduceat(visits.length, visits.start[:-1])[used].max()
    if step > longest * ROUNDING:
        raise FastwalkError(
            f"{visits.name} has a step of length {step:g}. Make the Learner with "
            f"longest={math.ceil(step)} or more."
        )
    # A log without times may be sorted by page or by count, which no policy expects.
    order = np.repeat(used, times.astype(np.int64))
    np.random.default_rng(seed).shuffle(order)
    if visits._began is not None:
        order = order[np.argsort(visits._began[order], kind="stable")]
    shares = np.bincount(starts[used], times, len(nodes)) / len(order)
    return History(visits, order, shares.tolist())
