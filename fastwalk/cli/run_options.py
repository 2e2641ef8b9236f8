"""The options of `run`, from which the other commands that simulate take theirs."""

import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any

import click

from fastwalk.cli.options import FILE, Count, Spacing
from fastwalk.engine.quantities import RECORDS

Command = Callable[..., None]


def _option(*flags: str, **settings: Any) -> Callable[..., Callable[[Command], Command]]:
    """An option whose settings a command may still change."""
    return functools.partial(click.option, *flags, **settings)


# Each stands under the keyword by which a command receives it.
EXPERIMENT = {
    "policies": _option(
        *("-p", "--policy", "policies"),
        multiple=True,
        metavar="POLICY",
        help="NAME, NAME:key=value or file.py:Class. Repeat it to compare several.  "
        "[default: greedy and ucb, or exp-weights under an adversary]",
    ),
    "adversary": _option(
        *("-a", "--adversary"),
        metavar="ADVERSARY",
        help="Who sets the lengths in each epoch, or none.  [default: the graph's own, if any]",
    ),
    "epochs": _option(
        "-T", "--epochs", type=Count(), default=100_000, show_default=True, help="The horizon."
    ),
    "seeds": _option(
        *("-n", "--seeds"),
        type=Count(),
        default=1_000,
        show_default=True,
        help="Independent runs of each policy.",
    ),
    "seed": _option(
        "--seed", type=Count(0), default=0, show_default=True, metavar="ROOT", help="The root seed."
    ),
    "checkpoints": _option(
        "--checkpoints",
        type=Spacing(),
        default=100,
        show_default=True,
        metavar="N|linear:N|EPOCHS",
        help="The epochs to keep regret at: N log-spaced, N evenly spaced, or as in 100,500,1000.",
    ),
    "record": _option(
        "--record",
        multiple=True,
        type=click.Choice(RECORDS),
        help="Keep this beside regret. Repeatable.",
    ),
    "playable": _option(
        "--playable", multiple=True, metavar="NODE", help="Play only these nodes. Repeatable."
    ),
    "playable_file": _option(
        "--playable-file", type=FILE, help="A file that lists playable nodes."
    ),
    "then": _option(
        "--then",
        multiple=True,
        metavar="GRAPH",
        help="A graph with the same labels, which takes turns with the first. Repeatable.",
    ),
    "period": _option(
        "--period",
        type=Count(),
        metavar="EPOCHS",
        help="How long each graph's turn lasts.  [default: one equal turn each]",
    ),
    "delay": _option(
        "--delay",
        type=Count(0),
        default=0,
        metavar="EPOCHS",
        help="A walk reaches the policy this many epochs late.",
    ),
    "batch": _option(
        "--batch",
        type=Count(),
        default=1,
        metavar="EPOCHS",
        help="Walks reach the policy only when a batch of this many ends.",
    ),
}

EXECUTION = {
    "out": _option("-o", "--out", type=FILE, help="The results file. It is resumed or extended."),
    "overwrite": _option("--overwrite", is_flag=True, help="Start the results file afresh."),
    "replace": _option("--replace", is_flag=True, help="Start afresh only what has changed in it."),
    "shard": _option(
        "--shard",
        metavar="I/N",
        help="Do share I of N, counted from 0, into a file of its own. `merge` joins them.",
    ),
    "threads": _option("--threads", type=Count(), help="How many to run on.  [default: all cores]"),
    "scheduler": _option(
        "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
    ),
    "device": _option(
        "--device",
        type=click.Choice(["cpu", "cuda"], case_sensitive=False),
        default="cpu",
        show_default=True,
        help="What to simulate on.",
    ),
    "checked": _option(
        "--checked", is_flag=True, help="Run plug-ins as plain Python, to debug them."
    ),
    "quiet": _option("-q", "--quiet", is_flag=True, help="Show no progress."),
}


def run_options(
    names: Iterable[str] = (*EXPERIMENT, *EXECUTION), hidden: Collection[str] = (), **helps: str
) -> Callable[[Command], Command]:
    """Add these options. `--help` leaves out the `hidden` ones, and describes others by `helps`."""

    def add(command: Command) -> Command:
        for name in reversed(list(names)):
            changes = {"help": helps[name]} if name in helps else {}
            command = (EXPERIMENT | EXECUTION)[name](hidden=name in hidden, **changes)(command)
        return command

    return add
