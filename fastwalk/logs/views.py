"""From page views in order to `Visits`: exits, long visits, and what each view earns."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import Report, several
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.tables.labels import EXIT_NAMES, node_order, numbering, warn_of_lookalikes

_ROBOT = 500  # views, which few people make in one visit


@dataclasses.dataclass(frozen=True, eq=False)
class Views:
    """A log's views, visit after visit. Each array has an entry per view."""

    labels: Sequence[str]
    page: Ints
    begins: Flags  # whether a visit begins here
    weight: Floats | None = None  # of the view's visit, if not 1
    dwell: Floats | None = None  # seconds until the visit's next event, or NaN after its last

    def keep(self, kept: Flags) -> "Views":
        weight, dwell = (None if each is None else each[kept] for each in (self.weight, self.dwell))
        return Views(self.labels, self.page[kept], self.begins[kept], weight, dwell)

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
    if options.max_length and len(views.page):
        views = _drop_long(views, options.max_length, report)
    if not len(views.page):
        raise FastwalkError(" ".join([f"{report.name} has no visits.", *report.lines]))
    order = node_order(views.page, views.labels)
    start = np.append(np.flatnonzero(views.begins), len(views.page))
    weight = np.ones(len(start) - 1) if views.weight is None else views.weight[start[:-1]]
    length = np.ones(len(views.page))
    if views.dwell is not None:
        length = _seconds(views.dwell, options.last_view, report)
    total = weight @ np.diff(start)
    report.note(
        f"Kept {several(weight.sum(), 'visit')}, with {several(total, 'view')} of "
        f"{several(len(order), 'page')}: {total / weight.sum():,.2f} views a visit."
    )
    labels = [views.labels[code] for code in order.tolist()]
    warn_of_lookalikes(labels, report.name)
    _check_ends(views, report)
    if not options.max_length and (longest := np.diff(start).max()) > _ROBOT:
        report.note(
            f"The longest visit has {longest:,} views. To leave out robots, add --max-length N."
        )
    return Visits(
        labels,
        start,
        numbering(order, len(views.labels))[views.page],
        length,
        weight,
        Path(report.name).name,
        tuple(report.lines),
        ENOUGH if options.min_visits is None else options.min_visits,
    )


def _check_ends(views: Views, report: Report) -> None:
    """A marker such as END, read as a page, would add a view to each visit."""
    last = np.append(views.begins[1:], True)
    ends, goes_on = (
        np.bincount(views.page[at], minlength=len(views.labels)) for at in (last, ~last)
    )
    for code in np.flatnonzero((ends > 0) & (goes_on == 0)).tolist():
        if EXIT_NAMES.fullmatch(label := views.labels[code]):
            report.doubt(
                f"{label!r} counts as a page. If it marks the end of a visit, add --exit={label!r}."
            )


def _end_at_exits(views: Views, options: LogOptions, report: Report) -> Views:
    exits = np.isin(views.page, exit_codes(views.labels, options, report.name))
    resumed = np.append(False, exits[:-1]) & ~views.begins & ~exits
    report.note(f"Took {several(views.count(exits), 'view')} as the exit.")
    if empty := views.count(exits & views.begins):
        report.note(f"Dropped {several(empty, 'exit')} with no page before.")
    if resumed.any():
        report.note(f"Began {several(views.count(resumed), 'new visit')} after an exit.")
    return dataclasses.replace(views, begins=views.begins | resumed).keep(~exits)


def _drop_long(views: Views, most: int, report: Report) -> Views:
    sizes = np.diff(np.flatnonzero(views.begins), append=len(views.page))
    long = np.repeat(sizes > most, sizes)
    dropped = views.count(long & views.begins)
    report.note(f"Dropped {several(dropped, 'visit')} of more than {several(most, 'view')}.")
    return views.keep(~long)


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
