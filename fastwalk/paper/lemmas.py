"""Lemmas 1, 3 and 4 and Propositions 1 and 2, as printed and as corrected."""

import math
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits
from fastwalk.paper import reproduction
from fastwalk.paper.bounds import xi
from fastwalk.paper.reproduction import Reproduction, Workspace
from fastwalk.paper.verdicts import (
    CONFIDENCE,
    Finding,
    Interval,
    Share,
    at_most,
    decide,
    every,
    mean,
    share,
    spell,
    unless,
)
from fastwalk.policies.base import Problem
from fastwalk.policies.exp_weights import ExpWeights
from fastwalk.results import Outcome
from fastwalk.samples import sample


def exact_tails(graph: Graph, longest: int) -> Floats:
    """[x − 1, node]: the chance that a walk has x edges or more, for x from 1 to `longest`."""
    tails = np.ones((longest, graph.nodes))
    for x in range(1, longest):
        tails[x] = graph.matrix @ tails[x - 1]
    return tails


def first_visits(visits: Visits, label: str) -> Floats:
    """Each walk's length from its first visit to a node, and NaN where it made none."""
    views = np.flatnonzero(visits.page == visits.labels.index(label))
    walks, first = np.unique(np.searchsorted(visits.start, views, "right") - 1, return_index=True)
    before = np.append(0, np.cumsum(visits.length))
    samples = np.full(len(visits.weight), np.nan)
    samples[walks] = before[visits.start[walks + 1]] - before[views[first]]
    return samples


BEST_NODE = 1  # the ring's best, whose row sum is ρ
LENGTHS = np.arange(1, 13)


class Lemma1(Reproduction):
    """Lemma 1: a walk is x long or more with a chance of at most ρˣ.

    A walk of x edges survives only x − 1 steps, so the bound is ρˣ⁻¹.
    """

    name = "lemma1"
    title = "Errata: Lemma 1"
    caption = "The tail of the length of a walk from the ring's best node."

    def __init__(self, workspace: Workspace) -> None:
        walks = workspace.size(4_000_000, 500_000)
        self.walks = sample("ring", walks, start=str(BEST_NODE), seed=workspace.seed)

    def findings(self) -> list[Finding]:
        return [
            self._judge(0, "Lemma 1: as printed", "ρˣ"),
            self._judge(1, "Lemma 1, corrected: one step fewer", "ρˣ⁻¹"),
        ]

    def _judge(self, fewer: int, claim: str, formula: str) -> Finding:
        graph, tails = self.walks.graph, self._tails()
        limits = graph.max_row_sum ** (LENGTHS - fewer)
        over = [
            x for x, tail, limit in zip(LENGTHS, tails, limits, strict=True) if tail.low > limit
        ]
        return Finding(
            claim,
            says=f"A walk has length x or more with a chance of at most {formula}.",
            measured=f"From the ring's best node, walks of length 2 or more: {tails[1]}. The exact "
            f"chance is {spell(exact_tails(graph, 2)[1, BEST_NODE])}, and the bound "
            f"{spell(limits[1])}. The x up to {LENGTHS[-1]} at which the bound fails: "
            f"{', '.join(map(str, over)) or 'none'}.",
            rule="No share's interval may lie over the bound.",
            verdict=unless(bool(over)),
        )

    def _tails(self) -> list[Share]:
        return [share(self.walks.lengths >= x) for x in LENGTHS]

    def draw(self) -> Axes:
        (ax,), graph = reproduction.panels(1), self.walks.graph
        ax.plot(LENGTHS, graph.max_row_sum**LENGTHS, label="as printed, ρˣ", **reproduction.PRINTED)
        ax.plot(
            LENGTHS, graph.max_row_sum ** (LENGTHS - 1), label="corrected", **reproduction.THEORY
        )
        ax.plot(LENGTHS, exact_tails(graph, len(LENGTHS))[:, BEST_NODE], lw=1, label="exact")
        reproduction.points(
            ax, LENGTHS, self._tails(), label="measured", color=reproduction.BLUE, ls=""
        )
        ax.set_ylim(bottom=0)
        reproduction.label(ax, "length x", "share of walks at x or above")
        ax.set_xticks(LENGTHS)
        return ax


WIDTH_EPOCH = 100
CLAIMED = 3 / WIDTH_EPOCH**4
LOOPS = (0.8, 0.9, 0.95, 0.98, 0.99)


def _width(loop: float, power: int) -> float:
    """For one sample, with ξ to this power."""
    return math.sqrt(8 * xi(WIDTH_EPOCH, loop) ** power * math.log(WIDTH_EPOCH))


