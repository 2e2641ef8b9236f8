"""A plot's options, and its experiments sorted into panels and series.

Nothing is read or drawn here, so a picture that can't be drawn is refused before Matplotlib loads.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastwalk.engine.quantities import QUANTITIES
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results import statistics
from fastwalk.results.contents import CONDITIONS, CURVES, PARTS, NamedPart
from fastwalk.results.outcome import done_flags
from fastwalk.results.table import Names, Table

MAX_PANELS = 48
MAX_SERIES = 40

# Each kind's own options, and those that all take.
KINDS = {
    "curves": ("quantity", "band", "log", "overlay"),
    "distribution": ("quantity", "log"),
    "tail": ("quantity", "band", "log"),
    "parameter": ("x", "quantity", "band", "log", "overlay"),
    "heatmap": ("x", "y", "quantity"),
    "plays": ("quantity", "log"),
    "forest": ("baseline", "quantity", "log"),
    "delta": ("band", "log"),
}
_SHARED = ("over", "labels", "ax", "size", "font_size", "colours")

# What a line and its band are, as the axis says it.
BANDS = {
    "sd": "mean ± sd",
    "quantiles": "median, 5–95%",
    "interval": "mean, 95% interval",
    "none": "mean",
}

# Experiments that differ in one of these go in different panels.
_PANEL_SETTINGS = ("graph", "then", "period", "adversary")
_SERIES_CONDITIONS = [name for name in CONDITIONS if name not in _PANEL_SETTINGS]

Words = tuple[NamedPart, ...]  # a title or a series' label, before it is made into text


class Arrangement(NamedTuple):
    kind: str
    table: Table  # the rows to draw: experiments, pools or, in a forest, comparisons
    names: Names
    across: list[str]  # the settings on the axes, in which alone the rows of a series differ
    panels: dict[Words, dict[Words, Table]]  # by title, then by the series' label
    series: list[Words]  # every label, in the order of their pens


def arrange(table: Table, kind: str | None, options: Mapping[str, Any]) -> Arrangement:
    """Check the arguments of `Results.plot`, and sort the experiments that have started."""
    table = table.pooled(options.get("over"))
    kind = _usual_kind(table, options.get("quantity")) if kind is None else kind
    usual = {"curves": "regret", "plays": "plays"}.get(kind)
    table = table.of(options.get("quantity") or usual)
    _check_options(table, kind, options)
    names = Names(table, options.get("labels"))

    outcomes = [outcome for row in table for outcome in row.outcomes]
    begun = {o for o, done in zip(outcomes, done_flags(outcomes), strict=True) if done.any()}
    if not begun:
        raise FastwalkError("there is nothing to draw yet: no seed is finished.")
    across, by = [], [*_PANEL_SETTINGS, "epochs"]
    table = table.with_rows(row for row in table if not begun.isdisjoint(row.outcomes))
    if kind == "curves":
        by.remove("epochs")
    elif kind == "parameter":
        across = [_axis(table, options.get("x"))]
        if _mixes_horizons(table, across):
            by.remove("epochs")
    elif kind == "delta":
        across = [_axis(table, "policy.delta")]
    elif kind == "heatmap":
        x, y = options.get("x"), options.get("y")
        across = [_axis(table, x, taken=y and _axis(table, y))]
        across.append(_axis(table, y, taken=across[0], flag="y"))
        table = table.with_rows(row for row in table if None not in map(row.get, across))
        if across[0] == across[1] or not table:
            raise FastwalkError(
                f"a heat map needs experiments that vary in both {' and '.join(across)}."
            )
        by += ["policy", *_SERIES_CONDITIONS]
    panels = _sorted(table, names, across, by)
    series = list(dict.fromkeys(label for panel in panels.values() for label in panel))
    if kind == "forest":  # The baseline stays in `series`, so that the others keep their colours.
        table = statistics.comparisons(table, options.get("baseline"))
        panels = _sorted(table, names, across, by)
        series += [label for panel in panels.values() for label in panel if label not in series]
    _check_size(kind, panels)
    return Arrangement(kind, table, names, across, panels, series)


def _usual_kind(table: Table, quantity: str | None) -> str:
    if not table.of_rules or quantity in CURVES:
        return "curves"
    swept = quantity is None and len(table.values("policy.delta")) > 1
    return "delta" if swept else "distribution"


def _check_options(table: Table, kind: str, options: Mapping[str, Any]) -> None:
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    for name in options.keys() - {*KINDS[kind], *_SHARED}:
        listed = ", ".join([*KINDS[kind], *_SHARED])
        raise FastwalkError(f"a {kind} plot takes no {name}. It takes: {listed}.")
    kept_by = {"curves": ["checkpoint"], "plays": ["node"]}.get(kind, ["checkpoint", "seed"])
    quantities = [name for name, kept in QUANTITIES.items() if kept.axis in kept_by]
    bands = ["interval", "none"] if kind == "tail" else list(BANDS)
    for what, value, known in (
        ("quantity for this plot", table.quantity, quantities),
        ("band for this plot", options.get("band"), bands),
        ("choice of log axes", options.get("log"), ["x", "y", "xy", "none"]),
    ):
        if value is not None and value not in known:
            raise unknown(what, str(value), known)
    if kind == "delta" and not table.of_rules:
        raise FastwalkError("a delta plot is of rules that stop. Make them with `identify`.")
    if table.over and options.get("overlay"):
        raise FastwalkError("a bound or an overlay is for single experiments, not pooled ones.")
    if kind in ("distribution", "tail"):
        statistics.require_single_seeds(table, f"a {kind} plot")
    elif options.get("band") in ("sd", "quantiles"):
        statistics.require_single_seeds(table, f"--band {options['band']}")


def _sorted(
    table: Table, names: Names, across: Sequence[str], by: Sequence[str]
) -> dict[Words, dict[Words, Table]]:
    """A panel for each value of `by`, and in it a series for each remaining difference."""
    # What all series share is said in the title, not in each label.
    by = [*by, *(name for name in _SERIES_CONDITIONS if len(table.values(name)) == 1)]
    horizons = "epochs" in by or _mixes_horizons(table, across)
    panels: dict[Words, dict[Words, Table]] = defaultdict(dict)
    for series in table.group_by(but=across):
        words = names.words(series[0], without=across)
        if not horizons:
            words.pop("epochs", None)
        title = tuple([words.pop(name) for name in by if name in words])
        label = tuple(words.values())
        panels[title][label] = table.with_rows([*panels[title].get(label, ()), *series])
    return panels


def _check_size(kind: str, panels: Mapping[Words, Mapping[Words, Table]]) -> None:
    # In a forest each comparison has a row of its own.
    series = max(
        sum(map(len, panel.values())) if kind == "forest" else len(panel)
        for panel in panels.values()
    )
    if len(panels) > MAX_PANELS or series > MAX_SERIES:
        raise FastwalkError(
            f"{len(panels):,} panels of up to {series:,} series would be unreadable: the limits "
            f"are {MAX_PANELS} and {MAX_SERIES}. Choose some experiments with --where, or "
            "select(), or pool them with --over."
        )


def _mixes_horizons(table: Table, across: Sequence[str]) -> bool:
    """Whether a graph's panel would hold several horizons, which labels must then tell apart."""
    if len(table.values("epochs")) == 1:
        return False
    panels = table.group_by(but=["policy", "epochs", *_SERIES_CONDITIONS, *across])
    return any(len(panel.values("epochs")) > 1 for panel in panels)


def _axis(table: Table, asked: str | None, *, taken: str | None = None, flag: str = "x") -> str:
    """The setting to put on an axis: that asked for, or the swept one with most values."""
    if asked is not None:
        name = table.full_name(asked)
        if name in table.over or not table.values(name):
            raise FastwalkError(f"{name} has no value here to put on the {flag} axis.")
        return name
    swept = [name for name in table.settings if name not in (*PARTS, "epochs", "split")]
    counts = {name: len(table.values(name)) for name in (*swept, "epochs")}
    varied = [name for name, count in counts.items() if count > 1 and name != taken]
    if not varied:
        raise FastwalkError(
            f"there is no swept parameter to put on the {flag} axis. Sweep one, or name one."
        )
    # Values that no two experiments differ in alone, such as unlike graphs' sizes, make no line.
    lines = [name for name in varied if len(table.group_by(but=[name])) < len(table)]
    return max(lines or varied, key=counts.__getitem__)
