"""A table of estimates for people: as narrow as it can be, and with no digit that is only noise."""

import math
from collections.abc import Sequence
from typing import Any

from fastwalk.cli.output import print_rows, print_text, spell

# What all rows share is said once, above them.
_PHRASES = {
    "baseline": " minus that of {}",
    "graph": " on {}",
    "adversary": " against {}",
    "epochs": ", T = {}",
    "seeds": ", {} seeds",
}
_SPREAD = ("sd", "q05", "median", "q95")


def print_table(rows: Sequence[dict[str, Any]], subject: str, confidence: float) -> None:
    """Print rows that each hold a `mean` or an `exponent`, with its `se`, `low` and `high`."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    for name, phrase in _PHRASES.items():
        if len(set(columns.get(name, ()))) == 1:
            shared = columns.pop(name)[0]
            if (name, shared) != ("adversary", "none"):
                subject += phrase.format(spell(shared)).replace(" 1 seeds", " 1 seed")

    figures = [_figures(row) for row in rows]
    shown = {
        name: values
        for name, values in columns.items()
        if name not in ("se", "low", "high", *figures[0])
    }
    for name in figures[0]:
        header, *cells = _aligned(name, [row[name] for row in figures])
        shown[header] = cells
    print_rows(
        [dict(zip(shown, cells, strict=True)) for cells in zip(*shown.values(), strict=True)],
        title=subject,
    )
    print_text(f"± gives the {100 * confidence:g}% confidence interval.")


def _figures(row: dict[str, Any]) -> dict[str, str]:
    """The estimate to the second digit of its error, and its spread to three digits or more."""
    name = "mean" if "mean" in row else "exponent"
    value, reach = row[name], (row["high"] - row["low"]) / 2
    places = _places(value, 5)
    if reach > 1e-12 * abs(value):  # less is the rounding of equal numbers
        places = _places(reach, 2)
    figures = {name: _rounded(value, places), "±": _rounded(reach, places)}
    for name in _SPREAD:
        if name in row:
            own = min(max(_places(row[name], 3), places), places + 2)
            figures[name] = _rounded(row[name], own)
    if "share_lower" in row:
        figures["share_lower"] = _rounded(row["share_lower"], 3)
    return figures


def _places(value: float, digits: int) -> int:
    """The decimal places, perhaps negative, that show so many significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return digits - 1 - math.floor(math.log10(abs(value)))


def _rounded(value: float, places: int) -> str:
    if not math.isfinite(value):
        return spell(None)
    return f"{rounded:,.{max(places, 0)}f}" if (rounded := round(value, places)) else "0"


def _aligned(header: str, cells: list[str]) -> list[str]:
    """The header and its cells at one width, with their decimal points in line."""
    fractions = [len(cell) - len(cell.partition(".")[0]) for cell in cells]
    longest = max(fractions)
    padded = [cell + " " * (longest - n) for cell, n in zip(cells, fractions, strict=True)]
    width = max(len(header), *map(len, padded))
    return [text.rjust(width) for text in (header, *padded)]
