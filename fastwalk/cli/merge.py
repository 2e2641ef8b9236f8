"""`fastwalk merge`."""

from pathlib import Path

import click

from fastwalk.cli.options import FILE, format_option
from fastwalk.cli.running import interruptible


@click.command("merge")
@click.argument("paths", nargs=-1, required=True, type=FILE, metavar="FILE...")
@click.option("-o", "--out", type=FILE, required=True, help="The results file to write.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@format_option
def command(paths: tuple[Path, ...], out: Path, overwrite: bool, format_: str) -> None:
    """Join the shards of a run, or results files of different experiments.

    Merged shards equal the run that was never cut. The files given are left as they are.
    """
    with interruptible():
        from fastwalk.cli.summary_table import print_summary
        from fastwalk.results.merging import merge

        results = merge(paths, out, overwrite=overwrite)
    print_summary(results, format_)
