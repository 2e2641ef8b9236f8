"""`fastwalk trace`."""

import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.logs import log_options, read_for_replay, require_graph_or_log
from fastwalk.cli.options import (
    EXPERIMENT,
    FILE,
    Count,
    format_option,
    playable_labels,
    run_options,
)
from fastwalk.cli.output import print_notes, print_rows, print_text
from fastwalk.errors import FastwalkError
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits
    from fastwalk.traces import Rerun


_TABLE_ROWS = 1_000  # A longer table shows only its ends.
_TABLE_ENDS = 20
_TABLE_WALK = 60  # characters


@click.command("trace")
@click.argument("graph", required=False)
@click.option("--index", type=Count(0), default=0, help="Which seed, counted from 0.  [default: 0]")
@click.option("--first", type=Count(), default=1, metavar="EPOCH", help="The first epoch to show.")
@click.option("--last", type=Count(), metavar="EPOCH", help="The last epoch to show.")
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw regret, plays and indices.")
@click.option("--overwrite", is_flag=True, help="Replace a picture that fastwalk didn't draw.")
@run_options(
    [*EXPERIMENT, "threads", "device", "checked", "quiet"],
    # These change nothing. They are taken so that a run's command line works here as it stands.
    hidden=("seeds", "precision", "split", "checkpoints", "threads", "device"),
    policies="NAME, NAME:key=value or file.py:Class.",
    quiet="Don't report how the log was read.",
)
@format_option
@click.option("--log", type=FILE, help="Replay this log, in place of a GRAPH.")
@log_options
def trace_command(
    graph: str | None,
    policies: tuple[str, ...],
    log: Path | None,
    reading: dict[str, Any],
    playable: tuple[str, ...],
    playable_file: Path | None,
    plot: Path | None,
    overwrite: bool,
    format_: str,
    **given: Any,
) -> None:
    """Rerun one seed of a run, and show each of its epochs.

    Give the GRAPH and the options of the run, or --log and those of the replay. The numbers are
    those of the seed --index in its results.
    """
    from fastwalk.plots.traces import draw
    from fastwalk.traces import rerun  # `fastwalk.trace` would load pandas, which is slow.

    if len(policies) != 1:
        raise click.UsageError("a trace follows one policy. Name it with -p, as in -p ucb.")
    if given["device"] != "cpu":
        raise FastwalkError("--device cuda can't trace. Use --device cpu.")
    require_graph_or_log(graph, log, reading)
    if plot:
        style.check_path(plot, overwrite)
    source: str | Visits
    if log is None:
        source, labels = str(graph), playable_labels(playable, playable_file)
    else:
        source, pages = read_for_replay(log, playable, playable_file, given["quiet"], **reading)
        labels = [source.labels[page] for page in pages]
    # What hooks print mustn't get into a table that a program will read.
    with contextlib.redirect_stdout(sys.stdout if format_ == "table" else sys.stderr):
        seed = rerun(source, policies[0], scored=bool(plot), playable=labels, **given)
    if plot:  # This comes first, since a reader such as `head` may cut the rows short.
        style.save(draw(seed), plot, overwrite)
    if format_ == "table":
        _print_table(seed)
    else:
        print_rows(seed.rows(), format_)
    if seed.recommended is not None:
        print_notes([f"It recommends {seed.recommended!r}."], format_)


def _print_table(seed: "Rerun") -> None:
    """Print the rows with their lists cut short, and of a long trace only the ends."""
    count = len(seed.epochs)
    is_long = count > _TABLE_ROWS
    rows = [*seed.rows(0, _TABLE_ENDS), *seed.rows(count - _TABLE_ENDS)] if is_long else seed.rows()
    print_rows(row | _short_lists(row) for row in rows)
    if is_long:
        print_text(
            f"These are the first and last {_TABLE_ENDS} of {count:,} epochs. Choose others with "
            "--first and --last, or print all with --format csv."
        )


def _short_lists(row: dict[str, Any]) -> dict[str, str]:
    lengths = ", ".join(f"{length:.3g}" for length in row["lengths"][:_TABLE_WALK])
    texts = {"walk": json.dumps(row["walk"], ensure_ascii=False), "lengths": f"[{lengths}]"}
    return {
        key: text[:_TABLE_WALK] + "…" * (len(text) > _TABLE_WALK) for key, text in texts.items()
    }
