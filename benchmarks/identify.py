"""When the rules stop, and how often they err. This rewrites the tables in docs/identify.md.

It counts epochs and not seconds, so its figures are the same on any machine. The exit status is 1
if a target is missed. The results are kept in out/identify, so a run that is stopped goes on from
there: delete that folder after changing a rule.
"""

import math
import re
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

import fastwalk
from benchmarks.figures import Figure
from benchmarks.league import IRREGULAR, SHOP
from benchmarks.pages import CHECKOUT, markdown, number, table, write
from fastwalk.policies import RULES

OUT = CHECKOUT / "out" / "identify"
SEEDS, DELTAS = 10_000, (0.1, 0.01, 0.001)
SHARE_OF_EPOCHS = {"ring": 1 / 2, "grid": 1 / 3, "complete:nodes=16": 1 / 3}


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
    epsilon: float = 0.0
    epochs: int = 1_000_000
    playable: tuple[str, ...] | None = None
    beyond: tuple[str, ...] = ()  # the rules for which the docs state this as a limit
    slow: bool = False  # Without --all, it gets a tenth of the seeds and no even split.


def cases() -> list[Case]:
    lottery = graph_of((0, -1, 1, 2.0), (1, -1, 0.98, 1.0), (1, -1, 0.02, 101.0))
    hidden = graph_of(
        *((0, -1, 1, 1.0), (1, -1, 0.99, 0.5), (1, 2, 0.01, 0.5)),
        *((2, 2, 0.99, 1.0), (2, -1, 0.01, 1.0)),
    )
    return [
        *(Case(f"`{graph}`", graph) for graph in SHARE_OF_EPOCHS),
        *(Case(f"`{graph}`", graph, slow=True) for graph in IRREGULAR[:2]),
        Case(f"`{IRREGULAR[2]}`, ε = 0.1", IRREGULAR[2], epsilon=0.1, slow=True),
        Case("The shop's log", fastwalk.read_log(SHOP), beyond=("track-model",)),
        Case("Near tie", loops(2, 2.2, 2)),
        Case("All but tied", loops(2, 2.001), epochs=3_000, beyond=tuple(RULES)),
        Case("Crowd, ε = 0.5", loops(*[1.999] * 15, 2.5), epsilon=0.5),
        Case("Secluded best", secluded()),
        Case("Rare long edge", lottery),
        Case("Hidden room", hidden, playable=("0", "1"), beyond=tuple(RULES)),
    ]


def identify(case: Case, rule: str, delta: Any, seeds: int) -> fastwalk.Results:
    name = re.sub(r"\W+", "-", f"{case.title} {rule}").strip("-")
    OUT.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        return fastwalk.identify(
            *(case.source, rule),
            delta=delta,
            epsilon=case.epsilon,
            epochs=case.epochs,
            seeds=seeds,
            checkpoints=1,
            playable=case.playable,
            out=OUT / f"{name}.h5",
            progress=False,
        )


def speed() -> tuple[str, list[Figure]]:
    """At δ = 0.05."""
    rows, figures = [], []
    for graph, most in SHARE_OF_EPOCHS.items():
        hardness = fastwalk.inspect(graph).identification
        case = Case(f"`{graph}`", graph)
        means = [identify(case, rule, 0.05, SEEDS).summary()["mean"][0] for rule in RULES]
        yardsticks = (h * math.log(20) for h in (hardness.walks, hardness.rewards))
        rows.append([f"`{graph}`", *map(number, (*yardsticks, *means))])
        name = f"`{graph}`: `track-model`'s epochs over `track-reward`'s"
        figures.append(Figure(name, means[0] / means[1], "", at_most=round(most, 3)))
    header = ["Graph", "Yardstick, walks", "Yardstick, rewards", *(f"`{rule}`" for rule in RULES)]
    return table(header, rows), figures


def errors(everything: bool) -> tuple[str, Figure]:
    rows, worst = [], 0.0
    for case in cases():
        whole = everything or not case.slow
        seeds = SEEDS if whole else SEEDS // 10
        for place, rule in enumerate(RULES if whole else ("track-model", "track-reward")):
            results = identify(case, rule, DELTAS, seeds)
            summary, cells = results.summary(), []
            for outcome, delta in zip(results, DELTAS, strict=True):
                stopped, gaps = outcome.final("stopped") > 0, outcome.final("shortfall")
                wrong = np.count_nonzero(stopped & (gaps > case.epsilon))
                cells.append(f"**{wrong:,}**" if wrong > delta * seeds else f"{wrong:,}")
                worst = worst if rule in case.beyond else max(worst, wrong / (delta * seeds))
            capped = f"{round(summary['capped'].max() * seeds):,}"
            means = map(number, summary["mean"])
            about = ["", ""] if place else [case.title, f"{seeds:,}"]
            rows.append([*about, f"`{rule}`", *cells, *means, capped])
            print(case.title, *rows[-1][2:], sep="\t", file=sys.stderr)
    columns = [f"{what}, δ = {delta}" for what in ("Wrong", "Epochs") for delta in DELTAS]
    figure = Figure("The highest error rate over δ, but for the limits below", worst, "", at_most=1)
    return table(["Graph", "Seeds", "Rule", *columns, "Most capped"], rows), figure


def main() -> None:
    means, figures = speed()
    write("identify.md", "speed", f"{means}\n\n{markdown([*figures])}")
    counts, worst = errors("--all" in sys.argv)
    write("identify.md", "errors", f"{counts}\n\n{markdown([worst])}")
    sys.exit(not all(figure.met for figure in (*figures, worst)))


if __name__ == "__main__":
    main()
