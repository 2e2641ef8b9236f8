"""`fastwalk reproduce`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.options import format_option
from fastwalk.cli.output import print_rows, print_text
from fastwalk.cli.run_options import run_options
from fastwalk.cli.running import interruptible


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
    overwrite="Start the results of those named afresh.",
)
@format_option
def command(names: tuple[str, ...], out: Path, quiet: bool, format_: str, **options: Any) -> None:
    """Put the paper's claims to the test, and write an HTML report.

    NAME is figure1, figure2, theorem1 to theorem7, or errata. Without one, all are run.
    """
    again = "Leave out --overwrite" if options["overwrite"] else "Run the same command"
    with interruptible(f"{again} to go on from what is in {out}."):
        from fastwalk.paper import report
        from fastwalk.paper.reproducing import reproduce

        findings = reproduce(names, out=out, progress=not quiet, **options)
    columns = ["claim", "verdict"] if format_ == "table" else None
    print_rows(findings.to_dict("records"), format_, columns=columns)
    print_text(f"The report is {out / report.NAME}", err=format_ != "table")
