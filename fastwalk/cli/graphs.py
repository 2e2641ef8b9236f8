"""The commands that need no learner: `inspect`, `sample` and `list`."""

import dataclasses
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk import files, specs
from fastwalk.cli.options import FILE, Count, format_option, playable_labels, run_options
from fastwalk.cli.output import print_json, print_rows, print_text, spell, spreadsheet_safe
from fastwalk.plots import style

if TYPE_CHECKING:
    from fastwalk.graphs.hardness import Identification
    from fastwalk.inspection import Inspection
    from fastwalk.logs.visits import Visits

LISTED = 100  # the most nodes in a table
TOP = 20  # the nodes that `inspect` lists of a larger graph
SHARES = 3  # the largest shares of starts that it names


@click.command("inspect")
@click.argument("graph")
@format_option
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw it to a .png, .svg or .pdf file.")
@click.option("--overwrite", is_flag=True, help="Replace a picture that fastwalk didn't draw.")
@click.option("--top", type=Count(), help="List only this many nodes, the best first.")
@run_options(
    ["epochs", "playable", "playable_file"],
    epochs="The horizon, for a family that depends on it.",
    playable="Count the walks needed to find the best of only these nodes. Repeatable.",
)
def inspect_command(
    graph: str,
    format_: str,
    plot: Path | None,
    overwrite: bool,
    top: int | None,
    epochs: int,
    playable: tuple[str, ...],
    playable_file: Path | None,
) -> None:
    """Show a graph's exact values, and how hard its best node is to find.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file.
    """
    import numpy as np

    from fastwalk.inspection import COLUMNS, inspect

    found = inspect(graph, epochs=epochs, playable=playable_labels(playable, playable_file))
    if plot:  # after the graph is read, so that --overwrite is never advised for its own file
        style.check_path(plot, overwrite)
    name, nodes = found.graph.name, found.graph.nodes
    if top is None and format_ == "table" and nodes > LISTED:
        top = TOP
    listed = np.argsort(found.gaps, kind="stable")[:top] if top else np.arange(nodes)
    labels = (found.graph.labels[node] for node in listed.tolist())
    figures = [getattr(found, figure)[listed].tolist() for figure in COLUMNS.values()]
    cells = zip(labels, *figures, strict=True)
    rows = (dict(zip(["node", *COLUMNS], row, strict=True)) for row in cells)

    if format_ == "table":
        print_text(f"{name} (nodes: {nodes:,}, edges: {found.graph.edges:,})")
        click.echo()
        print_rows(rows)
        for line in _remarks(found, len(listed)):
            print_text(line)
    elif format_ == "csv":
        print_rows(rows, "csv")
    else:
        keys = "max_row_sum", "spectral_radius", "assumption_holds", "broken_assumptions"
        document = {key: getattr(found, key) for key in keys} | {"nodes": list(rows)}
        hard = found.identification
        candidates = None if hard.shares is None else list(hard.playable)
        document["identification"] = vars(hard) | {"playable": candidates}
        print_json(document, compact=len(listed) > 10_000)
    if format_ != "table" and not found.gaps.any():
        print_text(_best(found), err=True)
    if plot:
        style.save(found.plot(), plot, overwrite)


def _remarks(found: "Inspection", listed: int) -> Iterator[str]:
    """The lines below the table of nodes."""
    from fastwalk.graphs.analysis import DENSE_LIMIT

    yield ""
    if listed < found.graph.nodes:
        yield f"These are the best {listed:,}. --top N lists more, and --format csv all."
    if found.graph.nodes > DENSE_LIMIT:
        yield f"Centrality is computed for up to {DENSE_LIMIT:,} nodes."
    yield _best(found)
    yield from _hardness(found.identification)
    rho, radius = _chance(found.max_row_sum), _chance(found.spectral_radius)
    yield f"Largest row sum: {rho}. Spectral radius: {radius}."
    if found.assumption_holds:
        yield "The paper's assumption holds: primitive, row sums below 1, lengths in [0, 1]."
    else:
        yield "The paper's assumption fails. Simulations still run, but its bounds don't apply:"
        yield from (f"  - {clause}" for clause in found.broken_assumptions)


def _hardness(hard: "Identification") -> Iterator[str]:
    """The lines on how many walks it takes to find the best node."""
    if hard.shares is None:
        yield f"There is no count of the walks needed to find the best: {hard.reason}."
    elif len(hard.shares) > 1 and not hard.rewards:
        yield "Nothing is left to chance, so one walk from each node finds the best."
    elif len(hard.shares) > 1:
        walks, rewards = (spell(float(f"{h:.3g}")) for h in (hard.walks, hard.rewards))
        yield (
            f"To find the best of {len(hard.shares):,} with error δ takes about {walks}·ln(1/δ) "
            f"walks, or {rewards}·ln(1/δ) if only rewards are seen."
        )
        order = (-hard.shares.round(4)).argsort(kind="stable")
        parts = [f"{hard.playable[v]!r} {hard.shares[v]:.1%}" for v in order[:SHARES].tolist()]
        if len(others := order[SHARES:]):
            parts.append(f"the rest {hard.shares[others].sum():.1%}")
        yield f"The best split of starts: {', '.join(parts)}."


def _chance(value: float) -> str:
    """Six digits, or as many as it takes to tell the value from 1."""
    if math.isnan(value):
        return "too costly to compute"
    return f"{value:.15g}" if spell(value) == "1" else spell(value)


