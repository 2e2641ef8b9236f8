"""A rule that stops does so at the same epoch in a run, in a trace and in a Learner."""

import collections
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fastwalk
from fastwalk.policies import RULES
from tests.engine.support import logged
from tests.learner.test_learner import follow

GRAPH = fastwalk.Graph.from_edges(
    [0, 0, 1, 1, 2, 2],
    [1, 3, 1, 3, 0, 3],
    [0.2, 0.8, 0.6, 0.4, 0.1, 0.9],
    [1] * 6,
    labels=list("abc"),
)


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("rule", RULES)
def test_a_learner_says_when_it_is_done(rule, delay, tmp_path):
    traced = fastwalk.trace(GRAPH, rule, index=1, delay=delay)
    outcome = fastwalk.identify(GRAPH, rule, seeds=2, delay=delay, progress=False)[0]
    assert (len(traced), traced.recommended) == (outcome.final("stopped")[1], "b")

    short = fastwalk.trace(GRAPH, rule, index=1, delay=delay, last=len(traced) - 1)
    told = {"index": 1, "remaining": outcome.parameters["policy.remaining"]}
    early = follow(fastwalk.Learner(rule, list("abc"), **told), short, tmp_path / "early", delay)
    assert (short.recommended, early.done, early.recommended) == (None, False, None)
    learner = follow(fastwalk.Learner(rule, list("abc"), **told), traced, tmp_path / "state", delay)
    learner.save(tmp_path / "state")
    learner = fastwalk.Learner.load(tmp_path / "state")
    assert (learner.done, learner.recommended) == (True, "b")
    assert {learner.select()[:2] for _ in range(20)} == {("b", 1.0)}
    with pytest.raises(fastwalk.FastwalkError, match="stopped at epoch"):
        fastwalk.trace(GRAPH, rule, index=1, delay=delay, first=len(traced) + 1)


@pytest.mark.parametrize("rule", RULES)
def test_a_learner_needs_remaining_for_its_proof(rule):
    with pytest.raises(fastwalk.FastwalkError, match=r"`remaining`.*identify --log"):
        fastwalk.Learner(rule, ["a", "b"])
    for remaining in -1, float("nan"), "many":
        with pytest.raises(fastwalk.FastwalkError, match="remaining must be"):
            fastwalk.Learner(rule, ["a", "b"], remaining=remaining)
        with pytest.raises(fastwalk.FastwalkError, match="remaining must be"):
            fastwalk.Learner(f"{rule}:remaining={remaining}", ["a", "b"])
    with pytest.raises(fastwalk.FastwalkError, match="remaining is given twice"):
        fastwalk.Learner(f"{rule}:remaining=2", ["a", "b"], remaining=50)
    learner = fastwalk.Learner(f"{rule}:remaining=2", ["a", "b"])
    with pytest.warns(fastwalk.FastwalkWarning, match="remaining=2 is too small"):
        learner.observe(["a"] * 41)


def test_only_a_rule_with_no_proof_may_take_a_log_for_a_chain():
    pages = list("abcd")
    learner = fastwalk.Learner("track-model", pages, longest=5, remaining=20)
    with pytest.raises(fastwalk.FastwalkError, match="track-model:test=asymptotic"):
        learner.warm_start(logged())
    assert not learner.walks
    with pytest.warns(fastwalk.FastwalkWarning, match="trusts"):
        fastwalk.Learner("track-model:test=asymptotic", pages, longest=5).warm_start(logged())


def test_a_live_test_waits_for_the_rare_long_visit():
    """One visit in 100 to `deep` has 100 more views, which makes it the better page."""

    def winner(rule, seed):
        learner, random = fastwalk.Learner(rule, ["flat", "deep"]), np.random.default_rng(seed)
        while not learner.done and learner.walks < 1_500:
            page = learner.select().node
            more = random.random() < 0.5 if page == "flat" else 100 * (random.random() < 0.01)
            learner.observe([page] * (1 + more))
        return learner.recommended

    assert [winner("track-reward:test=asymptotic", seed) for seed in range(8)].count("flat") > 2
    assert "flat" not in [winner("track-reward:remaining=100", seed) for seed in range(8)]


