"""Solving (I − M) x = b on a sparse chain, accurately even where walks are very long.

A chain is held as its moves between distinct nodes and its exit probabilities. The diagonal of
I − M is their sum, never 1 − m_ii, which would cancel when a self-loop is near 1.

A large chain is solved by iteration, and refined until the residual calls for no more change.
Where iteration stalls, the thin parts are eliminated first; a core that still resists gets sparse
LU if its fill is affordable, and otherwise a long, preconditioned iteration.
"""

import functools
from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import sparse

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.graphs.dense_methods import invert, product
from fastwalk.graphs.reachability import SMALL
from fastwalk.graphs.sparse_methods import bicgstab, factorise, gauss_seidel, has_small_bandwidth

FIRST_ITERATIONS, LAST_ITERATIONS = 100, 5_000  # of BiCGSTAB, at the first try and at the last
MOST_WORK = 3e9  # iterations × edges in the last try, which take a minute or two
REFINEMENTS = 12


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
        """`stalled` names the parts on which quick iteration isn't worth trying, and may grow.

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
        own = []
        for gone, into, _, _ in self.rounds:
            own.append(rhs[gone])
            rhs = rhs[~gone] + into @ own[-1]
        solution = self.core.solve(rhs, stalled)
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
