"""The bounds against plain arithmetic, and laid over plots."""

import math

import numpy as np
import pytest
from click.testing import CliRunner

import fastwalk
from fastwalk import FastwalkError
from fastwalk.cli import main
from fastwalk.paper import bounds
from fastwalk.paper.bounds import settling, tail_start
from tests.paper.invented import invent

RING = fastwalk.inspect("ring")
EVEN = "tunable:nodes=3,gap=4,centrality=0.5"


def xi(t, rho):
    return np.maximum(rho / (1 - rho), 5 * np.log(t)) / math.log(1 / rho)


def by_scanning(gap, alpha, rho, shortfall=lambda t: np.sqrt(t * np.log(t))):
    """One past the last epoch at which the paper's condition fails."""
    t = np.arange(2.0, 500_000)
    return t[alpha * t - shortfall(t) < 32 * xi(t, rho) * np.log(t) / gap**2][-1] + 1


@pytest.mark.parametrize(("gap", "alpha", "rho"), [(4, 0.5, 0.9), (2, 0.3, 0.5), (300, 0.5, 0.999)])
def test_thresholds_are_last_crossings(gap, alpha, rho):
    arrays = np.array([gap]), np.array([alpha]), rho
    assert settling(*arrays) == by_scanning(gap, alpha, rho)
    assert tail_start(*arrays) == by_scanning(gap, alpha, rho, lambda t: t**0.75)


def test_a_node_that_is_never_visited_never_settles():
    assert settling(np.array([1.0]), np.array([0.0]), 0.5) == math.inf


def test_theorems_1_and_2_on_equal_gaps():
    rho = fastwalk.inspect(EVEN).max_row_sum
    t = by_scanning(4, 0.5, rho)
    assert bounds.theorem1(EVEN, 10) == pytest.approx(2 * 4 * (t + 5 * math.pi**2 / 6))
    each = 32 * xi(t, rho) * math.log(t) / 4 + (1 + 13 * math.pi**2 / 6) * 4
    assert bounds.theorem2(EVEN, 10) == pytest.approx(2 * each)
    assert bounds.theorem2(EVEN, 10, rho=0.99) > 2 * each


def test_the_sizes_on_the_ring_that_the_docs_quote():
    assert bounds.theorem1("ring", 1) == pytest.approx(2.3e9, rel=0.02)
    worse = RING.gaps > 0
    starts = tail_start(RING.gaps[worse], RING.centrality[worse], 0.8)
    assert starts.min() == pytest.approx(6.6e11, rel=0.01)


@pytest.mark.parametrize(("graph", "branch"), [("ring", 9), (EVEN, 2), ("ring:nodes=6000", 6000)])
def test_theorem_4_takes_the_lower_branch(graph, branch):
    expected = 4 * math.sqrt(8 * xi(1e6, 0.96) * math.log(1e6) * 1e6 * branch)
    assert bounds.theorem4(graph, 1e6, rho=0.96) == pytest.approx(expected)


def test_theorem_5_follows_from_the_exact_gap_and_divergence():
    epochs = 10**8
    one, other = (fastwalk.inspect(f"theorem5:mirror={m},epsilon=2.5e-5") for m in (False, True))
    assert one.gaps.max() == pytest.approx(4 * 2.5e-5 / (1 - 2 * 2.5e-5 - 4 * 2.5e-5**2))
    p, q = (np.c_[f.graph.matrix.toarray(), f.graph.exit_probability] for f in (one, other))
    by_walk = np.linalg.solve(np.eye(2) - p[:, :2], (p * np.log(p / q)).sum(axis=1))
    apart = math.sqrt(epochs * by_walk.max() / 2)
    expected = one.gaps.max() * epochs * (1 - apart) / 2
    assert bounds.theorem5("theorem5", epochs) == pytest.approx(expected, rel=1e-3)


def test_theorem_6_on_equal_centralities():
    epochs, delta, rho = 10**6, 0.02, fastwalk.inspect(EVEN).max_row_sum
    b = math.log((1 - rho) * delta / (3 * epochs)) / math.log(rho)
    eta = math.sqrt(math.log(3)) / (b * math.sqrt(epochs) * math.sqrt(1 + 2 * 3 * 0.5 / 1.5))
    s, rare = 3 * (1 - 0.5**0.5) / (1 + 0.5**0.5), math.log(1 / delta)
    expected = 2 * math.sqrt(2 * b * epochs * rare) + math.log(3) / eta
    expected += eta * b**2 / 2 * ((1 + 2 * s) * epochs + math.sqrt(epochs * s * rare))
    assert bounds.theorem6(EVEN, epochs, delta=delta) == pytest.approx(expected)


def test_theorem_7():
    s = math.sqrt(0.6 * 0.05**2 * 10_000 / (1 + 0.2 / 0.6))
    assert bounds.theorem7("theorem7", 10_000, sigma=0.05) == pytest.approx(s / 8)


