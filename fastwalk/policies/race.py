"""What the built-in rules share: when to look at the data, when to stop, and how plays are planned.

At a look, the leader is the node with the highest estimated value. For each rival, let Δ be its
estimated gap plus ε, and V and S the variance and the third moment of that estimate, signed so that
S > 0 where rare events would favour the rival. The evidence against the rival is

    Z = Δ² / (2V + (4/3)·Δ·max(S, 0)/V),

which is a log-likelihood ratio to third order. After t walks, the asymptotic test is passed if
every Z exceeds

    β = ln(c²·(1 + ln(t/K)) / δ),

where c counts the leader and the nodes less than ε behind it: any of them may lead by luck, and
any may be the best, held back by a few unlucky samples.

Samples can't show the variance of what hasn't happened yet. So each mean's variance counts β/2
phantom samples, each as far from the mean as one step could put it in the rival's favour. Where
nothing has varied, Z then exceeds β just when so rare a step would have shown with chance 1 − e^−β.

That test is cheap, but has no proof. So by default passing it only earns a hearing by the one in
`proof`, which then plans the plays until the next look.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fastwalk.arrays import Flags, Floats, Ints
from fastwalk.errors import FastwalkError
from fastwalk.jit import jitable
from fastwalk.policies import proof
from fastwalk.policies.base import Problem, Rule, State

# The share by which the walks grow between looks: the least, and what is added far from stopping.
NEAR_GROWTH, FAR_GROWTH = 0.01, 0.1
PROOF_GROWTH = 0.3  # Looks at the proof cost more, so they add this share of what it still lacks.
PLAN_SHARE = 16  # A node is played again for this fraction of its plays so far, before a new plan.
TINY = 1e-150  # This keeps a variance above 0 where all lengths are 0.


class Race(NamedTuple):
    """Each array's first axis is the lane."""

    played: Ints  # [lane, playable node]
    seen: Ints  # [lane, playable node]: the plays whose walks have arrived
    walks: Ints  # their sum
    next_look: Ints  # the walks at which it is due
    value: Floats  # [lane, playable node]: the estimates at the last look
    strength: Floats  # [lane, playable node]: Z·V, which further samples should leave as it is
    expected: Floats  # [lane, node]: its samples, once all that is planned has arrived
    leader: Ints  # −1 until the first look
    done: Flags
    planned: Ints  # the node to play next
    repeats: Ints  # for so many more epochs
    proving: Flags  # whether the last look was at the proof
    proof: proof.Proof
    log_delta: float
    epsilon: float  # in the hooks' units, as `longest` is
    longest: float  # the longest step


@dataclass(frozen=True)
class Racing(Rule[State]):
    """A rule whose state holds a `race`."""

    knows = ("remaining",)
    warms_up = False  # A race takes its own turns, so that it can count the plays on their way.

    test: Literal["proved", "asymptotic"] = field(default="proved", kw_only=True)
    remaining: float | None = field(default=None, kw_only=True)
    """However long a walk has lasted, at most this much more is expected."""

    def check(self) -> None:
        self.require("remaining", self.remaining is None or self.remaining >= 0, "0 or more")

    def resolve(self, problem: Problem) -> Self:
        if self.test == "asymptotic" or self.remaining is not None:
            return self
        return replace(self, remaining=problem.remaining)

    def _doubts(self, problem: Problem) -> list[str]:
        given = self.remaining if self.test == "proved" else None
        if given is None or given >= problem.remaining * (1 - 1e-9):
            return []
        return [
            f"{self.describe()} may err more often than delta allows, since remaining is "
            f"{problem.remaining:.4g} here. Leave it out, and the run works it out."
        ]

    def _check_log(self) -> None:
        if self.test == "proved" and self.reads() != ["reward"]:
            raise FastwalkError(
                f"{self.name}'s proof needs walks that are Markov, and recorded visits aren't. Use "
                f"track-reward or even-split, or do without a proof: {self.name}:test=asymptotic."
            )
        super()._check_log()

    def start_race(self, problem: Problem, lanes: int, sampled: int, samples: str) -> Race:
        """`sampled` is the number of nodes that it estimates, and `samples` those of its proof."""
        shape, unit = (lanes, problem.nodes), max(problem.longest, 1.0)
        return Race(
            played=np.zeros(shape, np.int64),
            seen=np.zeros(shape, np.int64),
            walks=np.zeros(lanes, np.int64),
            next_look=np.full(lanes, problem.nodes, np.int64),
            value=np.zeros(shape),
            strength=np.zeros(shape),
            expected=np.zeros((lanes, sampled)),
            leader=np.full(lanes, -1, np.int64),
            done=np.zeros(lanes, bool),
            planned=np.zeros(lanes, np.int64),
            repeats=np.zeros(lanes, np.int64),
            proving=np.zeros(lanes, bool),
            proof=proof.start(
                lanes,
                problem.nodes if self.test == "proved" else 0,
                remaining=(self.remaining or 0.0) / unit,
                epsilon=self.epsilon / unit,
                delta=self.delta,
                samples=samples,
            ),
            log_delta=math.log(self.delta),
            epsilon=self.epsilon / unit,
            longest=problem.longest / unit,
        )

    @staticmethod
    def stop(s: Any, lane: int, t: int) -> bool:
        return bool(s.race.done[lane])


