"""What an epoch costs with each policy and each adversary, by turns with release 1."""

import contextlib
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchmarks.figures import Figure, Grid, Report
from benchmarks.measuring import epoch_cost
from benchmarks.pages import CHECKOUT
from benchmarks.releases import RELEASES, Release
from fastwalk.policies import POLICIES
from fastwalk.strategies.adversaries import ADVERSARIES

PLUG_IN = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
NEWER = ("sparse-model",)  # than release 1
TUNED = "thompson", "ucb-v", "model-ucb", "ada-ix", "edge-hedge"
GRAPHS = {"ring": "ring", "30 nodes": "random"}
EPOCHS, SEEDS = 20_000, 256
ROUNDS, SECONDS = 3, 7  # A race has at least so many rounds, and takes at least so long.

Ask = Callable[[dict[str, Any]], tuple[float, list[float]]]


class Race(NamedTuple):
    cost: float  # ns an epoch
    speed: float  # against release 1
    same: bool  # whether the regrets are release 1's, to the bit


@contextlib.contextmanager
def _worker(release: Release) -> Iterator[Ask]:
    command = [str(release.python), "-P", f"{CHECKOUT}/benchmarks/contenders/worker.py"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=release.environment(), **pipes) as process:

        def ask(keywords: dict[str, Any]) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(keywords), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def _race(old: Ask, new: Ask, graph: str, policy: str, adversary: str = "none") -> Race:
    run = {"graph": graph, "policies": policy, "adversary": adversary, "seeds": SEEDS}
    for ask in old, new:
        ask(run | {"epochs": 50})
    turns: list[list[tuple[float, list[float]]]] = []
    while len(turns) < ROUNDS or sum(theirs[0] + ours[0] for theirs, ours in turns) < SECONDS:
        turns.append([ask(run | {"epochs": EPOCHS}) for ask in (old, new)])
    return Race(
        cost=statistics.median(ours[0] for _, ours in turns) * 1e9 / (EPOCHS * SEEDS),
        speed=statistics.median(theirs[0] / ours[0] for theirs, ours in turns),
        same=all(theirs[1] == ours[1] for theirs, ours in turns),
    )


def measure() -> Report:
    with contextlib.ExitStack() as stack:
        old, new = (stack.enter_context(_worker(release)) for release in RELEASES.values())
        races = {
            (policy, title): _race(old, new, graph, policy)
            for policy in POLICIES
            for title, graph in GRAPHS.items()
            if policy not in NEWER
        }
        noise = _race(old, new, "ring", "greedy", "edge-noise")

    rows: dict[str, dict[str, float]] = {}
    for name, policy in (
        {name: name for name in POLICIES} | {"tutorial's plug-in": PLUG_IN}
    ).items():
        row = rows[name] = {}
        for title, graph in GRAPHS.items():
            race = races.get((name, title))
            row[title] = race.cost if race else epoch_cost(graph, policy, EPOCHS, SEEDS)
            row |= {f"{title}: speed against release 1": race.speed} if race else {}
        row["ring, one seed"] = epoch_cost("ring", policy, 500_000, 1)
    opposed = {
        name: {"greedy on ring": epoch_cost("ring", "greedy", EPOCHS, SEEDS, adversary=name)}
        for name in ("none", *ADVERSARIES)
        if name != "schedule"  # which costs as many channels as its table has columns
    }
    opposed["edge-noise"]["speed against release 1"] = noise.speed
    tuned = [noise.speed, *(race.speed for (name, _), race in races.items() if name in TUNED)]
    slowest = min(race.speed for race in races.values())
    changed = sum(not race.same for race in (noise, *races.values()))
    return [
        Grid("Policy: ns an epoch", rows),
        Grid("Adversary: ns an epoch", opposed),
        Figure("Least speed of any policy, against release 1", slowest, "×", at_least=1 / 1.05),
        Figure("Tuned cases: geometric mean", statistics.geometric_mean(tuned), "×", at_least=2),
        Figure("Tuned cases: least speed", min(tuned), "×", at_least=1),
        Figure("Cases whose numbers differ from release 1's", changed, "", at_most=0),
    ]
