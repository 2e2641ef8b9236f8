"""Solving (I − M) x = b, accurately even where walks are very long.

A chain is held as its moves between distinct nodes and its exit probabilities. The diagonal of
I − M is their sum, never 1 − m_ii, which would cancel when a self-loop is near 1. Nodes are
eliminated by the same rule (Grassmann, Taksar and Heyman's): a walk that comes back through the
eliminated nodes is one more self-loop. So nothing is ever subtracted, and tiny entries come out
as accurate as large ones.

Large chains are solved by iteration, and refined until the residual calls for no more change.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError

SMALL = 400  # up to this many nodes, a dense inverse is quicker than iterating
NARROW = 2_000  # the widest band in which sparse LU's fill stays affordable
QUICK, PATIENT = 100, 5_000  # iterations of BiCGSTAB
REFINEMENTS = 12


def invert(moves: Floats, exits: Floats) -> Floats:
    """N = (I − M)⁻¹ by halves, from the dense M (its diagonal is ignored) and the exits."""
    if len(exits) == 1:
        return 1 / exits[:, None]
    half = len(exits) // 2
    out, back = moves[:half, half:], moves[half:, :half]
    first = invert(moves[:half, :half], exits[:half] + out.sum(axis=1))
    arrivals, returns = first @ out, back @ first
    second = invert(moves[half:, half:] + back @ arrivals, exits[half:] + returns @ exits[:half])
    visits = np.empty(moves.shape)
    visits[half:, half:] = second
    visits[half:, :half] = second @ returns
    visits[:half, half:] = arrivals @ second
    visits[:half, :half] = first + arrivals @ visits[half:, :half]
    return visits


def is_narrow(matrix: sparse.csr_array) -> bool:
    """Whether some order of the nodes keeps every edge short, as in a grid."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if matrix.shape[0] <= NARROW:
        return True
    position = np.argsort(reverse_cuthill_mckee(matrix))
    edges = matrix.tocoo()
    return bool(abs(position[edges.row] - position[edges.col]).max(initial=0) <= NARROW)


def factorise(system: sparse.sparray) -> Callable[[Floats], Floats]:
    """Sparse LU of an M-matrix, which needs no pivoting."""
    from scipy.sparse.linalg import splu

    solve: Callable[[Floats], Floats] = splu(
        system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    ).solve
    return solve


class Chain:
    """A sparse chain. It tries the cheapest way to solve first, and remembers what failed."""

    def __init__(self, matrix: sparse.csr_array, exits: Floats, *, reducible: bool = True) -> None:
        moves = matrix - sparse.diags_array(matrix.diagonal())
        self.leave: Floats = exits + moves.sum(axis=1)
        moves.data /= np.repeat(self.leave, np.diff(moves.indptr))
        self.moves, self.exits = moves, exits / self.leave  # given that the walk moves on
        self._reducible = reducible
        self._slow = False

    def solve(self, rhs: Floats) -> Floats:
        rhs = rhs / self.leave
        if len(rhs) <= SMALL:
            return self._visits @ rhs
        if not self._slow:
            if (solution := self._refine(rhs, functools.partial(self._iterate, QUICK))) is not None:
                return solution
            self._slow = True
        if self._reducible:
            return self._reduction.solve(rhs)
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
        product: Floats = self.exits * x + drops.sum(axis=1)
        return product

    def _iterate(self, most: int, rhs: Floats, tolerance: float) -> Floats | None:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        system = LinearOperator(self.moves.shape, lambda x: x - self.moves @ x, dtype=float)
        # From a start of 0, a sparse or constant right side makes the method break down.
        guess = np.random.default_rng(0).random(len(rhs)) * abs(rhs).mean()
        with np.errstate(all="ignore"):
            solution, failed = bicgstab(system, rhs, guess, rtol=tolerance, maxiter=most)
        return None if failed or not np.isfinite(solution).all() else np.asarray(solution)

    @functools.cached_property
    def _visits(self) -> Floats:
        return invert(self.moves.toarray(), self.exits)

    @functools.cached_property
    def _reduction(self) -> "_Reduction":
        return _Reduction(self.moves, self.exits)

    @functools.cached_property
    def _last_resort(self) -> Callable[[Floats, float], Floats | None]:
        if not is_narrow(self.moves):
            return functools.partial(self._iterate, PATIENT)
        try:
            solve = factorise(sparse.eye_array(len(self.exits)) - self.moves)
        except RuntimeError:  # singular in floating point
            return lambda rhs, tolerance: None
        return lambda rhs, tolerance: solve(rhs)


class _Reduction:
    """A chain with its thin parts eliminated: the lines, cycles and trees that stall iteration."""

    def __init__(self, moves: sparse.csr_array, exits: Floats) -> None:
        self.rounds: list[tuple[Flags, sparse.csr_array, sparse.csr_array, Floats]] = []
        rng = np.random.default_rng(0)
        leave = np.ones(len(exits))
        while len(exits) > SMALL:
            gone = _thin_nodes(moves, rng.permutation(len(exits)))
            if gone.sum() * moves.nnz / len(exits) < 1 or gone.mean() < 0.002:
                break
            if gone.all():
                break
            staying = moves[~gone]
            into = staying[:, gone] @ sparse.diags_array(1 / leave[gone])
            out = moves[gone][:, ~gone]
            self.rounds.append((gone, into, out, leave[gone]))
            moves, exits = staying[:, ~gone] + into @ out, exits[~gone] + into @ exits[gone]
            moves = moves - sparse.diags_array(moves.diagonal())
            leave = exits + moves.sum(axis=1)
        self.core = Chain(moves, exits, reducible=False)

    def solve(self, rhs: Floats) -> Floats:
        own = []
        for gone, into, _, _ in self.rounds:
            own.append(rhs[gone])
            rhs = rhs[~gone] + into @ own[-1]
        solution = self.core.solve(rhs)
        for gone, _, out, leave in reversed(self.rounds):
            whole = np.empty(len(gone))
            whole[~gone], whole[gone] = solution, (own.pop() + out @ solution) / leave
            solution = whole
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
