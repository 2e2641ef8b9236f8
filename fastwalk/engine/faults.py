"""What went wrong in a plug-in, told as a message that points at its hook or line."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.engine.epoch import Block
from fastwalk.engine.job import Job
from fastwalk.engine.select import Fault
from fastwalk.errors import FastwalkError
from fastwalk.jit import interpreted
from fastwalk.strategies.blame import blaming, place_of
from fastwalk.strategies.compiling import compile_alone, reason

_RETURNING = ("score", "mean", "spread", "width", "weight", "choose", "estimate")


def check(job: Job, faults: Ints) -> None:
    """Raise for the faults that a kernel has noted."""
    if not faults.any():
        return
    setup, fault = job.setup, Fault(faults.max())
    strategy = (setup.adversary if fault == Fault.LENGTH else None) or setup.policy
    hook = "set_lengths" if fault == Fault.LENGTH else setup.policy.selection()
    wrong = {
        Fault.SCORE: "gave a NaN" if hook == "score" else "(or spread, or width) gave a NaN",
        Fault.WEIGHT: "gave weights that are negative, NaN, infinite or all 0",
        Fault.CHOICE: f"gave something other than a node from 0 to {setup.nodes - 1}",
        Fault.LENGTH: f"wrote a length that is NaN, negative or above {setup.longest:g}, "
        "the longest that its channels declare",
    }[fault]
    advice = " Run with --checked to find the line where a NaN arises." if "NaN" in wrong else ""
    where = place_of(getattr(strategy, hook))
    raise FastwalkError(f"{strategy.name}.{hook} {wrong}, at {where}.{advice}")


def check_lanes(job: Job, epochs: Callable[..., None]) -> None:
    """Refuse a plug-in in which one seed's play depends on others: it would learn from them all."""
    last, lost = min(job.setup.epochs, job.setup.nodes + 500), []
    for seeds, budget in (range(4), 1_000_000), (range(3, 4), 2**62):
        block = job.start(seeds)
        with explained(job, seeds, block, epochs):
            epochs(job.setup.table, block, last, budget)
        check(job, block.choice.fault)
        last = int(block.clock[0, 0]) - 1
        lost.append(block.book.lost[-1])
    if lost[0] != lost[1]:
        raise FastwalkError(
            f"{job.setup.name} plays a seed differently alone and beside others. Each array that "
            "hooks change needs a lane axis, as in np.zeros((problem.nodes, lanes)) and "
            "s.mean[v, lane], and start() must not draw at random."
        )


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
            _rehearse_in_python(job, epochs)
            _refuse_hooks(job, block)
            raise FastwalkError(f"{job.setup.name} won't compile: {reason(error)}") from None
        # Runs are deterministic: come to the same epoch again, and take that one in Python.
        t, again = int(block.clock[0, 0]), job.start(seeds)
        epochs(job.setup.table, again, t - 1, 2**62)
        with blaming(f"in epoch {t:,}, {job.setup.name}"), np.errstate(all="ignore"):
            interpreted(epochs)(job.setup.table, again, t, 1)
        raise FastwalkError(f"in epoch {t:,}, {job.setup.name} failed: {error!r}.") from error


def _refuse_hooks(job: Job, block: Block) -> None:
    """Compile the hooks one by one, to find the one at fault."""
    setup, words = job.setup, block.choice.rng
    for strategy, state in (setup.policy, block.policy), (setup.adversary, block.adversary):
        if strategy is None or not strategy.is_plugin():
            continue
        examples = {"s": state, "rng": words, "value": block.walks.value, "entry": True}
        examples |= dict.fromkeys(("sample", "length", "total"), 0.0)
        for name in strategy.hooks():
            arguments = [examples.get(key, 0) for key in strategy.arguments(name)]
            hook = strategy.compiled_hooks()[name]
            compile_alone(f"{strategy.name}.{name}", hook, arguments, name in _RETURNING)


def _rehearse_in_python(job: Job, epochs: Callable[..., None]) -> None:
    """Where Python has a complaint of its own, it is far clearer than Numba's."""
    block = job.start(range(1))
    last = min(job.setup.epochs, block.choice.warm_up + 10)
    try:
        with blaming(job.setup.name), np.errstate(all="ignore"):
            interpreted(epochs)(job.setup.table, block, last, 10_000)
    except (TypeError, ValueError) as error:
        # Others arise in the engine, from a hook's result. Compiling it alone will say which.
        if isinstance(error, FastwalkError):
            raise
