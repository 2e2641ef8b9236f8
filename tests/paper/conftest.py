import pytest

from fastwalk.paper import reproduction
from tests.paper.invented import invent
from tests.paper.laws import sampled


@pytest.fixture
def follow(monkeypatch):
    """Make every sweep of a reproduction give the results of a law."""

    def install(law):
        monkeypatch.setattr(reproduction, "sweep", lambda spec, **_: invent(spec, law))
        monkeypatch.setattr(reproduction, "sample", sampled)

    return install
