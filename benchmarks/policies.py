"""What an epoch costs with each policy and each adversary."""

import functools

from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import epoch_cost, in_turns, play
from benchmarks.pages import CHECKOUT
from fastwalk.policies import POLICIES
from fastwalk.strategies.adversaries import ADVERSARIES

PLUG_IN = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
EPOCHS, SEEDS = 20_000, 256
AGAINST_UCB = {"sparse-model": 5, "ada-ix": 3.5}


def measure() -> Report:
    policies = {name: name for name in POLICIES} | {"tutorial's plug-in": PLUG_IN}
    rows = {
        name: {
            "ring": epoch_cost("ring", policy, EPOCHS, SEEDS),
            "30 nodes": epoch_cost("random", policy, EPOCHS, SEEDS),
            "ring, one seed": epoch_cost("ring", policy, 500_000, 1),
        }
        for name, policy in policies.items()
    }
    opposed = {
        name: {"greedy on ring": epoch_cost("ring", "greedy", EPOCHS, SEEDS, adversary=name)}
        for name in ("none", *ADVERSARIES)
        if name != "schedule"  # which costs as many channels as its table has columns
    }
    grids = Grid("Policy: ns an epoch", rows), Grid("Adversary: ns an epoch", opposed)
    return [*grids, *_against_ucb()]


def _against_ucb() -> Report:
    names = "ucb", *AGAINST_UCB
    ucb, *others = in_turns(*(functools.partial(play, "ring", p, EPOCHS, SEEDS) for p in names))
    return [
        Figure(f"An epoch of {name} on ring, against ucb", seconds / ucb, "×", at_most=most)
        for (name, most), seconds in zip(AGAINST_UCB.items(), others, strict=True)
    ]