def _exact_miss(loop: float, power: int) -> float:
    """The chance of missing the mean by the width. Only a long walk can, at these loops."""
    return float(loop ** (math.ceil(1 / (1 - loop) + _width(loop, power)) - 1))


class Lemma3(Reproduction):
    """Lemma 3: a mean of n samples is off by √(8 ξ ln t / n) with a chance of at most 3/t⁴.

    Azuma's inequality takes the squares of the steps' bounds, so the width needs ξ² for ξ. One node
    with a self-loop shows it, with n = 1: the length of its walks has an exponential tail.
    """

    name = "lemma3"
    title = "Errata: Lemma 3"
    caption = (
        "How often one walk, on one node with a self-loop, misses its mean by the printed width "
        f"at t = {WIDTH_EPOCH}. This width is UCB's."
    )

    def __init__(self, workspace: Workspace) -> None:
        walks = workspace.size(4_000_000, 500_000)
        graphs = {loop: Graph.from_matrix([[loop]]) for loop in LOOPS}
        self.lengths = {p: sample(g, walks, seed=workspace.seed).lengths for p, g in graphs.items()}

    def findings(self) -> list[Finding]:
        return [
            self._judge(1, "Lemma 3: as printed", "ξ"),
            self._judge(2, "Lemma 3, corrected: ξ² for ξ", "ξ²"),
        ]

    def _judge(self, power: int, claim: str, symbol: str) -> Finding:
        misses, first, last = self._misses(power), LOOPS[0], LOOPS[-1]
        return Finding(
            claim,
            says=f"A mean of n samples is off by √(8 {symbol} ln t / n) with a chance of at most "
            f"3/t⁴, which is {spell(CLAIMED)} at t = {WIDTH_EPOCH}.",
            measured=f"With n = 1 and a self-loop of {last}, walks that are off by that: "
            f"{misses[-1]}. The exact chance is {spell(_exact_miss(last, power))}, and with a "
            f"self-loop of {first} it is {spell(_exact_miss(first, power), 2)}.",
            rule="Contradicted if a share's interval lies over 3/t⁴. That is too rare to confirm "
            "by sampling, so consistent needs every exact chance to be under it.",
            verdict=decide(
                holds=all(_exact_miss(loop, power) <= CLAIMED for loop in LOOPS),
                fails=any(miss.low > CLAIMED for miss in misses),
            ),
        )

    def _misses(self, power: int) -> list[Share]:
        return [
            share(abs(lengths - 1 / (1 - loop)) >= _width(loop, power))
            for loop, lengths in self.lengths.items()
        ]

    def draw(self) -> Axes:
        (ax,) = reproduction.panels(1)
        means = np.geomspace(4, 110, 200)
        ax.axhline(CLAIMED, label="claimed, 3/t⁴", **reproduction.PRINTED)
        ax.plot(means, [_exact_miss(1 - 1 / mean, 1) for mean in means], lw=1, label="exact")
        seen = {1 / (1 - p): m for p, m in zip(LOOPS, self._misses(1), strict=True) if m.hits}
        reproduction.points(
            ax, list(seen), list(seen.values()), label="measured", c=reproduction.BLUE, ls=""
        )
        ax.set(xscale="log", yscale="log", xlabel="self-loop ρ", ylabel="chance of a miss")
        ax.set_xticks([1 / (1 - loop) for loop in LOOPS], list(map(str, LOOPS)))
        ax.set_xticks([], minor=True)
        ax.legend(fontsize="small")
        return ax


COVER_EPOCHS = 10_000
COVERED_NODE = 0
MARGINS = (0.5, 1.0, 1.5, 2.0)  # λ/√t
# In the second, every hit probability is the centrality, which leaves the lower tail no slack.
GRAPHS = ("ring", "tunable:nodes=4,centrality=0.5")


