"""Estimates as text: rounded to what their errors allow, and as LaTeX or Markdown for a paper."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fastwalk.errors import FastwalkError, unknown
from fastwalk.plots.style import latex_literal
from fastwalk.results.contents import CURVES
from fastwalk.results.study import Study
from fastwalk.results.summaries import Line, Row

MAX_CELLS = 1_000_000
_HIGHER_IS_BETTER = ("reward", "best")
_WORDS = {
    "realised": "realised regret",
    "dynamic": "dynamic regret",
    "best": "plays of a best node",
    "stopped": "stopping epoch",
}
_SPREAD = ("sd", "q05", "median", "q95")


def in_words(quantity: str) -> str:
    return _WORDS.get(quantity, quantity)


def final_words(quantity: str) -> str:
    """A seed's last value of a quantity, in words. Some quantities have only one."""
    return ("final " if quantity in CURVES else "") + in_words(quantity)


def figures(row: Row) -> dict[str, str]:
    """The estimate to the second digit of its error, and its spread to three digits or more."""
    name = "mean" if "mean" in row else "exponent"
    value, margin = row[name], (row["high"] - row["low"]) / 2
    # A smaller margin than this is only the rounding of equal numbers.
    places = _places(margin, 2) if margin > 1e-12 * abs(value) else _places(value, 5)
    found = {name: _rounded(value, places), "±": _rounded(margin, places)}
    for name in _SPREAD:
        if name in row:
            own = min(max(_places(row[name], 3), places), places + 2)
            found[name] = _rounded(row[name], own)
    if "share_lower" in row:
        found["share_lower"] = _rounded(row["share_lower"], 3)
    for name in ("error", "capped") if "error" in row else ():
        found[name] = _rounded(row[name], max(_places(row[name], 2), 3))
    return found


def subject(row: Row, quantity: str) -> str:
    """What the estimates in rows like this one are of."""
    if "mean" in row:
        return final_words(quantity).capitalize()
    return f"Exponent of mean {in_words(quantity)}"


def interval_note(study: Study) -> str:
    sources = f", over {', '.join(study.over)} and seeds both" if study.over else ""
    return f"± gives the {100 * study.confidence:g}% confidence interval{sources}."


class _Cell(NamedTuple):
    value: str
    margin: str
    bold: bool


class _Grid(NamedTuple):
    header: list[str]
    rows: list[tuple[str, list[_Cell | None]]]
    caption: str


def for_a_paper(study: Study, lines: Sequence[Line], format_: str) -> str:
    """A row for each policy, and a column for each graph and whatever else differs."""
    writers = {"latex": _latex, "markdown": _markdown}
    if format_ not in writers:
        raise unknown("format", str(format_), writers)
    if not lines:
        raise FastwalkError("there is nothing to tabulate.")
    return writers[format_](_grid(study, lines))


def _grid(study: Study, lines: Sequence[Line]) -> _Grid:
    quantity, words = study.quantity, [study.words(line.group) for line in lines]
    shared = {
        kind: word
        for kind, word in words[0].items()
        if kind not in ("graph", "policy") and all(own.get(kind) == word for own in words)
    }
    bases = [study.part(line.baseline, "policy") if line.baseline else None for line in lines]
    one_base = len(set(bases)) == 1

    # Cells are found by what they are, so that two with one label never replace each other.
    names: dict[object, str] = {}
    headings: dict[object, str] = {}
    columns: dict[object, dict[object, Row]] = defaultdict(dict)
    for line, own, base in zip(lines, words, bases, strict=True):
        identity = line.group.identity
        row = identity.policy, base
        column = identity.without(["policy"])
        names[row] = study.label(own["policy"]) if "policy" in own else "all"
        names[row] += f" − {study.label(base)}" if base and not one_base else ""
        varying = (word for kind, word in own.items() if kind != "policy" and kind not in shared)
        headings[column] = ", ".join(map(study.label, varying)) or "all graphs"
        columns[column][row] = line.row
    if len(names) * len(columns) > MAX_CELLS:
        raise FastwalkError(
            f"{len(names):,} policies by {len(columns):,} columns are over the limit of "
            f"{MAX_CELLS:,} cells. Choose some experiments with --where, or select()."
        )

    cells = [_cells(column, quantity) for column in columns.values()]
    caption = subject(lines[0].row, quantity)
    if bases[0]:
        caption += f" minus that of {study.label(bases[0])}" if one_base else " of each pair"
    fewest, most = (end(line.row["seeds"] for line in lines) for end in (min, max))
    seeds = f"{most:,} seed{'s' * (most != 1)}"
    about = [caption, *map(study.label, shared.values())]
    about.append(seeds if fewest == most else f"{fewest:,} to {seeds}")
    if bases[0]:
        bold = "Bold marks an interval that leaves out 0."
    else:
        end = "highest" if quantity in _HIGHER_IS_BETTER else "lowest"
        bold = f"Bold marks the {end} of each column."
    if any(line.row.get("capped", 0) > 0 for line in lines):
        bold += " A seed that hadn't stopped by T counts as T."
    return _Grid(
        ["policy", *headings.values()],
        [(name, [column.get(row) for column in cells]) for row, name in names.items()],
        f"{', '.join(about)}. {interval_note(study)} {bold}",
    )


