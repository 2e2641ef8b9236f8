"""Raw steps of walks, with no learner, on a small chain and on a million nodes.

Every length here is 1, so a walk's length is its number of steps.
"""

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

WALKS, ROUNDS = 10_000_000, 5
COMPARED = 200_000  # walks of each contender, for the test of agreement
BARE, SAMPLE = "fastwalk run -p uniform", "fastwalk sample"

Walker = Callable[[int], Timed[Floats]]
"""From a seed to the steps of each walk, or of each lane's walks."""


def _bare(graph: fastwalk.Graph, seed: int) -> Timed[Floats]:
    options = {"epochs": WALKS // 128, "seeds": 256, "threads": 1, "progress": False}
    found, seconds = timed(fastwalk.run, graph, "uniform", seed=seed, record=["reward"], **options)
    return Timed(found[0].final("reward"), seconds)


def _sample(graph: fastwalk.Graph, seed: int) -> Timed[Floats]:
    taken, seconds = timed(fastwalk.sample, graph, WALKS, seed=seed)
    return Timed(taken.lengths, seconds)


def _one_walker(graph: fastwalk.Graph, seed: int) -> Timed[Floats]:
    return timed(one_walker, graph.start, graph.target, graph.probability, WALKS // 5, seed)


def _quantecon(seed: int) -> Timed[Floats]:
    """Its chains have no exit, so the exit is a state that leads to every node."""
    from quantecon import MarkovChain

    moves = np.diff(ring(False, 1).cumulative, prepend=0)
    chain = MarkovChain(np.vstack([moves, [1 / NODES] * NODES + [0]]))
    path, seconds = timed(chain.simulate, WALKS, NODES, random_state=np.random.default_rng(seed))
    steps = np.diff(np.flatnonzero(path == NODES)) - 1.0
    return Timed(steps, seconds * steps.sum() / WALKS)  # it isn't charged for the restarts


def measure() -> Report:
    grid, report = Grid("Million steps a second", {}), Report()

    def race(title: str, graph: fastwalk.Graph, rival: str, walker: Walker, least: float) -> None:
        walkers: dict[str, Walker] = {
            BARE: functools.partial(_bare, graph),
            rival: walker,
            SAMPLE: functools.partial(_sample, graph),
        }
        rates, lengths = {name: np.zeros(ROUNDS) for name in walkers}, {}
        for seed in range(ROUNDS):
            for name, walk in walkers.items():
                steps, seconds = walk(seed)
                rates[name][seed] = steps.sum() / seconds / 1e6
                lengths[name] = np.random.default_rng(seed).permutation(steps)[:COMPARED]
        for name in BARE, SAMPLE, rival:
            grid.rows.setdefault(name, {})[title] = float(np.median(rates[name]))
        for name in BARE, SAMPLE:
            ratio = float(np.median(rates[name] / rates[rival]))
            target = least if name == BARE else None  # the rivals tally no first visits
            report.append(Figure(f"{title}: {name}, against {rival}", ratio, "×", target))
        pair = lengths[rival], lengths[SAMPLE]
        report.append(agreement(f"{title}: lengths of walks, against {rival}'s", [pair]))

    if importlib.util.find_spec("quantecon"):
        race("ring", fastwalk.inspect("ring").graph, "QuantEcon", _quantecon, 3)
    large = fastwalk.inspect("random:nodes=1000000,degree=10").graph
    race("10⁶ nodes", large, "one walker", functools.partial(_one_walker, large), 8)
    return [grid, *report]
