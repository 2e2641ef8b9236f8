"""A plot's options, and its experiments sorted into panels and series.

Nothing is drawn here, so a picture that can't be drawn is refused before Matplotlib loads.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from fastwalk.engine.quantities import QUANTITIES
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results import statistics
from fastwalk.results.contents import CONDITIONS, CURVES, PARTS, Identity
from fastwalk.results.outcome import done_flags
from fastwalk.results.table import Table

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


class Plot:
    """The arguments of `Results.plot`, checked, and the experiments that have started, sorted.

    `panels` holds rows by their panel's title, and then by their series' label. The rows of one
    series differ only in the settings that are `across` the axes. `series` has every label, in the
    order of their pens.
    """

    def __init__(self, table: Table, kind: str | None, options: Mapping[str, Any]) -> None:
        self.kind = kind = _usual_kind(table, options) if kind is None else kind
        self.options = options
        quantity = self.option("quantity", {"curves": "regret", "plays": "plays"}.get(kind))
        table = table.asking(quantity, over=self.option("over"), labels=self.option("labels"))
        _check_options(table, kind, options)
        if isinstance(self.option("colours"), Mapping):
            table.check_names("colour", options["colours"])

        outcomes = [outcome for row in table for outcome in row.outcomes]
        begun = {o for o, done in zip(outcomes, done_flags(outcomes), strict=True) if done.any()}
        if not begun:
            raise FastwalkError("there is nothing to draw yet: no seed is finished.")
        self.table = table.with_rows(row for row in table if not begun.isdisjoint(row.outcomes))
        self.across = self._choose_axes()
        self._sort()
        labels = [label for panel in self.panels.values() for label in panel]
        if kind == "forest":  # The baseline stays in `series`, so the others keep their colours.
            self.table = statistics.differences(self.table, self.option("baseline"))
        elif self.across:
            self.table = statistics.summary(self.table)
        self._sort()
        labels += [label for panel in self.panels.values() for label in panel]
        self.series = list(dict.fromkeys(labels))

    def option(self, name: str, default: Any = None) -> Any:
        given = self.options.get(name)
        return default if given is None else given

    def _choose_axes(self) -> list[str]:
        """Return the settings on the axes. A heat map keeps only the rows that have both."""
        table, x, y = self.table, self.option("x"), self.option("y")
        if self.kind in ("parameter", "delta"):
            return [_axis(table, "policy.delta" if self.kind == "delta" else x)]
        if self.kind != "heatmap":
            return []
        x = _axis(table, x, taken=y and _axis(table, y))
        y = _axis(table, y, taken=x, flag="y")
        self.table = table.with_rows(row for row in table if None not in map(row.get, (x, y)))
        if x == y or not self.table:
            raise FastwalkError(f"a heat map needs experiments that vary in both {x} and {y}.")
        return [x, y]

    def _sort(self) -> None:
        """Fill `panels`, or refuse too many. What all series share goes in the title."""
        table, unnamed = self.table, self.across
        shared = table.shared(CONDITIONS)
        labelled = ["policy", *(n for n in CONDITIONS if n not in (*_PANEL_SETTINGS, *shared))]
        graphs = table.group_by(but=[*labelled, "epochs", *unnamed]).values()
        if self.kind in ("curves", "parameter") and not all(g.shared(["epochs"]) for g in graphs):
            labelled.append("epochs")
        elif self.kind == "curves":  # The axis shows the horizon.
            unnamed = ["epochs"]
        elif self.kind == "heatmap":
            labelled = []
        titled = [name for name in Identity._fields if name not in labelled]
        self.panels: dict[Identity, dict[Identity, Table]] = defaultdict(dict)
        for series, rows in table.group_by(but=unnamed).items():
            self.panels[series.without(labelled)][series.without(titled)] = rows

        # In a forest each comparison has a row of its own.
        self.most_series = max(
            sum(map(len, panel.values())) if self.kind == "forest" else len(panel)
            for panel in self.panels.values()
        )
        if len(self.panels) > MAX_PANELS or self.most_series > MAX_SERIES:
            raise FastwalkError(
                f"{len(self.panels):,} panels of up to {self.most_series:,} series would be "
                f"unreadable: the limits are {MAX_PANELS} and {MAX_SERIES}. Choose some "
                "experiments with --where, or select(), or pool them with --over."
            )


def _usual_kind(table: Table, options: Mapping[str, Any]) -> str:
    quantity = options.get("quantity")
    if not table.of_rules or quantity in CURVES:
        return "curves"
    deltas = table.asking(over=options.get("over")).values("policy.delta")
    return "delta" if quantity is None and len(deltas) > 1 else "distribution"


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


def _axis(table: Table, asked: str | None, *, taken: str | None = None, flag: str = "x") -> str:
    """Return the setting to put on an axis: that asked for, or the swept one with most values."""
    if asked is not None:
        name = table.full_name(asked)
        if name in table.over or not table.values(name):
            raise FastwalkError(f"{name} has no value here to put on the {flag} axis.")
        return name
    swept = [name for name in table.settings if name not in (*PARTS, "epochs", "split")]
    varied = [name for name in (*swept, "epochs") if len(table.values(name)) > 1 and name != taken]
    if not varied:
        raise FastwalkError(
            f"there is no swept parameter to put on the {flag} axis. Sweep one, or name one."
        )
    # Values that no two experiments differ in alone, such as unlike graphs' sizes, make no line.
    lines = [name for name in varied if len(table.group_by(but=[name])) < len(table)]
    return max(lines or varied, key=lambda name: len(table.values(name)))
