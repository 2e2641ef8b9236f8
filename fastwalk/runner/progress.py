"""Telling standard error how far a run has come: a bar on a terminal, rare lines elsewhere."""

import functools
import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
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
    """The progress of one run, shown until `closing` closes. Its work may be added in rounds.

    The rate counts epochs. The time left goes by their rough cost, which varies by policy.
    """

    def __init__(self, shown: bool, closing: ExitStack) -> None:
        self.note = ""  # to show after the rate
        self.foreseen = 0.0  # the `Task.seconds` of the rounds that have yet to be added
        self._shown, self._closing, self._added, self._epochs = shown, closing, 0.0, 0.0
        self._finished = np.zeros(3)  # the sum of the finished tasks' `_measure`
        self._began = self._said_at = time.monotonic()
        self._compiling = ""  # the latest kernel to be compiled since any epoch was done
        closing.enter_context(jit.announcing(lambda title: setattr(self, "_compiling", title)))

    def add(self, work: Iterable[Task]) -> None:
        """Count a round of work into the total. The first starts the clock."""
        if not self._added:
            self._began = time.monotonic()
        self._added += sum(task.seconds for task in work)

    def finished(self, task: Task) -> None:
        self._finished += _measure(task)

    def show(self, running: Iterable[Task] = ()) -> None:
        """Redraw the bar, or print a line, if one is due."""
        now = time.monotonic()
        if not self._shown or now - self._said_at < min(_BAR_SECONDS, LINE_SECONDS):
            return
        if not self._bar and now - self._said_at < LINE_SECONDS:
            return
        self._said_at = now
        epochs, cost, done = sum(map(_measure, running), self._finished).tolist()
        words, elapsed, total = "starting", now - self._began, self._added + self.foreseen or 1
        if epochs > self._epochs:
            self._epochs, self._compiling = epochs, ""
        if self._compiling:
            words = f"compiling {self._compiling}"
        elif cost > 0:
            left = elapsed * max(0, total - done) / cost
            words = f"{epochs / elapsed:,.0f} epochs/s, {spell_seconds(left)} left"
        if self.note:
            words += f", {self.note}"
        if self._bar:
            [line] = self._bar.task_ids
            self._bar.update(line, completed=done / total, description=words, refresh=True)
        else:
            print(f"{done / total:4.0%}  {words}", file=sys.stderr, flush=True)

    @functools.cached_property
    def _bar(self) -> "Bar | None":
        """A bar, if standard error can show one. A quick run ends before it is asked for."""
        # rich decides, but is slow to import, so the plain cases are ruled out first.
        forced = os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"}
        if not (forced or "IPython" in sys.modules or (sys.stderr and sys.stderr.isatty())):
            return None
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        if not (console.is_interactive or console.is_jupyter):
            return None
        words = progress.TextColumn("{task.description}", markup=False)
        columns = progress.BarColumn(30), progress.TaskProgressColumn(), words
        bar = progress.Progress(
            *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        bar.add_task("", total=1)
        return self._closing.enter_context(bar)


def spell_seconds(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _measure(task: Task) -> Floats:
    """Return the epochs that this run has done of a task, their cost, and that of all done."""
    own, each = task.advanced - task.inherited, task.job.seed_seconds / task.job.epochs
    return np.array([own, own * each, task.advanced * each])
