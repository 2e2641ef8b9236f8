"""A strategy is parameters, a NamedTuple of arrays, and hooks: small functions of one lane."""

import dataclasses
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, SupportsIndex, TypeVar

from fastwalk import specs
from fastwalk.specs import Spec
from fastwalk.strategies import identity, mistakes, source
from fastwalk.strategies.compiling import Hook
from fastwalk.strategies.reach import Purpose, Reach, is_written, package

Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True)
class Strategy(Spec):
    """The base of `Policy` and `Adversary`, which declare the hooks."""

    HOOKS: ClassVar[tuple[str, ...]]
    _numerics: ClassVar[int] = 1
    """A built-in raises this with any change to its own numbers, which stops only its old results
    from being extended. It isn't inherited: each rule that changes must state it."""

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
    def _code_digest(cls) -> str:
        return identity.of_plugin(cls)

    @classmethod
    def _cache_key(cls) -> str | None:
        """Names the compiled hooks on disk. None if they must be compiled afresh."""
        if not cls.is_plugin():
            return f"{cls.__module__}.{cls.__qualname__}"
        return identity.cache_key(cls, (getattr(cls, hook) for hook in cls.HOOKS))

    @property
    def fingerprint(self) -> str:
        """Of all that decides how this strategy plays."""
        if not self.is_plugin():
            return identity.of_built_in(self.name, self._settings(), self._rule_numerics())
        # A worker may lack the source, so it takes the sender's word for what looks the same.
        sender, outline, sent = vars(self).get("_sent", (identity.PROCESS, "", ""))
        if sender != identity.PROCESS and outline == self._outline():
            return str(sent)
        return identity.of_plugin(type(self), self._settings(), self._rule_numerics())

    def _settings(self) -> dict[str, Any]:
        """The parameters, less added ones at their defaults, and what a user's `__init__` set."""
        settings = self.parameters
        for field in dataclasses.fields(self):
            if field.metadata.get("added") and settings[field.name] == field.default:
                del settings[field.name]
        if self.is_plugin() and any(is_written(base, "__init__") for base in type(self).__mro__):
            own = vars(self).items()
            settings |= {k: v for k, v in own if k != "_sent" and not hasattr(type(self), k)}
        return settings

    @classmethod
    def _rule_numerics(cls) -> int:
        """A built-in's own `_numerics`, or for a plug-in that of the built-in it derives from."""
        built_in = next(base for base in cls.__mro__ if package(base) == "fastwalk")
        return int(vars(built_in).get("_numerics", 1))

    def _outline(self) -> str:
        """A coarser digest, which stays the same when a plug-in is sent to a worker.

        It still sees a module of the user's that differs there.
        """
        whole = type(self), self._settings(), self._rule_numerics()
        return Reach(whole, package(type(self)), Purpose.WORKERS).digest

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A plug-in travels with its fingerprint, and with the text of any file that it is from."""
        if not self.is_plugin():
            return super().__reduce_ex__(protocol)
        cls, sent = type(self), {"_sent": (identity.PROCESS, self._outline(), self.fingerprint)}
        reduced: Any = super().__reduce_ex__(protocol)
        build, arguments, state, *rest = reduced
        if place := source.locate(cls):
            build, arguments = source.revive, place
        plain = state is None or isinstance(state, dict)
        return build, arguments, (state or {}) | sent if plain else state, *rest


def added(default: Value) -> Value:
    """Declares a parameter that a built-in has gained, as in `scale: float = added(1.0)`.

    At its default it must change no number. It then stays out of the fingerprint, so that older
    results can still be extended. It is given by keyword, so that no older argument moves.
    """
    return dataclasses.field(default=default, kw_only=True, metadata={"added": True})
