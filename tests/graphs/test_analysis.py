import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal
from scipy.sparse.linalg import eigs, spsolve

from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis, solver
from fastwalk.graphs import graph as reachability
from fastwalk.graphs.edges import Numbered
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph


def numbered(nodes, source, target, probability, length=None):
    probability = np.broadcast_to(probability, len(source))
    return Graph.from_edges(source, target, probability, length, labels=Numbered(nodes))


def drunkard(nodes, forward=0.5, back=0.5):
    every = np.arange(nodes)
    target = np.r_[every + 1, (every - 1) % (nodes + 1)]
    return numbered(nodes, np.r_[every, every], target, np.repeat([forward, back], nodes))


def test_the_papers_ring():
    ring = load_graph("ring")
    side = [2.73459189, 2.54025541, 2.50694059, 2.50138812]
    expected = [side[0], 3.86729595, *side, *side[:0:-1]]
    assert_allclose(analysis.values(ring), expected, atol=5e-9, rtol=0)
    assert analysis.centrality(ring)[1] == pytest.approx(0.00101523, abs=5e-9)
    assert ring.max_row_sum == 0.8
    assert analysis.broken_assumptions(ring) == ()


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        pytest.param([[0.5, 0.5], [0.5, 0]], [6, 4], id="until HH"),
        pytest.param([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0]], [10, 8, 6], id="until HTH"),
        pytest.param(
            np.triu(np.ones((4, 4)), 1) / [[4], [3], [2], [1]], [25 / 12, 11 / 6, 1.5, 1], id="up"
        ),
        pytest.param([[0.5, 0.5], [0, 0.5]], [4, 2], id="defective"),
    ],
)
def test_published_values(matrix, expected):
    assert_allclose(analysis.values(Graph.from_matrix(matrix)), expected, rtol=1e-14)


@pytest.mark.parametrize("nodes", [3, 399, 401, 50_000])
def test_the_drunkards_walk(nodes):
    graph, left = drunkard(nodes), np.arange(1.0, nodes + 1)
    right = nodes + 1 - left
    assert_allclose(analysis.values(graph), left * right, rtol=1e-11)
    variance = left * right * (left**2 + right**2 - 2) / 3
    assert_allclose(analysis.sd(graph) ** 2, variance, rtol=1e-8)
    assert analysis.spectral_radius(graph) == pytest.approx(np.cos(np.pi / (nodes + 1)), abs=2e-10)


@st.composite
def chains(draw):
    """M, and the lengths with the exit's last."""
    nodes = draw(st.integers(1, 12))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    weight = rng.random((nodes, nodes + 1))
    weight[rng.random(weight.shape) < draw(st.sampled_from([0, 0.5, 0.9]))] = 0
    weight[np.arange(nodes), np.arange(1, nodes + 1)] += 0.5  # a way out for every node
    lengths = rng.integers(0, 4, weight.shape) / 2
    return (weight / weight.sum(axis=1, keepdims=True))[:, :-1], lengths


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(chains())
def test_agreement_with_textbook_algebra(chain):
    matrix, lengths = chain
    nodes, graph = len(matrix), Graph.from_matrix(matrix, lengths=lengths)
    whole = np.c_[matrix, 1 - matrix.sum(axis=1)]
    visits = np.linalg.inv(np.eye(nodes) - matrix)
    mean = visits @ (whole * lengths).sum(axis=1)
    square = visits @ (whole * (lengths**2 + 2 * lengths * np.r_[mean, 0])).sum(axis=1)
    assert_allclose(analysis.values(graph), mean, 1e-9, 1e-9)
    assert_allclose(analysis.sd(graph) ** 2, square - mean**2, 1e-7, 1e-7)
    assert_allclose(analysis.expected_steps(graph), visits.sum(axis=1), 1e-9)

    hits = np.eye(nodes)
    for goal in range(nodes):  # by making the goal absorbing, not from N
        rest = np.arange(nodes) != goal
        system = np.eye(nodes - 1) - matrix[rest][:, rest]
        hits[rest, goal] = np.linalg.solve(system, matrix[rest, goal])
    assert_allclose(analysis.hit_probabilities(graph), hits, 1e-9, 1e-12)
    least = [min(np.delete(hits[:, v], v), default=1) for v in range(nodes)]
    assert_allclose(analysis.centrality(graph), least, 1e-9, 1e-12)

    radius = abs(np.linalg.eigvals(matrix)).max()
    assert analysis.spectral_radius(graph) == pytest.approx(radius, abs=1e-7)
    primitive = np.linalg.matrix_power(matrix > 0, (nodes - 1) ** 2 + 1).all()  # Wielandt's bound
    holds = primitive and graph.exit_probability.all() and graph.length.max() <= 1
    assert (not analysis.broken_assumptions(graph)) == holds
    clauses = [c for c in analysis.broken_assumptions(graph) if "row sum" not in c]
    assert all("lengths" in clause for clause in clauses) == primitive


