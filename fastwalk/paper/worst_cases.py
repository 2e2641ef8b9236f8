"""Theorems 3 and 4: UCB in its worst seeds, and at its worst gap."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.paper import bounds, reproduction
from fastwalk.paper.bounds import tail_start
from fastwalk.paper.reproduction import Reproduction, Workspace
from fastwalk.paper.verdicts import (
    ClaimVerdict,
    Finding,
    at_most,
    decide,
    every,
    finals,
    growth,
    mean,
    share,
    spell,
)
from fastwalk.results import Outcome, Results
from fastwalk.results.outcome import entry_of

# A large gap and centrality bring the theorem's start as near as it comes.
PAIR = "tunable:nodes=2,gap=8,centrality=0.5,loop=0"
ENOUGH = 30  # seeds beyond the start, to fit a slope


class UcbTail(Reproduction):
    """Theorem 3: the chance that UCB plays a suboptimal node x times falls as 1/x³.

    The theorem starts at an x that UCB all but never reaches, and hides its constant. So only the
    slope of the tail beyond that start could contradict it.
    """

    name = "theorem3"
    title = "Theorem 3: the tail of UCB's mistakes"
    caption = (
        "The share of seeds in which UCB plays the second-best node x times or more, and where the "
        "theorem starts to speak."
    )

    def __init__(self, workspace: Workspace) -> None:
        def plays(name: str, graph: str, epochs: int, seeds: int) -> Results:
            grid = {"policies": "ucb", "record": ["plays"], "checkpoints": 1}
            return workspace.sweep(name, graphs=graph, epochs=epochs, seeds=seeds, **grid)

        self.ring = plays("ring", "ring", 100_000, workspace.size(10_000, 500))
        self.pair = plays("pair", PAIR, 30_000, workspace.size(100_000, 4_000))

    def findings(self) -> list[Finding]:
        return [_judge_tail("the ring", self.ring[0]), _judge_tail("two nodes", self.pair[0])]

    def draw(self) -> Axes:
        axes = reproduction.panels(2)
        titles = ("ring", "two nodes: gap 8, centrality 0.5")
        for ax, title, (outcome,) in zip(axes, titles, (self.ring, self.pair), strict=True):
            plays, start = _runner_up(outcome)
            x, counts = np.unique(plays, return_counts=True)
            ax.step(x, counts[::-1].cumsum()[::-1] / len(plays), label="ucb")
            if near := start <= outcome.epochs:
                ax.axvline(start, **reproduction.THEORY)
            ax.set_title(
                f"{title}, T = {outcome.epochs:,}\nthe theorem starts at {spell(start, 2)}"
            )
            log = "xy" if near else "y"
            reproduction.label(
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


def _judge_tail(where: str, outcome: Outcome) -> Finding:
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


RHO = 0.99  # UCB is told this ρ on every graph. It allows gaps well past the worst.
APART = 0.0001  # a centrality at which nodes tell next to nothing of each other
ROOT = 0.55  # the most that an exponent of ½ may measure


class Worst(NamedTuple):
    """The worst gap's results at each value of a parameter."""

    x: Floats
    regrets: Floats  # [value, seed]
    limits: Floats  # the theorem's bound
    bracketed: bool  # whether a smaller and a larger gap were run beside each worst

    @classmethod
    def over_gaps(cls, results: Results, against: str) -> Self:
        groups: dict[float, list[Outcome]] = defaultdict(list)
        for outcome in results:
            groups[float(entry_of(outcome).settings[against])].append(outcome)
        worst = [max(group, key=lambda o: o.final().mean()) for group in groups.values()]
        ends = [end for group in groups.values() for end in (group[0], group[-1])]
        limits = np.array([bounds.theorem4(o.graph, o.epochs, rho=RHO) for o in worst])
        return cls(np.array(list(groups)), finals(worst), limits, not set(worst) & set(ends))

    def under_bound(self) -> ClaimVerdict:
        parts = [at_most(mean(used), 1) for used in self.regrets / self.limits[:, None]]
        return every(
            *parts, ClaimVerdict.CONSISTENT if self.bracketed else ClaimVerdict.OUT_OF_REACH
        )

    def grows_as_root(self) -> ClaimVerdict:
        """A steeper curve that is still under the bound neither shows a root nor refutes one.

        With one node, or α = 1, there is no regret, so the exponent starts above ½ and falls.
        """
        shown = at_most(growth(self.x, self.regrets), ROOT) == ClaimVerdict.CONSISTENT
        return every(self.under_bound(), decide(holds=shown, fails=False))

    def describe(self, name: str) -> str:
        used = self.regrets.mean(axis=1) / self.limits
        return (
            f"As {name} goes from {spell(self.x[0])} to {spell(self.x[-1])}, the worst regret goes "
            f"from {mean(self.regrets[0])} to {mean(self.regrets[-1])}, and is at most "
            f"{used.max():.0%} of the bound. It has {growth(self.x, self.regrets)}."
        )


