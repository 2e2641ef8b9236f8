"""Propositions 1 and 2: a walk gives a fair sample of every node that it visits.

The walks start from each node of the ring in turn, as under Algorithm 3's first, uniform, weights.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats, Ints
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.paper import drawing
from fastwalk.paper.estimates import CONFIDENCE, Interval, mean, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, unless
from fastwalk.paper.walks import exact_tails, first_visits
from fastwalk.paper.workspace import Workspace
from fastwalk.policies.base import Problem
from fastwalk.policies.exp_weights import ExpWeights
from fastwalk.samples import sample

BOUND = 10.0  # Proposition 2 holds for any B, and a small one keeps the noise down

Q = Literal["exact", "printed"]


@dataclass(frozen=True)
class Propositions(Reproduction):
    name = "propositions"
    title = "Errata: Propositions 1 and 2"
    caption = (
        "Left, first-visit samples from walks that began elsewhere, on the exact distribution of a "
        "walk from that node. Right, the mean of Algorithm 3's estimator, less the exact value."
    )

    graph: Graph
    entries: Ints  # [walk]: the node that it began at
    samples: Floats  # [node, walk]: NaN where the walk didn't visit the node

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        walks = sample("ring", 9 * workspace.size(200_000, 50_000), seed=workspace.seed, keep=True)
        assert walks.visits is not None
        samples = [first_visits(walks.visits, label) for label in walks.graph.labels]
        return cls(walks.graph, walks.visits.entry, np.array(samples))

    def findings(self) -> list[Finding]:
        return [
            self._same_distribution(),
            self._unbiased("printed", "Proposition 2: the printed q", "q = (I − M)⁻¹"),
            self._unbiased(
                "exact", "Proposition 2, corrected: hit probabilities for q", "the right q"
            ),
        ]

    def _same_distribution(self) -> Finding:
        counts, distances, limits = [], [], []
        for node in range(self.graph.nodes):
            met = np.sort(self._met_on_the_way(node))
            x = np.arange(1, int(met[-1]) + 2)
            tail = 1 - np.searchsorted(met, x) / len(met)
            distances.append(abs(tail - exact_tails(self.graph, len(x))[:, node]).max())
            risk = (1 - CONFIDENCE) / self.graph.nodes
            limits.append(math.sqrt(math.log(2 / risk) / (2 * len(met))))
            counts.append(len(met))
        worst = int(np.argmax(np.divide(distances, limits)))
        return Finding(
            "Proposition 1: first-visit samples",
            says="The length from a walk's first visit to a node is distributed as a walk from it.",
            measured=f"Over {sum(counts):,} samples of {len(counts)} nodes from walks that began "
            f"elsewhere, the distribution functions differ from the exact ones by at most "
            f"{spell(distances[worst], 2)}, where chance allows {spell(limits[worst], 2)}.",
            rule="Each node's must stay in the Dvoretzky–Kiefer–Wolfowitz band about the exact "
            "one.",
            verdict=unless(distances[worst] > limits[worst]),
        )

    def _unbiased(self, q: Q, claim: str, which: str) -> Finding:
        biases, value = self._biases(q), analysis.values(self.graph)
        worst = int(np.argmax([abs(bias.value) for bias in biases]))
        off = sum(not bias.low <= 0 <= bias.high for bias in biases)
        cover = self._covers("exact")[worst] / self._covers(q)[worst]
        return Finding(
            claim,
            says=f"With {which}, the estimator Ẑ is unbiased.",
            measured=f"With B = {BOUND:g}, the largest bias is {biases[worst]}, on a value of "
            f"{spell(value[worst])}; exactly, it is {spell((BOUND - value[worst]) * (1 - cover))}. "
            f"Nodes whose interval misses their value: {off} of {len(biases)}.",
            rule="Every node's interval must hold its exact value.",
            verdict=unless(off > 0),
        )

    def _met_on_the_way(self, node: int) -> Floats:
        samples: Floats = self.samples[node, self.entries != node]
        return samples[~np.isnan(samples)]

    def _covers(self, q: Q) -> Floats:
        """The chance that a walk visits each node, as the policy itself reckons it."""
        nodes = self.graph.nodes
        problem = Problem(self.graph, np.arange(nodes), nodes, 1, ExpWeights.knows)
        return np.asarray(ExpWeights(q=q).reach(problem)[:, :nodes].mean(axis=1))

    def _biases(self, q: Q) -> list[Interval]:
        by_node = zip(self.samples, self._covers(q), analysis.values(self.graph), strict=True)
        return [
            mean(BOUND - np.nan_to_num(BOUND - z) / cover - value) for z, cover, value in by_node
        ]

    def draw(self) -> Axes:
        left, right = drawing.panels(2)
        x = np.arange(1, 17)
        for node in (1, 5):
            met = self._met_on_the_way(node)
            label = "exact" if node == 1 else ""
            left.plot(x, exact_tails(self.graph, len(x))[:, node], label=label, **drawing.THEORY)
            drawing.points(left, x, [share(met >= n) for n in x], label=f"node {node}", ls="")
        left.set_title("Proposition 1")
        drawing.label(left, "length x", "share of samples at x or above", log="y")

        nodes = np.arange(self.graph.nodes)
        right.axhline(0, **drawing.THEORY)
        drawing.points(right, nodes, self._biases("exact"), label="corrected q", ls="")
        drawing.points(right, nodes, self._biases("printed"), label="printed q", ls="")
        right.set(xlabel="node", ylabel="bias of Ẑ", xticks=nodes, title="Proposition 2")
        right.legend(fontsize="small", loc="center right")
        return left
