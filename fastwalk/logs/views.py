"""From a log's cells to `Visits`: what every layout shares, and the checks of the result."""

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
from fastwalk.doubts import Doubt, Options, Readings
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.logs.columns import BLANKS
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport, several
from fastwalk.logs.times import Times
from fastwalk.logs.visits import ENOUGH, Visits, sum_by
from fastwalk.tables import Table

_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_OF_A_VISIT = r"([\W_]*(path|session|visit|journey|sequence|trace|case|walk|state|node|of))*[\W_]*"
_START = re.compile(
    f"(?i)<s>|(?!/){_OF_A_VISIT}(start|init|begin|beginning|entry|entrance|root|bos|anfang|inicio"
    f"|début){_OF_A_VISIT}"
)
_END = re.compile(
    f"(?i)</s>|-[12]|(?!/){_OF_A_VISIT}(exit|exited|end|ended|stop|finish|null|none|drop.?(off|out)"
    "|bounce|leave|left|quit|eos|sink|(no.?|non.?|not.?)?conver(sion|ted)|conv|lost|churn|ende|fin)"
    f"{_OF_A_VISIT}"
)
_DECORATED = re.compile(r"(?!\(direct\))([(<\[_*#$].*[)>\]_*#$]|[$^*#])")
_ASSET = re.compile(r"(?:/|https?://)[^?]*(\.(?:css|js|ico|woff2?|gif|png|svg|jpe?g|webp))(\?.*)?")
_TAGGED = re.compile(r"[?&](utm_[a-z]+|gclid|fbclid)=.*")


