"""The `fastwalk` command. Each subcommand parses, calls the library and prints.

They import the library inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import click

from fastwalk import doubts, files
from fastwalk.cli.output import print_text, tolerate_any_terminal
from fastwalk.errors import FastwalkError, FastwalkWarning, unknown
from fastwalk.signals import Stopped, stoppable

# Each command's module, which is imported only when it is needed.
COMMANDS = {
    "run": "runs",
    "identify": "identify",
    "sweep": "runs",
    "tune": "runs",
    "merge": "results",
    "summary": "results",
    "plot": "results",
    "inspect": "graphs",
    "sample": "graphs",
    "fit": "logs",
    "rank": "logs",
    "replay": "logs",
    "trace": "trace",
    "reproduce": "runs",
    "list": "graphs",
}


class Commands(click.Group):
    """Finds each command in its module, and turns errors and interruptions into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.UsageError(str(unknown("command", cmd_name, COMMANDS)), ctx)
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        if args is None:  # The process is this command, and not a program that calls it.
            # Numba's import makes many lasting objects. Searching them for garbage, again and
            # again and once more at exit, would take a fifth of a small run.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
        tolerate_any_terminal()
        token = doubts.command_line.set([*map(str, sys.argv[1:] if args is None else args)])
        try:
            return super().main(args, *more, **options)
        finally:
            doubts.command_line.reset(token)

    def invoke(self, ctx: click.Context) -> Any:
        said: set[str] = set()

        def say_once(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in said:
                said.add(str(message))
                click.echo(f"Warning: {message}", sys.stderr)

        with warnings.catch_warnings(), files.one_command(), stoppable():
            warnings.simplefilter("always", FastwalkWarning)
            warnings.showwarning = say_once
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt as stop:
                print_text(f"Interrupted. {ctx.meta.get('how to go on', '')}".strip(), err=True)
                status = 128 + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
                for thread in threading.enumerate():
                    if thread.name.startswith("fastwalk"):  # one of the runner's
                        thread.join(0.3)
                        if thread.is_alive():  # Python's own exit would wait for the compiler.
                            os._exit(status)
                ctx.exit(status)
            except BrokenPipeError:
                raise  # click ends quietly when a pager or `head` closes the pipe
            except (FastwalkError, OSError) as error:
                raise click.ClickException(str(error)) from error
            except MemoryError as error:
                raise click.ClickException(
                    "out of memory. Give the job more (see `ulimit -v`, or the limit of its batch "
                    "job or container), or ask for less."
                ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastwalk")
def main() -> None:
    """Simulate Random Walk Bandits, and learn from click logs which entry pages hold visitors."""
