"""Experiments that between them reach every policy, adversary and path of the CUDA kernel."""

import importlib.util
import os

import numpy as np
import pytest

from fastwalk.adversaries import ADVERSARIES
from fastwalk.policies import POLICIES
from tests.engine.internals import selecting_by
from tests.engine.support import CHECKOUT, experiment, irregular, logged

EXTRA = importlib.util.find_spec("numba_cuda") is not None
SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
CARD = EXTRA and not SIMULATED and importlib.import_module("numba.cuda").is_available()

GRAPH = irregular(longest=3.0)
MY_POLICY = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
MY_ADVERSARY = f"{CHECKOUT}/examples/my_adversary.py:MyAdversary"
SCHEDULE = "schedule", {"lengths": {"n0>": np.linspace(0, 1, 7)}, "repeat": True}


def _by_tree(policy, epochs):
    with selecting_by("tree"):
        return experiment(GRAPH, policy, epochs)


CASES = {
    **{name: lambda t, name=name: experiment(GRAPH, name, t) for name in POLICIES},
    **{
        f"against {name}": lambda t, name=name: experiment(
            GRAPH, "exp-weights", t, SCHEDULE if name == "schedule" else name
        )
        for name in ADVERSARIES
    },
    "transitions under an adversary": lambda t: experiment(GRAPH, "edge-hedge", t, "edge-noise"),
    "kinetic tree": lambda t: _by_tree("ucb", t),
    "sum tree": lambda t: _by_tree("exp3", t),
    "some playable": lambda t: experiment(GRAPH, "greedy", t, playable=("n1", "n4", "n5")),
    "replay": lambda t: experiment(logged(), "guarded-ucb", t),
    "plug-ins": lambda t: experiment(GRAPH, MY_POLICY, t, MY_ADVERSARY),
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
