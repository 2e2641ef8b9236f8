"""How a mean grows: the slope of its logarithm against that of the horizon or a parameter."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.results import estimates
from fastwalk.results.identity import PARTS
from fastwalk.results.outcome import Outcome, check_final, finals, moments
from fastwalk.results.selection import Group, alike, along, full_name, is_numeric, pool, values_of
from fastwalk.results.study import Study
from fastwalk.results.summaries import Line, line, settings


def exponents(study: Study, against: str, since: float | None) -> list[Line]:
    """A line for each series of experiments that differ only in `against`."""
    if study.over:
        raise FastwalkError("exponents are fitted to single experiments, so they take no --over.")
    check_final(study.quantity)
    against = full_name(study.groups, against)
    if not is_numeric(values_of(study.groups, against)):
        raise FastwalkError(f"an exponent needs a number to grow with, and {against} isn't one.")
    names = [name for name in (*PARTS, "epochs", *study.columns) if name != against]
    lines = []
    for groups in alike(study.groups, but=[against]):
        if not (series := along(groups, against)):
            continue
        if against == "epochs" and len(series) == 1:
            over = "checkpoints"
            x, slopes = _along_curve(series[0].outcomes[0], since, study.quantity)
        else:
            over = "horizons" if against == "epochs" else against
            x, slopes = _across_experiments(series, against, since, study.quantity)
        fit = estimates.estimate(slopes[None, None], study.confidence)
        group = pool(series, [against])
        row = (
            settings(group, names)
            | {"over": over, "points": len(x)}
            | {"since": min(x, default=math.nan), "until": max(x, default=math.nan)}
            | {"seeds": fit["seeds"].item(), "exponent": fit["mean"].item()}
            | {name: fit[name].item() for name in ("se", "low", "high")}
        )
        lines.append(line(row, group))
    return lines


def seed_slopes(x: ArrayLike, means: Floats, weighted_sums: Callable[[Floats], Floats]) -> Floats:
    """A value for each seed, whose mean is the fitted slope and whose spread gives its error.

    The slope is Σ w·log(mean) with least-squares weights w. To first order a seed moves it by
    Σ w·value/mean, which allows for one seed's values being correlated from point to point.
    `weighted_sums` gives each seed's such sum. There is no slope without two points, or where a
    mean isn't positive.
    """
    if len(np.unique(x)) < 2 or not (means > 0).all():
        return np.empty(0)
    centred = np.log(x) - np.log(x).mean()
    weights = centred / (centred @ centred)
    influence = weighted_sums(weights / means)
    influence = influence[~np.isnan(influence)]
    return np.asarray(weights @ np.log(means) + influence - influence.mean())


def _along_curve(outcome: Outcome, since: float | None, quantity: str) -> tuple[list[Any], Floats]:
    """The epochs and slopes of one experiment's curve: by default, of its last nine tenths."""
    chosen = outcome.epoch >= max(1, outcome.epochs / 10 if since is None else since)
    x, means = outcome.epoch[chosen].tolist(), moments(outcome, quantity)["mean"]
    if len(means) != len(chosen):
        raise FastwalkError(f"{quantity} has no curve to fit. Sweep the horizon.")

    def weighted_sums(weights: Floats) -> Floats:
        at_every_checkpoint = np.zeros(len(chosen))
        at_every_checkpoint[chosen] = weights
        return outcome.weighted_sums(at_every_checkpoint, quantity)

    return x, seed_slopes(x, means[chosen], weighted_sums)


def _across_experiments(
    series: Sequence[Group], against: str, since: float | None, quantity: str
) -> tuple[list[Any], Floats]:
    """The same for several experiments' final values, over the seeds that all have finished."""
    x = np.array([group.settings[against] for group in series])
    values = finals([group.outcomes[0] for group in series], quantity)
    chosen = (x > 0) & (x >= (since or 0)) & ~np.isnan(values).all(axis=1)
    x, values = x[chosen], values[np.ix_(chosen, ~np.isnan(values[chosen]).any(axis=0))]
    means = values.mean(axis=1) if values.size else np.full(len(x), np.nan)
    return x.tolist(), seed_slopes(x, means, lambda weights: np.einsum("e,es->s", weights, values))
