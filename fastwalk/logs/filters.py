"""Which rows of a log are page views: those that `--where` or a vendor's export keeps.

A column left over raises a doubt if it could change the answer, as a kind of event, a flag for
robots, a host or a count can. A country, a device or a referrer can't.
"""

import re

import numpy as np
import polars as pl

from fastwalk.cells import encode
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError, unknown
from fastwalk.logs import columns
from fastwalk.logs.options import Condition, LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.views import Views
from fastwalk.tables import Column, Table

# For each vendor: a column that only it has, its column of kinds, and the kind that is a view.
_EXPORTS = {
    "GA4": ("userpseudoid", "eventname", "page_view"),
    "Snowplow": ("derivedtstamp", "event", "page_view"),
    "PostHog": ("distinctid", "event", "$pageview"),
    "Mixpanel": ("(properties)?distinctid", "event", "$mp_web_page_view"),
    "Amplitude": ("amplitudeid", "eventtype", "[Amplitude] Page Viewed"),
}
_EXPORTED = {
    "page": "pagelocation|pageurl|(properties)?currenturl|(eventproperties)?amplitudepageurl",
    "time": "eventtimestamp|derivedtstamp|timestamp|(properties)?time|eventtime",
}
_ROBOT = r"(?i)\b(ro)?bots?\b|bot[-/;)]|\w{4}bot$|crawler|spider|headless"
_UNWANTED = (
    r"\b((is)?(ro)?bot(flag)?|crawler|spider|excluded?|ignored?|spam|fraud|duplicate|invalid|debug"
    r"|internal|staff|employee|test|prefetch|deleted|synthetic|automated|monitor|suspicious"
    r"|filtered|staging|headless|blocked)s?\b"
)
_DESCRIBING = ".*(agent|browser|device|traffic|type|class|category)|ua|env.*"
_HOST = (
    "(?!.*(mail|network|isp|client|remote|user|session)).*(host|hostname|domain|subdomain|site)"
    "(id|name)?|idsite|appid|servername"
)
_KIND = ".*(type|kind|event)|(event|hit|action)?(category|class|group|code)|interaction"
_YES, _NO = ["1", "true", "t", "yes", "y", "x"], ["", "0", "false", "f", "no", "n"]


def with_export(table: Table, options: LogOptions, report: LogReport) -> LogOptions:
    """The options, and what a known export settles of those that the user didn't give."""
    for vendor, (signature, kind, view) in _EXPORTS.items():
        kinds = table.matching(kind)
        if len(kinds) != 1 or not table.matching(signature) or view not in kinds[0].sample:
            continue
        if kinds[0] in map(table.named, options.page):
            break
        added = {
            role: found[0].name
            for role, names in _EXPORTED.items()
            if len(found := table.matching(names)) == 1 and not getattr(options, role)
        }
        if kinds[0] not in filtered(table, options) and any(map(columns.is_address, table.columns)):
            added["where"] = f"{kinds[0].name}={view}"
        if added:
            taken = ", ".join(f"--{option} {value!r}" for option, value in added.items())
            report.note(f"This is an export of {vendor}, so took {taken}.")
        return options.plus(added)
    return options


def filtered(table: Table, options: LogOptions) -> list[Column]:
    """The columns that `--where` names."""
    return list(dict.fromkeys(table.named(condition.column) for condition in options.where))


def left_over(table: Table, taken: list[Column], options: LogOptions) -> list[Column]:
    """The columns that are neither `taken` nor named by an option."""
    named = columns.given(table, [options.value, options.time, *options.session, *options.count])
    return table.others(*taken, *named, *filtered(table, options))


def kept_rows(table: Table, options: LogOptions, report: LogReport) -> Table:
    """The table of the rows that `--where` asks for."""
    if not options.where:
        return table
    masks = []
    for column in filtered(table, options):
        cells = column.text().fill_null("")
        conditions = [each for each in options.where if table.named(each.column) == column]
        wanted = _wanted(cells.unique(maintain_order=True), conditions, column.name)
        masks.append(cells.is_in(wanted.implode()))
    kept = pl.select(pl.all_horizontal(masks)).to_series()
    asked = " and ".join(map(str, filtered(table, options)))
    report.note(f"Kept {kept.sum():,} of {several(len(kept), 'row')} by their {asked}.")
    if not kept.any():
        raise report.no_visits()
    return table.where(kept.to_numpy())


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
        same, other = {"where": [f"{name}={cell}"]}, {"where": [f"{name}!={cell}"]}
        raise Doubt(
            f"{name!r} also holds {cell!r}, which differs only in letter case from a value kept.",
            {"If it is the same value": same, "If it is another": other},
        )
    left_out = cells.is_in(asked.filter(~keep).implode())
    return held.filter(~left_out & ~unnamed if keep.any() else ~left_out)


def check_columns(
    free: list[Column], keys: list[Column], page: Column, options: LogOptions
) -> None:
    """Doubt each column left over in a table of events that could change the answer."""
    for column in free:
        if not options.page:
            _check_host(column, page)
        check_flag(column)
        if columns.is_kind(column) and column.text().n_unique() > 1:
            raise _kinds_of_event(column)
        if not (options.value or options.count or options.reward == "seconds"):
            _check_count(column, keys)


