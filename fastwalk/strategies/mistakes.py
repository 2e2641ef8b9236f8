"""Mistakes in a plug-in's class that show before it runs. Most would otherwise pass in silence."""

import inspect
import types
import typing
from typing import Any

from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.strategies.blame import is_users, place_of
from fastwalk.strategies.reach import Purpose, Reach, package

METHODS = ("resolve", "channels", "start")


def refuse(cls: Any) -> None:
    """Raise for the first mistake in a subclass of `Policy` or `Adversary`."""
    _signatures(cls)
    _strays(cls)
    _parameters(cls)
    for name, hook in cls.hooks().items():
        _foreign_randomness(f"{cls.name}.{name}", hook, package(cls))
    for thing in Reach(cls, package(cls)).uncovered[:1]:
        warn(
            f"{cls.name} uses {thing}, whose value can't be recorded. It runs, but a results file "
            "of it can't be resumed or extended."
        )


def _signatures(cls: Any) -> None:
    for name in filter(cls.defines, (*METHODS, *cls.HOOKS)):
        wanted, member = cls.arguments(name), inspect.getattr_static(cls, name)
        kind = staticmethod if name in cls.HOOKS else types.FunctionType
        function = getattr(cls, name)
        taken = inspect.signature(function).parameters if isinstance(member, kind) else ()
        if len(taken) != len(wanted):
            what = "@staticmethod" if name in cls.HOOKS else "method"
            raise FastwalkError(
                f"{cls.name}.{name} must be a {what} that takes ({', '.join(wanted)})."
            )
        if not isinstance(function, types.FunctionType):
            raise FastwalkError(
                f"{cls.name}.{name} must be a plain function: fastwalk compiles it."
            )


def _strays(cls: Any) -> None:
    """What looks like a hook, but would never be called."""
    for name, member in vars(cls).items():
        if name in cls.HOOKS or name.startswith("_"):
            continue
        of_a_lane = inspect.isfunction(member) and "lane" in inspect.signature(member).parameters
        if of_a_lane or isinstance(member, staticmethod):
            if name in ("stop", "recommend") and "choose" in cls.HOOKS:
                raise FastwalkError(f"{cls.name} has a hook {name}: derive it from fastwalk.Rule.")
            raise unknown(f"{cls.name} hook", name, cls.HOOKS)


def _parameters(cls: Any) -> None:
    if "__dataclass_fields__" not in vars(cls) and any(
        "ClassVar" not in str(annotation) for annotation in inspect.get_annotations(cls).values()
    ):
        raise FastwalkError(f"{cls.name} has parameters, so it needs @dataclass(frozen=True).")
    try:
        typing.get_type_hints(cls)
    except NameError as error:
        raise FastwalkError(f"in the type of a parameter of {cls.name}, {error}.") from None


def _foreign_randomness(who: str, hook: Any, home: str) -> None:
    """Numba would compile `np.random` and `random`, on a generator that no seed controls."""
    for function, read in Reach(hook, home, Purpose.KERNELS).reads.items():
        if is_users(function.__code__.co_filename) and any(map(_is_random, read.values())):
            raise FastwalkError(
                f"{who} draws from a generator that no seed controls, in the function at "
                f"{place_of(function)}. Use fastwalk.rng, in a hook that is given `rng`."
            )


def _is_random(thing: Any) -> bool:
    """Whether this is from `random` or `np.random`, or is a method of one of their generators."""
    owner = getattr(thing, "__self__", thing)
    module = owner.__name__ if inspect.ismodule(owner) else getattr(owner, "__module__", None)
    return f"{module or type(owner).__module__}.".startswith(("random.", "numpy.random."))
