import csv
import json
import pickle

import numpy as np
import pytest

from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.files import read_graph
from fastwalk.logs import trust
from fastwalk.logs.comparison import Observed
from fastwalk.logs.ranking import rank
from fastwalk.logs.reading import fit, read_log
from fastwalk.logs.visits import Visits
from tests.logs.support import DATA, SHOP, fastwalk, needs_data, value_of

CHAIN = np.array([[0.1, 0.6, 0.2, 0.1], [0.1, 0.3, 0.2, 0.4], [0.1, 0.0, 0.1, 0.8]])
AWKWARD = ["=1+1", "$x$", "[red]", "a/b", "*", r"$\nosuch$", "\x1b[31m"]


def simulate(chain, visits, seed):
    rng, pages, start = np.random.default_rng(seed), [], [0]
    cumulative = chain.cumsum(axis=1)
    for page in rng.integers(3, size=visits):
        while page < 3:
            pages.append(page)
            page = np.searchsorted(cumulative[page], rng.random())
        start.append(len(pages))
    return Visits("abc", start, pages, np.ones(len(pages)), np.ones(visits))


@pytest.mark.parametrize(
    "fault",
    [
        {"start": [0, 0, 2], "weight": [1, 1]},
        {"page": [0, 2]},
        {"page": [0, 0]},
        {"length": [1, np.nan]},
        {"weight": [0]},
        {"labels": "aa"},
    ],
)
def test_visits_are_checked(fault):
    sound = {"labels": "ab", "start": [0, 2], "page": [0, 1], "length": [1, 1], "weight": [1]}
    assert pickle.loads(pickle.dumps(Visits(**sound))).digest == Visits(**sound).digest
    with pytest.raises(FastwalkError):
        Visits(**sound | fault)


def test_seconds_give_exact_values_through_the_file(write, tmp_path):
    log = write("session,time_s,page\nx,0,a\nx,10,b\nx,11,a\nx,41,b\ny,0,a\n")
    fastwalk("fit", log, "--reward", "seconds", "-o", tmp_path / "graph.csv")
    graph = read_graph(tmp_path / "graph.csv")
    # a = 40/3 + 2b/3 and b = 1/2 + a/2.
    assert value_of(graph) == pytest.approx({"a": 20.5, "b": 10.75}, rel=1e-14)
    assert graph.digest == fit(log, reward="seconds").digest


def test_rare_pages_are_grouped(write):
    log = write("a > x\na > y > z\na\n")
    assert value_of(fit(log, min_visits=2)) == pytest.approx({"a": 2, "(other)": 1.5})
    with pytest.raises(FastwalkError, match="the most is 3"):
        fit(log, min_visits=4)


def test_smoothing_pulls_values_to_the_mean_length(write):
    log = write("a > b\n" * 3 + "a\n")
    # The site exits at 4/7, so seven more views give a 5 exits in 11, and b 7 in 10.
    assert value_of(fit(log, smooth=7)) == pytest.approx({"a": 1 + 60 / 77, "b": 10 / 7})
    assert value_of(fit(log, smooth=1e9)) == pytest.approx({"a": 1.75, "b": 1.75})


def test_standard_errors_cover_the_truth_95_times_in_100():
    truth = np.linalg.solve(np.eye(3) - CHAIN[:, :3], np.ones(3))
    scores = []
    for seed in range(200):
        visits = simulate(CHAIN, 200, seed)
        predicted = (analysis.values(visits.graph) - truth) / trust.predicted_se(
            visits.graph, visits
        )
        scores.append(
            [predicted, (visits.entry_means - truth) / Observed(visits, visits.weight).se]
        )
    covered = (np.abs(scores) < trust.Z).mean(axis=(0, 2))
    assert covered == pytest.approx([0.95, 0.95], abs=0.03)


def test_a_true_chain_gets_an_interval_that_covers_and_is_not_vacuous():
    truth = dict(zip("abc", np.linalg.solve(np.eye(3) - CHAIN[:, :3], np.ones(3)), strict=True))
    rows = [row for s in range(10) for row in rank(simulate(CHAIN, 1500, s)).pages.itertuples()]
    assert np.mean([row.low < truth[row.page] < row.high for row in rows]) >= 0.95
    assert np.median([(row.high - row.low) / row.predicted for row in rows]) < 0.5


def test_a_chain_that_is_not_trusted_gets_no_interval(write):
    clickstream = write("other-empty\tA\texternal\t99\nA\tB\tlink\t50\n")
    for ranking in rank(SHOP, gap="30m"), rank(clickstream):
        assert ranking.pages[["low", "high"]].isna().all(axis=None)
        assert "has no interval" in " ".join(ranking.verdict)


def part_of(visits, weight):
    sizes, kept = np.diff(visits.start), weight > 0
    views = np.repeat(kept, sizes)
    pages, page = np.unique(visits.page[views], return_inverse=True)
    labels, start = np.array(visits.labels)[pages].tolist(), np.append(0, np.cumsum(sizes[kept]))
    return Visits(labels, start, page, visits.length[views], weight[kept])


@pytest.mark.parametrize(
    ("log", "options", "share", "splits"),
    [
        (SHOP, {"gap": "30m"}, 0.15, 12),
        pytest.param(DATA / "channelattribution_paths.csv", {}, 0.02, 12, marks=needs_data),
        pytest.param(DATA / "fifa98_sessions.dat", {}, 0.06, 2, marks=needs_data),
    ],
    ids=["shop", "channels", "fifa"],
)
def test_a_wrong_chain_that_a_small_log_lets_pass_still_covers(log, options, share, splits):
    visits, covered = read_log(log, **options), []
    for seed in range(splits):
        drawn = np.random.default_rng(seed).binomial(visits.weight.astype(int), share)
        rest = part_of(visits, visits.weight - drawn)
        truth = {page: rest.entry_means[rest.labels.index(page)] for page in rest.playable}
        rows = rank(part_of(visits, drawn)).pages.dropna(subset="low").itertuples()
        covered += [row.low <= truth[row.page] <= row.high for row in rows if row.page in truth]
    assert len(covered) >= 20 and np.mean(covered) >= 0.9


