"""Fitting a Markov chain to a log."""

from typing import Any

import numpy as np

from fastwalk import specs
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.logs.flows import Flows, sum_by, tally
from fastwalk.logs.reading import read_any
from fastwalk.logs.report import several
from fastwalk.logs.visits import Visits

OTHER = "(other)"


def fit(log: Any, *, min_visits: int = 0, smooth: float = 0, **options: Any) -> Graph:
    """The chain in which each link is taken as often as the log shows.

    `log` is a file, a DataFrame or `Visits`, and `options` are those of `read_log`.

    min_visits: pages with fewer views than this become one node, "(other)".
    smooth: each page gets this many more views, which exit at the whole site's rate.
    """
    return fit_flows(log, min_visits=min_visits, smooth=smooth, **options).graph


def fit_flows(log: Any, *, min_visits: int = 0, smooth: float = 0, **options: Any) -> Flows:
    """The counts of links behind `fit`, with the report of how the log was read."""
    least, smooth = specs.count(min_visits, "min_visits", least=0), check_smooth(smooth)
    read = read_any(log, options)
    return smoothed(_grouped(read.flows if isinstance(read, Visits) else read, least), smooth)


def check_smooth(smooth: Any) -> float:
    """The option `smooth` as a number of views."""
    if not 0 <= (views := specs.number(smooth, "smooth")) <= 1e15:
        raise FastwalkError(f"smooth must be a number of views, from 0 up, not {smooth!r}.")
    return views


def _grouped(flows: Flows, least: int) -> Flows:
    """The flows with each page of under `least` views merged into one."""
    rare = flows.views < least
    if not rare.any():
        return flows
    labels = [label for label, gone in zip(flows.labels, rare, strict=True) if not gone]
    if not labels:
        raise FastwalkError(
            f"no page of {flows.name} has {several(least, 'view')}: the most is "
            f"{flows.views.max():,.0f}. Lower --min-visits."
        )
    other = OTHER
    while other in labels:
        other = f"({other})"
    number = np.append(np.where(rare, len(labels), np.cumsum(~rare) - 1), len(labels) + 1)
    note = f"Grouped {several(rare.sum(), 'page')} with fewer than {least:,} views as {other!r}."
    return tally(
        number[flows.source],
        number[flows.target],
        flows.count,
        flows.length,
        flows.variance,
        labels=(*labels, other),
        entries=sum_by(number[:-1], flows.entries, len(labels) + 1),
        name=flows.name,
        report=(*flows.report, note),
    )


def smoothed(flows: Flows, views: float) -> Flows:
    """Pull each page's chance of exiting toward the site's, by adding `views` average views.

    Those that don't exit follow the page's own links, so the chain stays as sparse as the log.
    A page with no links gets one to itself.
    """
    if not views:
        return flows
    pages = len(flows.labels)
    exits = flows.target == pages
    leave = flows.count[exits].sum() / flows.count.sum()
    onward = sum_by(flows.source, flows.count * ~exits, pages)
    ends = np.flatnonzero(onward == 0)
    # Rows to add: a share on each link, a loop on each page without links, an exit on each page.
    source = np.concatenate([flows.source[~exits], ends, np.arange(pages)])
    target = np.concatenate([flows.target[~exits], ends, np.full(pages, pages)])
    share = np.append(flows.count[~exits] / onward[flows.source[~exits]], np.ones(len(ends)))
    count = views * np.append((1 - leave) * share, np.full(pages, leave))
    earned = flows.count * flows.length
    staying, leaving = (
        earned[kind].sum() / (flows.count[kind].sum() or 1) for kind in (~exits, exits)
    )
    added = count > 0
    note = f"Smoothed each page with {several(views, 'view')} that exit at the site's {leave:.1%}."
    return tally(
        np.append(flows.source, source[added]),
        np.append(flows.target, target[added]),
        np.append(flows.count, count[added]),
        np.append(flows.length, np.where(target == pages, leaving, staying)[added]),
        np.append(flows.variance, np.zeros(added.sum())),
        labels=flows.labels,
        entries=flows.entries,
        name=flows.name,
        report=(*flows.report, note),
    )
