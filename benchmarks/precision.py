"""How often `--precision` stops on an interval that covers, and how few seeds `tune` needs.

Each is played many times over on one large population of seeds, whose mean is taken for the truth.
Nothing here is timed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import fastwalk
from benchmarks.coverage import Population
from benchmarks.figures import Figure, Report
from fastwalk.arrays import Floats
from fastwalk.policies import load_policy
from fastwalk.policies.base import Policy
from fastwalk.runner.options import Precision, Sampling
from fastwalk.runner.precision import rounds, shortfall
from fastwalk.runner.tuning import Race, Trials

SCALES = [2.0 ** (-step / 2) for step in range(4, 16)]  # from 1/4 to 1/181; the best is 1/32
EPOCHS, POPULATION, REPEATS = 10_000, 30_000, 1_000
SURE = 0.95
BUDGETS = [round(128 * 2 ** (step / 4)) for step in range(25)]  # of seeds for one candidate


class Redrawn(Trials):
    """Stands in for a race's trials, with seeds drawn at random from the population."""

    def __init__(self, population: Floats, bounds: Any, seeds: Any) -> None:
        self.bounds, self._drawn = bounds, population[:, seeds]

    def scores(self, policies: Sequence[Policy[Any]], seeds: int) -> list[Floats]:
        rows = [SCALES.index(policy.parameters["scale"]) for policy in policies]
        return list(self._drawn[rows, :seeds])


def even_grid(population: Floats, most: int) -> tuple[float, float]:
    """The share of right picks, and the seeds in all, when each scale gets `most`."""
    draws = np.random.default_rng(0).integers(population.shape[1], size=(REPEATS, most))
    picks = np.array([population[:, seeds].mean(axis=1).argmin() for seeds in draws])
    return float(np.mean(picks == population.mean(axis=1).argmin())), most * len(SCALES)


def raced(population: Floats, most: int) -> tuple[float, float]:
    """The same for a race in which each scale gets `most` at most."""
    draws = np.random.default_rng(0).integers(population.shape[1], size=(REPEATS, most))
    bounds = 0, EPOCHS * fastwalk.inspect("ring").gaps.max()
    truth, right, used = SCALES[population.mean(axis=1).argmin()], [], []
    for seeds in draws:
        trials = Redrawn(population, bounds, seeds)
        race = Race(load_policy("ucb"), {"scale": SCALES}, trials, Sampling.read({"seeds": most}))
        race.run()
        right.append(race.leader == (truth,))
        used.append(sum(map(len, race.scores.values())))
    return float(np.mean(right)), float(np.mean(used))


def coverage_at_the_stop(policy: str) -> Report:
    population = Population("ring", policy, epochs=EPOCHS, seeds=200_000)
    truth, report = population.values.mean(), Report()
    for percent in 10, 30:
        covered, used = [], []
        for repeat in range(2 * REPEATS):
            drawn = np.random.default_rng(repeat).integers(len(population.values), size=50_000)
            for seeds in rounds(len(drawn)):
                found = population.interval(drawn[:seeds])
                if shortfall(found, Precision(percent, in_percent=True)) <= 1:
                    break
            covered.append(found.low <= truth <= found.high)
            used.append(seeds)
        name = f"{policy} to {percent}%, at {np.mean(used):,.0f} seeds on average: coverage"
        report.append(Figure(name, float(100 * np.mean(covered)), "%", at_least=93))
    return report


def measure() -> Report:
    return [*coverage_at_the_stop("greedy"), *coverage_at_the_stop("ucb1"), *racing()]


def racing() -> Report:
    policies = [f"ucb:scale={scale}" for scale in SCALES]
    results = fastwalk.run(
        "ring", policies, epochs=EPOCHS, seeds=POPULATION, checkpoints=1, progress=False
    )
    population = np.array([outcome.final() for outcome in results])
    report: Report = []
    needed = []
    for name, method in ("An even grid", even_grid), ("The race", raced):
        for most in BUDGETS:
            right, seeds = method(population, most)
            if right >= SURE:
                break
        needed.append(seeds)
        report.append(Figure(f"{name}: right picks", 100 * right, "%", at_least=100 * SURE))
        report.append(Figure(f"{name}: seeds in all, with at most {most:,} each", seeds, ""))
    return [
        *report,
        Figure("The race's seeds, against the grid's", needed[1] / needed[0], "×", at_most=1 / 3),
    ]
