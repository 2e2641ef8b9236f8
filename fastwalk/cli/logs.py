"""`fastwalk rank`, `fit` and `replay`, and the options with which any command reads a log."""

import dataclasses
import functools
import math
import typing
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastwalk
from fastwalk import files
from fastwalk.cli.options import FILE, Count, format_option, run_options
from fastwalk.cli.output import (
    print_json,
    print_notes,
    print_rows,
    print_text,
    print_wrapped,
    spell,
)
from fastwalk.cli.runs import run_and_report
from fastwalk.errors import FastwalkError
from fastwalk.logs.options import LogOptions
from fastwalk.logs.report import decimals, percent, several
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.arrays import Ints
    from fastwalk.logs.ranking import Ranking
    from fastwalk.logs.visits import Visits

TOP = 20

smooth_option = click.option(
    "--smooth",
    type=float,
    default=0,
    metavar="VIEWS",
    help="Give each page this many more views, which exit at the whole site's rate.",
)


def log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each field of `LogOptions`. The command gets them as `reading`."""
    # A command may give --min-visits a meaning of its own.
    own = [option.name for option in getattr(command, "__click_params__", [])]
    fields = [field for field in dataclasses.fields(LogOptions) if field.name not in own]

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        reading = {field.name: given.pop(field.name) for field in fields}
        command(reading=reading, **given)

    for field in reversed(fields):
        settings = dict(field.metadata)
        if field.default is False:
            settings["is_flag"] = True
        elif field.default == ():
            settings |= {"multiple": True, "help": f"{settings['help']} Repeatable."}
        elif not settings["metavar"]:
            choices = typing.get_args(typing.get_args(field.type)[0])
            settings["type"] = click.Choice(choices, case_sensitive=False)
        gathered = click.option(f"--{field.name.replace('_', '-')}", **settings)(gathered)
    return gathered


def require_graph_or_log(graph: str | None, log: Path | None, reading: dict[str, Any]) -> None:
    """For a command that takes `--log` in place of a graph."""
    if (graph is None) == (log is None):
        raise click.UsageError("give a GRAPH, or a log with --log, but not both.")
    given = [name for name, value in reading.items() if value]
    if log is None and given:
        raise click.UsageError(f"--{given[0].replace('_', '-')} is for a log: give it with --log.")


def read_for_replay(
    log: Path, playable: tuple[str, ...], playable_file: Path | None, quiet: bool, **reading: Any
) -> tuple["Visits", "Ints"]:
    """A log's visits, and the pages to play."""
    from fastwalk.logs.ranking import named_pages
    from fastwalk.logs.reading import read_log
    from fastwalk.logs.replay import Replay

    chosen = playable or playable_file
    if chosen and reading["min_visits"] is not None:
        raise FastwalkError("--min-visits and --playable both choose the pages to play. Give one.")
    visits = read_log(log, **reading)
    if not quiet:
        print_report(visits.report)
    pages = named_pages(visits, playable, playable_file) if chosen else Replay(visits).playable()
    return visits, pages


def print_report(report: Iterable[str]) -> None:
    for sentence in report:
        print_text(sentence, err=True)


