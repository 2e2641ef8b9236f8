"""The commands that simulate regret: `run`, `sweep`, `tune` and `reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastwalk
from fastwalk.cli.options import (
    EXECUTION,
    EXPERIMENT,
    FILE,
    format_option,
    playable_labels,
    run_options,
)
from fastwalk.cli.output import print_notes, print_rows, print_text
from fastwalk.cli.stopping import interruptible, keeping_work

if TYPE_CHECKING:
    from fastwalk.results import Results


def run_and_report(
    function: str, subject: Any, *, quiet: bool, format_: str, **options: Any
) -> "Results":
    """Call the public `function` on a graph, visits or a sweep file, and print the summary.

    It is given by name, so that Ctrl-C is also handled while it is being imported.
    """
    with keeping_work(options):
        from fastwalk.cli.results import print_summary

        results: Results = getattr(fastwalk, function)(subject, progress=not quiet, **options)
    print_summary(results, format_)
    return results


@click.command("run")
@click.argument("graph")
@run_options()
@format_option
def run_command(
    graph: str, playable: tuple[str, ...], playable_file: Path | None, **options: Any
) -> None:
    """Run policies on a graph and summarise their regret.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file. With -o, the same command
    again does only what is missing, and more seeds or policies extend the file.
    """
    run_and_report("run", graph, playable=playable_labels(playable, playable_file), **options)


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
        with interruptible():
            _dry_run(spec, **options)
    elif options["out"] is None:
        raise click.UsageError("name the results file with -o FILE, or ask for a --dry-run.")
    else:
        run_and_report("sweep", spec, **options)


def _dry_run(spec: Path, *, quiet: bool, format_: str, **options: Any) -> None:
    from fastwalk.results.contents import spell_bytes
    from fastwalk.runner.costs import estimate_sweep
    from fastwalk.runner.progress import spell_seconds

    # Without a file it is estimated as the command would run: into a new one.
    options |= {} if options["out"] else {"out": "results.h5", "overwrite": True}
    found = estimate_sweep(spec, **options)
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
    [name for name in (*EXPERIMENT, *EXECUTION) if name != "shard"],
    policies="The policy to tune: NAME, NAME:key=value or file.py:Class.",
    seeds="The most that a candidate gets in the race. The winner is then measured on as many "
    "more.  [default: 1,000, or with a precision 10,000,000]",
    precision="Give no candidate, nor the winner's figure, more seeds than this precision needs.",
)
@format_option
def tune_command(
    graphs: tuple[str, ...],
    policies: tuple[str, ...],
    playable: tuple[str, ...],
    playable_file: Path | None,
    quiet: bool,
    format_: str,
    **options: Any,
) -> None:
    """Find the parameters with which a policy has the least regret.

    The candidates race, and those that fall behind get no more seeds. With several graphs, each
    one's regret counts as a share of uniform play's.
    """
    if len(policies) != 1:
        raise click.UsageError("name one policy to tune, as in -p ucb.")
    with keeping_work(options):
        from fastwalk.results.formatting import figures
        from fastwalk.runner.tuning import measure_in_words, tune

        labels = playable_labels(playable, playable_file)
        table = tune(graphs, policies[0], playable=labels, progress=not quiet, **options)
    rows = table.to_dict("records")
    if format_ != "table":
        print_rows(rows, format_)
        return
    shown = []
    for row in rows:
        mean, low, high = figures(row["mean"], row["low"], row["high"])
        verdict = "best" if row["best"] else "tied" if row["tied"] else ""
        cells = {"mean": mean, "95% interval": f"{low} to {high}", "": verdict}
        shown.append({"policy": row["policy"], "seeds": row["seeds"]} | cells)
    title = (
        f"Mean {measure_in_words(len(graphs))} on {', '.join(graphs)}, T = {options['epochs']:,}"
    )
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
def reproduce_command(
    names: tuple[str, ...], out: Path, quiet: bool, format_: str, **options: Any
) -> None:
    """Put the paper's claims to the test, and write an HTML report.

    NAME is figure1, figure2, theorem1 to theorem7, or errata. Without one, all are run.
    """
    again = "Leave out --overwrite" if options["overwrite"] else "Run the same command"
    with interruptible(f"{again} to go on from what is in {out}."):
        from fastwalk.paper import report
        from fastwalk.paper.report import reproduce

        findings = reproduce(names, out=out, progress=not quiet, **options)
    columns = ["claim", "verdict"] if format_ == "table" else None
    print_rows(findings.to_dict("records"), format_, columns=columns)
    print_notes([f"The report is {out / report.NAME}"], format_)
