"""From a log's cells to `Visits`: what every layout shares, and the checks of the result."""

import dataclasses
import fnmatch
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.cells import BadCell, encode, number_nodes, warn_of_lookalikes
from fastwalk.doubts import Doubt, Readings
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.logs.columns import BLANKS
from fastwalk.logs.flows import sum_by
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.visits import ENOUGH, Visits
from fastwalk.tables import Table

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_OF_A_VISIT = r"([\W_]*(path|session|visit|journey|sequence|trace|case|walk|state|node|of)[\W_]*)*"
_MARKER = r"(?i)(?!/)[\W_]*{0}({1}){0}[\W_]*"
_START = re.compile(
    _MARKER.format(
        _OF_A_VISIT, "start|init|begin|beginning|entry|entrance|root|bos|anfang|inicio|début"
    )
    + "|<s>"
)
_END = re.compile(
    _MARKER.format(
        _OF_A_VISIT,
        "exit|exited|end|ended|stop|finish|null|none|drop.?(off|out)|bounce|leave|left|quit|eos|sink"
        "|(no.?|non.?|not.?)?conver(sion|ted)|conv|lost|churn|ende|fin",
    )
    + "|</s>|-[12]"
)
_DECORATED = re.compile(r"(?!\(direct\))([(<\[_*#$].*[)>\]_*#$]|[$^*#])")
_ASSET = re.compile(r"(?:/|https?://)[^?]*(\.(?:css|js|ico|woff2?|gif|png|svg|jpe?g|webp))(\?.*)?")
_TAGGED = re.compile(r"[?&](utm_[a-z]+|gclid|fbclid)=.*")
_ROBOT = 500  # views, which few people make in one visit
_AS_IT_STANDS = {"exit": ["none"]}


@dataclasses.dataclass(frozen=True, eq=False)
class Views:
    """A log's views, visit after visit. Each array has an entry per view."""

    labels: Sequence[str]
    page: Ints
    begins: Flags  # whether a visit begins here
    weight: Floats | None = None  # of the view's visit, if not 1
    earned: Floats | None = None  # if not 1; seconds are NaN where no event follows
    time: Floats | None = None  # in seconds

    def keep(self, kept: Flags) -> "Views":
        arrays = self.page, self.begins, self.weight, self.earned, self.time
        return Views(self.labels, *(None if x is None else x[kept] for x in arrays))  # type: ignore[arg-type]

    def count(self, among: Flags) -> float:
        return float(among.sum() if self.weight is None else self.weight[among].sum())


