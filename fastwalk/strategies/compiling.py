"""Making hooks ready for a kernel, and saying in a line why Numba won't take one."""

import dataclasses
import types
from collections.abc import Callable
from typing import Any

import numba

from fastwalk.errors import FastwalkError
from fastwalk.jit import cache, jitable, kernel
from fastwalk.jit.internals import failing_line, reason
from fastwalk.jit.parts import Code
from fastwalk.strategies import identity
from fastwalk.strategies.blame import is_library, place, place_of
from fastwalk.strategies.reach import KNOWN_TO_NUMBA, package
from fastwalk.strategies.syntax import names

Hook = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Hooks:
    """A strategy's hooks as they stand now, ready for kernels. Equal ones compile alike."""

    owner: Any  # the class
    key: object  # text if its code can be kept on disk under it
    _copies: dict[Hook, Hook] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, owner: Any) -> "Hooks":
        if key := owner._cache_key():
            return cls(owner, key)
        # They can't be kept on disk, but this process needn't compile the same code twice.
        code = identity.code_digest(owner)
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
        return {name: ready(scope[name]) for name in names(function.__code__) if name in scope}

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
