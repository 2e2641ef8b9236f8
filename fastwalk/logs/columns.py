"""Which columns of a log are its session, its page and its time.

A column gets a role unasked only if it alone fits, or if the others that fit would give the same
visits. Names are regular expressions over what `text.key` leaves of a header.
"""

import re
from collections.abc import Sequence

import polars as pl

from fastwalk.doubts import Doubt, Readings
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import several
from fastwalk.logs.times import DAY
from fastwalk.tables import Column, Table
from fastwalk.text import is_clock, is_date, is_number

_ID = "(id|key|uuid|guid|token)"
# About some other page or session than the row's own, such as its referrer.
OTHER = (
    ".*(refe?r|prev|next|parent|first|last|initial|landing|entry|exit|source|target|origin|utm).*"
    "|ref.*|.*from|from.*"
)
# Whose row it is.
_PERSON = "user|visitor|client|customer|cookie|userpseudo|anonymous"
VISIT = f"(ga|user)?(session|visit)|sid|(?!{OTHER}).*(session|visit){_ID}|id(session|visit)"
CASE = f"(case|journey|sequence|walk|trace){_ID}?|caseconceptname"
VISITOR = f"{_PERSON}|uid|idvisitor|.*({_PERSON}|device|person|distinct){_ID}"
BROWSER = ".*(pseudo|device|cookie|anonymous|domainuser|client)id"  # A login leaves these alone.
VISIT_NUMBER = ".*(session|visit)(no|nr|num|number|index|idx|seq|count|counter)"
SESSION = f"{VISIT}|{CASE}|{VISITOR}|ip|ipaddress"
# What was viewed, from the surest names to the vaguest.
URL = "page(id|key|path|url|name|location)?|url|uri|path|pathname|screen(id|name)?"
ITEM = "(item|product|article)(id|key)?"
PLACE = "(page)?title|channel|touchpoint|state|location|activity|conceptname|node"
EVENT = "event|action|(event|hit|action)(type|name|kind)"
PAGE = f"{URL}|{ITEM}|{PLACE}|event|eventname|action"
SURE_PAGE = f"{URL}|{ITEM}|activity|event|eventname"
# When, or in which order.
TIME = "(timestamp|time|datetime|ts|timeframe|eventtime|eventtimestamp)([mun]?s|seconds|millis"
TIME += "|micros|utc)?"
_OTHER_TIME = "t|seconds|epoch|unixtime|createdat|occurredat|when"
ORDER = f"{TIME}|{_OTHER_TIME}|{DAY}|step|order|position|seq|index|hitnumber"
STEP = "order|position|(step|seq|sequence)(no|nr|num|number)?|.*(index|step)|(hit|event)(number|no)"
# What else a table may hold.
PATH = "paths?|journey|sequence|pages|(click|channel|conversion|campaign|source(medium)?)path"
PATH += "|mcfchannelgroupingpath"
COUNT = "counts?|n|freq|frequency|weight|occurrences|visits|sessions|total"
AMOUNT = ".*(duration|seconds|timeon|dwell|revenue|value|price|amount|cost|length|depth).*|.*ms|age"
TRAIT = ".*(device|browser|country|city|region|language|connection|medium|campaign).*"
VIEW_ID = ".*(insert|message|view|hit)(id|uuid)"
EVENT_ID = f"(e|event|hit|request|record|row|log)?(id|uuid|guid)|{VIEW_ID}"
INCIDENTAL = f"{OTHER}|{SESSION}|{TRAIT}|.*user.*"  # These may change at a reload.
ROLES = SESSION, PATH, PAGE, ORDER, COUNT

ADDRESS = r"^(/|https?://)"
VIEW = r"(?i)^\$?((page|screen)[ _.-]?(view|viewed|load)|view(ed)?([ _.-]?page)?|pv|get)$"
BLANKS = ["-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", r"\N", "(not set)"]
# Taken as an id, each of these would join every unknown visitor into one visit.
_NOBODY = "undefined|unknown|none|null|nil|na|anonymous|guest|missing|not set|no session|no_session"
NO_ID = [*BLANKS, "-1", "-1.0", "-999", "-9999", "00000000-0000-0000-0000-000000000000"] + [
    form.format(spell(word))
    for word in _NOBODY.split("|")
    for spell in (str.lower, str.title, str.upper)
    for form in ("{}", "({})", "<{}>", "[{}]")
]


def is_address(column: Column) -> bool:
    return column.share(ADDRESS) > 0.8


