"""The picture of a benchmark run: the contenders side by side, and growth."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmarks.figures import Grid, Report
from benchmarks.pages import number
from fastwalk.plots import style

PLAIN = FuncFormatter(lambda value, _: number(value))


def draw(reports: dict[str, Report], path: Path) -> None:
    contest, growth = (
        [part for part in reports.get(name, []) if isinstance(part, Grid)]
        for name in ("rings", "growth")
    )
    rows = [grids for grids in (contest, growth) if grids]
    if not rows:
        return
    with style.style():
        whole = style.figure(11, 3 * len(rows))
        for grids, part in zip(rows, whole.subfigures(len(rows), squeeze=False).flat, strict=True):
            if grids is contest:
                _bars(grids[0], list(part.subplots(1, len(grids[0].columns), sharey=True)))
            else:
                for grid, ax in zip(grids, part.subplots(1, len(grids)), strict=True):
                    _line(grid, ax)
    style.save(whole, path)


def _bars(grid: Grid, axes: list[Axes]) -> None:
    most = max(max(row.values()) for row in grid.rows.values())
    colours = [style.COLOURS[0 if "fastwalk" in name else -1] for name in grid.rows]
    for policy, ax in zip(grid.columns, axes, strict=True):
        costs = [row.get(policy, 0) for row in grid.rows.values()]
        bars = ax.barh(list(grid.rows), costs, color=colours)
        ax.bar_label(bars, [number(cost) if cost else "" for cost in costs], padding=3)
        ax.set(title=policy, xlabel=grid.heading, xscale="log", xlim=(1, 30 * most))
        ax.xaxis.set_major_formatter(PLAIN)
        ax.set_xticks([1, 100, 10_000])
        ax.grid(False, axis="y")
    axes[0].invert_yaxis()


def _line(grid: Grid, ax: Axes) -> None:
    column = grid.columns[0]
    sizes = [float(name.replace(",", "")) for name in grid.rows]
    values = np.array([row[column] for row in grid.rows.values()])
    ax.loglog(sizes, values, marker="o")
    ax.set(xlabel=grid.heading.lower(), ylabel=column.lower())
    ax.set_ylim(10 ** np.floor(np.log10(values.min())), 10 ** np.ceil(np.log10(values.max())))
    ax.yaxis.set_major_formatter(PLAIN)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_minor_formatter(NullFormatter())
