"""Sorting experiments into panels and series, before anything is read or drawn."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fastwalk.errors import FastwalkError
from fastwalk.results.identity import NamedPart
from fastwalk.results.outcome import started
from fastwalk.results.selection import Group, alike, along, full_name, values_of
from fastwalk.results.study import Study
from fastwalk.results.summaries import comparisons

MAX_PANELS = 48
MAX_SERIES = 40

Words = tuple[NamedPart, ...]  # a title or a series' label, before it is made into text

# Experiments that differ in one of these go in different panels.
_PANEL_SETTINGS = ("graph", "then", "period", "adversary")


class Arrangement(NamedTuple):
    study: Study
    groups: list[Group]
    across: list[str]  # the settings on the axes, in which alone the groups of a series differ
    panels: dict[Words, dict[Words, list[Group]]]  # by title, then by the series' label


def arrange(
    study: Study, kind: str, x: str | None, y: str | None, baseline: str | None
) -> Arrangement:
    begun = started([outcome for group in study.groups for outcome in group.outcomes])
    groups = [group for group in study.groups if not begun.isdisjoint(group.outcomes)]
    if not groups:
        raise FastwalkError("there is nothing to draw yet: no seed is finished.")
    across: list[str] = []
    by = [*_PANEL_SETTINGS, "epochs"]
    if kind == "curves":
        by.remove("epochs")
    elif kind == "parameter":
        across = [_axis(study, groups, x)]
        if _mixes_horizons(groups, across):
            by.remove("epochs")
    elif kind == "delta":
        if not study.of_rules:
            raise FastwalkError("a delta plot is of rules that stop. Make them with `identify`.")
        across = [_axis(study, groups, "policy.delta")]
    elif kind == "heatmap":
        across = [_axis(study, groups, x, taken=y and _axis(study, groups, y))]
        across.append(_axis(study, groups, y, taken=across[0], flag="y"))
        having = set(along(along(groups, across[0]), across[1]))
        if across[0] == across[1] or not having:
            raise FastwalkError(
                f"a heat map needs experiments that vary in both {' and '.join(across)}."
            )
        groups = [group for group in groups if group in having]
        by += ["policy", "delay", "batch"]
    elif kind == "forest":
        compared = {group for *pair, _ in comparisons(study, baseline) for group in pair}
        groups = [group for group in study.groups if group in compared]
    return Arrangement(study, groups, across, _sorted(study, groups, across, by))


def check_size(panels: int, series: int) -> None:
    if panels > MAX_PANELS or series > MAX_SERIES:
        raise FastwalkError(
            f"{panels:,} panels of up to {series:,} series would be unreadable: the limits are "
            f"{MAX_PANELS} and {MAX_SERIES}. Choose some experiments with --where, or select(), "
            "or pool them with --over."
        )


def _sorted(
    study: Study, groups: Sequence[Group], across: Sequence[str], by: Sequence[str]
) -> dict[Words, dict[Words, list[Group]]]:
    """A panel for each value of `by`, and in it a series for each remaining difference."""
    # What all series share is said in the title, not in each label.
    by = [*by, *(name for name in ("delay", "batch") if len(values_of(groups, name)) == 1)]
    horizons = "epochs" in by or _mixes_horizons(groups, across)
    panels: dict[Words, dict[Words, list[Group]]] = defaultdict(dict)
    for series in alike(groups, but=across):
        words = study.words(series[0], without=across)
        if not horizons:
            words.pop("epochs", None)
        title = tuple([words.pop(name) for name in by if name in words])
        panels[title].setdefault(tuple(words.values()), []).extend(series)
    check_size(len(panels), max(map(len, panels.values())))
    return panels


def _mixes_horizons(groups: Sequence[Group], across: Sequence[str]) -> bool:
    """Whether a graph's panel would hold several horizons, which labels must then tell apart."""
    if len(values_of(groups, "epochs")) == 1:
        return False
    panels = alike(groups, but=["policy", "epochs", "delay", "batch", *across])
    return any(len(values_of(panel, "epochs")) > 1 for panel in panels)


def _axis(
    study: Study,
    groups: Sequence[Group],
    asked: str | None,
    *,
    taken: str | None = None,
    flag: str = "x",
) -> str:
    """The setting to put on an axis: that asked for, or the swept one with most values."""
    if asked is not None:
        name = full_name(study.chosen, asked)
        if name in study.over or not values_of(groups, name):
            raise FastwalkError(f"{name} has no value here to put on the {flag} axis.")
        return name
    counts = {name: len(values_of(groups, name)) for name in (*study.columns, "epochs")}
    varied = [name for name, count in counts.items() if count > 1 and name != taken]
    if not varied:
        raise FastwalkError(
            f"there is no swept parameter to put on the {flag} axis. Sweep one, or name one."
        )
    # Values that no two experiments differ in alone, such as unlike graphs' sizes, make no line.
    lines = [name for name in varied if len(alike(groups, but=[name])) < len(groups)]
    return max(lines or varied, key=counts.__getitem__)
