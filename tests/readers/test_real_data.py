"""Published files, whose right answers were worked out independently."""

import numpy as np
import pytest

from fastwalk.graphs.files import read_graph, write_graph
from fastwalk.logs import fit, rank, read_log
from tests.readers.support import DATA, needs_data, value_of

pytestmark = needs_data


@pytest.mark.filterwarnings("ignore:.*one more link")
@pytest.mark.parametrize(
    ("read", "name", "nodes", "best", "value"),
    [
        (fit, "fifa98_sessions.dat", 3127, "2848", 43.101831),
        (fit, "channelattribution_paths.csv", 12, "zeta", 4.976510),
        (fit, "diginetica_item_views.csv", 7139, "25721", 52.058610),
        (
            *(fit, "wikipedia_clickstream_sample.tsv", 1331),
            *("1992_United_States_presidential_election", 9.114117),
        ),
        (read_graph, "supermarket_matrix.csv", 5, "entrance", 3.332857),
        (read_graph, "web-polblogs.mtx", 643, "151", 13.068393),
    ],
)
def test_the_best_node(tmp_path, read, name, nodes, best, value):
    graph = read(DATA / name)
    values = value_of(graph)
    assert graph.nodes == nodes
    assert values[best] == max(values.values()) == pytest.approx(value, abs=1e-6)
    write_graph(graph, tmp_path / "graph.csv")
    assert read_graph(tmp_path / "graph.csv").digest == graph.digest


def test_fifa_is_not_markov():
    ranking = rank(DATA / "fifa98_sessions.dat")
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
