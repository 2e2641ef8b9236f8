"""Plug-ins from a file, an instance and a notebook, and as the tutorial has them."""

import math
import sys
import uuid

import cloudpickle
import numpy as np
import pytest

import fastwalk
from fastwalk import FastwalkError, jit
from fastwalk.jit import parts
from fastwalk.policies import load_policy
from tests import naive
from tests.engine.internals import Stream
from tests.engine.support import CHECKOUT, ROOT, experiment, irregular, python, simulate, watch
from tests.naive.indices import Greedy, mean
from tests.strategies.support import POLICY, cell, edited, regret, saved

RUN = uuid.uuid4()  # so that no earlier run of the tests has compiled the same text
MY_POLICY = f"{CHECKOUT}/examples/my_policy.py:MyPolicy"
MY_ADVERSARY = f"{CHECKOUT}/examples/my_adversary.py:MyAdversary"


def test_the_example_policy_plays_its_rule():
    class Twin(Greedy):
        def indices(self, t):
            return [mean(z) + 0.4 * math.sqrt(math.log(t) / len(z)) for z in self.samples]

    trial = experiment(irregular(), f"{MY_POLICY}:scale=0.4", 200)
    watched, walks = watch(trial, 3)
    for own in walks:
        twin = Twin(naive.Chain(trial.graph), 200, None)
        for t, walk in enumerate(own, 1):
            assert twin.select(t) == walk[0].source
            twin.learn(walk, t)
    np.testing.assert_allclose(simulate(trial, 3)["regret"], watched["regret"])


def test_regret_under_the_example_adversary_is_exact():
    playable = ("n1", "n3", "n4")
    trial = experiment(irregular(), "greedy", 100, MY_ADVERSARY, playable)
    chain, stream = naive.Chain(trial.graph, playable), Stream(ROOT, "adversary", 0)
    plays, values = [walk[0].source for walk in watch(trial, 1)[1][0]], []
    for last in None, *plays[:-1]:
        struck = last if stream.uniform() < 0.5 else None
        values.append(chain.values([float(edge.source != struck) for edge in chain.edges]))
    expected = (
        np.cumsum(values, axis=0).max(axis=1) - np.choose(plays, np.transpose(values)).cumsum()
    )
    np.testing.assert_allclose(simulate(trial, 1)["regret"][0], expected, atol=1e-9)


def test_a_file_a_notebook_and_a_checked_run_agree():
    expected, notebooks = regret(f"{MY_POLICY}:scale=2"), cell(POLICY)["MyPolicy"]
    assert regret(notebooks(scale=2)) == regret(notebooks(scale=2), checked=True) == expected
    assert regret([notebooks]) == regret(MY_POLICY) != expected


def test_hooks_are_called_in_the_order_of_the_contract(capsys):
    class Talker(fastwalk.Policy):
        def start(self, problem, lanes):
            return 0

    def hook(name, result):
        words = ", ".join(fastwalk.Policy.arguments(name))
        shown = words.replace(", rng", "").replace(", lane", "").removeprefix("s, ")
        return staticmethod(eval(f"lambda {words}: print({name!r}, {shown}) or {result}"))

    results = {"choose": "0", "estimate": "-sample"}
    for name in "prepare", "choose", "transition", "reward", "estimate", "observe", "finish":
        setattr(Talker, name, hook(name, results.get(name)))
    graph = fastwalk.Graph.from_matrix(np.eye(3, k=1), lengths=[1, 2, 4], labels="abc")
    simulate(experiment(graph, Talker(), 3, playable=("a", "c")), 1, checked=True)

    from_c = ["transition 1 3 1.0", "reward 1 1.0", "estimate 1 1.0", "observe 1 -1.0 True"]
    from_a = [
        *("transition 0 2 0.25", "transition 2 1 0.5", "transition 1 3 1.0", "reward 0 1.75"),
        *("estimate 0 1.75", "estimate 1 1.0", "observe 0 -1.75 True", "observe 1 -1.0 False"),
    ]
    warm_up = [*from_a, "finish 1", *from_c, "finish 2"]
    run = [*warm_up, "prepare 3", "choose 3", *from_a, "finish 3"]
    # The check of its lanes plays four seeds together and one alone, before the run itself.
    assert capsys.readouterr().out.splitlines()[4 * len(run) :] == run * 2


