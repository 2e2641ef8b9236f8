"""The contenders simulate the right thing, and a benchmark can fail. Nothing here is timed."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import chart, pages
from benchmarks.contenders import plain_c, plain_numba, plain_numpy
from benchmarks.figures import Figure, Grid
from benchmarks.measuring import agreement
from tests.engine.reference import REFERENCE, agrees
from tests.engine.support import irregular
from tests.naive import Chain


@pytest.mark.parametrize("known", [REFERENCE[i] for i in (0, 2, 6)], ids=lambda known: known.policy)
@pytest.mark.parametrize(
    ("contender", "seeds"), [(plain_numba, 2_000), (plain_c, 2_000), (plain_numpy, 60)]
)
def test_contenders_agree_with_the_reference(contender, seeds, known):
    if contender is plain_c and not plain_c.COMPILER:
        pytest.skip("there is no C compiler")
    assert agrees(contender.simulate(known.policy, known.epochs, seeds, 1), known)


def test_the_one_walker_takes_the_expected_steps():
    graph = irregular(20, 1)
    steps = plain_numba.one_walker(graph.start, graph.target, graph.probability, 100_000, 0)
    assert abs(steps.mean() - Chain(graph).visits.sum(axis=1).mean()) < 4 * stats.sem(steps)


def test_a_disagreement_or_a_miss_shows():
    a, b = np.random.default_rng(0).normal(size=(2, 1_000))
    assert agreement("", [(a, b)]).met
    assert not agreement("", [(a, b), (a, b + 0.3)]).met
    for value, missed in (9.9, True), (10, False), (np.nan, True):
        assert ("missed" in pages.markdown([Figure("speed", value, "×", at_least=10)])) == missed


def test_the_chart_takes_a_contender_that_lacks_a_policy(tmp_path):
    contest = Grid("ns", {"fastwalk": {"greedy": 10, "ucb1": 8}, "other": {"ucb1": 900}})
    growth = Grid("Nodes", {"10": {"ns": 20}, "1,000": {"ns": 300}})
    chart.draw({"rings": [contest], "growth": [growth, growth]}, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_the_docs_get_only_the_targets_and_the_headline():
    row = {"Seconds to 1%": 2.5, "Gain over plain seeds": 7, "Gain over plain Numba": 60}
    grid = Grid("Experiment", {"greedy on ring, T = 10,000": row, "ucb on ring, T = 10,000": row})
    report = [grid, Figure("gain", 7, "×", at_least=6), Figure("time", 2.5, "s")]
    assert pages.targets(report).splitlines()[2:] == ["| gain | 7× | ≥ 6 |"]
    assert pages.headline(report).splitlines()[2:] == ["| 10,000 | 2.5 s | 7× | 60× |"]
