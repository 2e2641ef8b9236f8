"""Statistics over seeds: summaries, paired differences and fitted exponents, as rows of a table.

Intervals are Student's. They measure the error of sampling seeds, and nothing else.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.results.contents import COUNTS
from fastwalk.results.outcome import PARTS, Outcome, described, setting
from fastwalk.results.selection import alike, along, is_numeric, matching, values_of

Row = dict[str, Any]


def estimate(samples: Floats, confidence: float) -> Row:
    """The mean of the samples, with its standard error and interval."""
    if not 0 < confidence < 1:
        raise FastwalkError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    count = len(samples)
    mean = float(samples.mean()) if count else math.nan
    sd = float(samples.std(ddof=1)) if count > 1 else math.nan
    se = sd / math.sqrt(max(count, 1))
    reach = se * float(stdtrit(max(count - 1, 1), (1 + confidence) / 2))
    return {
        "seeds": count,
        "mean": mean,
        "se": se,
        "low": mean - reach,
        "high": mean + reach,
        "sd": sd,
    }


def summary(outcome: Outcome, swept: Sequence[str], quantity: str, confidence: float) -> Row:
    final = outcome.final(quantity)
    row = _settings(outcome, (*PARTS, "epochs", *swept)) | estimate(final, confidence)
    levels = np.quantile(final, [0.05, 0.5, 0.95]).tolist() if len(final) else [math.nan] * 3
    return row | dict(zip(("q05", "median", "q95"), levels, strict=True))


def differences(
    outcomes: Sequence[Outcome],
    baseline: str | None,
    swept: Sequence[str],
    quantity: str,
    confidence: float,
) -> list[Row]:
    """Policy minus baseline, seed by seed, wherever both met the same graph and adversary."""
    rows = []
    for other, rivals in _rivals(outcomes, baseline):
        theirs = _finals(other, quantity)
        for outcome in rivals:
            gaps = _finals(outcome, quantity) - theirs
            gaps = gaps[~np.isnan(gaps)]
            rows.append(
                _settings(outcome, ("graph", "policy"))
                | {"baseline": other.policy_name}
                | _settings(outcome, ("adversary", "epochs", *swept))
                | estimate(gaps, confidence)
                | {"share_lower": float((gaps < 0).mean()) if len(gaps) else math.nan}
            )
    if not rows:
        raise FastwalkError(
            "there is nothing to compare: no two policies share a graph, adversary and horizon."
        )
    return rows


def exponents(
    outcomes: Sequence[Outcome],
    against: str,
    since: float | None,
    swept: Sequence[str],
    quantity: str,
    confidence: float,
) -> list[Row]:
    """The slope of log mean against log `against`, for each series of experiments."""
    _check_curve(quantity)
    if not is_numeric(values_of(outcomes, against)):
        raise FastwalkError(f"an exponent needs a number to grow with, and {against} isn't one.")
    rows = []
    points: _Checkpoints | _Experiments
    for group in alike(outcomes, but=[against]):
        if not (series := along(group, against)):
            continue
        if against == "epochs" and len(series) == 1:
            over, points = "checkpoints", _Checkpoints(series[0], since, quantity)
        else:
            over = "horizons" if against == "epochs" else against
            points = _Experiments(series, against, since, quantity)
        fit = estimate(_slopes(points), confidence)
        rows.append(
            described(series[0], without=[against, "epochs"])
            | _settings(series[0], [name for name in ("epochs", *swept) if name != against])
            | {"over": over, "points": len(points.x)}
            | {"since": min(points.x, default=math.nan), "until": max(points.x, default=math.nan)}
            | {"seeds": fit["seeds"], "exponent": fit["mean"]}
            | {name: fit[name] for name in ("se", "low", "high")}
        )
    return rows


class _Checkpoints:
    """Points along one experiment's curve: by default, the last nine tenths of its epochs."""

    def __init__(self, outcome: Outcome, since: float | None, quantity: str) -> None:
        self.outcome, self.quantity = outcome, quantity
        self.chosen = outcome.epoch >= max(1, outcome.epochs / 10 if since is None else since)
        self.x: list[Any] = outcome.epoch[self.chosen].tolist()

    def means(self) -> Floats:
        return np.asarray(self.outcome.statistics(self.quantity)["mean"])[self.chosen]

    def sums(self, weights: Floats) -> Floats:
        spread = np.zeros(len(self.chosen))
        spread[self.chosen] = weights
        return self.outcome.weighted_sums(spread, self.quantity)


class _Experiments:
    """The ends of several experiments, over the seeds that all of them have finished."""

    def __init__(
        self, series: Sequence[Outcome], against: str, since: float | None, quantity: str
    ) -> None:
        self.quantity = quantity
        placed: list[tuple[Any, Outcome]] = [(setting(o, against), o) for o in series]
        placed = [(x, o) for x, o in placed if x > 0 and x >= (since or 0) and o.done().any()]
        self.x, self.series = [x for x, _ in placed], [outcome for _, outcome in placed]
        self.shared: Any = np.True_
        for outcome in self.series:
            self.shared = self.shared & outcome.done()

    def means(self) -> Floats:
        if not self.shared.any():
            return np.full(len(self.x), np.nan)
        return np.array([_finals(o, self.quantity)[self.shared].mean() for o in self.series])

    def sums(self, weights: Floats) -> Floats:
        total = np.zeros(np.count_nonzero(self.shared))
        for weight, outcome in zip(weights, self.series, strict=True):
            total += weight * _finals(outcome, self.quantity)[self.shared]
        return total


def _slopes(points: _Checkpoints | _Experiments) -> Floats:
    """A value for each seed, whose mean is the fitted slope and whose spread gives its error.

    The slope is Σ w·log(mean) with least-squares weights w. To first order a seed moves it by
    Σ w·value/mean, which allows for one seed's values being correlated from point to point.
    There is no slope without two points, or where a mean isn't positive.
    """
    if len(set(points.x)) < 2 or not ((means := points.means()) > 0).all():
        return np.empty(0)
    centred = np.log(points.x) - np.log(points.x).mean()
    weights = centred / (centred @ centred)
    influence = points.sums(weights / means)
    influence = influence[~np.isnan(influence)]
    return np.asarray(weights @ np.log(means) + influence - influence.mean())


def _rivals(
    outcomes: Sequence[Outcome], baseline: str | None
) -> Iterator[tuple[Outcome, list[Outcome]]]:
    """Each baseline, with the experiments to set against it. Without one, every pair."""
    bases = set(outcomes)
    if baseline is not None:
        exact = {outcome for outcome in outcomes if outcome.policy_name == baseline}
        bases = exact or set(matching(outcomes, "policy", baseline))
    for group in alike(outcomes, but=["policy"]):
        for place, base in enumerate(group):
            if base in bases:
                before = itertools.filterfalse(bases.__contains__, group[:place])
                yield base, [*before, *group[place + 1 :]]


def _finals(outcome: Outcome, quantity: str) -> Floats:
    """Every seed's final value, and NaN for those unfinished, so that seeds line up."""
    _check_curve(quantity)
    last = np.zeros(len(outcome.epoch))
    last[-1] = 1
    return outcome.weighted_sums(last, quantity)


def _check_curve(quantity: str) -> None:
    if quantity in COUNTS:
        raise FastwalkError(f"{quantity} has a value for each node, not one for each seed.")


def _settings(outcome: Outcome, names: Sequence[str]) -> Row:
    return {name: setting(outcome, name) for name in names}
