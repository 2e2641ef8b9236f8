"""How the package uses Numba.

A *jitable* is a plain function that kernels inline, on the CPU or the GPU; Python can call it
too. A *kernel* is an entry point from Python, kept on disk once it is compiled. A *part* is a
kernel that other kernels call without being compiled with it: see `parts`. None may allocate.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from fastwalk.jit import internals

Function = TypeVar("Function", bound=Callable[..., Any])

_listeners: list[Callable[[str], None]] = []


def jitable(
    function: Function, *, guarded: bool = False, cpu: Callable[..., Any] | None = None
) -> Function:
    """Let kernels call `function`. CPU kernels run `cpu` in its place, if that is given.

    If it is `guarded`, as a plug-in's are, an index out of range raises IndexError, and Ctrl-C can
    end a `while` loop. A GPU has neither.
    """
    guards = {"boundscheck": True, "pipeline_class": internals.Interruptible} if guarded else {}
    options = internals.INLINED_OPTIONS | guards
    register = overload(function, jit_options=options, strict=False, target="cpu")
    register(lambda *_, **__: cpu or function)
    return cast(Function, register_jitable(forceinline=True, **internals.OPTIONS)(function))


def kernel(
    function: Function, *, variant: str | None = "", title: str = "the engine", **options: Any
) -> Function:
    """Compile `function` on first use, and keep it on disk unless `variant` is None.

    For a closure, `variant` must name everything that it closes over. `title` is what the user
    is told is compiling.
    """
    compiled = numba.njit(nogil=True, **internals.OPTIONS, **options)(function)
    if compiled is not function:  # which it is when NUMBA_DISABLE_JIT is set
        key = (
            None if variant is None else f"{function.__module__}.{function.__qualname__} {variant}"
        )
        internals.keep_on_disk(compiled, key, functools.partial(_announce, title))
    return cast(Function, compiled)


def across_lanes(hook: Function) -> Function:
    """Marks a built-in's hook that is called once, with a range of lanes where others take one.

    Its innermost loops can then run over the lanes, and so vectorise. The engine allows it of
    `prepare`, `finish` and `set_lengths`.
    """
    vars(hook)["across_lanes"] = True
    return hook


def is_across_lanes(hook: Callable[..., Any]) -> bool:
    return hasattr(hook, "across_lanes")


def interpreted(compiled: Function) -> Function:
    """The plain Python function behind a kernel."""
    function = getattr(compiled, "py_func", compiled)
    return cast(Function, np.errstate(over="ignore")(function))  # random streams wrap by design


@contextlib.contextmanager
def announcing(listener: Callable[[str], None]) -> Iterator[None]:
    """Tell `listener` the title of each kernel that has to be compiled, on any thread."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def _announce(title: str) -> None:
    for listener in tuple(_listeners):
        listener(title)


def record(**fields: type) -> np.dtype[Any]:
    """A C struct, whose fields read as attributes in kernels and in Python alike."""
    assert not set(fields) & set(dir(np.record)), "in Python, a method would hide that field"
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


@functools.partial(jitable, cpu=lambda array, *index: internals.prefetch(array, index))
def prefetch(array: Any, *index: int) -> None:
    """Start to load an element that will soon be needed. It changes nothing but the time."""


@functools.partial(jitable, cpu=lambda condition, yes, no: internals.select(condition, yes, no))
def either(condition: bool, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for a condition that is random."""
    return yes if condition else no


@functools.partial(jitable, cpu=lambda a, b: internals.higher(a, b))
def higher(a: float, b: float) -> float:
    """max(a, b), such that a loop of them vectorises. With a NaN, the result may be either."""
    return max(a, b)


@jitable
def lower(a: float, b: float) -> float:
    """As `higher`, for min(a, b)."""
    return -higher(-a, -b)