FIXED = """
from dataclasses import dataclass
import fastwalk

NODE = 1

def make():
    def inner():
        return helper()

    @dataclass(frozen=True)
    class Fixed(fastwalk.Policy):
        warms_up = False

        def start(self, problem, lanes):
            return 0

        @staticmethod
        def choose(s, lane, t, rng):
            return inner()

    return Fixed

def helper():
    return NODE

Fixed = make()
"""
ALWAYS_NODE_0 = pytest.approx([300 * (3.86729595 - 2.73459189)] * 4)


def test_an_edit_takes_effect_at_the_next_run(tmp_path):
    policy, out = f"{saved(tmp_path, FIXED)}:Fixed", tmp_path / "out.h5"
    assert regret(policy, out=out) == [0] * 4
    saved(tmp_path, "# Only a comment is new.\n" + FIXED)
    assert regret(policy, out=out, seeds=6) == [0] * 6

    saved(tmp_path, edited(FIXED, ("NODE = 1", "NODE = 0")))
    with pytest.raises(FastwalkError, match="the code of the policy Fixed"):
        regret(policy, out=out, seeds=8)
    assert regret(policy) == ALWAYS_NODE_0


def test_hooks_call_a_module_beside_them_and_are_compiled_again_only_after_an_edit(
    tmp_path, monkeypatch
):
    saved(tmp_path, "import deeper\ndef node():\n    return deeper.NODE\n", "helpers.py")
    text = edited(FIXED, ("NODE = 1", "import helpers"), ("return NODE", "return helpers.node()"))
    policy = f"{saved(tmp_path, text)}:Fixed"
    for node, expected, is_new in (1, [0] * 4, True), (0, ALWAYS_NODE_0, True), (1, [0] * 4, False):
        saved(tmp_path, f"NODE = {node}  # {uuid.uuid5(RUN, str(node))}", "deeper.py")
        monkeypatch.setattr(parts, "_compiled", {})  # Only the disk can now remember.
        compiled = []
        with jit.announcing(compiled.append):
            assert (
                simulate(experiment("ring", policy, 300), 4)["regret"][:, -1].tolist() == expected
            )
        assert ("Fixed" in compiled) == is_new


@pytest.mark.parametrize("change", ["NODE = 0", "def helper():\n    return 0"])
def test_so_does_an_edit_to_another_cell_of_a_notebook(change):
    notebook = cell(FIXED)
    assert regret(notebook["Fixed"](), checked=True) == [0] * 4
    cell(change, notebook)
    assert regret(notebook["Fixed"](), checked=True) == ALWAYS_NODE_0


def test_plug_ins_reach_another_process_without_their_source(tmp_path):
    """As on Dask, where a worker refuses one whose fingerprint has changed on the way."""
    text = edited(POLICY, ("import math", "import math\nfrom scipy.stats import norm"))
    text = edited(text, ("self.scale)", "self.scale * norm.ppf(0.9))"))
    path = saved(tmp_path, text)
    policies = [load_policy(f"{path}:MyPolicy:scale=2"), cell(text)["MyPolicy"](scale=2)]
    (tmp_path / "parcel").write_bytes(cloudpickle.dumps(policies))
    path.unlink()
    code = f"""
import pickle, fastwalk
for policy in pickle.load(open({str(tmp_path / "parcel")!r}, "rb")):
    results = fastwalk.run("ring", policy, epochs=300, seeds=4, checked=True, progress=False)
    print(policy.fingerprint, results[0].final().tolist())
"""
    expected = [f"{policy.fingerprint} {regret(policy, checked=True)}" for policy in policies]
    assert python(code).splitlines() == expected


def test_a_plug_in_can_be_imported_like_any_module(tmp_path, monkeypatch):
    saved(tmp_path, "from __future__ import annotations\n" + FIXED, "random_walk_ideas.py")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert regret(__import__("random_walk_ideas").Fixed(), checked=True) == [0] * 4
    finally:
        del sys.modules["random_walk_ideas"]


def test_a_schedule_keeps_its_name_from_any_folder(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    saved(tmp_path / "study", "0>*\n0.5\n", "lengths.csv")
    sweep = 'graphs = "ring"\npolicies = "uniform"\nepochs = 5\nseeds = 2\n'
    sweep += 'adversaries = "schedule:file=lengths.csv,repeat=true"\n'
    saved(tmp_path / "study", sweep, "sweep.toml")
    for folder, path in (tmp_path, "study/sweep.toml"), (tmp_path / "study", "sweep.toml"):
        monkeypatch.chdir(folder)
        fastwalk.sweep(path, out=tmp_path / "out.h5", progress=False)
    (outcome,) = fastwalk.load(tmp_path / "out.h5")
    assert outcome.adversary_name == "schedule:file=lengths.csv,repeat=true"
