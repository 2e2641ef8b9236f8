"""`fastwalk fit`."""

from pathlib import Path
from typing import Any

import click

from fastwalk import files
from fastwalk.cli.log_options import log_options, print_report, smooth_option
from fastwalk.cli.options import FILE, Count
from fastwalk.cli.output import print_text


@click.command("fit")
@click.argument("log", type=FILE)
@log_options
@click.option("-o", "--out", type=FILE, required=True, help="The graph file to write.")
@click.option("--overwrite", is_flag=True, help="Replace the graph file if it exists.")
@click.option(
    "--min-visits",
    type=Count(0),
    default=0,
    metavar="N",
    help="Group the pages with fewer than N views as one node, (other).",
)
@smooth_option
def command(
    log: Path, reading: dict[str, Any], out: Path, overwrite: bool, min_visits: int, smooth: float
) -> None:
    """Fit a graph to a click log, for the other commands to read.

    Each link gets the probability with which visitors took it. An option that the log makes
    obvious isn't needed.
    """
    from fastwalk.graphs.files.writing import write_graph
    from fastwalk.logs.fitting import fit_flows
    from fastwalk.logs.report import several

    files.check_output(out, overwrite)
    flows = fit_flows(log, min_visits=min_visits, smooth=smooth, **reading)
    print_report(flows.report)
    graph = flows.graph
    write_graph(graph, out, overwrite=overwrite)
    print_text(f"Wrote {several(graph.nodes, 'node')} and {several(graph.edges, 'edge')} to {out}.")
