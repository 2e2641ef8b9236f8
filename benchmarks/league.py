"""Every policy, at its defaults and at its best `scale`, on environments of different shapes.

This rewrites the tables in docs/league.md, and writes fuller ones to out/league.md.
"""

import functools
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np

import fastwalk
from benchmarks.pages import CHECKOUT, number, processor, table, write
from fastwalk.arrays import Floats
from fastwalk.graphs.families import load_graph
from fastwalk.policies import POLICIES, load_policy

SHOP = CHECKOUT / "examples" / "synthetic_shop.csv"
EPOCHS, SEEDS = 10_000, 128
REPORTED_ROOT, TUNING_ROOT = 0, 1  # A scale is chosen on other seeds than those that score it.
MOST_STEPS = 10  # in the search for a scale
IRREGULAR = (
    "random:seed=1",
    "random:nodes=20,lengths=uniform,seed=2",
    "power-law:nodes=40,seed=3",
)


class Environment(NamedTuple):
    title: str
    graph: str | None  # None replays the shop's log
    adversary: str | None = None
    then: str | None = None
    period: int | None = None

    @property
    def quantity(self) -> str:
        return "dynamic" if self.then else "regret"

    @property
    def command(self) -> str:
        if self.graph is None:
            return f"fastwalk replay {SHOP.relative_to(CHECKOUT).as_posix()} --gap none"
        opposed = f" -a {self.adversary}" if self.adversary else ""
        turns = f" --then {self.then} --period {self.period} --record dynamic" if self.then else ""
        return f"fastwalk run {self.graph}{opposed}{turns}"


class Division(NamedTuple):
    title: str
    environments: tuple[Environment, ...]
    policies: tuple[str, ...] = tuple(POLICIES)
    epochs: int = EPOCHS
    seeds: int = SEEDS


DIVISIONS = (
    Division(
        "Nothing changes",
        (
            Environment("ring", "ring"),
            Environment("complete", "complete:nodes=16"),
            Environment("grid", "grid"),
            *map(Environment, ("random", "lengths", "power law"), IRREGULAR),
            Environment("replay", None),
        ),
    ),
    Division(
        "Lengths or graphs change",
        (
            Environment("noisy exit", "adversarial-ring", "gaussian-exit"),
            Environment("late bloomer", "ring", "late-bloomer"),
            Environment("switch", "adversarial-ring", "switch"),
            Environment("spoiler", "star", "spoiler"),
            Environment("two rings", "ring", then="ring:best=5", period=2_500),
            Environment(
                "two random",
                "random:nodes=16,seed=4",
                then="random:nodes=16,seed=5",
                period=2_500,
            ),
        ),
        (*POLICIES, "ucb-v:memory=500", "model-ucb:memory=500"),
    ),
    Division(
        "Large graphs",
        (
            Environment("1,000 nodes", "random:nodes=1000,seed=1"),
            Environment("20,000 nodes", "random:nodes=20000,seed=1"),
        ),
        ("greedy", "ucb", "uniform", "ucb1", "ucb-v", "sparse-model"),
        epochs=20_000,
        seeds=32,
    ),
)


class Score(NamedTuple):
    regret: Floats  # [seed], at the horizon
    nanoseconds: float  # of one core, for an epoch of one seed


class Entry(NamedTuple):
    default: Score
    scale: float  # the best, or 1 for a policy that has none
    tuned: Score


Standings = dict[str, Entry]


def best_scale(regret: Callable[[float], float]) -> float:
    """Halve the scale for as long as that lowers the regret, or else double it."""
    scale, least = 1.0, regret(1.0)
    for factor in 0.5, 2.0:
        for _ in range(MOST_STEPS):
            if (found := regret(scale * factor)) >= least:
                break
            scale, least = scale * factor, found
        if scale != 1:
            break
    return scale


