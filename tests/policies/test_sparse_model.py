"""What is particular to `sparse-model`. The tests of all policies cover the rest."""

import numpy as np
import pytest

from fastwalk import FastwalkError, FastwalkWarning, Graph, Learner
from fastwalk.engine.cpu import Driver
from fastwalk.policies import sparse_model
from tests import naive
from tests.engine.support import experiment, irregular, job, simulate, watch


def final_state(trial):
    driver = Driver(job(trial, checkpoints=1), range(1))
    driver.run(trial.epochs)
    return driver.block.learning.policy


@pytest.mark.parametrize(
    ("graph", "parameters", "late"),
    [
        pytest.param(irregular(90), {}, {}, id="more nodes than it meets"),
        pytest.param(irregular(24, degree=60), {"scale": 2}, {}, id="deep trees of edges"),
        pytest.param(irregular(12), {"edges": 7}, {}, id="too little room"),
        pytest.param(irregular(12), {"edges": 0, "scale": 0.5}, {}, id="no room"),
        pytest.param(irregular(30), {}, {"delay": 3, "batch": 5}, id="late walks"),
    ],
)
def test_the_twin_makes_the_same_choices(graph, parameters, late):
    trial = experiment(graph, ("sparse-model", parameters), 150, **late)
    watched, walks = watch(trial, 2, record=["plays"])
    delay, batch = late.get("delay", 0), late.get("batch", 1)
    for own in walks:
        twin, shown = naive.POLICIES["sparse-model"](naive.Chain(graph), 150, None, **parameters), 0
        for t, walk in enumerate(own, 1):
            assert twin.select(t) == walk[0].source
            while shown < (t - delay) // batch * batch:
                twin.learn(own[shown], shown + 1)
                shown += 1
        assert shown > 130
    np.testing.assert_array_equal(simulate(trial, 2, record=["plays"])["plays"], watched["plays"])


def test_the_twin_has_the_same_values_where_updates_grow_rare():
    graph = irregular(3)
    trial = experiment(graph, "sparse-model", 700)
    twin = naive.POLICIES["sparse-model"](naive.Chain(graph), 700, None)
    for t, walk in enumerate(watch(trial, 1)[1][0], 1):
        assert twin.select(t) == walk[0].source
        twin.learn(walk, t)
    assert any(twin.known[v] < len(twin.steps[v]) for v in range(3))
    nodes = final_state(trial).nodes
    np.testing.assert_allclose(nodes.value[0, nodes.slot[0]], [twin.value[v] for v in range(3)])


@pytest.mark.parametrize("edges", [None, 5, 0])
def test_values_approach_the_exact_ones_with_or_without_room(edges):
    graph = irregular(8)
    policy = "sparse-model", {"scale": 1e3, "edges": edges}  # so wide that it plays every node
    nodes = final_state(experiment(graph, policy, 200_000)).nodes
    np.testing.assert_allclose(
        nodes.value[0, nodes.slot[0]], naive.Chain(graph).values(), rtol=0.02
    )


def test_each_edge_is_kept_once_and_counted():
    graph = irregular(40, degree=200)
    state = final_state(experiment(graph, "sparse-model:scale=1e3", 100_000))
    nodes, edges, kept = state.nodes, state.edges, slice(1, state.edges.used[0] + 1)
    ends = nodes.node[0, [edges.source[0, kept], edges.target[0, kept]]]
    real = naive.Chain(graph).transitions[:, :-1] * (1 - np.eye(40))
    assert len(np.unique(ends, axis=1).T) == ends.shape[1] > 0.95 * np.count_nonzero(real)
    shares = np.zeros((40, 40))
    shares[*ends] = edges.steps[0, kept] / nodes.steps[0, edges.source[0, kept]]
    assert not shares[real == 0].any()
    np.testing.assert_allclose(shares, real, atol=0.015)


def test_a_batch_tries_as_many_nodes_as_it_has_plays():
    trial = experiment(irregular(50), "sparse-model", 20, batch=20)
    assert simulate(trial, 2, record=["plays"])["plays"].max() == 1


@pytest.mark.parametrize("lengths", [[0.1, 0.5, 0.9], [0.5, 0.5, 0.5, 0.9], [0, 0, 0.9]])
def test_it_goes_on_to_new_nodes_where_nothing_is_random(lengths):
    graph = Graph.from_matrix(np.zeros((len(lengths),) * 2), lengths=lengths)
    plays = simulate(experiment(graph, "sparse-model", 2_000), 1, record=["plays"])["plays"]
    assert plays[0, -1] > 1_900


def test_it_learns_before_a_warm_up_would_end():
    graph = "random:nodes=3000,seed=7"
    ours, blind = (
        simulate(experiment(graph, policy, 3_000), 16, checkpoints=1)["regret"].mean()
        for policy in ("sparse-model", "uniform")
    )
    assert ours < 0.6 * blind


@pytest.mark.parametrize(
    ("graph", "policy", "room"),
    [
        ("ring", "sparse-model", 9 * 8),
        ("ring", "sparse-model:edges=1e6", 9 * 8),
        ("ring:nodes=1000", "sparse-model", 100_000),
        ("ring:nodes=11000", "sparse-model", 110_000),
        ("complete:nodes=320", "sparse-model", 320 * 319),
    ],
)
def test_the_room_for_edges_follows_the_graph(graph, policy, room):
    assert job(experiment(graph, policy, 1)).parameters["policy.edges"] == room


def test_a_run_says_when_the_room_that_it_was_given_is_too_small():
    job(experiment("ring", "sparse-model:edges=18", 1)).warn()
    with pytest.warns(FastwalkWarning, match="there are 18 edges here"):
        job(experiment("ring", "sparse-model:edges=17", 1)).warn()


def test_a_learners_room_grows_unless_it_was_given(monkeypatch, tmp_path):
    monkeypatch.setattr(sparse_model, "usual_room", lambda nodes: 3)
    pages, random = [str(v) for v in range(30)], np.random.default_rng(0)
    growing, roomy, small = (
        Learner(f"sparse-model{room}", pages) for room in ("", ":edges=870", ":edges=3")
    )
    for _ in range(100):
        walk = [roomy.select().node, *random.choice(pages, 3)]
        assert growing.select().node == walk[0]
        for learner in growing, roomy:
            learner.observe(walk)
        if roomy.walks % 40 == 0:
            growing.save(tmp_path / "state")
            growing = Learner.load(tmp_path / "state")
    assert growing._lane.state.edges.used[0] == roomy._lane.state.edges.used[0] > 100
    np.testing.assert_array_equal(growing._lane.state.nodes.value, roomy._lane.state.nodes.value)
    with pytest.warns(FastwalkWarning, match="edges=3 has filled its room"):
        small.observe(pages[:5])


@pytest.mark.parametrize("given", ["edges=-1", "edges=2e9", "scale=-1", "scale=nan"])
def test_parameters_out_of_range_are_refused(given):
    with pytest.raises(FastwalkError, match=given[:5]):
        experiment("ring", f"sparse-model:{given}", 1)
