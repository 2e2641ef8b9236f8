"""`fastwalk summary`, and the choice of experiments that it shares with `plot`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.options import FILE, format_option
from fastwalk.cli.output import print_rows

if TYPE_CHECKING:
    from fastwalk.results import Results

where_option = click.option(
    *("-w", "--where"),
    multiple=True,
    metavar="KEY=VALUE",
    help="Keep only such experiments: policy=ucb, graph=ring, epochs=1e4, scale=0.1. "
    "Repeat a key to allow several values.",
)
quantity_option = click.option(
    "--quantity",
    type=click.Choice(["regret", "realised", "reward"]),
    default="regret",
    show_default=True,
    help="Regret, or a curve that was recorded.",
)


@click.command("summary")
@click.argument("file", type=FILE)
@where_option
@quantity_option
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
    help="The level of the interval from low to high.",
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
        _print(results.differences(baseline, **options), results, format_)
    elif exponents:
        _print(results.exponents(against or "epochs", since=since, **options), results, format_)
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
    _print(results.summary(**options), results, format_)


def _print(frame: Any, results: "Results", format_: str) -> None:
    columns = list(frame.columns)
    if format_ == "table":  # to save width, leave out what the names already say
        idle = ["adversary"] if set(frame.get("adversary", ())) == {"none"} else []
        columns = [name for name in columns if name not in (*results.swept, *idle)]
    print_rows(frame.to_dict("records"), format_, columns=columns)
