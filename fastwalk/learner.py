"""A policy on its own, learning from real walks.

`Learner` checks what it is given, keeps the epochs, and lets one thread in at a time. It drives a
`Lane` of the engine's compiled parts, and `Plays` knows which walk answers which play.

A rule keeps its δ only if the order of its walks doesn't depend on their lengths, and on a real
site short visits end first. So it learns in the order of its plays, as it does in a run: a walk is
held back until those of all earlier plays have come, or have been abandoned.
"""

import collections
import heapq
import math
import numbers
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastwalk import files, learner_file, specs
from fastwalk.arrays import Ints, Words
from fastwalk.engine.block import Arrays
from fastwalk.engine.experiment import MOST_EPOCHS
from fastwalk.errors import FastwalkError, warn
from fastwalk.graphs.edges import as_labels
from fastwalk.learner_lane import Facts, Lane, StatedProblem, Walk
from fastwalk.logs.report import several
from fastwalk.logs.visits import Visits
from fastwalk.policies import Policy, Rule, load_policy

ROUNDING = 1 + 1e-12  # A length that was computed may pass the longest by this factor.
MOST_VISITS = 20_000_000  # in a warm start
PATIENCE = 100  # A rule warns when it holds back this many walks, and then at each doubling.

_NOT_LISTS = str, bytes, set, frozenset
_LABELS, _NUMBERS = (str, numbers.Integral), (float, numbers.Real)  # The first are quick to test.


def checked_labels(given: Any, what: str) -> list[str]:
    """A list of labels as text. Whole numbers stand for theirs, as in a graph."""
    if isinstance(given, _NOT_LISTS) or not hasattr(given, "__iter__"):
        raise FastwalkError(f"{what} must be a list of labels, not {given!r}.")
    listed = list(given)
    for label in listed:
        if not isinstance(label, _LABELS) or isinstance(label, bool):
            raise FastwalkError(f"{what} must be a list of labels, and {label!r} isn't text.")
    return list(map(str, listed))


def checked_lengths(given: Any, steps: int, longest: float) -> list[float]:
    """The lengths of a walk's steps, which are 1 if none are given."""
    if given is None and longest >= 1:
        return [1.0] * steps
    if given is not None and (isinstance(given, _NOT_LISTS) or not hasattr(given, "__iter__")):
        raise FastwalkError(f"lengths must be a list of numbers, not {given!r}.")
    listed = [1.0] * steps if given is None else list(given)
    if len(listed) != steps:
        raise FastwalkError(
            f"a walk of {steps:,} labels needs {steps:,} lengths, the last for the step to the "
            f"exit, and has {len(listed):,}."
        )
    for length in listed:
        is_number = isinstance(length, _NUMBERS) and not isinstance(length, bool)
        if not (is_number and 0 <= length <= longest * ROUNDING):
            raise FastwalkError(
                f"a step's length must be a number from 0 to {longest:g}, this Learner's "
                f"`longest`, and not {length!r}."
            )
    return list(map(float, listed))


def refuse_count(count: int) -> None:
    if count > MOST_EPOCHS:  # Policies count in 32 bits.
        raise FastwalkError(f"a Learner can take up to {MOST_EPOCHS:,} epochs. Start a new one.")


class Play(NamedTuple):
    """What `select` chose. It holds all that `observe` needs of it, and survives JSON."""

    node: str
    probability: float | None
    """The chance that this node had. None where a policy samples, and doesn't know it."""
    epoch: int
    draw: tuple[float, ...] = ()
    """The weights at the draw, and their total, for a policy that weighs a walk by them."""


