"""The options that say how to read a log, checked once for Python, the CLI and sweep files."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from fastwalk import specs
from fastwalk.errors import FastwalkError

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_EVENTS = "session page gap reward"
_COLUMNS = f"{_EVENTS} path count time time_unit dates since until value"
# For each layout, the options that can't apply to it.
_UNUSED = {
    "events": "path count",
    "paths": _EVENTS,
    "paths with no header": f"{_COLUMNS} where",
    "clickstream": f"{_COLUMNS} max_length ignore strip_query",
}


@dataclasses.dataclass(frozen=True)
class LogOptions(specs.Spec):
    """See `read_log`. Once checked, times are in seconds, and what may repeat is a tuple."""

    name = "log"

    layout: Literal["paths", "events", "clickstream"] | None = None
    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    path: str | None = None
    count: Any = ()
    session: Any = ()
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
    where: Any = ()
    since: Any = None
    until: Any = None
    ignore: Any = ()
    strip_query: bool = False
    value: str | None = None

    def check(self) -> None:
        self.require("max_length", self.max_length is None or self.max_length > 0, "at least 1")
        self.require("min_visits", (self.min_visits or 0) >= 0, "at least 0")
        self.require("separator", self.separator != "", "one character or more")
        if isinstance(self.last_view, float):
            self.require("last_view", self.last_view >= 0, "mean, or seconds from 0 up")
        if self.last_view is not None and self.reward != "seconds":
            raise FastwalkError("--last-view says what a view earns under --reward seconds only.")
        if self.value is not None and self.reward == "seconds":
            raise FastwalkError(
                "--value and --reward seconds both say what a view earns. Give one."
            )
        for key, value in {
            "separator": _SEPARATORS.get(self.separator or "", self.separator),
            "gap": None if self.gap is None else seconds(self.gap, "--gap"),
            "where": _conditions(self.where),
            "since": None if self.since is None else _moment(self.since, "since"),
            "until": None if self.until is None else _moment(self.until, "until"),
            **{key: names(getattr(self, key)) for key in ("count", "session", "exit", "ignore")},
        }.items():
            object.__setattr__(self, key, value)
        if None not in (self.since, self.until) and self.since > self.until:
            raise FastwalkError("--since is later than --until, which leaves no visits.")

    @property
    def has_dates(self) -> bool:
        return self.since is not None or self.until is not None

    def refuse_unused(self, layout: str, name: str) -> None:
        usual = LogOptions().parameters
        given = [key for key in _UNUSED[layout].split() if getattr(self, key) != usual[key]]
        flags = " and --".join(given).replace("_", "-").replace("reward", "reward seconds")
        if given:
            raise FastwalkError(
                f"{name} has the layout {layout}, to which --{flags} can't apply. "
                "Leave that out, or give another --layout."
            )


def names(given: object) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(str(name).strip() for name in several))


def _conditions(where: object) -> tuple[tuple[str, str], ...]:
    if isinstance(where, Mapping):
        return tuple((str(name), value) for name in where for value in names(where[name]))
    parts = [condition.partition("=") for condition in names(where)]
    for name, equals, _ in parts:
        if not (name and equals) or name[-1] in "!<>":
            raise FastwalkError(f"--where takes COLUMN=VALUE, such as device=mobile, not {name!r}.")
    return tuple((name.strip(), value.strip()) for name, _, value in parts)


def _moment(given: object, key: str) -> float:
    """Seconds since 1970. A date with no time of day lasts `until` its end."""
    try:
        moment = datetime.fromisoformat(text := str(given).strip())
    except ValueError:
        raise FastwalkError(
            f"--{key} must be a date such as 2024-03-31 or 2024-03-31T18:00, not {given!r}."
        ) from None
    whole_day = key == "until" and len(text) <= len("2024-03-31")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + whole_day * (86_400 - 1e-6)


def seconds(duration: object, option: str) -> float:
    import pandas as pd

    # pandas takes a bare number as nanoseconds, and knows min and hr but not mins and hrs.
    text = re.sub(r"(?<=sec|min|.hr)s\b", "", str(duration).lower().strip())
    text = re.sub(r"(?<![a-z])[dw](?![a-z])", lambda unit: unit[0].upper(), text)
    try:
        typed = re.fullmatch(r"(?i)((\d+\.?\d*|\.\d+)\s*[a-z]+\s*)+", text)
        span = duration if isinstance(duration, timedelta) else pd.Timedelta(text if typed else 0)
    except (ValueError, OverflowError):
        span = timedelta(0)
    if not span.total_seconds() > 0:
        raise FastwalkError(
            f"{option} must be a time with its unit, such as 90s, 30m or 7d, not {duration}."
        )
    return span.total_seconds()