class Views:
    """A log's views while it is read.

    They start as cells. A reader drops those that are `ignored`, puts the others in order, visit
    after visit, and fills in these attributes. `visits` then does what every layout needs.
    """

    page: Ints  # [views] the code of its label
    rows: Ints  # [views] the table's row that it came from
    begins: Flags  # [views] whether a visit begins here
    earned: Floats | None = None  # [views] if not 1; seconds are NaN where no event follows
    counts: Floats | None = None  # [rows] how often its visit occurred, if not once
    times: Times | None = None  # [rows]

    def __init__(self, cells: pl.Series, options: LogOptions, report: LogReport) -> None:
        """Find the `labels`, each cell's among the `codes` (or -1), and which are `ignored`."""
        self.options, self.report = options, report
        [self.codes], self.labels = encode([cells])
        names, held = list(map(_plain_label, self.labels)), set(self.labels)
        # pandas writes 7 as 7.0 where a column has gaps, and such files get joined with others.
        names = [x[:-2] if x[:-2] in held and re.fullmatch(r"\d+\.0", x) else x for x in names]
        if options.strip_query:
            names = [re.sub(r"(?<=.)\?[^#]*", "", name, count=1) for name in names]
            report.note(f"Without queries, {several(len(held), 'label')} are {len(set(names)):,}.")
        for pattern in options.group:
            matches = re.compile(fnmatch.translate(_plain_label(pattern))).match
            members = {name for name in names if matches(name) and name not in options.group}
            if not members and not options.where and pattern not in names:
                raise FastwalkError(f"{report.name}, --group: no page matches {pattern!r}.")
            names = [pattern if name in members else name for name in names]
            report.did("Grouped", len(members), "page", f"as {pattern!r}")
        if names != self.labels:
            [renamed], self.labels = encode([pl.Series(names, dtype=pl.String)])
            self.codes = np.append(renamed, np.int32(-1))[self.codes]
        self.ignored = np.isin(self.codes, codes_of(self.labels, "ignore", options))
        report.did("Ignored", self.ignored.sum(), "view", "that --ignore names")

    def keep(self, kept: Flags) -> None:
        self.page, self.rows, self.begins = self.page[kept], self.rows[kept], self.begins[kept]
        self.earned = None if self.earned is None else self.earned[kept]

    def weights(self, among: Flags) -> Floats:
        """How often each of these views occurred."""
        return np.ones(among.sum()) if self.counts is None else self.counts[self.rows[among]]

    def visits(self, layout: str) -> Visits:
        """The visits, once exits, dates and long visits are dealt with and all is checked."""
        options, report = self.options, self.report
        if len(self.page) and self.begins.all():
            self._check_single_views(layout)
        self._end_at_exits()
        if len(self.page) and "none" not in options.exit:
            self._check_markers()
            self._check_labels()
        if options.has_dates and self.times:
            began = self.times.seconds(self.rows[self.begins])
            within = np.clip(began, options.since, options.until) == began
            undated = ", or have none" if np.isnan(began).any() else ""
            self._drop(~within, f"that began outside the dates given{undated}")
        if most := options.max_length:
            long = np.diff(np.flatnonzero(self.begins), append=len(self.page)) > most
            self._drop(long, f"of more than {several(most, 'view')}")
        if not len(self.page):
            raise report.no_visits()
        labels, number = number_nodes(self.page, self.labels)
        page, start = number[self.page], np.append(np.flatnonzero(self.begins), len(self.page))
        weight, sizes, length = self.weights(self.begins), np.diff(start), self._lengths()
        longest, total = int(sizes.max()), float(weight @ sizes)
        if not most and weight.sum() >= ENOUGH and longest > max(50, total / 4):
            raise Doubt(
                f"one visit has {longest:,} of the {total:,.0f} views. It may be a robot's, or its "
                "id may stand for every unknown visitor.",
                {"To drop it": {"max_length": longest - 1}, "To keep it": {"max_length": longest}},
            )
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
            *(labels, start, page, length, weight),
            name=Path(report.name).name,
            report=tuple(report.lines),
            min_entries=ENOUGH if options.min_visits is None else options.min_visits,
            _began=self.times.seconds(self.rows[self.begins]) if self.times else None,
            _unit=options.value or options.reward or "views",
            _averaged=bool(options.value and weight.max() > 1),
        )

    def _end_at_exits(self) -> None:
        if not (codes := codes_of(self.labels, "exit", self.options)):
            return
        exits, did = np.isin(self.page, codes), self.report.did
        resumed = np.roll(exits, 1) & ~self.begins & ~exits
        did("Took", self.weights(exits).sum(), "view", "as the exit")
        did("Dropped", self.weights(exits & self.begins).sum(), "exit", "with no page before")
        did("Began", self.weights(resumed).sum(), "new visit", "after an exit")
        if self.options.value and self.earned is not None:  # The view before earns the exit's.
            owner = np.maximum.accumulate(np.arange(len(exits)) * (~exits | self.begins))
            self.earned = sum_by(owner, self.earned, len(exits))
        self.begins |= resumed
        self.keep(~exits)

    def _drop(self, visits: Flags, why: str) -> None:
        """Drop visits whole, since the rest of one would pass for an entry."""
        self.report.did("Dropped", self.weights(self.begins) @ visits, "visit", why)
        self.keep(~visits[np.cumsum(self.begins) - 1])

    def _lengths(self) -> Floats:
        """What each view earns: 1, its seconds, or its value."""
        options, earned = self.options, self.earned
        if earned is None:
            return np.ones(len(self.page))
        if options.reward == "seconds":
            last = np.isnan(earned)
            if not last.all() and not earned[~last].any():
                raise Doubt("no time passes in any visit, so --reward seconds needs finer times.")
            mean = earned[~last].sum() / max((~last).sum(), 1)
            seconds = mean if options.last_view == "mean" else float(options.last_view or 0)
            self.report.note(
                f"A visit's last view has no dwell time. Those {several(last.sum(), 'view')} "
                f"({last.mean():.0%}) earn {seconds:.4g} seconds each, which --last-view sets."
            )
            return np.where(last, seconds, earned)
        level = not np.diff(earned)[~self.begins[1:]].any() and earned[~self.begins].any()
        if level and np.ptp(earned) and not options.reward:
            raise Doubt(
                f"{options.value!r} is the same on every row of a visit, and would be earned at "
                "each. If it is the visit's total, keep it on one row only.",
                {"If each view earns it": {"reward": "views"}},
            )
        return earned

    def _check_single_views(self, layout: str) -> None:
        """Doubt a log in which no visit has a second view, unless the options explain it."""
        if self.options.layout or self.options.where or self.options.ignore:
            return
        # An unusual separator would stand between two words, or before an address.
        labels = sorted(self.labels)[:10_000] if layout == "paths" else []
        names = "\n".join(label for label in labels if not label.startswith(("/", "http")))
        marks = Counter(re.findall(r"(?<=[^\W_])[\W_]+(?=[^\W_])", names))
        marks += Counter(re.findall(r"[^\w\s/:]+(?=/\w)", "\n".join(labels)))
        likely = [mark for mark, _ in marks.most_common(3) if mark.isprintable()][:2]
        readings: Readings = {f"If {x!r} stands between pages": {"separator": x} for x in likely}
        raise Doubt(
            f"no visit has a second view: the first is {self.labels[self.page[0]][:60]!r}. "
            "A report of totals for each page holds no visits. If this isn't one, see "
            f"{'--separator' if layout == 'paths' else '--session'}.",
            readings | {"If every visit is of one view": {"layout": layout}},
        )

    def _check_markers(self) -> None:
        """Doubt labels such as Start and path_end that stand only at the ends of visits."""
        labels, seen = self.labels, np.bincount(self.page)

        def only_at(end: Flags) -> tuple[list[str], bool]:
            """The labels that stand nowhere else, and whether up to three mark every visit."""
            ends = np.bincount(self.page[end], minlength=len(seen))
            codes = np.flatnonzero((ends > 0) & (ends == seen))
            every = len(codes) <= 3 and ends[codes].sum() == ends.sum() >= max(2 * len(codes), 3)
            return sorted(labels[code] for code in codes.tolist()), every

        last = np.roll(self.begins, -1)
        (firsts, all_open), (lasts, all_close) = only_at(self.begins), only_at(last)
        if not np.ptp(self.page[last]):  # SPMF's -1 closes every visit, and every step too.
            lasts = [labels[self.page[-1]]]
        closers = [x for x in lasts if _END.fullmatch(x) or (all_close and _DECORATED.fullmatch(x))]
        openers = [
            x for x in firsts if _START.fullmatch(x) or (all_open and _DECORATED.fullmatch(x))
        ]
        # A log that marks one end of every visit by a usual name, or in capitals, may mark both.
        if all_open and all_close and len(firsts) == 1:
            capitals = firsts[0].isupper() and not "".join(labels).isupper()
            if openers or closers or capitals:
                openers, closers = firsts if openers or firsts[0].isupper() else [], lasts
        openers = [label for label in openers if label not in closers]
        if (openers or closers) and not self.begins.all():
            facts = [f"{label!r} only opens visits" for label in openers]
            facts += [f"{label!r} closes visits" for label in closers]
            cause = f"{', '.join(facts)}. Counted as a page, a marker adds a view."
            raise _no_pages(cause, {"ignore": openers, "exit": closers})

    def _check_labels(self) -> None:
        """Doubt missing values, files such as style sheets, and campaigns' tags among the pages."""
        labels = sorted(self.labels[x] for x in np.flatnonzero(np.bincount(self.page)).tolist())
        blanks = [label for label in labels if label in (*BLANKS, "undefined", "<NA>")]
        if blanks == ["NA"] and not any(label.startswith(("/", "http")) for label in labels):
            missing = self.page == self.labels.index("NA")  # It is a name, unless it only pads.
            blanks = [] if (missing[:-1] & ~missing[1:] & ~self.begins[1:]).any() else blanks
        if blanks:
            cause = f"{', '.join(map(repr, blanks))} may stand for a missing value."
            raise _no_pages(cause, {"ignore": blanks})
        if assets := [found for found in map(_ASSET.fullmatch, labels) if found]:
            kinds = sorted({f"*{found[1]}{'[?]*' if found[2] else ''}" for found in assets})
            cause = f"addresses such as {assets[0][0][:60]!r} may be pictures, scripts or styles."
            raise _no_pages(cause, {"group": kinds, "ignore": kinds})
        tagged = [label for label in labels if _TAGGED.search(label)]
        if tagged and len({_TAGGED.sub("", label) for label in labels}) < len(labels):
            cause = f"a campaign's tag, as in {tagged[0][:80]!r}, makes several pages of one."
            raise _no_pages(cause, {"strip_query": True})


