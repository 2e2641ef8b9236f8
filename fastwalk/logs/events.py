"""Event logs: a row for each page view, with its session and time, in any order."""

import dataclasses
import math
import re

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.cells import encode
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError
from fastwalk.logs import columns, filters, views
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.times import Times, calendar, read_times
from fastwalk.tables import Column, Table

_IDLE = 1800  # seconds after which web analytics usually ends a visit
_STEP = (
    "order|position|(step|seq|sequence)(no|nr|num|number)?|.*(index|step)|(hit|event)(number|no)"
)
_KIND = ".*(type|kind|event)|(event|hit|action)?(category|class|group|code)|interaction"
# What may change at a reload, and makes no difference.
_NO_KIND = f"{columns.OTHER}|{columns.SESSION}|{columns.TRAIT}|.*user.*"
_BROWSER = ".*(pseudo|device|cookie|anonymous|domainuser|client)id"  # ids that a login leaves alone


@dataclasses.dataclass(frozen=True, eq=False)
class Events:
    """A table's rows in order of session and time. Each array has an entry per event."""

    rows: Ints
    page: Ints
    begins: Flags  # whether a session begins here

    def __getitem__(self, kept: Ints | Flags) -> "Events":
        """Some of the events, among them the first of each session."""
        return Events(self.rows[kept], self.page[kept], self.begins[kept])

    def steps(self, values: Floats) -> Floats:
        """The change in a column from each event to its session's next, and NaN after the last."""
        steps = np.diff(values[self.rows], append=np.nan)
        steps[:-1][self.begins[1:]] = np.nan
        return steps

    def dwell(self, times: Times) -> Floats:
        """The seconds from each event to its session's next."""
        dwell = self.steps(times.ticks)
        dwell /= times.per_second
        return dwell


def read(table: Table, options: LogOptions, report: LogReport) -> views.Views:
    """The views in a table of events."""
    keys = columns.session(table, options)
    what = list(dict.fromkeys(map(table.named, options.page))) or [columns.page(table, keys)]
    clocks = columns.times(table, keys, what, options)
    roles = {"session": keys, "page": what, "time": clocks[:1]}
    taken = [column for role in roles.values() for column in role]
    if len(set(taken)) < len(taken):
        raise FastwalkError("session, page and time must be different columns.")
    if not clocks and (options.needs_seconds or options.time_unit or options.repeats == "drop"):
        raise Doubt(str(columns.undecided("time", table.others(*taken))))
    chosen = filters.filtered(table, options)
    free = table.others(*taken, *chosen, *columns.given(table, [options.value]))
    if not options.page:
        filters.check_hosts(free, what[0])
    filters.check_flags(free)
    for column in free:
        if columns.is_kind(column) and column.text().n_unique() > 1:
            raise filters.kinds_of_event(column)
    if not (options.value or options.count or options.reward == "seconds"):
        filters.check_counts(free, keys)

    named = [f"{role} {' + '.join(map(str, each))}" for role, each in roles.items() if each]
    page, labels, ignored = views.pages(_joined(what), options, report)
    report.note(f"Read {several(len(page), 'event')}: {', '.join(named)}.")
    times = Times(np.zeros(len(page)), 1, "missing, so events stay in file order")
    if clocks:
        times = read_times(clocks[0], options)
        _check_filled(clocks[0], np.isnan(times.ticks) & ~ignored, "time", {})
    _check_filled(what[-1], (page < 0) & ~ignored, "page", {})
    session = _sessions(keys, times, ignored, options, report)
    value, dated = views.values(table, options), calendar(table, times if clocks else None, options)
    views.note_lost(value, ~ignored, options)
    if ignored.all():
        raise report.no_visits()

    rows, begins = _sort(session, times.ticks, ignored, report)
    events = Events(rows, page[rows], begins)
    del session, page, ignored
    events, step = _break_ties(events, times, free, options, report)
    if not all(_agrees(events, times, clocks[0], other, options) for other in clocks[1:]):
        raise columns.undecided("time", clocks)
    _check_unnamed_kinds(events, free)
    if options.repeats != "keep":
        # An index of rows counts copies too.
        telling = chosen + ([step] if step and not step.is_named("(row)?index.*") else [])
        events = _without_repeats(table, events, times, bool(clocks), telling, options, report)
    if not options.page:
        _check_pages_recur(events, labels, what[0], free)
    dwell = events.dwell(times)
    if clocks:
        _check_pauses(events, dwell, times, keys, clocks[0], options, report)
        if not step and (ties := np.count_nonzero(dwell == 0)):
            report.note(
                f"Left {several(ties, 'event')} in file order, at the time of the one before."
            )
    if not times.units:
        report.note(f"Times are {times.form}.")
    if options.gap not in (None, math.inf):
        idle = dwell > options.gap
        events.begins[1:] |= idle[:-1]
        dwell[idle] = np.nan
        report.note(
            f"Began {several(idle.sum(), 'new visit')} at gaps of over {options.gap:g} seconds."
        )
    length = None if value is None else value[events.rows]
    length = dwell if options.reward == "seconds" else length
    began = dated and dated.seconds(events.rows)
    return views.Views(labels, events.page, events.begins, None, length, began)


