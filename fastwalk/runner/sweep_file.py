"""A sweep file's keys and axes. Nothing is built here, so its mistakes are met at once."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.runner.identifying import targets
from fastwalk.runner.options import MAX_EXPERIMENTS, Sampling
from fastwalk.tables import read_text

_SAMPLING = ("seeds", "seed", "checkpoints", "record")
_PLAYABLE = ("playable", "playable_file")  # These are lists of labels, and so never axes.
# These options of a log take a list, so for them only a list of lists is an axis.
_LOG_LISTS = ("count", "exit", "where", "ignore")
_PARTS = ("graphs", "logs", "adversaries", "policies")
_CONDITIONS = ("then", "period", "delay", "batch")
_TARGETS = ("delta", "epsilon")
KEYS = (*_PARTS, "epochs", *_CONDITIONS, *_SAMPLING, *_PLAYABLE, *_TARGETS)

_MAX_FILE_BYTES = 64 << 20
_MAX_DEPTH = 16
_DOTTED = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_DOTTED}){{{_MAX_DEPTH}}}", re.MULTILINE)


class Choice(NamedTuple):
    """One point on the axis of graphs, logs, adversaries or policies."""

    key: str  # where the file says it: "policies[1]"
    spec: Any  # a name or path; from Python, the thing itself will do
    parameters: dict[str, Any]
    playable: dict[str, Any]
    # An axis of what may follow a graph: each point is the later graphs, and their period.
    phases: list[tuple[tuple["Choice", ...], int | None]]


class Grid(NamedTuple):
    graphs: list[Choice]
    logs: list[Choice]
    adversaries: list[Choice]  # If it is empty, each graph has its own.
    policies: list[Choice]  # If it is empty, the default policies run.
    feedback: list[tuple[int, int]]  # each delay with each batch
    horizons: list[int]
    sampling: Sampling
    targets: list[dict[str, Any]]  # for rules: each delta with each epsilon, or one that is empty


@contextmanager
def at(place: str) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except FastwalkError as error:
        raise FastwalkError(f"{place}: {error}") from error


def read_table(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > _MAX_FILE_BYTES:
        raise FastwalkError(f"{path} is over {_MAX_FILE_BYTES >> 20} MB, so it isn't a sweep file.")
    text = read_text(path)
    if deep := _DEEP_KEY.search(text):  # Parsing a key costs the square of its depth.
        line = text.count("\n", 0, deep.start()) + 1
        raise FastwalkError(f"{path}, line {line}: no key of a sweep has so many dots.")
    try:
        table = tomllib.loads(text, parse_float=_number)
        _check_depth(table)
        return table
    except (ValueError, RecursionError) as error:
        advice = "Write key = value, with text in straight quotes and lists in [ ]."
        if re.search(r"\d,0\d\d", text):
            advice = "Write a number such as 10,000 as 10_000 or 1e4."
        if "\N{NO-BREAK SPACE}" in text:
            advice = "It has no-break spaces, as pasted text often does: retype them."
        if "\\" in text:
            advice += " Write a Windows path with / or in 'single quotes'."
        raise FastwalkError(f"{path} isn't valid TOML: {error}. {advice}") from error


def read_grid(table: Mapping[str, Any]) -> Grid:
    for key in table:
        if key not in KEYS:
            raise unknown("key", str(key), KEYS)
    shared = {key: table[key] for key in (*_PLAYABLE, "then", "period") if key in table}
    graphs, logs, adversaries, policies = (
        _choices(table[key], key, shared) if key in table else [] for key in _PARTS
    )
    if not graphs and not logs:
        raise FastwalkError('there is nothing to run on. Add a line such as graphs = ["ring"].')
    horizons = _counts(table.get("epochs", 100_000), "epochs")
    delays = _counts(table.get("delay", 0), "delay", 0)
    batches = _counts(table.get("batch", 1), "batch")
    for key in ("seeds", "seed"):
        if _is_list(table.get(key)):
            raise FastwalkError(f"{key} is one number for the whole sweep, not a list.")
    record = _axis(table["record"], "record") if table.get("record", []) != [] else []
    given = {key: table[key] for key in _SAMPLING[:3] if key in table}
    sampling = Sampling.read(horizons, **given, record=record)
    sources = sum(len(choice.phases) for choice in (*graphs, *logs))
    wanted = [_axis(table[key], key) if key in table else [] for key in _TARGETS]
    axes: list[list[Any]] = [adversaries, policies, delays, batches, horizons, *wanted]
    sampling.check_count(sources * math.prod(len(axis) or 1 for axis in axes))
    feedback = list(itertools.product(delays, batches))
    return Grid(graphs, logs, adversaries, policies, feedback, horizons, sampling, targets(*wanted))


def _check_depth(value: Any, depth: int = 0) -> None:
    """Refuse a value that is nested so deeply that it couldn't even be shown in a message."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"its tables or lists are nested more than {_MAX_DEPTH} deep")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_depth(part, depth + 1)


