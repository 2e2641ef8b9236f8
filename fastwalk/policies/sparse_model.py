"""A learnt chain for graphs too large to warm up. It keeps only the edges that it has seen.

A node that has been left n times is taken to have been left n₀ times more, for a walk of length m:

    V_i = (n₀·m + Σ over its steps of (l + V_j)) / (n + n₀).

A step's surprise is l + V_j − V_i. With σ² the mean squared surprise of all steps, a node's own
is σ_i² = (5σ² + the sum of its squared surprises) / (5 + n). It plays the highest

    V_i + 1.3·scale·σ_i·√(ln(e + t / (√K·(n + n₀))) / (n + n₀)) / (1 − p_i),

where p_i is the share of the n + n₀ steps that return to i at once. Nodes that it hasn't met have
n = 0, and are tried in turn while that index is the highest.

A step updates only the node that it leaves, and past n = 128 only when n has grown by about 1%.
Whenever the steps seen have grown by 10%, a refit updates t, the prior and every node that was met.
The prior is empirical Bayes: m is the mean of the values and σ²/n₀ their variance, each node
counting for its share n/(n + n₀) of real steps.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastwalk.arrays import Floats, Ints, Words, i64, u32, u64
from fastwalk.jit import either, jitable
from fastwalk.policies.base import Problem, Scaled

GROWTH = 1.1
WIDTH = 1.3
POOLED_STEPS = 5.0  # the weight of σ² in a node's own variance
FIRST_PRIOR, FIRST_NODES = 2.0, 4.0  # n₀ starts at 2, as if four nodes had shown that.
LEAST_VARIANCE = 1e-100  # keeps n₀ positive when no step is a surprise
MOST_EDGES = 1_000_000_000


class Nodes(NamedTuple):
    """Nodes get slots in the order in which they are met, and slot 0 is the exit.

    Arrays are [lane, slot] and fill from the front, so the rest of their memory is never touched.
    """

    met: Ints  # [lane]: the last slot in use
    slot: Ints  # [lane, node]: 0 until the node is met
    node: Ints
    steps: Floats  # n
    loops: Floats  # the steps that returned at once
    settled: Floats  # Σ l, and the V_j of steps along edges for which there was no room
    onward: Floats  # Σ steps·heard over its edges
    surprises: Floats  # the sum of their squares
    value: Floats
    score: Floats
    winner: Ints  # [lane, 2·slots]: a tournament of scores, as a heap whose second half is leaves


class SeenEdges(NamedTuple):
    """The edges seen, but for loops and exits, as [lane, edge]. They are numbered from 1."""

    used: Ints  # [lane]
    links: Ints  # [lane, slots + 2·edges]: each node's first edge, then two below each edge
    source: Ints
    target: Ints
    steps: Floats
    heard: Floats  # the target's value at the last step along the edge, or the last refit


class Prior(NamedTuple):
    """Each array has an entry for each lane."""

    mean: Floats  # m
    weight: Floats  # n₀
    variance: Floats  # σ²
    steps: Floats  # all that were seen
    surprises: Floats  # the sum of their squares
    due: Floats  # the steps at which to refit
    time: Floats  # t/√K at the last refit


class Sparse(NamedTuple):
    nodes: Nodes
    edges: SeenEdges
    prior: Prior
    untried: Ints  # [lane]: all playable nodes below this one have been met
    playable: int
    width: float


@jitable
def optimism(s: Sparse, lane: int, steps: float, loops: float, surprises: float) -> float:
    """What the index adds to a node's value."""
    prior = s.prior
    variance = (POOLED_STEPS * prior.variance[lane] + surprises) / (POOLED_STEPS + steps)
    weight = steps + prior.weight[lane]
    spread = math.sqrt(variance * weight * math.log(math.e + prior.time[lane] / weight))
    return float(s.width * spread / (steps - loops + prior.weight[lane]))


@jitable
def is_due(steps: int) -> bool:
    """Whether a node is updated now: at every step up to 128, every second up to 256, and so on."""
    power = steps & -steps  # the highest power of two that divides it
    return steps < 128 * power


@jitable
def update(s: Sparse, lane: int, i: int) -> None:
    """Work out the value in slot i from its sums."""
    nodes, mean = s.nodes, s.prior.mean[lane]
    steps, loops = nodes.steps[lane, i], nodes.loops[lane, i]
    excess = nodes.settled[lane, i] + nodes.onward[lane, i] - (steps - loops) * mean
    # This solves for the node's loops. The floor matters only while a first walk is still looping.
    nodes.value[lane, i] = mean + excess / max(steps - loops + s.prior.weight[lane], 1.0)


