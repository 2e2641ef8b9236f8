"""`identify` as a user meets it: the command, its files, sweeps, tables, pictures and plans."""

import json
import math
import re
import shlex
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import fastwalk
from benchmarks.identify import loops
from fastwalk.cli import main
from fastwalk.engine.quantities import STOPPING
from fastwalk.policies import RULES
from tests.docs import DOCS

EXAMPLES = DOCS.parent / "examples"
SHOP = EXAMPLES / "synthetic_shop.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line, *more, status=0):
    done = CliRunner().invoke(main, [*shlex.split(line), *map(str, more)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def identify(*arguments, **options):
    return fastwalk.identify(*arguments, progress=False, **options)


def assert_same(a, b):
    assert [outcome.fingerprint for outcome in a] == [outcome.fingerprint for outcome in b]
    for one, other in zip(a, b, strict=True):
        for quantity in "regret", *STOPPING:
            np.testing.assert_array_equal(one.rows(quantity), other.rows(quantity))


def test_the_summary_counts_errors_beyond_epsilon_and_capped_seeds():
    values, epochs = np.array([2, 2.3, 2.5]), 120
    results = identify(loops(*values), "even-split", delta=0.5, epsilon=0.25, epochs=epochs)
    (outcome,), row = results, results.summary().iloc[0]
    stopped, named = outcome.final("stopped"), outcome.final("recommended")
    assert outcome.done().all()
    assert set(named) == {0, 1, 2}
    np.testing.assert_allclose(outcome.final("shortfall"), 2.5 - values[named], atol=1e-12)
    assert row["error"] == np.mean(named == 0) > 0
    assert 0 < row["capped"] == np.mean(stopped == 0) < 1
    ends = np.where(stopped, stopped, epochs)
    assert row["mean"] == pytest.approx(ends.mean())
    assert row["se"] == pytest.approx(ends.std(ddof=1) / math.sqrt(1_000))
    assert row["q05"] == np.quantile(ends, 0.05)
    assert results.summary("regret")["mean"][0] == pytest.approx(outcome.final().mean())
    assert "hadn't stopped" in results.table()
    assert "capped" in results.plot().get_xlabel()


def test_the_command_has_a_row_for_each_rule_in_order_and_summary_repeats_it():
    line = "identify ring -p even-split -p track-model -n 20 -q -o r.h5 --format json"
    rows = json.loads(command(line).stdout)
    assert [row["policy"] for row in rows] == ["even-split", "track-model"]
    assert all(row["error"] == row["capped"] == 0 and row["seeds"] == 20 for row in rows)
    assert json.loads(command("summary r.h5 --format json").stdout) == rows
    assert command("summary r.h5").stdout.startswith("Stopping epoch on ring")
    (gap,) = json.loads(command("summary r.h5 --baseline even-split --format json").stdout)
    assert gap["mean"] == pytest.approx(rows[1]["mean"] - rows[0]["mean"])


def test_the_command_prints_a_remaining_that_is_safe_to_copy():
    best = max(fastwalk.inspect("ring").values)  # On `ring` every edge has one length.
    assert 3.86 < best <= 3.87
    assert command("identify ring -n 2 -q").stdout.count("remaining=3.87:") == 1
    assert "remaining" not in command("identify ring -p even-split:test=asymptotic -n 2 -q").stdout
    assert "Give that to a Learner" in " ".join(
        command("identify -n 2 --gap 30m --log", SHOP).stdout.split()
    )


def test_a_rule_keeps_the_delta_that_it_states():
    rules = ["even-split", "track-reward:delta=0.05", RULES["track-model"](epsilon=0.5)]
    results = identify("ring", rules, delta=[0.1, 0.01], epsilon=0.2, seeds=1)
    found = [(o.parameters["policy.delta"], o.parameters["policy.epsilon"]) for o in results]
    assert found == [(0.1, 0.2), (0.01, 0.2), (0.05, 0.2), (0.1, 0.5), (0.01, 0.5)]


def test_files_extend_and_shards_merge_to_the_same_numbers():
    options = {"delta": [0.1, 0.01], "epochs": 600, "delay": 2}
    whole = identify("ring", seeds=30, threads=1, **options)
    assert 0 < whole.summary()["capped"].mean() < 1
    identify("ring", "track-model", seeds=10, out="grown.h5", **options)
    assert_same(identify("ring", seeds=30, out="grown.h5", **options), whole)
    for shard in range(3):
        identify("ring", seeds=30, out=f"{shard}.h5", shard=(shard, 3), **options)
    assert fastwalk.load("1.h5").summary()["seeds"].sum() < 30 * len(whole)
    command("merge 0.h5 1.h5 2.h5 -o merged.h5")
    assert_same(fastwalk.load("merged.h5"), whole)
    assert whole.to_xarray()["stopped"].size == 30 * len(whole)
    sweep = {"graphs": ["ring"], "seeds": 30} | options
    assert_same(fastwalk.sweep(sweep, progress=False), whole)


def test_the_delta_plot_sets_the_means_beside_the_yardsticks():
    sweep = {"graphs": ["ring"], "policies": [{"name": "track-model", "delta": [0.1, 0.001]}]}
    results = fastwalk.sweep(sweep | {"seeds": 20}, progress=False)
    rule, walks, rewards = results.plot().get_lines()
    drawn = dict(rule.get_xydata())
    assert drawn == pytest.approx(
        dict(zip(-np.log([0.1, 0.001]), results.summary()["mean"], strict=True))
    )
    for line, hardness in (walks, 40.7), (rewards, 98.5):
        x, y = line.get_xydata()[-1]
        assert (x, y / x) == pytest.approx((math.log(1_000), hardness), rel=0.01)


def test_pooled_shares_are_over_all_graphs():
    graphs = [{"name": "random", "nodes": 4, "degree": 2, "seed": [1, 2, 3]}]
    sweep = {"graphs": graphs, "policies": "track-reward", "delta": 0.3, "epochs": 300, "seeds": 40}
    results = fastwalk.sweep(sweep, progress=False)
    each, pooled = results.summary(), results.summary(over="graph.seed")
    for share in "error", "capped":
        assert 0 < pooled[share][0] == pytest.approx(each[share].mean())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run ring -p track-model", "with `fastwalk identify`"),
        ("identify ring -p ucb", "ucb never stops"),
        ("identify ring --delta 5", "delta must be between 0 and 1"),
        ("identify ring --delta nan", "delta must be a finite number"),
        ("identify ring --epsilon -1", "epsilon must be 0 or more"),
        ("identify adversarial-ring", "drop the adversary"),
        ("identify ring --then ring:best=3", "must stay the same"),
        ("identify ring:nodes=300", "Use track-reward"),
        ("identify ring -p even-split:test=exact", "Choose from: proved, asymptotic"),
        ("identify -p track-model --gap 30m --log shop.csv", "track-model:test=asymptotic"),
        ("identify", "give a GRAPH, or a log"),
        ("identify ring --log shop.csv", "not both"),
        ("identify ring --gap 30m", "--gap is for a log"),
        ("identify --log shop.csv --gap 30m --min-visits 1e9", "too thin"),
        ("sweep mixed.toml --dry-run", r"policies\[1\]: ucb never stops"),
    ],
)
def test_mistakes_get_a_message(line, message, tmp_path):
    shutil.copy(SHOP, "shop.csv")
    (tmp_path / "mixed.toml").write_text('graphs = ["ring"]\npolicies = ["even-split", "ucb"]')
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code
    assert re.search(message, done.stderr)


