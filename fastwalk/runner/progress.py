"""Telling standard error how far a run has come: a bar on a terminal, rare lines elsewhere."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from fastwalk import jit
from fastwalk.arrays import Floats
from fastwalk.runner.tasks import Task

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

LINE_SECONDS = 30.0
_BAR_SECONDS = 0.2


class Progress:
    """The rate counts epochs. The time left goes by their rough cost, which varies by policy."""

    def __init__(self, work: Sequence[Task], shown: bool) -> None:
        self._total = sum(whole.seconds for whole in work)
        self._finished = np.zeros(3)  # the sum of the finished tasks' `_measure`
        self._began = self._said_at = time.monotonic()
        self._shown, self._epochs = shown, 0.0
        self._compiling = ""  # the latest kernel to be compiled since any epoch was done
        # The bar waits until there is something to show, since a quick run needs none.
        self._bar: Bar | None = None
        self._may_have_bar = shown

    @contextmanager
    def showing(self) -> Iterator[None]:
        try:
            with jit.announcing(lambda title: setattr(self, "_compiling", title)):
                yield
        finally:
            if self._bar:
                self._bar.stop()

    def say_if_compiling(self) -> None:
        if self._compiling:
            self.say(f"compiling {self._compiling}")

    def say(self, words: str) -> None:
        """Name a step that comes before the epochs."""
        if bar := self._terminal():
            bar.update(bar.task_ids[0], description=words, refresh=True)

    def begin(self) -> None:
        """Start the clock."""
        self._began = self._said_at = time.monotonic()

    def finished(self, task: Task) -> None:
        self._finished += _measure(task)

    def show(self, running: Iterable[Task]) -> None:
        now = time.monotonic()
        if not self._shown or now - self._said_at < min(_BAR_SECONDS, LINE_SECONDS):
            return
        if not (bar := self._terminal()) and now - self._said_at < LINE_SECONDS:
            return
        self._said_at = now
        epochs, cost, done = sum(map(_measure, running), self._finished).tolist()
        words, elapsed = "starting", now - self._began
        if epochs > self._epochs:
            self._epochs, self._compiling = epochs, ""
        if self._compiling:
            words = f"compiling {self._compiling}"
        elif cost > 0:
            left = elapsed * max(0, self._total - done) / cost
            words = f"{_spell_count(epochs / elapsed)} epochs/s, {spell_seconds(left)} left"
        if bar:
            bar.update(bar.task_ids[0], completed=done, description=words, refresh=True)
        else:
            print(f"{done / self._total:4.0%}  {words}", file=sys.stderr, flush=True)

    def _terminal(self) -> "Bar | None":
        if self._may_have_bar:
            self._may_have_bar, self._bar = False, _bar()
            if self._bar:
                self._bar.add_task("", total=self._total)
                self._bar.start()
        return self._bar


def _bar() -> "Bar | None":
    """A bar, if standard error can show one. rich decides, but is slow to import, so the
    plain cases are ruled out first.
    """
    forced = os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"}
    if not (forced or "IPython" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        return None
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_interactive or console.is_jupyter):
        return None
    return progress.Progress(
        progress.BarColumn(30),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )


def spell_seconds(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _spell_count(count: float) -> str:
    for word, size in (("billion", 1e9), ("million", 1e6)):
        if count >= size:
            return f"{count / size:,.1f} {word}"
    return f"{count:,.0f}"


def _measure(task: Task) -> Floats:
    """The epochs that this run has done of a task, their cost, and that of all that are done."""
    own, each = task.advanced - task.inherited, task.seconds / task.epochs
    return np.array([own, own * each, task.advanced * each])
