"""Each adversary as a function that gives the length of every edge in epoch t.

They take the chain, the horizon, t, the plays before t, and one seed's adversary stream.
"""

from math import pi, sin, sqrt


def clip(x):
    return min(max(x, 0.0), 1.0)


def position(chain, label, default=0):
    return default if label is None else chain.labels.index(label)


def gaussian_exit(chain, epochs, t, plays, stream, mean=0.5, sd=0.1, bonus=0.5, node=None):
    w, favoured = mean + sd * stream.normal(), position(chain, node)
    return [
        clip(w + bonus * (i == favoured)) if j == chain.size else length
        for i, j, length in chain.edges
    ]


def theorem7(chain, epochs, t, plays, stream, sigma=0.1, repaired=False, node=None):
    kp = 1 - chain.transitions[:, -1].mean()
    s = sqrt((1 - kp) * sigma**2 * epochs / (1 + 2 * (kp / chain.size) / (1 - kp)))
    epsilon = s / (2 * epochs) if repaired else 2 * s / epochs
    eta = sigma * stream.normal()
    exit_eta = sigma * stream.normal() if repaired else eta
    best = position(chain, node)
    return [
        clip(0.5 + (exit_eta + (i == best) * epsilon / (1 - kp) if j == chain.size else eta))
        for i, j, _ in chain.edges
    ]


def edge_noise(chain, epochs, t, plays, stream, noise=1.0):
    return [length * (1 - noise * stream.uniform()) for length in chain.lengths]


def switch(chain, epochs, t, plays, stream, period=None, low=0.4, first=None, second=None):
    pair = position(chain, first), position(chain, second, chain.playable // 2)
    favoured = pair[(t - 1) // period % 2 if period else t > epochs // 3]
    return [1.0 if edge.source == favoured else low for edge in chain.edges]


def late_bloomer(chain, epochs, t, plays, stream, until=0.25, others=0.5, node=None):
    bloomer = position(chain, node, chain.values().argmax())
    own = 0.0 if t <= round(until * epochs) else 1.0
    return [own if edge.source == bloomer else others for edge in chain.edges]


def drift(chain, epochs, t, plays, stream, period=None, swing=0.5):
    turns = t / (period or 2 * epochs)
    return [
        0.5 + swing * sin(2 * pi * (turns + chain.order[edge.source] / chain.size))
        for edge in chain.edges
    ]


def spoiler(chain, epochs, t, plays, stream, strength=0.5, memory=100):
    share = [0.0] * chain.size
    for age, v in enumerate(reversed(plays)):
        share[v] += (1 - 1 / memory) ** age / memory
    return [1 - strength * share[edge.source] for edge in chain.edges]


def schedule(chain, epochs, t, plays, stream, lengths, hold=1, repeat=False):
    if not isinstance(lengths, dict):
        return list(lengths[(t - 1) // hold % len(lengths)])
    labels, found = [*chain.labels, "*"], []
    for i, j, own in chain.edges:
        column = lengths.get(f"{labels[i]}>{labels[j]}", lengths.get(f"{labels[i]}>", [own]))
        found.append(column[(t - 1) // hold % len(column)])
    return found


ADVERSARIES = {
    "gaussian-exit": gaussian_exit,
    "theorem7": theorem7,
    "edge-noise": edge_noise,
    "switch": switch,
    "late-bloomer": late_bloomer,
    "drift": drift,
    "spoiler": spoiler,
    "schedule": schedule,
}
