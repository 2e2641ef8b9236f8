"""Every policy, at its defaults and at its best `scale`, on environments of different shapes.

This rewrites the tables in docs/league.md, and writes fuller ones to out/league.md.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import fastwalk
from benchmarks.pages import CHECKOUT, number, table, write
from fastwalk.graphs.families import load_graph
from fastwalk.policies import POLICIES, load_policy

SHOP = CHECKOUT / "examples" / "synthetic_shop.csv"
EPOCHS, PRECISION = 10_000, "10%"
TUNING_ROOT = 1  # A scale is chosen on other seeds than those that score it.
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
            return f"fastwalk replay {SHOP.relative_to(CHECKOUT).as_posix()} --gap 30m"
        opposed = f" -a {self.adversary}" if self.adversary else ""
        turns = f" --then {self.then} --period {self.period} --record dynamic" if self.then else ""
        return f"fastwalk run {self.graph}{opposed}{turns}"


class Division(NamedTuple):
    title: str
    environments: tuple[Environment, ...]
    policies: tuple[str, ...] = tuple(POLICIES)
    epochs: int = EPOCHS
    race_seeds: int = 256
    most_seeds: int = 8_000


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
        race_seeds=64,
        most_seeds=512,
    ),
)


class Score(NamedTuple):
    """Mean regret at the horizon, with its 95% interval."""

    policy: str
    seeds: int
    mean: float
    low: float
    high: float
    median: float
    q95: float


class Entry(NamedTuple):
    default: Score
    tuned: Score  # at the best scale, if the policy has one


Standings = dict[str, Entry]


def standings(division: Division, environment: Environment) -> Standings:
    """Of each policy that can play there."""
    warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
    source = (
        load_graph(environment.graph) if environment.graph else fastwalk.read_log(SHOP, gap="30m")
    )
    options: dict[str, Any] = {
        "adversary": environment.adversary,
        "then": environment.then,
        "period": environment.period,
        "epochs": division.epochs,
        "checkpoints": 1,
        "threads": 1,
        "progress": False,
    }

    def score(policy: str) -> Score:
        results = fastwalk.run(
            source,
            policy,
            precision=PRECISION,
            seeds=division.most_seeds,
            record=["dynamic"] if environment.then else [],
            **options,
        )
        row = results.summary(quantity=environment.quantity).iloc[0]
        return Score(policy, *row[list(Score._fields[1:])])

    def entry(policy: str) -> Entry:
        default = score(policy)
        if "scale" not in load_policy(policy).parameters:
            return Entry(default, default)
        # Under phases, regret and dynamic regret differ by a constant, so they have one best scale.
        race = fastwalk.tune(source, policy, seeds=division.race_seeds, seed=TUNING_ROOT, **options)
        best = race.policy[race.best].item()
        scale = load_policy(best).parameters["scale"]
        return Entry(default, default if scale == 1 else score(best))

    able = (s for s in division.policies if environment.graph or "M" not in load_policy(s).knows)
    found = {policy: entry(policy) for policy in able}
    print(f"{environment.title}: done", file=sys.stderr)
    return found


def overview(division: Division, league: dict[Environment, Standings]) -> str:
    """A row for each environment, with the best policy at its defaults and the best when tuned."""
    rows = [
        [
            environment.title,
            _leader([entry.default for entry in league[environment].values()]),
            _leader([entry.tuned for entry in league[environment].values()]),
        ]
        for environment in division.environments
    ]
    return f"{_heading(division)}\n\n{table(['Environment', 'At the defaults', 'Tuned'], rows)}"


def _leader(scores: list[Score]) -> str:
    best, *others = sorted(scores, key=lambda score: score.mean)
    tied = [f"`{score.policy.partition(':')[0]}`" for score in others if score.low <= best.high]
    figure = f"`{best.policy}` {number(best.mean)} ({number(best.low)} to {number(best.high)})"
    return f"{figure}, then {', '.join(tied)}" if tied else figure


def details(environment: Environment, found: Standings) -> str:
    scores = {score for entry in found.values() for score in (entry.default, entry.tuned)}
    rows = [
        [f"`{score.policy}`", f"{score.seeds:,}", *map(number, score[2:])]
        for score in sorted(scores, key=lambda score: score.mean)
    ]
    header = ["Policy", "Seeds", "Mean", "Low", "High", "Median", "95th percentile"]
    title = environment.title.capitalize()
    return f"#### {title}\n\n`{environment.command}`\n\n{table(header, rows)}"


def _heading(division: Division) -> str:
    return (
        f"### {division.title}\n\nT = {division.epochs:,}, to {PRECISION} or "
        f"{division.most_seeds:,} seeds, after a race of up to {division.race_seeds:,}."
    )


def publish(league: dict[Environment, Standings]) -> None:
    write("league.md", "tables", "\n\n".join(overview(each, league) for each in DIVISIONS))
    parts = ["# The league in full"]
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
