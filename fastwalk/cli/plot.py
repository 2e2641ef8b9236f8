"""`fastwalk plot`."""

from pathlib import Path
from typing import Any

import click

from fastwalk import pictures
from fastwalk.cli.options import FILE
from fastwalk.cli.summary import load_where, where_option


@click.command("plot")
@click.argument("file", type=FILE)
@click.option("-o", "--out", type=FILE, required=True, help="The picture: .png, .svg or .pdf.")
@click.option(
    "--kind",
    type=click.Choice(["curves", "distribution", "tail", "parameter", "heatmap", "plays"]),
    default="curves",
    show_default=True,
    help="Regret against the epoch; the histogram or tail of final regret; final regret against "
    "one swept parameter, or two; or plays per node.",
)
@where_option
@click.option(
    "--quantity",
    type=click.Choice(["regret", "realised", "reward", "plays", "covers"]),
    help="What to draw in place of regret, or of plays. It must have been recorded.",
)
@click.option(
    "--band",
    type=click.Choice(["sd", "quantiles", "interval", "none"]),
    help="Around a curve: one sd, the 5% to 95% quantiles, or the mean's 95% interval.  "
    "[default: sd for curves, interval for a parameter]",
)
@click.option("--log", type=click.Choice(["x", "y", "xy", "none"]), help="Logarithmic axes.")
@click.option("-x", "--x", metavar="PARAMETER", help="The swept parameter to put across.")
@click.option("-y", "--y", metavar="PARAMETER", help="A heat map's second parameter.")
@click.option(
    *("--bound", "bounds"),
    multiple=True,
    metavar="NAME",
    help="Lay a bound of the paper over the results that it applies to: theorem1, theorem2, "
    "theorem4 to theorem7, or all. Repeatable.",
)
def command(
    file: Path,
    out: Path,
    kind: str,
    where: tuple[str, ...],
    bounds: tuple[str, ...],
    **options: Any,
) -> None:
    """Draw a results file, with a panel for each graph."""
    pictures.check_path(out)
    given = {name: value for name, value in options.items() if value is not None}
    results = load_where(file, where)
    if bounds:
        if kind not in ("curves", "parameter") or given.get("quantity") == "reward":
            raise click.UsageError("--bound is for regret, with --kind curves or parameter.")
        from fastwalk.paper.bounds import overlay

        given["overlay"] = overlay(results, *bounds)
        if kind == "curves":  # a bound may lie many decades above the regret
            given.setdefault("log", "xy")
    pictures.save(results.plot(kind, **given), out)
