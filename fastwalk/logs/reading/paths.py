"""Paths: each visit written out as its pages, with a separator between them."""

import contextlib

import numpy as np
import polars as pl

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.logs.reading import columns, selecting
from fastwalk.logs.reading.options import LogOptions
from fastwalk.logs.reading.views import Views
from fastwalk.logs.report import LogReport, several
from fastwalk.tables import Table, read_errors
from fastwalk.text import is_number
from fastwalk.times import Times

ARROWS = (" > ", "-->", "->", "=>", "→", " » ", " › ", ">")
# Each of these turns up inside pages' names more often than those before it.
_SEPARATORS = (*ARROWS, "\t", ";", "|", ",", " ")
_MOST = 1e15  # visits on one path, so that counts stay whole numbers in floating point


def holds_paths(table: Table, column: int) -> bool:
    """Whether the cells are whole visits, and not one page each."""
    arrows = "|".join([r"^[\[(]", *ARROWS])
    lists = r"^[^/]*[;|,\t]|[;|, ]\s*(/|https?://)"
    return table.share(column, arrows) > 0 or table.share(column, lists) > 0.2


def read(table: Table, options: LogOptions, report: LogReport) -> Views:
    """A table with a column of paths, and perhaps of how often and when each was taken."""
    column = table.named(options.path) if options.path else columns.require(table, "path")
    counts = _count_columns(table, column, options)
    paths = table.values(column)
    counted = " + ".join(repr(table.columns[count]) for count in counts)
    report.note(
        f"Read {several(len(paths), 'path')} from {table.columns[column]!r}, "
        + (f"counted by {counted}." if counts else "each counted once.")
    )
    each = [table.amounts(at, most=_MOST, decimal=options.decimal, whole=True) for at in counts]
    weight = np.sum(each, axis=0) if counts else None
    pages: pl.Series | None
    if isinstance(paths.dtype, pl.List | pl.Array):
        with read_errors(f"the paths of {table.name}"):
            pages = paths.cast(pl.List(pl.String))
    else:
        paths = pl.select(plain_spaces(pl.lit(table.text(column)))).to_series()
        given = None if options.separator == table.separator else options.separator
        if (pages := as_lists(paths, report)) is None:
            pages = split(paths, given or separator_of(paths, table.name), report)
    times = None
    # Paths need no time, so a column that nobody asked for is no reason to refuse them.
    with contextlib.suppress(*() if options.time or options.has_dates else (FastwalkError,)):
        when = table.named(options.time) if options.time else columns.choose(table, "time")
        times = None if when is None else selecting.times(table, when, options)
    dated = selecting.calendar(table, times, options, report)
    return flatten(pages, options, report, weight, selecting.values(table, options), dated)


def _count_columns(table: Table, path: int, options: LogOptions) -> list[int]:
    if options.count == ("none",) and not table.matching("none"):
        return []
    if options.count:
        return list(dict.fromkeys(map(table.named, options.count)))
    earned = table.named(options.value) if options.value else None
    if (count := columns.choose(table, "count")) is not None and count != earned:
        return [count]
    if len(both := table.matching("totalconversions|totalnull")) == 2:  # ChannelAttribution's
        return both
    ids = table.matching("|id|no|row|pathid", *columns.NAMES["session"], *columns.NAMES["time"])
    numeric = [at for at in table.others(path, earned, *ids) if is_number(table.first(at))]
    # A row with a visitor and a time is one visit, whatever else is noted of it.
    single = all(table.matching(*columns.NAMES[role]) for role in ("session", "time"))
    if numeric and not single:
        raise FastwalkError(
            f"{columns.undecided(table, 'count', numeric)} Or count each row once: --count none."
        )
    return []


def plain_spaces(paths: pl.Expr) -> pl.Expr:
    """Text copied from a web page has no-break spaces around its arrows."""
    return paths.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)


