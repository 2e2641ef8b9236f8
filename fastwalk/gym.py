"""The environment as Gymnasium's: an action plays a node, and the reward is its walk's length.

Importing this module registers it, so `gymnasium.make("fastwalk.gym:fastwalk/Walks-v0")` works.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastwalk import specs
from fastwalk.arrays import Ints
from fastwalk.engine import cpu, faults
from fastwalk.errors import FastwalkError
from fastwalk.jit.parts import Code, Packed, Part
from fastwalk.runner.experiments import GraphSpec, choose
from fastwalk.strategies.adversary import Adversary
from fastwalk.traces import MOST_EPOCHS, TracedJob

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('this needs the gym extra: pip install "fastwalk[gym]"') from error

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

__all__ = ["WalkEnv"]

_SEEDS = 2**62


class WalkEnv(gymnasium.Env[Ints, Any]):
    """An episode is one seed of the `run` that has these arguments, with the agent as its policy.

    Action v plays `nodes[v]`. The observation counts the walk's visits to each of `labels`, which
    begin with `nodes`. `info` has the `walk`, its steps' `lengths`, and the `regret` so far.
    `reset(seed=i)` starts the seed numbered i, and a bare `reset()` one drawn from `np_random`.
    """

    def __init__(
        self,
        graph: "GraphSpec | Visits" = "ring",
        *,
        adversary: "str | Adversary[Any] | None" = None,
        epochs: int = 100_000,
        seed: int = 0,
        playable: Iterable[str] | None = None,
        then: GraphSpec | Iterable[GraphSpec] | None = (),
        period: int | None = None,
        render_mode: None = None,
    ) -> None:
        epochs = specs.count(epochs, "epochs", most=MOST_EPOCHS)
        conditions = {"adversary": adversary, "playable": playable, "then": then, "period": period}
        # The engine wants a policy. This one is never asked to select.
        experiment = choose(graph, "uniform", epochs=epochs, **conditions)
        self._job = TracedJob(experiment, specs.count(seed, "seed", 0), np.arange(1, epochs + 1))
        self._job.warn()
        self.labels = tuple(self._job.problem._labels)
        self.nodes = self.labels[: self._job.nodes]
        self.action_space = gymnasium.spaces.Discrete(len(self.nodes))
        self.observation_space = gymnasium.spaces.Box(0, 2**53, (len(self.labels),), np.int64)
        self._driver: cpu.Driver | None = None
        self._steps: list[tuple[int, int, int, float]] = []  # of the latest walk

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Ints, dict[str, Any]]:
        super().reset(seed=seed)
        index = int(self.np_random.integers(_SEEDS)) if seed is None else seed % _SEEDS
        self._driver = driver = cpu.Driver(self._job, range(index, index + 1))
        reading = Part(Code(self._read), Packed(driver.block.learning.steps, 1), compiled=False)
        with faults.explained(driver):
            stages = cpu.link(self._job, driver.block, checked=False)
            driver.use(stages._replace(select=[], learn=[], listed=[reading]))
        return np.zeros(len(self.labels), np.int64), {"index": index}

    def step(self, action: int) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        driver = self._driver
        if driver is None or driver.epoch == self._job.epochs:
            raise gymnasium.error.ResetNeeded("no episode is under way. Call reset().")
        if not self.action_space.contains(action):
            last = len(self.nodes) - 1
            raise FastwalkError(f"an action is a whole number from 0 to {last}, not {action!r}.")
        self._steps.clear()
        driver.block.learning.selection.play[0], t = action, driver.epoch + 1
        with faults.explained(driver):
            driver.run(t)
        walk = [source for _, source, _, _ in self._steps]
        lengths = [length * self._job.unit for *_, length in self._steps]
        regret = driver.rows("regret").item(0, t - 1)
        info = {"walk": [self.labels[node] for node in walk], "lengths": lengths, "regret": regret}
        visits = np.bincount(walk, minlength=len(self.labels))
        return visits, sum(lengths), False, t == self._job.epochs, info

    def _read(self, steps: Any, lo: int, hi: int, t: int) -> int:
        self._steps += steps.read()
        return 0


gymnasium.register("fastwalk/Walks-v0", entry_point=f"{__name__}:WalkEnv")
