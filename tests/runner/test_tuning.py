"""`tune`: the search, the race, and the winner's figure."""

import math

import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError, run, tune
from fastwalk.policies import load_policy
from fastwalk.runner.options import Sampling
from fastwalk.runner.tuning import Ladder, Race
from fastwalk.runner.work import Work
from tests.common import cli, cli_json

SHORT = {"epochs": 500, "seeds": 300, "progress": False}


class Bowl:
    """Trials whose mean is a known function of the parameters, with noise."""

    bounds = -math.inf, math.inf

    def __init__(self, mean, sd):
        self.mean, self.sd = mean, sd

    def scores(self, policies, seeds):
        def noise(policy):
            return np.random.default_rng(list(policy.describe().encode())).normal(size=seeds)

        return [self.mean(**policy.parameters) + self.sd * noise(policy) for policy in policies]


def raced(policy, axes, mean, sd=0.1):
    race = Race(load_policy(policy), axes, Bowl(mean, sd), Sampling.read({"seeds": 4096}))
    race.run()
    return race


@pytest.mark.parametrize("power", [-9, -3.5, 0, 0.5, 7])
def test_the_search_finds_a_minimum_far_from_the_default_or_between_powers(power):
    race = raced("ucb", {"scale": Ladder(1.0)}, lambda scale, **_: (math.log2(scale) - power) ** 2)
    assert race.leader == (pytest.approx(2**power, rel=0.005),)


def test_the_search_ends_at_the_values_that_a_policy_allows_and_on_a_slope_without_end():
    assert 0.7 < raced("ucb", {"rho": Ladder(0.125)}, lambda rho, **_: -100 * rho).leader[0] < 1
    assert raced("ucb", {"scale": Ladder(1.0)}, lambda scale, **_: -scale).leader == (2**20,)
    assert raced("ucb", {"scale": Ladder(1.0)}, lambda **_: 3, sd=0).leader == (1,)


def test_close_candidates_get_the_seeds_and_equal_ones_tie():
    means = {1.0: 0, 2.0: 0, 4.0: 0.3, 8.0: 5}
    race = raced("ucb", {"scale": list(means)}, lambda scale, **_: means[scale], sd=1)
    assert race.rivals() == [(1,), (2,)]
    seeds = [len(scores) for scores in race.scores.values()]
    assert seeds[:2] == [4096, 4096] and seeds[2] < 1024 and seeds[3] == 128


def test_the_winners_figure_is_from_seeds_that_the_race_never_saw():
    table = tune("ring", "ucb", vary={"scale": [0.03, 0.04, 1]}, **SHORT)
    assert list(table) == ["policy", "seeds", "mean", "low", "high", "best", "tied"]
    assert table.policy.tolist() == ["ucb:scale=0.03", "ucb:scale=0.04", "ucb:scale=1"]
    assert table.best.sum() == 1 and table.tied.tolist() == [True, True, False]
    assert table.seeds.tolist() == [300, 300, 128]
    for row in table.itertuples():
        regret = run("ring", row.policy, epochs=500, seeds=600)[0].final()
        assert row.mean == pytest.approx(
            regret[300:].mean() if row.best else regret[: row.seeds].mean()
        )


def test_several_graphs_count_relative_to_uniform_play():
    graphs = ["ring", "ring:nodes=5"]
    row = tune(graphs, "ucb", vary="scale=0.05,1", **SHORT).iloc[1]
    shares = [
        run(graph, "ucb", epochs=500, seeds=128)[0].final().mean()
        / (500 * fastwalk.inspect(graph).gaps.mean())
        for graph in graphs
    ]
    assert row["mean"] == pytest.approx(np.mean(shares), rel=0.005)


def test_with_a_precision_the_winner_gets_the_seeds_that_it_needs():
    table = tune("ring", "ucb", vary="scale=0.05,1", epochs=500, precision="3%")
    best = table[table.best].iloc[0]
    assert 0.02 < max(best.high - best["mean"], best["mean"] - best.low) / best["mean"] <= 0.03


def test_a_stopped_race_resumes_and_a_finished_one_runs_nothing(out, monkeypatch):
    whole, real, rounds = tune("ring", "ucb", **SHORT), Work._dispatch, []

    def stopping(*given):
        rounds.append(real(*given))
        if len(rounds) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Work, "_dispatch", stopping)
    with pytest.raises(KeyboardInterrupt):
        tune("ring", "ucb", out=out, **SHORT)
    assert tune("ring", "ucb", out=out, **SHORT).equals(whole)
    rounds.clear()
    assert tune("ring", "ucb", out=out, **SHORT).equals(whole) and not rounds


def test_the_command_makes_a_grid_and_draws_it(tmp_path):
    words = "tune", "ring", "-p", "ucb", "--vary", "scale=0.05,1", "--vary", "rho=0.5, 0.8"
    rows = cli_json(*words, "-T", 300, "-n", 130)
    assert [row["policy"] for row in rows] == [
        f"ucb:scale={scale},rho={rho}" for scale in (0.05, 1) for rho in (0.5, 0.8)
    ]
    shown = cli(*words, "-T", 300, "-n", 130, "--plot", tmp_path / "tuned.png").stdout
    assert f"Choose -p {next(row['policy'] for row in rows if row['best'])}." in shown
    assert (tmp_path / "tuned.png").read_bytes().startswith(b"\x89PNG")


def test_a_plug_in_is_named_as_it_would_be_typed(plug_in):
    table = tune("ring", f"{plug_in}:Fixed", vary="node=0,1,2", epochs=10, seeds=4)
    assert table.policy[table.best].tolist() == [f"{plug_in}:Fixed:node=1"]


@pytest.mark.parametrize(
    ("graphs", "policy", "vary", "cause"),
    [
        ("ring", "greedy", "scale", "unknown greedy parameter 'scale'"),
        ("ring", "ucb", "rho", "no positive number to search around"),
        ("ring", "ucb", "scale=1,x", "scale must be a finite number"),
        ("ring", "ucb", ["scale", "scale=1"], "varied twice"),
        ("ring", "track-reward", "delta=0.1", "is a rule that stops"),
        (["ring", "ring"], "ucb", "scale", "named twice"),
        (["ring", "adversarial-ring"], "ucb", "scale", "uniform play has no regret"),
        ([], "ucb", "scale", "no graph"),
    ],
)
def test_refusals(graphs, policy, vary, cause):
    with pytest.raises(FastwalkError, match=cause):
        tune(graphs, policy, vary=vary, epochs=10, adversary="none")
