"""The lengths of walks, sampled and exact, for the claims that involve no learner."""

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits


def exact_tails(graph: Graph, longest: int) -> Floats:
    """[x − 1, node]: the chance that a walk has x edges or more, for x from 1 to `longest`."""
    tails = np.ones((longest, graph.nodes))
    for x in range(1, longest):
        tails[x] = graph.matrix @ tails[x - 1]
    return tails


def first_visits(visits: Visits, label: str) -> Floats:
    """Each walk's length from its first visit to a node, and NaN where it made none."""
    views = np.flatnonzero(visits.page == visits.labels.index(label))
    walks, first = np.unique(np.searchsorted(visits.start, views, "right") - 1, return_index=True)
    before = np.append(0, np.cumsum(visits.length))
    samples = np.full(len(visits.weight), np.nan)
    samples[walks] = before[visits.start[walks + 1]] - before[views[first]]
    return samples