def _cells(column: dict[object, Row], quantity: str) -> dict[object, _Cell]:
    """Those of a column's estimates that have a value."""
    means = {key: row["mean" if "mean" in row else "exponent"] for key, row in column.items()}
    means = {key: mean for key, mean in means.items() if math.isfinite(mean)}
    best = (max if quantity in _HIGHER_IS_BETTER else min)(means.values(), default=None)
    rounded = {key: tuple(figures(column[key]).values())[:2] for key in means}
    winners = {rounded[key][0] for key, mean in means.items() if mean == best}
    cells = {}
    for key, (value, margin) in rounded.items():
        row = column[key]
        # A mean that prints as the best one does is bold too.
        bold = row["low"] > 0 or row["high"] < 0 if "baseline" in row else value in winners
        cells[key] = _Cell(value, "" if margin == "-" else margin, bold)
    return cells


def _latex(grid: _Grid) -> str:
    def text(words: str) -> str:
        # After the \\ that ends a row, LaTeX would take a [ or a * as part of that command.
        return re.sub(r"^\s*([\[*])", r"{\1}", latex_literal(words))

    def number(cell: _Cell | None) -> str:
        if cell is None:
            return "--"
        value, margin = (digits.replace(",", "{,}") for digits in cell[:2])
        value = rf"\mathbf{{{value}}}" if cell.bold else value
        return rf"${value} \pm {margin}$" if margin else f"${value}$"

    header, *rows = (
        " & ".join(cells) + r" \\"
        for cells in _padded(
            [list(map(text, grid.header))]
            + [[text(name), *map(number, cells)] for name, cells in grid.rows]
        )
    )
    return "\n".join(
        [
            f"% {latex_literal(grid.caption)}",
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            "",
        ]
    )


def _markdown(grid: _Grid) -> str:
    def text(words: str) -> str:
        printable = "".join(letter if letter.isprintable() else " " for letter in words)
        # An underscore within a word means nothing to Markdown.
        return re.sub(r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable)

    def number(cell: _Cell | None) -> str:
        if cell is None:
            return "–"
        value = f"**{cell.value}**" if cell.bold else cell.value
        return f"{value} ± {cell.margin}" if cell.margin else value

    header, *rows = _padded(
        [list(map(text, grid.header))]
        + [[text(name), *map(number, cells)] for name, cells in grid.rows]
    )
    rule = ["-" * len(header[0]), *(":".rjust(len(cell), "-") for cell in header[1:])]
    table = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([*table, "", text(grid.caption), ""])


def _padded(rows: list[list[str]]) -> list[list[str]]:
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    return [[name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows]


def _places(value: float, digits: int) -> int:
    """The decimal places, perhaps negative, that show so many significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return digits - 1 - math.floor(math.log10(abs(value)))


def _rounded(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{rounded:,.{max(places, 0)}f}" if (rounded := round(value, places)) else "0"
