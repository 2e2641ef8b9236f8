"""Sweeps: `sweep` and `estimate_sweep`, and the file whose lists are a grid's axes."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastwalk import files
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results import Results
from fastwalk.runner.costs import Estimate, estimate
from fastwalk.runner.experiments import (
    MAX_EXPERIMENTS,
    PLAIN_CONDITIONS,
    Choice,
    Grid,
    at,
    check_count,
    jobs_of,
    targets,
)
from fastwalk.runner.options import OPTIONS, Execution, Sampling, all_but, playable_labels, takes
from fastwalk.runner.runs import execute
from fastwalk.text import read_text

SweepSpec: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

_PARTS = ("graphs", "logs", "adversaries", "policies")
_PLAYABLE = ("playable", "playable_file")  # These are lists of labels, and so never axes.
_PHASES = ("then", "period")
_TARGETS = ("delta", "epsilon")
KEYS = (*_PARTS, *PLAIN_CONDITIONS, *_PHASES, *Sampling.declared(), *_PLAYABLE, *_TARGETS)
# These options of a log take a list, so for them only a list of lists is an axis.
_LOG_LISTS = ("count", "exit", "where", "ignore", "group")

_MAX_FILE_BYTES = 64 << 20
_MAX_DEPTH = 16
_DOTTED = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_DOTTED}){{{_MAX_DEPTH}}}", re.MULTILINE)


@files.one_command()
@takes(Execution.declared())
def sweep(spec: SweepSpec, **options: Any) -> Results:
    """Run a sweep file, or a mapping with the same keys, and return the results.

    A mapping may hold a `Graph`, `Visits`, policy or adversary wherever a file has a name.
    """
    execution = Execution.read(options)
    return execute(*read_sweep(spec, execution), execution)


@files.one_command()
@takes(all_but("progress", among=Execution.declared()))
def estimate_sweep(spec: SweepSpec, **options: Any) -> Estimate:
    """What `sweep` would have left to do, with its time, memory and disk. It writes nothing."""
    execution = Execution.read(options)
    return estimate(*read_sweep(spec, execution), execution)


def read_sweep(spec: SweepSpec, execution: Execution | None = None) -> tuple[list[Job], Sampling]:
    """A job for each experiment of a sweep file, or of a mapping with the same keys."""
    execution = execution or Execution()
    if isinstance(spec, Mapping):
        return jobs_of(*_read_grid(spec, Path()), execution)
    path = files.as_path(spec, "a sweep file")
    table = _read_table(path)
    with at(str(path)):
        return jobs_of(*_read_grid(table, path.parent), execution)


def _read_table(path: Path) -> dict[str, Any]:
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


def _read_grid(table: Mapping[str, Any], base: Path) -> tuple[Grid, Sampling]:
    """Check the keys and axes. No graph is built yet, so a mistake here is met at once."""
    for key in table:
        if key not in KEYS:
            raise unknown("key", str(key), KEYS)
    shared = {key: table[key] for key in (*_PLAYABLE, *_PHASES) if key in table}
    graphs, logs, adversaries, policies = (
        _choices(table[key], key, shared, base) if key in table else [] for key in _PARTS
    )
    if not graphs and not logs:
        raise FastwalkError('there is nothing to run on. Add a line such as graphs = ["ring"].')
    for key in ("seeds", "precision", "seed"):
        if _is_list(table.get(key)):
            raise FastwalkError(f"{key} is one number for the whole sweep, not a list.")
    sampling = Sampling.read(table)
    axes = {name: _values(table, name) for name in PLAIN_CONDITIONS}
    wanted = [_axis(table[key], key) if key in table else [] for key in _TARGETS]
    sources = sum(len(choice.phases) for choice in (*graphs, *logs))
    others: list[list[Any]] = [adversaries, policies, *axes.values(), *wanted]
    check_count(sources * math.prod(len(axis) or 1 for axis in others), sampling)
    aims = targets(*wanted) if any(wanted) else []
    return Grid(graphs, logs, adversaries, policies, axes, aims, base), sampling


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


def _choices(items: Any, axis: str, shared: Mapping[str, Any], base: Path) -> list[Choice]:
    """`shared` has the sweep's keys that a graph's or log's own table may give instead."""
    choices: list[Choice] = []
    has_walks = axis in ("graphs", "logs")
    usual = _phases(shared, base) if has_walks and "then" in shared else None
    for position, item in enumerate(_axis(items, axis)):
        key = f"{axis}[{position}]"
        fields = dict(item) if isinstance(item, Mapping) else {"name": item}
        playable, phases = None, []
        if has_walks:
            labels = _taken(fields, _PLAYABLE) or _taken(dict(shared), _PLAYABLE)
            own = _taken(fields, _PHASES)
            with at(key):
                playable = _playable(labels, base)
                phases = usual if usual and not own else _phases({**shared, **own}, base)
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
            choices.append(Choice(spec, key, parameters, playable, phases))
    return choices


def _phases(given: Mapping[str, Any], base: Path) -> list[tuple[tuple[Choice, ...], int | None]]:
    """`then` lists graphs that take turns, so only a list of such lists is an axis."""
    then = given.get("then", [])
    then = list(then) if _is_list(then) else [then]
    periods = _values(given, "period")
    points: list[tuple[tuple[Choice, ...], int | None]] = []
    for turns in then if any(map(_is_list, then)) else [then]:
        items = turns if _is_list(turns) else [turns]
        later = [_choices([item], "then", {}, base) for item in items]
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


def _values(table: Mapping[str, Any], name: str) -> list[Any]:
    """The axis of one of a run's options."""
    option = OPTIONS[name]
    return [option.checked(value, name) for value in _axis(table.get(name, option.default), name)]


def _playable(given: Mapping[str, Any], base: Path) -> tuple[str, ...] | None:
    if not given:
        return None
    labels = given.get("playable", [])
    labels = list(labels) if isinstance(labels, list | tuple) else [labels]
    for label in labels:
        if not isinstance(label, str | int) or isinstance(label, bool):
            raise FastwalkError(f"playable must list labels of nodes, in quotes, not {label!r}.")
    file = base / str(given["playable_file"]) if "playable_file" in given else None
    with at("playable_file"):
        return tuple(playable_labels(map(str, labels), file) or ())


def _axis(value: Any, key: str) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    if not _is_list(value):
        return [value]
    if not len(value):
        raise FastwalkError(f"{key} is an empty list, which leaves nothing to run.")
    return list(value.tolist() if isinstance(value, np.ndarray) else value)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)
