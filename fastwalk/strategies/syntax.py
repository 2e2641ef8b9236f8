"""What a function says, and which names from outside it reads.

Its syntax tree is blind to comments and layout, and is the same in every version of Python, where
bytecode is not. A tree is trusted only if its text compiles to the very code that is running,
since a file may have been edited after it was imported.
"""

import __future__

import ast
import contextlib
import dis
import functools
import linecache
import tokenize
import types
import warnings
from collections.abc import Iterator
from typing import Any

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_UNSAID = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}

_trees: dict[tuple[str, types.CodeType], str | None] = {}


def tree(function: types.FunctionType) -> str | None:
    """The function's syntax tree as text, or None if its source can't be found."""
    code = function.__code__
    if (code.co_filename, code) not in _trees:
        found = (_tree_in(text, code) for text in _texts(function))
        _trees[code.co_filename, code] = next(filter(None, found), None)
    return _trees[code.co_filename, code]


def bytecode(code: types.CodeType) -> str:
    """Stands in for a syntax tree, within one version of Python."""

    def constant(value: object) -> object:
        if isinstance(value, frozenset):  # Its order differs from one process to the next.
            return sorted(map(repr, value))
        return bytecode(value) if isinstance(value, types.CodeType) else value

    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars
    body = code.co_code, code.co_exceptiontable, code.co_names, *map(constant, code.co_consts)
    return repr((arguments, body))


def names(code: types.CodeType) -> list[str]:
    """The globals and attributes that code names, in its inner functions too."""
    return [name for part in _nested(code) for name in part.co_names]


def outside(function: types.FunctionType) -> dict[str, Any]:
    """The globals that a function reads, and the variables that it closes over."""
    code, scope = function.__code__, function.__globals__
    found = {path[0]: scope[path[0]] for path in paths(code) if path[0] in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    return found


@functools.cache
def paths(code: types.CodeType) -> list[tuple[str, ...]]:
    """The dotted names, such as ("np", "random", "rand"), that code reads from outside itself."""
    found: list[list[str]] = []
    for part in _nested(code):
        path: list[str] = []
        for step in dis.get_instructions(part):
            closed_over = "DEREF" in step.opname and step.argval in code.co_freevars
            if closed_over or step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                found.append(path := [step.argval])
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                path.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                path = []
    return sorted(set(map(tuple, found)))


@functools.cache
def imports(code: types.CodeType) -> list[tuple[str, tuple[str, ...], int]]:
    """The module, the names taken from it and the number of leading dots, of each import."""
    found = []
    for part in _nested(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for dots, taken, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                found.append((step.argval, taken.argval or (), dots.argval))
    return sorted(set(found))


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _texts(function: types.FunctionType) -> Iterator[str]:
    """What may be the source of a function's module. Notebooks put their cells in `linecache`."""
    file, scope = function.__code__.co_filename, function.__globals__
    if "__source__" in scope:
        yield scope["__source__"]
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as opened:
        yield opened.read()
    yield "".join(linecache.getlines(file, scope))


def _tree_in(text: str, code: types.CodeType) -> str | None:
    line = code.co_firstlineno
    flags = code.co_flags & __future__.annotations.compiler_flag
    for unit, compiled in _units(text, flags):
        here = [part for part in _nested(compiled) if part.co_firstlineno == line]
        here = [part for part in here if part.co_name == code.co_name]
        if code in here:
            # Only lambdas can share a line. All of them count then, with the place of this one.
            nodes = [node for node in ast.walk(unit) if _first_line(node) == line]
            return repr((here.index(code), _plain(nodes))) if nodes else None
    return None


@functools.lru_cache(maxsize=32)
def _units(text: str, flags: int) -> list[tuple[ast.Module, types.CodeType]]:
    """The text compiled whole, as a file is, and then a statement at a time, as a cell is."""
    units = []
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        whole = ast.parse(text)
        for unit in whole, *(ast.Module([statement], []) for statement in whole.body):
            with contextlib.suppress(SyntaxError):
                units.append((unit, compile(unit, "", "exec", flags, dont_inherit=True)))
    return units


def _first_line(node: ast.AST) -> int | None:
    if not isinstance(node, _Definition):
        return None
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _plain(node: Any) -> object:
    """A tree without docstrings, annotations, and the empty fields that newer Pythons add."""
    if isinstance(node, list):
        return [_plain(part) for part in node if not _is_docstring(part)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Some versions pad an f-string with empty constants.
        return "f", _plain([part for part in node.values if getattr(part, "value", None) != ""])
    if not isinstance(node, ast.AST):
        return node
    fields = sorted((key, value) for key, value in ast.iter_fields(node) if key not in _UNSAID)
    return type(node).__name__, [(key, _plain(value)) for key, value in fields if value]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
