"""Split ensembles have the mean of plain seeds, and a row depends only on its own index."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from distributed import Client
from scipy import stats

import fastwalk
from fastwalk import rng
from fastwalk.engine import cpu, ensembles, splitting
from fastwalk.engine.experiment import SPLIT_NUMERICS
from fastwalk.engine.simulation import Simulation
from fastwalk.graphs.families import load_graph
from fastwalk.policies import POLICIES
from tests.engine.internals import selecting_by
from tests.engine.support import experiment, irregular, job, logged, run, simulate
from tests.naive import Chain


class Doubts(NamedTuple):
    cured: np.ndarray  # [lane]
    finished: np.ndarray  # [1]: the last epoch, kept once for all lanes
    patience: int


@dataclass(frozen=True)
class Stubborn(fastwalk.Policy):
    """Plays node 0 until it is cured, and then node 1. It lasts t with chance 10/(10 + t)."""

    patience: int = 10**9
    warms_up = False

    def start(self, problem, lanes):
        return Doubts(np.zeros(lanes, np.int64), np.zeros(1, np.int64), self.patience)

    @staticmethod
    def choose(s, lane, t, words):
        if rng.uniform(words, lane) * (11 + s.finished[0]) < 1:
            s.cured[lane] = 1
        return s.cured[lane + 1_000 * (t > s.patience)]

    @staticmethod
    def finish(s, lane, t):
        s.finished[0] = t


def split(source, policy, epochs, count, *, checkpoints=8, width=None, **conditions):
    trial = experiment(source, policy, epochs, split=True, **conditions)
    return simulate(trial, count, checkpoints=checkpoints, width=width)["regret"]


def errors_from(rows, truth):
    """How many standard errors each checkpoint's mean lies from the truth."""
    return abs(rows.mean(axis=0) - truth) / (stats.sem(rows) + 1e-12)


def test_uniform_play_has_its_exact_regret():
    graph = irregular()
    value = Chain(graph).values()
    rows = split(graph, "uniform", 2_000, 40)
    assert errors_from(rows, (value.max() - value.mean()) * np.arange(250, 2_001, 250)).max() < 4


def test_a_plug_in_with_a_heavy_tail_has_its_exact_regret_for_far_less_variance():
    value, epochs = Chain(load_graph("ring")).values(), np.arange(1, 20_001)
    lasts, gap = 10 / (10 + epochs), value[1] - value[0]
    rows = split("ring", Stubborn(), 20_000, 300, checkpoints=[50, 100, 101, 1_000, 20_000])
    assert errors_from(rows, gap * lasts.cumsum()[[49, 99, 100, 999, -1]]).max() < 4
    variance_of_a_seed = gap**2 * (((2 * epochs - 1) * lasts).sum() - lasts.sum() ** 2)
    # The mean of its 128 lanes, all played to the end, would have a 128th of that.
    assert rows[:, -1].var() < variance_of_a_seed / 128


@pytest.mark.parametrize(
    ("source", "policy", "conditions"),
    [
        ("ring", "greedy", {}),
        ("star:nodes=5", "ucb1", {}),
        (irregular(), "thompson:scale=0.125", {"playable": ("n1", "n2", "n4")}),
        (logged(), "greedy", {}),
        ("grid", "greedy", {"delay": 7, "batch": 30}),
    ],
)
def test_ensembles_agree_with_plain_seeds(source, policy, conditions):
    plain = simulate(experiment(source, policy, 1_600, **conditions), 8_000, checkpoints=8)[
        "regret"
    ]
    rows = split(source, policy, 1_600, 120, **conditions)
    error = np.hypot(stats.sem(plain), stats.sem(rows))
    assert (abs(plain.mean(axis=0) - rows.mean(axis=0)) < 4 * error).all()
    assert error[-1] < 0.04 * plain[:, -1].mean()


def test_resampling_keeps_each_lanes_weight_on_average():
    schedule, count = splitting.Schedule(lanes=8, ends=(100, 200, 400)), 20_000
    weight = np.array([0.02, 0.3, 0.08, 0.25, 0.05, 0.1, 0.2])
    rate = np.tile([1, 0, 0.9, 0, 0.3, 0.01, 0.25], count)
    lanes = splitting.Lanes(np.arange(count).repeat(7), np.tile(weight, count))
    streams = rng.streams(0, rng.Purpose.ENSEMBLE, range(count))
    parents, drawn = splitting.resample(schedule, 200, lanes, rate, streams)
    np.testing.assert_allclose(np.bincount(drawn.ensemble, drawn.weight), 1)
    handed_on = np.bincount(parents, drawn.weight, len(rate)).reshape(count, 7)
    assert errors_from(handed_on, weight).max() < 4


def test_an_ensemble_has_a_bounded_number_of_lanes_where_none_settles():
    work = job(experiment("ring", "uniform", 1_000, split=True), checkpoints=1)
    driver, most = ensembles.Ensembles(work, range(3)), 0
    while driver.epochs_done < 3_000:
        driver.advance()
        most = max(most, driver.lanes)
    assert 3 * 128 <= most < 3 * 136