def test_regret_and_stopping_stay_in_files_of_their_own():
    command("run ring -p greedy -T 100 -n 2 -q -o regret.h5")
    command("identify ring -p even-split -T 100 -n 2 -q -o stops.h5")
    assert "identify" in command("identify ring -T 100 -n 2 -q -o regret.h5", status=1).stderr
    assert "identify" in command("run ring -T 100 -n 2 -q -o stops.h5", status=1).stderr
    assert "identify" in command("plot regret.h5 --kind delta -o p.png", status=1).stderr


def test_a_plan_says_in_words_what_its_table_does():
    done = command("identify -n 40 --format json --gap 30m --log", SHOP)
    rows, words = json.loads(done.stdout), " ".join(done.stderr.split())
    assert [row["policy"] for row in rows] == ["track-reward", "even-split"]
    assert "trusts" not in words
    for row in rows:
        said = re.search(
            rf"by {row['policy']} is likely to need about ([\d,]+) .*? Plan for ([\d,]+), "
            r".*? a wrong page in (\d+) of 40 ",
            words,
        )
        usual, enough, wrong = (int(number.replace(",", "")) for number in said.groups())
        assert row["median"] <= usual < 1.1 * row["median"]
        assert row["q95"] <= enough < 1.1 * row["q95"]
        assert wrong == round(40 * row["error"])


def test_a_plan_warns_of_the_chain_and_of_too_few_visitors():
    done = command("identify -p track-model:test=asymptotic -n 10 -T 30 --gap 30m --log", SHOP)
    assert "track-model trusts" in done.stderr
    assert "more than 30 visitors" in " ".join(done.stdout.split())


def test_a_learner_says_when_it_is_done_and_what_it_recommends():
    learner = fastwalk.Learner("track-reward:delta=0.01,test=asymptotic", ["a", "b"])
    views, walks = {"a": 1, "b": 3}, 0
    while not learner.done:
        assert learner.recommended is None
        play = learner.select()
        learner.observe([play.node] * views[play.node], play=play)
        walks += 1
    assert learner.recommended == learner.select().node == "b"
    assert 2 * math.log(100) < walks < 40
