"""The digests of a policy or an adversary: for extending its results, and for reusing its kernels.

A built-in's fingerprint is a bare digest of its name and parameters. Any other opens with a tag
that says how it was taken, so that a refusal can give its true reason:

    s-      a plug-in, by the syntax trees of its functions
    b311-   a plug-in with a function whose source is missing, by its bytecode in Python 3.11
    x-      a plug-in that uses something whose value can't be read
    v2-     the second version of a built-in's numerics; `sv2-` for a plug-in derived from it

The fingerprint of an experiment with a plug-in ends in `+` and a digest of its starting state:
see `engine.fingerprints`.
"""

import hashlib
import os
import re
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.strategies import syntax
from fastwalk.strategies.reach import Purpose, Reach, digest, overloads, package

PROCESS = os.urandom(8).hex()

# The key that each `numba.njit` helper was last part of while it had not yet been compiled.
_before_compiling: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def code_digest(cls: Any) -> str:
    """Changes with a plug-in's code, and with the constants and helpers that it uses."""
    return str(cls._code_digest()) if cls.is_plugin() else f"{cls.__module__}.{cls.__qualname__}"


def of_built_in(name: str, parameters: dict[str, Any], numerics: int) -> str:
    return _tagged("", numerics, digest(name, *flatten(parameters)))


def of_plugin(cls: type, values: object = None, numerics: int = 1) -> str:
    """The fingerprint of a class and all that it reaches, with the `values` of its parameters."""
    reach = Reach((cls, values), package(cls))
    if reach.uncovered:  # No other process can know that it has the same thing.
        return _tagged("x", numerics, digest(reach.digest, PROCESS))
    tag = "b{}{}".format(*sys.version_info) if reach.used_bytecode else "s"
    return _tagged(tag, numerics, reach.digest)


def cache_key(cls: type, hooks: list[Any]) -> str | None:
    """The key for a plug-in's compiled hooks on disk, or None if no key could cover all they use.

    It differs whenever they could compile differently, so it is stricter than a fingerprint.
    """
    reach = Reach(hooks, package(cls), Purpose.KERNELS)
    met, codes = reach.met, [function.__code__ for function in reach.reads]
    helpers = [x for x in met if package(type(x)) == "numba" and hasattr(x, "__wrapped__")]
    # What Numba compiles once in a process, or compiled earlier, may hold older code.
    overloaded = any(map(overloads, met))
    precompiled = any(not hasattr(x, "py_func") or x.stats.cache_path for x in helpers)
    if reach.uncovered or overloaded or precompiled or any(map(syntax.imports, codes)):
        return None
    libraries = [sys.modules.get(name) for name in sorted(reach.libraries)]
    key = digest(
        reach.digest,
        Reach(cls, package(cls)).digest,  # It decides which hooks are called, and on what.
        cls.__module__,
        [str(getattr(library, "__version__", "")) for library in libraries],
        # Compiled code quotes its place when it raises, and an array's layout is part of its type.
        [(code.co_filename, code.co_firstlineno, code.co_linetable) for code in codes],
        [array.strides for array in met if isinstance(array, np.ndarray)],
    )
    # A helper that Numba has already compiled holds the globals as they stood at that time.
    _before_compiling.update({helper: key for helper in helpers if not helper.signatures})
    return key if all(_before_compiling.get(helper) == key for helper in helpers) else None


def refusal(what: str, old: str, new: str) -> str | None:
    """Why results made when `what` had the digest `old` can't go on now that it has `new`."""
    (was, old_numerics), (now, new_numerics) = _tags(old), _tags(new)
    if "x" in (was, now):
        return (
            f"{what} {'uses' if now == 'x' else 'used'} something whose value can't be recorded, "
            "so there is no telling whether it has changed."
        )
    if old == new:
        return None
    if now and not was:
        return (
            f"its results come from fastwalk 1.0, whose digest of {what} could miss an edit, so "
            "there is no telling whether it has changed."
        )
    if old_numerics != new_numerics:
        return (
            f"{what} gives other numbers in this version of fastwalk than in the one that ran it."
        )
    if was and now and was != now:
        return (
            f"{what} was recorded from {_read_from(was)}, and can now be read only from "
            f"{_read_from(now)}, so there is no telling whether it has changed."
        )
    return f"{what} has changed since its results were made."


def why_other(old: str, new: str) -> str:
    """Why an experiment's fingerprint differs, though its names and parameters are the same."""
    (was, _, old_start), (now, _, new_start) = old.partition("+"), new.partition("+")
    if new_start and not old_start:
        return (
            "its results come from fastwalk 1.1, which didn't record a plug-in's starting state, "
            "so there is no telling whether that is the same"
        )
    if was == now:
        return "its plug-in now starts from another state, as when a file that it reads is edited"
    return "it would give other numbers"


def flatten(thing: Any) -> Iterator[object]:
    """A built-in's parameters as plain values. Stored fingerprints depend on every detail."""
    if isinstance(thing, np.ndarray):
        yield thing.shape, thing.dtype.str, hashlib.sha256(thing.tobytes()).hexdigest()
    elif isinstance(thing, dict | tuple | list):
        yield len(thing)
        for part in thing.items() if isinstance(thing, dict) else thing:
            yield from flatten(part)
    else:
        yield thing


def _tagged(tag: str, numerics: int, whole: str) -> str:
    tag += f"v{numerics}" if numerics != 1 else ""
    return f"{tag}-{whole}" if tag else whole


def _tags(fingerprint: str) -> tuple[str, str]:
    """How a fingerprint was taken, and under which numerics. Either may be empty."""
    match = re.match(r"([sx]|b\d+|)(v\d+|)-", fingerprint)
    return (match[1], match[2]) if match else ("", "")


def _read_from(tag: str) -> str:
    return "its source" if tag == "s" else f"its bytecode in Python {tag[1]}.{tag[2:]}"
