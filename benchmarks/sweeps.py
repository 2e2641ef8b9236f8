"""What the runner and the store cost on top of the engine, and what a second thread gains.

Commands are timed whole, from start-up to printed summary, each in a process of its own.
Compilation is left out by running the engine here first, which fills Numba's cache.
"""

import functools
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import fastwalk
from benchmarks.figures import Figure, Report
from benchmarks.measuring import SPAWN, command, in_turns, play, timed
from fastwalk.engine.simulation import compile_and_check, simulate
from fastwalk.runner.sweeps import read_sweep

_UCB = {"graphs": "ring", "policies": "ucb"}
_SWEEP = f"""
seeds = 256
epochs = 10_000
graphs = [{{ name = "ring", best_loop = {[(100 + i) / 200 for i in range(40)]} }}]
policies = ["greedy", {{ name = "ucb", scale = {[i / 25 for i in range(1, 25)]} }}]
"""
_SAMPLED = 7  # the engine alone is timed on one part in so many, before and after the command


def measure() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        return [*_million(Path(folder)), *_sweep(Path(folder)), _many_graphs(), *_threads()]


def _million(folder: Path) -> Report:
    (experiment, long), _ = read_sweep(_UCB | {"epochs": [1_000, 200_000]})
    compile_and_check(experiment)

    def engine() -> float:
        began, blocks = time.perf_counter(), 1_000_000 // 256 // _SAMPLED
        for block in range(blocks):
            simulate(experiment, range(256 * block, 256 * (block + 1)))
        return (time.perf_counter() - began) * 1_000_000 / (256 * blocks)

    out = folder / "million.h5"
    before = engine()
    run = command("run", "ring", "-p", "ucb", "-T", "1e3", "-n", "1e6", "--threads=1", "-o", out)
    alone = (before + engine()) / 2
    began = time.perf_counter()  # with next to no cost of starting blocks and keeping checkpoints
    simulate(long, range(256))
    unbroken = (time.perf_counter() - began) * 1e9 / (256 * long.epochs)
    summary = command("summary", out)
    out.unlink()
    return [
        Figure("Million seeds: share of the engine's rate", alone / run.seconds, "×", at_least=0.7),
        Figure("Million seeds: share of its rate at T = 200,000", unbroken / run.seconds, "×"),
        Figure("Million seeds: peak memory of run", run.megabytes, "MB", at_most=500),
        Figure("Million seeds: peak memory of summary", summary.megabytes, "MB", at_most=500),
    ]


def _sweep(folder: Path) -> Report:
    spec = folder / "sweep.toml"
    spec.write_text(_SWEEP)
    experiments, _ = read_sweep(spec)
    sample = experiments[::_SAMPLED]
    for experiment in sample:
        compile_and_check(experiment)

    def engine() -> float:
        began = time.perf_counter()
        for experiment in sample:
            simulate(experiment, range(256))
        return (time.perf_counter() - began) * len(experiments) / len(sample)

    before = engine()
    sweep = command("sweep", spec, "--threads=1", "-o", folder / "sweep.h5")
    lost = 100 * (1 - (before + engine()) / 2 / sweep.seconds)
    name = f"Sweep of {len(experiments):,} experiments"
    return [
        Figure(f"{name}: time lost to overhead", lost, "%", at_most=20),
        Figure(f"{name}: kernels for each policy", sweep.value / 2, "", at_most=1),
    ]


def _many_graphs(count: int = 800) -> Figure:
    """Short experiments, each on a graph of its own, against as many that share one."""
    scales = [(i + 1) / count for i in range(count)]
    shared = {"graphs": "random", "policies": [{"name": "ucb", "scale": scales}]}
    own = {"graphs": [{"name": "random", "seed": list(range(count))}], "policies": "ucb"}
    sweep = functools.partial(fastwalk.sweep, threads=1, progress=False)
    size = {"epochs": 100, "seeds": 32}
    with warnings.catch_warnings(action="ignore", category=fastwalk.FastwalkWarning):
        one, many = in_turns(lambda: sweep(shared | size), lambda: sweep(own | size), rounds=3)
    return Figure(f"A sweep of {count} graphs, against one", many / one, "×", at_most=1.8)


def _threads() -> Report:
    """The target holds only where the machine has two whole cores to give."""
    ways = (1, 1), (1, 2), (2, 1)  # in turns, so that a busy spell slows them all
    one, threaded, apart = np.array([[_together(*way) for way in ways] for _ in range(5)]).T
    threads, processes = float(np.median(one / threaded)), float(np.median(2 * one / apart))
    target = 1.85 if processes >= 1.85 else None
    return [
        Figure("Two threads against one", threads, "×", at_least=target),
        Figure("Two processes against one", processes, "×"),
    ]


def _together(processes: int, threads: int) -> float:
    """The longest time that any of some processes takes for one run, all starting at once."""
    with SPAWN.Manager() as manager, ProcessPoolExecutor(processes, SPAWN) as pool:
        start = manager.Barrier(processes)
        return max(pool.map(_run_with, [start] * processes, [threads] * processes))


def _run_with(start: threading.Barrier, threads: int) -> float:
    play("ring", "ucb", 20, 1)
    start.wait()
    return timed(play, "ring", "ucb", 20_000, 16_384, threads=threads).seconds
