"""A job's fingerprint: its experiment's, and a digest of the state from which its plug-ins start.

A plug-in's `start` is ordinary Python, and may read a file or the environment. Its code doesn't
show an edit to those, but the state that it returns does.
"""

import contextlib
import functools
import importlib
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.engine.job import Job
from fastwalk.errors import FastwalkError
from fastwalk.policies.ordinary import Ordinary
from fastwalk.rng import Purpose, streams
from fastwalk.strategies import reach, syntax
from fastwalk.strategies.blame import blaming

_first_digests: weakref.WeakKeyDictionary[Job, str] = weakref.WeakKeyDictionary()
_zeroing = threading.RLock()


def fingerprint(job: Job) -> str:
    """Of all that decides a job's numbers but the root seed, as it stood when first asked for."""
    if job not in _first_digests:
        _first_digests[job] = _start_digest(job)
    return job.experiment.fingerprint + _first_digests[job]


def refuse_changed_start(job: Job) -> None:
    """Each block calls `start`, so a file that it reads must stay the same throughout a run."""
    # Python objects often hold globals that they go on to change, such as a log.
    if not job.is_ordinary and not fingerprint(job).endswith(_start_digest(job)):
        raise FastwalkError(
            f"{job.name} now starts from another state than when this run began, as when a file "
            "that it reads is edited. Restore the file, or run again with --replace."
        )


def _start_digest(job: Job) -> str:
    """Nothing for built-ins. A state that is never the same twice says nothing of an edit."""
    strategies = job.policy, job.experiment.adversary
    plugins: list[Any] = [type(each) for each in strategies if each and each.is_plugin()]
    if not plugins:
        return ""
    with _empty_as_zeros() if any(map(_uses_empty, plugins)) else contextlib.nullcontext():
        states = (_rounded(_plugin_states(job)) for _ in range(2))
        first, second = (reach.Reach(state, "", reach.Purpose.STATES).digest for state in states)
    return f"+{first[:16]}" if first == second else "+varies"


def _plugin_states(job: Job) -> tuple[object, object]:
    """The policy's and the adversary's for one seed, or None where a fingerprint says all."""
    policy, adversary = job.policy, job.experiment.adversary
    own, opposing = job.states(1)
    if isinstance(policy, Ordinary) and policy.template is None:
        with blaming(job.name):
            own = policy.make(job.problem, streams(0, Purpose.POLICY, range(1)))
    elif isinstance(policy, Ordinary) or not policy.is_plugin():
        own = None
    return own, (opposing, job.channels) if adversary and adversary.is_plugin() else None


def _rounded(state: Any) -> Any:
    """A state with its floats cut to about seven digits, since machines differ in the last."""
    if isinstance(state, tuple):
        return [_rounded(part) for part in state]
    if isinstance(state, np.ndarray) and state.dtype.names:  # Its padding may hold anything.
        return [_rounded(state[name]) for name in state.dtype.names]
    if isinstance(state, np.ndarray | np.generic | float) and np.asarray(state).dtype.kind == "f":
        fraction, exponent = np.frexp(np.asarray(state, float))
        with np.errstate(over="ignore"):
            return np.ldexp(fraction.astype(np.float32).astype(float), exponent)
    return state


@functools.lru_cache(maxsize=256)
def _uses_empty(cls: type) -> bool:
    functions = reach.Reach(cls, reach.package(cls)).reads
    return any({"empty", "empty_like"} & {*syntax.names(each.__code__)} for each in functions)


@contextlib.contextmanager
def _empty_as_zeros() -> Iterator[None]:
    """Have `np.empty` give zeros, as it may, so that scratch arrays are the same in every run."""
    from unittest import mock

    importlib.import_module("numba.np.arrayobj")  # Numba must first have met the real functions.
    with _zeroing, mock.patch.multiple(np, empty=np.zeros, empty_like=np.zeros_like):
        yield
