"""The test with a proof, from the walks themselves. Lengths are in units of `remaining`."""

from math import log

import numpy as np
from scipy.special import logsumexp, softmax

from fastwalk.policies.proof import CAPS, DOWN_STAKES, ENDS, LOG_WEIGHTS, UP_STAKES


def stretches(rule, node, other):
    """The lengths of those from `node`, and whether each ends at it, and whether at `other`."""
    found = []
    for walk in rule.walks:
        if rule.samples_of == "rewards":
            if walk[0].source == node:
                found.append((sum(step.length for step in walk), None))
            continue
        ends = {node, rule.chain.size, other if rule.samples_of == "pairs" else node}
        for first in (place for place, step in enumerate(walk) if step.source == node):
            last = next(place for place in range(first, len(walk)) if walk[place].target in ends)
            found.append((sum(step.length for step in walk[first : last + 1]), walk[last].target))
    lengths, ends = map(np.array, zip(*found, strict=True))
    return lengths / rule.remaining, ends == node, ends == other


def log_wealths(ahead, behind, m, epsilon, binned):
    """[up or down, bet], if the leader's value is m."""

    def samples(lengths):
        """Pairs of the lengths to count, and their weights."""
        if not binned:
            return [(lengths, 1)]
        end = np.searchsorted(ENDS, lengths).clip(1, len(ENDS) - 1)
        share = ((lengths - ENDS[end - 1]) / (ENDS[end] - ENDS[end - 1])).clip(max=1)
        return [(ENDS[end - 1], 1 - share), (ENDS[end], share)]

    wealth = np.zeros((2, len(CAPS)))
    lengths, returned, crossed = ahead
    allowed = UP_STAKES * m < 1
    for length, weight in samples(lengths):
        x = length + returned * m + crossed * (m + epsilon)
        wealth[0, allowed] += (weight * np.log1p(UP_STAKES[allowed, None] * (x - m))).sum(axis=1)
    wealth[0, ~allowed] = -1e30
    lengths, returned, crossed = behind
    for length, weight in samples(lengths):
        x = length + returned * (m + epsilon) + crossed * m
        y = np.where(lengths > CAPS[:, None], CAPS[:, None] + 1, x)
        wealth[1] += (weight * np.log1p(DOWN_STAKES[:, None] * (m + epsilon - y))).sum(axis=1)
    return wealth


def threshold(rule):
    rivals = rule.nodes - 1
    return log(4 * rivals / rule.delta**2 if rule.samples_of == "nodes" else rivals / rule.delta)


def exact_margin(rule, leader, rival):
    """The least log product over the threshold, on a fine grid of m with no bins and no chords."""
    ahead, behind = stretches(rule, leader, rival), stretches(rule, rival, leader)
    epsilon = rule.epsilon / rule.remaining
    products = [
        logsumexp(log_wealths(ahead, behind, m, epsilon, False) + LOG_WEIGHTS, axis=1).sum()
        for m in np.linspace(0, 1 - epsilon, 150)
    ]
    return min(products) - threshold(rule)


def challenge(rule, leader, rival, values):
    """The progress against a rival, and the up bets' share of the gains."""
    ahead, behind = stretches(rule, leader, rival), stretches(rule, rival, leader)
    epsilon = rule.epsilon / rule.remaining
    knots = (values[[rival, leader]] / rule.remaining - [epsilon, 0]).clip(0, 1 - epsilon)
    for span in knots, (0, knots[0]), (knots[1], 1 - epsilon):
        low, high = (log_wealths(ahead, behind, m, epsilon, True) for m in span)
        left, right = 0, 1
        while True:
            along = (left + right) / 2
            wealth = (1 - along) * low + along * high
            slope = (softmax(wealth + LOG_WEIGHTS, axis=1) * (high - low)).sum()
            if (slack := abs(slope) * (right - along)) < 0.01:
                break
            left, right = (along, right) if slope < 0 else (left, along)
        short = threshold(rule) - logsumexp(wealth + LOG_WEIGHTS, axis=1).sum() + slack
        if short > 0:
            gains = wealth.max(axis=1).clip(0) + 0.2
            return gains.sum() / (gains.sum() + short), gains[0] / gains.sum()
    return 1, 0.5
