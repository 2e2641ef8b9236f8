"""The policy that learns only the edges that it sees."""

from math import e, log, sqrt

from tests.naive.chain import Player


class SparseModel(Player):
    scale, edges = 1.0, None

    def start(self):
        self.value, self.steps = {}, {}  # of the nodes, in the order in which they were met
        self.heard = {}  # for each edge that is kept, its target's value when last looked at
        self.known = {}  # for each node, its steps at its last update
        self.surprises = []  # of each step: its source, and the square
        self.m, self.n0, self.variance, self.t = 0.0, 2.0, 0.0, 0
        self.fitted = 0  # the steps at the last refit

    def meet(self, v):
        if v != self.chain.size and v not in self.value:
            self.value[v], self.steps[v] = self.m, []

    def learn(self, walk, t):
        for i, j, length in walk:
            self.meet(i)
            self.meet(j)
            ahead = self.value.get(j, 0.0)
            self.surprises.append((i, (length + ahead - self.value[i]) ** 2))
            room = self.edges is None or len(self.heard) < self.edges
            if j not in (i, self.chain.size) and (room or (i, j) in self.heard):
                self.heard[i, j] = ahead
            self.steps[i].append((j, length, ahead))
            if len(f"{len(self.steps[i]):b}".rstrip("0")) <= 7:
                self.back_up(i)

    def back_up(self, i):
        self.known[i] = len(self.steps[i])
        onward = [self.heard.get((i, j), then) for j, _, then in self.steps[i] if j != i]
        lengths = sum(length for _, length, _ in self.steps[i])
        if onward:
            self.value[i] = (self.n0 * self.m + lengths + sum(onward)) / (len(onward) + self.n0)
        else:
            self.value[i] = self.m + lengths / max(self.n0, 1)

    def refit(self, t):
        variance = sum(square for _, square in self.surprises) / len(self.surprises)
        self.variance = max(variance, 1e-100)
        share = {i: len(steps) / (len(steps) + self.n0) for i, steps in self.steps.items()}
        squares = sum((value - self.m) ** 2 for value in self.value.values())
        self.n0 = self.variance * (sum(share.values()) + 4) / (squares + 2 * self.variance)
        self.m = sum(share[i] * self.value[i] for i in share) / sum(share.values())
        self.heard = {(i, j): self.value[j] for i, j in self.heard}
        for i in self.value:
            self.back_up(i)
        self.t, self.fitted = t, len(self.surprises)

    def index(self, v):
        steps = self.steps.get(v, [])[: self.known.get(v, 0)]
        own = sum([square for i, square in self.surprises if i == v][: len(steps)])
        sigma, n = sqrt((5 * self.variance + own) / (5 + len(steps))), len(steps) + self.n0
        stay = sum(j == v for j, _, _ in steps) / n
        width = 1.3 * self.scale * sqrt(log(e + self.t / (sqrt(self.nodes) * n)) / n)
        return self.value.get(v, self.m) + width * sigma / (1 - stay)

    def select(self, t):
        if len(self.surprises) >= max(1.1 * self.fitted, 1):
            self.refit(t)
        unmet = [v for v in range(self.nodes) if v not in self.value]
        v = max(unmet[:1] + [v for v in self.value if v < self.nodes], key=self.index)
        self.meet(v)
        return v


POLICIES = {"sparse-model": SparseModel}
