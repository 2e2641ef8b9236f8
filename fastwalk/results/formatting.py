"""Statistics as text: rounded to what their errors allow, for a terminal or for a paper."""

import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

from fastwalk.errors import FastwalkError, unknown
from fastwalk.plots.style import latex_literal
from fastwalk.results import statistics
from fastwalk.results.contents import CURVES, PARTS, phrase
from fastwalk.results.table import Names, Row, Table

MAX_CELLS = 1_000_000
_WORDS = {
    "realised": "realised regret",
    "dynamic": "dynamic regret",
    "best": "plays of a best node",
    "stopped": "stopping epoch",
}
# How a title says what all rows share, where it isn't a condition's usual phrase.
_PHRASES = {
    "baseline": " minus that of {}",
    "graph": " on {}",
    "then": " then {}",
    "adversary": " against {}",
    "precision": ", run to a precision of {}",
    "pooled": ", {:,} pooled",
    "seeds": ", {:,} {seeds}",
}


def in_words(quantity: str) -> str:
    return _WORDS.get(quantity, quantity)


def final_words(quantity: str) -> str:
    """A seed's last value of a quantity, in words. Some quantities have only one."""
    return ("final " if quantity in CURVES else "") + in_words(quantity)


def figures(value: float, low: float, high: float) -> tuple[str, str, str]:
    """An estimate and the ends of its interval, to the second digit of its error."""
    places = _error_places(value, low, high)
    return _rounded(value, places), _rounded(low, places), _rounded(high, places)


def for_a_terminal(table: Table, names: Names) -> tuple[str, list[dict[str, Any]], list[str]]:
    """The title, rows and notes of a narrow table. The title says once what all rows share."""
    figure = _figure(table)
    place = table.columns.index(figure)
    # The names already say which parameters were swept.
    described = [name for name in table.columns[:place] if "." not in name and name != "short"]
    described += ["pooled"] * bool(table.over)
    columns = {name: [_described(row, name, names) for row in table] for name in described}
    title = _subject(table)
    if len(set(columns.get("baseline", ()))) > 1:
        title += " minus the baseline's"
    for name in dict.fromkeys(
        ["baseline", "graph", "then", "adversary", *table.settings, *_PHRASES]
    ):
        if name != "policy" and len(set(columns.get(name, ()))) == 1:
            title += _title_phrase(table, name, columns.pop(name)[0])

    values, ranges = zip(*map(_estimate, table), strict=True)
    numbers = {figure: list(values), f"{100 * table.confidence:g}% interval": list(ranges)}
    hidden = {"se", "low", "high", "pooled", "fits"}
    hidden |= set() if _has_misfits(table) else {"first_slope", "last_slope"}
    if all(map(statistics.is_split, table)):
        hidden |= {
            name for name in table.columns[place:] if all(map(math.isnan, table.values(name)))
        }
    for name in table.columns[place + 1 :]:
        if name not in hidden:
            numbers[name] = [_statistic(row, name) for row in table]
    for name, texts in numbers.items():
        header, *cells = _aligned(name, texts, " to " if name.endswith("interval") else ".")
        columns[header] = cells
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    notes = [statistics.NOTES[name] for name in table.columns if name in statistics.NOTES]
    notes = [note.format(**table[0].cells) for note in notes]
    if any(map(statistics.is_split, table)):
        notes.append(
            "A split experiment's seeds are the means of ensembles, so their spread isn't given."
        )
    return title, rows, [*[_interval_note(table)] * bool(table.over), *notes, *_caveats(table)]


def for_a_paper(table: Table, names: Names, format_: str) -> str:
    """A row for each policy, and a column for each graph and whatever else differs."""
    writers = {"latex": _latex, "markdown": _markdown}
    if format_ not in writers:
        raise unknown("format", str(format_), writers)
    if not table:
        raise FastwalkError("there is nothing to tabulate.")
    return writers[format_](_grid(table, names))


def _figure(table: Table) -> str:
    return "mean" if "mean" in table.columns else "exponent"


def _subject(table: Table) -> str:
    if _figure(table) == "mean":
        return final_words(table.quantity).capitalize()
    return f"Exponent of mean {in_words(table.quantity)}"


