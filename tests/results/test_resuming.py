"""Running into a file that already exists."""

import os
import shutil

import h5py
import numpy as np
import pytest

from fastwalk import merge, run
from fastwalk.engine import experiment
from fastwalk.engine.experiment import Experiment
from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.graphs.families import load_graph
from fastwalk.results import load
from fastwalk.results.writer import sole_writer
from fastwalk.runner import entries
from tests.common import GRAPH, PLUG_IN, assert_same, before_each_task, cli, spawn

SMALL = {"epochs": 60, "seeds": 10, "checkpoints": 6}


@pytest.fixture
def simulated(monkeypatch):
    """The (policy, seed) pairs that get simulated."""
    pairs = []
    before_each_task(
        monkeypatch, lambda job, seeds: pairs.extend((job.name, seed) for seed in seeds)
    )
    return pairs


def refused(out, message, *arguments, **options):
    before = out.read_bytes()
    with pytest.raises(FastwalkError, match=message):
        run(*arguments, **(SMALL | options), out=out)
    assert out.read_bytes() == before


def test_the_same_run_again_does_nothing(out, simulated):
    run("ring", out=out, **SMALL)
    before = out.read_bytes()
    simulated.clear()
    assert len(run("ring", out=out, **SMALL)) == 2
    assert not simulated and out.read_bytes() == before


def test_only_the_holes_are_filled(out, simulated):
    truth = run("ring", **SMALL)
    run("ring", out=out, **SMALL)
    with h5py.File(out, "r+") as file:
        for place in (0, 0), (1, 4), (1, 5), (1, 9):
            file["done"][place], file["regret"][place] = 0, -1
    simulated.clear()
    assert_same(run("ring", out=out, **SMALL), truth)
    assert sorted(simulated) == [("greedy", 0), ("ucb", 4), ("ucb", 5), ("ucb", 9)]


def test_more_seeds_and_experiments_extend_the_file(out, simulated):
    options = SMALL | {"record": ["plays", "realised"]}
    first = run("ring", "ucb", out=out, **options)
    out.chmod(0o640)
    simulated.clear()
    grown = run("ring", ["greedy", "ucb"], out=out, **(options | {"seeds": 13}))
    assert sorted(simulated) == [
        *(("greedy", seed) for seed in range(13)),
        *(("ucb", seed) for seed in range(10, 13)),
    ]
    assert_same(grown, run("ring", ["greedy", "ucb"], **(options | {"seeds": 13})))
    assert_same(first, run("ring", "ucb", **options))  # still readable, and as it was

    run("ring:nodes=4", "greedy", out=out, **SMALL)  # it gets the file's records
    whole = load(out)
    assert [outcome.policy_name for outcome in whole] == ["ucb", "greedy", "greedy"]
    assert [outcome.rows("plays").shape for outcome in whole] == [(13, 9), (13, 9), (10, 4)]
    assert whole[0].graph.digest == load_graph("ring").digest
    assert len(whole.provenance) == 3
    assert os.name != "posix" or out.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "it has the root seed 0, and this run has the root seed 1"),
        ({"checkpoints": 7}, "has 6 checkpoints, and this run has 7"),
        ({"record": ["plays"]}, "records of regret, and this run has records of regret, plays"),
        ({"playable": ["1", "2"]}, "playable nodes of ring has changed"),
    ],
)
def test_other_settings_are_refused(out, change, message):
    run("ring", out=out, **SMALL)
    refused(out, message, "ring", **change)


@pytest.mark.parametrize("next_run", [{}, {"policies": "ucb"}, {"epochs": 70}])
def test_a_changed_graph_file_is_never_mixed_in(out, site, next_run):
    run(site, "greedy", out=out, **SMALL)
    site.write_text(GRAPH.replace("0.125", "0.126"))
    refused(out, r"graph \S*site.csv has changed", site, **({"policies": "greedy"} | next_run))


@pytest.mark.parametrize("parameters", ["", ":node=2"])
def test_a_changed_plug_in_is_never_mixed_in(out, tmp_path, plug_in, parameters):
    run("ring", f"{plug_in}:Fixed", out=out, **SMALL)
    edited = tmp_path / "mine.py"
    edited.write_text(PLUG_IN.replace("return s[lane]", "return s[lane] + 1"))
    refused(out, "code of the policy Fixed has changed", "ring", f"{edited}:Fixed{parameters}")


def test_what_has_changed_can_be_replaced_and_the_rest_is_kept(out, site, simulated):
    options = SMALL | {"record": ["plays"]}
    run(site, ["greedy", "ucb"], out=out, **options)
    run("ring", "greedy", out=out, **options)
    site.write_text(GRAPH + "c,d,0.5\nd,a,0.5\n")
    refused(out, "run what has changed afresh with --replace", site, "greedy")
    refused(out, "ucb on site.csv at T = 60 would be left beside", site, "greedy", replace=True)

    simulated.clear()
    for _ in range(2):  # so a job that is started again loses nothing by it
        assert cli(
            "run", site, "-T", 60, "-n", 10, "--checkpoints", 6, "--replace", "-o", out
        ).stdout
        run("ring", "greedy", out=out, replace=True, **options)
    assert sorted(simulated) == [(name, seed) for name in ("greedy", "ucb") for seed in range(10)]
    assert_same(load(out)[:2], run(site, **options))
    assert_same(load(out)[2:], run("ring", "greedy", **options))


@pytest.mark.parametrize("policy", ["greedy", "ucb"])
def test_changed_numerics_are_never_mixed_in(out, monkeypatch, policy):
    run("ring", "greedy", out=out, **SMALL)
    for module in (experiment, entries):
        monkeypatch.setattr(module, "NUMERICS", module.NUMERICS + 1)
    refused(out, "numerics has changed", "ring", policy)


