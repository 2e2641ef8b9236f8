"""Ways to solve (I − P) x = b for a large, sparse P whose rows sum to at most 1."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastwalk.arrays import Floats

Solve: TypeAlias = Callable[[Floats], Floats]

LEAST_FILL = "MMD_AT_PLUS_A"
MOST_BANDWIDTH = 2_000  # the widest band in which sparse LU's fill stays affordable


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
    from scipy.sparse.csgraph import connected_components

    order = np.argsort(connected_components(moves, connection="strong")[1], kind="stable")
    ordered, identity = moves[order][:, order], sparse.eye_array(len(order))
    down = factorise(identity - sparse.tril(ordered), "NATURAL")
    up = factorise(identity - sparse.triu(ordered), "NATURAL")
    position = np.argsort(order)
    return lambda rhs: up(down(rhs[order]))[position]


def factorise(system: sparse.sparray, order: str = LEAST_FILL) -> Solve:
    """Sparse LU of an M-matrix, which needs no pivoting."""
    solve: Solve = _lu(system, order).solve
    return solve


def is_m_matrix(system: sparse.sparray) -> bool:
    """Whether a matrix with nothing positive off its diagonal has only positive pivots."""
    try:
        return bool((_lu(system).U.diagonal() > 0).all())
    except RuntimeError:  # a pivot of 0
        return False


def has_small_bandwidth(matrix: sparse.csr_array) -> bool:
    """Whether some order of the nodes keeps every edge short, as in a grid."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if matrix.shape[0] <= MOST_BANDWIDTH:
        return True
    position = np.argsort(reverse_cuthill_mckee(matrix))
    edges = matrix.tocoo()
    return bool(abs(position[edges.row] - position[edges.col]).max(initial=0) <= MOST_BANDWIDTH)


def _lu(system: sparse.sparray, order: str = LEAST_FILL) -> Any:
    from scipy.sparse.linalg import splu

    return splu(system.tocsc(), order, diag_pivot_thresh=0, options={"SymmetricMode": True})


def _dot(one: Floats, other: Floats) -> np.float64:
    return np.float64(np.einsum("i,i", one, other))
