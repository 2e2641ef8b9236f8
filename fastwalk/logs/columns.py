"""What each column of a log is for.

A column gets a role unasked only if it alone fits, or if the others that fit would give the same
visits. A column left over raises a doubt if it could change the answer, as a kind of event, a flag
for robots or a host can.

Names are regular expressions over what `text.key` leaves of a header: no case and no punctuation.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from fastwalk.doubts import Doubt, Options
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs.options import Condition, LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import Table
from fastwalk.text import is_clock, is_date, is_number, key
from fastwalk.times import DAY

_ID = "(id|key|uuid|guid|token)"
# About some other page or session than the row's own, such as its referrer.
_OTHER = (
    ".*(refe?r|prev|next|parent|first|last|initial|landing|entry|exit|source|target|origin|utm).*"
    "|ref.*|.*from|from.*"
)
_PERSON = "user|visitor|client|customer|cookie|userpseudo|anonymous"
VISIT = f"(ga|user)?(session|visit)|sid|(?!{_OTHER}).*(session|visit){_ID}|id(session|visit)"
CASE = f"(case|journey|sequence|walk|trace){_ID}?|caseconceptname"
VISITOR = f"{_PERSON}|uid|idvisitor|.*({_PERSON}|device|person|distinct){_ID}"
VISIT_NUMBER = ".*(session|visit)(no|nr|num|number|index|idx|seq|count|counter)"
SESSION = f"{VISIT}|{CASE}|{VISITOR}|ip|ipaddress"
_PAGE = "page(id|key|path|url|name|location)?|url|uri|path|pathname|screen(id|name)?"
_ITEM = "(item|product|article)(id|key)?"
_PLACE = "(page)?title|channel|touchpoint|state|location|activity|conceptname|node"
_EVENT = "event|action|(event|hit|action)(type|name|kind)"
PAGE = f"{_PAGE}|{_ITEM}|{_PLACE}|event|eventname|action"
TIME = "(timestamp|time|datetime|ts|timeframe|eventtime|eventtimestamp)([mun]?s|seconds|millis"
TIME += "|micros|utc)?"
_OTHER_TIME = "t|seconds|epoch|unixtime|createdat|occurredat|when"
STEP = "order|position|(step|seq|sequence)(no|nr|num|number)?|.*(index|step)|(hit|event)(number|no)"
PATH = "paths?|journey|sequence|pages|(click|channel|conversion|campaign|source(medium)?)path"
PATH += "|mcfchannelgroupingpath"
COUNT = "counts?|n|freq|frequency|weight|occurrences|visits|sessions|total"
AMOUNT = ".*(duration|seconds|ms|timeon|dwell|revenue|value|price|amount|cost|length|depth|age).*"
_TOTALS = ".*(views|users|hits|rate)"
_TRAIT = ".*(device|browser|country|city|region|language|connection|medium|campaign).*"
VIEW_ID = ".*(insert|message|view|hit)(id|uuid)"
KIND = ".*(type|kind|event)|(event|hit|action)?(category|class|group|code)|interaction"
# What may change at a reload, and makes no difference.
NO_KIND = f"{_OTHER}|{SESSION}|{_TRAIT}|.*user.*"
ROLES = {
    "session": SESSION,
    "page": PAGE,
    "time": f"{TIME}|{_OTHER_TIME}|{DAY}|step|order|position|seq|index|hitnumber",
    "path": PATH,
    "count": COUNT,
}

ADDRESS = r"^(/|https?://)"
BLANKS = ["-", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", r"\N", "(not set)"]
# Taken as an id, each of these would join every unknown visitor into one visit.
_NOBODY = "undefined|unknown|none|null|nil|na|anonymous|guest|missing|not set|no session|no_session"
NO_ID = [*BLANKS, "-1", "-1.0", "-999", "-9999", "00000000-0000-0000-0000-000000000000"] + [
    form.format(spell(word))
    for word in _NOBODY.split("|")
    for spell in (str.lower, str.title, str.upper)
    for form in ("{}", "({})", "<{}>", "[{}]")
]
_VIEW = r"(?i)^\$?((page|screen)[ _.-]?(view|viewed|load)|view(ed)?([ _.-]?page)?|pv|get)$"
_ROBOT = r"(?i)\b(ro)?bots?\b|bot([-/;)]|$)|crawler|spider|headless"
_FLAG = (
    r"\b((is)?(ro)?bot(flag)?|crawler|spider|excluded?|ignored?|spam|fraud|duplicate|(in)?valid"
    r"|human|internal|staff|employee|test|debug|prefetch|deleted|synthetic|automated|monitor"
    r"|suspicious|filtered|staging)s?\b"
)
_YES, _NO = ["1", "true", "t", "yes", "y"], ["", "0", "false", "f", "no", "n"]


class Export(NamedTuple):
    """A vendor's export, known by a column that only it has and by its column of event kinds."""

    vendor: str
    signature: str
    kind: str
    view: str  # the kind that is a page view
    page: str
    time: str


