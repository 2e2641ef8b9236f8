"""A rule that fits the chain, so that every step of a walk is a sample of the node that it leaves.

Let x be a step's length plus its target's value. Node i has n_i samples of x, with the mean μ̂_i,
the variance σ_i² and the third moment m_i. A walk from the rival leaves i c_i = N̂_vi − N̂_*i more
times than one from the leader does. In the terms of `race`,

    V = Σ_i c_i² σ_i² / n_i        S = Σ_i c_i³ m_i / n_i².

A phantom is a longest step to the node of highest value where c_i > 0, and otherwise earns nothing.
It plays the node u that cuts the closest rival's V fastest: the highest Σ_i N̂_ui c_i² σ_i² / n_i².

Its proof bets on every stretch of a walk from the leader or a rival, wherever the walk began.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Words, zeros
from fastwalk.jit import jitable
from fastwalk.policies import proof, race
from fastwalk.policies.arithmetic import add_scaled, padded
from fastwalk.policies.base import Problem
from fastwalk.policies.model import Model, ModelBased, fit
from fastwalk.policies.race import Race, Racing

PAIR_NODES = 64  # The proof keeps 2.6 kB for each ordered pair, of up to so many playable nodes.

_count_step = jitable(ModelBased.transition)


class Tracking(NamedTuple):
    race: Race
    model: Model
    squares: Floats  # [lane, source, target]: the sum of squared lengths
    cubes: Floats  # [lane, source]
    # The next two are as of the last look. The last axis of the rest is padded, to vectorise.
    visits: Floats  # [lane, node i, playable node u]: N̂_ui
    load: Floats  # [lane, node i, rival]: c_i² σ_i², with the phantoms
    sums: Floats  # [lane, 2, playable node]: room for sums over i


@jitable
def _moments(s: Tracking, i: int, lane: int) -> tuple[float, float]:
    """The sums of the squares and of the cubes of x − μ̂_i, over the steps from i."""
    m = s.model
    second, third = 0.0, s.cubes[lane, i]
    for j in range(len(m.value)):
        rise, count = m.value[j, lane] - m.value[i, lane], m.counts[lane, i, j]
        length, square = m.lengths[lane, i, j], s.squares[lane, i, j]
        second += square + rise * (2.0 * length + rise * count)
        third += rise * (3.0 * square + rise * (3.0 * length + rise * count))
    return max(second, 0.0), third


@jitable
def _look(s: Tracking, lane: int) -> None:
    """Refit the chain, weigh the evidence against each rival, and stop if it is enough."""
    r, m, nodes = s.race, s.model, s.race.value.shape[1]
    top = fit(m, lane)
    for v in range(nodes):
        r.value[lane, v], s.sums[lane, 0, v], s.sums[lane, 1, v] = m.value[v, lane], 0.0, 0.0
    threshold, weakest = race.begin_look(r, lane), math.inf
    leader = r.leader[lane]
    for i in range(s.cubes.shape[1]):
        n, value = max(m.leaves[lane, i], 1.0), m.value[i, lane]
        second, third = _moments(s, i, lane)
        rising = race.with_phantoms(second / n, n, r.longest + top - value, threshold)
        falling = race.with_phantoms(second / n, n, value, threshold)
        share, third, expected = 1.0 / n, third / (n * n * n), n
        for v in range(nodes):
            s.visits[lane, i, v] = m.matrix[lane, v, i]
            expected += race.on_the_way(r, v, lane) * m.matrix[lane, v, i]
            more = m.matrix[lane, v, i] - m.matrix[lane, leader, i]
            s.load[lane, i, v] = more * more * (rising if more > 0.0 else falling)
            s.sums[lane, 0, v] += s.load[lane, i, v] * share
            s.sums[lane, 1, v] += more * more * more * third
        r.expected[lane, i] = expected
    for v in range(nodes):
        if v != leader:
            z = race.evidence(r, v, lane, s.sums[lane, 0, v], s.sums[lane, 1, v])
            weakest = min(weakest, z)
    race.end_look(r, lane, weakest, threshold)


@jitable
def _most_telling(s: Tracking, lane: int) -> int:
    """The node whose walks would cut the closest rival's V fastest."""
    r, nodes, all_nodes = s.race, s.race.value.shape[1], s.cubes.shape[1]
    for v in range(nodes):
        s.sums[lane, 0, v], s.sums[lane, 1, v] = race.TINY, 0.0
    for i in range(all_nodes):
        add_scaled(s.sums[lane, 0], s.load[lane, i], 1.0 / r.expected[lane, i])
    rival, weakest = 0, math.inf
    for v in range(nodes):
        z = r.strength[lane, v] / s.sums[lane, 0, v]
        if v != r.leader[lane] and z < weakest:
            rival, weakest = v, z
    for i in range(all_nodes):
        gain = s.load[lane, i, rival] / r.expected[lane, i] ** 2
        add_scaled(s.sums[lane, 1], s.visits[lane, i], gain)
    return race.highest(s.sums[lane, 1, :nodes])


@dataclass(frozen=True)
class TrackModel(Racing[Tracking]):
    """Learns the chain, and starts each walk where it best tells the leader from its rivals."""

    name = "track-model"
    cost = "K², and K³ a refit"
    most_nodes = ModelBased.most_nodes
    instead = "track-reward"

    def start(self, problem: Problem, lanes: int) -> Tracking:
        nodes, all_nodes = padded(problem.nodes), problem.all_nodes
        samples = "pairs" if problem.nodes <= PAIR_NODES else "nodes"
        return Tracking(
            race=self.start_race(problem, lanes, all_nodes, samples),
            model=ModelBased().start(problem, lanes),
            squares=np.zeros((lanes, all_nodes, all_nodes + 1)),
            cubes=np.zeros((lanes, all_nodes)),
            visits=zeros((lanes, all_nodes, nodes)),
            load=zeros((lanes, all_nodes, nodes)),
            sums=zeros((lanes, 2, nodes)),
        )

    @staticmethod
    def choose(s: Tracking, lane: int, t: int, rng: Words) -> int:
        r = s.race
        if race.needs_plan(r, lane):
            u = race.called_for(r, lane, t)
            u = u if u >= 0 else _most_telling(s, lane)
            repeats = race.plan(r, u, lane)
            for i in range(s.cubes.shape[1]):
                r.expected[lane, i] += repeats * s.visits[lane, i, u]
        return race.next_play(r, lane, t)

    @staticmethod
    def transition(s: Tracking, source: int, target: int, lane: int, length: float) -> None:
        _count_step(s.model, source, target, lane, length)
        s.squares[lane, source, target] += length * length
        s.cubes[lane, source] += length * length * length
        if proof.is_wanted(s.race.proof):
            proof.follow_step(s.race.proof, lane, source, target, length)

    @staticmethod
    def reward(s: Tracking, v: int, lane: int, length: float) -> None:
        if proof.is_wanted(s.race.proof):
            proof.end_walk(s.race.proof, lane)
        if race.count_walk(s.race, v, lane):
            _look(s, lane)

    @staticmethod
    def recommend(s: Tracking, lane: int) -> int:
        if s.race.done[lane]:
            return int(s.race.leader[lane])
        fit(s.model, lane)  # Plays follow the last look's copies, so this changes none of them.
        return race.highest(s.model.value[: s.race.value.shape[1], lane])
