"""Theorem 7: against some adversary, any policy's regret is of order √T with probability 3/16.

The proof takes two adversaries, who favour node 0 and node 1, and shows that a policy fails against
one of them. As printed, all edges share an epoch's noise, so one walk can give the best node away.
`fastwalk.adversaries.theorem7` has both that instance and its repair.
"""

from dataclasses import dataclass
from typing import Self

from matplotlib.axes import Axes

from fastwalk.paper import bounds, drawing
from fastwalk.paper.estimates import Share, finals, mean, share, spell
from fastwalk.paper.reproductions.base import TESTED_POLICIES, Reproduction
from fastwalk.paper.verdicts import Finding, at_least, every
from fastwalk.paper.workspace import Workspace
from fastwalk.results import Results

CHANCE = 3 / 16


@dataclass(frozen=True)
class InstanceResults:
    """Every policy's results against one pair of adversaries."""

    results: Results
    threshold: float

    def shares(self) -> dict[str, Share]:
        """Each policy's share of seeds at the threshold or above, against its worse adversary."""
        return {
            policy: max(
                (
                    share(row >= self.threshold)
                    for row in finals(self.results.select(policy=policy))
                ),
                key=lambda part: part.value,
            )
            for policy in dict.fromkeys(outcome.policy_name for outcome in self.results)
        }

    def judge(self, claim: str, says: str) -> Finding:
        shares = self.shares()
        regrets = {
            policy: mean(finals(self.results.select(policy=policy)).mean(axis=0))
            for policy in shares
        }
        best = min(shares, key=lambda policy: (shares[policy].value, regrets[policy].value))
        escaped = [policy for policy, part in shares.items() if part.high < CHANCE]
        return Finding(
            claim,
            says,
            measured=f"At T = {spell(self.results[0].epochs)} the threshold is "
            f"{spell(self.threshold)}. The best of {len(shares)} policies, {best}, has mean regret "
            f"{regrets[best]}. Its seeds that reach the threshold: {shares[best]}. Policies "
            f"clearly under 3/16: {', '.join(escaped) or 'none'}.",
            rule="For every policy, the share must be over 3/16 against the worse of the two "
            "adversaries.",
            verdict=every(*(at_least(part, CHANCE) for part in shares.values())),
        )


@dataclass(frozen=True)
class AdversarialLowerBound(Reproduction):
    name = "theorem7"
    title = "Theorem 7: the adversarial lower bound"
    caption = (
        "The share of seeds whose regret reaches the threshold, for each tested policy against "
        "the worse of its two adversaries. The theorem puts all of them to the right of the line."
    )

    printed: InstanceResults
    repaired: InstanceResults

    @classmethod
    def measure(cls, workspace: Workspace) -> Self:
        epochs = workspace.size(10_000, 1_000)

        def run(name: str, repaired: str) -> Results:
            return workspace.sweep(
                name,
                graphs="theorem7",
                adversaries=[f"theorem7:repaired={repaired},node={node}" for node in (0, 1)],
                policies=list(TESTED_POLICIES),
                epochs=epochs,
                seeds=workspace.size(1_000, 256),
                checkpoints=1,
            )

        eighth = bounds.theorem7("theorem7", epochs)
        return cls(
            InstanceResults(run("printed", "false"), 4 * eighth),
            InstanceResults(run("repaired", "true"), eighth),
        )

    def findings(self) -> list[Finding]:
        return [
            self.printed.judge(
                "Theorem 7: the printed instance",
                "With one noise for all edges and ε = 2S/T, every policy's regret reaches S/2 with "
                "probability 3/16, where S = σ√((1−Kp)T / (1 + 2p/(1−Kp))).",
            ),
            self.repaired.judge(
                "Theorem 7, corrected: the repaired instance",
                "With a noise of their own for the exit edges and ε = S/(2T), it reaches S/8.",
            ),
        ]

    def draw(self) -> Axes:
        axes = drawing.panels(2, height=4.2)
        parts = ("as printed: S/2", self.printed), ("repaired: S/8", self.repaired)
        for ax, (title, instance) in zip(axes, parts, strict=True):
            drawing.interval_rows(ax, instance.shares())
            ax.axvline(CHANCE, **drawing.THEORY)
            ax.set(xlim=(-0.03, 1.03), xlabel="share of seeds at the threshold or above")
            ax.set_title(f"{title} = {spell(instance.threshold)}")
        return axes[0]
