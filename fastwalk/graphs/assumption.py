"""The paper's assumption: M is primitive, its rows sum to less than 1, and lengths are in [0, 1].

M is primitive when every node can reach every other and the cycles' lengths share no divisor.
"""

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.graphs.graph import Graph, per_graph


def broken_assumptions(graph: Graph) -> list[str]:
    """A clause for each part of the assumption that fails."""
    return list(_broken(graph))


@per_graph
def components(graph: Graph) -> Ints:
    """The number of each node's strongly connected component."""
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(graph.matrix, connection="strong")[1])


@per_graph
def _broken(graph: Graph) -> tuple[str, ...]:
    broken = []
    if parts := int(components(graph).max()):
        broken.append(f"not every node can reach every other ({parts + 1:,} components)")
    elif not graph.matrix.nnz:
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
    from scipy.sparse.csgraph import breadth_first_order

    if (graph.source == graph.target).any():
        return 1
    ancestor = breadth_first_order(graph.matrix, 0)[1]
    ancestor[0] = 0
    depth = np.minimum(np.arange(graph.nodes, dtype=np.int32), 1)
    while ancestor.any():  # each pass doubles how far up the tree the ancestors are
        depth, ancestor = depth + depth[ancestor], ancestor[ancestor]
    edges = graph.matrix.tocoo()
    return int(np.gcd.reduce(depth[edges.row] + 1 - depth[edges.col]))
