"""Regret and samples against figures that come from elsewhere."""

import numpy as np
import pytest
from scipy import stats

from tests.engine.reference import Z, agrees, every_reference
from tests.engine.support import experiment, irregular, logged, run, simulate, watch
from tests.naive import Chain, first_visits


def z_scores(samples, expected):
    """Of each column's mean."""
    return (samples.mean(axis=0) - expected) / stats.sem(samples, axis=0)


@every_reference
def test_regret_agrees_with_the_reference(known):
    (outcome,) = run(known.graph, known.policy, epochs=known.epochs, seeds=known.seeds)
    assert agrees(outcome.final(), known)


def second_moments(chain):
    """E[Z²] from each node, by conditioning on the first step."""
    mu, step = np.append(chain.values(), 0), np.zeros(chain.size)
    for (i, j, length), chance in zip(chain.edges, chain.probability, strict=True):
        step[i] += chance * (length**2 + 2 * length * mu[j])
    return chain.visits @ step


@pytest.mark.parametrize(
    "graph",
    [
        irregular(5, 3, longest=7),
        irregular(40, 4, degree=30),  # wide rows
        irregular(3_000, 5, degree=6),  # too large for whole walks to be tabulated
        "ring:nodes=3,neighbour=0.001,loop=0.97,best_loop=0.99",  # long runs of self-loops
    ],
    ids=["small", "dense", "large", "sticky"],
)
def test_walks_have_the_exact_mean_and_variance(graph):
    graph = experiment(graph, "uniform", 1).graph
    chain = Chain(graph)
    for v, mean, square in list(zip(range(3), chain.values(), second_moments(chain), strict=False)):
        trial = experiment(graph, "uniform", 100, playable=(graph.labels[v],))
        lengths = np.diff(simulate(trial, 2_000, record=["reward"])["reward"], prepend=0).ravel()
        assert abs(z_scores(lengths, mean)) < Z
        assert abs(z_scores(lengths**2, square)) < Z


@pytest.mark.parametrize("playable", [None, ("n1", "n3", "n4")])
def test_covers_follow_the_hit_probabilities(playable):
    graph = irregular(8, 6)
    trial = experiment(graph, "greedy", 200, playable=playable)
    found = simulate(trial, 2_000, checkpoints=1, record=["plays", "covers"])
    surplus = found["covers"] - found["plays"] @ Chain(graph, playable).hits
    varies = surplus.std(axis=0) > 1e-9
    assert varies.sum() >= 2
    assert (abs(z_scores(surplus[:, varies], 0)) < Z).all()
    assert abs(surplus[:, ~varies]).max(initial=0) < 1e-9


def test_steps_and_first_visit_samples_follow_the_graph():
    graph = irregular(5, 3, longest=7)
    chain, unit = Chain(graph), graph.length.max()
    walks = [walk for own in watch(experiment(graph, "uniform", 250), 32)[1] for walk in own]

    edges = {(i, j, round(x / unit, 9)): edge for edge, (i, j, x) in enumerate(chain.edges)}
    taken = np.bincount([edges[i, j, round(x, 9)] for walk in walks for i, j, x in walk])
    expected = np.bincount(graph.source, taken)[graph.source] * graph.probability
    assert stats.chisquare(taken, expected, ddof=graph.nodes - 1).pvalue > 1e-4

    samples = [first_visits(walk, graph.nodes) for walk in walks]
    for v, value in enumerate(chain.values()):
        assert abs(z_scores(np.array([z[v] * unit for z in samples if v in z]), value)) < Z


def test_a_replay_draws_recorded_visits_by_their_weights():
    visits = logged()
    trial = experiment(visits, "uniform", 100, playable=("b",))
    lengths = np.diff(simulate(trial, 1_000, record=["reward"])["reward"], prepend=0).ravel()
    own = visits.entry == 1
    distance = abs(lengths[:, None] - visits.total[own])
    assert distance.min(axis=1).max() < 1e-9
    share = visits.weight[own] / visits.weight[own].sum()
    assert stats.chisquare(np.bincount(distance.argmin(axis=1)), share * len(lengths)).pvalue > 1e-4
