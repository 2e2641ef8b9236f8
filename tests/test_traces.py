"""A trace has the numbers of its seed in a run, and the walks that gave them."""

import csv
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner

import fastwalk
from fastwalk import traces
from fastwalk.cli import main
from fastwalk.policies import POLICIES
from tests.engine.support import CHECKOUT, irregular, logged, run
from tests.strategies.support import POLICY, SCORE, edited, saved

# The small graphs and short horizons here would each draw a warning.
pytestmark = pytest.mark.filterwarnings("ignore::fastwalk.errors.FastwalkWarning")

EPOCHS, INDEX = 120, 2
ALL = ("reward", "realised", "dynamic", "best")


def command(*words):
    return CliRunner().invoke(main, ["trace", *map(str, words)])


def check_against_run(graph, policy, **options):
    options = {"epochs": EPOCHS, "seed": 7} | options
    traced = fastwalk.trace(graph, policy, index=INDEX, record=ALL, **options)
    every = list(range(1, EPOCHS + 1))
    record = (*ALL, "plays", "covers")
    outcome = run(graph, policy, seeds=INDEX + 1, checkpoints=every, record=record, **options)[0]
    assert traced["epoch"].tolist() == every
    for name in "regret", *ALL:
        assert traced[name].tolist() == outcome.rows(name)[INDEX].tolist()
    assert traced["length"].cumsum().tolist() == pytest.approx(traced["reward"].tolist())
    assert [walk[0] for walk in traced["walk"]] == traced["node"].tolist()
    for v, label in enumerate(outcome.playable):
        assert (traced["node"] == label).sum() == outcome.rows("plays")[INDEX][v]
        assert sum(label in walk for walk in traced["walk"]) == outcome.rows("covers")[INDEX][v]
    return traced


def edges(graph):
    labels = [*graph.labels, None]
    return set(
        zip(
            map(labels.__getitem__, graph.source),
            map(labels.__getitem__, graph.target),
            graph.length,
            strict=True,
        )
    )


def steps(row):
    return set(zip(row.walk, [*row.walk[1:], None], row.lengths, strict=True))


@pytest.mark.parametrize("policy", POLICIES)
def test_it_has_the_seeds_numbers_and_says_why_each_node_was_played(policy):
    graph = irregular(6, 1, longest=3)
    traced = check_against_run(graph, policy, playable=["n4", "n0", "n2", "n3"])
    assert all(steps(row) <= edges(graph) for row in traced.itertuples())
    way, played = POLICIES[policy].selection(), traced.set_index("epoch")["node"]
    assert (traced.probabilities is not None) == (way == "weight")
    assert (traced.indices is not None) == (way in ("mean", "score"))
    if traced.indices is not None:
        after = traced.indices.dropna()
        assert len(after) == EPOCHS - 4 * POLICIES[policy].warms_up
        assert after.idxmax(axis=1).tolist() == played[after.index].tolist()
    if traced.probabilities is not None:
        assert traced.probabilities.sum(axis=1).tolist() == pytest.approx([1] * EPOCHS)


def test_indices_and_state_are_those_of_the_formula():
    traced = fastwalk.trace("ring", "ucb1", epochs=200)
    before = traced[:-1].groupby("node")["length"]
    bound = before.mean() + np.sqrt(2 * np.log(200) / before.count())
    assert traced.indices.loc[200].tolist() == pytest.approx(bound.tolist())
    assert traced.state.means.count[:, 0].tolist() == traced.groupby("node").size().tolist()


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("exp3", {"delay": 7, "adversary": "edge-noise"}),
        ("ucb", {"batch": 16, "delay": 3}),
        ("ucb", {"delay": 500}),
        ("ucb", {"adversary": "spoiler"}),
    ],
)
def test_late_feedback_and_adversaries(policy, options):
    check_against_run("ring", policy, **options)


