"""`fastwalk trace`.

A trace has up to millions of rows that hold lists, which `print_rows` would take several times as
long to print as the seed takes to run. So its CSV and JSON are put together from words spelt once.
"""

import contextlib
import json
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.logs import log_options, min_entries_option, read_for_replay, require_graph_or_log
from fastwalk.cli.options import (
    EXPERIMENT,
    FILE,
    Count,
    format_option,
    playable_labels,
    run_options,
)
from fastwalk.cli.output import print_notes, print_rows, print_text, spreadsheet_safe
from fastwalk.cli.stopping import interruptible
from fastwalk.errors import FastwalkError
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits
    from fastwalk.traces import Rerun


_TABLE_ROWS = 1_000  # A longer table shows only its ends.
_TABLE_ENDS = 20
_TABLE_WALK = 60  # characters
_CHUNK = 20_000  # rows that are spelt at a time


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
@min_entries_option
@log_options
def trace_command(
    graph: str | None,
    log: Path | None,
    reading: dict[str, Any],
    min_visits: int | None,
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
    if len(given["policies"]) != 1:
        raise click.UsageError("a trace follows one policy. Name it with -p, as in -p ucb.")
    if given["device"] != "cpu":
        raise FastwalkError("--device cuda can't trace. Use --device cpu.")
    reading["min_visits"] = min_visits
    require_graph_or_log(graph, log, reading)
    if plot:
        style.check_path(plot, overwrite)
    with interruptible():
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
            style.save(seed.draw(), plot, overwrite)
        {"table": _print_table, "csv": _print_csv, "json": _print_json}[format_](seed)
        if seed.recommended is not None:
            print_notes([f"It recommends {seed.recommended!r}."], format_)


def _rerun(
    source: "str | Visits", playable: list[str] | None, given: dict[str, Any], scored: bool
) -> "Rerun":
    """`fastwalk.trace` without its DataFrame, since pandas takes longer to load than a trace."""
    from fastwalk.runner.experiments import choose
    from fastwalk.traces import MOST_SCORES, rerun

    experiment = choose(source, given["policies"][0], playable=playable, **given)
    wanted = {key: given[key] for key in ("index", "first", "last", "record", "checked")}
    return rerun(experiment, given["seed"], most_scores=MOST_SCORES if scored else 0, **wanted)


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _spelt(numbers: Any) -> list[str]:
    """Each number as text. Few are distinct, so each of those is spelt once."""
    import numpy as np

    distinct, places = np.unique(numbers, return_inverse=True)
    words: list[str] = np.array(list(map(repr, distinct.tolist())), object)[places].tolist()
    return words


def _lines(seed: "Rerun", template: str, nodes: list[str], labels: list[str]) -> Iterator[str]:
    """`template` has a `%s` for each column. `nodes` spell what is played, and `labels` a walk."""
    import numpy as np

    walks, played, totals = seed.walks, seed.played, seed.lengths
    node_words, label_words = np.array(nodes, object), np.array(labels, object)
    for low in range(0, len(played), _CHUNK):
        some, start = slice(low, low + _CHUNK), walks.start[low : low + _CHUNK + 1]
        steps, spans = slice(start[0], start[-1]), list(pairwise((start - start[0]).tolist()))
        walk, lengths = (
            [", ".join(words[first:end]) for first, end in spans]
            for words in (label_words[walks.node[steps]].tolist(), _spelt(walks.length[steps]))
        )
        regret, *others = (_spelt(column[some]) for column in seed.records.values())
        columns = seed.epochs[some], node_words[played[some]], _spelt(totals[some]), regret
        yield "".join(template % row for row in zip(*columns, walk, lengths, *others, strict=True))


def _print_csv(seed: "Rerun") -> None:
    def cell(text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text

    others = list(seed.records)[1:]
    print_text(",".join(["epoch", "node", "length", "regret", "walk", "lengths", *others]))
    template = '%s,%s,%s,%s,"[%s]","[%s]"' + ",%s" * len(others) + "\n"
    nodes = [cell(spreadsheet_safe(label)) for label in seed.job.labels]
    labels = [_json(label).replace('"', '""') for label in seed.job.labels]
    sys.stdout.writelines(_lines(seed, template, nodes, labels))


def _print_json(seed: "Rerun") -> None:
    own = '"epoch": %s, "node": %s, "length": %s, "regret": %s, "walk": [%s], "lengths": [%s]'
    others = "".join(f', "{name}": %s' for name in list(seed.records)[1:])
    labels = list(map(_json, seed.job.labels))
    lines = _lines(seed, ",\n{" + own + others + "}", labels, labels)
    sys.stdout.write("[" + next(lines).removeprefix(","))
    sys.stdout.writelines(lines)
    sys.stdout.write("\n]\n")


def _print_table(seed: "Rerun") -> None:
    def listed(words: Iterator[str]) -> str:
        text = f"[{', '.join(words)}]"
        return text if len(text) <= _TABLE_WALK else text[:_TABLE_WALK] + "…"

    def row(i: int) -> dict[str, Any]:
        steps = slice(walks.start[i], walks.start[i + 1])
        walk, lengths = walks.node[steps][:_TABLE_WALK], walks.length[steps][:_TABLE_WALK]
        cells = {"epoch": seed.first + i, "node": labels[walk[0]], "length": totals[i]}
        cells["regret"] = seed.records["regret"][i]
        cells["walk"] = listed(_json(labels[node]) for node in walk)
        cells["lengths"] = listed(f"{length:.3g}" for length in lengths)
        return cells | {name: column[i] for name, column in seed.records.items()}

    walks, labels, totals, count = seed.walks, seed.job.labels, seed.lengths, len(seed.epochs)
    if count <= _TABLE_ROWS:
        print_rows(map(row, range(count)))
        return
    print_rows(map(row, [*range(_TABLE_ENDS), *range(count - _TABLE_ENDS, count)]))
    print_text(
        f"These are the first and last {_TABLE_ENDS} of {count:,} epochs. Choose others with "
        "--first and --last, or print all with --format csv."
    )
