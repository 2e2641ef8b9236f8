"""The paper's bounds on regret, as functions of a graph and a horizon, and laid over plots.

Each has its constants, which the statements hide and the proofs give. A graph is a family's name, a
path or a `Graph`, and must meet the paper's assumption. Δ is a node's gap, α its centrality, ρ the
largest row sum, and ξ_t = max(ρ/(1−ρ), 5 ln t) / ln(1/ρ).
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastwalk import specs
from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError, unknown
from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.policies import POLICIES
from fastwalk.policies.base import Problem
from fastwalk.policies.exp_weights import ExpWeights
from fastwalk.results.outcome import Outcome, entry_of, is_replay
from fastwalk.strategies import adversaries as hard
from fastwalk.strategies.adversaries import ADVERSARIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def xi(t: ArrayLike, rho: float) -> Any:
    """ξ_t, the length that one sample is unlikely to pass within t epochs."""
    return np.maximum(rho / (1 - rho), 5 * np.log(t)) / -math.log(rho)


# The paper defines the next two as the least t that meets a condition, but t = 1 meets both, since
# ln 1 = 0. The proofs need the condition from t on, so these are its last crossings.


def settling(gap: Floats, centrality: Floats, rho: float) -> Floats:
    """Equations 29 and 34: when other nodes' walks have covered a node enough to rule it out."""
    return _last_crossing(gap, centrality, rho, lambda t: np.sqrt(t * np.log(t)))


def tail_start(gap: Floats, centrality: Floats, rho: float) -> Floats:
    """The least number of plays that Theorem 3 speaks of."""
    return _last_crossing(gap, centrality, rho, lambda t: t**0.75)


def _last_crossing(
    gap: Floats, centrality: Floats, rho: float, shortfall: Callable[[Floats], Floats]
) -> Floats:
    """From when α·t − shortfall(t) ≥ 32 ξ_t ln t / Δ². Infinite if that is past 10³⁰⁰.

    Divided by t, the left side rises and the right falls from t = e² on, so bisection finds it.
    """
    low, high = np.full(len(gap), 2.0), np.full(len(gap), 700.0)  # of ln t
    for _ in range(60):
        t = np.exp(middle := (low + high) / 2)
        holds = (centrality - shortfall(t) / t) * gap**2 >= 32 * xi(t, rho) * middle / t
        low, high = np.where(holds, low, middle), np.where(holds, middle, high)
    return np.where(high < 700, np.ceil(np.exp(high)), np.inf)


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


class Bound(NamedTuple):
    theorem: int
    formula: Callable[..., float]
    side: Literal["upper", "lower"]
    option: str | None  # the parameter of an experiment that the formula takes
    along: Literal["level", "curve", "end"]  # "end": the policy or instance fits one horizon
    line: Any
    marker: str


BOUNDS = {
    "theorem1": Bound(1, theorem1, "upper", None, "level", "--", "v"),
    "theorem2": Bound(2, theorem2, "upper", "policy.rho", "level", (0, (8, 2)), "s"),
    "theorem4": Bound(4, theorem4, "upper", "policy.rho", "curve", ":", "D"),
    "theorem5": Bound(5, theorem5, "lower", None, "end", "-.", "^"),
    "theorem6": Bound(6, theorem6, "upper", "policy.delta", "end", "--", "v"),
    "theorem7": Bound(7, theorem7, "lower", "adversary.sigma", "end", "-.", "^"),
}


