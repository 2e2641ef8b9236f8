"""The interval across seeds: its coverage of simulated regret, and its arithmetic."""

import numpy as np
import pytest
from scipy import stats

from fastwalk import inspect, run
from fastwalk.results import intervals
from fastwalk.results.intervals import Moments

EPOCHS = 3000


@pytest.fixture(scope="module")
def regret():
    """A population of final regret for each policy, whose mean stands for the truth."""
    policies = "greedy", "ucb1", "ucb"
    results = run("ring", policies, epochs=EPOCHS, seeds=6000, checkpoints=1, progress=False)
    return {outcome.policy_name: outcome.final() for outcome in results}


def draws(seeds):
    return np.random.default_rng(seeds).integers(6000, size=(600, seeds))


def student(samples):
    return stats.ttest_1samp(samples, 0, axis=-1).confidence_interval()


def coverage(found, truth):
    return np.mean((found.low <= truth) & (truth <= found.high))


@pytest.mark.parametrize("seeds", [32, 100, 1000])
def test_the_interval_covers_heavy_tails_of_either_sign_and_their_differences(regret, seeds):
    bounds, chosen = (0, EPOCHS * max(inspect("ring").gaps)), draws(seeds)
    for name, values in regret.items():
        assert coverage(intervals.interval(values[chosen], 0.95, bounds), values.mean()) >= 0.93
        assert coverage(intervals.interval(100 - values[chosen]), 100 - values.mean()) >= 0.93
        if name != "greedy":
            found = intervals.difference(regret["greedy"][chosen], values[chosen], 0.95, bounds)
            assert coverage(found, np.mean(regret["greedy"] - values)) >= 0.93
    if seeds == 32:
        assert coverage(student(regret["greedy"][chosen]), regret["greedy"].mean()) < 0.88


@pytest.mark.parametrize("seeds", [100, 1000])
def test_on_a_light_tail_it_holds_students_and_is_little_wider(regret, seeds):
    samples = regret["ucb"][draws(seeds)]
    found, plain = intervals.interval(samples), student(samples)
    assert (found.low <= plain.low + 1e-9).all() and (found.high >= plain.high - 1e-9).all()
    assert np.mean(found.high - found.low) < 1.3 * np.mean(plain.high - plain.low)


def test_an_end_is_a_quantile_of_the_randomly_weighted_mean():
    rng = np.random.default_rng(0)
    values = rng.exponential(size=50)
    ceiling = 1.5 * values.max()  # nearer than the unseen seed would stand
    weighted = rng.dirichlet(np.ones(51), 40_000) @ np.append(values, ceiling)
    found = intervals.interval(values, 0.95, (0, ceiling))
    assert found.high == pytest.approx(np.quantile(weighted, 0.975), rel=0.01)


def test_an_interval_keeps_within_bounds_unless_the_values_do_not():
    assert intervals.interval([1, 9], 0.95, (0, 10))[3:5] == (0, 10)
    assert intervals.interval([-1, 9], 0.95, (0, 10)).low < -1


@pytest.mark.filterwarnings("error")
def test_moments_of_pieces_join_to_those_of_the_whole():
    values = np.random.default_rng(0).lognormal(size=100)
    joined = Moments.of(values[:0]).joined(Moments.of(values[:30])).joined(Moments.of(values[30:]))
    central = 100 * stats.moment(values, [2, 3])
    assert joined == pytest.approx((100, values.mean(), *central, values.min(), values.max()))


@pytest.mark.parametrize("seeds", [[200] * 8, [50, 100, 200, 400, 50, 100, 200, 400]])
def test_equal_candidates_all_tie_and_a_worse_one_does_not(seeds):
    rng = np.random.default_rng(0)
    trials = [[rng.normal(size=n) for n in seeds] + [rng.normal(2, size=200)] for _ in range(60)]
    flags = np.array([intervals.tied(samples) for samples in trials])
    assert flags[:, :-1].all(axis=1).mean() >= 0.95 and not flags[:, -1].any()


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.95, 0.9999])
def test_students_t_is_scipys(confidence):
    degrees = [1, 2, 3, 4, 5, 30, 99, 999, 1000, 10**6]
    found = intervals.students(degrees, confidence)
    np.testing.assert_allclose(found, stats.t.ppf((1 + confidence) / 2, degrees), rtol=1e-10)
