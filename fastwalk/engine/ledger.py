"""Regret, and the other records of a run.

Values are kept relative to the rival, the node that is best on average. Sums then grow only as
fast as regret does, and lose no digits to cancellation.
"""

from collections.abc import Collection
from typing import NamedTuple

from fastwalk import rng
from fastwalk.arrays import Floats, Ints, Words, i64, zeros
from fastwalk.engine.moves import Moves, pick
from fastwalk.engine.walk import Walks
from fastwalk.jit import jitable

RECORDS = ("plays", "covers", "reward", "realised")


class Values(NamedTuple):
    """A node falls short of the rival by gap[v] − Σ slope[c, v]·value[c], in the user's units."""

    gap: Floats
    slope: Floats
    rival: int


class Ledger(NamedTuple):
    values: Values
    epochs: Ints  # [checkpoint]
    rng: Words  # for the rival's walks
    lost: Floats  # [lane]: against the rival so far
    totals: Floats  # [channel, lane]: of its values so far
    earned: Floats  # [2, lane]: the lengths of the policy's walks so far, and of the rival's
    # The results. Those that weren't asked for have no rows.
    regret: Floats  # [lane, checkpoint]
    reward: Floats
    realised: Floats
    plays: Ints  # [lane, node]
    covers: Ints


def start_ledger(values: Values, epochs: Ints, streams: Words, record: Collection[str]) -> Ledger:
    lanes, (channels, nodes) = streams.shape[1], values.slope.shape
    rows = {name: lanes if name in record else 0 for name in RECORDS}
    return Ledger(
        values=values,
        epochs=epochs,
        rng=streams,
        lost=zeros(lanes),
        totals=zeros((channels, lanes)),
        earned=zeros((2, lanes)),
        regret=zeros((lanes, len(epochs))),
        reward=zeros((rows["reward"], len(epochs))),
        realised=zeros((rows["realised"], len(epochs))),
        plays=zeros((rows["plays"], nodes), i64),
        covers=zeros((rows["covers"], nodes), i64),
    )


@jitable
def charge(book: Ledger, play: Ints, value: Floats, lo: int, hi: int) -> None:
    """Enter this epoch's plays."""
    lanes = range(i64(lo), i64(hi))
    for lane in lanes:
        book.lost[lane] += book.values.gap[play[lane]]
    for c in range(len(book.totals)):
        for lane in lanes:
            book.lost[lane] -= book.values.slope[c, play[lane]] * value[c, lane]
        for lane in lanes:
            book.totals[c, lane] += value[c, lane]
    if len(book.plays):
        for lane in lanes:
            book.plays[lane, play[lane]] += 1


@jitable
def credit(book: Ledger, table: Moves, w: Walks, lo: int, hi: int) -> None:
    """Enter this epoch's walks, and walk from the rival if realised regret is wanted."""
    if len(book.reward) or len(book.realised):
        for lane in range(i64(lo), i64(hi)):
            book.earned[0, lane] += w.length[lane]
    if len(book.realised):
        for lane in range(i64(lo), i64(hi)):
            node = book.values.rival
            while node != table.exit:
                index = pick(table, node, rng.bits(book.rng, lane))
                book.earned[1, lane] += table.moves[index].length
                if len(table.channel):
                    book.earned[1, lane] += w.value[table.channel[index], lane] * table.scale
                node = i64(table.moves[index].target)


@jitable
def close(book: Ledger, unit: float, checkpoint: int, lo: int, hi: int) -> None:
    """Write a checkpoint: regret against the node that has been best until now."""
    gap, slope, t = book.values.gap, book.values.slope, book.epochs[checkpoint]
    for lane in range(i64(lo), i64(hi)):
        best = 0.0  # the rival's own lead, which nothing beats while lengths are fixed
        for v in range(len(gap) if len(slope) else 0):
            lead = -t * gap[v]
            for c in range(len(slope)):
                lead += slope[c, v] * book.totals[c, lane]
            best = max(best, lead)
        book.regret[lane, checkpoint] = book.lost[lane] + best
        if len(book.reward):
            book.reward[lane, checkpoint] = book.earned[0, lane] * unit
        if len(book.realised):
            book.realised[lane, checkpoint] = (book.earned[1, lane] - book.earned[0, lane]) * unit
