import pytest
from matplotlib import pyplot

from fastwalk import sweep
from tests.common import GRAPH, PLUG_IN


@pytest.fixture(autouse=True)
def _closing_figures():
    """A figure stays open until it is saved, and one test's must not reach the next."""
    yield
    pyplot.close("all")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.h5"


@pytest.fixture
def site(tmp_path):
    path = tmp_path / "site.csv"
    path.write_text(GRAPH)
    return path


@pytest.fixture(scope="session")
def plug_in(tmp_path_factory):
    """One file for all tests, so that it compiles once."""
    path = tmp_path_factory.mktemp("plug-in") / "mine.py"
    path.write_text(PLUG_IN)
    return path


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """16 experiments in a file: 2 sizes of ring × (greedy + 3 scales of ucb) × 2 horizons."""
    spec = {
        "graphs": [{"name": "ring", "nodes": [5, 9]}],
        "policies": ["greedy", {"name": "ucb", "scale": [0.01, 0.1, 1]}],
        "epochs": [100, 1000],
        "seeds": 24,
        "checkpoints": 12,
        "record": ["plays", "covers", "reward", "realised"],
    }
    return sweep(spec, out=tmp_path_factory.mktemp("swept") / "swept.h5")


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
