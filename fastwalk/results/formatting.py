"""Statistics as text: rounded to what their errors allow, for a terminal or for a paper."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

from fastwalk.errors import FastwalkError, unknown
from fastwalk.plots.style import latex_literal
from fastwalk.results import statistics
from fastwalk.results.contents import CONDITIONS, CURVES, PARTS, Identity
from fastwalk.results.table import Row, Table

MAX_CELLS = 1_000_000
_WORDS = {
    "realised": "realised regret",
    "dynamic": "dynamic regret",
    "best": "plays of a best node",
    "stopped": "stopping epoch",
}


def in_words(quantity: str, final: bool = False) -> str:
    """Return the name of a quantity, or of its `final` value. Some quantities have only one."""
    return ("final " if final and quantity in CURVES else "") + _WORDS.get(quantity, quantity)


def figures(value: float, low: float, high: float) -> tuple[str, str, str]:
    """Return an estimate and the ends of its interval, to the second digit of its error."""
    places = _error_places(value, low, high)
    return _rounded(value, places), _rounded(low, places), _rounded(high, places)


def for_a_terminal(table: Table) -> tuple[str, list[dict[str, Any]], list[str]]:
    """Return the title, rows and notes of a narrow table. The title says what all rows share."""
    said = table.shared(["graph", "adversary", "epochs", *CONDITIONS, "baseline"])
    said += table.shared(["precision", "pooled", "seeds"])
    hidden = {*said, "se", "low", "high", "fits", "short"}
    hidden |= set() if any(map(_is_misfit, table)) else {"first_slope", "last_slope"}
    if all(map(statistics.is_split, table)):
        hidden |= {"sd", "share_lower", *statistics.QUANTILES}
    # The names of parts already say which parameters were swept.
    shown = [name for name in table.columns if name not in hidden and "." not in name]
    place = shown.index(table.figure)

    described = [*shown[:place], *["pooled"] * ("pooled" in shown)]
    columns = {name: [_described(table, row, name) for row in table] for name in described}
    values, ranges = zip(*map(_estimate, table), strict=True)
    columns |= _aligned(table.figure, values, ".")
    columns |= _aligned(f"{100 * table.confidence:g}% interval", ranges, " to ")
    for name in shown[place + 1 :]:
        if name not in described:
            columns |= _aligned(name, [_statistic(row, name) for row in table], ".")
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    notes = [_interval_note(table)] if table.over else []
    notes += [statistics.NOTES[name] for name in table.columns if name in statistics.NOTES]
    notes = [note.format(threshold=table.rows[0].get("threshold")) for note in notes]
    if any(map(statistics.is_split, table)):
        notes.append(
            "A split experiment's seeds are the means of ensembles, so their spread isn't given."
        )
    return _title(table, said), rows, [*notes, *_caveats(table)]


def for_a_paper(table: Table, format_: str) -> str:
    """Return a row for each policy, and a column for each graph and whatever else differs."""
    if format_ not in _MARKUPS:
        raise unknown("format", str(format_), _MARKUPS)
    if not table:
        raise FastwalkError("there is nothing to tabulate.")
    text, number, write = _MARKUPS[format_]
    columns, one_baseline = table.group_by(but=["policy"]), table.shared(["baseline"])
    # Cells are found by what they are, so that two with one label never replace each other.
    lines: dict[Any, dict[Identity, Row]] = defaultdict(dict)
    for row in table:
        pair = [row] if one_baseline or not row.baseline else [row, row.baseline]
        lines[tuple(side.identity.policy for side in pair)][row.identity.without(["policy"])] = row
    if len(lines) * len(columns) > MAX_CELLS:
        raise FastwalkError(
            f"{len(lines):,} policies by {len(columns):,} columns are over the limit of "
            f"{MAX_CELLS:,} cells. Choose some experiments with --where, or select()."
        )

    if table.rows[0].baseline:
        bold = {row for row in table if row["low"] > 0 or row["high"] < 0}
        marking = "Bold marks an interval that leaves out 0."
    else:
        bold = {row for column in columns.values() for row in statistics.leaders(column)}
        end = "highest" if table.quantity in statistics.HIGHER_IS_BETTER else "lowest"
        marking = f"Bold marks the {end} of each column, and all that can't be told from it."

    def cell(row: Row | None) -> str:
        value, detail = _estimate(row) if row else ("-", "-")
        if row and _is_misfit(row):
            slopes = (_statistic(row, name) for name in ("first_slope", "last_slope"))
            value, detail = "no power law", " then ".join(slopes)
        if value == "-":
            return text("–")
        return number(value, row in bold) + ("" if detail == "-" else f" ({number(detail, False)})")

    said = table.shared(["adversary", "epochs", *CONDITIONS])
    grid = [["policy", *(text(table.name(key.without(said)) or "all graphs") for key in columns)]]
    for policies, rows in lines.items():
        stub = text(" − ".join(map(table.label, policies)))
        grid.append([stub, *(cell(rows.get(key)) for key in columns)])
    first, *widths = (max(3, *map(len, column)) for column in zip(*grid, strict=True))
    grid = [[stub.ljust(first), *map(str.rjust, cells, widths)] for stub, *cells in grid]
    title = _title(table, [*said, "seeds", "precision"]) + "."
    return write(grid, text(" ".join([title, _interval_note(table), marking, *_caveats(table)])))


def _title(table: Table, said: Collection[str]) -> str:
    """Return what a table's figures are, with the values of the columns that are `said`."""
    first, title = table.rows[0], in_words(table.quantity, final=True).capitalize()
    if table.figure == "exponent":
        title = f"Exponent of mean {in_words(table.quantity)}"
    if first.baseline and table.shared(["baseline"]):
        title += f" minus that of {table.label(first.baseline.identity.policy)}"
    elif first.baseline:
        title += " minus the baseline's"
    for name, word in table.words(first.identity).items():
        if name in said:
            title += {"graph": " on ", "adversary": " against "}.get(name, ", ") + table.label(word)
    if "pooled" in said and table.over:
        title += f", {first['pooled']:,} pooled"
    if "seeds" in said:
        fewest, most = min(table.values("seeds")), max(table.values("seeds"))
        title += f", {fewest:,} to {most:,} " if fewest < most else f", {most:,} "
        title += "ensemble" if all(map(statistics.is_split, table)) else "seed"
        title += "s" * (most != 1)
    if "precision" in said and table.values("precision"):
        title += f", run to a precision of {' or '.join(table.values('precision'))}"
    return title


