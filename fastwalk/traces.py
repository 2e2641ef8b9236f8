"""One seed of a run, epoch by epoch: the engine's own parts, with two more that take notes.

One part notes the walks, and the other each node's index or probability. `rerun` turns the notes
into plain arrays. This needs no pandas, which takes longer to load than a trace does to run.
"""

import contextlib
import copy
import dataclasses
import functools
import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk import specs
from fastwalk.arrays import Floats, Ints, i64
from fastwalk.engine import cpu, faults
from fastwalk.engine.experiment import Experiment
from fastwalk.engine.job import Job
from fastwalk.engine.lists import STRETCH, Steps
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.engine.selection import Selection
from fastwalk.errors import FastwalkError
from fastwalk.jit import cache, jitable
from fastwalk.jit.parts import Axes, Code, Packed, Part
from fastwalk.plots import traces as picture
from fastwalk.runner.options import Sampling
from fastwalk.strategies.compiling import Hooks

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MOST_EPOCHS = 5_000_000  # in one trace
MOST_STEPS = 50_000_000
MOST_SCORES = 20_000_000  # Past this many, scores are kept only at every so many epochs.

_SLICE_MOVES = 200_000  # The loop returns this often, so that Ctrl-C works.
_CHUNK = 2_000  # rows that are turned into Python's objects at a time
_VARIANT = cache.sources_digest(("traces.py",))  # names this file's compiled parts on disk


class WalkNotes(NamedTuple):
    """The walks of one lane, from epoch `first` on."""

    steps: Steps
    stretches: NDArray[Any]  # of STRETCH
    ends: Ints  # [epoch − first]: where its stretches end
    used: Ints  # [1]: this counts on when there is no more room
    first: int


def _note_steps(noted: WalkNotes, lo: int, hi: int, t: int) -> int:
    if noted.first <= t < noted.first + len(noted.ends):
        for place in range(i64(noted.steps.end[0])):
            if noted.used[0] < len(noted.stretches):
                noted.stretches[noted.used[0]] = noted.steps.stretches[place]
            noted.used[0] += 1
        noted.ends[t - noted.first] = noted.used[0]
    return 0


class ScoreNotes(NamedTuple):
    """What the policy of one lane selected by, in every `stride`th epoch from `first`."""

    policy: Any  # its own state
    selection: Selection
    table: Floats  # [row, node]
    first: int
    stride: int


@functools.lru_cache(maxsize=64)
def _score_code(hooks: Hooks) -> Code:
    """The part that notes scores, by asking the hooks again. They only read the state."""
    quiet = dataclasses.replace(hooks, _copies={})
    score, mean, spread, width, weight = (
        quiet[name] for name in ("score", "mean", "spread", "width", "weight")
    )
    for function in quiet._copies.values():  # The user has already seen what they print.
        function.__globals__["print"] = _say_nothing
    way = hooks.owner.selection()
    weighing, scoring = way == "weight", way == "score"

    def note_scores(notes: ScoreNotes, lo: int, hi: int, t: int) -> int:
        s, (row, rest) = notes.policy, divmod(t - notes.first, notes.stride)
        if rest or not 0 <= row < len(notes.table):
            return 0
        if weighing:
            for v in range(notes.table.shape[1]):
                notes.table[row, v] = weight(s, v, 0) / notes.selection.total[0]
        elif scoring:
            for v in range(notes.table.shape[1]):
                notes.table[row, v] = score(s, v, 0, t)
        else:
            w = width(s, t)
            for v in range(notes.table.shape[1]):
                notes.table[row, v] = mean(s, v, 0) + w * spread(s, v, 0) if w else mean(s, v, 0)
        return 0

    return hooks.code(note_scores, _VARIANT)


