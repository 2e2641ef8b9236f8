"""A strategy is parameters, a NamedTuple of arrays, and hooks: small functions of one lane.

`Strategy` loads one from what a user typed, refuses the mistakes that show in a plug-in's class,
and gives the fingerprint by which its results are known.
"""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, SupportsIndex, TypeVar

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.files import as_path
from fastwalk.strategies import identity, source
from fastwalk.strategies.blame import blaming, is_users, place_of
from fastwalk.strategies.reach import Purpose, Reach, is_written, package

Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True)
class Strategy(specs.Spec):
    """The base of `Policy` and `Adversary`, which declare the hooks."""

    HOOKS: ClassVar[tuple[str, ...]]
    REQUIRED: ClassVar[tuple[str, ...]]
    """The methods and hooks that a plug-in must define."""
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
    def hooks(cls) -> dict[str, Callable[..., Any]]:
        return {name: getattr(cls, name) for name in cls.HOOKS if cls.defines(name)}

    @classmethod
    def arguments(cls, hook: str) -> list[str]:
        """The names that the contract gives to a hook's arguments."""
        contract = next(base for base in reversed(cls.__mro__) if hook in vars(base))
        return list(inspect.signature(getattr(contract, hook)).parameters)

    @classmethod
    def check_hooks(cls) -> None:
        """Refuse the mistakes that show in a plug-in's class. Most would pass in silence."""
        if not cls.is_plugin():
            return
        _check_names(cls)
        _check_signatures(cls)
        _check_parameters(cls)
        _check_randomness(cls)
        if uncovered := Reach(cls, package(cls)).uncovered:
            warn(
                f"{cls.name} uses {uncovered[0]}, whose value can't be recorded. It runs, but a "
                "results file of it can't be resumed or extended."
            )

    @classmethod
    def _load(
        cls,
        spec: Any,
        built_in: Mapping[str, type[Self]],
        parameters: Mapping[str, Any] | None,
        base: Path | None,
        adopt: Callable[[Any], Any] = lambda thing: thing,
    ) -> Self:
        """Return what a `NAME`, a `file.py:Class`, a class or an instance stands for.

        `parameters` add to those in `spec`, and files lie under `base`. `adopt` turns what can
        stand for this contract into what follows it.
        """
        given = dict(parameters or {})
        if isinstance(spec, str):
            name, typed = specs.parse(spec)
            given = typed | given
            if name.endswith(".py") or ".py:" in name:
                spec = _from_file(cls, name, base or Path())
            else:
                spec = specs.look_up(cls.__name__.lower(), name, built_in)
        spec = adopt(spec)
        if isinstance(spec, cls):
            if not given:
                return spec
            own = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
            spec, given = type(spec), own | given
        if not (isinstance(spec, type) and issubclass(spec, cls)):
            what = spec.__name__ if isinstance(spec, type) else repr(spec)
            raise FastwalkError(f"{what} must be a name, or derive from fastwalk.{cls.__name__}.")
        spec.check_hooks()
        with blaming(spec.name):
            return spec._build(given, base)

    @classmethod
    def _build(cls, parameters: Mapping[str, Any], base: Path | None) -> Self:
        """Make one from parameters as a user wrote them, in which a `file` lies under `base`."""
        if base and isinstance(parameters.get("file"), str):
            parameters = {**parameters, "file": str(base / parameters["file"])}
        return specs.build(cls, parameters)

    @classmethod
    def _code_digest(cls) -> str:
        """Changes with a plug-in's code, and with the constants and helpers that it uses."""
        return identity.of_plugin(cls)

    @property
    def fingerprint(self) -> str:
        """A digest of all that decides how this strategy plays."""
        if not self.is_plugin():
            return identity.of_built_in(self.name, self._settings(), version=self._version())
        # A worker may lack the source, so it takes the sender's word for what looks the same.
        sender, outline, sent = vars(self).get("_sent", (identity.PROCESS, "", ""))
        if sender != identity.PROCESS and outline == self._outline():
            return str(sent)
        return identity.of_plugin(type(self), self._settings(), self._version())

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

    def _version(self) -> str:
        """The tag for a built-in's own `_numerics`, or for those that a plug-in derives from."""
        built_in = next(base for base in type(self).__mro__ if package(base) == "fastwalk")
        numerics = vars(built_in).get("_numerics", 1)
        return f"v{numerics}" if numerics != 1 else ""

    def _outline(self) -> str:
        """A coarser digest, which changes on a worker only if a module of the user's differs."""
        whole = type(self), self._settings(), self._version()
        return Reach(whole, package(type(self)), Purpose.WORKERS).digest

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A plug-in travels with its fingerprint, and with the text of any file that it is from."""
        reduced: Any = super().__reduce_ex__(protocol)
        if not self.is_plugin():
            return reduced
        build, arguments, state, *rest = reduced
        if place := source.locate(type(self)):
            build, arguments = source.revive, place
        if state is None or isinstance(state, dict):
            state = (state or {}) | {"_sent": (identity.PROCESS, self._outline(), self.fingerprint)}
        return build, arguments, state, *rest


def added(default: Value) -> Value:
    """Declare a parameter that a built-in has gained, as in `scale: float = added(1.0)`.

    At its default it must change no number. It then stays out of the fingerprint, so that older
    results can still be extended. It is given by keyword, so that no older argument moves.
    """
    return dataclasses.field(default=default, kw_only=True, metadata={"added": True})


def _from_file(contract: type[Strategy], name: str, base: Path) -> Any:
    """Return what `file.py:Class` names."""
    file, _, wanted = name.rpartition(":") if ".py:" in name else (name, "", "")
    members = vars(source.module(source.read(base / as_path(file, "a plug-in"))))
    if wanted in members:
        return members[wanted]
    classes = [
        key
        for key, member in members.items()
        if isinstance(member, type) and issubclass(member, contract) and member.is_plugin()
    ]
    if wanted:
        raise FastwalkError(f"in {file}: {unknown(contract.__name__.lower(), wanted, classes)}")
    raise FastwalkError(f"name the class in {file}, as in {file}:{[*classes, 'ClassName'][0]}.")


def _check_signatures(cls: type[Strategy]) -> None:
    """Refuse a method or a hook that is missing, or that the engine couldn't call."""
    for name in (*cls.REQUIRED, *filter(cls.defines, ("resolve", *cls.HOOKS))):
        wanted, function, is_hook = cls.arguments(name), getattr(cls, name), name in cls.HOOKS
        is_static = isinstance(inspect.getattr_static(cls, name), staticmethod)
        is_plain = cls.defines(name) and inspect.isfunction(function) and is_static == is_hook
        if not is_plain or len(inspect.signature(function).parameters) != len(wanted):
            what = "@staticmethod, with no other decorator" if is_hook else "method"
            raise FastwalkError(f"{cls.name} needs {name}({', '.join(wanted)}) as a {what}.")


