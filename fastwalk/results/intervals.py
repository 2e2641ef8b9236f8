"""Means over seeds, and their intervals. These are plain functions of arrays.

Regret has a heavy tail: a few seeds settle on a wrong node and lose most of the total. A sample
that has met none of them looks certain, so Student's interval misses low. Here each end of the
interval allows for one more seed, not yet seen, which lies beyond the farthest one on that side.
The n + 1 values are weighted at random, uniformly over all weights that sum to 1, and the end is a
quantile of their weighted mean. With the unseen seed at the edge of what is possible, that is
Gaffke's interval, which is far too wide for light tails. So the unseen seed stands at

    mean + (farthest − mean) · min(8, (1.4·lean)^(8/√n)),

or at the edge if that is nearer. The lean is how many times farther the seeds reach on that side of
the mean than on the other, and at least 1. The constants are empirical: `benchmarks/coverage.py`
measures the coverage. The interval always holds as much of Student's as is possible.

Experiments that are pooled, such as one policy on G random graphs, share their S seeds, so the G·S
values are not independent. They are taken as

    value = mean + graph's effect + seed's effect + remainder,

all random. With the mean squares of a two-way analysis of variance, the mean's variance is

    (graphs + seeds − remainder) / (G·S).

Each end's distance from the mean is the root of the same sum, with each mean square multiplied by
the square of Student's t for its own degrees of freedom. (Satterthwaite's one t for the whole sum
covers only 87% with two graphs.) To that sum comes what an unseen seed adds to the squared
distance, and what an unseen graph does, 1 + 5/G times as far as the farthest.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Flags, Floats

Bounds = tuple[Any, Any]
"""The least and the greatest value that a seed can have: numbers, or one for each sample."""

UNBOUNDED: Bounds = -math.inf, math.inf


class Estimate(NamedTuple):
    """A mean and its interval, from `low` to `high`. Each is an array if there are many samples.

    The mean is NaN without a seed, and the rest without two.
    """

    seeds: Any
    mean: Any
    se: Any
    low: Any
    high: Any
    sd: Any


class Moments(NamedTuple):
    """All that an interval needs of a sample, so that a large one can be read in pieces."""

    size: Any
    mean: Any
    squares: Any  # the sum of squared deviations from the mean
    cubes: Any
    least: Any
    greatest: Any

    @classmethod
    def of(cls, values: Floats) -> "Moments":
        """The moments along the last axis, leaving out NaN. An empty sample's mean counts as 0."""
        missing = np.isnan(values)
        size = values.shape[-1] - np.count_nonzero(missing, axis=-1)
        deviations = np.where(missing, 0, values)
        mean = deviations.sum(axis=-1) / np.maximum(size, 1)
        deviations -= mean[..., None]
        deviations[missing] = 0
        squares = np.einsum("...s,...s", deviations, deviations)
        cubes = np.einsum("...s,...s,...s", deviations, deviations, deviations)
        least = np.fmin.reduce(values, axis=-1, initial=math.inf)
        greatest = np.fmax.reduce(values, axis=-1, initial=-math.inf)
        return cls(size, mean, squares, cubes, least, greatest)

    def joined(self, other: "Moments") -> "Moments":
        """The moments of both samples together. A small spread survives a large mean."""
        size = self.size + other.size
        mean = self.mean + (other.mean - self.mean) * (other.size / np.maximum(size, 1))
        squares = cubes = 0
        for part in self, other:
            shift = part.mean - mean
            squares = squares + part.squares + part.size * shift**2
            cubes = cubes + part.cubes + 3 * shift * part.squares + part.size * shift**3
        least = np.minimum(self.least, other.least)
        return Moments(size, mean, squares, cubes, least, np.maximum(self.greatest, other.greatest))

    def leans(self) -> Floats:
        """[down, up]: how many times farther the values reach that way than the other, or 1."""
        reaches = np.array([self.mean - self.least, self.greatest - self.mean])
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.fmax(reaches / reaches[::-1], 1))


def interval(
    values: ArrayLike, confidence: float = 0.95, bounds: Bounds = UNBOUNDED, *, pooled: bool = False
) -> Estimate:
    """Estimate the mean of `values[..., seed]`, in which NaN is an unfinished seed.

    With `pooled`, they are `balanced` values[..., graph, seed].
    """
    return _estimate(np.asarray(values, float), confidence, bounds, pooled, leans=1)


def difference(
    own: Floats,
    base: Floats,
    confidence: float = 0.95,
    bounds: Bounds = UNBOUNDED,
    *,
    pooled: bool = False,
) -> Estimate:
    """Estimate the mean of `own` − `base`, paired by seed. `bounds` hold for both.

    One sample's noise can hide the other's tail, so the differences lean as far as either does.
    """
    gaps = balanced(own - base) if pooled else own - base
    paired = (np.where(np.isnan(gaps), np.nan, side) for side in (own, base))
    own_leans, base_leans = (Moments.of(_flat(side, pooled)).leans() for side in paired)
    leans, widest = np.maximum(own_leans, base_leans[::-1]), bounds[1] - bounds[0]
    return _estimate(gaps, confidence, (-widest, widest), pooled, leans)


