"""Markdown tables, and their places in the docs."""

import platform
import re
from pathlib import Path

from benchmarks.figures import Figure, Grid, Report

CHECKOUT = Path(__file__).parents[1]
_HEADLINE = "greedy on ring, T = "


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown(report: Report) -> str:
    parts = [_grid(part) for part in report if isinstance(part, Grid)]
    if rows := [_row(part) for part in report if isinstance(part, Figure)]:
        parts.append(table(["Figure", "Measured", "Target"], rows))
    return "\n\n".join(parts)


def _grid(grid: Grid) -> str:
    rows = [
        [name, *(number(row[column]) if column in row else "–" for column in grid.columns)]
        for name, row in grid.rows.items()
    ]
    return table([grid.heading, *grid.columns], rows)


def _row(figure: Figure) -> list[str]:
    space = "" if figure.unit in "×%" else " "
    target = figure.target if figure.met else f"**{figure.target}: missed**"
    return [figure.name, f"{number(figure.value)}{space}{figure.unit}", target]


def targets(report: Report) -> str:
    """The table of a report's figures that have a target, which is all that the docs get."""
    return markdown([part for part in report if isinstance(part, Figure) and part.target])


def headline(splitting: Report) -> str:
    """The README's table: how soon `--split` gives greedy's regret on the ring to 1%."""
    grid = next(part for part in splitting if isinstance(part, Grid))
    rows = [
        [
            name.removeprefix(_HEADLINE),
            f"{number(row['Seconds to 1%'])} s",
            f"{number(row['Gain over plain seeds'])}×",
            f"{number(row['Gain over plain Numba'])}×",
        ]
        for name, row in grid.rows.items()
        if name.startswith(_HEADLINE)
    ]
    header = ["Horizon", "CPU time", "Sooner than plain seeds", "Sooner than a plain Numba script"]
    return table(header, rows)


def write(page: str, place: str, text: str) -> None:
    """Replace what stands between the two markers of `place`, in a page named from docs/."""
    path, begin, end = CHECKOUT / "docs" / page, f"<!-- {place} -->", f"<!-- /{place} -->"
    whole = path.read_text("utf-8")
    before, after = whole[: whole.index(begin)], whole[whole.index(end) :]
    path.write_text(f"{before}{begin}\n\n{text}\n\n{after}", "utf-8")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()
