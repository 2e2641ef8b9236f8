import dataclasses
import gc
import pickle
import weakref

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastwalk.errors import FastwalkError
from fastwalk.graphs.analysis import values
from fastwalk.graphs.edges import MAX_NODES, Numbered
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph


def graph_of(*edges, labels="ab"):
    """From (source, target, probability[, length]), with "*" for the exit."""
    number = {label: index for index, label in enumerate([*labels, "*"])}
    rows = [(number[edge[0]], number[edge[1]], *edge[2:], 1)[:4] for edge in edges]
    return Graph.from_edges(*zip(*rows, strict=True), labels=labels)


def table(graph):
    columns = graph.source, graph.target, graph.probability, graph.length
    return list(zip(*(column.tolist() for column in columns), strict=True))


def test_what_is_left_over_exits_with_length_one():
    graph = graph_of(("a", "b", 0.25, 3))
    assert table(graph) == [(0, 1, 0.25, 3), (0, 2, 0.75, 1), (1, 2, 1, 1)]
    assert graph.max_row_sum == 0.25


def test_repeats_add_up_and_other_lengths_stay_parallel():
    graph = graph_of(("a", "b", 0.25, 2), ("a", "b", 0.125, 1), ("a", "b", 0.25, 2), ("a", "a", 0))
    assert table(graph)[:3] == [(0, 1, 0.125, 1), (0, 1, 0.5, 2), (0, 2, 0.375, 1)]
    assert graph.matrix.nnz == 1
    assert graph.matrix[0, 1] == 0.625


def test_rounding_makes_no_exit_but_a_tiny_remainder_does():
    tenths = graph_of(*[("a", "b", 0.1, length) for length in range(10)])
    assert tenths.exit_probability[0] == 0
    assert tenths.max_row_sum == 1
    assert graph_of(("a", "a", 1 - 1e-12)).exit_probability[0] == pytest.approx(1e-12, 1e-3, 0)


@pytest.mark.parametrize("rest", [0.5 + 1e-9, 0.499999, 0.500001])
def test_a_row_near_one_is_normalised(rest):
    graph = graph_of(("a", "a", 0.5), ("a", "*", rest), labels="a")
    assert graph.probability.sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("a", "a", 0.5), ("a", "*", 0.49999)], "from 'a' sum to 0.99999"),
        ([("a", "b", 0.5), ("a", "*", 0)], "from 'a' sum to 0.5"),
        ([("b", "a", 0.7), ("b", "b", 0.7)], "from 'b' sum to 1.4"),
        ([("a", "b", 1), ("b", "a", 1)], "'a', 'b' can't reach the exit"),
        ([("b", "b", 1), ("b", "*", 0)], "from 'b' can't reach the exit"),
        ([("a", "b", -0.1)], "from 'a' to 'b' has probability -0.1"),
        ([("a", "b", np.nan)], "probability nan"),
        ([("a", "b", "half")], "real numbers"),
        ([("a", "b", 0.5j)], "real numbers"),
        ([("a", "*", 1, -2)], "to the exit has length -2"),
        ([("a", "*", 1, np.inf)], "length inf"),
    ],
)
def test_bad_edges_are_refused_by_name(edges, message):
    with pytest.raises(FastwalkError, match=message):
        graph_of(*edges)


@pytest.mark.parametrize(
    ("columns", "labels", "message"),
    [
        (([2], [0], [1]), "ab", "source must be an integer from 0 to 1"),
        (([0], [-1], [1]), "ab", "target must be an integer"),
        (([0], [2**32], [1]), "ab", "target must be an integer"),
        (([0.5], [1], [1]), "ab", "source must be an integer"),
        (([0], [1, 1], [1]), "ab", "an entry per edge"),
        (([0], [1], [1]), [1, "1"], "2 nodes have the label '1'"),
        (([], [], []), [], "at least one node"),
        (([], [], []), Numbered(MAX_NODES + 1), "the limit is 10,000,000"),
    ],
)
def test_bad_arrays_are_refused(columns, labels, message):
    with pytest.raises(FastwalkError, match=message):
        Graph.from_edges(*columns, labels=labels)


def test_the_constructor_lets_nothing_unchecked_through():
    ring = load_graph("ring")
    for change in {"target": ring.target + 1}, {"length": -ring.length}, {"start": ring.start[1:]}:
        with pytest.raises(FastwalkError):
            dataclasses.replace(ring, **change)


@pytest.mark.parametrize("spec", ["ring", "power-law:lengths=uniform", "tunable", "line:exit=0.1"])
def test_the_table_is_the_same_from_any_order_and_after_a_round_trip(spec):
    graph = load_graph(spec)
    order = np.random.default_rng(0).permutation(graph.edges)
    columns = graph.source, graph.target, graph.probability, graph.length
    again = Graph.from_edges(*(column[order] for column in columns), labels=list(graph.labels))
    assert table(again) == table(graph)
    assert again.digest == graph.digest