def _joined(parts: list[Column]) -> pl.Series:
    """The cells of these columns with nothing between them, and null where the last is empty."""
    cells = parts[-1].text()
    for column in reversed(parts[:-1]):
        cells = column.text().fill_null("") + cells
    return cells


def _check_filled(column: Column, missing: Flags, role: str, readings: Readings) -> None:
    """Doubt the rows that lack a role's cell, since leaving them out changes the numbers."""
    if missing.any():
        cells = column.text().filter(missing)
        left_out = [f"{column.name}!={cell}" for cell in columns.tally(cells)]
        raise column.table.error(
            int(missing.argmax()),
            f"this event has no {role}: {column} is {columns.tallied(cells)}.",
            readings | {"To leave them out": {"where": left_out}},
        )


def _sessions(
    keys: list[Column], times: Times, ignored: Flags, options: LogOptions, report: LogReport
) -> Ints:
    """Each row's session, numbered as they first appear."""
    import pandas as pd

    table = keys[0].table
    people = [] if options.session else table.matching(columns.VISITOR)
    people = [column for column in people if column not in keys and columns.known_ids(column)]
    people.sort(key=lambda column: (-columns.known_ids(column), not column.is_named(_BROWSER)))
    instead: Readings = {f"To go by {x} instead": {"session": [x.name]} for x in people[:1]}
    parts = []
    for column in keys:
        hashes, missing = _ids(column)
        _check_filled(column, missing & ~ignored, "session", instead)
        _refuse_rounded(column, instead)
        parts.append(hashes.alias(str(column.position)))
    if not options.session and not keys[0].is_named(columns.VISIT, columns.CASE):
        _check_visit_numbers(keys[0])
    elif people and _is_shared(keys[0], parts[0], people[0], times, report):
        parts.append(_ids(people[0])[0].alias("visitor"))
    hashes = parts[0] if len(parts) == 1 else pl.DataFrame(parts).hash_rows()
    session: Ints = pd.factorize(hashes.to_numpy())[0].astype(np.int32)
    return session


def _ids(column: Column) -> tuple[pl.Series, Flags]:
    """A hash of each id, which is several times quicker to compare, and where there is none."""
    # 0 is an id only where ids are counted up from it.
    counted = column.share(r"^[1-9]\d{0,6}(\.0)?$") or column.share(r"^0(\.0)?$") == 1
    none = pl.Series([*columns.NO_ID, *([] if counted else ["0", "0.0"]), None]).hash()
    hashes = column.text().hash()
    return hashes, hashes.is_in(none.implode()).to_numpy()


def _refuse_rounded(column: Column, readings: Readings) -> None:
    """Refuse long ids that were once held as floating-point numbers, and so have merged."""
    cells = column.sample if column.share(r"^\D") > 0.9 else column.text()
    rounded = cells.filter(cells.str.contains(r"^\d([.,]\d+)?[eE]\+\d+$"))
    # A spreadsheet keeps 15 digits. Any one id may end in zeros by chance, but not every long one.
    long = cells.filter(cells.str.contains(r"^\d{16,}(\.0)?$"))
    padded = long.str.contains(r"^[1-9]\d{14}0+(\.0)?$").all() and not column.share("^1[5-9]")
    if len(rounded) or (padded and long.n_unique() > 2):
        raise Doubt(
            f"a spreadsheet has rounded session ids such as {rounded.first() or long[0]!s}, in "
            f"{column}, which joins different visitors. Export the log again, with that column as "
            "text.",
            readings,
        )


def _check_visit_numbers(visitor: Column) -> None:
    """Doubt a visitor's id as the session, where the log numbers their visits."""
    for number in visitor.table.matching(columns.VISIT_NUMBER):
        if columns.varies(number, [visitor]):
            raise Doubt(
                f"{number} changes within one {visitor}: {columns.tallied(number.text())}.",
                {
                    "If it numbers their visits": {"session": [visitor.name, number.name]},
                    "If it doesn't": {"session": [visitor.name]},
                },
            )


