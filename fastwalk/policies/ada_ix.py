"""Adaptive exponential weights with implicit exploration, knowing neither M nor T.

    g_v = 1[v visited]·(Z_v − b) / (Σ_i p_i q̂_iv + 3/√t)

for the t-th walk seen. The baseline b is (1 + all past rewards)/t. q̂_vv = 1, and q̂_iv is the
number of past walks with v after i, over 1 + the number that visited i. V starts at 1.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, Lanes, Words, u64, zeros
from fastwalk.jit import across_lanes, either, jitable, record
from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.weights import Hedge, add_gains, set_chances

# A term below this is lost in rounding beside 3/√t, for any horizon.
NEGLIGIBLE = 1e-21

# `covers` is 1 + the walks that visited the node. `first` is the step at which this walk first left
# it, or 0, and `last` the step at which it last did.
NODE = record(covers=np.float64, first=np.int64, last=np.int64)
ENTRY = record(number=np.float64, node=np.uint64)


class Implicit(NamedTuple):
    hedge: Hedge
    rewards: Floats  # [lane]: 1 + all of them
    walks: Floats  # [lane]: 1 + their number
    after: Floats  # [lane, v, i]: the walks with v after i
    nodes: NDArray[Any]  # [lane, node] of NODE
    steps: Ints  # [lane]: all so far
    samples: NDArray[Any]  # [lane, place] of ENTRY: this walk's first visits
    visits: Ints  # [lane]: how many
    likely: NDArray[Any]  # [lane, place] of ENTRY: the chances that aren't negligible
    likelies: Ints  # [lane]: how many


@jitable
def list_likely(s: Implicit, lane: int) -> None:
    likely, count = s.likely[lane], u64(0)
    for v in range(len(likely)):  # An entry is always written, and kept only if it is wanted.
        likely[count].number, likely[count].node = s.hedge.chance[v, lane], v
        count += u64(s.hedge.chance[v, lane] > NEGLIGIBLE)
    s.likelies[lane] = count


@jitable
def learn_from_walk(s: Implicit, lane: int) -> None:
    """Set the gain of each node that the walk visited, and then count the walk toward q̂."""
    nodes, samples, visits = s.nodes[lane], s.samples[lane], s.visits[lane]
    baseline, floor = s.rewards[lane] / s.walks[lane], 3.0 / math.sqrt(s.walks[lane])
    for place in range(visits):
        v = samples[place].node
        covered = s.hedge.chance[v, lane] + floor
        for other in range(s.likelies[lane]):
            i, chance = s.likely[lane, other].node, s.likely[lane, other].number
            covered += chance * s.after[lane, v, i] / nodes[i].covers
        s.hedge.gain[v, lane] = (samples[place].number - baseline) / covered
    for place in range(visits):
        i = samples[place].node
        for other in range(visits):
            v = samples[other].node
            s.after[lane, v, i] += (v != i) & (nodes[v].last > nodes[i].first)
        nodes[i].covers += 1.0
        nodes[i].first = 0
    s.rewards[lane] += samples[0].number
    s.walks[lane], s.visits[lane] = s.walks[lane] + 1.0, 0


@dataclass(frozen=True)
class AdaIx(Policy[Implicit]):
    """Exponential weights that tune themselves and learn the hit probabilities."""

    name = "ada-ix"
    warms_up = False
    cost = "K per visit"
    most_nodes = 2_000
    counts_all_nodes = False
    instead = "exp3"

    def start(self, problem: Problem, lanes: int) -> Implicit:
        nodes = zeros((lanes, problem.nodes), NODE)
        nodes["covers"] = 1
        return Implicit(
            hedge=Hedge.fresh(problem.nodes, lanes, 1.0),
            rewards=np.ones(lanes),
            walks=np.ones(lanes),
            after=zeros((*nodes.shape, problem.nodes)),
            nodes=nodes,
            steps=zeros(lanes, np.int64),
            samples=zeros(nodes.shape, ENTRY),
            visits=zeros(lanes, np.uint32),
            likely=zeros(nodes.shape, ENTRY),
            likelies=zeros(lanes, np.uint32),
        )

    @staticmethod
    @across_lanes
    def prepare(s: Implicit, lanes: Lanes, t: int, rng: Words) -> None:
        set_chances(s.hedge, lanes, 0.0)

    @staticmethod
    def weight(s: Implicit, v: int, lane: int) -> float:
        return float(s.hedge.chance[v, lane])

    @staticmethod
    def recall_draw(s: Implicit, v: int, lane: int, weight: float, total: float) -> None:
        s.hedge.chance[v, lane] = weight

    @staticmethod
    def transition(s: Implicit, source: int, target: int, lane: int, length: float) -> None:
        s.steps[lane] += 1
        if source < s.nodes.shape[1]:
            node, step = s.nodes[lane, u64(source)], s.steps[lane]
            node.first, node.last = either(node.first > 0, node.first, step), step

    @staticmethod
    def observe(s: Implicit, v: int, lane: int, sample: float, entry: bool) -> None:
        listed = s.samples[lane, s.visits[lane]]
        listed.number, listed.node = sample, v
        s.visits[lane] += 1

    @staticmethod
    @across_lanes
    def finish(s: Implicit, lanes: Lanes, t: int) -> None:
        for lane in lanes:
            list_likely(s, lane)
        for lane in lanes:
            learn_from_walk(s, lane)
        add_gains(s.hedge, lanes)
