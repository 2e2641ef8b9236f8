"""Plots hold the right numbers, and users' text stays text."""

import dataclasses

import numpy as np
import pytest
from matplotlib import pyplot

from fastwalk import pictures
from fastwalk.errors import FastwalkError
from fastwalk.graphs.load import load_graph
from fastwalk.results import load
from fastwalk.runner import run
from tests.runs.common import cli, made_up


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    pyplot.close("all")


def band_at(collection, x):
    points = collection.get_paths()[0].vertices
    heights = points[points[:, 0] == x, 1]
    return heights.min(), heights.max()


def legend(ax):
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]


def test_two_runs_into_one_file_give_the_papers_figure(out, tmp_path):
    for graph, epochs in ("ring", 200), ("adversarial-ring", 300):
        assert cli("run", graph, "-T", epochs, "-n", 10, "-o", out).exit_code == 0
    results = load(out)
    left, right = results.plot().figure.axes
    assert (left.get_title(), legend(left)) == ("ring", ["greedy", "ucb"])
    assert (right.get_title(), legend(right)) == (
        "adversarial-ring, gaussian-exit",
        ["exp-weights"],
    )
    rows = results[2].rows()
    np.testing.assert_allclose(right.lines[0].get_xydata().T, [results[2].epoch, rows.mean(0)])
    mean, sd = rows[:, -1].mean(), rows[:, -1].std(ddof=1)
    assert band_at(right.collections[0], 300) == pytest.approx((mean - sd, mean + sd))

    for name, start in ("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF"):
        assert cli("plot", out, "-o", tmp_path / name).exit_code == 0
        assert (tmp_path / name).read_bytes().startswith(start)


def test_quantile_bands_log_axes_and_an_overlay(swept):
    chosen = swept.select(nodes=9, epochs=1000, policy="ucb")

    def overlay(ax, outcome, colour):
        ax.axhline(
            outcome.epochs, color=colour, label=f"bound {outcome.parameters['policy.scale']}"
        )

    ax = chosen.plot(band="quantiles", log="xy", overlay=overlay)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert ax.lines[0].get_ydata()[-1] == np.median(chosen[0].final())
    assert band_at(ax.collections[0], 1000) == tuple(np.quantile(chosen[0].final(), [0.05, 0.95]))
    assert legend(ax)[-2:] == ["ucb:scale=1", "bound 1.0"]


def test_distribution_and_tail():
    results = made_up(("p", [9], np.array([[1.0], [2], [2], [np.nan], [7]]), {}))
    shares, edges, _ = results.plot("distribution").patches[0].get_data()
    assert (edges[0], edges[-1], sorted(shares[shares > 0])) == (1, 7, [0.25, 0.25, 0.5])
    assert results.plot("tail").lines[0].get_xydata().tolist() == [
        *([7, 0.25], [2, 0.5], [2, 0.75], [1, 1])
    ]


@pytest.mark.parametrize("kind", ["distribution", "tail"])
@pytest.mark.parametrize(("least", "scale"), [(1, "log"), (0, "linear"), (500, "linear")])
def test_a_wide_spread_gets_a_log_axis_unless_that_would_hide_a_seed(kind, least, scale):
    results = made_up(("p", [9], np.array([[least], [700.0], [1000]]), {}))
    assert results.plot(kind).get_xscale() == scale


def test_a_long_legend_stands_once_and_clear_of_the_panels(swept):
    figure = swept.plot().figure
    figure.draw_without_rendering()
    (shared,) = figure.legends
    assert len(shared.get_texts()) == 8 and not any(ax.get_legend() for ax in figure.axes)
    assert not any(shared.get_window_extent().overlaps(ax.bbox) for ax in figure.axes)
    _, own = pyplot.subplots(2)
    assert swept.plot(ax=own).get_legend() and not own[0].figure.legends


def test_regret_against_a_parameter(swept):
    chosen = swept.select(nodes=5, epochs=1000)
    means = chosen.summary()["mean"]
    ax = chosen.plot("parameter")
    level, line = ax.lines
    assert (ax.get_xlabel(), ax.get_xscale(), legend(ax)) == (
        "ucb scale",
        "log",
        ["greedy", "ucb"],
    )
    np.testing.assert_allclose(line.get_xydata().T, [[0.01, 0.1, 1], means[1:]])
    assert level.get_ydata()[0] == means[0]
    assert ax.patches[0].get_y() == chosen.summary()["low"][0]
    named = chosen.plot("parameter", x="policy")
    np.testing.assert_allclose(named.lines[0].get_ydata(), means)


def test_heat_map(swept):
    chosen = swept.select(epochs=100)
    ax = chosen.plot("heatmap", x="nodes", y="scale")
    table = chosen.summary().pivot_table("mean", "policy.scale", "graph.nodes")
    np.testing.assert_allclose(ax.images[0].get_array(), table)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.01", "0.1", "1"]


def test_plays_on_graphs_of_different_sizes(swept):
    chosen = swept.select(epochs=100, policy="greedy")
    _, axes = pyplot.subplots(2)
    assert chosen.plot("plays", ax=axes) is axes[0]
    for ax, outcome in zip(axes, chosen, strict=True):
        heights = [bar.get_height() for bar in ax.patches]
        np.testing.assert_allclose(heights, outcome.rows("plays").mean(0) / 100)


def test_labels_are_drawn_as_typed(tmp_path, out):
    labels = (r"$\broken{$", "_hidden", "a/b")
    graph = dataclasses.replace(load_graph("ring:nodes=3"), labels=labels, name=r"$\x$:a=1,b")
    results = run(graph, "ucb", epochs=20, seeds=3, record=["plays"], out=out)
    assert results[0].playable == labels
    pictures.save(results.plot("plays"), tmp_path / "plays.svg")  # mathtext would raise here
    assert "broken" in (tmp_path / "plays.svg").read_text()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("curve", {}, "Did you mean 'curves'"),
        ("tail", {"band": "sd"}, "takes no band"),
        ("curves", {"quantity": "plays"}, "unknown quantity"),
        ("curves", {"log": "z"}, "unknown choice of log axes"),
        ("heatmap", {"x": "scale", "y": "scale"}, "vary in both"),
        ("curves", {"ax": [None]}, "2 panels, but 1 axes"),
    ],
)
def test_mistakes(swept, kind, options, message):
    with pytest.raises(FastwalkError, match=message):
        swept.plot(kind, **options)


def test_nothing_to_draw():
    with pytest.raises(FastwalkError, match="no seed is finished"):
        made_up(("p", [9], np.full((2, 1), np.nan), {})).plot()
    with pytest.raises(FastwalkError, match="no swept parameter"):
        made_up(("p", [9], np.ones((2, 1)), {})).plot("parameter")
    with pytest.raises(FastwalkError, match="unreadable"):
        made_up(*((f"p{i}", [9], np.ones((2, 1)), {}) for i in range(41))).plot()
