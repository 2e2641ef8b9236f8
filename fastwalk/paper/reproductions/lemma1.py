"""Lemma 1: a walk is x long or more with a chance of at most ρˣ.

A walk of x edges survives only x − 1 steps, so the bound is ρˣ⁻¹.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fastwalk.paper import drawing
from fastwalk.paper.estimates import Share, share, spell
from fastwalk.paper.reproductions.base import Reproduction
from fastwalk.paper.verdicts import Finding, unless
from fastwalk.paper.walks import exact_tails
from fastwalk.paper.workspace import Workspace
from fastwalk.samples import Sample, sample

NODE = 1  # the ring's best, whose row sum is ρ
LENGTHS = np.arange(1, 13)


@dataclass(frozen=True)
class Lemma1(Reproduction):
    name = "lemma1"
    title = "Errata: Lemma 1"
    caption = "The tail of the length of a walk from the ring's best node."

    walks: Sample

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        return cls(
            sample("ring", workspace.size(4_000_000, 500_000), start=str(NODE), seed=workspace.seed)
        )

    def findings(self) -> list[Finding]:
        return [
            self._judge(0, "Lemma 1: as printed", "ρˣ"),
            self._judge(1, "Lemma 1, corrected: one step fewer", "ρˣ⁻¹"),
        ]

    def _judge(self, fewer: int, claim: str, formula: str) -> Finding:
        graph, tails = self.walks.graph, self._tails()
        limits = graph.max_row_sum ** (LENGTHS - fewer)
        over = [
            x for x, tail, limit in zip(LENGTHS, tails, limits, strict=True) if tail.low > limit
        ]
        return Finding(
            claim,
            says=f"A walk has length x or more with a chance of at most {formula}.",
            measured=f"From the ring's best node, walks of length 2 or more: {tails[1]}. The exact "
            f"chance is {spell(exact_tails(graph, 2)[1, NODE])}, and the bound {spell(limits[1])}. "
            f"The x up to {LENGTHS[-1]} at which the bound fails: "
            f"{', '.join(map(str, over)) or 'none'}.",
            rule="No share's interval may lie over the bound.",
            verdict=unless(bool(over)),
        )

    def _tails(self) -> list[Share]:
        return [share(self.walks.lengths >= x) for x in LENGTHS]

    def draw(self) -> Axes:
        (ax,), graph = drawing.panels(1), self.walks.graph
        ax.plot(LENGTHS, graph.max_row_sum**LENGTHS, label="as printed, ρˣ", **drawing.PRINTED)
        ax.plot(LENGTHS, graph.max_row_sum ** (LENGTHS - 1), label="corrected", **drawing.THEORY)
        ax.plot(LENGTHS, exact_tails(graph, len(LENGTHS))[:, NODE], lw=1, label="exact")
        drawing.points(ax, LENGTHS, self._tails(), label="measured", color=drawing.BLUE, ls="")
        ax.set_ylim(bottom=0)
        drawing.label(ax, "length x", "share of walks at x or above")
        ax.set_xticks(LENGTHS)
        return ax
