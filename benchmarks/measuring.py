"""Timing runs and commands, finding their peak memory, and checking that two samples agree.

Slow libraries are imported where they are used, so that they weigh on no command that is timed.
"""

import contextlib
import io
import math
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import fastwalk
from benchmarks.figures import Figure
from fastwalk.arrays import Floats

Value = TypeVar("Value")

SPAWN = multiprocessing.get_context("spawn")


class Timed(NamedTuple, Generic[Value]):
    value: Value
    seconds: float


def timed(work: Callable[..., Value], *arguments: Any, **options: Any) -> Timed[Value]:
    began = time.perf_counter()
    return Timed(work(*arguments, **options), time.perf_counter() - began)


def play(source: Any, policy: Any, epochs: int, seeds: int, **options: Any) -> Floats:
    """Each seed's final regret from a whole `fastwalk.run`, on one thread unless told otherwise."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        options = {"threads": 1, "progress": False} | options
        return fastwalk.run(source, policy, epochs=epochs, seeds=seeds, **options)[0].final()


def epoch_cost(source: Any, policy: Any, epochs: int, seeds: int, **options: Any) -> float:
    """Nanoseconds for an epoch of one seed, in the quickest of three runs."""
    seconds = min(timed(play, source, policy, epochs, seeds, **options).seconds for _ in range(3))
    return seconds * 1e9 / (epochs * seeds)


def in_turns(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least CPU seconds of each work. They take turns, so that a busy spell slows them all."""
    least = [math.inf] * len(works)
    for _ in range(rounds):
        for place, work in enumerate(works):
            began = time.process_time()
            work()
            least[place] = min(least[place], time.process_time() - began)
    return least


def agreement(name: str, pairs: Iterable[tuple[Floats, Floats]]) -> Figure:
    """The lowest Kolmogorov–Smirnov p-value. Rounding keeps equal sums of gaps equal."""
    from scipy import stats

    least = min(stats.ks_2samp(a.round(6), b.round(6), method="asymp").pvalue for a, b in pairs)
    return Figure(f"{name}: lowest p-value", float(least), "", at_least=1e-4)


class Cost(NamedTuple, Generic[Value]):
    value: Value
    seconds: float  # from the start of the process to its end
    megabytes: float


def isolated(work: Callable[..., Value], *arguments: Any) -> Cost[Value]:
    """Do some work in a new process, so that the peak memory is its alone."""
    began = time.perf_counter()
    with ProcessPoolExecutor(1, SPAWN) as pool:
        value, megabytes = pool.submit(_with_peak, work, *arguments).result()
    return Cost(value, time.perf_counter() - began, megabytes)


def command(*words: object) -> Cost[int]:
    """Of a whole `fastwalk` command. The value is how many selections it compiled or loaded."""
    return isolated(_command, [str(word) for word in words])


def _command(words: list[str]) -> int:
    from fastwalk.cli import main

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(words, standalone_mode=False)
    parts = sys.modules.get("fastwalk.jit.parts")  # `summary` loads none.
    return sum(code.function.__name__ == "select" for code, _ in parts._compiled) if parts else 0


def _with_peak(work: Callable[..., Value], *arguments: Any) -> tuple[Value, float]:
    value = work(*arguments)
    if sys.platform == "linux":  # there getrusage would count the parent's peak too
        status = Path("/proc/self/status").read_text()
        return value, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return value, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
