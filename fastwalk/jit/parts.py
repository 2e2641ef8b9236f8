"""Parts: kernels that are compiled apart, and linked only when they run.

A part is a function of `(state, lo, hi, t)` that works on lanes `lo` to `hi` and returns a whole
number. Its state is a NamedTuple, of which it gets only the fields that its own body names. That is
packed into a row of words, so that all parts have one signature once they are compiled. A loop can
then call any of them through its address, and is itself compiled once.
"""

import functools
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np

from fastwalk.arrays import Ints, address, u32
from fastwalk.jit import internals, jitable, kernel
from fastwalk.jit.internals import Slot

Axes = frozenset[tuple[int, ...]]
"""Axes of the arrays in nested tuples. Each is the path to its array, and then its number."""

_compiled: dict[tuple["Code", Any], tuple[Callable[..., int], int, Any]] = {}
_compiling = threading.Lock()
_slot = functools.cache(Slot)  # Short runs lay out thousands of them.
_WHOLE = Slot(np.dtype(np.int64))


class Code(NamedTuple):
    """A part's function, and what `kernel` needs to know of it."""

    function: Callable[[Any, int, int, int], int]
    variant: str | None = ""
    title: str = "the engine"
    alone: bool = False  # Compile it for one lane only, without the loops over lanes.


class Packed:
    """A state, which is nested tuples of numbers and arrays, laid out for compiled parts.

    The words are the number of lanes, and then each number's bytes and each array's address, shape
    and strides. The compiler is told that the `lane_axes` share the first word: arrays of one shape
    then share their index arithmetic, and a plug-in's bounds checks leave the loops over lanes.
    """

    def __init__(self, state: Any, lanes: int, lane_axes: Collection[tuple[int, ...]] = ()) -> None:
        self.state, self.lanes = state, lanes
        self._lane_axes: dict[tuple[int, ...], tuple[int, ...]] = {}
        for *path, axis in sorted(lane_axes):
            self._lane_axes[*path,] = (*self._lane_axes.get((*path,), ()), axis)

    @functools.cached_property
    def laid_out(self) -> tuple[Any, Ints]:
        """The layout, and the words."""
        words = [self.lanes]
        return self._lay_out(self.state, (), words), np.array(words, np.int64)

    def _lay_out(self, item: Any, path: tuple[int, ...], words: list[int]) -> Any:
        if isinstance(item, np.ndarray):
            words += (address(item), *item.shape, *item.strides)
            flags, axes = item.flags, self._lane_axes.get(path, ())
            assert not axes or all(item.shape[axis] == self.lanes for axis in axes)
            order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            return _slot(item.dtype, item.ndim, order, flags.writeable, axes)
        if isinstance(item, tuple):
            members = [self._lay_out(part, (*path, i), words) for i, part in enumerate(item)]
            return type(item), *members
        if type(item) is int:
            words.append(item)
            return _WHOLE
        number = np.asarray(item)
        words.append(int.from_bytes(number.tobytes().ljust(8, b"\0"), "little", signed=True))
        return _slot(number.dtype)


class Part:
    """Code that is bound to its state. Python calls it with t, and a kernel `call`s its `link`."""

    def __init__(self, code: Code, packed: Packed, *, compiled: bool = True) -> None:
        assert packed.lanes == 1 or not code.alone
        self._packed = packed  # The addresses hold only while the arrays live.
        self.link: int | None = None
        self.run: Callable[[int], int]
        if compiled and not numba.config.DISABLE_JIT:
            layout, words = packed.laid_out
            (function, entry, _), state = _compile(code, layout), address(words)
            self._addresses = np.array([entry, state], np.int64)
            self.link = address(self._addresses)
            self.run = functools.partial(function, state, 0, 0)
        else:
            self.run = functools.partial(code.function, packed.state, u32(0), u32(packed.lanes))


@functools.partial(jitable, cpu=lambda part, t: internals.call(part, t))
def call(part: Any, t: int) -> int:
    """Run a part. In a kernel that is its `link`, and in Python the Part itself."""
    done: int = part.run(t)
    return done


def leaves(state: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """The arrays and numbers in nested tuples, each after the path to it."""
    if isinstance(state, tuple):
        for place, part in enumerate(state):
            yield from leaves(part, (*path, place))
    else:
        yield path, state


def axes_of(state: Any, size: int) -> Axes:
    """The axes that have this size."""
    shapes = ((path, np.shape(leaf)) for path, leaf in leaves(state))
    return frozenset((*path, i) for path, shape in shapes for i, n in enumerate(shape) if n == size)


def _compile(code: Code, layout: Any) -> tuple[Callable[..., int], int, Any]:
    if known := _compiled.get((code, layout)):
        return known
    with _compiling:
        if (code, layout) not in _compiled:
            variant = f"{code.variant} {code.alone} {_describe(layout)}"
            names = code.function.__code__.co_names
            compiled = kernel(
                code.function,
                variant=None if code.variant is None else variant,
                title=code.title,
                pipeline_class=internals.part_compiler(layout, names, code.alone),
            )
            _compiled[code, layout] = *internals.entry_points(compiled), compiled
        return _compiled[code, layout]


def _describe(layout: Any) -> Any:
    """A layout without its classes, of which only the names of the fields reach the code."""
    if isinstance(layout, Slot):
        return layout
    return getattr(layout[0], "_fields", None), *map(_describe, layout[1:])
