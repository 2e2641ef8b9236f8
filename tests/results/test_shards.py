"""Shards, merging, and saving."""

import contextlib
import itertools
import math
import random
import shutil
from pathlib import Path

import h5py
import pytest
import xarray as xr

from fastwalk import FastwalkError, FastwalkWarning, load, merge, run, sweep
from fastwalk.results.shards import Shard
from tests.common import GRAPH, assert_same, before_each_task, cli, cli_json, finished

SMALL = {"epochs": 40, "seeds": 11, "checkpoints": 5, "record": ["plays", "reward"]}


@pytest.fixture
def shards(tmp_path):
    def make(count, work=run, *arguments, only=None, **options):
        paths = [tmp_path / f"part-{index}.h5" for index in range(count)]
        for index in range(count) if only is None else only:
            work(*arguments, shard=(index, count), out=paths[index], **options)
        return paths

    return make


@pytest.mark.parametrize(
    ("experiments", "seeds", "count"),
    [(1, 1, 1), (1, 3, 6), (2, 64, 7), (7, 1000, 6), (3000, 1, 6), (1000, 3, 7)],
)
def test_shards_cover_each_seed_of_each_experiment_once(experiments, seeds, count):
    run = [f"policy-{n} on ring at T = 10" for n in range(experiments)]
    cuts = [Shard(index, count).of(run, seeds) for index in range(count)]
    work = [[(each, seed) for each in run for seed in cut.share(each)] for cut in cuts]
    assert sorted(itertools.chain(*work)) == sorted(itertools.product(run, range(seeds)))
    if experiments * seeds >= 600:
        assert max(map(len, work)) <= 1.1 * experiments * seeds / count
    alone = Shard(0, count).of(run[-1:], seeds)
    assert alone.share(run[-1]).tolist() == cuts[0].share(run[-1]).tolist()


@pytest.mark.parametrize("count", [1, 3, 13])  # with 13, two have no seed
def test_merged_shards_equal_the_whole_run(shards, out, count):
    paths = shards(count, run, "ring", **SMALL)
    assert_same(merge(paths[::-1], out), run("ring", **SMALL))
    assert cli("summary", paths[-1]).exit_code == 0
    more = SMALL | {"seeds": 12}
    assert_same(run("ring", out=out, **more), run("ring", **more))


def test_a_shard_takes_its_share_of_the_disk_and_names_its_seeds(shards, out):
    options = {"epochs": 10, "seeds": 2000}
    first, second, *_ = shards(4, run, "ring", "ucb", only=[0, 1], **options)
    run("ring", "ucb", out=out, **options)
    assert first.stat().st_size < 0.27 * out.stat().st_size
    with xr.open_dataset(second) as shard, xr.open_dataset(out) as whole:
        assert shard["seed"].values.tolist() == list(range(1, 2000, 4))
        assert shard["regret"].equals(whole["regret"].sel(seed=shard["seed"]))


def test_shards_resume_and_grow(shards, out):
    paths = shards(3, run, "ring", "ucb", **SMALL)
    with h5py.File(paths[1], "r+") as file:
        file["done"][0, 2:], file["regret"][0, 2:] = 0, -1
    with pytest.warns(FastwalkWarning, match="shard 1/3 in .*part-1.h5 has 2 unfinished seeds"):
        assert merge(paths, out)[0].done().nonzero()[0].tolist() == [0, 1, 2, 3, 4, 5, 6, 8, 9]
    more = SMALL | {"seeds": 12}
    shards(3, run, "ring", ["greedy", "ucb"], **more)
    assert_same(merge(paths, out, overwrite=True), run("ring", ["ucb", "greedy"], **more))


def test_experiments_of_fewer_seeds_than_shards_keep_every_shard_busy(shards, out):
    scales = [1 + step for step in range(40)]
    grid = {"graphs": "ring", "policies": {"name": "ucb", "scale": scales}} | SMALL | {"seeds": 1}
    paths = shards(4, sweep, grid)
    counts = [finished(path) for path in paths]
    assert sum(counts) == 40 and min(counts) >= 5
    assert_same(merge(paths[::-1], out), sweep(grid))


