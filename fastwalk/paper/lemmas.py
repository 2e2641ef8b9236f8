"""Lemmas 1, 3 and 4 and Propositions 1 and 2, as printed and as corrected."""

import math
from collections.abc import Iterator

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits
from fastwalk.paper.bounds import xi
from fastwalk.paper.reproduction import BLUE, PRINTED, THEORY, Workspace, label, points
from fastwalk.paper.verdicts import CONFIDENCE, Finding, decide, every, mean, share, spell
from fastwalk.policies.base import Problem
from fastwalk.policies.exp_weights import ExpWeights


def exact_tails(graph: Graph, longest: int) -> Floats:
    """[x − 1, node]: the chance that a walk has x edges or more, for x from 1 to `longest`."""
    tails = np.ones((longest, graph.nodes))
    for x in range(1, longest):
        tails[x] = graph.matrix @ tails[x - 1]
    return tails


def first_visits(visits: Visits, node: str) -> Floats:
    """Each walk's length from its first visit to a node, and NaN where it made none."""
    views = np.flatnonzero(visits.page == visits.labels.index(node))
    walks, first = np.unique(np.searchsorted(visits.start, views, "right") - 1, return_index=True)
    before = np.append(0, np.cumsum(visits.length))
    samples = np.full(len(visits.weight), np.nan)
    samples[walks] = before[visits.start[walks + 1]] - before[views[first]]
    return samples


def lemma1(work: Workspace) -> Iterator[Finding]:
    """Errata: Lemma 1

    A walk of x edges survives only x − 1 steps, so the bound on its tail is ρˣ⁻¹, and not ρˣ.

    The tail of the length of a walk from the ring's best node, whose row sum is ρ.
    """
    walks, x = work.sample("ring", work.size(4_000_000, 500_000), start="1"), np.arange(1, 13)
    tails, exact = [share(walks.lengths >= n) for n in x], exact_tails(walks.graph, len(x))[:, 1]
    printed, corrected = walks.graph.max_row_sum**x, walks.graph.max_row_sum ** (x - 1)
    for claim, formula, limits in (
        ("Lemma 1: as printed", "ρˣ", printed),
        ("Lemma 1, corrected: one step fewer", "ρˣ⁻¹", corrected),
    ):
        over = x[[tail.low for tail in tails] > limits].tolist()
        yield Finding(
            claim,
            says=f"A walk has length x or more with a chance of at most {formula}.",
            measured=f"From the ring's best node, walks of length 2 or more: {tails[1]}. The exact "
            f"chance is {spell(exact[1])}, and the bound {spell(limits[1])}. The x up to {x[-1]} "
            f"at which the bound fails: {', '.join(map(str, over)) or 'none'}.",
            rule="No share's interval may lie over the bound.",
            verdict=decide(fails=bool(over)),
        )

    (ax,) = work.panels(1)
    ax.plot(x, printed, label="as printed, ρˣ", **PRINTED)
    ax.plot(x, corrected, label="corrected", **THEORY)
    ax.plot(x, exact, lw=1, label="exact")
    points(ax, x, tails, label="measured", color=BLUE, ls="")
    label(ax, "length x", "share of walks at x or above")
    ax.set(xticks=x, ylim=(0, None))


