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


def _greedy(outcome: Outcome) -> dict[str, Any]:
    _require(outcome.policy_name == "greedy" and _stochastic(outcome), "greedy with no adversary")
    return {}


def _ucb(outcome: Outcome) -> dict[str, Any]:
    name, given = entry_of(outcome).identity.policy
    as_printed = name == "ucb" and set(dict(given)) <= {"rho"}
    _require(as_printed and _stochastic(outcome), "ucb at scale 1 with no adversary")
    return {"rho": outcome.parameters["policy.rho"]}


def _learner(outcome: Outcome) -> dict[str, Any]:
    # Results don't say what a plug-in knows, so it gets the benefit of the doubt.
    policy = POLICIES.get(entry_of(outcome).identity.policy.name)
    learns = policy is None or "M" not in policy.knows
    _require(learns and _stochastic(outcome), "policies that don't know M, with no adversary")
    return {}


def _exp_weights(outcome: Outcome) -> dict[str, Any]:
    name, given = entry_of(outcome).identity.policy
    as_corrected = name == "exp-weights" and set(dict(given)) <= {"delta"}
    _require(as_corrected, "exp-weights with only delta set")
    # Results don't say whether a schedule or a plug-in kept its lengths in [0, 1].
    bounded = {"none", *ADVERSARIES} - {"schedule"}
    _require(
        entry_of(outcome).identity.adversary.name in bounded,
        "built-in adversaries other than schedule",
    )
    return {"delta": outcome.parameters["policy.delta"]}


def _repaired(outcome: Outcome) -> dict[str, Any]:
    name, given = entry_of(outcome).identity.adversary
    _require(
        name == "theorem7" and "repaired" in dict(given), "the adversary theorem7:repaired=true"
    )
    return {"sigma": outcome.parameters["adversary.sigma"]}


def _stochastic(outcome: Outcome) -> bool:
    return outcome.adversary_name == "none"


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise FastwalkError(f"it is for {what}.")


class Bound(NamedTuple):
    label: str
    formula: Callable[..., float]
    options: Callable[[Outcome], dict[str, Any]]  # the formula's; it refuses what doesn't fit
    along: Literal["level", "curve", "end"]  # "end": the policy or instance fits one horizon
    line: Any
    marker: str

    def at(self, outcome: Outcome, epochs: int) -> float:
        options, graph = self.options(outcome), outcome.graph
        _require(not is_replay(outcome), "walks, not replayed visits")
        _require(len(outcome.playable_nodes) == graph.nodes, "runs with every node playable")
        _require(not entry_of(outcome).identity.conditions, "runs with no phases, delay or batches")
        return self.formula(graph, epochs, **options)


BOUNDS = {
    "theorem1": Bound("Theorem 1, upper", theorem1, _greedy, "level", "--", "v"),
    "theorem2": Bound("Theorem 2, upper", theorem2, _ucb, "level", (0, (8, 2)), "s"),
    "theorem4": Bound("Theorem 4, upper", theorem4, _ucb, "curve", ":", "D"),
    "theorem5": Bound("Theorem 5, lower", theorem5, _learner, "end", "-.", "^"),
    "theorem6": Bound("Theorem 6, upper", theorem6, _exp_weights, "end", "--", "v"),
    "theorem7": Bound("Theorem 7, lower", theorem7, _repaired, "end", "-.", "^"),
}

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
    values: dict[str, dict[str, float]] = {}  # at the horizon, by bound and experiment
    refusals: dict[str, list[str]] = {}
    for name in BOUNDS if everything else dict.fromkeys(names):
        for outcome in outcomes:
            try:
                value = BOUNDS[name].at(outcome, outcome.epochs)
                values.setdefault(name, {})[str(outcome)] = value
            except FastwalkError as error:
                refusals.setdefault(name, []).append(f"{name}: {error}")
    idle = [why for name in refusals if name not in values for why in refusals[name]]
    if idle and not (everything and values):
        reasons = list(dict.fromkeys(idle))[:_REASONS]
        raise FastwalkError("\n  ".join(["these bounds apply to none of the results:", *reasons]))

    def draw(ax: "Axes", drawn: Outcome | Sequence[Outcome], colour: str) -> None:
        for name, found in values.items():
            if isinstance(drawn, Outcome):
                if str(drawn) in found:
                    _along_epochs(ax, BOUNDS[name], drawn, found[str(drawn)], colour)
            elif any(str(outcome) in found for outcome in drawn):
                ends = [found.get(str(outcome), np.nan) for outcome in drawn]
                _line(ax, BOUNDS[name], _places(ax, drawn), ends, colour, ms=4)

    return draw


def _along_epochs(ax: "Axes", bound: Bound, outcome: Outcome, end: float, colour: str) -> None:
    epochs = outcome.epoch[outcome.epoch > 1].tolist()
    if bound.along == "end":
        _line(ax, bound, [outcome.epochs], [end], colour, ls="", clip_on=False)
    else:
        heights = [bound.at(outcome, t) if bound.along == "curve" else end for t in epochs]
        _line(ax, bound, epochs, heights, colour, marker="")


def _line(ax: "Axes", bound: Bound, x: Any, y: Any, colour: str, **style: Any) -> None:
    """A lower bound is the same for every policy, so it takes no policy's colour."""
    label = "" if bound.label in ax.get_legend_handles_labels()[1] else bound.label
    colour = "#333333" if "lower" in bound.label else colour
    style = {"ls": bound.line, "marker": bound.marker} | style
    ax.plot(x, y, lw=1.2, color=colour, markerfacecolor="white", label=label, **style)


def _places(ax: "Axes", outcomes: Sequence[Outcome]) -> Any:
    """Where a parameter's plot has just drawn these."""
    return next(
        line.get_xdata()
        for line in reversed(ax.lines)
        if line.get_marker() == "o" and np.size(line.get_xdata()) == len(outcomes)
    )
