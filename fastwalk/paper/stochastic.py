"""Theorems 1 to 5: the regret of greedy, of UCB and of any policy, with no adversary."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.axes import Axes

from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.paper import bounds
from fastwalk.paper.reproduction import (
    BLUE,
    GUIDE,
    PRINTED,
    TESTED,
    THEORY,
    Workspace,
    label,
    points,
    rows,
)
from fastwalk.paper.verdicts import (
    Finding,
    decide,
    difference,
    every,
    final_mean,
    finals,
    growth,
    late_growth,
    mean,
    provided,
    share,
    spell,
)
from fastwalk.policies import POLICIES
from fastwalk.results import Outcome, Results

# Regret that grew as ln T would have an exponent of 1/ln T, over 0.06 at any horizon run here.
FLAT = 0.02
ROOT_LOW, ROOT_HIGH = 0.45, 0.55  # what an exponent of ½ may measure


def theorem1(work: Workspace) -> Iterator[Finding]:
    """Theorem 1: greedy's regret is constant

    The constant grows as 1/α. Greedy drops the best node after a few unlucky walks, and comes back
    only when other nodes' walks have visited it again. That takes about 1/α epochs.

    Left, greedy on the ring; the proof's bound lies far above the picture. Right, its final regret
    on four nodes with a gap of 2, as their centrality falls.
    """
    epochs, seeds = work.size((1_000_000, 4_000), (200_000, 1_000))
    ring = work.sweep("ring", graphs="ring", policies="greedy", epochs=epochs, seeds=seeds)
    yield _constant_regret(1, "Greedy", ring[0])

    alphas = work.size([0.016, 0.008, 0.004, 0.002, 0.001, 0.0005], [0.032, 0.008, 0.002])
    results = work.sweep(
        "centrality",
        graphs=_four_nodes(alphas),
        policies="greedy",
        epochs=round(80 / min(alphas)),
        seeds=work.size(8_000, 4_000),
        checkpoints=50,
    )
    inverse, regrets = 1 / np.array(alphas), list(map(final_mean, results))
    slope, least, most = growth(inverse, finals(results)), 0.8, 1.2
    yield Finding(
        "Theorem 1: regret grows as 1/α",
        says="Greedy's regret scales with the inverse of the centrality α.",
        measured=f"As 1/α goes from {spell(inverse[0])} to {spell(inverse[-1])}, regret goes "
        f"from {regrets[0]} to {regrets[-1]}, with {slope}.",
        rule=f"Once every run has levelled off, the exponent must lie between {least} and {most}.",
        verdict=provided(all(map(_is_flat, results)), slope.within(least, most)),
    )

    left, right = work.panels(2)
    _draw_ring(left, ring)
    right.plot(inverse, regrets[-1].value * inverse / inverse[-1], label="∝ 1/α", **GUIDE)
    points(right, inverse, regrets, label="greedy")
    right.set_title(f"four nodes with a gap of 2\n{slope.briefly()}")
    label(right, "1/α", "final regret", log="xy")


def theorem2(work: Workspace) -> Iterator[Finding]:
    """Theorem 2: UCB's regret is constant

    The constant grows as log(1/α). UCB plays a node until it has 8 ξ ln t / Δ² samples, or until
    the α·t that come free have caught up, at a t of order 1/α. As ξ grows with ln t, the proof's
    bound has the square of log(1/α), which the theorem's statement drops.

    Left, UCB's plateau on the ring. Right, its final regret on the graphs of Theorem 1, where
    growth as log(1/α) is a straight line.
    """
    ring = work.sweep("ring", graphs="ring", policies="ucb", epochs=10**7, seeds=work.size(256, 16))
    yield _constant_regret(2, "UCB", ring[0])

    factor = 4  # between one centrality and the next
    slack = 1.25  # what a factor may add, over the one before. Under 1/α it would be 4.
    alphas = [0.064 / factor**step for step in range(work.size(5, 4))]
    results = work.sweep(
        "centrality",
        graphs=_four_nodes(alphas),
        policies="ucb:rho=0.85",  # above every row sum, so that UCB's width is the same on each
        epochs=round(6_000 / min(alphas)),
        seeds=work.size(64, 16),
    )
    inverse, steps = 1 / np.array(alphas), np.diff(finals(results), axis=0)
    used = [mean(outcome.final() / bounds.on(outcome, 2)) for outcome in results]
    even = difference(steps[-1], slack * steps[-2]).at_most(0)
    yield Finding(
        "Theorem 2: regret grows as log(1/α)",
        says="UCB's regret scales only with the logarithm of 1/α.",
        measured=f"As 1/α goes from {spell(inverse[0])} to {spell(inverse[-1])}, each factor "
        f"of {factor} adds {', then '.join(str(mean(step)) for step in steps)}. Regret is at "
        f"most {max(part.value for part in used):.0%} of the proof's bound.",
        rule="Regret must be under the bound and, once every run has levelled off, the last "
        f"factor may add at most {slack} times what the one before did. This rules out a power "
        f"of 1/α over {math.log(slack, factor):.2f}, but not the logarithm's square, which is "
        "what the proof gives.",
        verdict=every(provided(all(map(_is_flat, results)), even), *(u.at_most(1) for u in used)),
    )

    left, right = work.panels(2)
    _draw_ring(left, ring, bounds.overlay(ring, "theorem2"))
    fine, regrets = np.geomspace(inverse[0], inverse[-1]), list(map(final_mean, results))
    right.plot(fine, regrets[0].value * fine / fine[0], label="∝ 1/α", **GUIDE)
    points(right, inverse, regrets, label="ucb")
    right.set(title="four nodes with a gap of 2", ylim=(0, 1.1 * max(r.high for r in regrets)))
    label(right, "1/α", "final regret", log="x", legend="lower right")


def _four_nodes(centralities: Iterable[float]) -> list[str]:
    return [f"tunable:nodes=4,gap=2,centrality={alpha}" for alpha in centralities]


def _is_flat(outcome: Outcome) -> bool:
    return late_growth(outcome).high <= FLAT


def _constant_regret(theorem: int, policy: str, outcome: Outcome) -> Finding:
    """Judge a theorem's claim that the policy's regret on the ring stays under its constant."""
    bound, regret = bounds.on(outcome, theorem), final_mean(outcome)
    return Finding(
        f"Theorem {theorem}: constant regret",
        says=f"{policy}'s regret is bounded by a constant that doesn't depend on T.",
        measured=f"On the ring, regret is {regret} at T = {spell(outcome.epochs)}, and from "
        f"T/3 on it has {late_growth(outcome)}. The proof's bound is {spell(bound)}, "
        f"or {spell(bound / regret.value, 2)} times as much.",
        rule=f"Consistent if regret is under the bound with an exponent under {FLAT}, and "
        "contradicted if it is over the bound. Growth alone decides nothing: it may yet stop.",
        verdict=decide(holds=_is_flat(outcome) and regret.high <= bound, fails=regret.low > bound),
    )


def _draw_ring(ax: Axes, ring: Results, overlay: bounds.Overlay | None = None) -> None:
    ring.plot(ax=ax, band="interval", log="xy", overlay=overlay)
    ax.set_title(f"ring, from T/3 on\n{late_growth(ring[0]).briefly()}")


def theorem3(work: Workspace) -> Iterator[Finding]:
    """Theorem 3: the tail of UCB's mistakes

    The theorem starts at an x that UCB all but never reaches, and hides its constant. So only the
    slope of the tail beyond that start could contradict it. A large gap and centrality bring the
    start as near as it comes: the two nodes have 8 and 0.5.

    The share of seeds in which UCB plays the second-best node x times or more, and where the
    theorem starts to speak.
    """
    enough, tails = 30, []  # seeds beyond the start, to fit a slope
    pair = "tunable:nodes=2,gap=8,centrality=0.5,loop=0"
    grid = {"policies": "ucb", "record": ["plays"], "checkpoints": 1}
    for name, where, graph, epochs, seeds in (
        ("ring", "the ring", "ring", 100_000, work.size(10_000, 500)),
        ("pair", "two nodes", pair, 30_000, work.size(100_000, 4_000)),
    ):
        (outcome,) = work.sweep(name, graphs=graph, epochs=epochs, seeds=seeds, **grid)
        gap, alpha = analysis.gaps(outcome.graph), analysis.centrality(outcome.graph)
        second = int(np.argsort(gap, kind="stable")[1])
        start = float(bounds.tail_start(gap, alpha, outcome.graph.max_row_sum)[second])
        plays = outcome.rows("plays", second)
        tails.append((where, epochs, plays, start))
        # Hill's estimator: under a tail of 1/xᵃ, these logarithms have the mean 1/a.
        logarithms = np.log(plays[plays >= start] / start)
        hill = mean(logarithms) if len(logarithms) >= enough else None
        beyond = f" Beyond it the tail falls as 1/xᵃ, with 1/a = {hill}." if hill else ""
        yield Finding(
            f"Theorem 3: a 1/x³ tail, on {where}",
            says="From some x on, UCB plays a suboptimal node x times with a chance of order 1/x³.",
            measured=f"The theorem starts at x = {spell(start, 2)}. By T = {spell(epochs)} the "
            f"median seed has played the second-best node {np.median(plays):,.0f} times, and the "
            f"worst {plays.max():,}. Seeds that reach the start: {share(plays >= start)}.{beyond}",
            rule=f"Out of reach unless {enough} seeds reach the start. Then the power of their "
            "tail, by Hill's estimator, must be at least 3.",
            verdict=hill.at_most(1 / 3) if hill else provided(False),
        )

    for ax, (where, epochs, plays, start) in zip(work.panels(2), tails, strict=True):
        x, counts = np.unique(plays, return_counts=True)
        ax.step(x, counts[::-1].cumsum()[::-1] / len(plays), label="ucb")
        if start <= epochs:
            ax.axvline(start, **THEORY)
        ax.set_title(f"{where}, T = {epochs:,}\nthe theorem starts at {spell(start, 2)}")
        log = "xy" if start <= epochs else "y"
        label(ax, "plays x", "share of seeds at x or above", log=log, legend="lower left")


class _WorstGap:
    """UCB's regret at the worst of a sweep of gaps, at each value x of a parameter."""

    def __init__(self, work: Workspace, name: str, graphs: list[str], epochs: list[int]) -> None:
        rho = 0.99  # UCB is told this ρ on every graph. It allows gaps well past the worst.
        gaps = [float(f"{gap:.2g}") for gap in np.geomspace(0.5, 64, work.size(22, 8))]
        every_gap = (f"tunable:{graph},loop=0,gap={gap}" for graph in graphs for gap in gaps)
        results = work.sweep(
            name,
            graphs=[graph for graph in every_gap if load_graph(graph).max_row_sum <= rho],
            policies=f"ucb:rho={rho}",
            epochs=epochs,
            seeds=work.size(32, 8),
            checkpoints=1,
        )
        groups: dict[float, list[Outcome]] = {}
        for outcome in results:
            inverse = 1 / float(outcome.parameters["graph.centrality"])
            x = {"horizon": outcome.epochs, "nodes": outcome.graph.nodes, "centrality": inverse}
            groups.setdefault(x[name], []).append(outcome)
        worst = [max(group, key=lambda o: o.final().mean()) for group in groups.values()]
        ends = {end for group in groups.values() for end in (group[0], group[-1])}
        self.x, self.regrets = np.array(list(groups)), finals(worst)  # [x, seed]
        self.limits = np.array([bounds.on(outcome, 4) for outcome in worst])
        self.growth = growth(self.x, self.regrets)
        self.used = [mean(part) for part in self.regrets / self.limits[:, None]]
        inside = provided(ends.isdisjoint(worst))
        self.under_bound = every(inside, *(part.at_most(1) for part in self.used))

    def describe(self, name: str) -> str:
        return (
            f"As {name} goes from {spell(self.x[0])} to {spell(self.x[-1])}, the worst regret goes "
            f"from {mean(self.regrets[0])} to {mean(self.regrets[-1])}, and is at most "
            f"{max(part.value for part in self.used):.0%} of the bound. It has {self.growth}."
        )


