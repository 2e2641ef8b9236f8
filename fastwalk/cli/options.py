"""Option types and options that several commands share."""

from pathlib import Path
from typing import Any

import click

from fastwalk import specs
from fastwalk.errors import FastwalkError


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


FILE = click.Path(dir_okay=False, path_type=Path)

format_option = click.option(
    "--format",
    "format_",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the result.",
)
