"""Where walks come from: weighted paths from each node, of which one draw picks one.

On a graph, the paths from a node are the leaves of its tree of walks, grown wherever a branch is
likely (a Tunstall code). Runs of self-loops, and on a small graph most whole walks, then cost one
draw, with their exact probabilities. In a replay, the paths are the recorded visits.
"""

from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints, u32
from fastwalk.graphs.graph import Graph
from fastwalk.jit import kernel
from fastwalk.logs.visits import Visits

# More paths finish more walks in one draw, until their tables outgrow the processor's cache.
PATHS_PER_NODE = 512
MOST_PATHS = 16_384
MOST_STEPS = 64


class Paths(NamedTuple):
    row: Ints  # [node + 1]: the paths from node v are row[v]:row[v + 1]
    weight: Floats  # [path]
    start: Ints  # [path + 1]: the edges of path p are edge[start[p]:start[p + 1]]
    edge: Ints
    target: Ints  # [edge]
    length: Floats  # [edge]: 0 where it varies


def grow(graph: Graph, varies: Flags) -> Paths:
    """The paths of a graph. An edge whose length `varies` can only be the last of a path."""
    # Copies, since Numba would compile anew for arrays that are read-only.
    edges = graph.start.copy(), graph.target.copy(), graph.probability.copy()
    ends = varies | (graph.target == graph.nodes)
    length = np.where(varies, 0.0, graph.length)
    trail, odds = np.empty(MOST_STEPS, np.int64), np.empty(MOST_STEPS)

    def leaves(likely: float, paths: int, steps: int) -> tuple[Paths, int, int]:
        row, start = np.zeros(graph.nodes + 1, np.uint32), np.zeros(paths + 1, np.uint32)
        weight, edge = np.empty(paths), np.empty(steps, np.uint32)
        out = Paths(row, weight, start, edge, edges[1], length)
        return out, *_list_leaves(*edges, ends, likely, trail, odds, out)

    likely, size = 2.0, (graph.edges, graph.edges)
    most = min(PATHS_PER_NODE * graph.nodes, MOST_PATHS)
    while likely > 1e-5 and graph.edges < most:
        _, paths, steps = leaves(likely * 0.7, most, 0)
        if paths > most:
            break
        likely, size = likely * 0.7, (paths, steps)
    return leaves(likely, *size)[0]


def recorded(visits: Visits) -> Paths:
    """The visits of a log, by entry page. Each view is an edge, to the next view or the exit."""
    pages = len(visits.labels)
    entry = visits.page[visits.start[:-1]]
    order = np.argsort(entry, kind="stable")
    views = np.diff(visits.start)[order]
    start = np.append(0, np.cumsum(views))
    edge = np.repeat(visits.start[order] - start[:-1], views) + np.arange(start[-1])
    target = np.roll(visits.page, -1).astype(np.int32)
    target[visits.start[1:] - 1] = pages
    row = np.searchsorted(entry[order], np.arange(pages + 1))
    weight, length = visits.weight[order], visits.length.copy()
    return Paths(row.astype(u32), weight, start.astype(u32), edge.astype(u32), target, length)


@kernel
def _list_leaves(
    first: Ints,
    target: Ints,
    probability: Floats,
    ends: Flags,
    likely: float,
    trail: Ints,
    odds: Floats,
    out: Paths,
) -> tuple[int, int]:
    """Search depth first, extending each path whose probability is at least `likely`.

    Returns the numbers of paths and of steps. It writes what fits in `out`, and gives up one path
    past that.
    """
    paths = steps = 0
    for v in range(len(first) - 1):
        depth = 0
        trail[0], odds[0] = first[v], 1.0
        while depth >= 0:
            node = target[trail[depth - 1]] if depth else v
            edge = trail[depth]
            if edge == first[node + 1]:
                depth -= 1
                trail[max(depth, 0)] += 1
                continue
            chance = odds[depth] * probability[edge]
            if chance >= likely and not ends[edge] and depth + 1 < len(trail):
                depth += 1
                trail[depth], odds[depth] = first[target[edge]], chance
                continue
            if paths == len(out.weight):
                return paths + 1, steps
            for i in range(min(depth + 1, len(out.edge) - steps)):
                out.edge[steps + i] = trail[i]
            steps += depth + 1
            out.weight[paths], out.start[paths + 1] = chance, steps
            paths += 1
            trail[depth] += 1
        out.row[v + 1] = paths
    return paths, steps
