"""Ordinary Python objects as policies: anything with the `select` and `observe` of a `Learner`.

Each is wrapped in a policy whose hooks call it. The engine runs those hooks uncompiled, so the
object meets the same walks, delays and adversaries as any other policy.
"""

import collections
import copy
import dataclasses
import functools
import inspect
import random
from typing import Any, ClassVar, NamedTuple, SupportsIndex

import numpy as np

from fastwalk import rng, specs
from fastwalk.arrays import Words
from fastwalk.errors import FastwalkError
from fastwalk.policies.base import Policy, Problem
from fastwalk.strategies import identity, source
from fastwalk.strategies.blame import blaming
from fastwalk.strategies.reach import package

_TOLD = ("nodes", "seed", "epochs", "longest", "rho")  # what a class may ask for, by these names
_PLAIN = (bool, int, float, str)


class Player(NamedTuple):
    """One seed's object, with the plays that await their walks, and the walk being shown."""

    made: Any
    plays: collections.deque[Any]
    walk: list[str]
    lengths: list[float]


class Players:
    """The state of a block. A lane's object is made when it first selects, from its stream."""

    def __init__(self, policy: "Ordinary", problem: Problem, lanes: int) -> None:
        self.policy, self.problem = policy, problem
        self.labels, self.unit = problem._labels, max(problem.longest, 1.0)
        self.numbers = {label: v for v, label in enumerate(self.labels[: problem.nodes])}
        self.players: dict[int, Player] = {}
        self.keywords = _keywords(policy.kind)


@dataclasses.dataclass(frozen=True)
class Ordinary(Policy[Players]):
    """`adopt` derives a class from this for each of the user's."""

    knows = ("T", "rho")
    warms_up = False

    kind: ClassVar[Any]  # the user's class

    @property
    def template(self) -> Any:
        """The object to copy for each seed, or None if the class is called for each."""
        return vars(self).get("_template")

    def start(self, problem: Problem, lanes: int) -> Players:
        return Players(self, problem, lanes)

    def make(self, problem: Problem, stream: Words) -> Any:
        """The object of the seed whose stream this is."""
        if self.template is not None:
            return _copy(self.template, stream)
        asked: dict[str, Any] = {}
        for name, fact in _told(self.kind).items():
            if fact == "nodes":
                asked[name] = problem._labels[: problem.nodes]
            else:
                asked[name] = _draw_seed(stream) if fact == "seed" else getattr(problem, fact)
        return self.kind(**asked, **self.parameters)

    @staticmethod
    def choose(s: Players, lane: int, t: int, rng: Words) -> int:
        if lane not in s.players:
            made = s.policy.make(s.problem, rng[:, lane : lane + 1])
            s.players[lane] = Player(made, collections.deque(), [], [])
        player = s.players[lane]
        play = player.made.select()
        label = getattr(play, "node", play)
        if not isinstance(label, str) or label not in s.numbers:
            raise FastwalkError(
                f"{s.policy.name}.select gave {label!r} in epoch {t:,}. It must give a playable "
                f"node's label, such as {s.labels[0]!r}, or an object with that as its `node`."
            )
        player.plays.append(play)
        return s.numbers[label]

    @staticmethod
    def transition(s: Players, source: int, target: int, lane: int, length: float) -> None:
        player = s.players[lane]
        player.walk.append(s.labels[source])
        player.lengths.append(length * s.unit)

    @staticmethod
    def finish(s: Players, lane: int, t: int) -> None:
        made, plays, walk, lengths = s.players[lane]
        s.players[lane] = Player(made, plays, [], [])
        known = {"lengths": lengths, "play": plays.popleft()}
        made.observe(walk, **{name: known[name] for name in s.keywords})

    def describe(self) -> str:
        """An object goes by its `name`, or by its class and the arguments that it has kept."""
        if self.template is None:
            return super().describe()
        if isinstance(name := getattr(self.template, "name", None), str):
            return name
        defaults = inspect.signature(self.kind).parameters
        kept = {key: getattr(self.template, key, None) for key in defaults}
        changed = ",".join(
            f"{key}={specs.spell(value)}"
            for key, value in kept.items()
            if isinstance(value, _PLAIN) and value != defaults[key].default
        )
        return f"{self.name}:{changed}" if changed else self.name

    @classmethod
    def check_hooks(cls) -> None:
        try:
            inspect.signature(cls.kind.select).bind("self")
            optional = dict.fromkeys(_keywords(cls.kind))
            inspect.signature(cls.kind.observe).bind("self", "walk", **optional)
        except TypeError:
            raise FastwalkError(
                f"{cls.name} needs the methods select(self) and observe(self, walk). observe may "
                "also take `lengths` and `play`."
            ) from None

    @classmethod
    def _code_digest(cls) -> str:
        """The same for a class and for its objects."""
        return identity.of_plugin(_derive(cls.kind, ()))

    def _settings(self) -> dict[str, Any]:
        return self.parameters if self.template is None else {"object": self.template}

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        arguments = source.locate(self.kind) or self.kind, self.template, self.parameters
        return _revive, arguments, {"_sent": self.fingerprint}

    @property
    def fingerprint(self) -> str:
        """A worker takes the sender's word, since it is sent the class or its files."""
        return str(vars(self)["_sent"]) if "_sent" in vars(self) else super().fingerprint