class Lemma4(Reproduction):
    """Lemma 4: a node's covers stay near its plays plus α times all other epochs.

    Centrality is the least chance of a visit, so covers can run far above that. What is true, and
    what the theorems use, is that they seldom fall below it. The lemma prints the other tail.
    """

    name = "lemma4"
    title = "Errata: Lemma 4"
    caption = (
        f"Both tails of the excess of node {COVERED_NODE}'s covers, N⁺ − N − α(t − N), under UCB "
        f"at t = {COVER_EPOCHS:,}. A tail that no seed enters isn't drawn."
    )

    def __init__(self, workspace: Workspace) -> None:
        self.results = workspace.sweep(
            "lemma4",
            graphs=GRAPHS,
            policies="ucb",
            epochs=COVER_EPOCHS,
            seeds=workspace.size(40_000, 2_000),
            record=["plays", "covers"],
            checkpoints=1,
        )

    def findings(self) -> list[Finding]:
        return [
            self._judge(1, "Lemma 4: as printed", "λ or more"),
            self._judge(-1, "Lemma 4, corrected: the lower tail", "−λ or less"),
        ]

    def _judge(self, sign: int, claim: str, event: str) -> Finding:
        tails = [
            (outcome, margin, share(sign * _excess(outcome) >= margin), math.exp(-(margin**2)))
            for outcome in self.results
            for margin in MARGINS
        ]
        outcome, margin, tail, limit = max(tails, key=lambda row: row[2].value / row[3])
        return Finding(
            claim,
            says=f"The excess N⁺ − N − α(t − N) is {event} with a chance of at most exp(−λ²/t).",
            measured=f"The bound fares worst on {outcome.graph_name} at λ = {margin:g}√t, where it "
            f"is {spell(limit)}. Seeds in that tail: {tail}.",
            rule=f"On two graphs, each share must be under the bound, for λ from {MARGINS[0]:g}√t "
            f"to {MARGINS[-1]:g}√t.",
            verdict=every(*(at_most(tail, limit) for _, _, tail, limit in tails)),
        )

    def draw(self) -> Axes:
        axes, margins = reproduction.panels(2), np.linspace(0, 2.5, 51)
        for ax, outcome in zip(axes, self.results, strict=True):
            ax.plot(margins, np.exp(-(margins**2)), label="exp(−λ²/t)", **reproduction.THEORY)
            for sign, label in (-1, "lower tail (corrected)"), (1, "upper tail (printed)"):
                tail = (sign * _excess(outcome) >= margins[:, None]).mean(axis=1)
                ax.plot(margins, np.where(tail > 0, tail, np.nan), label=label)
            ax.set_title(outcome.graph_name)
            reproduction.label(ax, "λ/√t", "share of seeds", log="y", legend="lower left")
        return axes[0]


def _excess(outcome: Outcome) -> Floats:
    """Each seed's, in units of √t."""
    plays, covers = outcome.rows("plays", COVERED_NODE), outcome.rows("covers", COVERED_NODE)
    free = analysis.centrality(outcome.graph)[COVERED_NODE] * (outcome.epochs - plays)
    return np.asarray((covers - plays - free) / math.sqrt(outcome.epochs))


BOUND = 10.0  # Proposition 2 holds for any B, and a small one keeps the noise down

Q = Literal["exact", "printed"]


class Propositions(Reproduction):
    """Propositions 1 and 2: a walk gives a fair sample of every node that it visits.

    The walks start from each node of the ring in turn, as under Algorithm 3's first, uniform,
    weights.
    """

    name = "propositions"
    title = "Errata: Propositions 1 and 2"
    caption = (
        "Left, first-visit samples from walks that began elsewhere, on the exact distribution of a "
        "walk from that node. Right, the mean of Algorithm 3's estimator, less the exact value."
    )

    def __init__(self, workspace: Workspace) -> None:
        walks = sample("ring", 9 * workspace.size(200_000, 50_000), seed=workspace.seed, keep=True)
        assert walks.visits is not None
        self.graph, self.entries = walks.graph, walks.visits.entry
        # [node, walk]: NaN where the walk didn't visit the node
        self.samples = np.array([first_visits(walks.visits, node) for node in self.graph.labels])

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
        left, right = reproduction.panels(2)
        x = np.arange(1, 17)
        for node in (1, 5):
            met = self._met_on_the_way(node)
            label = "exact" if node == 1 else ""
            left.plot(
                x, exact_tails(self.graph, len(x))[:, node], label=label, **reproduction.THEORY
            )
            reproduction.points(left, x, [share(met >= n) for n in x], label=f"node {node}", ls="")
        left.set_title("Proposition 1")
        reproduction.label(left, "length x", "share of samples at x or above", log="y")

        nodes = np.arange(self.graph.nodes)
        right.axhline(0, **reproduction.THEORY)
        reproduction.points(right, nodes, self._biases("exact"), label="corrected q", ls="")
        reproduction.points(right, nodes, self._biases("printed"), label="printed q", ls="")
        right.set(xlabel="node", ylabel="bias of Ẑ", xticks=nodes, title="Proposition 2")
        right.legend(fontsize="small", loc="center right")
        return left
