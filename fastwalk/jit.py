"""The only place that knows how Numba compiles and caches.

A *jitable* is a plain function that kernels inline, on the CPU or the GPU; Python can call it
too. A *kernel* is an entry point from Python. Neither may allocate: with Numba's reference
counting on, the epoch loop runs several times slower.
"""

import functools
import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_COMPILED_SOURCES = (
    *("jit.py", "rng.py", "sampling/*.py"),
    *("engine/**/*.py", "policies/*.py", "adversaries/*.py"),
)


def jitable(function: Function, *, bounds: bool = False) -> Function:
    """Let kernels call `function`. With `bounds`, an index out of range raises IndexError, except
    on a GPU, for which Numba has no such check.
    """
    if bounds:
        on_cpu(function, boundscheck=True)(function)
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def on_cpu(function: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    """Decorates what CPU kernels run in place of `function`, with the same result."""

    def register(body: Function) -> Function:
        settings = {"forceinline": True, **_OPTIONS, **options}
        overload(function, jit_options=settings, strict=False, target="cpu")(lambda *_, **__: body)
        return body

    return register


def kernel(function: Function, *, variant: str | None = "") -> Function:
    """Compile `function` on first use, and keep it on disk unless `variant` is None.

    For a closure, `variant` must name everything that it closes over.
    """
    # The name picks the cache file, and keeps apart the symbols of a function's variants.
    # Numba itself notices edits only to the file that defines the kernel.
    label = hashlib.sha256(f"{_sources_digest()} {variant}".encode()).hexdigest()[:16]
    function.__qualname__ = f"{function.__name__}_{label}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if variant is not None and compiled is not function:
        compiled._cache = _NamedCache(function)
    return cast(Function, compiled)


def interpreted(compiled: Function) -> Function:
    """The plain Python function behind a kernel."""
    function = getattr(compiled, "py_func", compiled)
    return cast(Function, np.errstate(over="ignore")(function))  # random streams wrap by design


def record(**fields: type) -> np.dtype[Any]:
    """A C struct, whose fields read as attributes in kernels and in Python alike."""
    assert not set(fields) & set(dir(np.record)), "in Python, a method would hide that field"
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def aligner(axes: tuple[tuple[int, ...], ...]) -> Callable[[Any, int], Any]:
    """A function of (state, size) that returns the state, and tells the compiler that `axes` all
    have that size. Each is a path through nested tuples to an array, and then its axis.

    Arrays of one shape can then share their index arithmetic, and bounds checks leave the loops.
    """

    @intrinsic  # type: ignore[untyped-decorator]
    def rebuild(_: Any, state: Any, size: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, known = values[0], context.cast(builder, values[1], size, numba.intp)
            for *path, axis in axes:
                array = functools.reduce(operator.getitem, path, state)
                shape = context.data_model_manager[array].get_field_position("shape")
                value = builder.insert_value(value, known, [*path, shape, axis])
            return value

        return state(state, size), generate

    def align(state: Any, size: int) -> Any:
        return state

    on_cpu(align)(lambda state, size: rebuild(state, size))
    return align


@jitable
def prefetch(array: Any, *index: int) -> None:
    """Start to load an element that will soon be needed. It changes nothing but the time."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        place = [context.cast(builder, value, kind, numba.intp) for value, kind in parts]
        held = context.make_array(array)(context, builder, values[0])
        pointer = cgutils.get_item_pointer(context, builder, array, held, place)
        read, locality, data = map(cgutils.int32_t, (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(pointer, cgutils.voidptr_t), read, locality, data])

    return numba.void(array, index), generate


on_cpu(prefetch)(lambda array, *index: _prefetch(array, index))


class _NamedCache(FunctionCache):  # type: ignore[misc]
    """Trusts a kernel's name, where Numba would pickle its closure, unstably, for a key."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()


@functools.cache
def _sources_digest() -> str:
    package = Path(__file__).parent
    digest = hashlib.sha256(f"bounds={numba.config.BOUNDSCHECK}".encode())
    for pattern in _COMPILED_SOURCES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
