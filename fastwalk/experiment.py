"""What to run: one graph, policy, adversary and horizon, checked before any work."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwalk import specs
from fastwalk.adversaries.base import Adversary
from fastwalk.arrays import Ints
from fastwalk.engine import cpu, cuda, sizing
from fastwalk.engine.job import Job, Tick
from fastwalk.engine.ledger import RECORDS
from fastwalk.engine.setup import Setup
from fastwalk.errors import FastwalkError, unknown, warn
from fastwalk.graphs import analysis
from fastwalk.graphs.graph import Graph
from fastwalk.logs.visits import Visits
from fastwalk.policies.base import Policy
from fastwalk.strategies.meaning import digest

__all__ = ["DEVICES", "RECORDS", "Experiment", "default_policies"]

NUMERICS = 1
"""Goes up with any change to the engine or a built-in strategy that changes a seed's numbers."""

MOST_EPOCHS = 4_000_000_000  # walks stamp nodes with the epoch, in 32 bits
DEVICES: dict[str, Any] = {"cpu": cpu, "cuda": cuda}


def default_policies(adversary: Adversary[Any] | None) -> list[str]:
    return ["greedy", "ucb"] if adversary is None else ["exp-weights"]


@dataclasses.dataclass(frozen=True, eq=False)
class Experiment:
    graph: Graph
    policy: Policy[Any]
    adversary: Adversary[Any] | None
    epochs: int
    playable: tuple[str, ...] | None = None
    visits: Visits | None = None
    """Recorded visits to replay, in place of walks on `graph`, which is then fitted to them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "epochs", specs.count(self.epochs, "epochs", most=MOST_EPOCHS))
        self._refuse_misfits()
        sizing.check(self._job(0, 1, ()))
        self._warn()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def graph_name(self) -> str:
        return self.graph.name if self.visits is None else f"replay of {self.visits.name}"

    @property
    def policy_name(self) -> str:
        return self.policy.describe()

    @property
    def adversary_name(self) -> str:
        return self.adversary.describe() if self.adversary else "none"

    @functools.cached_property
    def playable_nodes(self) -> Ints:
        if self.playable is not None:
            nodes = np.unique([self.graph.index(label) for label in self.playable])
            if not len(nodes):
                raise FastwalkError("the list of playable nodes is empty.")
            return nodes
        if self.visits is None:
            return np.arange(self.graph.nodes)
        if not self.visits.playable:
            raise FastwalkError(
                f"no page of {self.visits.name} has {self.visits.min_entries:,} entries (the most "
                f"is {self.visits.entries.max():g}), so the log is too thin to replay. "
                "Lower --min-visits, or name the pages to play with --playable."
            )
        return np.array([self.graph.index(label) for label in self.visits.playable])

    @property
    def parameters(self) -> dict[str, int | float | str | bool]:
        """Every parameter, with those that depend on the problem resolved."""
        groups = {
            "graph": self.graph.parameters,
            "policy": self._setup.policy.parameters,
            "adversary": self.adversary.parameters if self.adversary else {},
        }
        return {
            f"{group}.{key}": value if isinstance(value, int | float) else specs.spell(value)
            for group, parameters in groups.items()
            for key, value in parameters.items()
            if value is not None
        }

    @functools.cached_property
    def fingerprint(self) -> str:
        """Of all that decides the numbers, but for the root seed."""
        return digest(
            NUMERICS,
            (self.visits or self.graph).digest,
            self.playable_nodes.astype(np.int64).tobytes(),
            self.policy.fingerprint,
            self.adversary and self.adversary.fingerprint,
            self.epochs,
        )

    def checkpoints(self, count: int) -> NDArray[np.int64]:
        """`count` log-spaced epochs that end at the horizon, after zeros if it is too short."""
        return _log_spaced(self.epochs, count).copy()

    def lane_bytes(self, record: Collection[str]) -> int:
        return self._job(0, 1, record).lane_bytes

    def block_width(self, record: Collection[str], workers: int) -> int:
        """The best number of lanes, given that `workers` blocks run at once."""
        return sizing.width(self._job(0, 1, record), workers)

    @property
    def seed_seconds(self) -> float:
        """The rough cost of one seed, good enough to size tasks."""
        return sizing.epoch_seconds(self._setup) * self.epochs

    def compile(self, device: str = "cpu") -> None:
        """Get the kernel ready, so that a broken plug-in or a missing GPU shows before any work."""
        DEVICES[device].rehearse(self._job(0, 1, ()))

    def simulate(
        self,
        seeds: range,
        *,
        root: int,
        checkpoints: int,
        record: Collection[str] = (),
        device: str = "cpu",
        checked: bool = False,
        width: int | None = None,
        tick: Tick | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Regret and each of `record`, with a row for each seed."""
        job, done = self._job(root, checkpoints, record), 0
        results: dict[str, NDArray[Any]] = {}
        for book in DEVICES[device].run(job, seeds, width, tick or (lambda _: None), checked):
            for name in ("regret", *record):
                rows = getattr(book, name)
                if name not in results:
                    results[name] = np.empty((len(seeds), rows.shape[1]), rows.dtype)
                results[name][done : done + len(rows)] = rows
            done += len(book.regret)
        return results

    @functools.cached_property
    def _setup(self) -> Setup:
        source = self.visits or self.graph
        return Setup(source, self.playable_nodes, self.policy, self.adversary, self.epochs)

    def _job(self, root: int, checkpoints: int, record: Collection[str]) -> Job:
        for name in set(record) - set(RECORDS):
            raise unknown("record", name, RECORDS)
        return Job(self._setup, root, self.checkpoints(checkpoints), record)

    def _refuse_misfits(self) -> None:
        policy, nodes = self.policy, self.graph.nodes
        for strategy in (policy, self.adversary):
            if strategy and strategy.is_plugin():
                strategy.check_hooks()
        if self.visits is not None:
            if self.adversary:
                raise FastwalkError("a replay takes its lengths from the log: drop the adversary.")
            if "M" in policy.knows:
                raise FastwalkError(
                    f"{policy.name} needs the transition matrix, and recorded visits have none. "
                    "Replay ada-ix or exp3, or run it on the graph that `fastwalk fit` writes."
                )
            for node in self.playable_nodes[self.visits.entries[self.playable_nodes] == 0]:
                raise FastwalkError(
                    f"no visit began at {self.graph.labels[node]!r}, so it can't be replayed."
                )
        size = nodes if policy.counts_all_nodes else len(self.playable_nodes)
        if policy.most_nodes is not None and size > policy.most_nodes:
            raise FastwalkError(
                f"{policy.name} handles up to {policy.most_nodes:,} nodes, and "
                f"{self.graph_name} has {size:,}. Use {policy.instead}."
            )

    def _warn(self) -> None:
        nodes = len(self.playable_nodes)
        if self.policy.warms_up and self.epochs <= nodes:
            warn(
                f"{self.epochs:,} epochs end within the warm-up, which plays each of {nodes:,} "
                "nodes once. Raise the epochs, or make fewer nodes playable."
            )
        if self.visits is None and (broken := analysis.broken_assumptions(self.graph)):
            warn(
                f"the paper's assumption fails on {self.graph.name}: {'; '.join(broken)}. "
                "The simulation is still exact, but the paper's theorems may not apply."
            )
        if self.adversary is None and nodes > 1 and not self._setup.values.gap.any():
            warn(
                f"all playable nodes of {self.graph_name} have one value: "
                "there is nothing to learn."
            )


@functools.lru_cache(maxsize=64)
def _log_spaced(epochs: int, count: int) -> NDArray[np.int64]:
    """Where log-spaced epochs would collide they step by 1, and the rest spread out again."""
    marks, last = np.zeros(count, np.int64), 0
    for left in range(min(count, epochs), 1, -1):
        last = max(last + 1, round(last * (epochs / max(last, 1)) ** (1 / left)))
        marks[count - left] = last = min(last, epochs - left + 1)
    marks[-1] = epochs
    return marks
