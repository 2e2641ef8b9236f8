"""One walk through a user's code and all that it reaches: helpers, constants and objects.

The walk gives a digest. Functions count by their code and by what they read, classes by their
members, and other objects by the parts that pickle would save. The bytes of a pickle won't do,
since they depend on which equal values share memory, and on the order of sets. Libraries'
functions and classes count by name. `Purpose` says what each digest is used for.
"""

import argparse
import copyreg
import dataclasses
import enum
import functools
import hashlib
import inspect
import itertools
import logging
import sys
import types
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any

import numpy as np

from fastwalk.specs import Spec
from fastwalk.strategies import syntax
from fastwalk.strategies.blame import is_library, is_users

# Numba has its own versions of what these define, so their code is never compiled.
KNOWN_TO_NUMBA = {"fastwalk", "numba", "numpy", "scipy", *sys.stdlib_module_names}

_MOST_COMPILED = 10_000  # Hooks that stray into a large library must not take us through all of it.
_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)
_DYNAMIC = {"eval", "exec", "globals", "__import__"}  # What these read can't be told beforehand.
_MADE_FOR_TUPLES = {"_make", "_replace", "_asdict", "__new__"}
_CACHED_FUNCTION = type(functools.cache(len))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def package(thing: Any) -> str:
    return str(thing.__module__).partition(".")[0]


def is_jitted(thing: Any) -> bool:
    """Whether this is a function under one of Numba's decorators."""
    return package(type(thing)) == "numba" and hasattr(thing, "__wrapped__")


def overloads(function: Any) -> list[Any]:
    """What the user has told Numba to compile in place of `function`, with its `overload`."""
    templates = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    registered = _overloads_by_id(templates, len(templates.functions)) if templates else {}
    return registered.get(id(function), [])


@functools.lru_cache(maxsize=1)
def _overloads_by_id(templates: Any, count: int) -> dict[int, list[Any]]:
    """`count` renews this when Numba's registry grows. Numba offers no public way to read it."""
    found: dict[int, list[Any]] = {}
    for template in templates.functions:
        body = vars(template).get("_overload_func")
        code = getattr(getattr(body, "__func__", body), "__code__", None)
        if code and is_users(code.co_filename):
            found.setdefault(id(template.key), []).append(body)
    return found


class Purpose(enum.Enum):
    """What a digest must stay the same across, which decides how the walk reads."""

    RESULTS = enum.auto()
    """Comments, layout and versions of Python. So functions count by their syntax trees."""
    WORKERS = enum.auto()
    """Pickling, which drops a function's source, and may rebuild a library's object otherwise."""
    KERNELS = enum.auto()
    """Nothing that Numba would compile. So the walk goes on into installed libraries' helpers."""
    STATES = enum.auto()
    """Edits to code. Only values count, and functions and classes by their names."""


