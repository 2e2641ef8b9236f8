"""What a reproduction is, where it runs its experiments, and what their figures share."""

import abc
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fastwalk import files
from fastwalk.paper.verdicts import Finding, Interval
from fastwalk.plots import style
from fastwalk.plots.axes import format_axes, set_log_scales
from fastwalk.results import Results
from fastwalk.runner.sweeps import sweep

T = TypeVar("T")

_SWEEP_OPENING = "# fastwalk sweep "


@dataclass(frozen=True)
class Workspace:
    """Where a reproduction runs its experiments, and at what scale."""

    folder: Path
    quick: bool = False
    seed: int = 0
    execution: Mapping[str, Any] = field(default_factory=dict)  # the options of `sweep`
    sweeps: list[dict[str, Any]] = field(default_factory=list)  # what it has run, for the report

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


def _is_sweep_file(path: Path) -> bool:
    return files.starts_with(path, _SWEEP_OPENING.encode())


# The policies that stand for "any policy" in a lower bound. The list is fixed, so that adding a
# built-in changes no verdict, and a finished folder needs no more work.
TESTED_POLICIES = (
    *("greedy", "ucb", "exp-weights", "uniform", "ucb1", "exp3", "ucb-v", "thompson", "model-ucb"),
    *("model-thompson", "guarded-ucb", "ada-ix", "edge-hedge", "detect-commit"),
)


class Reproduction(abc.ABC):
    """One section of the report. Making one runs its experiments."""

    name: ClassVar[str]  # of its files
    title: ClassVar[str]
    caption: ClassVar[str]

    @abc.abstractmethod
    def __init__(self, workspace: Workspace) -> None:
        """Run the experiments, and keep the measurements."""

    @abc.abstractmethod
    def findings(self) -> list[Finding]:
        """Judge each claim by the measurements alone."""

    @abc.abstractmethod
    def draw(self) -> Axes:
        """Draw the figure, and return one of its panels."""


BLUE = style.COLOURS[0]

# The lines of what the paper prints, of what is right or exact, and of a guide to the eye.
PRINTED: dict[str, Any] = {"color": "#b00020", "linestyle": ":", "linewidth": 1.6}
THEORY: dict[str, Any] = {"color": "#333333", "linestyle": "--", "linewidth": 1.1}
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 1}
_POINTS: dict[str, Any] = {"marker": "o", "markersize": 4, "linewidth": 1.2}


def panels(columns: int, rows: int = 1, *, height: float = 3.8) -> list[Axes]:
    figure = style.figure(6.4 if columns == 1 else 9.6, height * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(rows * columns)]


def points(ax: Axes, x: ArrayLike, estimates: Sequence[Interval], **style: Any) -> None:
    """Measurements, with a bar for each interval."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates]).T
    ax.errorbar(x, value, np.maximum([value - low, high - value], 0), **_POINTS | style)


def label(ax: Axes, x: str, y: str, *, log: str = "none", legend: Any = "best") -> None:
    """Name and scale the axes as plots of results do, once all is drawn."""
    set_log_scales(ax, log)
    format_axes(ax, x, y)
    ax.legend(fontsize="small", loc=legend)


def interval_rows(ax: Axes, estimates: Mapping[str, Interval]) -> None:
    """A row for each name, with its measurement and interval."""
    for row, estimate in enumerate(estimates.values()):
        ax.plot([estimate.low, estimate.high], [row, row], color=BLUE, linewidth=1.2)
        ax.plot(estimate.value, row, "o", color=BLUE, markersize=4)
    ax.set_yticks(range(len(estimates)), list(estimates))
    ax.set_ylim(len(estimates) - 0.5, -0.5)
