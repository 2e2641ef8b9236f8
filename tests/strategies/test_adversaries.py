"""Each adversary's lengths, and regret under it, against the twin and plain linear algebra."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastwalk
from fastwalk import FastwalkError
from fastwalk.strategies.adversaries import ADVERSARIES, load_adversary
from tests import naive
from tests.engine.internals import Stream
from tests.engine.support import ROOT, experiment, irregular, job, run, simulate, watch

EPOCHS, SEEDS = 60, 3
GRAPH = irregular(6, 7, longest=3)
SOME = ("n1", "n2", "n4", "n5")
TABLE = np.random.default_rng(0).uniform(0, 5, (EPOCHS, GRAPH.edges))
INNER = f"n4>n{GRAPH.target[GRAPH.start[4]]}"
NAMED = {"n1>*": [0, 8, 1], "n2>": [2, 0, 0.5], "n0>*": [1, 1, 7], INNER: [3, 0, 6]}

# With each, the longest length that it can set.
CASES = [
    ("gaussian-exit", {}, 1),
    ("gaussian-exit", {"mean": 0.3, "sd": 0.6, "bonus": 0.2, "node": "n4"}, 1),
    ("theorem7", {}, 1),
    ("theorem7", {"repaired": True, "sigma": 0.4, "node": "n2"}, 1),
    ("edge-noise", {}, GRAPH.length.max()),
    ("edge-noise", {"noise": 0.25}, GRAPH.length.max()),
    ("switch", {}, 1),
    ("switch", {"period": 7, "low": 0.1, "first": "n5", "second": "n0"}, 1),
    ("late-bloomer", {}, 1),
    ("late-bloomer", {"until": 0.5, "others": 0.2, "node": "n2"}, 1),
    ("drift", {}, 1),
    ("drift", {"period": 25, "swing": 0.3}, 1),
    ("spoiler", {}, 1),
    ("spoiler", {"strength": 1, "memory": 4}, 1),
    ("schedule", {"lengths": TABLE}, TABLE.max()),
    ("schedule", {"lengths": NAMED, "hold": 7, "repeat": True}, 8),
]


def test_every_adversary_has_a_twin_and_a_case():
    assert naive.ADVERSARIES.keys() == ADVERSARIES.keys() == {case[0] for case in CASES}


@pytest.mark.parametrize("playable", [None, SOME], ids=["all", "some"])
@pytest.mark.parametrize(("name", "parameters", "longest"), CASES)
def test_lengths_and_regret_are_exact_in_every_epoch(name, parameters, longest, playable):
    trial = experiment(GRAPH, "uniform", EPOCHS, (name, parameters), playable)
    watched, walks = watch(trial, SEEDS, record=["reward", "realised"])
    chain = naive.Chain(GRAPH, playable)
    for seed, own in enumerate(walks):
        plays, stream = [walk[0].source for walk in own], Stream(ROOT, "adversary", seed)
        rule = naive.ADVERSARIES[name]
        lengths = np.array(
            [rule(chain, EPOCHS, t + 1, plays[:t], stream, **parameters) for t in range(EPOCHS)]
        )
        unit = max(1, longest, lengths.max())
        for walk, row in zip(own, lengths, strict=True):
            for i, j, seen in walk:
                options = [
                    x for edge, x in zip(chain.edges, row, strict=True) if edge[:2] == (i, j)
                ]
                assert min(abs(seen * unit - x) for x in options) < 1e-12

        values = np.array([chain.values(row) for row in lengths])
        regret = values.cumsum(axis=0).max(axis=1) - values[range(EPOCHS), plays].cumsum()
        reward = np.cumsum([sum(step.length for step in walk) for walk in own]) * unit
        np.testing.assert_allclose(watched["regret"][seed], regret, atol=1e-9)
        np.testing.assert_allclose(watched["reward"][seed], reward, atol=1e-9)

    for quantity, rows in simulate(trial, SEEDS, record=["reward", "realised"]).items():
        np.testing.assert_allclose(rows, watched[quantity], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [case[:2] for case in CASES if case[0] in ("switch", "late-bloomer", "drift", "schedule")],
)
def test_realised_regret_is_against_the_node_that_is_best_over_the_run(name, parameters):
    """Where every node exits at once, nothing is left to chance but the plays."""
    graph = fastwalk.Graph.from_matrix(np.zeros((6, 6)), labels=GRAPH.labels)
    if name == "schedule":
        parameters = parameters | {"lengths": TABLE[: 4 if "hold" in parameters else None, :6]}
    trial = experiment(graph, "uniform", EPOCHS, (name, parameters))
    found = simulate(trial, SEEDS, checkpoints=1, record=["realised"])
    np.testing.assert_allclose(found["realised"], found["regret"], atol=1e-9)


@pytest.mark.parametrize("policy", ["exp-weights:eta=0.02,bound=4", "edge-hedge"])
def test_a_learners_kernel_agrees_with_its_uncompiled_run(policy):
    trial = experiment("adversarial-ring", policy, 200, "gaussian-exit")
    np.testing.assert_allclose(simulate(trial, 4)["regret"], watch(trial, 4)[0]["regret"])


def test_policies_face_the_same_adversary():
    graph = fastwalk.Graph.from_matrix(np.zeros((1, 1)))
    policies = ["uniform", "thompson", "exp3"]
    options = {"epochs": 20, "seeds": 2, "record": ["reward"], "checked": True}
    first, *others = (
        o.rows("reward") for o in run(graph, policies, adversary="edge-noise", **options)
    )
    assert first[0, -1] != first[1, -1]
    np.testing.assert_array_equal(others, [first, first])


def test_regret_can_be_negative():
    """Playing in turn follows the lengths, and no fixed node can."""
    graph = fastwalk.Graph.from_matrix(np.zeros((2, 2)))
    trial = experiment(graph, "detect-commit", 10, "switch:period=1,low=0")
    assert simulate(trial, 1, checked=True)["regret"][0, -1] == -5


def test_theorem_7_as_printed_gives_its_best_node_away_and_repaired_does_not():
    def found(adversary):
        trial = experiment("theorem7", "detect-commit", 120, adversary)
        plays = simulate(trial, 24, checked=True, record=["plays"])["plays"]
        return np.mean(plays[:, 2] > 60)

    assert found("theorem7:node=2") == 1
    assert found("theorem7:node=2,repaired=true") < 0.7


def regret_under(schedule):
    return simulate(experiment(GRAPH, "uniform", 3, schedule), 2)["regret"]


def test_a_schedule_is_the_same_from_a_file_a_frame_and_a_mapping(tmp_path):
    frame, expected = pd.DataFrame(NAMED), regret_under(("schedule", {"lengths": NAMED}))
    frame.to_csv(tmp_path / "plain.csv", index=False)
    frame.to_csv(tmp_path / "excel.csv", sep=";", decimal=",", encoding="utf-8-sig")
    np.testing.assert_array_equal(regret_under(("schedule", {"lengths": frame})), expected)
    for name in "plain.csv", "excel.csv":
        np.testing.assert_array_equal(regret_under(f"schedule:file={tmp_path / name}"), expected)


def test_a_schedule_travels_without_its_file_and_is_known_by_its_numbers(tmp_path):
    path = tmp_path / "lengths.csv"
    path.write_text("n1>*\n1\n2\n3\n")
    first = load_adversary(f"schedule:file={path}")
    path.write_text("n1>*\n1\n2\n4\n")
    assert load_adversary(f"schedule:file={path}").fingerprint != first.fingerprint
    path.unlink()
    np.testing.assert_array_equal(
        regret_under(pickle.loads(pickle.dumps(first))), regret_under(first)
    )


def test_schedules_from_arrays_can_be_swept_and_are_told_apart():
    adversaries = [{"name": "schedule", "lengths": [TABLE + k], "hold": [1, 2]} for k in (0, 1)]
    grid = {"graphs": [GRAPH], "policies": "uniform", "adversaries": adversaries, "epochs": 9}
    with pytest.warns(fastwalk.FastwalkWarning, match="assumption"):
        results = fastwalk.sweep(grid | {"seeds": 2}, progress=False)
    assert len({outcome.adversary_name for outcome in results}) == 4


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, "needs a file or lengths"),
        ({"file": "absent.csv"}, "absent.csv"),
        ({"lengths": [1, 2, 3]}, "a row for each epoch and a column for each edge"),
        ({"lengths": [["a"]]}, "table of numbers"),
        ({"lengths": {"n1>": [1, 2, 3], "n2>": [1]}}, "table of numbers"),
        ({"lengths": {"n1>": [1, -2, 3]}}, "row 2, column 1 of the schedule is -2"),
        ({"lengths": {"n1>": [1, 2, np.nan]}}, "row 3, column 1 of the schedule is nan"),
        ({"lengths": {"n1>": [1, 2, 1e300]}}, "row 3, column 1 of the schedule is 1e\\+300"),
        ({"lengths": {"n1>": [1, 2]}}, "covers 2 epochs, and the run has 3"),
        ({"lengths": np.ones((3, 2))}, f"2 columns and the graph {GRAPH.edges} edges"),
        ({"lengths": {"n1": [1, 2, 3]}}, "names no edge"),
        ({"lengths": {"n9>*": [1, 2, 3]}}, "unknown node 'n9'"),
        ({"lengths": {"n1>": [1, 2, 3], "n1>*": [1, 2, 3]}}, "another column sets too"),
    ],
)
def test_a_bad_schedule_is_refused(parameters, message):
    with pytest.raises(FastwalkError, match=message):
        job(experiment(GRAPH, "uniform", 3, ("schedule", parameters)))


@pytest.mark.parametrize(
    ("adversary", "message"),
    [
        ("swich", "Did you mean 'switch'"),
        ("switch:low=2", "low must be from 0 to 1"),
        ("switch:first=n9", "unknown node 'n9'"),
        ("switch:first=n1,second=n1", "two different nodes"),
        ("drift:period=1", "period must be 2 or more"),
        ("spoiler:memory=0", "memory must be 1 or more"),
        ("late-bloomer:until=nan", "finite number"),
    ],
)
def test_bad_parameters_are_refused(adversary, message):
    with pytest.raises(FastwalkError, match=message):
        job(experiment(GRAPH, "uniform", 3, adversary))


@pytest.mark.parametrize("name", sorted(ADVERSARIES.keys() - {"schedule", "switch"}))
@pytest.mark.parametrize("epochs", [1, 2, 30])
def test_one_node_has_no_regret(name, epochs):
    trial = experiment(fastwalk.Graph.from_matrix([[0.5]]), "uniform", epochs, name)
    found = simulate(trial, 2, record=["reward"])
    assert (found["regret"] == 0).all()
    assert np.isfinite(found["reward"]).all()