def _no_pages(cause: str, remedy: Options) -> Doubt:
    """The doubt whether some labels are pages as they stand."""
    as_typed = {"exit": ["none"]}
    return Doubt(cause, {"If those aren't pages": remedy, "If every label is a page": as_typed})


def _plain_label(label: str) -> str:
    """A label in Unicode's composed form, and with plain spaces."""
    if label.isascii():
        return label
    return re.sub(r"\s", " ", re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", label)))


def codes_of(labels: Sequence[str], option: str, options: LogOptions) -> list[int]:
    """The codes of the labels that `exit` or `ignore` names. A label that no row has is a slip."""
    asked = [_plain_label(x) for x in getattr(options, option) if (option, x) != ("exit", "none")]
    for label in (label for label in asked if label not in labels):
        if not options.where:
            raise FastwalkError(f"--{option}: {unknown('page', label, labels)}")
        warn(f"--{option} names {label!r}, which is in no row that --where keeps.")
    return [labels.index(label) for label in asked if label in labels]


def read_values(table: Table, views: Views) -> Floats:
    """Each row's `--value`. An empty cell earns 0, and true earns 1."""
    column = table.named(str(views.options.value))
    cells = plain = column.values()
    sign = None
    if not cells.dtype.is_numeric():
        cells = column.text().replace(BLANKS, None)
        # Only one currency's sign is taken off, so that a mix of currencies is refused.
        sign = cells.str.extract(r"(\p{Sc})").drop_nulls().first()
        bare = cells.str.replace(str(sign or "$"), "", literal=True).str.strip_chars()
        plain = bare.str.to_lowercase().replace(_TRUTHS)
    with table.locating_errors(cells, column):
        # Money seldom has three decimals, so 1.200 € may well be over a thousand.
        value = table.parse(plain, views.options.decimal, bool(sign)).cast(pl.Float64).fill_null(0)
        if (bad := (value < 0) | (value > 1e100)).any():
            raise BadCell(bad, "isn't from 0 to 1e100. Take a refund off its sale, or drop it.")
    if lost := value.filter(~np.isin(np.arange(len(value)), views.rows, kind="table")).sum():
        warn(f"The rows left out hold {lost:,.2f} of {column}.")
    return value.to_numpy()
