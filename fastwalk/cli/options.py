"""Option types and options that several commands share."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk import files, specs
from fastwalk.cli.running import interruptible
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
                from fastwalk.runner.checkpoints import Checkpoints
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
