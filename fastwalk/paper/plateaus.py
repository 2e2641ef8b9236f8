"""Theorems 1 and 2: regret levels off, at a height that depends on centrality."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from fastwalk.paper import bounds, reproduction
from fastwalk.paper.bounds import Overlay
from fastwalk.paper.reproduction import Reproduction, Workspace
from fastwalk.paper.verdicts import (
    ClaimVerdict,
    Finding,
    at_most,
    decide,
    difference,
    every,
    final_mean,
    finals,
    growth,
    late_growth,
    mean,
    spell,
    within,
)
from fastwalk.results import Outcome, Results

# Regret that grew as ln T would have an exponent of 1/ln T, over 0.06 at any horizon run here.
FLAT = 0.02

RHO = 0.85  # above the row sums of all the graphs below, so that UCB's width is the same on each


def _graphs(centralities: Iterable[float]) -> list[str]:
    return [f"tunable:nodes=4,gap=2,centrality={alpha}" for alpha in centralities]


def _is_flat(outcome: Outcome) -> bool:
    return late_growth(outcome).high <= FLAT


def _constant_regret(theorem: int, policy: str, outcome: Outcome) -> Finding:
    """Judge a theorem's claim that the policy's regret on the ring stays under its constant."""
    bound = bounds.BOUNDS[f"theorem{theorem}"].at(outcome, outcome.epochs)
    regret = final_mean(outcome)
    return Finding(
        f"Theorem {theorem}: constant regret",
        says=f"{policy}'s regret is bounded by a constant that doesn't depend on T.",
        measured=f"On the ring, regret is {regret} at T = {spell(outcome.epochs)}, and from "
        f"T/3 on it has {late_growth(outcome)}. The proof's bound is {spell(bound)}, "
        f"or {spell(bound / regret.value, 2)} times as much.",
        rule=f"Consistent if regret is under the bound with an exponent under {FLAT}, and "
        "contradicted if it is over the bound. Growth alone decides nothing: it may yet stop.",
        verdict=decide(holds=_is_flat(outcome) and regret.high <= bound, fails=regret.low > bound),
    )


def _draw_ring(ax: Axes, ring: Results, overlay: Overlay | None = None) -> None:
    ring.plot(ax=ax, band="interval", log="xy", overlay=overlay)
    ax.set_title(f"ring, from T/3 on\n{late_growth(ring[0]).briefly()}")


ABOUT_ONE = (0.8, 1.2)


class GreedyPlateau(Reproduction):
    """Theorem 1: greedy's regret is a constant, which grows as 1/α.

    Greedy drops the best node after a few unlucky walks, and comes back only when other nodes'
    walks have visited it again. That takes about 1/α epochs.
    """

    name = "theorem1"
    title = "Theorem 1: greedy's regret is constant"
    caption = (
        "Left, greedy on the ring; the proof's bound lies far above the picture. Right, its final "
        "regret on four nodes with a gap of 2, as their centrality falls."
    )

    def __init__(self, workspace: Workspace) -> None:
        centralities = workspace.size(
            [0.016, 0.008, 0.004, 0.002, 0.001, 0.0005], [0.032, 0.008, 0.002]
        )
        self.ring = workspace.sweep(
            "ring",
            graphs="ring",
            policies="greedy",
            epochs=workspace.size(1_000_000, 200_000),
            seeds=workspace.size(4_000, 1_000),
        )
        self.by_centrality = workspace.sweep(
            "centrality",
            graphs=_graphs(centralities),
            policies="greedy",
            epochs=round(80 / min(centralities)),
            seeds=workspace.size(8_000, 4_000),
            checkpoints=50,
        )
        self.inverse = [1 / alpha for alpha in centralities]
        self.growth = growth(self.inverse, finals(self.by_centrality))
        self.regrets = [final_mean(outcome) for outcome in self.by_centrality]

    def findings(self) -> list[Finding]:
        return [_constant_regret(1, "Greedy", self.ring[0]), self._grows_as_inverse()]

    def _grows_as_inverse(self) -> Finding:
        inverse, regrets = self.inverse, self.regrets
        settled = all(map(_is_flat, self.by_centrality))
        return Finding(
            "Theorem 1: regret grows as 1/α",
            says="Greedy's regret scales with the inverse of the centrality α.",
            measured=f"As 1/α goes from {spell(inverse[0])} to {spell(inverse[-1])}, regret goes "
            f"from {regrets[0]} to {regrets[-1]}, with {self.growth}.",
            rule="Once every run has levelled off, the exponent must lie between "
            f"{ABOUT_ONE[0]} and {ABOUT_ONE[1]}.",
            verdict=within(self.growth, *ABOUT_ONE) if settled else ClaimVerdict.OUT_OF_REACH,
        )

    def draw(self) -> Axes:
        left, right = reproduction.panels(2)
        _draw_ring(left, self.ring)
        inverse, regrets = self.inverse, self.regrets
        guide = [regrets[-1].value * x / inverse[-1] for x in inverse]
        right.plot(inverse, guide, label="∝ 1/α", **reproduction.GUIDE)
        reproduction.points(right, inverse, regrets, label="greedy")
        right.set_title(f"four nodes with a gap of 2\n{self.growth.briefly()}")
        reproduction.label(right, "1/α", "final regret", log="xy")
        return left


STEP = 4  # between one centrality and the next
SLACK = 1.25  # what a step may add, over the one before. Under 1/α it would be STEP.


class UcbPlateau(Reproduction):
    """Theorem 2: UCB's regret is a constant, which grows as log(1/α).

    UCB plays a node until it has 8 ξ_t ln t / Δ² samples, or until the α·t that come free have
    caught up, at a t of order 1/α. As ξ_t grows with ln t, the proof's bound has the square of
    log(1/α), which the theorem's statement drops. Runs can tell either from a power of 1/α, but not
    from the other.
    """

    name = "theorem2"
    title = "Theorem 2: UCB's regret is constant"
    caption = (
        "Left, UCB's plateau on the ring. Right, its final regret on the graphs of Theorem 1, "
        "where growth as log(1/α) is a straight line."
    )

    def __init__(self, workspace: Workspace) -> None:
        centralities = [0.064 / STEP**step for step in range(workspace.size(5, 4))]
        self.ring = workspace.sweep(
            "ring", graphs="ring", policies="ucb", epochs=10_000_000, seeds=workspace.size(256, 16)
        )
        self.by_centrality = workspace.sweep(
            "centrality",
            graphs=_graphs(centralities),
            policies=f"ucb:rho={RHO}",
            epochs=round(6_000 / min(centralities)),
            seeds=workspace.size(64, 16),
        )
        self.inverse = [1 / alpha for alpha in centralities]
        self.regrets = [final_mean(outcome) for outcome in self.by_centrality]

    def findings(self) -> list[Finding]:
        return [_constant_regret(2, "UCB", self.ring[0]), self._grows_as_log()]

    def _grows_as_log(self) -> Finding:
        inverse, regrets = self.inverse, finals(self.by_centrality)
        limits = [bounds.theorem2(o.graph, o.epochs, rho=RHO) for o in self.by_centrality]
        used = [mean(regret / limit) for regret, limit in zip(regrets, limits, strict=True)]
        steps = np.diff(regrets, axis=0)
        even = at_most(difference(steps[-1], SLACK * steps[-2]), 0)
        settled = all(map(_is_flat, self.by_centrality))
        return Finding(
            "Theorem 2: regret grows as log(1/α)",
            says="UCB's regret scales only with the logarithm of 1/α.",
            measured=f"As 1/α goes from {spell(inverse[0])} to {spell(inverse[-1])}, each factor "
            f"of {STEP} adds {', then '.join(str(mean(step)) for step in steps)}. Regret is at "
            f"most {max(part.value for part in used):.0%} of the proof's bound.",
            rule="Regret must be under the bound and, once every run has levelled off, the last "
            f"factor may add at most {SLACK} times what the one before did. This rules out a power "
            f"of 1/α over {np.log(SLACK) / np.log(STEP):.2f}, but not the logarithm's square, "
            "which is what the proof gives.",
            verdict=every(
                even if settled else ClaimVerdict.OUT_OF_REACH, *(at_most(part, 1) for part in used)
            ),
        )

    def draw(self) -> Axes:
        left, right = reproduction.panels(2)
        _draw_ring(left, self.ring, bounds.overlay(self.ring, "theorem2"))
        inverse, regrets = self.inverse, self.regrets
        fine = np.geomspace(inverse[0], inverse[-1])
        right.plot(fine, regrets[0].value * fine / fine[0], label="∝ 1/α", **reproduction.GUIDE)
        reproduction.points(right, inverse, regrets, label="ucb")
        right.set(title="four nodes with a gap of 2", ylim=(0, 1.1 * max(r.high for r in regrets)))
        reproduction.label(right, "1/α", "final regret", log="x", legend="lower right")
        return left
