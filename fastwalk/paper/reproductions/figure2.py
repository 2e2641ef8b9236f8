"""Figure 2: the graphs of the experiments.

The paper draws the adversary's W from N(0.5, 0.1) without saying whether 0.1 is the standard
deviation or the variance, so both are run.
"""

import math
from dataclasses import dataclass
from typing import Self

from matplotlib.axes import Axes

from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.paper import drawing
from fastwalk.paper.estimates import mean, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, at_least, every, unless
from fastwalk.paper.workspace import Workspace
from fastwalk.plots.graphs import draw
from fastwalk.results import Results


@dataclass(frozen=True)
class Figure2(Reproduction):
    name = "figure2"
    title = "Figure 2: the graphs"
    caption = (
        "The two rings, with their transition probabilities and the exit at the centre. On the "
        "right all nodes are alike until the adversary lengthens node 0's exit."
    )

    graphs: list[Graph]
    neighbour: Results  # of playing only node 1, next to node 0, under each reading of W
    favourite: Results  # of playing only node 0

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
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

        return cls([load_graph("ring"), load_graph("adversarial-ring")], only("1"), only("0"))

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
            mean((first.final("reward") - second.final("reward")) / first.epochs)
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
        axes = drawing.panels(2, height=4.4)
        for graph, ax in zip(self.graphs, axes, strict=True):
            draw(graph, ax)
        return axes[0]
