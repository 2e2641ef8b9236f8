"""The policies that learn the chain."""

from math import log

import numpy as np

from tests.naive.chain import Maximiser


class Modeller(Maximiser):
    def start(self):
        self.size = self.chain.size
        self.steps = [[] for _ in range(self.size)]  # by source
        self.fitted, self.played = None, None

    def learn(self, walk, t):
        self.played = walk[0].source
        for step in walk:
            self.steps[step.source].append(step)

    def indices(self, t):
        v = self.played
        if self.fitted is None or len(self.steps[v]) >= 1.1 * self.fitted[v]:
            self.fitted = [len(steps) for steps in self.steps]
            self.refit()
        return self.from_fit(t)[: self.nodes]

    def solve(self, rows):
        """N and μ (0 at the exit), from each node's list of (weight, target, length)."""
        matrix, step = np.zeros((self.size, self.size + 1)), np.zeros(self.size)
        for i, row in enumerate(rows):
            total = sum(weight for weight, _, _ in row)
            for weight, j, length in row:
                matrix[i, j] += weight / total
                step[i] += weight / total * length
        visits = np.linalg.inv(np.eye(self.size) - matrix[:, :-1])
        return visits, np.append(visits @ step, 0)

    def estimate(self):
        return self.solve([[(1, j, length) for _, j, length in steps] for steps in self.steps])


class ModelUcb(Modeller):
    def refit(self):
        visits, mu = self.estimate()
        s = [
            ((2 * mu.max()) ** 2 + sum((length + mu[j] - mu[i]) ** 2 for i, j, length in steps))
            / max(len(steps), 1) ** 2
            for steps in self.steps
        ]
        self.values, self.variances = mu[:-1], visits**2 @ s

    def from_fit(self, t):
        return self.values + np.sqrt(log(t) * self.variances) / 2


class ModelThompson(Modeller):
    def refit(self):
        top, rows = self.estimate()[1].max(), []
        for steps in self.steps:
            rows.append([(self.stream.exponential(), self.size, 1.5 * top)])
            for j in sorted({step.target for step in steps}):
                lengths = [step.length for step in steps if step.target == j]
                rows[-1].append((self.stream.gamma(len(lengths)), j, np.mean(lengths)))
        self.values = self.solve(rows)[1]

    def from_fit(self, t):
        return self.values


POLICIES = {"model-ucb": ModelUcb, "model-thompson": ModelThompson}