def _is_shared(
    column: Column, session: pl.Series, person: Column, times: Times, report: LogReport
) -> bool:
    """Whether visitors share a session's id, as they do when it is the second at which it began.

    A visitor who logs in may get a second id, so one change of id shows nothing. Signs of
    strangers that fall short of proof are a doubt.
    """
    visitor, missing = _ids(person)
    rows = pl.DataFrame({"session": session, "visitor": visitor, "time": times.ticks})
    rows = rows.filter(~missing) if missing.any() else rows
    shared = rows.filter(pl.min("visitor").over("session") != pl.max("visitor").over("session"))
    if shared.is_empty():
        return False
    sessions = shared.n_unique("session")
    fact = f"several values of {person} share {several(sessions, 'value')} of {column}."
    if column.share(r"^1\d{9,}$") > 0.5 and person.is_named(_BROWSER):
        _check_filled(person, missing, "visitor", {})
        report.note(f"Each visitor has a visit of their own, though {fact}")
        return True
    shared = shared.sort("session", "time", maintain_order=True)
    change = (pl.col("visitor").diff() != 0) & (pl.col("session") == pl.col("session").shift())
    pauses = shared.select(pl.col("time").diff().filter(change))["time"] / times.per_second
    strangers = shared.n_unique(["session", "visitor"]) > 2.2 * sessions
    strangers |= len(pauses) > 2 * sessions
    if column.share(r"^\d+$") > 0.5:  # a clock, or a count of each visitor's visits
        first = rows.filter(pl.col("session").is_in(pl.Series(["0", "1"]).hash().implode()))
        strangers |= first.n_unique("visitor") == rows.n_unique("visitor")
        strangers |= len(pauses) > 1.2 * sessions or 2 * (pauses > _IDLE).sum() > sessions
    if strangers:
        raise Doubt(
            f"{fact} One is {column.text().filter(session == shared['session'][0])[0]!r}.",
            {
                "If they are different people": {"session": [person.name, column.name]},
                "If a session is one person's": {"session": [column.name]},
            },
        )
    return False


def _sort(session: Ints, ticks: Floats, ignored: Flags, report: LogReport) -> tuple[Ints, Flags]:
    """The rows in order of session and time, and where each session begins among them.

    Events of the same time keep the file's order, which in a newest-first file runs backwards.
    """
    order = _by_session(session, np.arange(len(session), dtype=np.uint32)[~ignored])
    grouped = session[order]
    begins = np.append(True, grouped[1:] != grouped[:-1])
    times, within = ticks[order], ~begins[1:]
    backward, tied = (times[1:] < times[:-1]) & within, ((times[1:] == times[:-1]) & within).any()
    forward = np.count_nonzero((times[1:] > times[:-1]) & within)
    del times
    if backward.any():
        shuffled = np.count_nonzero(np.bincount(grouped[1:][backward]))
        report.note(f"Sorted {shuffled:,} of {several(begins.sum(), 'session')} into time order.")
        if newest_first := tied and 20 * forward < backward.sum():
            report.note("The file lists the newest event first, so its order is read backwards.")
        by_time = pl.arg_sort_by("time", descending=bool(newest_first), maintain_order=True)
        rows = pl.DataFrame({"time": ticks}).select(by_time).to_series().to_numpy()
        rows = rows[~ignored[rows]] if ignored.any() else rows
        order = _by_session(session, rows[::-1] if newest_first else rows)
    return order, begins


def _by_session(session: Ints, rows: Ints) -> Ints:
    """`rows`, sorted stably by session. Packed into one word, they take NumPy's vector sort."""
    packed = session[rows].astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(rows), dtype=np.uint32)
    packed.sort()
    packed &= 2**32 - 1
    return rows[packed]


def _ties(dwell: Floats) -> tuple[Ints, Ints]:
    """The events that share their session and time with another, and a number for each such run."""
    tied = np.flatnonzero((dwell == 0) | np.append(False, dwell[:-1] == 0))
    return tied, np.cumsum(np.append(True, dwell[tied[:-1]] != 0))[: len(tied)]