def lemma3(work: Workspace) -> Iterator[Finding]:
    """Errata: Lemma 3

    Azuma's inequality takes the squares of the steps' bounds, so the width needs ξ² for ξ. One node
    with a self-loop shows it, with n = 1: the length of its walks has an exponential tail.

    How often one walk, on one node with a self-loop, misses its mean by the printed width at
    t = 100. This width is UCB's.
    """
    t, loops, walks = 100, (0.8, 0.9, 0.95, 0.98, 0.99), work.size(4_000_000, 500_000)
    claimed = 3 / t**4
    errors = {p: work.sample(Graph.from_matrix([[p]]), walks).lengths - 1 / (1 - p) for p in loops}

    def width(loop: float, power: int) -> float:
        return math.sqrt(8 * xi(t, loop) ** power * math.log(t))

    def exact(loop: float, power: int) -> float:
        """The chance of missing the mean by the width. Only a long walk can, at these loops."""
        return float(loop ** (math.ceil(1 / (1 - loop) + width(loop, power)) - 1))

    misses = {n: [share(abs(errors[p]) >= width(p, n)) for p in loops] for n in (1, 2)}
    for claim, symbol, power in (
        ("Lemma 3: as printed", "ξ", 1),
        ("Lemma 3, corrected: ξ² for ξ", "ξ²", 2),
    ):
        chances = [exact(loop, power) for loop in loops]
        yield Finding(
            claim,
            says=f"A mean of n samples is off by √(8 {symbol} ln t / n) with a chance of at most "
            f"3/t⁴, which is {spell(claimed)} at t = {t}.",
            measured=f"With n = 1 and a self-loop of {loops[-1]}, walks that are off by that: "
            f"{misses[power][-1]}. The exact chance is {spell(chances[-1])}, and with a "
            f"self-loop of {loops[0]} it is {spell(chances[0], 2)}.",
            rule="Contradicted if a share's interval lies over 3/t⁴. That is too rare to confirm "
            "by sampling, so consistent needs every exact chance to be under it.",
            verdict=decide(
                holds=max(chances) <= claimed, fails=any(m.low > claimed for m in misses[power])
            ),
        )

    (ax,) = work.panels(1)
    means, fine = [1 / (1 - loop) for loop in loops], np.geomspace(4, 110, 200)
    ax.axhline(claimed, label="claimed, 3/t⁴", **PRINTED)
    ax.plot(fine, [exact(1 - 1 / length, 1) for length in fine], lw=1, label="exact")
    seen = {length: miss for length, miss in zip(means, misses[1], strict=True) if miss.hits}
    points(ax, list(seen), seen.values(), label="measured", color=BLUE, ls="")
    label(ax, "self-loop ρ", "chance of a miss", log="xy")
    ax.set_xticks(means, list(map(str, loops)))
    ax.set_xticks([], minor=True)


def lemma4(work: Workspace) -> Iterator[Finding]:
    """Errata: Lemma 4

    Centrality is the least chance of a visit, so a node's covers can run far above its plays plus α
    times all other epochs. What is true, and what the theorems use, is that they seldom fall below
    that. The lemma prints the other tail. On the second graph every hit probability is the
    centrality, which leaves the lower tail no slack.

    Both tails of the excess of node 0's covers, N⁺ − N − α(t − N), under UCB at t = 10,000. A tail
    that no seed enters isn't drawn.
    """
    results = work.sweep(
        "lemma4",
        graphs=["ring", "tunable:nodes=4,centrality=0.5"],
        policies="ucb",
        epochs=10_000,
        seeds=work.size(40_000, 2_000),
        record=["plays", "covers"],
        checkpoints=1,
    )
    excess = {}  # of each seed on each graph, in units of √t
    for outcome in results:
        plays, covers = outcome.rows("plays", 0), outcome.rows("covers", 0)
        free = analysis.centrality(outcome.graph)[0] * (outcome.epochs - plays)
        excess[outcome.graph_name] = (covers - plays - free) / math.sqrt(outcome.epochs)

    for claim, event, sign in (
        ("Lemma 4: as printed", "λ or more", 1),
        ("Lemma 4, corrected: the lower tail", "−λ or less", -1),
    ):
        tails = [
            (graph, margin, share(sign * excess[graph] >= margin), math.exp(-(margin**2)))
            for graph in excess
            for margin in (0.5, 1, 1.5, 2)
        ]
        graph, margin, tail, limit = max(tails, key=lambda row: row[2].value / row[3])
        yield Finding(
            claim,
            says=f"The excess N⁺ − N − α(t − N) is {event} with a chance of at most exp(−λ²/t).",
            measured=f"The bound fares worst on {graph} at λ = {margin:g}√t, where it is "
            f"{spell(limit)}. Seeds in that tail: {tail}.",
            rule="On two graphs, each share must be under the bound, for λ from 0.5√t to 2√t.",
            verdict=every(*(tail.at_most(limit) for _, _, tail, limit in tails)),
        )

    margins = np.linspace(0, 2.5, 51)
    for ax, graph in zip(work.panels(2), excess, strict=True):
        ax.plot(margins, np.exp(-(margins**2)), label="exp(−λ²/t)", **THEORY)
        for sign, legend in (-1, "lower tail (corrected)"), (1, "upper tail (printed)"):
            shares = (sign * excess[graph] >= margins[:, None]).mean(axis=1)
            ax.plot(margins, np.where(shares > 0, shares, np.nan), label=legend)
        ax.set_title(graph)
        label(ax, "λ/√t", "share of seeds", log="y", legend="lower left")


