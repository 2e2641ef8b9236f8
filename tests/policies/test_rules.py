"""The built-in rules: they follow their formulas, keep their error rate, and starve no node."""

import numpy as np
import pytest

import fastwalk
from benchmarks.identify import graph_of, hidden_room, loops
from fastwalk.engine.quantities import STOPPING
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.hardness import identification
from fastwalk.policies import POLICIES, RULES, proof, track_model
from tests.engine.support import experiment, irregular, job, logged, simulate, watch
from tests.naive import Chain
from tests.naive.rules import RULES as TWINS

RECORD = ("plays", *STOPPING)
# Each has a source, a horizon, the rule's parameters, and the experiment's options.
SETTINGS = {
    "short edges": (irregular(4, 3, longest=0.5), 2_000, {"delta": 0.2, "epsilon": 0.15}, {}),
    "long edges, some playable": (
        *(irregular(7, 1, longest=4), 8_000, {"delta": 0.01, "epsilon": 1.5}),
        {"playable": ("n5", "n1", "n2")},
    ),
    "late": (irregular(4, 3), 2_000, {"delta": 0.2, "epsilon": 0.3}, {"delay": 7, "batch": 5}),
    "replay": (logged(), 2_000, {"delta": 0.3, "epsilon": 1.5}, {}),
    "capped": (irregular(), 170, {}, {}),
}


def play_twin(name, trial, walks, **changes):
    """The twin's plays, stopping epoch and recommendation, when it is shown these walks."""
    ready = job(trial)
    chain = Chain(trial.graph, [trial.graph.labels[v] for v in trial.playable_nodes])
    longest = (trial.replay or trial.graph).length.max()
    unit = max(longest, 1)
    given = {"delta": trial.policy.delta, "epsilon": trial.policy.epsilon / unit} | changes
    given |= {"test": trial.policy.test, "remaining": ready.problem.remaining / unit}
    twin = TWINS[name](chain, trial.epochs, None, longest=longest / unit, **given)
    for t in range(1, trial.epochs + 1):
        twin.select(t)
        while len(twin.walks) < len(walks) and ready.lateness.arrival(len(twin.walks) + 1) <= t:
            twin.learn(walks[len(twin.walks)], t)
        if twin.done:
            break
    return twin.plays, t * twin.done, twin.recommend()


def test_rules_have_twins_and_are_no_policies():
    assert TWINS.keys() == RULES.keys()
    assert not RULES.keys() & POLICIES.keys()


def assert_twin_agrees(name, setting, test, root, **changes):
    source, epochs, parameters, options = SETTINGS[setting]
    trial = experiment(source, (name, parameters | {"test": test}), epochs, **options)
    watched, (walks,) = watch(trial, 1, root=root, record=RECORD, checkpoints=1)
    plays, stopped, recommended = play_twin(name, trial, walks, **changes)
    assert plays[: len(walks)] == [walk[0].source for walk in walks]
    assert (stopped, recommended) == (watched["stopped"][0, 0], watched["recommended"][0, 0])
    assert (stopped == 0) == (setting == "capped")
    assert np.bincount(plays).tolist() == watched["plays"][0].tolist()
    compiled = simulate(trial, 1, root=root, record=RECORD, checkpoints=1)
    for quantity in RECORD:
        np.testing.assert_array_equal(compiled[quantity], watched[quantity])


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", RULES)
def test_the_twin_plays_stops_and_recommends_alike(name, setting):
    assert_twin_agrees(name, setting, "asymptotic", root=1)
    if (name, setting) != ("track-model", "replay"):
        assert_twin_agrees(name, setting, "proved", root=2)


def test_the_twin_agrees_where_there_are_too_many_pairs(monkeypatch):
    monkeypatch.setattr(track_model, "PAIR_NODES", 3)
    assert_twin_agrees("track-model", "late", "proved", root=2, samples_of="nodes")


@pytest.mark.parametrize("name", RULES)
def test_a_twin_with_another_delta_is_caught(name):
    source, epochs, parameters, _ = SETTINGS["short edges"]
    trial = experiment(source, (name, parameters), epochs)
    watched, (walks,) = watch(trial, 1, record=RECORD, checkpoints=1)
    assert play_twin(name, trial, walks, delta=0.4)[1] != watched["stopped"][0, 0]


def test_the_bets_are_ones_that_the_proof_allows():
    np.testing.assert_allclose(np.exp(proof.LOG_WEIGHTS).sum(axis=1), 1)
    assert (proof.DOWN_STAKES * (proof.CAPS + 1) < 1).all()
    np.testing.assert_array_equal(proof.ENDS[proof.CAP_ENDS], proof.CAPS)


def worked_out(source, playable=None):
    trial = experiment(source, "even-split", 1, playable=playable)
    return job(trial).parameters["policy.remaining"]


def most_remaining(lengths, weights):
    """By its definition, for one node's walks."""
    lasted = np.append(0, lengths[lengths < lengths.max()])
    return max(np.average(lengths[lengths > c], weights=weights[lengths > c]) - c for c in lasted)


def test_remaining_is_the_most_that_a_log_leaves():
    visits = logged()
    began = [visits.entry == page for page in range(4)]
    each = [most_remaining(visits.total[own], visits.weight[own]) for own in began]
    assert worked_out(visits) == pytest.approx(max(each))
    least = int(np.argmin(each))
    assert worked_out(visits, (visits.labels[least],)) == pytest.approx(each[least])


