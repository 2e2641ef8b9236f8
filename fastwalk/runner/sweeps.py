"""`sweep`, and the sweep file, whose lists are a grid's axes."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastwalk import files
from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError, unknown
from fastwalk.policies.base import Rule
from fastwalk.results import Results
from fastwalk.runner import experiments
from fastwalk.runner.experiments import PLAIN_CONDITIONS, Choice, Grid, Walks, at, check_count
from fastwalk.runner.options import OPTIONS, Execution, Options, Sampling, playable_labels, takes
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
_DEEP_KEY = re.compile(r"(?:\.[^.,=\n]++){100}")


@files.one_command()
@takes(Execution.declared())
def sweep(spec: SweepSpec, **given: Any) -> Results:
    """Run a sweep file, or a mapping with the same keys, and return the results.

    A mapping may hold a `Graph`, `Visits`, policy or adversary wherever a file has a name.
    """
    return execute(*read_sweep(spec, **given))


def read_sweep(spec: SweepSpec, **given: Any) -> tuple[list[Job], Options]:
    """Return a job for each of a sweep's experiments, and its options with the `given` ones."""
    Execution.read(given)  # A mistake in these is none of the file's.
    if isinstance(spec, Mapping):
        return _jobs(spec, Path(), given)
    path = files.as_path(spec, "a sweep file")
    try:
        table = _read_table(path)
        with at(str(path)):
            return _jobs(table, path.parent, given)
    except RecursionError:
        raise FastwalkError(f"{path}: its tables or lists are nested too deeply.") from None


