"""How often the 95% interval covers the true mean, in percent. Nothing here is timed.

Each case simulates one large population of seeds, whose mean stands for the truth, and draws small
samples from it.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import fastwalk
from benchmarks.figures import Figure, Grid, Report
from fastwalk.arrays import Floats, Ints
from fastwalk.policies import POLICIES
from fastwalk.results import intervals
from fastwalk.results.intervals import Estimate
from fastwalk.results.outcome import bounds, entry_of

EPOCHS, POPULATION, SAMPLES = 3_000, 10_000, 2_000
SEEDS = (32, 100, 1_000)
GRAPHS = ("ring", "grid:rows=2,columns=5", "random:nodes=12,seed=7")
POOLS = ((5, 32), (10, 100), (30, 32))  # graphs, and seeds on each

# Each has a policy, the quantity, and the options of its run. Regret is negative in many seeds.
EITHER_SIGN: dict[str, tuple[str, str, dict[str, Any]]] = {
    "greedy, the best node moves": ("greedy", "regret", {"then": "ring:best=3"}),
    "ucb1, the best node moves": ("ucb1", "regret", {"then": "ring:best=3"}),
    "greedy against switch": ("greedy", "regret", {"adversary": "switch"}),
    "greedy, realised regret": ("greedy", "realised", {"record": ["realised"]}),
}

Coverage = dict[str, float]  # by the size of the sample


class Population:
    def __init__(self, graph: str, policy: str, quantity: str = "regret", **options: Any) -> None:
        options = {"epochs": EPOCHS, "seeds": POPULATION} | options
        (outcome,) = fastwalk.run(graph, policy, checkpoints=1, progress=False, **options)
        self.values, self.bounds = outcome.final(quantity), bounds(entry_of(outcome), quantity)

    def interval(self, seeds: Ints) -> Estimate:
        return intervals.interval(self.values[seeds], bounds=self.bounds)

    def coverage(self) -> Coverage:
        return _coverage(self.interval, self.values)

    def coverage_of_difference(self, base: "Population") -> Coverage:
        def interval(seeds: Ints) -> Estimate:
            return intervals.difference(self.values[seeds], base.values[seeds], bounds=self.bounds)

        return _coverage(interval, self.values - base.values)


def measure() -> Report:
    on_graphs = [{policy: Population(graph, policy) for policy in POLICIES} for graph in GRAPHS]
    means = {policy: _least([on[policy].coverage() for on in on_graphs]) for policy in POLICIES}
    paired = {
        f"any policy − {base}": _least(
            [
                on[policy].coverage_of_difference(on[base])
                for on, policy in itertools.product(on_graphs, POLICIES)
                if policy != base
            ]
        )
        for base in ("greedy", "ucb1", "ucb")
    }
    signed = {
        name: Population("ring", policy, quantity, **options).coverage()
        for name, (policy, quantity, options) in EITHER_SIGN.items()
    }
    long = {p: Population("ring", p, epochs=10_000, seeds=40_000) for p in ("greedy", "ucb1")}
    others = {f"{policy}, T = 10,000": own.coverage() for policy, own in long.items()}
    students = {
        f"{policy}, T = 10,000, by Student's interval": _coverage_by_student(own.values)
        for policy, own in long.items()
    }
    pools = _pools()

    def lowest(name: str, rows: dict[str, Coverage]) -> Figure:
        least = min(min(row.values()) for row in rows.values())
        return Figure(f"Lowest coverage {name}", least, "%", at_least=93)

    return [
        Grid(f"The least on {len(GRAPHS)} graphs", means | paired),
        Grid("On ring", signed | others | students),
        Grid("Pooled over random graphs", pools),
        lowest("of a mean", means | others),
        lowest("of a paired difference", paired),
        lowest("where regret can be negative", signed),
        lowest("of a pool", pools),
        *(_width(on_graphs[0]["ucb"], seeds) for seeds in SEEDS[1:]),
    ]


def _draws(population: int, seeds: int) -> Ints:
    """[sample, seed]: the members of a population in each sample."""
    return np.random.default_rng(seeds).integers(population, size=(SAMPLES, seeds))


def _covered(found: Any, values: Floats) -> float:
    # Where all seeds are equal, the interval is a point, and only rounding could miss it.
    truth, slack = values.mean(), 1e-9 * abs(values).max()
    return float(100 * np.mean((found.low - slack <= truth) & (truth <= found.high + slack)))


def _coverage(interval: Callable[[Ints], Any], values: Floats) -> Coverage:
    return {f"{n:,} seeds": _covered(interval(_draws(len(values), n)), values) for n in SEEDS}


def _student(samples: Floats) -> Any:
    return stats.ttest_1samp(samples, 0, axis=1).confidence_interval()


def _coverage_by_student(values: Floats) -> Coverage:
    return _coverage(lambda seeds: _student(values[seeds]), values)


def _least(rows: list[Coverage]) -> Coverage:
    return {size: min(row[size] for row in rows) for size in rows[0]}


def _width(population: Population, seeds: int) -> Figure:
    chosen = _draws(len(population.values), seeds)
    ours, plain = population.interval(chosen), _student(population.values[chosen])
    ratio = np.mean(ours.high - ours.low) / np.mean(plain.high - plain.low)
    return Figure(f"ucb, {seeds:,} seeds: width over Student's", float(ratio), "×", at_most=1.3)


def _pools() -> dict[str, Coverage]:
    """The population is 200 random graphs by 300 seeds, and a sample draws some of each."""
    graphs = {"name": "random", "nodes": 8, "seed": list(range(200))}
    spec = {"graphs": graphs, "policies": ["greedy", "ucb"], "epochs": 1_000, "seeds": 300}
    results = fastwalk.sweep(spec | {"checkpoints": 1}, progress=False)
    greedy, ucb = (
        np.array([outcome.final() for outcome in results.select(policy=policy)])
        for policy in ("greedy", "ucb")
    )
    rows: dict[str, Coverage] = {"greedy": {}, "ucb": {}, "ucb − greedy": {}}
    for count, seeds in POOLS:
        size = f"{count} graphs × {seeds} seeds"
        chosen = _draws(len(ucb), count)[:, :, None], _draws(ucb.shape[1], seeds)[:, None]
        for name, values in ("greedy", greedy), ("ucb", ucb):
            rows[name][size] = _covered(intervals.interval(values[chosen], pooled=True), values)
        found = intervals.difference(ucb[chosen], greedy[chosen], pooled=True)
        rows["ucb − greedy"][size] = _covered(found, ucb - greedy)
    return rows
