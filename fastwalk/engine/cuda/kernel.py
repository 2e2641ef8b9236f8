"""The kernel, alone because Numba's simulator swaps `cuda` in its module while it runs."""

from collections.abc import Callable

import numba
from numba import cuda

from fastwalk.arrays import i64, u32
from fastwalk.engine.cuda import lane
from fastwalk.engine.epoch import Block, Rules
from fastwalk.engine.moves import Moves
from fastwalk.jit import interpreted


def thread(rules: Rules) -> Callable[..., None]:
    """The kernel for `rules`, as plain Python."""
    run = lane.epochs(rules)
    run = interpreted(run) if numba.config.ENABLE_CUDASIM else run

    def epochs(table: Moves, b: Block, last: int, budget: int) -> None:
        index = cuda.grid(1)
        if index < len(b.walks.length):
            run(table, b, i64(u32(index)), last, budget)

    return epochs