def adopt(thing: Any) -> Any:
    """The policy for a class or an object that has `select` and `observe`. Others are left be."""
    kind = thing if isinstance(thing, type) else type(thing)
    has_methods = all(callable(getattr(thing, name, None)) for name in ("select", "observe"))
    if issubclass(kind, Policy) or not has_methods:
        return thing
    if thing is kind:
        return _class_for(kind)
    try:
        template = copy.deepcopy(thing)
    except Exception as error:  # An object's own copying code may raise anything.
        raise FastwalkError(
            f"each seed needs its own {kind.__name__}, and this one can't be copied "
            f"({error}). Give its class, which is then called for each seed."
        ) from error
    return _holding(kind, template)


def _holding(kind: Any, template: Any) -> Ordinary:
    policy = _derive(kind, ())()
    object.__setattr__(policy, "_template", template)
    return policy


@functools.cache
def _class_for(kind: type) -> type[Ordinary]:
    """The arguments of its `__init__`, but for those that it is told, become parameters."""
    fields = []
    for each in _arguments(kind):
        default = dataclasses.MISSING if each.default is each.empty else each.default
        # A list or an array can't be typed, and is left to its default.
        if each.name not in _told(kind) and default.__hash__ is not None:
            fields.append((each.name, _type_of(each), dataclasses.field(default=default)))
    return _derive(kind, tuple(fields))


def _type_of(argument: inspect.Parameter) -> Any:
    """What to convert a typed parameter to: its annotation, or else the like of its default."""
    for plain in _PLAIN:
        if argument.annotation in (plain, plain.__name__):
            return plain
    for plain in bool, str, float:
        if isinstance(argument.default, plain):
            return plain
    return int | float | str | object


@functools.cache
def _derive(kind: type, fields: tuple[Any, ...]) -> type[Ordinary]:
    for name, _, _ in fields:
        if hasattr(Ordinary, name) or name in ("name", "kind"):
            raise FastwalkError(f"{kind.__name__} must give its parameter {name!r} another name.")
    members = {"kind": kind}
    with blaming(kind.__name__):
        derived = dataclasses.make_dataclass(
            kind.__name__, fields, bases=(Ordinary,), namespace=members, frozen=True, kw_only=True
        )
    # A class from outside the package is a plug-in, whose fingerprint covers all that it reaches.
    derived.__module__ = "__main__" if package(kind) == "fastwalk" else kind.__module__
    return derived


def _arguments(kind: type) -> list[inspect.Parameter]:
    """The arguments of a class that have names."""
    arguments = inspect.signature(kind).parameters.values()
    return [each for each in arguments if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


@functools.cache
def _told(kind: type) -> dict[str, str]:
    """The arguments in which a class is told something, each with one of `_TOLD`."""
    arguments = _arguments(kind)
    told = {each.name: each.name for each in arguments if each.name in _TOLD}
    if arguments and arguments[0].default is inspect.Parameter.empty and "nodes" not in told:
        told.setdefault(arguments[0].name, "nodes")  # The first gets them under any name.
    return told


def _keywords(kind: Any) -> list[str]:
    """Which of `lengths` and `play` a class's `observe` takes."""
    takes = inspect.signature(kind.observe).parameters
    anything = any(each.kind is each.VAR_KEYWORD for each in takes.values())
    return [name for name in ("lengths", "play") if anything or name in takes]


def _draw_seed(stream: Words) -> int:
    """Every library takes a seed of 32 bits, and some take no more."""
    return int(rng.bits(stream, 0)) >> 32


def _copy(template: Any, stream: Words) -> Any:
    """A copy with its random generators seeded anew, or every seed would draw alike."""
    copies: dict[int, Any] = {}
    made = copy.deepcopy(template, copies)
    for part in list(copies.values()):
        if isinstance(part, np.random.BitGenerator):
            part.state = type(part)(_draw_seed(stream)).state
        elif isinstance(part, random.Random):
            part.seed(_draw_seed(stream))
        elif package(type(part)) == "fastwalk" and hasattr(part, "_take_stream"):
            part._take_stream(stream)
    return made


def _revive(kind: Any, template: Any, parameters: dict[str, Any]) -> Ordinary:
    kind = type(source.revive(*kind)) if isinstance(kind, tuple) else kind
    return _class_for(kind)(**parameters) if template is None else _holding(kind, template)
