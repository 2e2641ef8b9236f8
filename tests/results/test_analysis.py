"""Selection and statistics, against NumPy, SciPy and numbers with a known answer."""

import dataclasses
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from fastwalk import run
from fastwalk.errors import FastwalkError
from fastwalk.results import contents, intervals, load, outcome
from tests.common import made_up
from tests.results.invented import experiment, invent

EPOCH = [10, 30, 100]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(contents, "PIECE_BYTES", 500)
    monkeypatch.setattr(outcome, "_QUANTILE_BYTES", 500)


def noise(seeds=200, seed=0):
    return np.random.default_rng(seed).lognormal(size=(seeds, len(EPOCH)))


def test_a_summary_counts_finished_seeds_only(small_pieces):
    regret = noise()
    regret[[0, 50, 51, 199]] = regret[100:160] = np.nan
    final = regret[~np.isnan(regret[:, 0]), -1]
    row = made_up(("p", EPOCH, regret, {})).summary(confidence=0.9).iloc[0]
    *_, low, high, _ = intervals.interval(final, 0.9, (0, np.inf))
    expected = {"seeds": 136, "mean": final.mean(), "se": stats.sem(final), "low": low}
    expected |= {"high": high, "sd": stats.tstd(final), "median": np.median(final)}
    expected |= {"q05": np.percentile(final, 5), "q95": np.percentile(final, 95)}
    assert row[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_no_seed_or_one_gives_nan_and_no_warning():
    none, one = np.full((4, 3), np.nan), np.full((4, 3), np.nan)
    one[2] = 1, 2, 3
    results = made_up(("a", EPOCH, none, {}), ("b", EPOCH, one, {}))
    summary = results.summary()
    assert list(summary["seeds"]) == [0, 1] and summary["sd"].isna().all()
    assert np.isnan(summary["mean"][0]) and summary["median"][1] == 3
    assert results[0].statistics(quantiles=[0.5]).isna().all(axis=None)
    assert list(results.differences()["seeds"]) == [0]
    assert list(results.exponents()["exponent"].isna()) == [True, False]


def test_statistics_in_pieces_match_numpy_even_far_from_zero(small_pieces):
    regret = 1e9 + noise()
    regret[20:90] = np.nan
    found = made_up(("p", EPOCH, regret, {}))[0].statistics(quantiles=[0.1, 1])
    assert list(found.index) == EPOCH
    np.testing.assert_allclose(found["mean"], np.nanmean(regret, 0), rtol=1e-14)
    np.testing.assert_allclose(found["sd"], np.nanstd(regret, 0, ddof=1), rtol=1e-6)
    whole = intervals.interval(regret.T)
    np.testing.assert_allclose(found["high"] - 1e9, whole.high - 1e9, rtol=1e-5)
    np.testing.assert_array_equal(found[[0.1, 1]].T, np.nanquantile(regret, [0.1, 1], 0))


def test_differences_pair_seeds():
    base = 100 * noise()
    better = base - 1 + 0.5 * np.random.default_rng(1).normal(size=base.shape)
    base[:10] = better[190:] = np.nan
    results = made_up(("a", EPOCH, base, {}), ("b", EPOCH, better, {}), ("c", [1, 2, 3], base, {}))
    (row,) = results.differences().to_dict("records")
    paired = intervals.difference(better[10:190, -1], base[10:190, -1])
    assert (row["policy"], row["baseline"], row["seeds"]) == ("b", "a", 180)
    assert (row["low"], row["high"]) == pytest.approx((paired.low, paired.high))
    assert row["se"] == pytest.approx(stats.sem((better - base)[10:190, -1]))
    assert row["high"] < 0  # which only pairing can show
    assert row["share_lower"] == np.mean(better[10:190, -1] < base[10:190, -1])
    assert results.differences("b")["mean"].item() == -row["mean"]
    with pytest.raises(FastwalkError, match="nothing to compare"):
        results.differences("c")


def test_a_baseline_meets_each_rival_in_its_own_setting(swept):
    frame = swept.differences("ucb")  # the exact name, not the family
    assert len(frame) == 4 * 3 and set(frame["baseline"]) == {"ucb"}
    assert len(swept.differences()) == 4 * 6


@pytest.mark.parametrize("over", ["checkpoints", "horizons"])
def test_exponent_intervals_cover_the_truth_though_seeds_are_correlated(over):
    rng, covered, errors = np.random.default_rng(2), [], []
    for _ in range(200):
        luck = rng.lognormal(size=(150, 1)) * rng.uniform(0.5, 1.5, size=(150, 3))
        regret = luck * np.sqrt(EPOCH)
        if over == "checkpoints":
            results = made_up(("p", EPOCH, regret, {}))
        else:
            results = made_up(*(("p", [T], regret[:, [i]], {}) for i, T in enumerate(EPOCH)))
        (row,) = results.exponents().to_dict("records")
        assert (row["over"], row["points"]) == (over, 3)
        covered.append(row["low"] < 0.5 < row["high"])
        errors.append((row["exponent"] - 0.5) / row["se"])
    assert np.mean(covered) > 0.9
    assert np.nanstd(errors) == pytest.approx(1, abs=0.15)
    assert np.isnan(errors).mean() < 0.03  # a true power law is seldom said not to fit


@pytest.mark.parametrize("over", ["checkpoints", "horizons"])
def test_no_exponent_is_given_where_no_power_law_fits(over):
    means, epoch = np.array([164, 293, 368, 247, 196]), 100 * 2 ** np.arange(5)
    luck = np.random.default_rng(0).exponential(size=(300, 5))
    regret = means * luck / luck.mean(axis=0)
    if over == "checkpoints":
        results = made_up(("p", epoch, regret, {}))
    else:
        results = made_up(*(("p", [T], regret[:, [i]], {}) for i, T in enumerate(epoch)))
    (row,) = results.exponents(since=1).to_dict("records")
    assert not row["fits"] and np.isnan([row["exponent"], row["low"], row["high"]]).all()
    assert (row["first_slope"], row["last_slope"]) == pytest.approx(np.log2([293 / 164, 196 / 247]))


def test_an_exponent_uses_every_seed_of_experiments_with_unlike_numbers_of_them():
    few, many = 10 * noise(2000, seed=1)[:, :1], 100 * noise(2000, seed=2)[:, :1]
    few[200:] = np.nan
    (row,) = made_up(("p", [1], few, {}), ("p", [100], many, {})).exponents().to_dict("records")
    few = few[:200]
    assert row["exponent"] == pytest.approx(np.log(many.mean() / few.mean()) / np.log(100))
    errors = [stats.sem(side).item() / side.mean() for side in (few, many)]
    assert row["se"] == pytest.approx(np.hypot(*errors) / np.log(100), rel=0.05)


def test_exponents_since_and_against_a_parameter():
    bent = np.tile([1.0, 30, 100], (5, 1))
    assert made_up(("p", EPOCH, bent, {})).exponents(since=30)["exponent"][0] == pytest.approx(1)
    assert made_up(("p", EPOCH, -bent, {})).exponents()["exponent"].isna().all()
    series = [(f"p:a={a}", EPOCH, bent / a**2, {"policy.a": a}) for a in (4, 1, 2)]
    (row,) = made_up(*series, ("q", EPOCH, bent, {})).exponents("a").to_dict("records")
    assert (row["policy"], row["since"], row["exponent"]) == ("p", 1, pytest.approx(-2))


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ({"policy": "ucb"}, 12),
        ({"policy": "ucb:scale=1"}, 4),
        ({"policy": ["greedy", "ucb:scale=1e-1"]}, 8),
        ({"graph": "ring:nodes=9", "epochs": "1e3"}, 4),
        ({"scale": [0.01, "1"], "nodes": 5}, 4),
        ({"policy.scale": 0.1, "T": 100, "adversary": None}, 2),
    ],
)
def test_selection(swept, where, count):
    assert len(swept.select(where)) == count


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"policy": "gredy"}, "Did you mean 'greedy'"),
        ({"scael": 1}, "unknown parameter 'scael'"),
        ({"scale": 2}, "Choose from: 0.01, 0.1, 1"),
        ({"scale": []}, "selects nothing"),
    ],
)
def test_a_selection_of_nothing_says_what_there_is(swept, where, message):
    with pytest.raises(FastwalkError, match=message):
        swept.select(**where)


