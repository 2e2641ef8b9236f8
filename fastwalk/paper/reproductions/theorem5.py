"""Theorem 5: on one of two mirrored graphs, any policy that must learn M has regret of order √T.

The proof puts the pair's gap at 8ε, where it is 4ε/(1 − 2ε − 4ε²), and so ends with too large a
constant.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.paper import drawing
from fastwalk.paper.bounds.formulas import PAIR_SUM
from fastwalk.paper.estimates import Interval, exponent, finals, mean, spell
from fastwalk.paper.reproductions.base import TESTED_POLICIES, Reproduction
from fastwalk.paper.verdicts import Finding, at_least, every
from fastwalk.paper.workspace import Workspace
from fastwalk.policies import POLICIES

ROOT = 0.45  # the least that an exponent of ½ may measure


@dataclass(frozen=True)
class StochasticLowerBound(Reproduction):
    name = "theorem5"
    title = "Theorem 5: no learner beats √T"
    caption = (
        "Mean regret over the pair, for each tested policy that isn't told M. Each horizon has "
        "its own pair, whose gap is a little over 1/√T at small T, so exponents fall just short of "
        "½. Playing at random costs the printed ½√T, and learning does better."
    )

    horizons: list[int]
    regrets: dict[str, Floats]  # [horizon, seed] for each policy: the mean over the pair

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        horizons = workspace.size([300, 1_000, 3_000, 10_000, 30_000], [100, 500, 2_500])
        learners = [name for name in TESTED_POLICIES if "M" not in POLICIES[name].knows]
        results = workspace.sweep(
            "pair",
            graphs=["theorem5", "theorem5:mirror=true"],
            policies=learners,
            epochs=horizons,
            seeds=workspace.size(3_000, 2_000),
            checkpoints=1,
        )
        regrets = finals(results).reshape(2, len(learners), len(horizons), -1).mean(axis=0)
        return cls(horizons, dict(zip(learners, regrets, strict=True)))

    def findings(self) -> list[Finding]:
        growth, levels = self._exponents(), self._levels()
        slowest, fastest = (pick(growth, key=lambda p: growth[p].value) for pick in (min, max))
        best = min(levels, key=lambda policy: levels[policy].value)
        at_end = (
            f"At T = {spell(self.horizons[-1])} the best policy, {best}, has a mean over the pair "
            f"of ({levels[best]})√T."
        )
        return [
            Finding(
                "Theorem 5: regret of order √T",
                says="Every policy has regret of order √T or more on one graph of the pair.",
                measured=f"Over {len(growth)} policies, exponents run from {growth[slowest]} "
                f"({slowest}) to {growth[fastest]} ({fastest}). {at_end}",
                rule=f"Every exponent must be over {ROOT}, and every mean over the corrected "
                f"bound, {PAIR_SUM / 2:.2f}√T.",
                verdict=every(
                    *(at_least(estimate, ROOT) for estimate in growth.values()),
                    *(at_least(level, PAIR_SUM / 2) for level in levels.values()),
                ),
            ),
            Finding(
                "Theorem 5: the proof's constant",
                says="The regrets on the two graphs sum to √T or more, up to a constant.",
                measured=f"{at_end} {sum(level.high < 0.5 for level in levels.values())} of "
                f"{len(levels)} policies are clearly below ½√T.",
                rule="No policy's mean over the pair may be below ½√T − 1 at the last horizon.",
                verdict=every(
                    *(at_least(e, 0.5 - self.horizons[-1] ** -0.5) for e in levels.values())
                ),
            ),
        ]

    def _exponents(self) -> dict[str, Interval]:
        return {policy: exponent(self.horizons, rows) for policy, rows in self.regrets.items()}

    def _levels(self) -> dict[str, Interval]:
        root = math.sqrt(self.horizons[-1])
        return {policy: mean(rows[-1] / root) for policy, rows in self.regrets.items()}

    def draw(self) -> Axes:
        left, middle, right = drawing.panels(3)
        roots = np.sqrt(self.horizons)
        for place, rows in enumerate(self.regrets.values()):
            label = "" if place else "each policy"
            left.plot(
                self.horizons, rows.mean(axis=1), "o-", c=drawing.BLUE, lw=0.6, ms=2, label=label
            )
        left.plot(self.horizons, roots / 2, label="as printed, ½√T", **drawing.PRINTED)
        corrected = f"corrected, {PAIR_SUM / 2:.2f}√T"
        left.plot(self.horizons, roots * PAIR_SUM / 2, label=corrected, **drawing.THEORY)
        drawing.label(left, "horizon T", "mean regret over the pair", log="xy")

        drawing.interval_rows(middle, self._exponents())
        middle.axvline(0.5, **drawing.THEORY)
        middle.set_xlabel("exponent in T")
        drawing.interval_rows(right, self._levels())
        right.axvline(0.5, **drawing.PRINTED)
        right.axvline(PAIR_SUM / 2, **drawing.THEORY)
        right.set(xlabel=f"regret / √T at T = {self.horizons[-1]:,}", yticklabels=[])
        return left
