"""For each reproduction, results that bear its claims out, and the ways to break each claim."""

import dataclasses

import numpy as np
from scipy.special import ndtri

from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.paper import bounds, figures, lemmas, reproduction
from fastwalk.paper.bounds import xi
from fastwalk.samples import sample
from tests.paper.invented import levelling, quantiles


def figure1(power=0.5, ucb=0.5):
    return lambda _, o: o.epoch**power * (ucb if o.policy_name == "ucb" else 1)


def figure2(lead=0.3):
    return lambda name, o: {"reward": o.epoch * (2 + lead * (name == "node-0"))}


def plateau(height=300.0, growth=lambda inverse: inverse, ring=levelling, others=levelling):
    def law(name, o):
        if name == "ring":
            return ring(o, height)
        return others(o, growth(1 / o.parameters["graph.centrality"]))

    return law


def logarithmic(**changes):
    return plateau(**{"growth": lambda inverse: 1000 * np.log(inverse)} | changes)


def rising(outcome, height):
    return height * outcome.epoch / outcome.epochs


def pareto(power):
    """Plays whose tail falls by this power from just where the theorem starts."""

    def law(_, o):
        gap, alpha = analysis.gaps(o.graph), analysis.centrality(o.graph)
        t = np.geomspace(8, 1e13, 100_000)[:, None]
        holds = (alpha * t - t**0.75) * gap**2 >= 32 * xi(t, o.graph.max_row_sum) * np.log(t)
        return {"plays": t[holds.argmax(axis=0), 0] * quantiles(o) ** (-1 / power)}

    return law


def theorem4(used=None, power=0.0, peak=2.0, node_power=0.0):
    def law(name, o):
        gap, limit = o.parameters["graph.gap"], bounds.theorem4(o.graph, o.epochs, rho=0.99)
        height = (used or {}).get(name, 0.1) * (o.epochs / 250_000) ** power
        height *= (o.graph.nodes / 32) ** node_power
        return limit * height * min(gap / peak, peak / gap)

    return law


def theorem5(level=0.6, power=0.5):
    """Only one policy follows the arguments, since one is enough to break the theorem."""
    return lambda _, o: (
        50 * level * (o.epochs / 2500) ** power if o.policy_name == "thompson" else o.epochs**0.5
    )


def theorem6(over=0.0):
    def law(_, o):
        limit = bounds.theorem6(o.graph, o.epochs)
        return {"realised": limit * np.where(quantiles(o) < over, 1.1, 0.5)}

    return law


def theorem7(escapes=(), nodes=("0", "1")):
    """`greedy` reaches the threshold in a twentieth of its seeds, in the sweeps that it escapes."""

    def law(name, o):
        eighth = bounds.theorem7(o.graph, o.epochs)
        threshold = eighth * (4 if name == "printed" else 1)
        free = name in escapes and o.policy_name == "greedy"
        chance = 0.05 if free and o.parameters["adversary.node"] in nodes else 0.5
        return threshold * np.where(quantiles(o) < chance, 1.05, 0.95)

    return law


def algorithm3(linear=()):
    return lambda _, o: 0.3 * o.epoch if o.policy_name in linear else 200 * o.epoch**0.5


def lemma4(shift=0.0):
    """An excess of covers that is normal, with this mean and half a unit of sd, in units of √t."""

    def law(_, o):
        excess = (shift + ndtri(quantiles(o)) / 2) * o.epochs**0.5
        free = analysis.centrality(o.graph) * (o.epochs - 1000)
        return {"plays": 1000, "covers": 1000 + free + excess}

    return law


# The rest change measurements that come from no sweep. Each gives what `monkeypatch` is to set.


_SAMPLES = {}


def sampled(graph, walks, **options):
    """Real walks, which are taken once."""
    key = getattr(graph, "digest", graph), walks, *options.items()
    if key not in _SAMPLES:
        _SAMPLES[key] = sample(graph, walks, **options)
    return _SAMPLES[key]


def walks(change):
    def changed(*arguments, **options):
        real = sampled(*arguments, **options)
        return dataclasses.replace(real, lengths=change(real.lengths))

    return reproduction, "sample", changed


def samples(change):
    real = lemmas.first_visits
    return lemmas, "first_visits", lambda visits, node: change(real(visits, node), int(node))


def unbiased_under_printed_q(samples, node):
    """Samples shifted so that the printed weights would put their estimate right."""
    ring = load_graph("ring")
    visits = analysis.expected_visits(ring).copy()
    np.fill_diagonal(visits, 1)
    ratio = visits.mean(axis=0) / analysis.hit_probabilities(ring).mean(axis=0)
    return 10 - (10 - samples) * ratio[node]


disconnected = figures, "load_graph", lambda _: load_graph("ring:neighbour=0")
