"""A setup with its root seed, checkpoints and records: all that it takes to start a block."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from fastwalk.arrays import Ints, zeros
from fastwalk.engine import trees
from fastwalk.engine.epoch import Block, Rules
from fastwalk.engine.ledger import start_ledger
from fastwalk.engine.select import Choice
from fastwalk.engine.setup import Setup
from fastwalk.engine.walk import start_walks
from fastwalk.rng import Purpose, streams

Tick = Callable[[int], None]
"""Hears how many more seed-epochs are done. It may raise to abandon the work."""


@dataclass(frozen=True)
class Job:
    setup: Setup
    root: int
    checkpoints: Ints
    record: Collection[str]

    @functools.cached_property
    def rules(self) -> Rules:
        policy, adversary = self.setup.policy, self.setup.adversary
        visiting = policy.defines("observe") or "covers" in self.record
        # A tree must hear of every node whose index can have changed.
        visiting |= self.setup.tree and policy.defines("transition")
        opponent = type(adversary) if adversary else None
        return Rules(type(policy), opponent, self.setup.tree, visiting, self.setup.lane_axes)

    @property
    def lane_bytes(self) -> int:
        """About the working memory of one lane, its results included."""
        setup = self.setup
        counts = len({"plays", "covers"}.intersection(self.record))
        per_node = 28 * self.rules.visiting + 32 * setup.tree + 8 * counts
        channels = len(setup.channels.mean) if setup.channels else 0
        per_lane = 256 + 16 * channels + 8 * len(self.checkpoints) * (1 + len(self.record))
        return setup.state_bytes + setup.nodes * per_node + per_lane

    def start(self, seeds: range) -> Block:
        setup, lanes = self.setup, len(seeds)
        walking, choosing, opposing, rivalling = (streams(self.root, p, seeds) for p in Purpose)
        walks = start_walks(
            setup.table, walking, len(setup.values.slope), visits=self.rules.visiting
        )
        node = trees.SUM if setup.policy.selection() == "weight" else trees.MATCH
        choice = Choice(
            rng=choosing,
            play=zeros(lanes, np.uint32),
            level=zeros(lanes),
            mark=zeros(lanes),
            tree=zeros((lanes, setup.nodes if setup.tree else 0), node),
            fault=zeros(lanes, np.uint8),
            nodes=setup.nodes,
            warm_up=setup.nodes if setup.policy.warms_up else 0,
        )
        clock = np.ones((2, lanes), np.int64)
        clock[1] = np.count_nonzero(self.checkpoints == 0)
        return Block(
            *setup.states(lanes),
            adversary_rng=opposing,
            longest=setup.longest,
            choice=choice,
            walks=walks,
            estimates=zeros(len(walks.before) if setup.policy.defines("estimate") else 0),
            book=start_ledger(setup.values, self.checkpoints, rivalling, self.record),
            clock=clock,
        )
