"""A Python loop over epochs, with NumPy for whatever runs over the nodes."""

import math

import numpy as np

from benchmarks.contenders.rings import NODES, Floats, Ring, ring


def simulate(policy: str, epochs: int, seeds: int, seed: int) -> Floats:
    """Each seed's final regret."""
    r, rng = ring(policy == "exp-weights", epochs), np.random.default_rng(seed)
    if policy == "exp-weights":
        return np.array([_weights(r, epochs, rng) for _ in range(seeds)])
    return np.array([_indices(r, policy == "ucb", epochs, rng) for _ in range(seeds)])


def walk(r: Ring, node: int, rng: np.random.Generator) -> list[int]:
    path = []
    while node < NODES:
        path.append(node)
        node = int(r.cumulative[node].searchsorted(rng.random(), "right"))
    return path


def _indices(r: Ring, ucb: bool, epochs: int, rng: np.random.Generator) -> float:
    sums, counts, regret = np.zeros(NODES), np.zeros(NODES), 0.0
    for t in range(1, epochs + 1):
        start = t - 1
        if t > NODES:
            index = sums / counts
            if ucb:
                xi = max(r.rho / (1 - r.rho), 5 * math.log(t)) / -math.log(r.rho)
                index += np.sqrt(8 * xi * math.log(t) / counts)
            start = int(index.argmax())
        regret += r.gap[start]
        path = walk(r, start, rng)
        for v in set(path):
            sums[v] += len(path) - path.index(v)
            counts[v] += 1
    return regret


def _weights(r: Ring, epochs: int, rng: np.random.Generator) -> float:
    losses, regret = np.zeros(NODES), 0.0
    for _ in range(epochs):
        noise = rng.normal(0.5, 0.1)
        short, long = max(0.0, min(noise, 1.0)), max(0.0, min(noise + 0.5, 1.0))
        weights = np.exp(r.eta * (losses.min() - losses))
        totals = weights.cumsum()
        start = int(totals.searchsorted(rng.random() * totals[-1], "right"))
        regret += r.gap[start] * (long - short)
        path = walk(r, start, rng)
        length = len(path) - 1 + (short if path[-1] else long)
        for v in set(path):
            losses[v] += (r.bound - length + path.index(v)) * totals[-1] / (r.hit[v] @ weights)
    return regret