def test_a_trial_of_one_seed_grows_to_the_real_run_and_a_lost_shard_is_run_again(shards, out):
    for seeds in 1, 100:
        options = SMALL | {"seeds": seeds}
        paths = shards(4, run, "ring", **options)
        assert_same(merge(paths, out, overwrite=True), run("ring", **options))
    for lost, path in enumerate(paths):
        path.unlink()
        shards(4, run, "ring", only=[lost], **options)
        assert_same(merge(paths, out, overwrite=True), run("ring", **options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("history", range(6))
def test_any_history_of_edits_stops_and_losses_merges_to_the_whole_run(
    shards, site, out, monkeypatch, history
):
    rng = random.Random(history)
    count, tasks_left, versions = rng.choice([2, 3, 4]), [math.inf], itertools.count(126)

    def stop_when_due(*_):
        tasks_left[0] -= 1
        if tasks_left[0] < 0:
            raise ZeroDivisionError

    before_each_task(monkeypatch, stop_when_due)
    scales = [1]
    for _ in range(4):
        if edited := rng.random() < 0.3:
            site.write_text(GRAPH.replace("0.125", f"0.{next(versions)}"))
        scales.insert(rng.randrange(len(scales) + 1), len(scales) + 1)
        policies = {"name": "ucb", "scale": scales if edited else rng.sample(scales, 2)}
        grid = SMALL | {"graphs": ["ring", str(site)], "policies": policies}
        grid["seeds"] = rng.choice([1, 2, 3, 5, 9])
        options = {"replace": True, "threads": 1}
        for index in rng.sample(range(count), rng.randrange(count)):
            tasks_left[0] = rng.randrange(4)
            with contextlib.suppress(ZeroDivisionError):
                shards(count, sweep, grid, only=[index], **options)
        tasks_left[0] = math.inf
        paths = shards(count, sweep, grid, **options)
        if rng.random() < 0.5:
            paths[lost := rng.randrange(count)].unlink()
            shards(count, sweep, grid, only=[lost], **options)
        merged = {str(each): each for each in merge(rng.sample(paths, count), out, overwrite=True)}
        for truth in sweep(grid):
            found = merged[str(truth)]
            assert found.done()[: grid["seeds"]].all()
            for quantity in "regret", "plays":
                assert (found.rows(quantity)[: grid["seeds"]] == truth.rows(quantity)).all()


def test_a_new_experiment_leaves_the_others_where_they_are(shards, out, monkeypatch):
    policies, simulated = [f"ucb:scale={scale}" for scale in range(2, 8)], set()
    options = SMALL | {"seeds": 2}
    shards(3, run, "ring", policies, **options)
    before_each_task(monkeypatch, lambda job, _: simulated.add(job.name))
    paths = shards(3, run, "ring", ["greedy", *policies], **options)
    assert simulated == {"greedy"} and sum(map(finished, paths)) == 14
    assert_same(merge(paths, out), run("ring", [*policies, "greedy"], **options))


@pytest.mark.parametrize(
    ("name", "policies", "seeds"),
    [("seeds", ["ucb"], 5), ("dealt", ["ucb:scale=2", "ucb", "ucb:scale=3"], 1)],
)
def test_shards_that_release_1_1_wrote_merge_and_grow(shards, tmp_path, out, name, policies, seeds):
    """Each pair is `run ring:nodes=4 -T 20 --checkpoints 3`, with these policies and seeds."""
    stored = [Path(__file__).with_name(f"format-2-{name}-{index}.h5") for index in range(2)]
    paths = [shutil.copy(path, tmp_path / f"part-{n}.h5") for n, path in enumerate(stored)]
    arguments, options = ("ring:nodes=4", policies), {"epochs": 20, "checkpoints": 3}
    assert_same(merge(paths[::-1], out), run(*arguments, seeds=seeds, **options))
    with pytest.raises(FastwalkError, match="shard 1/2 is missing"):
        merge(paths[0], out, overwrite=True)
    shards(2, run, *arguments, seeds=9, **options)
    grown, whole = merge(paths, out, overwrite=True), run(*arguments, seeds=9, **options)
    assert {str(each): each.rows().tolist() for each in grown} == {
        str(each): each.rows().tolist() for each in whole
    }


def test_a_missing_shard_is_named(shards, out):
    paths = shards(4, run, "ring", "ucb", **SMALL)
    with pytest.raises(FastwalkError, match=r"shard 2/4 is missing from the run that made \S*-0"):
        merge([paths[0], paths[1], paths[1], paths[3]], out)
    with pytest.raises(FastwalkError, match="shards 0/4, 2/4, 3/4 are missing"):
        merge(paths[1], out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, r"has the root seed 0, and \S*part-1.h5 has the root seed 1"),
        ({"checkpoints": 6}, "has 5 checkpoints"),
        ({"record": ["plays"]}, "records of regret, plays, reward, and"),
        ({"playable": ["1", "2"]}, "playable nodes of ring has changed"),
        ({"seeds": 13}, "seed 12 of ucb .* one is missing or is of another run"),
        ({"epochs": 41}, "seed 1 of ucb on ring at T = 40 falls to none of these shards"),
    ],
)
def test_unlike_shards_are_refused(shards, out, change, message):
    paths = shards(2, run, "ring", "ucb", only=[0], **SMALL)
    shards(2, run, "ring", "ucb", only=[1], **(SMALL | change))
    with pytest.raises(FastwalkError, match=message):
        merge(paths, out)
    assert not out.exists()