class UcbWorstGap(Reproduction):
    """Theorem 4: whatever the gaps, UCB's regret is Õ(min(√(KT), √(T/α))).

    A small gap costs little and a large one is soon found, so the worst lies between. Each point
    here is the worst of a sweep of gaps, on graphs whose nodes all have one centrality.
    """

    name = "theorem4"
    title = "Theorem 4: UCB's regret at the worst gap"
    caption = (
        "UCB's regret at the worst of a sweep of gaps, under the bound 4√(8 ξ ln T · T · min(K, "
        "1/α)). On the right, the bound changes branch where 1/α passes K."
    )

    def __init__(self, workspace: Workspace) -> None:
        gaps = [float(f"{gap:.2g}") for gap in np.geomspace(0.5, 64, workspace.size(22, 8))]

        def worst(name: str, against: str, graphs: Iterable[str], epochs: list[int]) -> Worst:
            every_gap = (f"tunable:{graph},loop=0,gap={gap}" for graph in graphs for gap in gaps)
            results = workspace.sweep(
                name,
                graphs=[graph for graph in every_gap if load_graph(graph).max_row_sum <= RHO],
                policies=f"ucb:rho={RHO}",
                epochs=epochs,
                seeds=workspace.size(32, 8),
                checkpoints=1,
            )
            return Worst.over_gaps(results, against)

        horizons = workspace.size(
            [10_000, 30_000, 100_000, 300_000, 10**6], [10_000, 50_000, 250_000]
        )
        sizes = [
            f"nodes={k},centrality={APART}" for k in workspace.size([4, 8, 16, 32, 64], [4, 8, 32])
        ]
        alphas = [
            f"nodes=32,centrality={2**-k}" for k in workspace.size(range(2, 9), range(2, 9, 2))
        ]
        self.by_horizon = worst("horizon", "epochs", sizes[:1], horizons)
        self.by_nodes = worst("nodes", "graph.nodes", sizes, [100_000])
        by_alpha = worst("centrality", "graph.centrality", alphas, [100_000])
        self.by_centrality = by_alpha._replace(x=1 / by_alpha.x)

    def findings(self) -> list[Finding]:
        horizons, regrets = self.by_horizon.x, self.by_horizon.regrets
        without_log = growth(horizons, regrets / np.log(horizons)[:, None])
        rule = "The worst gap must lie inside the sweep, and its regret under the bound."
        branch_rule = (
            f"{rule} The exponent must be under {ROOT}. It starts above ½ and falls, so a higher "
            "one under the bound leaves the claim out of reach."
        )
        return [
            Finding(
                "Theorem 4: √T at the worst gap",
                says="Whatever the gaps, UCB's regret grows as √T, up to logarithms.",
                measured=f"{self.by_horizon.describe('T')} Divided by the bound's ln T, it has "
                f"{without_log}.",
                rule=f"{rule} The second exponent must be under {ROOT}.",
                verdict=every(self.by_horizon.under_bound(), at_most(without_log, ROOT)),
            ),
            Finding(
                "Theorem 4: the √(KT) branch",
                says="With K nodes, UCB's regret is at most of order √(KT).",
                measured=self.by_nodes.describe("K"),
                rule=branch_rule,
                verdict=self.by_nodes.grows_as_root(),
            ),
            Finding(
                "Theorem 4: the √(T/α) branch",
                says="Where 1/α is below K, it takes K's place.",
                measured=f"On 32 nodes. {self.by_centrality.describe('1/α')}",
                rule=branch_rule,
                verdict=self.by_centrality.grows_as_root(),
            ),
        ]

    def draw(self) -> Axes:
        axes = reproduction.panels(3)
        parts = (
            (self.by_horizon, "horizon T", f"K = 4, α = {APART}"),
            (self.by_nodes, "nodes K", f"T = 100,000, α = {APART}"),
            (self.by_centrality, "1/α", "K = 32, T = 100,000"),
        )
        for ax, (worst, across, title) in zip(axes, parts, strict=True):
            ax.plot(worst.x, worst.limits, label="Theorem 4", **reproduction.THEORY)
            reproduction.points(ax, worst.x, list(map(mean, worst.regrets)), label="ucb")
            ax.set_title(title)
            ax.sharey(axes[0])
            reproduction.label(
                ax, across, "regret at the worst gap", log="xy", legend="lower right"
            )
            ax.label_outer()
        return axes[0]
