"""The engine's walks, a batch of lanes at a time, tallied by first visit or written out."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwalk.arrays import Floats, Ints, u64
from fastwalk.engine import sizing, world
from fastwalk.engine.moves import Moves
from fastwalk.engine.walk import Walks, mover, start_walks, walker
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.jit import jitable, kernel, prefetch, record
from fastwalk.rng import Purpose, streams

LANES = 256
SLICE_MOVES = 2_000_000  # kernels return this often, so that Ctrl-C works

# Samples are summed about a centre, so that their variance loses no digits to cancellation.
SUMS = record(centre=np.float64, covers=np.int64, total=np.float64, squares=np.float64)


class Tape(NamedTuple):
    """Where steps are written. With no room in `node`, they are only counted."""

    cursor: Ints  # [walk]: the place of its next step
    node: Ints
    length: Floats


class Tally(NamedTuple):
    starts: Ints  # taken in turn
    sums: NDArray[Any]  # [node] of SUMS
    lengths: Floats  # [walk]


def tally(graph: Graph, starts: Ints, walks: int, seed: int, tape: Tape | None = None) -> Tally:
    """Take `walks` walks. The same seed gives the same ones, with or without a `tape`."""
    lanes = sizing.lanes_for(graph, 4 * graph.nodes, 2, min(LANES, walks))
    table = world.table(graph, np.arange(graph.nodes), graph.nodes, steps=tape is not None)
    batch = start_walks(table, streams(seed, Purpose.WALKS, range(lanes)), 0, visits=True)
    out = Tally(starts.astype(np.uint32), np.zeros(graph.nodes, SUMS), np.empty(walks))
    out.sums["centre"] = analysis.values(graph)
    done, batches = 0, _batches(tape is not None)
    while done < walks:
        done = batches(table, batch, out, tape or blank_tape(0), done)
    return out


def blank_tape(walks: int) -> Tape:
    return Tape(np.zeros(walks, np.int64), np.empty(0, np.int32), np.empty(0))


@jitable
def _write(s: tuple[Tape, int], source: int, target: int, lane: int, length: float) -> None:
    tape, walk = s[0], s[1] + lane
    if walk < len(tape.cursor):
        if len(tape.node):
            tape.node[tape.cursor[walk]], tape.length[tape.cursor[walk]] = source, length
        tape.cursor[walk] += 1


@functools.cache
def _batches(taping: bool) -> Callable[[Moves, Walks, Tally, Tape, int], int]:
    walk = walker(mover(_write if taping else None, False), True)

    def batches(table: Moves, w: Walks, out: Tally, tape: Tape, done: int) -> int:
        """Go on from `done` walks for a while, and return how many are done then."""
        lanes, budget = len(w.length), SLICE_MOVES
        while done < len(out.lengths) and budget > 0:
            wanted, turn = min(lanes, len(out.lengths) - done), done % len(out.starts)
            for lane in range(lanes):
                w.node[lane] = out.starts[u64(turn)]
                turn = turn + 1 if turn + 1 < len(out.starts) else 0
            visits, moves = walk(table, w, (tape, done), done // lanes + 1)
            for i in range(visits * table.far):
                prefetch(out.sums, w.node[i])
            for i in range(visits):
                if w.lane[i] < wanted:
                    sums = out.sums[w.node[i]]
                    deviation = w.length[w.lane[i]] - w.before[i] - sums.centre
                    sums.covers += 1
                    sums.total += deviation
                    sums.squares += deviation * deviation
            for lane in range(wanted):
                out.lengths[u64(done + lane)] = w.length[lane]
            done, budget = done + wanted, budget - moves
        return done

    return kernel(batches, variant=str(taping))