def standings(division: Division, environment: Environment) -> Standings:
    """Of each policy that can play there."""
    warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
    source = (
        load_graph(environment.graph) if environment.graph else fastwalk.read_log(SHOP, gap="none")
    )
    run = functools.partial(
        fastwalk.run,
        source,
        adversary=environment.adversary,
        then=environment.then,
        period=environment.period,
        record=["dynamic"] if environment.then else [],
        epochs=division.epochs,
        checkpoints=1,
        threads=1,
        progress=False,
    )

    def score(spec: str, root: int = REPORTED_ROOT, **parameters: Any) -> Score:
        policy, began = load_policy(spec, parameters=parameters), time.process_time()
        regret = run(policy, seeds=division.seeds, seed=root)[0].final(environment.quantity)
        return Score(regret, (time.process_time() - began) * 1e9 / (division.epochs * len(regret)))

    def entry(spec: str) -> Entry:
        run(spec, seeds=1)  # to leave compiling out
        default, scale = score(spec), 1.0
        if "scale" in load_policy(spec).parameters:
            scale = best_scale(lambda tried: score(spec, TUNING_ROOT, scale=tried).regret.mean())
        return Entry(default, scale, default if scale == 1 else score(spec, scale=scale))

    able = (s for s in division.policies if environment.graph or "M" not in load_policy(s).knows)
    found = {spec: entry(spec) for spec in able}
    print(f"{environment.title}: done", file=sys.stderr)
    return found


def _scale(scale: float) -> str:
    return f"{scale:g}" if scale >= 1 else f"1/{1 / scale:g}"


def overview(division: Division, league: dict[Environment, Standings]) -> str:
    def cell(found: Standings, spec: str) -> str:
        if spec not in found:
            return "–"
        lowest = min(s.regret.mean() for e in found.values() for s in (e.default, e.tuned))
        default, tuned = (
            f"**{number(mean)}**" if mean == lowest else number(mean)
            for mean in (found[spec].default.regret.mean(), found[spec].tuned.regret.mean())
        )
        scale = found[spec].scale
        return default if scale == 1 else f"{default} → {tuned} ({_scale(scale)})"

    rows = [
        [f"`{spec}`", *(cell(league[environment], spec) for environment in division.environments)]
        for spec in division.policies
    ]
    header = ["Policy", *(environment.title for environment in division.environments)]
    return f"{_heading(division)}\n\n{table(header, rows)}"


def details(environment: Environment, found: Standings) -> str:
    scores = {f"`{spec}`": entry.default for spec, entry in found.items()} | {
        f"`{spec}` at scale {_scale(entry.scale)}": entry.tuned
        for spec, entry in found.items()
        if entry.scale != 1
    }
    rows = []
    for name, (regret, cost) in sorted(scores.items(), key=lambda item: item[1].regret.mean()):
        se = round(regret.std(ddof=1) / np.sqrt(len(regret)), 9)  # equal regrets leave round-off
        mean = f"{number(regret.mean())} ± {number(se)}"
        rows.append([name, mean, *map(number, [*np.quantile(regret, [0.5, 0.95]), cost])])
    header = ["Policy", "Mean ± se", "Median", "95th percentile", "ns an epoch"]
    title = environment.title.capitalize()
    return f"#### {title}\n\n`{environment.command}`\n\n{table(header, rows)}"


def _heading(division: Division) -> str:
    return f"### {division.title}\n\nT = {division.epochs:,}, over {division.seeds:,} seeds."


def publish(league: dict[Environment, Standings]) -> None:
    write("league.md", "tables", "\n\n".join(overview(each, league) for each in DIVISIONS))
    parts = ["# The league in full", f"Times are for one seed, on one thread of: {processor()}."]
    for division in DIVISIONS:
        parts += [_heading(division), *(details(e, league[e]) for e in division.environments)]
    (CHECKOUT / "out").mkdir(exist_ok=True)
    (CHECKOUT / "out" / "league.md").write_text("\n\n".join(parts) + "\n", "utf-8")


def main() -> None:
    # Processes, since compiling takes much of the time, and threads would take turns at it.
    with ProcessPoolExecutor() as pool:
        futures = {
            environment: pool.submit(standings, division, environment)
            for division in DIVISIONS
            for environment in division.environments
        }
    publish({environment: future.result() for environment, future in futures.items()})


if __name__ == "__main__":
    main()
