"""Named things with parameters, written `NAME` or `NAME:key=value,key=value`.

Graph families, policies and adversaries are all frozen dataclasses that derive from `Spec`.
Their fields are their parameters, converted and checked by annotation.
"""

import dataclasses
import functools
import math
import numbers
import os
import re
import types
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from fastwalk.errors import FastwalkError, unknown


@dataclasses.dataclass(frozen=True)
class Spec:
    """Parameters under a name. Subclasses state their valid ranges in `check`."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __post_init__(self) -> None:
        annotations = _annotations(type(self))  # type: ignore[arg-type]
        for key, value in self.parameters.items():
            converted = _convert(value, annotations[key], f"{self.name}: {key}")
            object.__setattr__(self, key, converted)
        self.check()

    def check(self) -> None:
        """Refuse parameters that are out of range."""

    def require(self, key: str, holds: bool, rule: str) -> None:
        if not holds:
            raise FastwalkError(f"{self.name}: {key} must be {rule}, not {getattr(self, key)!r}.")

    @property
    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def describe(self) -> str:
        """The text that builds this again: the name, and each parameter not at its default."""
        changed = [f"{key}={value}" for key, value in given(self).items()]
        return f"{self.name}:{','.join(changed)}" if changed else self.name


AnySpec = TypeVar("AnySpec", bound=Spec)


def given(spec: Spec) -> dict[str, str]:
    """Each parameter that isn't at its default, as it would be typed."""
    defaults = {field.name: spell(field.default) for field in dataclasses.fields(spec)}
    spelt = {key: spell(value) for key, value in spec.parameters.items()}
    return {key: value for key, value in spelt.items() if value != defaults[key]}


def parse(text: str) -> tuple[str, dict[str, str]]:
    """Split `NAME:key=value,key=value`. The name may hold colons, as `file.py:Class` does."""
    match = re.fullmatch(r"(.*?):\s*([\w-]+\s*=.*)", text.strip())
    if not match:
        return text.strip(), {}
    parameters: dict[str, str] = {}
    for pair in match[2].split(","):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals and value):
            raise FastwalkError(
                f"{text!r}: {pair!r} isn't key=value. Write NAME:key=value,key=value, "
                "with a point in decimals."
            )
        if key in parameters:
            raise FastwalkError(f"{text!r} gives {key} twice.")
        parameters[key] = value
    return match[1].strip(), parameters


def look_up(kind: str, name: str, registry: Mapping[str, type[AnySpec]]) -> type[AnySpec]:
    if name not in registry:
        raise unknown(kind, name, registry)
    return registry[name]


def build(spec: type[AnySpec], parameters: Mapping[str, Any]) -> AnySpec:
    """An instance of `spec` from parameters that a user typed."""
    fields = dataclasses.fields(spec)
    typed = {key.replace("-", "_"): value for key, value in parameters.items()}
    for key in typed.keys() - {field.name for field in fields}:
        raise unknown(f"{spec.name} parameter", key, (field.name for field in fields))
    for field in fields:
        if field.default is field.default_factory and field.name not in typed:  # both MISSING
            raise FastwalkError(f"{spec.name} needs a parameter: {spec.name}:{field.name}=...")
    return spec(**typed)


def count(value: object, what: str, least: int = 1, most: int = 2**63 - 1) -> int:
    """A whole number in a range, which may be typed `100000`, `100_000` or `1e5`."""
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d{0,2}\.000\s*", value):
        whole = value.strip()[:-4]
        raise FastwalkError(f"{what} could be read two ways. Write {whole}_000 or {whole}.")
    try:
        exact = Decimal(str(value))
    except InvalidOperation:
        exact = Decimal("nan")
    if not exact.is_finite() or exact != exact.to_integral_value():
        raise FastwalkError(f"{what} must be a whole number, such as 1000 or 1e3, not {value!r}.")
    if exact < least:
        raise FastwalkError(f"{what} must be at least {least:,}, not {value}.")
    if exact > most:
        raise FastwalkError(f"{what} must be at most {most:,}, not {value}.")
    return int(exact)


def number(value: Any, what: str) -> float:
    """A finite number, which may be typed as text."""
    try:
        real = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        real = math.nan
    if not math.isfinite(real):
        raise FastwalkError(f"{what} must be a finite number, not {value!r}.")
    return real


@functools.cache
def _annotations(spec: type) -> dict[str, Any]:
    return get_type_hints(spec)


def _convert(value: Any, annotation: Any, what: str) -> Any:
    """`value` as the annotated type. Where there is a choice, the first type that fits."""
    options = get_args(annotation)
    if get_origin(annotation) in (Union, types.UnionType):
        if value is None and type(None) in options:
            return None
        for option in options:
            try:
                if option is not type(None):
                    return _convert(value, option, what)
            except FastwalkError:
                continue
        return _convert(value, options[0], what)
    if get_origin(annotation) is Literal:
        if value not in options:
            raise unknown(what, str(value), map(str, options))
        return value
    if annotation is int:
        return count(value, what, least=-(2**63))
    if annotation is float:
        return number(value, what)
    if annotation is bool:
        return _convert(str(value).lower(), Literal["true", "false"], what) == "true"
    if annotation is str:
        if not isinstance(value, str | os.PathLike | numbers.Integral):
            raise FastwalkError(f"{what} must be text, not {value!r}.")
        return str(value)
    return value


def spell(value: object) -> str:
    """A parameter's value as a user would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if shape := getattr(value, "shape", None):
        return f"array({'x'.join(map(str, shape))})"
    return str(value)
