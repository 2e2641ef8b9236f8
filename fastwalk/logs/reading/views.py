"""From page views in order to `Visits`: exits, long visits, and what each view earns."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.flows import sum_by
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.report import Report, several
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.tables.labels import EXIT_NAMES, number_nodes, warn_of_lookalikes

_NO_PAGE = re.compile(
    r"null|NULL|\\N|nan|NaN|None|undefined|\(not set\)|/.*\.(css|js|ico|woff2?|gif|png|svg)(\?.*)?"
)
_ROBOT = 500  # views, which few people make in one visit


@dataclasses.dataclass(frozen=True, eq=False)
class Views:
    """A log's views, visit after visit. Each array has an entry per view."""

    labels: Sequence[str]
    page: Ints
    begins: Flags  # whether a visit begins here
    weight: Floats | None = None  # of the view's visit, if not 1
    earned: Floats | None = None  # if not 1; seconds are NaN where no event follows
    time: Floats | None = None  # in seconds

    def keep(self, kept: Flags) -> "Views":
        arrays = self.page, self.begins, self.weight, self.earned, self.time
        return Views(self.labels, *(None if x is None else x[kept] for x in arrays))  # type: ignore[arg-type]

    def count(self, among: Flags) -> float:
        return float(among.sum() if self.weight is None else self.weight[among].sum())


def exit_codes(labels: Sequence[str], options: LogOptions, name: str) -> list[int]:
    for label in options.exit:
        if label not in labels:
            raise FastwalkError(f"{name}, --exit: {unknown('page', label, labels)}")
    return [labels.index(label) for label in options.exit]


def assemble(views: Views, options: LogOptions, report: Report) -> Visits:
    if options.exit and len(views.page):
        views = _end_at_exits(views, options, report)
    if options.has_dates and views.time is not None:
        began = views.time[views.begins]
        within = (began >= (options.since or -np.inf)) & (began <= (options.until or np.inf))
        undated = ", or have none" if np.isnan(began).any() else ""
        views = _drop(views, ~within, f"that began outside the dates given{undated}", report)
    if most := options.max_length:
        long = np.diff(np.flatnonzero(views.begins), append=len(views.page)) > most
        views = _drop(views, long, f"of more than {several(most, 'view')}", report)
    if not len(views.page):
        raise FastwalkError(" ".join([f"{report.name} has no visits.", *report.lines]))
    labels, number = number_nodes(views.page, views.labels)
    start = np.append(np.flatnonzero(views.begins), len(views.page))
    weight = np.ones(len(start) - 1) if views.weight is None else views.weight[start[:-1]]
    length = np.ones(len(views.page)) if views.earned is None else views.earned
    if options.reward == "seconds":
        length = _seconds(length, options.last_view, report)
    total = weight @ np.diff(start)
    report.note(
        f"Kept {several(weight.sum(), 'visit')}, with {several(total, 'view')} of "
        f"{several(len(labels), 'page')}: {total / weight.sum():,.2f} views a visit."
    )
    warn_of_lookalikes(labels, report.name)
    _check_labels(views, report)
    _check_sizes(np.diff(start), options, report)
    if options.value:
        _check_value(length, start, options.value, report)
    return Visits(
        labels,
        start,
        number[views.page],
        length,
        weight,
        Path(report.name).name,
        tuple(report.lines),
        ENOUGH if options.min_visits is None else options.min_visits,
        None if views.time is None else views.time[start[:-1]],
        options.value or options.reward,
    )


def _check_sizes(sizes: Ints, options: LogOptions, report: Report) -> None:
    longest = sizes.max()
    if longest == 1 and len(sizes) >= 10:
        report.doubt("Every visit has one view. If that is wrong, see --session and --separator.")
    elif len(sizes) >= ENOUGH and longest > max(_ROBOT / 10, sizes.sum() / 4):
        report.doubt(
            f"One visit has {longest:,} of the {sizes.sum():,} views. If it is a robot's, or its "
            "id stands for every unknown visitor, leave it out with --max-length N."
        )
    elif longest > _ROBOT and not options.max_length:
        report.note(
            f"The longest visit has {longest:,} views. To leave out robots, add --max-length N."
        )


def _check_value(value: Floats, start: Ints, name: str, report: Report) -> None:
    """An export may repeat a visit's total on each of its rows."""
    least, most = (extreme.reduceat(value, start[:-1]) for extreme in (np.minimum, np.maximum))
    if (least == most).all() and least[np.diff(start) > 1].any() and np.ptp(value):
        report.doubt(
            f"{name!r} is the same on every row of a visit, and is earned at each. "
            "If it is the visit's total, keep it on one row only."
        )


def _check_labels(views: Views, report: Report) -> None:
    """A marker such as END, a missing value or a page's style sheet would each add a view."""
    last = np.append(views.begins[1:], True)
    ends, goes_on = (
        np.bincount(views.page[at], minlength=len(views.labels)) for at in (last, ~last)
    )
    closing = (ends > 0) & ((goes_on == 0) | (ends == ends.sum()))
    closers = [views.labels[code] for code in np.flatnonzero(closing).tolist()]
    for label in (markers := list(filter(EXIT_NAMES.fullmatch, closers))):
        report.doubt(
            f"{label!r} counts as a page. If it marks the end of a visit, add --exit={label!r}; "
            "if it is no page, see --ignore."
        )
    seen = (views.labels[code] for code in np.flatnonzero(ends + goes_on).tolist())
    if odd := [label for label in filter(_NO_PAGE.fullmatch, seen) if label not in markers]:
        report.doubt(
            f"Counted as pages: {', '.join(map(repr, odd[:3]))}{' and more' * (len(odd) > 3)}. "
            "To leave out missing values, pictures or scripts, see --ignore and --where."
        )


def _end_at_exits(views: Views, options: LogOptions, report: Report) -> Views:
    exits = np.isin(views.page, exit_codes(views.labels, options, report.name))
    resumed = np.append(False, exits[:-1]) & ~views.begins & ~exits
    report.note(f"Took {several(views.count(exits), 'view')} as the exit.")
    if empty := views.count(exits & views.begins):
        report.note(f"Dropped {several(empty, 'exit')} with no page before.")
    if resumed.any():
        report.note(f"Began {several(views.count(resumed), 'new visit')} after an exit.")
    earned = views.earned
    if options.value and earned is not None:  # the view before an exit earns the exit's value
        owner = np.maximum.accumulate(np.arange(len(exits)) * (~exits | views.begins))
        earned = sum_by(owner, earned, len(exits))
    return dataclasses.replace(views, begins=views.begins | resumed, earned=earned).keep(~exits)


def _drop(views: Views, visits: Flags, why: str, report: Report) -> Views:
    """Visits are dropped whole, since the rest of one would pass for an entry."""
    gone = visits[np.cumsum(views.begins) - 1]
    report.note(f"Dropped {several(views.count(gone & views.begins), 'visit')} {why}.")
    return views.keep(~gone)


def _seconds(dwell: Floats, last_view: str | float | None, report: Report) -> Floats:
    last = np.isnan(dwell)
    if last.all() or not dwell[~last].any():
        report.doubt("No time passes between the views of any visit.")
    if last_view == "mean":
        earned = 0.0 if last.all() else float(dwell[~last].mean())
    else:
        earned = float(last_view or 0)
    report.note(
        f"A visit's last view has no dwell time. Those {several(last.sum(), 'view')} "
        f"({last.mean():.0%}) earn {earned:.4g} seconds each, which --last-view sets."
    )
    return np.where(last, earned, dwell)
