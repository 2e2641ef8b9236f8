"""The CPU driver: blocks of seeds in lockstep, one after another."""

import threading
import time
from collections.abc import Callable, Iterator

from fastwalk.arrays import u32
from fastwalk.engine import faults, sizing
from fastwalk.engine.epoch import Block, Rules, assemble
from fastwalk.engine.job import Job, Tick
from fastwalk.engine.ledger import Ledger, close
from fastwalk.engine.moves import Moves
from fastwalk.engine.walk import walker
from fastwalk.jit import aligner, interpreted, kernel

Loop = Callable[[Moves, Block, int, int], None]

_loops: dict[str, Loop] = {}
_building = threading.Lock()


def loop(rules: Rules) -> Loop:
    """The kernel for `rules`. Those of plug-ins aren't kept on disk."""
    with _building:
        key = rules.key
        if key not in _loops:
            _loops[key] = kernel(_epochs(rules), variant=None if rules.guarded else key)
        return _loops[key]


def _epochs(rules: Rules) -> Loop:
    begin, take, learn = assemble(rules)
    walk, scanning = walker(take, rules.visiting), not rules.tree
    align = aligner(rules.lane_axes)

    def epochs(table: Moves, block: Block, last: int, budget: int) -> None:
        """Run until epoch `last` is done, or about `budget` moves' worth of work."""
        lo, hi = u32(0), u32(len(block.walks.length))
        b = align(block, hi)
        t, checkpoint = b.clock[0, 0], b.clock[1, 0]
        scan = hi * (len(b.walks.value) + b.choice.nodes * scanning) // 8
        while t <= last and budget > 0:
            begin(b, lo, hi, t)
            visits, moves = walk(table, b.walks, b.policy, t)
            learn(table, b, lo, hi, visits, 1, t)
            if t == b.book.epochs[checkpoint]:
                close(b.book, table.unit, checkpoint, lo, hi)
                checkpoint += 1
            budget -= moves + visits + (scan if t >= b.choice.warm_up else 0)
            t += 1
            b.clock[0, 0], b.clock[1, 0] = t, checkpoint

    return epochs


def rehearse(job: Job) -> None:
    """Compile the kernel. A plug-in also plays its first epochs, where most mistakes show."""
    if job.rules.guarded:
        faults.check_lanes(job, loop(job.rules))
    else:
        loop(job.rules)(job.setup.table, job.start(range(1)), 0, 0)


def run(job: Job, seeds: range, width: int | None, tick: Tick, checked: bool) -> Iterator[Ledger]:
    """The ledger of each block of `seeds`. If `checked`, nothing is compiled."""
    compiled = loop(job.rules)
    epochs = faults.watched(job, interpreted(compiled)) if checked else compiled
    last, budget, width = job.setup.epochs, 100_000, width or sizing.width(job, 1)
    for first in range(0, len(seeds), width):
        lanes = seeds[first : first + width]
        block = job.start(lanes)
        while (t := int(block.clock[0, 0])) <= last:
            began = time.perf_counter()
            with faults.explained(job, lanes, block, compiled):
                epochs(job.setup.table, block, last, budget)
            faults.check(job, block.choice.fault)
            if block.clock[0, 0] <= last:
                budget = sizing.next_budget(budget, time.perf_counter() - began)
            tick((int(block.clock[0, 0]) - t) * len(lanes))
        yield block.book