def propositions(work: Workspace) -> Iterator[Finding]:
    """Errata: Propositions 1 and 2

    A walk gives a fair sample of every node that it visits. These walks start from each node of the
    ring in turn, as under Algorithm 3's first, uniform, weights.

    Left, first-visit samples from walks that began elsewhere, on the exact distribution of a walk
    from that node. Right, the mean of Algorithm 3's estimator, less the exact value.
    """
    walks = work.sample("ring", 9 * work.size(200_000, 50_000), keep=True)
    assert walks.visits is not None
    graph, nodes, value = walks.graph, np.arange(walks.graph.nodes), analysis.values(walks.graph)
    samples = np.array([first_visits(walks.visits, name) for name in graph.labels])  # [node, walk]
    met = [np.sort(samples[v, (walks.visits.entry != v) & ~np.isnan(samples[v])]) for v in nodes]

    x = np.arange(1, int(np.nanmax(samples)) + 2)
    exact, counts = exact_tails(graph, len(x)).T, np.array(list(map(len, met)))
    tails = 1 - np.array([np.searchsorted(each, x) for each in met]) / counts[:, None]
    distance = abs(tails - exact).max(axis=1)
    allowed = np.sqrt(math.log(2 * graph.nodes / (1 - CONFIDENCE)) / (2 * counts))
    worst = int((distance / allowed).argmax())
    yield Finding(
        "Proposition 1: first-visit samples",
        says="The length from a walk's first visit to a node is distributed as a walk from it.",
        measured=f"Over {counts.sum():,} samples of {graph.nodes} nodes from walks that began "
        "elsewhere, the distribution functions differ from the exact ones by at most "
        f"{spell(distance[worst], 2)}, where chance allows {spell(allowed[worst], 2)}.",
        rule="Each node's must stay in the Dvoretzky–Kiefer–Wolfowitz band about the exact one.",
        verdict=decide(fails=distance[worst] > allowed[worst]),
    )

    b, biases = 10.0, {}  # Proposition 2 holds for any B, and a small one keeps the noise down.
    problem = Problem(graph, nodes, graph.nodes, 1, ExpWeights.knows)
    # The chance that a walk visits each node, as the policy itself reckons it.
    printed, true = (
        policy.reach(problem)[:, nodes].mean(axis=1)
        for policy in (ExpWeights(q="printed"), ExpWeights(q="exact"))
    )
    for claim, which, cover in (
        ("Proposition 2: the printed q", "q = (I − M)⁻¹", printed),
        ("Proposition 2, corrected: hit probabilities for q", "the right q", true),
    ):
        bias = [mean(b - np.nan_to_num(b - samples[v]) / cover[v] - value[v]) for v in nodes]
        biases[which], expected = bias, (b - value) * (1 - true / cover)
        worst = int(np.argmax([abs(each.value) for each in bias]))
        off = sum(not each.low <= 0 <= each.high for each in bias)
        yield Finding(
            claim,
            says=f"With {which}, the estimator Ẑ is unbiased.",
            measured=f"With B = {b:g}, the largest bias is {bias[worst]}, on a value of "
            f"{spell(value[worst])}; exactly, it is {spell(expected[worst])}. Nodes whose interval "
            f"misses their value: {off} of {graph.nodes}.",
            rule="Every node's interval must hold its exact value.",
            verdict=decide(fails=off > 0),
        )

    left, right = work.panels(2)
    for node, legend in (1, "exact"), (5, ""):
        left.plot(x[:16], exact[node, :16], label=legend, **THEORY)
        points(left, x[:16], [share(met[node] >= n) for n in x[:16]], label=f"node {node}", ls="")
    label(left, "length x", "share of samples at x or above", log="y")
    left.set_title("Proposition 1")
    right.axhline(0, **THEORY)
    for which in reversed(biases):
        points(right, nodes, biases[which], label=which, ls="")
    label(right, "node", "bias of Ẑ", legend="center right")
    right.set(xticks=nodes, title="Proposition 2")