def _described(row: Row, name: str, names: Names) -> Any:
    """A cell that says what a row is about."""
    if name in PARTS:
        return names.label(names.part(row, name))
    if name == "baseline" and row.baseline:
        # Without a label, a baseline keeps the name by which --baseline finds just that policy.
        part = names.part(row.baseline, "policy")
        return row["baseline"] if names.label(part) == str(part) else names.label(part)
    return row.get(name)


def _title_phrase(table: Table, name: str, value: Any) -> str:
    if value is None or (value == "none" and name in ("adversary", "then")):
        return ""
    if name in _PHRASES:
        return _PHRASES[name].format(value, seeds=_seeds_word(table, value))
    return f", {phrase(name, value)}"


def _seeds_word(table: Table, count: int) -> str:
    return ("ensemble" if all(map(statistics.is_split, table)) else "seed") + "s" * (count != 1)


def _estimate(row: Row) -> tuple[str, str]:
    """A row's mean or exponent, and its interval. With capped seeds the mean is only a bound."""
    value, low, high = figures(
        row["mean" if "mean" in row else "exponent"], row["low"], row["high"]
    )
    if row["low"] == -math.inf:
        return ("-", "unknown") if row["high"] == math.inf else (f"≤ {value}", f"{high} or less")
    if row["high"] == math.inf:
        return f"≥ {value}", "-" if low == "-" else f"{low} or more"
    return value, "-" if low == "-" else f"{low} to {high}" + ", short" * bool(row.get("short"))


def _statistic(row: Row, name: str) -> str:
    """A share to three places or more, a slope to two, and anything else to about three digits."""
    value: float = row[name]
    if name in statistics.SHARES:
        return _rounded(value, max(_places(value, 2), 3))
    if "mean" not in row:
        return _rounded(value, 2)
    places = _error_places(row["mean"], row["low"], row["high"])
    text = _rounded(value, min(max(_places(value, 3), places), places + 2))
    at_cap = row.get("capped") and name in statistics.QUANTILES and value == row["epochs"]
    return f"≥ {text}" if at_cap else text


def _is_misfit(row: Row) -> bool:
    return row.get("fits") is False and math.isfinite(row["first_slope"])


def _has_misfits(table: Table) -> bool:
    return any(map(_is_misfit, table))


def _interval_note(table: Table) -> str:
    sources = f", over {', '.join(table.over)} and seeds both" if table.over else ""
    return f"The ranges are {100 * table.confidence:g}% confidence intervals{sources}."


