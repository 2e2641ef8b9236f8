"""`fastwalk replay`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.log_options import log_options, print_report, protect
from fastwalk.cli.options import Count
from fastwalk.cli.run_options import run_and_report, run_options
from fastwalk.errors import FastwalkError


@click.command("replay")
@log_options
@click.option(
    "--min-visits",
    type=Count(),
    metavar="N",
    help="Play the pages at which N or more visits began.  [default: 30]",
)
@run_options
def command(log: Path, reading: dict[str, Any], min_visits: int | None, **options: Any) -> None:
    """Run policies on a click log's own visits, and summarise their regret.

    Playing a page draws one of the visits that began there, so nothing assumes that visitors
    follow a Markov chain. Regret is against the playable page whose visits were longest.
    """
    from fastwalk.logs import read_log

    protect(log, options["out"])
    if min_visits is not None and (options["playable"] or options["playable_file"]):
        raise FastwalkError("--min-visits and --playable both choose the pages to play. Give one.")
    visits = read_log(log, min_visits=min_visits, **reading)
    if not options["quiet"]:
        print_report(visits.report)
    if min_visits is not None:
        if not visits.playable:
            raise FastwalkError(
                f"no page of {visits.name} has {min_visits:,} entries: the most is "
                f"{visits.entries.max():,.0f}. Lower --min-visits."
            )
        options["playable"] = visits.playable
    run_and_report(visits, **options)