def on(outcome: Outcome, theorem: int, epochs: int | None = None) -> float:
    """A theorem's bound on an experiment, by default at its horizon, or why it doesn't apply."""
    identity, bound = entry_of(outcome).identity, BOUNDS[f"theorem{theorem}"]
    policy, tuned = identity.policy.name, set(dict(identity.policy[1]))
    adversary, repaired = identity.adversary.name, "repaired" in dict(identity.adversary[1])
    # Results don't say what a plug-in knows, so it gets the benefit of the doubt.
    learns = policy not in POLICIES or "M" not in POLICIES[policy].knows
    # Nor do they say whether a schedule or a plug-in kept its lengths in [0, 1].
    bounded = adversary in {"none", *ADVERSARIES} - {"schedule"}
    every = [theorem]
    for theorems, holds, what in (
        ([1], outcome.policy_name == "greedy", "greedy"),
        ([2, 4], policy == "ucb" and tuned <= {"rho"}, "ucb at scale 1"),
        ([5], learns, "policies that don't know M"),
        ([1, 2, 4, 5], outcome.adversary_name == "none", "runs with no adversary"),
        ([6], policy == "exp-weights" and tuned <= {"delta"}, "exp-weights with only delta set"),
        ([6], bounded, "built-in adversaries other than schedule"),
        ([7], adversary == "theorem7" and repaired, "the adversary theorem7:repaired=true"),
        (every, not is_replay(outcome), "walks, not replayed visits"),
        (every, outcome.graph.nodes == len(outcome.playable_nodes), "runs that may play any node"),
        (every, not identity.conditions, "runs with no phases, delay or batches"),
    ):
        if theorem in theorems and not holds:
            raise FastwalkError(f"it is for {what}.")
    options = {bound.option.split(".")[1]: outcome.parameters[bound.option]} if bound.option else {}
    return bound.formula(outcome.graph, epochs or outcome.epochs, **options)


_REASONS = 12  # to list, at most

Overlay = Callable[["Axes", Outcome | Sequence[Outcome], str], None]


def overlay(results: Iterable[Outcome], *names: str) -> Overlay:
    """What `results.plot(overlay=...)` needs to draw the bounds named, where they apply.

    No name, or "all", asks for every bound. One that is named but applies to none of the
    experiments is an error, which says why.
    """
    for name in set(names) - {"all", *BOUNDS}:
        raise unknown("bound", str(name), [*BOUNDS, "all"])
    outcomes, everything = list(results), not names or "all" in names
    ends: dict[Bound, dict[str, float]] = {}  # at the horizon, by experiment
    reasons: list[str] = []  # why a bound applies to none
    for name in BOUNDS if everything else dict.fromkeys(names):
        refusals = []
        for outcome in outcomes:
            try:
                end = on(outcome, BOUNDS[name].theorem)
                ends.setdefault(BOUNDS[name], {})[str(outcome)] = end
            except FastwalkError as error:
                refusals.append(f"{name}: {error}")
        reasons += [] if BOUNDS[name] in ends else dict.fromkeys(refusals)
    if reasons and not (everything and ends):
        listed = "\n  ".join(reasons[:_REASONS])
        raise FastwalkError(f"these bounds apply to none of the results:\n  {listed}")

    def draw(ax: "Axes", drawn: Outcome | Sequence[Outcome], colour: str) -> None:
        for bound, found in ends.items():
            if isinstance(drawn, Outcome):
                if str(drawn) in found:
                    _along_epochs(ax, bound, drawn, found[str(drawn)], colour)
            elif any(str(outcome) in found for outcome in drawn):
                heights = [found.get(str(outcome), np.nan) for outcome in drawn]
                _line(ax, bound, _places(ax, drawn), heights, colour, ms=4)

    return draw


def _along_epochs(ax: "Axes", bound: Bound, outcome: Outcome, end: float, colour: str) -> None:
    epochs = outcome.epoch[outcome.epoch > 1].tolist()
    if bound.along == "end":
        _line(ax, bound, [outcome.epochs], [end], colour, ls="", clip_on=False)
    else:
        heights = [on(outcome, bound.theorem, t) if bound.along == "curve" else end for t in epochs]
        _line(ax, bound, epochs, heights, colour, marker="")


def _line(ax: "Axes", bound: Bound, x: Any, y: Any, colour: str, **style: Any) -> None:
    """A lower bound is the same for every policy, so it takes no policy's colour."""
    label = f"Theorem {bound.theorem}, {bound.side}"
    label = "" if label in ax.get_legend_handles_labels()[1] else label
    colour = "#333333" if bound.side == "lower" else colour
    style = {"ls": bound.line, "marker": bound.marker} | style
    ax.plot(x, y, lw=1.2, color=colour, markerfacecolor="white", label=label, **style)


def _places(ax: "Axes", outcomes: Sequence[Outcome]) -> Any:
    """Where a parameter's plot has just drawn these."""
    return next(
        line.get_xdata()
        for line in reversed(ax.lines)
        if line.get_marker() == "o" and np.size(line.get_xdata()) == len(outcomes)
    )
