"""`tune`: finding a policy's best parameters by racing the candidates.

Every candidate gets a few seeds. Those that the leader hasn't left behind get twice as many, and
so on. A parameter with no values given is searched on a ladder of powers of two, which grows past a
leader at its end and gains a rung on each side of one within it. The winner is then measured on
further seeds, since those that chose it flatter it.

Each round is an ordinary run into one results file, and the next depends only on the seeds that
the race has asked for so far. The same command therefore retraces a stopped race without rerunning.
"""

import contextlib
import dataclasses
import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk import files, specs
from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError, unknown
from fastwalk.plots import style
from fastwalk.policies import load_policy
from fastwalk.policies.base import Policy
from fastwalk.results import intervals
from fastwalk.results.outcome import bounds, entry_of
from fastwalk.runner.experiments import Choice, GraphSpec, grid_of, jobs_of, regret_policy
from fastwalk.runner.options import Options, Sampling, all_but, several, takes
from fastwalk.runner.precision import rounds, shortfall
from fastwalk.runner.runs import execute

if TYPE_CHECKING:
    import pandas as pd

    from fastwalk.logs.visits import Visits

FIRST_SEEDS = 128  # From fewer, a race often drops the best for one that hasn't met its tail yet.
MOST_CANDIDATES = 10_000
_FIRST_RUNGS = 2  # on each side of the default, and past a leader at the ladder's end
_LAST_RUNG = 20  # The search stays within about a million times the default, either way.
# A candidate that is left behind may return, so the race can be bolder than its verdict on ties.
_RACE_CONFIDENCE = 0.9
_UNIFORM_SEEDS = 256  # Uniform play's regret hardly varies.

Point = tuple[Any, ...]  # a candidate: its value of each parameter that is varied
Axes = Mapping[str, Iterable[Any]]  # each of those parameters, with its values or its `Ladder`


class Ladder:
    """The values default·2^rung of one parameter that have been tried."""

    def __init__(self, default: float) -> None:
        self._default = default
        self._rungs: dict[float, float] = {}  # by value, since whole numbers may round alike
        self._add(range(-_FIRST_RUNGS, _FIRST_RUNGS + 1))

    def __iter__(self) -> Iterator[float]:
        """Yield the values, nearest the default first, so that it wins an exact tie."""
        return iter(sorted(self._rungs, key=lambda value: abs(self._rungs[value])))

    def extend(self, leader: float) -> None:
        """Go on past a leader at either end."""
        rung, steps = self._rungs[leader], range(1, _FIRST_RUNGS + 1)
        if leader == min(self._rungs):
            self._add(rung - step for step in steps)
        elif leader == max(self._rungs):
            self._add(rung + step for step in steps)

    def refine(self, leader: float) -> None:
        """Try halfway to each power of two beside the leader."""
        if (rung := self._rungs[leader]) == round(rung):
            self._add([rung - 0.5, rung + 0.5])

    def _add(self, rungs: Iterable[float]) -> None:
        for rung in rungs:
            value = self._default * 2.0**rung
            if isinstance(self._default, int):
                value = max(round(value), 1)
            elif rung != round(rung):
                value = float(f"{value:.3g}")  # A user may type it.
            if abs(rung) <= _LAST_RUNG:
                self._rungs.setdefault(value, rung)


class Trials:
    """Runs candidates on the graphs, and scores each seed. A lower score is better.

    A score is the final regret or, with several graphs, the mean of its shares of uniform play's.
    """

    def __init__(self, graphs: Sequence[Any], options: Options) -> None:
        self._grid, self._options = grid_of(graphs, (), options), options
        self.graph_names: list[str] = []
        self.bounds: intervals.Bounds = intervals.UNBOUNDED  # of a score
        self._weights = np.ones(len(graphs))
        if len(graphs) > 1:
            uniform = self._regrets([load_policy("uniform")], _UNIFORM_SEEDS).mean(axis=(1, 2))
            if uniform.min() <= 0:
                raise FastwalkError(
                    f"uniform play has no regret on {self.graph_names[uniform.argmin()]}, so there "
                    "is nothing to measure a candidate's against. Leave that graph out."
                )
            self._weights = 1 / (len(graphs) * uniform)

    def scores(self, policies: Sequence[Policy[Any]], seeds: int) -> list[Floats]:
        """Return each policy's scores on its first `seeds` seeds."""
        return list(np.tensordot(self._weights, self._regrets(policies, seeds), axes=1))

    def _regrets(self, policies: Sequence[Policy[Any]], seeds: int) -> Floats:
        """Run the policies, and return their final regrets as [graph, policy, seed]."""
        options = dataclasses.replace(self._options, seeds=seeds, precision=None)
        jobs = jobs_of(self._grid._replace(policies=[*map(Choice, policies)]), options)
        results = list(execute(jobs, options))
        if len(results) < len(jobs):
            raise FastwalkError("a graph is named twice. Name each once.")
        self._options = dataclasses.replace(options, overwrite=False)
        firsts = results[:: len(policies)]
        self.graph_names = [outcome.graph_name for outcome in firsts]
        self.bounds = tuple(self._weights @ [bounds(entry_of(each), "regret") for each in firsts])
        regrets = [outcome.final()[:seeds] for outcome in results]
        return np.reshape(regrets, (len(firsts), len(policies), seeds))


