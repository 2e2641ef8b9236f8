"""Event logs: a row for each page view, with its session and time, in any order."""

import contextlib
import dataclasses
import math
import re

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.doubts import Doubt, Options
from fastwalk.errors import FastwalkError
from fastwalk.logs import columns, views
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import Table, encode
from fastwalk.times import Times

_IDLE = 1800  # seconds after which web analytics usually ends a visit
_OWN_STEP = "(?!(row)?index).*"  # An index of rows counts copies too.
_BROWSER = ".*(pseudo|device|cookie|anonymous|domainuser|client)id"  # ids that a login leaves alone


@dataclasses.dataclass(frozen=True, eq=False)
class Events:
    """A table's rows in order of session and time. Each array has an entry per event."""

    table: Table
    rows: Ints
    page: Ints
    begins: Flags  # whether a session begins here

    def __getitem__(self, kept: Ints | Flags) -> "Events":
        """Some of the events, among them the first of each session."""
        return Events(self.table, self.rows[kept], self.page[kept], self.begins[kept])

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

    def numbers(self, column: int) -> Floats:
        """A column of the table, with NaN for what isn't a number."""
        return self.table.text(column).cast(pl.Float64, strict=False).to_numpy()


def read(table: Table, options: LogOptions, report: LogReport) -> views.Views:
    """The views in a table of events."""
    keys = columns.session(table, options)
    what = columns.page(table, keys, options)
    clocks = columns.times(table, keys, what, options)
    roles = {"session": keys, "page": what, "time": clocks[:1]}
    taken = [column for role in roles.values() for column in role]
    if len(set(taken)) < len(taken):
        raise FastwalkError(f"{table.name}: session, page and time must be different columns.")
    if not clocks and (options.needs_seconds or options.time_unit or options.repeats == "drop"):
        raise Doubt(columns.undecided(table, "time", table.others(*taken)).cause)
    earned = [table.named(options.value)] if options.value else []
    free = table.others(*taken, *earned, *columns.filtered(table, options))
    columns.check_flags(table, free)
    columns.check_kinds(table, free)
    columns.check_counts(table, free, keys, options)

    named = [f"{role} {_names(table, at)}" for role, at in roles.items() if at]
    page, labels, ignored = views.pages(_joined(table, what), options, report)
    report.note(f"Read {several(len(page), 'event')}: {', '.join(named)}.")
    times = Times(np.zeros(len(page)), 1, "missing, so events stay in file order")
    if clocks:
        times = views.read_times(table, clocks[0], options)
        _check_filled(table, clocks[0], np.isnan(times.ticks) & ~ignored, "time")
    _check_filled(table, what[-1], (page < 0) & ~ignored, "page")
    session = _sessions(table, keys, times, ignored, options, report)
    value = views.values(table, options)
    dated = views.calendar(table, times if clocks else None, options, report)
    views.note_lost(value, ~ignored, options, report)
    if ignored.all():
        return views.Views(labels, page[:0], ignored[:0])

    rows, begins = _sort(session, times.ticks, ignored, report)
    events = Events(table, rows, page[rows], begins)
    del session, page, ignored
    events, step = _break_ties(events, times, free, options, report)
    _check_clocks(events, times, clocks, options)
    _check_unnamed_kinds(events, free)
    events = _without_repeats(events, times, bool(clocks), step, free, options, report)
    _check_pages_recur(events, labels, what[-1], options)
    dwell = events.dwell(times)
    if clocks:
        _check_pauses(events, dwell, times, keys, clocks[0], options, report)
        if ties := np.count_nonzero(dwell == 0) * (step is None):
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


def _names(table: Table, columns: list[int]) -> str:
    return " + ".join(repr(table.columns[column]) for column in columns)


def _joined(table: Table, parts: list[int]) -> pl.Series:
    """The cells of these columns with nothing between them, and null where the last is empty."""
    cells = table.text(parts[-1])
    for column in reversed(parts[:-1]):
        cells = table.text(column).fill_null("") + cells
    return cells


