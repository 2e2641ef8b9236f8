"""The two operations on which exponential weights spend their time, in full double precision."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastwalk.arrays import Floats, i64, u64
from fastwalk.jit import jitable, on_cpu

_REACH, _STEPS = 128, 256
_ROUND = 1.5 * 2.0**52  # adding this rounds to a whole number
_WHOLE = np.exp(np.arange(-_REACH, _REACH + 1.0))
_PART = np.exp(np.arange(_STEPS) / _STEPS)


@jitable
def exp(x: float) -> float:
    """The nearest multiple of 1/256 is looked up, and the rest comes from Taylor's series."""
    if not abs(x) < _REACH:
        return math.exp(x)
    steps = x * _STEPS + _ROUND - _ROUND
    rest, place = x - steps * (1 / _STEPS), u64(i64(steps) + _REACH * _STEPS)
    near: float = _WHOLE[place // u64(_STEPS)] * _PART[place % u64(_STEPS)]
    square = rest * rest
    return near + near * (rest + square * (1 / 2 + rest * (1 / 6) + square * (1 / 24)))


def padded(size: int) -> int:
    """The length that `dot` needs for `size` terms."""
    return -(-size // 4) * 4


@jitable
def dot(a: Floats, b: Floats) -> float:
    """Σ a·b over contiguous arrays of one `padded` length, as four interleaved sums."""
    s0 = s1 = s2 = s3 = 0.0
    for i in range(0, len(a), 4):
        s0, s1 = s0 + a[i] * b[i], s1 + a[i + 1] * b[i + 1]
        s2, s3 = s2 + a[i + 2] * b[i + 2], s3 + a[i + 3] * b[i + 3]
    return (s0 + s2) + (s1 + s3)


@intrinsic  # type: ignore[untyped-decorator]
def _four_sums(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        four = ir.VectorType(ir.DoubleType(), 4)
        arrays = [context.make_array(a)(context, builder, values[0])]
        arrays.append(context.make_array(b)(context, builder, values[1]))
        sums = cgutils.alloca_once_value(builder, four(None))
        count = builder.lshr(arrays[0].nitems, arrays[0].nitems.type(2))
        with cgutils.for_range(builder, count) as loop:
            starts = (builder.bitcast(array.data, four.as_pointer()) for array in arrays)
            x, y = (builder.load(builder.gep(start, [loop.index]), align=8) for start in starts)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(x, y)), sums)
        parts = [builder.extract_element(builder.load(sums), ir.IntType(32)(i)) for i in range(4)]
        return builder.fadd(builder.fadd(*parts[::2]), builder.fadd(*parts[1::2]))

    return a.dtype(a, b), generate


@on_cpu(dot)
def _dot_in_one_vector(a: Floats, b: Floats) -> float:
    """The same sums to the bit. The compiler doesn't see for itself that they fit a vector."""
    return float(_four_sums(a, b))
