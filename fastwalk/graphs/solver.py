"""Sparse chains: solving (I − M) x = b, even where walks are very long, and the spectral radius.

A chain is held as its moves between distinct nodes and its exit probabilities. The diagonal of
I − M is their sum, never 1 − m_ii, which would cancel when a self-loop is near 1.

A large chain is solved by iteration, and refined until the residual calls for no more change.
Where iteration stalls, the thin parts are eliminated first; a core that still resists gets sparse
LU if its fill is affordable, and otherwise a long, preconditioned iteration.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import SMALL, Graph, per_graph
from fastwalk.graphs.inverse import invert, product

Solve: TypeAlias = Callable[[Floats], Floats]

MOST_BANDWIDTH = 2_000  # the widest band in which sparse LU's fill stays affordable
FIRST_ITERATIONS, LAST_ITERATIONS = 100, 5_000  # of BiCGSTAB, at the first try and at the last
MOST_WORK = 3e9  # iterations × edges in the last try, which take a minute or two
REFINEMENTS = 12

# For the spectral radius
TOLERANCE = 1e-10
WORK = 6e8  # edge visits that the search may spend, which is some seconds' worth
FACTOR_COST = 100  # of a sparse LU, in passes over the edges
NODA_STEPS = 12  # it converges quadratically or, if the eigenvector underflows, never
TINY = 1e-280


def solve(graph: Graph, rhs: Floats) -> Floats:
    """(I − M)⁻¹ rhs, for rhs[K] or rhs[K, C]."""
    chain, first_rhs, first_solution, first_stalled = _first_solve(graph)
    if np.array_equal(rhs, first_rhs):
        return first_solution.copy()
    solution, stalled = np.empty(rhs.shape), set(first_stalled)
    for column in np.ndindex(rhs.shape[1:]):
        solution[:, *column] = chain.solve(rhs[:, *column], stalled)
    return solution


@per_graph
def _first_solve(graph: Graph) -> tuple["Chain", Floats, Floats, set[str]]:
    """Solve for the expected steps, which every run needs.

    Where iteration stalls on this, every other solve skips that attempt. No later failure is
    remembered, so each solution has the same bits in whatever order they are asked for.
    """
    chain, stalled = Chain(graph.matrix, graph.exit_probability), set[str]()
    rhs = np.ones(graph.nodes)
    if (graph.length == 1).all():  # The steps are then the values, whose sums have their rounding.
        rhs = np.add.reduceat(graph.probability, graph.start[:-1])
    return chain, rhs, chain.solve(rhs, stalled), stalled


class Chain:
    """A sparse chain. It tries the cheapest way to solve first."""

    def __init__(
        self, matrix: sparse.csr_array, exits: Floats, part: Literal["whole", "core"] = "whole"
    ) -> None:
        moves = matrix - sparse.diags_array(matrix.diagonal())
        self.leave: Floats = exits + moves.sum(axis=1)
        moves.data /= np.repeat(self.leave, np.diff(moves.indptr))
        self.moves, self.exits = moves, exits / self.leave  # given that the walk moves on
        self._part = part

    def solve(self, rhs: Floats, stalled: set[str]) -> Floats:
        """The x for which (I − M) x = rhs.

        `stalled` names the parts on which quick iteration isn't worth trying, and may grow.
        The way taken decides the last bits. The caller keeps the set, so that a solution never
        depends on what else has been solved.
        """
        rhs = rhs / self.leave
        if len(rhs) <= SMALL:
            return product(self._visits, rhs)
        if self._part not in stalled:
            quickly = functools.partial(bicgstab, self.moves, lambda x: x, FIRST_ITERATIONS)
            if (solution := self._refine(rhs, quickly)) is not None:
                return solution
            stalled.add(self._part)
        if self._part == "whole":
            return self._reduction.solve(rhs, stalled)
        if (solution := self._refine(rhs, self._last_resort)) is not None:
            return solution
        raise FastwalkError(
            "this graph's exact values can't be computed: it is large, and its walks take too long "
            "to mix and to end. Raise its exit probabilities, or use fewer nodes."
        )

    def _refine(self, rhs: Floats, step: Callable[[Floats, float], Floats | None]) -> Floats | None:
        """Correct a solution by its residual until no entry moves, or return None."""
        solution, residual, tolerance = np.zeros(len(rhs)), rhs, 1e-10
        floor = 1e-9 * abs(rhs * self.leave).max()  # for entries that are truly 0
        for _ in range(REFINEMENTS):
            if not (size := abs(residual).max()):
                return solution
            if (change := step(residual / size, tolerance)) is None:
                return None
            solution += change * size
            if (abs(change) * size <= 1e-9 * (abs(solution) + floor)).all():
                return solution
            residual, tolerance = rhs - self._apply(solution), 1e-6
        return None

    def _apply(self, x: Floats) -> Floats:
        """(I − M) x, summed from differences so that large, close values don't cancel."""
        drop = np.repeat(x, np.diff(self.moves.indptr))
        drop -= x[self.moves.indices]
        drop *= self.moves.data
        drops = sparse.csr_array((drop, self.moves.indices, self.moves.indptr), self.moves.shape)
        return np.asarray(self.exits * x + drops.sum(axis=1))

    @functools.cached_property
    def _visits(self) -> Floats:
        return invert(self.moves.toarray(), self.exits[:, None])

    @functools.cached_property
    def _reduction(self) -> "_Reduction":
        return _Reduction(self.moves, self.exits)

    @functools.cached_property
    def _last_resort(self) -> Callable[[Floats, float], Floats | None]:
        if not has_small_bandwidth(self.moves):
            most = min(LAST_ITERATIONS, int(MOST_WORK / self.moves.nnz))
            return functools.partial(bicgstab, self.moves, gauss_seidel(self.moves), most)
        try:
            factors = factorise(sparse.eye_array(len(self.exits)) - self.moves)
        except RuntimeError:  # singular in floating point
            return lambda rhs, tolerance: None
        return lambda rhs, tolerance: factors.solve(rhs)


