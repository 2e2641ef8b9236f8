"""Walks with no learner: first-visit estimates, the distribution of lengths, and the walks.

A kernel takes the environment's walks a batch of lanes at a time, and tallies them by first visit
or writes them out.
"""

import dataclasses
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk import machine, specs
from fastwalk.arrays import Floats, Ints, i64, u32, u64, zeros
from fastwalk.engine import job, tables
from fastwalk.engine.environment import Listing, start_walks, walker
from fastwalk.engine.lists import FirstVisits, Steps
from fastwalk.engine.sources import Source
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.jit import jitable, prefetch, record
from fastwalk.jit.parts import Code, Packed, Part, call
from fastwalk.logs.visits import Visits
from fastwalk.plots.samples import draw
from fastwalk.rng import Purpose, streams

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


MOST_WALKS = 4_000_000_000
MOST_STEPS = 1e13  # expected in all: days of work
QUANTILES = {"min": 0, "q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95, "max": 1}
LANES = 256
SLICE_MOVES = 2_000_000  # Kernels return this often, so that Ctrl-C works.

# Samples are summed about a centre, so that their variance loses no digits to cancellation.
SUMS = record(centre=np.float64, covers=np.int64, total=np.float64, squares=np.float64)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """What `sample` returns."""

    graph: Graph
    nodes: "pd.DataFrame"
    """A row for each node: its `covers`, the mean `estimate` of its first-visit samples with its
    `se`, their `sd`, and the exact `value`."""
    lengths: Floats
    """The length of each walk."""
    visits: Visits | None
    """The walks themselves, if they were kept."""

    def __repr__(self) -> str:
        return f"<Sample of {len(self.lengths):,} walks on {self.graph.name}>"

    def distribution(self) -> dict[str, float]:
        """The mean, sd and quantiles of the walks' lengths."""
        quantiles = np.quantile(self.lengths, list(QUANTILES.values()), method="inverted_cdf")
        sd = float(self.lengths.std(ddof=1)) if len(self.lengths) > 1 else np.nan
        moments = {"mean": float(self.lengths.mean()), "sd": sd}
        return moments | dict(zip(QUANTILES, quantiles.tolist(), strict=True))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a histogram of the lengths."""
        return draw(self.lengths, self.graph.name, ax)


def sample(
    graph: str | os.PathLike[str] | Graph,
    walks: int = 1_000_000,
    *,
    start: str | Iterable[str] | None = None,
    seed: int = 0,
    keep: bool = False,
) -> Sample:
    """Take walks on a graph, from each `start` in turn, or by default from each node.

    With `keep`, the result holds the walks themselves as `visits`.
    """
    walks = specs.count(walks, "walks", most=MOST_WALKS)
    seed, graph = specs.count(seed, "seed", least=0), load_graph(graph)
    starts = _starts(graph, start, walks)
    _check_size(graph, starts, walks, keep)
    counted = blank_tape(walks) if keep else None
    _, sums, lengths = tally(graph, starts, walks, seed, counted)
    visits = None if counted is None else _visits(graph, starts, seed, counted.cursor)
    return Sample(graph, _estimates(graph, sums), lengths, visits)


def _starts(graph: Graph, start: str | Iterable[str] | None, walks: int) -> Ints:
    """The nodes from which walks start in turn: those named, or else all, evenly spread."""
    if start is None:
        count = min(walks, graph.nodes)
        return np.arange(count) * graph.nodes // count
    labels = start if isinstance(start, Iterable) and not isinstance(start, str) else [start]
    starts = np.array([graph.index(str(label)) for label in labels])
    if not len(starts):
        raise FastwalkError("the list of nodes to start from is empty.")
    return starts


def _check_size(graph: Graph, starts: Ints, walks: int, keep: bool) -> None:
    """Refuse a sample that would take too long or too much memory."""
    Source(graph).check(starts, None, False)
    steps = walks * float(analysis.expected_steps(graph)[starts].mean())
    if steps > MOST_STEPS:
        raise FastwalkError(
            f"{walks:,} walks on {graph.name} take about {steps:.3g} steps, and the limit is "
            f"{MOST_STEPS:.0e}. Ask for fewer walks."
        )
    needed, free = 16 * walks + keep * (32 * walks + 32 * steps), machine.free_memory()
    if needed > free:
        raise FastwalkError(
            f"{walks:,} walks need {needed / 1e9:.1f} GB{' to keep' if keep else ''}, and "
            f"{free / 1e9:.1f} GB is free. Ask for fewer walks."
        )


def _estimates(graph: Graph, sums: np.ndarray) -> "pd.DataFrame":
    """The table `Sample.nodes`, from the sums of each node's first-visit samples."""
    import pandas as pd

    covers = sums["covers"]
    with np.errstate(divide="ignore", invalid="ignore"):  # NaN where there are too few samples
        offset = sums["total"] / covers
        sd = np.sqrt(np.maximum(sums["squares"] - covers * offset**2, 0) / (covers - 1))
        sd[covers < 2] = np.nan
    columns = {"covers": covers, "estimate": sums["centre"] + offset, "se": sd / np.sqrt(covers)}
    return pd.DataFrame({"node": graph.labels, **columns, "sd": sd, "value": sums["centre"]})


def _visits(graph: Graph, starts: Ints, seed: int, steps: Ints) -> Visits:
    """Take the same walks again, now that the `steps` of each are known, and write them down."""
    first = np.append(0, np.cumsum(steps))
    tape = Tape(first[:-1].copy(), np.empty(first[-1], np.int32), np.empty(first[-1]))
    seen = tally(graph, starts, len(steps), seed, tape).sums["covers"] > 0
    labels = [graph.labels[node] for node in np.flatnonzero(seen).tolist()]
    page = (np.cumsum(seen, dtype=np.int32) - 1)[tape.node]
    return Visits(labels, first, page, tape.length, np.ones(len(steps)), f"walks on {graph.name}")


class Tape(NamedTuple):
    """Where steps are written. With no room in `node`, they are only counted."""

    cursor: Ints  # [walk]: the place of its next step
    node: Ints
    length: Floats


class Tally(NamedTuple):
    starts: Ints  # taken in turn
    sums: NDArray[Any]  # [node] of SUMS
    lengths: Floats  # [walk]


class _Sampling(NamedTuple):
    walk: Any  # the part that walks
    start: Ints  # [lane]
    visits: FirstVisits
    steps: Steps
    far: bool
    out: Tally
    tape: Tape


def tally(graph: Graph, starts: Ints, walks: int, seed: int, tape: Tape | None = None) -> Tally:
    """Take `walks` walks. The same seed gives the same ones, with or without a `tape`."""
    source = Source(graph)
    lanes = job.lanes_for(source.most_steps(), 4 * graph.nodes, 2, min(LANES, walks))
    (table,) = tables.moves(
        [(source, None)], np.arange(graph.nodes), graph.nodes, steps=tape is not None
    )
    words, start = streams(seed, Purpose.WALKS, range(lanes)), zeros(lanes, u32)
    (walking,) = start_walks([table], words, start, zeros((1, lanes)), visits=True)
    listing = Listing.of(table, visits=True)
    walk = Part(walker(listing), Packed(walking, lanes))
    out = Tally(starts.astype(np.uint32), np.zeros(graph.nodes, SUMS), np.empty(walks))
    out.sums["centre"] = analysis.values(graph)
    lists = walking.walks.visits, walking.walks.steps
    state = _Sampling(walk.link or walk, start, *lists, listing.far, out, tape or blank_tape(0))
    done, batches = 0, Part(Code(_batches), Packed(state, lanes))
    with np.errstate(over="ignore"):  # Random streams wrap by design.
        while done < walks:
            done = batches.run(done)
    return out


def blank_tape(walks: int) -> Tape:
    """A tape that only counts the steps of each walk."""
    return Tape(np.zeros(walks, np.int64), np.empty(0, np.int32), np.empty(0))


@jitable
def _write(steps: Steps, tape: Tape, done: int) -> None:
    """Put the steps that the lanes have just taken on the tape, after `done` walks."""
    for place in range(steps.end[0]):
        stretch = steps.stretches[place]
        walk, source = done + stretch.lane, stretch.source
        for i in range(stretch.first, stretch.end if walk < len(tape.cursor) else stretch.first):
            if len(tape.node):
                tape.node[tape.cursor[walk]] = source
                tape.length[tape.cursor[walk]] = steps.pool[i].length
            tape.cursor[walk] += 1
            source = steps.pool[i].target


def _batches(s: _Sampling, lo: int, hi: int, done: int) -> int:
    """Go on from `done` walks for a while, and return how many are done then."""
    w, out, lanes, budget = s.visits, s.out, i64(hi), SLICE_MOVES
    while done < len(out.lengths) and budget > 0:
        wanted, turn = min(lanes, len(out.lengths) - done), done % len(out.starts)
        for lane in range(lanes):
            s.start[lane] = out.starts[u64(turn)]
            turn = turn + 1 if turn + 1 < len(out.starts) else 0
        moves = -1
        while moves < 0:
            moves = call(s.walk, done // lanes + 1)
            budget -= abs(moves)
            _write(s.steps, s.tape, done)
        for i in range(w.end[0] if s.far else u64(0)):
            prefetch(out.sums, w.node[i])
        for i in range(w.end[0]):
            if w.lane[i] < wanted:
                sums = out.sums[w.node[i]]
                deviation = w.length[w.lane[i]] - w.before[i] - sums.centre
                sums.covers += 1
                sums.total += deviation
                sums.squares += deviation * deviation
        for lane in range(wanted):
            out.lengths[u64(done + lane)] = w.length[lane]
        done += wanted
    return done
