"""The tests of `even-split`, with each play going where it tells most."""

import math
from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.jit import jitable
from fastwalk.policies import race
from fastwalk.policies.even_split import EvenSplit, Rewards


@jitable
def _most_telling(s: Rewards, lane: int) -> int:
    """The leader or the rival with the least Z: the one whose next reward would cut V more."""
    r, leader = s.race, s.race.leader[lane]
    top_variance = s.variance[lane, leader] / r.expected[lane, leader] + race.TINY
    rival, weakest = leader, math.inf
    for v in range(s.variance.shape[1]):
        z = r.strength[lane, v] / (s.variance[lane, v] / r.expected[lane, v] + top_variance)
        if v != leader and z < weakest:
            rival, weakest = v, z
    gain = s.variance[lane, rival] / r.expected[lane, rival] ** 2
    return int(rival if gain >= top_variance / r.expected[lane, leader] else leader)


@dataclass(frozen=True)
class TrackReward(EvenSplit):
    """Plays the leader or its closest rival, until the rewards show which is best."""

    name = "track-reward"
    cost = "K"

    @staticmethod
    def choose(s: Rewards, lane: int, t: int, rng: Words) -> int:
        r = s.race
        if race.needs_plan(r, lane):
            v = race.called_for(r, lane, t)
            v = v if v >= 0 else _most_telling(s, lane)
            r.expected[lane, v] += race.plan(r, v, lane)
        return race.next_play(r, lane, t)
