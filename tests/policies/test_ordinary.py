"""An ordinary Python object stands wherever a policy does."""

import random
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError
from fastwalk.engine.simulation import Simulation
from tests.engine.support import CHECKOUT, experiment, irregular, job, logged, run
from tests.strategies.support import edited, saved

# The small graphs and short horizons here would each draw a warning.
pytestmark = pytest.mark.filterwarnings("ignore::fastwalk.errors.FastwalkWarning")

EXAMPLE = CHECKOUT / "examples" / "python_policy.py"
SMALL = {"epochs": 60, "seeds": 3, "checkpoints": 5}


class Greedy:
    """The built-in, written again."""

    def __init__(self, labels):
        self.samples, self.started, self.t = {label: [] for label in labels}, set(), 0

    def select(self):
        self.t += 1
        if len(self.started) < len(self.samples):
            return list(self.samples)[(self.t - 1) % len(self.samples)]
        return max(self.samples, key=lambda label: np.mean(self.samples[label]))

    def observe(self, walk, lengths, play):
        assert play == walk[0]
        self.started.add(play)
        for label in set(walk) & set(self.samples):
            self.samples[label].append(sum(lengths[walk.index(label) :]))


class Dice:
    def __init__(self, nodes, seed, sides=9):
        self.nodes, self.sides, self.random = nodes, sides, np.random.default_rng(seed)

    def select(self):
        return self.nodes[int(self.random.random() * self.sides)]

    def observe(self, walk):
        pass


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (irregular(6, 1, longest=3), {"playable": ["n1", "n2", "n5"]}),
        (irregular(6, 1), {"then": irregular(6, 2), "period": 7, "delay": 4, "batch": 3}),
        ("ring", {"adversary": "edge-noise"}),
        (logged(), {}),
    ],
)
def test_it_is_paired_by_seed_with_the_compiled_policy(graph, options):
    ours, theirs = run(graph, [Greedy, "greedy"], record=["reward"], **SMALL, **options)
    assert (ours.policy_name, theirs.policy_name) == ("Greedy", "greedy")
    assert np.array_equal(ours.rows(), theirs.rows()) and np.array_equal(
        ours.rows("reward"), theirs.rows("reward")
    )


def test_it_is_told_the_problem_and_shown_the_users_lengths():
    class Told(Greedy):
        def __init__(self, nodes, epochs, longest, rho):
            super().__init__(nodes)
            self.told = nodes, epochs, longest, rho

    graph = irregular(3, 1, longest=3)
    traced = fastwalk.trace(graph, Told, epochs=40, last=30, delay=2, playable=["n2"])
    assert traced.state.told == (["n2"], 40, graph.length.max(), graph.max_row_sum)
    assert traced.state.samples["n2"] == pytest.approx(traced["length"][:28].tolist())


@pytest.mark.parametrize("policy", ["ucb1", "ada-ix"])
def test_a_learner_gives_its_policys_numbers(policy):
    learner = fastwalk.Learner(policy, range(9))
    ours, theirs = run("ring", [learner, policy], delay=2, **SMALL)
    assert np.array_equal(ours.rows(), theirs.rows())
    assert (ours.policy_name, learner.epoch) == (f"Learner of {policy}", 0)


@pytest.mark.parametrize("generator", [None, np.random.default_rng(0), random.Random(0)])
def test_each_seed_draws_its_own_numbers_however_it_is_run(generator):
    policy = Dice
    if generator:
        policy = Dice(list("012345678"), 0)
        policy.random = generator
    finals = run("ring", policy, **SMALL)[0].final().tolist()
    assert len(set(finals)) == 3
    assert fastwalk.trace("ring", policy, epochs=60, index=2)["regret"].iloc[-1] == finals[2]


def test_objects_are_told_apart_by_their_arguments():
    nodes = list("012345678")
    results = run("ring", [Dice(nodes, 0), Dice(nodes, 0, sides=1)], **SMALL)
    assert [outcome.policy_name for outcome in results] == ["Dice", "Dice:sides=1"]


def test_a_file_sweeps_extends_and_notices_an_edit(tmp_path):
    path, out = saved(tmp_path, EXAMPLE.read_text("utf-8")), tmp_path / "out.h5"
    policies = [{"name": f"{path}:StudentBound", "level": [0.6, 0.99]}, "ucb"]
    spec = {"graphs": ["ring:nodes=3"], "policies": policies, "epochs": 100, "checkpoints": 5}
    fastwalk.sweep(spec | {"seeds": 2}, out=out, progress=False)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        extended = fastwalk.sweep(spec | {"seeds": 4}, out=out, executor=executor, progress=False)
    assert [outcome.policy_name for outcome in extended] == [
        "StudentBound:level=0.6",
        "StudentBound",
        "ucb",
    ]
    for outcome, fresh in zip(
        extended, fastwalk.sweep(spec | {"seeds": 4}, progress=False), strict=True
    ):
        assert np.array_equal(outcome.rows(), fresh.rows())
    assert not np.array_equal(extended[0].rows(), extended[1].rows())
    saved(tmp_path, edited(path.read_text("utf-8"), ("n >= 10", "n >= 20")))
    with pytest.raises(FastwalkError, match="has changed"):
        fastwalk.sweep(spec | {"seeds": 6}, out=out, progress=False)


def test_a_class_stands_in_a_sweep():
    spec = {"graphs": ["ring"], "policies": [Greedy, {"name": Dice, "sides": [1, 2]}], **SMALL}
    results = fastwalk.sweep(spec, progress=False)
    assert [outcome.policy_name for outcome in results] == [
        "Greedy",
        "Dice:sides=1",
        "Dice:sides=2",
    ]


def test_a_block_under_way_is_never_saved_without_its_objects():
    trial = job(experiment("ring", Greedy, 200), checkpoints=4)
    first, second = Simulation(trial, range(2)), Simulation(trial, range(2))
    first.advance()
    assert 0 < first.epochs_done < 400
    second.restore(first.state())
    assert second.epochs_done == 0


class Lost(Dice):
    def select(self):
        return 3


class Failing(Dice):
    def observe(self, walk):
        return 1 / 0


class Needy(Dice):
    def observe(self, walk, reward):
        pass


class Locked(Greedy):
    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("policy", "options", "cause"),
    [
        (Lost, {}, "Lost.select gave 3 in epoch 1"),
        (Failing, {}, r"Failing failed in observe, at .*return 1 / 0"),
        (Needy, {}, r"observe\(self, walk\)"),
        (Locked(), {}, "can't be copied"),
        (Dice, {"device": "cuda"}, "cuda can't run Dice"),
    ],
)
def test_mistakes_are_named_before_a_file_is_made(policy, options, cause, tmp_path):
    with pytest.raises(FastwalkError, match=cause):
        run("ring", policy, out=tmp_path / "out.h5", **SMALL, **options)
    assert not (tmp_path / "out.h5").exists()
