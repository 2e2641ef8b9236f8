"""The sweep file, and the estimate of its cost."""

import shutil
from pathlib import Path

import pytest

from fastwalk import estimate_sweep, run
from fastwalk.errors import FastwalkError
from fastwalk.graphs.families import load_graph
from fastwalk.policies import load_policy
from fastwalk.results import load
from fastwalk.runner import costs
from fastwalk.runner.sweeps import read_sweep, sweep
from tests.common import GRAPH, assert_same, cli, cli_json

SMALL = "seeds = 6\nepochs = 50\ncheckpoints = 4\n"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "sweep.toml").write_text(text, encoding)
        return tmp_path / "sweep.toml"

    return write


def read(spec):
    jobs, sampling = read_sweep(spec)
    return [job.experiment for job in jobs], sampling


def test_every_list_is_an_axis(write, site):
    experiments, sampling = read(
        write("""
            seeds = 1e3
            epochs = [1_000, 10_000]
            graphs = ["site.csv", { name = "ring", nodes = [9, 33] }]
            policies = ["greedy", { name = "ucb", scale = [0.030, 0.100, 1.000] }]
        """)
    )
    assert [(e.graph_name, e.policy_name, e.epochs) for e in experiments] == [
        (graph, policy, epochs)
        for graph in ("site.csv", "ring", "ring:nodes=33")
        for policy in ("greedy", "ucb:scale=0.03", "ucb:scale=0.1", "ucb")
        for epochs in (1000, 10_000)
    ]
    assert len({id(e.graph) for e in experiments}) == 3
    assert (sampling.seeds, sampling.seed, sampling.checkpoints.size) == (1000, 0, 100)


def test_adversaries_and_families_that_follow_the_horizon():
    def of(**spec):
        return read(spec)[0]

    pairs = [(e.adversary_name, e.policy_name) for e in of(graphs=["ring", "adversarial-ring"])]
    assert pairs == [("none", "greedy"), ("none", "ucb"), ("gaussian-exit", "exp-weights")]
    adversaries = ["None", {"name": "gaussian-exit", "sd": [0.2, 0.3]}]
    names = [e.adversary_name for e in of(graphs="ring", adversaries=adversaries, policies="ucb")]
    assert names == ["none", "gaussian-exit:sd=0.2", "gaussian-exit:sd=0.3"]
    hard = of(graphs="theorem5", policies="ucb", epochs=[100, 400])
    assert [e.graph.parameters["epsilon"] for e in hard] == [1 / 40, 1 / 80]


def test_paths_start_from_the_file_and_tell_namesakes_apart(tmp_path, write, plug_in):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "site.csv").write_text(GRAPH + f"c,{folder},0.5\n")
    shutil.copy(plug_in, tmp_path / "a")
    (tmp_path / "entries.txt").write_text("b\nc\n")
    experiments, _ = read(
        write("""
            playable_file = "entries.txt"
            graphs = ["a/site.csv", { path = "b/site.csv", playable = ["a", "c"] }]
            policies = [{ name = "a/mine.py:Fixed", node = 1 }]
        """)
    )
    assert [(e.graph_name, e.policy_name, e.playable) for e in experiments] == [
        ("a/site.csv", "Fixed:node=1", ("b", "c")),
        ("b/site.csv", "Fixed:node=1", ("a", "c")),
    ]


def test_a_logs_options_are_axes(tmp_path, write):
    events = [
        f"{user},{minute * 60},{page}"
        for user in range(40)
        for minute, page in ((0, "a"), (1, "a"), (20, "b"), (300, "b"))
    ]
    (tmp_path / "visits.csv").write_text("\n".join(["session,time,page", *events]))
    logs = 'logs = [{ path = "visits.csv", gap = ["10m", "1h"], time_unit = "s" }]\n'
    results = sweep(write(f'{SMALL}{logs}policies = "greedy"'))
    frame = results.summary()
    # Visits are a a | b | b with the short gap, and a a b | b with the long one.
    assert dict(zip(frame["graph.gap"], frame["mean"], strict=True)) == {"10m": 1, "1h": 2}
    with pytest.raises(FastwalkError, match=r"logs\[0\]: unknown log option 'gaps'"):
        sweep(write(logs.replace("gap", "gaps")))


