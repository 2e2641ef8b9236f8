"""What a user's code computes, as a digest: blind to comments, layout and its place in memory.

It decides when a plug-in is compiled anew, and whether old results may be extended.
"""

import hashlib
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.strategies.blame import is_users


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def meaning(thing: Any) -> Iterator[object]:
    """Plain values that stand for `thing`, and for the helpers and constants that it uses."""
    return _Reader(package(thing) if isinstance(thing, type) else "").read(thing)


def package(thing: Any) -> str:
    return str(thing.__module__).split(".")[0]


def names(code: types.CodeType) -> list[str]:
    """The globals and attributes that code names, in its inner functions too."""
    inner = (part for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for part in inner for name in names(part))]


def used(function: types.FunctionType) -> dict[str, Any]:
    """The globals that a function may read, and the variables that it closes over."""
    code, scope = function.__code__, function.__globals__
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    found = {name: scope[name] for name in names(code) if name in scope}
    return found | dict(zip(code.co_freevars, cells, strict=True))


class _Reader:
    """Follows the user's own code and the package `home`. Libraries count by name alone."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.seen: dict[int, Any] = {}  # holds what it has met, so that no id is used again

    def read(self, thing: Any) -> Iterator[object]:
        if thing is None or isinstance(thing, int | float | complex | str | bytes | np.generic):
            yield thing
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            yield thing.shape, thing.dtype.str, hashlib.sha256(thing.tobytes()).hexdigest()
        else:
            parts = self.parts(thing)
            yield len(parts)
            for part in parts:
                yield from self.read(part)

    def parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, dict | tuple | list):
            return list(thing.items() if isinstance(thing, dict) else thing)
        if isinstance(thing, set | frozenset):
            return sorted(map(repr, thing))
        if isinstance(thing, types.CodeType):
            return [thing.co_code, thing.co_names, thing.co_consts]
        if isinstance(thing, types.ModuleType):
            return []
        if isinstance(thing, type | types.FunctionType):
            return self.definition(thing) if self.follows(thing) else [thing.__name__]
        for wrapped in "py_func", "fget", "__func__":  # jitted, a property, a static method
            if hasattr(thing, wrapped):
                return [getattr(thing, wrapped)]
        if isinstance(thing, os.PathLike):
            return [os.fspath(thing)]
        if hasattr(thing, "__array__"):
            array = np.asarray(thing)
            return [array.tolist() if array.dtype.hasobject else array]
        if self.owns(type(thing).__module__) and self.follows(thing):
            return [type(thing), getattr(thing, "__dict__", None)]
        return [getattr(thing, "__name__", None)]  # math.sqrt isn't math.log

    def definition(self, thing: type | types.FunctionType) -> list[Any]:
        if isinstance(thing, type):
            members = {name: member for name, member in vars(thing).items() if name[:2] != "__"}
            return [thing.__bases__, sorted(members.items())]
        outside, wanted = used(thing), names(thing.__code__)
        from_modules = [
            vars(module)[name]
            for module in outside.values()
            if isinstance(module, types.ModuleType) and self.owns(module.__name__)
            for name in wanted
            if name in vars(module)
        ]
        return [thing.__code__, thing.__defaults__, outside, from_modules]

    def follows(self, thing: Any) -> bool:
        new = id(thing) not in self.seen
        self.seen[id(thing)] = thing
        return new and self.owns(thing.__module__)

    def owns(self, module: str | None) -> bool:
        top = str(module).split(".")[0]
        if top == self.home:
            return True
        file = getattr(sys.modules.get(top), "__file__", None)
        return is_users(file) if file else top not in sys.stdlib_module_names
