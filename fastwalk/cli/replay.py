"""`fastwalk replay`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.log_options import log_options, min_entries_option, print_report, read_for_replay
from fastwalk.cli.options import FILE, format_option
from fastwalk.cli.output import print_text
from fastwalk.cli.run_options import run_options
from fastwalk.cli.running import run_and_report


@click.command("replay")
@click.argument("log", type=FILE)
@log_options
@min_entries_option
@run_options(
    hidden=("adversary", "then", "period"),  # A replay refuses these, and says why.
    policies="NAME, NAME:key=value or file.py:Class. Repeat it to compare several.  "
    "[default: greedy and ucb]",
)
@format_option
def command(
    log: Path,
    reading: dict[str, Any],
    min_visits: int | None,
    playable: tuple[str, ...],
    playable_file: Path | None,
    **options: Any,
) -> None:
    """Run policies on a click log's own visits, and summarise their regret.

    Playing a page draws one of the visits that began there, so nothing assumes that visitors
    follow a Markov chain. Regret is against the playable page whose visits were longest, and
    today's mix of entries is shown as a baseline.
    """
    from fastwalk.logs.planning import baseline, what_is_played

    reading["min_visits"] = min_visits
    visits, pages = read_for_replay(log, playable, playable_file, options["quiet"], **reading)
    if not options["quiet"]:
        print_report([what_is_played(visits, pages, chosen=bool(playable or playable_file))])
        if not options["policies"]:
            print_report(
                ["greedy and ucb trust mid-visit views. Compare them with -p guarded-ucb."]
            )
    run_and_report("run", visits, playable=[visits.labels[page] for page in pages], **options)
    # CSV and JSON keep a row for each policy, so there the baseline goes to standard error.
    print_text(baseline(visits, pages, options["epochs"]), err=options["format_"] != "table")