def _check_filled(
    table: Table, column: int, missing: Flags, role: str, readings: dict[str, Options] | None = None
) -> None:
    """Doubt the rows that lack a role's cell, since leaving them out changes the numbers."""
    if missing.any():
        name, cells = table.columns[column], table.text(column).filter(missing).fill_null("")
        left_out = [f"{name}!={cell}" for cell in cells.unique(maintain_order=True)]
        raise table.error(
            int(missing.argmax()),
            f"this event has no {role}: {name!r} is {columns.tallied(cells)}.",
            (readings or {}) | {"To leave them out": {"where": left_out}},
        )


def _sessions(
    table: Table,
    keys: list[int],
    times: Times,
    ignored: Flags,
    options: LogOptions,
    report: LogReport,
) -> Ints:
    """Each row's session, numbered as they first appear."""
    import pandas as pd

    people = [] if options.session else table.matching(columns.VISITOR)
    people = [at for at in people if at not in keys and columns.known_ids(table, at)]
    browsers = table.matching(_BROWSER)
    people.sort(key=lambda at: (-columns.known_ids(table, at), at not in browsers))
    parts = []
    for column in keys:
        hashes, missing = _ids(table, column)
        instead: dict[str, Options] = {
            f"To go by {name!r} instead": {"session": [name]}
            for name in (table.columns[at] for at in people[:1])
        }
        _check_filled(table, column, missing & ~ignored, "session", instead)
        _refuse_rounded(table, column, instead)
        parts.append(hashes.alias(str(column)))
    if not options.session and keys[0] not in table.matching(columns.VISIT, columns.CASE):
        _check_visit_numbers(table, keys[0])
    elif people and _is_shared(table, keys[0], parts[0], people[0], times, report):
        parts.append(_ids(table, people[0])[0].alias("visitor"))
    hashes = parts[0] if len(parts) == 1 else pl.DataFrame(parts).hash_rows()
    session: Ints = pd.factorize(hashes.to_numpy())[0].astype(np.int32)
    return session


def _ids(table: Table, column: int) -> tuple[pl.Series, Flags]:
    """A hash of each id, which is several times quicker to compare, and where there is none."""
    # 0 is an id only where ids are counted up from it.
    counted = table.share(column, r"^[1-9]\d{0,6}(\.0)?$")
    zero = [] if counted or table.share(column, r"^0(\.0)?$") == 1 else ["0", "0.0"]
    hashes, none = table.text(column).hash(), pl.Series([*columns.NO_ID, *zero, None]).hash()
    return hashes, hashes.is_in(none.implode()).to_numpy()


def _refuse_rounded(table: Table, column: int, readings: dict[str, Options]) -> None:
    """Refuse long ids that were once held as floating-point numbers, and so have merged."""
    rounded = r"^\d([.,]\d+)?[eE]\+\d+$|^[1-9]\d{14}0+(\.0)?$"
    cells = table.sample(column) if table.share(column, r"^\D") > 0.9 else table.text(column)
    found = cells.filter(cells.str.contains(rounded))
    # A spreadsheet keeps 15 digits. Any one id may end in zeros by chance, but not every long one.
    long = cells.str.contains(r"^\d{16,}(\.0)?$")
    padded = (
        found.n_unique() > 2 and len(found) >= long.sum() and not table.share(column, "^1[5-9]")
    )
    if len(exponents := found.filter(found.str.contains("[eE]"))) or padded:
        raise Doubt(
            f"a spreadsheet has rounded session ids such as {[*exponents[:1], found[0]][0]}, in "
            f"{table.columns[column]!r}, which joins different visitors. Export the log again, "
            "with that column as text.",
            readings,
        )


def _check_visit_numbers(table: Table, visitor: int) -> None:
    """Doubt a visitor's id as the session, where the log numbers their visits."""
    for column in table.matching(columns.VISIT_NUMBER):
        if columns.varies(table, column, [visitor]):
            name, number = table.columns[visitor], table.columns[column]
            raise Doubt(
                f"{number!r} changes within one {name!r}: {columns.tallied(table.text(column))}.",
                {
                    "If it numbers their visits": {"session": [name, number]},
                    "If it doesn't": {"session": [name]},
                },
            )