def test_swept_parameters_are_columns_and_derived_ones_are_not(swept):
    assert swept.swept == ("graph.nodes", "policy.scale")
    frame = swept.select(nodes=9, epochs=100).summary()
    assert list(frame["graph.nodes"]) == [9] * 4
    np.testing.assert_array_equal(frame["policy.scale"], [np.nan, 0.01, 0.1, 1])
    assert swept.select(policy="ucb")[0].parameters["policy.rho"] == pytest.approx(0.8)


@pytest.mark.parametrize("eager_bytes", [0, 1e9])
def test_xarray(swept, small_pieces, monkeypatch, eager_bytes):
    monkeypatch.setattr("fastwalk.results.dataset._EAGER_BYTES", eager_bytes)
    dataset = swept.select(epochs=1000).to_xarray()
    one = dataset.sel({"graph.nodes": 5}).sel({"policy.scale": 0.1}).squeeze()
    (truth,) = swept.select(epochs=1000, nodes=5, scale=0.1)
    np.testing.assert_array_equal(one["reward"], truth.rows("reward"))
    for seeds in [20, 3], [3, 3, 20]:
        np.testing.assert_array_equal(one["regret"][seeds, -1], truth.final()[seeds])
    np.testing.assert_array_equal(one["plays"][:, :5], truth.rows("plays"))
    assert one["plays"][:, 5:].isnull().all()
    assert list(one["label"].values) == [*"01234", "", "", "", ""]
    assert dataset.groupby("policy").mean()["regret"].sizes["policy"] == 4


