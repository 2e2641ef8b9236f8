"""What `--split` gains: the CPU time that plain seeds need for a mean, over that for ensembles.

The time for a given precision is in proportion to a row's variance times its cost. Each is measured
on whole runs, on one thread. The schedule was tuned on other graphs than these.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import plain_numba
from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import play
from fastwalk.arrays import Floats

_ROUNDS = 4


class Case(NamedTuple):
    policy: str
    graph: str
    epochs: int
    seeds: int  # in a round, like the ensembles
    ensembles: int
    target: float | None = None


CASES = (
    Case("greedy", "ring", 10**4, 16_384, 1_024, target=6),
    Case("greedy", "ring", 10**5, 4_096, 256, target=40),
    Case("greedy", "ring", 10**6, 1_024, 42, target=250),
    Case("ucb", "ring", 10**4, 4_096, 512, target=1 / 1.2),
    Case("ucb1", "ring", 10**4, 16_384, 512),
    Case("thompson:scale=0.125", "ring", 10**4, 4_096, 256),
    Case("greedy", "ring:nodes=33", 10**4, 2_048, 64),
)


class Sample(NamedTuple):
    regret: Floats
    seconds: float  # of CPU time, for each row

    @property
    def effort(self) -> float:
        """The CPU seconds that would give its mean a variance of 1."""
        return float(self.regret.var(ddof=1)) * self.seconds


def measure() -> Report:
    rows, figures, distances = {}, [], []
    for case in CASES:
        name = f"{case.policy} on {case.graph}, T = {case.epochs:,}"
        plain, split = _samples(case)
        gain = plain.effort / split.effort
        rows[name] = {
            "Seeds that an ensemble costs": split.seconds / plain.seconds,
            "Seconds to 1%": split.effort * (1.96 / (0.01 * split.regret.mean())) ** 2,
            "Gain over plain seeds": gain,
        }
        if case.target:
            script = _timed(plain_numba.simulate, case.policy, case.epochs, 10**7 // case.epochs, 1)
            rows[name]["Gain over plain Numba"] = gain * script.seconds / plain.seconds
            figures.append(Figure(f"Gain for {name}", gain, "×", at_least=round(case.target, 3)))
        error = np.sqrt(sum(side.regret.var(ddof=1) / len(side.regret) for side in (plain, split)))
        distances.append(abs(plain.regret.mean() - split.regret.mean()) / error)
    apart = Figure("Split and plain means, farthest apart", max(distances), "standard errors")
    return [Grid("Experiment", rows), *figures, apart._replace(at_most=4)]


def _samples(case: Case) -> tuple[Sample, Sample]:
    """Plain seeds and ensembles, run in turns so that a busy spell slows both."""
    play(case.graph, case.policy, 1_000, 2, split=True)  # Compiling isn't timed.
    plain_numba.simulate("greedy", 100, 1, 0)
    plain, split = [], []
    for seed in range(_ROUNDS):
        run = case.graph, case.policy, case.epochs
        plain.append(_timed(play, *run, case.seeds, seed=seed))
        split.append(_timed(play, *run, case.ensembles, seed=seed, split=True))
    return _joined(plain), _joined(split)


def _timed(work: Callable[..., Floats], *arguments: object, **options: object) -> Sample:
    began = time.process_time()
    regret = work(*arguments, **options)
    return Sample(regret, (time.process_time() - began) / len(regret))


def _joined(rounds: list[Sample]) -> Sample:
    regret, seconds = zip(*rounds, strict=True)
    return Sample(np.concatenate(regret), float(np.mean(seconds)))
