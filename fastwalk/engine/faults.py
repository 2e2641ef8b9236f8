"""What went wrong in a plug-in, told as a message that points at its hook or line."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.arrays import Ints
from fastwalk.engine import cpu, trees
from fastwalk.engine.job import Job
from fastwalk.engine.selection import Fault
from fastwalk.errors import FastwalkError
from fastwalk.jit.internals import reason
from fastwalk.policies.base import Policy
from fastwalk.policies.uniform import Uniform
from fastwalk.strategies.adversary import Adversary
from fastwalk.strategies.blame import blaming, place_of
from fastwalk.strategies.compiling import Hooks, compile_alone

_REHEARSED_EPOCHS = 500  # after the warm-up
_RETURNING = (
    *("score", "mean", "spread", "width", "weight", "choose", "estimate"),
    *("stop", "recommend"),
)


def check(job: Job, faults: Ints) -> None:
    """Raise for the faults that a kernel has noted."""
    longest = job.channels.longest if job.channels else 0.0
    blame(faults, job.policy, job.nodes, job.experiment.adversary, longest)


def blame(
    faults: Ints,
    policy: Policy[Any],
    nodes: int,
    adversary: Adversary[Any] | None = None,
    longest: float = 0.0,
) -> None:
    """As `check`, without a job. `longest` is the longest length that the adversary declared."""
    if not faults.any():
        return
    fault, way = Fault(faults.max()), policy.selection()
    strategy = (adversary if fault == Fault.LENGTH else None) or policy
    no_node = f"gave something other than a node from 0 to {nodes - 1}"
    hook, wrong = {
        Fault.SCORE: (way, "gave a NaN" if way == "score" else "(or spread, or width) gave a NaN"),
        Fault.WEIGHT: (way, "gave weights that are negative, NaN, infinite or all 0"),
        Fault.CHOICE: (way, no_node),
        Fault.RECOMMENDATION: ("recommend", no_node),
        Fault.LENGTH: (
            "set_lengths",
            f"wrote a length that is NaN, negative or above {longest:g}, the longest that its "
            "channels declare",
        ),
    }[fault]
    advice = " Run with --checked to find the line where a NaN arises." if "NaN" in wrong else ""
    where = place_of(getattr(strategy, hook))
    raise FastwalkError(f"{strategy.name}.{hook} {wrong}, at {where}.{advice}")


def check_lanes(job: Job) -> None:
    """Refuse a plug-in in which one seed's play depends on others: it would learn from them all."""
    if job.is_ordinary:  # Each seed has an object of its own, so check the adversary alone.
        first = cpu.Driver(job, range(1))
        if job.adversary_hooks and job.adversary_hooks.is_plugin:
            stand_in = dataclasses.replace(job.experiment, policy=Uniform())
            check_lanes(dataclasses.replace(job, experiment=stand_in))
        with explained(first):
            first.run(min(job.epochs, 10))
        return
    together, alone = cpu.Driver(job, range(4)), cpu.Driver(job, range(3, 4))
    with explained(together):
        together.run(
            min(job.epochs, job.warm_up + _REHEARSED_EPOCHS), 20_000 if job.checked else 1_000_000
        )
        together.run(together.epoch)  # It may have paused within a batch.
    with explained(alone):
        alone.run(together.epoch)
    ends = {
        (b.recording.totals.lost[-1], b.learning.verdict.epoch[-1], b.learning.verdict.node[-1])
        for b in (together.block, alone.block)
    }
    if len(ends) > 1:
        raise FastwalkError(
            f"{job.name} plays a seed differently alone and beside others. Each array that "
            "hooks change needs a lane axis, as in np.zeros((problem.nodes, lanes)) and "
            "s.mean[v, lane], and start() must not draw at random."
        )
    if job.tree and job.policy.is_plugin():
        _check_locality(job)


def _check_locality(job: Job) -> None:
    """Refuse a false `local = True`, under which the tree would select by stale values.

    Two drivers play one seed. Then one of them builds its tree afresh, from a scan of every node.
    """
    last = min(job.epochs, job.warm_up + _REHEARSED_EPOCHS)
    kept, rebuilt = cpu.Driver(job, range(1)), cpu.Driver(job, range(1))
    for driver in kept, rebuilt:
        with explained(driver):
            driver.run(last - 1)
            if driver is rebuilt:
                driver.block.learning.tree.built[:] = False
            driver.run(last)
    ours, true = (driver.block.learning.tree.inner for driver in (kept, rebuilt))
    # How long a match is known to hold depends on when it was decided.
    if (ours[:, : trees.UNTIL] != true[:, : trees.UNTIL]).any():
        values = "weight" if job.policy.selection() == "weight" else "mean or spread"
        raise FastwalkError(
            f"{job.policy.name} declares local = True, but a node's {values} changed in an epoch "
            "whose walk didn't visit it. Set local = False."
        )


@contextlib.contextmanager
def explained(driver: cpu.Driver) -> Iterator[None]:
    """Trace a failure of the driver's, to compile or to run, back to the plug-in."""
    job = driver.job
    if job.is_ordinary and not job.checked:
        with blaming(job.name):
            yield
    elif job.checked:  # An exception, or the birth of a NaN, then names the user's line.
        with blaming(job.name), np.errstate(invalid="raise", divide="ignore"):
            yield
    else:
        try:
            yield
        except FastwalkError:
            raise
        except Exception as error:
            if not job.has_plugin or isinstance(error, MemoryError):
                raise
            if driver.epoch:
                _fail_in_python(job, driver.seeds, driver.epoch)
                refuse_hooks(job.policy_hooks, driver.block.learning.policy)
                message = f"in epoch {driver.epoch:,}, {job.name} failed: {error!r}."
                raise FastwalkError(message) from error
            _refuse_in_python(job)
            refuse_hooks(job.policy_hooks, driver.block.learning.policy)
            refuse_hooks(job.adversary_hooks, driver.block.opposing.adversary)
            raise FastwalkError(f"{job.name} won't compile: {reason(error)}") from None
    check(job, driver.faults)


def _fail_in_python(job: Job, seeds: range, epoch: int) -> None:
    """Runs are deterministic: come to the same epoch again, and take that one in Python."""
    again = cpu.Driver(job, seeds)
    again.run(epoch - 1)
    again.use(cpu.link(job, again.block, checked=True))
    with blaming(f"in epoch {epoch:,}, {job.name}"), np.errstate(all="ignore"):
        again.run(epoch)


def _refuse_in_python(job: Job) -> None:
    """Where Python has a complaint of its own, it is far clearer than Numba's."""
    driver = cpu.Driver(job, range(1))
    driver.use(cpu.link(job, driver.block, checked=True))
    try:
        with blaming(job.name), np.errstate(all="ignore"):
            driver.run(min(job.epochs, job.warm_up + 10), 10_000)
    except (TypeError, ValueError) as error:
        # Others arise in the engine, from a hook's result. Compiling it alone will say which.
        if isinstance(error, FastwalkError):
            raise


def refuse_hooks(hooks: Hooks | None, state: Any) -> None:
    """Compile a plug-in's hooks one by one, to find the one at fault."""
    if hooks is None or not hooks.is_plugin:
        return
    examples = {"rng": np.zeros((4, 1), np.uint64), "value": np.zeros((1, 1)), "entry": True}
    examples |= dict.fromkeys(("sample", "length", "weight", "total"), 0.0)
    for name in hooks.owner.hooks():
        arguments = [state, *(examples.get(key, 0) for key in hooks.owner.arguments(name)[1:])]
        compile_alone(f"{hooks.owner.name}.{name}", hooks[name], arguments, name in _RETURNING)
