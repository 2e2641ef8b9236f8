"""Rows of an event log that may be no view of their own: copies, and other kinds of event.

`rows` are the table's rows in order of session and time. Other arrays have an entry for each.
"""

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.logs.reading import columns
from fastwalk.logs.report import Report, several
from fastwalk.tables.table import Table


def copies(table: Table, rows: Ints, page: Ints, dwell: Floats, report: Report) -> Ints:
    """The places of the events that their id, session, page and time prove to be copies."""
    tied = np.flatnonzero((dwell == 0) | np.append(False, dwell[:-1] == 0))
    moment = np.cumsum(np.append(True, dwell[tied[:-1]] != 0))[: len(tied)]
    alike = pl.DataFrame({"moment": moment, "page": page[tied]})
    for column in table.matching(columns.EVENT_ID):
        ids, name = table.text(column)[rows], table.columns[column]
        again = alike.with_columns(id=ids[tied]).select(~pl.struct(pl.all()).is_first_distinct())
        found: Ints = tied[(again.to_series() & ids[tied].is_not_null()).to_numpy()]
        # An id has a value for each event. A code for the kind of event, or the page, has fewer.
        events, distinct = ids.count() - len(found), ids.drop_nulls().n_unique()
        if 0.6 * events < distinct < events and column not in table.matching("id"):
            report.doubt(f"Counted {several(events - distinct, 'row')} whose {name!r} repeats.")
        if distinct >= max(0.9 * events, 2):
            report.skipped(len(found), "event", f"that {name!r} shows to be duplicates")
            return found
    # Beside a session, a page and a time, any other column may tell the rows apart.
    for column in range(len(table.columns)) if len(table.columns) > 3 else ():
        if alike.is_duplicated().any():
            alike = alike.with_columns(table.values(column)[rows[tied]].alias(str(column)))
    if repeats := len(alike) - alike.n_unique():
        (report.doubt if repeats > 0.02 * len(rows) else report.note)(
            f"Counted {several(repeats, 'row')} identical to another. If they are duplicates, "
            "remove them, or export each event's id as a column event_id."
        )
    return tied[:0]


def check_kinds(
    table: Table, among: set[int], rows: Ints, page: Ints, begins: Flags, report: Report
) -> None:
    """Rows for a scroll, or for both the start and the end of a step, would pass for views."""
    named = among.intersection(columns.kinds(table))
    again = np.flatnonzero((page[1:] == page[:-1]) & ~begins[1:]) if among else rows[:0]
    likely = named | among.intersection(table.matching(".*(type|kind)") if len(again) else ())
    for column in sorted(among if 5 * len(again) > max(len(rows), 5) else likely):
        few = 1 < table.sample(column).n_unique() <= min(12, len(table.sample(column)) / 2)
        if column not in named and (not few or table.share(column, r"^(/|http|\d)")):
            continue
        cells = table.text(column)[rows]
        # Whatever its name, such a column is what changes when a page is seen twice running.
        telling = column in named or 5 * (cells[again] != cells[again + 1]).sum() >= 4 * len(again)
        if telling and len(kinds := cells.drop_nulls().unique(maintain_order=True)) > 1:
            name, view = table.columns[column], max(kinds[:99], key=lambda x: "view" in x.lower())
            report.doubt(
                f"Every row counts as a page view, whether {name!r} is {kinds[0]!r} or "
                f"{kinds[1]!r}. To keep one kind, add --where {f'{name}={view}'!r}."
            )


def check_counts(table: Table, among: set[int], report: Report) -> None:
    """A row that sums up several views would pass for one."""
    for column in sorted(among.intersection(table.matching("(page)?views|hits|count"))):
        if table.share(column, r"^([2-9]|[1-9]\d+)(\.0)?$"):
            name = table.columns[column]
            report.doubt(
                f"Every row counts as one page view, whatever {name!r} says. To earn that number "
                f"instead, add --value {name!r}."
            )