def theorem4(work: Workspace) -> Iterator[Finding]:
    """Theorem 4: UCB's regret at the worst gap

    A small gap costs little and a large one is soon found, so the worst lies between. On these
    graphs all nodes have one centrality. With one node, or α = 1, there is no regret at all.

    UCB's regret at the worst of a sweep of gaps, under the bound 4√(8 ξ ln T · T · min(K, 1/α)).
    On the right, the bound changes branch where 1/α passes K.
    """
    apart = 0.0001  # a centrality at which nodes tell next to nothing of each other
    horizons = work.size([10_000, 30_000, 100_000, 300_000, 10**6], [10_000, 50_000, 250_000])
    sizes = [f"nodes={k},centrality={apart}" for k in work.size([4, 8, 16, 32, 64], [4, 8, 32])]
    alphas = [f"nodes=32,centrality={2**-k}" for k in range(2, 9, work.size(1, 2))]
    by_horizon = _WorstGap(work, "horizon", sizes[:1], horizons)
    by_nodes = _WorstGap(work, "nodes", sizes, [100_000])
    by_alpha = _WorstGap(work, "centrality", alphas, [100_000])

    rule = "The worst gap must lie inside the sweep, and its regret under the bound."
    without_log = growth(horizons, by_horizon.regrets / np.log(horizons)[:, None])
    yield Finding(
        "Theorem 4: √T at the worst gap",
        says="Whatever the gaps, UCB's regret grows as √T, up to logarithms.",
        measured=f"{by_horizon.describe('T')} Divided by the bound's ln T, it has {without_log}.",
        rule=f"{rule} The second exponent must be under {ROOT_HIGH}.",
        verdict=every(by_horizon.under_bound, without_log.at_most(ROOT_HIGH)),
    )
    for worst, name, branch, says in (
        (by_nodes, "K", "√(KT)", "With K nodes, UCB's regret is at most of order √(KT)."),
        (by_alpha, "1/α, on 32 nodes,", "√(T/α)", "Where 1/α is below K, it takes K's place."),
    ):
        yield Finding(
            f"Theorem 4: the {branch} branch",
            says,
            measured=worst.describe(name),
            rule=f"{rule} The exponent must be under {ROOT_HIGH}. It starts above ½ and falls, so "
            "a higher one under the bound leaves the claim out of reach.",
            verdict=every(worst.under_bound, provided(worst.growth.high <= ROOT_HIGH)),
        )

    left, middle, right = work.panels(3)
    for ax, worst, across, title in (
        (left, by_horizon, "horizon T", f"K = 4, α = {apart}"),
        (middle, by_nodes, "nodes K", f"T = 100,000, α = {apart}"),
        (right, by_alpha, "1/α", "K = 32, T = 100,000"),
    ):
        ax.plot(worst.x, worst.limits, label="Theorem 4", **THEORY)
        points(ax, worst.x, map(mean, worst.regrets), label="ucb")
        ax.set_title(title)
        ax.sharey(left)
        label(ax, across, "regret at the worst gap", log="xy", legend="lower right")
        ax.label_outer()


