import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import fastwalk
from fastwalk.cli import main
from tests.engine.support import irregular
from tests.naive import Chain


def command(*words):
    return CliRunner().invoke(main, ["sample", *map(str, words)])


@pytest.mark.parametrize("graph", [irregular(7, 2, longest=9), irregular(60, 3, degree=20)])
def test_estimates_and_their_errors_agree_with_exact_values(graph):
    nodes, values = fastwalk.sample(graph, 300_000).nodes, Chain(graph).values()
    np.testing.assert_allclose(nodes["value"], values)
    np.testing.assert_allclose(nodes["sd"], fastwalk.inspect(graph).sd, rtol=0.06)
    np.testing.assert_allclose(nodes["se"], nodes["sd"] / np.sqrt(nodes["covers"]))
    z = (nodes["estimate"] - values) / nodes["se"]
    assert 0.2 < abs(z).max() < 4.5


def test_a_graph_too_large_for_the_cache():
    graph = fastwalk.inspect("random:nodes=20000,degree=10,lengths=uniform").graph
    taken = fastwalk.sample(graph, 400_000)
    nodes = taken.nodes
    assert abs(taken.lengths.mean() - nodes["value"].mean()) < 4 * stats.sem(taken.lengths)
    assert np.corrcoef(nodes["estimate"], nodes["value"])[0, 1] > 0.7


def test_lengths_on_a_self_loop_are_geometric():
    taken = fastwalk.sample(fastwalk.Graph.from_matrix([[0.75]]), 200_000)
    counts = np.bincount(np.minimum(taken.lengths, 25).astype(int))[1:]
    chances = np.append(stats.geom.pmf(range(1, 25), 0.25), 0.75**24)
    assert stats.chisquare(counts, chances * 200_000).pvalue > 1e-4
    expected = {"mean": 4, "sd": 12**0.5, "min": 1, "q05": 1, "median": 3, "q75": 5, "q95": 11}
    assert {key: taken.distribution()[key] for key in expected} == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("graph", [irregular(6, 1, longest=4), "random:nodes=20000,degree=10"])
@pytest.mark.parametrize("walks", [1, 255, 1_001])
def test_the_kept_walks_are_the_ones_that_were_tallied(graph, walks):
    taken = fastwalk.sample(graph, walks, seed=5, keep=True)
    np.testing.assert_allclose(taken.lengths, fastwalk.sample(graph, walks, seed=5).lengths)
    visits, samples = taken.visits, {}
    np.testing.assert_allclose(visits.total, taken.lengths)
    for first, end in zip(visits.start[:-1], visits.start[1:], strict=True):
        pages = visits.page[first:end].tolist()
        for page in set(pages):
            rest = visits.length[first + pages.index(page) : end].sum()
            samples.setdefault(visits.labels[page], []).append(rest)
    seen = taken.nodes.query("covers > 0").set_index("node")
    assert seen["covers"].to_dict() == {node: len(own) for node, own in samples.items()}
    means = {node: np.mean(own) for node, own in samples.items()}
    assert seen["estimate"].to_dict() == pytest.approx(means)


def test_starts_are_taken_in_turn_and_seeds_differ():
    visits = fastwalk.sample("ring", 600, start=["4", 2, "7"], keep=True).visits
    assert [visits.labels[page] for page in visits.entry] == ["4", "2", "7"] * 200
    one, other = (fastwalk.sample("ring", 600, seed=seed).lengths for seed in (1, 2))
    assert (one != other).any()


def test_the_histogram_holds_every_walk():
    ax = fastwalk.sample("ring", 5_000).plot()
    assert ax.patches[0].get_data().values.sum() == pytest.approx(1)


def test_the_command_prints_and_writes(tmp_path):
    (tmp_path / "g.csv").write_text("source,target,probability,length\n=1+1,b,1,2\nb,*,1,0.5\n")
    out, picture = tmp_path / "walks.csv", tmp_path / "lengths.svg"
    words = tmp_path / "g.csv", "-n", 2, "--start", "=1+1", "-o", out
    printed = json.loads(command(*words, "--plot", picture, "--format", "json").stdout)
    assert [(n["node"], n["covers"], n["estimate"]) for n in printed["nodes"]] == [
        ("=1+1", 2, 2.5),
        ("b", 2, 0.5),
    ]
    assert (printed["walks"], printed["lengths"]["median"]) == (2, 2.5)
    rows = list(csv.reader(out.read_text().splitlines()))
    assert rows[1:3] == [["0", "0", "'=1+1", "2.0"], ["0", "1", "b", "0.5"]]
    assert fastwalk.read_log(out).weight.sum() == 2
    assert "<svg" in picture.read_text()
    assert "--overwrite" in command(*words).stderr
    assert "=1+1" in command(*words, "--overwrite").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ring", "--start", "nine"], "nine"),
        (["ring", "-n", "1e10"], "walks"),
        (["ring:neighbour=0,loop=0.999999,best_loop=0.5", "-n", "1e9"], "fewer walks"),
        (["ring", "--plot", "lengths.gif"], ".png"),
    ],
)
def test_mistakes_are_refused(words, message):
    done = command(*words)
    assert isinstance(done.exception, SystemExit)
    assert message in done.stderr
