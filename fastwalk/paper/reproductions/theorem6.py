"""Theorem 6: with probability 1 − 5δ, Algorithm 3's realised regret is of order √T.

This is the corrected algorithm; `algorithm3` runs the printed one. Up to a million epochs the bound
exceeds the regret of playing at random, and says nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import exponent, finals, mean, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, at_most, every
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Results

DELTA = 0.01
RISK = 5 * DELTA


@dataclass(frozen=True)
class ExpWeightsBound(Reproduction):
    name = "theorem6"
    title = "Theorem 6: exponential weights against an adversary"
    caption = (
        "The realised regret of the corrected Algorithm 3 on the adversarial ring, tuned anew to "
        "each horizon, under the bound at the end of the proof."
    )

    results: Results

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        return cls(
            workspace.sweep(
                "horizons",
                graphs="adversarial-ring",
                policies=f"exp-weights:delta={DELTA}",
                # Fewer than 149 seeds couldn't show a risk of under 5%.
                seeds=160,
                epochs=workspace.size([300_000, 10**6, 3 * 10**6, 10**7], [100_000, 2 * 10**6]),
                record=["realised"],
            )
        )

    def findings(self) -> list[Finding]:
        realised, limits = finals(self.results, "realised"), self._limits()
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
                f"{max(over, key=lambda part: part.hits)}. The exponent between the last two "
                f"horizons is {exponent([o.epochs for o in self.results[-2:]], realised[-2:])}.",
                rule=f"At each horizon, the share of seeds over the bound must be under {RISK}.",
                verdict=every(*(at_most(part, RISK) for part in over)),
            )
        ]

    def _limits(self) -> Floats:
        return np.array([bounds.theorem6(o.graph, o.epochs, delta=DELTA) for o in self.results])

    def draw(self) -> Axes:
        left, right = drawing.panels(2)
        overlay = bounds.overlay(self.results, "theorem6")
        self.results.plot(
            "parameter", ax=left, quantity="realised", band="quantiles", log="xy", overlay=overlay
        )
        for outcome, limit in zip(self.results, self._limits(), strict=True):
            used = np.sort(outcome.final("realised"))[::-1] / limit
            shares = np.arange(1, len(used) + 1) / len(used)
            right.step(used, shares, where="post", label=f"T = {outcome.epochs:,}")
        right.plot([1, 1, 1.8], [1, RISK, RISK], label="the theorem's limit", **drawing.THEORY)
        right.set_xlim(0, 1.8)
        drawing.label(right, "realised regret / bound", "share of seeds at or above", log="y")
        return left
