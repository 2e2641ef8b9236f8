"""The dense inverse N = (I − M)⁻¹, with every entry accurate however small or large.

Half of the nodes are eliminated at a time by Grassmann, Taksar and Heyman's rule: a walk that comes
back through them is one more self-loop, and a diagonal entry of I − M is the sum of the ways to
leave, never 1 − m_ii. So nothing is ever subtracted.
"""

import numpy as np

from fastwalk.arrays import Floats

TILE = 64  # BLAS multiplies matrices up to this size on one thread


def invert(moves: Floats, exits: Floats) -> Floats:
    """N, from M (whose diagonal is ignored) and the column [K, 1] of exit probabilities."""
    if len(exits) == 1:
        return 1 / exits
    if len(exits) == 2:
        return _invert_pair(moves[0, 1], moves[1, 0], exits[0, 0], exits[1, 0])
    half, times = len(exits) // 2, np.matmul if len(exits) <= TILE else product
    out, back, early = moves[:half, half:], moves[half:, :half], exits[:half]
    first = invert(moves[:half, :half], early + np.add.reduce(out, 1, keepdims=True))
    arrivals, returns = times(first, out), times(back, first)
    onward = moves[half:, half:] + times(back, arrivals)
    second = invert(onward, exits[half:] + times(returns, early))
    visits = np.empty(moves.shape)
    visits[half:, half:] = second
    visits[half:, :half] = times(second, returns)
    visits[:half, half:] = times(arrivals, second)
    visits[:half, :half] = first + times(arrivals, visits[half:, :half])
    return visits


def _invert_pair(out: float, back: float, early: float, late: float) -> Floats:
    """The same steps for two nodes. That is half of all calls, and numbers beat tiny arrays."""
    first = 1 / (early + out)
    arrivals, returns = first * out, back * first
    second = 1 / (late + returns * early)
    below = second * returns
    return np.array([[first + arrivals * below, arrivals * second], [below, second]])


def product(left: Floats, right: Floats) -> Floats:
    """left @ right, with the same bits for any number of BLAS threads.

    Dask's workers run one thread, and must find the very values that a local run does.
    """
    if max(*left.shape, *right.shape) <= TILE:
        return left @ right
    if right.size == len(right):
        return np.asarray(np.einsum("ij,j...->i...", left, right))
    rows, tiles = _tiles(left), _tiles(right)
    whole = np.zeros((len(rows), *tiles.shape[1:]))
    for row, total in zip(rows, whole, strict=True):
        for tile, across in zip(row, tiles, strict=True):
            if tile.any():
                total += tile @ across
    return whole.swapaxes(1, 2).reshape(len(rows) * TILE, -1)[: len(left), : right.shape[1]]


def _tiles(matrix: Floats) -> Floats:
    """[row of tiles, column of tiles, TILE, TILE], padded with zeros."""
    padded = np.pad(matrix, [(0, -size % TILE) for size in matrix.shape])
    return np.ascontiguousarray(padded.reshape(len(padded) // TILE, TILE, -1, TILE).swapaxes(1, 2))
