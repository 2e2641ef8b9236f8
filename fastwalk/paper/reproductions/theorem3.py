"""Theorem 3: the chance that UCB plays a suboptimal node x times falls as 1/x³.

The theorem starts at an x that UCB all but never reaches, and hides its constant. So only the slope
of the tail beyond that start could contradict it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.paper import drawing
from fastwalk.paper.bounds.thresholds import tail_start
from fastwalk.paper.estimates import mean, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import ClaimVerdict, Finding, at_most
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Outcome, Results

# A large gap and centrality bring the theorem's start as near as it comes.
PAIR = "tunable:nodes=2,gap=8,centrality=0.5,loop=0"
ENOUGH = 30  # seeds beyond the start, to fit a slope


@dataclass(frozen=True)
class UcbTail(Reproduction):
    name = "theorem3"
    title = "Theorem 3: the tail of UCB's mistakes"
    caption = (
        "The share of seeds in which UCB plays the second-best node x times or more, and where the "
        "theorem starts to speak."
    )

    ring: Results
    pair: Results

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        def plays(name: str, graph: str, epochs: int, seeds: int) -> Results:
            grid = {"policies": "ucb", "record": ["plays"], "checkpoints": 1}
            return workspace.sweep(name, graphs=graph, epochs=epochs, seeds=seeds, **grid)

        return cls(
            plays("ring", "ring", 100_000, workspace.size(10_000, 500)),
            plays("pair", PAIR, 30_000, workspace.size(100_000, 4_000)),
        )

    def findings(self) -> list[Finding]:
        return [_judge("the ring", self.ring[0]), _judge("two nodes", self.pair[0])]

    def draw(self) -> Axes:
        axes = drawing.panels(2)
        titles = ("ring", "two nodes: gap 8, centrality 0.5")
        for ax, title, (outcome,) in zip(axes, titles, (self.ring, self.pair), strict=True):
            plays, start = _runner_up(outcome)
            x, counts = np.unique(plays, return_counts=True)
            ax.step(x, counts[::-1].cumsum()[::-1] / len(plays), label="ucb")
            if near := start <= outcome.epochs:
                ax.axvline(start, **drawing.THEORY)
            ax.set_title(
                f"{title}, T = {outcome.epochs:,}\nthe theorem starts at {spell(start, 2)}"
            )
            log = "xy" if near else "y"
            drawing.label(
                ax, "plays x", "share of seeds at x or above", log=log, legend="lower left"
            )
        return axes[0]


def _runner_up(outcome: Outcome) -> tuple[Floats, float]:
    """Each seed's plays of the second-best node, and the x at which the theorem starts for it."""
    graph = outcome.graph
    gap, alpha = analysis.gaps(graph), analysis.centrality(graph)
    node = np.argsort(gap, kind="stable")[1:2]
    start = tail_start(gap[node], alpha[node], graph.max_row_sum)
    return outcome.rows("plays", int(node[0])), float(start[0])


def _judge(where: str, outcome: Outcome) -> Finding:
    plays, start = _runner_up(outcome)
    beyond = plays[plays >= start]
    measured = (
        f"The theorem starts at x = {spell(start, 2)}. By T = {spell(outcome.epochs)} the median "
        f"seed has played the second-best node {np.median(plays):,.0f} times, and the worst "
        f"{plays.max():,}. Seeds that reach the start: {share(plays >= start)}."
    )
    verdict = ClaimVerdict.OUT_OF_REACH
    if len(beyond) >= ENOUGH:
        # Hill's estimator: under a tail of 1/xᵃ, these logarithms have the mean 1/a.
        inverse_power = mean(np.log(beyond / start))
        measured += f" Beyond it the tail falls as 1/xᵃ, with 1/a = {inverse_power}."
        verdict = at_most(inverse_power, 1 / 3)
    return Finding(
        f"Theorem 3: a 1/x³ tail, on {where}",
        says="From some x on, UCB plays a suboptimal node x times with a chance of order 1/x³.",
        measured=measured,
        rule=f"Out of reach unless {ENOUGH} seeds reach the start. Then the power of their tail, "
        "by Hill's estimator, must be at least 3.",
        verdict=verdict,
    )
