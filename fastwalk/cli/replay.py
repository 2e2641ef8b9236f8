"""`fastwalk replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.log_options import log_options, print_report
from fastwalk.cli.options import Count
from fastwalk.cli.output import print_text
from fastwalk.cli.run_options import run_and_report, run_options
from fastwalk.errors import FastwalkError, warn

if TYPE_CHECKING:
    from fastwalk.logs import Visits
    from fastwalk.logs.ranking.comparison import Comparison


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
    follow a Markov chain. Regret is against the playable page whose visits were longest, and
    today's mix of entries is shown as a baseline.
    """
    from fastwalk.logs import read_log
    from fastwalk.logs.ranking.comparison import compare, named_pages

    named = options["playable"] or options["playable_file"]
    if min_visits is not None and named:
        raise FastwalkError("--min-visits and --playable both choose the pages to play. Give one.")
    visits = read_log(log, min_visits=min_visits, **reading)
    say = (lambda _: None) if options["quiet"] else print_report
    say(visits.report)
    if not named and not visits.playable:
        run_and_report(visits, **options)  # which says why there is nothing to play
        return
    pages = named_pages(
        visits, options["playable"] if named else visits.playable, options["playable_file"]
    )
    if named:
        options |= {"playable": tuple(visits.labels[page] for page in pages), "playable_file": None}
    found = compare(visits, pages)
    say([_choice(visits, found, bool(named))])
    _warn_of_doubts(visits, found)
    if not options["policies"]:
        say(["greedy and ucb trust mid-visit views. Compare them with -p guarded-ucb."])
    run_and_report(visits, **options)
    # CSV and JSON keep a row for each policy, so there the baseline goes to standard error.
    print_text(_baseline(found, options["epochs"]), err=options["format_"] != "table")


def _choice(visits: "Visits", found: "Comparison", named: bool) -> str:
    from fastwalk.logs.report import figure, several

    which = "chosen" if named else f"with {visits.min_entries:,} or more entries"
    best = visits.labels[found.pages[found.mean.argmax()]]
    return (
        f"Playing the {several(len(found.pages), 'page')} {which}. "
        f"Regret is against {best!r}, whose visits average {figure(found.mean.max())}."
    )


def _warn_of_doubts(visits: "Visits", found: "Comparison") -> None:
    from fastwalk.logs import planning

    if doubts := planning.doubts(found):
        best = visits.labels[found.pages[found.mean.argmax()]]
        warn(f"The best page, {best!r}, is in doubt, and so are the regrets. {' '.join(doubts)}")


def _baseline(found: "Comparison", epochs: int) -> str:
    """The exact expected regret of playing each page as often as visitors enter there."""
    from fastwalk.logs.report import figure

    gap = found.entries @ (found.mean.max() - found.mean) / found.entries.sum()
    return (
        f"Baseline: today's mix of entries to these pages has a regret of {figure(gap * epochs)}."
    )
