"""Fitting a large event log, beside the time that Polars needs just to read and sort it.

The events are shuffled, with text for sessions and pages and ISO times. Polars is told the types
and the format of the times, which is its quickest way; fastwalk works them out. Each contender
runs in a process of its own, so that the peak memory is its alone.
"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas  # noqa: F401  (loading it is no part of the fit)
import polars as pl
import psutil

from benchmarks.figures import Figure
from fastwalk.graphs.files import write_graph
from fastwalk.logs import fit

EVENTS = 10_000_000
PAGES = 10_000
ISO = "%Y-%m-%dT%H:%M:%S"


def write_log(path: Path, events: int) -> None:
    rng = np.random.default_rng(0)
    session = np.cumsum(rng.random(events) < 0.2)
    began = rng.integers(1_700_000_000, 1_702_600_000, session[-1] + 1)
    numbers = {
        "session": session,
        "time": began[session] + rng.integers(0, 1_500, events),
        "page": rng.zipf(1.3, events) % PAGES,
    }
    pl.DataFrame(numbers)[rng.permutation(events)].lazy().select(
        session=pl.format("s{}", "session"),
        time=pl.from_epoch("time").dt.strftime(ISO),
        page=pl.format("/page/{}", "page"),
    ).sink_csv(path)


def read_and_sort(path: Path) -> None:
    times = pl.col("time").str.to_datetime(ISO, cache=False)
    pl.read_csv(path, infer_schema=False).with_columns(times).sort("session", "time")


def fit_and_write(path: Path) -> None:
    write_graph(fit(path, reward="seconds"), path.with_name("graph.csv"), overwrite=True)


def _watch(work: Callable[[Path], None], path: Path) -> tuple[float, int]:
    """Seconds, and the most memory resident. The system's own peak would include the parent's."""
    process, done, resident = psutil.Process(), threading.Event(), [0]

    def sample() -> None:
        while not done.wait(0.002):
            resident.append(process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    began = time.perf_counter()
    work(path)
    done.set()
    return time.perf_counter() - began, max(resident)


def measure(events: int = EVENTS, repeats: int = 2) -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        path = Path(folder) / "events.csv"
        pool.apply(write_log, (path, events))
        rounds = [
            [pool.apply(_watch, (work, path)) for work in (read_and_sort, fit_and_write)]
            for _ in range(repeats)
        ]
    engine, ours = (min(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
    peak = max(memory for _, (_, memory) in rounds)
    return [
        Figure(f"Polars reads and sorts {events:,} events", engine, "s"),
        Figure(f"fitting {events:,} events", ours, "s"),
        Figure("fitting a log, against reading and sorting it", ours / engine, "×", at_most=3),
        Figure(f"peak memory in fitting {events:,} events", peak / 1e9, "GB", at_most=2),
    ]


if __name__ == "__main__":
    for figure in measure():
        print(f"{figure.name}: {figure.value:.3g} {figure.unit} {figure.target}")