def _described(table: Table, row: Row, name: str) -> Any:
    """Return a cell that says what a row is about."""
    if name == "baseline" and row.baseline:
        return table.label(row.baseline.identity.policy)
    return table.label(getattr(row.identity, name)) if name in PARTS else row.get(name)


def _estimate(row: Row) -> tuple[str, str]:
    """Return a row's mean or exponent, and its interval. Capped seeds make the mean a bound."""
    value, low, high = figures(row.cells.get("mean", row.get("exponent")), row["low"], row["high"])
    if row["low"] == -math.inf:
        return ("-", "unknown") if row["high"] == math.inf else (f"≤ {value}", f"{high} or less")
    if row["high"] == math.inf:
        return f"≥ {value}", "-" if low == "-" else f"{low} or more"
    return value, "-" if low == "-" else f"{low} to {high}" + ", short" * bool(row.get("short"))


def _statistic(row: Row, name: str) -> str:
    """Return a share to three places or more, a slope to two, and the rest to about 3 digits."""
    value: float = row[name]
    if name in statistics.SHARES:
        return _rounded(value, max(_places(value, 2), 3))
    if name.endswith("_slope"):
        return _rounded(value, 2)
    places = _error_places(row["mean"], row["low"], row["high"])
    text = _rounded(value, min(max(_places(value, 3), places), places + 2))
    at_cap = row.get("capped") and name in statistics.QUANTILES and value == row["epochs"]
    return f"≥ {text}" if at_cap else text


