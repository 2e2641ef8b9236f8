"""Where walks come from: a graph as their source, and graphs that take turns.

A source is all that the engine knows of graphs and logs. It lists weighted paths from each node,
and a walk takes one after another.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints, i64, u32, u64
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph, depths
from fastwalk.jit import kernel, record
from fastwalk.strategies.adversary import FIXED, Channels

# More paths finish more walks in one draw, until their tables outgrow the processor's cache.
PATHS_PER_NODE = 512
MOST_PATHS = 16_384
MOST_PATH_STEPS = 64
LEAF = record(chance=np.float64, edge=u32, steps=u32)  # a path, by its last edge

MOST_STEPS = 10_000_000  # expected in one walk, since a kernel can't be stopped within an epoch


class Paths(NamedTuple):
    """Weighted paths from each node. A walk takes one after another, until one ends at the exit."""

    row: Ints  # [node + 1]: the paths from node v are row[v]:row[v + 1]
    weight: Floats  # [path]
    start: Ints  # [path + 1]: the edges of path p are edge[start[p]:start[p + 1]]
    edge: Ints
    target: Ints  # [edge]
    length: Floats  # [edge]: 0 where it follows a channel


@dataclass(frozen=True)
class Source:
    """The walks that follow a graph's chain. A log's replay overrides what differs for it."""

    origin: Any
    """The graph or log behind it. Its tables are kept no longer than this lives."""

    @property
    def name(self) -> str:
        return self.graph.name

    @property
    def digest(self) -> str:
        """Of all that decides its walks."""
        return str(self.origin.digest)

    @property
    def graph(self) -> Graph:
        """What policies and adversaries are told of it."""
        graph: Graph = self.origin
        return graph

    @property
    def length(self) -> Floats:
        """Of each edge."""
        return np.asarray(self.origin.length)

    def playable(self) -> Ints:
        """The nodes that are played unless the user names others."""
        return np.arange(self.graph.nodes)

    def check(self, playable: Ints, knows_matrix: str | None, opposed: bool) -> None:
        """Refuse what it can't serve. `knows_matrix` names the policy, if that must be told M."""
        if self.most_steps() > MOST_STEPS:
            node = self.graph.labels[int(analysis.expected_steps(self.graph).argmax())]
            raise FastwalkError(
                f"a walk from {node!r} takes {self.most_steps():.3g} steps on average, too long to "
                f"simulate (the limit is {MOST_STEPS:,}). Raise the exit probabilities, or use "
                "`fastwalk inspect` for exact values."
            )

    def doubts(self) -> list[str]:
        """What the user should know before trusting a run on it."""
        if not (broken := analysis.broken_assumptions(self.graph)):
            return []
        return [
            f"the paper's assumption fails on {self.name}: {'; '.join(broken)}. "
            "The simulation is still exact, but the paper's theorems may not apply."
        ]

    def most_steps(self) -> float:
        """About the largest expected number of steps in a walk."""
        return float(analysis.expected_steps(self.graph).max())

    def remaining(self, playable: Ints) -> float:
        """However long a walk from these nodes has lasted, at most this much more is expected."""
        graph, exit_ = self.graph, self.graph.nodes
        # With an edge from the exit to each playable node, one search finds all that they reach.
        source = np.append(graph.source, np.full(len(playable), exit_))
        reached = depths(exit_ + 1, source, np.append(graph.target, playable), exit_) >= 0
        used = reached[graph.source]
        onward = np.append(analysis.values(graph), 0.0)[graph.target[used]]
        return most_remaining(
            graph.source[used], graph.probability[used], graph.length[used], onward
        )

    def paths(self, channels: Channels | None) -> Paths:
        varies = channels.of_edge != FIXED if channels else np.zeros(self.graph.edges, bool)
        return _grow(self.graph, varies)

    def values(self, channels: Channels | None) -> Floats:
        """[node, channel + 1]: a walk's expected uses of each channel, and its length elsewhere."""
        graph = self.graph
        if channels is None:
            return analysis.values(graph)[:, None]
        fixed, count = channels.of_edge == FIXED, len(channels.mean)
        weight = graph.probability * np.where(fixed, graph.length, 1)
        per_step = np.zeros((graph.nodes, count + 1))
        np.add.at(per_step, (graph.source, np.where(fixed, count, channels.of_edge)), weight)
        return analysis.solve(graph, per_step)


def most_paths(nodes: int) -> int:
    """The most paths that a graph's trees of walks are grown to."""
    return min(PATHS_PER_NODE * nodes, MOST_PATHS)


def most_remaining(source: Ints, weight: Floats, length: Floats, onward: Floats) -> float:
    """The highest E[length + onward − θ | length > θ], over all sources and all θ ≥ 0.

    A source takes one of its steps, in proportion to their weights, and `onward` is expected after.
    """
    order = np.lexsort((-length, source))
    return _most_remaining(source[order].astype(i64), weight[order], length[order], onward[order])