@pytest.mark.parametrize(
    ("bound", "graph", "epochs", "options", "cause"),
    [
        (bounds.theorem1, "ring:neighbour=0", 10, {}, "assumption fails"),
        (bounds.theorem2, "ring", 10, {"rho": 0.5}, "largest row sum, 0.8"),
        (bounds.theorem4, "ring", 0, {}, "at least 1"),
        (bounds.theorem5, "theorem5:epsilon=0.1", 100, {}, "ε = 1/"),
        (bounds.theorem6, "ring", 10, {"delta": 2}, "between 0 and 1"),
        (bounds.theorem6, "theorem7:nodes=1", 10, {}, "two nodes"),
        (bounds.theorem7, "ring", 1000, {}, "entries of M equal"),
        (bounds.theorem7, "theorem7", 266, {}, "267 epochs"),
        (bounds.theorem7, "theorem7", 1000, {"sigma": 0.2}, "1/7"),
    ],
)
def test_a_bound_refuses_what_its_theorem_does_not_cover(bound, graph, epochs, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        bound(graph, epochs, **options)


@pytest.fixture
def made_up(tmp_path):
    def make(text):
        (spec := tmp_path / "grid.toml").write_text(f"seeds = 3\ncheckpoints = 9\n{text}")
        return invent(spec, lambda _, outcome: outcome.epoch**0.5)

    return make


def drawn(results, *names, **options):
    ax = results.plot(overlay=bounds.overlay(results, *names), **options)
    return {line.get_label(): line for line in ax.lines if "Theorem" in line.get_label()}


@pytest.mark.parametrize(
    ("graph", "policy", "more", "theorems"),
    [
        ("ring", "greedy", "", "1"),
        ("ring", "ucb", "", "24"),
        ("ring", "ucb:rho=0.9", "", "24"),
        ("ring", "ucb:rho=0.5", "", ""),
        ("ring", "ucb:scale=0.1", "", ""),
        ("ring", "ucb", 'playable = ["0", "1"]', ""),
        ("ring", "greedy", 'adversaries = "gaussian-exit"', ""),
        ("theorem5:mirror=true", "thompson", "", "5"),
        ("theorem5", "exp-weights", "", "6"),
        ("adversarial-ring", "exp-weights:delta=0.001", "", "6"),
        ("adversarial-ring", "exp-weights:q=printed", "", ""),
        ("adversarial-ring", "exp-weights:eta=0.1", "", ""),
        ("theorem7", "uniform", "", ""),
        ("theorem7", "uniform", 'adversaries = "theorem7:repaired=true"', "7"),
    ],
)
def test_bounds_are_drawn_only_where_they_apply(made_up, graph, policy, more, theorems):
    results = made_up(f'graphs = "{graph}"\npolicies = "{policy}"\nepochs = 1000\n{more}')
    if theorems:
        assert "".join(label[8] for label in drawn(results)) == theorems
    else:
        with pytest.raises(FastwalkError, match="apply to none"):
            bounds.overlay(results)


def test_curves_get_each_bound_at_each_epoch(made_up):
    lines = drawn(made_up('graphs = "ring"\npolicies = ["greedy", "ucb:rho=0.9"]\nepochs = 1000'))
    epochs, heights = lines["Theorem 4, upper"].get_data()
    assert epochs[-1] == 1000
    assert list(heights) == [bounds.theorem4("ring", t, rho=0.9) for t in epochs]
    assert set(lines["Theorem 1, upper"].get_ydata()) == {bounds.theorem1("ring", 1000)}


def test_a_parameter_gets_the_bound_of_each_experiment(made_up):
    results = made_up('graphs = {name = "ring", nodes = [9, 3, 5]}\npolicies = "ucb"')
    lines = drawn(results, "theorem4", "theorem2", kind="parameter")
    nodes, heights = lines["Theorem 2, upper"].get_data()
    assert list(nodes) == [3, 5, 9]
    assert list(heights) == [bounds.theorem2(f"ring:nodes={k}", 1) for k in nodes]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bound theorem2 --bound theorem4", None),
        ("--bound all", None),
        ("--bound theorem1", "theorem1: it is for greedy"),
        ("--bound all --bound theorem3", "unknown bound"),
        ("--bound all --kind tail", "curves or parameter"),
        ("--bound all --quantity reward", "is for regret"),
    ],
)
def test_plot_takes_bounds(tmp_path, options, message):
    file, picture = tmp_path / "ring.h5", tmp_path / "ring.svg"
    fastwalk.run("ring", "ucb", epochs=100, seeds=3, out=file, progress=False)
    done = CliRunner().invoke(main, ["plot", str(file), "-o", str(picture), *options.split()])
    if message:
        assert done.exit_code and message in done.stderr and not picture.exists()
    else:
        assert not done.exit_code
        assert all(f"Theorem {n}, upper" in picture.read_text() for n in (2, 4))


def test_the_errata_that_are_plain_arithmetic():
    for name, change in ("ring", 1.03), ("adversarial-ring", 1.02):
        alpha = fastwalk.inspect(name).centrality
        printed, proved = (1 + 2 * np.sum((1 - a) / (1 + a)) for a in (alpha, np.sqrt(alpha)))
        assert round(math.sqrt(printed / proved), 2) == change

    x, a = np.linspace(0.01, 0.99, 99)[:, None], np.linspace(0.01, 1, 100)
    limit = x + (1 - np.sqrt(a)) / (1 + np.sqrt(a)) + 1e-12
    assert (x / (x + (1 - a) * x) > limit).any()
    assert (x / (x + a * (1 - x)) <= limit).all()

    # Theorem 2's bound goes as the square of ln(1/α), once that outweighs the other factors of T₂.
    far, farther = (bounds.theorem2(f"tunable:nodes=2,centrality=1e-{k}", 1) for k in (50, 100))
    assert farther / far == pytest.approx(4, rel=0.05)