class Plays:
    """Which plays have had their walk. A play carries its own draw, so each costs only a bit."""

    def __init__(self, lane: Lane, numbers: Mapping[str, int]) -> None:
        self._lane, self._numbers = lane, numbers
        self.latest: Play | None = None
        self.answered = bytearray()  # a bit for each epoch
        self.awaited: dict[int, Play] = collections.OrderedDict()  # a rule's, by epoch

    def answer(self, start: str, given: Any) -> Play | None:
        """Strike off the play of a walk from `start`. None is a walk that needs no play."""
        newest = self.latest.epoch if self.latest else 0
        if given is None:
            given = self._infer(start)
        if given is None:
            return None
        play = self.latest if self.latest and given is self.latest else self.read(given, newest)
        if play.node != start:
            raise FastwalkError(f"the play was of {play.node!r}, but the walk starts at {start!r}.")
        byte, bit = divmod(play.epoch, 8)
        if byte < len(self.answered) and self.answered[byte] >> bit & 1:
            raise FastwalkError(f"the play of epoch {play.epoch:,} has already been observed.")
        if play.epoch != newest:
            self._lane.require_recall()
        self.answered += bytes(max(byte + 1 - len(self.answered), 0))
        self.answered[byte] |= 1 << bit
        self.awaited.pop(play.epoch, None)
        return play

    def _infer(self, start: str) -> Play | None:
        """The play of a walk that came without one, if the policy needs to know it."""
        weighs = self._lane.weighs
        possible = self.awaited.values() or ([self.latest] if weighs and self.latest else [])
        fitting = [play for play in possible if play.node == start]
        if len(fitting) > 1 or (weighs and not fitting):
            raise FastwalkError(
                f"{self._lane.policy.name} must know which play a walk answers, and can't tell for "
                f"this one from {start!r}. Give observe the `play` that select returned."
            )
        return fitting[0] if fitting else None

    def read(self, given: Any, newest: int) -> Play:
        """Check a play, which may have been anywhere and come back as a list."""
        try:
            node, chance, epoch, draw = given
            play, size = Play(node, chance, epoch, tuple(map(float, draw))), self._lane.draw_size
            sound = isinstance(epoch, int) and 0 < epoch <= newest and len(play.draw) == size
            if sound and size:
                own, total = play.draw[self._numbers[node] if size > 2 else 0], play.draw[-1]
                weights = all(0 <= weight <= total < math.inf for weight in play.draw)
                sound = weights and own > 1e-100 * total
        except (IndexError, KeyError, TypeError, ValueError, OverflowError):
            sound = False
        if not sound:
            raise FastwalkError(
                "`play` isn't one that this Learner's select returned. A Learner that was loaded "
                "knows of none made after the save."
            )
        return play


def read_history(
    log: Any, options: dict[str, Any], nodes: Sequence[str], longest: float, seed: int
) -> tuple[Visits, Ints, list[float]]:
    """Read a log for a warm start, and refuse one that doesn't suit a Learner with these nodes.

    Returns its visits; the order in which to learn from those that began at a playable node, each
    as often as it occurred; and each node's share of those.
    """
    from fastwalk.logs.reading import read_log  # Polars is slow to import.

    visits, numbers = read_log(log, **options), {label: v for v, label in enumerate(nodes)}
    starts = np.array([numbers.get(label, -1) for label in visits.labels])[visits.entry]
    if not len(used := np.flatnonzero(starts >= 0)):
        raise FastwalkError(
            f"no visit in {visits.name} began at a playable node, such as {nodes[0]!r}."
        )
    times = visits.weight[used]
    if (times != times.round()).any() or times.sum() > MOST_VISITS:
        raise FastwalkError(
            f"a warm start takes whole counts of visits, up to {MOST_VISITS:,} in all."
        )
    step = np.maximum.reduceat(visits.length, visits.start[:-1])[used].max()
    if step > longest * ROUNDING:
        raise FastwalkError(
            f"{visits.name} has a step of length {step:g}. Make the Learner with "
            f"longest={math.ceil(step)} or more."
        )
    # A log without times may be sorted by page or by count, which no policy expects.
    order = np.repeat(used, times.astype(np.int64))
    np.random.default_rng(seed).shuffle(order)
    if visits._began is not None:
        order = order[np.argsort(visits._began[order], kind="stable")]
    shares = np.bincount(starts[used], times, len(nodes)) / len(order)
    return visits, order, shares.tolist()


