"""How far the further policies beat the paper's.

The figures on real visits need the FIFA World Cup 1998 log, a visit a line, at the path in
FASTWALK_FIFA_LOG.
"""

import functools
import os

import fastwalk
from benchmarks.figures import Figure, Report
from benchmarks.league import EPOCHS, IRREGULAR, SEEDS
from benchmarks.measuring import play

FIFA_EPOCHS, FIFA_SEEDS = 50_000, 200


def measure() -> Report:
    @functools.cache
    def mean(graph: str, policy: str) -> float:
        return float(play(graph, policy, EPOCHS, SEEDS, threads=None).mean())

    def ratio(graph: str, rival: str, policy: str, least: float) -> Figure:
        name = f"{graph}: {rival} over {policy}"
        return Figure(name, mean(graph, rival) / mean(graph, policy), "×", at_least=least)

    report: Report = [ratio("ring", "greedy", "model-ucb", 2)]
    for graph in "ring", *IRREGULAR:
        report += [ratio(graph, "ucb", "model-ucb", 50), ratio(graph, "ucb1", "model-ucb", 1)]
    for policy, least in ("edge-hedge", 50), ("ada-ix", 10):
        report.append(ratio("adversarial-ring", "exp-weights", policy, least))
    fifa = os.environ.get("FASTWALK_FIFA_LOG")
    return report + (_guarding(fifa) if fifa else [])


def _guarding(fifa: str) -> Report:
    """How much `guarded-ucb` pays for not being told whether visitors are Markov."""
    visits = fastwalk.read_log(fifa, max_length=200)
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