def check_unnamed_kinds(free: list[Column], views: Views) -> None:
    """Doubt a column of a few values that behaves as a kind of event does, whatever its name.

    Such a column belongs neither to the page nor to the session. Unless its name hints at a kind,
    its rarer values must also stand on rows that repeat the page before.
    """
    for column in (x for x in free if not x.is_named(columns.INCIDENTAL, columns.AMOUNT)):
        hinted = column.is_named(_KIND) and not column.is_named("page(type|kind)")
        unlikely = column.is_named("page.*") or column.share(r"(?i)^(/|http|\d|true$|false$)")
        few = 1 < column.sample.n_unique() <= min(12, len(column.sample) / 2)
        if not few or (unlikely and not hinted):
            continue
        [kind], _ = encode([column.text().fill_null("")[views.rows]])
        changes = (np.diff(kind) != 0) & ~views.begins[1:]
        by_page = pl.DataFrame([views.page, kind]).n_unique() == len(np.unique(views.page))
        if by_page or not changes.any():
            continue
        rare = kind[1:] != np.bincount(kind[views.begins]).argmax()  # Visits begin with a view.
        again = (views.page[1:] == views.page[:-1]) & changes & rare
        if hinted or again.sum() >= max(0.8 * (rare & changes).sum(), 0.5 * rare.sum()):
            raise _kinds_of_event(column)


def _kinds_of_event(column: Column) -> Doubt:
    """The doubt whether all the kinds of event in a column are page views."""
    kinds = list(columns.tally(column.text()))
    views = [kind for kind in kinds if re.search(f"{columns.VIEW}|^(page|200)$|page.?view", kind)]
    choices = [views] if views else [[kind] for kind in kinds[:3]]
    cause = f"{column} tells kinds of event apart: {columns.tallied(column.text())}."
    cases = {f"If only {' and '.join(map(repr, x[:3]))} is a page view": x for x in choices}
    return Doubt(cause, _keeping(column, cases | {"If every row is a page view": kinds}, kinds))


def _keeping(column: Column, cases: dict[str, list[str]], values: list[str]) -> Readings:
    """For each case, the shortest `--where` that keeps just its part of the column's values."""
    readings: Readings = {}
    for case, kept in cases.items():
        others = sorted({*values} - {*kept} or {""} - {*kept})  # COLUMN!= keeps every filled row.
        sign, named = ("!=", others) if 0 < len(others) < len(kept) else ("=", kept)
        readings[case] = {"where": [f"{column.name}{sign}{value}" for value in named]}
    return readings


def check_flag(column: Column) -> None:
    """Doubt rows that a column marks as a robot's, a test's or otherwise no visitor's."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", column.name).lower()
    is_flag = re.search(rf"{_UNWANTED}|\b(valid|human)\b", words)
    is_flag = None if re.search(r"\b(ab|a b|group|variant|id)\b", words) else is_flag
    tells = (
        is_flag or column.is_named(_DESCRIBING) or column.share(r"(?i)^(ro)?bot$|bot/|^crawler$")
    )
    if not tells or column.is_named(columns.OTHER, columns.URL, columns.ITEM, columns.PLACE):
        return
    counts = columns.tally(column.text())
    marked = {value for value in counts if re.search(_ROBOT, value)}
    if not marked and re.search("traffic|user|^env", words):
        marked = {value for value in counts if re.fullmatch(_UNWANTED, value.lower())}
    if not marked and is_flag:
        marked = set(_flagged(list(counts), words))
    if 0 < len(marked) < len(counts):
        shown = columns.tallied(column.text().fill_null("").filter(column.text().is_in(marked)))
        kept = [value for value in counts if value not in marked]
        cases = {"To leave them out": kept, "To count them": list(counts)}
        cause = f"{column} may mark rows that are no visitor's views: it is {shown}."
        raise Doubt(cause, _keeping(column, cases, list(counts)))


def _flagged(values: list[str], words: str) -> list[str]:
    """The values with which a column of this name marks a row."""
    unset = [value for value in values if value.lower() in _NO or value in columns.BLANKS]
    if re.search(r"\b(valid|human)\b", words):
        return [value for value in unset if value]
    marked = [value for value in values if value not in unset]
    if re.search(r"\b(test|internal)\b", words):  # These words are in many other names too.
        return marked if all(value.lower() in _YES for value in marked) else []
    return marked if unset else marked[1:]


def _check_host(host: Column, page: Column) -> None:
    """Doubt a page that is on several hosts."""
    # Under any name, the hosts of one site share a word. Those that visitors come from don't.
    sites = host.sample.drop_nulls().str.extract(r"^[\w.:/-]*?([\w-]+)\.[a-z]{2,}$")
    is_host = host.is_named(_HOST) or (sites.n_unique() == 1 and not sites.has_nulls())
    if is_host and (host.is_named("origin") or not host.is_named(columns.OTHER)):
        pairs = pl.DataFrame({"host": host.text(), "page": page.text()}).drop_nulls()
        if pairs.n_unique() > pairs["page"].n_unique():
            cause = f"{host} holds {columns.tallied(host.text())}, and some {page} is on several."
            raise Doubt(cause, columns.readings("page", [host, page], [page]))


def _check_count(column: Column, keys: list[Column]) -> None:
    """Doubt a row that sums up several views, which would pass for one."""
    if not column.is_named("(page)?views|hits|count|n"):
        return
    rows = pl.DataFrame({str(each.position): each.sample for each in (*keys, column)})
    size = pl.len().over(rows.columns[:-1]).cast(pl.String)
    is_visits_total = rows.select((pl.last() == size).mean()).item() > 0.9
    if not is_visits_total and column.text().str.contains(r"^([2-9]|[1-9]\d+)$").any():
        raise Doubt(
            f"{column} may count several views in a row: {columns.tallied(column.text())}.",
            {"If it does": {"value": column.name}, "If a row is one view": {"count": ["none"]}},
        )
