"""A graph's exact figures, as users ask for them."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fastwalk.arrays import Floats
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis, hardness
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

# The figures of each node, by the names that every table gives them.
COLUMNS = {"value": "values", "sd": "sd", "gap": "gaps", "centrality": "centrality"}

T = TypeVar("T")


def _figure(compute: Callable[[Graph], T]) -> functools.cached_property[T]:
    """A property that is this function of the inspected graph, and has its docstring."""
    return functools.cached_property(functools.wraps(compute)(lambda found: compute(found.graph)))


@dataclasses.dataclass(frozen=True)
class Inspection:
    """What `inspect` returns. Each figure is computed when first asked for.

    Arrays are read-only, and in the order of `graph.labels`.
    """

    graph: Graph
    _playable: tuple[int, ...] | None = None  # the candidates in `identification`, if not all

    values = _figure(analysis.values)
    sd = _figure(analysis.sd)
    gaps = _figure(analysis.gaps)
    hit_probabilities = _figure(analysis.hit_probabilities)
    spectral_radius = _figure(analysis.spectral_radius)

    @property
    def centrality(self) -> Floats:
        """Each node's least chance of being hit from another. NaN past 5,000 nodes."""
        if self.graph.nodes > analysis.DENSE_LIMIT:
            return np.broadcast_to(np.nan, self.graph.nodes)
        return analysis.centrality(self.graph)

    @property
    def max_row_sum(self) -> float:
        """The paper's ρ: the greatest chance, over the nodes, of not exiting at the next step."""
        return self.graph.max_row_sum

    @property
    def broken_assumptions(self) -> list[str]:
        """A clause for each part of the paper's assumption that fails."""
        return list(analysis.broken_assumptions(self.graph))

    @property
    def assumption_holds(self) -> bool:
        return not self.broken_assumptions

    @functools.cached_property
    def identification(self) -> hardness.Identification:
        """How many walks it takes to tell the best playable node, and how to split them."""
        return hardness.identification(self.graph, self._playable)

    def summary(self) -> "pd.DataFrame":
        """A row per node, with the columns node, value, sd, gap and centrality."""
        import pandas as pd

        figures = {column: getattr(self, figure) for column, figure in COLUMNS.items()}
        return pd.DataFrame({"node": list(self.graph.labels), **figures})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the nodes round the exit, coloured by value."""
        from fastwalk.plots.graphs import draw

        return draw(self.graph, ax)


def inspect(
    graph: str | os.PathLike[str] | Graph,
    *,
    epochs: int = 100_000,
    playable: str | Iterable[object] | None = None,
) -> Inspection:
    """The exact figures of a `Graph`, a family such as "ring:nodes=33", or a graph file.

    `epochs` is the horizon, for a family that depends on it. `playable` lists the labels of the
    candidates for `identification`, and changes no other figure.
    """
    loaded = load_graph(graph, epochs=epochs)
    if playable is None:
        return Inspection(loaded)
    labels = [playable] if isinstance(playable, str) else playable
    if not (nodes := sorted({loaded.index(str(label)) for label in labels})):
        raise FastwalkError("the list of playable nodes is empty.")
    return Inspection(loaded, tuple(nodes))
