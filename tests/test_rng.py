"""The generator against NumPy's, and its draws against their distributions."""

import numpy as np
import pytest
from scipy import stats

from fastwalk import rng
from tests.engine.internals import kernel, words

PURPOSES = "walks", "policy", "adversary", "rival"
UNIFORM, EXPONENTIAL, NORMAL, GAMMA = range(4)


def _fill(out, state, kind, shape):
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            if kind == UNIFORM:
                out[row, lane] = rng.uniform(state, lane)
            elif kind == EXPONENTIAL:
                out[row, lane] = rng.exponential(state, lane)
            elif kind == NORMAL:
                out[row, lane] = rng.normal(state, lane)
            else:
                out[row, lane] = rng.gamma(state, lane, shape)


def _fill_bits(out, state):
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            out[row, lane] = rng.bits(state, lane)


fill, fill_bits = kernel(_fill, variant=None), kernel(_fill_bits, variant=None)


def draws(kind, rows, lanes, shape=0.0, root=0, purpose="walks"):
    out = np.empty((rows, lanes))
    fill(out, words(root, purpose, range(lanes)), kind, float(shape))
    return out


def numpys(state):
    generator = np.random.SFC64()
    generator.state = generator.state | {"state": {"state": state.copy()}}
    return generator


def test_words_and_uniforms_are_numpys():
    state, out = words(0, "walks", range(5)), np.empty((1_000, 5), np.uint64)
    start, uniforms = state.copy(), draws(UNIFORM, 1_000, 5)
    fill_bits(out, state)
    for lane in range(5):
        np.testing.assert_array_equal(out[:, lane], numpys(start[:, lane]).random_raw(1_000))
        expected = np.random.Generator(numpys(start[:, lane])).random(1_000)
        np.testing.assert_array_equal(uniforms[:, lane], expected)


@pytest.mark.parametrize(
    ("kind", "shape", "truth"),
    [
        (UNIFORM, 0, stats.uniform()),
        (EXPONENTIAL, 0, stats.expon()),
        (NORMAL, 0, stats.norm()),
        *((GAMMA, shape, stats.gamma(shape)) for shape in (1, 2.5, 1e6)),
    ],
    ids=["uniform", "exponential", "normal", "gamma 1", "gamma 2.5", "gamma 1e6"],
)
def test_draws_have_their_distribution(kind, shape, truth):
    """In 500 equal cells, of which the outer two are split ever finer."""
    tails = np.geomspace(1e-5, 1e-3, 8)
    levels = np.concatenate([[0], tails, np.linspace(0, 1, 501)[1:-1], 1 - tails[::-1], [1]])
    counts = np.histogram(draws(kind, 30_000, 100, shape), truth.ppf(levels))[0]
    expected = np.diff(levels) * 3e6
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert (abs(counts - expected) < 5 * np.sqrt(expected)).all()


def test_the_far_tails_of_the_normal():
    found = [z[abs(z) > 3.3] for z in (draws(NORMAL, 40_000, 100, root=root) for root in range(10))]
    far = np.concatenate(found)
    assert stats.binomtest(len(far), 40_000_000, 2 * stats.norm.sf(3.3)).pvalue > 1e-4
    assert stats.binomtest(int((far > 0).sum()), len(far)).pvalue > 1e-4
    for start in 3.3, 3.8, 4.3:
        beyond = abs(far[abs(far) > start])
        assert stats.kstest(beyond, stats.truncnorm(start, np.inf).cdf).pvalue > 1e-4


def test_streams_are_unrelated_from_their_first_draw():
    """Across neighbouring seeds, purposes and root seeds."""
    first = np.vstack(
        [draws(UNIFORM, 2, 50_000, root=root, purpose=p) for root in (0, 1) for p in PURPOSES]
    )
    assert len(np.unique(first)) == first.size
    assert stats.kstest(first[::2].ravel(), "uniform").pvalue > 1e-4
    correlations = np.corrcoef(first[:, 1:], first[:, :-1]) - np.eye(2 * len(first))
    assert abs(correlations).max() < 5 / np.sqrt(50_000)


def test_a_stream_depends_on_its_seed_and_not_on_its_block():
    first = 99_999_990
    block = words(7, "policy", range(first, first + 10))
    np.testing.assert_array_equal(block[:, 4:6], words(7, "policy", range(first + 4, first + 6)))
