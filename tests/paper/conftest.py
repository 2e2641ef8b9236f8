import pytest

from fastwalk.paper import lab
from tests.paper.invented import invent


@pytest.fixture
def follow(monkeypatch):
    """Make every sweep of a reproduction give the results of a law."""

    def install(law):
        monkeypatch.setattr(lab, "sweep", lambda spec, **_: invent(spec, law))

    return install