def _is_misfit(row: Row) -> bool:
    return row.get("fits") is False and math.isfinite(row["first_slope"])


def _interval_note(table: Table) -> str:
    sources = f", over {', '.join(table.over)} and seeds both" if table.over else ""
    return f"The ranges are {100 * table.confidence:g}% confidence intervals{sources}."


def _caveats(table: Table) -> list[str]:
    """Return what a reader must know of some of the rows."""
    caveats = {
        "A seed that hadn't stopped by T counts as T, so a mean with any is a lower bound.": (
            lambda row: math.isinf(row["low"]) or math.isinf(row["high"])
        ),
        "An interval marked short has not reached the precision that was asked for.": (
            lambda row: row.get("short")
        ),
        "Where no power law fits, only the slopes at the two ends are given.": _is_misfit,
        "A policy or graph that is tuned to T grows otherwise across horizons than over "
        "checkpoints. For that exponent, sweep T.": lambda row: row.get("over") == "checkpoints",
    }
    return [caveat for caveat, applies in caveats.items() if any(map(applies, table))]


def _aligned(header: str, cells: Collection[str], mark: str) -> dict[str, list[str]]:
    """Return a column at one width, with its marks, such as decimal points, in line."""
    tails = [len(cell) - len(cell.partition(mark)[0]) for cell in cells]
    longest = max(tails)
    padded = [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]
    width = max(len(header), *map(len, padded))
    return {header.rjust(width): [text.rjust(width) for text in padded]}


def _latex_text(words: str) -> str:
    # After the \\ that ends a row, LaTeX would take a [ or a * as part of that command.
    return "--" if words == "–" else re.sub(r"^\s*([\[*])", r"{\1}", latex_literal(words))


def _latex_number(words: str, bold: bool) -> str:
    style = r"$\mathbf{%s}$" if bold else "$%s$"
    words = re.sub(r"-?\d[\d,.]*", lambda number: style % number[0].replace(",", "{,}"), words)
    return words.replace("≥ $", r"$\geq ").replace("≤ $", r"$\leq ")


def _latex_table(grid: list[list[str]], caption: str) -> str:
    header, *rows = (" & ".join(cells) + r" \\" for cells in grid)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    table = [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([f"% {caption}", r"% Needs \usepackage{booktabs}.", *table, ""])


def _markdown_text(words: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in words)
    # An underscore within a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable)


def _markdown_table(grid: list[list[str]], caption: str) -> str:
    header, *rows = grid
    rule = ["-" * len(header[0]), *(":".rjust(len(cell), "-") for cell in header[1:])]
    table = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([*table, "", caption, ""])


# How each format writes text, a number that may be bold, and the whole table.
_MARKUPS: dict[str, tuple[Callable[..., str], ...]] = {
    "latex": (_latex_text, _latex_number, _latex_table),
    "markdown": (_markdown_text, lambda n, bold: f"**{n}**" if bold else n, _markdown_table),
}


def _error_places(value: float, low: float, high: float) -> int:
    """Return the decimal places that show two digits of the mean distance to an interval's ends."""
    distances = [abs(end - value) for end in (low, high) if math.isfinite(end)]
    error = sum(distances) / max(len(distances), 1)
    # A smaller error than this is only the rounding of equal numbers.
    return _places(error, 2) if error > 1e-12 * abs(value) else _places(value, 5)


def _places(value: float, digits: int) -> int:
    """Return the decimal places, perhaps negative, that show so many significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return digits - 1 - math.floor(math.log10(abs(value)))


def _rounded(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "-"
    rounded = round(value, places)
    return f"{rounded:,.{max(places, 0)}f}" if rounded else "0"
