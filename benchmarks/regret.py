"""How far the further policies beat the paper's.

The figures on real visits need the FIFA World Cup 1998 log, a visit a line, at the path in
FASTWALK_FIFA_LOG.
"""

import functools
import os
from typing import Any

import fastwalk
from benchmarks.figures import Figure, Report
from benchmarks.league import EPOCHS, IRREGULAR
from benchmarks.measuring import play

SEEDS, LARGE_SEEDS = 1_000, 100
FIFA_EPOCHS, FIFA_SEEDS, SPARSE_FIFA_SEEDS = 50_000, 200, 32

# Each has a graph that played no part in tuning, a horizon, a rival, and the most of its regret.
LARGE = (
    ("random:nodes=20000,seed=1", 20_000, "uniform", 0.6),
    ("random:nodes=20000,seed=2", 20_000, "uniform", 0.6),
    ("random:nodes=1000,seed=1", 100_000, "greedy", 0.5),
    ("random:nodes=1000,seed=2", 100_000, "greedy", 0.5),
    ("power-law:nodes=2000,seed=3", 50_000, "greedy", 1),
)


def measure() -> Report:
    @functools.cache
    def mean(graph: str, policy: str) -> float:
        return float(play(graph, policy, EPOCHS, SEEDS, threads=None).mean())

    def ratio(graph: str, rival: str, policy: str, least: float) -> Figure:
        name = f"{graph}: {rival} over {policy}"
        return Figure(name, mean(graph, rival) / mean(graph, policy), "×", at_least=least)

    report: Report = [ratio("ring", "greedy", "model-ucb", 2)]
    report += [ratio(graph, "ucb1", "model-ucb", 1) for graph in ("ring", *IRREGULAR)]
    for policy, least in ("edge-hedge", 50), ("ada-ix", 10):
        report.append(ratio("adversarial-ring", "exp-weights", policy, least))
    report += [_sparse(case[0], *case, seeds=LARGE_SEEDS) for case in LARGE]
    if fifa := os.environ.get("FASTWALK_FIFA_LOG"):
        visits = fastwalk.read_log(fifa, max_length=200)
        fitted = visits.graph, FIFA_EPOCHS, "greedy", 1
        for title, playable in ("FIFA fitted, all pages", None), ("FIFA fitted", visits.playable):
            report.append(_sparse(title, *fitted, seeds=SPARSE_FIFA_SEEDS, playable=playable))
        report += _guarding(visits)
    return report


def _sparse(title: str, graph: Any, epochs: int, rival: str, most: float, **options: Any) -> Figure:
    ours, theirs = (
        play(graph, policy, epochs, threads=None, **options).mean()
        for policy in ("sparse-model", rival)
    )
    name = f"{title}, T = {epochs:,}: sparse-model over {rival}"
    return Figure(name, float(ours / theirs), "×", at_most=most)


def _guarding(visits: fastwalk.Visits) -> Report:
    """How much `guarded-ucb` pays for not being told whether visitors are Markov."""
    options = {"playable": visits.playable, "threads": None}
    report: Report = []
    for setting, source in ("replayed", visits), ("fitted", visits.graph):
        auto, *told = (
            play(source, f"guarded-ucb:share={share}", FIFA_EPOCHS, FIFA_SEEDS, **options).mean()
            for share in ("auto", "none", "all")
        )
        name = f"FIFA {setting}: guarded-ucb over the better of share=none and share=all"
        report.append(Figure(name, float(auto / min(told)), "×", at_most=1.3))
    return report
