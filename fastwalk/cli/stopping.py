"""Ending a long command cleanly on Ctrl-C or SIGTERM, with word of how to go on."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click

from fastwalk.cli.output import print_text
from fastwalk.errors import warn
from fastwalk.signals import Stopped, stoppable

_OTHER_FORMATS = (".csv", ".tsv", ".json", ".txt", ".xlsx", ".png", ".svg", ".pdf")


@contextmanager
def interruptible(advice: str = "") -> Iterator[None]:
    """End the command on Ctrl-C or SIGTERM, as soon as its work is saved."""
    with stoppable():
        try:
            yield
        except KeyboardInterrupt as stop:
            print_text(f"Interrupted. {advice}".strip(), err=True)
            status = 128 + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
            for thread in threading.enumerate():
                if thread.name.startswith("fastwalk"):  # one of the runner's own
                    thread.join(0.3)
                    if thread.is_alive():  # Python's own exit would wait for the compiler.
                        os._exit(status)
            raise click.exceptions.Exit(status) from None


def keeping_work(options: Mapping[str, Any]) -> AbstractContextManager[None]:
    """`interruptible`, for a command whose work is kept if it has a results file."""
    out, advice = options["out"], "Give -o FILE to keep the work of a run that is stopped."
    if out:
        again = "Leave out --overwrite" if options["overwrite"] else "Run the same command"
        advice = f"The work so far is kept with {out}. {again} to go on from there."
        if out.suffix.lower() in _OTHER_FORMATS and not out.exists():
            warn(f"{out} will be HDF5, despite its name. To print a table as CSV: --format csv")
    return interruptible(advice)
