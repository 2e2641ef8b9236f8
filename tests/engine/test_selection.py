"""On large graphs a tree selects, and must do as the scan does."""

import numpy as np
import pytest
from scipy import stats

import fastwalk
from fastwalk.engine import trees
from tests.engine.internals import TREE_NODES, selecting_by, uses_tree
from tests.engine.support import experiment, irregular, simulate


def both_ways(*arguments, seeds, **options):
    found = []
    for way in "tree", "scan":
        with selecting_by(way):
            trial = experiment(*arguments)
            assert uses_tree(trial) == (way == "tree")
            found.append(simulate(trial, seeds, record=["plays", "reward"], **options))
    return found


def certain(lengths):
    return fastwalk.Graph.from_matrix(np.zeros((len(lengths),) * 2), lengths=lengths)


GRAPHS = {
    "two nodes": irregular(2),
    "unequal lengths": irregular(37, 1, longest=5),
    "large": "random:nodes=700,degree=10,lengths=uniform",
    "whole-number ties": "ring:nodes=100",
    "nothing but ties": certain([1.0] * 21),
    "zero lengths": certain([0.0] * 11),
    "a last bit apart": certain(0.7 + np.spacing(0.7) * (np.arange(23) * 7 % 5)),
}


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(
    "policy", ["greedy", "ucb", "ucb:scale=0.02", "ucb:scale=1e-17", "ucb:scale=0", "ucb1"]
)
def test_the_tree_makes_exactly_the_scans_choices(policy, graph):
    tree, scan = both_ways(GRAPHS[graph], policy, 4_000, seeds=9)
    for name in tree:
        np.testing.assert_array_equal(tree[name], scan[name])


@pytest.mark.parametrize("policy", ["greedy", "ucb:scale=0.02", "ucb1"])
def test_a_tournament_of_many_levels_does_too(policy, monkeypatch):
    monkeypatch.setattr(trees, "MOST_PLAYERS", 4)
    tree, scan = both_ways("random:nodes=150,degree=4", policy, 4_000, seeds=9)
    np.testing.assert_array_equal(tree["regret"], scan["regret"])


@pytest.mark.parametrize("policy", ["ucb:scale=0.05", "exp3"])
def test_trees_run_uncompiled_too(policy):
    with selecting_by("tree"):
        trial = experiment(irregular(7), policy, 100)
        checked, compiled = (simulate(trial, 2, checked=way)["regret"] for way in (True, False))
    np.testing.assert_array_equal(checked, compiled)


def test_the_tree_serves_a_playable_subset():
    playable = tuple(f"n{v}" for v in range(1, 60, 3))
    tree, scan = both_ways(irregular(60), "ucb:scale=0.05", 2_000, None, playable, seeds=9)
    np.testing.assert_array_equal(tree["regret"], scan["regret"])


def test_large_graphs_get_a_tree_if_the_policy_allows():
    graph = f"ring:nodes={TREE_NODES}"
    assert all(uses_tree(experiment(graph, name, 9)) for name in ("greedy", "ucb", "ucb1", "exp3"))
    assert not any(uses_tree(experiment(graph, name, 9)) for name in ("guarded-ucb", "ada-ix"))


def test_the_sum_tree_draws_as_the_scan_does_where_its_leaves_are_in_order():
    """They are with a power of two of nodes."""
    tree, scan = both_ways(irregular(32), "exp3:eta=0.003,bound=5", 300, seeds=8)
    np.testing.assert_array_equal(tree["plays"], scan["plays"])


@pytest.mark.parametrize("nodes", [3, 13])
@pytest.mark.parametrize("policy", ["exp3:eta=0.03,bound=1", "exp3:eta=3,bound=1.05"])
def test_the_sum_tree_has_the_scans_distribution(policy, nodes):
    """The larger rate makes the policy rescale its weights."""
    graph = certain(np.linspace(0, 1, nodes))
    tree, scan = both_ways(graph, policy, 1_000, seeds=2_000, checkpoints=1)
    assert scan["plays"][:, -1].mean() > 3 * scan["plays"][:, 0].mean()
    assert stats.ttest_ind(tree["plays"], scan["plays"]).pvalue.min() > 1e-4
    assert stats.ks_2samp(tree["regret"].ravel(), scan["regret"].ravel()).pvalue > 1e-4