@click.command("rank")
@click.argument("log", type=FILE)
@log_options
@click.option(
    "--min-visits",
    type=Count(0),
    default=30,
    show_default=True,
    metavar="N",
    help="Candidates need N entries, and pages with fewer than N views aren't listed.",
)
@click.option("--playable", multiple=True, metavar="PAGE", help="A candidate. Repeatable.")
@click.option("--playable-file", type=FILE, help="A file that lists the candidates.")
@click.option("--half-life", metavar="TIME", help="Count a visit this old, such as 7d, as half.")
@smooth_option
@click.option(
    "--sort",
    type=click.Choice(["shrunk", "predicted", "observed"], case_sensitive=False),
    default="shrunk",
    show_default=True,
    help="The column to order the pages by. The verdict goes by shrunk.",
)
@click.option(
    "--top",
    type=Count(),
    metavar="N",
    help=f"List the N best pages.  [default: {TOP} in a table or picture, all in CSV or JSON]",
)
@format_option
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw the ranking as PNG, SVG or PDF.")
@click.option("--overwrite", is_flag=True, help="Replace a picture that fastwalk didn't draw.")
def rank_command(
    log: Path,
    reading: dict[str, Any],
    top: int | None,
    format_: str,
    plot: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Say which entry page of a click log to choose, and how sure that is.

    The verdict goes by the visits that began at each candidate. Predicted length comes from a
    chain fitted to all views. An option that the log makes obvious isn't needed.
    """
    from fastwalk.logs.ranking import rank

    if plot:
        style.check_path(plot, overwrite)
    options["playable"] = options["playable"] or None
    ranking = rank(log, **options, **reading)
    print_report(ranking.report)
    rows = ranking.pages[:top].to_dict("records")
    if format_ == "json":
        fields = {name: value for name, value in vars(ranking).items() if name[0] != "_"}
        test = ranking.held_out and dataclasses.asdict(ranking.held_out)
        print_json(fields | {"pages": rows, "held_out": test})
    elif format_ == "csv":
        print_rows(rows, "csv", columns=list(ranking.pages.columns))
        print_report(ranking.verdict)
    else:
        _print_ranking(ranking, rows[: top or TOP])
    if plot:
        style.save(ranking.plot(top=top or TOP), plot, overwrite)


def _print_ranking(ranking: "Ranking", rows: list[dict[str, Any]]) -> None:
    """The choice, then the table, then what is said of the chain."""
    places, average = decimals(ranking.average or 1), ranking.average

    def interval(low: float, high: float) -> str | None:
        return None if math.isnan(high) else f"{low:,.{places}f} to {high:,.{places}f}"

    shown = [
        {
            "page": row["page"],
            "": "*" if row["page"] == ranking.best else "",
            "shrunk": row["shrunk"],
            "chance best": None if math.isnan(row["shrunk"]) else percent(row["chance_best"]),
            "observed": row["observed"],
            "95% interval": interval(row["observed_low"], row["observed_high"]),
            "entries": row["entries"],
            "views": row["views"],
            "predicted": row["predicted"],
            "its 95% interval": interval(row["low"], row["high"]),
        }
        for row in rows
    ]
    print_wrapped(ranking._choice)
    print_text("")
    if shown:
        filled = [name for name in shown[0] if any(spell(row[name]) not in "-" for row in shown)]
        if "shrunk" in filled and ranking._sort == "shrunk":
            site = dict.fromkeys(filled, "") | {"page": "(site's average)", "shrunk": average}
            shown.insert(sum(row["shrunk"] >= average for row in rows), site)
        title = f"{ranking.unit[:1].upper()}{ranking.unit[1:]} a visit, by entry page"
        title += " (* the choice)" if "" in filled else ""
        print_rows(shown, columns=filled, title=title, decimals=places)
        if more := len(ranking.pages) - len(rows):
            print_text(f"... and {more:,} more: see --top or --format csv.")
        print_text("")
    print_wrapped(ranking.verdict[len(ranking._choice) :])


@click.command("fit")
@click.argument("log", type=FILE)
@log_options
@click.option("-o", "--out", type=FILE, required=True, help="The graph file to write.")
@click.option("--overwrite", is_flag=True, help="Replace the graph file if it exists.")
@click.option(
    "--min-visits",
    type=Count(0),
    default=0,
    metavar="N",
    help="Group the pages with fewer than N views as one node, (other).",
)
@smooth_option
def fit_command(
    log: Path, reading: dict[str, Any], out: Path, overwrite: bool, min_visits: int, smooth: float
) -> None:
    """Fit a graph to a click log, for the other commands to read.

    Each link gets the probability with which visitors took it. An option that the log makes
    obvious isn't needed.
    """
    from fastwalk.graphs.files import write_graph
    from fastwalk.logs.reading import fit_flows

    files.check_output(out, overwrite)
    flows = fit_flows(log, min_visits, smooth, reading)
    print_report(flows.report)
    graph = flows.graph
    write_graph(graph, out, overwrite=overwrite)
    print_text(f"Wrote {several(graph.nodes, 'node')} and {several(graph.edges, 'edge')} to {out}.")


@click.command("replay")
@click.argument("log", type=FILE)
@log_options
@run_options(
    hidden=("adversary", "then", "period"),  # A replay refuses these, and says why.
    policies="NAME, NAME:key=value or file.py:Class. Repeat it to compare several.  "
    "[default: greedy and ucb]",
)
@format_option
def replay_command(
    log: Path,
    reading: dict[str, Any],
    playable: tuple[str, ...],
    playable_file: Path | None,
    **options: Any,
) -> None:
    """Run policies on a click log's own visits, and summarise their regret.

    Playing a page draws one of the visits that began there, so nothing assumes that visitors
    follow a Markov chain. Regret is against the playable page whose visits were longest, and
    today's mix of entries is shown as a baseline.
    """
    from fastwalk.logs.replay import baseline, what_is_played

    visits, pages = read_for_replay(log, playable, playable_file, options["quiet"], **reading)
    if not options["quiet"]:
        print_report([what_is_played(visits, pages, chosen=bool(playable or playable_file))])
        if not options["policies"]:
            print_report(["greedy and ucb trust mid-visit views. Try -p guarded-ucb too."])
    labels = [visits.labels[page] for page in pages]
    run_and_report(fastwalk.run, visits, playable=labels, **options)
    print_notes([baseline(visits, pages, options["epochs"])], options["format_"])