class Learner:
    """A policy that chooses among `nodes`, which are labels, and learns from real walks.

    `longest` is the longest that a step can be. `epochs` and `rho` are for policies that are told
    the horizon or ρ. `remaining` is for a rule that stops: however long a walk has lasted, at most
    this much more is expected. A random policy draws as the seed `index` of a run from the root
    `seed` does.

    A walk may pass through any other label. Its steps there count as part of the step before,
    unless the label is among `others`: nodes that can't be played, but that a model may learn of.

    Any number of threads may share one.
    """

    def __init__(
        self,
        policy: str | Policy[Any],
        nodes: Iterable[str],
        *,
        seed: int = 0,
        index: int = 0,
        longest: float = 1.0,
        epochs: int | None = None,
        rho: float | None = None,
        remaining: float | None = None,
        others: Iterable[str] = (),
    ) -> None:
        self.policy = policy = load_policy(policy)
        self.nodes = tuple(checked_labels(nodes, "nodes"))
        labels = as_labels([*self.nodes, *checked_labels(others, "others")])
        if not self.nodes:
            raise FastwalkError("the list of playable nodes is empty.")
        facts = Facts(longest, epochs, rho, remaining)
        seed, index = specs.count(seed, "seed", 0), specs.count(index, "index", 0, 2**62)
        self._settings = facts.parameters | {"seed": seed, "index": index}
        self._settings["others"] = labels[len(self.nodes) :]
        problem = StatedProblem(policy, len(self.nodes), len(labels), facts)
        self._lane = Lane(policy, problem, seed, index)
        self.name = f"Learner of {policy.describe()}"
        self.epoch = 0
        """The plays so far, or the walks where there have been more of those."""
        self.walks = 0
        """How many have been observed."""
        self._numbers = {label: v for v, label in enumerate(labels)}
        self._longest, self._unit = facts.longest, max(facts.longest, 1.0)
        self._unseen = set(range(len(self.nodes)) if policy.warms_up else ())
        self._plays = Plays(self._lane, self._numbers)
        self._in_order = isinstance(policy, Rule) and policy.parameters.get("test") != "asymptotic"
        self._held: list[Walk] = []  # a heap
        self._patience, self._has_warned = PATIENCE, False
        self._ancestors: learner_file.Lineage = []
        self._own_name = os.urandom(8).hex()
        self._lock, self._saving = threading.Lock(), threading.Lock()

    @property
    def awaited(self) -> list[Play]:
        """The plays whose walks a rule is waiting for, oldest first."""
        with self._lock:
            return list(self._plays.awaited.values())

    @property
    def done(self) -> bool:
        """Whether a rule that looks for the best node has stopped. Other policies never do."""
        return self.recommended is not None

    @property
    def recommended(self) -> str | None:
        """The node that such a rule names as best, once it is done."""
        node = self._lane.verdict.node.item(0)
        return self.nodes[node] if node >= 0 else None

    def __repr__(self) -> str:
        stage = f", awaiting a first walk from {len(self._unseen):,}" if self._unseen else ""
        stage += f", holding back {len(self._held):,}" if self._held else ""
        stage += f", recommends {self.recommended!r}" if self.done else ""
        counts = f"{several(self.walks, 'walk')}, {several(len(self.nodes), 'node')}"
        return f"<{self.name}: {counts}{stage}>"

    def select(self) -> Play:
        """Choose where the next walk starts."""
        with self._lock:
            t, forced = self.epoch + 1, None
            refuse_count(t)
            if (best := self._lane.verdict.node.item(0)) >= 0:
                forced = best
            elif self._unseen:
                forced = (t - 1) % len(self.nodes)
            node, chance, draw = self._lane.select(t, forced)
            play = self._plays.latest = Play(self.nodes[node], chance, t, draw)
            self.epoch = t
            if self._in_order and best < 0:
                self._plays.awaited[t] = play
            return play

    def observe(
        self, walk: Iterable[str], lengths: Iterable[float] | None = None, play: Play | None = None
    ) -> None:
        """Learn from a walk: the labels that it visited, from the node played on, without the exit.

        `lengths` has one for the step from each label, and they default to 1. `play` is what
        `select` returned for this walk. A policy that draws by weight needs it, unless the walk is
        that of the latest play. A bad walk raises a FastwalkError, and changes nothing.
        """
        labels = checked_labels(walk, "a walk")
        if not labels or self._numbers.get(labels[0], math.inf) >= len(self.nodes):
            start = f"starts at {labels[0]!r}" if labels else "is empty"
            raise FastwalkError(f"a walk must start at a playable node, and this one {start}.")
        lengths = checked_lengths(lengths, len(labels), self._longest)
        with self._lock:
            refuse_count(self.walks + 1)
            play = self._plays.answer(labels[0], play)
            self._take(labels, lengths, play.epoch if play else 0, play.draw if play else ())
            self._judge()
            if len(self._held) >= self._patience:
                self._patience *= 2
                warn(
                    f"{self.policy.name} learns in the order of its plays, and {len(self._held):,} "
                    f"walks are waiting for that of epoch {next(iter(self._plays.awaited)):,}. If "
                    "it is lost, call abandon(play). `awaited` lists the plays."
                )

    def abandon(self, play: Play) -> None:
        """Stop waiting for the walk of a play whose report is lost, so that a rule can go on."""
        with self._lock:
            self._plays.awaited.pop(self._plays.read(play, self.epoch).epoch, None)
            self._catch_up()
            self._judge()

    def warm_start(self, log: Any, **options: Any) -> int:
        """Learn from the visits of a log that began at a playable node, and return their number.

        `log` is `Visits`, or what `read_log` takes with these `options`. A policy that draws by
        weight takes each node's share of those visits as the chance that it had.
        """
        lane = self._lane
        lane.require_recall()
        self.policy._check_log()
        seed = self._settings["seed"]
        visits, order, shares = read_history(log, options, self.nodes, self._longest, seed)
        with self._lock:
            refuse_count(self.walks + len(order))
            for visit in order:
                views = slice(visits.start.item(visit), visits.start.item(visit + 1))
                labels = [visits.labels[page] for page in visits.page[views].tolist()]
                draw = []
                if lane.weighs:
                    lane.run("prepare", max(self.epoch, self.walks + 1))
                    own = shares[self._numbers[labels[0]]]
                    draw = [*shares, 1.0] if lane.draw_size > 2 else [own, 1.0]
                self._take(labels, visits.length[views].tolist(), 0, draw)
            self._judge()
        return len(order)

    def save(self, path: files.FilePath, overwrite: bool = False) -> None:
        """Write all that it knows to a file, which is replaced whole or not at all.

        Without `overwrite`, only an earlier state of this same learner is replaced.
        """
        with self._saving:  # An older state mustn't overtake a newer one on its way to the disk.
            learner_file.write(path, *self._snapshot(), overwrite)

    @classmethod
    def load(cls, path: files.FilePath, policy: str | Policy[Any] | None = None) -> Self:
        """Go on from a file. A file runs no code, so one of a plug-in needs that as `policy`."""
        with learner_file.opened(path) as (header, arrays):
            policy = learner_file.policy_of(header["policy"], policy, path)
            return cls._restore(policy, header, arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, (self.policy, *self._snapshot())

    def _take_stream(self, stream: Words) -> None:
        """As a policy in a run, a copy draws from the stream of its seed."""
        self._lane.stream[:] = stream

    def _take(self, labels: list[str], lengths: list[float], t: int, draw: Sequence[float]) -> None:
        """Take a sound walk, of the play of epoch t or, if that is 0, of none."""
        self.walks += 1
        self.epoch = max(self.epoch, self.walks)
        walk = Walk(t, [], [], draw)
        for node, length in zip(map(self._numbers.get, labels), lengths, strict=True):
            if node is None:  # A chain that is watched only at some nodes is still a chain.
                walk.lengths[-1] += length / self._unit
            else:
                walk.nodes.append(node)
                walk.lengths.append(length / self._unit)
        heapq.heappush(self._held, walk)
        self._catch_up()
        if not self._has_warned and (doubt := self._lane.doubt(sum(lengths))):
            self._has_warned = True
            warn(doubt)

    def _catch_up(self) -> None:
        """Learn from the walks that no awaited play comes before."""
        oldest = next(iter(self._plays.awaited), math.inf)
        while self._held and self._held[0].epoch < oldest:
            walk = heapq.heappop(self._held)
            self._lane.learn(walk, walk.epoch or self.walks)
            self._unseen.discard(walk.nodes[0])

    def _judge(self) -> None:
        """Ask a rule whether it is done. If so, it waits for no more walks."""
        if not self._unseen:
            self._lane.run("judge", self.epoch)
        if self._plays.awaited and self.done:
            self._plays.awaited.clear()
            self._catch_up()

    def _arrays(self) -> Arrays:
        own = {"stream": self._lane.stream, "recommended": self._lane.verdict.node}
        return own | dict(learner_file.state_arrays(self._lane.state))

    def _lineage(self) -> learner_file.Lineage:
        """Its ancestors, and itself once it has played or learnt anything since it was loaded."""
        progress = self.epoch + self.walks
        if self._ancestors and self._ancestors[-1][1] == progress:
            return self._ancestors
        return [*self._ancestors[-learner_file.MOST_ANCESTORS :], (self._own_name, progress)]

    def _snapshot(self) -> tuple[dict[str, Any], Arrays]:
        header: dict[str, Any] = {"policy": learner_file.describe(self.policy), "nodes": self.nodes}
        header["settings"] = self._settings
        with self._lock:
            header |= {"epoch": self.epoch, "walks": self.walks, "latest": self._plays.latest}
            header["lineage"] = self._lineage()
            if self._in_order:
                header |= {"awaited": [*self._plays.awaited.values()], "held": [*self._held]}
            arrays = {name: array.copy() for name, array in self._arrays().items()}
            arrays["unseen"] = np.array(sorted(self._unseen), np.int64)
            arrays["answered"] = np.frombuffer(bytes(self._plays.answered), np.uint8)
        return header, arrays

    @classmethod
    def _restore(cls, policy: Policy[Any], header: dict[str, Any], arrays: Arrays) -> Self:
        learner = cls(policy, header["nodes"], **header["settings"])
        if "state/edges.target" in arrays:
            learner._lane.grow_room(arrays["state/edges.target"].shape[1] - 1)
        own = learner._arrays()
        for name in sorted({*own, *arrays} - {"unseen", "answered"}):
            if name in own and not own[name].size:  # A migration needn't supply an empty array.
                continue
            if name not in own or name not in arrays or arrays[name].shape != own[name].shape:
                raise FastwalkError(f"the saved {name} doesn't fit the state of {policy.name}.")
            np.copyto(own[name], arrays[name], casting="equiv")
        learner.epoch = specs.count(header["epoch"], "the saved epoch", 0, MOST_EPOCHS)
        learner.walks = specs.count(header["walks"], "the saved walks", 0, learner.epoch)
        learner._ancestors = [(str(name), int(reached)) for name, reached in header["lineage"]]
        learner._unseen &= set(arrays["unseen"].tolist())
        learner._plays.answered = bytearray(arrays["answered"].tobytes())
        if header["latest"]:
            learner._plays.latest = learner._plays.read(header["latest"], learner.epoch)
        for given in header.get("awaited", ()):
            play = learner._plays.read(given, learner.epoch)
            learner._plays.awaited[play.epoch] = play
        learner._held = [Walk(*walk) for walk in header.get("held", ())]
        for walk in learner._held:  # Kernels check no index.
            known = set(walk.nodes) <= set(learner._numbers.values())
            if not known or walk.nodes[0] >= len(learner.nodes):
                raise ValueError("it holds a walk through other nodes")
        if own["recommended"][0] >= len(learner.nodes):
            raise ValueError("it recommends no node")
        return learner