@pytest.mark.parametrize("policy", ["ucb", "model-ucb"])
def test_each_phase_walks_its_own_graph(policy):
    graphs = [irregular(6, 1, longest=3), irregular(6, 2, degree=5)]
    traced = check_against_run(graphs[0], policy, then=graphs[1], period=25, delay=2)
    for row in traced.itertuples():
        assert steps(row) <= edges(graphs[(row.epoch - 1) // 25 % 2])


def test_a_replay_walks_recorded_visits():
    visits = logged()
    spans = [slice(a, b) for a, b in zip(visits.start, visits.start[1:], strict=False)]
    known = [([visits.labels[p] for p in visits.page[s]], list(visits.length[s])) for s in spans]
    traced = check_against_run(visits, "guarded-ucb")
    assert all((row.walk, row.lengths) in known for row in traced.itertuples())


def test_walks_longer_than_the_engines_list():
    sticky = fastwalk.Graph.from_edges(
        [0, 0, 1, 1], [1, 2, 0, 2], [0.9999, 1e-4] * 2, [1, 1, 0, 1], labels=["a", "b"]
    )
    traced = check_against_run(sticky, "ucb")
    assert max(map(len, traced["walk"])) > 20_000


@pytest.mark.parametrize("delay", [0, 9])
def test_a_range_is_those_rows_of_the_whole(delay):
    options = {"epochs": 300, "delay": delay, "record": ["reward"]}
    whole = fastwalk.trace("ring", "ucb", **options)
    part = fastwalk.trace("ring", "ucb", first=101, last=150, **options)
    assert part.equals(whole[100:150].reset_index(drop=True))
    assert part.indices.equals(whole.indices.loc[101:150])
    seen = whole["walk"][: 150 - delay]
    assert part.state.means.count[0, 0] == sum("0" in walk for walk in seen)


def test_scores_are_thinned_past_their_limit(monkeypatch):
    whole = fastwalk.trace("ring", "ucb", epochs=100, first=20).indices
    monkeypatch.setattr(traces, "MOST_SCORES", 90)
    thin = fastwalk.trace("ring", "ucb", epochs=100, first=20).indices
    assert len(thin) == 9 and thin.equals(whole[::9])


@pytest.mark.parametrize("checked", [False, True])
def test_a_hooks_print_appears_once(checked, tmp_path_factory):
    text = edited(
        POLICY,
        (SCORE, f"print('scoring', t, v)\n        {SCORE}"),
        ("        shape = ", "        print('starting')\n        shape = "),
    )
    path = saved(tmp_path_factory.getbasetemp(), text, "printing.py")
    more = ["--plot", path.with_suffix(".svg"), *["--checked"] * checked]
    done = command(
        "ring",
        "-p",
        f"{path}:MyPolicy",
        "-T",
        50,
        "--first",
        11,
        "--last",
        12,
        "--format",
        "csv",
        *more,
    )
    said = [line for line in done.stderr.splitlines() if line.startswith(("scoring", "starting"))]
    assert said == ["starting", *(f"scoring {t} {v}" for t in (11, 12) for v in range(9))]
    assert len(done.stdout.splitlines()) == 3


def test_the_formats_hold_the_frames_rows(tmp_path):
    path = tmp_path / "odd.csv"
    graph = irregular(3, 1, longest=2)
    labels = ["=1+1", 'say "hé", $x$', "%s"]
    odd = fastwalk.Graph.from_edges(
        graph.source, graph.target, graph.probability, graph.length, labels=labels
    )
    fastwalk.write_graph(odd, path)
    frame = fastwalk.trace(path, "ucb", epochs=40, index=1, seed=3, record=["best"])
    words = path, "-p", "ucb", "-T", 40, "--index", 1, "--seed", 3, "--record", "best", "-n", 5
    assert json.loads(command(*words, "--format", "json").stdout) == frame.to_dict("records")
    rows = list(csv.DictReader(io.StringIO(command(*words, "--format", "csv").stdout)))
    assert list(rows[0]) == ["epoch", "node", "length", "regret", "walk", "lengths", "best"]
    for name in set(rows[0]) - {"node"}:
        assert [json.loads(row[name]) for row in rows] == frame[name].tolist()
    assert {row["node"] for row in rows} == {"'=1+1", *labels[1:]}
    table = command(*words, "--plot", tmp_path / "odd.svg")
    assert len(table.stdout.splitlines()) == 42
    assert "$x$" in (tmp_path / "odd.svg").read_text("utf-8")


def test_a_long_trace_is_whole_as_csv_and_cut_as_a_table():
    words = "ring", "-p", "ucb", "-T", 45_000
    rows = list(csv.reader(io.StringIO(command(*words, "--format", "csv").stdout)))[1:]
    frame = fastwalk.trace("ring", "ucb", epochs=45_000)
    assert [json.loads(row[4]) for row in rows] == frame["walk"].tolist()
    assert "first and last 20 of 45,000" in command(*words).stdout


def test_a_log_on_the_command_line():
    log = CHECKOUT / "examples" / "synthetic_shop.csv"
    done = command("--log", log, "--gap", "30m", "-p", "ucb", "-T", 30, "--format", "json")
    frame = fastwalk.trace(fastwalk.read_log(log, gap="30m"), "ucb", epochs=30)
    assert json.loads(done.stdout) == frame.to_dict("records")


def test_it_plays_the_pages_that_the_replay_does(tmp_path):
    log, pages = CHECKOUT / "examples" / "synthetic_shop.csv", tmp_path / "pages.txt"
    pages.write_text("/sale\n/tents\n/cart\n")  # No visit began at /cart.
    words = [
        *map(
            str,
            (
                log,
                "--gap",
                "30m",
                "--playable-file",
                pages,
                "-p",
                "ucb",
                "-T",
                30,
                "--format",
                "json",
            ),
        )
    ]
    [replayed] = json.loads(CliRunner().invoke(main, ["replay", *words, "-n", "1"]).stdout)
    assert json.loads(command("--log", *words).stdout)[-1]["regret"] == replayed["mean"] > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ring", "one policy"),
        ("ring -p ucb -p ucb1", "one policy"),
        ("-p ucb", "give a GRAPH, or a log"),
        ("ring -p ucb --gap 30m", "--gap is for a log"),
        ("ring -p ucb --device cuda", "cuda can't trace"),
        ("ring -p ucb -T 10 --first 11", "first epoch must be at most 10"),
        ("ring -p ucb --first 11 --last 10", "last epoch must be at least 11"),
        ("ring -p ucb -T 1e9", "--first and --last"),
        ("ring -p ucb --plot trace.txt", "must end in .png"),
    ],
)
def test_refusals(words, cause):
    done = command(*words.split())
    assert done.exit_code and cause in done.stderr and not done.stdout


def test_too_many_steps_are_refused(monkeypatch):
    monkeypatch.setattr(traces, "MOST_STEPS", 150)
    with pytest.raises(fastwalk.FastwalkError, match="over the limit of 150 steps"):
        fastwalk.trace("ring", "ucb", epochs=100)


def test_a_split_experiment_has_no_seed_to_trace():
    with pytest.raises(fastwalk.FastwalkError, match=r"single seed.*--split"):
        fastwalk.trace("ring", "ucb", epochs=100, split=True)


def test_a_visit_far_longer_than_the_logs_average_is_traced():
    start, weight = np.append(np.arange(5_001), 10_000), np.append(np.ones(5_000), 5_000)
    visits = fastwalk.Visits(["a"], start, np.zeros(10_000, int), np.ones(10_000), weight, "log")
    traced = fastwalk.trace(visits, "uniform", epochs=20)
    assert set(map(len, traced["walk"])) == set(traced["length"]) == {1, 5_000}
