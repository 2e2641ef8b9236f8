"""The contract of an adversary.

Each edge keeps its length or follows a *channel*, whose value the adversary writes before each
epoch. A node's value is linear in the channels, so regret stays exact at a cost of one term a
channel. Lengths here are in the user's units.
"""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastwalk.arrays import Floats, Ints, Words
from fastwalk.graphs.graph import Graph
from fastwalk.jit import jitable
from fastwalk.strategies.base import Strategy

State = TypeVar("State")

FIXED = -1


class Arena(NamedTuple):
    """All that an adversary knows beforehand."""

    graph: Graph
    playable: Ints
    """The graph's playable nodes. The v that `played` gets is a position in this."""
    epochs: int

    def node(self, label: str | None, default: int = 0) -> int:
        """The graph's node of that label, or without one the playable node at `default`."""
        return int(self.playable[default]) if label is None else self.graph.index(label)

    def by_source(self, *nodes: int) -> Ints:
        """Channel i for the edges that leave `nodes[i]`, and one more for all other edges."""
        channel = np.full(self.graph.nodes, len(nodes))
        channel[list(nodes)] = np.arange(len(nodes))
        return channel[self.graph.source]


class Channels(NamedTuple):
    of_edge: Ints
    """Each edge's channel, counted from 0, or −1 where it keeps its length."""
    mean: Floats
    """Each channel's mean over the run, roughly. The node that is best under these is the one that
    realised regret is measured against."""
    longest: float = 1.0
    """The highest value that a channel can take."""


@dataclass(frozen=True)
class Adversary(Strategy, Generic[State]):
    """A rule for the lengths of edges in each epoch. Its dataclass fields are its parameters."""

    HOOKS = ("set_lengths", "played")
    REQUIRED = ("channels", "start", "set_lengths")

    def channels(self, arena: Arena) -> Channels:
        raise NotImplementedError

    def start(self, arena: Arena, lanes: int) -> State:
        """The state before the first epoch. This is ordinary Python; the hooks are compiled."""
        raise NotImplementedError

    @staticmethod
    def set_lengths(s: Any, value: Floats, lane: int, t: int, rng: Words) -> None:
        """Write `value[channel, lane]` for epoch t, before the policy selects."""

    @staticmethod
    def played(s: Any, v: int, lane: int, t: int) -> None:
        """See what the policy played in epoch t."""


@jitable
def clip(length: float) -> float:
    """Into [0, 1], where the paper keeps lengths."""
    return min(max(length, 0.0), 1.0)
