"""Raw steps of walks, with no learner, on a small chain and on a million nodes."""

import functools
import importlib.util
from collections.abc import Callable

import numpy as np

import fastwalk
from benchmarks.contenders.plain_numba import one_walker
from benchmarks.contenders.rings import NODES, ring
from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import Timed, agreement, timed
from fastwalk.arrays import Floats

WALKS, ROUNDS = 10_000_000, 3
SMALL, LARGE = "ring", "10⁶ nodes"
COMPARED = 200_000  # walks of each contender, for the test of agreement

Walker = Callable[[int], Timed[Floats]]
"""From a seed to the steps of each walk, or of each batch of walks. Lengths here are all 1."""


def _sample(graph: fastwalk.Graph, seed: int) -> Timed[Floats]:
    taken, seconds = timed(fastwalk.sample, graph, WALKS, seed=seed)
    return Timed(taken.lengths, seconds)


def _uniform(graph: fastwalk.Graph, seed: int) -> Timed[Floats]:
    options = {"epochs": 4 * WALKS // 256, "seeds": 256, "threads": 1, "progress": False}
    results, seconds = timed(
        fastwalk.run, graph, "uniform", seed=seed, record=["reward"], **options
    )
    return Timed(results[0].final("reward"), seconds)


def _quantecon(seed: int) -> Timed[Floats]:
    """Its chains have no exit, so the exit is a state that leads to every node."""
    from quantecon import MarkovChain

    moves = np.diff(ring(False, 1).cumulative, prepend=0)
    chain = MarkovChain(np.vstack([moves, [1 / NODES] * NODES + [0]]))
    path, seconds = timed(
        chain.simulate, WALKS, init=NODES, random_state=np.random.default_rng(seed)
    )
    steps = np.diff(np.flatnonzero(path == NODES)) - 1.0
    return Timed(steps, seconds * steps.sum() / WALKS)  # it isn't charged for the restarts


def _race(graph: fastwalk.Graph, rival: str, walker: Walker, least: float) -> tuple[Grid, Report]:
    walkers: dict[str, Walker] = {
        "fastwalk run -p uniform": functools.partial(_uniform, graph),
        "fastwalk sample": functools.partial(_sample, graph),
        rival: walker,
    }
    rate, lengths = dict.fromkeys(walkers, 0.0), {}
    for seed in range(ROUNDS):
        for name, walk in walkers.items():
            steps, seconds = walk(seed)
            rate[name] = max(rate[name], steps.sum() / seconds / 1e6)
            lengths[name] = np.random.default_rng(seed).permutation(steps)[:COMPARED]
    title = SMALL if graph.nodes == NODES else LARGE
    figures: Report = [
        Figure(f"{title}: {name}, against {rival}", rate[name] / rate[rival], "×", at_least=least)
        for name in list(walkers)[:2]
    ]
    pair = lengths[rival], lengths["fastwalk sample"]
    figures.append(agreement(f"{title}: lengths of walks against {rival}'s", [pair]))
    return Grid(title, {name: {title: value} for name, value in rate.items()}), figures


def measure() -> Report:
    large = fastwalk.inspect("random:nodes=1000000,degree=10").graph
    edges = large.start, large.target, large.probability
    races = [_race(large, "one walker", lambda s: timed(one_walker, *edges, WALKS // 5, s), 8)]
    if importlib.util.find_spec("quantecon"):
        races.insert(0, _race(fastwalk.inspect("ring").graph, "QuantEcon", _quantecon, 3))
    rows: dict[str, dict[str, float]] = {}
    for grid, _ in races:
        for name, row in grid.rows.items():
            rows.setdefault(name, {}).update(row)
    return [Grid("Million steps a second", rows), *(part for _, found in races for part in found)]
