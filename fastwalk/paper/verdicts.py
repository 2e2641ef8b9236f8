"""Measurements with their intervals, and what they say of a claim.

An interval that is undefined decides nothing.
"""

import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwalk.arrays import Floats
from fastwalk.results import Outcome, intervals
from fastwalk.results.exponents import power_law
from fastwalk.results.formatting import figures
from fastwalk.results.outcome import bounds, entry_of

# The verdicts rest on some hundred intervals, and none should turn on a fluke.
CONFIDENCE = 0.999

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class ClaimVerdict(enum.StrEnum):
    CONSISTENT = "consistent"
    CONTRADICTED = "contradicted"
    OUT_OF_REACH = "out of reach"


class Finding(NamedTuple):
    claim: str
    says: str  # what the paper says, or the correction to it
    measured: str
    rule: str  # how the verdict follows from the measurement
    verdict: ClaimVerdict


def decide(*, holds: bool = True, fails: bool) -> ClaimVerdict:
    """A claim that is exact or tight holds unless it fails: no interval is all on its side."""
    if fails:
        return ClaimVerdict.CONTRADICTED
    return ClaimVerdict.CONSISTENT if holds else ClaimVerdict.OUT_OF_REACH


def provided(enough: bool, verdict: ClaimVerdict = ClaimVerdict.CONSISTENT) -> ClaimVerdict:
    """The verdict if the runs were enough to give one, and otherwise out of reach."""
    return verdict if enough else ClaimVerdict.OUT_OF_REACH


def every(*verdicts: ClaimVerdict) -> ClaimVerdict:
    """The verdict on a claim that needs all of its parts."""
    holds = set(verdicts) == {ClaimVerdict.CONSISTENT}
    return decide(holds=holds, fails=ClaimVerdict.CONTRADICTED in verdicts)


@dataclass(frozen=True)
class Interval:
    """A measurement, and the range that holds the truth at `CONFIDENCE`."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if not self.low < self.high:
            return spell(self.value)
        if self.high - self.low > 0.002:
            value, low, high = figures(self.value, self.low, self.high)
        else:  # No claim looks past the fourth decimal, so the ends are rounded outwards there.
            steps = round(self.value * 1e4), math.floor(self.low * 1e4), math.ceil(self.high * 1e4)
            value, low, high = (f"{step / 1e4:,.4f}" for step in steps)
        return f"{value} ({low} to {high})".replace("-", "−")

    def within(self, low: float, high: float) -> ClaimVerdict:
        """Consistent if the whole interval is in the range, and contradicted if none of it is."""
        outside = self.high < low or high < self.low
        return decide(holds=low <= self.low and self.high <= high, fails=outside)

    def at_most(self, limit: float) -> ClaimVerdict:
        return self.within(-math.inf, limit)

    def at_least(self, limit: float) -> ClaimVerdict:
        return self.within(limit, math.inf)


@dataclass(frozen=True)
class Growth(Interval):
    """The exponent of a power law or, where none fits, the slope between the last two points.

    The paper's claims are about large values, so that is the slope to judge them by.
    """

    first_slope: float | None  # between the first two points, where no power law fits

    def __str__(self) -> str:
        if self.first_slope is None:
            return f"an exponent of {super().__str__()}"
        slopes = f"{spell(self.first_slope, 2)} at first and {super().__str__()} at last"
        return f"no one exponent, but a slope of {slopes}"

    def briefly(self) -> str:
        return f"{'exponent' if self.first_slope is None else 'last slope'} {super().__str__()}"


@dataclass(frozen=True)
class Share(Interval):
    hits: int
    trials: int

    def __str__(self) -> str:
        count = f"{self.hits:,} of {self.trials:,}"
        if not self.hits:
            return f"{count} (a share below {spell(self.high, 2)})"
        return f"{count} (a share of {spell(self.low)} to {spell(self.high)})"


def mean(samples: ArrayLike, limits: intervals.Bounds = intervals.UNBOUNDED) -> Interval:
    """The mean of samples that lie within `limits`, with its interval."""
    return _interval(intervals.interval(samples, CONFIDENCE, limits))


def final_mean(outcome: Outcome, quantity: str = "regret") -> Interval:
    """An experiment's mean final value, with the interval that a summary gives it."""
    return mean(outcome.final(quantity), bounds(entry_of(outcome), quantity))


def difference(own: Floats, base: Floats) -> Interval:
    """The mean of `own` − `base`, paired by seed."""
    return _interval(intervals.difference(own, base, CONFIDENCE))


def share(events: ArrayLike) -> Share:
    """The share that are true, with Clopper and Pearson's interval."""
    hits, trials = int(np.count_nonzero(events)), int(np.size(events))
    low, high = intervals.share_interval(hits, trials, CONFIDENCE)
    return Share(hits / trials, float(low), float(high), hits, trials)


def growth(x: ArrayLike, samples: Floats) -> Growth:
    """How the means of `samples[point, seed]` grow with x, which rises."""
    x, first_slope = np.asarray(x), None
    law = power_law(x, samples, CONFIDENCE)
    if not law.fits and not math.isnan(law.first_slope):
        first_slope = float(power_law(x[:2], samples[:2]).slope.mean)
        law = power_law(x[-2:], samples[-2:], CONFIDENCE)
    slope = _interval(law.slope)
    return Growth(slope.value, slope.low, slope.high, first_slope)


def late_growth(outcome: Outcome) -> Growth:
    """How regret grows along one run, from a third of its horizon on."""
    first = int(np.searchsorted(outcome.epoch, outcome.epochs / 3))
    return growth(outcome.epoch[first:], outcome.rows("regret", slice(first, None)).T)


def _interval(found: intervals.Estimate) -> Interval:
    return Interval(float(found.mean), float(found.low), float(found.high))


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