@pytest.mark.parametrize("rule", RULES)
def test_a_live_test_is_not_misled_by_short_visits_ending_first(rule):
    """A visit to `flat` has 2 views. One to `deep` has 1 or 10, and 2.8 on average.

    200 visitors come during each view, so for a long while only `deep`'s short visits have ended.
    """

    def winner(seed):
        learner = fastwalk.Learner(rule, ["flat", "deep"], remaining=10)
        random, ending = np.random.default_rng(seed), collections.defaultdict(list)
        while not learner.done and learner.epoch < 20_000:
            play = learner.select()
            views = 2 if play.node == "flat" else 1 + 9 * (random.random() < 0.2)
            ending[play.epoch + 200 * views].append(([play.node] + ["story"] * (views - 1), play))
            for walk, its_play in ending.pop(play.epoch, ()):
                learner.observe(walk, play=its_play)
        return learner.recommended

    assert [winner(seed) for seed in range(4)] == ["deep"] * 4


def test_a_lost_play_is_named_and_can_be_abandoned_after_a_restart(tmp_path):
    learner = fastwalk.Learner("even-split", ["a", "b"], remaining=3)
    lost = learner.select()
    with pytest.warns(
        fastwalk.FastwalkWarning, match="waiting for that of epoch 1.*abandon"
    ) as said:
        for _ in range(400):
            play = learner.select()
            learner.observe([play.node] * (1 + 2 * (play.node == "b")), play=play)
    assert len(said) == 3 and "holding back 400" in repr(learner)
    slow = learner.select()
    learner.save(tmp_path / "state")
    learner = fastwalk.Learner.load(tmp_path / "state")
    assert (learner.awaited, learner.walks, learner.done) == ([lost, slow], 400, False)
    learner.abandon(json.loads(json.dumps(lost)))
    assert (learner.awaited, learner.recommended) == ([], "b")
    learner.observe([slow.node], play=slow)
    assert learner._lane.state.race.walks[0] == learner.walks == 401


def test_a_walk_with_no_play_answers_the_only_one_that_it_can():
    learner = fastwalk.Learner("even-split", ["a", "b"], remaining=3)
    first, _, third = (learner.select() for _ in range(3))
    with pytest.raises(fastwalk.FastwalkError, match="can't tell for this one from 'a'"):
        learner.observe(["a"])
    learner.observe(["b"])
    assert learner.awaited == [first, third] and learner._lane.state.race.walks[0] == 0
    learner.observe(["a"], play=first)
    learner.observe(["a"])
    assert learner.awaited == [] and learner._lane.state.race.walks[0] == 3


def test_the_asymptotic_test_waits_for_no_play():
    learner = fastwalk.Learner("even-split:test=asymptotic", ["a", "b"])
    plays = [learner.select() for _ in range(3)]
    learner.observe(["b"], play=plays[1])
    learner.observe(["a"])
    assert learner.awaited == [] and learner._lane.state.race.walks[0] == 2


@pytest.mark.parametrize(
    ("rule", "walks"), [("track-model", 165), ("track-reward", 155), ("even-split", 107)]
)
def test_a_learner_of_release_1_1_stops_where_it_would_have(rule, walks, tmp_path):
    """The files hold the first 20 of these visits, and `walks` is where that release stopped."""
    path = shutil.copy(Path(__file__).with_name("release-1.1") / f"{rule}.state", tmp_path)
    learner = fastwalk.Learner.load(path)
    assert (learner.policy.test, learner.policy.delta, learner.walks) == ("asymptotic", 0.1, 20)
    while not learner.done:
        play = learner.select()
        stories = play.epoch * 7 % 5 + (play.node == "news")
        learner.observe([play.node] + ["story"] * stories, play=play)
        if learner.walks == 50:
            learner.save(path)
            learner = fastwalk.Learner.load(path)
    assert (learner.walks, learner.recommended) == (walks, "news")
