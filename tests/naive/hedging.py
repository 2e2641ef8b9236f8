"""The policies that draw from a softmax of estimated gains."""

from math import log, sqrt

import numpy as np

from tests.naive.chain import Player, first_visits


def softmax(x):
    weights = np.exp(x - x.max())
    return weights / weights.sum()


class Drawer(Player):
    """Draws from `chances` by inverting their distribution, and adds up each epoch's `gain`."""

    def start(self):
        self.gains, self.variance = np.zeros(self.nodes), 0.0

    def select(self, t):
        self.p = self.chances(t)
        return int(np.searchsorted(np.cumsum(self.p), self.stream.uniform(), side="right"))

    def learn(self, walk, t):
        g = self.gain(walk, t)
        self.gains += g
        self.variance += self.p @ (g - self.p @ g) ** 2


class ExpWeights(Drawer):
    delta, bound, eta, q = 0.01, None, None, "exact"

    def start(self):
        super().start()
        k, horizon, rho = self.nodes, self.epochs, self.chain.rho
        self.hits, centrality = self.reach()
        if self.bound is None:
            self.bound = log((1 - rho) * self.delta / (k * horizon)) / log(rho)
        if self.eta is None:
            s = sum((1 - alpha) / (1 + alpha) for alpha in centrality)
            self.eta = sqrt(log(k)) / (self.bound * sqrt(horizon) * sqrt(1 + 2 * s))

    def reach(self):
        hits = self.chain.hits
        if self.q == "printed":
            hits = self.chain.visits[: self.nodes, : self.nodes].copy()
            np.fill_diagonal(hits, 1)
        return hits, self.chain.centrality

    def chances(self, t):
        return softmax(self.eta * self.gains)

    def gain(self, walk, t):
        estimates = np.full(self.nodes, float(self.bound))
        for v, sample in self.samples(walk).items():
            estimates[v] -= (self.bound - sample) / (self.p @ self.hits[:, v])
        return estimates

    def samples(self, walk):
        return first_visits(walk, self.nodes)


class Exp3(ExpWeights):
    def reach(self):
        return np.eye(self.nodes), [0.0] * self.nodes

    def samples(self, walk):
        return {walk[0].source: sum(step.length for step in walk)}


class AdaIx(Drawer):
    def start(self):
        super().start()
        self.rewards, self.plays = 0.0, np.zeros(self.nodes)
        self.visited = np.zeros((self.nodes, self.nodes))

    def chances(self, t):
        return softmax(sqrt(log(self.nodes) / (1 + self.variance)) * self.gains)

    def gain(self, walk, t):
        hits = self.visited / (1 + self.plays[:, None])
        np.fill_diagonal(hits, 1)
        g, samples = np.zeros(self.nodes), first_visits(walk, self.nodes)
        for v, sample in samples.items():
            g[v] = (sample - (1 + self.rewards) / t) / (self.p @ hits[:, v] + 3 / sqrt(t))

        start = walk[0].source
        self.rewards += samples[start]
        self.plays[start] += 1
        self.visited[start, list(samples)] += 1
        return g


class EdgeHedge(Drawer):
    def start(self):
        super().start()
        self.baseline = np.ones_like(self.chain.transitions)
        self.counts = np.zeros_like(self.baseline)

    def chances(self, t):
        p = softmax(sqrt(log(self.nodes) / (0.01 + self.variance)) * self.gains)
        return (1 - 0.3 / sqrt(t)) * p + 0.3 / sqrt(t) / self.nodes

    def gain(self, walk, t):
        visits = self.chain.visits[: self.nodes]
        g = visits @ (self.chain.transitions * self.baseline).sum(axis=1)
        for i, j, length in walk:
            g += visits[:, i] * (length - self.baseline[i, j]) / (self.p @ visits[:, i])
        for i, j, length in walk:
            self.counts[i, j] += 1
            self.baseline[i, j] += max(0.1, 1 / self.counts[i, j]) * (length - self.baseline[i, j])
        return g


POLICIES = {"exp-weights": ExpWeights, "exp3": Exp3, "ada-ix": AdaIx, "edge-hedge": EdgeHedge}