_EXPORTS = (
    Export("GA4", "userpseudoid", "eventname", "page_view", "pagelocation", "eventtimestamp"),
    Export("Snowplow", "derivedtstamp", "event", "page_view", "pageurl", "derivedtstamp"),
    Export("PostHog", "distinctid", "event", "$pageview", "(properties)?currenturl", "timestamp"),
    Export(
        *("Mixpanel", "(properties)?distinctid", "event", "$mp_web_page_view"),
        *("(properties)?currenturl", "(properties)?time"),
    ),
    Export(
        *("Amplitude", "amplitudeid", "eventtype", "[Amplitude] Page Viewed"),
        *("(eventproperties)?amplitudepageurl", "eventtime"),
    ),
)


def with_export(table: Table, options: LogOptions, report: LogReport) -> LogOptions:
    """The options, and what a known export settles of those that the user didn't give."""
    for export in _EXPORTS:
        kinds = table.matching(export.kind)
        if len(kinds) != 1 or not table.matching(export.signature):
            continue
        if kinds[0] in map(table.named, options.page) or export.view not in table.sample(kinds[0]):
            continue
        added: dict[str, str] = {}
        for role in "page", "time":
            if (found := table.matching(getattr(export, role))) and not getattr(options, role):
                added[role] = table.columns[found[0]]
        if kinds[0] not in filtered(table, options) and _addresses(table, table.others()):
            added["where"] = f"{table.columns[kinds[0]]}={export.view}"
        if added:
            taken = ", ".join(f"--{option} {value!r}" for option, value in added.items())
            report.note(f"This is an export of {export.vendor}, so took {taken}.")
        return options.plus(added)
    return options


def filtered(table: Table, options: LogOptions) -> list[int]:
    """The columns that `--where` names."""
    return list(dict.fromkeys(table.named(condition.column) for condition in options.where))


def keep_rows(table: Table, options: LogOptions, report: LogReport) -> None:
    """Keep the rows that `--where` asks for."""
    masks = []
    for column in filtered(table, options):
        cells = table.text(column).fill_null("")
        conditions = [each for each in options.where if table.named(each.column) == column]
        wanted = _wanted(cells.unique(maintain_order=True), conditions, table.columns[column])
        masks.append(cells.is_in(wanted.implode()))
    if masks:
        kept = pl.select(pl.all_horizontal(masks)).to_series()
        asked = " and ".join(dict.fromkeys(repr(each.column) for each in options.where))
        report.note(f"Kept {kept.sum():,} of {several(len(kept), 'row')} by their {asked}.")
        table.keep(kept.to_numpy())


def _wanted(held: pl.Series, conditions: list[Condition], name: str) -> pl.Series:
    """Those of the values `held` in a column that meet its conditions."""

    def plain(values: pl.Series) -> pl.Series:
        """Each tool has its own spelling of true, and some write 1 as 1.0."""
        values = values.str.replace(r"(?i)^true$", "true").str.replace(r"(?i)^false$", "false")
        return values.str.replace(r"^(-?\d+)[.,]0$", "$1").str.normalize("NFC")

    cells, asked = plain(held), plain(pl.Series([each.value for each in conditions]))
    for condition, value in zip(conditions, asked, strict=True):
        # A value that no row has is a slip, unless there is plainly nothing to leave out.
        if value not in cells and (condition.keep or (value and len(held) > 1)):
            raise FastwalkError(f"--where {name}: {unknown('value', value, held[:100_000])}")
    keep = pl.Series([each.keep for each in conditions])
    chosen, unnamed = asked.filter(keep), ~cells.is_in(asked.implode())
    for cell in held.filter(unnamed & cells.str.to_lowercase().is_in(list(map(str.lower, chosen)))):
        raise Doubt(
            f"{name!r} also holds {cell!r}, which differs only in letter case from a value kept.",
            {
                "If it is the same value": {"where": [f"{name}={cell}"]},
                "If it is another": {"where": [f"{name}!={cell}"]},
            },
        )
    left_out = cells.is_in(asked.filter(~keep).implode())
    return held.filter(~left_out & ~unnamed if keep.any() else ~left_out)


