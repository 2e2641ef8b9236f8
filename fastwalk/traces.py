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
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Floats, Ints, i64, u32
from fastwalk.engine import cpu, faults
from fastwalk.engine.job import Job
from fastwalk.engine.lists import Steps
from fastwalk.engine.quantities import QUANTITIES
from fastwalk.engine.selection import Selection
from fastwalk.errors import FastwalkError
from fastwalk.jit import cache, jitable
from fastwalk.jit.parts import Code, Packed, Part
from fastwalk.plots.traces import Seed
from fastwalk.runner.experiments import choose
from fastwalk.runner.options import Sampling
from fastwalk.strategies.compiling import Hooks

MOST_EPOCHS = 5_000_000  # in one trace
MOST_STEPS = 50_000_000
MOST_SCORES = 20_000_000  # Past this many, scores are kept only at every so many epochs.

_SLICE_MOVES = 200_000  # The loop returns this often, so that Ctrl-C works.
_CHUNK = 2_000  # rows that are turned into Python's objects at a time
_VARIANT = cache.sources_digest(("traces.py",))  # names this file's compiled parts on disk


class WalkNotes(NamedTuple):
    """The walks of one lane, from epoch `first` on. A step past their room is only counted."""

    steps: Steps
    fixed: Floats  # [place in the pool of steps]: its length, in the user's units
    unit: float
    first: int
    start: Ints  # [walk + 1]: the steps of walk i are start[i]:start[i + 1]
    node: Ints  # [step]: the node that it leaves, by the policy's numbers
    length: Floats  # [step]
    used: Ints  # [1]: the steps so far


def _note_steps(notes: WalkNotes, lo: int, hi: int, t: int) -> int:
    walk, steps = t - notes.first, notes.steps
    if not 0 <= walk < len(notes.start) - 1:
        return 0
    used = notes.used[0]
    for place in range(i64(steps.end[0])):
        stretch = steps.stretches[place]
        source = i64(stretch.source)
        for i in range(stretch.first, stretch.end):
            if used < len(notes.node):
                extra = stretch.extra * notes.unit if i + 1 == stretch.end else 0.0
                notes.node[used], notes.length[used] = source, notes.fixed[i] + extra
            source, used = i64(steps.pool[i].target), used + 1
    notes.start[walk + 1] = notes.used[0] = used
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
        for v in range(notes.table.shape[1]):
            if weighing:
                notes.table[row, v] = weight(s, v, 0) / notes.selection.total[0]
            elif scoring:
                notes.table[row, v] = score(s, v, 0, t)
            else:
                w = width(s, t)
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