def is_moment(column: Column) -> bool:
    """Whether it holds a date and a time of day, written out or counted from 1970."""
    if column.is_named(SESSION, ".*id"):
        return False
    if is_date(column.first) or re.search(r"\d{4}.*\d:\d\d", column.first):
        return column.share(r"^[^/h].*\d:\d\d") > 0.5
    # An unnamed column of ten digits is more likely an id, if it repeats.
    return column.share(r"^1[2-9]\d{8}(\d{3})*([.,]\d+)?$") > 0.8 and (
        column.is_named(".*(time|stamp|date|seen|when|epoch).*|ts.*|.*(ts|at)|t")
        or column.sample.n_unique() > 0.8 * column.sample.count()
    )


def is_day(column: Column) -> bool:
    """Whether it holds dates with no time of day."""
    dated = is_date(column.first) or column.is_named(DAY)
    return bool(dated) and not column.share(r"^1\d{9}|:.*[1-9]|[1-9]\d?:")


def is_kind(column: Column) -> bool:
    """Whether its name or cells show that it holds kinds of event."""
    named = f"(properties)?({EVENT})|.*lifecycle.*|(http|request)?method|is((page)?view|event)"
    known = "^200$" if column.is_named(".*status(code)?") else f"{VIEW}|^(track|identify)$"
    return column.is_named(named) or column.share(known) > 0


def known_ids(column: Column) -> int:
    """How many of the first rows have an id in this column."""
    return int((~column.sample.is_in(NO_ID)).sum())


def recurs(column: Column) -> bool:
    """Whether a value comes twice in the first rows."""
    return column.sample.drop_nulls().is_duplicated().any()


def varies(column: Column, keys: Sequence[Column]) -> bool:
    """Whether, in the first rows, the column changes while the `keys` stay the same."""
    cells = pl.DataFrame({str(x.position): x.sample for x in (*keys, column)}).drop_nulls()
    return cells.n_unique() > cells.n_unique([str(key.position) for key in keys])


def _alike(columns: list[Column]) -> bool:
    """Whether these columns all group the rows in the same way."""
    if len(columns) == 1:
        return True
    hashes = pl.DataFrame({str(column.position): column.text().hash() for column in columns})
    return {column.n_unique() for column in hashes} == {hashes.n_unique()}


def given(table: Table, names: Sequence[str | None]) -> list[Column]:
    """The columns that an option names. `none` names none, unless the table has one so called."""
    unset = (None,) if table.matching("none") else (None, "none")
    return list(dict.fromkeys(table.named(str(name)) for name in names if name not in unset))


def session(table: Table, options: LogOptions) -> list[Column]:
    """The columns that say whose row it is."""
    if options.session:
        return list(dict.fromkeys(map(table.named, options.session)))
    for names in VISIT, CASE, VISITOR, SESSION:
        if fits := list(filter(known_ids, table.matching(names))):
            break
    if names == VISITOR:  # An account's id is empty until its owner logs in. A browser's never is.
        fits = [column for column in fits if known_ids(column) == max(map(known_ids, fits))]
    if fits and _alike(fits):
        for number in table.matching(VISIT_NUMBER) if names in (VISITOR, SESSION) else []:
            if varies(number, fits[:1]):
                cause = f"{number} may count the visits of a {fits[0]}: {tallied(number.text())}."
                raise Doubt(cause, readings("session", [fits[0], number], fits[:1]))
        return fits[:1]
    fits.sort(key=lambda column: -column.sample.n_unique())
    # A column of placeholders is refused later, for what it is.
    if fits := fits or likely_sessions(table) or table.matching(SESSION):
        raise undecided("session", fits)
    raise Doubt(
        f"no column joins rows into visits, so no visit has a second view. They are "
        f"{examples(table.columns)}. A report of totals for each page holds no visits. "
        "If one column is the session, name it with --session COLUMN."
    )


def likely_sessions(table: Table) -> list[Column]:
    """The columns that could be the session, whatever their names, with the likeliest first."""

    def likelihood(column: Column) -> tuple[bool, int]:
        runs = column.sample.rle_id().n_unique()  # A session's rows often stand together.
        return runs < len(column.sample) * 0.75, column.sample.n_unique()

    free = table.others(*table.matching(PAGE, COUNT, AMOUNT, ORDER, TRAIT, ".*(views|users|hits)"))
    free = [x for x in free if not (is_address(x) or is_moment(x) or is_day(x))]
    return sorted(filter(recurs, free), key=likelihood, reverse=True)


def visitors(table: Table, keys: list[Column]) -> list[Column]:
    """The other columns that hold visitors' ids, with the fullest first."""
    found = [x for x in table.matching(VISITOR) if x not in keys and known_ids(x)]
    return sorted(found, key=lambda column: (-known_ids(column), not column.is_named(BROWSER)))


