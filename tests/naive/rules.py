"""The rules that stop and name the best node, from every sample that they have seen."""

from math import log, sqrt

import numpy as np

from tests.naive.chain import Player
from tests.naive.proof import challenge, exact_margin


class EvenSplit(Player):
    delta, test, samples_of = 0.05, "proved", "rewards"
    epsilon, longest, remaining = 0.0, 1.0, None  # in the units of the walks that it is shown

    def start(self):
        self.walks, self.plays, self.plan = [], [], []
        self.next_look, self.leader, self.done = self.nodes, None, False
        self.beaten_by, self.need = {}, None

    def select(self, t):
        self.plays.append(self.leader if self.done else self.pick(t))
        return self.plays[-1]

    def pick(self, t):
        return (t - 1) % self.nodes

    def learn(self, walk, t):
        self.walks.append(walk)
        started = {walk[0].source for walk in self.walks}
        if not self.done and len(self.walks) >= self.next_look and len(started) == self.nodes:
            self.look()

    def recommend(self):
        return self.leader if self.done else int(np.argmax(self.estimate()[1][: self.nodes]))

    def estimate(self):
        """N, μ, and each node's samples of μ."""
        samples = [
            [sum(step.length for step in walk) for walk in self.walks if walk[0].source == v]
            for v in range(self.nodes)
        ]
        return np.eye(self.nodes), np.array([np.mean(own or 0) for own in samples]), samples

    def look(self):
        self.visits, mu, samples = self.estimate()
        values, t = mu[: self.nodes], len(self.walks)
        self.leader = int(np.argmax(values))
        rivals = [v for v in range(self.nodes) if v != self.leader]
        close = 1 + sum(values.max() - values[v] < self.epsilon for v in rivals)
        beta = log(close**2 * (1 + log(t / self.nodes)) / self.delta)
        n = np.array([max(len(own), 1) for own in samples])
        second, third = (
            np.array([sum((x - mu[i]) ** power for x in own) for i, own in enumerate(samples)]) / n
            for power in (2, 3)
        )
        self.z, self.load = {}, {}
        for v in rivals:
            c = self.visits[v] - self.visits[self.leader]
            reach = np.where(c > 0, self.longest + mu.max() - mu, mu)
            self.load[v] = c**2 * (second + beta / 2 * reach**2 / n)
            variance, skew = (self.load[v] / n).sum(), (c**3 * third / n**2).sum()
            gap = values.max() - values[v] + self.epsilon
            self.z[v] = gap**2 / (2 * variance + 4 / 3 * gap * max(skew, 0) / variance)
        least = min(self.z.values(), default=np.inf)
        self.done = least > beta
        growth, self.need = 0.1 * (1 - least / beta) ** 2, None
        if self.done and self.test == "proved":
            growth = 0.3 * (1 - self.prove(values, rivals))
            self.done = growth == 0
        if not self.done:
            self.next_look = t + max(int((0.01 + growth) * t), 1)
        self.samples, self.looked_at, self.plan = n, t, []

    def prove(self, values, rivals):
        """The least progress against any rival."""
        leader, least, self.need = self.leader, 1, {}
        starts = [walk[0].source for walk in self.walks]
        for v in rivals:
            if self.beaten_by.get(v) == leader:
                continue
            progress, share = challenge(self, leader, v, values)
            if progress == 1:
                assert exact_margin(self, leader, v) >= 0  # The shortcuts only lower the wealth.
                self.beaten_by[v] = leader
            else:
                shares = [share * starts.count(leader), (1 - share) * starts.count(v)]
                self.need[v], least = np.array(shares) / progress, min(least, progress)
        return least


class TrackReward(EvenSplit):
    def pick(self, t):
        if self.leader is None:
            return (t - 1) % self.nodes
        if not self.plan:
            # Walks arrive in order, so those played since the last look had not been seen at it.
            n = self.samples + sum(self.visits[u] for u in self.plays[self.looked_at :])
            u = int(np.argmin(n[: self.nodes]))
            if n[u] >= sqrt(t) - self.nodes / 2:
                u = self.for_the_proof() if self.need else self.most_telling(n)
            self.plan = [u] * (1 + self.plays.count(u) // 16)
        return self.plan.pop()

    def most_telling(self, n):
        def foreseen(v):
            return self.z[v] * (self.load[v] / self.samples).sum() / (self.load[v] / n).sum()

        rival = min(self.z, key=foreseen)
        return int(np.argmax(self.visits[: self.nodes] @ (self.load[rival] / n**2)))

    def for_the_proof(self):
        plays = {v: np.array([self.plays.count(u) for u in (self.leader, v)]) for v in self.need}
        gains = [need / plays[v] ** 2 for v, need in self.need.items()]
        if sum(leader / rival for leader, rival in gains) > 1:
            return self.leader
        return max(self.need, key=lambda v: (self.need[v] / plays[v]).sum())


class TrackModel(TrackReward):
    samples_of = "pairs"

    def estimate(self):
        size = self.chain.size
        rows = [[s for walk in self.walks for s in walk if s.source == i] for i in range(size)]
        matrix, mean_step = np.zeros((size, size + 1)), np.zeros(size)
        for i, steps in enumerate(rows):
            for step in steps:
                matrix[i, step.target] += 1 / len(steps)
                mean_step[i] += step.length / len(steps)
        visits = np.linalg.inv(np.eye(size) - matrix[:, :-1])
        mu = np.append(visits @ mean_step, 0)
        return visits, mu[:-1], [[s.length + mu[s.target] for s in steps] for steps in rows]


RULES = {"track-model": TrackModel, "track-reward": TrackReward, "even-split": EvenSplit}
