"""The built-in adversaries, each after its state. Their contract is in `adversary`."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fastwalk.arrays import Floats, Ints, Lanes, Words, u64, zeros
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.edges import MAX_LENGTH
from fastwalk.graphs.graph import Graph, read_only
from fastwalk.jit import across_lanes
from fastwalk.rng import _normals, normal, uniform
from fastwalk.strategies import identity
from fastwalk.strategies.adversary import FIXED, Adversary, Arena, Channels, clip


class Bell(NamedTuple):
    mean: float
    sd: float
    bonus: float
    words: Words  # [lane]: room for the draws' bits


@dataclass(frozen=True)
class GaussianExit(Adversary[Bell]):
    """The paper's adversary: noisy exit edges, one of them longer.

    It draws one W ~ N(mean, sd²) an epoch; the favoured node's exit edge has length
    clip(W + bonus), and every other exit edge clip(W). Other edges keep their lengths.
    """

    name = "gaussian-exit"

    mean: float = 0.5
    sd: float = 0.1
    bonus: float = 0.5
    node: str | None = None

    def check(self) -> None:
        self.require("sd", 0 <= self.sd <= 1e100, "from 0 to 1e100")

    def channels(self, arena: Arena) -> Channels:
        exits = arena.graph.target == arena.graph.nodes
        of_edge = np.where(exits, arena.by_source(arena.node(self.node)), FIXED)
        return Channels(of_edge, np.clip([self.mean + self.bonus, self.mean], 0, 1))

    def start(self, arena: Arena, lanes: int) -> Bell:
        return Bell(self.mean, self.sd, self.bonus, zeros(lanes, u64))

    @staticmethod
    @across_lanes
    def set_lengths(s: Bell, value: Floats, lanes: Lanes, t: int, rng: Words) -> None:
        _normals(rng, lanes, value[1], s.words)
        for lane in lanes:
            w = s.mean + s.sd * value[1, lane]
            value[0, lane], value[1, lane] = clip(w + s.bonus), clip(w)


class Instance(NamedTuple):
    sigma: float
    bonus: float
    repaired: bool


def scale(graph: Graph, sigma: float, epochs: int) -> float:
    """S, with 1 − Kp read as the graph's mean exit probability."""
    leave = float(graph.exit_probability.mean())
    return sigma * math.sqrt(leave * epochs / (1 + 2 * (1 - leave) / graph.nodes / leave))


@dataclass(frozen=True)
class Theorem7(Adversary[Instance]):
    """The hard instance of the paper's Theorem 7, as printed or repaired.

    Every edge has length clip(½ + η), η ~ N(0, σ²), and the best node's exit gets ε/(1 − Kp) more.
    With S = √((1 − Kp) σ² T / (1 + 2p/(1 − Kp))), the paper prints one η an epoch and ε = 2S/T. But
    then any walk of two steps shows whether its exit was the longer one. The repaired instance
    gives exit edges an η of their own, and takes ε = S/(2T).
    """

    name = "theorem7"

    sigma: float = 0.1
    repaired: bool = False
    node: str | None = None

    def check(self) -> None:
        self.require("sigma", 0 < self.sigma <= 1e100, "above 0")

    def channels(self, arena: Arena) -> Channels:
        exits = arena.graph.target == arena.graph.nodes
        of_edge = np.where(exits, arena.by_source(arena.node(self.node)), 2)
        return Channels(of_edge, np.array([clip(0.5 + self.start(arena, 0).bonus), 0.5, 0.5]))

    def start(self, arena: Arena, lanes: int) -> Instance:
        epsilon = scale(arena.graph, self.sigma, arena.epochs) / arena.epochs
        epsilon *= 0.5 if self.repaired else 2
        bonus = epsilon / float(arena.graph.exit_probability.mean())
        return Instance(self.sigma, bonus, self.repaired)

    @staticmethod
    def set_lengths(s: Instance, value: Floats, lane: int, t: int, rng: Words) -> None:
        inner = 0.5 + s.sigma * normal(rng, lane)
        outer = 0.5 + s.sigma * normal(rng, lane) if s.repaired else inner
        value[0, lane], value[1, lane] = clip(outer + s.bonus), clip(outer)
        value[2, lane] = clip(inner)


class Turns(NamedTuple):
    period: int
    most: int  # switches
    low: float


