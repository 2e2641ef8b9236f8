"""Theorems 5 and 7: no policy's regret is below √T, with or without an adversary."""

import math

import numpy as np
from matplotlib.axes import Axes

from fastwalk.paper import bounds, reproduction
from fastwalk.paper.bounds import PAIR_SUM
from fastwalk.paper.reproduction import TESTED_POLICIES, Reproduction, Workspace
from fastwalk.paper.verdicts import (
    Finding,
    Interval,
    Share,
    at_least,
    every,
    finals,
    growth,
    mean,
    share,
    spell,
)
from fastwalk.policies import POLICIES
from fastwalk.results import Results

ROOT = 0.45  # the least that an exponent of ½ may measure


class StochasticLowerBound(Reproduction):
    """Theorem 5: on one of two mirrored graphs, a policy that must learn M has regret Ω(√T).

    The proof puts the pair's gap at 8ε, where it is 4ε/(1 − 2ε − 4ε²), and so ends with too large a
    constant.
    """

    name = "theorem5"
    title = "Theorem 5: no learner beats √T"
    caption = (
        "Mean regret over the pair, for each tested policy that isn't told M. Each horizon has "
        "its own pair, whose gap is a little over 1/√T at small T, so exponents fall just short of "
        "½. Playing at random costs the printed ½√T, and learning does better."
    )

    def __init__(self, workspace: Workspace) -> None:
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
        self.horizons = horizons
        self.regrets = dict(zip(learners, regrets, strict=True))  # [horizon, seed], over the pair
        self.slopes = {policy: growth(horizons, rows) for policy, rows in self.regrets.items()}
        root = math.sqrt(horizons[-1])
        self.levels = {policy: mean(rows[-1] / root) for policy, rows in self.regrets.items()}

    def findings(self) -> list[Finding]:
        slopes, levels = self.slopes, self.levels
        slowest, fastest = (pick(slopes, key=lambda p: slopes[p].value) for pick in (min, max))
        best = min(levels, key=lambda policy: levels[policy].value)
        at_end = (
            f"At T = {spell(self.horizons[-1])} the best policy, {best}, has a mean over the pair "
            f"of {levels[best]} times √T."
        )
        return [
            Finding(
                "Theorem 5: regret of order √T",
                says="Every policy has regret of order √T or more on one graph of the pair.",
                measured=f"Of {len(slopes)} policies, {slowest} grows slowest, with "
                f"{slopes[slowest]}, and {fastest} fastest, with {slopes[fastest]}. {at_end}",
                rule=f"Every exponent must be over {ROOT}, and every mean over the corrected "
                f"bound, {PAIR_SUM / 2:.2f}√T.",
                verdict=every(
                    *(at_least(estimate, ROOT) for estimate in slopes.values()),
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

    def draw(self) -> Axes:
        left, middle, right = reproduction.panels(3)
        roots = np.sqrt(self.horizons)
        means = np.mean(list(self.regrets.values()), axis=2).T
        first, *_ = left.plot(self.horizons, means, "o-", c=reproduction.BLUE, lw=0.6, ms=2)
        first.set_label("each policy")
        left.plot(self.horizons, roots / 2, label="as printed, ½√T", **reproduction.PRINTED)
        corrected = f"corrected, {PAIR_SUM / 2:.2f}√T"
        left.plot(self.horizons, roots * PAIR_SUM / 2, label=corrected, **reproduction.THEORY)
        reproduction.label(left, "horizon T", "mean regret over the pair", log="xy")

        reproduction.interval_rows(middle, self.slopes)
        middle.axvline(0.5, **reproduction.THEORY)
        middle.set_xlabel("exponent in T, or last slope")
        reproduction.interval_rows(right, self.levels)
        right.axvline(0.5, **reproduction.PRINTED)
        right.axvline(PAIR_SUM / 2, **reproduction.THEORY)
        right.set(xlabel=f"regret / √T at T = {self.horizons[-1]:,}", yticklabels=[])
        return left


CHANCE = 3 / 16


class InstanceResults:
    """Every policy's results against one pair of adversaries."""

    def __init__(self, results: Results, threshold: float) -> None:
        self.epochs, self.threshold = results[0].epochs, threshold
        self.shares: dict[str, Share] = {}  # at the threshold or above, under the worse adversary
        self.regrets: dict[str, Interval] = {}
        for policy in TESTED_POLICIES:
            pair = finals(results.select(policy=policy))
            self.shares[policy] = max(map(share, pair >= threshold), key=lambda part: part.value)
            self.regrets[policy] = mean(pair.mean(axis=0))

    def judge(self, claim: str, says: str) -> Finding:
        shares, regrets = self.shares, self.regrets
        best = min(shares, key=lambda policy: (shares[policy].value, regrets[policy].value))
        escaped = [policy for policy, part in shares.items() if part.high < CHANCE]
        return Finding(
            claim,
            says,
            measured=f"At T = {spell(self.epochs)} the threshold is "
            f"{spell(self.threshold)}. The best of {len(shares)} policies, {best}, has mean regret "
            f"{regrets[best]}. Its seeds that reach the threshold: {shares[best]}. Policies "
            f"clearly under 3/16: {', '.join(escaped) or 'none'}.",
            rule="For every policy, the share must be over 3/16 against the worse of the two "
            "adversaries.",
            verdict=every(*(at_least(part, CHANCE) for part in shares.values())),
        )


class AdversarialLowerBound(Reproduction):
    """Theorem 7: against some adversary, any policy's regret is of order √T with probability 3/16.

    The proof takes two adversaries, who favour node 0 and node 1, and shows that a policy fails
    against one of them. As printed, all edges share an epoch's noise, so one walk can give the best
    node away. The adversary `theorem7` has both that instance and its repair.
    """

    name = "theorem7"
    title = "Theorem 7: the adversarial lower bound"
    caption = (
        "The share of seeds whose regret reaches the threshold, for each tested policy against "
        "the worse of its two adversaries. The theorem puts all of them to the right of the line."
    )

    def __init__(self, workspace: Workspace) -> None:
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
        self.printed = InstanceResults(run("printed", "false"), 4 * eighth)
        self.repaired = InstanceResults(run("repaired", "true"), eighth)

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
        axes = reproduction.panels(2, height=4.2)
        parts = ("as printed: S/2", self.printed), ("repaired: S/8", self.repaired)
        for ax, (title, instance) in zip(axes, parts, strict=True):
            reproduction.interval_rows(ax, instance.shares)
            ax.axvline(CHANCE, **reproduction.THEORY)
            ax.set(xlim=(-0.03, 1.03), xlabel="share of seeds at the threshold or above")
            ax.set_title(f"{title} = {spell(instance.threshold)}")
        return axes[0]
