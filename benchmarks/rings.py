"""The paper's rings: fastwalk beside the same simulations, plainly written."""

import functools
import json
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.contenders import plain_c, plain_numba, plain_numpy
from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import Timed, agreement, play, timed
from benchmarks.pages import CHECKOUT
from fastwalk.arrays import Floats

TARGETS = {"greedy": 10, "ucb": 10, "exp-weights": 8}
ROUNDS = 15
PEERS = CHECKOUT / ".venv-peers"
OURS, ALONE, BASELINE, C = "fastwalk", "fastwalk, one seed", "plain Numba", "plain C"


class Contender(NamedTuple):
    run: Callable[[str, int, int, int], Timed[Floats]]
    """Of a policy, the epochs, the seeds and a root seed."""
    epochs: int
    seeds: int  # in a round
    policies: tuple[str, ...] = tuple(TARGETS)


def _ours(policy: str, epochs: int, seeds: int, seed: int) -> Timed[Floats]:
    graph = "adversarial-ring" if policy == "exp-weights" else "ring"
    return timed(play, graph, policy, epochs, seeds, seed=seed)


def _smpybandits(_: str, *counts: int) -> Timed[Floats]:
    words = [f"{PEERS}/bin/python", "-m", "benchmarks.contenders.smpybandits", *map(str, counts)]
    printed = subprocess.run(words, cwd=CHECKOUT, capture_output=True, check=True).stdout
    regret, seconds = json.loads(printed.splitlines()[-1])
    return Timed(np.array(regret), seconds)


def contenders() -> dict[str, Contender]:
    found = {
        OURS: Contender(_ours, 100_000, 256, (*TARGETS, "ucb1")),
        BASELINE: Contender(functools.partial(timed, plain_numba.simulate), 100_000, 32),
        ALONE: Contender(_ours, 3_000_000, 1),
    }
    if plain_c.COMPILER:
        found[C] = Contender(functools.partial(timed, plain_c.simulate), 100_000, 16)
    found["plain NumPy"] = Contender(functools.partial(timed, plain_numpy.simulate), 2_000, 8)
    if (PEERS / "installed").exists():
        found["SMPyBandits"] = Contender(_smpybandits, 2_000, 8, ("ucb1",))
    return found


def measure() -> Report:
    field = contenders()
    rounds: dict[tuple[str, str], list[Timed[Floats]]] = {}
    for seed in range(1, ROUNDS + 1):  # in turns, so that a busy spell slows them all
        for policy in field[OURS].policies:
            for name, (run, epochs, seeds, policies) in field.items():
                if policy in policies:
                    rounds.setdefault((name, policy), []).append(run(policy, epochs, seeds, seed))

    costs: dict[str, dict[str, Floats]] = {name: {} for name in field}
    pairs = []
    for (name, policy), runs in rounds.items():
        _, epochs, seeds, _ = field[name]
        costs[name][policy] = np.array([run.seconds for run in runs]) * 1e9 / (epochs * seeds)
        if name not in (OURS, ALONE):
            theirs = np.concatenate([run.value for run in runs])
            pairs.append((theirs, _ours(policy, epochs, 1_024, 0).value))

    def speed(name: str, policy: str, least: float) -> Figure:
        ratio = float(np.median(costs[BASELINE][policy] / costs[name][policy]))
        return Figure(f"{name}, against {BASELINE}: {policy}", ratio, "×", at_least=least)

    medians = {
        name: {policy: float(np.median(cost)) for policy, cost in row.items()}
        for name, row in costs.items()
    }
    return [
        Grid("ns an epoch", medians),
        *(speed(OURS, policy, least) for policy, least in TARGETS.items()),
        *(speed(ALONE, policy, 1) for policy in TARGETS),
        agreement("Each contender's regret against fastwalk's", pairs),
    ]
