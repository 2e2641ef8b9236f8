"""The fingerprint of a policy or an adversary, and why results under another can't be extended.

A built-in's is a bare digest of its name and parameters. Any other opens with a tag that says how
it was taken, so that a refusal can give its true reason:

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
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.strategies.reach import Reach, digest, package

PROCESS = os.urandom(8).hex()


def of_built_in(*parts: Any, version: str = "") -> str:
    """The fingerprint of a name and some parameters, under a `version` of their numerics."""
    whole = digest(*(value for part in parts for value in _flatten(part)))
    return f"{version}-{whole}" if version else whole


def _flatten(thing: Any) -> Iterator[object]:
    """Nested parameters as plain values. Stored fingerprints depend on every detail."""
    if isinstance(thing, np.ndarray):
        yield thing.shape, thing.dtype.str, hashlib.sha256(thing.tobytes()).hexdigest()
    elif isinstance(thing, dict | tuple | list):
        yield len(thing)
        for part in thing.items() if isinstance(thing, dict) else thing:
            yield from _flatten(part)
    else:
        yield thing


def of_plugin(cls: type, values: object = None, version: str = "") -> str:
    """The fingerprint of a class and all that it reaches, with the `values` of its parameters."""
    reach = Reach((cls, values), package(cls))
    if reach.uncovered:  # No other process can know that it has the same thing.
        return f"x{version}-{digest(reach.digest, PROCESS)}"
    tag = "b{}{}".format(*sys.version_info) if reach.used_bytecode else "s"
    return f"{tag}{version}-{reach.digest}"


def refusal(what: str, old: str, new: str) -> str | None:
    """Why results made when `what` had the digest `old` can't go on now that it has `new`."""
    (was, old_version), (now, new_version) = _tags(old), _tags(new)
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
    if old_version != new_version:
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


def _tags(fingerprint: str) -> tuple[str, str]:
    """How a fingerprint was taken, and under which numerics. Either may be empty."""
    match = re.match(r"([sx]|b\d+|)(v\d+|)-", fingerprint)
    return (match[1], match[2]) if match else ("", "")


def _read_from(tag: str) -> str:
    return "its source" if tag == "s" else f"its bytecode in Python {tag[1]}.{tag[2:]}"