def session(table: Table, options: LogOptions) -> list[int]:
    """The columns that say whose row it is."""
    if options.session:
        return list(dict.fromkeys(map(table.named, options.session)))
    for names in VISIT, CASE, VISITOR, SESSION:
        if fits := [at for at in table.matching(names) if known_ids(table, at)]:
            break
    if names == VISITOR:  # An account's id is empty until its owner logs in. A browser's never is.
        fullest = max(known_ids(table, at) for at in fits)
        fits = [at for at in fits if known_ids(table, at) == fullest]
    if fits and _alike(table, fits):
        return fits[:1]
    fits = sorted(fits, key=lambda at: -table.sample(at).n_unique()) or _likely_sessions(table)
    fits = fits or table.matching(SESSION)  # A column of placeholders is refused for what it is.
    if not fits:
        raise Doubt(
            f"no column joins rows into visits, so no visit has a second view. They are "
            f"{examples(table, table.others())}. A report of totals for each page holds no "
            "visits. If one column is the session, name it with --session COLUMN."
        )
    raise undecided(table, "session", fits)


def guess(table: Table, paths: list[int]) -> dict[str, int]:
    """The likeliest roles of a table's columns, whatever their names, to offer to the user."""
    timed = moments(table) or _days(table)
    numeric = [at for at in table.others(*timed) if is_number(table.first(at))]
    sessions = [] if paths else _likely_sessions(table)
    if not sessions or (len(table.columns) == 2 and numeric == [1] == sessions):
        words = paths or table.others(*timed, *numeric)
        counts = numeric if len(table.columns) == 2 and numeric == [1] else []
        return {role: at[0] for role, at in {"path": words, "count": counts}.items() if at}
    fits, rivals = _page_columns(table, sessions[:1])
    pages = [*fits, *rivals]
    timed = timed or [at for at in numeric if at not in (sessions[0], *pages[:1])]
    roles = {"session": sessions, "time": timed, "page": pages}
    return {role: at[0] for role, at in roles.items() if at}


def names_pages(table: Table, among: list[int]) -> bool:
    """Whether one of these columns is named as only a page would be."""
    return bool(set(among) & set(table.matching(_PAGE, _ITEM, "activity|event|eventname")))


def known_ids(table: Table, column: int) -> int:
    """How many of the first rows have an id in this column."""
    return int((~table.sample(column).is_in(NO_ID)).sum())


def _likely_sessions(table: Table) -> list[int]:
    """The columns that could be the session, whatever their names, with the likeliest first."""
    taken = table.matching(PAGE, COUNT, AMOUNT, ROLES["time"], _TOTALS, _TRAIT)
    free = table.others(*taken, *_addresses(table, table.others()), *moments(table), *_days(table))

    def likelihood(column: int) -> tuple[bool, int]:
        cells = table.sample(column)
        runs = cells.rle_id().n_unique()  # A session's rows often stand together.
        return runs < len(cells) * 0.75, cells.n_unique()

    return sorted(
        (at for at in free if table.sample(at).drop_nulls().is_duplicated().any()),
        key=likelihood,
        reverse=True,
    )


def page(table: Table, keys: list[int], options: LogOptions) -> list[int]:
    """The columns whose cells, joined, are the page."""
    if options.page:
        return list(dict.fromkeys(map(table.named, options.page)))
    fits, rivals = _page_columns(table, keys)
    if not fits and (empty := table.matching(_PAGE)) and not table.first(empty[0]):
        raise Doubt(f"{table.columns[empty[0]]!r} is empty. Name the page with --page COLUMN.")
    named = len(fits) == 1 or set(fits) & set(table.matching(PAGE))
    if named and not rivals and _alike(table, fits):
        _check_host(table, fits[0], options)
        return fits[:1]
    readings: dict[str, Options] = {}
    for column in [*fits, *rivals][:4]:
        parts = [table.columns[at] for at in (*_hosts(table, column, options)[:1], column)]
        readings[f"If it is {' + '.join(map(repr, parts))}"] = {"page": parts}
    raise Doubt(undecided(table, "page", [*fits, *rivals]).cause, readings)