@jitable
def rank(s: Sparse, lane: int, i: int) -> None:
    """Work out the score in slot i, and move it to its place in the tournament."""
    nodes, score, winner = s.nodes, s.nodes.score[lane], s.nodes.winner[lane]
    if nodes.node[lane, i] >= s.playable:
        return
    bonus = optimism(s, lane, nodes.steps[lane, i], nodes.loops[lane, i], nodes.surprises[lane, i])
    score[i] = top = nodes.value[lane, i] + bonus
    at, best = u64(len(score) + i), u32(i)
    while at > 1 and (best == i or best != winner[at]):
        winner[at], rival = best, winner[at ^ u64(1)]
        loses = (score[rival] > top) | ((score[rival] == top) & (rival < best))
        at, best, top = at >> u64(1), either(loses, rival, best), max(top, score[rival])
    winner[at] = best


@jitable
def meet(s: Sparse, lane: int, v: int) -> int:
    """The slot of a node, or of the exit. A new node starts with the prior's value."""
    nodes = s.nodes
    if v == nodes.slot.shape[1]:
        return 0
    if not nodes.slot[lane, v]:
        nodes.met[lane] += 1
        i = i64(nodes.met[lane])
        nodes.slot[lane, v], nodes.node[lane, i] = i, v
        update(s, lane, i)
        rank(s, lane, i)
    return i64(nodes.slot[lane, v])


@jitable
def find_edge(s: Sparse, lane: int, i: int, j: int) -> int:
    """The edge between two slots, which is added if it is new. 0 if there is no room for it.

    A node's edges form a tree in which the bits of the target show the way, so that even a hub's
    is found in log K moves.
    """
    edges, place, bits = s.edges, i, j
    while edges.links[lane, place]:
        edge = i64(edges.links[lane, place])
        if edges.target[lane, edge] == j:
            return edge
        place, bits = s.nodes.value.shape[1] + 2 * edge + (bits & 1), bits >> 1
    edge = i64(edges.used[lane]) + 1
    if edge == edges.target.shape[1]:
        return 0
    edges.used[lane] = edges.links[lane, place] = edge
    edges.source[lane, edge], edges.target[lane, edge] = i, j
    return edge


@jitable
def fit_prior(s: Sparse, lane: int, t: int) -> None:
    nodes, prior = s.nodes, s.prior
    shares = total = squares = 0.0
    for i in range(1, i64(nodes.met[lane]) + 1):
        share = nodes.steps[lane, i] / (nodes.steps[lane, i] + prior.weight[lane])
        shares += share
        total += share * nodes.value[lane, i]
        squares += (nodes.value[lane, i] - prior.mean[lane]) ** 2
    variance = max(prior.surprises[lane] / prior.steps[lane], LEAST_VARIANCE)
    spread = (squares + FIRST_NODES * variance / FIRST_PRIOR) / (shares + FIRST_NODES)
    prior.mean[lane], prior.weight[lane] = total / shares, variance / spread
    prior.variance[lane], prior.time[lane] = variance, t / math.sqrt(s.playable)
    prior.due[lane] = GROWTH * prior.steps[lane]


@jitable
def update_all(s: Sparse, lane: int) -> None:
    """Every edge hears its target's value, and then every node is updated."""
    nodes, edges = s.nodes, s.edges
    for i in range(1, i64(nodes.met[lane]) + 1):
        nodes.onward[lane, i] = 0.0
    for edge in range(1, i64(edges.used[lane]) + 1):
        edges.heard[lane, edge] = ahead = nodes.value[lane, edges.target[lane, edge]]
        nodes.onward[lane, edges.source[lane, edge]] += edges.steps[lane, edge] * ahead
    for i in range(1, i64(nodes.met[lane]) + 1):
        update(s, lane, i)
        rank(s, lane, i)


def usual_room(nodes: int) -> int:
    """The room for edges that it starts with, unless it is known to need more."""
    return max(10 * nodes, 100_000)


def spare_room(s: Sparse) -> float:
    """How many more edges one lane can keep. This is infinite if there is room for all pairs."""
    room, nodes = s.edges.target.shape[1] - 1, s.nodes.slot.shape[1]
    return math.inf if room >= nodes * (nodes - 1) else int(room - s.edges.used.item(0))


