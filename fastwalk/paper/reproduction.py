"""What the reproductions share: the workspace that they run in, and their figures' style.

A reproduction is a function of a `Workspace`. It runs its experiments, yields a `Finding` for each
claim, and then draws its figure. Its docstring goes into the report: the first line as the title,
and the last paragraph as the caption.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fastwalk import files
from fastwalk.graphs.graph import Graph
from fastwalk.paper.verdicts import Interval
from fastwalk.plots import style
from fastwalk.plots.axes import format_axes, set_log_scales
from fastwalk.results import Results
from fastwalk.runner.sweeps import sweep
from fastwalk.samples import Sample, sample

T = TypeVar("T")

_SWEEP_OPENING = "# fastwalk sweep "

# The policies that stand for "any policy" in a lower bound. The list is fixed, so that adding a
# built-in changes no verdict, and a finished folder needs no more work.
TESTED = (
    *("greedy", "ucb", "exp-weights", "uniform", "ucb1", "exp3", "ucb-v", "thompson", "model-ucb"),
    *("model-thompson", "guarded-ucb", "ada-ix", "edge-hedge", "detect-commit"),
)


# The lines of what the paper prints, of what is right or exact, and of a guide to the eye.
PRINTED: dict[str, Any] = {"color": "#b00020", "linestyle": ":", "linewidth": 1.6}
THEORY: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1.1}
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 1}
_POINTS: dict[str, Any] = {"marker": "o", "markersize": 4, "linewidth": 1.2}
BLUE = style.COLOURS[0]


@dataclass
class Workspace:
    """Where a reproduction runs its experiments, and at what scale."""

    folder: Path
    quick: bool = False
    seed: int = 0
    execution: Mapping[str, Any] = field(default_factory=dict)  # the options of `sweep`
    sweeps: list[dict[str, Any]] = field(default_factory=list)  # what it has run, for the report
    axes: list[Axes] = field(default_factory=list)  # what it has drawn

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def sweep(self, name: str, **grid: Any) -> Results:
        """Write an ordinary sweep file, and run it into the results file beside it.

        Quick sweeps have files of their own, so that neither scale's seeds count in the other.
        """
        spec = self.folder / f"{name}{'-quick' * self.quick}.toml"
        out = spec.with_suffix(".h5")
        lines = [f"{_SWEEP_OPENING}{spec.name} -o {out.name}"]
        for key, value in (grid | {"seed": self.seed}).items():
            # JSON's text, numbers and lists are TOML's too.
            text = json.dumps(value)
            lines.append(f"{key} = {text if len(text) < 80 else json.dumps(value, indent=4)}")
        overwrite = bool(self.execution.get("overwrite"))
        with files.writing(spec, overwrite, _is_sweep_file) as file:
            file.write("\n".join([*lines, ""]).encode())
        results = sweep(spec, out=out, **self.execution)
        self.sweeps.append({"file": out.name, "experiments": len(results), "seeds": results.seeds})
        return results

    def sample(self, graph: str | Graph, walks: int, **options: Any) -> Sample:
        return sample(graph, walks, seed=self.seed, **options)

    def panels(self, columns: int, rows: int = 1, *, height: float = 3.8) -> list[Axes]:
        """Start the figure."""
        figure = style.figure(6.4 if columns == 1 else 9.6, height * rows)
        self.axes = list(figure.subplots(rows, columns, squeeze=False).flat)
        return self.axes


def _is_sweep_file(path: Path) -> bool:
    return files.starts_with(path, _SWEEP_OPENING.encode())


def points(ax: Axes, x: ArrayLike, estimates: Iterable[Interval], **style: Any) -> None:
    """Measurements, with a bar for each interval."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
    ax.errorbar(x, value, np.maximum([value - low, high - value], 0), **_POINTS | style)


def label(ax: Axes, x: str, y: str, *, log: str = "none", legend: Any = "best") -> None:
    """Name and scale the axes as plots of results do, once all is drawn."""
    set_log_scales(ax, log)
    format_axes(ax, x, y)
    ax.legend(fontsize="small", loc=legend)


def rows(ax: Axes, estimates: Mapping[str, Interval], theory: float, **settings: Any) -> None:
    """A row for each name, with its measurement and interval, across a line at `theory`."""
    for row, estimate in enumerate(estimates.values()):
        ax.plot([estimate.low, estimate.high], [row, row], color=BLUE, linewidth=1.2)
        ax.plot(estimate.value, row, "o", color=BLUE, markersize=4)
    ax.axvline(theory, **THEORY)
    ax.set_yticks(range(len(estimates)), list(estimates))
    ax.set(ylim=(len(estimates) - 0.5, -0.5), **settings)