def test_large_graphs_get_nearly_the_same_errors(monkeypatch):
    visits = simulate(CHAIN, 300, 0)
    exact = trust.predicted_se(visits.graph, visits)
    monkeypatch.setattr(analysis, "DENSE_LIMIT", 2)
    assert trust.predicted_se(visits.graph, visits) == pytest.approx(exact, rel=0.2)


def test_counted_paths_rank_like_repeated_ones(write):
    counted = rank(write("path,count\na > b,60\na,20\n"))
    repeated = rank(write("a > b\n" * 60 + "a\n" * 20))
    assert counted.pages.drop(columns="page").to_numpy() == pytest.approx(
        repeated.pages.drop(columns="page").to_numpy(), nan_ok=True
    )


def test_each_verdict_can_be_reached(write):
    assert rank(simulate(CHAIN, 2000, 0)).trust == "predicted"
    assert rank(SHOP, gap="30m").trust == "observed"
    assert rank(simulate(np.tile([0.2, 0.2, 0.2, 0.4], (3, 1)), 2000, 0)).trust == "neither"
    assert rank(simulate(CHAIN, 10, 0), min_visits=1).trust == "too little data"
    assert rank(write("other-empty\tA\texternal\t99\nA\tB\tlink\t50\n")).trust == "untested"
    level = rank(write("path,count\na > b,40\nb > a,40\n"))
    assert "nothing to learn" in level.verdict[0]


def test_a_page_seen_once_is_left_out_or_given_a_large_error(write):
    log = write("a > b\n" * 40 + "a > rare > a > b\n")
    assert (list(rank(log).pages["page"]), rank(log).left_out) == (["a", "b"], 1)
    best = rank(log, min_visits=1, sort="predicted").pages.iloc[0]
    visits = read_log(log)
    margin = trust.Z * trust.predicted_se(visits.graph, visits)[visits.labels.index("rare")]
    assert (best["page"], best["predicted"] - margin) == ("rare", pytest.approx(0.1, abs=0.5))


def test_sorting_by_observed_length(write):
    with pytest.raises(FastwalkError, match="no observed lengths"):
        rank(write("other-empty\tA\texternal\t99\n"), sort="observed")
    pages = rank(SHOP, gap="30m", sort="observed").pages
    assert pages["observed"][:6].is_monotonic_decreasing
    assert list(pages["entries"][6:]) == [0, 0]


def test_every_command_gives_the_same_value(write, tmp_path):
    log, graph = write("a > b\n" * 3 + "a\n"), tmp_path / "graph.csv"
    fastwalk("fit", log, "-o", graph)
    assert (
        json.loads(fastwalk("inspect", graph, "--format", "json").stdout)["nodes"][0]["value"]
        == 1.75
    )
    ranked = json.loads(fastwalk("rank", log, "--min-visits", 1, "--format", "json").stdout)
    assert (ranked["pages"][0]["predicted"], ranked["pages"][0]["observed"]) == (1.75, 1.75)
    assert ranked["pages"][1]["observed"] is None


def test_labels_stay_text(write, tmp_path):
    log = write((" > ".join(AWKWARD) + "\n") * 30)
    table = fastwalk("rank", log, "--plot", tmp_path / "rank.svg").stdout
    assert all(label in table for label in [*AWKWARD[:5], r"\x1b[31m"])
    # Drawn as mathematics, the unknown command would have been an error.
    assert all(f"<!-- {label} -->" in (tmp_path / "rank.svg").read_text() for label in AWKWARD[:6])
    rows = csv.DictReader(fastwalk("rank", log, "--format", "csv").stdout.splitlines())
    assert [row["page"] for row in rows][:5] == ["'=1+1", *AWKWARD[1:5]]
    fastwalk("fit", log, "-o", tmp_path / "graph.csv")
    assert list(read_graph(tmp_path / "graph.csv").labels) == AWKWARD


def test_a_warning_is_printed_once(write):
    log = write("path,count,sale\na > b,1,2\nb,0,3\n")
    assert fastwalk("rank", log, "--value", "sale").stderr.count("rows left out hold") == 1


def test_no_data_is_overwritten_unasked(write):
    log, old = write("a > b\n"), write("old", "old.csv")
    for command in "fit", "replay":
        assert "input itself" in fastwalk(command, log, "-o", log, "--overwrite", fails=True).stderr
    assert "--overwrite" in fastwalk("fit", log, "-o", old, fails=True).stderr
    assert [path.read_text() for path in (log, old)] == ["a > b\n", "old"]
    fastwalk("fit", log, "-o", old, "--overwrite")
    assert read_graph(old).nodes == 2


def test_replay_plays_the_pages_with_enough_entries(write):
    log = write("a > b > b\n" * 3 + "b\n" * 2 + "c > a > a > a\n")
    replay = ("replay", log, "-p", "greedy", "-T", 50, "-n", 4, "--format", "json")
    # Greedy tries b once, which loses 2 views against a. The rare page c isn't played.
    assert json.loads(fastwalk(*replay, "--min-visits", 2).stdout)[0]["mean"] == 2
    assert "the most is 3" in fastwalk(*replay, fails=True).stderr
    assert read_log(log, min_visits=3).playable == ("a",)
