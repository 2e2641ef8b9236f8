"""What went wrong in a plug-in, told as a message that points at its hook or line."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from fastwalk.arrays import Ints
from fastwalk.engine.epoch import Block
from fastwalk.engine.job import Job
from fastwalk.engine.select import Fault
from fastwalk.errors import FastwalkError
from fastwalk.jit import interpreted, kernel
from fastwalk.strategies.base import Hook
from fastwalk.strategies.blame import blaming, place

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)
_RETURNING = ("score", "mean", "spread", "width", "weight", "rescale", "choose", "estimate")


def check(job: Job, faults: Ints) -> None:
    """Raise for the faults that a kernel has noted."""
    if not faults.any():
        return
    policy, setup = job.setup.policy, job.setup
    hook = f"{policy.name}.{policy.selection()}"
    message = {
        Fault.SCORE: f"{hook} gave a NaN score",
        Fault.WEIGHT: f"{hook} gave weights that are negative, NaN, infinite or all 0",
        Fault.CHOICE: f"{hook} gave something other than a node from 0 to {setup.nodes - 1}",
        Fault.LENGTH: f"{setup.adversary and setup.adversary.name}.set_lengths wrote a length that "
        f"is NaN, negative or above {setup.longest:g}, the longest that it declares",
    }[Fault(faults.max())]
    raise FastwalkError(f"{message}. Run with --checked to find the line where a NaN arises.")


def watched(job: Job, epochs: Callable[..., None]) -> Callable[..., None]:
    """Interpreted `epochs`, in which an exception or the birth of a NaN names the user's line."""

    def run(*arguments: Any) -> None:
        with blaming(job.setup.name), np.errstate(invalid="raise", divide="ignore"):
            epochs(*arguments)

    return run


@contextlib.contextmanager
def explained(job: Job, seeds: range, block: Block, epochs: Callable[..., None]) -> Iterator[None]:
    """Trace a kernel's failure, to compile or to run, back to the plug-in."""
    try:
        yield
    except FastwalkError:
        raise
    except Exception as error:
        if not job.rules.guarded:
            raise
        if not getattr(epochs, "signatures", None):
            raise compile_error(job, block, error) from None
        # Runs are deterministic: come to the same epoch again, and take that one in Python.
        t, again = int(block.clock[0, 0]), job.start(seeds)
        epochs(job.setup.table, again, t - 1, 2**62)
        with blaming(f"in epoch {t:,}, {job.setup.name}"), np.errstate(all="ignore"):
            interpreted(epochs)(job.setup.table, again, t, 1)
        raise FastwalkError(f"in epoch {t:,}, {job.setup.name} failed: {error!r}.") from error


def compile_error(job: Job, block: Block, error: Exception) -> FastwalkError:
    """Compile the hooks one by one, to find the one at fault."""
    setup, words = job.setup, block.choice.rng
    for strategy, state in (setup.policy, block.policy), (setup.adversary, block.adversary):
        if strategy is None or not strategy.is_plugin():
            continue
        for name in strategy.hooks():
            hook, who = strategy.compiled_hooks()[name], f"{strategy.name}.{name}"
            examples = {"s": state, "rng": words, "value": block.walks.value, "entry": True}
            examples |= dict.fromkeys(("sample", "length", "total"), 0.0)
            types = tuple(numba.typeof(examples.get(key, 0)) for key in strategy.arguments(name))
            alone: Any = kernel(hook, variant=None)
            try:
                alone.compile(types)
            except Exception as failure:
                return FastwalkError(f"{who} won't compile, at {_summary(failure, hook)}")
            returned = alone.nopython_signatures[0].return_type
            if name in _RETURNING and not isinstance(
                returned, numba.types.Number | numba.types.Boolean
            ):
                where = place(hook.__code__.co_filename, hook.__code__.co_firstlineno + 1)
                return FastwalkError(f"{who} must always return a number, at {where}.")
    return FastwalkError(f"{setup.name} won't compile, at {_summary(error, None)}")


def _summary(error: Exception, hook: Hook | None) -> str:
    """The place and the one telling line of Numba's long message."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    file, line = (hook.__code__.co_filename, hook.__code__.co_firstlineno + 1) if hook else ("", 0)
    lines = re.findall(rf"{re.escape(file)} \((\d+)\)", text) if hook else []
    where = place(file, int(lines[0]) if lines else line) if hook else "one of its hooks"
    if "NRT" in text:
        return f"{where}: hooks can't create arrays or lists. Make room for them in start()."
    reasons = [
        row.strip() for row in text.splitlines() if row.strip() and not row.startswith("Failed in")
    ]
    reason = re.sub(r"(\w+)\(array\(.*", r"\1", reasons[0] if reasons else repr(error))
    return f"{where}: {reason[:200].rstrip(':')}"