def _check_names(cls: type[Strategy]) -> None:
    """Refuse what looks like a hook, but would never be called."""
    for name, member in vars(cls).items():
        if name in cls.HOOKS or name.startswith("_"):
            continue
        takes_lane = inspect.isfunction(member) and "lane" in inspect.signature(member).parameters
        if takes_lane or isinstance(member, staticmethod):
            if name in ("stop", "recommend") and "choose" in cls.HOOKS:
                raise FastwalkError(f"{cls.name} has a hook {name}: derive it from fastwalk.Rule.")
            raise unknown(f"{cls.name} hook", name, cls.HOOKS)


def _check_parameters(cls: type[Strategy]) -> None:
    """Refuse parameters that aren't fields of a dataclass, or whose types don't exist."""
    declares = any("ClassVar" not in str(kind) for kind in inspect.get_annotations(cls).values())
    if declares and "__dataclass_fields__" not in vars(cls):
        raise FastwalkError(f"{cls.name} has parameters, so it needs @dataclass(frozen=True).")
    try:
        typing.get_type_hints(cls)
    except NameError as error:
        raise FastwalkError(f"in the type of a parameter of {cls.name}, {error}.") from None


def _check_randomness(cls: type[Strategy]) -> None:
    """Refuse `np.random` and `random`, which Numba would compile on a generator of its own."""
    for name, hook in cls.hooks().items():
        for function, read in Reach(hook, package(cls), Purpose.KERNELS).reads.items():
            if is_users(function.__code__.co_filename) and any(map(_is_random, read.values())):
                raise FastwalkError(
                    f"{cls.name}.{name} draws from a generator that no seed controls, in the "
                    f"function at {place_of(function)}. Use fastwalk.rng, in a hook that is given "
                    "`rng`."
                )


def _is_random(thing: Any) -> bool:
    """Whether this is from `random` or `np.random`, or is a method of one of their generators."""
    owner = getattr(thing, "__self__", thing)
    module = owner.__name__ if inspect.ismodule(owner) else getattr(owner, "__module__", None)
    return f"{module or type(owner).__module__}.".startswith(("random.", "numpy.random."))
