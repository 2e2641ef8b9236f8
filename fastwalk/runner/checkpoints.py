"""The epochs at which a run keeps its curves: log-spaced, evenly spaced, or chosen."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from fastwalk import specs
from fastwalk.errors import FastwalkError

MAX_CHECKPOINTS = 100_000

_FORMS = "Write a count such as 100, or linear:100, or epochs such as 100,500,1000."


class Checkpoints(NamedTuple):
    """A number of checkpoints with their spacing, or else the `chosen` epochs."""

    size: int
    spacing: str = "log"
    chosen: tuple[int, ...] = ()

    @classmethod
    def read(cls, given: object, name: str = "checkpoints") -> Self:
        """Read what a user wrote."""
        spacing = "log"
        if isinstance(given, str) and ":" in given:
            spacing, _, given = given.strip().lower().partition(":")
        elif isinstance(given, str) and "," in given:
            if re.search(r",0\d\d(,|$)|^\d,\d{3}$", given.strip()):  # Commas may mark thousands.
                raise FastwalkError(
                    f"checkpoints {given} could be read two ways. Write a number without commas, "
                    'as 1000, and put a space after each comma of a list, as "1, 100".'
                )
            given = given.strip().removesuffix(",").split(",")
        if spacing.strip() not in ("linear", "log"):
            raise FastwalkError(f"checkpoints can't be spaced as {spacing!r}. {_FORMS}")
        if (
            isinstance(given, str)
            or not isinstance(given, Iterable)
            or not getattr(given, "ndim", 1)
        ):
            return cls(_size(given), spacing.strip())
        chosen = sorted({specs.count(epoch, "each of the checkpoints") for epoch in given})
        if not chosen:
            raise FastwalkError(f"the list of checkpoints is empty. {_FORMS}")
        return cls(_size(len(chosen)), chosen=tuple(chosen))

    def epochs(self, horizons: Collection[int]) -> dict[int, list[int]]:
        """Return their epochs for each horizon, which they end at.

        All have the same number, so a horizon that is too short for them has zeros first.
        """
        longest = max(horizons)
        if (last := max(self.chosen, default=longest)) > longest:
            raise FastwalkError(f"the checkpoint {last:,} is past the horizon, {longest:,}.")
        size = _size(self.size + (last < longest))
        found = {horizon: [*self._before(horizon), horizon] for horizon in horizons}
        return {horizon: [0] * (size - len(own)) + own for horizon, own in found.items()}

    def _before(self, horizon: int) -> list[int]:
        size = min(self.size, horizon)
        if self.chosen:
            return [epoch for epoch in self.chosen if epoch < horizon]
        if self.spacing == "linear":
            return [step * horizon // size for step in range(1, size)]
        # Where log-spaced epochs would collide they step by 1, and the rest spread out again.
        epochs, last = [], 0
        for left in range(size, 1, -1):
            last = max(last + 1, round(last * (horizon / max(last, 1)) ** (1 / left)))
            last = min(last, horizon - left + 1)
            epochs.append(last)
        return epochs


def _size(given: object) -> int:
    return specs.count(given, "checkpoints", most=MAX_CHECKPOINTS)
