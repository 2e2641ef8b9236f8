"""What a reader tells its user of what it read, reordered and dropped, and how figures are put."""

import math
from typing import SupportsFloat

from fastwalk.errors import FastwalkError


def several(amount: SupportsFloat, noun: str) -> str:
    """`1 visit`, `2,000 visits`."""
    if (number := float(amount)) == 1:
        return f"1 {noun}"
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,.0f} {plural}" if number == round(number) else f"{number:,.2f} {plural}"


def decimals(amount: float) -> int:
    """Two, or enough for three figures of a small amount, such as a rate of conversion."""
    return max(2, 2 - math.floor(math.log10(amount))) if 0 < amount < 1 else 2


def figure(amount: float) -> str:
    return f"{amount:,.{0 if amount >= 1000 else decimals(amount)}f}"


def percent(chance: float) -> str:
    """A chance as a percentage, which is never shown as a certainty."""
    return "<1%" if chance < 0.005 else ">99%" if chance >= 0.995 else f"{chance:.0%}"


class LogReport:
    """The sentences of the report on the log `name`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: list[str] = []
        self.note = self.lines.append

    def did(self, verb: str, number: SupportsFloat, noun: str, how: str) -> None:
        """Note what was done to so many things, if to any: `Skipped 2 rows with no data.`"""
        if number:
            self.note(f"{verb} {several(number, noun)} {how}.")

    def no_visits(self) -> FastwalkError:
        return FastwalkError(" ".join([f"{self.name} has no visits.", *self.lines]))
