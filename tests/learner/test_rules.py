"""A rule that stops does so at the same epoch in a run, in a trace and in a Learner."""

import pytest

import fastwalk
from fastwalk.policies import RULES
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
    early = follow(fastwalk.Learner(rule, list("abc"), index=1), short, tmp_path / "state", delay)
    assert (short.recommended, early.done, early.recommended) == (None, False, None)
    learner = follow(
        fastwalk.Learner(rule, list("abc"), index=1), traced, tmp_path / "state", delay
    )
    learner.save(tmp_path / "state")
    learner = fastwalk.Learner.load(tmp_path / "state")
    assert (learner.done, learner.recommended) == (True, "b")
    assert {learner.select()[:2] for _ in range(20)} == {("b", 1.0)}
    with pytest.raises(fastwalk.FastwalkError, match="stopped at epoch"):
        fastwalk.trace(GRAPH, rule, index=1, delay=delay, first=len(traced) + 1)