def test_remaining_bounds_what_a_graph_leaves():
    graph = irregular(5, 2, longest=3)
    chain = Chain(graph)
    chance = np.zeros((6, 6_000))  # [node, hundredths]: of being there after so long
    hundredths = np.ceil(graph.length * 100).astype(int)
    graph = graph_of(
        *zip(graph.source, graph.target, graph.probability, hundredths / 100, strict=True)
    )
    chance[0, 0] = 1
    for now in range(chance.shape[1] - 300):
        np.add.at(
            chance, (graph.target, now + hundredths), chance[graph.source, now] * graph.probability
        )
    lengths = np.flatnonzero(chance[5])
    exact = most_remaining(lengths / 100, chance[5, lengths])
    assert exact <= worked_out(graph) < chain.values().max() + graph.length.max()


@pytest.mark.parametrize(
    ("graph", "playable", "expected"),
    [
        (loops(2, 5, 9), ("0", "1"), 5),  # No walk reaches the last node.
        (hidden_room(), ("0", "1"), 100),
        (graph_of((0, -1, 1, 1.0), (0, -1, 1e-30, 50.0), (0, -1, 1e-9, 0.0)), None, 49),
    ],
)
def test_remaining_where_it_is_plain(graph, playable, expected):
    assert worked_out(graph, playable) == pytest.approx(expected)


def test_a_remaining_that_is_too_small_is_warned_of():
    job(experiment(loops(2, 5), "track-reward:remaining=5", 9)).warn()
    with pytest.warns(fastwalk.FastwalkWarning, match="remaining is 5 here"):
        job(experiment(loops(2, 5), "track-reward:remaining=4", 9)).warn()


def stops(graph, name, seeds, epochs=100_000, options=(), **parameters):
    trial = experiment(graph, (name, parameters), epochs, **dict(options))
    rows = simulate(trial, seeds, record=STOPPING, checkpoints=1)
    return rows["stopped"][:, 0], rows["shortfall"][:, 0]


@pytest.mark.parametrize("late", [{}, {"delay": 50, "batch": 20}], ids=["at once", "late"])
@pytest.mark.parametrize("name", RULES)
def test_only_the_proved_test_waits_for_a_hidden_room(name, late):
    options = {"playable": ("0", "1")} | late
    stopped, shortfall = stops(hidden_room(), name, 100, options=options)
    assert stopped.all()
    assert (shortfall > 0).mean() <= 0.05
    assert (stops(hidden_room(), name, 40, options=options, test="asymptotic")[1] > 0).mean() > 0.4


@pytest.mark.parametrize("name", RULES)
def test_a_rare_long_edge_is_waited_for(name):
    """Until its long edge shows, the best node looks worse than the other, and never varies."""
    lottery = graph_of((0, -1, 1, 2.0), (1, -1, 0.95, 1.0), (1, -1, 0.05, 41.0))
    stopped, shortfall = stops(lottery, name, 500, delta=0.05, test="asymptotic")
    assert stopped.all()
    assert (shortfall > 0).mean() <= 0.05


def test_a_crowd_just_beyond_epsilon_is_allowed_for():
    """Any of them may lead by luck. A threshold that ignores this errs twice as often as δ."""
    crowd = loops(*[1.999] * 15, 2.5)
    parameters = {"delta": 0.01, "epsilon": 0.5, "test": "asymptotic"}
    stopped, shortfall = stops(crowd, "track-reward", 2_000, **parameters)
    assert stopped.all()
    assert (shortfall > 0.5).mean() <= 0.01


def test_equal_rivals_dont_starve_an_unlucky_best_node():
    """Without forced plays, one seed in a hundred is still running after 100,000 epochs."""
    stopped, _ = stops("complete:nodes=10", "track-reward", 600, test="asymptotic")
    assert stopped.all()
    assert stopped.max() < 6 * stopped.mean()


def test_whole_walks_find_the_best_sooner_and_near_the_yardstick():
    hardness, parameters = (
        identification(load_graph("grid")),
        {"delta": 0.001, "test": "asymptotic"},
    )
    model, reward, even = (stops("grid", name, 200, **parameters)[0].mean() for name in RULES)
    assert 3 * model < reward < even / 2
    assert 1 < model / (hardness.walks * np.log(1000)) < 2
    assert 1 < reward / (hardness.rewards * np.log(1000)) < 2


def test_the_proof_costs_no_more_epochs_than_it_should():
    assert stops("ring", "track-model", 50)[0].mean() < 950
    assert stops("ring", "track-reward", 50)[0].mean() < 1_800


def test_the_proof_takes_the_largest_model():
    stopped, shortfall = stops(loops(*[1] * 255, 3), "track-model", 1, delta=0.2)
    assert stopped.all() and not shortfall.any()


@pytest.mark.parametrize("name", RULES)
def test_the_unit_of_length_changes_nothing(name):
    def scaled(unit):
        edges = (0, 0, 0.5, 1), (0, -1, 0.5, 0.5), (1, 0, 0.5, 0.25), (1, -1, 0.5, 0.5)
        graph = graph_of(*((i, j, chance, unit * length) for i, j, chance, length in edges))
        return stops(graph, name, 20, epsilon=0.125 * unit)[0].tolist()

    assert scaled(2**-10) == scaled(1) == scaled(2**10)


@pytest.mark.parametrize("name", RULES)
def test_degenerate_graphs(name):
    assert stops(loops(3), name, 2)[0].tolist() == [1, 1]  # One node is the best of one.
    nothing = graph_of((0, -1, 1, 0.0), (1, -1, 1, 0.0))
    assert not stops(nothing, name, 2, epochs=300)[0].any()
    assert stops(nothing, name, 2, epsilon=0.1)[0].tolist() == [2, 2]
