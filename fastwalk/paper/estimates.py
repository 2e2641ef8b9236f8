"""Measurements with their uncertainty, and how the report spells them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from fastwalk.arrays import Floats
from fastwalk.results import Outcome
from fastwalk.results.estimates import student
from fastwalk.results.exponents import seed_slopes

# The verdicts rest on some hundred intervals, and none should turn on a fluke.
CONFIDENCE = 0.999

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        margin = self.high - self.value
        if not 0 < margin < math.inf:
            return spell(self.value)
        places = min(1 - math.floor(math.log10(margin)), 4)  # two digits of the uncertainty
        value, margin = round(self.value, places) + 0.0, max(round(margin, places), 1e-4)
        return f"{value:,.{max(places, 0)}f} ± {margin:,.{max(places, 0)}f}".replace("-", "−")


@dataclass(frozen=True)
class Share(Interval):
    hits: int
    trials: int

    def __str__(self) -> str:
        count = f"{self.hits:,} of {self.trials:,}"
        if not self.hits:
            return f"{count} (a share below {spell(self.high, 2)})"
        return f"{count} (a share of {spell(self.low)} to {spell(self.high)})"


def mean(samples: ArrayLike) -> Interval:
    """With Student's interval."""
    values = np.asarray(samples, float)
    count = len(values)
    centre = float(values.mean()) if count else math.nan
    se = float(values.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan
    margin = se * student(max(count - 1, 1), CONFIDENCE)
    return Interval(centre, centre - margin, centre + margin)


def share(events: ArrayLike) -> Share:
    """The share that are true, with Clopper and Pearson's interval."""
    hits, trials, tail = int(np.count_nonzero(events)), np.size(events), (1 - CONFIDENCE) / 2
    low = betaincinv(hits, trials - hits + 1, tail) if hits else 0
    high = betaincinv(hits + 1, trials - hits, 1 - tail) if hits < trials else 1
    return Share(hits / trials, float(low), float(high), hits, trials)


def exponent(x: ArrayLike, samples: Floats) -> Interval:
    """The a in mean ≈ c·xᵃ, from samples[point, seed]: `Results.exponents`, for any samples."""
    return mean(seed_slopes(x, samples.mean(axis=1), lambda weights: weights @ samples))


def late_exponent(outcome: Outcome) -> Interval:
    """The exponent of regret along one run, from a third of its horizon on."""
    first = int(np.searchsorted(outcome.epoch, outcome.epochs / 3))
    return exponent(outcome.epoch[first:], outcome.rows("regret", slice(first, None)).T)


def finals(outcomes: Iterable[Outcome], quantity: str = "regret") -> Floats:
    """[experiment, seed], up to the number of seeds that all of them have."""
    rows = [outcome.final(quantity) for outcome in outcomes]
    return np.array([row[: min(map(len, rows))] for row in rows])


def spell(number: float, digits: int = 3) -> str:
    """To so many digits: 0.0123, 53,100, 10⁷ or 2.31×10⁹."""
    if not math.isfinite(number):
        return "undefined" if math.isnan(number) else "∞"
    rounded = float(f"{number:.{digits}g}")
    if not rounded or 1e-4 <= abs(rounded) < 1e6:
        return f"{rounded:,g}".replace("-", "−")
    mantissa, _, power = f"{rounded:e}".partition("e")
    lead = "" if float(mantissa) == 1 else f"{spell(float(mantissa), digits)}×"
    return f"{lead}10{str(int(power)).translate(_RAISED)}"