class Race:
    """The candidates on a grid of parameters, and the scores that each has had so far."""

    def __init__(self, policy: Policy[Any], axes: Axes, trials: Trials, sampling: Sampling) -> None:
        self._policy, self._axes, self._trials, self._sampling = policy, axes, trials, sampling
        self.policies: dict[Point, Policy[Any]] = {}
        self.scores: dict[Point, Floats] = {}

    @property
    def leader(self) -> Point:
        return min(self.scores, key=lambda point: self.scores[point].mean())

    def interval(self, scores: Floats, confidence: float = 0.95) -> intervals.Estimate:
        return intervals.interval(scores, confidence, self._trials.bounds)

    def rivals(self, confidence: float = 0.95) -> list[Point]:
        """Return the leader, and each candidate within their two intervals' reach of it.

        One that was left behind returns if the leader's luck runs out.
        """
        found = {point: self.interval(scores, confidence) for point, scores in self.scores.items()}
        best = found[self.leader]
        return [point for point, own in found.items() if not intervals.unpaired(own, best).low > 0]

    def run(self) -> None:
        """Race until one candidate is left, or none of those left may have more seeds."""
        while chosen := self._newcomers() or self._least_tried() or self._refined():
            had = len(self.scores.get(chosen[0], ()))
            seeds = min(max(2 * had, FIRST_SEEDS), self._sampling.seeds)
            found = self._trials.scores([self.policies[point] for point in chosen], seeds)
            self.scores.update(zip(chosen, found, strict=True))
            self._search(Ladder.extend)

    def fresh_scores(self) -> Floats:
        """Return the leader's scores on seeds that no candidate had in the race."""
        used, most = max(map(len, self.scores.values())), self._sampling.seeds
        for seeds in rounds(most) if self._sampling.precision else [most]:
            fresh = self._trials.scores([self.policies[self.leader]], used + seeds)[0][used:]
            if self._has_enough(fresh):
                break
        return fresh

    def _newcomers(self) -> list[Point]:
        """Enter the points of the grid that have no score yet, and return them."""
        axes = [list(axis) for axis in self._axes.values()]
        if (size := math.prod(map(len, axes))) > MOST_CANDIDATES:
            raise FastwalkError(f"{size:,} candidates are over the limit of {MOST_CANDIDATES:,}.")
        for point in (point for point in itertools.product(*axes) if point not in self.policies):
            with contextlib.suppress(FastwalkError):  # A ladder may pass what the policy allows.
                parameters = dict(zip(self._axes, point, strict=True))
                self.policies[point] = load_policy(self._policy, parameters=parameters)
        if not self.policies:
            raise FastwalkError(f"{self._policy.name} allows none of those values together.")
        return [point for point in self.policies if point not in self.scores]

    def _least_tried(self) -> list[Point]:
        """Return, of the rivals that may have more seeds, those with the fewest."""
        rivals = self.rivals(_RACE_CONFIDENCE)
        if len(rivals) == 1:  # It takes the full confidence to end the race early.
            rivals = self.rivals()
        hungry = [point for point in rivals if not self._has_enough(self.scores[point])]
        if len(rivals) == 1 or not hungry:
            return []
        fewest = min(len(self.scores[point]) for point in hungry)
        return [point for point in hungry if len(self.scores[point]) == fewest]

    def _refined(self) -> list[Point]:
        self._search(Ladder.refine)
        return self._newcomers()

    def _search(self, step: Callable[[Ladder, float], None]) -> None:
        for axis, value in zip(self._axes.values(), self.leader, strict=True):
            if isinstance(axis, Ladder):
                step(axis, value)

    def _has_enough(self, scores: Floats) -> bool:
        """Return whether these are the most seeds allowed, or have the precision asked for."""
        precision = self._sampling.precision
        if len(scores) >= self._sampling.seeds:
            return True
        return precision is not None and shortfall(self.interval(scores), precision) <= 1


