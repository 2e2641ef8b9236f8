"""`Learner`: it checks what it is given, keeps the epochs, and lets one thread in at a time."""

import math
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from fastwalk import files, specs
from fastwalk.arrays import Words
from fastwalk.errors import FastwalkError
from fastwalk.experiment import MOST_EPOCHS
from fastwalk.graphs.labels import as_labels
from fastwalk.learning import checks, file
from fastwalk.learning.history import read_history
from fastwalk.learning.lane import Lane, StatedProblem
from fastwalk.learning.plays import Play, Plays
from fastwalk.logs.report import several
from fastwalk.policies import Policy, load_policy


class Learner:
    """A policy that chooses among `nodes`, which are labels, and learns from real walks.

    `longest` is the longest that a step can be. `epochs` and `rho` are for policies that are told
    the horizon or ρ. A random policy draws as the seed `index` of a run from the root `seed` does.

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
        others: Iterable[str] = (),
    ) -> None:
        self.policy = load_policy(policy)
        self.nodes = tuple(checks.labels(nodes, "nodes"))
        labels = as_labels([*self.nodes, *checks.labels(others, "others")])
        checks.refuse_policy(self.policy, len(self.nodes), len(labels))
        if not (checks.is_number(longest) and 0 < longest < math.inf):
            raise FastwalkError(f"longest must be a number above 0, not {longest!r}.")
        if not (rho is None or (checks.is_number(rho) and 0 < rho < 1)):
            raise FastwalkError(f"rho must be between 0 and 1, not {rho!r}.")
        told: dict[str, Any] = {
            "longest": float(longest),
            "epochs": None if epochs is None else specs.count(epochs, "epochs", 1, MOST_EPOCHS),
            "rho": None if rho is None else float(rho),
        }
        seed, index = specs.count(seed, "seed", 0), specs.count(index, "index", 0, 2**62)
        self._settings: dict[str, Any] = told | {"seed": seed, "index": index}
        self._settings["others"] = labels[len(self.nodes) :]
        problem = StatedProblem(self.policy, len(self.nodes), len(labels), **told)
        self._lane = Lane(self.policy, problem, seed, index)
        self._numbers = {label: v for v, label in enumerate(labels)}
        self._longest, self._unit = float(longest), max(float(longest), 1.0)
        self._epoch = self._walks = 0
        self._unseen = set(range(len(self.nodes)) if self.policy.warms_up else ())
        self._plays = Plays(self._lane, self._numbers)
        self._lock, self._saving = threading.Lock(), threading.Lock()

    @property
    def name(self) -> str:
        return f"Learner of {self.policy.describe()}"

    @property
    def epoch(self) -> int:
        """The epochs so far: the plays, or the walks where there have been more of those."""
        return self._epoch

    @property
    def walks(self) -> int:
        """How many it has learnt from."""
        return self._walks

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
        stage += f", recommends {self.recommended!r}" if self.done else ""
        counts = f"{several(self._walks, 'walk')}, {several(len(self.nodes), 'node')}"
        return f"<{self.name}: {counts}{stage}>"

    def select(self) -> Play:
        """Choose where the next walk starts."""
        with self._lock:
            lane, t = self._lane, self._epoch + 1
            checks.refuse_count(t)
            if (node := lane.verdict.node.item(0)) >= 0:
                node, chance, draw = lane.play(node)
            elif self._unseen:
                node, chance, draw = lane.play((t - 1) % len(self.nodes))
            else:
                node, chance, draw = lane.select(t)
            self._epoch, self._plays.latest = t, (play := Play(self.nodes[node], chance, t, draw))
            return play

    def observe(
        self, walk: Iterable[str], lengths: Iterable[float] | None = None, play: Play | None = None
    ) -> None:
        """Learn from a walk: the labels that it visited, from the node played on, without the exit.

        `lengths` has one for the step from each label, and they default to 1. `play` is what
        `select` returned for this walk. A policy that draws by weight needs it, unless the walk is
        that of the latest play. A bad walk raises a FastwalkError, and changes nothing.
        """
        labels = checks.labels(walk, "a walk")
        if not labels or self._numbers.get(labels[0], math.inf) >= len(self.nodes):
            start = f"starts at {labels[0]!r}" if labels else "is empty"
            raise FastwalkError(f"a walk must start at a playable node, and this one {start}.")
        nodes, steps = self._numbered(labels, checks.lengths(lengths, len(labels), self._longest))
        with self._lock:
            checks.refuse_count(self._walks + 1)
            play = self._plays.answer(labels[0], play)
            self._learn(nodes, steps, play.draw if play else (), play.epoch if play else 0)
            self._judge()

    def warm_start(self, log: Any, **options: Any) -> int:
        """Learn from the visits of a log that began at a playable node, and return their number.

        `log` is `Visits`, or what `read_log` takes with these `options`. A policy that draws by
        weight takes each node's share of those visits as the chance that it had.
        """
        lane = self._lane
        lane.require_recall()
        history = read_history(log, options, self.nodes, self._longest, self._settings["seed"])
        with self._lock:
            checks.refuse_count(self._walks + len(history.order))
            for visit in map(int, history.order):
                nodes, steps = self._numbered(*history.walk(visit))
                draw = []
                if lane.weighs:
                    lane.prepare(max(self._epoch, self._walks + 1))
                    shares = history.shares if lane.draw_size > 2 else [history.shares[nodes[0]]]
                    draw = [*shares, 1.0]
                self._learn(nodes, steps, draw, 0)
            self._judge()
        return len(history.order)

    def save(self, path: files.FilePath) -> None:
        """Write all that it knows to a file, which is replaced whole or not at all."""
        with self._saving:  # An older state mustn't overtake a newer one on its way to the disk.
            file.write(path, *self._snapshot())

    @classmethod
    def load(cls, path: files.FilePath, policy: str | Policy[Any] | None = None) -> Self:
        """Go on from a file. A file runs no code, so one of a plug-in needs that as `policy`."""
        header, arrays = file.read(path)
        try:
            return cls._restore(file.policy_of(header["policy"], policy, path), header, arrays)
        except FastwalkError:
            raise
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise file.damaged(path, error) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return self._restore, (self.policy, *self._snapshot())

    def _take_stream(self, stream: Words) -> None:
        """As a policy in a run, a copy draws from the stream of its seed."""
        self._lane.stream[:] = stream

    def _numbered(self, labels: list[str], lengths: list[float]) -> tuple[list[int], list[float]]:
        """A walk as the policy sees it. A chain watched only at some nodes is still a chain."""
        nodes: list[int] = []
        steps: list[float] = []
        for node, length in zip(map(self._numbers.get, labels), lengths, strict=True):
            if node is None:
                steps[-1] += length / self._unit
            else:
                nodes.append(node)
                steps.append(length / self._unit)
        return nodes, steps

    def _learn(self, nodes: list[int], steps: list[float], draw: Sequence[float], t: int) -> None:
        """`t` is the walk's epoch, or 0 if that isn't known."""
        self._lane.learn(t or self._walks + 1, nodes, steps, draw)
        self._walks += 1
        self._epoch = max(self._epoch, self._walks)
        self._unseen.discard(nodes[0])

    def _judge(self) -> None:
        if not self._unseen:
            self._lane.judge(self._epoch)

    def _arrays(self) -> file.Arrays:
        own = {"stream": self._lane.stream, "recommended": self._lane.verdict.node}
        return own | dict(file.state_arrays(self._lane.state))

    def _snapshot(self) -> tuple[dict[str, Any], file.Arrays]:
        header: dict[str, Any] = {"policy": file.describe(self.policy), "nodes": self.nodes}
        header["settings"] = self._settings
        with self._lock:
            header |= {"epoch": self._epoch, "walks": self._walks, "latest": self._plays.latest}
            arrays = {name: array.copy() for name, array in self._arrays().items()}
            arrays["unseen"] = np.array(sorted(self._unseen), np.int64)
            arrays["answered"] = np.frombuffer(bytes(self._plays.answered), np.uint8)
        return header, arrays

    @classmethod
    def _restore(cls, policy: Policy[Any], header: dict[str, Any], arrays: file.Arrays) -> Self:
        learner = cls(policy, header["nodes"], **header["settings"])
        own = learner._arrays()
        for name in sorted({*own, *arrays} - {"unseen", "answered"}):
            saved, wanted = arrays.get(name), own.get(name)
            fits = saved is not None and wanted is not None and saved.shape == wanted.shape
            if not (fits and np.can_cast(arrays[name].dtype, own[name].dtype, "equiv")):
                raise FastwalkError(f"the saved {name} doesn't fit the state of {policy.name}.")
            own[name][...] = arrays[name]
        learner._epoch = specs.count(header["epoch"], "the saved epoch", 0, MOST_EPOCHS)
        learner._walks = specs.count(header["walks"], "the saved walks", 0, learner._epoch)
        learner._unseen &= set(arrays["unseen"].tolist())
        learner._plays.answered = bytearray(arrays["answered"].tobytes())
        if header["latest"]:
            learner._plays.latest = learner._plays.read(header["latest"], learner._epoch)
        if own["recommended"][0] >= len(learner.nodes):
            raise ValueError("it recommends no node")
        return learner
