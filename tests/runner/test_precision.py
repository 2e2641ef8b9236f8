"""Adding seeds until an interval is narrow enough."""

import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError, FastwalkWarning, run
from fastwalk.results.intervals import interval
from fastwalk.runner import precision
from fastwalk.runner.options import Precision
from fastwalk.runner.work import Work
from tests.common import assert_same, cli, cli_json
from tests.engine.support import logged

SHORT = {"epochs": 300, "checkpoints": 3, "progress": False}
BOTH = ["greedy", "ucb"]


def reach(row):
    return max(row.high - row["mean"], row["mean"] - row.low)


@pytest.mark.parametrize("asked", ["10%", 8])
def test_each_experiment_stops_at_the_first_round_that_is_precise(asked):
    results = run("ring", BOTH, precision=asked, **SHORT)
    greedy, ucb = (row for _, row in results.summary().iterrows())
    assert greedy.seeds > 4 * ucb.seeds
    for row in greedy, ucb:
        assert reach(row) <= (0.1 * row["mean"] if asked == "10%" else 8)
    for seeds in list(precision.rounds(greedy.seeds))[:-1]:
        row = run("ring", "greedy", seeds=seeds, **SHORT).summary().iloc[0]
        assert reach(row) > (0.1 * row["mean"] if asked == "10%" else 8)
    plain = run("ring", "greedy", seeds=greedy.seeds, **SHORT)
    np.testing.assert_array_equal(results[0].rows(), plain[0].rows())


def test_a_finer_precision_extends_a_file_to_a_fresh_runs_numbers(out):
    coarse = run("ring", BOTH, precision="30%", out=out, threads=1, **SHORT).summary()
    fine = run("ring", BOTH, precision="10%", out=out, threads=3, **SHORT)
    fresh = run("ring", BOTH, precision="10%", **SHORT)
    assert fine.summary().seeds[0] > coarse.seeds[0]
    assert fine.summary().equals(fresh.summary())
    for ours, theirs in zip(fastwalk.load(out), fresh, strict=True):
        np.testing.assert_array_equal(ours.rows(), theirs.rows())


def test_a_run_that_is_stopped_in_every_other_round_ends_the_same(out, monkeypatch):
    fresh, real, calls = run("ring", BOTH, precision="15%", **SHORT).summary(), Work._dispatch, []

    def stopping(work, tasks):
        calls.append(None)
        if len(calls) % 2:
            return real(work, tasks)
        real(work, [task[: len(task.seeds) // 2] for task in tasks])
        raise KeyboardInterrupt

    monkeypatch.setattr(Work, "_dispatch", stopping)
    for stops in range(100):
        try:
            resumed = run("ring", BOTH, precision="15%", out=out, **SHORT)
            break
        except KeyboardInterrupt:
            assert fastwalk.load(out).summary().short[0], stops
    assert stops > 3 and resumed.summary().equals(fresh)


def test_an_experiment_that_runs_out_of_seeds_is_marked(out):
    with pytest.warns(FastwalkWarning, match="greedy .* short of the precision 5% after 100 seeds"):
        run("ring", BOTH, precision="5%", seeds=100, out=out, **SHORT)
    table = fastwalk.load(out).summary()
    assert table.short.tolist() == [True, False] and table.seeds.tolist() == [100, 32]
    assert "short" in cli("summary", out).stdout


def test_the_command_a_sweep_and_a_replay_take_it():
    [row] = cli_json("run", "ring", "-p", "greedy", "-T", 300, "--precision", "20%")
    grid = {"graphs": "ring", "policies": "greedy", "epochs": 300, "precision": "20%"}
    swept = fastwalk.sweep(grid, progress=False)
    assert_same(swept, run("ring", "greedy", epochs=300, seeds=row["seeds"], progress=False))
    with pytest.warns(FastwalkWarning, match="in doubt"):
        replayed = run(logged(), "greedy", precision="5%", **SHORT).summary().iloc[0]
    assert replayed.seeds > 32 and reach(replayed) <= 0.05 * replayed["mean"]


def test_splitting_is_advised_only_for_a_long_run_with_a_heavy_tail(monkeypatch, recwarn):
    options = {"epochs": 10_000, "checkpoints": 1, "progress": False}
    run("ring", "greedy", precision="40%", **options)
    monkeypatch.setattr(precision, "_LONG_SECONDS", 0)
    run("ring", "ucb", precision="1%", **options)
    assert not recwarn
    with pytest.warns(FastwalkWarning, match="--split may"):
        run("ring", "greedy", precision="40%", **options)


def test_the_interval_at_the_stop_covers_the_mean():
    population = run("ring", "greedy", epochs=3_000, seeds=8_000, checkpoints=1)[0].final()
    bounds, asked = (0, 3_000 * fastwalk.inspect("ring").gaps.max()), Precision(30, True)
    covered = []
    for sample in np.random.default_rng(0).choice(population, (300, 8_000)):
        for seeds in precision.rounds(len(sample)):
            found = interval(sample[:seeds], bounds=bounds)
            if precision.shortfall(found, asked) <= 1:
                break
        covered.append(found.low <= population.mean() <= found.high)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("bad", ["0", "-1%", "x", "%", "1,5%", "nan", "inf"])
def test_a_bad_precision_is_a_bad_option(bad):
    result = cli("run", "ring", "--precision", bad)
    assert result.exit_code == 2 and "such as 2%" in result.stderr


def test_refusals(out):
    with pytest.raises(FastwalkError, match="a shard sees only its own seeds"):
        run("ring", precision="5%", shard="0/2", out=out)
    with pytest.raises(FastwalkError, match="rules have none"):
        fastwalk.identify("ring", precision="5%")
    with pytest.raises(FastwalkError, match="one number for the whole sweep"):
        fastwalk.sweep({"graphs": "ring", "precision": ["5%", "1%"]})
    assert not out.exists()


@pytest.mark.parametrize(("policy", "asked", "factor"), [("ucb", "0.2%", 2), ("greedy", "10%", 4)])
def test_early_rounds_forecast_the_seeds_needed(policy, asked, factor):
    """Even under a light tail, the variance of 64 seeds has a standard error of a fifth."""
    regret = run("ring", policy, epochs=10_000, precision=asked, checkpoints=1)[0].final()
    for seeds in 64, 256, 1024:
        needed = precision.seeds_needed(interval(regret[:seeds]), Precision.read(asked, ""))
        assert len(regret) / factor < needed < len(regret) * factor
