"""The epochs at which a run keeps its curves: log-spaced, evenly spaced, or chosen."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from fastwalk import specs
from fastwalk.errors import FastwalkError

MAX_CHECKPOINTS = 100_000

_FORMS = "Write a count such as 100, or linear:100, or epochs such as 100,500,1000."


class Checkpoints(NamedTuple):
    """Every experiment of a run has `size` of them, and its last is its horizon."""

    size: int
    linear: bool = False
    chosen: tuple[int, ...] = ()

    @classmethod
    def read(cls, given: object) -> Self:
        """From what a user wrote."""
        if isinstance(given, str) and ":" in given:
            spacing, _, size = given.partition(":")
            if (spacing := spacing.strip().lower()) not in ("linear", "log"):
                raise FastwalkError(f"checkpoints can't be {given!r}. {_FORMS}")
            return cls(_size(size), spacing == "linear")
        if isinstance(given, str) and "," in given:
            given = _listed(given)
        if isinstance(given, str) or not isinstance(given, Iterable) or _is_scalar(given):
            return cls(_size(given))
        chosen = sorted({specs.count(epoch, "each of the checkpoints") for epoch in given})
        if not chosen:
            raise FastwalkError(f"the list of checkpoints is empty. {_FORMS}")
        return cls(_size(len(chosen)), chosen=tuple(chosen))

    def up_to(self, longest: int) -> Self:
        """These for a run whose longest horizon is `longest`, which chosen ones must end with."""
        if not self.chosen or self.chosen[-1] == longest:
            return self
        if self.chosen[-1] > longest:
            last = self.chosen[-1]
            raise FastwalkError(f"the checkpoint {last:,} is past the horizon, {longest:,}.")
        return self._replace(size=_size(self.size + 1), chosen=(*self.chosen, longest))

    def of(self, horizon: int) -> list[int]:
        """Their epochs. A horizon too short for them all has zeros first."""
        if self.chosen:
            epochs = [*(epoch for epoch in self.chosen if epoch < horizon), horizon]
        elif self.linear:
            steps = min(self.size, horizon)
            epochs = [step * horizon // steps for step in range(1, steps + 1)]
        else:
            epochs = _log_spaced(horizon, min(self.size, horizon))
        return [0] * (self.size - len(epochs)) + epochs


def _log_spaced(horizon: int, size: int) -> list[int]:
    """Where log-spaced epochs would collide they step by 1, and the rest spread out again."""
    epochs, last = [], 0
    for left in range(size, 1, -1):
        last = max(last + 1, round(last * (horizon / max(last, 1)) ** (1 / left)))
        last = min(last, horizon - left + 1)
        epochs.append(last)
    return [*epochs, horizon]


def _size(given: object) -> int:
    return specs.count(given, "checkpoints", most=MAX_CHECKPOINTS)


def _listed(text: str) -> list[str]:
    """The items of "100,500,1000". A comma may also have been meant to mark thousands."""
    if re.search(r",0\d\d(,|$)|^\d,\d{3}$", text.strip()):
        raise FastwalkError(
            f"checkpoints {text} could be read two ways. Write a number without commas, as 1000, "
            'and put a space after each comma of a list, as "1, 100".'
        )
    return text.strip().removesuffix(",").split(",")


def _is_scalar(given: object) -> bool:
    return getattr(given, "ndim", None) == 0
