"""Event logs: a row for each page view, with its session and time, in any order."""

import math
import re

import numpy as np
import pandas as pd
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError
from fastwalk.logs import columns, filters
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.times import Times, calendar, read_times
from fastwalk.logs.views import Views, read_values
from fastwalk.tables import Column, Table

_IDLE = 1800  # seconds after which web analytics usually ends a visit
_IN_FILE_ORDER: Readings = {"If each session's rows are in order": {"time": "none"}}


def read(table: Table, options: LogOptions, report: LogReport) -> Views:
    """The views in a table of events."""
    keys = columns.session(table, options)
    what = list(map(table.named, options.page)) or [columns.page(table, keys)]
    clocks = columns.times(table, keys, what, options.time)
    roles = {"session": keys, "page": what, "time": clocks[:1]}
    taken = [column for role in roles.values() for column in role]
    if len(set(taken)) < len(taken):
        raise FastwalkError("session, page and time must be different columns.")
    if not clocks and (options.needs_seconds or options.time_unit or options.repeats == "drop"):
        raise FastwalkError(str(columns.undecided("time", table.others(*taken))))
    free = filters.left_over(table, taken, options)
    filters.check_columns(free, keys, what[0], options)

    # A page's cells are joined with nothing between, and are null where the last is empty.
    cells = pl.concat_str(*(x.text().fill_null("") for x in what[:-1]), what[-1].text())
    events = Events(pl.select(cells).to_series(), options, report)
    del cells
    named = [f"{role} {' + '.join(map(str, each))}" for role, each in roles.items() if each]
    report.note(f"Read {several(len(events.codes), 'event')}: {', '.join(named)}.")
    if clocks:
        events.clock = read_times(clocks[0], options)
        events.check_filled(clocks[0], np.isnan(events.clock.ticks), "time", {})
    events.check_filled(what[-1], events.codes < 0, "page", {})
    events.sort(events.sessions(keys))
    step = events.break_ties(free)
    if not all(events.agree_with(other, clocks[0]) for other in clocks[1:]):
        raise columns.undecided("time", clocks)
    filters.check_unnamed_kinds(free, events)
    if options.repeats != "keep":
        # An index of rows counts copies too.
        steps = [step] if step and not step.is_named("(row)?index.*") else []
        events.drop_repeats(table, filters.filtered(table, options) + steps, bool(clocks))
    if not options.page:
        events.check_pages_recur(what[0], free)
    if not events.clock.units:
        report.note(f"Times are {events.clock.form}.")
    dwell = events.split_at_gaps(keys, clocks[0]) if clocks else None
    events.times = calendar(table, events.clock if clocks else None, options)
    if options.reward == "seconds":
        events.earned = dwell
    elif options.value:
        events.earned = read_values(table, events)[events.rows]
    return events


