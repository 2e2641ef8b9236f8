"""Jobs that between them reach every policy, adversary and path of the CUDA kernel.

A kernel takes seconds to compile, so each case tries several things at once.
"""

import importlib.util
import itertools
import os
from typing import Any, NamedTuple

import numpy as np
import pytest

from fastwalk.engine.simulation import Simulation
from fastwalk.policies import POLICIES
from fastwalk.strategies.adversaries import ADVERSARIES
from tests.engine.internals import selecting_by
from tests.engine.support import ALL_RECORDS, CHECKOUT, experiment, irregular, job, logged

EXTRA = importlib.util.find_spec("numba_cuda") is not None
SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
CARD = EXTRA and not SIMULATED and importlib.import_module("numba.cuda").is_available()

GRAPH = irregular(longest=3.0)
MY_POLICY = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
MY_ADVERSARY = f"{CHECKOUT}/examples/my_adversary.py:MyAdversary"
SCHEDULE = "schedule", {"lengths": {"n0>": np.linspace(0, 1, 7)}, "repeat": True}


class Case(NamedTuple):
    policy: Any
    adversary: Any = None
    source: Any = GRAPH
    playable: Any = None
    record: tuple[str, ...] = ()
    selection: str = "scan"

    def job(self, epochs, device, **options):
        trial = experiment(self.source, self.policy, epochs, self.adversary, self.playable)
        with selecting_by(self.selection):
            return job(trial, device=device, **{"record": self.record} | options)


def _cases():
    yield "ucb", Case("ucb", source="ring")
    yield "kinetic tree", Case("greedy", playable=("n1", "n4", "n5"), selection="tree")
    yield "sum tree", Case("exp3", selection="tree")
    yield "replay", Case("guarded-ucb", source=logged())
    yield "transitions", Case("edge-hedge", "edge-noise")
    yield "plug-ins", Case(MY_POLICY, MY_ADVERSARY, record=ALL_RECORDS)
    taken = {"ucb", "greedy", "exp3", "guarded-ucb", "edge-hedge", "edge-noise"}
    rest = ([name for name in names if name not in taken] for names in (POLICIES, ADVERSARIES))
    for policy, adversary in itertools.zip_longest(*rest):
        name = f"{policy} against {adversary}" if adversary else policy
        yield name, Case(policy, SCHEDULE if adversary == "schedule" else adversary)


CASES = dict(_cases())
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def interrupted(job, seeds):
    """The rows of a run that is saved in mid-block, and finished by another Simulation."""
    first, second = Simulation(job, seeds), Simulation(job, seeds)
    first.advance()
    assert 0 < first.epochs_done < len(seeds) * job.epochs
    second.restore(first.state())
    assert second.epochs_done == first.epochs_done
    while not second.finished:
        second.advance()
    return second.rows
