"""Pictures of results. `Results.plot` describes each kind."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from fastwalk import pictures
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.outcome import Outcome
from fastwalk.results.plots.curves import curves, parameter
from fastwalk.results.plots.heatmap import heatmap
from fastwalk.results.plots.panels import Subject
from fastwalk.results.plots.spreads import distribution, plays, tail

KINDS: dict[str, Callable[..., Axes]] = {
    kind.__name__: kind for kind in (curves, distribution, tail, parameter, heatmap, plays)
}


def draw(
    outcomes: Sequence[Outcome], swept: Sequence[str], kind: str, options: Mapping[str, Any]
) -> Axes:
    if kind not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    own = dict(options)
    given = own.pop("ax", None)
    known = list(inspect.signature(KINDS[kind]).parameters)[1:]
    for name in own.keys() - known:
        raise FastwalkError(f"a {kind} plot takes no {name}. It takes: {', '.join(known)}.")
    started = [outcome for outcome in outcomes if outcome.done().any()]
    if not started:
        raise FastwalkError("there is nothing to draw yet: no seed is finished.")
    with pictures.style():
        return KINDS[kind](Subject(started, swept, given), **own)
