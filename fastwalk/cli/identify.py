"""`fastwalk identify`."""

from pathlib import Path
from typing import Any

import click

from fastwalk.cli.log_options import print_report, reading_options
from fastwalk.cli.options import FILE, Count
from fastwalk.cli.output import print_text
from fastwalk.cli.run_options import run_and_report, run_options
from fastwalk.errors import FastwalkError, warn


@click.command("identify")
@click.argument("graph", required=False)
@click.option(
    "--delta",
    type=float,
    multiple=True,
    help="The chance of an error that is allowed. Repeatable.  [default: 0.05]",
)
@click.option(
    "--epsilon",
    type=float,
    multiple=True,
    help="A node within this much of the best value is no error. Repeatable.  [default: 0]",
)
@run_options
@click.option("--log", type=FILE, help="Plan a test: replay this log's visits in place of a graph.")
@click.option(
    "--min-visits",
    type=Count(),
    metavar="N",
    help="The candidates are the pages at which N or more visits began.  [default: 30]",
)
@reading_options
def command(
    graph: str | None,
    log: Path | None,
    reading: dict[str, Any],
    min_visits: int | None,
    **options: Any,
) -> None:
    """Run rules until they name the best node, and summarise when they stop and how often they err.

    GRAPH is a family, such as ring, or a graph file. With --log in its place, the log's own visits
    are replayed, to say how many visitors a test of its entry pages is likely to need.
    """
    reading["min_visits"] = min_visits
    if (graph is None) == (log is None):
        raise click.UsageError("give a GRAPH, or a log with --log, but not both.")
    if log is not None:
        _plan_test(log, reading, options)
        return
    for name, value in reading.items():
        if value is not None and value is not False and value != ():
            raise click.UsageError(f"--{name.replace('_', '-')} is for a log: give it with --log.")
    run_and_report(str(graph), function="identify", **options)


def _plan_test(log: Path, reading: dict[str, Any], options: dict[str, Any]) -> None:
    from fastwalk.logs import planning, read_log
    from fastwalk.logs.ranking.comparison import compare, named_pages
    from fastwalk.results import summaries
    from fastwalk.results.results import study_of
    from fastwalk.sources.replay import Replay

    named, file = options["playable"], options["playable_file"]
    if reading["min_visits"] is not None and (named or file):
        raise FastwalkError("--min-visits and --playable both choose the pages to test. Give one.")
    visits = read_log(log, **reading)
    if not options["quiet"]:
        print_report(visits.report)
    pages = named_pages(visits, named, file) if named or file else Replay(visits).playable()
    if len(pages) < 2:
        raise FastwalkError(
            f"a test needs two candidates or more, and {visits.labels[pages[0]]!r} is the only "
            "one. Name others with --playable, or lower --min-visits."
        )
    found = compare(visits, pages)
    if doubts := planning.doubts(found):
        warn(f"The log's best page is in doubt, and so is this plan. {' '.join(doubts)}")
    options |= {"playable": tuple(visits.labels[page] for page in pages), "playable_file": None}
    study = study_of(run_and_report(visits, function="identify", **options))
    sentences = [planning.candidates(found)]
    for row, group, _ in summaries.summary(study, "stopped"):
        sentences.append(planning.forecast(found, {**group.settings, **row}))
    # CSV and JSON keep a row for each rule, so there the words go to standard error.
    for sentence in sentences:
        for line in ("", *click.wrap_text(sentence, 100).splitlines()):
            print_text(line, err=options["format_"] != "table")


# These options of `run` mean something else here, or are refused.
for _option in command.params:
    if isinstance(_option, click.Option):
        _option.hidden = _option.name in ("adversary", "then", "period", "device")
        _option.help = {
            "policies": "A rule: NAME, NAME:key=value or file.py:Class. Repeat it to compare "
            "several.  [default: track-model, track-reward and even-split, or with --log the last "
            "two]",
            "epochs": "The most epochs. A seed that hasn't stopped by then is capped.",
            "seeds": "Independent runs of each rule.",
        }.get(str(_option.name), _option.help)