class Reach:
    """A walk from `root` through the user's own code, and through the package `home`."""

    def __init__(self, root: object, home: str, purpose: Purpose = Purpose.RESULTS) -> None:
        self.uncovered: list[str] = []
        """What was met whose value couldn't be read, in words."""
        self.used_bytecode = False
        """Whether bytecode stood in for a function's syntax tree."""
        self.reads: dict[types.FunctionType, dict[str, Any]] = {}
        """Each function whose code counted, with what it reads from outside itself."""
        self.libraries: set[str] = set()
        """The top-level packages of the things that counted by name."""
        self._home, self._purpose = home, purpose
        self._met: dict[int, tuple[Any, str]] = {}  # It holds each thing, so no id is used again.
        self._reading = "a parameter"
        self.digest = self._digest(root)

    @property
    def met(self) -> list[Any]:
        """Everything on the way but plain numbers and text, in order."""
        return [thing for thing, _ in self._met.values()]

    def _digest(self, thing: Any) -> str:
        if type(thing) in _PLAIN:
            return hex(thing) if type(thing) is int else repr(thing)  # repr refuses huge integers.
        if self._purpose is Purpose.KERNELS and len(self._met) > _MOST_COMPILED:
            self.uncovered.append("more than can be read quickly")
        if self._purpose is Purpose.KERNELS and self.uncovered:  # There will be no key anyway.
            return "uncovered"
        if id(thing) not in self._met:
            self._met[id(thing)] = thing, f"cycle to {len(self._met)}"
            try:
                found = digest(*self._parts(thing))
            except Exception:  # An object's own pickling code may raise anything.
                self.uncovered.append(f"a {type(thing).__name__} in {self._reading}")
                found = "uncovered"
            self._met[id(thing)] = thing, found
        return self._met[id(thing)][1]

    def _parts(self, thing: Any) -> Iterable[object]:
        """What a thing counts by. Stored fingerprints depend on every detail."""
        kind = type(thing)
        if kind in (tuple, list):
            plain = set(map(type, thing)) <= _PLAIN
            return kind.__name__, thing if plain else self._all(*thing)
        if kind in (dict, types.MappingProxyType):
            return "dict", self._digest(list(thing)), self._digest(list(thing.values()))
        if kind in (set, frozenset):
            return "set", sorted(self._all(*thing))
        if kind in (np.ndarray, np.memmap) or isinstance(thing, np.generic):
            if thing.dtype.hasobject:
                return self._all("objects", thing.shape, thing.tolist())
            return thing.shape, thing.dtype.descr, hashlib.sha256(thing.tobytes()).hexdigest()
        if self._purpose is Purpose.STATES and isinstance(thing, types.FunctionType | type):
            return [thing.__name__]
        if is_jitted(thing):  # Its own pickle holds a random id.
            options = getattr(thing, "targetoptions", {}), str(getattr(thing, "locals", ""))
            return self._all("jitted", thing.__wrapped__, *options)
        if kind is _CACHED_FUNCTION:
            return self._all("cached", thing.__wrapped__)
        match thing:  # Pickle refuses these, saves them by name, or does otherwise in each Python.
            case types.FunctionType():
                return self._function(thing)
            case type():
                return self._class(thing)
            case types.ModuleType() if self._follows(thing.__name__):
                return self._named({k: v for k, v in vars(thing).items() if not k.startswith("__")})
            case types.ModuleType():
                return self._library(thing.__name__, "")
            case staticmethod() | classmethod():
                return self._all(type(thing), thing.__func__)
            case types.MethodType():
                return self._all("method", thing.__func__, thing.__self__)
            case property():
                return self._all("property", thing.fget, thing.fset)
            case functools.cached_property():
                return self._all("property", thing.func)
            case functools.partialmethod():
                return self._all("partial", thing.func, thing.args, thing.keywords)
            case enum.Enum():
                return self._all(type(thing), thing.name, thing.value)
            case Spec() if hasattr(thing, "_settings") and hasattr(thing, "fingerprint"):
                # One policy may be built on another.
                own = thing._settings() if self._follows(thing.__module__) else thing.fingerprint
                return self._all(type(thing), own)
            case PurePath():
                return self._all("path", str(thing))
            case logging.Logger():
                return ["logger"]
        return self._pickled(thing)

    def _pickled(self, thing: Any) -> Iterable[object]:
        """The parts that pickle would save."""
        kind = type(thing)
        is_foreign = not (
            self._follows(kind.__module__) or package(kind) in sys.stdlib_module_names
        )
        if self._purpose is Purpose.WORKERS and is_foreign:
            return self._all(np.asarray(thing) if hasattr(thing, "__array__") else kind.__name__)
        if name := self._name_in_library(thing):
            return self._library(kind.__module__, name)
        reducer: Callable[[Any], Any] | None = copyreg.dispatch_table.get(kind)
        parts = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(parts, str):  # Pickle would save only this name.
            module = getattr(thing, "__module__", None) or kind.__module__
            if self._follows(module) or " " in parts:
                raise TypeError("its name says nothing of its value")
            return self._library("numpy" if kind is np.ufunc else module, parts)
        build, arguments, state, items, pairs = (*parts, None, None, None)[:5]
        return self._all(build, arguments, state, list(items or ()), list(pairs or ()))

    def _function(self, function: types.FunctionType) -> Iterable[object]:
        # A decorator may copy the `__module__` of what it wraps, but can't copy its globals.
        module, code = function.__globals__.get("__name__"), function.__code__
        defaults = function.__defaults__, function.__kwdefaults__
        own = *defaults, vars(function), overloads(function)
        if not self._follows(module):
            if _is_importable(function) and not self._follows(function.__module__):
                return self._library(function.__module__, function.__qualname__)
            cells = {k: v for k, v in syntax.outside(function).items() if k in code.co_freevars}
            return *self._library(module, code.co_qualname), self._named(cells), self._all(*own)
        tree = syntax.tree(function) if self._purpose is Purpose.RESULTS else None
        self.used_bytecode |= tree is None
        read = self.reads[function] = self._read_by(function)
        return tree or syntax.bytecode(code), self._named(read), self._all(*own)

    def _read_by(self, function: types.FunctionType) -> dict[str, Any]:
        """The globals, closed-over variables and imports that a function uses, by name."""
        code = function.__code__
        outside, found = syntax.outside(function), {}
        for first, *attributes in syntax.paths(code):
            if first in outside and first != "__name__":
                name, thing = first, outside[first]
                while attributes and self._looks_inside(thing) and hasattr(thing, attributes[0]):
                    name, thing = f"{name}.{attributes[0]}", getattr(thing, attributes.pop(0))
                found[name] = thing
            if (first in _DYNAMIC and first not in outside) or "import_module" in attributes:
                self.uncovered.append(f"`{first}` in {function.__name__}")
        for name, taken, dots in syntax.imports(code):
            if module := self._import(name, taken, dots, function):
                for key in taken:
                    found[f"from {name} import {key}"] = getattr(module, key, None)
                found |= {} if taken else {f"import {name}": module}
        if "__class__" in outside:  # A bare `super()` reads it, in ways that bytecode may hide.
            found["__class__"] = outside["__class__"]
        return found

    def _import(
        self, name: str, taken: tuple[str, ...], dots: int, function: Any
    ) -> types.ModuleType | None:
        """What an import inside a function would give, if that is the user's own module."""
        top = name.partition(".")[0]
        if not dots and top != self._home and is_library(top):
            return None
        try:
            load = function.__builtins__["__import__"]  # A plug-in has its own.
            module: types.ModuleType = load(name, function.__globals__, None, taken, dots)
        except ImportError:
            return None
        return module

    def _class(self, cls: type) -> Iterable[object]:
        if not self._follows(cls.__module__):
            # Our own classes have a name each, and may move from one file to another.
            module = "fastwalk" if package(cls) == "fastwalk" else cls.__module__
            return self._library(module, cls.__qualname__)
        members = {key: value for key, value in vars(cls).items() if is_written(cls, key)}
        if issubclass(cls, enum.Enum):
            members |= {key: member.value for key, member in cls.__members__.items()}
        if "__dataclass_fields__" in vars(cls):
            fields = [f for f in dataclasses.fields(cls) if not f.metadata.get("added")]
            members["dataclass fields"] = [
                (f.name, f.default_factory if callable(f.default_factory) else None) for f in fields
            ]
        bases = self._all(type(cls), *cls.__bases__)
        return cls.__name__, bases, self._named(members)

    def _follows(self, module: str | None) -> bool:
        """Whether to read what a module defines, where a name alone would stand for a library's."""
        top = str(module).partition(".")[0]
        if top in (self._home, "__main__"):
            return True
        if self._purpose is Purpose.KERNELS and top not in KNOWN_TO_NUMBA:
            return True
        loaded = sys.modules.get(str(module)) or sys.modules.get(top)
        file = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), "")
        return is_users(file) if file else top not in sys.stdlib_module_names

    def _looks_inside(self, thing: Any) -> bool:
        """Whether `thing.name` counts by that attribute alone, and not by the whole of `thing`."""
        if isinstance(thing, types.ModuleType):  # Numba compiles in even a library's constants.
            return self._purpose is Purpose.KERNELS or self._follows(thing.__name__)
        return type(thing) in _NAMESPACES

    def _library(self, module: str | None, name: str) -> Iterable[object]:
        """Libraries move things among their private modules, so only the public path counts."""
        top, *inner = str(module).lstrip("_").split(".")
        self.libraries.add(top)
        public = itertools.takewhile(lambda part: part[0] != "_" and part != "core", inner)
        return top, *public, name

    def _name_in_library(self, thing: Any) -> str | None:
        """Of an object that a library made once, such as `scipy.stats.norm` or `os.environ`."""
        module = sys.modules.get(type(thing).__module__)
        if module is None or self._follows(module.__name__):
            return None
        members = list(vars(module).items())
        return next((name for name, value in members if value is thing and name != "_"), None)

    def _all(self, *things: Any) -> list[str]:
        return [self._digest(thing) for thing in things]

    def _named(self, things: dict[str, Any]) -> list[tuple[str, str]]:
        found, before = [], self._reading
        for name in sorted(things):
            self._reading = f"`{name}`"
            found.append((name, self._digest(things[name])))
        self._reading = before
        return found


def _is_importable(function: types.FunctionType) -> bool:
    place: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        place = getattr(place, name, None)
    return getattr(place, "__func__", place) is function


def is_written(cls: type, name: str) -> bool:
    """Whether a member was written by hand. What Python adds differs among its versions."""
    member: Any = vars(cls).get(name)
    if issubclass(cls, tuple) and "_fields" in vars(cls):
        if name in _MADE_FOR_TUPLES or name in vars(cls)["_fields"]:
            return False
    elif issubclass(cls, enum.Enum) and name[0] == name[-1] == "_" and name[1] != "_":
        return False
    if not (name.startswith("__") and name.endswith("__")):
        return name not in ("_abc_impl", "_is_protocol")
    if not callable(member := getattr(member, "__func__", member)):
        return False
    function = inspect.unwrap(member)
    if not isinstance(function, types.FunctionType) or name.startswith("__annotate"):
        return False
    by_dataclass = function.__code__.co_qualname.startswith("__create_fn__")
    return not by_dataclass and package(function) not in sys.stdlib_module_names
