"""The engine under rules that stop, mostly with one whose every stop is known beforehand."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import fastwalk
from fastwalk.engine import cpu
from fastwalk.engine.quantities import STOPPING
from fastwalk.engine.simulation import Simulation
from tests.engine.support import ALL_RECORDS, experiment, irregular, job, simulate
from tests.naive import Chain

pytestmark = pytest.mark.filterwarnings("ignore::fastwalk.FastwalkWarning")

GRAPH, EPOCHS, SEEDS = irregular(5, 4, longest=3), 400, 40
EVERYTHING = (*ALL_RECORDS, *STOPPING)
CURVES = ("regret", "reward", "realised", "dynamic", "best")


class Fuse(NamedTuple):
    length: np.ndarray  # [lane]: drawn at the first choice
    last: np.ndarray  # [2, lane], so that the lanes aren't on the first axis
    longest: int
    nodes: int
    shift: float


@dataclass(frozen=True)
class Timer(fastwalk.Rule):
    """Plays at random, stops at an epoch that it draws, and names the last node that it played."""

    longest: int = 500
    shift: float = 0.0

    def start(self, problem, lanes):
        return Fuse(np.zeros(lanes), np.zeros((2, lanes)), self.longest, problem.nodes, self.shift)

    @staticmethod
    def choose(s, lane, t, rng):
        draw = fastwalk.rng.uniform(rng, lane)
        if s.length[lane] == 0:
            s.length[lane] = math.ceil(s.longest * draw**2)
        s.last[1, lane] = int(fastwalk.rng.uniform(rng, lane) * s.nodes)
        return int(s.last[1, lane])

    @staticmethod
    def stop(s, lane, t):
        return 0 < s.length[lane] <= t

    @staticmethod
    def recommend(s, lane):
        return s.last[1, lane] + s.shift


def same(a, b):
    assert a.keys() == b.keys()
    for name in a:
        np.testing.assert_array_equal(a[name], b[name], err_msg=name)


@pytest.fixture
def eager(monkeypatch):
    """Blocks narrow as soon as half of their seeds have stopped."""
    monkeypatch.setattr(cpu, "_NARROWING_MOVES", 1)


LATE = [{}, {"delay": 9}, {"batch": 7}, {"delay": 3, "batch": 4}]


@pytest.mark.parametrize("late", LATE, ids=str)
@pytest.mark.parametrize("rule", [Timer(), "track-model:epsilon=1", "track-reward:epsilon=1.5"])
def test_any_width_gives_the_same_bits(rule, late, eager):
    trial = experiment(GRAPH, rule, EPOCHS, **late)
    alone = simulate(trial, SEEDS, width=1, record=EVERYTHING)
    assert len(np.unique(alone["stopped"])) > 10
    for width in 2, 5, SEEDS:  # Five lanes are as many as the nodes, which must confuse no axis.
        same(simulate(trial, SEEDS, width=width, record=EVERYTHING), alone)
    stepped = simulate(trial, range(1, SEEDS, 3), record=EVERYTHING)
    same(stepped, {name: rows[1::3] for name, rows in alone.items()})


@pytest.mark.parametrize("late", LATE[::3], ids=str)
@pytest.mark.parametrize("rule", [Timer(), "track-model:epsilon=1"])
def test_a_run_goes_on_from_every_saved_state(rule, late, eager):
    ready = job(experiment(GRAPH, rule, EPOCHS, **late), record=EVERYTHING)
    whole, lanes = Simulation(ready, range(SEEDS), 25), set()
    states = []
    while not whole.finished:
        assert whole.advance() >= 0
        states.append({name: array.copy() for name, array in whole.state().items()})
        lanes.add(len(states[-1].get("totals.row", ())))
    assert len(lanes) > 4
    assert whole.epochs_done == SEEDS * EPOCHS
    for state in states:
        resumed = Simulation(ready, range(SEEDS), 7)
        resumed.restore(state)
        while not resumed.finished:
            resumed.advance()
        same(resumed.rows, whole.rows)


@pytest.mark.parametrize("late", LATE, ids=str)
def test_a_seed_is_the_start_of_one_that_never_stops_and_is_then_frozen(late, eager):
    rows, endless = (
        simulate(experiment(GRAPH, rule, EPOCHS, **late), SEEDS, record=EVERYTHING)
        for rule in (Timer(), Timer(longest=10**9))
    )
    stopped, values = rows["stopped"][:, 0], Chain(GRAPH).values()
    assert 0 < np.count_nonzero(stopped) < SEEDS
    assert not endless["stopped"].any()
    ends = np.where(stopped, stopped, EPOCHS)
    lateness = job(experiment(GRAPH, Timer(), EPOCHS, **late)).lateness
    for seed, end in enumerate(ends):
        # Walks that hadn't arrived by the stop are never taken.
        arrived = sum(lateness.arrival(t) <= end for t in range(1, end + 1))
        for name in CURVES:
            last = arrived if name in ("reward", "realised") and end < EPOCHS else end
            upto = np.minimum(np.arange(EPOCHS), last - 1)
            np.testing.assert_array_equal(rows[name][seed], endless[name][seed, upto], name)
    np.testing.assert_array_equal(rows["plays"].sum(axis=1), ends)
    gaps = values.max() - values
    np.testing.assert_allclose(rows["plays"] @ gaps, rows["regret"][:, -1])
    # The node that it names is the one whose gap its last epoch added to the regret.
    added = np.diff(rows["regret"], axis=1)[np.arange(SEEDS), ends - 2]
    np.testing.assert_allclose(rows["shortfall"][:, 0], added, atol=1e-9)
    np.testing.assert_allclose(rows["shortfall"], gaps[rows["recommended"]], atol=1e-12)


def test_a_stop_at_the_horizon_is_not_capped_and_a_horizon_in_the_warm_up_is():
    def stopped(epochs):
        return simulate(experiment(GRAPH, Timer(longest=1), epochs), 3, record=STOPPING)["stopped"]

    assert stopped(6).tolist() == [[6]] * 3  # after a warm-up of five
    assert stopped(5).tolist() == stopped(2).tolist() == [[0]] * 3


def test_stopped_seeds_soon_cost_nothing(monkeypatch):
    """Counted in lanes times epochs, with no clock."""
    spent, run = [], cpu.Driver.run

    def counting(driver, *arguments, **options):
        before = driver.epoch
        left = run(driver, *arguments, **options)
        spent.append(driver.block.lanes * (driver.epoch - before))
        return left

    trial = experiment(GRAPH, Timer(longest=200_000), 4_000_000_000)
    ready = job(trial, checkpoints=[10, trial.epochs], record=STOPPING)
    simulation = Simulation(ready, range(64), 64)
    monkeypatch.setattr(cpu.Driver, "run", counting)
    while not simulation.finished:
        simulation.advance()
    stopped = simulation.rows["stopped"]
    assert stopped.sum() <= sum(spent) < 1.6 * stopped.sum() < 0.7 * 64 * stopped.max()


def test_a_node_that_ties_but_for_rounding_is_no_error():
    trial = experiment("adversarial-ring", Timer(longest=20), 30)
    rows = simulate(trial, 100, record=STOPPING)
    assert len(np.unique(rows["recommended"])) == 9
    assert not rows["shortfall"].any()


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("shift", [5, -6, 0.5])
def test_a_recommendation_must_be_a_node(shift, checked):
    with pytest.raises(fastwalk.FastwalkError, match=r"Timer.recommend .* node from 0 to 4, at "):
        fastwalk.identify(GRAPH, Timer(shift=shift), seeds=9, checked=checked, progress=False)


class Silent(fastwalk.Rule):
    start, choose, stop = Timer.start, staticmethod(Timer.choose), staticmethod(Timer.stop)


class Short(Timer):
    @staticmethod
    def stop(s, lane):
        return True


class Forgetful(Timer):
    @staticmethod
    def stop(s, lane, t):
        return True if t > 20 else None


class Overreaching(Timer):
    @staticmethod
    def stop(s, lane, t):
        return t > 700 and s.last[2, lane] > 0


class Shared(Timer):
    @staticmethod
    def stop(s, lane, t):
        s.last[0, 0] += 1
        return s.last[0, 0] > 100


class Unasked(fastwalk.Policy):
    start, choose, stop = Timer.start, staticmethod(Timer.choose), staticmethod(Timer.stop)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Silent, r"Silent needs recommend\(s, lane\)"),
        (Short, r"Short needs stop\(s, lane, t\) as a @staticmethod"),
        (Forgetful, "Forgetful.stop must always return"),
        (Shared, "differently alone and beside others"),
        (Unasked, "derive it from fastwalk.Rule"),
        (Overreaching, r"in epoch 701.*out of bounds"),
    ],
)
def test_a_plugins_mistakes_are_named(rule, message):
    with pytest.raises(fastwalk.FastwalkError, match=message):
        fastwalk.identify(GRAPH, rule, epochs=1_000, seeds=5, progress=False)
