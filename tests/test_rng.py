"""The generator against NumPy's, and its draws against their distributions."""

import numpy as np
import pytest
from scipy import stats

from fastwalk import rng
from tests.engine.internals import kernel, words

PURPOSES = "walks", "policy", "adversary", "rival"
UNIFORM, EXPONENTIAL, NORMAL, GAMMA, BETA = range(5)


def _fill(out, state, kind, a, b):
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            if kind == UNIFORM:
                out[row, lane] = rng.uniform(state, lane)
            elif kind == EXPONENTIAL:
                out[row, lane] = rng.exponential(state, lane)
            elif kind == NORMAL:
                out[row, lane] = rng.normal(state, lane)
            elif kind == GAMMA:
                out[row, lane] = rng.gamma(state, lane, a)
            else:
                out[row, lane] = rng.beta(state, lane, a, b)


def _fill_bits(out, state):
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            out[row, lane] = rng.bits(state, lane)


fill, fill_bits = kernel(_fill, variant=None), kernel(_fill_bits, variant=None)


def draws(kind, rows, lanes, shape=0.0, root=0, purpose="walks"):
    out = np.empty((rows, lanes))
    fill(out, words(root, purpose, range(lanes)), kind, *np.broadcast_to(shape, 2).astype(float))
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
        *((GAMMA, shape, stats.gamma(shape)) for shape in (0.05, 1 / 3, 0.9, 1, 2.5, 1e6)),
        *((BETA, shapes, stats.beta(*shapes)) for shapes in ((0.2, 0.7), (0.5, 3), (40, 2))),
    ],
)
def test_draws_have_their_distribution(kind, shape, truth):
    """In 500 equal cells, of which the outer two are split ever finer."""
    tails = np.geomspace(1e-5, 1e-3, 8)
    levels = np.concatenate([[0], tails, np.linspace(0, 1, 501)[1:-1], 1 - tails[::-1], [1]])
    counts = np.histogram(draws(kind, 30_000, 100, shape), truth.ppf(levels))[0]
    expected = np.diff(levels) * 3e6
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert (abs(counts - expected) < 5 * np.sqrt(expected)).all()


def test_a_beta_draw_of_tiny_shapes_is_near_an_end():
    """Both of its gamma draws would underflow to 0."""
    drawn = draws(BETA, 100, 100, (1e-8, 3e-8))
    assert np.isin(drawn.round(6), [0, 1]).mean() > 0.999
    assert stats.binomtest(int(drawn.round().sum()), drawn.size, 1 / 4).pvalue > 1e-4


@pytest.mark.parametrize("shape", [0, -1, np.nan, np.inf])
def test_a_bad_shape_is_refused(shape):
    for kind, shapes in (GAMMA, shape), (BETA, (1, shape)):
        with pytest.raises(ValueError, match="finite and above 0"):
            draws(kind, 1, 1, shapes)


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
