import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.families import FAMILIES, load_graph


def links(spec):
    edges = load_graph(spec).matrix.tocoo()
    return {(int(i), int(j)) for i, j in zip(edges.row, edges.col, strict=True) if i != j}


@pytest.mark.parametrize("name", FAMILIES)
def test_defaults_are_problems_that_the_paper_covers(name):
    graph = load_graph(name)
    assert graph.name == name
    assert analysis.broken_assumptions(graph) == ()
    best = (analysis.gaps(graph) == 0).sum()
    assert best == (graph.nodes if graph.default_adversary else 1)
    assert graph.edges <= FAMILIES[name]().size()[1]
    assert None not in graph.parameters.values()
    assert load_graph(name, parameters=graph.parameters, epochs=7).digest == graph.digest


@pytest.mark.parametrize("name", ["ring", "complete", "line", "star", "grid", "tunable"])
@pytest.mark.parametrize("best", [0, 4, 8])
def test_the_best_node_sits_where_it_is_put(name, best):
    gaps = analysis.gaps(load_graph(f"{name}:best={best}"))
    assert np.flatnonzero(gaps == 0).tolist() == [best]


@pytest.mark.parametrize(
    ("spec", "pairs"),
    [
        ("ring:nodes=4", {(0, 1), (1, 2), (2, 3), (0, 3)}),
        ("complete:nodes=3", {(0, 1), (0, 2), (1, 2)}),
        ("line:nodes=4", {(0, 1), (1, 2), (2, 3)}),
        ("star:nodes=4", {(0, 1), (0, 2), (0, 3)}),
        ("grid:rows=2,columns=3", {(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)}),
    ],
)
def test_shapes(spec, pairs):
    assert links(spec) == pairs | {(j, i) for i, j in pairs}


def test_a_lines_probabilities():
    line = load_graph("line:nodes=3,forward=0.75,stay=0.5,exit=0.4,best_exit=0.2")
    assert_allclose(line.matrix.toarray(), [[0.3, 0.3, 0], [0.1, 0.4, 0.3], [0, 0.3, 0.3]])


@pytest.mark.parametrize("nodes", [2, 3, 40])
@pytest.mark.parametrize("gap", [0, 1e-3, 25])
@pytest.mark.parametrize("centrality", [0, 1e-6, 0.3, 0.99])
def test_gap_and_centrality_are_as_asked(nodes, gap, centrality):
    graph = load_graph(f"tunable:nodes={nodes},gap={gap},centrality={centrality}")
    assert_allclose(np.delete(analysis.gaps(graph), 1), gap, rtol=1e-7)
    assert_allclose(analysis.centrality(graph), centrality, rtol=1e-12)


@pytest.mark.parametrize("name", ["random", "power-law"])
def test_random_graphs_follow_their_seed(name):
    first, again, other = (load_graph(f"{name}:seed={seed}").digest for seed in (1, 1, 2))
    assert first == again != other
    uneven = load_graph(f"{name}:lengths=uniform")
    assert len(set(uneven.length)) == uneven.edges
    assert 0.1 <= uneven.exit_probability.min() < uneven.exit_probability.max() <= 0.6


@pytest.mark.parametrize(("nodes", "degree"), [(2, 1), (6, 5), (6, 1), (500, 10)])
def test_a_random_graph_has_its_degree_and_is_connected(nodes, degree):
    graph = load_graph(f"random:nodes={nodes},degree={degree}")
    assert (np.diff(graph.matrix.indptr) == degree).all()
    assert not graph.matrix.diagonal().any()
    assert analysis.centrality(graph).all()


def test_in_degrees_follow_the_power_law():
    graph = load_graph("power-law:nodes=50000,degree=8,exponent=2.5")
    degree = np.bincount(graph.matrix.indices)
    tail = degree[degree >= 40]
    assert 1 + 1 / np.log(tail / 39.5).mean() == pytest.approx(2.5, abs=0.2)  # Hill's estimate


def test_theorem5s_pair():
    epsilon = 1 / 400
    graph, mirror = (load_graph(f"theorem5:mirror={m}", epochs=10_000) for m in (False, True))
    matrix = np.array([[0.5, epsilon], [epsilon, 0.5 + epsilon]])
    assert_allclose(graph.matrix.toarray(), matrix)
    assert_allclose(mirror.matrix.toarray(), matrix[::-1, ::-1])
    assert analysis.gaps(graph)[0] == pytest.approx(
        4 * epsilon / (1 - 2 * epsilon - 4 * epsilon**2)
    )
    assert graph.parameters["epsilon"] == epsilon
    assert load_graph("theorem5:epsilon=0.1", epochs=10_000).matrix[0, 1] == 0.1
    assert load_graph("theorem5", epochs=1).max_row_sum == 1


def test_the_adversarial_instances():
    assert (load_graph("theorem7:nodes=3,p=0.2").matrix.toarray() == 0.2).all()
    assert load_graph("theorem7").default_adversary == "theorem7"
    assert_allclose(load_graph("adversarial-ring").matrix.toarray()[0], [0.3, 0.1, *[0] * 6, 0.1])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("rnig", "Did you mean 'ring'"),
        ("ring:node=3", "Did you mean 'nodes'"),
        ("ring:33", "NAME:key=value"),
        ("ring:nodes=1", "at least 2"),
        ("ring:best=9", "a node from 0 to 8"),
        ("ring:best_loop=0.9", "best_loop must be"),
        ("ring:loop=0.8,best_loop=0.8", "can't reach the exit"),
        ("ring:nodes=1e12", "the limit is 10,000,000"),
        ("complete:nodes=1e6", "edges, and the limit"),
        ("star:best_exit=0.5", "from 0 to exit"),
        ("random:nodes=4", "degree must be from 1 to 3"),
        ("random:lengths=gaussian", "unit, uniform"),
        ("tunable:centrality=1", "below 1"),
        ("theorem7:nodes=10", "below 1/nodes"),
        (np.zeros((2, 2)), "from_matrix"),
    ],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(FastwalkError, match=message):
        load_graph(spec)


def test_a_file_is_found_from_its_base(tmp_path):
    (tmp_path / "a:b=c.csv").write_text("source,target,probability\na,a,0.5\n")
    assert analysis.values(load_graph("a:b=c.csv", base=tmp_path)).tolist() == [2]
    with pytest.raises(FastwalkError, match="unknown graph file parameter 'colour'"):
        load_graph("a:b=c.csv", base=tmp_path, parameters={"colour": 1})
