"""`fastwalk plot`."""

from pathlib import Path
from typing import Any

import click

from fastwalk import pictures
from fastwalk.cli.options import FILE, label_option, load_where, over_option, where_option
from fastwalk.engine.quantities import QUANTITIES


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
    "[default: sd for curves, interval for a parameter or with --over]",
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
def command(
    file: Path,
    out: Path,
    kind: str | None,
    where: tuple[str, ...],
    bounds: tuple[str, ...],
    labels: tuple[tuple[str, str], ...],
    colours: tuple[tuple[str, str], ...],
    **options: Any,
) -> None:
    """Draw a results file, with a panel for each graph."""
    pictures.check_path(out)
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
    pictures.save(ax, out, trim=False)