def unpaired(own: Estimate, base: Estimate) -> Estimate:
    """Estimate `own`'s mean less `base`'s, as if their seeds were independent. It has no sd."""
    mean = own.mean - base.mean
    low = mean - np.hypot(own.mean - own.low, base.high - base.mean)
    high = mean + np.hypot(own.high - own.mean, base.mean - base.low)
    seeds = np.minimum(own.seeds, base.seeds)
    return Estimate(seeds, mean, np.hypot(own.se, base.se), low, high, math.nan)


def from_moments(
    moments: Moments,
    confidence: float = 0.95,
    bounds: Bounds = UNBOUNDED,
    *,
    leans: Any = 1,
    farthest: Any = 8,
) -> Estimate:
    """Estimate the mean of independent seeds from their moments.

    They count as leaning by `leans` at least. The unseen seed is at most `farthest` times as far
    from the mean as the farthest seen.
    """
    seeds, bounds = moments.size, _holding(moments, bounds)
    z = student(10**18, confidence)  # With so many degrees of freedom, it is the normal's.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        mean = np.where(seeds > 0, moments.mean, np.nan)[()]
        sd = np.where(seeds > 1, np.sqrt(moments.squares / (seeds - 1)), np.nan)[()]
        se = sd / np.sqrt(seeds)
        lean = np.maximum(moments.leans(), leans)
        stretch = np.minimum((1.4 * lean) ** (8 / np.sqrt(seeds)), farthest)
        seen = np.array([moments.least, moments.greatest])
        lowest, highest = np.clip(mean + (seen - mean) * stretch, *bounds)
        margin = se * students(seeds - 1, confidence)
        low = np.minimum(_weighted_quantile(moments, lowest, -z), mean - margin)
        high = np.maximum(_weighted_quantile(moments, highest, z), mean + margin)
    return Estimate(seeds, mean, se, np.clip(low, *bounds), np.clip(high, *bounds), sd)


def tied(samples: Sequence[Floats], confidence: float = 0.95, bounds: Bounds = UNBOUNDED) -> Flags:
    """Flag the sample with the lowest mean, and each that can't be told from it.

    Each is [seed], or `balanced` [graph, seed], and none is empty. Those with the same seeds are
    paired. The one whose true mean is lowest is flagged with a chance of `confidence` or more.
    """
    samples = [np.atleast_2d(sample) for sample in samples]
    # The truly best may be unlucky against any one of the others.
    level = 1 - (1 - confidence) / max(len(samples) - 1, 1)
    leader = min(samples, key=lambda sample: float(np.nanmean(sample)))
    best = interval(leader, level, bounds, pooled=True)

    def is_behind(sample: Floats) -> bool:
        if np.array_equal(np.isnan(sample), np.isnan(leader)):
            return bool(difference(sample, leader, level, bounds, pooled=True).low > 0)
        return bool(unpaired(interval(sample, level, bounds, pooled=True), best).low > 0)

    return np.array([not is_behind(sample) for sample in samples])


def share_interval(hits: Any, trials: Any, confidence: float = 0.95) -> tuple[Floats, Floats]:
    """Clopper and Pearson's exact interval for the chance of a hit. It imports SciPy."""
    from scipy.special import betaincinv

    tail, misses = (1 - confidence) / 2, trials - hits
    low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
    return low[()], high[()]


def share(flags: Floats, confidence: float = 0.95) -> tuple[Floats, Floats, Floats]:
    """The share of `balanced` flags[..., graph, seed] that are 1, and the ends of its interval.

    The interval is the exact one, widened where there are several graphs to allow for them.
    """
    found = interval(flags, confidence, (0, 1), pooled=True)
    trials = np.count_nonzero(~np.isnan(flags), axis=(-2, -1))
    low, high = share_interval(np.nansum(flags, axis=(-2, -1)), trials, confidence)
    pooled = trials > found.seeds
    low = np.where(pooled, np.minimum(low, found.low), low)
    return found.mean, low, np.where(pooled, np.maximum(high, found.high), high)


def balanced(values: Floats) -> Floats:
    """`values[..., graph, seed]`, NaN but for the seeds that all the graphs have finished.

    A graph with no finished seed is ignored, so that it doesn't blank the others.
    """
    if values.shape[-2] == 1:
        return values
    missing = np.isnan(values)
    missing &= ~missing.all(axis=-1, keepdims=True)
    return np.where(missing.any(axis=-2, keepdims=True), np.nan, values)


def _flat(values: Floats, pooled: bool) -> Floats:
    return values.reshape(*values.shape[:-2], math.prod(values.shape[-2:])) if pooled else values


