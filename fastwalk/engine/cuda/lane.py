"""What one GPU thread does: the engine's epochs, on its own lane.

Walks differ in length, so a loop over epochs would idle a warp until its longest walk had ended.
The loop here is over moves. A thread whose walk has ended begins its next epoch at once.
"""

from collections.abc import Callable

from fastwalk import rng
from fastwalk.arrays import i64, u32, u64
from fastwalk.engine.epoch import Block, Rules, assemble
from fastwalk.engine.ledger import close
from fastwalk.engine.moves import GOES_ON, Moves
from fastwalk.engine.walk import Walks, begin_listing, list_arrival, list_visit
from fastwalk.jit import jitable


def epochs(rules: Rules) -> Callable[[Moves, Block, int, int, int], None]:
    (begin, take, learn), visiting = assemble(rules), rules.visiting

    @jitable
    def move(table: Moves, b: Block, lane: int, place: u64, t: int) -> u64:
        """Take one move. Returns the place for the lane's next first visit."""
        w = b.walks
        bits = rng.bits(w.rng, lane)
        w.at[lane], length, visit = take(table, w, b.policy, w.at[lane], lane, bits)
        w.length[lane] += length
        return _list_move(table, w, visit, lane, place, t) if visiting else place

    @jitable
    def run(table: Moves, b: Block, lane: int, last: int, budget: int) -> None:
        """Run until epoch `last` is done, or the first epoch to end after `budget` moves."""
        w, lanes, lo, hi = b.walks, u64(len(b.walks.length)), u32(lane), u32(lane + 1)
        t, checkpoint, walking, place = b.clock[0, lane], b.clock[1, lane], False, u64(0)
        while walking or (t <= last and budget > 0):
            if not walking:
                begin(b, lo, hi, t)
                w.at[lane], w.length[lane], place = w.node[lane], 0.0, u64(lo) + lanes
                if visiting:
                    begin_listing(table, w, lane, t)
            place, budget = move(table, b, lane, place, t), budget - 1
            walking = w.at[lane] != table.exit
            if not walking:
                learn(table, b, lo, hi, i64(place), i64(lanes), t)
                if t == b.book.epochs[checkpoint]:
                    close(b.book, table.unit, checkpoint, lo, hi)
                    checkpoint += 1
                t += 1
        b.clock[0, lane], b.clock[1, lane] = t, checkpoint

    return run


@jitable
def _list_move(table: Moves, w: Walks, visit: int, lane: int, place: u64, t: int) -> u64:
    """A lane's first visits lie a row of lanes apart, so that a warp's are side by side."""
    lanes = u64(len(w.length))
    while visit > GOES_ON:
        inner = table.visits[visit]
        place += lanes * list_visit(w, place, inner.node, lane, inner.before, t)
        visit = inner.next
    if visit == GOES_ON:
        place += lanes * list_arrival(table, w, place, lane, t)
    return place
