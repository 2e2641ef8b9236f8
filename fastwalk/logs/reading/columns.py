"""Which column is the session, the page and the time. A name suggests; the first rows decide.

`NAMES` lists each role's usual names in tiers, best first, as regular expressions over names that
`tables.cells.key` has stripped of case and punctuation. `choose` takes the first tier in which a
column is plausible, given its cells. If two in that tier are, the user must say which.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from fastwalk.errors import FastwalkError
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.report import LogReport
from fastwalk.tables import Table
from fastwalk.text import is_clock, is_date

_ID = "(id|key)?"
# Columns about some other page or session than the row's own, such as its referrer.
_OTHER = ".*(refe?r|prev|next|parent|first|last|initial|landing|entry|exit|source|target).*|ref.*"
_PERSON = "user|visitor|client|customer|cookie|userpseudo|anonymous"
_TIME = "timestamp|time|datetime|ts|timeframe|eventtime|eventtimestamp"

SESSION = f"(session|visit|gasession|usersession){_ID}|sid"
ANY_SESSION = f"(?!{_OTHER}).*(session|visit)(id|key|uuid|guid|token)|id(session|visit)"
VISITOR = f"({_PERSON}){_ID}|device(id|key)|uid"
ANY_VISITOR = f".*({_PERSON}|device|person|distinct)(id|uuid|guid)|idvisitor"
_VISIT_NUMBER = ".*(session|visit)(no|nr|num|number|index|idx|seq|count|counter)"
CASE, IP = f"(case|journey|sequence|walk){_ID}", "ip|ipaddress"
PATH = "paths?|journey|sequence|pages|(click|channel|conversion|campaign|source(medium)?)path"
PATH += "|mcfchannelgroupingpath"
NAMES = {
    "session": [SESSION, ANY_SESSION, VISITOR, CASE, ANY_VISITOR, IP, "device"],
    "page": [
        f"page{_ID}|page(path|url|name|location)",
        f"(item|product|article|screen){_ID}|url|uri|path|screenname",
        "pagetitle|channel|state|location|activity|node",
        "event|eventname|action",
    ],
    "time": [
        f"({_TIME})([mun]?s|seconds|millis|micros|utc)?",
        "t|seconds|epoch|unixtime|createdat|occurredat|when",
        "date|eventdate|day",
        "step|order|position|seq|index|hitnumber",
    ],
    "path": [PATH],
    "count": ["counts?|n|freq|frequency|weight|occurrences", "visits|sessions|total"],
}
EVENT_ID = "(event|(page)?view|insert|message|hit|request|record|row|log)?(id|uuid|guid)"
ADDRESS = r"^(/|https?://)"
_SMALL = r"^[\d.,]{1,7}$"
# Cells that name a kind of event, such as page_view or scroll, and not a page.
_KIND = r"(?i)^\$?((page|screen)?[ _.-]?(view|viewed|load)|(\w+[ _.-])?(click|scroll|impression))$"


def roles(name: str) -> list[str]:
    """The roles for which a name, as `key` spells it, is usual."""
    return [role for role, tiers in NAMES.items() if re.fullmatch("|".join(tiers), name)]


def choose(
    table: Table,
    role: str,
    plausible: Callable[[int], bool] = lambda _: True,
    last: Sequence[int] = (),
) -> int | None:
    """The column in this role, or None if none is named for it or among the `last` resorts."""
    tiers = [*map(table.matching, NAMES[role]), last]
    for tier in tiers:
        if len(passed := [column for column in tier if plausible(column)]) > 1:
            raise undecided(table, role, tier)
        if passed:
            return passed[0]
    if any(tiers):
        raise undecided(table, role)
    return None


def require(table: Table, role: str, *more: Any) -> int:
    if (column := choose(table, role, *more)) is None:
        raise undecided(table, role)
    return column


def undecided(table: Table, role: str, among: Iterable[int] = ()) -> FastwalkError:
    listed = list(among) or range(len(table.columns))
    shown = examples((table.columns[at], table.first(at)) for at in listed[:30])
    return FastwalkError(
        f"{table.name}: no column is plainly the {role}. It could be {shown}. "
        f"Name it with --{role} COLUMN."
    )


def examples(columns: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{name[:40]!r} (such as {cell[:40]!r})" for name, cell in columns)


def session(table: Table, options: LogOptions, report: LogReport) -> list[int]:
    if options.session:
        return list(dict.fromkeys(map(table.named, options.session)))
    # An account's id is empty until its owner logs in, where a browser's never is.
    people = table.matching(VISITOR, ANY_VISITOR)
    fullest = max((table.sample(column).count() for column in people), default=0)
    rivals = len(table.matching(*NAMES["session"])) > 1

    def plausible(column: int) -> bool:
        least = max(0.9 * fullest * (column in people), 1)
        return not rivals or table.sample(column).count() >= least

    column = require(table, "session", plausible)
    # A visitor's id stands in for the session, which is wrong if the log numbers their visits.
    for at in table.matching(_VISIT_NUMBER) if column in people else ():
        if _varies(table, at, [column]):
            both = " ".join(f"--session {table.columns[each]!r}" for each in (column, at))
            report.warn(f"All of a visitor's events are one visit. To part them, add {both}.")
    return [column]


def page(table: Table, session: list[int], options: LogOptions, report: LogReport) -> int:
    if options.page:
        return table.named(options.page)
    _refuse_wide(table)
    unlikely = table.matching(_OTHER, EVENT_ID, *NAMES["session"], *NAMES["time"])
    free = table.others(*session, *unlikely)
    # Whatever its name, a column could be the page if it holds addresses, words or ids, and they
    # change within a session.
    addresses = [at for at in free if table.share(at, ADDRESS) > 0.8]
    worded = [at for at in free if table.share(at, r"^[\d\W]+$|^\d+[-/.:]\d") < 0.5]
    numbered = [at for at in table.matching(".*id") if at in free]
    changing = {at for at in (*addresses, *worded, *numbered) if _varies(table, at, session)}
    surest, well_named = table.matching(NAMES["page"][0]), table.matching(*NAMES["page"][:2])
    fullest = max((table.sample(at).count() for at in addresses), default=0)

    def plausible(column: int) -> bool:
        """It isn't mostly empty, kinds of event, or a fact about the visitor, such as a town."""
        least = 1 if column in (*surest, *addresses) else fullest / 2
        rivals = changing - {column}
        if table.sample(column).count() < least:
            return not (rivals or addresses)
        if table.share(column, _KIND) > 0.3 and (rivals or addresses):
            return False
        return column in (*well_named, *changing) or not rivals - set(kinds(table))

    last = addresses or table.matching(f"(?!{_OTHER}).*(page|screen|url|uri|path)(id|name|slug)?")
    column = require(table, "page", plausible, last)
    if column in (*well_named, *addresses, *table.matching("pagetitle")):
        return column
    # A column named for events may hold their kinds, under names that we can't know.
    events = kinds(table)
    others = [at for at in worded if at in changing and at not in events]
    if rivals := addresses or (others if column in events else []):
        _warn_of_rival(table, "page", column, rivals[0], report)
    return column


