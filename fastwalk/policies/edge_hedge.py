"""Exponential weights that know M, and so need to estimate only the lengths of edges.

With a baseline b_ij for each edge, starting at 1,

    g = μ(b) + Σ over the walk's steps i→j of N[:, i]·(l_ij − b_ij) / (pᵀN)_i.

After the walk, each step moves b_ij toward l_ij by max(0.1, 1/n_ij) of the way. V starts at 0.01,
and p is mixed with 0.3/√t of uniform play.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, Lanes, Words, zeros
from fastwalk.graphs.graph import read_only
from fastwalk.jit import across_lanes, jitable, record
from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.weights import Hedge, add_gains, set_chances

LEAST_EXPONENT = -100.0  # Below this a weight is as good as 0, and exp would slow down.

# b as it was before this walk, b with this walk's steps so far, and the number of all steps.
EDGE = record(baseline=np.float64, revised=np.float64, steps=np.float64)


class Edges(NamedTuple):
    hedge: Hedge
    # M, as a list of its entries above 0. Those of node i are first[i]:first[i + 1].
    first: Ints
    probability: Floats
    place: Ints  # [source, target]: in that list
    visits: Floats  # [node, playable node]: Nᵀ
    edges: NDArray[Any]  # [lane, place] of EDGE
    expected: Floats  # [playable node, lane]: μ(b)
    surprise: Floats  # [lane, source]: this walk's Σ (l − b)
    surprised: Ints  # [lane, source]: 1 if this walk took a step from it with l other than b
    surprises: Ints  # [lane]: how many such steps it took


@jitable
def learn_from_node(s: Edges, i: int, lane: int) -> None:
    """Add the walk's steps from node i to g, and take their baselines into μ(b)."""
    reached = shift = 0.0
    for v in range(len(s.expected)):
        reached += s.hedge.chance[v, lane] * s.visits[i, v]
    for place in range(s.first[i], s.first[i + 1]):
        edge = s.edges[lane, place]
        shift += s.probability[place] * (edge.revised - edge.baseline)
        edge.baseline = edge.revised
    correction = s.surprise[lane, i] / reached
    for v in range(len(s.expected)):
        s.hedge.gain[v, lane] += s.visits[i, v] * correction
        s.expected[v, lane] += s.visits[i, v] * shift
    s.surprise[lane, i], s.surprised[lane, i] = 0.0, 0


@dataclass(frozen=True)
class EdgeHedge(Policy[Edges]):
    """Exponential weights on values worked out from M and each edge's recent length."""

    name = "edge-hedge"
    knows = ("M",)
    warms_up = False
    cost = "K per visit"
    most_nodes = 1_000
    instead = "exp3"

    def start(self, problem: Problem, lanes: int) -> Edges:
        visits, matrix = problem.expected_visits, problem.transitions
        ends = np.cumsum(matrix > 0).reshape(matrix.shape)
        edges = zeros((lanes, int(ends[-1, -1])), EDGE)
        edges["baseline"] = edges["revised"] = 1
        return Edges(
            hedge=Hedge.fresh(problem.nodes, lanes, 0.01),
            first=read_only(np.append(0, ends[:, -1]).astype(np.uint32)),
            probability=read_only(matrix[matrix > 0]),
            place=read_only((ends - 1).astype(np.uint32)),
            visits=read_only(visits.T.copy()),
            edges=edges,
            expected=np.outer(visits.sum(axis=1), np.ones(lanes)),
            surprise=zeros((lanes, problem.all_nodes)),
            surprised=zeros((lanes, problem.all_nodes), np.uint8),
            surprises=zeros(lanes, np.int64),
        )

    @staticmethod
    @across_lanes
    def prepare(s: Edges, lanes: Lanes, t: int, rng: Words) -> None:
        set_chances(s.hedge, lanes, 0.3 / math.sqrt(t), LEAST_EXPONENT)

    @staticmethod
    def weight(s: Edges, v: int, lane: int) -> float:
        return float(s.hedge.chance[v, lane])

    @staticmethod
    def recall_draw(s: Edges, v: int, lane: int, weight: float, total: float) -> None:
        s.hedge.chance[v, lane] = weight

    @staticmethod
    def transition(s: Edges, source: int, target: int, lane: int, length: float) -> None:
        edge = s.edges[lane, s.place[source, target]]
        s.surprise[lane, source] += length - edge.baseline
        s.surprised[lane, source] |= length != edge.baseline
        s.surprises[lane] += length != edge.baseline
        edge.steps += 1.0
        edge.revised += (1.0 / edge.steps if edge.steps < 10 else 0.1) * (length - edge.revised)

    @staticmethod
    @across_lanes
    def finish(s: Edges, lanes: Lanes, t: int) -> None:
        for v in range(len(s.expected)):
            for lane in lanes:
                s.hedge.gain[v, lane] = s.expected[v, lane]
        for lane in lanes:
            # A step whose length was its baseline changes nothing.
            for i in range(len(s.visits) if s.surprises[lane] else 0):
                if s.surprised[lane, i]:
                    learn_from_node(s, i, lane)
            s.surprises[lane] = 0
        add_gains(s.hedge, lanes)
