"""Checkpoints, phases and late feedback, from the command line, Python and sweep files."""

import h5py
import numpy as np
import pytest

from fastwalk import FastwalkError, Graph, estimate_sweep, load, merge, run, sweep
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.engine.simulation import simulate
from fastwalk.graphs.families import load_graph
from fastwalk.policies import load_policy
from fastwalk.runner.options import Checkpoints
from fastwalk.runner.sweeps import read_sweep
from tests.common import assert_same, cli

SMALL = {"epochs": 200, "seeds": 5, "checkpoints": "linear:4"}


@pytest.mark.parametrize(
    ("given", "horizon", "epochs"),
    [
        (4, 1000, [1, 10, 100, 1000]),
        ("4e0", 2, [0, 0, 1, 2]),
        ("linear:4", 1000, [250, 500, 750, 1000]),
        (" Linear: 3", 1000, [333, 666, 1000]),
        ("linear:4", 3, [0, 1, 2, 3]),
        ("100,500,1000", 1000, [100, 500, 1000]),
        ("100,200,300", 1000, [100, 200, 300, 1000]),
        ("5e2, 1, 500", 1000, [1, 500, 1000]),
        ("500,", 1000, [500, 1000]),
        ([500], 1000, [500, 1000]),
        (np.array([100, 500, 1000]), 400, [0, 100, 400]),
    ],
)
def test_checkpoints(given, horizon, epochs):
    assert Checkpoints.read(given).epochs([horizon, 1000])[horizon] == epochs


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("1,000", "two ways"),
        ("1,500", "two ways"),
        ("100,1,000", "two ways"),
        ("10,2000", "2,000 is past the horizon"),
        ("0,5", "at least 1"),
        ("5,,6", "whole number"),
        ("linear", "whole number"),
        ("even:5", "linear:100"),
        ("linear:1e6", "at most"),
        ([], "empty"),
    ],
)
def test_checkpoints_that_are_refused(given, message):
    with pytest.raises(FastwalkError, match=message):
        Checkpoints.read(given).epochs([1000])


def test_other_checkpoints_never_join_an_experiment(out):
    run("ring", "ucb", out=out, **SMALL)
    with pytest.raises(FastwalkError, match="checkpoints are at other epochs"):
        run("ring", "ucb", out=out, **(SMALL | {"checkpoints": 4}))


def test_each_way_of_asking_gives_the_engines_numbers(out, tmp_path):
    later = [f"ring:best={best}" for best in (4, 7)]
    conditions = {"period": 30, "delay": 5, "batch": 2}
    graphs = [load_graph(name) for name in ("ring", *later)]
    experiment = Experiment(graphs[0], load_policy("ucb"), None, 200, then=graphs[1:], **conditions)
    rows = simulate(Job(experiment, 0, np.array([20, 50, 200]), ("dynamic", "best")), range(5))

    options = SMALL | conditions | {"then": later, "record": ["dynamic", "best"]}
    options["checkpoints"] = [20, 50]
    results = run("ring", "ucb", **options)
    for name, expected in rows.items():
        np.testing.assert_array_equal(results[0].rows(name), expected)
    assert_same(sweep({"graphs": "ring", "policies": "ucb"} | options), results)

    words = ["run", "ring", "-p", "ucb", "-T", 200, "-n", 5, "--checkpoints", "20,50"]
    words += ["--then", later[0], "--then", later[1], "--record", "dynamic", "--record", "best"]
    words += [f"--{key}={value}" for key, value in conditions.items()]
    paths = [tmp_path / "0.h5", tmp_path / "1.h5"]
    for index, path in enumerate(paths):
        assert cli(*words, "--shard", f"{index}/2", "-o", path).exit_code == 0
    assert_same(merge(paths, out), results)
    with h5py.File(out) as file:
        assert (file.attrs["format_version"], file["best"].dtype) == (3, np.int64)


def test_conditions_extend_a_file_as_experiments_of_their_own(out):
    for conditions in {}, {"delay": 0, "batch": 1}, {"delay": 9}, {"batch": 9}, {"delay": 9}:
        run("ring", "ucb", out=out, **SMALL, **conditions)
    results = load(out)
    assert len(results) == len({outcome.final().tobytes() for outcome in results}) == 3
    assert_same(results[1:2], run("ring", "ucb", delay=9, **SMALL))


def test_a_replay_can_be_late_but_has_no_phases(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("path,count\na > b,40\nb,40\n")
    words = "replay", log, "-p", "greedy", "-T", 50, "-n", 2, "--format", "csv"
    # b earns 1 less than a, and is played in every other epoch until both walks have arrived.
    assert ",6.0," in cli(*words, "--delay", 10).stdout
    assert "drop --then" in cli(*words, "--then", "ring").stderr


def test_phases_without_names_of_their_own_are_told_apart():
    first, second = (Graph.from_matrix([[p, 0.1], [0.1, 0.5]]) for p in (0.1, 0.8))
    (outcome,) = run(first, "ucb", then=[second, first], **SMALL)
    assert f"then phase 2 {first.name} + {first.name}" in str(outcome)


def test_lists_are_axes_but_then_is_one_value():
    def read(**spec):
        experiments = [job.experiment for job in read_sweep({"policies": "ucb"} | spec)[0]]
        return [([g.name for g in e.then], e.period, e.delay, e.batch) for e in experiments]

    a, b = "ring:best=4", "ring:best=7"
    assert read(graphs="ring", then=[a, b], period=[10, 20], delay=[0, 3], batch=2) == [
        ([a, b], period, delay, 2) for period in (10, 20) for delay in (0, 3)
    ]
    assert read(graphs="ring", then=[[], [a], [b, a]], period=10) == [
        ([], None, 0, 1),
        ([a], 10, 0, 1),
        ([b, a], 10, 0, 1),
    ]
    assert [row[0] for row in read(graphs="ring", then={"name": "ring", "best": [4, 7]})] == [
        [a],
        [b],
    ]
    own = [{"name": "ring", "then": a, "period": 5}, "ring:nodes=4"]
    assert read(graphs=own) == [([a], 5, 0, 1), ([], None, 0, 1)]
    for spec, message in [
        ({"period": 5}, "name another"),
        ({"then": [a, "rnig"]}, r"then\[1\]: unknown graph"),
        ({"delay": [0, -1]}, "delay must be at least 0"),
        ({"delay": range(400), "batch": range(1, 400)}, "over the limit"),
    ]:
        with pytest.raises(FastwalkError, match=message):
            read(graphs="ring", **spec)


def test_a_dry_run_tells_conditions_apart():
    found = estimate_sweep({"graphs": "ring", "policies": "ucb", "delay": [0, 5]} | SMALL)
    assert list(found.experiments["delay"]) == [0, 5]
