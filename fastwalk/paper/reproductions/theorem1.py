"""Theorem 1: greedy's regret is a constant, which grows as 1/α.

Greedy drops the best node after a few unlucky walks, and comes back only when other nodes' walks
have visited it again. That takes about 1/α epochs.
"""

from dataclasses import dataclass
from typing import Self

from matplotlib.axes import Axes

from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import Interval, exponent, finals, mean, spell
from fastwalk.paper.reproductions import plateau
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import ClaimVerdict, Finding, within
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Results

ABOUT_ONE = (0.8, 1.2)


@dataclass(frozen=True)
class GreedyPlateau(Reproduction):
    name = "theorem1"
    title = "Theorem 1: greedy's regret is constant"
    caption = (
        "Left, greedy on the ring; the proof's bound lies far above the picture. Right, its final "
        "regret on four nodes with a gap of 2, as their centrality falls."
    )

    ring: Results
    by_centrality: Results

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        centralities = workspace.size(
            [0.016, 0.008, 0.004, 0.002, 0.001, 0.0005], [0.032, 0.008, 0.002]
        )
        ring = workspace.sweep(
            "ring",
            graphs="ring",
            policies="greedy",
            epochs=workspace.size(1_000_000, 200_000),
            seeds=workspace.size(4_000, 1_000),
        )
        by_centrality = workspace.sweep(
            "centrality",
            graphs=plateau.graphs(centralities),
            policies="greedy",
            epochs=round(80 / min(centralities)),
            seeds=workspace.size(8_000, 4_000),
            checkpoints=50,
        )
        return cls(ring, by_centrality)

    def findings(self) -> list[Finding]:
        (outcome,) = self.ring
        constant = plateau.constant_regret(
            "Theorem 1: constant regret",
            "Greedy's regret is bounded by a constant that doesn't depend on T.",
            outcome,
            bounds.theorem1(outcome.graph, outcome.epochs),
        )
        return [constant, self._grows_as_inverse()]

    def _grows_as_inverse(self) -> Finding:
        inverse, regrets = plateau.inverse_centralities(self.by_centrality), self._regrets()
        settled = all(map(plateau.is_flat, self.by_centrality))
        return Finding(
            "Theorem 1: regret grows as 1/α",
            says="Greedy's regret scales with the inverse of the centrality α.",
            measured=f"As 1/α goes from {spell(inverse[0])} to {spell(inverse[-1])}, regret goes "
            f"from {regrets[0]} to {regrets[-1]}: an exponent of {self._exponent()}.",
            rule="Once every run has levelled off, the exponent must lie between "
            f"{ABOUT_ONE[0]} and {ABOUT_ONE[1]}.",
            verdict=within(self._exponent(), *ABOUT_ONE) if settled else ClaimVerdict.OUT_OF_REACH,
        )

    def _regrets(self) -> list[Interval]:
        return [mean(outcome.final()) for outcome in self.by_centrality]

    def _exponent(self) -> Interval:
        return exponent(
            plateau.inverse_centralities(self.by_centrality), finals(self.by_centrality)
        )

    def draw(self) -> Axes:
        left, right = drawing.panels(2)
        plateau.draw_ring(left, self.ring)
        inverse, regrets = plateau.inverse_centralities(self.by_centrality), self._regrets()
        guide = [regrets[-1].value * x / inverse[-1] for x in inverse]
        right.plot(inverse, guide, label="∝ 1/α", **drawing.GUIDE)
        drawing.points(right, inverse, regrets, label="greedy")
        right.set_title(f"four nodes with a gap of 2: exponent {self._exponent()}")
        drawing.label(right, "1/α", "final regret", log="xy")
        return left
