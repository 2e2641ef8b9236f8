"""Making hooks ready for a kernel, and saying in a line why Numba won't take one."""

import dataclasses
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.jit import cache, jitable, kernel
from fastwalk.jit.internals import failing_line, reason
from fastwalk.jit.parts import Code
from fastwalk.strategies import syntax
from fastwalk.strategies.blame import is_library, place, place_of
from fastwalk.strategies.reach import (
    KNOWN_TO_NUMBA,
    Purpose,
    Reach,
    digest,
    is_jitted,
    overloads,
    package,
)

Hook = Callable[..., Any]

# The key that each `numba.njit` helper was last part of while it had not yet been compiled.
_before_compiling: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Hooks:
    """A strategy's hooks as they stand now, ready for kernels. Equal ones compile alike."""

    owner: Any  # the class
    key: object  # text if its code can be kept on disk under it
    _copies: dict[Hook, Hook] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, owner: Any) -> "Hooks":
        if not owner.is_plugin():
            return cls(owner, f"{owner.__module__}.{owner.__qualname__}")
        if key := disk_key(owner):
            return cls(owner, key)
        # They can't be kept on disk, but this process needn't compile the same code twice.
        code = owner._code_digest()
        return cls(owner, object() if code.startswith("x") else (code,))

    @property
    def is_plugin(self) -> bool:
        return bool(self.owner.is_plugin())

    def __contains__(self, name: str) -> bool:
        return name in self.owner.HOOKS and self.owner.defines(name)

    def __getitem__(self, name: str) -> Hook:
        """The hook as kernels call it. A plug-in's is guarded: see `jitable`."""
        return for_kernels(getattr(self.owner, name), self.is_plugin, self._copies)

    def code(self, function: Hook, variant: str = "") -> Code:
        """A part that closes over these hooks, and over what `variant` names."""
        rules = cache.sources_digest(cache.RULES)
        key = f"{rules} {self.key} {variant}" if isinstance(self.key, str) else None
        return Code(function, key, self.owner.name)


def disk_key(cls: Any) -> str | None:
    """The key for a plug-in's compiled hooks on disk, or None if no key could cover all they use.

    It differs whenever they could compile differently, so it is stricter than a fingerprint.
    """
    reach = Reach([getattr(cls, hook) for hook in cls.HOOKS], package(cls), Purpose.KERNELS)
    met, codes = reach.met, [function.__code__ for function in reach.reads]
    helpers = list(filter(is_jitted, met))
    # What Numba compiles once in a process, or compiled earlier, may hold older code.
    overloaded = any(map(overloads, met))
    precompiled = any(not hasattr(x, "py_func") or x.stats.cache_path for x in helpers)
    if reach.uncovered or overloaded or precompiled or any(map(syntax.imports, codes)):
        return None
    key = digest(
        reach.digest,
        Reach(cls, package(cls)).digest,  # It decides which hooks are called, and on what.
        cls.__module__,
        [str(getattr(sys.modules.get(top), "__version__", "")) for top in sorted(reach.libraries)],
        # Compiled code quotes its place when it raises, and an array's layout is part of its type.
        [(code.co_filename, code.co_firstlineno, code.co_linetable) for code in codes],
        [array.strides for array in met if isinstance(array, np.ndarray)],
    )
    # A helper that Numba has already compiled holds the globals as they stood at that time.
    _before_compiling.update({helper: key for helper in helpers if not helper.signatures})
    return key if all(_before_compiling.get(helper) == key for helper in helpers) else None


def for_kernels(function: Hook, guarded: bool, copies: dict[Hook, Hook]) -> Hook:
    """A jitable copy of `function`, that calls such copies of the user's own helpers."""
    modules: dict[types.ModuleType, types.ModuleType] = {}

    def ready(thing: Any) -> Any:
        if isinstance(thing, types.FunctionType) and package(thing) not in KNOWN_TO_NUMBA:
            return for_kernels(thing, guarded, copies)
        if not isinstance(thing, types.ModuleType) or is_library(thing.__name__.partition(".")[0]):
            return thing
        if thing not in modules:  # A stand-in for the module, in which `helpers.bonus` is a copy.
            modules[thing] = types.ModuleType(thing.__name__)
            vars(modules[thing]).update(named(vars(thing)))
        return modules[thing]

    def named(scope: dict[str, Any]) -> dict[str, Any]:
        return {key: ready(scope[key]) for key in syntax.names(function.__code__) if key in scope}

    if function not in copies:
        code, scope = function.__code__, dict(function.__globals__)
        cells = tuple(types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
        copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        copies[function] = jitable(copy, guarded=guarded)
        scope.update(named(scope))
        for cell in cells:
            cell.cell_contents = ready(cell.cell_contents)
    return copies[function]


def compile_alone(who: str, hook: Hook, arguments: list[Any], returns: bool) -> None:
    """Raise a short error unless `hook` compiles, and gives a number if it `returns`."""
    alone: Any = kernel(hook, variant=None, title=who)
    try:
        alone.compile(tuple(map(numba.typeof, arguments)))
    except Exception as error:
        file = hook.__code__.co_filename
        line = failing_line(error, file)
        where = place(file, line) if line else place_of(hook)
        raise FastwalkError(f"{who} won't compile, at {where}: {reason(error)}") from None
    result = alone.nopython_signatures[0].return_type
    if returns and not isinstance(result, numba.types.Number | numba.types.Boolean):
        raise FastwalkError(f"{who} must always return a number, at {place_of(hook)}.")
