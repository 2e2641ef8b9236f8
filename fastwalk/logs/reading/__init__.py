"""The way in to the log readers."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from fastwalk.errors import FastwalkError
from fastwalk.logs.flows import Flows
from fastwalk.logs.reading.layouts import read_any
from fastwalk.logs.visits import Visits


def read_log(
    log: Any,
    *,
    layout: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    path: str | None = None,
    count: str | Sequence[str] = (),
    session: str | Sequence[str] | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    dates: str | None = None,
    page: str | None = None,
    gap: str | timedelta | None = None,
    exit: str | Sequence[str] = (),
    reward: str = "views",
    last_view: float | str | None = None,
    max_length: int | None = None,
    min_visits: int | None = None,
    where: str | Sequence[str] | Mapping[str, Any] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    ignore: str | Sequence[str] = (),
    strip_query: bool = False,
    value: str | None = None,
) -> Visits:
    """The visits in a file, or in a pandas or Polars DataFrame. Their `report` says what was read.

    An option that the log makes obvious isn't needed.

    layout: "paths" (a visit a row) or "events" (a view a row).
    separator: what stands between pages in a path, or between the columns of events.
    decimal: "point" or "comma", where numbers could have either.
    path, count: the column of paths, and the columns that add up to how often each was taken.
    session, time, page: the columns of events. Several columns may make up the session.
    time_unit: "s", "ms", "us", "ns" or "days", for times that are numbers.
    dates: "day-first" or "month-first", where dates could be either.
    gap: an idle time, such as "30m", after which a session's next view begins a new visit.
    exit: labels that mark the end of a visit, and aren't pages.
    reward: what a view earns: "views" (1) or "seconds" (the time until the next).
    last_view: the seconds that a visit's last view earns (0), or "mean" for the others' mean.
    max_length: drop visits of more views than this.
    min_visits: the entries that make a page playable in a replay (30).
    where: the rows to keep, as "device=mobile", a list of such, or {"device": "mobile"}.
    since, until: keep the visits that began from and up to these dates, such as "2024-03-31".
    ignore: labels that aren't pages, whose views are left out.
    strip_query: take the query, from ? on, off each address.
    value: a column to earn in place of views, such as revenue.
    """
    options = {name: value for name, value in locals().items() if name != "log"}
    visits = read_any(log, options)
    if isinstance(visits, Flows):
        raise FastwalkError(
            f"{visits.name} is a clickstream: it counts clicks on links, and holds no visits to "
            "replay. Make a graph of it with `fastwalk fit`, and run that."
        )
    return visits
