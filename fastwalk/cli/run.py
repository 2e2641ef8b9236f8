"""`fastwalk run`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.options import format_option, playable_labels
from fastwalk.cli.run_options import run_options
from fastwalk.cli.running import run_and_report


@click.command("run")
@click.argument("graph")
@run_options()
@format_option
def command(
    graph: str, playable: tuple[str, ...], playable_file: Path | None, **options: Any
) -> None:
    """Run policies on a graph and summarise their regret.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file. With -o, the same command
    again does only what is missing, and more seeds or policies extend the file.
    """
    run_and_report("run", graph, playable=playable_labels(playable, playable_file), **options)