def _break_ties(
    events: Events, times: Times, free: list[Column], options: LogOptions, report: LogReport
) -> tuple[Events, Column | None]:
    """Order events of the same time by a column that numbers the steps, and return that too."""
    dwell = events.dwell(times)
    tied, moment = _ties(dwell)
    if not len(tied) or options.time == "none":
        return events, None
    coarse = 2 * np.count_nonzero(dwell == 0) > np.count_nonzero(dwell >= 0)
    rivals = []
    for column in sorted(free, key=lambda column: not column.is_named(_STEP)):
        is_step = column.is_named(_STEP)
        unlikely = column.is_named(columns.AMOUNT, columns.SESSION, columns.PAGE, ".*page.*|.+id")
        if (not is_step and (unlikely or not coarse)) or column.share(r"^\d+(\.\d+)?$") < 1:
            continue
        numbers = column.text().cast(pl.Float64, strict=False).to_numpy()
        order = np.arange(len(dwell))
        order[tied] = tied[np.lexsort((numbers[events.rows[tied]], moment))]
        ordered = Events(events.rows[order], events.page[order], events.begins)
        rise = ordered.steps(numbers)
        # A true count of steps seldom repeats, and rises with the time unless it restarts daily.
        counts = np.mean(rise[dwell == 0] > 0) > 0.5 or np.mean(rise[dwell >= 0] > 0) > 0.5
        counts &= coarse or not (rise[dwell > 0] <= 0).any()
        repeats = ((rise == 0) & (np.diff(ordered.page, append=-1) != 0)).any()
        if is_step and counts and not repeats:
            report.note(f"Events of the same time are in order of {column}.")
            return ordered, column
        if coarse and (is_step or not repeats) and (ordered.page != events.page).any():
            rivals.append(column)
    if coarse and not options.time:
        _check_file_order(events, times, dwell, rivals)
    return events, None


def _check_file_order(events: Events, times: Times, dwell: Floats, rivals: list[Column]) -> None:
    """Where most events have no time of their own, doubt a file whose order may not be theirs."""
    onward = np.diff(events.rows.astype(np.int64), append=0)[dwell > 0] > 0
    shuffled = onward.any() and not onward.all()
    change = np.diff(times.ticks)
    newest_first = not len(onward) and (change < 0).sum() > 1 and not (change > 0).any()
    if rivals or shuffled or newest_first:
        sign = "the file isn't in order of time. Export finer times, or sort the rows"
        if rivals:
            sign = f"{columns.examples(rivals)} would put them in another order"
        as_listed: Readings = {"If each session's rows are in order": {"time": "none"}}
        readings = columns.undecided("time", rivals).readings | as_listed
        raise Doubt(f"no time orders most of a session's events, and {sign}.", readings)


def _agrees(
    events: Events, times: Times, clock: Column, rival: Column, options: LogOptions
) -> bool:
    """Whether another column of times would give the same visits as the `clock` does."""
    try:
        other = read_times(rival, options)
    except FastwalkError:
        return True
    # Beside a plain timestamp, a date that is days away is of something else.
    if times.origin and other.origin and clock.is_named(columns.TIME):
        apart = np.abs(other.seconds(events.rows) - times.seconds(events.rows))
        if np.nanmedian(apart) > 86_400:
            return True
    dwell, steps, gap = events.dwell(times), events.dwell(other), options.gap or math.inf
    if options.reward == "seconds" and not np.allclose(steps, dwell, equal_nan=True):
        return False
    return not (steps < 0).any() and np.array_equal(steps > gap, dwell > gap)


def _check_unnamed_kinds(events: Events, free: list[Column]) -> None:
    """Doubt a column of a few values that behaves as a kind of event does, whatever its name.

    Such a column belongs neither to the page nor to the session. Unless its name hints at a kind,
    its rarer values must also stand on rows that repeat the page before.
    """
    for column in (column for column in free if not column.is_named(_NO_KIND, columns.AMOUNT)):
        hinted = column.is_named(_KIND) and not column.is_named("page(type|kind)")
        if not 1 < column.sample.n_unique() <= min(12, len(column.sample) / 2):
            continue
        if not hinted and (
            column.is_named("page.*") or column.share(r"(?i)^(/|http|\d|true$|false$)")
        ):
            continue
        [kind], _ = encode([column.text().fill_null("")[events.rows]])
        changes = (np.diff(kind) != 0) & ~events.begins[1:]
        by_page = pl.DataFrame([events.page, kind]).n_unique() == len(np.unique(events.page))
        if by_page or not changes.any():
            continue
        rare = kind[1:] != np.bincount(kind[events.begins]).argmax()  # Visits begin with a view.
        again = (events.page[1:] == events.page[:-1]) & changes & rare
        if hinted or again.sum() >= max(0.8 * (rare & changes).sum(), 0.5 * rare.sum()):
            raise filters.kinds_of_event(column)


