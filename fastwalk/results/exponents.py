"""How a mean grows: the slope of its logarithm against that of the horizon or a parameter.

The slope is Σ w·log(mean), with least-squares weights w. To first order a seed moves it by
Σ w·(value/mean − 1), which allows for one seed's values being correlated from point to point. The
slope's interval is that of those moves, and each point's distance from the line has its error so.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.results import intervals, outcome
from fastwalk.results.contents import CURVES
from fastwalk.results.statistics import is_capped
from fastwalk.results.table import Table

TOLERANCE = 0.05
"""A power law fits unless a mean is off it by this share, and by more than chance explains."""
_FALSE_MISFITS = 0.01  # the most chance that a true power law is said not to fit


class PowerLaw(NamedTuple):
    """The fit of mean ≈ c·xᵃ. There is none without two points, or where a mean isn't positive."""

    slope: intervals.Estimate
    fits: bool
    first_slope: float  # over the first quarter of the range of log x, or the first two points
    last_slope: float
    seed_slopes: Floats  # a value for each seed, whose mean is the slope


def exponents(table: Table, against: str, since: float | None) -> Table:
    """A row for each series of experiments that differ only in `against`."""
    if table.over:
        raise FastwalkError("exponents are fitted to single experiments, so they take no --over.")
    outcome.check_final(table.quantity)
    against = table.full_name(against)
    if not table.is_numeric(against):
        raise FastwalkError(f"an exponent needs a number to grow with, and {against} isn't one.")
    having = table.with_rows(row for row in table if row.get(against) is not None)
    rows, cells = [], dict[str, Any]()
    for series in having.group_by(but=[against]).values():
        if against == "epochs" and len(series) == 1:
            over, (x, law) = "checkpoints", _along_curve(series, since)
        else:
            over = "horizons" if against == "epochs" else against
            x, law = _across_experiments(series.along(against), against, since)
        cells = {"over": over, "points": len(x)}
        cells |= {"since": min(x, default=math.nan), "until": max(x, default=math.nan)}
        cells["seeds"] = int(law.slope.seeds)
        for name, field in {"exponent": "mean", "se": "se", "low": "low", "high": "high"}.items():
            cells[name] = float(getattr(law.slope, field)) if law.fits else math.nan
        cells |= {"fits": law.fits, "first_slope": law.first_slope, "last_slope": law.last_slope}
        rows.append(series.as_one_row([against]).plus(cells | {"seed_slopes": law.seed_slopes}))
    return table.with_rows(rows, [*(name for name in table.settings if name != against), *cells])


def power_law(x: ArrayLike, values: Floats, confidence: float = 0.95) -> PowerLaw:
    """Fit the means of `values[point, seed]`, in which NaN is an unfinished seed."""
    values = values[:, ~np.isnan(values).all(axis=0)]
    return _fit(np.asarray(x, float), lambda: [values], confidence)


def _along_curve(series: Table, since: float | None) -> tuple[list[Any], PowerLaw]:
    """The epochs and fit of one experiment's curve: by default, of its last nine tenths."""
    (experiment,), quantity = series.rows[0].outcomes, series.quantity
    if quantity not in CURVES:
        raise FastwalkError(f"{quantity} has no curve to fit. Sweep the horizon.")
    chosen = experiment.epoch >= max(1, experiment.epochs / 10 if since is None else since)
    x, done = experiment.epoch[chosen], [experiment.done()]

    def pieces() -> Iterator[Floats]:
        for *_, rows in outcome.finished_pieces([experiment], quantity, done):
            yield rows[:, chosen].T

    return x.tolist(), _fit(x, pieces, series.confidence)


def _across_experiments(
    series: Table, against: str, since: float | None
) -> tuple[list[Any], PowerLaw]:
    """The same for several experiments' final values, leaving out those with no finished seed."""
    x = np.array([row[against] for row in series])
    values = outcome.finals([row.outcomes[0] for row in series], series.quantity)
    chosen = (x > 0) & (x >= (since or 0)) & ~np.isnan(values).all(axis=1)
    if series.quantity == "stopped":  # a mean over capped seeds is only a lower bound
        chosen &= [not is_capped(row) for row in series]
    return x[chosen].tolist(), power_law(x[chosen], values[chosen], series.confidence)


def _fit(x: Ints | Floats, pieces: Callable[[], Iterable[Floats]], confidence: float) -> PowerLaw:
    """Fit the means of values[point, seed], which `pieces` gives some seeds at a time."""
    seeds, counts, sums = 0, np.zeros(len(x), int), np.zeros(len(x))
    for piece in pieces():
        seeds += piece.shape[1]
        counts += np.count_nonzero(~np.isnan(piece), axis=1)
        sums += np.nansum(piece, axis=1)
    means = sums / np.maximum(counts, 1)
    if len(np.unique(x)) < 2 or not (means > 0).all():
        return PowerLaw(intervals.interval([], confidence), False, math.nan, math.nan, np.empty(0))
    log_x, log_means = np.log(x, dtype=float), np.log(means)
    slope, distances = _line(log_x, log_means)
    moves, squares = [], np.zeros(len(x))
    for piece in pieces():
        # At a point with fewer seeds, each one moves the mean more.
        relative = np.nan_to_num(piece / means[:, None] - 1) * (seeds / counts)[:, None]
        slope_moves, distance_moves = _line(log_x, relative)
        moves.append(slope_moves)
        squares += np.square(distance_moves).sum(axis=1)
    seed_slopes, fewest = slope + np.concatenate(moves), int(counts.min())
    if fewest < 2:  # a point's error is unknown
        seed_slopes, squares = np.array([slope]), np.full(len(x), math.inf)

    t = intervals.student(max(fewest - 1, 1), 1 - _FALSE_MISFITS / len(x))
    chance = t * np.sqrt(squares / (seeds * max(seeds - 1, 1)))
    fits = not (abs(distances) > np.maximum(TOLERANCE, chance)).any()
    distinct, quarter = np.unique(log_x), np.ptp(log_x) / 4
    first = log_x <= max(distinct[0] + quarter, distinct[1])
    last = log_x >= min(distinct[-1] - quarter, distinct[-2])
    first_slope, last_slope = (float(_line(log_x[end], log_means[end])[0]) for end in (first, last))
    found = intervals.interval(seed_slopes, confidence)._replace(seeds=fewest)
    return PowerLaw(found, fits, first_slope, last_slope, seed_slopes)


def _line(x: Floats, y: Floats) -> tuple[Any, Floats]:
    """The least-squares slope of y[point, ...] against x, and each point's distance from it."""
    centred = x - x.mean()
    slope = np.einsum("p,p...", centred / (centred @ centred), y)
    return slope, y - y.mean(axis=0) - np.multiply.outer(centred, slope)
