"""The paper's assumption: M is primitive, its rows sum to less than 1, and lengths are in [0, 1].

M is primitive when every node can reach every other and the cycles' lengths share no divisor.
"""

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.graphs.graph import Graph, per_graph
from fastwalk.graphs.reachability import depths, strong_components


def broken_assumptions(graph: Graph) -> list[str]:
    """A clause for each part of the assumption that fails."""
    return list(_broken(graph))  # a copy, so that no caller can change what is kept


@per_graph
def components(graph: Graph) -> Ints:
    """The number of each node's strongly connected component."""
    return strong_components(graph.nodes, *_moves(graph))


@per_graph
def _broken(graph: Graph) -> tuple[str, ...]:
    broken = []
    if parts := int(components(graph).max()):
        broken.append(f"not every node can reach every other ({parts + 1:,} components)")
    elif (graph.target == graph.nodes).all():
        broken.append("its one node has no self-loop")
    elif (period := _period(graph)) > 1:
        broken.append(f"walks return to a node only in multiples of {period:,} steps")
    if closed := int((graph.exit_probability == 0).sum()):
        broken.append(f"{closed:,} of {graph.nodes:,} nodes never exit directly (row sum 1)")
    if (longest := graph.length.max()) > 1:
        broken.append(f"lengths exceed 1 (the longest is {longest:.10g})")
    return tuple(broken)


def _period(graph: Graph) -> int:
    """The greatest common divisor of the cycles' lengths, in a strongly connected graph."""
    if (graph.source == graph.target).any():
        return 1
    source, target = _moves(graph)
    depth = depths(graph.nodes, source, target, 0)
    return int(np.gcd.reduce(depth[source] + 1 - depth[target]))


def _moves(graph: Graph) -> tuple[Ints, Ints]:
    """The ends of the edges that don't exit."""
    inner = graph.target < graph.nodes
    return graph.source[inner], graph.target[inner]
