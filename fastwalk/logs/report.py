"""What a reader tells its user: what it read, reordered and dropped."""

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


class LogReport:
    """The sentences of the report on the log `name`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: list[str] = []
        self.note = self.lines.append

    def skipped(self, number: SupportsFloat, noun: str, why: str = "") -> None:
        if number:
            self.note(f"Skipped {several(number, noun)}{' ' if why else ''}{why}.")

    def no_visits(self) -> FastwalkError:
        return FastwalkError(" ".join([f"{self.name} has no visits.", *self.lines]))
