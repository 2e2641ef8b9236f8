"""`fastwalk sweep`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.options import FILE, format_option
from fastwalk.cli.output import print_rows, print_text
from fastwalk.cli.run_options import EXECUTION, run_options
from fastwalk.cli.running import interruptible, run_and_report


@click.command("sweep")
@click.argument("spec", type=FILE)
@click.option("--dry-run", is_flag=True, help="List the experiments and estimate their cost.")
@run_options(EXECUTION)
@format_option
def command(spec: Path, dry_run: bool, **options: Any) -> None:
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
    from fastwalk.runner.progress import spell_seconds
    from fastwalk.sweeps import estimate_sweep

    # Without a file it is estimated as the command would run: into a new one.
    options |= {} if options["out"] else {"out": "results.h5", "overwrite": True}
    found = estimate_sweep(spec, **options)
    rows = found.experiments.to_dict("records")
    print_rows([row | {"seconds": float(f"{row['seconds']:.2g}")} for row in rows], format_)
    left = sum(row["seeds"] > 0 for row in rows)
    lines = [f"Experiments: {len(rows):,}, with seeds left to run in {left:,}"]
    if left:
        workers = f"{found.workers} thread{'s' * (found.workers > 1)}"
        lines += [
            f"Time: about {spell_seconds(found.seconds)} on {workers}, after compiling",
            f"Memory: about {spell_bytes(found.memory_bytes)}, beside Python and the graphs",
            f"Disk: {spell_bytes(found.disk_bytes)}",
        ]
    for line in ("", *lines):
        print_text(line, err=format_ != "table")
