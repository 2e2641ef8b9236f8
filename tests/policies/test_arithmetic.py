import math

import numpy as np
import pytest

from fastwalk.policies.arithmetic import dot, exp, padded
from tests.engine.internals import kernel


def test_exp_is_right_to_the_last_bits():
    def each(xs, out):
        for i in range(len(xs)):
            out[i] = exp(xs[i])

    edges = [0, 1e-300, 1 / 512, np.nextafter(128, 0), 128, 700, -np.inf]
    xs = np.concatenate([np.random.default_rng(0).uniform(-140, 140, 100_000), edges])
    xs, out = np.append(xs, -xs[:-1]), np.empty(2 * len(xs) - 1)
    kernel(each, variant=None)(xs, out)
    np.testing.assert_allclose(out, np.exp(xs), rtol=2**-50)


@pytest.mark.parametrize("size", [1, 4, 9, 1_001])
def test_dot_gives_the_same_bits_compiled_and_not(size):
    a, b = np.random.default_rng(size).random((2, padded(size)))
    compiled = kernel(lambda a, b: dot(a, b), variant=None)(a, b)
    assert compiled == dot(a, b) == pytest.approx(math.fsum(a * b), rel=1e-14)
