"""What the data say of a claim. An interval that is undefined decides nothing."""

import enum
from typing import NamedTuple

from fastwalk.paper.estimates import Interval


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


def decide(*, holds: bool, fails: bool) -> ClaimVerdict:
    if fails:
        return ClaimVerdict.CONTRADICTED
    return ClaimVerdict.CONSISTENT if holds else ClaimVerdict.OUT_OF_REACH


def unless(fails: bool) -> ClaimVerdict:
    """For a claim that is exact or tight, so that no interval could lie wholly on its side."""
    return decide(holds=True, fails=fails)


def within(estimate: Interval, low: float, high: float) -> ClaimVerdict:
    """Consistent if the whole interval is in the range, and contradicted if none of it is."""
    return decide(
        holds=low <= estimate.low and estimate.high <= high,
        fails=estimate.high < low or high < estimate.low,
    )


def at_most(estimate: Interval, limit: float) -> ClaimVerdict:
    return within(estimate, float("-inf"), limit)


def at_least(estimate: Interval, limit: float) -> ClaimVerdict:
    return within(estimate, limit, float("inf"))


def every(*verdicts: ClaimVerdict) -> ClaimVerdict:
    """The verdict on a claim that needs all of its parts."""
    return decide(
        holds=set(verdicts) == {ClaimVerdict.CONSISTENT},
        fails=ClaimVerdict.CONTRADICTED in verdicts,
    )
