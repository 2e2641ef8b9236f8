"""`fastwalk identify`, on a graph or as the plan of a real test."""

import decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastwalk
from fastwalk.cli.logs import log_options, read_for_replay, require_graph_or_log
from fastwalk.cli.options import FILE, format_option, run_options
from fastwalk.cli.output import print_text, print_wrapped
from fastwalk.cli.runs import run_and_report
from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from fastwalk.arrays import Ints
    from fastwalk.logs.visits import Visits
    from fastwalk.results.results import Results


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
@run_options(
    # Rules refuse these, and say why.
    hidden=("adversary", "then", "period", "device", "precision", "split"),
    policies="A rule: NAME, NAME:key=value or file.py:Class. Repeat it to compare several.  "
    "[default: track-model, track-reward and even-split, or with --log the last two]",
    epochs="The most epochs. A seed that hasn't stopped by then is capped.",
    seeds="Independent runs of each rule.  [default: 1,000]",
)
@format_option
@click.option("--log", type=FILE, help="Plan a test: replay this log's visits in place of a graph.")
@log_options
def identify_command(
    graph: str | None, log: Path | None, reading: dict[str, Any], **options: Any
) -> None:
    """Run rules until they name the best node, and summarise when they stop and how often they err.

    GRAPH is a family, such as ring, or a graph file. With --log in its place, the log's own visits
    are replayed, to say how many visitors a test of its entry pages is likely to need.

    Rules stop by a test with a proof. RULE:test=asymptotic stops sooner, and can be wrong.
    """
    require_graph_or_log(graph, log, reading)
    if log is None:
        paragraphs = _bounds(run_and_report(fastwalk.identify, graph, **options), "walk")
    else:
        chosen = options.pop("playable"), options.pop("playable_file")
        visits, pages = read_for_replay(log, *chosen, options["quiet"], **reading)
        paragraphs = _plan_test(visits, pages, options)
    # CSV and JSON keep a row for each rule, so there the words go to standard error.
    err = options["format_"] != "table"
    for paragraph in paragraphs:
        print_text("", err=err)
        print_wrapped([paragraph], err=err)


def _bounds(results: "Results", walk: str) -> list[str]:
    """Return a sentence for each `remaining` that a proof took, rounded up to be safe to copy."""
    upward = decimal.Context(prec=3, rounding=decimal.ROUND_CEILING)
    proved = [outcome for outcome in results if outcome.parameters.get("policy.test") == "proved"]
    bounds = {upward.create_decimal(f"{o.parameters['policy.remaining']:.12g}") for o in proved}
    return [
        f"The proof took remaining={bound:f}: however long a {walk} has lasted, at most that much "
        "more is expected."
        for bound in sorted(bounds)
    ]


def _plan_test(visits: "Visits", pages: "Ints", options: dict[str, Any]) -> list[str]:
    """Replay the log, print the table, and return what it means for a real test."""
    from fastwalk.logs import replay
    from fastwalk.logs.comparison import Comparison
    from fastwalk.results import statistics
    from fastwalk.results.results import table_of

    labels = [visits.labels[page] for page in pages]
    if len(labels) < 2:
        raise FastwalkError(
            f"a test needs two candidates or more, and {labels[0]!r} is the only one. "
            "Name others with --playable, or lower --min-visits."
        )
    results = run_and_report(fastwalk.identify, visits, playable=labels, **options)
    found = Comparison(visits, pages)
    rows = statistics.summary(table_of(results))
    advice = " Give that to a Learner, or more if the log may have missed the longest visits."
    return [
        replay.candidates(found),
        *(replay.forecast(found, row.cells) for row in rows),
        *(bound + advice for bound in _bounds(results, "visit")),
    ]
