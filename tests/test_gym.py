"""The Gymnasium environment is the engine's."""

import warnings

import pytest

import fastwalk
from tests.engine.support import irregular, logged

# The small graphs and short horizons here would each draw a warning.
pytestmark = pytest.mark.filterwarnings("ignore::fastwalk.errors.FastwalkWarning")

gymnasium = pytest.importorskip("gymnasium")

NAME = "fastwalk.gym:fastwalk/Walks-v0"
SETTINGS = [
    ("ring", {"adversary": "spoiler"}),
    (irregular(6, 1, longest=3), {"playable": ["n4", "n1"], "then": irregular(6, 2), "period": 9}),
    (logged(), {}),
]


@pytest.mark.parametrize(("graph", "options"), SETTINGS)
def test_it_passes_gymnasiums_own_check(graph, options):
    from gymnasium.utils.env_checker import check_env

    env = gymnasium.make(NAME, graph=graph, epochs=50, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module="gymnasium")
        check_env(env.unwrapped)


@pytest.mark.parametrize(("graph", "options"), SETTINGS)
def test_an_episode_is_a_seed_of_the_run(graph, options):
    env = gymnasium.make(NAME, graph=graph, epochs=50, seed=4, **options).unwrapped
    assert env.reset(seed=7)[1] == {"index": 7}
    for row in fastwalk.trace(graph, "ucb", epochs=50, seed=4, index=7, **options).itertuples():
        visits, reward, ended, cut, info = env.step(env.nodes.index(row.node))
        assert (info["walk"], info["regret"]) == (row.walk, row.regret)
        assert [reward, *info["lengths"]] == pytest.approx([row.length, *row.lengths])
        assert visits.tolist() == [row.walk.count(label) for label in env.labels]
        assert (ended, cut) == (False, row.epoch == 50)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_the_environments_of_a_vector_never_replay_each_others_episodes():
    def indices():
        envs = gymnasium.make_vec(NAME, num_envs=3, vectorization_mode="sync", epochs=5)
        return [int(i) for seed in (0, None, None) for i in envs.reset(seed=seed)[1]["index"]]

    first = indices()
    assert first[:3] == [0, 1, 2] and len(set(first)) == 9 and indices() == first


@pytest.mark.parametrize("action", [-1, 9, 1.5, "1"])
def test_a_bad_action_is_refused(action):
    env = gymnasium.make(NAME, epochs=5).unwrapped
    env.reset(seed=0)
    with pytest.raises(fastwalk.FastwalkError, match="from 0 to 8"):
        env.step(action)