class Events(Views):
    """Views that are each a row of a table, and are put in order by their sessions and times."""

    def __init__(self, cells: pl.Series, options: LogOptions, report: LogReport) -> None:
        super().__init__(cells, options, report)
        self.clock = Times(np.zeros(len(cells)), 1, "missing, so events stay in file order")

    def changes(self, values: Floats, rows: Ints | None = None) -> Floats:
        """The change in a column from each event to its session's next, and NaN after the last."""
        changes = np.diff(values[self.rows if rows is None else rows], append=np.nan)
        changes[:-1][self.begins[1:]] = np.nan
        return changes

    def dwell(self, times: Times) -> Floats:
        """The seconds from each event to its session's next."""
        dwell = self.changes(times.ticks)
        dwell /= times.per_second
        return dwell

    def check_filled(self, column: Column, missing: Flags, role: str, readings: Readings) -> None:
        """Doubt the rows that lack a role's cell, since leaving them out changes the numbers."""
        if (missing := missing & ~self.ignored).any():
            cells = column.text().filter(missing)
            left_out = [f"{column.name}!={cell}" for cell in columns.tally(cells)]
            cause = f"this event has no {role}: {column} is {columns.tallied(cells)}."
            readings = readings | {"To leave them out": {"where": left_out}}
            raise column.table.error(int(missing.argmax()), cause, readings)

    def sessions(self, keys: list[Column]) -> Ints:
        """Each row's session, numbered as they first appear."""
        people = [] if self.options.session else columns.visitors(keys[0].table, keys)[:1]
        instead = columns.readings("session", *([person] for person in people))
        parts = {}
        for column in keys:
            parts[str(column.position)], missing = _ids(column)
            self.check_filled(column, missing, "session", instead)
            _refuse_rounded(column, instead)
        ids = pl.DataFrame(parts)
        if people and keys[0].is_named(columns.VISIT, columns.CASE):
            ids = self._parted(ids, keys[0], people[0])
        hashes = ids.to_series() if ids.width == 1 else ids.hash_rows()
        return np.asarray(pd.factorize(hashes.to_numpy())[0], np.int32)

    def _parted(self, ids: pl.DataFrame, session: Column, person: Column) -> pl.DataFrame:
        """Add the visitor to sessions' ids that strangers share, as seconds of a clock can be.

        A visitor who logs in may get a second id, so one change of id shows nothing. Signs of
        strangers that fall short of proof are a doubt.
        """
        visitor, missing = _ids(person)
        rows = pl.DataFrame({"id": ids.to_series(), "who": visitor, "time": self.clock.ticks})
        rows = rows.filter(~missing) if missing.any() else rows
        shared = rows.filter(pl.min("who").over("id") != pl.max("who").over("id"))
        if not (count := shared.n_unique("id")):
            return ids
        fact = f"several values of {person} share {several(count, 'value')} of {session}."
        if session.share(r"^1\d{9,}$") > 0.5 and person.is_named(columns.BROWSER):
            self.check_filled(person, missing, "visitor", {})
            self.report.note(f"Each visitor has a visit of their own, though {fact}")
            return ids.with_columns(visitor=visitor)
        shared = shared.sort("id", "time", maintain_order=True)
        change = (pl.col("who").diff() != 0) & (pl.col("id").diff() == 0)
        pauses = shared.select(pl.col("time").diff().filter(change))["time"] / self.clock.per_second
        strangers = shared.n_unique(["id", "who"]) > 2.2 * count or len(pauses) > 2 * count
        if session.share(r"^\d+$") > 0.5:  # a clock, or a count of each visitor's visits
            first = rows.filter(pl.col("id").is_in(pl.Series(["0", "1"]).hash().implode()))
            strangers |= first.n_unique("who") == rows.n_unique("who")
            strangers |= len(pauses) > 1.2 * count or 2 * (pauses > _IDLE).sum() > count
        if strangers:
            one = session.text().filter(ids.to_series() == shared["id"][0])[0]
            readings = columns.readings("session", [person, session], [session])
            raise Doubt(f"{fact} They may be different people. One is {one!r}.", readings)
        return ids

    def sort(self, session: Ints) -> None:
        """Put the events in order of session and time, and mark where each session begins.

        Events of the same time keep the file's order, which in a newest-first file runs backwards.
        """
        if self.ignored.all():
            raise self.report.no_visits()
        self.rows = _by_session(session, np.arange(len(session), dtype=np.uint32)[~self.ignored])
        self.begins = np.diff(session[self.rows], prepend=np.int32(-1)) != 0
        change = self.changes(self.clock.ticks)
        backward, forward, tied = change < 0, np.count_nonzero(change > 0), (change == 0).any()
        del change
        if backward.any():
            shuffled = np.count_nonzero(np.bincount(session[self.rows[backward]]))
            sessions = several(self.begins.sum(), "session")
            self.report.note(f"Sorted {shuffled:,} of {sessions} into time order.")
            if newest_first := bool(tied and 20 * forward < backward.sum()):
                self.report.note("The file lists the newest event first, so it is read backwards.")
            by_time = pl.arg_sort_by("time", descending=newest_first, maintain_order=True)
            rows = pl.DataFrame({"time": self.clock.ticks}).select(by_time).to_series().to_numpy()
            rows = rows[~self.ignored[rows]] if self.ignored.any() else rows
            self.rows = _by_session(session, rows[::-1] if newest_first else rows)
        self.page = self.codes[self.rows]

    def break_ties(self, free: list[Column]) -> Column | None:
        """Order events of the same time by a column that numbers the steps, and return it."""
        dwell = self.dwell(self.clock)
        tied, moment = _ties(dwell)
        if not len(tied) or self.options.time == "none":
            return None
        coarse = 2 * np.count_nonzero(dwell == 0) > np.count_nonzero(dwell >= 0)
        named = [column for column in free if column.is_named(columns.STEP)]
        unlikely = columns.STEP, columns.AMOUNT, columns.SESSION, columns.PAGE, ".*page.*|.+id"
        rivals, unnamed = [], [x for x in free if coarse and not x.is_named(*unlikely)]
        for column in (x for x in named + unnamed if x.share(r"^\d+(\.\d+)?$") == 1):
            numbers = column.text().cast(pl.Float64, strict=False).to_numpy()
            rows = self.rows.copy()
            rows[tied] = rows[tied][np.lexsort((numbers[rows[tied]], moment))]
            page, rise = self.codes[rows], self.changes(numbers, rows)
            # A count of steps seldom repeats, and rises with the time unless it restarts daily.
            counts = np.mean(rise[dwell == 0] > 0) > 0.5 or np.mean(rise[dwell >= 0] > 0) > 0.5
            counts &= coarse or not (rise[dwell > 0] <= 0).any()
            repeats = ((rise == 0) & (np.diff(page, append=-1) != 0)).any()
            if column in named and counts and not repeats:
                self.report.note(f"Events of the same time are in order of {column}.")
                self.rows, self.page = rows, page
                return column
            if (column in named or not repeats) and (page != self.page).any():
                rivals.append(column)
        # Where most events have no time of their own, the file's order had better be theirs.
        if coarse and not self.options.time and (rivals or self._is_shuffled(dwell)):
            sign = "the file isn't in order of time. Export finer times, or sort the rows"
            sign = f"{columns.examples(rivals)} gives another order" if rivals else sign
            readings = columns.undecided("time", rivals).readings | _IN_FILE_ORDER
            raise Doubt(f"no time orders most of a session's events, and {sign}.", readings)
        self.report.did("Left", (dwell == 0).sum(), "event", "in file order, for want of a time")
        return None

    def _is_shuffled(self, dwell: Floats) -> bool:
        """Whether the file's order goes against such times as there are."""
        onward = np.diff(self.rows.astype(np.int64), append=0)[dwell > 0] > 0
        if len(onward):
            return bool(onward.any() and not onward.all())
        change = np.diff(self.clock.ticks)
        return bool((change < 0).sum() > 1 and not (change > 0).any())

    def agree_with(self, rival: Column, chosen: Column) -> bool:
        """Whether another column of times would give the same visits as the chosen one does."""
        try:
            other = read_times(rival, self.options)
        except FastwalkError:
            return True
        # Beside a plain timestamp, a date that is days away is of something else.
        if self.clock.origin and other.origin and chosen.is_named(columns.TIME):
            apart = np.abs(other.seconds(self.rows) - self.clock.seconds(self.rows))
            if np.nanmedian(apart) > 86_400:
                return True
        ours, theirs, gap = self.dwell(self.clock), self.dwell(other), self.options.gap or math.inf
        if self.options.reward == "seconds" and not np.allclose(theirs, ours, equal_nan=True):
            return False
        return not (theirs < 0).any() and np.array_equal(theirs > gap, ours > gap)

    def drop_repeats(self, table: Table, telling: list[Column], timed: bool) -> None:
        """Drop the rows that an event's id proves to be copies, and doubt others that look it.

        Rows that differ in a `telling` column are no copies, unless the user says so.
        """
        options, fact = self.options, "time"
        tied, moment = _ties(self.dwell(self.clock))
        alike = [moment, self.page[tied]]
        told = [] if options.repeats else [column.text()[self.rows[tied]] for column in telling]
        copies, likely = np.zeros((2, len(self.rows)), bool)
        likely[tied] = _repeated(*alike, *told) & timed
        for column in table.matching(columns.EVENT_ID):
            ids = column.text()[self.rows]
            known = ids.is_not_null().to_numpy()
            same = tied[_repeated(*alike, ids[tied]) & known[tied]]
            # An id has a value for each event. A session's or a page's id has far fewer.
            few = ids.drop_nulls().n_unique() < max(0.6 * (known.sum() - len(same)), 2)
            has_role = column.name in (*options.session, *options.page)
            if has_role or (few and not column.is_named(columns.VIEW_ID)):
                continue
            copies[same] = True
            if not options.repeats and not column.is_named("(row|record|log)?id"):
                likely &= ~known  # A resent row keeps its event's id, though it gets a new number.
            resent = _repeated(np.cumsum(self.begins), self.page, ids) & known
            fact = str(column) if (resent & ~copies).any() else fact
            likely |= resent
        if not options.repeats and (doubtful := self.rows[likely & ~copies]).size:
            cause = f"this row has the session, page and {fact} of another ({doubtful.size:,} do)."
            readings: Readings = {
                "If they were recorded twice": {"repeats": "drop"},
                "If each is a view": {"repeats": "keep"},
            }
            raise table.error(int(doubtful.min()), cause, readings)
        self.report.did("Skipped", (copies | likely).sum(), "event", "recorded more than once")
        self.keep(~(copies | likely))

    def check_pages_recur(self, page: Column, free: list[Column]) -> None:
        """Doubt a column that has a page for each row, as one that numbers the views does."""
        seen, size = np.count_nonzero(np.bincount(self.page)), len(self.page)
        if seen < 0.98 * size or self.begins.all():
            return
        if size >= 10 or (size > 3 and all(re.search(r"\d\d|\?", x) for x in self.labels)):
            others = [x for x in free if columns.recurs(x) and not x.is_named(columns.INCIDENTAL)]
            others = [column for column in others if column.sample.n_unique() > 1][:2]
            readings = columns.readings("page", *([column] for column in [*others, page]))
            if any("?" in label for label in self.labels):
                readings = {"If a query is no part of a page": {"strip_query": True}} | readings
            cause = f"{columns.examples([page])} has a page for each row, so may number the views."
            raise Doubt(f"{cause} To join pages, see --group.", readings)

    def split_at_gaps(self, keys: list[Column], clock: Column) -> Floats:
        """Begin a visit at each pause of over `--gap`, or doubt long ones. Return the dwells."""
        options, units, dwell = self.options, self.clock.units, self.dwell(self.clock)
        if units and options.needs_seconds:
            readings: Readings = {f"If it is in {unit}": {"time_unit": unit} for unit in units}
            raise Doubt(f"nothing shows the unit of {columns.examples([clock])}.", readings)
        if self.clock.form == "times of day" and not options.time and (dwell > 12 * 3600).any():
            cause = f"{clock} has no dates, so a session that passes midnight is out of order."
            raise Doubt(cause, _IN_FILE_ORDER | columns.readings("time", [clock]))
        if options.gap:
            idle, how = dwell > options.gap, f"at gaps of over {options.gap:g} seconds"
            self.begins[1:] |= idle[:-1]
            dwell[idle] = np.nan
            self.report.did("Began", idle.sum(), "new visit", how)
            return dwell
        seconds = dwell * 86_400 if "days" in units else dwell
        count = np.count_nonzero(seconds > _IDLE)
        pauses = f"{several(count, 'pause')} of over 30 minutes"
        is_visit = any(x.is_named(columns.VISIT, columns.CASE, columns.VISIT_NUMBER) for x in keys)
        if count and not is_visit:
            who = keys[0].text()[int(self.rows[np.nanargmax(seconds)])]
            raise Doubt(
                f"{' + '.join(map(str, keys))} may name a visitor who comes back. It spans "
                f"{pauses}, the longest of {np.nanmax(seconds) / 3600:,.1f} hours, by {who!r}.",
                {
                    "If such a pause ends a visit": {"gap": "30m"},
                    "If an id is one visit, however long it lies idle": {"gap": "none"},
                },
            )
        if count and not units:
            self.report.note(f"Sessions hold {pauses}. To split them there, add --gap 30m.")
        return dwell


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
            f"{column}, which joins visitors. Export the log again, with that column as text.",
            readings,
        )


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


def _repeated(*parts: Ints | pl.Series) -> Flags:
    """The entries that have in every part what an earlier one has."""
    frame = pl.DataFrame({str(at): part for at, part in enumerate(parts)})
    return frame.select(~pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
