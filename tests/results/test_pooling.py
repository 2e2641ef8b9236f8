"""Pooling over graphs: its figures against direct formulas, and its intervals' coverage."""

import numpy as np
import pytest
from scipy import stats

from fastwalk import sweep
from fastwalk.errors import FastwalkError
from fastwalk.results import contents, intervals, statistics
from tests.results.invented import experiment, invent


def crossed(rng, rows, graphs, seeds, of_graph, of_seed):
    """Values whose true mean is 0."""
    effects = of_graph * rng.normal(size=(rows, graphs, 1)) + of_seed * rng.normal(
        size=(rows, 1, seeds)
    )
    return effects + rng.normal(size=(rows, graphs, seeds))


def on_graphs(values, policy="p"):
    return [experiment(row, policy, f"random:seed={n}") for n, row in enumerate(values)]


@pytest.mark.parametrize(("graphs", "seeds"), [(2, 30), (5, 30), (20, 5), (12, 12)])
@pytest.mark.parametrize(("of_graph", "of_seed"), [(1, 0), (0, 1), (1, 1), (0.3, 0.3), (3, 3)])
def test_intervals_cover_the_truth_whichever_effect_is_larger(graphs, seeds, of_graph, of_seed):
    values = crossed(np.random.default_rng(0), 2000, graphs, seeds, of_graph, of_seed)
    found = intervals.interval(values, pooled=True)
    coverage = np.mean((found.low < 0) & (found.high > 0))
    assert coverage > 0.935  # three standard errors under 95%
    if min(graphs, seeds) > 10:
        assert np.median(found.high - found.low) < 1.5 * 2 * 1.96 * np.std(found.mean)
        assert np.mean(found.se**2) == pytest.approx(np.var(found.mean), rel=0.12)


def test_intervals_cover_the_truth_of_simulated_regret_where_one_over_seeds_alone_does_not():
    """The truth is the mean of many graphs and seeds, from which small studies are drawn."""
    spec = {"graphs": {"name": "random", "nodes": 6, "seed": list(range(60))}, "policies": "ucb"}
    results = sweep(spec | {"epochs": 60, "seeds": 200, "checkpoints": 1}, progress=False)
    whole, rng = np.array([outcome.final() for outcome in results]), np.random.default_rng(0)
    studies = whole[rng.integers(60, size=(1000, 12, 1)), rng.integers(200, size=(1000, 1, 20))]

    def coverage(values):
        found = intervals.interval(values, pooled=True)
        return np.mean((found.low < whole.mean()) & (whole.mean() < found.high))

    assert 0.93 < coverage(studies) < 0.995
    assert coverage(studies.mean(axis=1, keepdims=True)) < 0.75
    assert results.summary(over="seed")["mean"].item() == pytest.approx(whole.mean())


def test_an_unseen_graph_covers_more_of_five_skewed_graphs_than_students_interval():
    rng = np.random.default_rng(0)
    values = rng.exponential(size=(2000, 5, 1)) + 0.1 * rng.normal(size=(2000, 5, 20))
    plain = stats.ttest_1samp(values.mean(axis=2), 0, axis=1).confidence_interval()
    ours, students = (
        np.mean((found.low < 1) & (found.high > 1))
        for found in (intervals.interval(values, pooled=True), plain)
    )
    assert ours > 0.905 and ours > students + 0.02


def test_a_pool_counts_the_seeds_that_its_started_experiments_share():
    values = crossed(np.random.default_rng(1), 1, 5, 12, 2, 2)[0]
    values[0, 10:] = values[1, 11] = values[4] = np.nan
    results = invent(*on_graphs(values), experiment(values[2], graph="ring"))
    pool, ring = results.summary(over="graph.seed").to_dict("records")
    used = values[:4, :10]
    left = used - used.mean(0) - used.mean(1, keepdims=True) + used.mean()
    variance = stats.sem(used.mean(1)) ** 2 + stats.sem(used.mean(0)) ** 2 - np.mean(left**2) / 27
    expected = {"graph": "random", "pooled": 4, "seeds": 10, "mean": used.mean()}
    expected |= {"se": variance**0.5, "sd": used.std(ddof=1), "median": np.median(used)}
    assert {name: pool[name] for name in expected} == pytest.approx(expected)
    alone = results.select(graph="ring").summary().iloc[0]
    assert (ring["pooled"], ring["low"]) == (1, alone["low"]) and "graph.seed" not in ring


@pytest.mark.filterwarnings("error")
def test_one_seed_gives_no_interval_and_equal_values_an_empty_one():
    assert invent(*on_graphs([[1], [2]])).summary(over="seed")["se"].isna().all()
    (row,) = invent(*on_graphs(np.ones((3, 4)))).summary(over="seed").to_dict("records")
    assert (row["low"], row["high"]) == (1, 1)


def test_differences_are_paired_by_graph_and_seed(monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 100)
    base, gaps = crossed(np.random.default_rng(2), 2, 4, 9, 1, 1)
    rival = on_graphs(100 * base + gaps, "b")[:0:-1]  # in another order, and without the first
    results = invent(*on_graphs(100 * base, "a"), *rival)
    (found,) = results.differences("a", over="seed").to_dict("records")
    (truth,) = invent(*on_graphs(gaps[1:])).summary(over="seed").to_dict("records")
    for name in "pooled", "mean", "se":
        assert found[name] == pytest.approx(truth[name])
    # The policies' own tails can only widen it.
    assert 1 <= (found["high"] - found["low"]) / (truth["high"] - truth["low"]) + 1e-9 < 1.2
    assert found["share_lower"] == np.mean(gaps[1:] < 0)


def test_a_pooled_curve_ends_at_the_pooled_summary(monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 40)
    results = invent(*on_graphs(crossed(np.random.default_rng(3), 1, 4, 9, 1, 1)[0]))
    row, ax = results.summary(over="seed").iloc[0], results.plot(over="seed")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.array([0.1, 0.3, 1]) * row["mean"])
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert (y[x == 100].min(), y[x == 100].max()) == pytest.approx((row["low"], row["high"]))
    assert results.plot(over="seed", band="quantiles").lines[0].get_ydata()[-1] == row["median"]
    assert len(results.plot("tail", over="seed").lines[0].get_xdata()) == 36


def test_mistakes(monkeypatch):
    results = invent(*on_graphs(np.ones((2, 2)), "a:x=1"), *on_graphs(np.ones((2, 2)), "a:x=2"))
    for message, call in {
        "nothing to pool: no two .* in adversary": lambda: results.summary(over="adversary"),
        "horizons can't be pooled": lambda: results.summary(over="T"),
        "unknown parameter 'sead'": lambda: results.summary(over="sead"),
        "policies can't be pooled": lambda: results.differences(over="x"),
        "not pooled ones": lambda: results.plot(over="seed", overlay=print),
        "graph.seed has no value": lambda: results.plot("parameter", over="seed", x="seed"),
    }.items():
        with pytest.raises(FastwalkError, match=message):
            call()
    monkeypatch.setattr(statistics, "MAX_PAIRS", 1)
    with pytest.raises(FastwalkError, match="2 pairs of policies are over the limit"):
        results.differences()


def test_a_pools_share_above_allows_for_the_graphs():
    values = crossed(np.random.default_rng(4), 1, 8, 200, 3, 0)[0]
    row = invent(*on_graphs(values)).summary(over="seed", above=0).iloc[0]
    assert row["above"] == np.mean(values > 0)
    assert row["above_high"] - row["above_low"] > 4 * stats.sem(np.mean(values > 0, axis=1))
