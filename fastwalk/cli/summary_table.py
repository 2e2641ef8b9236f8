"""Printing estimates. A table for people is narrow, and has no digit that is only noise."""

from collections.abc import Sequence

import click

from fastwalk.cli.output import print_rows, print_text, spell
from fastwalk.results.identity import PARTS
from fastwalk.results.results import Results, study_of
from fastwalk.results.selection import Group
from fastwalk.results.study import Study
from fastwalk.results.summaries import Line, summary
from fastwalk.results.tabulating import figures, for_a_paper, interval_note, subject

_TABLE_ROWS = 100  # A run that wrote more experiments to a file shows only so many.

# What all rows share is said once, above them.
_PHRASES = {
    "baseline": " minus that of {}",
    "graph": " on {}",
    "then": " then {}",
    "adversary": " against {}",
    "epochs": ", T = {}",
    "period": ", period {}",
    "delay": ", delay {}",
    "batch": ", batch {}",
    "pooled": ", {} pooled",
    "seeds": ", {} seeds",
}


def print_summary(results: Results, format_: str) -> None:
    """The table that ends a run. It loads neither pandas nor SciPy."""
    more = len(results) - _TABLE_ROWS if format_ == "table" and results.path else 0
    study = study_of(results[:_TABLE_ROWS] if more > 0 else results)
    print_lines(study, summary(study), format_)
    if more > 0:
        print_text(f"… and {more:,} more. For all of them: fastwalk summary {results.path}")


def print_lines(study: Study, lines: list[Line], format_: str) -> None:
    if format_ in ("csv", "json"):
        print_rows([line.row for line in lines], format_)
    elif format_ == "table":
        _print_table(study, lines)
    else:
        click.echo(for_a_paper(study, lines, format_), nl=False)


def _print_table(study: Study, lines: Sequence[Line]) -> None:
    """Print lines that each hold a `mean` or an `exponent`, with its `se`, `low` and `high`."""
    rows = [line.row for line in lines]
    # The names already say which parameters were swept.
    columns = {name: [row[name] for row in rows] for name in rows[0] if "." not in name}
    for kind in PARTS:
        groups = dict(zip(columns[kind], (line.group for line in lines), strict=True))
        labels = {name: study.label(study.part(group, kind)) for name, group in groups.items()}
        columns[kind] = [labels[name] for name in columns[kind]]
    if "baseline" in columns:
        columns["baseline"] = [_baseline(study, line.baseline) for line in lines if line.baseline]
    title = subject(rows[0], study.quantity)
    if len(set(columns.get("baseline", ()))) > 1:
        title += " minus the baseline's"
    for name, phrase in _PHRASES.items():
        if len(set(columns.get(name, ()))) == 1:
            shared = columns.pop(name)[0]
            if shared is not None and (shared != "none" or name not in ("adversary", "then")):
                title += phrase.format(spell(shared)).replace(" 1 seeds", " 1 seed")

    rounded = [figures(row) for row in rows]
    shown = {
        name: values
        for name, values in columns.items()
        if name not in ("se", "low", "high", *rounded[0])
    }
    for name in rounded[0]:
        header, *cells = _aligned(name, [row[name] for row in rounded])
        shown[header] = cells
    print_rows(
        [dict(zip(shown, cells, strict=True)) for cells in zip(*shown.values(), strict=True)],
        title=title,
    )
    print_text(interval_note(study))
    if "error" in rows[0]:
        print_text("error is the share of seeds that named a wrong node, capped or not.")
        print_text("capped is the share that hadn't stopped by T. They count as stopping at T.")


def _baseline(study: Study, group: Group) -> str:
    """Without a label, a baseline keeps the name by which --baseline finds just that policy."""
    part = study.part(group, "policy")
    return str(group.identity.policy) if study.label(part) == str(part) else study.label(part)


def _aligned(header: str, cells: list[str]) -> list[str]:
    """The header and its cells at one width, with their decimal points in line."""
    fractions = [len(cell) - len(cell.partition(".")[0]) for cell in cells]
    longest = max(fractions)
    padded = [cell + " " * (longest - n) for cell, n in zip(cells, fractions, strict=True)]
    width = max(len(header), *map(len, padded))
    return [text.rjust(width) for text in (header, *padded)]
