"""`fastwalk rank`."""

import dataclasses
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk.cli.logs import log_options, print_report, smooth_option
from fastwalk.cli.options import FILE, Count, format_option
from fastwalk.cli.output import print_json, print_rows, print_text, print_wrapped, spell
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.logs.ranking import Ranking

TOP = 20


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
    playable: tuple[str, ...],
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
    ranking = rank(log, playable=playable or None, **options, **reading)
    print_report(ranking.report)
    rows = ranking.pages[:top].to_dict("records")
    if format_ == "json":
        fields = {name: value for name, value in vars(ranking).items() if name != "_sort"}
        test = ranking.held_out and dataclasses.asdict(ranking.held_out)
        print_json(fields | {"pages": rows, "held_out": test})
    elif format_ == "csv":
        print_rows(rows, "csv", columns=list(ranking.pages.columns))
        print_report(ranking.verdict)
    else:
        _print_table(ranking, rows[: top or TOP])
    if plot:
        style.save(ranking.plot(top=top or TOP), plot, overwrite)


def _print_table(ranking: "Ranking", rows: list[dict[str, Any]]) -> None:
    """The choice, then the table, then what is said of the chain."""
    from fastwalk.logs.comparison import percent
    from fastwalk.logs.report import decimals

    places = decimals(ranking.average or 1)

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
    filled = [
        name for name in (shown or [{}])[0] if any(spell(row[name]) not in "-" for row in shown)
    ]
    title = f"{ranking.unit[:1].upper()}{ranking.unit[1:]} a visit, by entry page"
    if "shrunk" in filled and ranking.average is not None:
        average = {"page": "(site's average)", "shrunk": ranking.average}
        ahead = sum(row["shrunk"] >= ranking.average for row in rows)
        shown.insert(
            ahead if ranking._sort == "shrunk" else len(shown), dict.fromkeys(filled, "") | average
        )
    # The choice, its lead, the cautions and the chances come first, or else why there is no choice.
    choice = (
        2 + len(ranking.cautions) + int(ranking.pages["shrunk"].count() > 1) if ranking.best else 1
    )
    print_wrapped(ranking.verdict[:choice])
    print_text("")
    if shown:
        print_rows(
            shown, columns=filled, title=title + " (* the choice)" * ("" in filled), decimals=places
        )
        if more := len(ranking.pages) - len(rows):
            print_text(f"... and {more:,} more: see --top or --format csv.")
        print_text("")
    print_wrapped(ranking.verdict[choice:])
