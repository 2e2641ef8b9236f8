"""The paper's two figures: its experiments, and the graphs that they run on."""

import math

import numpy as np
from matplotlib.axes import Axes

from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.paper import reproduction
from fastwalk.paper.reproduction import Reproduction, Workspace
from fastwalk.paper.verdicts import (
    Finding,
    at_least,
    at_most,
    difference,
    every,
    final_mean,
    finals,
    late_growth,
    spell,
    unless,
)
from fastwalk.plots.graphs import draw
from fastwalk.results import Results

RUNS = 10  # as in the paper
BENT = 0.9  # an exponent that a straight line can't have


class Figure1(Reproduction):
    """Figure 1: the three algorithms on the two rings. The paper gives no horizons."""

    name = "figure1"
    title = "Figure 1: the experiments"
    caption = (
        "Above, ten runs with a band of one standard deviation, as in the paper. Below, many runs, "
        "with the median and the 5% to 95% quantiles, on logarithmic axes that show greedy too. "
        "Algorithm 3, on the right, is the corrected one."
    )

    def __init__(self, workspace: Workspace) -> None:
        def both(name: str, seeds: int, adversarial_seeds: int) -> tuple[Results, Results]:
            ring = {"graphs": "ring", "epochs": 100_000, "seeds": seeds}
            other = {"graphs": "adversarial-ring", "epochs": 3_000_000, "seeds": adversarial_seeds}
            sweep = workspace.sweep
            return sweep(f"ring-{name}", **ring), sweep(f"adversarial-{name}", **other)

        self.few = both("ten", RUNS, RUNS)  # on the ring, and on the adversarial ring
        self.many = both("many", *workspace.size((10_000, 256), (500, 24)))

    def findings(self) -> list[Finding]:
        return [self._curves_bend(), self._ucb_is_quicker()]

    def _curves_bend(self) -> Finding:
        late = {o.policy_name: late_growth(o) for results in self.many for o in results}
        listed = "; ".join(f"{policy} has {found}" for policy, found in late.items())
        return Finding(
            "Figure 1: regret is sublinear",
            says="The experiments bear out the theorems: each algorithm's regret bends.",
            measured=f"From T/3 on, {listed}.",
            rule=f"Every exponent must be under {BENT}.",
            verdict=every(*(at_most(found, BENT) for found in late.values())),
        )

    def _ucb_is_quicker(self) -> Finding:
        greedy, ucb = finals(self.many[0])
        tens = greedy[: len(greedy) // RUNS * RUNS].reshape(-1, RUNS).mean(axis=1)
        low, high = np.quantile(tens, [0.05, 0.95])
        return Finding(
            "Figure 1: UCB is quicker than greedy",
            says="UCB learns faster than greedy, above all where centralities are small, as the "
            "regret bounds reflect and the experiments illustrate (Section 3.1).",
            measured=f"On the ring (α ≈ 0.001) at T = {spell(self.many[0][0].epochs)}, UCB's "
            f"regret is {final_mean(self.many[0][1])} and greedy's {final_mean(self.many[0][0])}. "
            "Ten runs say little of greedy: "
            f"its median is {spell(float(np.median(greedy)))}, and nine in ten means of ten runs "
            f"lie between {spell(low)} and {spell(high)}.",
            rule="On the paper's own ring, UCB's mean regret must not exceed greedy's. That leaves "
            "open a far smaller α, where greedy's 1/α must overtake UCB's logarithm.",
            verdict=at_most(difference(ucb, greedy), 0),
        )

    def draw(self) -> Axes:
        axes = reproduction.panels(2, 2, height=3.4)
        for ax, results in zip(axes, (*self.few, *self.many), strict=True):
            few = results in self.few
            results.plot(ax=ax, **({} if few else {"band": "quantiles", "log": "xy"}))
            ax.set_title(f"{results[0].graph_name}, {results.seeds:,} runs")
        return axes[0]


class Figure2(Reproduction):
    """Figure 2: the graphs of the experiments.

    The paper draws the adversary's W from N(0.5, 0.1) without saying whether 0.1 is the standard
    deviation or the variance, so both are run.
    """

    name = "figure2"
    title = "Figure 2: the graphs"
    caption = (
        "The two rings, with their transition probabilities and the exit at the centre. On the "
        "right all nodes are alike until the adversary lengthens node 0's exit."
    )

    def __init__(self, workspace: Workspace) -> None:
        def only(node: str) -> Results:
            return workspace.sweep(
                f"node-{node}",
                graphs="adversarial-ring",
                adversaries=[f"gaussian-exit:node=0,sd={sd}" for sd in (0.1, math.sqrt(0.1))],
                policies="exp-weights",
                playable=[node],
                record=["reward"],
                checkpoints=1,
                epochs=100_000,
                seeds=workspace.size(512, 32),
            )

        self.graphs = [load_graph("ring"), load_graph("adversarial-ring")]
        self.neighbour, self.favourite = only("1"), only("0")  # under each reading of W

    def findings(self) -> list[Finding]:
        return [self._assumption_holds(), self._node_0_is_best()]

    def _assumption_holds(self) -> Finding:
        broken = [part for graph in self.graphs for part in analysis.broken_assumptions(graph)]
        facts = "; ".join(
            f"{graph.name} has ρ = {spell(graph.max_row_sum)} and least centrality "
            f"{spell(analysis.centrality(graph).min())}"
            for graph in self.graphs
        )
        return Finding(
            "Figure 2: the graphs meet Assumption 1",
            says="M is primitive, its rows sum to less than 1, and lengths lie in [0, 1].",
            measured=f"Exactly: {facts}. Parts that fail: {'; '.join(broken) or 'none'}.",
            rule="No part may fail.",
            verdict=unless(bool(broken)),
        )

    def _node_0_is_best(self) -> Finding:
        by_sd, by_variance = (
            difference(first.final("reward") / first.epochs, second.final("reward") / first.epochs)
            for first, second in zip(self.favourite, self.neighbour, strict=True)
        )
        return Finding(
            "Figure 2: node 0 is best under the adversary",
            says="With W from N(0.5, 0.1), node 0 has the longest walks on average.",
            measured=f"Its walks are longer than its neighbour's by {by_sd} if 0.1 is the standard "
            f"deviation, and by {by_variance} if it is the variance.",
            rule="The lead must be positive on both readings. Other nodes are further from node 0.",
            verdict=every(at_least(by_sd, 0), at_least(by_variance, 0)),
        )

    def draw(self) -> Axes:
        axes = reproduction.panels(2, height=4.4)
        for graph, ax in zip(self.graphs, axes, strict=True):
            draw(graph, ax)
        return axes[0]
