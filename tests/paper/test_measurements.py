import math

import numpy as np
import pytest
from scipy import stats

import fastwalk
from fastwalk.paper import lemmas, verdicts
from fastwalk.paper.verdicts import ClaimVerdict, Interval


@pytest.mark.parametrize("hits", [0, 1, 37, 160])
def test_a_share_has_the_exact_binomial_interval(hits):
    found = verdicts.share(np.arange(160) < hits)
    exact = stats.binomtest(hits, 160).proportion_ci(verdicts.CONFIDENCE)
    assert (found.value, found.low, found.high) == pytest.approx((hits / 160, *exact))


def test_exponents_are_those_that_results_fit():
    grid = {"graphs": "ring", "policies": "ucb", "epochs": [3000, 4000, 5000], "seeds": 30}
    results = fastwalk.sweep(grid, progress=False)
    pairs = [
        (verdicts.growth(grid["epochs"], verdicts.finals(results)), results, None),
        (verdicts.late_growth(results[2]), results[2:], 5000 / 3),
    ]
    for found, fitted, since in pairs:
        (row,) = fitted.exponents(since=since, confidence=verdicts.CONFIDENCE).itertuples()
        assert (found.value, found.low, found.high) == pytest.approx(
            (row.exponent, row.low, row.high)
        )


def test_where_no_power_law_fits_the_last_slope_is_judged():
    x, noise = np.array([1, 10, 100]), 1 + 1e-4 * np.random.default_rng(0).standard_normal((3, 50))
    assert str(verdicts.growth(x, x[:, None] ** 0.5 * noise)).startswith("an exponent of 0.500")
    hump = verdicts.growth(x, np.array([[1], [100], [10]]) * noise)
    assert (hump.first_slope, hump.value) == pytest.approx((2, -1), abs=1e-3)
    assert str(hump).startswith("no one exponent, but a slope of 2 at first and −1.000")


def test_a_final_mean_has_the_interval_of_a_summary():
    results = fastwalk.run("ring", "ucb", epochs=100, seeds=30, progress=False)
    (row,) = results.summary(confidence=verdicts.CONFIDENCE).itertuples()
    found = verdicts.final_mean(results[0])
    assert (found.value, found.low, found.high) == pytest.approx((row.mean, row.low, row.high))


def test_an_exponent_of_nothing_decides_nothing():
    undefined = verdicts.growth([1, 10], np.zeros((2, 5)))
    assert undefined.briefly() == "exponent undefined"
    assert undefined.at_most(1) == undefined.at_least(1) == "out of reach"


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1, 2, ClaimVerdict.CONSISTENT),
        (0.5, 1.5, ClaimVerdict.OUT_OF_REACH),
        (1.5, 2.5, ClaimVerdict.OUT_OF_REACH),
        (0, 0.9, ClaimVerdict.CONTRADICTED),
        (2.1, 3, ClaimVerdict.CONTRADICTED),
    ],
)
def test_only_a_whole_interval_decides(low, high, verdict):
    assert Interval((low + high) / 2, low, high).within(1, 2) == verdict


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0, "0"),
        (0.012345, "0.0123"),
        (-23.27, "−23.3"),
        (53_123, "53,100"),
        (999_999, "10⁶"),
        (2.282e9, "2.28×10⁹"),
        (-3e-8, "−3×10⁻⁸"),
        (math.inf, "∞"),
    ],
)
def test_spelling_numbers(number, text):
    assert verdicts.spell(number) == text


@pytest.mark.parametrize(
    ("value", "reach", "text"),
    [
        (53_672.4, 771, "53,670 (52,900 to 54,440)"),
        (0.99804, 0.00533, "0.9980 (0.9927 to 1.0034)"),
        (-1e-9, 1e-9, "0.0000 (−0.0001 to 0.0000)"),
        (-0.0284, 0.088, "−0.028 (−0.116 to 0.060)"),
        (2.5, 0, "2.5"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(value, reach, text):
    assert str(Interval(value, value - reach, value + reach)) == text


def test_first_visits_take_the_first_visit_only():
    visits = fastwalk.Visits(
        labels=["a", "b"],
        start=np.array([0, 4, 5, 7]),
        page=np.array([0, 1, 0, 1, 0, 1, 1]),
        length=np.array([1, 2, 4, 8, 16, 32, 64]),
        weight=np.ones(3),
    )
    np.testing.assert_equal(lemmas.first_visits(visits, "a"), [15, 16, np.nan])
    np.testing.assert_equal(lemmas.first_visits(visits, "b"), [14, np.nan, 96])


def test_exact_tails_sum_to_the_values():
    ring = fastwalk.inspect("ring")
    np.testing.assert_allclose(lemmas.exact_tails(ring.graph, 200).sum(axis=0), ring.values)
