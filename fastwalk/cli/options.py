"""Option types and options that several commands share."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastwalk import files, specs
from fastwalk.cli.output import prepare_output
from fastwalk.errors import FastwalkError
from fastwalk.runner.options import OPTIONS, Conditions, Execution, Option, Sampling, all_but
from fastwalk.runner.options import playable_labels as playable_labels

if TYPE_CHECKING:
    from fastwalk.results import Results

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


class Checked(click.ParamType):  # type: ignore[type-arg]
    """A value that the library's own reader checks, so that a mistake counts as a bad option."""

    name = "text"

    def __init__(self, read: Callable[[Any, str], Any]) -> None:
        self.read = read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            checked = self.read(value, "it")
        except FastwalkError as error:
            self.fail(str(error), param, ctx)
        return checked if isinstance(checked, int) else value


class Count(Checked):
    """A whole number, typed `100000`, `100_000` or `1e5`."""

    name = "count"

    def __init__(self, least: int = 1) -> None:
        super().__init__(functools.partial(specs.count, least=least))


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


def formats(*more: str, help: str = "How to print the result.") -> Decorator:
    """The option `--format`, with `more` choices than a table, CSV and JSON."""
    return click.option(
        *("--format", "format_"),
        type=click.Choice(["table", "csv", "json", *more], case_sensitive=False),
        default="table",
        show_default=True,
        callback=lambda ctx, param, format_: prepare_output(format_),
        help=help,
    )


format_option = formats()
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


# The command line's own options, which Python has in another form.
_OWN = {
    "policies": Option(
        (),
        "-p --policy POLICY",
        "NAME, NAME:key=value or file.py:Class. Repeat it to compare several.  "
        "[default: greedy and ucb, or exp-weights under an adversary]",
        repeatable=True,
    ),
    "playable_file": Option(None, "--playable-file FILE", "A file that lists playable nodes."),
    "quiet": Option(False, "-q --quiet", "Show no progress."),
}

EXPERIMENT = ["policies", *Conditions.declared(), "playable_file", *Sampling.declared()]
EXECUTION = [*all_but("executor", "progress", among=Execution.declared()), "quiet"]


def run_options(
    names: Sequence[str] = (*EXPERIMENT, *EXECUTION), hidden: Collection[str] = (), **helps: str
) -> Decorator:
    """Add these options. `--help` leaves out the `hidden` ones, and describes others by `helps`."""

    def add(command: Command) -> Command:
        for name in reversed(names):
            command = _flag(name, helps.get(name), name in hidden)(command)
        return command

    return add


def _flag(name: str, help: str | None, hidden: bool) -> Decorator:
    option = _OWN.get(name) or OPTIONS[name]
    flags = [word for word in option.usage.split() if word.startswith("-")]
    metavar = next((word for word in option.usage.split() if word not in flags), None)
    if name in OPTIONS:
        flags.append(f"--{name}")
        help = help or option.help + " Repeatable." * option.repeatable
    declare = functools.partial(click.option, *flags, name, help=help or option.help, hidden=hidden)
    if isinstance(option.default, bool):
        return declare(is_flag=True)
    kind = FILE if metavar == "FILE" else Checked(option.read)
    return declare(
        type=click.Choice(option.choices, case_sensitive=False) if option.choices else kind,
        default=option.default,
        show_default=True,
        multiple=option.repeatable,
        metavar=metavar,
    )
