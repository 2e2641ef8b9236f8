"""The commands that read results files: `summary`, `plot` and `merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.options import (
    FILE,
    format_option,
    formats,
    label_option,
    load_where,
    over_option,
    where_option,
)
from fastwalk.cli.output import print_notes, print_rows, print_text
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.results.results import Results
    from fastwalk.results.table import Table

_TABLE_ROWS = 100  # A run that wrote more experiments to a file shows only so many.


def print_summary(results: "Results", format_: str) -> None:
    """Print the table that ends a run. It loads neither pandas nor SciPy."""
    from fastwalk.results import statistics
    from fastwalk.results.results import table_of

    more = len(results) - _TABLE_ROWS if format_ == "table" and results.path else 0
    table = table_of(results[:_TABLE_ROWS] if more > 0 else results)
    _print_statistics(statistics.summary(table), format_)
    if more > 0:
        print_text(f"… and {more:,} more. For all of them: fastwalk summary {results.path}")


def _print_statistics(table: "Table", format_: str) -> None:
    from fastwalk.results import formatting

    if format_ in ("csv", "json"):
        print_rows(table.records(), format_)
    elif format_ == "table":
        title, rows, notes = formatting.for_a_terminal(table)
        print_rows(rows, title=title)
        print_notes(notes, format_)
    else:
        click.echo(formatting.for_a_paper(table, format_), nl=False)


@click.command("summary")
@click.argument("file", type=FILE)
@where_option
@over_option
@click.option(
    "--quantity",
    type=click.Choice([name for name, kept in QUANTITIES.items() if kept.axis != "node"]),
    help="Regret, or something else that was recorded.  [default: regret, or for rules stopped]",
)
@click.option("--above", type=float, metavar="X", help="Add the share of seeds that end over X.")
@click.option("--differences", is_flag=True, help="Compare each pair of policies, seed by seed.")
@click.option("--baseline", metavar="POLICY", help="Compare each policy with this one.")
@click.option("--exponents", is_flag=True, help="Fit the a in mean regret ≈ c·T^a.")
@click.option("--against", metavar="PARAMETER", help="Fit exponents against this in place of T.")
@click.option("--since", type=float, help="Fit exponents from this T, or value, on.")
@click.option(
    "--confidence",
    type=float,
    default=0.95,
    show_default=True,
    help="The level of the intervals.",
)
@label_option
@formats(
    *("latex", "markdown"),
    help="How to print the result. LaTeX and Markdown set policies by graphs, the best in bold.",
)
def summary_command(
    file: Path,
    where: tuple[str, ...],
    above: float | None,
    differences: bool,
    baseline: str | None,
    exponents: bool,
    against: str | None,
    since: float | None,
    labels: tuple[tuple[str, str], ...],
    format_: str,
    **asked: Any,
) -> None:
    """Summarise final regret in a results file, even while it is being written."""
    from fastwalk.results import statistics
    from fastwalk.results.exponents import exponents as fit_exponents
    from fastwalk.results.results import table_of

    differences = differences or baseline is not None
    exponents = exponents or against is not None or since is not None
    if differences and exponents:
        raise click.UsageError("ask for differences or for exponents, not both at once.")
    if labels and format_ in ("csv", "json"):
        raise click.UsageError(f"--label is for tables that people read, not for {format_}.")
    if above is not None and (differences or exponents or format_ in ("latex", "markdown")):
        raise click.UsageError("--above adds columns to the plain summary: table, csv or json.")
    table = table_of(load_where(file, where)).asking(labels=dict(labels), **asked)
    if differences:
        table = statistics.differences(table, baseline)
    elif exponents:
        table = fit_exponents(table, against or "epochs", since)
    else:
        table = statistics.summary(table, above)
    _print_statistics(table, format_)


@click.command("plot")
@click.argument("file", type=FILE)
@click.option("-o", "--out", type=FILE, required=True, help="The picture: .png, .svg or .pdf.")
@click.option(
    "--kind",
    type=click.Choice(
        ["curves", "distribution", "tail", "parameter", "heatmap", "plays", "forest", "delta"]
    ),
    help="Regret against the epoch; the histogram or tail of final regret; final regret against "
    "one swept parameter, or two; plays per node; paired differences; or rules' stopping epochs "
    "against ln(1/delta).  [default: curves, and for rules distribution or delta]",
)
@where_option
@over_option
@click.option(
    "--quantity",
    type=click.Choice(list(QUANTITIES)),
    help="What to draw in place of regret, or of plays. It must have been recorded.",
)
@click.option(
    "--band",
    type=click.Choice(["sd", "quantiles", "interval", "none"]),
    help="Around a curve: one sd, the 5% to 95% quantiles, or the mean's 95% interval.  "
    "[default: sd for curves of single experiments' seeds, and otherwise interval]",
)
@click.option("--log", type=click.Choice(["x", "y", "xy", "none"]), help="Logarithmic axes.")
@click.option("-x", "--x", metavar="PARAMETER", help="The swept parameter to put across.")
@click.option("-y", "--y", metavar="PARAMETER", help="A heat map's second parameter.")
@click.option("--baseline", metavar="POLICY", help="A forest plot compares each policy with this.")
@click.option(
    *("--bound", "bounds"),
    multiple=True,
    metavar="NAME",
    help="Lay a bound of the paper over the results that it applies to: theorem1, theorem2, "
    "theorem4 to theorem7, or all. Repeatable.",
)
@label_option
@click.option(
    *("--colour", "--color", "colours"),
    nargs=2,
    multiple=True,
    metavar="NAME COLOUR",
    help="Draw a policy in this colour, such as black or '#0072B2'. Repeatable.",
)
@click.option("--size", metavar="WIDTHxHEIGHT", help="The picture's size in inches: 5.5x1.6.")
@click.option("--font-size", type=float, metavar="POINTS", help="The size of its type.")
@click.option("--overwrite", is_flag=True, help="Replace a picture that fastwalk didn't draw.")
def plot_command(
    file: Path,
    out: Path,
    overwrite: bool,
    kind: str | None,
    where: tuple[str, ...],
    bounds: tuple[str, ...],
    labels: tuple[tuple[str, str], ...],
    colours: tuple[tuple[str, str], ...],
    **options: Any,
) -> None:
    """Draw a results file, with a panel for each graph."""
    style.check_path(out, overwrite)
    given = {name: value for name, value in options.items() if value is not None}
    results = load_where(file, where)
    if bounds:
        kind = kind or "curves"
        unbounded = given.get("quantity") in ("reward", "best", "dynamic")
        if unbounded or kind not in ("curves", "parameter"):
            raise click.UsageError("--bound is for regret, with --kind curves or parameter.")
        from fastwalk.paper.bounds import overlay

        given["overlay"] = overlay(results, *bounds)
        if kind == "curves":  # a bound may lie many decades above the regret
            given.setdefault("log", "xy")
    ax = results.plot(kind, labels=dict(labels), colours=dict(colours), **given)
    style.save(ax, out, overwrite, trim=False)


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, type=FILE, metavar="FILE...")
@click.option("-o", "--out", type=FILE, required=True, help="The results file to write.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@format_option
def merge_command(paths: tuple[Path, ...], out: Path, overwrite: bool, format_: str) -> None:
    """Join the shards of a run, or results files of different experiments.

    Merged shards equal the run that was never cut. The files given are left as they are.
    """
    from fastwalk.results import merge

    results = merge(paths, out, overwrite=overwrite)
    print_summary(results, format_)