def _holding(moments: Moments, bounds: Bounds) -> Bounds:
    """The bounds, less any that the values pass by more than rounding."""
    floor, ceiling = bounds
    slack = 1e-6 * np.maximum(abs(moments.least), abs(moments.greatest))
    with np.errstate(invalid="ignore"):
        return (
            np.where(moments.least < floor - slack, -math.inf, np.minimum(floor, moments.least)),
            np.where(
                moments.greatest > ceiling + slack, math.inf, np.maximum(ceiling, moments.greatest)
            ),
        )


def _weighted_quantile(moments: Moments, unseen: Any, z: float) -> Any:
    """A quantile of the randomly weighted mean of the seeds and one more, as `z` is of a normal.

    It comes from that mean's first three moments, by Wilson and Hilferty's approximation.
    """
    size, mean, squares, cubes, least, greatest = moments.joined(
        Moments(1, unseen, 0, 0, unseen, unseen)
    )
    variance = squares / (size * (size + 1.0))
    skew = np.nan_to_num(2 * cubes / (size * (size + 1.0) * (size + 2.0)) / variance**1.5)
    # This is 2/skew · ((1 + skew·step)³ − 1), multiplied out so that the skew may be 0.
    step = z / 6 - skew / 36
    deviations = 2 * step * (3 + 3 * skew * step + (skew * step) ** 2)
    return np.clip(mean + np.sqrt(variance) * deviations, least, greatest)


def _estimate(
    values: Floats, confidence: float, bounds: Bounds, pooled: bool, leans: Any
) -> Estimate:
    """Estimate as if all values were independent, and then allow for graphs that share seeds."""
    moments = Moments.of(_flat(values, pooled))
    alone = from_moments(moments, confidence, bounds, leans=leans)
    if not pooled or values.shape[-2] == 1:
        return alone
    present = ~np.isnan(values)
    graphs, seeds = present.any(axis=-1).sum(axis=-1), present.any(axis=-2).sum(axis=-1)
    deviations = np.where(present, values - moments.mean[..., None, None], 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        of_graphs = np.square(deviations.sum(axis=-1)).sum(axis=-1) / seeds
        of_seeds = np.square(deviations.sum(axis=-2)).sum(axis=-1) / graphs
        remainder = np.maximum(moments.squares - of_graphs - of_seeds, 0)
        freedom = np.array([graphs - 1, seeds - 1, (graphs - 1) * (seeds - 1)])
        squares = np.where(seeds > 1, np.array([of_graphs, of_seeds, remainder]) / freedom, np.nan)
        # Neither effect can have a negative variance, whatever its estimate says.
        terms = np.maximum(squares, squares[2]) / moments.size
        terms[2] *= -1
        crossed = (students(freedom, confidence) ** 2 * terms).sum(axis=0)
        graph_means = np.where(present.any(axis=-1), deviations.sum(axis=-1), np.nan)
        one_more_graph = from_moments(
            Moments.of(graph_means / seeds[..., None]), confidence, farthest=1 + 5 / graphs
        )
        added = _beyond_student(alone, confidence) + _beyond_student(one_more_graph, confidence)
        down, up = np.sqrt(crossed + added)
        low, high = np.clip([alone.mean - down, alone.mean + up], *_holding(moments, bounds))
        together = Estimate(seeds, alone.mean, np.sqrt(terms.sum(axis=0)), low, high, alone.sd)
    return Estimate(
        *(np.where(graphs > 1, *pair)[()] for pair in zip(together, alone, strict=True))
    )


def _beyond_student(found: Estimate, confidence: float) -> Floats:
    """[down, up]: how far each end's squared distance from the mean exceeds Student's."""
    margin = found.se * students(found.seeds - 1, confidence)
    distances = np.array([found.low, found.high]) - found.mean
    return np.asarray(np.maximum(distances**2 - margin**2, 0))


def students(degrees: ArrayLike, confidence: float) -> Floats:
    """`student` for each of an array of degrees of freedom, which count as 1 at least."""
    found = [student(max(own, 1), confidence) for own in np.ravel(degrees).tolist()]
    return np.reshape(found, np.shape(degrees))


@functools.lru_cache(maxsize=4096)
def student(degrees: int, confidence: float) -> float:
    """The t with P(|T| < t) = `confidence`. Importing SciPy for it takes longer than a small run.

    With t = √degrees · tan(angle), the angle's density goes as cos(angle)^(degrees − 1).
    """

    def density(angle: Any) -> Any:
        return np.exp(np.log1p(np.tan(angle) ** 2) * (1 - degrees) / 2)

    def area(angle: float) -> float:
        nodes, weights = _quadrature(48)
        return float(weights @ density((nodes + 1) * angle / 2)) * angle / 2

    wanted, angle = confidence * area(min(math.pi / 2, 10 / math.sqrt(degrees))), 0.0
    for _ in range(50):  # The area is concave, so Newton's method climbs to the root.
        lacking = wanted - area(angle)
        if lacking < 1e-15 * wanted:
            break
        angle += lacking / density(angle)
    return math.sqrt(degrees) * math.tan(angle)


_quadrature = functools.cache(np.polynomial.legendre.leggauss)