def _repeated(*parts: Ints | pl.Series) -> Flags:
    """The entries that have in every part what an earlier one has."""
    frame = pl.DataFrame({str(at): part for at, part in enumerate(parts)})
    return frame.select(~pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()


def _without_repeats(
    table: Table,
    events: Events,
    times: Times,
    timed: bool,
    telling: list[Column],
    options: LogOptions,
    report: LogReport,
) -> Events:
    """Drop the rows that an event's id proves to be copies, and doubt others that look it.

    Rows that differ in a `telling` column are no copies, unless the user says so.
    """
    tied, moment = _ties(events.dwell(times))
    alike = [moment, events.page[tied]]
    told = [] if options.repeats else [column.text()[events.rows[tied]] for column in telling]
    copies, likely = np.zeros((2, len(events.rows)), bool)
    likely[tied] = _repeated(*alike, *told) & timed
    fact = "the session, page and time"
    for column in table.matching(columns.EVENT_ID):
        ids = column.text()[events.rows]
        known = ids.is_not_null().to_numpy()
        same = tied[_repeated(*alike, ids[tied]) & known[tied]]
        # An id has a value for each event. A session's or a page's id has far fewer.
        least = max(0.6 * (known.sum() - len(same)), 2)
        if column.name in (*options.session, *options.page) or (
            ids.drop_nulls().n_unique() < least and not column.is_named(columns.VIEW_ID)
        ):
            continue
        copies[same] = True
        if not options.repeats and not column.is_named("(row|record|log)?id"):
            likely &= ~known  # A resent row keeps its event's id, though it gets a new number.
        resent = _repeated(np.cumsum(events.begins), events.page, ids) & known
        if (resent & ~copies).any():
            fact = f"the session, page and {column}"
        likely |= resent
    if not options.repeats and (doubtful := events.rows[likely & ~copies]).size:
        raise table.error(
            int(doubtful.min()),
            f"this row has {fact} of another ({several(len(doubtful), 'row')} in all).",
            {
                "If they were recorded twice": {"repeats": "drop"},
                "If each is a view": {"repeats": "keep"},
            },
        )
    copies |= likely
    report.skipped(copies.sum(), "event", "recorded more than once")
    return events[~copies] if copies.any() else events


def _check_pages_recur(events: Events, labels: list[str], page: Column, free: list[Column]) -> None:
    """Doubt a column that has a page for each row, as one that numbers the views does."""
    seen, size = np.count_nonzero(np.bincount(events.page)), len(events.page)
    if seen < 0.98 * size or events.begins.all():
        return
    if size >= 10 or (size > 3 and all(re.search(r"\d\d|\?", label) for label in labels)):
        readings: Readings = {}
        if any("?" in label for label in labels):
            readings["If a query is no part of a page"] = {"strip_query": True}
        recurring = [x for x in free if 1 < x.sample.n_unique() < x.sample.count()]
        for column in [column for column in recurring if not column.is_named(_NO_KIND)][:2]:
            readings[f"If the page is {column}"] = {"page": [column.name]}
        raise Doubt(
            f"{columns.examples([page])} has a page for each row, so it may number the views. "
            "To join pages, see --group.",
            readings | {"If each is a page": {"page": [page.name]}},
        )


def _check_pauses(
    events: Events,
    dwell: Floats,
    times: Times,
    keys: list[Column],
    clock: Column,
    options: LogOptions,
    report: LogReport,
) -> None:
    """Doubt the seconds between events where they matter, and a visitor's id that spans pauses."""
    if times.units and options.needs_seconds:
        raise Doubt(
            f"nothing shows the unit of {columns.examples([clock])}.",
            {f"If it is in {unit}": {"time_unit": unit} for unit in times.units},
        )
    if times.form == "times of day" and not options.time and (dwell > 12 * 3600).any():
        raise Doubt(
            f"{clock} has no dates, and a session that passes midnight would be out of order.",
            {
                "If each session's rows are in order": {"time": "none"},
                "If no session passes midnight": {"time": clock.name},
            },
        )
    seconds = dwell * 86_400 if "days" in times.units else dwell
    if options.gap or not (idle := np.count_nonzero(seconds > _IDLE)):
        return
    pauses = f"{several(idle, 'pause')} of over 30 minutes"
    if not any(key.is_named(columns.VISIT, columns.CASE, columns.VISIT_NUMBER) for key in keys):
        who = keys[0].text()[int(events.rows[np.nanargmax(seconds)])]
        raise Doubt(
            f"{' + '.join(map(str, keys))} may name a visitor who comes back. It spans {pauses}, "
            f"the longest of {np.nanmax(seconds) / 3600:,.1f} hours, by {who!r}.",
            {
                "If such a pause ends a visit": {"gap": "30m"},
                "If an id is one visit, however long it lies idle": {"gap": "none"},
            },
        )
    if not times.units:
        report.note(f"Sessions hold {pauses}. To begin a new visit at each, add --gap 30m.")
