"""Signs that a log wasn't read as its user meant. They warn or refuse, and change nothing.

`rows` are the table's rows in order of session and time, and arrays beside it are in that order.
`free` are the columns that have no role.
"""

import re
from collections.abc import Sequence

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import columns
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.visits import ENOUGH
from fastwalk.tables import EXIT_NAMES, Table
from fastwalk.times import Times

_IDLE = 1800  # seconds after which web analytics usually ends a visit
_NO_PAGE = re.compile(
    r"null|NULL|\\N|nan|NaN|None|undefined|\(not set\)|/.*\.(css|js|ico|woff2?|gif|png|svg)(\?.*)?"
)
_ROBOT = 500  # views, which few people make in one visit


def check_kinds(
    table: Table, free: set[int], rows: Ints, page: Ints, begins: Flags, report: LogReport
) -> None:
    """Rows for a scroll, or for both the start and the end of a step, would pass for views."""
    named = free.intersection(columns.kinds(table))
    again = np.flatnonzero((page[1:] == page[:-1]) & ~begins[1:]) if free else rows[:0]
    likely = named | free.intersection(table.matching(".*(type|kind)") if len(again) else ())
    # Where over a fifth of the rows repeat the page before, any column may hold the kind.
    for column in sorted(free if 5 * len(again) > max(len(rows), 5) else likely):
        few = 1 < table.sample(column).n_unique() <= min(12, len(table.sample(column)) / 2)
        if column not in named and (not few or table.share(column, r"^(/|http|\d)")):
            continue
        cells = table.text(column)[rows]
        # Whatever its name, such a column is what changes when a page is seen twice running.
        telling = column in named or 5 * (cells[again] != cells[again + 1]).sum() >= 4 * len(again)
        if telling and len(kinds := cells.drop_nulls().unique(maintain_order=True)) > 1:
            name, view = table.columns[column], max(kinds[:99], key=lambda x: "view" in x.lower())
            report.warn(
                f"Every row counts as a page view, whether {name!r} is {kinds[0]!r} or "
                f"{kinds[1]!r}. To keep one kind, add --where {f'{name}={view}'!r}."
            )


def check_counts(table: Table, free: set[int], report: LogReport) -> None:
    """A row that sums up several views would pass for one."""
    for column in sorted(free.intersection(table.matching("(page)?views|hits|count"))):
        if table.share(column, r"^([2-9]|[1-9]\d+)(\.0)?$"):
            name = table.columns[column]
            report.warn(
                f"Every row counts as one page view, whatever {name!r} says. To earn that number "
                f"instead, add --value {name!r}."
            )


def check_times(
    times: Times, dwell: Floats, name: str, options: LogOptions, report: LogReport
) -> None:
    """Say how the times were read, and what in the seconds between events looks wrong."""
    steps, idle = np.count_nonzero(dwell >= 0), np.count_nonzero(dwell > _IDLE)
    if not times.units:
        report.note(f"Times are {times.form}.")
        if idle and not options.gap:
            report.note(
                f"Visits hold {several(idle, 'pause')} of over 30 minutes. "
                "To begin a new visit at each, add --gap 30m."
            )
    elif options.gap or options.reward == "seconds":
        if "days" in times.units or (steps >= ENOUGH and 2 * idle > steps):
            other = "days" if "days" in times.units else "ms"
            raise FastwalkError(
                f"{report.name}: nothing shows the unit of {name!r}, and seconds look unlikely. "
                f"Add --time-unit {other}, --time-unit s or another."
            )
        report.warn(f"Took {name!r} as seconds. If it isn't, set --time-unit.")
    if times.form == "times of day" and (dwell > 12 * 3600).any():
        report.warn("Times have no date, so a visit that passes midnight is out of order.")


def check_ties(
    table: Table, when: int, free: set[int], rows: Ints, dwell: Floats, report: LogReport
) -> None:
    """Events of the same time stay in file order, which a column that numbers them may belie."""
    if not (ties := np.count_nonzero(dwell == 0)):
        return
    finer = ""
    for column in free.intersection(table.matching(".*(step|seq|sequence|index|hitnumber)")):
        rise = np.diff(table.text(column).cast(float, strict=False).to_numpy()[rows], append=np.nan)
        if (rise[dwell == 0] < 0).any() and not (rise[dwell > 0] < 0).any():
            finer = f", as {table.columns[column]!r} seems to be"
    tied = f"Left {several(ties, 'event')} in file order, at the time of the one before."
    if finer or 2 * ties > np.count_nonzero(dwell >= 0):
        name = table.columns[when]
        report.warn(f"{tied} If a column is finer than {name!r}{finer}, give it as --time.")
    else:
        report.note(tied)


def check_sizes(sizes: Ints, options: LogOptions, report: LogReport) -> None:
    longest = sizes.max()
    if longest == 1 and len(sizes) >= 10:
        report.warn("Every visit has one view. If that is wrong, see --session and --separator.")
    elif len(sizes) >= ENOUGH and longest > max(_ROBOT / 10, sizes.sum() / 4):
        report.warn(
            f"One visit has {longest:,} of the {sizes.sum():,} views. If it is a robot's, or its "
            "id stands for every unknown visitor, leave it out with --max-length N."
        )
    elif longest > _ROBOT and not options.max_length:
        report.note(
            f"The longest visit has {longest:,} views. To leave out robots, add --max-length N."
        )


def check_value(value: Floats, start: Ints, name: str, report: LogReport) -> None:
    """An export may repeat a visit's total on each of its rows."""
    least, most = (extreme.reduceat(value, start[:-1]) for extreme in (np.minimum, np.maximum))
    if (least == most).all() and least[np.diff(start) > 1].any() and np.ptp(value):
        report.warn(
            f"{name!r} is the same on every row of a visit, and is earned at each. "
            "If it is the visit's total, keep it on one row only."
        )


def check_labels(labels: Sequence[str], page: Ints, begins: Flags, report: LogReport) -> None:
    """A marker such as END, a missing value or a page's style file would each add a view."""
    last = np.append(begins[1:], True)
    ends, goes_on = (np.bincount(page[at], minlength=len(labels)) for at in (last, ~last))
    # A marker is a label that only ever ends visits, or with which every visit ends.
    closing = (ends > 0) & ((goes_on == 0) | (ends == ends.sum()))
    closers = [labels[code] for code in np.flatnonzero(closing).tolist()]
    for label in (markers := list(filter(EXIT_NAMES.fullmatch, closers))):
        report.warn(
            f"{label!r} counts as a page. If it marks the end of a visit, add --exit={label!r}; "
            "if it is no page, see --ignore."
        )
    seen = (labels[code] for code in np.flatnonzero(ends + goes_on).tolist())
    if odd := [label for label in filter(_NO_PAGE.fullmatch, seen) if label not in markers]:
        report.warn(
            f"Counted as pages: {', '.join(map(repr, odd[:3]))}{' and more' * (len(odd) > 3)}. "
            "To leave out missing values, pictures or scripts, see --ignore and --where."
        )
