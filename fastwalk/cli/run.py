"""`fastwalk run`."""

from typing import Any

import click

from fastwalk.cli.run_options import run_and_report, run_options


@click.command("run")
@click.argument("graph")
@run_options
def command(graph: str, **options: Any) -> None:
    """Run policies on a graph and summarise their regret.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file. With -o, the same command
    again does only what is missing, and more seeds or policies extend the file.
    """
    run_and_report(graph, **options)
