"""The paper's two figures: its experiments, and the graphs that they run on."""

import math
from collections.abc import Iterator

import numpy as np

from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.paper.reproduction import Workspace
from fastwalk.paper.verdicts import (
    Finding,
    decide,
    difference,
    every,
    final_mean,
    finals,
    late_growth,
    spell,
)
from fastwalk.plots.graphs import draw


def figure1(work: Workspace) -> Iterator[Finding]:
    """Figure 1: the experiments

    The three algorithms on the two rings. The paper gives no horizons.

    Above, ten runs with a band of one standard deviation, as in the paper. Below, many runs, with
    the median and the 5% to 95% quantiles, on logarithmic axes that show greedy too. Algorithm 3,
    on the right, is the corrected one.
    """
    ring = {"graphs": "ring", "epochs": 100_000}
    other = {"graphs": "adversarial-ring", "epochs": 3_000_000}
    ten = work.sweep("ring-ten", **ring, seeds=10), work.sweep("adversarial-ten", **other, seeds=10)
    many = (
        work.sweep("ring-many", **ring, seeds=work.size(10_000, 500)),
        work.sweep("adversarial-many", **other, seeds=work.size(256, 24)),
    )

    bent = 0.9  # an exponent that a straight line can't have
    late = {outcome.policy_name: late_growth(outcome) for results in many for outcome in results}
    yield Finding(
        "Figure 1: regret is sublinear",
        says="The experiments bear out the theorems: each algorithm's regret bends.",
        measured=f"From T/3 on, {'; '.join(f'{name} has {late[name]}' for name in late)}.",
        rule=f"Every exponent must be under {bent}.",
        verdict=every(*(found.at_most(bent) for found in late.values())),
    )

    greedy, ucb = many[0]
    greedy_regret, ucb_regret = finals([greedy, ucb])
    tens = greedy_regret[: len(greedy_regret) // 10 * 10].reshape(-1, 10).mean(axis=1)
    low, high = np.quantile(tens, [0.05, 0.95])
    yield Finding(
        "Figure 1: UCB is quicker than greedy",
        says="UCB learns faster than greedy, above all where centralities are small, as the "
        "regret bounds reflect and the experiments illustrate (Section 3.1).",
        measured=f"On the ring (α ≈ 0.001) at T = {spell(ucb.epochs)}, UCB's regret is "
        f"{final_mean(ucb)} and greedy's {final_mean(greedy)}. Ten runs say little of greedy: its "
        f"median is {spell(float(np.median(greedy_regret)))}, and nine in ten means of ten runs "
        f"lie between {spell(low)} and {spell(high)}.",
        rule="On the paper's own ring, UCB's mean regret must not exceed greedy's. That leaves "
        "open a far smaller α, where greedy's 1/α must overtake UCB's logarithm.",
        verdict=difference(ucb_regret, greedy_regret).at_most(0),
    )

    for ax, results in zip(work.panels(2, 2, height=3.4), (*ten, *many), strict=True):
        results.plot(ax=ax, **({} if results in ten else {"band": "quantiles", "log": "xy"}))
        ax.set_title(f"{results[0].graph_name}, {results.seeds:,} runs")


def figure2(work: Workspace) -> Iterator[Finding]:
    """Figure 2: the graphs

    The paper draws the adversary's W from N(0.5, 0.1) without saying whether 0.1 is the standard
    deviation or the variance, so both are run.

    The two rings, with their transition probabilities and the exit at the centre. On the right all
    nodes are alike until the adversary lengthens node 0's exit.
    """
    graphs = [load_graph("ring"), load_graph("adversarial-ring")]
    broken = [part for graph in graphs for part in analysis.broken_assumptions(graph)]
    facts = "; ".join(
        f"{graph.name} has ρ = {spell(graph.max_row_sum)} and least centrality "
        f"{spell(analysis.centrality(graph).min())}"
        for graph in graphs
    )
    yield Finding(
        "Figure 2: the graphs meet Assumption 1",
        says="M is primitive, its rows sum to less than 1, and lengths lie in [0, 1].",
        measured=f"Exactly: {facts}. Parts that fail: {'; '.join(broken) or 'none'}.",
        rule="No part may fail.",
        verdict=decide(fails=bool(broken)),
    )

    lengths = {}  # of a walk from each node: [reading of W, seed]
    for node in "1", "0":
        results = work.sweep(
            f"node-{node}",
            graphs="adversarial-ring",
            adversaries=[f"gaussian-exit:node=0,sd={sd}" for sd in (0.1, math.sqrt(0.1))],
            policies="exp-weights",
            playable=[node],
            record=["reward"],
            checkpoints=1,
            epochs=100_000,
            seeds=work.size(512, 32),
        )
        lengths[node] = finals(results, "reward") / results[0].epochs
    by_sd, by_variance = map(difference, lengths["0"], lengths["1"])
    yield Finding(
        "Figure 2: node 0 is best under the adversary",
        says="With W from N(0.5, 0.1), node 0 has the longest walks on average.",
        measured=f"Its walks are longer than its neighbour's by {by_sd} if 0.1 is the standard "
        f"deviation, and by {by_variance} if it is the variance.",
        rule="The lead must be positive on both readings. Other nodes are further from node 0.",
        verdict=every(by_sd.at_least(0), by_variance.at_least(0)),
    )

    for graph, ax in zip(graphs, work.panels(2, height=4.4), strict=True):
        draw(graph, ax)
