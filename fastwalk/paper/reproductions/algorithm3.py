"""Algorithm 3 as printed, beside the corrected one.

For q, the chance that a walk visits a node, the paper prints the expected number of visits. For B,
which must bound every sample, it prints three formulas, of which only the proof's does.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import Interval, exponent, finals, mean, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, at_most, decide
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Results
from fastwalk.samples import Sample, sample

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
EPOCHS, DELTA = 10_000, 1e-5


@dataclass(frozen=True)
class Algorithm3(Reproduction):
    name = "algorithm3"
    title = "Errata: Algorithm 3 as printed"
    caption = (
        "Left, regret on the adversarial ring, with the algorithm tuned anew to each horizon, and "
        "the exponent between the last two. Right, the paper's three formulas for B, which no walk "
        "of a run should exceed."
    )

    runs: dict[str, Results]
    walks: Sample  # on the ring

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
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
        runs = {name: results[k * each : (k + 1) * each] for k, name in enumerate(VARIANTS)}
        return cls(runs, sample("ring", workspace.size(4_000_000, 1_000_000), seed=workspace.seed))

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
        last, growth = self.runs[variant][-1], self._growth(variant)
        regret, limit = mean(last.final()), bounds.theorem6(last.graph, last.epochs)
        return Finding(
            claim,
            says,
            measured=f"At T = {spell(last.epochs)}, regret is {self._end(variant)}. Theorem 6's "
            f"bound is {spell(limit)}.{more}",
            rule=f"Contradicted if regret is over the bound with an exponent over {LINEAR}, and "
            "consistent if both are under.",
            verdict=decide(
                holds=regret.high <= limit and growth.high <= LINEAR,
                fails=regret.low > limit and growth.low > LINEAR,
            ),
        )

    def _bounds_samples(self, source: str, claim: str, formula: str) -> Finding:
        bound = float(self._formulas(DELTA)[source])
        over = share(self.walks.lengths > bound)
        return Finding(
            claim,
            says=f"With probability 1 − δ, no sample of a run exceeds {formula}.",
            measured=f"On the ring at T = {EPOCHS:,} and δ = {spell(DELTA)}, B is {spell(bound)}. "
            f"Walks that exceed it: {over}. At δ = 0.01 it is "
            f"{spell(float(self._formulas(0.01)[source]))}.",
            rule="A single walk may exceed B with a chance of at most δ.",
            verdict=at_most(over, DELTA),
        )

    def _formulas(self, delta: ArrayLike) -> dict[str, Any]:
        rho, trials = self.walks.graph.max_row_sum, self.walks.graph.nodes * EPOCHS
        risk = (1 - rho) * np.asarray(delta)
        return {
            "proof": np.log(risk / trials) / math.log(rho),
            "main text": np.log(risk * trials) / math.log(rho),
            "appendix": np.log(risk * trials) / np.log(delta),
        }

    def _end(self, variant: str) -> str:
        return f"{mean(self.runs[variant][-1].final())} at an exponent of {self._growth(variant)}"

    def _growth(self, variant: str) -> Interval:
        last = self.runs[variant][-2:]
        return exponent([outcome.epochs for outcome in last], finals(last))

    def draw(self) -> Axes:
        left, right = drawing.panels(2, height=4.6)
        for (variant, results), marker in zip(self.runs.items(), "os^vx", strict=True):
            horizons, regrets = [o.epochs for o in results], list(map(mean, finals(results)))
            label = f"{variant}: {self._growth(variant)}"
            drawing.points(left, horizons, regrets, label=label, marker=marker, markersize=6)
        limits = [bounds.theorem6(o.graph, o.epochs) for o in self.runs["corrected"]]
        left.plot(horizons, limits, label="Theorem 6, δ = 0.01", **drawing.THEORY)
        left.set(title="adversarial-ring", yscale="log", ylim=(150, None))
        drawing.label(left, "horizon T", "final regret", log="xy", legend="lower right")

        delta = np.geomspace(1e-8, 0.1)
        for source, bound in self._formulas(delta).items():
            right.plot(delta, bound, label=source)
        longest = self.walks.lengths[:EPOCHS].max()
        right.axhline(longest, label=f"the longest of {EPOCHS:,} walks", **drawing.THEORY)
        right.set_title(f"ring, T = {EPOCHS:,}")
        drawing.label(right, "δ", "B", log="x")
        return left
