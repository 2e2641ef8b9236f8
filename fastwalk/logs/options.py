"""The options that say how to read a log, checked once for Python, the CLI and sweep files."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, Self

from fastwalk import specs
from fastwalk.errors import FastwalkError

_SECONDS = {
    **dict.fromkeys(("ms",), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

# The options that only one layout takes. Giving one of them settles the layout.
ONLY_FOR = {
    "paths": ("path", "count"),
    "events": ("session", "time", "time_unit", "dates", "page", "gap"),
}


@dataclasses.dataclass(frozen=True)
class LogOptions(specs.Spec):
    """See `read_log`. Once checked, `gap` is in seconds, and `count` and `exit` are tuples."""

    name = "log"

    layout: Literal["paths", "events", "clickstream"] | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    path: str | None = None
    count: Any = ()
    session: str | None = None
    time: str | None = None
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    page: str | None = None
    gap: Any = None
    exit: Any = ()
    reward: Literal["views", "seconds"] = "views"
    last_view: Literal["mean"] | float | None = None
    max_length: int | None = None
    min_visits: int | None = None

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> Self:
        return specs.build(cls, {key: value for key, value in options.items() if value is not None})

    def check(self) -> None:
        self.require("max_length", self.max_length is None or self.max_length > 0, "at least 1")
        self.require("min_visits", (self.min_visits or 0) >= 0, "at least 0")
        self.require("separator", self.separator != "", "one character or more")
        if isinstance(self.last_view, float):
            self.require("last_view", self.last_view >= 0, "mean, or seconds from 0 up")
        if self.last_view is not None and self.reward != "seconds":
            raise FastwalkError("--last-view says what a view earns under --reward seconds only.")
        for key, value in {
            "separator": _SEPARATORS.get(self.separator or "", self.separator),
            "gap": None if self.gap is None else _seconds(self.gap),
            "count": _names(self.count),
            "exit": _names(self.exit),
        }.items():
            object.__setattr__(self, key, value)

    def used(self, layout: str) -> list[str]:
        """The options given that only this layout takes, as the CLI spells them."""
        flags = [f"--{key.replace('_', '-')}" for key in ONLY_FOR[layout] if getattr(self, key)]
        return [*flags, "--reward seconds"] if (layout, self.reward) == _TIMED else flags


_TIMED = ("events", "seconds")


def _names(given: object) -> tuple[str, ...]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(str(name).strip() for name in several))


def _seconds(gap: object) -> float:
    if isinstance(gap, timedelta):
        seconds = gap.total_seconds()
    else:
        text, part = str(gap).lower(), r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*"
        parts = re.findall(part, text) if re.fullmatch(f"(?:{part})+", text) else []
        seconds = sum(float(number) * _SECONDS.get(unit, math.nan) for number, unit in parts)
    if not 0 < seconds < math.inf:
        raise FastwalkError(
            f"--gap must be a time with its unit, such as 30m, 90s or 2h, not {gap}."
        )
    return seconds
