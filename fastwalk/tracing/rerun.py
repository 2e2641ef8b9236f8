"""Running one seed alone, and turning its notes into plain arrays. This needs no pandas."""

import contextlib
import copy
import functools
import io
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Floats, Ints
from fastwalk.engine import cpu, faults
from fastwalk.engine.job import Job
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.errors import FastwalkError
from fastwalk.experiment import Experiment
from fastwalk.jit.parts import Axes, Packed, Part
from fastwalk.runner.settings import Sampling
from fastwalk.tracing import notes

MOST_EPOCHS = 5_000_000  # in one trace
MOST_STEPS = 50_000_000
MOST_SCORES = 20_000_000  # Past this many, scores are kept only at every so many epochs.

_SLICE_MOVES = 200_000  # The loop returns this often, so that Ctrl-C works.


class _Nowhere(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def _silence() -> contextlib.AbstractContextManager[Any]:
    return contextlib.redirect_stdout(_Nowhere())


@dataclass(frozen=True, eq=False)
class TracedJob(Job):
    """A job whose walks list their steps, whatever the policy reads. That changes no number."""

    @property
    def lists_steps(self) -> bool:
        return True

    @functools.cached_property
    def _growth(self) -> tuple[int, Axes]:
        with _silence():  # These trial calls of `start` are no part of the seed's run.
            return super()._growth

    @functools.cached_property
    def labels(self) -> list[str]:
        """By the policy's numbers."""
        return self.problem._labels

    @functools.cached_property
    def step_lengths(self) -> Floats:
        """The fixed length of each step in the pool, exactly as the user gave it."""
        given = np.unique(np.concatenate([[0], *(s.length for s in self.experiment.sources)]))
        own: Floats = given[np.searchsorted(given / self.unit, self.tables[0].steps["length"])]
        return own


class TracedWalks(NamedTuple):
    start: Ints  # [walk + 1]: the steps of walk i are start[i]:start[i + 1]
    node: Ints  # [step]: the node that it leaves, by the policy's numbers
    length: Floats  # [step]: in the user's units


class Rerun(NamedTuple):
    """A seed's epochs from `first` on."""

    job: TracedJob
    index: int  # type: ignore[assignment]
    first: int
    walks: TracedWalks
    records: dict[str, Any]  # regret, and the others that were asked for
    scores: Floats | None  # [row, node], for every `stride`th epoch; NaN in the warm-up
    stride: int
    state: Any
    recommended: str | None

    @property
    def epochs(self) -> range:
        return range(self.first, self.first + len(self.walks.start) - 1)

    @property
    def played(self) -> Ints:
        return self.walks.node[self.walks.start[:-1]]

    @property
    def lengths(self) -> Floats:
        return np.add.reduceat(self.walks.length, self.walks.start[:-1])


def rerun(
    experiment: Experiment,
    root: int,
    index: int,
    first: int = 1,
    last: int | None = None,
    record: Collection[str] = (),
    checked: bool = False,
    most_scores: int = MOST_SCORES,
) -> Rerun:
    """The arguments are those of `trace`. With `most_scores` at 0, none are kept."""
    horizon, index = experiment.epochs, specs.count(index, "index", 0, 2**62)
    first = specs.count(first, "the first epoch", 1, horizon)
    last = horizon if last is None else specs.count(last, "the last epoch", first, horizon)
    sampling, epochs = Sampling.read([horizon], seed=root, record=record), last - first + 1
    if epochs > MOST_EPOCHS:
        raise _too_long(f"{epochs:,} epochs", MOST_EPOCHS)
    kept = [name for name in sampling.record if QUANTITIES[name].axis == "checkpoint"]
    checkpoints = np.append(np.arange(first, min(last + 1, horizon)), horizon)
    job = TracedJob(experiment, sampling.seed, checkpoints, kept, checked=checked)
    job.warn()

    driver = cpu.Driver(job, range(index, index + 1))
    learning = driver.block.learning
    # A walk's steps have a geometric tail, so this much room runs out only at the limit.
    room = min(int((2 * epochs + 200) * job.most_steps) + 1_000, MOST_STEPS)
    noted = notes.WalkNotes.empty(learning.steps, first, epochs, room)
    scores, stride = None, 1
    with _silence(), faults.explained(driver):
        stages = cpu.link(job, driver.block, checked)
        stages = stages._replace(listed=[Part(notes.walk_code(), Packed(noted, 1))])
        if most_scores and job.policy.selection() != "choose":
            stride = -(-epochs // max(most_scores // job.nodes, 1))
            scores = np.full((-(-epochs // stride), job.nodes), np.nan)
            state = notes.ScoreNotes(learning.policy, learning.selection, scores, first, stride)
            code = notes.score_code(job.policy_hooks)
            stages.select.append(Part(code, Packed(state, 1), compiled=not checked))
        driver.use(stages)

    with _silence():
        _run(driver, noted, first - 1)
    _run(driver, noted, last)
    if (last := driver.epoch) < first:
        raise FastwalkError(f"this seed stopped at epoch {last:,}, before the first to trace.")
    own = learning.policy.players[0].made if job.is_ordinary else copy.deepcopy(learning.policy)
    verdict = int(learning.verdict.node[0])
    with _silence():  # Late walks are taken only when they are due. The policy has no part in them.
        driver.use(stages._replace(select=[], steps=[], learn=[], stop=[]))
        _run(driver, noted, min(job.lateness.arrival(last), horizon), fewest=-1)

    epochs = last - first + 1
    return Rerun(
        job=job,
        index=index,
        first=first,
        walks=_walks(job, noted, epochs),
        records={name: driver.rows(name)[0, :epochs] for name in ("regret", *kept)},
        scores=None if scores is None else scores[: -(-epochs // stride)],
        stride=stride,
        state=own,
        recommended=job.labels[verdict] if verdict >= 0 else None,
    )


def _run(driver: cpu.Driver, noted: notes.WalkNotes, last: int, fewest: int = 0) -> None:
    """Run until epoch `last` is over or a rule stops. With `fewest` at −1, go on past its stop."""
    left = 0
    while left <= 0 and (fewest or driver.block.learning.verdict.node[0] < 0):
        with contextlib.ExitStack() as explaining, faults.explained(driver):
            try:
                left = driver.run(last, _SLICE_MOVES, fewest)
            except Exception:  # To find the line at fault, the seed is run again.
                explaining.enter_context(_silence())
                raise
        if noted.used[0] > len(noted.stretches):
            raise _too_long("these walks", MOST_STEPS, " steps")


def _walks(job: TracedJob, noted: notes.WalkNotes, epochs: int) -> TracedWalks:
    stretches = noted.stretches[: noted.ends[epochs - 1]]
    first = stretches["first"].astype(np.int64)
    sizes = stretches["end"] - first
    ends = np.cumsum(sizes)
    if ends[-1] > MOST_STEPS:
        raise _too_long(f"{ends[-1]:,} steps", MOST_STEPS)
    places = np.repeat(first - (ends - sizes), sizes) + np.arange(ends[-1])
    node, length = np.roll(noted.steps.pool["target"][places], 1), job.step_lengths[places]
    node[ends - sizes] = stretches["source"]
    length[ends - 1] += stretches["extra"] * job.unit
    return TracedWalks(np.append(0, ends[noted.ends[:epochs] - 1]), node, length)


def _too_long(what: str, most: int, unit: str = "") -> FastwalkError:
    return FastwalkError(
        f"{what} are over the limit of {most:,}{unit} in one trace. "
        "Choose a range of epochs with --first and --last."
    )