class _Reduction:
    """A chain with its thin parts eliminated: the lines, cycles and trees that stall iteration."""

    def __init__(self, moves: sparse.csr_array, exits: Floats) -> None:
        self.rounds: list[tuple[Flags, sparse.csr_array, sparse.csr_array, Floats]] = []
        rng = np.random.default_rng(0)
        leave = np.ones(len(exits))
        while len(exits) > SMALL:
            gone = _thin_nodes(moves, rng.permutation(len(exits)))
            if not 0.002 < gone.mean() < 1:  # too few to pay, or no edges are left
                break
            staying = moves[~gone]
            into = staying[:, gone] @ sparse.diags_array(1 / leave[gone])
            out = moves[gone][:, ~gone]
            self.rounds.append((gone, into, out, leave[gone]))
            moves, exits = staying[:, ~gone] + into @ out, exits[~gone] + into @ exits[gone]
            moves = moves - sparse.diags_array(moves.diagonal())
            leave = exits + moves.sum(axis=1)
        self.core = Chain(moves, exits, "core")

    def solve(self, rhs: Floats, stalled: set[str]) -> Floats:
        eliminated = []
        for gone, into, _, _ in self.rounds:
            eliminated.append(rhs[gone])
            rhs = rhs[~gone] + into @ eliminated[-1]
        solution = self.core.solve(rhs, stalled)
        for gone, _, out, leave in reversed(self.rounds):
            extended = np.empty(len(gone))
            extended[~gone], extended[gone] = solution, (eliminated.pop() + out @ solution) / leave
            solution = extended
        return solution


def _thin_nodes(moves: sparse.csr_array, priority: Ints) -> Flags:
    """Nodes whose elimination adds no edges, no two of them neighbours."""
    edges, nodes = moves.tocoo(), moves.shape[0]
    outs, ins = np.diff(moves.indptr), np.bincount(moves.indices, minlength=nodes)
    thin: Flags = ins * outs <= ins + outs
    clash = thin[edges.row] & thin[edges.col]
    one, other = edges.row[clash], edges.col[clash]
    thin[np.where(priority[one] < priority[other], one, other)] = False
    return thin


def bicgstab(
    moves: sparse.csr_array, precondition: Solve, most: int, rhs: Floats, tolerance: float
) -> Floats | None:
    """Van der Vorst's preconditioned BiCGSTAB. None if `most` steps aren't enough.

    SciPy's takes its dot products from BLAS, whose last bits change with its number of threads.
    Values feed regret, which must come out the same on every worker.
    """
    # The usual shadow, the right side itself, breaks down when that is sparse or constant.
    shadow = np.random.default_rng(0).random(len(rhs))
    solution, residual, direction = np.zeros(len(rhs)), rhs.copy(), rhs
    goal, overlap = tolerance**2 * _dot(rhs, rhs), _dot(shadow, rhs)
    for _ in range(most):
        step = precondition(direction)
        image = step - moves @ step
        stride = overlap / _dot(shadow, image)
        solution += stride * step
        residual -= stride * image
        if not (left := _dot(residual, residual)) > goal:
            return solution if np.isfinite(left) else None
        step = precondition(residual)
        smoothed = step - moves @ step
        damping = _dot(smoothed, residual) / _dot(smoothed, smoothed)
        solution += damping * step
        residual -= damping * smoothed
        if _dot(residual, residual) <= goal:
            return solution
        before, overlap = overlap, _dot(shadow, residual)
        direction = residual + overlap / before * stride / damping * (direction - damping * image)
    return None


