"""Every policy on environments of different shapes.

    python -m benchmarks.league              rewrites the tables in docs/league.md
    python -m benchmarks.league --targets    checks the regret targets

The targets on real visits need the FIFA World Cup 1998 log, a visit a line. Give its path with
--fifa or FASTWALK_FIFA_LOG.
"""

import argparse
import functools
import os
import platform
import re
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastwalk
from benchmarks.figures import Figure
from fastwalk.arrays import Floats
from fastwalk.policies import POLICIES

CHECKOUT = Path(__file__).parents[1]
PAGE = CHECKOUT / "docs" / "league.md"
SHOP = CHECKOUT / "examples" / "synthetic_shop.csv"
BEGIN, END = "<!-- tables: begin -->", "<!-- tables: end -->"
EPOCHS, SEEDS = 10_000, 1_000
FIFA_EPOCHS, FIFA_SEEDS = 50_000, 200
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


def play(source: Any, policy: str, epochs: int, seeds: int, **options: Any) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastwalk.FastwalkWarning)
        options |= {"checkpoints": 1, "progress": False}
        return fastwalk.run(source, policy, epochs=epochs, seeds=seeds, **options)[0].final()


def scores(environment: Environment, epochs: int, seeds: int) -> dict[str, Score]:
    """Of each policy that can play there."""
    source, found = environment.graph or fastwalk.read_log(SHOP), {}
    for name, policy in POLICIES.items():
        if environment.graph is None and "M" in policy.knows:
            continue
        run = functools.partial(play, source, name, epochs, adversary=environment.adversary)
        run(1)  # to leave compiling out
        began = time.process_time()
        regret = run(seeds, threads=1)
        found[name] = Score(regret, (time.process_time() - began) * 1e9 / (epochs * seeds))
    print(f"{environment.title}: done", file=sys.stderr)
    return found


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.1f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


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
        mean = f"{number(regret.mean())} ± {number(regret.std(ddof=1) / np.sqrt(len(regret)))}"
        rows.append([f"`{name}`", mean, *map(number, [*np.quantile(regret, [0.5, 0.95]), cost])])
    header = ["Policy", "Mean ± se", "Median", "95th percentile", "ns an epoch"]
    about = f"`{environment.command}`. {environment.about}"
    return f"### {environment.title.capitalize()}\n\n{about}\n\n{table(header, rows)}"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def tables(league: dict[Environment, dict[str, Score]], epochs: int, seeds: int) -> str:
    parts = [
        "## Mean regret",
        f"At T = {epochs:,}, over {seeds:,} seeds. The lowest of each column is in bold.",
        "With fixed lengths:",
        overview({key: found for key, found in league.items() if key.adversary == "none"}),
        "Under an adversary:",
        overview({key: found for key, found in league.items() if key.adversary != "none"}),
        "## Each environment",
        f"Cost is the processor time of one epoch of one seed, on one thread of: {processor()}.",
        *(standings(environment, found) for environment, found in league.items()),
    ]
    return "\n\n".join(parts)


def write(page: Path, text: str) -> None:
    """Replace what stands between the page's two markers."""
    whole = page.read_text(encoding="utf-8")
    before, after = whole[: whole.index(BEGIN)], whole[whole.index(END) :]
    page.write_text(f"{before}{BEGIN}\n\n{text}\n\n{after}", encoding="utf-8")


def measure(fifa: str | None = None) -> list[Figure]:
    @functools.cache
    def mean(graph: str, policy: str) -> float:
        return float(play(graph, policy, EPOCHS, SEEDS).mean())

    def ratio(graph: str, rival: str, policy: str, least: float) -> Figure:
        name = f"{graph}: regret of {rival} over {policy}"
        return Figure(name, mean(graph, rival) / mean(graph, policy), "×", at_least=least)

    figures = [ratio("ring", "greedy", "model-ucb", 2)]
    for graph in "ring", *IRREGULAR:
        figures += [ratio(graph, "ucb", "model-ucb", 50), ratio(graph, "ucb1", "model-ucb", 1)]
    for policy, least in ("edge-hedge", 50), ("ada-ix", 10):
        figures.append(ratio("adversarial-ring", "exp-weights", policy, least))
    fifa = fifa or os.environ.get("FASTWALK_FIFA_LOG")
    return figures + (guarding(fifa) if fifa else [])


def guarding(fifa: str) -> list[Figure]:
    """How much `guarded-ucb` pays for not being told whether visitors are Markov."""
    visits, figures = fastwalk.read_log(fifa, max_length=200), []
    for setting, source in ("replayed", visits), ("fitted", visits.graph):
        auto, *told = (
            play(
                source,
                f"guarded-ucb:share={share}",
                FIFA_EPOCHS,
                FIFA_SEEDS,
                playable=visits.playable,
            ).mean()
            for share in ("auto", "none", "all")
        )
        name = f"FIFA {setting}: regret of guarded-ucb over the better of share=none and share=all"
        figures.append(Figure(name, float(auto / min(told)), "×", at_most=1.3))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--targets", action="store_true", help="check them, and write no tables")
    parser.add_argument("--fifa", metavar="LOG")
    options = parser.parse_args()
    if options.targets:
        figures = measure(options.fifa)
        for figure in figures:
            verdict = "met" if figure.met else "MISSED"
            print(f"{figure.name}: {figure.value:.3g}{figure.unit} ({figure.target}, {verdict})")
        sys.exit(not all(figure.met for figure in figures))

    # Processes, since compiling takes much of the time, and threads would take turns at it.
    environments = FIXED + VARYING
    with ProcessPoolExecutor() as pool:
        found = pool.map(functools.partial(scores, epochs=EPOCHS, seeds=SEEDS), environments)
        write(PAGE, tables(dict(zip(environments, found, strict=True)), EPOCHS, SEEDS))


if __name__ == "__main__":
    main()
