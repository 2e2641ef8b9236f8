"""Results that release 1.1 stored open whole, and are never continued with other numbers."""

import lzma
import shutil
from pathlib import Path

import pytest

import fastwalk
from fastwalk.policies import RULES, sparse_model

HERE = Path(__file__).parent
QUIET = {"checkpoints": 1, "progress": False}


@pytest.fixture
def stops(tmp_path):
    """From `identify("ring", seeds=3, checkpoints=1)`."""
    return Path(shutil.copy(HERE / "rules-1.1.h5", tmp_path))


def test_the_asymptotic_test_is_the_one_that_made_them(stops):
    stored = [outcome.final("stopped").tolist() for outcome in fastwalk.load(stops)]
    assert stored == [[160, 308, 169], [703, 522, 380], [1164, 1387, 1436]]
    rules = [f"{rule}:test=asymptotic" for rule in RULES]
    again = fastwalk.identify("ring", rules, seeds=3, out=stops, **QUIET)
    assert [outcome.final("stopped").tolist() for outcome in again][-3:] == stored


@pytest.mark.parametrize(("graph", "rule"), [("ring", None), ("grid", "even-split:delta=0.1")])
def test_they_take_no_seeds_of_the_proved_test(stops, graph, rule):
    before = stops.read_bytes()
    with pytest.raises(fastwalk.FastwalkError, match=r"1\.1.*asymptotic"):
        fastwalk.identify(graph, rule, seeds=4, out=stops, **QUIET)
    assert stops.read_bytes() == before
    fastwalk.identify(graph, rule, seeds=3, out=(new := stops.with_name("new.h5")), **QUIET)
    with pytest.raises(fastwalk.FastwalkError, match=r"1\.1.*asymptotic"):
        fastwalk.merge([new, stops], stops.with_name("merged.h5"))


def test_sparse_model_isnt_continued_with_other_numbers(tmp_path):
    path = tmp_path / "dense.h5"
    path.write_bytes(lzma.decompress((HERE / "sparse-model-1.1.h5.xz").read_bytes()))
    assert fastwalk.load(path)[0].parameters["policy.edges"] == 100_000
    with pytest.raises(fastwalk.FastwalkError, match="sparse-model gives other numbers"):
        fastwalk.run("complete:nodes=320", "sparse-model", epochs=10, seeds=2, out=path, **QUIET)


def test_a_parameter_that_is_now_worked_out_otherwise_is_named(out, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sparse_model, "usual_room", lambda nodes: 20)
        fastwalk.run("ring", "sparse-model", epochs=10, seeds=2, out=out, **QUIET)
    with pytest.raises(fastwalk.FastwalkError, match=r"edges was 20, and is now 72"):
        fastwalk.run("ring", "sparse-model", epochs=10, seeds=3, out=out, **QUIET)