def as_lists(paths: pl.Series, report: LogReport) -> pl.Series | None:
    """The pages, if every path is written `['a', 'b']` or `[1, 2]`, as pandas saves a list."""
    item = r"""'[^']*'|"[^"]*"|\d+"""
    whole = rf"^\[\s*(?:(?:{item})[\s,]*)*\]$"
    if not len(paths) or not all(part.str.contains(whole).all() for part in (paths[:9], paths)):
        return None
    report.note("Read each path as a list in brackets.")
    unquoted = pl.element().str.replace(r"""^['"](.*)['"]$""", "$1")
    return paths.str.extract_all(item).list.eval(unquoted)


def separator_of(paths: pl.Series, name: str) -> str:
    """What stands between pages: the first of the usual separators that the paths hold."""
    found = {}
    for separator in _SEPARATORS:
        if holding := int(paths.str.contains(separator, literal=True).sum()):
            found[separator] = holding
    if not found:
        return " "
    first = next(iter(found))
    if first == " ":
        _refuse_joiners(paths, found[first], name)
    for other, holding in found.items():
        # A separator that is much rarer than a later one may just be part of some page's name.
        # That is seldom so of an arrow, and the later one is often a space within names.
        least = (0.05 if first == " > " else 0.5) * (0.1 if other == " " else 1)
        if found[first] < least * holding:
            raise FastwalkError(
                f"{name}: {first!r} is in {several(found[first], 'path')} and {other!r} is in "
                f"{holding:,}. Say which stands between pages with --separator."
            )
    return first


def _refuse_joiners(paths: pl.Series, spaced: int, name: str) -> None:
    """Split at spaces, `a / b` would pass through a page named `/`."""
    for mark in "-", "/", ":", "+":
        joined = paths.str.contains(f" {mark} ", literal=True).sum()
        if 2 * joined > spaced and not paths.str.contains(rf"^[{mark}]( |$)| [{mark}]$").any():
            raise FastwalkError(
                f"{name}: {mark!r} could be a page, or stand between pages. "
                f"Add --separator ' {mark} ' or --separator space."
            )


def split(paths: pl.Series, separator: str, report: LogReport) -> pl.Series:
    """Each path as a list of pages, some of which may be empty or padded."""
    report.note(f"Split paths at {separator!r}.")
    if separator == " ":
        return paths.str.replace_all("\t", " ", literal=True).str.split(" ")
    if separator == " > ":  # an arrow at either end has lost its outer space
        paths = paths.str.strip_suffix(" >").str.strip_prefix("> ")
    pages = paths.str.strip_suffix(separator).str.split(separator)
    if separator == " > " and paths.str.contains("[^ ]> | >[^ =]|[^ ]>[^ ]").any():
        report.warn("Some pages have '>' in their names. To split there too, add --separator '>'.")
    return pages


def flatten(
    pages: pl.Series,
    options: LogOptions,
    report: LogReport,
    weight: Floats | None = None,
    value: Floats | None = None,
    times: Times | None = None,
) -> Views:
    """The views in a list of pages for each path. A path's `value` is shared by its count."""
    sizes = pages.list.len().fill_null(0).to_numpy()
    names = pages.filter(sizes > 0).explode().str.strip_chars()
    page, labels, ignored = selecting.pages(names.replace("", None), options, report)
    path, kept = np.repeat(np.arange(len(pages), dtype=np.int32), sizes), page >= 0
    if empty := len(pages) - np.count_nonzero(np.bincount(path[kept])):
        report.warn(f"Dropped {several(empty, 'path')} with no pages.")
    if weight is not None and not weight.all():
        report.note(f"Dropped {several(np.sum(weight == 0), 'path')} with a count of 0.")
        kept &= weight[path] > 0
    page, path = page[kept & ~ignored], path[kept & ~ignored]
    begins, count = np.diff(path, prepend=-1) != 0, None if weight is None else weight[path]
    if value is not None:  # It is earned at the path's last view.
        selecting.check_lost(value, np.bincount(path, minlength=len(value)) > 0, options, report)
        value = value[path] * (np.diff(path, append=-1) != 0) / (1 if count is None else count)
    return Views(labels, page, begins, count, value, times and times.seconds(path))