def test_a_changed_fingerprint_is_refused_whatever_the_cause(out, monkeypatch):
    run("ring", out=out, **SMALL)
    monkeypatch.setattr(Experiment, "fingerprint", "another")
    refused(out, "greedy on ring at T = 60 has changed", "ring")


def test_an_experiment_that_never_started_binds_nothing(out, site, monkeypatch):
    run("ring", "greedy", out=out, **SMALL)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        before_each_task(patch, lambda *_: 1 / 0)
        run(site, "greedy", out=out, **SMALL)
    site.write_text(GRAPH + "c,d,0.5\nd,a,0.5\n")
    assert_same(run(site, "greedy", out=out, **SMALL), run(site, "greedy", **SMALL))
    assert list(load(out).summary()["seeds"]) == [10, 10]


def test_a_family_that_follows_the_horizon_may_differ_between_horizons(out):
    for epochs in (100, 400):
        run("theorem5", "greedy", out=out, **(SMALL | {"epochs": epochs}))
    assert [outcome.parameters["graph.epsilon"] for outcome in load(out)] == [1 / 40, 1 / 80]


def test_another_device_is_said(out):
    run("ring", "greedy", out=out, **SMALL)
    with h5py.File(out, "r+") as file:
        file["device"][0] = "cuda"
    refused(out, "Go on with --device cuda", "ring", "greedy", seeds=11)
    with pytest.warns(FastwalkWarning, match="made on cuda"):
        run("ring", "greedy", out=out, **SMALL)


def test_overwrite_starts_afresh_and_old_results_notice(out):
    old = run("ring", out=out, **SMALL)
    run("ring", "ucb", out=out, overwrite=True, seed=5, **SMALL)
    assert (len(load(out)), load(out).root_seed) == (1, 5)
    with pytest.raises(FastwalkError, match="was replaced"):
        old.summary()


def other_hdf5(path):
    with h5py.File(path, "w") as file:
        file.attrs["format_version"] = 1
        file["regret"] = np.zeros(3)


def later_format(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 4


def wrong_shape(path):
    with h5py.File(path, "r+") as file:
        del file["regret"]
        file["regret"] = np.zeros((2, 9, 6))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text(GRAPH), "isn't a fastwalk results file"),
        (other_hdf5, "isn't a fastwalk results file"),
        (wrong_shape, "damaged"),
        (later_format, "from a later fastwalk"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "truncated"),
        (lambda path: os.truncate(path, 2000), "truncated"),
        (lambda path: os.truncate(path, 20), "damaged|truncated"),
    ],
)
def test_truncated_and_foreign_files(out, spoil, message):
    run("ring", out=out, **SMALL)
    spoil(out)
    refused(out, message, "ring")
    with pytest.raises(FastwalkError, match=message):
        load(out)


def test_a_zeroed_block_is_never_a_traceback_or_a_hang(out, tmp_path):
    run("ring", "ucb", out=out, record=["plays"], **(SMALL | {"seeds": 100}))
    run("ring", "greedy", out=out, **SMALL)
    whole, errors = out.read_bytes(), []
    for start in range(0, len(whole) - 1500, 1500):
        out.write_bytes(whole[:start] + bytes(1500) + whole[start + 1500 :])
        try:
            merge(out, tmp_path / "copy.h5", overwrite=True)[0].graph  # noqa: B018
        except FastwalkError as error:
            errors.append(str(error))
    assert len(errors) > 8 and all(error.endswith("or it is damaged.") for error in errors)


@pytest.mark.parametrize("block", range(3))
def test_damage_to_the_head_of_a_file_is_reported(out, block):
    run("ring", out=out, **SMALL)
    with out.open("r+b") as file:
        file.seek(4096 * block)
        file.write(bytes(4096))
    assert "or it is damaged" in cli("summary", out).stderr


def test_the_command_ends_cleanly_on_a_file_that_is_not_ours(out):
    out.write_text("notes")
    process = spawn("summary", out)
    assert process.communicate()[1].count("\n") == 1 and process.returncode == 1


def test_a_file_that_another_tool_compressed_still_resumes(out):
    run("ring", out=out, **SMALL)
    with h5py.File(out, "r+") as file:
        regret = file["regret"][:]
        del file["regret"]
        file.create_dataset("regret", data=regret, compression="gzip")
        file["done"][1, 3:] = 0
    assert_same(run("ring", out=out, **SMALL), run("ring", **SMALL))


def test_a_link_shares_the_lock_and_stays_a_link(out, tmp_path):
    run("ring", "greedy", out=out, **SMALL)
    link = tmp_path / "link.h5"
    link.symlink_to(out)
    with sole_writer(out):
        refused(link, "another run is writing", "ring")
    run("ring", out=link, **SMALL)
    assert link.is_symlink() and len(load(out)) == 2


def test_places_that_cannot_hold_results(tmp_path):
    for place, message in (tmp_path, "is a folder"), (tmp_path / "no/a.h5", "no folder"):
        with pytest.raises(FastwalkError, match=message):
            run("ring", out=place, overwrite=True, **SMALL)
    assert not list(tmp_path.iterdir())


def test_an_empty_file_is_taken_as_new_and_a_moved_one_resumes(out, tmp_path):
    out.touch()
    run("ring", "greedy", out=out, **SMALL)
    moved = shutil.move(out, tmp_path / "moved.h5")
    assert_same(run("ring", out=moved, **SMALL), run("ring", **SMALL))