@jitable
def highest(values: Floats) -> int:
    """The place of the highest value, and the first of any that tie."""
    best = 0
    for v in range(len(values)):
        if values[v] > values[best]:
            best = v
    return best


@jitable
def on_the_way(r: Race, v: int, lane: int) -> int:
    """The plays of v whose walks haven't arrived."""
    return int(max(r.played[lane, v] - r.seen[lane, v], 0))


@jitable
def count_walk(r: Race, v: int, lane: int) -> bool:
    """Count a walk from v, and return whether a look is now due."""
    r.seen[lane, v] += 1
    r.walks[lane] += 1
    if r.walks[lane] < r.next_look[lane] or r.done[lane]:
        return False
    all_seen = True
    for node in range(r.seen.shape[1]):
        all_seen &= r.seen[lane, node] > 0
    return all_seen


@jitable
def begin_look(r: Race, lane: int) -> float:
    """Find the leader among the new values, and return β."""
    r.leader[lane] = leader = highest(r.value[lane])
    nodes, close = r.value.shape[1], 1
    for v in range(nodes):
        close += v != leader and r.value[lane, leader] - r.value[lane, v] < r.epsilon
    return math.log(close * close * (1.0 + math.log(r.walks[lane] / nodes))) - r.log_delta


@jitable
def with_phantoms(variance: float, samples: float, reach: float, threshold: float) -> float:
    """The variance of one sample, allowing for unseen ones that lie `reach` from the mean."""
    return variance + 0.5 * threshold * reach * reach / samples


@jitable
def evidence(r: Race, v: int, lane: int, variance: float, third: float) -> float:
    """Z against the rival v, from V and S."""
    gap = r.value[lane, r.leader[lane]] - r.value[lane, v] + r.epsilon
    variance += TINY
    z = gap * gap / (2.0 * variance + 4.0 / 3.0 * gap * max(third, 0.0) / variance)
    r.strength[lane, v] = z * variance
    return float(z)


@jitable
def end_look(r: Race, lane: int, weakest: float, threshold: float) -> None:
    """Stop, or set the next look. `weakest` is the least Z. Looks come closer near the end."""
    passed = weakest > threshold
    r.repeats[lane], r.proving[lane] = 0, passed and proof.is_wanted(r.proof)
    if r.proving[lane]:
        short = 1.0 - proof.check(r.proof, lane, r.leader[lane], r.value[lane], r.seen[lane])
        passed, growth = short <= 0.0, NEAR_GROWTH + PROOF_GROWTH * short
    else:
        short = 1.0 - weakest / threshold
        growth = NEAR_GROWTH + FAR_GROWTH * short * short
    if passed:
        r.done[lane] = True
    else:
        r.next_look[lane] = r.walks[lane] + max(int(growth * r.walks[lane]), 1)


@jitable
def needs_plan(r: Race, lane: int) -> bool:
    """Whether the last plan has run out, in a race that is under way."""
    return bool(r.repeats[lane] == 0 and r.leader[lane] >= 0 and not r.done[lane])


@jitable
def called_for(r: Race, lane: int, t: int) -> int:
    """The node that the race itself needs to have played, or −1 if the rule may choose.

    First comes the one with the fewest samples, if they are under √t − K/2. Without this, two equal
    nodes can take all plays while the best is left with a few unlucky ones.
    """
    nodes, fewest = r.value.shape[1], 0
    for v in range(nodes):
        if r.expected[lane, v] < r.expected[lane, fewest]:
            fewest = v
    if r.expected[lane, fewest] < math.sqrt(t) - 0.5 * nodes:
        return fewest
    if r.proving[lane]:
        return proof.most_telling(r.proof, lane, r.leader[lane], r.played[lane], r.seen[lane])
    return -1


@jitable
def plan(r: Race, v: int, lane: int) -> int:
    """Play v next, and return for how many epochs."""
    r.planned[lane], r.repeats[lane] = v, 1 + r.played[lane, v] // PLAN_SHARE
    return int(r.repeats[lane])


@jitable
def next_play(r: Race, lane: int, t: int) -> int:
    """What is planned, or with no plan each node in turn. Once it is done, the leader."""
    if r.done[lane]:
        v = r.leader[lane]
    elif r.repeats[lane]:
        v = r.planned[lane]
        r.repeats[lane] -= 1
    else:
        v = (t - 1) % r.value.shape[1]
    r.played[lane, v] += 1
    return int(v)
