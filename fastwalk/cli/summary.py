"""`fastwalk summary`, and the choice of experiments that it shares with `plot`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.options import FILE, format_option
from fastwalk.cli.output import print_rows
from fastwalk.cli.summary_table import print_table

if TYPE_CHECKING:
    import pandas as pd

    from fastwalk.results import Results

where_option = click.option(
    *("-w", "--where"),
    multiple=True,
    metavar="KEY=VALUE",
    help="Keep only such experiments: policy=ucb, graph=ring, epochs=1e4, scale=0.1. "
    "Repeat a key to allow several values.",
)


@click.command("summary")
@click.argument("file", type=FILE)
@where_option
@click.option(
    "--quantity",
    type=click.Choice(["regret", "realised", "reward"]),
    default="regret",
    show_default=True,
    help="Regret, or a curve that was recorded.",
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
@format_option
def command(
    file: Path,
    where: tuple[str, ...],
    differences: bool,
    baseline: str | None,
    exponents: bool,
    against: str | None,
    since: float | None,
    format_: str,
    **options: Any,
) -> None:
    """Summarise final regret in a results file, even while it is being written."""
    differences = differences or baseline is not None
    exponents = exponents or against is not None or since is not None
    if differences and exponents:
        raise click.UsageError("ask for differences or for exponents, not both at once.")
    results = load_where(file, where)
    if differences:
        _print(results.differences(baseline, **options), results, format_, "Final", **options)
    elif exponents:
        frame = results.exponents(against or "epochs", since=since, **options)
        _print(frame, results, format_, "Exponent of mean", **options)
    else:
        print_summary(results, format_, **options)


def load_where(file: Path, where: tuple[str, ...]) -> "Results":
    from fastwalk.results import load

    wanted = defaultdict(list)
    for condition in where:
        key, equals, value = condition.partition("=")
        if not equals:
            raise click.UsageError(f"--where takes KEY=VALUE, such as policy=ucb, not {key!r}.")
        wanted[key.strip()].append(value.strip())
    return load(file).select(wanted)


def print_summary(results: "Results", format_: str, **options: Any) -> None:
    _print(results.summary(**options), results, format_, "Final", **options)


def _print(
    frame: "pd.DataFrame",
    results: "Results",
    format_: str,
    subject: str,
    quantity: str = "regret",
    confidence: float = 0.95,
) -> None:
    from fastwalk.results.contents import CURVES

    if format_ != "table":
        print_rows(frame.to_dict("records"), format_)
        return
    subject += f" {CURVES[quantity]}"
    if len(set(frame.get("baseline", ()))) > 1:
        subject += " minus the baseline's"
    # The names already say what was swept.
    rows = frame.drop(columns=list(results.swept), errors="ignore").to_dict("records")
    print_table(rows, subject, confidence)
