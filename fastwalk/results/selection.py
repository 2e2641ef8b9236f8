"""Finding experiments by what they are, and the parameters that tell them apart."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.outcome import PARTS, Outcome, described, setting, split


def swept(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """The parameters that were set by hand somewhere and take more than one value.

    One that merely follows from the graph or the horizon, as a learning rate does, isn't swept.
    """
    typed = dict.fromkeys(
        f"{part}.{key}"
        for part in PARTS
        for description in dict.fromkeys(str(setting(outcome, part)) for outcome in outcomes)
        for key in split(description)[1]
    )
    return tuple(name for name in typed if len(values_of(outcomes, name)) > 1)


def values_of(outcomes: Iterable[Outcome], name: str) -> list[Any]:
    """The distinct values of a setting, in order of appearance."""
    values = dict.fromkeys(setting(outcome, name) for outcome in outcomes)
    return [value for value in values if value is not None]


def full_name(outcomes: Sequence[Outcome], name: str) -> str:
    """The setting that a user means: "scale" is "policy.scale" if nothing else has a scale."""
    parameters = dict.fromkeys(key for outcome in outcomes for key in outcome.parameters)
    known = [*PARTS, "epochs", "device", *parameters]
    name = "epochs" if name == "T" else name.replace("-", "_")
    if name in known:
        return name
    fitting = [key for key in parameters if key.partition(".")[2] == name]
    if len(fitting) > 1:
        raise FastwalkError(f"{name!r} could be {' or '.join(fitting)}. Say which.")
    if not fitting:
        raise unknown("parameter", name, known)
    return fitting[0]


def matching(outcomes: Sequence[Outcome], name: str, wanted: Any) -> list[Outcome]:
    """Those whose setting is `wanted`, or one of `wanted`. Each value must match something."""
    choices = list(wanted) if isinstance(wanted, list | tuple | set | np.ndarray) else [wanted]
    chosen: set[Outcome] = set()
    for choice in choices:
        found = [outcome for outcome in outcomes if _matches(outcome, name, choice)]
        if not found:
            raise unknown(name, str(choice), map(str, values_of(outcomes, name)))
        chosen.update(found)
    return [outcome for outcome in outcomes if outcome in chosen]


def alike(outcomes: Iterable[Outcome], *, but: Sequence[str]) -> list[list[Outcome]]:
    """The experiments, in groups that differ only in the settings named."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[tuple(described(outcome, without=but).values())].append(outcome)
    return list(groups.values())


def along(outcomes: Iterable[Outcome], name: str) -> list[Outcome]:
    """Those that have the setting, in its order if it is a number."""
    having = [outcome for outcome in outcomes if setting(outcome, name) is not None]
    if is_numeric(values_of(having, name)):
        having.sort(key=lambda outcome: float(setting(outcome, name) or 0))
    return having


def is_numeric(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _matches(outcome: Outcome, name: str, wanted: Any) -> bool:
    value = setting(outcome, name)
    if name not in PARTS:
        return _same(value, wanted)
    wanted = "none" if wanted is None else str(wanted)
    if value == wanted:
        return True
    kind, given = split(wanted)
    return kind == split(str(value))[0] and all(
        _same(setting(outcome, f"{name}.{key.replace('-', '_')}"), text)
        for key, text in given.items()
    )


def _same(value: Any, wanted: Any) -> bool:
    """Whether a stored value is the one that was typed, perhaps as text."""
    if isinstance(value, bool):
        return str(value).lower() == str(wanted).lower()
    if isinstance(value, int | float):
        try:
            return value == wanted or value == float(wanted)
        except (TypeError, ValueError):
            return False
    return value is not None and value == str(wanted)
