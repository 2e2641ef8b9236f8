"""What linear algebra says of a graph, exactly, and whether it meets the paper's assumption.

With M the transition matrix among the nodes, N = (I − M)⁻¹ holds the expected visits. A node's
value is μ = N·r, where r is the expected length of the next edge. The chance that a walk from i
hits j is q_ij = N_ij / N_jj, and j's centrality α_j is the least of those from other nodes.

Results are read-only, and kept for as long as their graph lives.
"""

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import SMALL, Graph, depths, per_graph, read_only
from fastwalk.graphs.inverse import invert, product

DENSE_LIMIT = 5_000  # nodes; a K × K matrix then takes 200 MB
TIE = 1e-13  # values closer than this, relatively, differ only by rounding


def solve(graph: Graph, rhs: ArrayLike) -> Floats:
    """(I − M)⁻¹ rhs, for rhs[K] or rhs[K, C]."""
    rhs = np.asarray(rhs, np.float64)
    with np.errstate(all="ignore"):
        if graph.nodes <= SMALL or (graph.nodes <= DENSE_LIMIT and rhs.size > 50 * graph.nodes):
            return _finite(product(expected_visits(graph), rhs))
        from fastwalk.graphs import solver

        return _finite(solver.solve(graph, rhs))


@per_graph
def values(graph: Graph) -> Floats:
    """The expected length of a walk from each node. Equal values are equal to the last bit."""
    return _level_ties(np.maximum(solve(graph, _edge_mean(graph, graph.length)), 0))


@per_graph
def gaps(graph: Graph) -> Floats:
    """How far each node's value lies below the best."""
    return float(values(graph).max()) - values(graph)


@per_graph
def sd(graph: Graph) -> Floats:
    """The standard deviation of the length of a walk from each node."""
    # Each step's surprise is independent of the last, so their squares add up along the walk.
    return np.sqrt(np.maximum(solve(graph, step_variance(graph)), 0))


def step_variance(graph: Graph) -> Floats:
    """The variance, over the next edge from each node, of its length plus its target's value."""
    value = np.append(values(graph), 0)
    surprise = graph.length + (value[graph.target] - value[graph.source])
    # Without this, rounding would give a walk of certain length a tiny variance.
    surprise[abs(surprise) <= TIE * np.minimum(value[graph.source], 10 * graph.length)] = 0
    return _edge_mean(graph, surprise**2)


@per_graph
def expected_steps(graph: Graph) -> Floats:
    """The expected number of edges in a walk from each node."""
    return values(graph) if (graph.length == 1).all() else solve(graph, np.ones(graph.nodes))


@per_graph
def expected_visits(graph: Graph) -> Floats:
    """N[i, j], the expected number of visits to j in a walk from i."""
    nodes = graph.nodes
    if nodes > DENSE_LIMIT:
        raise FastwalkError(
            f"hit probabilities and centrality are computed for up to {DENSE_LIMIT:,} nodes, "
            f"and {graph.name} has {nodes:,}."
        )
    cell = graph.source * (nodes + 1) + graph.target
    table = np.asarray(np.bincount(cell, graph.probability, nodes * (nodes + 1)), float)
    table = table.reshape(nodes, -1)
    with np.errstate(all="ignore"):
        return _finite(invert(table[:, :nodes], table[:, nodes:]))


@per_graph
def hit_probabilities(graph: Graph) -> Floats:
    """q[i, j], the chance that a walk from i visits j. Refused past 5,000 nodes."""
    visits = expected_visits(graph)
    hits = visits / visits.diagonal()
    return np.minimum(hits, 1, out=hits)


def centrality(graph: Graph, playable: ArrayLike | None = None) -> Floats:
    """Each playable node's least chance of being hit from another; 1 if there is no other."""
    hits = hit_probabilities(graph)
    if playable is not None:
        hits = hits[np.ix_(np.asarray(playable), np.asarray(playable))]
    return read_only(np.asarray(hits.min(axis=0)))  # the diagonal is 1, so it never wins


def spectral_radius(graph: Graph) -> float:
    """The largest modulus of M's eigenvalues, to 1e-10, or NaN if that is too costly to find."""
    from fastwalk.graphs import solver

    return solver.spectral_radius(graph)


@per_graph
def broken_assumptions(graph: Graph) -> tuple[str, ...]:
    """A clause for each part of the paper's assumption that fails.

    It is that M is primitive, its rows sum to less than 1, and lengths are in [0, 1]. M is
    primitive when every node can reach every other and the cycles' lengths share no divisor.
    """
    broken, inner = [], graph.target < graph.nodes
    source, target = graph.source[inner], graph.target[inner]
    depth, back = depths(graph.nodes, source, target, 0), depths(graph.nodes, target, source, 0)
    period = np.gcd.reduce(depth[source] + 1 - depth[target])
    if min(depth.min(), back.min()) < 0:
        pair = (0, depth.argmin()) if depth.min() < 0 else (back.argmin(), 0)
        one, other = (graph.labels[int(node)] for node in pair)
        broken.append(f"not every node can reach every other ({one!r} never leads to {other!r})")
    elif period == 0:
        broken.append("its one node has no self-loop")
    elif period > 1:
        broken.append(f"walks return to a node only in multiples of {period:,} steps")
    if closed := np.count_nonzero(graph.exit_probability == 0):
        broken.append(f"{closed:,} of {graph.nodes:,} nodes never exit directly (row sum 1)")
    if graph.length.max() > 1:
        broken.append(f"lengths exceed 1 (the longest is {graph.length.max():.10g})")
    return tuple(broken)


def _edge_mean(graph: Graph, per_edge: Floats) -> Floats:
    return np.add.reduceat(graph.probability * per_edge, graph.start[:-1])


def _finite(solution: Floats) -> Floats:
    if not np.isfinite(solution).all():
        raise FastwalkError(
            "this graph's walks are too long for floating point. Raise its exit probabilities."
        )
    return solution


def _level_ties(value: Floats) -> Floats:
    """Give the values in each cluster of near ties their median."""
    order = value.argsort()
    rising = value[order]
    apart = rising[1:] - rising[:-1] > TIE * rising[1:]
    if apart.all():
        return value
    first = np.flatnonzero(np.append(True, apart))
    size = np.append(first[1:], len(value)) - first
    # A long run of tiny true differences is no tie.
    tight = rising[first + size - 1] - rising[first] <= 10 * TIE * rising[first]
    value[order] = np.where(tight.repeat(size), rising[first + size // 2].repeat(size), rising)
    return value