def test_files_of_different_experiments_merge_unless_a_name_means_two_things(tmp_path, site, out):
    a, b = tmp_path / "a.h5", tmp_path / "b.h5"
    run(site, "ucb", out=a, **SMALL)
    run("ring", "ucb", out=a, **SMALL)
    run(site, ["greedy", "ucb"], out=b, **(SMALL | {"seeds": 14}))
    rows = cli_json("merge", a, b, "-o", out)
    assert [(row["graph"], row["policy"], row["seeds"]) for row in rows] == [
        ("site.csv", "ucb", 14),
        ("ring", "ucb", 11),
        ("site.csv", "greedy", 14),
    ]
    assert_same(load(out)[::-2], load(b))
    assert load(out)[1].graph.digest == load(a)[1].graph.digest
    assert "--overwrite" in cli("merge", a, b, "-o", out).stderr

    site.write_text(GRAPH.replace("0.125", "0.126"))
    run(site, "greedy", out=b, overwrite=True, **SMALL)
    with pytest.raises(FastwalkError, match=r"b\.h5 with \S*a\.h5: the graph site"):
        merge([a, b], out, overwrite=True)


def test_a_file_holds_one_shard_or_a_whole_run(out, tmp_path):
    run("ring", "ucb", shard="0/2", out=out, **SMALL)
    run("ring", "ucb", out=tmp_path / "whole.h5", **SMALL)
    for shard, path in ("1/2", out), ("0/3", out), (None, out), ("0/2", tmp_path / "whole.h5"):
        with pytest.raises(FastwalkError, match=r"(shard 0/2|a whole run), and this run has"):
            run("ring", "ucb", shard=shard, out=path, **SMALL)


@pytest.mark.parametrize(
    ("shard", "message"),
    [("4/4", "the last is 3/4"), ("/4", "whole number"), ("1", "I/N"), ("0/0", "at least 1")],
)
def test_a_shard_that_is_none(out, shard, message):
    assert message in cli("run", "ring", "--shard", shard, "-o", out).stderr
    assert "file of its own" in cli("run", "ring", "--shard", "0/2").stderr


def test_results_in_memory_or_in_a_file_are_saved_and_can_be_extended(out, swept):
    run("ring", **SMALL).save(out)
    more = SMALL | {"seeds": 13}
    assert_same(run("ring", out=out, **more), run("ring", **more))
    chosen = swept.select(nodes=5, epochs=100)[::-1]
    with pytest.raises(FastwalkError, match="exists"):
        chosen.save(out)
    chosen.save(out, overwrite=True)
    assert_same(load(out), chosen)
    assert load(out)[0].graph.digest == chosen[0].graph.digest
    with pytest.raises(FastwalkError, match="input itself"):
        load(out)[:1].save(out, overwrite=True)
