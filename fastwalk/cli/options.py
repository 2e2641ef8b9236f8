"""Option types and options that several commands share."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk import files, specs
from fastwalk.cli.running import interruptible
from fastwalk.engine.quantities import RECORDS
from fastwalk.errors import FastwalkError

if TYPE_CHECKING:
    from fastwalk.results import Results


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number, typed `100000`, `100_000` or `1e5`."""

    name = "count"

    def __init__(self, least: int = 1) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return specs.count(value, "it", self.least)
        except FastwalkError as error:
            self.fail(str(error), param, ctx)


class Spacing(click.ParamType):  # type: ignore[type-arg]
    """Checkpoints, as typed. Reading them here makes a mistake in them count as a bad option."""

    name = "checkpoints"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, str):  # The default is a number, and needs no import.
            with interruptible():  # This loads the engine, which takes a moment.
                from fastwalk.runner.options import Checkpoints
            try:
                Checkpoints.read(value, longest=sys.maxsize)  # The run checks its own horizon.
            except FastwalkError as error:
                self.fail(str(error), param, ctx)
        return value


class File(click.ParamType):  # type: ignore[type-arg]
    """A file that the command writes, if the option is `--out` or `--plot`, and otherwise reads.

    Every command thus learns before any work that an output can't be written, or is an input.
    """

    name = "file"
    _OUTPUTS = ("out", "plot")
    _path = click.Path(dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = files.as_path(self._path.convert(value, param, ctx), "a file")
        if not (ctx and param and param.name in self._OUTPUTS):
            files.note_input(path)
            return path
        place = files.check_output(path)
        for other in map(ctx.params.get, self._OUTPUTS):
            if isinstance(other, Path) and files.check_output(other) == place:
                raise FastwalkError(f"{path} is named for two outputs. Give each its own file.")
        return path


FILE = File()

format_option = click.option(
    "--format",
    "format_",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the result.",
)
where_option = click.option(
    *("-w", "--where"),
    multiple=True,
    metavar="KEY=VALUE",
    help="Keep only such experiments: policy=ucb, graph=ring, epochs=1e4, scale=0.1. "
    "Repeat a key to allow several values.",
)
over_option = click.option(
    "--over",
    multiple=True,
    metavar="PARAMETER",
    help="Pool the experiments that differ only in this, such as graph.seed. Repeatable.",
)
label_option = click.option(
    *("--label", "labels"),
    nargs=2,
    multiple=True,
    metavar="NAME LABEL",
    help="Show a policy, graph or adversary under another name. Repeatable.",
)


def playable_labels(named: Sequence[str], file: Path | None) -> list[str] | None:
    """What `--playable` and `--playable-file` list between them, or None if neither is given."""
    if file is None:
        return list(named) or None
    from fastwalk.tables import read_labels

    return list(dict.fromkeys([*named, *read_labels(file)]))


def load_where(file: Path, where: Sequence[str]) -> "Results":
    """The experiments of a results file that meet the conditions of `--where`."""
    from fastwalk.results import load

    wanted = defaultdict(list)
    for condition in where:
        key, equals, value = condition.partition("=")
        if not equals:
            raise click.UsageError(f"--where takes KEY=VALUE, such as policy=ucb, not {key!r}.")
        wanted[key.strip()].append(value.strip())
    return load(file).select(wanted)


# The options of `run`, from which the other commands that simulate take theirs.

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
