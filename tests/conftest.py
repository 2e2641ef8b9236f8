import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def _closing_figures():
    """A figure stays open until it is saved, and one test's must not reach the next."""
    yield
    pyplot.close("all")