def page(table: Table, keys: list[Column]) -> Column:
    """The column of pages."""
    free = table.others(*keys, *table.matching(SESSION, ORDER, ".*(agent|host|hostname)"))
    free = [x for x in free if x.first and not (is_moment(x) or is_day(x) or x.share(r"^\d+x\d+$"))]
    free = [column for column in free if not column.is_named(OTHER)] or free
    addresses, moving = list(filter(is_address, free)), [x for x in free if varies(x, keys)]

    def named(names: str) -> list[Column]:
        return [column for column in free if column.is_named(names)]

    # An item's id that some rows lack is no rival to their address.
    fullest = max((column.sample.count() for column in (*named(URL), *addresses)), default=0)
    fits = named(URL) + [column for column in named(ITEM) if column.sample.count() >= fullest]
    if not set(fits) & set(addresses):
        fits += addresses
    for names in ".*(page|screen|url|uri|path)(id|key|name|slug)?", PLACE, EVENT:
        fits = fits or named(names)
    fits = [column for column in fits if column in moving] or fits
    fits.sort(key=lambda column: (not column.is_named("page"), column not in addresses))

    # A column that names events, or never changes within a session, may well not be the page.
    rivals = []
    if not fits or fits[0] not in moving or fits[0].is_named(EVENT):
        words = [x for x in moving if x.is_named(".+id") or not is_number(x.first)]
        rivals = [x for x in words if not (x in fits or is_kind(x) or x.is_named(EVENT_ID))]
    vouched = len(fits) == 1 or any(column.is_named(PAGE) for column in fits)
    if vouched and not rivals and _alike(fits) and not fits[0].is_named(OTHER):
        return fits[0]
    if not fits and (empty := [column for column in table.matching(URL) if not column.first]):
        raise Doubt(f"{empty[0]} is empty. Name the page with --page COLUMN.")
    raise undecided("page", [*fits, *rivals] or moving or free or table.others(*keys))


def times(table: Table, keys: list[Column], page: list[Column], named: str | None) -> list[Column]:
    """The columns that fit as the time, best first. `events` checks that they agree."""
    if named:
        return given(table, [named])
    free = [column for column in table.others(*keys, *page) if column.first]

    def moving(columns: list[Column]) -> list[Column]:
        return [column for column in columns if varies(column, keys)]

    days = list(filter(is_day, free))
    fine = [column for column in free if column not in days]
    fits = [column for column in fine if column.is_named(TIME) or is_moment(column)]
    fits = fits or [column for column in fine if column.is_named(_OTHER_TIME)]
    clocks = [column for column in free if is_clock(column.first) and not column.is_named(AMOUNT)]
    fits = moving(fits) or moving(clocks) or fits or clocks
    fits = fits or [column for column in days if column.is_named(DAY, TIME)] or moving(days)
    return sorted(moving(fits) or fits, key=lambda x: (not is_moment(x), not x.is_named(TIME)))


def readings(role: str, *choices: Sequence[Column]) -> Readings:
    """For each choice of one column or several, the option that gives them this role."""
    found: Readings = {}
    for choice in choices:
        names = choice[0].name if role in ("time", "path") else [column.name for column in choice]
        found[f"If the {role} is {' + '.join(map(str, choice))}"] = {role: names}
    return found


def undecided(role: str, among: Sequence[Column]) -> Doubt:
    """The doubt which of these columns has the role. The likeliest comes first."""
    return Doubt(
        f"no one column is plainly the {role}. It could be {examples(among) or 'missing'}. "
        f"Name it with --{role} COLUMN.",
        readings(role, *([column] for column in among[:4])),
    )


def examples(columns: Sequence[Column]) -> str:
    """The columns' names, each with a cell."""
    return ", ".join(f"{column} (such as {column.first[:40]!r})" for column in columns[:30])


def tally(cells: pl.Series) -> dict[str, int]:
    """How often each value occurs, with the commonest first."""
    values = cells.fill_null("").alias("value").to_frame().group_by("value", maintain_order=True)
    return dict(values.len().sort("len", descending=True, maintain_order=True).iter_rows())


def tallied(cells: pl.Series) -> str:
    """The commonest values in words, each with its number of rows."""
    counts = list(tally(cells).items())
    shown = [f"{repr(x[:40]) if x else 'empty'} in {several(n, 'row')}" for x, n in counts[:4]]
    return ", ".join(shown) + (f" and {len(counts) - 4:,} more" if len(counts) > 4 else "")
