"""`fastwalk sample`: walks with no learner."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fastwalk import files, pictures
from fastwalk.cli.options import FILE, Count, format_option
from fastwalk.cli.output import print_json, print_rows, print_text, spreadsheet_safe
from fastwalk.cli.run_options import run_options

if TYPE_CHECKING:
    from fastwalk.logs import Visits
    from fastwalk.sampling import Sample

LISTED = 100  # the most nodes in a table


@click.command("sample")
@click.argument("graph")
@click.option("-n", "--walks", type=Count(), default=1_000_000, show_default=True, help="How many.")
@click.option(
    "--start",
    metavar="NODE",
    multiple=True,
    help="Where walks start, in turn. Repeatable.  [default: every node]",
)
@run_options(["seed"])
@format_option
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw a histogram of the lengths.")
@click.option("-o", "--out", type=FILE, help="Write the walks themselves to this CSV file.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
def command(
    graph: str,
    walks: int,
    start: tuple[str, ...],
    seed: int,
    format_: str,
    plot: Path | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Take walks with no learner, and estimate values from first visits.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file.
    """
    from fastwalk.graphs.load import load_graph
    from fastwalk.sampling import sample

    if plot:
        pictures.check_path(plot)
    loaded = load_graph(graph)  # first, so that --overwrite is never advised for its own file
    if out:
        files.check_output(out, overwrite)
    taken = sample(loaded, walks, start=start or None, seed=seed, keep=out is not None)
    _report(taken, format_)
    if plot:
        pictures.save(taken.plot(), plot)
    if out and taken.visits:
        _write(taken.visits, out)


def _report(taken: "Sample", format_: str) -> None:
    nodes, walks = taken.nodes, len(taken.lengths)
    if format_ == "json":
        document = {"walks": walks, "lengths": taken.distribution()}
        print_json(document | {"nodes": nodes.to_dict("records")}, compact=len(nodes) > 10_000)
    elif format_ == "csv":
        print_rows(nodes.to_dict("records"), "csv")
    else:
        listed = nodes if len(nodes) <= LISTED else nodes.nlargest(LISTED, "covers")
        print_rows(listed.to_dict("records"), title=f"{walks:,} walks on {taken.graph.name}")
        if len(listed) < len(nodes):
            print_text(f"These are the {LISTED} most visited nodes. --format csv lists all.")
        click.echo()
        print_rows([taken.distribution()], title="Their lengths")


def _write(visits: "Visits", out: Path) -> None:
    import numpy as np
    import polars as pl

    walk = np.repeat(np.arange(len(visits.weight)), np.diff(visits.start))
    step = np.arange(len(walk)) - visits.start[walk]
    node = pl.Series([spreadsheet_safe(label) for label in visits.labels]).gather(visits.page)
    table = pl.DataFrame({"walk": walk, "step": step, "node": node, "length": visits.length})
    with files.writing(out) as file:
        table.write_csv(file)
