"""An experiment made ready for kernels: checked, renumbered and tabulated."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastwalk.adversaries.base import FIXED, Adversary, Arena, Channels
from fastwalk.arrays import Ints
from fastwalk.engine import world
from fastwalk.engine.ledger import Values
from fastwalk.engine.moves import Moves
from fastwalk.errors import FastwalkError
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits
from fastwalk.policies.base import Policy
from fastwalk.policies.problem import Problem
from fastwalk.strategies.blame import blaming

Axes = tuple[tuple[int, ...], ...]

TREE_NODES = 1024  # from here on, a tree selects faster than a scan
MOST_SLOPES = 25_000_000  # nodes × channels: exact regret needs a float for each


class Setup:
    def __init__(
        self,
        source: Graph | Visits,
        playable: Ints,
        policy: Policy[Any],
        adversary: Adversary[Any] | None,
        epochs: int,
    ) -> None:
        self.source, self.adversary, self.epochs = source, adversary, epochs
        self.nodes = len(playable)
        graph = source.graph if isinstance(source, Visits) else source
        self.arena = Arena(graph, playable, epochs)
        self.order = world.playable_first(graph.nodes, playable)
        self.problem = Problem(graph, self.order, self.nodes, epochs, policy.knows)
        self.name = policy.name + (f" against {adversary.name}" if adversary else "")
        with blaming(self.name):
            self.policy = policy.resolve(self.problem)
            self.channels = _checked(adversary.channels(self.arena), self) if adversary else None
        self.longest = self.channels.longest if self.channels else 0.0
        self.tree = policy.local and self.nodes >= TREE_NODES
        self.tree &= policy.selection() in ("mean", "weight")

    @functools.cached_property
    def longest_edge(self) -> float:
        kept = self.source.length
        if self.channels:
            kept = kept[self.channels.of_edge == FIXED]
        return max(float(kept.max(initial=0)), self.longest)

    @functools.cached_property
    def table(self) -> Moves:
        unit, steps = max(self.longest_edge, 1.0), self.policy.defines("transition")
        return world.table(self.source, self.order, self.nodes, self.channels, unit, steps)

    @functools.cached_property
    def values(self) -> Values:
        return world.values(self.source, self.arena.playable, self.channels)

    def states(self, lanes: int) -> tuple[Any, Any]:
        """The policy's and the adversary's, before the first epoch."""
        states = self._start(lanes)
        if not axes_of(states, lanes).issuperset(self.lane_axes):  # kernels count on this
            raise FastwalkError(f"{self.name}: an array from start() has too few or many lanes.")
        return states

    def _start(self, lanes: int) -> tuple[Any, Any]:
        with blaming(self.name):
            policy = self.policy.start(self.problem, lanes)
            adversary = self.adversary.start(self.arena, lanes) if self.adversary else 0
        for strategy, state in (self.policy, policy), (self.adversary, adversary):
            if (
                strategy
                and strategy.is_plugin()
                and not all(_is_plain(x) for _, x in leaves(state))
            ):
                raise FastwalkError(
                    f"{strategy.name}.start must return a NamedTuple of numbers and NumPy arrays "
                    "of numbers."
                )
        return policy, adversary

    @functools.cached_property
    def state_bytes(self) -> int:
        """What each further lane adds to the states."""
        return self._growth[0]

    @property
    def lane_axes(self) -> Axes:
        """The axes, of the arrays in the states, that run over the lanes."""
        return self._growth[1]

    @functools.cached_property
    def _growth(self) -> tuple[int, Axes]:
        one, two = self._start(1), self._start(2)
        sizes = [sum(np.asarray(x).nbytes for _, x in leaves(states)) for states in (one, two)]
        return sizes[1] - sizes[0], tuple(sorted(axes_of(one, 1) & axes_of(two, 2)))


def leaves(state: Any, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """The arrays and numbers in nested tuples, each after the path to it."""
    if isinstance(state, tuple):
        for place, part in enumerate(state):
            yield from leaves(part, (*path, place))
    else:
        yield path, state


def axes_of(state: Any, size: int) -> set[tuple[int, ...]]:
    shapes = ((path, np.shape(leaf)) for path, leaf in leaves(state))
    return {(*path, axis) for path, shape in shapes for axis, n in enumerate(shape) if n == size}


def _is_plain(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | int | float) and (
        np.asarray(leaf).dtype.kind in "biuf"
    )


def _checked(channels: Any, setup: Setup) -> Channels:
    graph, who = setup.arena.graph, setup.adversary and setup.adversary.name
    if not isinstance(channels, Channels):
        raise FastwalkError(f"{who}.channels must return a fastwalk.Channels.")
    of_edge, mean = np.asarray(channels.of_edge), np.asarray(channels.mean, float)
    if mean.ndim != 1 or not len(mean) or not np.isfinite(mean).all():
        raise FastwalkError(f"{who}.channels must give a finite mean for each channel.")
    whole = of_edge.shape == (graph.edges,) and of_edge.dtype.kind in "iu"
    if not whole or of_edge.min() < FIXED or of_edge.max() >= len(mean):
        raise FastwalkError(
            f"{who}.channels must give each of the {graph.edges:,} edges a whole number from "
            f"-1 to {len(mean) - 1}."
        )
    if not 0 <= channels.longest < np.inf:
        raise FastwalkError(f"{who}.channels must declare a finite longest length.")
    if graph.nodes * len(mean) > MOST_SLOPES:
        raise FastwalkError(
            f"{who} varies {len(mean):,} lengths on {graph.nodes:,} nodes, and exact regret allows "
            f"a product of {MOST_SLOPES:,}. Use a smaller graph, or an adversary with few "
            "channels, such as gaussian-exit or switch."
        )
    return Channels(of_edge.astype(np.int64), mean, float(channels.longest))
