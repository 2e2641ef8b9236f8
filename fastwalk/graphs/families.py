"""Families of graphs, by name and with parameters, and `load_graph`, which also takes a file.

The families are those of Wang, Yang and Wang's "Random Walk Bandits", regular shapes, random graphs
and one with a chosen gap and centrality.
"""

import dataclasses
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.errors import FastwalkError, unknown
from fastwalk.files import as_path
from fastwalk.graphs.edges import Edges, Numbered, check_size
from fastwalk.graphs.graph import Graph
from fastwalk.graphs.weights import GraphOptions
from fastwalk.specs import Spec

# A parameter's annotation may give its range, in words and as a test.
Size = Annotated[int, "at least 2", lambda n: n >= 2]
Chance = Annotated[float, "from 0 to 1", lambda p: 0 <= p <= 1]
BelowOne = Annotated[float, "at least 0 and below 1", lambda p: 0 <= p < 1]


class EdgeGroup(NamedTuple):
    """Edges, as arrays that broadcast together. What a node has left over goes to the exit."""

    source: ArrayLike
    target: ArrayLike
    probability: ArrayLike
    length: ArrayLike = 1.0


FAMILIES: dict[str, type["Family"]] = {}


@dataclass_transform(frozen_default=True)
class Family(Spec):
    """Graphs under a name. A subclass's fields are its parameters, and a name lists it."""

    uses_horizon: ClassVar[bool] = False
    is_complete: ClassVar[bool] = False  # whether every node may lead to every other
    default_adversary: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True)(cls)

    def check(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if hasattr(field.type, "__metadata__") and value is not None:
                words, holds = field.type.__metadata__
                self.require(field.name, holds(value), words)
        if hasattr(self, "best"):
            nodes = self.size()[0]
            self.require("best", 0 <= self.best < nodes, f"a node from 0 to {nodes - 1:,}")

    def size(self) -> tuple[int, int]:
        """The numbers of nodes and, at most, of edges: known before anything is allocated."""
        nodes = self.parameters["nodes"]
        return nodes, nodes * (nodes + 1 if self.is_complete else 4)

    def edges(self) -> list[EdgeGroup]:
        """The edges, among nodes numbered from 0."""
        raise NotImplementedError

    def at_horizon(self, epochs: int) -> "Family":
        """This family with a value for each parameter that was left open."""
        return self

    def build(self, epochs: int) -> Graph:
        """The graph, for a run of this many epochs."""
        family = self.at_horizon(epochs)
        nodes, edges = family.size()
        check_size(nodes, edges)
        groups = (np.broadcast_arrays(*group) for group in family.edges())
        columns = [np.concatenate(column, axis=None) for column in zip(*groups, strict=True)]
        table = Edges(Numbered(nodes), *columns).table()
        return Graph(*table, self.describe(), family.parameters, self.default_adversary)


class AdversarialRing(Family):
    """The paper's adversarial ring: all nodes alike, until an adversary sets the lengths."""

    name = "adversarial-ring"
    default_adversary: ClassVar[str | None] = "gaussian-exit"

    nodes: Size = 9
    neighbour: Annotated[float, "from 0 to 0.5", lambda p: 0 <= p <= 0.5] = 0.1
    loop: float = 0.3

    def check(self) -> None:
        super().check()
        most = 1 - 2 * self.neighbour
        for key in sorted(self.parameters.keys() & {"loop", "best_loop"}):
            fits = 0 <= getattr(self, key) <= most + 1e-15
            self.require(key, fits, f"from 0 to 1 − 2·neighbour = {most:g}")

    def loops(self) -> ArrayLike:
        return self.loop

    def edges(self) -> list[EdgeGroup]:
        every = np.arange(self.nodes)
        sides = EdgeGroup(every[:, None], (every[:, None] + [-1, 1]) % self.nodes, self.neighbour)
        return [EdgeGroup(every, every, self.loops()), sides]


class Ring(AdversarialRing):
    """The paper's stochastic ring, on which one node holds a walk longer than the rest."""

    name = "ring"
    default_adversary = None

    loop: float = 0.4
    best_loop: float = 0.6
    best: int = 1

    def loops(self) -> ArrayLike:
        return np.where(np.arange(self.nodes) == self.best, self.best_loop, self.loop)


class Theorem5Graph(Family):
    """Theorem 5's two nodes, too alike to tell apart within the horizon; `mirror` swaps them."""

    name = "theorem5"
    uses_horizon = True

    mirror: bool = False
    epsilon: Annotated[float | None, "above 0 and at most 0.25", lambda e: 0 < e <= 0.25] = None

    def at_horizon(self, epochs: int) -> Family:
        return dataclasses.replace(self, epsilon=self.epsilon or 1 / (4 * math.sqrt(epochs)))

    def size(self) -> tuple[int, int]:
        return 2, 6

    def edges(self) -> list[EdgeGroup]:
        assert self.epsilon is not None
        order = [1, 0] if self.mirror else [0, 1]
        return [
            EdgeGroup(order, order, [0.5, 0.5 + self.epsilon]),
            EdgeGroup([0, 1], [1, 0], self.epsilon),
        ]


class Theorem7Graph(Family):
    """Theorem 7's graph: probability p between any two nodes, and an adversary for the lengths."""

    name = "theorem7"
    is_complete = True
    default_adversary = "theorem7"

    nodes: int = 4
    p: float = 0.1

    def check(self) -> None:
        self.require("nodes", self.nodes >= 1, "at least 1")
        self.require("p", 0 <= self.p * self.nodes < 1, f"from 0 to below 1/nodes = 1/{self.nodes}")

    def edges(self) -> list[EdgeGroup]:
        every = np.arange(self.nodes)
        return [EdgeGroup(every[:, None], every, self.p)]


class Shape(Family):
    """A regular shape, in which one node exits less often than the rest.

    A walk that doesn't exit stays put with chance `stay`, and else moves to a neighbour. That one
    node is always the best: any other's value is a step plus a discounted average of its
    neighbours', so it can't be the highest.
    """

    exit: Chance = 0.4
    best_exit: float = 0.1
    best: int = 1
    stay: Chance = 0.2

    def neighbours(self) -> tuple[Ints, Ints]:
        """Each pair of neighbours, once."""
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        self.require("best_exit", 0 <= self.best_exit <= self.exit, f"from 0 to exit = {self.exit}")

    def edges(self) -> list[EdgeGroup]:
        one, other = self.neighbours()
        source, target = np.append(one, other), np.append(other, one)
        forward = self.parameters.get("forward", 0.5)  # Only a line has a drift.
        weight = np.where(target > source, forward, 1 - forward)
        share = (1 - self.stay) * weight / np.bincount(source, weight)[source]
        every = np.arange(self.size()[0])
        onward = np.where(every == self.best, 1 - self.best_exit, 1 - self.exit)
        return [
            EdgeGroup(source, target, onward[source] * share),
            EdgeGroup(every, every, onward * self.stay),
        ]


class _SizedShape(Shape):
    nodes: Size = 9


class CompleteGraph(_SizedShape):
    """Every node leads to every other, so each walk tells of many nodes."""

    name = "complete"
    is_complete = True

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.triu_indices(self.nodes, 1)


class LineGraph(_SizedShape):
    """Nodes in a row, with a share `forward` of the moves going to the next one."""

    name = "line"

    forward: Annotated[float, "above 0 and below 1", lambda p: 0 < p < 1] = 0.5

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.arange(self.nodes - 1), np.arange(1, self.nodes)


class StarGraph(_SizedShape):
    """Leaves that meet only at a hub, node 0."""

    name = "star"

    def neighbours(self) -> tuple[Ints, Ints]:
        return np.zeros(self.nodes - 1, int), np.arange(1, self.nodes)


class GridGraph(Shape):
    """A rectangle of nodes, numbered row by row, with moves up, down, left and right."""

    name = "grid"

    rows: Size = 4
    columns: Size = 4

    def size(self) -> tuple[int, int]:
        return self.rows * self.columns, 6 * self.rows * self.columns

    def neighbours(self) -> tuple[Ints, Ints]:
        cell = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        return np.append(cell[:, :-1], cell[:-1]), np.append(cell[:, 1:], cell[1:])


class Random(Family):
    """A sparse random graph: each node leads to `degree` others, and all values differ.

    Each node draws its exit probability, and splits the rest among its edges at random. Its first
    edge follows one cycle through all the nodes, so that they connect.
    """

    name = "random"

    nodes: Size = 30
    degree: int = 4
    seed: Annotated[int, "at least 0", lambda seed: seed >= 0] = 0
    min_exit: Chance = 0.1
    max_exit: Chance = 0.6
    lengths: Literal["unit", "uniform"] = "unit"

    def targets(self, rng: np.random.Generator, cycle: Ints) -> Ints:
        """[nodes, degree − 1]: the further targets of each node of `cycle`, in its order."""
        # Sorted draws, each then pushed one further than the last, are distinct.
        ahead = rng.integers(2, self.nodes - self.degree + 2, (self.nodes, self.degree - 1))
        ahead.sort(axis=1)
        ahead += np.arange(self.degree - 1)
        ahead += np.arange(self.nodes)[:, None]
        return cycle.take(ahead, mode="wrap")

    def check(self) -> None:
        super().check()
        self.require("degree", 1 <= self.degree < self.nodes, f"from 1 to {self.nodes - 1:,}")
        self.require("min_exit", self.min_exit <= self.max_exit, f"at most {self.max_exit}")

    def size(self) -> tuple[int, int]:
        return self.nodes, self.nodes * (self.degree + 1)

    def edges(self) -> list[EdgeGroup]:
        rng = np.random.default_rng(self.seed)
        cycle = rng.permutation(self.nodes)
        target = np.full((self.nodes, self.degree + 1), self.nodes, np.int32)
        target[cycle, 0] = cycle.take(np.arange(1, self.nodes + 1), mode="wrap")
        target[cycle, 1:-1] = self.targets(rng, cycle)
        target.sort(axis=1)

        exits = rng.uniform(self.min_exit, self.max_exit, self.nodes)
        probability = rng.standard_exponential(target.shape)
        probability *= ((1 - exits) / probability[:, :-1].sum(axis=1))[:, None]
        probability[:, -1] = exits
        length = rng.random(target.shape) if self.lengths == "uniform" else 1.0
        source = np.arange(self.nodes, dtype=np.int32)[:, None]
        return [EdgeGroup(source, target, probability, length)]


class PowerLaw(Random):
    """A random graph like a web site's: a few popular nodes get most of the links."""

    name = "power-law"

    nodes: Size = 100
    exponent: Annotated[float, "above 1", lambda power: power > 1] = 2.1

    def targets(self, rng: np.random.Generator, cycle: Ints) -> Ints:
        # Popularity ∝ rank^(−1/(γ−1)) gives in-degrees k with frequency ∝ k^(−γ).
        popularity = np.arange(1, self.nodes + 1) ** (-1 / (self.exponent - 1))
        links = rng.multinomial(self.nodes * (self.degree - 1), popularity / popularity.sum())
        return rng.permutation(np.arange(self.nodes).repeat(links)).reshape(self.nodes, -1)


class Tunable(Family):
    """Every node has exactly this `centrality`, and all but the best have exactly this `gap`.

    Self-loops change no hit probability. So let a walk that leaves its node go to each other one
    with probability p. Then q = p + (K − 2)·p·q for any two nodes, and p = α / (1 + (K − 2)·α)
    makes that α. If a walk stays h_v steps at v, then (1 + p)·μ_v = h_v + p·Σμ. So a longer stay
    at one node, by (1 + p)·Δ steps, puts it Δ above every other.
    """

    name = "tunable"
    is_complete = True

    nodes: Size = 9
    gap: Annotated[float, "from 0 to 1e6", lambda gap: 0 <= gap <= 1e6] = 0.5
    centrality: BelowOne = 0.1
    loop: BelowOne = 0.5
    best: int = 1

    def edges(self) -> list[EdgeGroup]:
        every = np.arange(self.nodes)
        scale = 1 + (self.nodes - 2) * self.centrality
        move, exits = self.centrality / scale, (1 - self.centrality) / scale
        stay = np.full(self.nodes, 1 / (1 - self.loop))
        stay[self.best] += (1 + move) * self.gap
        matrix = np.where(every[:, None] == every, 1 - 1 / stay, move / stay[:, None])
        return [
            EdgeGroup(every[:, None], every, matrix),
            EdgeGroup(every, self.nodes, exits / stay),
        ]


def load_graph(
    spec: str | os.PathLike[str] | Graph,
    *,
    epochs: int = 100_000,
    parameters: Mapping[str, Any] | None = None,
    base: Path | None = None,
) -> Graph:
    """A family, `NAME:key=value`, or a file, `PATH` or `PATH:key=value`.

    `parameters` add to those in `spec`; a file's are the options of `read_graph`. A relative path
    starts from `base`. `epochs` is the horizon, on which a few families depend.
    """
    if isinstance(spec, Graph):
        if parameters:
            raise FastwalkError(f"{spec.name} is already built, so it takes no parameters.")
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise FastwalkError(
            f"a graph is a family's name, a path or a Graph, not {type(spec).__name__}. "
            "Convert it with Graph.from_matrix or Graph.from_networkx."
        )
    folder = base or Path()
    if not isinstance(spec, str) or (spec not in FAMILIES and (folder / spec).is_file()):
        return _read(folder / as_path(spec, "a graph file"), parameters or {})

    name, given = specs.parse(spec)
    for key, value in (parameters or {}).items():
        if key in given:
            raise FastwalkError(f"{spec!r} gives {key} twice.")
        given[key] = value
    if name in FAMILIES:
        return specs.build(FAMILIES[name], given).build(specs.count(epochs, "epochs"))
    if name.partition(":")[0] in FAMILIES:
        raise FastwalkError(f"{spec!r}: write parameters as NAME:key=value,key=value.")
    path = folder / as_path(name, "a graph file")
    if path.suffix or os.sep in name or path.is_file():
        return _read(path, given)
    raise FastwalkError(f"{unknown('graph', name, FAMILIES)} Or give the path of a graph file.")


def _read(path: Path, options: Mapping[str, Any]) -> Graph:
    """Read a graph file, with options as a user typed them."""
    from fastwalk.graphs.files import read_graph

    return read_graph(path, **specs.build(GraphOptions, options).parameters)