def test_the_digest_sees_labels_probabilities_and_lengths():
    graphs = [
        graph_of(("a", "b", 0.5)),
        graph_of(("a", "b", 0.6)),
        graph_of(("a", "b", 0.5, 2)),
        graph_of(("a", "c", 0.5), labels="ac"),
    ]
    assert len({graph.digest for graph in graphs}) == 4


def test_a_graph_is_immutable_and_leaves_its_input_alone():
    probability = np.array([1.0])
    graph = Graph.from_edges([0], [1], probability, labels=["a"])
    probability[0] = 7
    assert graph.probability[0] == 1
    for array in graph.probability, graph.target, values(graph):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_a_graph_pickles_without_its_caches():
    graph = load_graph("adversarial-ring:nodes=12")
    bare = pickle.dumps(graph)
    assert graph.matrix.nnz == 36
    assert pickle.dumps(graph) == bare
    again = pickle.loads(bare)
    assert (again.digest, again.name) == (graph.digest, graph.name)
    assert (again.default_adversary, again.parameters["nodes"]) == ("gaussian-exit", 12)


def test_results_do_not_keep_a_graph_alive():
    graph = load_graph("random:nodes=500")
    values(graph)
    alive = weakref.ref(graph)
    del graph
    gc.collect()
    assert alive() is None


def test_a_label_is_found_or_the_nearest_is_suggested():
    graph = Graph.from_matrix(np.zeros((2, 2)), labels=["home", "news"])
    assert graph.index("news") == 1
    with pytest.raises(FastwalkError, match="Did you mean 'home'"):
        graph.index("Hom")


@pytest.mark.parametrize("kind", [list, np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        (None, [4, 2]),
        (0.5, [2, 1]),
        ([1, 3], [8, 6]),
        ([[0, 2], [9, 4]], [7, 5]),
        (sparse.csr_array([[0, 2, 9], [9, 4, 0]]), [6, 4]),
    ],
)
def test_from_matrix(kind, lengths, expected):
    graph = Graph.from_matrix(kind([[0.5, 0.5], [0, 0.5]]), lengths=lengths)
    assert values(graph) == pytest.approx(expected)
    assert graph.labels == ("0", "1")


def test_absorbing_states_of_a_matrix_are_the_exit():
    matrix = np.eye(5, k=1) / 2 + np.eye(5, k=-1) / 2
    matrix[[0, 4]] = np.eye(5)[[0, 4]]
    frame = pd.DataFrame(matrix, index=list("abcde"), columns=list("abcde"))
    graph = Graph.from_matrix(frame[list("edcba")])
    assert graph.labels == ("b", "c", "d")
    assert values(graph) == pytest.approx([3, 4, 3])


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([[0.1, 0.2]], {}, "must be square"),
        ([[0.1, 0.2], [0.1]], {}, "real numbers"),
        ([[np.nan]], {}, "probability nan"),
        ([[1]], {}, "at least one node"),
        ([[0.2, 0.3], [0, 1]], {"lengths": 2}, "sum to 0.5"),
        ([[0.5]], {"labels": "ab"}, "2 labels"),
        ([[0.5]], {"lengths": [1, 2]}, "lengths must be"),
        ([[0]], {"lengths": -1}, "length -1"),
        (pd.DataFrame([[0.5]], index=["a"], columns=["b"]), {}, "same labels"),
    ],
)
def test_bad_matrices_are_refused(matrix, options, message):
    with pytest.raises(FastwalkError, match=message):
        Graph.from_matrix(matrix, **options)


def test_from_networkx_with_probabilities():
    network = nx.MultiDiGraph()
    network.add_edge("*", "*")
    network.add_edge("a", "b", weight=0.25, length=2)
    network.add_edge("a", "b", weight=0.25, length=4)
    network.add_edge("a", "*", weight=0.5, length=0)
    graph = Graph.from_networkx(network)
    assert graph.labels == ("a", "b")
    assert values(graph) == pytest.approx([2, 1])
    network.add_edge("*", "a", weight=1)
    with pytest.raises(FastwalkError, match="no edge may leave"):
        Graph.from_networkx(network)


def test_from_networkx_with_an_exit_probability():
    network = nx.Graph([(0, 1, {"weight": 3}), (1, 2), (2, 2)])
    network.add_node("alone")
    graph = Graph.from_networkx(network, exit=0.2)
    expected = [[0, 0.8, 0, 0], [0.6, 0, 0.2, 0], [0, 0.4, 0.4, 0], [0, 0, 0, 0]]
    assert graph.matrix.toarray() == pytest.approx(np.array(expected))
    linked = Graph.from_networkx(network, exit="link")
    assert linked.exit_probability == pytest.approx([1 / 4, 1 / 5, 1 / 3, 1])
    unweighted = Graph.from_networkx(network, weight=None, exit=0.2)
    assert unweighted.matrix[1, 0] == pytest.approx(0.4)
    with pytest.raises(FastwalkError, match=r"\(1, 2\) has no 'weight'.*exit='link'"):
        Graph.from_networkx(network)
