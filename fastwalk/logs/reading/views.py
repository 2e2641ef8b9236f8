"""From page views in order to `Visits`: exits, long visits, and what each view earns."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.flows import sum_by
from fastwalk.logs.reading import checks
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.tables import number_nodes, warn_of_lookalikes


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


def assemble(views: Views, options: LogOptions, report: LogReport) -> Visits:
    if options.exit and len(views.page):
        views = _end_at_exits(views, options, report)
    if options.has_dates and views.time is not None:
        began = views.time[views.begins]
        within = np.clip(began, options.since, options.until) == began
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
    checks.check_labels(views.labels, views.page, views.begins, report)
    checks.check_sizes(np.diff(start), options, report)
    if options.value:
        checks.check_value(length, start, options.value, report)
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
        options.value,
        bool(options.value and weight.max() > 1),
    )


def _end_at_exits(views: Views, options: LogOptions, report: LogReport) -> Views:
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


def _drop(views: Views, visits: Flags, why: str, report: LogReport) -> Views:
    """Visits are dropped whole, since the rest of one would pass for an entry."""
    gone = visits[np.cumsum(views.begins) - 1]
    report.note(f"Dropped {several(views.count(gone & views.begins), 'visit')} {why}.")
    return views.keep(~gone)


def _seconds(dwell: Floats, last_view: str | float | None, report: LogReport) -> Floats:
    last = np.isnan(dwell)
    if last.all() or not dwell[~last].any():
        report.warn("No time passes between the views of any visit.")
    if last_view == "mean":
        earned = 0.0 if last.all() else float(dwell[~last].mean())
    else:
        earned = float(last_view or 0)
    report.note(
        f"A visit's last view has no dwell time. Those {several(last.sum(), 'view')} "
        f"({last.mean():.0%}) earn {earned:.4g} seconds each, which --last-view sets."
    )
    return np.where(last, earned, dwell)
