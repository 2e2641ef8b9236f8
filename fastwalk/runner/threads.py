"""The threads that a run starts. The main thread only waits, so Ctrl-C always reaches it."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_THREAD_NAME = "fastwalk"


def interruptibly(
    function: Callable[..., T], *arguments: object, meanwhile: Callable[[], None] = lambda: None
) -> T:
    """Call a function on another thread, and wait for it in a way that Ctrl-C can end.

    On the main thread Numba's compiler would swallow the interruption, or fail oddly on it.
    """
    with own_threads(1) as thread:
        future = thread.submit(function, *arguments)
        while not wait([future], timeout=0.1).done:
            meanwhile()
        return future.result()


def still_busy(seconds: float) -> bool:
    """Whether, after waiting this long, a thread of an interrupted run is still busy."""
    deadline = time.monotonic() + seconds
    ours = [thread for thread in threading.enumerate() if thread.name.startswith(_THREAD_NAME)]
    for thread in ours:
        thread.join(max(0, deadline - time.monotonic()))
    return any(thread.is_alive() for thread in ours)


@contextmanager
def own_threads(count: int) -> Iterator[Executor]:
    """Nobody waits for these after an interruption: one may be deep in a compilation."""
    executor = ThreadPoolExecutor(count, _THREAD_NAME)
    try:
        yield executor
    finally:
        executor.shutdown(wait=False)
