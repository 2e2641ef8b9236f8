"""The CUDA back end: a thread for each seed. CUDA itself is imported only when asked for."""

import importlib.util
from collections.abc import Iterator
from types import ModuleType

from fastwalk.engine.job import Job, Tick
from fastwalk.engine.ledger import Ledger
from fastwalk.errors import FastwalkError


def rehearse(job: Job) -> None:
    """Compile the kernel, and refuse a job that doesn't fit the card."""
    _driver().rehearse(job)


def run(job: Job, seeds: range, width: int | None, tick: Tick, checked: bool) -> Iterator[Ledger]:
    """The ledger of each block of `seeds`. A run that is `checked` never gets here."""
    yield from _driver().run(job, seeds, width, tick)


def _driver() -> ModuleType:
    if importlib.util.find_spec("numba_cuda") is None:
        raise FastwalkError(
            '--device cuda needs the CUDA extra. Install it with: pip install "fastwalk[cuda]"'
        )
    from fastwalk.engine.cuda import driver

    driver.require_card()
    return driver
