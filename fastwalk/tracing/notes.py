"""The parts that take a trace's notes: the walks, and each node's index or probability."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, i64
from fastwalk.engine.lists import STRETCH, Steps
from fastwalk.engine.selection import Selection
from fastwalk.jit import cache, jitable
from fastwalk.jit.parts import Code
from fastwalk.strategies.compiling import Hooks


def _variant() -> str:
    """The compiled parts are kept on disk under this file's text, as the engine's are under its."""
    return cache.sources_digest(("tracing/notes.py",))


class WalkNotes(NamedTuple):
    """The walks of one lane, from epoch `first` on."""

    steps: Steps
    stretches: NDArray[Any]  # of STRETCH
    ends: Ints  # [epoch − first]: where its stretches end
    used: Ints  # [1]: this counts on when there is no more room
    first: int

    @classmethod
    def empty(cls, steps: Steps, first: int, epochs: int, room: int) -> "WalkNotes":
        ends, used = np.zeros(epochs, np.int64), np.zeros(1, np.int64)
        return cls(steps, np.empty(room, STRETCH), ends, used, first)


def _note_steps(noted: WalkNotes, lo: int, hi: int, t: int) -> int:
    if noted.first <= t < noted.first + len(noted.ends):
        for place in range(i64(noted.steps.end[0])):
            if noted.used[0] < len(noted.stretches):
                noted.stretches[noted.used[0]] = noted.steps.stretches[place]
            noted.used[0] += 1
        noted.ends[t - noted.first] = noted.used[0]
    return 0


def walk_code() -> Code:
    return Code(_note_steps, _variant(), "the trace")


class ScoreNotes(NamedTuple):
    """What the policy of one lane selected by, in every `stride`th epoch from `first`."""

    policy: Any  # its own state
    selection: Selection
    table: Floats  # [row, node]
    first: int
    stride: int


@functools.lru_cache(maxsize=64)
def score_code(hooks: Hooks) -> Code:
    """It runs just after selection, and asks the same hooks again. They only read the state."""
    quiet = dataclasses.replace(hooks, _copies={})
    score, mean, spread, width, weight = (
        quiet[name] for name in ("score", "mean", "spread", "width", "weight")
    )
    for copy in quiet._copies.values():  # The user has already seen what they print.
        copy.__globals__["print"] = _say_nothing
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

    return hooks.code(note_scores, _variant())


@functools.partial(jitable, cpu=lambda *_: None)
def _say_nothing(*_: Any, **__: Any) -> None:
    """Stands in for `print`."""
