"""Walks, and a graph as dense matrices."""

from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    source: int
    target: int
    length: float


def first_visits(walk, playable):
    """Z_v for each playable node of the walk: the length from its first visit to the exit."""
    samples = {}
    for place, step in enumerate(walk):
        if step.source < playable and step.source not in samples:
            samples[step.source] = sum(later.length for later in walk[place:])
    return samples


class Chain:
    """A graph with its K playable nodes numbered first, and the exit as `size`."""

    def __init__(self, graph, playable=None):
        first = [v for v, label in enumerate(graph.labels) if playable is None or label in playable]
        self.order = first + [v for v in range(graph.nodes) if v not in first]
        self.playable, self.size = len(first), graph.nodes
        self.labels = [graph.labels[v] for v in self.order]
        number = {v: place for place, v in enumerate([*self.order, graph.nodes])}
        columns = graph.source.tolist(), graph.target.tolist(), graph.length.tolist()
        self.edges = [Step(number[i], number[j], x) for i, j, x in zip(*columns, strict=True)]
        self.probability = graph.probability.tolist()
        self.transitions = np.zeros((self.size, self.size + 1))
        for edge, chance in zip(self.edges, self.probability, strict=True):
            self.transitions[edge.source, edge.target] += chance
        self.visits = np.linalg.inv(np.eye(self.size) - self.transitions[:, :-1])

    @property
    def lengths(self):
        return [edge.length for edge in self.edges]

    def values(self, lengths=None):
        """μ = N·r of the playable nodes, with these lengths for the edges."""
        step = np.zeros(self.size)
        lengths = self.lengths if lengths is None else lengths
        for edge, chance, length in zip(self.edges, self.probability, lengths, strict=True):
            step[edge.source] += chance * length
        return (self.visits @ step)[: self.playable]

    @property
    def hits(self):
        """q_ij = N_ij / N_jj, among the playable nodes."""
        return (self.visits / self.visits.diagonal())[: self.playable, : self.playable]

    @property
    def centrality(self):
        q, nodes = self.hits, range(self.playable)
        return [min((q[u, v] for u in nodes if u != v), default=1.0) for v in nodes]

    @property
    def rho(self):
        rho = self.transitions[:, :-1].sum(axis=1).max()
        if rho == 0:
            return 0.5
        return 1 - 1 / self.visits.sum(axis=1).max() if rho > 1 - 1e-5 else rho


class Player:
    """The base of the policies. `stream` gives the draws of one seed's policy stream."""

    def __init__(self, chain, epochs, stream, **parameters):
        self.chain, self.nodes, self.epochs, self.stream = chain, chain.playable, epochs, stream
        for key, value in parameters.items():
            assert hasattr(self, key), key
            setattr(self, key, value)
        self.start()

    def start(self):
        pass

    def learn(self, walk, t):
        pass


class Maximiser(Player):
    """Plays each node once, and then the first of those with the highest index."""

    def select(self, t):
        if t <= self.nodes:
            return t - 1
        indices = list(self.indices(t))
        return indices.index(max(indices))