def _refuse_wide(table: Table) -> None:
    numbered = [table.columns[at] for at in table.matching(r".*(url|uri|page|path|step).*\d.*")]
    series = {re.sub(r"\d+", "", name) for name in numbered}
    if len(series) < len(numbered) and not table.matching(*NAMES["page"][:2], "activity|event"):
        raise FastwalkError(
            f"{table.name} has a visit on each row, and in its header a column for each view, "
            f"such as {numbered[-1]!r}. Export a view a row, or join the pages into one column "
            "for --path. If one column holds all the pages, name it with --page COLUMN."
        )


def kinds(table: Table) -> list[int]:
    """The columns that may say what kind of event a row is, of which a view is only one."""
    named = table.matching("event|action|(event|hit|action)(type|name|kind)|.*lifecycle.*")
    return [at for at in range(len(table.columns)) if at in named or table.share(at, _KIND) > 0.3]


def time(table: Table, session: list[int], page: int, report: LogReport) -> int | None:
    free = table.others(*session, page)
    clocks = [at for at in free if is_clock(table.first(at))]
    stamped = table.matching(".*(time|stamp|date).*|ts.*|.*(ts|at)")
    unix = [at for at in stamped if table.share(at, r"^1\d{9}(\d{3})*(\.\d+)?$") > 0.8]
    moments = [at for at in free if is_date(table.first(at)) or at in unix]
    exact = [at for at in moments if at in unix or table.share(at, ":")]  # finer than a day
    moving = [at for at in exact if _varies(table, at, session)]
    well_named, _, days, steps = map(table.matching, NAMES["time"])

    def plausible(column: int) -> bool:
        """If another column's times move within sessions, this one must order events too."""
        if not set(moving) - {column} or column in well_named:
            return table.sample(column).count() > 0 or not exact
        if column in steps:  # no two events of a session have the same number
            return not _sample(table, column, session).is_duplicated().any()
        return _varies(table, column, session) and (column in exact or column not in days)

    column = choose(table, "time", plausible, moments)
    if column is None and clocks:
        raise undecided(table, "time", clocks)
    if column in moments and column not in exact and len(clocks) == 1:
        return clocks[0]  # it is read together with the days
    # A small number under a name such as time may be how long a view took.
    if column is not None and column not in steps and moving and table.share(column, _SMALL) == 1:
        _warn_of_rival(table, "time", column, moving[0], report)
    return column


def _sample(table: Table, column: int, session: list[int]) -> pl.DataFrame:
    """The first rows' sessions and their cells in this column."""
    return pl.DataFrame({str(at): table.sample(at) for at in (*session, column)}).drop_nulls()


def _varies(table: Table, column: int, session: list[int]) -> bool:
    """Whether the column ever changes within a session."""
    cells = _sample(table, column, session)
    return cells.n_unique() > cells.n_unique(list(map(str, session)))


def steady_ids(table: Table, session: int) -> list[int]:
    """The other ids that seldom change within a session, as a visitor's wouldn't."""
    most = 1.2 * table.sample(session).n_unique() + 1
    ids = [at for at in table.matching(".+id") if at != session]
    return [at for at in ids if 0 < _sample(table, at, [session]).n_unique() <= most]


def _warn_of_rival(table: Table, role: str, chosen: int, rival: int, report: LogReport) -> None:
    one, other = (examples([(table.columns[at], table.first(at))]) for at in (chosen, rival))
    report.warn(f"Took {one} as the {role}. If that is {other}, name it with --{role} COLUMN.")
