"""Treating a batch system's request to stop like Ctrl-C, so that a run saves its work first."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The second is sent when a limit on CPU time runs out, where the system has such limits.
_REQUESTS = [getattr(signal, name) for name in ("SIGTERM", "SIGXCPU") if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    """A signal has asked the process to end."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def stoppable() -> Iterator[None]:
    """Raise `Stopped` on such a signal. If nothing in here catches it, it ends the process.

    A program that handles the signal itself keeps doing so.
    """
    main = threading.current_thread() is threading.main_thread()
    ours = [number for number in _REQUESTS if main and signal.getsignal(number) == signal.SIG_DFL]

    process = os.getpid()

    def handle(handler: object) -> None:
        for number in ours:
            signal.signal(number, handler)  # type: ignore[arg-type]

    def stop(number: int, _: object) -> None:
        if os.getpid() != process:  # A worker that was forked in here has nothing to save.
            handle(signal.SIG_DFL)
            signal.raise_signal(number)
        handle(signal.SIG_IGN)  # A request often comes twice, and mustn't cut the saving short.
        raise Stopped(number)

    handle(stop)
    try:
        yield
    except Stopped as stopped:
        if stopped.number in ours:
            handle(signal.SIG_DFL)
            signal.raise_signal(stopped.number)
        raise
    finally:
        handle(signal.SIG_DFL)