@dataclass(frozen=True)
class Rerun(Seed):
    """A seed's epochs, with their walks."""

    walks: WalkNotes
    records: dict[str, Any]  # those that were asked for
    state: Any
    recommended: str | None

    def columns(self, low: int, high: int, sequence: type = list) -> dict[str, Any]:
        """The rows from `low` up to `high`, as columns. A walk and its lengths are `sequence`s."""
        start = self.walks.start[low : high + 1]
        steps, start = slice(start[0], start[-1]), start - start[0]
        labels = np.array(self.labels, object)[self.walks.node[steps]]
        spans = list(itertools.pairwise(start.tolist()))
        walk, lengths = sequence(labels), sequence(self.walks.length[steps].tolist())
        return {
            "epoch": np.asarray(self.epochs[low:high]),
            "node": labels[start[:-1]],
            "length": np.add.reduceat(self.walks.length[steps], start[:-1]),
            "regret": self.regret[low:high],
            "walk": [walk[first:end] for first, end in spans],
            "lengths": [lengths[first:end] for first, end in spans],
        } | {name: column[low:high] for name, column in self.records.items()}

    def rows(self, low: int = 0, high: int | None = None) -> Iterator[dict[str, Any]]:
        """Yield the rows from `low` up to `high`, or to the end, without holding them all."""
        high = high or len(self.epochs)
        for first in range(low, high, _CHUNK):
            columns = self.columns(first, min(first + _CHUNK, high), tuple)
            lists = [c if isinstance(c, list) else c.tolist() for c in columns.values()]
            yield from (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def rerun(
    graph: Any,
    policy: Any,
    index: int,
    first: int,
    last: int | None,
    *,
    scored: bool = True,
    **options: Any,
) -> Rerun:
    """Rerun one seed, as `fastwalk.trace` describes. Scores are kept only if it is `scored`."""
    experiment, sampling = choose(graph, policy, **options), Sampling.read(options)
    if experiment.split:
        raise FastwalkError(
            "a trace needs a single seed, and a row of --split is an ensemble's mean. "
            "Leave out --split to trace a plain seed."
        )
    horizon, index = experiment.epochs, specs.count(index, "index", 0, 2**62)
    first = specs.count(first, "the first epoch", 1, horizon)
    last = horizon if last is None else specs.count(last, "the last epoch", first, horizon)
    if (count := last - first + 1) > MOST_EPOCHS:
        raise _too_long(f"{MOST_EPOCHS:,} epochs")
    kept = [name for name in sampling.record if QUANTITIES[name].axis == "checkpoint"]
    checkpoints = np.append(np.arange(first, min(last + 1, horizon)), horizon)
    with _silence():  # A job's trial calls of `start` are no part of the seed's run.
        checked = options.get("checked", False)
        job = TracedJob(experiment, sampling.seed, checkpoints, kept, checked=checked)
    job.warn()

    driver = cpu.Driver(job, range(index, index + 1))
    learning, shown = driver.block.learning, sys.stdout
    walks = _start_walk_notes(job, learning.steps, first, count)
    scores, stride = None, -(-count // max(MOST_SCORES // job.nodes, 1))
    # To explain a failure the seed is run again, so the silence must outlast that.
    with _silence(), faults.explained(driver):
        noting = Part(Code(_note_steps, _VARIANT, "the trace"), Packed(walks, 1))
        stages = cpu.link(job, driver.block, checked)._replace(listed=[noting])
        if scored and job.policy.selection() != "choose":
            scores = np.full((-(-count // stride), job.nodes), np.nan)
            notes = ScoreNotes(learning.policy, learning.selection, scores, first, stride)
            code = _score_code(job.policy_hooks)
            stages.select.append(Part(code, Packed(notes, 1), compiled=not checked))
        driver.use(stages)
        _run(driver, walks, first - 1)
        with contextlib.redirect_stdout(shown):
            _run(driver, walks, last)
    if (last := driver.epoch) < first:
        raise FastwalkError(f"this seed stopped at epoch {last:,}, before the first to trace.")
    state = learning.policy.players[0].made if job.is_ordinary else copy.deepcopy(learning.policy)
    verdict, labels = int(learning.verdict.node[0]), job.problem._labels
    with _silence(), faults.explained(driver):  # Late walks are taken, with no part for the policy.
        driver.use(stages._replace(select=[], steps=[], learn=[], stop=[]))
        _run(driver, walks, min(job.lateness.arrival(last), horizon), past_stop=True)

    count = last - first + 1
    against = f" against {experiment.adversary_name}" if experiment.adversary else ""
    return Rerun(
        title=f"Seed {index} of {experiment.policy_name} on {experiment.graph_name}{against}",
        epochs=range(first, last + 1),
        regret=driver.rows("regret")[0, :count],
        played=walks.node[walks.start[:count]],
        labels=labels,
        nodes=job.nodes,
        best=job.values.rival,
        best_changes=bool(experiment.adversary or experiment.then),
        scores=None if scores is None else scores[: -(-count // stride)],
        stride=stride,
        scores_are_chances=job.policy.selection() == "weight",
        walks=walks,
        records={name: driver.rows(name)[0, :count] for name in kept},
        state=state,
        recommended=labels[verdict] if verdict >= 0 else None,
    )


def _start_walk_notes(job: Job, steps: Steps, first: int, count: int) -> WalkNotes:
    # The pool's lengths are in the policies' unit. Multiplying them back wouldn't be exact.
    given = np.unique(np.concatenate([[0], *(source.length for source in job.experiment.sources)]))
    fixed = given[np.searchsorted(given / job.unit, steps.pool["length"])]
    # A replayed visit is one move, however long, and a chain's walk has a geometric tail. So this
    # much room runs out only at the limit.
    longest_move = max(int(np.diff(table.first_step).max()) for table in job.tables)
    room = min(count * longest_move + int((2 * count + 200) * job.most_steps) + 1_000, MOST_STEPS)
    start, node = np.zeros(count + 1, i64), np.empty(room, u32)
    return WalkNotes(steps, fixed, job.unit, first, start, node, np.empty(room), np.zeros(1, i64))


def _run(driver: cpu.Driver, walks: WalkNotes, last: int, past_stop: bool = False) -> None:
    """Run until epoch `last` is over, a hook is at fault, or a rule stops."""
    verdict, left = driver.block.learning.verdict.node, 0
    while left <= 0 and (past_stop or verdict[0] < 0) and not driver.faults.any():
        left = driver.run(last, _SLICE_MOVES, fewest=-1 if past_stop else 0)
        if walks.used[0] > len(walks.node):
            raise _too_long(f"{MOST_STEPS:,} steps")


def _too_long(limit: str) -> FastwalkError:
    return FastwalkError(
        f"this trace is over the limit of {limit}. Choose a range with --first and --last."
    )