def test_a_logs_columns(tmp_path, write):
    (tmp_path / "paths.csv").write_text("journey,won,lost\na > b,20,15\nb,1,39\n")
    spec = 'logs = [{ name = "paths.csv", path = "journey", count = ["won", "lost"] }]'
    (greedy, _), _ = read(write(spec))
    assert list(greedy.replay.origin.entries) == [35, 40]
    (greedy, _), _ = read(write(spec.replace(" }", ", min_visits = 36 }")))
    assert [greedy.graph.labels[node] for node in greedy.playable_nodes] == ["b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('graph = ["ring"]', "unknown key 'graph'. Did you mean 'graphs'?"),
        ("seeds = 5", "nothing to run on"),
        ("graphs = []", "graphs is an empty list"),
        ("graphs = [ring]", "isn't valid TOML"),
        ('graphs = ["C:\\Users\\site.csv"]', "Windows path"),
        ('graphs =\xa0["ring"]', "no-break spaces"),
        ('graphs = "ring"\nepochs = [1,000, 10,000]', "as 10_000"),
        ("graphs = [9]", "graphs[0] must be a name in quotes"),
        ('graphs = [["ring", "ring"], 1]', "graphs[1] must be a name in quotes"),
        ("graphs = [{ nodes = 9 }]", "graphs[0] doesn't say what it is"),
        ('graphs = ["ring", "rnig"]', "graphs[1]: unknown graph 'rnig'"),
        ('graphs = ["gone.csv"]', "graphs[0]: can't read"),
        ('graphs = [{ name = "ring", nodes = [9, 1] }]', "graphs[0]: ring: nodes must be at least"),
        ('graphs = [{ name = "ring", nodes = [] }]', "graphs[0].nodes is an empty list"),
        (
            'graphs = "ring"\npolicies = ["ucb", { name = "ucb", scael = 1 }]',
            "policies[1]: unknown",
        ),
        ('graphs = "ring"\npolicies = ["gone.py:Mine"]', "policies[0]: can't read the plug-in"),
        ('graphs = "ring"\nadversaries = ["nobody"]', "adversaries[0]: unknown adversary"),
        ('graphs = "ring"\nepochs = [10, 0]', "epochs must be at least 1"),
        ('graphs = "ring"\nepochs = 2026-01-01', "epochs must be a whole number"),
        ('graphs = "ring"\nseeds = [1, 2]', "seeds is one number"),
        ('graphs = "ring"\nseeds = true', "seeds must be a whole number"),
        ('graphs = "ring"\nrecord = ["play"]', "unknown record 'play'"),
        ('graphs = "ring"\nplayable = ["10"]', "graphs[0]: unknown node '10'"),
        ('graphs = "ring"\nplayable = [1.5]', "playable must list labels"),
        ('[[graphs]]\nname = "ring"\nseeds = 5', "graphs[0]: unknown ring parameter 'seeds'"),
        (f'graphs = {{ name = "ring", a = {[1] * 999}, b = {[1] * 999} }}', "over the limit"),
        (f"graphs = {['ring'] * 400}\nepochs = {[1] * 400}", "160,000 experiments are over"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_with_its_key_before_any_work(write, out, text, message):
    result = cli("sweep", write(text), "-o", out)
    assert result.exit_code == 1
    assert "sweep.toml" in result.stderr and message in result.stderr
    assert not out.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(write, encoding):
    experiments, _ = read(write('# São Paulo\r\ngraphs = ["ring"]\r\n', encoding))
    assert [e.policy_name for e in experiments] == ["greedy", "ucb"]


def test_a_sweep_grows_and_agrees_with_run(write, out):
    assert (
        len(cli_json("sweep", write(SMALL + 'graphs = "ring"\npolicies = "ucb"'), "-o", out)) == 1
    )
    grown = write(SMALL.replace("6", "9") + 'graphs = ["ring:nodes=4", "ring"]')
    assert [row["seeds"] for row in cli_json("sweep", grown, "-o", out)] == [9] * 4
    truth = run("ring", ["ucb", "greedy"], seeds=9, epochs=50, checkpoints=4)
    assert_same(load(out).select(nodes=9), truth)
    objects = {"graphs": load_graph("ring"), "policies": [load_policy("ucb"), "greedy"]}
    assert_same(sweep(objects | {"seeds": 9, "epochs": 50, "checkpoints": 4}), truth)


def test_a_dry_run_writes_nothing_and_counts_what_is_left(write, out, monkeypatch):
    monkeypatch.setattr(costs, "_TRIAL_SECONDS", 0)
    spec = write(SMALL + 'graphs = "ring"')
    printed = cli("sweep", spec, "--dry-run", "-o", out).stdout
    assert all(word in printed for word in ("greedy", "ucb", "Time:", "Memory:", "Disk:"))
    assert list(out.parent.iterdir()) == [spec]
    run("ring", "greedy", seeds=4, epochs=50, checkpoints=4, out=out)
    assert [row["seeds"] for row in cli_json("sweep", spec, "--dry-run", "-o", out)] == [2, 6]
    assert "name the results file" in cli("sweep", spec).stderr


def test_graphs_that_cant_fit_together_are_refused_before_any_is_built(monkeypatch):
    monkeypatch.setattr("fastwalk.machine.free_memory", lambda: 10**9)
    monkeypatch.setattr("fastwalk.graphs.families.Family.build", lambda *_: pytest.fail("built"))
    large = {"name": "random:nodes=100000", "seed": range(500)}
    for spec in {"graphs": large}, {"graphs": "random:nodes=100000", "then": [large]}:
        with pytest.raises(FastwalkError, match=r"these 50[01] graphs need .* GB of memory"):
            read_sweep(spec)


def test_the_estimate_follows_the_clock(out, monkeypatch):
    now = [0.0]

    class Simulation:
        finished = False

        def __init__(self, job, seeds, width):
            self.epochs, self.building = 1000 * len(seeds), 5

        def advance(self):
            now[0] += self.epochs * 1e-7 + self.building  # Building tables mustn't count.
            self.building = 0
            return self.epochs

    monkeypatch.setattr(costs, "Simulation", Simulation)
    monkeypatch.setattr(costs.time, "perf_counter", lambda: now[0])
    found = estimate_sweep({"graphs": "ring", "epochs": 1e9, "seeds": 5000}, out=out, threads=1)
    assert found.seconds == pytest.approx(2 * 5000 * 1e9 * 1e-7)
    assert found.disk_bytes == pytest.approx(2 * 5000 * 800, rel=0.05)


@pytest.mark.parametrize("name", ["tuning", "horizons", "adversarial"])
def test_the_examples_are_valid(name):
    assert len(read_sweep(ROOT / "examples" / f"{name}.toml")[0]) > 5


@pytest.mark.parametrize(
    "sweep",
    [
        {"logs": "~$mine.csv"},
        {"graphs": "~$mine.csv"},
        {"graphs": "ring", "policies": "~$mine.py:Mine"},
    ],
)
def test_a_file_whose_name_starts_with_a_tilde_is_looked_for_under_that_name(sweep):
    with pytest.raises(FastwalkError, match=r"~\$mine\."):
        read_sweep(sweep)