@functools.partial(jitable, cpu=lambda *_: None)
def _say_nothing(*_: Any, **__: Any) -> None:
    """Stands in for `print`."""


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Hide what a plug-in prints."""
    with open(os.devnull, "w", errors="ignore") as nowhere, contextlib.redirect_stdout(nowhere):  # noqa: PTH123
        yield


@dataclass(frozen=True, eq=False)
class TracedJob(Job):
    """A job whose walks list their steps, whatever the policy reads. That changes no number."""

    @property
    def lists_steps(self) -> bool:
        return True

    @functools.cached_property
    def _growth(self) -> tuple[int, Axes, bool]:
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

    def columns(self, low: int, high: int, sequence: type = list) -> dict[str, Any]:
        """The rows from `low` up to `high`, as columns. A walk and its lengths are `sequence`s."""
        start = self.walks.start[low : high + 1]
        steps, start = slice(start[0], start[-1]), start - start[0]
        labels = np.array(self.job.labels, object)[self.walks.node[steps]]
        spans = list(itertools.pairwise(start.tolist()))
        walk, lengths = sequence(labels), sequence(self.walks.length[steps].tolist())
        records = {name: column[low:high] for name, column in self.records.items()}
        return {
            "epoch": np.asarray(self.epochs[low:high]),
            "node": labels[start[:-1]],
            "length": np.add.reduceat(self.walks.length[steps], start[:-1]),
            "regret": records["regret"],
            "walk": [walk[first:end] for first, end in spans],
            "lengths": [lengths[first:end] for first, end in spans],
        } | records

    def rows(self, low: int = 0, high: int | None = None) -> Iterator[dict[str, Any]]:
        """Yield the rows from `low` up to `high`, or to the end, without holding them all."""
        high = high or len(self.epochs)
        for first in range(low, high, _CHUNK):
            columns = self.columns(first, min(first + _CHUNK, high), tuple)
            lists = [c if isinstance(c, list) else c.tolist() for c in columns.values()]
            yield from (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))

    def draw(self) -> "Figure":
        """Draw regret, plays and scores over one axis of epochs."""
        experiment = self.job.experiment
        against = f" against {experiment.adversary_name}" if experiment.adversary else ""
        played = f"{experiment.policy_name} on {experiment.graph_name}{against}"
        seed = picture.Seed(
            title=f"Seed {self.index} of {played}",
            epochs=self.epochs,
            regret=self.records["regret"],
            played=self.walks.node[self.walks.start[:-1]],
            labels=self.job.labels[: self.job.nodes],
            best=self.job.values.rival,
            best_changes=bool(experiment.adversary or experiment.then),
            scores=self.scores,
            stride=self.stride,
            scores_are_chances=self.job.policy.selection() == "weight",
        )
        return picture.draw(seed)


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
    """Rerun one seed, as `trace` describes. With `most_scores` at 0, no scores are kept."""
    if experiment.split:
        raise FastwalkError(
            "a trace needs a single seed, and a row of --split is an ensemble's mean. "
            "Leave out --split to trace a plain seed."
        )
    horizon, index = experiment.epochs, specs.count(index, "index", 0, 2**62)
    first = specs.count(first, "the first epoch", 1, horizon)
    last = horizon if last is None else specs.count(last, "the last epoch", first, horizon)
    sampling, epochs = Sampling.read({"seed": root, "record": record}), last - first + 1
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
    ends, used = np.zeros(epochs, np.int64), np.zeros(1, np.int64)
    noted = WalkNotes(learning.steps, np.empty(room, STRETCH), ends, used, first)
    scores, stride = None, 1
    with _silence(), faults.explained(driver):
        stages = cpu.link(job, driver.block, checked)
        stages = stages._replace(
            listed=[Part(Code(_note_steps, _VARIANT, "the trace"), Packed(noted, 1))]
        )
        if most_scores and job.policy.selection() != "choose":
            stride = -(-epochs // max(most_scores // job.nodes, 1))
            scores = np.full((-(-epochs // stride), job.nodes), np.nan)
            state = ScoreNotes(learning.policy, learning.selection, scores, first, stride)
            code = _score_code(job.policy_hooks)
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


def _run(driver: cpu.Driver, noted: WalkNotes, last: int, fewest: int = 0) -> None:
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


def _walks(job: TracedJob, noted: WalkNotes, epochs: int) -> TracedWalks:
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
