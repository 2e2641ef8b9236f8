"""Finding experiments by what they are, and the settings that tell them apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.identity import CONDITIONS, PARTS, NamedPart, split_name
from fastwalk.results.outcome import Outcome, entry_of


class Group:
    """One experiment, or several that are analysed as one since they differ only in `over`."""

    def __init__(self, outcomes: Sequence[Outcome], over: Sequence[str] = ()) -> None:
        first, *others = map(entry_of, outcomes)
        self.outcomes, self.over = outcomes, over
        self.identity, self.settings = first.identity.without(over), first.settings
        if over:
            shared = {
                name: value
                for name, value in first.settings.items()
                if name not in over and all(o.settings.get(name) == value for o in others)
            }
            self.settings = shared | {name: self.identity.setting(name) for name in PARTS}


def pool(groups: Iterable[Group], over: Sequence[str]) -> Group:
    return Group([outcome for group in groups for outcome in group.outcomes], over)


def swept(groups: Sequence[Group]) -> tuple[str, ...]:
    """The parameters and conditions that were set by hand somewhere and take more than one value.

    One that merely follows from the graph or the horizon, as a learning rate does, isn't swept.
    """
    typed = dict.fromkeys(
        f"{kind}.{key}"
        for kind in PARTS
        for part in dict.fromkeys(getattr(group.identity, kind) for group in groups)
        for key, _ in part.given
    )
    return tuple(name for name in (*typed, *CONDITIONS) if len(values_of(groups, name)) > 1)


def conditions_used(groups: Sequence[Group]) -> list[str]:
    return [
        name
        for name, usual in CONDITIONS.items()
        if any(getattr(group.identity, name) != usual for group in groups)
    ]


def values_of(groups: Iterable[Group], name: str) -> list[Any]:
    """The distinct values of a setting, in order of appearance."""
    values = dict.fromkeys([group.settings.get(name) for group in groups])
    return [value for value in values if value is not None]


def full_name(groups: Sequence[Group], name: str) -> str:
    """The setting that a user means: "scale" is "policy.scale" if nothing else has a scale."""
    known = dict.fromkeys([key for group in groups for key in group.settings])
    name = "epochs" if name == "T" else str(name).replace("-", "_")
    fitting = [key for key in known if key.partition(".")[2] == name]
    # Where no experiment has phases, "period" is still the adversary's.
    shadowed = fitting and name in CONDITIONS and name not in conditions_used(groups)
    if name in known and not shadowed:
        return name
    if len(fitting) > 1:
        raise FastwalkError(f"{name!r} could be {' or '.join(fitting)}. Say which.")
    if not fitting:
        raise unknown("parameter", name, known)
    return fitting[0]


def matching(groups: Sequence[Group], name: str, wanted: Any) -> list[Group]:
    """Those whose setting is `wanted`, or one of `wanted`. Each value must match something."""
    choices = list(wanted) if isinstance(wanted, list | tuple | set | np.ndarray) else [wanted]
    if name == "then" and not choices:
        choices = [None]
    chosen: set[Group] = set()
    for choice in choices:
        found = _matching(groups, name, choice)
        if not found:
            raise unknown(name, str(choice), map(str, values_of(groups, name)))
        chosen.update(found)
    return [group for group in groups if group in chosen]


def alike(groups: Iterable[Group], *, but: Sequence[str]) -> list[list[Group]]:
    """The experiments, in lists that differ only in the settings named."""
    lists = defaultdict(list)
    for group in groups:
        lists[group.identity.without(but)].append(group)
    return list(lists.values())


def along(groups: Iterable[Group], name: str) -> list[Group]:
    """Those that have the setting, in its order if it is a number."""
    having = [group for group in groups if group.settings.get(name) is not None]
    if is_numeric(values_of(having, name)):
        having.sort(key=lambda group: group.settings[name])
    return having


def is_numeric(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _matching(groups: Sequence[Group], name: str, wanted: Any) -> list[Group]:
    if name not in (*PARTS, "then"):
        return [group for group in groups if _same(group.settings.get(name), wanted)]
    text = "none" if wanted is None else str(wanted)
    kind, given = split_name(text)
    given = {key.replace("-", "_"): value for key, value in given.items()}

    def fits(group: Group) -> bool:
        if name == "then":  # of those graphs, only the parameters given are kept
            return any(_fits_given(part, kind, given) for part in group.identity.then)
        return getattr(group.identity, name).name == kind and all(
            _same(group.settings.get(f"{name}.{key}"), value) for key, value in given.items()
        )

    return [group for group in groups if group.settings[name] == text or fits(group)]


def _fits_given(part: NamedPart, kind: str, given: Mapping[str, str]) -> bool:
    return part.name == kind and given.items() <= set(part.given)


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
