"""Means over seeds with their intervals, for many experiments at once.

One experiment's interval is Student's. Experiments that are pooled, such as one policy on G random
graphs, share their S seeds, so the G·S values are not independent. They are taken as

    value = mean + graph's effect + seed's effect + remainder,

all random. With the mean squares of a two-way analysis of variance, the mean's variance is

    (graphs + seeds − remainder) / (G·S).

The interval's margin (half its width) is the root of the same sum, with each mean square multiplied
by the square of Student's t for its own degrees of freedom. Satterthwaite's one t for the whole sum
covers the truth only 87% of the time with two graphs.
"""

import functools
import math
from statistics import NormalDist

import numpy as np

from fastwalk.arrays import Floats, Ints
from fastwalk.errors import FastwalkError

Columns = dict[str, np.ndarray]

_EXPANSION_FROM = 1000  # From so many degrees of freedom on, `student` uses a series in 1/degrees.


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise FastwalkError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")


def balanced(values: Floats) -> Floats:
    """`values[row, pooled experiment, seed]`, NaN but for the seeds that a row's experiments share.

    An experiment with no finished seed is ignored, so that it doesn't blank the others.
    """
    if values.shape[1] == 1:
        return values
    missing = np.isnan(values)
    missing &= ~missing.all(axis=2, keepdims=True)
    return np.where(missing.any(axis=1, keepdims=True), np.nan, values)


def estimate(values: Floats, confidence: float) -> Columns:
    """The mean of each row of `balanced` values, with its standard error and interval."""
    check_confidence(confidence)
    present = ~np.isnan(values)
    pooled, seeds = present.any(axis=2).sum(axis=1), present.any(axis=1).sum(axis=1)
    count = pooled * seeds
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.where(present, values, 0).sum(axis=2).sum(axis=1) / count
        deviations = np.where(present, values - mean[:, None, None], 0)
        squares = np.square(deviations).sum(axis=2).sum(axis=1)
        sd = np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan)
        se = sd / np.sqrt(count)
        margin = se * _students(seeds - 1, confidence)
        if (several := pooled > 1).any():
            se[several], margin[several] = _crossed(
                deviations[several], pooled[several], seeds[several], confidence
            )
    found = {"seeds": seeds, "mean": mean, "se": se, "low": mean - margin, "high": mean + margin}
    return found | {"sd": sd, "pooled": pooled}


def quantiles(values: Floats, levels: list[float]) -> Floats:
    """[level, row], over each row's values that aren't NaN.

    These are `np.nanquantile`'s, which takes rows one at a time.
    """
    if not values.size:
        return np.full((len(levels), len(values)), np.nan)
    ordered = np.sort(values.reshape(len(values), -1))  # NaN goes last
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    share, below = np.modf(np.outer(levels, last))
    rows, below = np.arange(len(values)), below.astype(int)
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    gap = high - low
    return np.asarray(np.where(share < 0.5, low + gap * share, high - gap * (1 - share)))


def _crossed(
    deviations: Floats, graphs: Ints, seeds: Ints, confidence: float
) -> tuple[Floats, Floats]:
    """The standard error of pooled means, and the margins of their intervals."""
    of_graphs = np.square(deviations.sum(axis=2)).sum(axis=1) / seeds
    of_seeds = np.square(deviations.sum(axis=1)).sum(axis=1) / graphs
    left = np.maximum(np.square(deviations).sum(axis=(1, 2)) - of_graphs - of_seeds, 0)
    freedom = np.array([graphs - 1, seeds - 1, (graphs - 1) * (seeds - 1)])
    squares = np.array([of_graphs, of_seeds, left]) / freedom
    # Neither effect can have a negative variance, whatever its estimate says.
    squares[:2] = np.maximum(squares[:2], squares[2])
    terms = np.where(seeds > 1, squares, np.nan) * [[1], [1], [-1]] / (graphs * seeds)
    t = np.array([_students(degrees, confidence) for degrees in freedom])
    return np.sqrt(terms.sum(axis=0)), np.sqrt((t**2 * terms).sum(axis=0))


def _students(degrees: Ints, confidence: float) -> Floats:
    return np.array([student(max(own, 1), confidence) for own in degrees.tolist()])


@functools.lru_cache(maxsize=4096)
def student(degrees: int, confidence: float) -> float:
    """The t with P(|T| < t) = `confidence`. Importing SciPy for it takes longer than a small run.

    The formulas are 26.7.3 to 26.7.5 of Abramowitz and Stegun's Handbook of Mathematical Functions.
    """
    if degrees >= _EXPANSION_FROM:
        z = -NormalDist().inv_cdf((1 - confidence) / 2)
        terms = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return sum(term / degrees**power for power, term in enumerate(terms))

    # With t = √degrees · tan(angle), the probability is a finite sum of powers of the cosine.
    odd = degrees % 2
    powers = np.arange(odd, degrees - 1, 2)
    weights = np.cumprod(np.where(powers > 1, 1 - 1 / np.maximum(powers, 1), 1))
    slope = 2 * math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.pi**0.5
    angle = 0.0
    for _ in range(50):  # the probability is concave, so Newton's method climbs to the root
        inside = math.sin(angle) * float((weights * math.cos(angle) ** powers).sum())
        inside = (angle + inside) * 2 / math.pi if odd else inside
        if confidence - inside < 1e-15:
            break
        angle += (confidence - inside) / (slope * math.cos(angle) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(angle)
