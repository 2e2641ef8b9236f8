"""The session of each row, and the order of each session's events."""

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints, Words
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import columns
from fastwalk.logs.reading.selecting import BLANKS
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import Table

# Taken as a session's id, these would join every unknown visitor into one visit.
_WORDS = "undefined|unknown|none|null|nil|na|anonymous|guest|missing|not set|no session|no_session"
_NO_ID = [*BLANKS, "-1", "-1.0", "-999", "-9999", "00000000-0000-0000-0000-000000000000"] + [
    form.format(spell(word))
    for word in _WORDS.split("|")
    for spell in (str.lower, str.title, str.upper)
    for form in ("{}", "({})", "<{}>", "[{}]")
]


def number(table: Table, key: list[int]) -> Ints:
    """Number the sessions as they first appear, with -1 for none."""
    hashes, missing = zip(*(_ids(table, column) for column in key), strict=True)
    return _numbered(list(hashes), np.any(missing, axis=0))


def _ids(table: Table, column: int) -> tuple[Words, Flags]:
    """A hash of each id, which is several times quicker to compare, and where there is none."""
    if (rounded := table.sample(column).str.extract(r"^(\d[.,]\d{1,5}E\+\d\d)$").max()) is not None:
        raise FastwalkError(
            f"{table.name}: a spreadsheet has rounded session ids such as {rounded!s}, which would "
            "join different visitors. Export the log again, with that column as text."
        )
    # 0 is an id only where ids are counted up from it.
    counted = table.share(column, r"^[1-9]\d{0,6}(\.0)?$")
    zero = [] if counted or table.share(column, r"^0(\.0)?$") == 1 else ["0", "0.0"]
    hashes, none = table.text(column).hash(), pl.Series([*_NO_ID, *zero, None]).hash()
    return hashes.to_numpy(), hashes.is_in(none.implode()).to_numpy()


def _numbered(parts: list[Words], missing: Flags) -> Ints:
    import pandas as pd

    hashes = parts[0] if len(parts) == 1 else pl.DataFrame(parts).hash_rows().to_numpy()
    session: Ints = pd.factorize(hashes)[0].astype(np.int32)
    session[missing] = -1
    return session


def split_by_visitor(
    table: Table, column: int, session: Ints, ticks: Floats, warn_only: bool, report: LogReport
) -> Ints:
    """Split the sessions whose id several visitors share, as when it is a clock or a counter.

    A visitor who logs in may get a second id, so one change of id proves nothing.
    """
    named = table.matching(columns.SESSION, columns.ANY_SESSION, columns.IP)
    people = table.matching(columns.VISITOR, columns.ANY_VISITOR)
    clock, counter = (table.share(column, ids) > 0.5 for ids in (r"^1\d{9,}$", r"^\d+$"))
    if clock and not people:  # an id of unknown meaning is grounds for a warning only
        people, warn_only = columns.steady_ids(table, column), True
    if column not in named or not people:
        return session
    person = max(people, key=lambda at: table.sample(at).count())
    ids = table.text(person)
    visitor, known = ids.hash().to_numpy(), ~ids.is_in(_NO_ID).fill_null(True).to_numpy()
    known &= session >= 0
    # Each session gets one of its visitors' ids, which also fills the rows that have none.
    some = np.zeros(session.max(initial=0) + 1, np.uint64)
    some[session[known]] = visitor[known]
    visitor = np.where(known, visitor, some[session])
    if not len(shared := np.unique(session[visitor != some[session]])):
        return session
    # `spans` has the first and last time of each visitor in each shared session.
    rows = pl.DataFrame({"session": session, "visitor": visitor, "time": ticks})
    spans = (
        rows.filter(known & np.isin(session, shared))
        .group_by("session", "visitor")
        .agg(first=pl.min("time"), last=pl.max("time"))
        .sort("session", "first")
    )
    same = pl.col("session") == pl.col("session").shift()
    overlaps = spans.select((same & (pl.col("first") < pl.col("last").shift())).sum()).item()
    often = counter and 2 * len(shared) > len(some)
    different_people = (
        clock or often or 5 * overlaps > len(shared) or len(spans) > 2.2 * len(shared)
    )
    name, other = table.columns[column], table.columns[person]
    fact = f"Several values of {other!r} share {several(len(shared), 'value')} of {name!r}."
    if warn_only or not different_people:
        # A column that never repeats a value hasn't shown that it names visitors.
        (report.note if ids.is_unique().all() else report.warn)(
            f"{fact} If they are different people, add --session {other} --session {name}."
        )
        return session
    report.note(f"{fact} Each has a visit of its own; to join them, add --session {name}.")
    return _numbered([session.astype(np.uint64), visitor], session < 0)


def sort(session: Ints, ticks: Floats, report: LogReport) -> tuple[Ints, Flags]:
    """The order by session and time, and where each session begins in it.

    Events of the same time keep the file's order, which in a newest-first file runs backwards.
    """
    order = _by_session(session, np.arange(len(session), dtype=np.uint32))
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
