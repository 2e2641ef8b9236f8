"""`fastwalk summary`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.options import FILE, label_option, load_where, over_option, where_option
from fastwalk.engine.quantities import QUANTITIES


@click.command("summary")
@click.argument("file", type=FILE)
@where_option
@over_option
@click.option(
    "--quantity",
    type=click.Choice([name for name, kept in QUANTITIES.items() if kept.axis != "node"]),
    help="Regret, or something else that was recorded.  [default: regret, or for rules stopped]",
)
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
@click.option(
    *("--format", "format_"),
    type=click.Choice(["table", "csv", "json", "latex", "markdown"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the result. LaTeX and Markdown set policies by graphs, the best in bold.",
)
def command(
    file: Path,
    where: tuple[str, ...],
    over: tuple[str, ...],
    differences: bool,
    baseline: str | None,
    exponents: bool,
    against: str | None,
    since: float | None,
    labels: tuple[tuple[str, str], ...],
    format_: str,
    **options: Any,
) -> None:
    """Summarise final regret in a results file, even while it is being written."""
    from fastwalk.cli.summary_table import print_lines
    from fastwalk.results import summaries
    from fastwalk.results.exponents import exponents as fitted
    from fastwalk.results.results import study_of

    differences = differences or baseline is not None
    exponents = exponents or against is not None or since is not None
    if differences and exponents:
        raise click.UsageError("ask for differences or for exponents, not both at once.")
    if labels and format_ in ("csv", "json"):
        raise click.UsageError(f"--label is for tables that people read, not for {format_}.")
    study = study_of(load_where(file, where), over=over, labels=dict(labels), **options)
    if differences:
        lines = summaries.differences(study, baseline)
    elif exponents:
        lines = fitted(study, against or "epochs", since)
    else:
        lines = summaries.summary(study)
    print_lines(study, lines, format_)
