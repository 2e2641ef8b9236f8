"""A few seeds' numbers, pinned. Stored results are extended on the promise that these stay.

A change that moves them must raise `NUMERICS`, or the `numerics` of the one rule that it touches.
Only then write them anew, with `python -m tests.engine.test_pinned`, which keeps every pin whose
experiment still has its fingerprint.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from fastwalk.policies import POLICIES
from fastwalk.strategies.adversaries import ADVERSARIES
from tests.engine.support import experiment, irregular, logged, simulate

FILE = Path(__file__).with_name("pinned.json")
RECORD = ("covers", "reward", "realised")
LONG_EDGES, SOME = irregular(7, 1, longest=4), ("n5", "n1", "n2", "n6")
SCHEDULE = "schedule", {"lengths": {"n1>": np.linspace(0, 1, 7)}, "repeat": True}

CASES = {
    **{f"{name} on ring": ("ring", name, 1_000) for name in POLICIES},
    **{f"{name} on some nodes": (LONG_EDGES, name, 300, None, SOME) for name in POLICIES},
    **{
        f"against {name}": (LONG_EDGES, "edge-hedge", 200, SCHEDULE if name == "schedule" else name)
        for name in ADVERSARIES
    },
    "the paper's adversary": ("adversarial-ring", "exp-weights", 500, "gaussian-exit"),
    "replay": (logged(), "guarded-ucb", 300),
    "kinetic tree": ("ring:nodes=1100", "ucb:scale=0.05", 1_500),
    "sum tree": ("ring:nodes=1100", "exp3", 300),
}


def numbers(trial):
    found = simulate(trial, 3, checkpoints=1, record=RECORD)
    return {name: rows[:, -1].tolist() for name, rows in found.items()}


@pytest.mark.parametrize("case", CASES)
def test_a_seeds_numbers_stay(case):
    pinned, trial = json.loads(FILE.read_text())[case], experiment(*CASES[case])
    assert pinned.pop("rules") == rules(trial)
    for name, found in numbers(trial).items():
        # Exact values differ in their last bits between processors. One other play moves far more.
        assert found == pytest.approx(pinned[name], rel=1e-10, abs=1e-10), name


def rules(trial):
    """What the fingerprint says of the engine and the rules."""
    from fastwalk.engine.experiment import NUMERICS

    strategies = filter(None, (trial.policy, trial.adversary))
    return [NUMERICS, *(strategy.fingerprint[:12] for strategy in strategies)]


if __name__ == "__main__":
    pins = json.loads(FILE.read_text())
    for case, arguments in CASES.items():
        trial = experiment(*arguments)
        if pins.get(case, {}).get("rules") != rules(trial):
            pins[case] = {"rules": rules(trial)} | numbers(trial)
    lines = (f"{json.dumps(case)}: {json.dumps(pins[case])}" for case in CASES)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
