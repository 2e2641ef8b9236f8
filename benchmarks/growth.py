"""How time and memory grow with nodes, edges, the length of walks, seeds and epochs."""

import functools
import tempfile
from pathlib import Path

import fastwalk
from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import command, epoch_cost, in_turns, isolated, play, timed

COST, SECONDS, MEMORY = "ns an epoch", "Seconds", "Peak MB"
ABOUT_TEN = 12


def measure() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        return [*_nodes(), _mid_sized(), *_edges(Path(folder)), *_lengths(), *_work(Path(folder))]


def _random(nodes: int) -> fastwalk.Graph:
    return fastwalk.inspect(f"random:nodes={nodes},degree=10").graph


def _past_warm_up(nodes: int) -> float:
    graph, epochs = _random(nodes), 100_000 + nodes // 2
    seeds = 256 if nodes <= 100 else 16  # a whole block, either way
    play(graph, "ucb", 1, 1)
    short, long = (timed(play, graph, "ucb", nodes + more, seeds).seconds for more in (1, epochs))
    return (long - short) * 1e9 / (epochs * seeds)


def _nodes() -> Report:
    rows = {}
    for nodes in 30, 100, 1_000, 10_000, 100_000, 1_000_000:
        cost = isolated(_past_warm_up, nodes)
        rows[f"{nodes:,}"] = {COST: cost.value, MEMORY: cost.megabytes}
    ratio = rows["100,000"][COST] / rows["1,000"][COST]
    return [Grid("Nodes", rows), Figure("An epoch on 10⁵ nodes, against 10³", ratio, "×", None, 10)]


def _mid_sized() -> Figure:
    """Whole runs of the same size, one by a scan and one by a tournament."""
    runs = (functools.partial(play, _random(nodes), "ucb", 20_000, 256) for nodes in (100, 1_000))
    small, large = in_turns(*runs)
    return Figure("An epoch on 1,000 nodes, against 100", large / small, "×", at_most=4.5)


def _write(nodes: int, path: Path) -> None:
    fastwalk.write_graph(_random(nodes), path, overwrite=True)


def _edges(folder: Path) -> Report:
    rows, file = {}, folder / "graph.csv"
    run = "run", file, "-p", "ucb", "-o", folder / "graph.h5", "--overwrite"
    for nodes in 10_000, 100_000, 1_000_000:
        isolated(_write, nodes, file)
        begun = command(*run, "-T", 1_000, "-n", 64)
        rows[f"{10 * nodes:,}"] = {SECONDS: begun.seconds, MEMORY: begun.megabytes}
    *_, before, last = rows.values()
    peak = command(*run, "-T", 1_100_000, "-n", 64).megabytes / 1e3
    return [
        Grid("Edges", rows),
        Figure("10⁶ nodes and 10⁷ edges: under way after", last[SECONDS], "s", at_most=60),
        Figure("10⁶ nodes and 10⁷ edges: peak memory past the warm-up", peak, "GB", at_most=4),
        Figure(
            "Time for ten times the edges", last[SECONDS] / before[SECONDS], "×", None, ABOUT_TEN
        ),
    ]


def _walking(steps: int) -> float:
    graph = f"complete:exit={1 / steps},best_exit={0.9 / steps}"
    return epoch_cost(graph, "ucb", 200_000 // steps, 256)


def _lengths() -> Report:
    costs = {f"{steps:,}": isolated(_walking, steps) for steps in (2, 10, 100, 1_000)}
    rows = {steps: {COST: cost.value, MEMORY: cost.megabytes} for steps, cost in costs.items()}
    return [Grid("Steps in a walk", rows)]


def _seconds(epochs: int, seeds: int, out: Path) -> float:
    return epoch_cost("ring", "ucb", epochs, seeds, out=out, overwrite=True) * epochs * seeds / 1e9


def _work(folder: Path) -> Report:
    def row(epochs: int, seeds: int) -> dict[str, float]:
        cost = isolated(_seconds, epochs, seeds, folder / "ring.h5")
        return {SECONDS: cost.value, MEMORY: cost.megabytes}

    def tenfold(rows: dict[str, dict[str, float]], column: str) -> float:
        *_, before, last = rows.values()
        return last[column] / before[column]

    seeds = {f"{seeds:,}": row(10_000, seeds) for seeds in (256, 2_560, 25_600)}
    epochs = {f"{epochs:,}": row(epochs, 256) for epochs in (10_000, 100_000, 1_000_000)}
    return [
        Grid("Seeds", seeds),
        Grid("Epochs", epochs),
        Figure("Time for ten times the seeds", tenfold(seeds, SECONDS), "×", at_most=ABOUT_TEN),
        Figure("Time for ten times the epochs", tenfold(epochs, SECONDS), "×", at_most=ABOUT_TEN),
        Figure("Memory for ten times the epochs", tenfold(epochs, MEMORY), "×", at_most=1.05),
    ]
