"""Which bounds apply to an experiment, and drawing them over its results."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from fastwalk.errors import FastwalkError, unknown
from fastwalk.paper.bounds import formulas
from fastwalk.policies import POLICIES
from fastwalk.results.outcome import Outcome, entry_of, is_replay
from fastwalk.strategies.adversaries import ADVERSARIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    "theorem1": Bound("Theorem 1, upper", formulas.theorem1, _greedy, "level", "--", "v"),
    "theorem2": Bound("Theorem 2, upper", formulas.theorem2, _ucb, "level", (0, (8, 2)), "s"),
    "theorem4": Bound("Theorem 4, upper", formulas.theorem4, _ucb, "curve", ":", "D"),
    "theorem5": Bound("Theorem 5, lower", formulas.theorem5, _learner, "end", "-.", "^"),
    "theorem6": Bound("Theorem 6, upper", formulas.theorem6, _exp_weights, "end", "--", "v"),
    "theorem7": Bound("Theorem 7, lower", formulas.theorem7, _repaired, "end", "-.", "^"),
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
