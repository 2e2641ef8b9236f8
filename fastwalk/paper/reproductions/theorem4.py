"""Theorem 4: whatever the gaps, UCB's regret is Õ(min(√(KT), √(T/α))).

A small gap costs little and a large one is soon found, so the worst lies between. Each point here
is the worst of a sweep of gaps, on graphs whose nodes all have one centrality.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.graphs.families import load_graph
from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import exponent, finals, mean, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import ClaimVerdict, Finding, at_most, decide, every
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Outcome, Results
from fastwalk.results.outcome import entry_of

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
        shown = at_most(exponent(self.x, self.regrets), ROOT) == ClaimVerdict.CONSISTENT
        return every(self.under_bound(), decide(holds=shown, fails=False))

    def describe(self, name: str) -> str:
        used = self.regrets.mean(axis=1) / self.limits
        return (
            f"As {name} goes from {spell(self.x[0])} to {spell(self.x[-1])}, the worst regret goes "
            f"from {mean(self.regrets[0])} to {mean(self.regrets[-1])}, and is at most "
            f"{used.max():.0%} of the bound. Its exponent is {exponent(self.x, self.regrets)}."
        )


@dataclass(frozen=True)
class UcbWorstGap(Reproduction):
    name = "theorem4"
    title = "Theorem 4: UCB's regret at the worst gap"
    caption = (
        "UCB's regret at the worst of a sweep of gaps, under the bound 4√(8 ξ ln T · T · min(K, "
        "1/α)). On the right, the bound changes branch where 1/α passes K."
    )

    by_horizon: Worst
    by_nodes: Worst
    by_centrality: Worst  # against 1/α

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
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
        by_horizon = worst("horizon", "epochs", sizes[:1], horizons)
        by_nodes = worst("nodes", "graph.nodes", sizes, [100_000])
        by_alpha = worst("centrality", "graph.centrality", alphas, [100_000])
        return cls(by_horizon, by_nodes, by_alpha._replace(x=1 / by_alpha.x))

    def findings(self) -> list[Finding]:
        horizons, regrets = self.by_horizon.x, self.by_horizon.regrets
        growth = exponent(horizons, regrets / np.log(horizons)[:, None])
        rule = "The worst gap must lie inside the sweep, and its regret under the bound."
        branch_rule = (
            f"{rule} The exponent must be under {ROOT}. It starts above ½ and falls, so a higher "
            "one under the bound leaves the claim out of reach."
        )
        return [
            Finding(
                "Theorem 4: √T at the worst gap",
                says="Whatever the gaps, UCB's regret grows as √T, up to logarithms.",
                measured=f"{self.by_horizon.describe('T')} Divided by the bound's ln T, it has the "
                f"exponent {growth}.",
                rule=f"{rule} The second exponent must be under {ROOT}.",
                verdict=every(self.by_horizon.under_bound(), at_most(growth, ROOT)),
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
        axes = drawing.panels(3)
        parts = (
            (self.by_horizon, "horizon T", f"K = 4, α = {APART}"),
            (self.by_nodes, "nodes K", f"T = 100,000, α = {APART}"),
            (self.by_centrality, "1/α", "K = 32, T = 100,000"),
        )
        for ax, (worst, across, title) in zip(axes, parts, strict=True):
            ax.plot(worst.x, worst.limits, label="Theorem 4", **drawing.THEORY)
            drawing.points(ax, worst.x, list(map(mean, worst.regrets)), label="ucb")
            ax.set_title(title)
            ax.sharey(axes[0])
            drawing.label(ax, across, "regret at the worst gap", log="xy", legend="lower right")
            ax.label_outer()
        return axes[0]
