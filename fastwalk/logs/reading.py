"""From a file or a DataFrame to visits or a fitted graph, or to a refusal that lists every doubt.

`layouts` finds a file's table and tells its layout. `events` then reads a view a row, and `paths` a
visit a row. Both give `Views`, which are checked and made into `Visits`. A `clickstream` has no
visits, only `Flows`.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import polars as pl

from fastwalk import specs
from fastwalk.doubts import read_or_refuse
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.logs import clickstream, events, filters, layouts, paths
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import LogReport
from fastwalk.logs.visits import Flows, Visits
from fastwalk.tables import LINE, Table, TextFile, load


def read_log(log: Any, **options: Any) -> Visits:
    """The visits in a file, or in a pandas or Polars DataFrame. Their `report` says what was read.

    A log that can be read in only one way needs no option. Any other is refused, with the options
    for each reading. An option that may be repeated takes a list, and `where` a mapping too.
    """
    visits = read_any(log, options)
    if isinstance(visits, Flows):
        raise FastwalkError(
            f"{visits.name} is a clickstream: it counts clicks on links, and holds no visits to "
            "replay. Make a graph of it with `fastwalk fit`, and run that."
        )
    return visits


def _list_options(function: Any) -> None:
    """Show the log options in a function's signature and help."""
    fields, keyword = dataclasses.fields(LogOptions), inspect.Parameter.KEYWORD_ONLY
    signature = inspect.signature(function)
    options = [inspect.Parameter(field.name, keyword, default=field.default) for field in fields]
    function.__signature__ = signature.replace(parameters=[signature.parameters["log"], *options])
    lines = (f"{field.name}: {field.metadata['help']}" for field in fields)
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *lines])


_list_options(read_log)


def fit(log: Any, *, min_visits: int = 0, smooth: float = 0, **options: Any) -> Graph:
    """The chain in which each link is taken as often as the log shows.

    `log` is a file, a DataFrame or `Visits`, and `options` are those of `read_log`.

    min_visits: pages with fewer views than this become one node, "(other)".
    smooth: each page gets this many more views, which exit at the whole site's rate.
    """
    return fit_flows(log, min_visits, smooth, options).graph


def fit_flows(log: Any, min_visits: int, smooth: float, options: Mapping[str, Any]) -> Flows:
    """The counts of links behind `fit`, with the report of how the log was read."""
    least, read = specs.count(min_visits, "min_visits", least=0), read_any(log, options)
    return (read.flows() if isinstance(read, Visits) else read).grouped(least).smoothed(smooth)


def read_any(source: Any, given: Mapping[str, Any]) -> Visits | Flows:
    """A log's visits or, if it has only counts of clicks, those. It may have been read already."""
    options = specs.build(LogOptions, {name: x for name, x in given.items() if x is not None})
    if isinstance(source, Visits):
        if options != LogOptions():
            raise FastwalkError("these visits are already read. Pass such options to read_log.")
        return source
    loaded = load(source, options.separator)
    return read_or_refuse(loaded.name, lambda added: _read(loaded, options.plus(added)), flags=True)


def _read(source: Table | TextFile, options: LogOptions) -> Visits | Flows:
    report = LogReport(source.name)
    if isinstance(source, TextFile):
        if options.skip:
            source = source.rewritten(pl.when(pl.col("number") > options.skip).then(LINE))
        source = clickstream.find(source, options) or layouts.find_table(source, options) or source
    if isinstance(source, TextFile):
        options.refuse_unused(f"{options.layout or 'paths'} with no header", report.name)
        return paths.read_lines(source, options, report).visits("paths")
    report.did("Skipped", source.titles, "line", "above the table")
    report.did("Skipped", source.empty_rows, "row", "with no data")
    if not len(source.samples[0]):
        raise FastwalkError(f"{source.name} has a header, but no visits.")
    layout = options.layout or layouts.of_table(source, options)
    options.refuse_unused(layout, report.name)
    if layout == "events":
        options = filters.with_export(source, options, report)
    table = filters.kept_rows(source, options, report)
    if layout == "clickstream":
        return clickstream.read(table, options, report)
    reader = {"events": events.read, "paths": paths.read_column, "wide": paths.read_wide}[layout]
    return reader(table, options, report).visits(layout)