def _read_table(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > _MAX_FILE_BYTES:
        raise FastwalkError(f"{path} is over {_MAX_FILE_BYTES >> 20} MB, so it isn't a sweep file.")
    text = read_text(path)
    if deep := _DEEP_KEY.search(text):  # Parsing a key costs the square of its depth.
        line = text.count("\n", 0, deep.start()) + 1
        raise FastwalkError(f"{path}, line {line}: no key of a sweep has so many dots.")
    try:
        # 10.000 may mean ten thousand, so it stays text, which a count can tell from 10.
        return tomllib.loads(text, parse_float=lambda n: n if n.endswith(".000") else float(n))
    except ValueError as error:
        advice = "Write key = value, with text in straight quotes and lists in [ ]."
        if re.search(r"\d,0\d\d", text):
            advice = "Write a number such as 10,000 as 10_000 or 1e4."
        if "\N{NO-BREAK SPACE}" in text:
            advice = "It has no-break spaces, as pasted text often does: retype them."
        if "\\" in text:
            advice += " Write a Windows path with / or in 'single quotes'."
        raise FastwalkError(f"{path} isn't valid TOML: {error}. {advice}") from error


def _jobs(table: Mapping[str, Any], base: Path, given: dict[str, Any]) -> tuple[list[Job], Options]:
    """Return `read_sweep` of a table. All its keys are checked before any graph is built."""
    for key in table:
        if key not in KEYS:
            raise unknown("key", str(key), KEYS)
    for key in ("seeds", "precision", "seed"):
        if _is_list(table.get(key)):
            raise FastwalkError(f"{key} is one number for the whole sweep, not a list.")
    options = Options.read(given | _only(table, Sampling.declared()))
    walks = _walks(table, base)
    if not walks:
        raise FastwalkError('there is nothing to run on. Add a line such as graphs = ["ring"].')
    adversaries, policies = (
        [choice for key, item in _items(table, name) for choice in _choices(item, key, base)]
        for name in ("adversaries", "policies")
    )
    axes = {name: _values(table, name) for name in PLAIN_CONDITIONS}
    grid = Grid(walks, adversaries, policies, axes)
    targets = [_axis(table[key], key) if key in table else [] for key in _TARGETS]
    if any(targets) or any(isinstance(choice.policy, Rule) for choice in policies):
        grid = experiments.with_targets(grid, *targets)
    return experiments.jobs_of(grid, options), options


def _walks(table: Mapping[str, Any], base: Path) -> list[Walks]:
    """Return each graph and log with each of its phases.

    A graph's or log's own table may give its playable nodes or phases, in place of the sweep's.
    """
    shared, walks = _only(table, _PHASES), list[Walks]()
    usual = _phases(shared, base) if "then" in shared else None
    for key, item in (*_items(table, "graphs"), *_items(table, "logs")):
        own = _only(item, _PHASES)
        with at(key):
            playable = _playable(_only(item, _PLAYABLE) or _only(table, _PLAYABLE), base)
            phases = usual if usual and not own else _phases(shared | own, base)
        rest = {name: item[name] for name in item if name not in (*_PLAYABLE, *_PHASES)}
        for first in _choices(rest, key, base):
            check_count(len(walks) + len(phases))
            walks += [Walks(first, playable, *phase) for phase in phases]
    return walks


def _phases(given: Mapping[str, Any], base: Path) -> list[tuple[tuple[Choice, ...], int | None]]:
    """Return each point of `then` with each period. Only a list of lists of graphs is an axis."""
    then, periods = _listed(given.get("then", [])), _values(given, "period")
    points: list[tuple[tuple[Choice, ...], int | None]] = []
    for turns in then if any(map(_is_list, then)) else [then]:
        items = enumerate(map(_as_table, _listed(turns)))
        later = [_choices(item, f"then[{position}]", base) for position, item in items]
        check_count(len(points) + math.prod(map(len, later)) * len(periods))
        # A period means nothing to a lone graph. Unless all are alone, that is no mistake.
        own_periods = periods if later or not then else [None]
        points += itertools.product(itertools.product(*later), own_periods)
    return points


def _items(table: Mapping[str, Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the key and the table of each item of a list such as `policies`."""
    for position, item in enumerate(_axis(table[name], name) if name in table else []):
        yield f"{name}[{position}]", _as_table(item)


def _as_table(item: Any) -> dict[str, Any]:
    return dict(item) if isinstance(item, Mapping) else {"name": item}


def _choices(item: Mapping[str, Any], key: str, base: Path) -> list[Choice]:
    """Return a choice for each point of the lists in an item's table."""
    is_log, is_file = key.startswith("logs"), key.startswith(("graphs", "logs", "then"))
    naming = "path" if is_file and "name" not in item else "name"
    if naming not in item:
        example = 'path = "..."' if is_log else 'name = "..."'
        raise FastwalkError(f"{key} doesn't say what it is. Add {example}.")
    axes = {}
    for name, value in item.items():
        is_one = is_log and name in _LOG_LISTS and not any(map(_is_list, _listed(value)))
        axes[name] = [value] if is_one else _axis(value, f"{key}.{name}")
    for spec in axes[naming]:
        if not (isinstance(spec, str | os.PathLike) or {"name", "select"} & set(dir(spec))):
            raise FastwalkError(f"{key} must be a name in quotes or a table, not {spec!r}.")
    points = experiments.product(axes)
    return [Choice(point.pop(naming), key, point, base, is_log) for point in points]


def _only(table: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: table[name] for name in names if name in table}


def _values(table: Mapping[str, Any], name: str) -> list[Any]:
    """Return the axis of one of a run's options."""
    option = OPTIONS[name]
    return [option.checked(value, name) for value in _axis(table.get(name, option.default), name)]


def _playable(given: Mapping[str, Any], base: Path) -> tuple[str, ...] | None:
    if not given:
        return None
    labels = _listed(given.get("playable", []))
    for label in labels:
        if not isinstance(label, str | int) or isinstance(label, bool):
            raise FastwalkError(f"playable must list labels of nodes, in quotes, not {label!r}.")
    file = base / str(given["playable_file"]) if "playable_file" in given else None
    with at("playable_file"):
        return tuple(playable_labels(map(str, labels), file) or ())


def _axis(value: Any, key: str) -> list[Any]:
    if _is_list(value) and not len(value):
        raise FastwalkError(f"{key} is an empty list, which leaves nothing to run.")
    return _listed(value)


def _listed(value: Any) -> list[Any]:
    """Return a list as it is, and anything else as a list of one."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return list(value) if _is_list(value) else [value]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)
