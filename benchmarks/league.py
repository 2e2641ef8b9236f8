"""Every policy on environments of different shapes. This rewrites the tables in docs/league.md."""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

import fastwalk
from benchmarks.measuring import play, timed
from benchmarks.pages import CHECKOUT, number, processor, table, write
from fastwalk.arrays import Floats
from fastwalk.policies import POLICIES

SHOP = CHECKOUT / "examples" / "synthetic_shop.csv"
EPOCHS, SEEDS = 10_000, 1_000
IRREGULAR = (
    "random:seed=1",
    "random:nodes=20,lengths=uniform,seed=2",
    "power-law:nodes=40,seed=3",
)


class Environment(NamedTuple):
    title: str
    about: str
    graph: str | None  # None replays the shop's log
    adversary: str = "none"

    @property
    def command(self) -> str:
        if self.graph is None:
            return f"fastwalk replay {SHOP.relative_to(CHECKOUT).as_posix()}"
        opposed = "" if self.adversary == "none" else f" -a {self.adversary}"
        return f"fastwalk run {self.graph}{opposed}"


FIXED = (
    Environment("ring", "The paper's, where a walk rarely gets far.", "ring"),
    Environment("complete", "Walks mix at once, and gaps are small.", "complete:nodes=16"),
    Environment("grid", "Values fall off with the distance from one node.", "grid"),
    Environment("random", "Sparse and irregular, with several good nodes.", IRREGULAR[0]),
    Environment("lengths", "A random graph with unequal lengths.", IRREGULAR[1]),
    Environment("power law", "A few hubs, and nodes that few walks reach.", IRREGULAR[2]),
    Environment("replay", "Recorded visits from a synthetic log, which aren't Markov.", None),
)
VARYING = (
    Environment("noisy exit", "The paper's adversary.", "adversarial-ring", "gaussian-exit"),
    Environment("late bloomer", "The best node is the worst at first.", "ring", "late-bloomer"),
    Environment("switch", "The best node changes once.", "adversarial-ring", "switch"),
    Environment("spoiler", "Playing a node shortens its edges.", "star", "spoiler"),
)


class Score(NamedTuple):
    regret: Floats  # [seed], at the horizon
    nanoseconds: float  # of one core, for an epoch of one seed


def scores(environment: Environment, epochs: int, seeds: int) -> dict[str, Score]:
    """Of each policy that can play there."""
    source, found = environment.graph or fastwalk.read_log(SHOP), {}
    for name, policy in POLICIES.items():
        if environment.graph is None and "M" in policy.knows:
            continue
        run = functools.partial(play, source, name, epochs, adversary=environment.adversary)
        run(1)  # to leave compiling out
        regret, seconds = timed(run, seeds)
        found[name] = Score(regret, seconds * 1e9 / (epochs * seeds))
    print(f"{environment.title}: done", file=sys.stderr)
    return found


def overview(league: dict[Environment, dict[str, Score]]) -> str:
    def cell(found: dict[str, Score], name: str) -> str:
        if name not in found:
            return "–"
        mean = found[name].regret.mean()
        lowest = mean == min(score.regret.mean() for score in found.values())
        return f"**{number(mean)}**" if lowest else number(mean)

    rows = [[f"`{name}`", *(cell(found, name) for found in league.values())] for name in POLICIES]
    return table(["Policy", *(environment.title for environment in league)], rows)


def standings(environment: Environment, found: dict[str, Score]) -> str:
    rows = []
    for name, (regret, cost) in sorted(found.items(), key=lambda item: item[1].regret.mean()):
        se = round(regret.std(ddof=1) / np.sqrt(len(regret)), 9)  # equal regrets leave round-off
        mean = f"{number(regret.mean())} ± {number(se)}"
        rows.append([f"`{name}`", mean, *map(number, [*np.quantile(regret, [0.5, 0.95]), cost])])
    header = ["Policy", "Mean ± se", "Median", "95th percentile", "ns an epoch"]
    about = f"`{environment.command}`. {environment.about}"
    return f"### {environment.title.capitalize()}\n\n{about}\n\n{table(header, rows)}"


def tables(league: dict[Environment, dict[str, Score]], epochs: int, seeds: int) -> str:
    parts = [
        "## Mean regret",
        f"At T = {epochs:,}, over {seeds:,} seeds. The lowest of each column is in bold.",
        "With fixed lengths:",
        overview({key: found for key, found in league.items() if key.adversary == "none"}),
        "Under an adversary:",
        overview({key: found for key, found in league.items() if key.adversary != "none"}),
        "## Each environment",
        f"Cost is the time for one epoch of one seed, on one thread of: {processor()}.",
        *(standings(environment, found) for environment, found in league.items()),
    ]
    return "\n\n".join(parts)


def main() -> None:
    # Processes, since compiling takes much of the time, and threads would take turns at it.
    environments = FIXED + VARYING
    with ProcessPoolExecutor() as pool:
        found = pool.map(functools.partial(scores, epochs=EPOCHS, seeds=SEEDS), environments)
        write(
            "league.md",
            "tables",
            tables(dict(zip(environments, found, strict=True)), EPOCHS, SEEDS),
        )


if __name__ == "__main__":
    main()
