"""Pictures of results. `Results.plot` describes each kind.

A picture is first arranged, without Matplotlib, so that one that can't be drawn is refused at once.
"""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from fastwalk.errors import FastwalkError, unknown
from fastwalk.plots import arrangement
from fastwalk.results.contents import CURVES
from fastwalk.results.selection import values_of
from fastwalk.results.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Kind(NamedTuple):
    module: str  # It has a function of the kind's name, and imports Matplotlib.
    options: tuple[str, ...]


KINDS = {
    "curves": Kind("curves", ("quantity", "band", "log", "overlay")),
    "distribution": Kind("spreads", ("quantity", "log")),
    "tail": Kind("spreads", ("quantity", "log")),
    "parameter": Kind("curves", ("x", "quantity", "band", "log", "overlay")),
    "heatmap": Kind("heatmap", ("x", "y", "quantity")),
    "plays": Kind("spreads", ("quantity", "log")),
    "forest": Kind("forest", ("baseline", "quantity", "log")),
    "delta": Kind("delta", ("band", "log")),
}
_STYLE_OPTIONS = ("ax", "size", "font_size", "colours")


def draw(study: Study, kind: str | None, options: Mapping[str, Any]) -> "Axes":
    kind = _usual_kind(study, options.get("quantity")) if kind is None else kind
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    module, known = KINDS[kind]
    for name in options.keys() - {*known, *_STYLE_OPTIONS}:
        listed = ", ".join([*known, "over", "labels", *_STYLE_OPTIONS])
        raise FastwalkError(f"a {kind} plot takes no {name}. It takes: {listed}.")
    own = {name: options[name] for name in known if name in options and name != "quantity"}
    if options.get("quantity") is None:
        study.quantity = {"curves": "regret", "plays": "plays"}.get(kind, study.quantity)
    if study.over and own.get("overlay"):
        raise FastwalkError("a bound or an overlay is for single experiments, not pooled ones.")
    arranged = arrangement.arrange(
        study, kind, own.pop("x", None), own.pop("y", None), own.get("baseline")
    )

    from fastwalk.plots.figure import drawing

    styles = {name: options.get(name) for name in _STYLE_OPTIONS}
    with drawing(arranged, solid=bool(own.get("overlay")), **styles) as picture:
        getattr(importlib.import_module(f"{__package__}.{module}"), kind)(picture, **own)
    return picture.panels[0].ax


def _usual_kind(study: Study, quantity: str | None) -> str:
    if not study.of_rules or quantity in CURVES:
        return "curves"
    swept = quantity is None and len(values_of(study.groups, "policy.delta")) > 1
    return "delta" if swept else "distribution"