def assert_same_for_any_grouping(source, policy, monkeypatch, **conditions):
    whole = split(source, policy, 600, 4, checkpoints=[30, 250, 600], **conditions)
    assert len(set(whole[:, -1])) == 4
    monkeypatch.setattr(ensembles, "block_lanes", lambda *_: 50)
    some = split(source, policy, 600, range(1, 4, 2), checkpoints=[250, 600], width=1, **conditions)
    np.testing.assert_array_equal(some, whole[1::2, 1:])


@pytest.mark.parametrize("policy", POLICIES)
def test_a_row_depends_on_no_other_row_nor_on_blocks_or_checkpoints(policy, monkeypatch):
    assert_same_for_any_grouping(irregular(), policy, monkeypatch)


def test_nor_with_trees_and_late_feedback(monkeypatch):
    with selecting_by("tree"):
        assert_same_for_any_grouping(irregular(30), "ucb:scale=0.03", monkeypatch, delay=3, batch=7)


def test_ensembles_that_are_saved_at_any_moment_go_on_with_the_same_bits(monkeypatch):
    work = job(experiment("ring", "greedy", 600, split=True, delay=3, batch=7), checkpoints=9)
    whole, state, progress = Simulation(work, range(4)), None, [0]
    while not whole.finished:
        whole.advance()
    monkeypatch.setattr(cpu.Driver, "run_briefly", lambda self, last: self.run(last, 8_000) > 0)
    while progress[-1] < 4 * 600:
        resumed = Simulation(work, range(4), 3)
        if state:
            resumed.restore(state)
        assert resumed.epochs_done == progress[-1]
        progress.append(progress[-1] + resumed.advance())
        state = {name: array.copy() for name, array in resumed.state().items()}
    assert len(progress) > 20
    assert progress == sorted(progress)
    np.testing.assert_array_equal(resumed.rows["regret"], whole.rows["regret"])


def test_a_plug_in_that_fails_in_a_later_stage_is_traced_to_its_line():
    with pytest.raises(fastwalk.FastwalkError, match=r"in epoch 701.*test_split.py.*IndexError"):
        split("ring", Stubborn(patience=700), 2_000, 3)


@dataclass(frozen=True)
class Flat(Stubborn):
    def start(self, problem, lanes):
        return super().start(problem, 2 * lanes)


@pytest.mark.parametrize(
    ("policy", "conditions", "options", "named"),
    [
        ("greedy", {"then": ["ring:best=3"]}, {}, "--then"),
        ("greedy", {"adversary": "spoiler"}, {}, "spoiler"),
        ("greedy", {}, {"record": ["plays"]}, "plays"),
        ("greedy", {}, {"device": "cuda"}, "--device cuda"),
        (Flat(), {}, {}, "lane axis"),
    ],
)
def test_what_it_cannot_serve_is_refused_by_name(policy, conditions, options, named):
    assert not job(experiment("ring", policy, 500, **conditions), **options).can_split
    with pytest.raises(fastwalk.FastwalkError, match=f"--split can't .*{named}"):
        job(experiment("ring", policy, 500, split=True, **conditions), **options)


def test_a_split_run_is_the_same_however_it_is_divided(tmp_path):
    def rows(seeds=12, **options):
        return run("ring", "greedy", epochs=900, seeds=seeds, split=True, **options)[0].rows()

    whole, shards = rows(threads=1), [tmp_path / f"{i}.h5" for i in range(2)]
    np.testing.assert_array_equal(rows(threads=3), whole)
    rows(5, out=tmp_path / "extended.h5")
    np.testing.assert_array_equal(rows(out=tmp_path / "extended.h5"), whole)
    for i, path in enumerate(shards):
        run("ring", "greedy", epochs=900, seeds=12, split=True, shard=(i, 2), out=path)
    np.testing.assert_array_equal(fastwalk.merge(shards, tmp_path / "all.h5")[0].rows(), whole)
    with Client(processes=False, n_workers=2, dashboard_address=None) as client:
        np.testing.assert_array_equal(rows(executor=client), whole)


def test_a_file_keeps_split_and_plain_rows_apart(tmp_path):
    options = {"epochs": 900, "seeds": 12, "out": tmp_path / "both.h5"}
    plain = run("ring", "greedy", **options)[0].rows()
    run("ring", "greedy", split=True, **options)
    both = fastwalk.load(options["out"])
    assert both.summary()["split"].tolist() == [False, True]
    np.testing.assert_array_equal(both[0].rows(), plain)
    assert both[1].final().std() < both[0].final().std() / 3


def test_the_numbers_are_those_of_the_stored_version():
    """If they must change, raise SPLIT_NUMERICS."""
    final = split("ring", "greedy", 30_000, 2)[:, -1]
    pinned = pytest.approx([344.61168819325087, 293.12029408377816], rel=1e-10)
    assert (SPLIT_NUMERICS, final.tolist()) == (1, pinned)
