"""A strategy is parameters, a NamedTuple of arrays, and hooks: small functions of one lane."""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, SupportsIndex

from fastwalk import specs
from fastwalk.specs import Spec
from fastwalk.strategies import mistakes, source
from fastwalk.strategies.compiling import Hook, for_kernels
from fastwalk.strategies.meaning import digest, meaning, package


@dataclasses.dataclass(frozen=True)
class Strategy(Spec):
    """The base of `Policy` and `Adversary`, which declare the hooks."""

    HOOKS: ClassVar[tuple[str, ...]]

    @classmethod
    def is_plugin(cls) -> bool:
        return package(cls) != "fastwalk"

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
        bounds = cls.is_plugin()
        return {name: for_kernels(getattr(cls, name), bounds, copies) for name in cls.HOOKS}

    @classmethod
    def check_hooks(cls) -> None:
        """Refuse hooks that the engine couldn't call, or would silently never call."""
        if cls.is_plugin():
            mistakes.refuse(cls)

    @classmethod
    def _build(cls, parameters: Mapping[str, Any], base: Path | None) -> Self:
        """From parameters as a user wrote them, in which a `file` lies under `base`."""
        if base and isinstance(parameters.get("file"), str):
            parameters = {**parameters, "file": str(base / parameters["file"])}
        return specs.build(cls, parameters)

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
