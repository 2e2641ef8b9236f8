"""The options that say how to read a log, shared by `fit`, `rank` and `replay`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click

from fastwalk.cli.options import FILE, Count
from fastwalk.cli.output import print_text


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_OPTIONS: dict[str, dict[str, Any]] = {
    "layout": {
        "type": _choice("paths", "events", "clickstream"),
        "help": "A visit a row, a page view a row, or Wikipedia's counts of clicks.",
    },
    "separator": {
        "metavar": "TEXT",
        "help": "What stands between pages in a path, or between the columns of events.",
    },
    "decimal": {"type": _choice("point", "comma"), "help": "The mark in numbers like 1,234."},
    "path": {"metavar": "COLUMN", "help": "The column of paths."},
    "count": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "How often each path was taken, or none. Repeat it to add columns up.",
    },
    "session": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "The column that says whose event it is. Repeat it for a key of several.",
    },
    "time": {"metavar": "COLUMN", "help": "The column that puts events in order."},
    "time_unit": {
        "type": _choice("s", "ms", "us", "ns", "days"),
        "help": "The unit of times that are numbers.",
    },
    "dates": {"type": _choice("day-first", "month-first"), "help": "How to read 01/02/2024."},
    "page": {"metavar": "COLUMN", "help": "The column of pages viewed."},
    "gap": {"metavar": "TIME", "help": "Begin a new visit after this long idle, such as 30m."},
    "exit": {
        "metavar": "LABEL",
        "multiple": True,
        "help": "A label that marks the end of a visit, and isn't a page. Repeatable.",
    },
    "reward": {
        "type": _choice("views", "seconds"),
        "help": "What a visit's length is measured in.  [default: views]",
    },
    "last_view": {
        "metavar": "SECONDS|mean",
        "help": "What a visit's last view earns under --reward seconds.  [default: 0]",
    },
    "max_length": {"type": Count(), "metavar": "N", "help": "Drop visits of more than N views."},
    "where": {
        "metavar": "COLUMN=VALUE",
        "multiple": True,
        "help": "Keep only these rows. Repeated: any value of one column, and all columns.",
    },
    "since": {"metavar": "DATE", "help": "Keep the visits that began on this date or later."},
    "until": {"metavar": "DATE", "help": "Keep the visits that began on this date or earlier."},
    "ignore": {
        "metavar": "LABEL",
        "multiple": True,
        "help": "A label that is no page. Repeatable.",
    },
    "strip_query": {"is_flag": True, "help": "Read /a?id=7 as /a."},
    "value": {"metavar": "COLUMN", "help": "Earn this column, such as revenue, and not views."},
}

smooth_option = click.option(
    "--smooth",
    type=float,
    default=0,
    metavar="VIEWS",
    help="Give each page this many more views, which exit at the whole site's rate.",
)


def log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the argument `log`, and the options for reading it."""
    return click.argument("log", type=FILE)(reading_options(command))


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the log options as one keyword, `reading`."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        reading = {name: given.pop(name) for name in _OPTIONS}
        command(reading=reading, **given)

    for name, settings in reversed(_OPTIONS.items()):
        gathered = click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return gathered


def print_report(report: Iterable[str]) -> None:
    from fastwalk.logs.report import WarningLine

    for sentence in report:
        if not isinstance(sentence, WarningLine):
            print_text(sentence, err=True)