@files.one_command()
@takes(all_but("shard"))
def tune(
    graphs: "GraphSpec | Visits | Iterable[GraphSpec | Visits]",
    policy: Any,
    *,
    vary: str | Iterable[str] | Mapping[str, Any] = "scale",
    plot: str | os.PathLike[str] | None = None,
    **given: Any,
) -> "pd.DataFrame":
    """Find the parameters with which a policy has the least mean regret, on one graph or several.

    `vary` names parameters, each alone or with values: "scale", ["scale", "memory=100,500"] or
    {"scale": [0.1, 1]}. `seeds` is the most that a candidate gets in the race, and how many more
    the winner is measured on. With a `precision`, each gets no more than it needs for that. `plot`
    names a picture to draw.

    Returns a row for each candidate: `policy`, `seeds`, and the `mean` with its 95% interval from
    `low` to `high`. `best` is true of the winner, and `tied` of all that can't be told from it.
    With several graphs the means are shares of uniform play's regret.
    """
    import pandas as pd

    options, sources, base = Options.read(given), several(graphs), regret_policy(policy)
    if not sources:
        raise FastwalkError("there is no graph to tune on.")
    axes = _axes(base, vary)
    if plot is not None:
        style.check_path(plot, options.overwrite)
    with tempfile.TemporaryDirectory() as scratch:
        if options.out is None:  # Nobody will read the curves.
            options = Options.read(given | {"out": f"{scratch}/tuning.h5", "checkpoints": 1})
        trials = Trials(sources, options)
        race = Race(base, axes, trials, options)
        race.run()
        best, ties = race.leader, race.rivals()
        measured = race.scores | {best: race.fresh_scores()}

    points = sorted(measured, key=_by_value)
    found = [race.interval(measured[point]) for point in points]
    table = pd.DataFrame(found)[["seeds", "mean", "low", "high"]]
    table.insert(0, "policy", [_as_typed(policy, race.policies[point], axes) for point in points])
    table["best"] = [point == best for point in points]
    table["tied"] = [point in ties for point in points]
    if plot is not None:
        from fastwalk.plots import tuning as picture

        rows = table[["mean", "low", "high", "best", "tied"]].itertuples(index=False)
        candidates = [
            picture.Candidate(dict(zip(axes, point, strict=True)), *row)
            for point, row in zip(points, rows, strict=True)
        ]
        title = f"{base.name} on {', '.join(trials.graph_names)}"
        drawn = picture.draw(candidates, name=measure_in_words(len(sources)), title=title)
        style.save(drawn, plot, options.overwrite)
    return table


def measure_in_words(graphs: int) -> str:
    """Return what the means of a race on so many graphs are of."""
    return "final regret" if graphs == 1 else "regret relative to uniform play"


def _axes(policy: Policy[Any], vary: Any) -> Axes:
    """Return each parameter to vary, with its checked values or else a ladder."""
    if isinstance(vary, Mapping):
        given = [(name, several(values)) for name, values in vary.items()]
    else:
        typed = (str(text).partition("=") for text in several(vary) or ["scale"])
        given = [(name, values.split(",") if equals else []) for name, equals, values in typed]
    axes: dict[str, Iterable[Any]] = {}
    for name, values in given:
        name = str(name).strip().replace("-", "_")
        if name not in policy.parameters:
            raise unknown(f"{policy.name} parameter", name, policy.parameters)
        if name in axes:
            raise FastwalkError(f"{name} is varied twice. List its values once: {name}=1,2,4.")
        default = policy.parameters[name]
        if values:
            cleaned = [value.strip() if isinstance(value, str) else value for value in values]
            tried = (load_policy(policy, parameters={name: value}) for value in cleaned)
            axes[name] = list(dict.fromkeys(each.parameters[name] for each in tried))
        elif isinstance(default, int | float) and not isinstance(default, bool) and default > 0:
            axes[name] = Ladder(default)
        else:
            raise FastwalkError(
                f"{policy.name}'s {name} has no positive number to search around. Give it one, as "
                f"in {policy.name}:{name}=100, or list its values: --vary {name}=V1,V2."
            )
    return axes


def _by_value(point: Point) -> list[float]:
    """Return a key that puts numbers in order, and leaves other values as they were given."""
    return [value if isinstance(value, int | float) else math.inf for value in point]


def _as_typed(spec: Any, policy: Policy[Any], varied: Iterable[str]) -> str:
    """Return the text with which -p gives this candidate."""
    name = specs.parse(spec)[0] if isinstance(spec, str) else policy.name
    shown = {*specs.given(policy), *varied}
    values = policy.parameters
    pairs = [f"{key}={specs.spell(values[key])}" for key in values if key in shown]
    return f"{name}:{','.join(pairs)}"