def _caveats(table: Table) -> list[str]:
    """What a reader must know of some of the rows."""
    caveats = {
        "A seed that hadn't stopped by T counts as T, so a mean with any is a lower bound.": any(
            math.isinf(row["low"]) or math.isinf(row["high"]) for row in table
        ),
        "An interval marked short has not reached the precision that was asked for.": any(
            row.get("short") for row in table
        ),
        "Where no power law fits, only the slopes at the two ends are given.": _has_misfits(table),
        "A policy or graph that is tuned to T grows otherwise across horizons than over "
        "checkpoints. For that exponent, sweep T.": "checkpoints" in table.values("over"),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def _aligned(header: str, cells: list[str], mark: str) -> list[str]:
    """The header and its cells at one width, with their marks, such as decimal points, in line."""
    tails = [len(cell) - len(cell.partition(mark)[0]) for cell in cells]
    longest = max(tails)
    padded = [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]
    width = max(len(header), *map(len, padded))
    return [text.rjust(width) for text in (header, *padded)]


class _Cell(NamedTuple):
    value: str
    detail: str  # in brackets after it
    bold: bool


class _Grid(NamedTuple):
    header: list[str]
    rows: list[tuple[str, list[_Cell | None]]]
    caption: str


def _grid(table: Table, names: Names) -> _Grid:
    words = [names.words(row) for row in table]
    shared = {
        kind: word
        for kind, word in words[0].items()
        if kind not in ("graph", "policy") and all(own.get(kind) == word for own in words)
    }
    bases = [names.part(row.baseline, "policy") if row.baseline else None for row in table]
    one_base = len(set(bases)) == 1

    # Cells are found by what they are, so that two with one label never replace each other.
    stubs: dict[object, str] = {}
    headings: dict[object, str] = {}
    columns: dict[object, dict[object, Row]] = defaultdict(dict)
    for row, own, base in zip(table, words, bases, strict=True):
        line, column = (row.identity.policy, base), row.identity.without(["policy"])
        stubs[line] = names.label(own["policy"]) if "policy" in own else "all"
        stubs[line] += f" − {names.label(base)}" if base and not one_base else ""
        varying = (word for kind, word in own.items() if kind != "policy" and kind not in shared)
        headings[column] = ", ".join(map(names.label, varying)) or "all graphs"
        columns[column][line] = row
    if len(stubs) * len(columns) > MAX_CELLS:
        raise FastwalkError(
            f"{len(stubs):,} policies by {len(columns):,} columns are over the limit of "
            f"{MAX_CELLS:,} cells. Choose some experiments with --where, or select()."
        )

    subject = _subject(table)
    if bases[0]:
        subject += f" minus that of {names.label(bases[0])}" if one_base else " of each pair"
        bold = {row for row in table if row["low"] > 0 or row["high"] < 0}
        marking = "Bold marks an interval that leaves out 0."
    else:
        rivals = (table.with_rows(column.values()) for column in columns.values())
        bold = {row for column in rivals for row in statistics.leaders(column)}
        end = "highest" if table.quantity in statistics.HIGHER_IS_BETTER else "lowest"
        marking = f"Bold marks the {end} of each column, and all that can't be told from it."
    fewest, most = min(table.values("seeds")), max(table.values("seeds"))
    seeds = f"{fewest:,} to " * (fewest < most) + f"{most:,} {_seeds_word(table, most)}"
    asked = " or ".join(table.values("precision"))
    about = ", ".join([subject, *map(names.label, shared.values()), seeds])
    about += _PHRASES["precision"].format(asked) if asked else ""
    cells = {row: _cell(row, row in bold) for row in table}
    return _Grid(
        ["policy", *headings.values()],
        [
            (stub, [cells[column[line]] if line in column else None for column in columns.values()])
            for line, stub in stubs.items()
        ],
        " ".join([f"{about}.", _interval_note(table), marking, *_caveats(table)]),
    )


def _cell(row: Row, bold: bool) -> _Cell | None:
    if _is_misfit(row):
        slopes = " then ".join(_statistic(row, name) for name in ("first_slope", "last_slope"))
        return _Cell("no power law", slopes, bold)
    value, ends = _estimate(row)
    return None if value == "-" else _Cell(value, "" if ends == "-" else ends, bold)


def _latex(grid: _Grid) -> str:
    def text(words: str) -> str:
        # After the \\ that ends a row, LaTeX would take a [ or a * as part of that command.
        return re.sub(r"^\s*([\[*])", r"{\1}", latex_literal(words))

    def with_mathematics(words: str, style: str = "%s") -> str:
        words = re.sub(r"-?\d[\d,.]*", lambda n: f"${style % n[0].replace(',', '{,}')}$", words)
        return words.replace("≥ $", r"$\geq ").replace("≤ $", r"$\leq ")

    def number(cell: _Cell | None) -> str:
        if cell is None:
            return "--"
        value = with_mathematics(cell.value, r"\mathbf{%s}" if cell.bold else "%s")
        return f"{value} ({with_mathematics(cell.detail)})" if cell.detail else value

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
        return f"{value} ({cell.detail})" if cell.detail else value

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


def _error_places(value: float, low: float, high: float) -> int:
    """The decimal places that show two digits of the mean distance to an interval's ends."""
    distances = [abs(end - value) for end in (low, high) if math.isfinite(end)]
    error = sum(distances) / max(len(distances), 1)
    # A smaller error than this is only the rounding of equal numbers.
    return _places(error, 2) if error > 1e-12 * abs(value) else _places(value, 5)


def _places(value: float, digits: int) -> int:
    """The decimal places, perhaps negative, that show so many significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return digits - 1 - math.floor(math.log10(abs(value)))


def _rounded(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{rounded:,.{max(places, 0)}f}" if (rounded := round(value, places)) else "0"
