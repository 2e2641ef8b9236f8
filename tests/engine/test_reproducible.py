"""A seed's numbers depend on the experiment, the root seed and its index, and on nothing else."""

import numpy as np
import pytest

from fastwalk.engine import cpu
from fastwalk.policies import POLICIES
from tests.engine.internals import selecting_by
from tests.engine.support import ALL_RECORDS, experiment, irregular, logged, run, simulate

CASES = [
    *((irregular(), name, None) for name in POLICIES),
    (logged(), "guarded-ucb", None),
    ("adversarial-ring", "exp-weights", "gaussian-exit"),
    (irregular(), "uniform", "spoiler"),
    (irregular(), "uniform", "edge-noise"),
]


def assert_same_for_any_blocks(trial, record):
    options = {"checkpoints": 9, "record": record}
    whole = simulate(trial, 150, width=150, **options)
    assert len(np.unique(whole["reward"][:, -1])) > 100
    for width in 1, 7, 64, None:
        for name, rows in simulate(trial, 150, width=width, **options).items():
            np.testing.assert_array_equal(rows, whole[name])
    for name, rows in simulate(trial, range(97, 110), **options).items():
        np.testing.assert_array_equal(rows, whole[name][97:110])


@pytest.mark.parametrize(("source", "policy", "adversary"), CASES)
def test_blocks_of_any_width_give_the_same_bits(source, policy, adversary):
    trial = experiment(source, policy, 400, adversary)
    assert_same_for_any_blocks(trial, ["plays", "reward", "realised"])


def test_parts_compiled_for_a_lone_seed_give_its_bits(monkeypatch):
    trial = experiment("adversarial-ring", "exp-weights", 400, "gaussian-exit")
    beside_others, linked, link = simulate(trial, 5)["regret"], [], cpu.link
    monkeypatch.setattr(cpu, "link", lambda *given: linked.append(given[3]) or link(*given))
    monkeypatch.setattr(cpu, "LONG_RUN", 400)
    np.testing.assert_array_equal(simulate(trial, range(3, 4))["regret"], beside_others[3:4])
    assert linked == [True]


@pytest.mark.parametrize("policy", ["ucb:scale=0.03", "exp3:eta=0.01,bound=3"])
def test_and_so_do_trees(policy):
    with selecting_by("tree"):
        trial = experiment(irregular(30), policy, 400)
        assert_same_for_any_blocks(trial, ["plays", "reward"])


def test_threads_change_nothing_and_numpys_generator_is_left_alone():
    def numbers(**options):
        policies = ["greedy", "exp-weights", "thompson"]
        results = run("ring", policies, epochs=2_000, seeds=300, record=ALL_RECORDS, **options)
        return [o.rows(name).tobytes() for o in results for name in ("regret", *ALL_RECORDS)]

    def global_state():
        _, key, *rest = np.random.get_state()  # noqa: NPY002
        return key.tobytes(), rest

    before, one = global_state(), numbers(threads=1)
    assert one == numbers(threads=2) == numbers(threads=5)
    assert not set(one) & set(numbers(seed=1))
    assert global_state() == before


def test_a_policy_that_ignores_the_horizon_plays_the_same_for_longer():
    short, long = (simulate(experiment("ring", "ucb", epochs), 8) for epochs in (500, 30_000))
    np.testing.assert_array_equal(short["regret"], long["regret"][:, :500])