def test_memory_and_file_behave_alike_and_unfinished_seeds_are_nan(out):
    options = {"epochs": 5, "seeds": 6, "checkpoints": 8, "record": ["covers"]}
    memory, file = run("ring:nodes=3", **options), run("ring:nodes=3", out=out, **options)
    pd.testing.assert_frame_equal(memory.summary(), file.summary())
    xr.testing.assert_identical(memory.to_xarray(), file.to_xarray())
    assert list(file[0].epoch) == [0, 0, 0, 1, 2, 3, 4, 5] and not file[0].rows()[:, :3].any()
    with h5py.File(out, "r+") as edited:
        edited["done"][1, 4] = 0
    missing = load(out).to_xarray()["regret"].isnull().any("checkpoint")
    assert np.argwhere(missing.values).tolist() == [[1, 4]]


def test_a_quantity_that_was_not_recorded():
    results = made_up(("p", EPOCH, noise(), {}))
    with pytest.raises(FastwalkError, match="--record reward"):
        results.summary("reward")
    with pytest.raises(FastwalkError, match="a value for each node"):
        results.summary("plays")


def test_analysis_holds_a_small_part_of_a_file(out, monkeypatch):
    results = run("ring:nodes=2", epochs=200, checkpoints=200, seeds=5000, out=out)  # 16 MB
    monkeypatch.setattr(contents, "PIECE_BYTES", 200_000)
    monkeypatch.setattr(outcome, "_QUANTILE_BYTES", 1_000_000)
    monkeypatch.setattr("fastwalk.results.dataset._EAGER_BYTES", 0)

    def analyse():
        results.summary(), results.differences(), results.exponents()
        results[0].statistics(quantiles=[0.5])
        return results.to_xarray()["regret"].isel(checkpoint=-1).values

    analyse()  # imports
    tracemalloc.start()
    analyse()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000


def test_rules_are_paired_only_at_one_delta():
    usual = {"defaults": {"policy.delta": 0.05}}
    names = ("a", "a:delta=0.01", "b", "b:delta=0.01")
    stopped = [[10, 20], [30, 40], [11, 21], [35, 45]]
    results = invent(*(experiment([1, 2], name, **usual) for name in names), stopped=stopped)
    for found in results.differences(), results.differences("a"):
        assert found[["policy", "baseline", "mean"]].values.tolist() == [
            ["b", "a", 1],
            ["b:delta=0.01", "a:delta=0.01", 5],
        ]
    assert results.differences("a:delta=0.01")["mean"].tolist() == [5]
    with pytest.raises(FastwalkError, match="no two policies share a graph, horizon, δ and ε"):
        results[:2].differences()


