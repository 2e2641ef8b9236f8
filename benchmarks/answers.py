"""From the command typed to the answer, against a script that compiles plain Numba for the job."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, Report
from benchmarks.pages import CHECKOUT

RUN = "-m", "fastwalk", "run", "ring", "--threads=1"
USUAL, TINY = (*RUN, "-T", "1e4", "-n", "1000"), (*RUN, "-T", "20", "-n", "2")
SCRIPT = "from benchmarks.contenders.plain_numba import simulate; simulate('ucb', 10_000, 1_000, 0)"
ADVERSARIES = "switch", "late-bloomer", "drift"  # one for each round
TARGETS = {
    "A built-in": 0.5,
    "The tutorial's plug-in, unchanged": 0.6,
    "The same, just edited": 1,
    "A compiled policy and adversary, newly paired, on a tiny job": 0.5,
}


def _seconds(cache: Path, *words: object) -> float:
    """The CPU time of Python with these arguments. It keeps its bytecode, as it does for a user."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, words)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=CHECKOUT, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure() -> Report:
    with tempfile.TemporaryDirectory() as name:
        folder, text = Path(name), (CHECKOUT / "examples/my_policy.py").read_text("utf-8")
        kept, edited = folder / "kept.py", folder / "edited.py"
        kept.write_text(text, "utf-8")
        _seconds(folder, *TINY, "-p", "ucb", "-p", f"{kept}:MyPolicy")
        for adversary in ADVERSARIES:
            _seconds(folder, *TINY, "-p", "greedy", "-a", adversary)

        scripts: list[float] = []
        ratios = {case: list[float]() for case in TARGETS}
        for turn, adversary in enumerate(ADVERSARIES):
            edited.write_text(text.replace("= 1 /", f"= 1.0{turn + 1} /"), "utf-8")
            commands: list[tuple[str, ...]] = [
                (*USUAL, "-p", p) for p in ("ucb", f"{kept}:MyPolicy", f"{edited}:MyPolicy")
            ]
            commands.append((*TINY, "-p", "ucb", "-a", adversary))
            for case, words in zip(TARGETS, commands, strict=True):
                scripts.append(_seconds(folder, "-c", SCRIPT))
                ratios[case].append(_seconds(folder, *words) / scripts[-1])

    report: Report = [Figure("The script", statistics.median(scripts), "s")]
    for case, most in TARGETS.items():
        report.append(Figure(case, statistics.median(ratios[case]), "×", at_most=most))
    return report
