"""What tells one experiment from another, kept as data. Text is made from it only to be shown."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fastwalk import specs
from fastwalk.errors import FastwalkError

PARTS = ("graph", "policy", "adversary")


class NamedPart(NamedTuple):
    """A graph, policy or adversary: its name, and the parameters that aren't at their defaults."""

    name: str
    given: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        listed = ",".join([f"{key}={text}" for key, text in self.given])
        return f"{self.name}:{listed}" if listed else self.name

    @classmethod
    def parse(cls, text: str) -> "NamedPart":
        """Return the part that shows as `text`. A file's odd name is left whole."""
        if not (match := re.fullmatch(r"(.*?):([\w-]+=.+)", text)):
            return cls(text)
        pairs = (pair.partition("=") for pair in re.split(r",(?=[\w-]+=)", match[2]))
        return cls(match[1], tuple((key, value) for key, _, value in pairs))


def split_name(typed: str) -> tuple[str, dict[str, str]]:
    """Return a name and its parameters, as typed. A file's odd name is left whole."""
    try:
        return specs.parse(typed)
    except FastwalkError:
        return typed, {}


NO_ADVERSARY = NamedPart("none")
ALL = NamedPart("all")  # stands for a part that has been pooled or set aside


class Identity(NamedTuple):
    """Two experiments are the same one if these are equal.

    Each field with a default is a condition of a run, and its default means "as usual". It takes
    its value from the `Experiment`'s attribute of the same name, and is stored and shown from here.
    """

    graph: NamedPart
    policy: NamedPart
    adversary: NamedPart
    epochs: int
    then: tuple[NamedPart, ...] = ()
    period: int | None = None
    delay: int = 0
    batch: int = 1
    split: bool = False

    def __str__(self) -> str:
        against = "" if self.adversary == NO_ADVERSARY else f" against {self.adversary}"
        under = "".join(f", {phrase(name, value)}" for name, value in self.conditions.items())
        return f"{self.policy} on {self.graph}{against} at T = {self.epochs:,}{under}"

    @property
    def conditions(self) -> dict[str, Any]:
        """The conditions that aren't as usual."""
        return {
            name: self.setting(name)
            for name, usual in CONDITIONS.items()
            if getattr(self, name) != usual
        }

    def setting(self, name: str) -> Any:
        """Return a field as a cell of a table: a number, text or None."""
        value = getattr(self, name)
        if name == "then":
            return " + ".join(map(str, value)) or "none"
        return str(value) if name in PARTS else value

    def without(self, names: Collection[str]) -> "Identity":
        """Return this identity with `names` blanked, such as "delay" or "graph.seed"."""
        blanks: dict[str, Any] = {}
        for name in names:
            field, _, key = name.partition(".")
            if key:
                part = blanks.get(field, getattr(self, field))
                blanks[field] = NamedPart(part.name, tuple([p for p in part.given if p[0] != key]))
            elif field in self._fields:
                blanks[field] = ALL if field in PARTS else CONDITIONS.get(field, 0)
        return self._replace(**blanks) if blanks else self

    def to_record(self) -> dict[str, Any]:
        """Return this identity in JSON's types."""

        def record(part: NamedPart) -> dict[str, Any]:
            return {"name": part.name, "given": dict(part.given)}

        parts = {name: record(getattr(self, name)) for name in PARTS}
        return self._asdict() | parts | {"then": [record(part) for part in self.then]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Identity":
        """Undo `to_record`."""

        def part(stored: Mapping[str, Any]) -> NamedPart:
            return NamedPart(stored["name"], tuple(stored["given"].items()))

        graph, policy, adversary = [part(record[name]) for name in PARTS]
        # A file from before a condition existed lacks it, and its experiments ran as usual.
        conditions = {name: record[name] for name in CONDITIONS if name in record}
        conditions["then"] = tuple([part(stored) for stored in record["then"]])
        return cls(graph, policy, adversary, record["epochs"], **conditions)


CONDITIONS: Mapping[str, Any] = Identity._field_defaults


def phrase(name: str, value: Any) -> str:
    """Return the horizon or a condition in words: "T = 1,000", "delay 10", "then ring:best=3"."""
    if isinstance(value, bool):
        return name if value else f"no {name}"
    if name == "then":
        return "no phases" if value == "none" else f"then {value}"
    return f"T = {value:,}" if name == "epochs" else f"{name} {value:,}"


class Ingredient(NamedTuple):
    """Something that can change under its name, and so must keep one digest throughout a file."""

    kind: str
    name: str = ""
    epochs: int | None = None  # for a graph that is built anew for each horizon

    def __str__(self) -> str:
        horizon = "" if self.epochs is None else f" at T = {self.epochs:,}"
        return f"{_SENTENCES[self.kind]}{self.name}{horizon}"


# Format 1 has only these sentences, so `read_format_1` needs them as they are.
_SENTENCES = {
    "numerics": "the version of the engine's numerics",
    "graph": "the graph ",
    "playable": "the set of playable nodes of ",
    "policy code": "the code of the policy ",
    "policy": "the policy ",
    "adversary code": "the code of the adversary ",
    "adversary": "the adversary ",
}


def read_format_1(
    names: Sequence[str], epochs: int, sentences: Mapping[str, str]
) -> tuple[Identity, dict[Ingredient, str]]:
    """Return the identity and digests of an experiment that release 1.0 stored, as text alone."""
    graph, policy, adversary = map(NamedPart.parse, names)
    sized = Ingredient("graph", names[0], epochs)
    digests = {}
    for sentence, digest in sentences.items():
        for kind, opening in _SENTENCES.items():
            if sentence.startswith(opening):
                plain = Ingredient(kind, sentence.removeprefix(opening))
                digests[sized if kind == "graph" and sentence == str(sized) else plain] = digest
    return Identity(graph, policy, adversary, epochs), digests