def test_a_mean_over_capped_seeds_is_only_a_lower_bound():
    stopped = np.array([[40, 50, 60, 70], [90, 0, 0, 0], [10, 0, 20, 30]])
    results = invent(
        *(experiment(np.ones(4), name) for name in "abc"), stopped=stopped, shortfall=0.0 * stopped
    )
    summary = results.summary()
    assert summary["capped"].tolist() == [0, 0.75, 0.25]
    assert np.isinf(summary["high"]).tolist() == [False, True, True]
    ends = np.isinf(results.differences()[["low", "high"]].values).tolist()
    assert ends == [[False, True], [False, True], [True, True]]
    assert np.isinf(results.differences("b")["low"]).all()
    table = results.table()
    assert "≥ 98" in table and "or more" in table and "a lower bound" in table
    assert "**55**" in table  # a lower bound of 40 doesn't take the lead from it
    with pytest.raises(FastwalkError, match="capped at T = 100"):
        results.summary(above=100)


def test_the_share_above_a_threshold_has_the_exact_binomial_interval():
    regret = noise()
    regret[:20] = np.nan
    results = made_up(("p", EPOCH, regret, {}))
    for threshold in 0, regret[20, -1], 5, 1e9:
        row = results.summary(above=threshold, confidence=0.9).iloc[0]
        truth = stats.binomtest(np.count_nonzero(regret[20:, -1] > threshold), 180)
        expected = truth.statistic, *truth.proportion_ci(0.9)
        assert tuple(row[["above", "above_low", "above_high"]]) == pytest.approx(expected)
    with pytest.raises(FastwalkError, match="--above takes a number"):
        results.summary(above=np.nan)


def test_ensembles_are_marked_and_never_taken_for_single_seeds():
    results = invent(
        *(experiment(noise(seed=n), name, split=True) for n, name in enumerate("ab")),
        experiment(noise(), "a"),
    )
    summary = results.summary()
    assert summary["split"].tolist() == [True, True, False]
    assert summary.isna().sum()[lambda nan: nan > 0].to_dict() == dict.fromkeys(
        ["sd", "q05", "median", "q95"], 2
    )
    assert summary["high"][0] == summary["high"][2]
    assert results[0].statistics(quantiles=[0.5])[["sd", 0.5]].isna().all(axis=None)
    (row,) = results.differences().to_dict("records")
    assert row["split"] and np.isnan([row["sd"], row["share_lower"]]).all()
    assert "g, split" in results.table() and "200 ensembles" in results[:2].table()
    with pytest.raises(FastwalkError, match=r"--above needs single seeds.* without --split"):
        results.summary(above=1)
    with pytest.raises(FastwalkError, match="can't be pooled with plain seeds"):
        results.summary(over="split")


def test_a_precision_is_shown_and_its_unlike_numbers_of_seeds_all_count():
    many, few = noise(2000), noise(2000, seed=1)
    few[40:] = np.nan
    results = invent(
        *(
            (dataclasses.replace(entry, precision="2%", short=short), regret)
            for (entry, regret), short in ((experiment(many), True), (experiment(few, "q"), False))
        )
    )
    summary = results.summary()
    assert summary[["precision", "short", "seeds"]].values.tolist() == [
        ["2%", True, 2000],
        ["2%", False, 40],
    ]
    (row,) = results.differences().to_dict("records")
    assert row["mean"] == pytest.approx(few[:40, -1].mean() - many[:, -1].mean())
    assert row["se"] == pytest.approx(np.hypot(*summary["se"])) and row["short"]
    (bar,) = results.plot("forest").collections[0].get_segments()
    assert bar[:, 0].tolist() == [row["low"], row["high"]]
    _, _, first, second, _, caption = results.table().splitlines()
    assert "short" in first and "short" not in second
    assert "40 to 2,000 seeds, run to a precision of 2%" in caption and "marked short" in caption
    assert "precision" not in made_up(("p", EPOCH, many, {})).summary()