def test_centrality_among_playable_nodes():
    graph = Graph.from_matrix([[0, 0.5, 0], [0.2, 0, 0.1], [0, 0, 0]])
    assert analysis.centrality(graph, [0, 1]) == pytest.approx([0.2, 0.5])
    assert analysis.centrality(graph, [2]).tolist() == [1]
    assert analysis.centrality(graph)[:2].tolist() == [0, 0]


@pytest.mark.parametrize("nodes", [2, 1_000])
def test_a_self_loop_near_one(nodes):
    graph = numbered(nodes, [0, 0], [0, 1], [1 - 1e-12, 1e-12])
    assert_allclose(analysis.values(graph)[:2], [1e12 + 1, 1], rtol=1e-13)
    assert_allclose(analysis.sd(graph)[:2], [1e12, 0], rtol=1e-9)


@pytest.mark.parametrize("nodes", [2, 300, 20_000])
@pytest.mark.parametrize("leak", [0.5, 1e-12, 1e-30])
def test_a_cycle_with_one_leak(nodes, leak):
    every = np.arange(nodes)
    source, target = np.r_[every, nodes - 1], np.r_[(every + 1) % nodes, nodes]
    graph = numbered(nodes, source, target, np.r_[np.ones(nodes - 1), 1 - leak, leak])
    assert_allclose(analysis.values(graph), nodes / leak - every, rtol=1e-11)
    assert f"multiples of {nodes:,} steps" in analysis.broken_assumptions(graph)[0]


def test_walks_too_long_for_floating_point_are_refused():
    every = np.arange(300)
    graph = numbered(
        300, np.r_[every, every], np.r_[every + 1, 0 * every], np.repeat([0.01, 0.99], 300)
    )
    with pytest.raises(FastwalkError, match="too long for floating point"):
        analysis.values(graph)


def test_a_tiny_hit_probability_keeps_its_digits():
    graph = drunkard(200, forward=0.25, back=0.75)
    ruin = Fraction(3 - 1, 3**200 - 1)
    assert analysis.hit_probabilities(graph)[0, -1] == pytest.approx(float(ruin), 1e-12, 0)
    # An ordinary eigensolver is wrong in the second digit here.
    radius = 2 * np.sqrt(0.25 * 0.75) * np.cos(np.pi / 201)
    assert analysis.spectral_radius(graph) == pytest.approx(radius, abs=2e-10)


def flow_with_shortcuts(nodes=8_000):
    """Deep, too thick to eliminate and too wide to factorise, with its nodes shuffled."""
    rng, every = np.random.default_rng(0), np.arange(nodes)
    target = np.c_[every + 1, every + 2, every + 3, rng.integers(0, nodes, nodes)].clip(max=nodes)
    target[:, 3] = np.maximum(target[:, 3], every + 1)
    name = np.r_[rng.permutation(nodes), nodes]
    shares = np.tile([0.5, 0.25, 0.25 - 1e-5, 1e-5], nodes)
    return numbered(nodes, name[every.repeat(4)], name[target.ravel()], shares)


@pytest.mark.parametrize(
    "spec",
    [
        "random:nodes=1000,lengths=uniform",
        "power-law:nodes=1000,min_exit=0,max_exit=1e-4",
        "grid:rows=12,columns=400,exit=1e-6,best_exit=0",
        "line:nodes=5000,exit=1e-5,best_exit=0,forward=0.9",
        "star:nodes=2000",
    ],
)
def test_large_graphs_agree_with_a_direct_solve(spec):
    graph = load_graph(spec)
    system = sparse.csc_array(sparse.eye_array(graph.nodes) - graph.matrix)
    rhs = np.zeros((graph.nodes, 4))
    rhs[:, 0] = np.bincount(graph.source, graph.probability * graph.length)
    rhs[:, 1], rhs[7, 2] = np.random.default_rng(0).normal(size=graph.nodes), 1
    expected = spsolve(system, rhs)
    assert_allclose(analysis.values(graph), expected[:, 0], 1e-8)
    error = abs(analysis.solve(graph, rhs) - expected)
    assert (error <= 1e-8 * abs(expected).max(axis=0)).all()


def test_a_deep_flow_satisfies_its_equations():
    graph = flow_with_shortcuts()
    value = analysis.values(graph)
    assert value.max() > 4_000
    assert_allclose(value - graph.matrix @ value, 1, atol=1e-8)


def test_a_solve_that_fails_is_refused_and_never_returned(monkeypatch):
    monkeypatch.setattr(solver, "LAST_ITERATIONS", 0)
    with pytest.raises(FastwalkError, match="can't be computed"):
        analysis.values(flow_with_shortcuts())


def test_a_certain_length_has_sd_zero():
    every = np.arange(2_000)
    path = numbered(2_000, every, every + 1, 1.0)
    assert_allclose(analysis.values(path), 2_000 - every, 1e-14)
    assert not analysis.sd(path).any()
    assert analysis.spectral_radius(path) == 0
    assert not analysis.values(Graph.from_matrix(path.matrix, lengths=0)).any()


