"""What the card can't run is refused by name, whether or not there is one."""

import pytest

import fastwalk
from fastwalk.engine.simulation import Simulation
from tests.engine.support import experiment, job, run


class First:
    def select(self):
        return "0"

    def observe(self, walk):
        pass


UNSUPPORTED = {
    "First, which is ordinary Python": {"policy": First},
    "--delay": {"delay": 3},
    "--batch": {"batch": 2},
    "--then": {"then": ["ring"], "period": 10},
}


@pytest.mark.parametrize(("named", "options"), UNSUPPORTED.items(), ids=UNSUPPORTED)
def test_is_refused_before_a_file_is_made(named, options, tmp_path):
    options = {"policy": "ucb", "out": tmp_path / "out.h5"} | options
    with pytest.raises(fastwalk.FastwalkError, match=f"--device cuda can't run {named}"):
        run("ring", options.pop("policy"), epochs=30, seeds=1, device="cuda", **options)
    assert not options["out"].exists()


def test_a_rule_that_stops_is_refused():
    with pytest.raises(fastwalk.FastwalkError, match="can't run even-split, which stops early"):
        Simulation(job(experiment("ring", "even-split", 30), device="cuda"), range(1))