def _page_columns(table: Table, keys: list[int]) -> tuple[list[int], list[int]]:
    """The columns that fit as the page, best first, and any others that cast doubt on them."""
    taken = table.matching(_OTHER, SESSION, ROLES["time"], ".*(agent|host|hostname)")
    free = table.others(*keys, *taken, *moments(table), *_days(table))
    free = [at for at in free if table.first(at) and not re.fullmatch(r"\d+x\d+", table.first(at))]
    addresses, moving = _addresses(table, free), [at for at in free if varies(table, at, keys)]

    def named(names: str) -> list[int]:
        return [at for at in table.matching(names) if at in free]

    # An item's id that some rows lack is no rival to their address.
    fullest = max((table.sample(at).count() for at in (*named(_PAGE), *addresses)), default=0)
    fits = named(_PAGE) + [at for at in named(_ITEM) if table.sample(at).count() >= fullest]
    if not set(fits) & set(addresses):
        fits += addresses
    for names in ".*(page|screen|url|uri|path)(id|key|name|slug)?", _PLACE, _EVENT:
        fits = fits or named(names)
    fits = [at for at in fits if at in moving] or fits
    fits.sort(key=lambda at: (key(table.columns[at]) != "page", at not in addresses))
    # A column that names events, or never changes within a session, may well not be the page.
    if fits and fits[0] in moving and fits[0] not in named(_EVENT):
        return fits, []
    words = [at for at in moving if at in named(".+id") or not is_number(table.first(at))]
    rivals = [at for at in words if at not in (*fits, *_kinds(table), *event_ids(table))]
    return fits, rivals if fits else sorted(
        rivals or moving or free, key=lambda at: at not in words
    )


def likely_pages(table: Table, chosen: int) -> list[int]:
    """The other columns that could be the page, whatever their names."""
    free = table.others(chosen, *table.matching(NO_KIND), *moments(table), *_days(table))
    recurring = [at for at in free if 1 < table.sample(at).n_unique() < table.sample(at).count()]
    return sorted(recurring, key=lambda at: at not in table.matching(PAGE))


def _check_host(table: Table, page: int, options: LogOptions) -> None:
    for host in _hosts(table, page, options):
        name, path = table.columns[host], table.columns[page]
        raise Doubt(
            f"{name!r} holds {tallied(table.text(host))}, and some {path!r} is on more than one.",
            {
                "If those are different pages": {"page": [name, path]},
                "If they are one page": {"page": [path]},
            },
        )


def _hosts(table: Table, page: int, options: LogOptions) -> list[int]:
    """The columns of hosts that would part some page in two."""
    named = table.matching(
        "(?!.*(mail|network|isp|client|remote|user|session)).*(host|hostname|domain|subdomain|site)"
        "(id|name)?|idsite|appid|servername"
    )
    hosts = []
    for at in table.others(page, *table.matching(_OTHER), *filtered(table, options)):
        # Under any name, the hosts of one site end alike. Those that visitors come from don't.
        sites = table.sample(at).drop_nulls().str.extract(r"^[\w.:/-]*?([\w-]+\.[a-z]{2,})$")
        if at in named or (sites.n_unique() == 1 and not sites.has_nulls()):
            pairs = pl.DataFrame({"host": table.text(at), "page": table.text(page)}).drop_nulls()
            hosts += [at] if pairs.n_unique() > pairs["page"].n_unique() else []
    return hosts


def times(table: Table, keys: list[int], page: list[int], options: LogOptions) -> list[int]:
    """The columns that fit as the time, best first. `events` checks that they agree."""
    if options.time:
        none = options.time == "none" and not table.matching("none")
        return [] if none else [table.named(options.time)]
    free = [at for at in table.others(*keys, *page) if table.sample(at).count()]
    named, dated, days = table.matching(TIME), moments(table), _days(table)
    fits = [at for at in free if at in (*named, *dated) and at not in days]
    fits = fits or [at for at in table.matching(_OTHER_TIME) if at in free and at not in days]
    clocks = [at for at in free if is_clock(table.first(at)) and at not in table.matching(AMOUNT)]
    if not any(varies(table, at, keys) for at in fits):
        fits = [at for at in clocks if varies(table, at, keys)] or fits or clocks
    fits = fits or [at for at in free if at in days and at in table.matching(DAY, TIME)]
    fits = fits or [at for at in free if at in days and varies(table, at, keys)]
    fits = [at for at in fits if varies(table, at, keys)] or fits
    return sorted(fits, key=lambda at: (at not in dated, at not in named))