def with_room(s: Sparse, room: int) -> Sparse:
    """The same state with room for so many edges, which is no fewer than before."""
    more = room + 1 - s.edges.target.shape[1]

    def longer(name: str, columns: int) -> Any:
        return np.pad(getattr(s.edges, name), ((0, 0), (0, columns)))

    columns = {name: longer(name, more) for name in ("source", "target", "steps", "heard")}
    return s._replace(edges=s.edges._replace(links=longer("links", 2 * more), **columns))


@dataclass(frozen=True)
class SparseModel(Scaled[Sparse]):
    """Learns the edges that it sees, with no warm-up: for graphs of up to millions of nodes.

    By default it has room for every edge. With a limit of `edges`, a step along any other counts
    with the value that its target had at the time.
    """

    name = "sparse-model"
    warms_up = False
    cost = "log K per step"
    _numerics = 2

    edges: int | None = None

    def check(self) -> None:
        super().check()
        self.require("edges", 0 <= (self.edges or 0) <= MOST_EDGES, f"from 0 to {MOST_EDGES:,}")

    def resolve(self, problem: Problem) -> Self:
        size, wanted = problem.all_nodes, self.edges
        if wanted is None:
            wanted = max(usual_room(size), problem._links)
        return replace(self, edges=min(wanted, size * (size - 1)))

    def _doubts(self, problem: Problem) -> list[str]:
        if self.edges is None or self.edges >= problem._links:
            return []
        return [
            f"{self.describe()} learns less once its room is full, and there are "
            f"{problem._links:,} edges here. Leave out `edges`, and it has room for all."
        ]

    def start(self, problem: Problem, lanes: int) -> Sparse:
        assert self.edges is not None
        slots, room = problem.all_nodes + 1, self.edges + 1

        def whole(*columns: int) -> Ints:
            return np.zeros((lanes, *columns), np.uint32)

        def real(*columns: int) -> Floats:
            return np.zeros((lanes, *columns))

        nodes = Nodes(
            met=whole(),
            slot=whole(problem.all_nodes),
            node=whole(slots),
            steps=real(slots),
            loops=real(slots),
            settled=real(slots),
            onward=real(slots),
            surprises=real(slots),
            value=real(slots),
            score=real(slots),
            winner=whole(2 * slots),
        )
        nodes.score[:, 0] = -math.inf  # The exit fills the tournament's empty places.
        edges = SeenEdges(
            used=whole(),
            links=whole(slots + 2 * room),
            source=whole(room),
            target=whole(room),
            steps=real(room),
            heard=real(room),
        )
        prior = Prior(
            mean=real(),
            weight=np.full(lanes, FIRST_PRIOR),
            variance=real(),
            steps=real(),
            surprises=real(),
            due=np.ones(lanes),
            time=real(),
        )
        return Sparse(nodes, edges, prior, whole(), problem.nodes, WIDTH * self.scale)

    @staticmethod
    def prepare(s: Sparse, lane: int, t: int, rng: Words) -> None:
        if s.prior.steps[lane] >= s.prior.due[lane]:
            fit_prior(s, lane, t)
            update_all(s, lane)

    @staticmethod
    def choose(s: Sparse, lane: int, t: int, rng: Words) -> int:
        v, best = i64(s.untried[lane]), s.nodes.winner[lane, 1]
        while v < s.playable and s.nodes.slot[lane, v]:
            v += 1
        s.untried[lane] = v
        top = s.nodes.score[lane, best]
        if v == s.playable or s.prior.mean[lane] + optimism(s, lane, 0.0, 0.0, 0.0) < top:
            return i64(s.nodes.node[lane, best])
        meet(s, lane, v)  # If its walk is late, the next play then tries another node.
        return v

    @staticmethod
    def transition(s: Sparse, source: int, target: int, lane: int, length: float) -> None:
        nodes, edges = s.nodes, s.edges
        i = meet(s, lane, source)
        j = meet(s, lane, target)
        ahead = nodes.value[lane, j]
        square = (length + ahead - nodes.value[lane, i]) ** 2
        s.prior.surprises[lane] += square
        s.prior.steps[lane] += 1.0
        nodes.surprises[lane, i] += square
        nodes.steps[lane, i] += 1.0
        nodes.settled[lane, i] += length
        if j == i:
            nodes.loops[lane, i] += 1.0
        elif j:
            edge = find_edge(s, lane, i, j)
            if edge:
                news = ahead - edges.heard[lane, edge]
                nodes.onward[lane, i] += ahead + edges.steps[lane, edge] * news
                edges.steps[lane, edge] += 1.0
                edges.heard[lane, edge] = ahead
            else:
                nodes.settled[lane, i] += ahead
        if is_due(i64(nodes.steps[lane, i])):
            update(s, lane, i)
            rank(s, lane, i)