def plain_label(label: str) -> str:
    """A label in Unicode's composed form, and with plain spaces."""
    if label.isascii():
        return label
    return re.sub(r"\s", " ", re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", label)))


def pages(
    cells: pl.Series, options: LogOptions, report: LogReport
) -> tuple[Ints, list[str], Flags]:
    """Each cell's code or -1, the codes' labels, and which cells are to be ignored."""
    [page], labels = encode([cells])
    names, held = list(map(plain_label, labels)), set(labels)
    # pandas writes 7 as 7.0 where a column has gaps, and such files get joined with others.
    names = [
        x[:-2] if x.endswith(".0") and x[:-2].isdigit() and x[:-2] in held else x for x in names
    ]
    if options.strip_query:
        names = [re.sub(r"(?<=.)\?[^#]*", "", name, count=1) for name in names]
        report.note(f"Without queries, {several(len(labels), 'label')} became {len(set(names)):,}.")
    for pattern in options.group:
        matches = re.compile(fnmatch.translate(plain_label(pattern))).match
        members = {name for name in names if matches(name) and name not in options.group}
        if not members and not options.where and pattern not in names:
            raise FastwalkError(f"{report.name}, --group: no page matches {pattern!r}.")
        names = [pattern if name in members else name for name in names]
        report.note(f"Grouped {several(len(members), 'page')} as {pattern!r}.")
    if names != labels:
        [renamed], labels = encode([pl.Series(names, dtype=pl.String)])
        page = np.append(renamed, np.int32(-1))[page]
    ignored = np.zeros(len(labels) + 1, bool)
    ignored[codes_of(labels, "ignore", options)] = True
    if options.ignore:
        report.note(f"Ignored {several(ignored[page].sum(), 'view')} that --ignore names.")
    return page, labels, ignored[page]


def codes_of(labels: Sequence[str], option: str, options: LogOptions) -> list[int]:
    """The codes of the labels that `exit` or `ignore` names. A label that no row has is a slip."""
    asked = [label for label in getattr(options, option) if (option, label) != ("exit", "none")]
    asked, code = list(map(plain_label, asked)), {x: at for at, x in enumerate(labels) if asked}
    for label in (label for label in asked if label not in code):
        if not options.where:
            raise FastwalkError(f"--{option}: {unknown('page', label, labels)}")
        warn(f"--{option} names {label!r}, which is in no row that --where keeps.")
    return [code[label] for label in asked if label in code]


def values(table: Table, options: LogOptions) -> Floats | None:
    """The column of `--value`. An empty cell earns 0, and true earns 1."""
    if options.value is None:
        return None
    column = table.named(options.value)
    cells = column.values()
    if not cells.dtype.is_numeric():
        cells = column.text()
        cells = cells.set(cells.is_in(BLANKS).fill_null(False), None)
    with table.locating_errors(cells, column):
        plain, sign = cells, None
        if cells.dtype == pl.String:
            # Only one currency's sign is taken off, so that a mix of currencies is refused.
            sign = cells.str.extract(r"(\p{Sc})").drop_nulls().first()
            bare = cells.str.replace(str(sign or "$"), "", literal=True).str.strip_chars()
            plain = bare.str.to_lowercase().replace(_TRUTHS)
        # Money seldom has three decimals, so 1.200 € may well be over a thousand.
        numbers = table.parse(plain, options.decimal, bool(sign)).cast(pl.Float64).fill_null(0)
        if (bad := (numbers < 0) | (numbers > 1e100)).any():
            raise BadCell(
                bad, "isn't from 0 to 1e100. Take a refund off its sale, or leave it out."
            )
    return numbers.to_numpy()


def note_lost(value: Floats | None, kept: Flags, options: LogOptions) -> None:
    """Say how much of `--value` is in the rows that other options leave out."""
    if value is not None and (lost := value[~kept].sum()):
        warn(f"The rows left out hold {lost:,.2f} of {options.value!r}.")


def assemble(views: Views, options: LogOptions, report: LogReport) -> Visits:
    """The visits, once exits, dates and long visits are dealt with and the result is checked."""
    if len(views.page):
        views = _end_at_exits(views, options, report)
    if len(views.page) and "none" not in options.exit:
        _check_markers(views)
        _check_labels(views, options)
    if options.has_dates and views.time is not None:
        began = views.time[views.begins]
        within = np.clip(began, options.since, options.until) == began
        undated = ", or have none" if np.isnan(began).any() else ""
        views = _drop(views, ~within, f"that began outside the dates given{undated}", report)
    if most := options.max_length:
        long = np.diff(np.flatnonzero(views.begins), append=len(views.page)) > most
        views = _drop(views, long, f"of more than {several(most, 'view')}", report)
    if not len(views.page):
        raise report.no_visits()
    labels, number = number_nodes(views.page, views.labels)
    page, start = number[views.page], np.append(np.flatnonzero(views.begins), len(views.page))
    weight = np.ones(len(start) - 1) if views.weight is None else views.weight[start[:-1]]
    length = np.ones(len(page)) if views.earned is None else views.earned
    if options.reward == "seconds":
        length = _seconds(length, options.last_view, report)
    if not options.max_length:
        _check_longest(np.diff(start), weight, report)
    if options.value and not options.reward and views.weight is None:
        _check_value(length, start, options.value)
    total = weight @ np.diff(start)
    report.note(
        f"Kept {several(weight.sum(), 'visit')}, with {several(total, 'view')} of "
        f"{several(len(labels), 'page')}: {total / weight.sum():,.2f} views a visit."
    )
    for visit, (first, end) in enumerate(itertools.pairwise(start[:4])):
        shown = " > ".join(labels[at][:60] for at in page[first : min(end, first + 8)])
        more = f" and {end - first - 8:,} more" if end - first > 8 else ""
        often = f", {several(weight[visit], 'time')}" if weight[visit] != 1 else ""
        report.note(f"Visit {visit + 1}{often}: {shown}{more}")
    warn_of_lookalikes(labels, report.name)
    return Visits(
        labels,
        start,
        page,
        length,
        weight,
        name=Path(report.name).name,
        report=tuple(report.lines),
        min_entries=ENOUGH if options.min_visits is None else options.min_visits,
        _began=None if views.time is None else views.time[start[:-1]],
        _column=options.value,
        _averaged=bool(options.value and weight.max() > 1),
    )


def _end_at_exits(views: Views, options: LogOptions, report: LogReport) -> Views:
    if not (codes := codes_of(views.labels, "exit", options)):
        return views
    exits = np.isin(views.page, codes)
    resumed = np.append(False, exits[:-1]) & ~views.begins & ~exits
    report.note(f"Took {several(views.count(exits), 'view')} as the exit.")
    if empty := views.count(exits & views.begins):
        report.note(f"Dropped {several(empty, 'exit')} with no page before.")
    if resumed.any():
        report.note(f"Began {several(views.count(resumed), 'new visit')} after an exit.")
    earned = views.earned
    if options.value and earned is not None:  # the view before an exit earns the exit's value
        owner = np.maximum.accumulate(np.arange(len(exits)) * (~exits | views.begins))
        earned = sum_by(owner, earned, len(exits))
    return dataclasses.replace(views, begins=views.begins | resumed, earned=earned).keep(~exits)


def _drop(views: Views, visits: Flags, why: str, report: LogReport) -> Views:
    """Drop visits whole, since the rest of one would pass for an entry."""
    gone = visits[np.cumsum(views.begins) - 1]
    report.note(f"Dropped {several(views.count(gone & views.begins), 'visit')} {why}.")
    return views.keep(~gone)


def _seconds(dwell: Floats, last_view: str | float | None, report: LogReport) -> Floats:
    """What each view earns, where a visit's last one has no dwell time."""
    last = np.isnan(dwell)
    if not last.all() and not dwell[~last].any():
        raise Doubt("no time passes within any visit, so --reward seconds needs a finer --time.")
    if last_view == "mean":
        earned = 0.0 if last.all() else float(dwell[~last].mean())
    else:
        earned = float(last_view or 0)
    report.note(
        f"A visit's last view has no dwell time. Those {several(last.sum(), 'view')} "
        f"({last.mean():.0%}) earn {earned:.4g} seconds each, which --last-view sets."
    )
    return np.where(last, earned, dwell)


def check_second_views(views: Views, layout: str, options: LogOptions) -> None:
    """Doubt a log in which no visit has a second view, unless the user's options explain it."""
    if options.layout or options.where or options.ignore:
        return
    if not len(views.page) or not views.begins.all():
        return
    readings: Readings = {}
    advice = "see --session"
    if layout == "paths":
        names = [
            label for label in sorted(views.labels)[:10_000] if not label.startswith(("/", "http"))
        ]
        marks = Counter(re.findall(r"(?<=[^\W_])[\W_]+(?=[^\W_])", "\n".join(names)))
        marks += Counter(re.findall(r"[^\w\s/:]+(?=/\w)", "\n".join(views.labels[:10_000])))
        for mark in [mark for mark, _ in marks.most_common(3) if mark.isprintable()][:2]:
            readings[f"If {mark!r} stands between pages"] = {"separator": mark}
        advice = "see --separator"
    raise Doubt(
        f"no visit has a second view: the first is {views.labels[views.page[0]][:60]!r}. "
        f"A report of totals for each page holds no visits. If this isn't one, {advice}.",
        readings | {"If every visit is of one view": {"layout": layout}},
    )


def _check_markers(views: Views) -> None:
    """Doubt labels such as Start and path_end that stand only at the ends of visits."""
    labels, seen = views.labels, np.bincount(views.page)

    def only_at(end: Flags) -> tuple[list[str], bool]:
        """The labels that stand nowhere else, and whether one to three of them mark every visit."""
        ends = np.bincount(views.page[end], minlength=len(seen))
        codes = np.flatnonzero((ends > 0) & (ends == seen))
        every = len(codes) <= 3 and ends[codes].sum() == ends.sum() >= max(2 * len(codes), 3)
        return sorted(labels[code] for code in codes.tolist()), every

    last = np.append(views.begins[1:], True)
    (firsts, all_open), (lasts, all_close) = only_at(views.begins), only_at(last)
    if (closing := views.page[last]).min() == closing.max():  # as SPMF's -1 does
        lasts = [labels[closing[0]]]
    closers = [x for x in lasts if _END.fullmatch(x) or (all_close and _DECORATED.fullmatch(x))]
    openers = [x for x in firsts if _START.fullmatch(x) or (all_open and _DECORATED.fullmatch(x))]
    # A log that marks one end of every visit by a usual name, or in capitals, may mark both.
    if (
        all_open
        and all_close
        and len(firsts) == 1
        and (openers or closers or (firsts[0].isupper() and not "".join(labels).isupper()))
    ):
        openers, closers = firsts if openers or firsts[0].isupper() else [], lasts
    openers = [label for label in openers if label not in closers]
    if (openers or closers) and not views.begins.all():
        facts = [f"{label!r} only opens visits" for label in openers]
        facts += [f"{label!r} closes visits" for label in closers]
        raise Doubt(
            f"{', '.join(facts)}. Counted as a page, a marker adds a view.",
            {
                "If such a label is a marker": {"ignore": openers, "exit": closers},
                "If it is a page": _AS_IT_STANDS,
            },
        )


def _check_labels(views: Views, options: LogOptions) -> None:
    """Doubt missing values, files such as style sheets, and campaigns' tags, among the pages."""
    labels = sorted(views.labels[code] for code in np.flatnonzero(np.bincount(views.page)).tolist())
    blanks = [label for label in labels if label in (*BLANKS, "undefined", "<NA>")]
    if blanks == ["NA"]:  # It is also a name, unless it only pads the ends of visits.
        missing = views.page == views.labels.index("NA")
        goes_on = missing[:-1] & ~missing[1:] & ~views.begins[1:]
        addresses = sum(label.startswith(("/", "http")) for label in labels)
        blanks = [] if goes_on.any() and not addresses else blanks
    if blanks:
        raise Doubt(
            f"{', '.join(map(repr, blanks))} may stand for a missing value, and not for a page.",
            {"To leave those out": {"ignore": blanks}, "If they are pages": _AS_IT_STANDS},
        )
    if assets := [found for found in map(_ASSET.fullmatch, labels) if found]:
        kinds = sorted({f"*{found[1]}{'[?]*' if found[2] else ''}" for found in assets})
        raise Doubt(
            f"{several(len(assets), 'address')} such as {assets[0][0][:60]!r} may be pictures, "
            "scripts or styles, which a browser fetches with a page.",
            {
                "To leave those out": {"group": kinds, "ignore": kinds},
                "If they are pages": _AS_IT_STANDS,
            },
        )
    tagged = [label for label in labels if _TAGGED.search(label)]
    if tagged and len({_TAGGED.sub("", label) for label in labels}) < len(labels):
        raise Doubt(
            f"a campaign's tag, as in {tagged[0][:80]!r}, makes several pages of one.",
            {
                "If a query is no part of a page": {"strip_query": True},
                "If they are different pages": _AS_IT_STANDS,
            },
        )


def _check_longest(sizes: Ints, weight: Floats, report: LogReport) -> None:
    """Doubt a visit with over a quarter of all views, which is seldom one person's."""
    longest, total = int(sizes.max()), float(weight @ sizes)
    if weight.sum() >= ENOUGH and longest > max(_ROBOT / 10, total / 4):
        raise Doubt(
            f"one visit has {longest:,} of the {total:,.0f} views. It may be a robot's, or its id "
            "may stand for every unknown visitor.",
            {"To leave it out": {"max_length": longest - 1}, "To keep it": {"max_length": longest}},
        )
    if longest > _ROBOT:
        report.note(
            f"The longest visit has {longest:,} views. To leave out robots, add --max-length N."
        )


def _check_value(value: Floats, start: Ints, name: str) -> None:
    """Doubt a value that may be a visit's total, repeated on each of its rows."""
    least, most = (extreme.reduceat(value, start[:-1]) for extreme in (np.minimum, np.maximum))
    if (least == most).all() and least[np.diff(start) > 1].any() and np.ptp(value):
        raise Doubt(
            f"{name!r} is the same on every row of a visit, and would be earned at each. "
            "If it is the visit's total, keep it on one row only.",
            {"If each view earns it": {"reward": "views"}},
        )
