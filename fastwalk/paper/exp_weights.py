"""Algorithm 3, exponential weights: Theorem 6's bound, and the errors in the printed algorithm."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fastwalk.paper import bounds, reproduction
from fastwalk.paper.reproduction import Reproduction, Workspace
from fastwalk.paper.verdicts import (
    Finding,
    at_most,
    decide,
    every,
    final_mean,
    finals,
    growth,
    mean,
    share,
    spell,
)
from fastwalk.samples import sample

DELTA = 0.01
RISK = 5 * DELTA


class ExpWeightsBound(Reproduction):
    """Theorem 6: with probability 1 − 5δ, Algorithm 3's realised regret is of order √T.

    This is the corrected algorithm; `Algorithm3` runs the printed one. Up to a million epochs the
    bound exceeds the regret of playing at random, and says nothing.
    """

    name = "theorem6"
    title = "Theorem 6: exponential weights against an adversary"
    caption = (
        "The realised regret of the corrected Algorithm 3 on the adversarial ring, tuned anew to "
        "each horizon, under the bound at the end of the proof."
    )

    def __init__(self, workspace: Workspace) -> None:
        self.results = workspace.sweep(
            "horizons",
            graphs="adversarial-ring",
            policies=f"exp-weights:delta={DELTA}",
            seeds=160,  # Fewer than 149 couldn't show a risk of under 5%.
            epochs=workspace.size([300_000, 10**6, 3 * 10**6, 10**7], [100_000, 2 * 10**6]),
            record=["realised"],
        )
        self.limits = [bounds.theorem6(o.graph, o.epochs, delta=DELTA) for o in self.results]

    def findings(self) -> list[Finding]:
        realised, limits = finals(self.results, "realised"), self.limits
        over = [share(row > limit) for row, limit in zip(realised, limits, strict=True)]
        last, top = self.results[-1], float(np.quantile(realised[-1], 1 - RISK))
        return [
            Finding(
                "Theorem 6, corrected algorithm: the bound",
                says=f"Realised regret exceeds a bound of order √T with a chance of at most 5δ, "
                f"here {RISK}.",
                measured=f"At T = {spell(last.epochs)}, realised regret is {mean(realised[-1])} "
                f"and its {1 - RISK:.0%} quantile {spell(top)}, against a bound of "
                f"{spell(limits[-1])}. Seeds over the bound, at the horizon that has most: "
                f"{max(over, key=lambda part: part.hits)}. Over the horizons it has "
                f"{growth([o.epochs for o in self.results], realised)}.",
                rule=f"At each horizon, the share of seeds over the bound must be under {RISK}.",
                verdict=every(*(at_most(part, RISK) for part in over)),
            )
        ]

    def draw(self) -> Axes:
        left, right = reproduction.panels(2)
        overlay = bounds.overlay(self.results, "theorem6")
        self.results.plot(
            "parameter", ax=left, quantity="realised", band="quantiles", log="xy", overlay=overlay
        )
        for outcome, limit in zip(self.results, self.limits, strict=True):
            used = np.sort(outcome.final("realised"))[::-1] / limit
            shares = np.arange(1, len(used) + 1) / len(used)
            right.step(used, shares, where="post", label=f"T = {outcome.epochs:,}")
        right.plot([1, 1, 1.8], [1, RISK, RISK], label="the theorem's limit", **reproduction.THEORY)
        right.set_xlim(0, 1.8)
        reproduction.label(right, "realised regret / bound", "share of seeds at or above", log="y")
        return left


# The printed B is positive only for δ below 1/((1−ρ)KT). At the first δ here it falls from 11 to 1
# as T grows, and at the second it is about the proof's B.
VARIANTS = {
    "corrected": "exp-weights",
    "printed q": "exp-weights:q=printed",
    "printed B, δ = 10⁻⁸": "exp-weights:delta=1e-8,bound=printed",
    "printed q and B, δ = 10⁻⁸": "exp-weights:delta=1e-8,bound=printed,q=printed",
    "printed q and B, δ = 10⁻¹⁸": "exp-weights:delta=1e-18,bound=printed,q=printed",
}
LINEAR = 0.9  # an exponent above this is no √T

# Where the formulas for B are compared, on the ring.
B_EPOCHS, B_DELTA = 10_000, 1e-5


class Algorithm3(Reproduction):
    """Algorithm 3 as printed, beside the corrected one.

    For q, the chance that a walk visits a node, the paper prints the expected number of visits. For
    B, which must bound every sample, it prints three formulas, of which only the proof's does.
    """

    name = "algorithm3"
    title = "Errata: Algorithm 3 as printed"
    caption = (
        "Left, regret on the adversarial ring, with the algorithm tuned anew to each horizon, and "
        "the exponent, or the last slope. Right, the paper's three formulas for B, which no walk "
        "of a run should exceed."
    )

    def __init__(self, workspace: Workspace) -> None:
        horizons = workspace.size(
            [10**4, 10**5, 10**6, 3 * 10**6, 10**7], [10**4, 10**5, 10**6, 3 * 10**6]
        )
        results = workspace.sweep(
            "algorithm3",
            graphs="adversarial-ring",
            policies=list(VARIANTS.values()),
            epochs=horizons,
            seeds=workspace.size(32, 16),
        )
        each = len(horizons)
        self.runs = {name: results[k * each : (k + 1) * each] for k, name in enumerate(VARIANTS)}
        self.growth = {name: growth(horizons, finals(runs)) for name, runs in self.runs.items()}
        self.walks = sample("ring", workspace.size(4_000_000, 1_000_000), seed=workspace.seed)

    def findings(self) -> list[Finding]:
        others = "".join(f" With the {name}: {self._end(name)}." for name in list(VARIANTS)[2:])
        return [
            self._is_root_t(
                "printed q",
                "Algorithm 3: the printed q",
                "With q = (I − M)⁻¹, regret is of order √T.",
                others,
            ),
            self._is_root_t(
                "corrected",
                "Algorithm 3, corrected: hit probabilities for q",
                "With q_ij = N_ij / N_jj, where N = (I − M)⁻¹, and the proof's B, it is of order "
                "√T.",
            ),
            self._bounds_samples(
                "main text", "Algorithm 3: the printed B", "B = ln((1−ρ)KTδ) / ln ρ"
            ),
            self._bounds_samples(
                "proof", "Algorithm 3, corrected: the proof's B", "B = ln((1−ρ)δ/(KT)) / ln ρ"
            ),
        ]

    def _is_root_t(self, variant: str, claim: str, says: str, more: str = "") -> Finding:
        last, slope = self.runs[variant][-1], self.growth[variant]
        regret, limit = final_mean(last), bounds.theorem6(last.graph, last.epochs)
        return Finding(
            claim,
            says,
            measured=f"At T = {spell(last.epochs)}, regret is {self._end(variant)}. Theorem 6's "
            f"bound is {spell(limit)}.{more}",
            rule=f"Contradicted if regret is over the bound with an exponent over {LINEAR}, and "
            "consistent if both are under.",
            verdict=decide(
                holds=regret.high <= limit and slope.high <= LINEAR,
                fails=regret.low > limit and slope.low > LINEAR,
            ),
        )

    def _bounds_samples(self, source: str, claim: str, formula: str) -> Finding:
        bound = float(self._formulas(B_DELTA)[source])
        over = share(self.walks.lengths > bound)
        return Finding(
            claim,
            says=f"With probability 1 − δ, no sample of a run exceeds {formula}.",
            measured=f"On the ring at T = {B_EPOCHS:,} and δ = {spell(B_DELTA)}, B is "
            f"{spell(bound)}. Walks that exceed it: {over}. At δ = 0.01 it is "
            f"{spell(float(self._formulas(0.01)[source]))}.",
            rule="A single walk may exceed B with a chance of at most δ.",
            verdict=at_most(over, B_DELTA),
        )

    def _formulas(self, delta: ArrayLike) -> dict[str, Any]:
        rho, trials = self.walks.graph.max_row_sum, self.walks.graph.nodes * B_EPOCHS
        risk = (1 - rho) * np.asarray(delta)
        return {
            "proof": np.log(risk / trials) / math.log(rho),
            "main text": np.log(risk * trials) / math.log(rho),
            "appendix": np.log(risk * trials) / np.log(delta),
        }

    def _end(self, variant: str) -> str:
        return f"{final_mean(self.runs[variant][-1])}, with {self.growth[variant]}"

    def draw(self) -> Axes:
        left, right = reproduction.panels(2, height=4.6)
        for (variant, results), marker in zip(self.runs.items(), "os^vx", strict=True):
            horizons, regrets = [o.epochs for o in results], list(map(final_mean, results))
            label = f"{variant}: {spell(self.growth[variant].value, 2)}"
            reproduction.points(left, horizons, regrets, label=label, marker=marker, markersize=6)
        limits = [bounds.theorem6(o.graph, o.epochs) for o in self.runs["corrected"]]
        left.plot(horizons, limits, label="Theorem 6, δ = 0.01", **reproduction.THEORY)
        left.set(title="adversarial-ring", yscale="log", ylim=(150, None))
        reproduction.label(left, "horizon T", "final regret", log="xy", legend="lower right")

        delta = np.geomspace(1e-8, 0.1)
        for source, bound in self._formulas(delta).items():
            right.plot(delta, bound, label=source)
        longest = self.walks.lengths[:B_EPOCHS].max()
        right.axhline(longest, label=f"the longest of {B_EPOCHS:,} walks", **reproduction.THEORY)
        right.set_title(f"ring, T = {B_EPOCHS:,}")
        reproduction.label(right, "δ", "B", log="x")
        return left