@kernel
def _most_remaining(source: Ints, weight: Floats, length: Floats, onward: Floats) -> float:
    """Each source's steps come longest first. The highest is where θ is 0 or a step's length."""
    most = total = weights = 0.0
    for step in range(len(source)):
        total += weight[step] * (length[step] + onward[step])
        weights += weight[step]
        is_last = step + 1 == len(source) or source[step + 1] != source[step]
        theta = 0.0 if is_last else length[step + 1]
        if length[step] > theta and weights > 0.0:
            most = max(most, total / weights - theta)
        if is_last:
            total = weights = 0.0
    return most


def _grow(graph: Graph, varies: Flags) -> Paths:
    """The paths of a graph: the leaves of each node's tree of walks (a Tunstall code).

    A tree is grown wherever a branch is likely. Runs of self-loops, and on a small graph most whole
    walks, then cost one draw. An edge whose length `varies` can only be the last of a path.
    """
    # Copies, since Numba would compile anew for arrays that are read-only.
    edges = graph.start.copy(), graph.target.copy(), graph.probability.copy()
    ends = varies | (graph.target == graph.nodes)
    length = np.where(varies, 0.0, graph.length)
    likely, paths, steps = 2.0, graph.edges, graph.edges
    if graph.edges < most_paths(graph.nodes):
        likely, paths, steps = _least_likely(*edges, ends, np.empty(most_paths(graph.nodes), LEAF))
    row, start = np.zeros(graph.nodes + 1, np.uint32), np.zeros(paths + 1, np.uint32)
    out = Paths(row, np.empty(paths), start, np.empty(steps, np.uint32), edges[1], length)
    trail, odds = np.empty(MOST_PATH_STEPS, np.int64), np.empty(MOST_PATH_STEPS)
    _list_leaves(*edges, ends, likely, trail, odds, out)
    return out


@kernel
def _least_likely(
    first: Ints, target: Ints, probability: Floats, ends: Flags, leaves: Any
) -> tuple[float, int, int]:
    """Lower the probability from which paths are extended, for as long as they fit in `leaves`.

    Returns that probability, and the numbers of paths and of steps that it gives.
    """
    likely, paths, steps = 2.0, len(target), len(target)
    for edge in range(paths):
        leaves[edge].chance, leaves[edge].edge, leaves[edge].steps = probability[edge], edge, 1
    while likely > 1e-5:
        fitting, likely, i = (likely, paths, steps), likely * 0.7, 0
        while i < paths:
            chance, last, depth = leaves[i].chance, leaves[i].edge, i64(leaves[i].steps)
            if chance < likely or ends[last] or depth == MOST_PATH_STEPS:
                i += 1
                continue
            low, high = i64(first[target[last]]), i64(first[target[last] + 1])
            if paths + high - low - 1 > len(leaves):
                return fitting
            for edge in range(low, high):  # The first extension takes the place of the path.
                leaf = leaves[paths + edge - low - 1 if edge > low else i]
                leaf.chance, leaf.edge, leaf.steps = chance * probability[edge], edge, depth + 1
            paths, steps = paths + high - low - 1, steps + (high - low) * (depth + 1) - depth
    return likely, paths, steps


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
) -> None:
    """Search depth first, extending each path whose probability is at least `likely`."""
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
            for i in range(depth + 1):
                out.edge[u64(steps + i)] = trail[i]
            steps += depth + 1
            out.weight[paths], out.start[paths + 1] = chance, steps
            paths += 1
            trail[depth] += 1
        out.row[v + 1] = paths


def aligned(graph: Graph, first: Graph) -> Graph:
    """`graph` with its nodes in the order of the `first` phase's."""
    if graph is first or tuple(graph.labels) == tuple(first.labels):
        return graph
    for label in sorted(set(graph.labels) ^ set(first.labels))[:1]:
        has, lacks = (first, graph) if label in first.labels else (graph, first)
        raise FastwalkError(
            f"graphs that take turns must have the same nodes, but {has.name} has {label!r} and "
            f"{lacks.name} doesn't."
        )
    place = np.array([*map(first.index, graph.labels), graph.nodes])
    edges = place[graph.source], place[graph.target], graph.probability, graph.length
    return Graph.from_edges(*edges, labels=first.labels, name=graph.name)


def average(graphs: Sequence[Graph]) -> tuple[Graph, list[Ints]]:
    """The graph of their mean probabilities, and where in it each graph's edges stand.

    It is the one graph that strategies are told of, where several take turns.
    """
    first = graphs[0]
    source, target, probability, length = (
        np.concatenate([getattr(graph, column) for graph in graphs])
        for column in ("source", "target", "probability", "length")
    )
    order = np.lexsort((length, target, source))
    differs = [np.diff(column[order], prepend=-1) != 0 for column in (source, target, length)]
    new = np.logical_or.reduce(differs)
    place, kept = np.empty(len(order), np.int64), order[new]
    place[order] = np.cumsum(new) - 1
    mean = dataclasses.replace(
        first,
        start=np.searchsorted(source[kept], np.arange(first.nodes + 1)),
        target=target[kept],
        probability=np.bincount(place, probability) / len(graphs),
        length=length[kept],
    )
    return mean, np.split(place, np.cumsum([graph.edges for graph in graphs[:-1]]))
