"""Refusing a file that could be read in more than one way.

A reader raises a `Doubt` wherever it would have to guess. `read_or_refuse` then reads on as if the
user had chosen the likeliest reading, so that a single refusal lists every doubt, each with the
command to paste for each of its readings.
"""

import json
import shlex
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from fastwalk import specs
from fastwalk.errors import FastwalkError

Options: TypeAlias = Mapping[str, Any]  # An option that may be repeated has a list.
Result = TypeVar("Result")

# What the user typed after `fastwalk`. It is empty in a Python program.
command_line: ContextVar[Sequence[str]] = ContextVar("command_line", default=())


class Doubt(FastwalkError):
    """Something in a file that could change the numbers.

    `readings` maps a condition, such as "If each line is a visit", to the options that say so.
    The likeliest comes first.
    """

    def __init__(self, cause: str, readings: Mapping[str, Options] | None = None) -> None:
        self.cause, self.readings = cause, dict(readings or {})
        advice = [f"{case}, add {_keywords(added)}." for case, added in self.readings.items()]
        super().__init__(" ".join([cause, *advice]))


def read_or_refuse(name: str, read: Callable[[Options], Result], *, flags: bool) -> Result:
    """The result of `read({})`, or an error that lists every doubt about the file `name`.

    `read` takes the options to add to the user's. On a command line they are `flags`, as in
    `--gap 30m`, or else follow the file's name, as in `links.csv:exit=link`.
    """
    try:
        return read({})
    except Doubt as doubt:
        doubts = [Doubt(doubt.cause, doubt.readings)]  # A copy holds no traceback, and so no data.
    while doubts[-1].readings:
        try:
            with warnings.catch_warnings(action="ignore"):
                read(_merged(map(_likeliest, doubts)))
            break
        except FastwalkError as error:
            found = Doubt(getattr(error, "cause", str(error)), getattr(error, "readings", None))
        if any(found.cause == doubt.cause for doubt in doubts):
            break
        doubts.append(found)
    raise FastwalkError(_refusal(name, doubts, flags))


def _likeliest(doubt: Doubt) -> Options:
    return next(iter(doubt.readings.values()), {})


def _merged(readings: Iterable[Options]) -> Options:
    """All these options together. Lists are joined, and otherwise the last value holds."""
    merged: dict[str, Any] = {}
    for reading in readings:
        for key, value in reading.items():
            if isinstance(value, list):
                value = list(dict.fromkeys([*merged.get(key, []), *value]))
            merged[key] = value
    return {key: value for key, value in merged.items() if value != []}


def _refusal(name: str, doubts: list[Doubt], flags: bool) -> str:
    paragraphs = []
    if len(doubts) > 1:
        paragraphs.append(
            f"{name} raises {len(doubts)} doubts. "
            "Each answer below also takes the first answer to the other doubts."
        )
    for number, doubt in enumerate(doubts, 1):
        cause = doubt.cause
        if len(doubts) > 1:
            cause = f"{number}. {cause.removeprefix(f'{name}: ').removeprefix(f'{name}, ')}"
        lines = [cause if len(doubts) > 1 or name in cause else f"{name}: {cause}"]
        for case, added in doubt.readings.items():
            options = _merged(added if each is doubt else _likeliest(each) for each in doubts)
            lines += [f"  {case}:", f"    {_to_paste(name, _merged([options, added]), flags)}"]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _to_paste(name: str, options: Options, flags: bool) -> str:
    """The user's command with these options or, in Python and sweep files, the keywords."""
    words = list(command_line.get())
    for at, word in enumerate(words):
        flag = word[: word.find("=") + 1] if word.startswith("--") else ""
        path, _, given = word.removeprefix(flag).rpartition(":")
        if Path(word.removeprefix(flag)) == Path(name):
            path, given = word.removeprefix(flag), ""
        if Path(path) != Path(name):
            continue
        if flags:
            return _shell(["fastwalk", *words, *_flags(options)])
        kept = [pair for pair in given.split(",") if pair.partition("=")[0] not in ("", *options)]
        added = [f"{key}={specs.spell(value)}" for key, value in options.items()]
        words[at] = f"{flag}{path}:{','.join(kept + added)}"
        return _shell(["fastwalk", *words])
    if flags:
        return f"{_keywords(options)}  # {_shell(_flags(options))}"
    spelt = ",".join(f"{key}={specs.spell(value)}" for key, value in options.items())
    return f"{_keywords(options)}  # {name}:{spelt}"


def _flags(options: Options) -> list[str]:
    words = []
    for key, values in options.items():
        flag = "--" + key.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            words += [flag] if value is True else [flag, str(value)]
    return words


def _keywords(options: Options) -> str:
    def literal(value: Any) -> str:
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        return str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)

    return ", ".join(f"{key}={literal(value)}" for key, value in options.items())


def _shell(words: Iterable[str]) -> str:
    """The words as a shell takes them. A control character is spelled out, as in $'\\t'."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        return "$'" + word.encode("unicode_escape").decode().replace("'", r"\'") + "'"

    return " ".join(map(quoted, words))
