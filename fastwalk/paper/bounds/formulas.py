"""Each theorem's bound with its constants, which the statements hide and the proofs give.

A graph is a family's name, a path or a `Graph`, and must meet the paper's assumption. Δ is a node's
gap, α its centrality, ρ the largest row sum, and ξ_t = max(ρ/(1−ρ), 5 ln t) / ln(1/ρ).
"""

import math
import os
from typing import TypeAlias

import numpy as np

from fastwalk import specs
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.paper.bounds.thresholds import settling, xi
from fastwalk.policies.base import Problem
from fastwalk.policies.exp_weights import ExpWeights
from fastwalk.strategies import adversaries as hard

AnyGraph: TypeAlias = str | os.PathLike[str] | Graph

# Over Theorem 5's pair the gap is about 1/√T, and the walks of a whole run differ by a
# Kullback–Leibler divergence of about ¼. Pinsker's inequality then leaves this many √T.
PAIR_SUM = 1 - math.sqrt(1 / 8)


def theorem1(graph: AnyGraph, epochs: int) -> float:
    """Above greedy's mean regret at any horizon: Σ Δ_v (T₁ + 5π²/6), T₁ from equation 29."""
    graph, _ = _problem(graph, epochs)
    gap, alpha = analysis.gaps(graph), analysis.centrality(graph)
    least = np.minimum(alpha, alpha[gap.argmin()])
    gap, least = gap[gap > 0], least[gap > 0]
    return float(gap @ (settling(gap, least, graph.max_row_sum) + 5 * math.pi**2 / 6))


def theorem2(graph: AnyGraph, epochs: int, *, rho: float | None = None) -> float:
    """Above UCB's at any horizon: Σ 32 ξ ln T₂ / Δ_v + (1 + 13π²/6) Δ_v, at T₂ of equation 34."""
    graph, _ = _problem(graph, epochs)
    gap, alpha, rho = analysis.gaps(graph), analysis.centrality(graph), _rho(graph, rho)
    gap, alpha = gap[gap > 0], alpha[gap > 0]
    t = settling(gap, alpha, rho)
    return float(np.sum(32 * xi(t, rho) * np.log(t) / gap + (1 + 13 * math.pi**2 / 6) * gap))


def theorem4(graph: AnyGraph, epochs: int, *, rho: float | None = None) -> float:
    """Above UCB's mean regret whatever the gaps: 4 √(8 ξ_T ln T · T · min(K, 1/α)).

    The paper gives no constant, so this is the leading term of its proof. An epoch costs at most
    twice the width √(8 ξ ln T / n) of the node played, whose n is at least its plays, and
    at least about α·t.
    """
    graph, epochs = _problem(graph, epochs)
    known = graph.nodes <= analysis.DENSE_LIMIT  # past it, the first branch stands alone
    nodes = 1 / max(1 / graph.nodes, float(analysis.centrality(graph).min()) if known else 0)
    return 4 * math.sqrt(8 * xi(epochs, _rho(graph, rho)) * math.log(epochs) * epochs * nodes)


def theorem5(graph: AnyGraph, epochs: int) -> float:
    """Below the mean regret over `theorem5` and its mirror, if a policy doesn't know M: 0.32 √T."""
    graph, epochs = _problem(graph, epochs)
    pair = (load_graph(name, epochs=epochs) for name in ("theorem5", "theorem5:mirror=true"))
    if not any(graph.digest == member.digest for member in pair):
        raise FastwalkError("Theorem 5 is for the graph theorem5 or its mirror, with ε = 1/(4√T).")
    return PAIR_SUM / 2 * math.sqrt(epochs)


def theorem6(graph: AnyGraph, epochs: int, *, delta: float = 0.01) -> float:
    """Above the realised regret of `exp-weights` at this horizon, with probability 1 − 5δ:

    2 √(2BT ln(1/δ)) + ln K / η + (ηB²/2) ((1 + 2s) T + √(Ts ln(1/δ))), s = Σ (1 − √α)/(1 + √α).
    """
    graph, epochs = _problem(graph, epochs)
    if graph.nodes == 1:
        raise FastwalkError("Theorem 6 needs two nodes or more.")
    problem = Problem(graph, np.arange(graph.nodes), graph.nodes, epochs, ExpWeights.knows)
    tuned = ExpWeights(delta=delta).resolve(problem)
    bound, eta, rare = float(tuned.bound), float(tuned.eta or 0), -math.log(tuned.delta)
    root = np.sqrt(analysis.centrality(graph))
    s = float(np.sum((1 - root) / (1 + root)))
    variance = (1 + 2 * s) * epochs + math.sqrt(epochs * s * rare)
    sampling = 2 * math.sqrt(2 * bound * epochs * rare)
    return sampling + math.log(graph.nodes) / eta + eta * bound**2 / 2 * variance


def theorem7(graph: AnyGraph, epochs: int, *, sigma: float = 0.1) -> float:
    """What any policy's regret reaches with probability 3/16 under `theorem7:repaired=true`: S/8.

    That is for the worse of two choices of the best node. S = σ √((1−Kp) T / (1 + 2p/(1−Kp))).
    """
    graph, epochs = _problem(graph, epochs)
    moves = graph.matrix.data
    if graph.nodes < 2 or len(moves) < graph.nodes**2 or np.ptp(moves) > 1e-15:
        raise FastwalkError("Theorem 7 is for two nodes or more, with all entries of M equal.")
    if not 0 < sigma < 1 / 7 or epochs <= 128 * math.log(8):
        raise FastwalkError("Theorem 7 needs sigma between 0 and 1/7, and 267 epochs or more.")
    return hard.scale(graph, sigma, epochs) / 8


def _problem(graph: AnyGraph, epochs: int) -> tuple[Graph, int]:
    epochs = specs.count(epochs, "epochs")
    graph = load_graph(graph, epochs=epochs)
    if broken := analysis.broken_assumptions(graph):
        raise FastwalkError(f"the paper's assumption fails on {graph.name}: {'; '.join(broken)}.")
    if graph.max_row_sum >= 1:
        raise FastwalkError(f"the largest row sum of {graph.name} rounds to 1.")
    return graph, epochs


def _rho(graph: Graph, rho: float | None) -> float:
    if rho is None:
        return graph.max_row_sum
    if not graph.max_row_sum - 1e-12 <= rho < 1:
        raise FastwalkError(
            f"rho must be below 1, and at least the largest row sum, {graph.max_row_sum:.6g}."
        )
    return rho
