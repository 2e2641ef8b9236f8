"""The options that say how to read a log.

Each is declared once, as a field of `LogOptions`. The commands' flags, the keywords of `read_log`
and the keys of a sweep file all come from these fields.
"""

import copy
import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from fastwalk import specs
from fastwalk.errors import FastwalkError

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

_EVENTS = "page gap repeats"
_COLUMNS = f"{_EVENTS} path count time time_unit dates since until value"
# For each layout, the options that can't apply to it.
_UNUSED = {
    "events": "path",
    "paths": f"{_EVENTS} session",
    "wide": f"{_EVENTS} path",
    "paths with no header": f"{_COLUMNS} where session",
    "wide with no header": f"{_COLUMNS} where",
    "clickstream": f"{_COLUMNS} session max_length ignore strip_query group",
}


class Condition(NamedTuple):
    """One `--where`: keep, or leave out, the rows that have this value in this column."""

    column: str
    value: str
    keep: bool


def _option(text: str, metavar: str | None = None, default: object = None) -> Any:
    """A field with its help. One whose default is () may be repeated."""
    return dataclasses.field(default=default, metadata={"help": text, "metavar": metavar})


@dataclasses.dataclass(frozen=True)
class LogOptions(specs.Spec):
    """The user's options. Once checked, times are in seconds, and what may repeat is a tuple."""

    name = "log"

    layout: Literal["paths", "events", "wide", "clickstream"] | None = _option(
        "A visit a row, a view a row, a visit a row with a step a cell, or Wikipedia's counts."
    )
    separator: str | None = _option(
        "What stands between the pages of a path, or between columns.", "TEXT"
    )
    skip: int | None = _option("The lines of title at the top of the file.", "N")
    decimal: Literal["point", "comma"] | None = _option("The mark in numbers like 1,234.")
    path: str | None = _option("The column of paths.", "COLUMN")
    count: Any = _option("How often each path was taken, or none. Several add up.", "COLUMN", ())
    session: Any = _option("Whose row it is. Several make one key.", "COLUMN", ())
    time: str | None = _option("What puts events in order, or none for file order.", "COLUMN")
    time_unit: Literal["s", "ms", "us", "ns", "days"] | None = _option(
        "The unit of times that are numbers."
    )
    dates: Literal["day-first", "month-first"] | None = _option("How to read 01/02/2024.")
    page: Any = _option("The page viewed. Several are joined, as a host and a path.", "COLUMN", ())
    gap: Any = _option("Begin a new visit after this long idle, such as 30m, or none.", "TIME")
    repeats: Literal["keep", "drop"] | None = _option(
        "What to do with rows alike in session, page and time."
    )
    exit: Any = _option(
        "A label that ends a visit, and is no page. With none, every label is a page.", "LABEL", ()
    )
    reward: Literal["views", "seconds"] | None = _option(
        "What a visit's length is measured in: by default, views."
    )
    last_view: Literal["mean"] | float | None = _option(
        "The seconds that a visit's last view earns: by default, 0.", "SECONDS|mean"
    )
    max_length: int | None = _option("Drop visits of more than N views.", "N")
    min_visits: int | None = _option("Play the pages with N entries or more: by default, 30.", "N")
    where: Any = _option(
        "Keep only these rows: any value given for a column, in all the columns given. "
        "COLUMN!=VALUE leaves rows out.",
        "COLUMN=VALUE",
        (),
    )
    since: Any = _option("Keep the visits that began on this date or later.", "DATE")
    until: Any = _option("Keep the visits that began on this date or earlier.", "DATE")
    ignore: Any = _option("A label that is no page, whose views are left out.", "LABEL", ())
    strip_query: bool = _option("Read /a?id=7 as /a.", default=False)
    group: Any = _option("Pages that match, as in /product/*, are one page.", "PATTERN", ())
    value: str | None = _option("Earn this column, such as revenue, and not views.", "COLUMN")

    def check(self) -> None:
        self.require("max_length", self.max_length is None or self.max_length > 0, "at least 1")
        self.require("min_visits", (self.min_visits or 0) >= 0, "at least 0")
        self.require("skip", (self.skip or 0) >= 0, "at least 0")
        self.require("separator", self.separator != "", "one character or more")
        if isinstance(self.last_view, float):
            self.require("last_view", self.last_view >= 0, "mean, or seconds from 0 up")
        if self.last_view is not None and self.reward != "seconds":
            raise FastwalkError("--last-view says what a view earns under --reward seconds only.")
        if self.value is not None and self.reward == "seconds":
            raise FastwalkError("--value and --reward seconds both say what is earned. Give one.")
        lists = "count", "session", "page", "exit", "ignore", "group"
        for key, value in {
            "separator": _SEPARATORS.get(self.separator or "", self.separator),
            "gap": None if self.gap is None else _gap(self.gap),
            "where": _conditions(self.where),
            "since": None if self.since is None else _moment(self.since, "since"),
            "until": None if self.until is None else _moment(self.until, "until"),
            **{key: names(getattr(self, key)) for key in lists},
        }.items():
            object.__setattr__(self, key, value)
        if None not in (self.since, self.until) and self.since > self.until:
            raise FastwalkError("--since is later than --until, which leaves no visits.")

    @property
    def has_dates(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def needs_seconds(self) -> bool:
        """Whether the time between events matters, and not only their order."""
        return self.reward == "seconds" or self.gap not in (None, math.inf)

    def plus(self, added: Mapping[str, Any]) -> "LogOptions":
        """These options and the `added` ones, as if both had been typed."""
        checked, options = LogOptions(**added), copy.copy(self)
        for key in added:
            value = getattr(checked, key)
            if isinstance(value, tuple):
                value = tuple(dict.fromkeys(getattr(self, key) + value))
            object.__setattr__(options, key, value)
        return options

    def refuse_unused(self, layout: str, name: str) -> None:
        """Refuse options that would do nothing for a log of this layout."""
        idle = None, (), False, math.inf, "keep"  # These values ask for nothing.
        given = [key for key in _UNUSED[layout].split() if getattr(self, key) not in idle]
        if self.reward == "seconds" and layout != "events":
            given.append("reward seconds")
        if layout == "events" and self.count not in ((), ("none",)):
            given.append("count")
        if given:
            flags = " and --".join(given).replace("_", "-")
            raise FastwalkError(
                f"{name} has the layout {layout}, to which --{flags} can't apply. "
                "Leave that out, or give another --layout."
            )


def names(given: object) -> tuple[str, ...]:
    """One name or several, as a tuple without repeats."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(str(name).strip() for name in several))


def _conditions(where: object) -> tuple[Condition, ...]:
    if isinstance(where, Mapping):
        return tuple(Condition(str(key), x, True) for key in where for x in names(where[key]))
    conditions = []
    for text in names(where):
        if not (parts := re.fullmatch(r"(?s)([^=]*[^=!<>])(!?)=(.*)", text)):
            raise FastwalkError(
                f"--where takes COLUMN=VALUE or COLUMN!=VALUE, such as device=mobile, not {text!r}."
            )
        conditions.append(Condition(parts[1].strip(), parts[3].strip(), keep=not parts[2]))
    return tuple(conditions)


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


def _gap(given: object) -> float:
    return math.inf if str(given).strip().lower() == "none" else seconds(given, "--gap")


def seconds(duration: object, option: str) -> float:
    """The seconds in a duration such as `30m`, `2 hrs` or a `timedelta`."""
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