@dataclass(frozen=True)
class Switch(Adversary[Turns]):
    """The best node switches.

    The edges that leave the favoured node have length 1, and all others `low`. The favour passes
    from `first` to `second` after a third of the horizon, or to and fro every `period` epochs. They
    default to the first playable node and the one halfway along.
    """

    name = "switch"

    period: int | None = None
    low: float = 0.4
    first: str | None = None
    second: str | None = None

    def check(self) -> None:
        self.require("period", self.period is None or self.period > 0, "1 or more")
        self.require("low", 0 <= self.low <= 1, "from 0 to 1")

    def channels(self, arena: Arena) -> Channels:
        first, second = arena.node(self.first), arena.node(self.second, len(arena.playable) // 2)
        if first == second:
            raise FastwalkError(
                "switch needs two different nodes, and first and second are both "
                f"{arena.graph.labels[first]!r}. Name them, as in switch:first=a,second=b."
            )
        period, most, _ = self.start(arena, 0)
        rounds, rest = divmod(arena.epochs, 2 * period)
        share = (rounds * period + min(rest, period) if most > 1 else period) / arena.epochs
        mean = self.low + (1 - self.low) * np.array([share, 1 - share, 0])
        return Channels(arena.by_source(first, second), mean)

    def start(self, arena: Arena, lanes: int) -> Turns:
        if self.period is None:
            return Turns(max(arena.epochs // 3, 1), 1, self.low)
        return Turns(min(self.period, arena.epochs), arena.epochs, self.low)

    @staticmethod
    def set_lengths(s: Turns, value: Floats, lane: int, t: int, rng: Words) -> None:
        turn = min((t - 1) // s.period, s.most) % 2
        value[turn, lane], value[1 - turn, lane], value[2, lane] = 1.0, s.low, s.low


class Wave(NamedTuple):
    speed: float  # radians an epoch
    sines: Floats  # [node]: of its phase, times the swing
    cosines: Floats


@dataclass(frozen=True)
class Drift(Adversary[Wave]):
    """Lengths rise and fall slowly, at each node in turn.

    The edges that leave node v have length ½ + swing·sin(2π(t/period + v/K)). The crest moves from
    node to node. The period defaults to twice the horizon.
    """

    name = "drift"

    period: int | None = None
    swing: float = 0.5

    def check(self) -> None:
        self.require("period", self.period is None or self.period > 1, "2 or more")
        self.require("swing", 0 <= self.swing <= 0.5, "from 0 to 0.5")

    def channels(self, arena: Arena) -> Channels:
        speed, sines, cosines = self.start(arena, 0)
        middle = speed * (arena.epochs + 1) / 2
        damping = math.sin(speed * arena.epochs / 2) / (arena.epochs * math.sin(speed / 2))
        mean = 0.5 + damping * (math.sin(middle) * cosines + math.cos(middle) * sines)
        return Channels(arena.graph.source, mean)

    def start(self, arena: Arena, lanes: int) -> Wave:
        phases = np.linspace(0, 2 * np.pi, arena.graph.nodes, endpoint=False)
        speed = 2 * math.pi / (self.period or 2 * arena.epochs)
        return Wave(speed, self.swing * np.sin(phases), self.swing * np.cos(phases))

    @staticmethod
    @across_lanes
    def set_lengths(s: Wave, value: Floats, lanes: Lanes, t: int, rng: Words) -> None:
        sine, cosine = math.sin(s.speed * t), math.cos(s.speed * t)
        for v in range(len(value)):
            length = clip(0.5 + sine * s.cosines[v] + cosine * s.sines[v])
            for lane in lanes:
                value[v, lane] = length


class Noise(NamedTuple):
    lengths: Floats
    noise: float


@dataclass(frozen=True)
class EdgeNoise(Adversary[Noise]):
    """Independent noise on every edge.

    Each edge has its own length times an independent uniform draw from [1 − noise, 1]. All values
    shrink by the same factor on average, so the best node stays the best.
    """

    name = "edge-noise"

    noise: float = 1.0

    def check(self) -> None:
        self.require("noise", 0 <= self.noise <= 1, "from 0 to 1")

    def channels(self, arena: Arena) -> Channels:
        lengths = arena.graph.length
        return Channels(np.arange(len(lengths)), lengths * (1 - self.noise / 2), lengths.max())

    def start(self, arena: Arena, lanes: int) -> Noise:
        return Noise(arena.graph.length.copy(), self.noise)

    @staticmethod
    @across_lanes
    def set_lengths(s: Noise, value: Floats, lanes: Lanes, t: int, rng: Words) -> None:
        for edge in range(len(value)):
            length = s.lengths[edge]
            for lane in lanes:
                value[edge, lane] = length * (1.0 - s.noise * uniform(rng, lane))


class Bloom(NamedTuple):
    dormant: int  # epochs
    others: float


@dataclass(frozen=True)
class LateBloomer(Adversary[Bloom]):
    """The node that is best in the end is the worst at first.

    The edges that leave one node have length 0 for the share `until` of the horizon, and then 1.
    All other edges have length `others`. The node defaults to the graph's best playable one.
    """

    name = "late-bloomer"

    until: float = 0.25
    others: float = 0.5
    node: str | None = None

    def check(self) -> None:
        self.require("until", 0 <= self.until <= 1, "from 0 to 1")
        self.require("others", 0 <= self.others <= 1, "from 0 to 1")

    def channels(self, arena: Arena) -> Channels:
        best = int(analysis.values(arena.graph)[arena.playable].argmax())
        of_edge = arena.by_source(arena.node(self.node, best))
        return Channels(of_edge, np.array([1 - self.until, self.others]))

    def start(self, arena: Arena, lanes: int) -> Bloom:
        return Bloom(round(self.until * arena.epochs), self.others)

    @staticmethod
    def set_lengths(s: Bloom, value: Floats, lane: int, t: int, rng: Words) -> None:
        value[0, lane], value[1, lane] = (1.0 if t > s.dormant else 0.0), s.others


class Shares(NamedTuple):
    share: Floats  # [playable node, lane]
    strength: float
    rate: float


@dataclass(frozen=True)
class Spoiler(Adversary[Shares]):
    """Shortens the edges of whichever nodes were played of late.

    It is adaptive: the edges that leave a playable node have length 1 − strength·share. The share
    is that of recent plays which went to the node, fading over `memory` epochs. Regret is against
    the lengths that the policy's own plays brought about.
    """

    name = "spoiler"

    strength: float = 0.5
    memory: int = 100

    def check(self) -> None:
        self.require("strength", 0 <= self.strength <= 1, "from 0 to 1")
        self.require("memory", self.memory > 0, "1 or more")

    def channels(self, arena: Arena) -> Channels:
        return Channels(arena.by_source(*arena.playable), np.ones(len(arena.playable) + 1))

    def start(self, arena: Arena, lanes: int) -> Shares:
        return Shares(np.zeros((len(arena.playable), lanes)), self.strength, 1 / self.memory)

    @staticmethod
    def set_lengths(s: Shares, value: Floats, lane: int, t: int, rng: Words) -> None:
        for v in range(len(s.share)):
            value[v, lane] = clip(1.0 - s.strength * s.share[v, lane])
        value[len(s.share), lane] = 1.0

    @staticmethod
    def played(s: Shares, v: int, lane: int, t: int) -> None:
        for other in range(len(s.share)):
            # A share stops fading short of the subnormal floats, which are very slow.
            s.share[other, lane] = max(s.share[other, lane] * (1.0 - s.rate), 1e-100)
        s.share[v, lane] += s.rate


class Rows(NamedTuple):
    lengths: Floats  # [row, channel]
    hold: int


@dataclass(frozen=True)
class Schedule(Adversary[Rows]):
    """Lengths read from a file or an array, a row an epoch.

    A column named `a>b` sets the edge from a to b, `a>*` a's exit, and `a>` all edges that leave a.
    Other edges keep their lengths. Without names, the columns are the graph's edges in order.
    """

    name = "schedule"

    file: str | None = None
    lengths: Any = None
    """In place of a file: an array, a DataFrame, or a mapping from names to columns."""
    hold: int = 1
    """Epochs a row."""
    repeat: bool = False

    def check(self) -> None:
        self.require("hold", self.hold > 0, "1 or more")
        if (self.file is None) == (self.lengths is None):
            raise FastwalkError("schedule needs a file or lengths, as in schedule:file=table.csv.")
        rows = self._table[1]
        if rows.ndim != 2 or not rows.size:
            raise FastwalkError("a schedule needs a row for each epoch and a column for each edge.")
        for row, column in np.argwhere(~((rows >= 0) & (rows <= MAX_LENGTH)))[:1]:
            raise FastwalkError(
                f"row {row + 1}, column {column + 1} of the schedule is {rows[row, column]}. "
                f"A length must be a number, not negative, and at most {MAX_LENGTH:g}."
            )

    @classmethod
    def _build(cls, parameters: Mapping[str, Any], base: Path | None) -> Self:
        """The file keeps its name as written, so that a sweep can resume from another folder."""
        built = super()._build(parameters, base)
        if built.file is not None:
            object.__setattr__(built, "file", str(parameters["file"]))
        return built

    @functools.cached_property
    def _table(self) -> tuple[list[str] | None, Floats]:
        """Read once, so that the schedule travels to workers without its file."""
        if self.file is not None:
            from fastwalk.tables import read_numbers

            names, rows = read_numbers(self.file)
            return names, np.array(rows, order="C")
        try:
            if not hasattr(self.lengths, "keys"):
                return None, np.array(self.lengths, float, order="C")
            columns = np.array([self.lengths[name] for name in self.lengths], float)
            return [str(name) for name in self.lengths], columns.T.copy()
        except (TypeError, ValueError) as error:
            raise FastwalkError(f"a schedule must be a table of numbers: {error}") from error

    @property
    def parameters(self) -> dict[str, Any]:
        parameters = super().parameters
        if self.lengths is not None and "_table" in vars(self):
            parameters["lengths"] = f"table-{self.fingerprint[:8]}"
        return parameters

    @property
    def fingerprint(self) -> str:
        return identity.of_built_in(self.name, self.hold, self._table)

    def channels(self, arena: Arena) -> Channels:
        names, rows = self._table
        if len(rows) * self.hold < arena.epochs and not self.repeat:
            raise FastwalkError(
                f"the schedule covers {len(rows) * self.hold:,} epochs, and the run has "
                f"{arena.epochs:,}. Add rows, or set hold=EPOCHS or repeat=true."
            )
        if names is None and rows.shape[1] != arena.graph.edges:
            raise FastwalkError(
                f"the schedule has {rows.shape[1]:,} columns and the graph {arena.graph.edges:,} "
                "edges. Give each edge a column, or name the columns, as in a>b or a>*."
            )
        of_edge = np.arange(rows.shape[1]) if names is None else _named(arena.graph, names)
        rounds, rest = divmod(arena.epochs, len(rows) * self.hold)
        uses = rounds * self.hold + np.clip(rest - self.hold * np.arange(len(rows)), 0, self.hold)
        return Channels(of_edge, np.einsum("r,rc", uses, rows) / arena.epochs, rows.max())

    def start(self, arena: Arena, lanes: int) -> Rows:
        return Rows(read_only(self._table[1].view()), self.hold)

    @staticmethod
    def set_lengths(s: Rows, value: Floats, lane: int, t: int, rng: Words) -> None:
        row = (t - 1) // s.hold % len(s.lengths)
        for channel in range(len(value)):
            value[channel, lane] = s.lengths[row, channel]


def _named(graph: Graph, names: list[str]) -> Ints:
    of_edge = np.full(graph.edges, FIXED)
    for channel, name in enumerate(names):
        source, arrow, target = (part.strip() for part in name.replace("->", ">").partition(">"))
        if not arrow:
            raise FastwalkError(f"schedule column {name!r} names no edge. Write a>b, a>* or a>.")
        node = graph.index(source)
        edges = np.arange(graph.start[node], graph.start[node + 1])
        if target:
            end = graph.nodes if target == "*" else graph.index(target.replace("\\*", "*"))
            edges = edges[graph.target[edges] == end]
        if not len(edges) or (of_edge[edges] != FIXED).any():
            fault = "another column sets too" if len(edges) else f"{graph.name} doesn't have"
            raise FastwalkError(f"schedule column {name!r} names an edge that {fault}.")
        of_edge[edges] = channel
    return of_edge


_BUILT_IN: list[type[Adversary[Any]]] = [
    *(GaussianExit, Theorem7),
    *(EdgeNoise, Switch, LateBloomer, Drift, Schedule, Spoiler),
]
ADVERSARIES = {adversary.name: adversary for adversary in _BUILT_IN}


def load_adversary(
    spec: object, *, parameters: Mapping[str, Any] | None = None, base: Path | None = None
) -> Adversary[Any]:
    """Return the adversary that a name, a plug-in's `file.py:Class` or an instance stands for."""
    return Adversary._load(spec, ADVERSARIES, parameters, base)
