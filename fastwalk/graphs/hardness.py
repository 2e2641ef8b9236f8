"""How many walks it takes to tell the best node: about H·ln(1/δ), for an error rate of δ.

Let * be the best node, Δ_v the gap of v, N the expected visits, and σ_i² the variance over the next
edge from i of its length plus its target's value. If x_u walks start at each node u, they leave
node i about d_i = Σ_u x_u N_ui times, and the fitted chain's estimate of Δ_v has the variance
Σ_i (N_*i − N_vi)² σ_i² / d_i. H is the least Σ_u x_u that brings each such variance down to Δ_v²/2.

A learner that sees only rewards has the same problem, with N = I and σ the walks' own deviations.
Both rest on a normal approximation, so they are estimates, and not exact lower bounds.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats
from fastwalk.graphs import analysis
from fastwalk.graphs.edges import some_of
from fastwalk.graphs.graph import Graph, read_only

MOST_PLAYABLE = 500  # The work grows as the cube of this, and here takes a few seconds.
TOLERANCE = 1e-6
MOST_STEPS = 300


@dataclasses.dataclass(frozen=True, eq=False)
class Identification:
    """How hard the best node is to find. A test with error δ takes about H·ln(1/δ) walks."""

    walks: float
    """H for a learner that sees whole walks. Infinite for a tie, and NaN past the size limit."""
    rewards: float
    """H for a learner that sees only each walk's length."""
    shares: Floats | None
    """The split of starts that achieves `walks`, in the order of `playable`."""
    playable: Sequence[str]
    reason: str | None = None
    """Why there are no figures, if there are none."""


def identification(
    graph: Graph, playable: ArrayLike | None = None, epsilon: float = 0.0
) -> Identification:
    """Both values of H among the `playable` positions, or among all nodes.

    If any node within `epsilon` of the best will do, each gap counts as that much wider.
    """
    nodes = np.arange(graph.nodes) if playable is None else np.asarray(playable)
    labels = graph.labels if playable is None else [graph.labels[node] for node in nodes.tolist()]
    value = analysis.values(graph)[nodes]
    if len(tied := nodes[value.max() - value + epsilon == 0].tolist()) > 1:
        reason = f"{some_of(graph.labels, tied)} tie for best, so no number of walks picks one"
        return Identification(math.inf, math.inf, None, labels, reason)
    if len(nodes) > MOST_PLAYABLE or graph.nodes > analysis.DENSE_LIMIT:
        reason = (
            f"it is computed for up to {MOST_PLAYABLE:,} playable nodes, in a graph of up to "
            f"{analysis.DENSE_LIMIT:,}"
        )
        return Identification(math.nan, math.nan, None, labels, reason)
    visits, step_sd = analysis.expected_visits(graph)[nodes], analysis.step_variance(graph) ** 0.5
    try:
        walks, shares = _fewest_walks(value, visits, step_sd, epsilon)
        rewards, _ = _fewest_walks(value, np.eye(len(nodes)), analysis.sd(graph)[nodes], epsilon)
    except (ArithmeticError, np.linalg.LinAlgError):
        reason = "the search for the best split of starts didn't settle"
        return Identification(math.nan, math.nan, None, labels, reason)
    return Identification(walks, rewards, read_only(shares), labels)


def _fewest_walks(
    value: Floats, visits: Floats, sd: Floats, epsilon: float
) -> tuple[float, Floats]:
    """H, and the split of starts that achieves it. `visits` has a row for each playable node."""
    best = value.argmax()
    rivals = np.arange(len(value)) != best
    gap = value[best] - value[rivals, None] + epsilon
    need = 2 * ((visits[best] - visits[rivals]) * (sd / gap)) ** 2
    if not need.any():  # Nothing is left to chance.
        return 0.0, np.full(len(value), 1 / len(value))
    matters = need.any(axis=0)
    need, visits = need[need.any(axis=1)][:, matters], visits[:, matters]
    shares = _best_shares(need, visits)
    return float((need @ (1 / (shares @ visits))).max()), shares


def _best_shares(need: Floats, visits: Floats) -> Floats:
    """x / Σx for the least Σx such that each load f_v = Σ_i need_vi / (x·visits)_i is at most 1.

    ln f is convex in x, and this is the primal-dual interior-point method for ln f + slack = 0.
    Steps are taken relative to x, whose entries may differ by many decades. `price` is each rival's
    Lagrange multiplier. It bounds the least Σx from below, so the search ends with a proof.
    """
    x = np.full(len(visits), 1 / len(visits))
    need = need / (2 * (need @ (1 / (x @ visits))).max())
    slack = -np.log(need @ (1 / (x @ visits)))
    price, idle = 1 / len(need) / slack, x.copy()  # `idle` is x times the multiplier of x ≥ 0.
    stride = 0.0
    for _ in range(MOST_STEPS):
        seen = x @ visits
        load = need @ (1 / seen)
        portion, terms = _flush(x[:, None] * visits / seen), _flush(need / seen / load[:, None])
        pull = _flush(terms @ portion.T)  # [rival, start]: how fast ln f falls as ln x rises

        at_least = price.sum() ** 2 / (price / load).sum() / (price @ pull / x).max()
        if x.sum() * load.max() <= at_least * (1 + TOLERANCE):
            return np.asarray(x / x.sum())

        # Aim nearer the boundary only as fast as the last step could go.
        goal = (price @ slack + idle.sum()) / (len(slack) + len(x)) * max(0.1, (1 - stride) ** 2)
        excess = -np.log(load) - slack
        system = (pull.T * (price / slack - price)) @ pull + np.diag(idle)
        system += (portion * (2 * price @ terms)) @ portion.T
        step = np.linalg.solve(system, goal - x + (goal - price * excess) / slack @ pull)
        slack_step = (pull @ step + excess) / slack
        price_step, idle_step = goal / (price * slack) - 1 - slack_step, goal / idle - 1 - step

        steepest = -min(step.min(), slack_step.min(), price_step.min(), idle_step.min())
        stride = 1 / max(1, steepest / 0.9)
        x, slack = x * (1 + stride * step), slack * (1 + stride * slack_step)
        price = price * (1 + stride * price_step)
        idle = idle * (1 + stride * idle_step) * (1 + stride * step)
    raise ArithmeticError(f"no proof of the least number of walks came in {MOST_STEPS} steps")


def _flush(array: Floats) -> Floats:
    """Products of negligible entries would be subnormal, which makes arithmetic very slow."""
    array[array < 1e-100] = 0
    return array
