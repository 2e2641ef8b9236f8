"""A strategy is parameters, a NamedTuple of state arrays, and hooks: small functions of one lane."""

import dataclasses
import hashlib
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, SupportsIndex

import numpy as np

from fastwalk.errors import FastwalkError, unknown
from fastwalk.jit import jitable
from fastwalk.specs import Spec
from fastwalk.strategies import source

Hook = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Strategy(Spec):
    """The base of `Policy` and `Adversary`, which declare the hooks."""

    HOOKS: ClassVar[tuple[str, ...]]

    @classmethod
    def is_plugin(cls) -> bool:
        return not _ours(cls)

    @classmethod
    def defines(cls, hook: str) -> bool:
        """Whether the class replaces the contract's empty `hook`."""
        return sum(hook in vars(base) for base in cls.__mro__) > 1

    @classmethod
    def hooks(cls) -> dict[str, Hook]:
        return {name: getattr(cls, name) for name in cls.HOOKS if cls.defines(name)}

    @classmethod
    def arguments(cls, hook: str) -> list[str]:
        """The names that the contract gives to a hook's arguments."""
        contract = next(base for base in reversed(cls.__mro__) if hook in vars(base))
        return list(inspect.signature(getattr(contract, hook)).parameters)

    @classmethod
    def compiled_hooks(cls) -> dict[str, Hook]:
        """Every hook, ready for a kernel. In a plug-in's, an index out of range raises."""
        copies: dict[Hook, Hook] = {}
        return {name: _copy(getattr(cls, name), cls.is_plugin(), copies) for name in cls.HOOKS}

    @classmethod
    def check_hooks(cls) -> None:
        """Refuse hooks that the engine couldn't call, or would silently never call."""
        for name, hook in cls.hooks().items():
            wanted = cls.arguments(name)
            static = isinstance(inspect.getattr_static(cls, name), staticmethod)
            if not static or len(inspect.signature(hook).parameters) != len(wanted):
                raise FastwalkError(
                    f"{cls.name}.{name} must be a @staticmethod that takes ({', '.join(wanted)})."
                )
        for name, member in vars(cls).items():
            if isinstance(member, staticmethod) and name not in cls.HOOKS and name[0] != "_":
                raise unknown(f"{cls.name} hook", name, cls.HOOKS)
        if "__dataclass_fields__" not in vars(cls) and any(
            "ClassVar" not in str(annotation)
            for annotation in inspect.get_annotations(cls).values()
        ):
            raise FastwalkError(f"{cls.name} has parameters, so it needs @dataclass(frozen=True).")

    @classmethod
    def code_digest(cls) -> str:
        """Changes with a plug-in's code, and with the constants and helpers that it uses."""
        if not cls.is_plugin():
            return f"{cls.__module__}.{cls.__qualname__}"
        return digest(*meaning(cls))

    @property
    def fingerprint(self) -> str:
        """Of all that decides how this strategy plays."""
        identity = self.code_digest() if self.is_plugin() else self.name
        return digest(identity, *meaning(self.parameters))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A plug-in travels as its source, so that workers need no copy of its file."""
        origin = getattr(sys.modules.get(type(self).__module__), "__source__", None)
        if origin is None:
            return super().__reduce_ex__(protocol)
        return source.revive, (*origin, type(self).__name__), self.__dict__


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _ours(thing: Any) -> bool:
    return str(thing.__module__).split(".")[0] == "fastwalk"


def _copy(function: Hook, bounds: bool, copies: dict[Hook, Hook]) -> Hook:
    """A jitable copy of `function`, that calls such copies of the user's own helpers."""
    if function not in copies:
        scope = dict(function.__globals__)
        copy = types.FunctionType(
            function.__code__, scope, function.__name__, function.__defaults__, function.__closure__
        )
        copies[function] = jitable(copy, bounds=bounds)
        for name in function.__code__.co_names:
            if isinstance(scope.get(name), types.FunctionType) and _is_users(scope[name]):
                scope[name] = _copy(scope[name], bounds, copies)
    return copies[function]


def _is_users(thing: Any) -> bool:
    """Whether a function or class is a plug-in's own, not ours or a numerical library's."""
    libraries = {"fastwalk", "numba", "numpy", "scipy", *sys.stdlib_module_names}
    return str(thing.__module__).split(".")[0] not in libraries


def meaning(thing: Any, seen: set[int] | None = None) -> Iterator[object]:
    """What `thing` computes, as plain values: blind to comments, layout and its place in memory."""
    thing = getattr(thing, "py_func", getattr(thing, "fget", getattr(thing, "__func__", thing)))
    parts: list[Any] = []
    seen = set() if seen is None else seen
    if isinstance(thing, type | types.FunctionType):
        if id(thing) in seen or not _is_users(thing):
            yield thing.__name__
            return
        seen.add(id(thing))
    if isinstance(thing, type):
        members = {name: member for name, member in vars(thing).items() if name[:2] != "__"}
        parts = [thing.__bases__, dict(sorted(members.items()))]
    elif isinstance(thing, types.FunctionType):
        used = inspect.getclosurevars(thing)
        parts = [thing.__code__, thing.__defaults__, *(sorted(d.items()) for d in used[:2])]
    elif isinstance(thing, types.CodeType):
        parts = [thing.co_code, thing.co_names, thing.co_consts]
    elif isinstance(thing, dict | tuple | list):
        parts = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, set | frozenset):
        parts = sorted(map(repr, thing))
    elif isinstance(thing, np.ndarray):
        yield thing.shape, thing.dtype.str, hashlib.sha256(thing.tobytes()).hexdigest()
    elif thing is None or isinstance(thing, int | float | str | bytes | np.generic):
        yield thing
    for part in parts:
        yield from meaning(part, seen)