def gauss_seidel(moves: sparse.csr_array) -> Solve:
    """A sweep each way through the nodes, ordered by component: exact where there is no cycle."""
    order = np.argsort(_components(moves), kind="stable")
    ordered, identity = moves[order][:, order], sparse.eye_array(len(order))
    down = factorise(identity - sparse.tril(ordered), "NATURAL")
    up = factorise(identity - sparse.triu(ordered), "NATURAL")
    position = np.argsort(order)
    return lambda rhs: up.solve(down.solve(rhs[order]))[position]


def factorise(system: sparse.sparray, order: str = "MMD_AT_PLUS_A") -> Any:
    """Sparse LU of an M-matrix, which needs no pivoting. The default order gives the least fill."""
    return splu(system.tocsc(), order, diag_pivot_thresh=0, options={"SymmetricMode": True})


def is_m_matrix(system: sparse.sparray) -> bool:
    """Whether a matrix with nothing positive off its diagonal has only positive pivots."""
    try:
        return bool((factorise(system).U.diagonal() > 0).all())
    except RuntimeError:  # a pivot of 0
        return False


def has_small_bandwidth(matrix: sparse.csr_array) -> bool:
    """Whether some order of the nodes keeps every edge short, as in a grid."""
    if matrix.shape[0] <= MOST_BANDWIDTH:
        return True
    position = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    edges = matrix.tocoo()
    return bool(abs(position[edges.row] - position[edges.col]).max(initial=0) <= MOST_BANDWIDTH)


def _components(matrix: sparse.csr_array) -> Ints:
    """The number of each node's strongly connected component."""
    return np.asarray(csgraph.connected_components(matrix, connection="strong")[1])


def _dot(one: Floats, other: Floats) -> np.float64:
    return np.float64(np.einsum("i,i", one, other))


@per_graph
def spectral_radius(graph: Graph) -> float:
    """The largest modulus of M's eigenvalues, to 1e-10, or NaN if that is too costly to find.

    General eigensolvers can be far off here, since a chain with a drift is far from symmetric. We
    use the Collatz–Wielandt bounds instead: for any positive x, the radius of an irreducible matrix
    lies between the least and the greatest (Mx)_i / x_i. Where those don't close we bisect, since s
    is above the radius just if sI − M has only positive pivots. So each answer has its proof.
    """
    # Edges between components change no eigenvalue.
    component, edges = _components(graph.matrix), graph.matrix.tocoo()
    inside = component[edges.row] == component[edges.col]
    matrix = sparse.csr_array(
        (edges.data[inside], (edges.row[inside], edges.col[inside])), edges.shape
    )
    passes = int(min(WORK / (matrix.nnz + graph.nodes), 50_000))

    x = np.ones(graph.nodes)
    for _ in range(1 if graph.nodes <= SMALL else min(passes // 10, 50) + 1):
        low, high = _bounds(matrix, x, component)
        if high - low <= TOLERANCE:
            return min(high, 1.0)
        for _ in range(10):  # the power method, shifted so that a periodic chain settles too
            x = matrix @ x / high + x / 8
        x = _rescale(x, component)

    if not has_small_bandwidth(matrix):
        return math.nan
    identity = sparse.eye_array(graph.nodes)
    for step in range(passes // FACTOR_COST):
        if step < NODA_STEPS:  # Noda's iteration: inverse, and shifted by the upper bound
            shifted = identity * (high + TOLERANCE / 100) - matrix
            x = _rescale(factorise(shifted).solve(x), component)
            lower, upper = _bounds(matrix, x, component)
            low, high = max(low, lower), min(high, upper)
        elif is_m_matrix(identity * (middle := (low + high) / 2) - matrix):
            high = middle
        else:
            low = middle
        if high - low <= TOLERANCE:
            return min(high, 1.0)
    return math.nan


def _bounds(matrix: sparse.csr_array, x: Floats, component: Ints) -> tuple[float, float]:
    """Bounds on the largest of the components' radii."""
    ratio = matrix @ x / x
    high = float(ratio.max())
    # The lower bound holds for any x ≥ 0. Leaving out the negligible entries, which are the last
    # to settle, lets it close when the eigenvector is concentrated in a small part of the graph.
    low = 0.0
    for kept in x, np.maximum(x - 1e-12, 0):
        least = np.full(component.max() + 1, np.inf)
        support = kept > 0
        np.minimum.at(least, component[support], (matrix @ kept)[support] / kept[support])
        low = max(low, float(least.max()))
    return low, high


def _rescale(x: Floats, component: Ints) -> Floats:
    """Positive, with a largest entry of 1 in each component."""
    largest = np.full(component.max() + 1, TINY)
    x = np.maximum(x, TINY)
    np.maximum.at(largest, component, x)
    return np.maximum(x / largest[component], TINY)