def theorem5(work: Workspace) -> Iterator[Finding]:
    """Theorem 5: no learner beats √T

    On one of two mirrored graphs, a policy that must learn M has regret Ω(√T). The proof puts the
    pair's gap at 8ε, where it is 4ε/(1 − 2ε − 4ε²), and so ends with too large a constant.

    Mean regret over the pair, for each tested policy that isn't told M. Each horizon has its own
    pair, whose gap is a little over 1/√T at small T, so exponents fall just short of ½. Playing at
    random costs the printed ½√T, and learning does better.
    """
    horizons = work.size([300, 1_000, 3_000, 10_000, 30_000], [100, 500, 2_500])
    learners = [name for name in TESTED if "M" not in POLICIES[name].knows]
    results = work.sweep(
        "pair",
        graphs=["theorem5", "theorem5:mirror=true"],
        policies=learners,
        epochs=horizons,
        seeds=work.size(3_000, 2_000),
        checkpoints=1,
    )
    regrets = finals(results).reshape(2, len(learners), len(horizons), -1).mean(axis=0)
    roots, corrected = np.sqrt(horizons), bounds.PAIR_SUM / 2
    slopes = {name: growth(horizons, regrets[at]) for at, name in enumerate(learners)}
    levels = {name: mean(regrets[at, -1] / roots[-1]) for at, name in enumerate(learners)}

    slowest, *_, fastest = sorted(learners, key=lambda name: slopes[name].value)
    best = min(learners, key=lambda name: levels[name].value)
    at_end = (
        f"At T = {spell(horizons[-1])} the best policy, {best}, has a mean over the pair of "
        f"{levels[best]} times √T."
    )
    yield Finding(
        "Theorem 5: regret of order √T",
        says="Every policy has regret of order √T or more on one graph of the pair.",
        measured=f"Of {len(slopes)} policies, {slowest} grows slowest, with {slopes[slowest]}, "
        f"and {fastest} fastest, with {slopes[fastest]}. {at_end}",
        rule=f"Every exponent must be over {ROOT_LOW}, and every mean over the corrected bound, "
        f"{corrected:.2f}√T.",
        verdict=every(
            *(slope.at_least(ROOT_LOW) for slope in slopes.values()),
            *(level.at_least(corrected) for level in levels.values()),
        ),
    )
    yield Finding(
        "Theorem 5: the proof's constant",
        says="The regrets on the two graphs sum to √T or more, up to a constant.",
        measured=f"{at_end} {sum(level.high < 0.5 for level in levels.values())} of "
        f"{len(levels)} policies are clearly below ½√T.",
        rule="No policy's mean over the pair may be below ½√T − 1 at the last horizon.",
        verdict=every(*(level.at_least(0.5 - 1 / roots[-1]) for level in levels.values())),
    )

    left, middle, right = work.panels(3)
    first, *_ = left.plot(horizons, regrets.mean(axis=2).T, "o-", c=BLUE, lw=0.6, ms=2)
    first.set_label("each policy")
    left.plot(horizons, roots / 2, label="as printed, ½√T", **PRINTED)
    left.plot(horizons, roots * corrected, label=f"corrected, {corrected:.2f}√T", **THEORY)
    label(left, "horizon T", "mean regret over the pair", log="xy")
    rows(middle, slopes, 0.5, xlabel="exponent in T, or last slope")
    rows(right, levels, corrected, xlabel=f"regret / √T at T = {horizons[-1]:,}", yticklabels=[])
    right.axvline(0.5, **PRINTED)
