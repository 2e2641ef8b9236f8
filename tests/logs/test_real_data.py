"""Published files, whose right answers were worked out independently."""

import json

import numpy as np
import pytest

from fastwalk.graphs import analysis
from fastwalk.logs import comparison
from fastwalk.logs.ranking import rank
from fastwalk.logs.reading import read_log
from fastwalk.logs.visits import Visits
from tests.logs.support import DATA, fastwalk, needs_data

pytestmark = needs_data


@pytest.fixture
def no_large_inverse(monkeypatch):
    """FIFA's dense inverse takes seconds, and only centrality needs it."""
    monkeypatch.setattr(analysis, "DENSE_LIMIT", 2_000)


@pytest.mark.usefixtures("no_large_inverse")
@pytest.mark.parametrize(
    ("name", "is_log", "nodes", "best", "value"),
    [
        ("fifa98_sessions.dat", True, 3127, "2848", 43.101831),
        ("channelattribution_paths.csv", True, 12, "zeta", 4.976510),
        ("diginetica_item_views.csv", True, 7139, "25721", 52.058610),
        (
            *("wikipedia_clickstream_sample.tsv", True, 1331),
            *("1992_United_States_presidential_election", 9.114117),
        ),
        ("supermarket_matrix.csv", False, 5, "entrance", 3.332857),
        ("web-polblogs.mtx:exit=link", False, 643, "151", 13.068393),
    ],
)
def test_the_best_node_from_the_command_line(tmp_path, name, is_log, nodes, best, value):
    path = tmp_path / "graph.csv" if is_log else DATA / name
    if is_log:
        fastwalk("fit", DATA / name, "-o", path)
    rows = json.loads(fastwalk("inspect", path, "--format", "json").stdout)["nodes"]
    values = {row["node"]: row["value"] for row in rows}
    assert len(values) == nodes
    assert values[best] == max(values.values()) == pytest.approx(value, abs=1e-6)


def test_fifa_is_not_markov(fifa):
    ranking = rank(fifa, sort="predicted")
    best = ranking.pages.iloc[0]
    assert (best["page"], best["predicted"]) == ("1047", pytest.approx(40.142289, abs=1e-6))
    assert ranking.trust == "observed"
    assert "by 57% on average, with a rank correlation of 0.80" in " ".join(ranking.verdict)
    assert ranking.held_out.chain_r2 == pytest.approx(0.055, abs=0.005)
    assert ranking.held_out.average_r2 == pytest.approx(0.091, abs=0.015)


def test_channel_counts_matter():
    path = DATA / "channelattribution_paths.csv"
    for count, mean in (["total_conversions", "total_null"], 4.28), ("none", 5.95):
        visits = read_log(path, count=count)
        assert np.average(visits.total, weights=visits.weight) == pytest.approx(mean, abs=0.005)
    assert "by 16% on average" in " ".join(rank(path).verdict)


def test_diginetica_is_unsorted_and_too_thin():
    ranking = rank(DATA / "diginetica_item_views.csv", reward="seconds", time_unit="ms")
    assert (ranking.trust, len(ranking.pages), ranking.left_out) == ("too little data", 0, 7139)
    assert "Sorted 1,670 of 2,986 sessions into time order." in ranking.report
    assert "2,986 views (24%) earn 0 seconds" in " ".join(ranking.report)


@pytest.fixture(scope="module")
def fifa():
    return read_log(DATA / "fifa98_sessions.dat")


def test_fifas_order_follows_the_advice(fifa):
    ranking = rank(fifa)
    assert ranking.pages["page"][0] == ranking.best != "873"
    assert (ranking.pages["entries"][:20] >= 30).all() and not ranking.decisive
    [caution] = ranking.cautions
    assert all(part in caution for part in ("'873'", "82.59", "one visit of 1,668", "45.7"))


def test_over_half_splits_of_fifa_the_choice_delivers_what_was_claimed(fifa, monkeypatch):
    monkeypatch.setattr(comparison, "_DRAWS", 1)  # the chances play no part here
    rng, rows = np.random.default_rng(0), []
    for _ in range(200):
        seen = rng.random(len(fifa.weight)) < 0.5
        pages, entry = np.unique(fifa.entry[seen], return_inverse=True)
        start, ones = np.arange(len(entry) + 1), np.ones(len(entry))
        half = Visits(list(map(str, pages)), start, entry, fifa.total[seen], ones)
        found = comparison.Comparison(half, np.flatnonzero(half.entries >= 30))
        claims = {"shrunk": found.shrunk, "raw": found.mean}
        for claim in claims.values():
            unseen = ~seen & (fifa.entry == pages[found.pages[claim.argmax()]])
            rows.append([claim.max(), fifa.total[unseen].mean()])
    (claimed, delivered), (raw, raw_delivered) = np.reshape(rows, (-1, 2, 2)).mean(axis=0)
    assert 1 < claimed / delivered < 1.1
    assert raw / raw_delivered == pytest.approx(1.2, abs=0.03)
    assert delivered > raw_delivered


def test_three_equal_visits_get_a_wide_interval():
    pages = rank(DATA / "channelattribution_paths.csv", min_visits=1).pages.set_index("page")
    assert (pages["observed"]["delta"], pages["entries"]["delta"]) == (6, 3)
    assert pages["observed_low"]["delta"] < 3 and pages["observed_high"]["delta"] > 9
