"""Experiments with unlike numbers of seeds, rounds of seeds, and what other tools then read."""

import contextlib
import os

import h5py
import numpy as np
import pytest
import xarray as xr

from fastwalk import FastwalkError, load, merge, run
from fastwalk.results import writer
from fastwalk.runner.sweeps import read_sweep
from fastwalk.runner.work import Work
from tests.common import assert_same, before_each_task

SMALL = {"epochs": 20, "checkpoints": 10, "record": ["plays", "reward"], "threads": 1}


def plan_of(out, precision="2%", seeds=32):
    grid = {"graphs": "ring", "epochs": 20, "checkpoints": 4, "record": ["plays"], "seeds": seeds}
    return Work(*read_sweep(grid | {"precision": precision}, out=out, progress=False))


def work(plan):
    """Do a plan's work, with each row's number as its regret. Return how many rows that was."""
    if tasks := plan.missing():
        plan.store.create()
    for task in tasks:
        numbers = np.arange(task.rows.start, task.rows.stop)[:, None]
        rows = {"regret": numbers * np.ones(4), "plays": numbers * np.ones(9, int)}
        plan.store.write(task.place, task.rows, rows)
    return sum(len(task.rows) for task in tasks)


def in_rounds(plan, goals):
    """Give each job a quarter more seeds in each round, up to its goal. Return the rows done."""
    goals, seeds = dict(zip(plan.jobs, goals, strict=True)), dict.fromkeys(plan.jobs, 32)
    done = work(plan)
    while raised := {
        job: min(goals[job], n + n // 4) for job, n in seeds.items() if n < goals[job]
    }:
        seeds |= raised
        plan.store.ask(raised, most=10**7)
        done += work(plan)
        for job, count in seeds.items():
            np.testing.assert_array_equal(
                plan.store.final_regrets(job, range(count)), np.arange(count)
            )
    return done


@pytest.fixture
def drafts(monkeypatch):
    """The size of each file that is published."""
    sizes, write = [], writer.Draft.write

    def counted(draft, path, lineage):
        addresses = write(draft, path, lineage)
        sizes.append(path.stat().st_size)
        return addresses

    monkeypatch.setattr(writer.Draft, "write", counted)
    return sizes


@pytest.mark.parametrize("in_file", [False, True])
def test_rounds_of_seeds_cost_few_copies_and_leave_no_spare_room(out, drafts, in_file):
    plan = plan_of(out if in_file else None)
    assert in_rounds(plan, [50_000, 70]) == 50_070
    results = plan.results(short=[0])
    assert results.seeds == 50_000 and list(results.summary()["seeds"]) == [50_000, 70]
    for outcome, seeds in zip(results, (50_000, 70), strict=True):
        np.testing.assert_array_equal(outcome.final(), np.arange(seeds))
        np.testing.assert_array_equal(outcome.rows("plays", 8), np.arange(seeds))
    if in_file:
        size = out.stat().st_size
        assert len(drafts) <= 9 and sum(drafts) < 6 * size  # in 34 rounds
        assert size < 1.1 * 50_070 * (1 + 4 + 8 * 13)
        with h5py.File(out) as file:
            assert file["seeds"][:].tolist() == [50_000, 70]
            assert file["precision"].asstr()[:].tolist() == ["2%", "2%"]
            assert file["short"][:].tolist() == [1, 0]


def test_rounds_resume_and_a_finer_precision_extends(out, drafts):
    with contextlib.closing((plan := plan_of(out)).store):
        in_rounds(plan, [100, 40])
    stopped = load(out)
    assert [entry.short for entry in plan_of(out).store.contents.entries] == [True, True]

    plan = plan_of(out)
    assert plan.store.extent(0) == 100 and in_rounds(plan, [100, 50]) == 10
    first = plan.results()
    with pytest.raises(FastwalkError, match="Load it again"):
        stopped.summary()  # It counts on spare rows, which are gone.
    drafts.clear()
    plan = plan_of(out)
    assert in_rounds(plan, [100, 50]) == 0 and plan.results().seeds == 100 and not drafts

    plan = plan_of(out, "1%")
    assert in_rounds(plan, [400, 50]) == 300 and plan.results().seeds == 400
    assert list(first.summary()["seeds"]) == [100, 50]
    entries = plan_of(out, None).store.contents.entries
    assert [(entry.precision, entry.short) for entry in entries] == [("1%", False)] * 2
    assert {entry.precision for entry in plan_of(out, None, 60).store.contents.entries} == {
        "1%",
        None,
    }


def test_rows_that_no_one_asked_for_cost_no_disk(out, tmp_path):
    run("ring", "ucb", seeds=10_000, out=out, **SMALL)
    alone, policies = out.stat().st_size, [f"ucb:scale={scale}" for scale in range(2, 12)]
    few = run("ring", policies, seeds=3, out=out, **SMALL)
    (truth,) = run("ring", policies[-1], seeds=3, **SMALL)
    np.testing.assert_array_equal(few[-1].rows("plays"), truth.rows("plays"))
    assert_same(load(out)[:1], run("ring", "ucb", seeds=10_000, **SMALL))
    load(out).save(saved := tmp_path / "saved.h5")
    merge([out, saved], merged := tmp_path / "merged.h5")
    for path in out, saved, merged:
        assert path.stat().st_size < 1.2 * alone
        assert list(load(path).summary()["seeds"]) == [10_000] + [3] * 10


@pytest.mark.parametrize("seeds", [6, 2000], ids=["all allocated", "some not"])
def test_a_plain_mean_never_counts_an_unfinished_row_as_zero(out, monkeypatch, seeds):
    means = run("ring", "ucb", seeds=4, out=out, **SMALL).summary()["mean"]
    before_each_task(monkeypatch, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("ring", "greedy", seeds=seeds, out=out, **SMALL)
    with h5py.File(out) as file:
        assert (file["regret"].id.get_storage_size() >= file["regret"].nbytes) == (seeds == 6)
        for name in "regret", "reward":
            assert (np.isnan(file[name][:]) == (file["done"][:] == 0)[:, :, None]).all()
    with xr.open_dataset(out) as dataset:
        np.testing.assert_allclose(dataset["regret"].mean("seed")[:, -1], [*means, np.nan])


def test_counts_by_node_have_dimensions(out):
    options = SMALL | {"record": ["plays", "covers"]}
    run("ring", "ucb", seeds=3, out=out, **options)
    (small,) = run("ring:nodes=4", "ucb", seeds=2, out=out, **options)
    for name in "plays", "covers":
        with xr.open_dataset(out, group=name) as group:
            assert [group[n].dims for n in "01"] == [("seed", "node_9"), ("seed", "node_4")]
            np.testing.assert_array_equal(group["1"][:2], small.rows(name))


@pytest.mark.parametrize("steps_done", range(3))
def test_a_second_writer_that_no_lock_stops_is_noticed(out, tmp_path, steps_done):
    run("ring", "greedy", seeds=2, out=(other := tmp_path / "other.h5"), **SMALL)
    plan = plan_of(out, None)
    steps = [lambda: work(plan), plan.store.commit, plan.results]
    for step in steps[:steps_done]:
        step()
    theirs = other.replace(out).read_bytes()
    message = "was replaced or removed" if steps_done else "another run is writing"
    with pytest.raises(FastwalkError, match=message), contextlib.closing(plan.store):
        steps[steps_done]()
    assert out.read_bytes() == theirs and not list(tmp_path.glob(".*.draft"))


def test_rows_that_a_second_writer_adds_are_not_lost_to_a_copy(out):
    first = plan_of(out, None)
    first.store.create()
    second = plan_of(out, None, seeds=40)
    work(first)
    first.results()
    os.utime(out, ns=(0, 0))  # A clock that ticks slowly might not yet show the write.
    with pytest.raises(FastwalkError, match="another run is writing"):
        work(second)
    assert list(load(out).summary()["seeds"]) == [32, 32]
