"""Theorems 6 and 7, on regret against an adversary, and the errors in the printed Algorithm 3."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.paper import bounds
from fastwalk.paper.reproduction import TESTED, THEORY, Workspace, label, points, rows
from fastwalk.paper.verdicts import (
    Finding,
    decide,
    every,
    final_mean,
    finals,
    growth,
    mean,
    share,
    spell,
)


def theorem6(work: Workspace) -> Iterator[Finding]:
    """Theorem 6: exponential weights against an adversary

    Up to a million epochs the bound exceeds the regret of playing at random, and says nothing.

    The realised regret of the corrected Algorithm 3 on the adversarial ring, tuned anew to each
    horizon, under the bound at the end of the proof.
    """
    horizons = work.size([300_000, 10**6, 3 * 10**6, 10**7], [100_000, 2 * 10**6])
    results = work.sweep(
        "horizons",
        graphs="adversarial-ring",
        policies="exp-weights:delta=0.01",
        seeds=160,  # Fewer than 149 couldn't show a risk of under 5%.
        epochs=horizons,
        record=["realised"],
    )
    realised, limits = finals(results, "realised"), [bounds.on(outcome, 6) for outcome in results]
    used = realised / np.array(limits)[:, None]
    over, risk = list(map(share, used > 1)), 0.05
    yield Finding(
        "Theorem 6, corrected algorithm: the bound",
        says="Realised regret exceeds a bound of order √T with a chance of at most 5δ, "
        f"here {risk}.",
        measured=f"At T = {spell(horizons[-1])}, realised regret is {mean(realised[-1])} and its "
        f"{1 - risk:.0%} quantile {spell(float(np.quantile(realised[-1], 1 - risk)))}, against a "
        f"bound of {spell(limits[-1])}. Seeds over the bound, at the horizon that has most: "
        f"{max(over, key=lambda part: part.hits)}. Over the horizons it has "
        f"{growth(horizons, realised)}.",
        rule=f"At each horizon, the share of seeds over the bound must be under {risk}.",
        verdict=every(*(part.at_most(risk) for part in over)),
    )

    left, right = work.panels(2)
    bound = bounds.overlay(results, "theorem6")
    results.plot(
        "parameter", ax=left, quantity="realised", band="quantiles", log="xy", overlay=bound
    )
    for epochs, row in zip(horizons, used, strict=True):
        right.ecdf(row, complementary=True, label=f"T = {epochs:,}")
    right.plot([1, 1, 1.8], [1, risk, risk], label="the theorem's limit", **THEORY)
    right.set_xlim(0, 1.8)
    label(right, "realised regret / bound", "share of seeds at or above", log="y")


def theorem7(work: Workspace) -> Iterator[Finding]:
    """Theorem 7: the adversarial lower bound

    The proof takes two adversaries, who favour node 0 and node 1, and shows that a policy fails
    against one of them. As printed, all edges share an epoch's noise, so one walk can give the best
    node away.

    The share of seeds whose regret reaches the threshold, for each tested policy against the worse
    of its two adversaries. The theorem puts all of them to the right of the line.
    """
    epochs, chance, panels = work.size(10_000, 1_000), 3 / 16, {}
    instances = {
        "printed": "With one noise for all edges and ε = 2S/T, every policy's regret reaches S/2 "
        "with probability 3/16, where S = σ√((1−Kp)T / (1 + 2p/(1−Kp))).",
        "repaired": "With a noise of their own for the exit edges and ε = S/(2T), it reaches S/8.",
    }
    for name, says in instances.items():
        repaired = name == "repaired"
        results = work.sweep(
            name,
            graphs="theorem7",
            adversaries=[f"theorem7:repaired={str(repaired).lower()},node={v}" for v in (0, 1)],
            policies=TESTED,
            epochs=epochs,
            seeds=work.size(1_000, 256),
            checkpoints=1,
        )
        threshold = bounds.theorem7("theorem7", epochs) * (1 if repaired else 4)
        pairs = {policy: finals(results.select(policy=policy)) for policy in TESTED}
        shares = {p: max(map(share, pairs[p] >= threshold), key=lambda s: s.hits) for p in TESTED}
        best = min(TESTED, key=lambda policy: (shares[policy].value, pairs[policy].mean()))
        escaped = [policy for policy in TESTED if shares[policy].high < chance]
        panels[f"{name}: S/{8 if repaired else 2} = {spell(threshold)}"] = shares
        yield Finding(
            f"Theorem 7{', corrected' if repaired else ''}: the {name} instance",
            says,
            measured=f"At T = {spell(epochs)} the threshold is {spell(threshold)}. The best of "
            f"{len(shares)} policies, {best}, has mean regret {mean(pairs[best].mean(axis=0))}. "
            f"Its seeds that reach the threshold: {shares[best]}. Policies clearly under 3/16: "
            f"{', '.join(escaped) or 'none'}.",
            rule="For every policy, the share must be over 3/16 against the worse of the two "
            "adversaries.",
            verdict=every(*(part.at_least(chance) for part in shares.values())),
        )

    across = "share of seeds at the threshold or above"
    for ax, title in zip(work.panels(2, height=4.2), panels, strict=True):
        rows(ax, panels[title], chance, title=title, xlim=(-0.03, 1.03), xlabel=across)


# The printed B is positive only for δ below 1/((1−ρ)KT). At the first δ here it falls from 11 to 1
# as T grows, and at the second it is about the proof's B.
VARIANTS = {
    "corrected": "exp-weights",
    "printed q": "exp-weights:q=printed",
    "printed B, δ = 10⁻⁸": "exp-weights:delta=1e-8,bound=printed",
    "printed q and B, δ = 10⁻⁸": "exp-weights:delta=1e-8,bound=printed,q=printed",
    "printed q and B, δ = 10⁻¹⁸": "exp-weights:delta=1e-18,bound=printed,q=printed",
}


def algorithm3(work: Workspace) -> Iterator[Finding]:
    """Errata: Algorithm 3 as printed

    For q, the chance that a walk visits a node, the paper prints the expected number of visits. For
    B, which must bound every sample, it prints three formulas, of which only the proof's does.

    Left, regret on the adversarial ring, with the algorithm tuned anew to each horizon, and the
    exponent, or the last slope. Right, the paper's three formulas for B, which no walk of a run
    should exceed.
    """
    horizons = [10**4, 10**5, 10**6, 3 * 10**6, 10**7][: work.size(5, 4)]
    grid = {"graphs": "adversarial-ring", "policies": list(VARIANTS.values()), "epochs": horizons}
    outcomes = iter(work.sweep("algorithm3", **grid, seeds=work.size(32, 16)))
    runs = {name: [next(outcomes) for _ in horizons] for name in VARIANTS}
    regrets = {name: list(map(final_mean, runs[name])) for name in runs}
    slopes = {name: growth(horizons, finals(runs[name])) for name in runs}
    limits = [bounds.on(outcome, 6) for outcome in runs["corrected"]]

    ends = {name: f"{regrets[name][-1]}, with {slopes[name]}" for name in runs}
    others = "".join(f" With the {name}: {ends[name]}." for name in runs if "B" in name)
    linear = 0.9  # an exponent above this is no √T
    right_q = "q_ij = N_ij / N_jj, where N = (I − M)⁻¹, and the proof's B"
    for name, claim, q, more in (
        ("printed q", "Algorithm 3: the printed q", "q = (I − M)⁻¹", others),
        ("corrected", "Algorithm 3, corrected: hit probabilities for q", right_q, ""),
    ):
        regret, slope = regrets[name][-1], slopes[name]
        yield Finding(
            claim,
            says=f"With {q}, regret is of order √T.",
            measured=f"At T = {spell(horizons[-1])}, regret is {ends[name]}. Theorem 6's bound is "
            f"{spell(limits[-1])}.{more}",
            rule=f"Contradicted if regret is over the bound with an exponent over {linear}, and "
            "consistent if both are under.",
            verdict=decide(
                holds=regret.high <= limits[-1] and slope.high <= linear,
                fails=regret.low > limits[-1] and slope.low > linear,
            ),
        )

    walks, epochs, delta = work.sample("ring", work.size(4_000_000, 1_000_000)), 10_000, 1e-5
    rho, trials = walks.graph.max_row_sum, walks.graph.nodes * epochs
    formulas: dict[str, Any] = {  # for B, from δ
        "proof": lambda delta: np.log((1 - rho) * delta / trials) / math.log(rho),
        "main text": lambda delta: np.log((1 - rho) * delta * trials) / math.log(rho),
        "appendix": lambda delta: np.log((1 - rho) * delta * trials) / np.log(delta),
    }
    for formula, claim, written in (
        (formulas["main text"], "Algorithm 3: the printed B", "ln((1−ρ)KTδ) / ln ρ"),
        (formulas["proof"], "Algorithm 3, corrected: the proof's B", "ln((1−ρ)δ/(KT)) / ln ρ"),
    ):
        over = share(walks.lengths > formula(delta))
        yield Finding(
            claim,
            says=f"With probability 1 − δ, no sample of a run exceeds B = {written}.",
            measured=f"On the ring at T = {epochs:,} and δ = {spell(delta)}, B is "
            f"{spell(formula(delta))}. Walks that exceed it: {over}. At δ = 0.01 it is "
            f"{spell(formula(0.01))}.",
            rule="A single walk may exceed B with a chance of at most δ.",
            verdict=over.at_most(delta),
        )

    left, right = work.panels(2, height=4.6)
    for name, marker in zip(runs, "os^vx", strict=True):
        legend = f"{name}: {spell(slopes[name].value, 2)}"
        points(left, horizons, regrets[name], label=legend, marker=marker, markersize=6)
    left.plot(horizons, limits, label="Theorem 6, δ = 0.01", **THEORY)
    left.set(title="adversarial-ring", yscale="log", ylim=(150, None))
    label(left, "horizon T", "final regret", log="xy", legend="lower right")
    deltas = np.geomspace(1e-8, 0.1)
    for source, formula in formulas.items():
        right.plot(deltas, formula(deltas), label=source)
    right.axhline(walks.lengths[:epochs].max(), label=f"the longest of {epochs:,} walks", **THEORY)
    right.set_title(f"ring, T = {epochs:,}")
    label(right, "δ", "B", log="x")
