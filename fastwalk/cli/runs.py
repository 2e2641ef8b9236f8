"""The commands that simulate regret: `run`, `sweep`, `tune` and `reproduce`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastwalk
from fastwalk.cli.options import EXECUTION, EXPERIMENT, FILE, format_option, run_options
from fastwalk.cli.output import print_notes, print_rows, print_text
from fastwalk.errors import warn
from fastwalk.runner.options import all_but, playable_labels

if TYPE_CHECKING:
    from fastwalk.results import Results

_OTHER_FORMATS = (".csv", ".tsv", ".json", ".txt", ".xlsx", ".png", ".svg", ".pdf")


def run_and_report(
    function: Callable[..., "Results"], subject: Any, *, format_: str, **options: Any
) -> "Results":
    """Call `run`, `identify` or `sweep` with a command's options, and print the summary."""
    from fastwalk.cli.results import print_summary

    results: Results = _call(function, subject, **options)
    print_summary(results, format_)
    return results


def _call(function: Callable[..., Any], *arguments: Any, quiet: bool, **options: Any) -> Any:
    """Call the library with a command's options, and note what to advise if it is interrupted."""
    out, advice = options["out"], "Give -o FILE to keep the work of a run that is stopped."
    if out:
        again = "Leave out --overwrite" if options["overwrite"] else "Run the same command"
        advice = f"The work so far is kept with {out}. {again} to go on from there."
        if out.suffix.lower() in _OTHER_FORMATS and not out.exists():
            warn(f"{out} will be HDF5, despite its name. To print a table as CSV: --format csv")
    click.get_current_context().meta["how to go on"] = advice
    if "playable_file" in options:
        options["playable"] = playable_labels(options["playable"], options.pop("playable_file"))
    return function(*arguments, progress=not quiet, **options)


@click.command("run")
@click.argument("graph")
@run_options()
@format_option
def run_command(graph: str, **options: Any) -> None:
    """Run policies on a graph and summarise their regret.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file. With -o, the same command
    again does only what is missing, and more seeds or policies extend the file.
    """
    run_and_report(fastwalk.run, graph, **options)


@click.command("sweep")
@click.argument("spec", type=FILE)
@click.option("--dry-run", is_flag=True, help="List the experiments and estimate their cost.")
@run_options(EXECUTION)
@format_option
def sweep_command(spec: Path, dry_run: bool, **options: Any) -> None:
    """Run the grid of experiments in a TOML file.

    The same command again does only what is missing, and a sweep that has grown extends the file.
    """
    if dry_run:
        _dry_run(spec, **options)
    elif options["out"] is None:
        raise click.UsageError("name the results file with -o FILE, or ask for a --dry-run.")
    else:
        run_and_report(fastwalk.sweep, spec, **options)


def _dry_run(spec: Path, *, quiet: bool, format_: str, **options: Any) -> None:
    from fastwalk.results.contents import spell_bytes
    from fastwalk.runner.progress import spell_seconds

    # Without a file it is estimated as the command would run: into a new one.
    options |= {} if options["out"] else {"out": "results.h5", "overwrite": True}
    found = fastwalk.estimate_sweep(spec, **options)
    rows = found.experiments.to_dict("records")
    print_rows([row | {"seconds": float(f"{row['seconds']:.2g}")} for row in rows], format_)
    left = sum(row["seeds"] > 0 for row in rows)
    lines = [f"Experiments: {len(rows):,}, with seeds left to run in {left:,}"]
    if left:
        if found.at_most:
            lines.append("These are for the most seeds allowed. A precision may need far fewer.")
        workers = f"{found.workers} thread{'s' * (found.workers > 1)}"
        lines += [
            f"Time: about {spell_seconds(found.seconds)} on {workers}, after compiling",
            f"Memory: about {spell_bytes(found.memory_bytes)} in all",
            f"Disk: {spell_bytes(found.disk_bytes)}",
        ]
    print_notes(["", *lines], format_)


@click.command("tune")
@click.argument("graphs", nargs=-1, required=True, metavar="GRAPH...")
@click.option(
    "--vary",
    multiple=True,
    metavar="PARAMETER[=V1,V2,...]",
    help="What to tune. With no values, it searches from the default by powers of two. Repeat it "
    "for a grid.  [default: scale]",
)
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw the candidates and the choice.")
@run_options(
    all_but("shard", among=EXPERIMENT + EXECUTION),
    policies="The policy to tune: NAME, NAME:key=value or file.py:Class.",
    seeds="The most that a candidate gets in the race. The winner is then measured on as many "
    "more.  [default: 1,000, or with a precision 10,000,000]",
    precision="Give no candidate, nor the winner's figure, more seeds than this precision needs.",
)
@format_option
def tune_command(graphs: list[str], policies: list[str], format_: str, **options: Any) -> None:
    """Find the parameters with which a policy has the least regret.

    The candidates race, and those that fall behind get no more seeds. With several graphs, each
    one's regret counts as a share of uniform play's.
    """
    from fastwalk.results.formatting import figures
    from fastwalk.runner.tuning import measure_in_words

    if len(policies) != 1:
        raise click.UsageError("name one policy to tune, as in -p ucb.")
    rows = _call(fastwalk.tune, graphs, policies[0], **options).to_dict("records")
    if format_ != "table":
        print_rows(rows, format_)
        return
    shown = []
    for row in rows:
        mean, low, high = figures(row["mean"], row["low"], row["high"])
        verdict = "best" if row["best"] else "tied" if row["tied"] else ""
        cells = {"mean": mean, "95% interval": f"{low} to {high}", "": verdict}
        shown.append({"policy": row["policy"], "seeds": row["seeds"]} | cells)
    measure, epochs = measure_in_words(len(graphs)), options["epochs"]
    title = f"Mean {measure} on {', '.join(graphs)}, T = {epochs:,}"
    print_rows(shown, title=title, right=("mean", "95% interval"))
    best = next(row["policy"] for row in rows if row["best"])
    print_text(f"Choose -p {best}. Its figure is from seeds that had no part in choosing it.")
    if sum(row["tied"] for row in rows) > 1:
        print_text("Those marked tied can't be told from it on these seeds.")


@click.command("reproduce")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    *("-o", "--out"),
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    required=True,
    help="Where the report, figures and results go. Earlier results there are resumed.",
)
@click.option("--quick", is_flag=True, help="Run fewer seeds and epochs.")
@run_options(
    ["seed", "overwrite", "threads", "scheduler", "device", "quiet"],
    overwrite="Start the results of those named afresh, and replace any file in their way.",
)
@format_option
def reproduce_command(names: tuple[str, ...], format_: str, **options: Any) -> None:
    """Put the paper's claims to the test, and write an HTML report.

    NAME is figure1, figure2, theorem1 to theorem7, or errata. Without one, all are run.
    """
    from fastwalk.paper import report

    findings = _call(report.reproduce, names, **options)
    columns = ["claim", "verdict"] if format_ == "table" else None
    print_rows(findings.to_dict("records"), format_, columns=columns)
    print_notes([f"The report is {options['out'] / report.NAME}"], format_)
