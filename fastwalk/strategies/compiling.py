"""Making hooks ready for a kernel, and saying in a line why Numba won't take one."""

import re
import sys
import types
from collections.abc import Callable
from typing import Any

import numba

from fastwalk.errors import FastwalkError
from fastwalk.jit import jitable, kernel
from fastwalk.strategies.blame import place, place_of
from fastwalk.strategies.meaning import names, package

Hook = Callable[..., Any]

_KNOWN_TO_NUMBA = {"fastwalk", "numba", "numpy", "scipy", *sys.stdlib_module_names}

# What to say, by a pattern in Numba's message.
_REASONS = {
    r"opcode \(IMPORT_NAME\)": "hooks can't import. Move that to the top of the file.",
    r"Untyped global name '(\w+)'|variable '(\w+)' in globals": "hooks can't use {}. From outside "
    "they can use numbers, tuples, arrays, `math`, and plain functions called by a bare name.",
    r"setitem\(readonly": "hooks can change only the arrays in the state.",
    r"\A(?:Failed in.*\n)*Only accept returning": "it must return a number, and not an array.",
    r"NRT|Only accept returning": "hooks can't create arrays or lists, as whole-array expressions "
    "and methods do. Loop over the elements, and make any room that you need in start().",
}


def for_kernels(function: Hook, bounds: bool, copies: dict[Hook, Hook]) -> Hook:
    """A jitable copy of `function`, that calls such copies of the user's own helpers."""

    def ready(thing: Any) -> Any:
        helper = isinstance(thing, types.FunctionType) and package(thing) not in _KNOWN_TO_NUMBA
        return for_kernels(thing, bounds, copies) if helper else thing

    if function not in copies:
        code, scope = function.__code__, dict(function.__globals__)
        cells = tuple(types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
        copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        copies[function] = jitable(copy, bounds=bounds)
        scope.update({name: ready(scope[name]) for name in names(code) if name in scope})
        for cell in cells:
            cell.cell_contents = ready(cell.cell_contents)
    return copies[function]


def compile_alone(who: str, hook: Hook, arguments: list[Any], returns: bool) -> None:
    """Raise a short error unless `hook` compiles, and gives a number if it `returns`."""
    alone: Any = kernel(hook, variant=None)
    try:
        alone.compile(tuple(map(numba.typeof, arguments)))
    except Exception as error:
        text, file = str(error), hook.__code__.co_filename
        line = re.search(rf"{re.escape(file)} \((\d+)\)", text)
        where = place(file, int(line[1])) if line else place_of(hook)
        raise FastwalkError(f"{who} won't compile, at {where}: {reason(error)}") from None
    result = alone.nopython_signatures[0].return_type
    if returns and not isinstance(result, numba.types.Number | numba.types.Boolean):
        raise FastwalkError(f"{who} must always return a number, at {place_of(hook)}.")


def reason(error: Exception) -> str:
    """Numba's long message, in a line."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    for pattern, plain in _REASONS.items():
        if match := re.search(pattern, text):
            return plain.format(*filter(None, match.groups()))
    if match := re.search(r">>> (.*)", text):
        return f"Numba has no {match[1][:160]}."
    rows = (row.strip() for row in text.splitlines() if not row.startswith("Failed in"))
    return re.sub(r"(\w+)\(array\(.*", r"\1", next(filter(None, rows), repr(error)))[:200]