def _is_shared(
    table: Table, column: int, session: pl.Series, person: int, times: Times, report: LogReport
) -> bool:
    """Whether visitors share a session's id, as they do when it is the second at which it began.

    A visitor who logs in may get a second id, so one change of id shows nothing. Signs of
    strangers that fall short of proof are a doubt.
    """
    visitor, missing = _ids(table, person)
    rows = pl.DataFrame({"session": session, "visitor": visitor, "time": times.ticks})
    rows = rows.filter(~missing) if missing.any() else rows
    shared = rows.filter(pl.min("visitor").over("session") != pl.max("visitor").over("session"))
    if shared.is_empty():
        return False
    name, other, sessions = table.columns[column], table.columns[person], shared.n_unique("session")
    fact = f"several values of {other!r} share {several(sessions, 'value')} of {name!r}."
    if table.share(column, r"^1\d{9,}$") > 0.5 and person in table.matching(_BROWSER):
        _check_filled(table, person, missing, "visitor")
        report.note(f"Each visitor has a visit of their own, though {fact}")
        return True
    shared = shared.sort("session", "time", maintain_order=True)
    change = (pl.col("visitor").diff() != 0) & (pl.col("session") == pl.col("session").shift())
    pauses = shared.select(pl.col("time").diff().filter(change))["time"] / times.per_second
    strangers = (
        shared.n_unique(["session", "visitor"]) > 2.2 * sessions or len(pauses) > 2 * sessions
    )
    if table.share(column, r"^\d+$") > 0.5:  # a clock, or a count of each visitor's visits
        first = rows.filter(pl.col("session").is_in(pl.Series(["0", "1"]).hash().implode()))
        restarts = first.n_unique("visitor") == rows.n_unique("visitor")
        strangers |= (
            restarts or len(pauses) > 1.2 * sessions or 2 * (pauses > _IDLE).sum() > sessions
        )
    if strangers:
        example = table.text(column).filter(session == shared["session"][0])[0]
        raise Doubt(
            f"{fact} One is {example!r}.",
            {
                "If they are different people": {"session": [other, name]},
                "If a session is one person's": {"session": [name]},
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
    events: Events, times: Times, free: list[int], options: LogOptions, report: LogReport
) -> tuple[Events, int | None]:
    """Order events of the same time by a column that numbers the steps, and return that too."""
    table, dwell = events.table, events.dwell(times)
    tied, moment = _ties(dwell)
    if not len(tied) or options.time == "none":
        return events, None
    coarse = 2 * np.count_nonzero(dwell == 0) > np.count_nonzero(dwell >= 0)
    steps = table.matching(columns.STEP)
    unlikely = table.matching(columns.AMOUNT, columns.SESSION, columns.PAGE, ".+id")
    rivals = []
    for column in sorted(free, key=lambda at: at not in steps):
        if (column not in steps and (column in unlikely or not coarse)) or (
            table.share(column, r"^\d+(\.\d+)?$") < 1
        ):
            continue
        numbers = events.numbers(column)
        order = np.arange(len(dwell))
        order[tied] = tied[np.lexsort((numbers[events.rows[tied]], moment))]
        ordered = Events(table, events.rows[order], events.page[order], events.begins)
        rise = ordered.steps(numbers)
        # A true count of steps seldom repeats, and rises with the time unless it restarts daily.
        counts = np.mean(rise[dwell == 0] > 0) > 0.5 or np.mean(rise[dwell >= 0] > 0) > 0.5
        counts &= coarse or not (rise[dwell > 0] <= 0).any()
        repeats = ((rise == 0) & (np.diff(ordered.page, append=-1) != 0)).any()
        if column in steps and counts and not repeats:
            report.note(f"Events of the same time are in order of {table.columns[column]!r}.")
            return ordered, column
        if coarse and (column in steps or not repeats) and (ordered.page != events.page).any():
            rivals.append(column)
    if coarse and not options.time:
        _check_file_order(events, times, dwell, rivals)
    return events, None


def _check_file_order(events: Events, times: Times, dwell: Floats, rivals: list[int]) -> None:
    """Where most events have no time of their own, doubt a file whose order may not be theirs."""
    onward = np.diff(events.rows.astype(np.int64), append=0)[dwell > 0] > 0
    shuffled = onward.any() and not onward.all()
    change = np.diff(times.ticks)
    newest_first = not len(onward) and (change < 0).sum() > 1 and not (change > 0).any()
    if rivals or shuffled or newest_first:
        sign = "the file isn't in order of time. Export finer times, or sort the rows"
        if rivals:
            sign = f"{columns.examples(events.table, rivals)} would put them in another order"
        readings = columns.undecided(events.table, "time", rivals).readings
        raise Doubt(
            f"no time orders most of a session's events, and {sign}.",
            readings | {"If each session's rows are in order": {"time": "none"}},
        )


def _check_clocks(events: Events, times: Times, clocks: list[int], options: LogOptions) -> None:
    """Doubt the first of several columns of times, if another would give other visits."""
    table, dwell = events.table, events.dwell(times) if len(clocks) > 1 else np.empty(0)
    for column in clocks[1:]:
        with contextlib.suppress(FastwalkError):
            other = views.read_times(table, column, options)
            # Beside a plain timestamp, a date that is days away is of something else.
            if times.origin and other.origin and clocks[0] in table.matching(columns.TIME):
                apart = np.abs(other.seconds(events.rows) - times.seconds(events.rows))
                if np.nanmedian(apart) > 86_400:
                    continue
            steps, gap = events.dwell(other), options.gap or math.inf
            agree = not (steps < 0).any() and np.array_equal(steps > gap, dwell > gap)
            if options.reward == "seconds":
                agree &= np.allclose(steps, dwell, equal_nan=True)
            if not agree:
                break
    else:
        return
    raise columns.undecided(table, "time", clocks)


def _check_unnamed_kinds(events: Events, free: list[int]) -> None:
    """Doubt a column of a few values that behaves as a kind of event does, whatever its name.

    Such a column belongs neither to the page nor to the session. Unless its name hints at a kind,
    its rarer values must also stand on rows that repeat the page before.
    """
    table, hinted = events.table, events.table.matching(columns.KIND)
    for column in sorted(set(free) - set(table.matching(columns.NO_KIND, columns.AMOUNT))):
        sample = table.sample(column)
        if not 1 < sample.n_unique() <= min(12, len(sample) / 2):
            continue
        if column not in hinted and table.share(column, r"(?i)^(/|http|\d|true$|false$)"):
            continue
        cells = table.text(column).fill_null("")[events.rows]
        [kind], _ = encode([cells])
        changes = (np.diff(kind) != 0) & ~events.begins[1:]
        by_page = pl.DataFrame([events.page, kind]).n_unique() == len(np.unique(events.page))
        if by_page or not changes.any():
            continue
        rare = kind[1:] != np.bincount(kind[events.begins]).argmax()  # Visits begin with a view.
        again = (events.page[1:] == events.page[:-1]) & changes & rare
        if column in hinted or again.sum() >= max(0.8 * (rare & changes).sum(), 0.5 * rare.sum()):
            raise columns.kinds_of_event(table.columns[column], cells)


def _without_repeats(
    events: Events,
    times: Times,
    timed: bool,
    step: int | None,
    free: list[int],
    options: LogOptions,
    report: LogReport,
) -> Events:
    """Drop the rows that an event's id proves to be copies, and doubt others that look it."""
    if options.repeats == "keep":
        return events
    table, (tied, moment) = events.table, _ties(events.dwell(times))

    def repeated(*parts: Ints | pl.Series) -> Flags:
        frame = pl.DataFrame({str(at): part for at, part in enumerate(parts)})
        return frame.select(~pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()

    alike = [moment, events.page[tied]]
    copies, likely = tied[:0], tied[repeated(*alike)] if timed else tied[:0]
    if len(likely) and not options.repeats:
        telling = columns.filtered(table, options) + (
            [step] if step in table.matching(_OWN_STEP) else []
        )
        likely = tied[repeated(*alike, *(table.text(at)[events.rows[tied]] for at in telling))]
    fact = "the session, page and time"
    for column in (at for at in columns.event_ids(table) if at in free):
        ids = table.text(column)[events.rows]
        known = ids.is_not_null().to_numpy()
        same = tied[repeated(*alike, ids[tied]) & known[tied]]
        # An id has a value for each event. A visitor's id or a code for a kind has far fewer.
        least = max(0.6 * (known.sum() - len(same)), 2)
        if ids.drop_nulls().n_unique() < least and column not in table.matching(columns.VIEW_ID):
            continue
        resent = same
        if column not in table.matching("(row|record|log)?id"):  # A resent row gets a new number.
            resent = np.flatnonzero(repeated(np.cumsum(events.begins), events.page, ids) & known)
            likely = likely if options.repeats else likely[~known[likely]]
        if len(late := np.setdiff1d(resent, same)):
            fact = f"the session, page and {table.columns[column]!r}"
        copies, likely = np.union1d(copies, same), np.union1d(likely, late)
    if len(likely := np.setdiff1d(likely, copies)) and not options.repeats:
        raise table.error(
            int(events.rows[likely].min()),
            f"this row has {fact} of another ({several(len(likely), 'row')} in all).",
            {
                "If they were recorded twice": {"repeats": "drop"},
                "If each is a view": {"repeats": "keep"},
            },
        )
    report.skipped(len(copies) + len(likely), "event", "recorded more than once")
    if not len(copies) + len(likely):
        return events
    return events[np.delete(np.arange(len(events.rows)), np.append(copies, likely))]


def _check_pages_recur(events: Events, labels: list[str], column: int, options: LogOptions) -> None:
    """Doubt a column that has a page for each row, as one that numbers the views does."""
    seen, size = np.count_nonzero(np.bincount(events.page)), len(events.page)
    if options.page or seen < 0.98 * size or events.begins.all():
        return
    if size >= 10 or (size > 3 and all(re.search(r"\d\d|\?", label) for label in labels)):
        table, name = events.table, events.table.columns[column]
        readings: dict[str, Options] = {}
        if not options.strip_query and any("?" in label for label in labels):
            readings["If a query is no part of a page"] = {"strip_query": True}
        for at in columns.likely_pages(table, column)[:2]:
            readings[f"If the page is {table.columns[at]!r}"] = {"page": [table.columns[at]]}
        raise Doubt(
            f"{columns.examples(table, [column])} has a page for each row, so it may number the "
            "views. To join pages, see --group.",
            readings | {"If each is a page": {"page": [name]}},
        )


def _check_pauses(
    events: Events,
    dwell: Floats,
    times: Times,
    keys: list[int],
    clock: int,
    options: LogOptions,
    report: LogReport,
) -> None:
    """Doubt the seconds between events where they matter, and a visitor's id that spans pauses."""
    table, name = events.table, events.table.columns[clock]
    if times.units and options.needs_seconds:
        raise Doubt(
            f"nothing shows the unit of {columns.examples(table, [clock])}.",
            {f"If it is in {unit}": {"time_unit": unit} for unit in times.units},
        )
    if times.form == "times of day" and not options.time and (dwell > 12 * 3600).any():
        raise Doubt(
            f"{name!r} has no dates, and a session that passes midnight would be out of order.",
            {
                "If each session's rows are in order": {"time": "none"},
                "If no session passes midnight": {"time": name},
            },
        )
    seconds = dwell * 86_400 if "days" in times.units else dwell
    if options.gap or not (idle := np.count_nonzero(seconds > _IDLE)):
        return
    pauses = f"{several(idle, 'pause')} of over 30 minutes"
    if not set(keys) & set(table.matching(columns.VISIT, columns.CASE, columns.VISIT_NUMBER)):
        who = table.text(keys[0])[int(events.rows[np.nanargmax(seconds)])]
        raise Doubt(
            f"{_names(table, keys)} may name a visitor who comes back. It spans {pauses}, the "
            f"longest of {np.nanmax(seconds) / 3600:,.1f} hours, by {who!r}.",
            {
                "If such a pause ends a visit": {"gap": "30m"},
                "If an id is one visit, however long it lies idle": {"gap": "none"},
            },
        )
    if not times.units:
        report.note(f"Sessions hold {pauses}. To begin a new visit at each, add --gap 30m.")
