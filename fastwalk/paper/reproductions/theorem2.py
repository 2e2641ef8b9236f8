"""Theorem 2: UCB's regret is a constant, which grows as log(1/α).

UCB plays a node until it has 8 ξ_t ln t / Δ² samples, or until the α·t that come free have caught
up, at a t of order 1/α. As ξ_t grows with ln t, the proof's bound has the square of log(1/α), which
the theorem's statement drops. Runs can tell either from a power of 1/α, but not from the other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import finals, mean, spell
from fastwalk.paper.reproductions import plateau
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import ClaimVerdict, Finding, at_most, every
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Results

STEP = 4  # between one centrality and the next
SLACK = 1.25  # what a step may add, over the one before. Under 1/α it would be STEP.


@dataclass(frozen=True)
class UcbPlateau(Reproduction):
    name = "theorem2"
    title = "Theorem 2: UCB's regret is constant"
    caption = (
        "Left, UCB's plateau on the ring. Right, its final regret on the graphs of Theorem 1, "
        "where growth as log(1/α) is a straight line."
    )

    ring: Results
    by_centrality: Results

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        centralities = [0.064 / STEP**step for step in range(workspace.size(5, 4))]
        ring = workspace.sweep(
            "ring", graphs="ring", policies="ucb", epochs=10_000_000, seeds=workspace.size(256, 16)
        )
        by_centrality = workspace.sweep(
            "centrality",
            graphs=plateau.graphs(centralities),
            policies=f"ucb:rho={plateau.RHO}",
            epochs=round(6_000 / min(centralities)),
            seeds=workspace.size(64, 16),
        )
        return cls(ring, by_centrality)

    def findings(self) -> list[Finding]:
        (outcome,) = self.ring
        constant = plateau.constant_regret(
            "Theorem 2: constant regret",
            "UCB's regret is bounded by a constant that doesn't depend on T.",
            outcome,
            bounds.theorem2(outcome.graph, outcome.epochs),
        )
        return [constant, self._grows_as_log()]

    def _grows_as_log(self) -> Finding:
        inverse = plateau.inverse_centralities(self.by_centrality)
        regrets = finals(self.by_centrality)
        limits = [bounds.theorem2(o.graph, o.epochs, rho=plateau.RHO) for o in self.by_centrality]
        used = [mean(regret / limit) for regret, limit in zip(regrets, limits, strict=True)]
        steps = np.diff(regrets, axis=0)
        even = at_most(mean(steps[-1] - SLACK * steps[-2]), 0)
        settled = all(map(plateau.is_flat, self.by_centrality))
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
        left, right = drawing.panels(2)
        plateau.draw_ring(left, self.ring, bounds.overlay(self.ring, "theorem2"))
        inverse = plateau.inverse_centralities(self.by_centrality)
        regrets = [mean(outcome.final()) for outcome in self.by_centrality]
        fine = np.geomspace(inverse[0], inverse[-1])
        right.plot(fine, regrets[0].value * fine / fine[0], label="∝ 1/α", **drawing.GUIDE)
        drawing.points(right, inverse, regrets, label="ucb")
        right.set(title="four nodes with a gap of 2", ylim=(0, 1.1 * max(r.high for r in regrets)))
        drawing.label(right, "1/α", "final regret", log="x", legend="lower right")
        return left
