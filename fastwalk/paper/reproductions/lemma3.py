"""Lemma 3: a mean of n samples is off by √(8 ξ ln t / n) with a chance of at most 3/t⁴.

Azuma's inequality takes the squares of the steps' bounds, so the width needs ξ² for ξ. One node
with a self-loop shows it, with n = 1: the length of its walks has an exponential tail.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.arrays import Floats
from fastwalk.graphs.graph import Graph
from fastwalk.paper import drawing
from fastwalk.paper.bounds.thresholds import xi
from fastwalk.paper.estimates import Share, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, decide
from fastwalk.paper.workspace import Workspace
from fastwalk.samples import sample

EPOCH = 100
CLAIMED = 3 / EPOCH**4
LOOPS = (0.8, 0.9, 0.95, 0.98, 0.99)


def width(loop: float, power: int) -> float:
    """For one sample, with ξ to this power."""
    return math.sqrt(8 * xi(EPOCH, loop) ** power * math.log(EPOCH))


def exact(loop: float, power: int) -> float:
    """The chance of missing the mean by the width. Only a long walk can, at these loops."""
    return float(loop ** (math.ceil(1 / (1 - loop) + width(loop, power)) - 1))


@dataclass(frozen=True)
class Lemma3(Reproduction):
    name = "lemma3"
    title = "Errata: Lemma 3"
    caption = (
        "How often one walk, on one node with a self-loop, misses its mean by the printed width "
        f"at t = {EPOCH}. This width is UCB's."
    )

    lengths: dict[float, Floats]  # of the walks, for each self-loop

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        walks = workspace.size(4_000_000, 500_000)
        graphs = {loop: Graph.from_matrix([[loop]]) for loop in LOOPS}
        return cls(
            {loop: sample(g, walks, seed=workspace.seed).lengths for loop, g in graphs.items()}
        )

    def findings(self) -> list[Finding]:
        return [
            self._judge(1, "Lemma 3: as printed", "ξ"),
            self._judge(2, "Lemma 3, corrected: ξ² for ξ", "ξ²"),
        ]

    def _judge(self, power: int, claim: str, symbol: str) -> Finding:
        misses, first, last = self._misses(power), LOOPS[0], LOOPS[-1]
        return Finding(
            claim,
            says=f"A mean of n samples is off by √(8 {symbol} ln t / n) with a chance of at most "
            f"3/t⁴, which is {spell(CLAIMED)} at t = {EPOCH}.",
            measured=f"With n = 1 and a self-loop of {last}, walks that are off by that: "
            f"{misses[-1]}. The exact chance is {spell(exact(last, power))}, and with a self-loop "
            f"of {first} it is {spell(exact(first, power), 2)}.",
            rule="Contradicted if a share's interval lies over 3/t⁴. That is too rare to confirm "
            "by sampling, so consistent needs every exact chance to be under it.",
            verdict=decide(
                holds=all(exact(loop, power) <= CLAIMED for loop in LOOPS),
                fails=any(miss.low > CLAIMED for miss in misses),
            ),
        )

    def _misses(self, power: int) -> list[Share]:
        return [
            share(abs(lengths - 1 / (1 - loop)) >= width(loop, power))
            for loop, lengths in self.lengths.items()
        ]

    def draw(self) -> Axes:
        (ax,) = drawing.panels(1)
        means = np.geomspace(4, 110, 200)
        ax.axhline(CLAIMED, label="claimed, 3/t⁴", **drawing.PRINTED)
        ax.plot(means, [exact(1 - 1 / mean, 1) for mean in means], lw=1, label="exact")
        seen = {1 / (1 - p): m for p, m in zip(LOOPS, self._misses(1), strict=True) if m.hits}
        drawing.points(ax, list(seen), list(seen.values()), label="measured", c=drawing.BLUE, ls="")
        ax.set(xscale="log", yscale="log", xlabel="self-loop ρ", ylabel="chance of a miss")
        ax.set_xticks([1 / (1 - loop) for loop in LOOPS], list(map(str, LOOPS)))
        ax.set_xticks([], minor=True)
        ax.legend(fontsize="small")
        return ax
