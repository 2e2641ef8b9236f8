"""From what a user typed, `NAME` or `file.py:Class` with parameters, to a strategy."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.files import as_path
from fastwalk.strategies import source
from fastwalk.strategies.base import Strategy
from fastwalk.strategies.blame import blaming

AnyStrategy = TypeVar("AnyStrategy", bound=Strategy)


def load(
    contract: type[AnyStrategy],
    registry: Mapping[str, type[AnyStrategy]],
    spec: object,
    parameters: Mapping[str, Any] | None,
    base: Path | None,
    adopt: Callable[[Any], Any] = lambda thing: thing,
) -> AnyStrategy:
    """`parameters` add to those in `spec`. Files, a `file` parameter's too, are under `base`.

    `adopt` turns what doesn't follow the contract, but can stand for it, into what does.
    """
    kind, given = contract.__name__.lower(), dict(parameters or {})
    if isinstance(spec, str):
        name, typed = specs.parse(spec)
        given = typed | given
        if name.endswith(".py") or ".py:" in name:
            spec = _from_file(contract, name, base or Path(), adopt)
        else:
            spec = specs.look_up(kind, name, registry)
    spec = adopt(spec)
    if isinstance(spec, contract):
        if not given:
            return spec
        own = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
        spec, given = type(spec), own | given
    if not (isinstance(spec, type) and issubclass(spec, contract)):
        raise FastwalkError(f"{spec!r} is neither a name nor a fastwalk.{contract.__name__}.")
    spec.check_hooks()
    with blaming(spec.name):
        return spec._build(given, base)


def _from_file(
    contract: type[AnyStrategy], name: str, base: Path, adopt: Callable[[Any], Any]
) -> Any:
    file, _, wanted = name.rpartition(":") if ".py:" in name else (name, "", "")
    module = source.module(source.read(base / as_path(file, "a plug-in")))
    classes = {
        key: member
        for key, member in vars(module).items()
        if isinstance(member, type) and issubclass(member, contract) and member.is_plugin()
    }
    if not wanted:
        example = next(iter(classes), "ClassName")
        raise FastwalkError(f"name the class in {file}, as in {file}:{example}.")
    if wanted in classes:
        return classes[wanted]
    if hasattr(module, wanted):
        if (adopted := adopt(member := getattr(module, wanted))) is not member:
            return adopted
        raise FastwalkError(f"{wanted} in {file} must derive from fastwalk.{contract.__name__}.")
    raise FastwalkError(f"in {file}: {unknown(contract.__name__.lower(), wanted, classes)}")