def moments(table: Table) -> list[int]:
    """The columns that hold a date and a time of day, written out or counted from 1970."""
    stamped = table.matching(".*(time|stamp|date|seen|when|epoch).*|ts.*|.*(ts|at)|t")
    found = []
    for at in table.others(*table.matching(SESSION, ".*id")):
        written = is_date(table.first(at)) or re.search(r"\d{4}.*\d:\d\d", table.first(at))
        counted = table.share(at, r"^1[2-9]\d{8}(\d{3})*([.,]\d+)?$") > 0.8
        # An unnamed column of ten digits is more likely an id, if it repeats.
        counted &= at in stamped or table.sample(at).n_unique() > 0.8 * table.sample(at).count()
        if counted or (written and table.share(at, r"^[^/h].*\d:\d\d") > 0.5):
            found.append(at)
    return found


def _days(table: Table) -> list[int]:
    """The columns that hold dates with no time of day."""
    dated = [at for at in table.others() if is_date(table.first(at)) or at in table.matching(DAY)]
    return [at for at in dated if not table.share(at, r"^1\d{9}|:.*[1-9]|[1-9]\d?:")]


def _addresses(table: Table, among: Iterable[int]) -> list[int]:
    return [at for at in among if table.share(at, ADDRESS) > 0.8]


def event_ids(table: Table) -> list[int]:
    """The columns whose names say that they tell one event from another."""
    own = "(event|hit|request|record|row|log)?(id|uuid|guid)"
    return table.matching(own, VIEW_ID)


def varies(table: Table, column: int, keys: Sequence[int]) -> bool:
    """Whether, in the first rows, the column changes while the columns `keys` stay the same."""
    cells = pl.DataFrame({str(at): table.sample(at) for at in (*keys, column)}).drop_nulls()
    return cells.n_unique() > cells.n_unique(list(map(str, keys)))


def _alike(table: Table, columns: list[int]) -> bool:
    """Whether these columns all group the rows in the same way."""
    if len(columns) == 1:
        return True
    hashes = pl.DataFrame({str(at): table.text(at).hash() for at in columns})
    return {column.n_unique() for column in hashes} == {hashes.n_unique()}


def _kinds(table: Table) -> list[int]:
    """The columns whose names or cells show that they hold kinds of event."""
    named = table.matching(
        f"(properties)?({_EVENT})|.*lifecycle.*|(http|request)?method|is(page)?view"
    )
    statuses = [at for at in table.matching(".*status(code)?") if table.share(at, "^200$")]
    known = f"{_VIEW}|^(track|identify)$"
    return [at for at in table.others() if at in (*named, *statuses) or table.share(at, known)]


def check_kinds(table: Table, free: list[int]) -> None:
    """Doubt rows for a scroll, or for both ends of a step, which would each pass for a view."""
    for column in (at for at in _kinds(table) if at in free):
        if (cells := table.text(column)).n_unique() > 1:
            raise kinds_of_event(table.columns[column], cells)


def kinds_of_event(name: str, cells: pl.Series) -> Doubt:
    """The doubt whether all the kinds of event in a column are page views."""
    kinds = _by_frequency(cells)
    views = [kind for kind in kinds if re.search(f"{_VIEW}|^(page|200)$|page.?view", kind)]
    readings: dict[str, Options] = {}
    for kept in [views] if views else [[kind] for kind in kinds[:3]]:
        case = f"If only {' and '.join(map(repr, kept[:3]))} is a page view"
        readings[case] = {"where": [f"{name}={kind}" for kind in kept]}
    readings["If every row is a page view"] = _all_rows(name, kinds)
    return Doubt(f"{name!r} tells kinds of event apart: {tallied(cells)}.", readings)


