"""The policy that defeats Theorem 7's instance as printed.

There, all edges have one length in an epoch, but for the best node's exit. So a walk whose last
step is longer than the one before it has just left from the best node. Until one does, play the
nodes in turn. It is a counterexample, and no good anywhere else.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.policies.base import Policy, Problem


class Watch(NamedTuple):
    found: Ints  # [lane]: the best node, or −1
    previous: Floats  # [lane]: the length of this walk's last step, infinite before its first
    nodes: int
    exit: int


@dataclass(frozen=True)
class DetectCommit(Policy[Watch]):
    """Commits to the first node whose exit edge is longer than the edge before it."""

    name = "detect-commit"
    warms_up = False
    cost = "1"

    def start(self, problem: Problem, lanes: int) -> Watch:
        return Watch(np.full(lanes, -1), np.full(lanes, np.inf), problem.nodes, problem.all_nodes)

    @staticmethod
    def choose(s: Watch, lane: int, t: int, rng: Words) -> int:
        return int(s.found[lane]) if s.found[lane] >= 0 else (t - 1) % s.nodes

    @staticmethod
    def transition(s: Watch, source: int, target: int, lane: int, length: float) -> None:
        longer_exit = target == s.exit and length > s.previous[lane]
        if longer_exit and s.found[lane] < 0 and source < s.nodes:
            s.found[lane] = source
        s.previous[lane] = np.inf if target == s.exit else length
