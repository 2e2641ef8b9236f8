"""Experiments are told apart by data, which format 1's text turns into without loss."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastwalk import run
from fastwalk.cli.results import print_summary
from fastwalk.errors import FastwalkError
from fastwalk.results import load, writer
from fastwalk.results.combination import Part, combine
from fastwalk.results.contents import Identity, NamedPart, Reader
from fastwalk.results.hdf5 import FileReader
from fastwalk.runner.entries import describe
from fastwalk.runner.sweeps import read_sweep
from tests.common import PLUG_IN
from tests.results.invented import experiment, invent

# Written by release 1.0.0, with `fastwalk run ring:nodes=4 -p ucb-v -T 50 -n 4 --checkpoints 4`.
STORED = Path(__file__).with_name("release-1.h5")


def entries(**sweep):
    return describe(*read_sweep({"epochs": 50} | sweep))[1].entries


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("a:=,-1. \n"))
def test_any_name_shows_as_it_was_stored(text):
    assert str(NamedPart.parse(text)) == text


def test_a_name_comes_apart_into_what_was_given():
    assert NamedPart.parse("a.py:Mine:w=(1, 2),b=3") == ("a.py:Mine", (("w", "(1, 2)"), ("b", "3")))
    assert NamedPart.parse("C:/my graphs/site.csv") == ("C:/my graphs/site.csv", ())


def test_text_alone_gives_the_identity_and_digests_that_are_stored_as_data(out):
    jobs = read_sweep(
        {
            "epochs": 50,
            "graphs": ["ring:nodes=4", "theorem5"],
            "policies": ["ucb:scale=0.5,rho=0.9", "exp3"],
            "adversaries": ["none", "switch:period=7"],
        }
    )
    _, contents, graphs = describe(*jobs)
    made = [(entry.identity, entry.digests) for entry in contents.entries]
    assert "the graph theorem5 at T = 50" in made[-1][1]
    reader = Reader(contents, {}, graphs)
    writer.write_whole(out, combine([[Part(reader, n, (), True) for n in range(len(made))]]))
    assert [(entry.identity, entry.digests) for entry in FileReader(out).contents.entries] == made
    with h5py.File(out, "r+") as file:
        del file["identity"]  # Release 1 wrote all but this.
    assert [(entry.identity, entry.digests) for entry in FileReader(out).contents.entries] == made


def test_release_1s_experiment_is_todays_and_extends(out):
    shutil.copy(STORED, out)
    options = {"epochs": 50, "seeds": 6, "checkpoints": 4}
    run("ring:nodes=4", "ucb-v", out=out, **options)
    (grown,), (fresh,) = load(out), run("ring:nodes=4", "ucb-v", **options)
    np.testing.assert_array_equal(grown.rows(), fresh.rows())
    np.testing.assert_array_equal(grown.rows()[:4], load(STORED)[0].rows())
    (old,), (new,) = (FileReader(path).contents.entries for path in (STORED, out))
    with h5py.File(STORED) as before, h5py.File(out) as after:
        assert "identity" not in before and "identity" in after
    assert (old.identity, old.digests) == (new.identity, new.digests)
    assert "the policy ucb-v" in old.digests


def test_conditions_are_kept_and_said(out):
    parts = map(NamedPart.parse, ("ring", "ucb:scale=2", "none"))
    identity = Identity(*parts, 1000, (NamedPart.parse("ring:best=3"),), 250, 100, 4)
    conditions = {"then": "ring:best=3", "period": 250, "delay": 100, "batch": 4}
    run("ring", "ucb:scale=2", epochs=1000, seeds=1, out=out, **conditions)
    assert FileReader(out).contents.entries[0].identity == identity
    assert str(identity) == (
        "ucb:scale=2 on ring at T = 1,000, then ring:best=3, period 250, delay 100, batch 4"
    )


@pytest.mark.parametrize(
    ("name", "changed", "wanted", "label"),
    [
        ("delay", {"delay": 5}, "5", "a, delay 5"),
        ("batch", {"batch": 8}, 8, "a, batch 8"),
        ("then", {"then": ["h:x=1", "k"], "period": 20}, "h:x=1", "g, then h:x=1 + k, period 20"),
    ],
)
def test_a_condition_acts_like_any_parameter(name, changed, wanted, label, capsys):
    results = invent(
        *(experiment([1, 2], "a"), experiment([2, 4], "b")),
        *(experiment([5, 7], "a", **changed), experiment([9, 9], "b", **changed)),
    )
    assert results.swept == (name,) and name in list(results.summary())[4:6]
    assert list(results.select({name: wanted}).summary()["mean"]) == [6, 9]
    assert list(results.differences()["mean"]) == [1.5, 3]
    assert list(results.summary(over=list(changed))["mean"]) == [3.75, 6]
    assert results.to_xarray().groupby(name).mean()["regret"].sizes[name] == 2
    assert label.partition(", ")[2] in results.table()
    print_summary(results, "table")
    assert name in capsys.readouterr().out.splitlines()[1].split()
    print_summary(results[2:], "table")
    assert name in capsys.readouterr().out.splitlines()[0]
    figure = results.plot().figure
    texts = [ax.get_title() for ax in figure.axes]
    assert label in ", ".join(
        [*texts, *(line.get_label() for line in figure.axes[0].lines)]
    ).replace(",\n", ", ")


def test_results_without_conditions_say_nothing_of_them():
    results = invent(*(experiment([n, 3], adversary=f"switch:period={n}") for n in (1, 2)))
    assert list(results.summary())[:6] == [
        *("graph", "policy", "adversary", "epochs", "adversary.period", "seeds")
    ]
    assert results.select(period=2)[0].adversary_name == "switch:period=2"
    assert len(results.select(delay=0, batch=1, then=None)) == 2


def test_plug_ins_of_one_name_go_by_their_files(tmp_path):
    for name, text in ("a", PLUG_IN), ("b", PLUG_IN.replace("s[lane]", "s[lane] + 1")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(text)
        (tmp_path / f"{name}.py").write_text(text)

    def names(*files):
        policies = [f"{tmp_path / file}:Fixed:node=1" for file in files]
        return [str(entry.identity.policy) for entry in entries(graphs="ring", policies=policies)]

    assert names("a.py", "b.py") == ["a.py:Fixed:node=1", "b.py:Fixed:node=1"]
    assert names("a/mine.py", "b/mine.py") == ["a/mine.py:Fixed:node=1", "b/mine.py:Fixed:node=1"]
    assert names("a.py", "a/mine.py") == ["Fixed:node=1"]  # one and the same policy


def test_every_kind_of_quantity_can_be_read():
    best = np.array([[[1, 2, 30], [0, 5, 50]]])
    results = invent(experiment([1, 2]), best=best, stopped=[[40, 0]], shortfall=[[0, 0.5]])
    (outcome,) = results
    assert outcome.final("stopped").tolist() == [40, 0]
    assert outcome.rows("shortfall").tolist() == [[0], [0.5]]
    assert outcome.statistics("stopped")["mean"].to_dict() == {100: 20}
    assert results.summary("stopped")["mean"].item() == (40 + 100) / 2
    assert results.summary("best")["mean"].item() == 40
    assert results.plot(quantity="best").lines[0].get_ydata().tolist() == [0.5, 3.5, 40]
    dataset = results.to_xarray()
    assert dataset["stopped"].dims == ("experiment", "seed")
    assert dataset["shortfall"].values.tolist() == [[0, 0.5]]
    np.testing.assert_array_equal(dataset["best"], best)
    with pytest.raises(FastwalkError, match="unknown quantity for this plot"):
        results.plot(kind="curves", quantity="stopped")
