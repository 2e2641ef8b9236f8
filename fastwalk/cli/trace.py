"""`fastwalk trace`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk import pictures
from fastwalk.cli.log_options import (
    log_options,
    min_entries_option,
    read_for_replay,
    require_graph_or_log,
)
from fastwalk.cli.options import FILE, Count, format_option, playable_labels
from fastwalk.cli.output import print_text
from fastwalk.cli.run_options import EXPERIMENT, run_options
from fastwalk.cli.running import interruptible
from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from fastwalk.logs import Visits
    from fastwalk.tracing.rerun import Rerun


@click.command("trace")
@click.argument("graph", required=False)
@click.option("--index", type=Count(0), default=0, help="Which seed, counted from 0.  [default: 0]")
@click.option("--first", type=Count(), default=1, metavar="EPOCH", help="The first epoch to show.")
@click.option("--last", type=Count(), metavar="EPOCH", help="The last epoch to show.")
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw regret, plays and indices.")
@run_options(
    [*EXPERIMENT, "threads", "device", "checked", "quiet"],
    # These change nothing. They are taken so that a run's command line works here as it stands.
    hidden=("seeds", "checkpoints", "threads", "device"),
    policies="NAME, NAME:key=value or file.py:Class.",
    quiet="Don't report how the log was read.",
)
@format_option
@click.option("--log", type=FILE, help="Replay this log, in place of a GRAPH.")
@min_entries_option
@log_options
def command(
    graph: str | None,
    log: Path | None,
    reading: dict[str, Any],
    min_visits: int | None,
    playable: tuple[str, ...],
    playable_file: Path | None,
    plot: Path | None,
    format_: str,
    **given: Any,
) -> None:
    """Rerun one seed of a run, and show each of its epochs.

    Give the GRAPH and the options of the run, or --log and those of the replay. The numbers are
    those of the seed --index in its results.
    """
    if len(given["policies"]) != 1:
        raise click.UsageError("a trace follows one policy. Name it with -p, as in -p ucb.")
    if given["device"] != "cpu":
        raise FastwalkError("--device cuda can't trace. Use --device cpu.")
    reading["min_visits"] = min_visits
    require_graph_or_log(graph, log, reading)
    if plot:
        pictures.check_path(plot)
    with interruptible():
        from fastwalk.cli.trace_rows import PRINTERS
        from fastwalk.tracing.picture import draw

        source: str | Visits
        if log is None:
            source, labels = str(graph), playable_labels(playable, playable_file)
        else:
            source, pages = read_for_replay(log, playable, playable_file, given["quiet"], **reading)
            labels = [source.labels[page] for page in pages]
        # What hooks print mustn't get into a table that a program will read.
        with contextlib.redirect_stdout(sys.stdout if format_ == "table" else sys.stderr):
            seed = _rerun(source, labels, given, scored=plot is not None)
        if plot:  # This comes first, since a reader such as `head` may cut the rows short.
            pictures.save(draw(seed), plot)
        PRINTERS[format_](seed)
        if seed.recommended is not None:
            print_text(f"It recommends {seed.recommended!r}.", err=format_ != "table")


def _rerun(
    source: "str | Visits", playable: list[str] | None, given: dict[str, Any], scored: bool
) -> "Rerun":
    """`fastwalk.trace` without its DataFrame, since pandas takes longer to load than a trace."""
    from fastwalk.runner.choosing import choose
    from fastwalk.tracing.rerun import MOST_SCORES, rerun

    keys = "policies", "adversary", "epochs", "then", "period", "delay", "batch"
    [experiment] = choose(source, playable=playable, **{key: given[key] for key in keys})
    wanted = {key: given[key] for key in ("index", "first", "last", "record", "checked")}
    return rerun(experiment, given["seed"], most_scores=MOST_SCORES if scored else 0, **wanted)
