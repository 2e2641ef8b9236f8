"""Fed the engine's walks and the same random stream, the twin makes the engine's choices.

The walks are watched in an uncompiled run. The compiled kernel must then give that run's numbers.
"""

import numpy as np
import pytest

from fastwalk.policies import POLICIES
from tests import naive
from tests.engine.internals import Stream
from tests.engine.support import ROOT, experiment, irregular, job, logged, simulate, watch

EPOCHS, SEEDS = 160, 3

# At their defaults these policies explore for longer than a test runs, so they go bolder too. But
# not much bolder: exponential weights multiply a rounding error by about 1 + ηB in every epoch.
BOLD = [
    ("ucb", {"scale": 0.03}),
    ("ucb", {"scale": 0.01, "rho": 0.99}),
    ("ucb1", {"scale": 0.3}),
    ("exp-weights", {"eta": 0.02, "bound": 3}),
    ("exp-weights", {"eta": 0.02, "bound": 3, "q": "printed"}),
    ("exp-weights", {"delta": 0.5}),
    ("exp3", {"eta": 0.01, "bound": 3}),
    ("guarded-ucb", {"share": "none"}),
    ("guarded-ucb", {"share": "all", "scale": 0.4}),
    ("ucb-v", {"scale": 0.5, "memory": 30}),
    ("thompson", {"scale": 2}),
    ("model-ucb", {"scale": 0.6, "memory": 35}),
    ("model-thompson", {"scale": 1.7}),
]
CONTENDERS = [(name, {}) for name in POLICIES] + BOLD
SETTINGS = {
    "unequal lengths": (irregular(), None, None),
    "long edges, some playable": (irregular(7, 1, longest=4), None, ("n5", "n1", "n2", "n6")),
    "an adversary": (irregular(5, 2), "edge-noise", ("n0", "n2", "n3", "n4")),
    "replay": (logged(), None, None),
}


def disagreements(trial, policy, walks):
    """Each seed and epoch in which the twin of `policy` would first have played another node."""
    name, parameters = policy
    playable = [trial.graph.labels[v] for v in trial.playable_nodes]
    chain, found = naive.Chain(trial.graph, playable), []
    for seed, own in enumerate(walks):
        assert len(own) == trial.epochs
        twin = naive.POLICIES[name](chain, trial.epochs, Stream(ROOT, "policy", seed), **parameters)
        for t, walk in enumerate(own, 1):
            if twin.select(t) != walk[0].source:
                found.append((seed, t))
                break
            twin.learn(walk, t)
    return found


def test_every_policy_has_a_twin():
    assert naive.POLICIES.keys() == POLICIES.keys()


@pytest.mark.parametrize(
    ("policy", "setting"),
    [
        pytest.param(policy, setting, id=f"{policy[0]}{policy[1] or ''}-{setting}")
        for policy in CONTENDERS
        for setting in SETTINGS
        if setting != "replay" or "M" not in POLICIES[policy[0]].knows
    ],
)
def test_the_twin_makes_the_same_choices(policy, setting):
    source, adversary, playable = SETTINGS[setting]
    trial = experiment(source, policy, EPOCHS, adversary, playable)
    watched, walks = watch(trial, SEEDS, record=["plays", "reward"])
    assert disagreements(trial, policy, walks) == []

    compiled = simulate(trial, SEEDS, record=["plays", "reward"])
    np.testing.assert_array_equal(compiled["plays"], watched["plays"])
    for name in "regret", "reward":
        np.testing.assert_allclose(compiled[name], watched[name], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("policy", [("greedy", {}), ("ucb", {"scale": 0.03}), ("ucb1", {})])
def test_ties_go_to_the_lowest_node(policy):
    """On the ring all samples are whole numbers, so ties are common and exact."""
    trial = experiment("ring", policy, 60)
    watched, walks = watch(trial, 20)
    assert disagreements(trial, policy, walks) == []
    np.testing.assert_array_equal(simulate(trial, 20)["regret"], watched["regret"])


@pytest.mark.parametrize(
    ("policy", "near"),
    [
        (("ucb", {"scale": 0.03}), ("ucb", {"scale": 0.0315})),
        (("exp-weights", {"eta": 0.02, "bound": 3}), ("exp-weights", {"eta": 0.021, "bound": 3})),
        (("exp-weights", {}), ("exp-weights", {"q": "printed"})),
        (("guarded-ucb", {}), ("guarded-ucb", {"share": "all"})),
    ],
)
def test_a_rule_that_is_slightly_off_is_caught(policy, near):
    trial = experiment(irregular(), policy, EPOCHS)
    assert disagreements(trial, near, watch(trial, SEEDS)[1])


@pytest.mark.parametrize("graph", [irregular(), irregular(7, 1, longest=4)])
@pytest.mark.parametrize("name", ["exp-weights", "exp3"])
def test_the_bound_and_the_rate_follow_the_formulas(graph, name):
    playable = ("n1", "n3", "n4")
    found = job(experiment(graph, name, 5_000, playable=playable)).parameters
    twin = naive.POLICIES[name](naive.Chain(graph, playable), 5_000, None)
    assert (found["policy.bound"], found["policy.eta"]) == pytest.approx((twin.bound, twin.eta))


def test_the_bound_on_the_ring_is_the_published_one():
    found = job(experiment("ring", "exp-weights", 10_000)).parameters["policy.bound"]
    assert found == pytest.approx(79.0, abs=0.05)
