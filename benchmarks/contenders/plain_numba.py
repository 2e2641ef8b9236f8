"""The baseline: one seed after another, NumPy's generator, and a scan along each row.

Both loops spell out their walk, since a shared function for it slowed them down.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchmarks.contenders.rings import Floats, ring

UNSEEN = -1.0


def simulate(policy: str, epochs: int, seeds: int, seed: int) -> Floats:
    """Each seed's final regret."""
    r = ring(policy == "exp-weights", epochs)
    if policy == "exp-weights":
        return np.asarray(_weights(r.cumulative, r.gap, r.hit, r.bound, r.eta, epochs, seeds, seed))
    return np.asarray(_indices(r.cumulative, r.gap, r.rho, policy == "ucb", epochs, seeds, seed))


@njit  # type: ignore[untyped-decorator]
def _indices(
    cumulative: Floats, gap: Floats, rho: float, ucb: bool, epochs: int, seeds: int, seed: int
) -> Floats:
    np.random.seed(seed)
    nodes, regret = len(gap), np.zeros(seeds)
    for run in range(seeds):
        sums, counts, arrival = np.zeros(nodes), np.zeros(nodes), np.full(nodes, UNSEEN)
        for t in range(1, epochs + 1):
            start, top, width = t - 1, -np.inf, 0.0
            if t > nodes:
                if ucb:
                    width = 8 * np.log(t) * max(rho / (1 - rho), 5 * np.log(t)) / -np.log(rho)
                for v in range(nodes):
                    index = sums[v] / counts[v]
                    if ucb:
                        index += np.sqrt(width / counts[v])
                    if index > top:
                        start, top = v, index
            regret[run] += gap[start]
            steps, node = 0.0, start
            while node < nodes:
                if arrival[node] < 0:
                    arrival[node] = steps
                draw, ahead = np.random.random(), 0
                while draw >= cumulative[node, ahead]:
                    ahead += 1
                steps, node = steps + 1.0, ahead
            for v in range(nodes):
                if arrival[v] >= 0:
                    sums[v] += steps - arrival[v]
                    counts[v] += 1
                    arrival[v] = UNSEEN
    return regret


@njit  # type: ignore[untyped-decorator]
def _weights(
    cumulative: Floats,
    gap: Floats,
    hit: Floats,
    bound: float,
    eta: float,
    epochs: int,
    seeds: int,
    seed: int,
) -> Floats:
    np.random.seed(seed)
    nodes, regret = len(gap), np.zeros(seeds)
    for run in range(seeds):
        losses, weights, arrival = np.zeros(nodes), np.zeros(nodes), np.full(nodes, UNSEEN)
        for _ in range(epochs):
            noise = np.random.normal(0.5, 0.1)
            short, long = max(0.0, min(noise, 1.0)), max(0.0, min(noise + 0.5, 1.0))
            lowest, total = losses.min(), 0.0
            for v in range(nodes):
                weights[v] = np.exp(eta * (lowest - losses[v]))
                total += weights[v]
            start, draw = 0, total * np.random.random()
            while draw >= weights[start] and start + 1 < nodes:
                draw -= weights[start]
                start += 1
            regret[run] += gap[start] * (long - short)
            length, node = 0.0, start
            while node < nodes:
                if arrival[node] < 0:
                    arrival[node] = length
                draw, ahead = np.random.random(), 0
                while draw >= cumulative[node, ahead]:
                    ahead += 1
                length += 1.0 if ahead < nodes else short if node else long
                node = ahead
            for v in range(nodes):
                if arrival[v] >= 0:
                    reach = 0.0
                    for u in range(nodes):
                        reach += weights[u] * hit[v, u]
                    losses[v] += (bound - length + arrival[v]) * total / reach
                    arrival[v] = UNSEEN
    return regret


@njit  # type: ignore[untyped-decorator]
def one_walker(
    first: NDArray[np.integer], target: NDArray[np.integer], chance: Floats, walks: int, seed: int
) -> Floats:
    """The steps of walks on a sparse graph, one walk after another, each from a random node."""
    np.random.seed(seed)
    nodes, steps = len(first) - 1, np.zeros(walks)
    for walk in range(walks):
        node = int(np.random.random() * nodes)
        while node < nodes:
            edge, last = first[node], first[node + 1] - 1
            draw = np.random.random() - chance[edge]
            while draw >= 0 and edge < last:
                edge += 1
                draw -= chance[edge]
            node = target[edge]
            steps[walk] += 1
    return steps