@pytest.mark.parametrize("nodes", [9, 333, 20_000])
@pytest.mark.parametrize("exit_", [0.3, 1e-5])
def test_equal_values_have_gaps_of_exactly_zero(nodes, exit_):
    graph = load_graph(f"random:nodes={nodes},min_exit={exit_},max_exit={exit_}")
    assert not analysis.gaps(graph).any()
    assert analysis.values(graph)[0] == pytest.approx(1 / exit_, rel=1e-12)


def test_ties_below_the_best_are_exact_and_tiny_gaps_survive():
    value = analysis.values(load_graph("ring"))
    assert value[[0, 8, 7, 6]].tolist() == value[[2, 3, 4, 5]].tolist()
    assert analysis.gaps(load_graph("tunable:gap=1e-10"))[0] == pytest.approx(1e-10, 1e-4, 0)


def test_the_spectral_radius_of_large_graphs(monkeypatch):
    graph = load_graph("random:nodes=3000")
    [largest] = eigs(graph.matrix.copy(), 1, v0=np.ones(3000), return_eigenvectors=False)
    assert analysis.spectral_radius(graph) == pytest.approx(largest.real, abs=1e-9)
    # One defect in an endless ring: 0.4 + √(0.2² + 4·0.1²).
    endless = 0.4 + np.sqrt(0.08)
    assert analysis.spectral_radius(load_graph("ring:nodes=5000")) == pytest.approx(endless, 1e-9)
    monkeypatch.setattr(solver, "WORK", 1)
    assert np.isnan(analysis.spectral_radius(load_graph("random:nodes=3000")))


def test_the_spectral_radius_where_the_eigenvector_underflows():
    rng = np.random.default_rng(0)
    side, loops = rng.random(1_499) * 0.05, rng.random(1_500) * 0.9
    graph = Graph.from_matrix(sparse.diags_array([side, loops, side], offsets=[-1, 0, 1]))
    radius = eigvalsh_tridiagonal(loops, side).max()
    assert analysis.spectral_radius(graph) == pytest.approx(radius, abs=2e-10)


def test_the_spectral_radius_under_a_strong_drift():
    radius = 2 * np.sqrt(0.9 * 0.1) * np.cos(np.pi / 3_001)
    assert analysis.spectral_radius(drunkard(3_000, 0.9, 0.1)) == pytest.approx(radius, abs=2e-10)


def test_dense_analysis_is_refused_past_its_limit():
    with pytest.raises(FastwalkError, match="up to 5,000 nodes"):
        analysis.centrality(load_graph("ring:nodes=5001"))


def test_results_do_not_depend_on_blas_threads():
    code = """
import hashlib
from fastwalk.graphs import analysis, families
for nodes in 203, 399, 777, 30_000:
    graph = families.load_graph(f"random:nodes={nodes}")
    print(hashlib.sha256(analysis.values(graph)).hexdigest())
    if nodes < 1_000:
        print(hashlib.sha256(analysis.hit_probabilities(graph)).hexdigest())
"""
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"OPENBLAS_NUM_THREADS": threads}
        )
        for threads in "12"
    )
    assert one == two


def test_a_solution_has_the_same_bits_whatever_was_solved_before():
    """Quick iteration does for some of these right sides, and stalls on others."""
    sides = [*np.eye(500)[[0, 250, 499]], np.ones(500), np.arange(500.0)]
    spec = "line:nodes=500,forward=0.7,exit=0.02,best_exit=0.01"
    alone = [analysis.solve(load_graph(spec), rhs).tobytes() for rhs in sides]
    for step in 1, -1:
        graph = load_graph(spec)
        assert [analysis.solve(graph, rhs).tobytes() for rhs in sides[::step]] == alone[::step]


@pytest.mark.parametrize("seed", range(20))
def test_small_graphs_are_searched_as_scipy_searches_large_ones(seed, monkeypatch):
    source, target = np.random.default_rng(seed).integers(0, 30, (2, 20 + 4 * seed))

    small = reachability.depths(30, source, target, 7).tolist()
    monkeypatch.setattr(reachability, "SMALL", 0)
    assert reachability.depths(30, source, target, 7).tolist() == small


@pytest.mark.parametrize(
    ("move", "clause"), [((0, 1), "'1' never leads to '0'"), ((1, 0), "'0' never")]
)
def test_nodes_that_are_apart_are_named(move, clause):
    assert clause in analysis.broken_assumptions(numbered(2, move[:1], move[1:], 0.5))[0]


def test_a_small_graph_needs_no_large_library():
    code = """
import sys
from fastwalk.graphs import analysis, families
for spec in "ring", "line:stay=0,best_exit=0", "random:lengths=uniform", "grid:rows=20,columns=20":
    graph = families.load_graph(spec)
    analysis.sd(graph), analysis.expected_steps(graph), analysis.centrality(graph)
    analysis.broken_assumptions(graph), graph.max_row_sum, graph.digest
assert not {"scipy", "pandas", "polars", "networkx", "matplotlib"} & sys.modules.keys()
"""
    subprocess.check_call([sys.executable, "-c", code])