def _best(found: "Inspection") -> str:
    """The line on the best node and its lead."""
    from fastwalk.graphs.edges import some_of

    gaps, graph = found.gaps, found.graph
    if not gaps.any():
        adversary = graph.default_adversary
        until = f" until its adversary, {adversary}, acts" if adversary else ""
        return f"All values are equal, so there is nothing to learn{until}."
    best = (gaps == 0).nonzero()[0].tolist()
    return (
        f"Best node{'s' if len(best) > 1 else ''}: {some_of(graph.labels, best)}, "
        f"with value {spell(found.values.max())}. The next is {spell(gaps[gaps > 0].min())} below."
    )


@click.command("sample")
@click.argument("graph")
@click.option("-n", "--walks", type=Count(), default=1_000_000, show_default=True, help="How many.")
@click.option(
    "--start",
    metavar="NODE",
    multiple=True,
    help="Where walks start, in turn. Repeatable.  [default: every node]",
)
@run_options(["seed"])
@format_option
@click.option("--plot", type=FILE, metavar="PICTURE", help="Draw a histogram of the lengths.")
@click.option("-o", "--out", type=FILE, help="Write the walks themselves to this CSV file.")
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
def sample_command(
    graph: str,
    walks: int,
    start: tuple[str, ...],
    seed: int,
    format_: str,
    plot: Path | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Take walks with no learner, and estimate values from first visits.

    GRAPH is a family, such as ring or ring:nodes=33, or a graph file.
    """
    from fastwalk.graphs.families import load_graph
    from fastwalk.samples import sample

    loaded = load_graph(graph)  # first, so that --overwrite is never advised for its own file
    if plot:
        style.check_path(plot, overwrite)
    if out:
        files.check_output(out, overwrite)
    taken = sample(loaded, walks, start=start or None, seed=seed, keep=out is not None)
    nodes = taken.nodes
    if format_ == "json":
        document = {"walks": walks, "lengths": taken.distribution()}
        print_json(document | {"nodes": nodes.to_dict("records")}, compact=len(nodes) > 10_000)
    elif format_ == "csv":
        print_rows(nodes.to_dict("records"), "csv")
    else:
        listed = nodes if len(nodes) <= LISTED else nodes.nlargest(LISTED, "covers")
        print_rows(listed.to_dict("records"), title=f"{walks:,} walks on {taken.graph.name}")
        if len(listed) < len(nodes):
            print_text(f"These are the {LISTED} most visited nodes. --format csv lists all.")
        click.echo()
        print_rows([taken.distribution()], title="Their lengths")
    if plot:
        style.save(taken.plot(), plot, overwrite)
    if out and taken.visits:
        _write_walks(taken.visits, out)


def _write_walks(visits: "Visits", out: Path) -> None:
    """Write a CSV file with a row for each step of each walk."""
    import numpy as np
    import polars as pl

    walk = np.repeat(np.arange(len(visits.weight)), np.diff(visits.start))
    step = np.arange(len(walk)) - visits.start[walk]
    node = pl.Series([spreadsheet_safe(label) for label in visits.labels]).gather(visits.page)
    table = pl.DataFrame({"walk": walk, "step": step, "node": node, "length": visits.length})
    with files.writing(out) as file:
        table.write_csv(file)


@click.command("list")
@click.argument(
    "kind", type=click.Choice(["graphs", "policies", "adversaries", "rules"]), required=False
)
@format_option
def list_command(kind: str | None, format_: str) -> None:
    """List the graph families, policies, adversaries and rules, with their parameters."""
    from fastwalk.graphs.families import FAMILIES
    from fastwalk.policies import POLICIES, RULES
    from fastwalk.strategies.adversaries import ADVERSARIES

    kinds: dict[str, Any] = {"graphs": FAMILIES, "policies": POLICIES}
    kinds |= {"adversaries": ADVERSARIES, "rules": RULES}
    shown = {name: list(map(_row, kinds[name].values())) for name in ([kind] if kind else kinds)}
    if format_ == "json":
        print_json(shown)
    elif format_ == "csv":
        rows = [{"kind": name, **row} for name, rows in shown.items() for row in rows]
        print_rows(rows, "csv", columns=list({key: None for row in rows for key in row}))
    else:
        for name, table in shown.items():
            click.secho(name.capitalize(), bold=True)
            for row in table:
                click.echo(f"  {row.pop('name'):<18}{row.pop('about')}")
                parameters = row.pop("parameters")
                for line in filter(None, ("; ".join(map(" ".join, row.items())), parameters)):
                    click.secho(f"{'':<22}{line}", dim=True)
            click.echo()


def _row(spec: Any) -> dict[str, str]:
    """A name's entry in `list`. That of a policy or rule says what it knows, reads and costs."""
    defaults = (
        f"{field.name}={'auto' if field.default is None else specs.spell(field.default)}"
        for field in dataclasses.fields(spec)
    )
    about = (spec.__doc__ or "").partition("\n")[0]
    row = {"name": spec.name, "about": about, "parameters": ", ".join(defaults)}
    if hasattr(spec, "cost"):
        row["knows"] = ", ".join(spec.knows) or "nothing"
        row["reads"] = ", ".join(spec.reads()) or "nothing"
        row["cost"] = spec.cost + (f", up to {spec.most_nodes:,} nodes" if spec.most_nodes else "")
    return row
