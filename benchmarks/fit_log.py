"""Fitting a large event log, beside the time that Polars needs just to read and sort it.

The events are shuffled, with text for sessions and pages and ISO times. Polars is told the types
and the format of the times, which is its quickest way; fastwalk works them out. Each contender
runs in a process of its own, so that the peak memory is its alone.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas  # noqa: F401  (loading it is no part of the fit)
import polars as pl

from benchmarks.figures import Figure, Report
from benchmarks.measuring import isolated, timed
from fastwalk.graphs.files import write_graph
from fastwalk.logs.reading import fit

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
    graph = fit(path, reward="seconds", repeats="keep")  # A few views coincide by chance.
    write_graph(graph, path.with_name("graph.csv"), overwrite=True)


def _seconds(work: Callable[[Path], None], path: Path) -> float:
    return timed(work, path).seconds


def measure() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.csv"
        isolated(write_log, path, EVENTS)
        works = read_and_sort, fit_and_write
        rounds = [[isolated(_seconds, work, path) for work in works] for _ in range(2)]
    engine, ours = (min(run.value for run in runs) for runs in zip(*rounds, strict=True))
    peak = max(fitted.megabytes for _, fitted in rounds)
    return [
        Figure(f"Polars reads and sorts {EVENTS:,} events", engine, "s"),
        Figure("fastwalk fits them", ours, "s"),
        Figure("Fitting, against reading and sorting", ours / engine, "×", at_most=2),
        Figure("Peak memory in fitting", peak / 1e3, "GB", at_most=2),
    ]
