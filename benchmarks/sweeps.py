"""What the runner and the store cost on top of the engine, and what a second thread gains.

Commands are timed whole, from start-up to printed summary, each in a process of its own.
Compilation is left out by running the engine here first, which fills Numba's cache.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import Figure

_UCB = {"graphs": "ring", "policies": "ucb"}
_SWEEP = f"""
seeds = 256
epochs = 10_000
graphs = [{{ name = "ring", best_loop = {[(100 + i) / 200 for i in range(40)]} }}]
policies = ["greedy", {{ name = "ucb", scale = {[i / 25 for i in range(1, 25)]} }}]
"""
_PARALLEL = _UCB | {"epochs": 20_000, "seeds": 16_384}
_SAMPLED = 7  # the engine alone is timed on one part in so many, before and after the command


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    kernels: int  # epoch loops compiled or loaded


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_million(Path(folder)), *_sweep(Path(folder)), *_threads()]


def _million(folder: Path) -> list[Figure]:
    from fastwalk.sweeps.building import read_sweep

    (experiment, long), _ = read_sweep(_UCB | {"epochs": [1_000, 200_000]})
    experiment.compile()

    def engine() -> float:
        began, blocks = time.perf_counter(), 1_000_000 // 256 // _SAMPLED
        for block in range(blocks):
            experiment.simulate(range(256 * block, 256 * (block + 1)), root=0, checkpoints=100)
        return (time.perf_counter() - began) * 1_000_000 / (256 * blocks)

    out = str(folder / "million.h5")
    before = engine()
    run = _command(["run", "ring", "-p", "ucb", "-T", "1e3", "-n", "1e6", "--threads=1", "-o", out])
    alone = (before + engine()) / 2
    began = time.perf_counter()  # with next to no cost of starting blocks and keeping checkpoints
    long.simulate(range(256), root=0, checkpoints=100)
    unbroken = (time.perf_counter() - began) * 1e9 / (256 * long.epochs)
    summary = _command(["summary", out])
    Path(out).unlink()
    return [
        Figure("million seeds: share of the engine's rate", alone / run.seconds, "×", at_least=0.7),
        Figure("million seeds: share of its rate at T = 200,000", unbroken / run.seconds, "×"),
        Figure("million seeds: peak memory of run", run.megabytes, "MB", at_most=500),
        Figure("million seeds: peak memory of summary", summary.megabytes, "MB", at_most=500),
    ]


def _sweep(folder: Path) -> list[Figure]:
    from fastwalk.sweeps.building import read_sweep

    spec = folder / "sweep.toml"
    spec.write_text(_SWEEP)
    experiments, _ = read_sweep(spec)
    sample = experiments[::_SAMPLED]
    for experiment in sample:
        experiment.compile()

    def engine() -> float:
        began = time.perf_counter()
        for experiment in sample:
            experiment.simulate(range(256), root=0, checkpoints=100)
        return (time.perf_counter() - began) * len(experiments) / len(sample)

    before = engine()
    sweep = _command(["sweep", str(spec), "--threads=1", "-o", str(folder / "sweep.h5")])
    lost = 100 * (1 - (before + engine()) / 2 / sweep.seconds)
    name = f"sweep of {len(experiments):,} experiments"
    return [
        Figure(f"{name}: time lost to overhead", lost, "%", at_most=20),
        Figure(f"{name}: kernels for each policy", sweep.kernels / 2, "", at_most=1),
    ]


def _threads() -> list[Figure]:
    """The target holds only where the machine has two whole cores to give."""
    one = min(_together(1, threads=1) for _ in range(2))
    threads = one / min(_together(1, threads=2) for _ in range(2))
    processes = 2 * one / min(_together(2, threads=1) for _ in range(2))
    return [
        Figure("two threads against one", threads, "×", at_least=1.8 if processes >= 1.8 else None),
        Figure("two processes against one", processes, "×"),
    ]


def _command(words: Sequence[str]) -> Cost:
    began = time.perf_counter()
    child = _child("command", *words)
    printed, _ = child.communicate()
    if child.returncode:
        raise RuntimeError(f"fastwalk {' '.join(words)} failed.")
    return Cost(time.perf_counter() - began, *json.loads(printed.splitlines()[-1]))


def _together(processes: int, threads: int) -> float:
    """The longest time that any of some processes takes for one run, all starting at once."""
    children = [_child("timed", str(threads)) for _ in range(processes)]
    for child in children:
        assert child.stdout
        child.stdout.readline()
    for child in children:
        print(file=child.stdin, flush=True)
    return max(float(child.communicate()[0]) for child in children)


def _child(*words: str) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.sweeps", *words],
        cwd=Path(__file__).parent.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _be_command(words: Sequence[str]) -> None:
    from fastwalk.cli import main

    main(words, standalone_mode=False)
    engine = sys.modules.get("fastwalk.engine.cpu")  # `summary` loads none
    loops = engine._loops if engine else {}
    print(json.dumps([_peak_megabytes(), sum(len(loop.signatures) for loop in loops.values())]))


def _be_timed(threads: int) -> None:
    from fastwalk.sweeps import sweep

    sweep(_PARALLEL | {"seeds": 1}, progress=False)
    print("ready", flush=True)
    sys.stdin.readline()
    began = time.perf_counter()
    sweep(_PARALLEL, threads=threads, progress=False)
    print(time.perf_counter() - began)


def _peak_megabytes() -> float:
    if sys.platform == "linux":  # there getrusage would count the parent's peak too
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["command", *words]:
            _be_command(words)
        case ["timed", threads]:
            _be_timed(int(threads))
        case _:
            for figure in measure():
                print(f"{figure.name}: {figure.value:.3g} {figure.unit}  {figure.target}")