def _number(text: str) -> float | str:
    """10.000 may mean ten thousand, so it stays text, which a count can tell from 10."""
    return text if text.endswith(".000") else float(text)


def _choices(items: Any, axis: str, shared: Mapping[str, Any]) -> list[Choice]:
    """`shared` has the sweep's keys that a graph's or log's own table may give instead."""
    choices: list[Choice] = []
    has_walks = axis in ("graphs", "logs")
    usual = _phases(shared) if has_walks and "then" in shared else None
    for position, item in enumerate(_axis(items, axis)):
        key = f"{axis}[{position}]"
        fields = dict(item) if isinstance(item, Mapping) else {"name": item}
        playable, phases = {}, []
        if has_walks:
            playable = _taken(fields, _PLAYABLE) or _taken(dict(shared), _PLAYABLE)
            own = _taken(fields, ("then", "period"))
            with at(key):
                phases = usual if usual and not own else _phases({**shared, **own})
        naming = "name" if "name" in fields or not (has_walks or axis == "then") else "path"
        if naming not in fields:
            example = 'path = "..."' if axis == "logs" else 'name = "..."'
            raise FastwalkError(f"{key} doesn't say what it is. Add {example}.")
        for name in _LOG_LISTS if axis == "logs" else ():
            if _is_list(fields.get(name)) and not any(map(_is_list, fields[name])):
                fields[name] = [fields[name]]
        values = {name: _axis(value, f"{key}.{name}") for name, value in fields.items()}
        _check_size(len(choices) + math.prod(map(len, values.values())), key)
        for point in itertools.product(*values.values()):
            parameters = dict(zip(values, point, strict=True))
            spec = parameters.pop(naming)
            if not (isinstance(spec, str | os.PathLike) or {"name", "select"} & set(dir(spec))):
                raise FastwalkError(f"{key} must be a name in quotes or a table, not {spec!r}.")
            choices.append(Choice(key, spec, parameters, playable, phases))
    return choices


def _phases(given: Mapping[str, Any]) -> list[tuple[tuple[Choice, ...], int | None]]:
    """`then` lists graphs that take turns, so only a list of such lists is an axis."""
    then = given.get("then", [])
    then = list(then) if _is_list(then) else [then]
    periods = _counts(given["period"], "period") if "period" in given else [None]
    points: list[tuple[tuple[Choice, ...], int | None]] = []
    for turns in then if any(map(_is_list, then)) else [then]:
        later = [_choices([item], "then", {}) for item in (turns if _is_list(turns) else [turns])]
        later = [[c._replace(key=f"then[{n}]") for c in turn] for n, turn in enumerate(later)]
        _check_size(len(points) + math.prod(map(len, later)) * len(periods), "then")
        # A period means nothing to a lone graph. Unless all are alone, that is no mistake.
        points += itertools.product(
            itertools.product(*later), periods if later or not then else [None]
        )
    return points


def _taken(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields.pop(name) for name in names if name in fields}


def _check_size(size: int, key: str) -> None:
    if size > MAX_EXPERIMENTS:
        raise FastwalkError(
            f"{key} takes the sweep over the limit of {MAX_EXPERIMENTS:,} experiments."
        )


def _counts(value: Any, key: str, least: int = 1) -> list[int]:
    return [specs.count(count, key, least) for count in _axis(value, key)]


def _axis(value: Any, key: str) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    if not _is_list(value):
        return [value]
    if not len(value):
        raise FastwalkError(f"{key} is an empty list, which leaves nothing to run.")
    return list(value.tolist() if isinstance(value, np.ndarray) else value)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)
