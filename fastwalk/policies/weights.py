"""Two kinds of exponential weights.

`Exponential`, for `exp-weights` and `exp3`, has weights exp(−η·loss) with the paper's B and η.
Ẑ_v = B − loss_v, and the B that all nodes get doesn't change the draw. Losses are kept beside the
weights, so a weight that underflows to 0 can come back.

`Hedge`, for `ada-ix` and `edge-hedge`, has p = softmax(η Σ g), where each epoch gives an estimate g
of every node's gain. η = √(ln K / V), where V adds up Var_p(g).
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from fastwalk.arrays import Floats, zeros
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import read_only
from fastwalk.jit import jitable
from fastwalk.policies.arithmetic import exp
from fastwalk.policies.base import Policy, Problem
from fastwalk.policies.means import find_highest


class Weights(NamedTuple):
    loss: Floats  # [node, lane]: less the lane's lowest at its last rescaling
    weight: Floats
    by_lane: Floats  # [lane, node]: the weights again, to multiply with `reach`
    total: Floats  # [lane]: of the weights at the draw
    late: Floats  # [lane]: the played node's weight at the draw if feedback is late, or else 0
    reach: Floats  # [v, i]: the chance that a walk from i visits v
    bound: float
    eta: float


@jitable
def add_loss(s: Weights, v: int, lane: int, loss: float) -> None:
    s.loss[v, lane] += loss
    s.weight[v, lane] = weight = exp(-s.eta * s.loss[v, lane])
    if len(s.reach):
        s.by_lane[lane, v] = weight


@dataclass(frozen=True)
class Exponential(Policy[Weights]):
    warms_up = False

    delta: float = 0.01
    bound: float | Literal["proof", "printed"] = "proof"
    eta: float | None = None

    def check(self) -> None:
        self.require("delta", 0 < self.delta < 1, "between 0 and 1")
        self.require("bound", isinstance(self.bound, str) or 0 < self.bound < 1e100, "above 0")
        self.require("eta", self.eta is None or self.eta >= 0, "0 or more")

    def centrality(self, problem: Problem) -> Floats:
        return zeros(problem.nodes)

    def reach(self, problem: Problem) -> Floats:
        return read_only(np.empty((0, 0)))

    def resolve(self, problem: Problem) -> Self:
        nodes, epochs, rho, bound = problem.nodes, problem.epochs, problem.rho, self.bound
        if isinstance(bound, str):
            trials = math.log(nodes * epochs) * (1 if bound == "printed" else -1)
            bound = (math.log(1 - rho) + math.log(self.delta) + trials) / math.log(rho)
        if bound <= 0:
            raise FastwalkError(
                f"{self.name}: the printed bound is {bound:.3g} here. It is positive only for "
                f"delta below {1 / ((1 - rho) * nodes * epochs):.3g}."
            )
        alpha = self.centrality(problem)
        spread = 1 + 2 * float(np.sum((1 - alpha) / (1 + alpha)))
        eta = math.sqrt(math.log(nodes) / (epochs * spread)) / bound
        return replace(self, bound=bound, eta=eta if self.eta is None else self.eta)

    def start(self, problem: Problem, lanes: int) -> Weights:
        assert isinstance(self.bound, float) and self.eta is not None
        loss, weight = zeros((problem.nodes, lanes)), zeros((problem.nodes, lanes))
        reach = self.reach(problem)
        by_lane = zeros((lanes, reach.shape[1]))
        weight[:] = by_lane[:] = 1
        return Weights(
            loss, weight, by_lane, zeros(lanes), zeros(lanes), reach, self.bound, self.eta
        )

    @staticmethod
    def weight(s: Weights, v: int, lane: int) -> float:
        return float(s.weight[v, lane])

    @staticmethod
    def drawing(s: Weights, lane: int, total: float) -> None:
        s.total[lane] = total

    @staticmethod
    def rescale(s: Weights, lane: int) -> None:
        least = math.inf
        for v in range(len(s.loss)):
            least = min(least, s.loss[v, lane])
        for v in range(len(s.loss)):
            add_loss(s, v, lane, -least)


class Hedge(NamedTuple):
    chance: Floats  # [node, lane]: p
    gain: Floats  # g, this epoch's
    gains: Floats  # Σ g
    variance: Floats  # [lane]: V
    eta: Floats  # [lane], like the next two, which are room to work in
    top: Floats
    total: Floats

    @classmethod
    def fresh(cls, nodes: int, lanes: int, variance: float) -> "Hedge":
        by_node = [zeros((nodes, lanes)) for _ in range(3)]
        by_lane = [zeros(lanes) for _ in range(4)]
        by_lane[0][:] = variance
        return cls(*by_node, *by_lane)


@jitable
def set_chances(h: Hedge, lanes: range, uniform: float, least_exponent: float) -> None:
    """Set p, with a share of it `uniform`. No weight falls below exp(`least_exponent`)."""
    nodes, log, least = len(h.gains), math.log(len(h.gains)), math.exp(least_exponent)
    find_highest(h.gains, lanes, h.top)
    for lane in lanes:
        h.eta[lane], h.total[lane] = math.sqrt(log / h.variance[lane]), 0.0
    for v in range(nodes):
        # Soon one node leads and most are far behind, and neither kind needs a call of exp. Any
        # other keeps its exponent, which is negative, for the second loop.
        between = 0
        for lane in lanes:
            exponent = h.eta[lane] * (h.gains[v, lane] - h.top[lane])
            known = least if exponent <= least_exponent else 1.0
            needed = (exponent > least_exponent) & (exponent < 0.0)
            h.chance[v, lane] = exponent if needed else known
            between += needed
        if between:
            for lane in lanes:
                if h.chance[v, lane] < 0.0:
                    h.chance[v, lane] = math.exp(h.chance[v, lane])
        for lane in lanes:
            h.total[lane] += h.chance[v, lane]
    for lane in lanes:
        h.total[lane] = (1.0 - uniform) / h.total[lane]
    for v in range(nodes):
        for lane in lanes:
            h.chance[v, lane] = h.chance[v, lane] * h.total[lane] + uniform / nodes


@jitable
def add_gains(h: Hedge, lanes: range) -> None:
    """Add g to the sums, and clear it for the next epoch."""
    mean = h.total
    for lane in lanes:
        mean[lane] = 0.0
    for v in range(len(h.gain)):
        for lane in lanes:
            mean[lane] += h.chance[v, lane] * h.gain[v, lane]
    for v in range(len(h.gain)):
        for lane in lanes:
            h.variance[lane] += h.chance[v, lane] * (h.gain[v, lane] - mean[lane]) ** 2
        for lane in lanes:
            h.gains[v, lane] += h.gain[v, lane]
            h.gain[v, lane] = 0.0
