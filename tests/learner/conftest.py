import warnings

import pytest

import fastwalk


@pytest.fixture(autouse=True)
def _no_doubts():
    """The small graphs and short horizons here would each draw a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        yield
