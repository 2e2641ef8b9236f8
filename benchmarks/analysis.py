"""What it costs to analyse a sweep of many small experiments, against the sweep itself.

Each command is timed whole, in CPU seconds, in a process of its own.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, Report
from benchmarks.measuring import command

_POLICIES = 100


def measure() -> Report:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _sweep(folder, graphs=1)  # compiles, and is all but pure start-up to analyse
        _sweep(folder, graphs=10)
        sweep = _sweep(folder, graphs=50)
        few, some, many = (folder / f"{graphs}.h5" for graphs in (1, 10, 50))
        summary = _least("summary", many)
        refusal = _least("plot", many, "-o", folder / "plot.png", saying="unreadable")
        base, fewer, more = (
            _least("summary", file, "--differences", "--baseline", "greedy")
            for file in (few, some, many)
        )
        large = folder / "large.h5"
        _seconds("run", "ring", "-T", 40, "--checkpoints", 20, "-n", 10**6, "-o", large)
        peak = max(
            command("summary", large, *more_words).megabytes
            for more_words in ([], ["--differences"], ["--exponents"], ["--format", "latex"])
        )
    name = f"{50 * _POLICIES:,} experiments"
    growth = ((more - base) / 49) / ((fewer - base) / 9)
    return [
        Figure(f"{name}: the sweep", sweep, "s"),
        Figure(f"{name}: summary against the sweep", summary / sweep, "×", at_most=0.2),
        Figure(f"{name}: refusing a plot against summary", refusal / summary, "×", at_most=1),
        Figure(f"{name}: differences against summary", more / summary, "×", at_most=2),
        Figure(f"{name}: cost of each difference against that at 1,000", growth, "×", at_most=2),
        Figure("10⁶ seeds of two policies: summary's peak memory", peak, "MB", at_most=500),
    ]


def _sweep(folder: Path, graphs: int) -> float:
    spec = folder / f"{graphs}.toml"
    spec.write_text(
        f"""
        seeds = 20
        epochs = 100
        graphs = [{{ name = "ring", best_loop = {[(100 + i) / 200 for i in range(graphs)]} }}]
        policies = ["greedy", {{ name = "ucb", scale = {[i / 50 for i in range(1, _POLICIES)]} }}]
        """
    )
    return _seconds("sweep", spec, "--threads=1", "-o", spec.with_suffix(".h5"))


def _least(*words: object, saying: str = "") -> float:
    return min(_seconds(*words, saying=saying) for _ in range(3))


def _seconds(*words: object, saying: str = "") -> float:
    """The command must succeed, or else be refused with an error `saying` this."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "fastwalk", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if bool(done.returncode) != bool(saying) or saying not in done.stderr:
        raise RuntimeError(f"{command} ended with {done.returncode}: {done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
