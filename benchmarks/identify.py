"""When the rules stop, and how often they err.

All its figures but one count epochs, and so are the same on any machine. The results are kept in
out/identify, so a run that is stopped goes on from there: delete that folder after changing a rule.
"""

import os
import re
import subprocess
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

import fastwalk
from benchmarks.figures import Figure, Grid, Report
from benchmarks.league import IRREGULAR, SHOP
from benchmarks.pages import CHECKOUT
from fastwalk.policies import RULES

OUT = CHECKOUT / "out" / "identify"
LARGEST = "ring:nodes=256"
SPEED_SEEDS = {"ring": 4_000, "grid": 1_000, "complete:nodes=16": 1_000}
SPEED_SEEDS |= {"grid:rows=5,columns=6": 500, "ring:nodes=30": 500, LARGEST: 10}
# The targets for `track-model` and `track-reward`, and for the first over the second.
MOST_EPOCHS = {"ring": (950, 1_800), "grid": (1_560, 4_490), "complete:nodes=16": (1_750, 6_080)}
SHARE_OF_EPOCHS = 0.55

COLUMNS: dict[str, tuple[str, float, dict[str, int]]] = {
    **{f"δ = {delta}": ("proved", delta, {}) for delta in (0.5, 0.1, 0.01, 0.001)},
    "Late, δ = 0.1": ("proved", 0.1, {"delay": 100, "batch": 50}),
    "Asymptotic, δ = 0.1": ("asymptotic", 0.1, {}),
}


def graph_of(*edges: tuple[int, int, float, float]) -> fastwalk.Graph:
    """From each edge's source, target, probability and length. The target −1 is the exit."""
    source, target, chance, length = map(np.array, zip(*edges, strict=True))
    nodes = source.max() + 1
    labels = [str(v) for v in range(nodes)]
    return fastwalk.Graph.from_edges(source, target % (nodes + 1), chance, length, labels=labels)


def loops(*values: float) -> fastwalk.Graph:
    """Nodes that lead only to themselves, so that a walk tells of no other."""
    rows = (((v, v, 1 - 1 / mean, 1.0), (v, -1, 1 / mean, 1.0)) for v, mean in enumerate(values))
    return graph_of(*(edge for row in rows for edge in row))


def secluded() -> fastwalk.Graph:
    """Five nodes of value 2 lead to each other. The sixth has 3, but mostly ends a walk at once."""
    usual = [(-1, 0.5), (5, 0.001), *((j, 0.499 / 5) for j in range(5))]
    edges = [(i, j, chance, 1.0) for i in range(5) for j, chance in usual]
    return graph_of(*edges, (5, -1, 0.8, 1.0), (5, 5, 0.1, 16.0), (5, 0, 0.1, 1.0))


def hidden_room() -> fastwalk.Graph:
    """Node 1 is best, but only by one walk in 100, which stays at node 2 for about 100 steps."""
    return graph_of(
        *((0, -1, 1, 1.0), (1, -1, 0.99, 0.5), (1, 2, 0.01, 0.5)),
        *((2, 2, 0.99, 1.0), (2, -1, 0.01, 1.0)),
    )


class Case(NamedTuple):
    title: str
    source: Any
    seeds: int = 1_000
    epsilon: float = 0.0
    epochs: int = 1_000_000
    playable: tuple[str, ...] | None = None
    rules: tuple[str, ...] = tuple(RULES)


def cases() -> list[Case]:
    lottery = graph_of((0, -1, 1, 2.0), (1, -1, 0.98, 1.0), (1, -1, 0.02, 101.0))
    tracking, on_rewards = ("track-model", "track-reward"), ("track-reward", "even-split")
    return [
        *(Case(f"`{graph}`", graph, 500) for graph in MOST_EPOCHS),
        *(Case(f"`{graph}`", graph, 100, rules=tracking) for graph in IRREGULAR[:2]),
        Case(f"`{IRREGULAR[2]}`, ε = 0.1", IRREGULAR[2], 100, epsilon=0.1, rules=tracking),
        Case("The shop's log", fastwalk.read_log(SHOP, gap="30m"), rules=on_rewards),
        Case("Near tie", loops(2, 2.2, 2)),
        Case("All but tied", loops(2, 2.001), 10_000, epochs=3_000),
        Case("Crowd, ε = 0.5", loops(*[1.999] * 15, 2.5), epsilon=0.5),
        Case("Secluded best", secluded()),
        Case("Rare long edge", lottery),
        Case("Hidden room", hidden_room(), 2_000, playable=("0", "1")),
    ]


def identify(case: Case, test: str, delta: float, **late: int) -> fastwalk.Results:
    """An outcome for each of the case's rules."""
    name = re.sub(r"\W+", "-", f"{case.title} {case.seeds} {test} {delta} {late}").strip("-")
    OUT.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        return fastwalk.identify(
            case.source,
            [f"{rule}:test={test}" for rule in case.rules],
            delta=delta,
            epsilon=case.epsilon,
            epochs=case.epochs,
            seeds=case.seeds,
            checkpoints=1,
            playable=case.playable,
            out=OUT / f"{name}.h5",
            progress=False,
            **late,
        )


def speed() -> Report:
    """The mean epochs at δ = 0.05, and their targets."""
    rows, figures = {}, []
    for graph, seeds in SPEED_SEEDS.items():
        case = Case(f"`{graph}`", graph, seeds)
        proved, asymptotic = (
            list(identify(case, test, 0.05).summary()["mean"]) for test in ("proved", "asymptotic")
        )
        columns = [*(f"`{rule}`" for rule in RULES), *(f"`{rule}`, asymptotic" for rule in RULES)]
        rows[f"{case.title}, {seeds:,} seeds"] = dict(
            zip(columns, proved + asymptotic, strict=True)
        )
        for rule, mean, most in zip(RULES, proved, MOST_EPOCHS.get(graph, ()), strict=False):
            figures.append(Figure(f"`{graph}`: epochs of `{rule}`", mean, "", at_most=most))
        if graph != LARGEST:
            name = f"`{graph}`: `track-model` over `track-reward`"
            figures.append(Figure(name, proved[0] / proved[1], "", at_most=SHARE_OF_EPOCHS))
    return [Grid("Mean epochs to stop, δ = 0.05", rows), *figures]


def cpu_seconds() -> Figure:
    """Of the whole command, when its kernels are on disk."""
    command = [sys.executable, "-m", "fastwalk", "identify", "ring", "--quiet"]
    subprocess.run([*command, "-n", "2"], check=True, capture_output=True)
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    spent = after.children_user + after.children_system
    spent -= before.children_user + before.children_system
    return Figure("CPU time of `fastwalk identify ring`", spent, "s", at_most=20)


def errors() -> Report:
    """The percentage of seeds that stopped on a wrong node, under the rule that erred most."""
    rows: dict[str, dict[str, float]] = {}
    worst = 0.0
    for case in cases():
        row = rows[f"{case.title}, {case.seeds:,} seeds"] = {}
        for column, (test, delta, late) in COLUMNS.items():
            share = max(
                np.mean(
                    (outcome.final("stopped") > 0) & (outcome.final("shortfall") > case.epsilon)
                )
                for outcome in identify(case, test, delta, **late)
            )
            row[column] = 100 * float(share)
            worst = max(worst, float(share) / delta) if test == "proved" else worst
    figure = Figure("The proved test's highest error rate, over δ", worst, "", at_most=1)
    return [Grid("Wrong stops of the worst rule, in percent", rows), figure]


def measure() -> Report:
    return [*speed(), cpu_seconds(), *errors()]