def check_flags(table: Table, free: list[int]) -> None:
    """Doubt rows that a column marks as a robot's, a test's or otherwise no visitor's."""
    describing = table.matching(".*(agent|browser|device|traffic|type|class|category)|ua|env.*")
    for column in set(free) - set(table.matching(_OTHER, _PAGE, _ITEM, _PLACE)):
        name = table.columns[column]
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
        flag = re.search(_FLAG, words) and not re.search(r"\b(ab|a b|group|variant|id)\b", words)
        if not (
            flag or column in describing or table.share(column, r"(?i)^((ro)?bot|crawler)$|bot/")
        ):
            continue
        values = _by_frequency(cells := table.text(column))
        marked = [value for value in values if re.search(_ROBOT, value)]
        if re.search("traffic|user|^env", words):
            marked += [value for value in values if re.fullmatch(_FLAG, value.lower())]
        if flag and not marked:
            marked = _flagged(values, words)
        if 0 < len(marked) < len(values):
            rest = [value for value in values if value not in marked]
            kept = [f"{name}={value}" for value in rest]
            left_out = [f"{name}!={value}" for value in marked]
            shown = ", ".join(repr(value[:60]) for value in marked[:3])
            raise Doubt(
                f"{name!r} may mark rows that are no visitor's views: it is {shown} in "
                f"{several(cells.fill_null('').is_in(marked).sum(), 'row')}.",
                {
                    "To leave them out": {"where": min(left_out, kept, key=len)},
                    "To count them": _all_rows(name, values),
                },
            )


def _flagged(values: list[str], words: str) -> list[str]:
    """The values with which a column of this name marks a row."""
    unset = [value for value in values if value.lower() in _NO or value in BLANKS]
    if re.search(r"\b(valid|human)\b", words):
        return [value for value in unset if value]
    marked = [value for value in values if value not in unset]
    if re.search(r"\b(test|internal)\b", words):  # These words are in many other names too.
        return marked if all(value.lower() in _YES for value in marked) else []
    return marked if unset else marked[1:]


def _all_rows(name: str, values: list[str]) -> Options:
    """A `--where` that keeps every row, and so says that the column makes no difference."""
    if len(values) > 3 and "" not in values:
        return {"where": [f"{name}!="]}
    return {"where": [f"{name}={value}" for value in values]}


def check_counts(table: Table, free: list[int], keys: list[int], options: LogOptions) -> None:
    """Doubt a row that sums up several views, which would pass for one."""
    if options.value or options.count or options.reward == "seconds":
        return
    for column in (at for at in table.matching("(page)?views|hits|count|n") if at in free):
        rows = pl.DataFrame({str(at): table.sample(at) for at in (*keys, column)})
        size = pl.len().over(list(map(str, keys))).cast(pl.String)
        is_visits_total = rows.select((pl.col(str(column)) == size).mean()).item() > 0.9
        if not is_visits_total and table.text(column).str.contains(r"^([2-9]|[1-9]\d+)$").any():
            name = table.columns[column]
            raise Doubt(
                f"{name!r} may count several views in a row: {tallied(table.text(column))}.",
                {
                    "If a row is that many views": {"value": name},
                    "If a row is one view": {"count": ["none"]},
                },
            )


def undecided(table: Table, role: str, among: Sequence[int]) -> Doubt:
    """The doubt which of these columns has the role. The likeliest comes first."""
    readings: dict[str, Options] = {}
    for name in (table.columns[at] or str(at + 1) for at in among[:4]):
        readings[f"If it is {name!r}"] = {role: name if role in ("time", "path") else [name]}
    return Doubt(
        f"no one column is plainly the {role}. It could be "
        f"{examples(table, among or table.others())}. Name it with --{role} COLUMN.",
        readings,
    )


def examples(table: Table, columns: Sequence[int]) -> str:
    """The columns' names, each with a cell."""
    shown = ((table.columns[at][:40], table.first(at)[:40]) for at in columns[:30])
    return ", ".join(f"{name!r} (such as {cell!r})" for name, cell in shown)


def tallied(cells: pl.Series) -> str:
    """The commonest values, each with its number of rows."""
    values, cells = _by_frequency(cells), cells.fill_null("")
    shown = [
        f"{repr(x[:40]) if x else 'empty'} in {several((cells == x).sum(), 'row')}"
        for x in values[:4]
    ]
    return ", ".join(shown) + (f" and {len(values) - 4:,} more" if len(values) > 4 else "")


def _by_frequency(cells: pl.Series) -> list[str]:
    counts = cells.fill_null("").alias("value").to_frame().group_by("value", maintain_order=True)
    return counts.len().sort("len", descending=True, maintain_order=True)["value"].to_list()
