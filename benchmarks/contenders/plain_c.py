"""Builds and calls plain.c."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.contenders.rings import NODES, Floats, ring

COMPILER = shutil.which("cc")


def simulate(policy: str, epochs: int, seeds: int, seed: int) -> Floats:
    """Each seed's final regret."""
    r, regret, real = ring(policy == "exp-weights", epochs), np.zeros(seeds), ctypes.c_double
    graph, run = (NODES, r.cumulative.ctypes, r.gap.ctypes), (epochs, seeds, seed, regret.ctypes)
    if policy == "exp-weights":
        _library().weights(*graph, r.hit.ctypes, real(r.bound), real(r.eta), *run)
    else:
        _library().indices(*graph, real(r.rho), policy == "ucb", *run)
    return regret


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("plain.c"), Path(folder) / "plain.so"
        flags = ["-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC"]
        subprocess.run([str(COMPILER), *flags, source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(str(built))
