"""Refusing a file that could be read in more than one way.

A reader raises a `Doubt` wherever it would have to guess. `read_or_refuse` then reads on as if the
user had chosen the likeliest reading, so that a single refusal lists every doubt, each with the
command to paste for each of its readings.
"""

import re
import shlex
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from fastwalk import specs
from fastwalk.errors import FastwalkError

Options: TypeAlias = Mapping[str, Any]  # An option that may be repeated has a list.
# From a condition, such as "If each line is a visit", to the options that say so.
Readings: TypeAlias = dict[str, Options]
Result = TypeVar("Result")

# What the user typed after `fastwalk`. It is empty in a Python program.
command_line: ContextVar[Sequence[str]] = ContextVar("command_line", default=())


class Doubt(FastwalkError):
    """Something in a file that could change the numbers. The likeliest reading comes first."""

    def __init__(self, cause: str, readings: Readings | None = None) -> None:
        super().__init__(cause)
        self.readings = readings or {}


def read_or_refuse(name: str, read: Callable[[Options], Result], *, flags: bool) -> Result:
    """The result of `read({})`, or an error that lists every doubt about the file `name`.

    `read` takes the options to add to the user's. On a command line they are `flags`, as in
    `--gap 30m`, or else follow the file's name, as in `links.csv:exit=link`.
    """
    doubts: dict[str, Readings] = {}  # by cause
    while all(doubts.values()):
        try:
            if not doubts:
                return read({})
            with warnings.catch_warnings(action="ignore"):
                read(_merged(map(_likeliest, doubts.values())))
            break
        except FastwalkError as error:
            if str(error) in doubts:
                break
            doubts[str(error)] = getattr(error, "readings", {})
    raise FastwalkError(_refusal(name, doubts, flags))


def _likeliest(readings: Readings) -> Options:
    return next(iter(readings.values()), {})


def _merged(answers: Iterable[Options]) -> Options:
    """All these options together. Lists are joined, and otherwise the last value holds."""
    merged: dict[str, Any] = {}
    for options in answers:
        for key, value in options.items():
            if isinstance(value, list):
                value = list(dict.fromkeys([*merged.get(key, []), *value]))
            merged[key] = value
    return {key: value for key, value in merged.items() if value != []}


def _refusal(name: str, doubts: dict[str, Readings], flags: bool) -> str:
    """The message that gives each doubt's cause, and a command for each of its readings."""
    paragraphs = []
    if len(doubts) > 1:
        paragraphs.append(
            f"{name} raises {len(doubts)} doubts. "
            "Each answer below also takes the first answer to the other doubts."
        )
    for number, (cause, readings) in enumerate(doubts.items(), 1):
        if len(doubts) > 1:
            lines = [f"{number}. {cause.removeprefix(f'{name}: ').removeprefix(f'{name}, ')}"]
        else:
            lines = [cause if name in cause else f"{name}: {cause}"]
        for case, added in readings.items():
            answers = [added if each is readings else _likeliest(each) for each in doubts.values()]
            if "layout" in added and added is not _likeliest(readings):
                del answers[number:]  # Under another layout, the later doubts don't arise.
            lines += [f"  {case}:", f"    {_to_paste(name, _merged([*answers, added]), flags)}"]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _to_paste(name: str, options: Options, flags: bool) -> str:
    """The user's command with these options or, in Python and sweep files, the keywords."""
    words = list(command_line.get())
    pairs = [f"{key}={specs.spell(value)}" for key, value in options.items()]
    for at, word in enumerate(words):
        parts = re.fullmatch(r"(?s)(--[\w-]+=|)(.*?)(?::([\w-]+=.*))?", word)
        if parts and Path(parts[2]) == Path(name):
            if flags:
                return shlex.join(["fastwalk", *words, *_flags(options)])
            given = (parts[3] or "").split(",")
            kept = [pair for pair in given if pair.partition("=")[0] not in ("", *options)]
            words[at] = f"{parts[1]}{parts[2]}:{','.join(kept + pairs)}"
            return shlex.join(["fastwalk", *words])
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    typed = shlex.join(_flags(options)) if flags else f"{name}:{','.join(pairs)}"
    return f"{keywords}  # {typed}"


def _flags(options: Options) -> list[str]:
    words = []
    for key, values in options.items():
        flag = "--" + key.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            words += [flag] if value is True else [flag, str(value)]
    return words
