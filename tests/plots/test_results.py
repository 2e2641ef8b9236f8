"""Plots hold the right numbers, and users' text stays text."""

import dataclasses

import numpy as np
import pytest
from matplotlib import cycler, pyplot
from matplotlib.colors import to_hex
from scipy import stats

from fastwalk import run
from fastwalk.errors import FastwalkError
from fastwalk.graphs.families import load_graph
from fastwalk.plots import style
from fastwalk.results import load
from tests.common import cli, made_up
from tests.results.invented import experiment, invent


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
    style.save(results.plot("plays"), tmp_path / "plays.svg")  # mathtext would raise here
    assert "broken" in (tmp_path / "plays.svg").read_text()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("curve", {}, "Did you mean 'curves'"),
        ("plays", {"band": "sd"}, "takes no band"),
        ("tail", {"band": "sd"}, "unknown band for this plot"),
        ("curves", {"quantity": "plays"}, "unknown quantity"),
        ("curves", {"log": "z"}, "unknown choice of log axes"),
        ("heatmap", {"x": "scale", "y": "scale"}, "vary in both"),
        ("curves", {"ax": [None]}, "2 panels, but 1 axes"),
        ("curves", {"labels": {"gredy": "G"}}, "Did you mean 'greedy'"),
        ("curves", {"colours": {"greedy": "bleu"}}, "isn't a colour"),
        ("curves", {"size": "5,5x1,6"}, "a width and a height .* inches"),
        ("curves", {"size": (1100, 320)}, "from 0.5 to 60 inches"),
        ("curves", {"size": (1, 1)}, "don't fit in 1 × 1 inches"),
        ("curves", {"size": (2.4, 1.2)}, "legend of 8 series doesn't fit"),
        ("curves", {"font_size": float("nan")}, "font size"),
    ],
)
def test_mistakes(swept, kind, options, message):
    with pytest.raises(FastwalkError, match=message):
        swept.plot(kind, **options)
    assert not pyplot.get_fignums()


def test_nothing_to_draw():
    with pytest.raises(FastwalkError, match="no seed is finished"):
        made_up(("p", [9], np.full((2, 1), np.nan), {})).plot()
    with pytest.raises(FastwalkError, match="no swept parameter"):
        made_up(("p", [9], np.ones((2, 1)), {})).plot("parameter")
    with pytest.raises(FastwalkError, match="unreadable"):
        made_up(*((f"p{i}", [9], np.ones((2, 1)), {}) for i in range(41))).plot()


def four_graphs():
    rng, epoch = np.random.default_rng(0), np.geomspace(1, 1e5, 30).round() + np.arange(30)
    return invent(
        *(
            experiment(
                np.outer(rng.uniform(1, 2, 8), size * epoch**power),
                *(f"policy-{size}:scale={size}", graph),
                epoch=epoch.astype(int),
            )
            for graph, power in [("ring", 0.3), ("grid", 0.5), ("complete:nodes=16", 0.7), ("g", 1)]
            for size in (1, 2, 4, 8)
        )
    )


def assert_legible(figure):
    """No text overlaps other text or the data, leaves the page, or is smaller than asked for."""
    figure.draw_without_rendering()
    texts = [text for legend in figure.legends for text in legend.get_texts()]
    for ax in figure.axes:
        assert ax.get_legend() is None
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label]
        for axis in ax.xaxis, ax.yaxis:
            assert len(axis.get_majorticklocs()) > 1
            texts += axis.get_majorticklabels()
    texts = [text for text in texts if text.get_visible() and text.get_text()]
    assert {text.get_size() for text in texts} == {7}
    boxes = [text.get_window_extent() for text in texts]
    for place, (text, box) in enumerate(zip(texts, boxes, strict=True)):
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), text
        assert not box.count_overlaps([*boxes[:place], *(ax.bbox for ax in figure.axes)]), text
    assert all(ax.bbox.height > 0.4 * figure.bbox.height for ax in figure.axes)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("curves", {}), ("curves", {"log": "xy"}), ("forest", {"baseline": "policy-1"})],
)
def test_four_panels_fit_across_a_page(kind, options):
    figure = four_graphs().plot(kind, size=(5.5, 1.6), font_size=7, **options).figure
    assert figure.get_size_inches().tolist() == [5.5, 1.6]
    assert len(figure.legends) == (kind != "forest")
    assert_legible(figure)


def test_four_panels_fit_on_the_callers_own_axes():
    with pyplot.rc_context({"font.size": 7}):
        figure, axes = pyplot.subplots(1, 4, figsize=(5.5, 1.6))
        four_graphs().plot(ax=axes)
        assert len(figure.legends) == 1
        assert_legible(figure)


def test_labels_colours_and_dashes(swept):
    chosen = swept.select(nodes=5, epochs=100)
    labels = {"ucb": "UCB", "ucb:scale=0.01": "Timid", "ring:nodes=5": "A $5 ring"}
    ax = chosen.plot(labels=labels, colours={"greedy": "black", "ucb:scale=1": (1, 0, 0)})
    assert legend(ax) == ["greedy", "Timid", "UCB (scale=0.1)", "UCB (scale=1)"]
    assert ax.get_title() == r"A \$5 ring"
    colours = [to_hex(line.get_color()) for line in ax.lines]
    assert colours == ["#000000", "#d55e00", "#009e73", "#ff0000"]
    assert len({str(line._unscaled_dash_pattern) for line in ax.lines}) == 4
    assert [line.get_color() for line in chosen.plot(colours=["r", "b"]).lines] == [*"rbrb"]


def test_the_users_rcparams_win():
    own = {"axes.prop_cycle": cycler(color="rg", linestyle=[":", "-"]), "grid.color": "pink"}
    own |= {"lines.linewidth": 3, "figure.figsize": (4, 3), "legend.fontsize": 13}
    with pyplot.rc_context(own):
        before = dict(pyplot.rcParams)
        ax = invent(experiment([1, 2], "a"), experiment([2, 3], "b")).plot(font_size=8)
        assert dict(pyplot.rcParams) == before
    looks = [(line.get_color(), line.get_linestyle(), line.get_linewidth()) for line in ax.lines]
    assert looks == [("r", ":", 3), ("g", "-", 3)]
    assert ax.get_xgridlines()[0].get_color() == "pink"
    assert ax.figure.get_size_inches().tolist() == [4, 3]
    assert ax.figure.legends[0].get_texts()[0].get_size() == 13


def test_a_swept_parameter_keeps_its_label_at_each_policys_own_default():
    results = invent(
        experiment([1, 2], "ucb", defaults={"policy.scale": 1.0}),
        experiment([1, 2], "ucb:scale=2"),
        experiment([1, 2], "Mine", defaults={"policy.scale": 1.5}),
        experiment([1, 2], "Mine:scale=2"),
        experiment([1, 2], "ucb-v", defaults={"policy.scale": 1.0}),
    )
    assert legend(results[::2].plot()) == ["ucb:scale=1", "Mine:scale=1.5", "ucb-v"]
    assert [len(set(line.get_ydata())) for line in results.plot("parameter").lines] == [1] * 3
    assert results.plot("parameter").lines[2].get_marker() == "None"  # a level


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("curve", [[5, -20, -4000], [0, 0, 0], [3, 0, 9]])
@pytest.mark.parametrize("kind", ["curves", "parameter", "distribution", "tail"])
def test_a_log_axis_drops_nothing(kind, curve):
    rows = np.array([curve, np.roll(curve, 1), curve], float)
    results = invent(*(experiment(rows * n, f"p:a={n}") for n in (0, 1)))
    ax = results.plot(kind, log="xy")
    ax.figure.draw_without_rendering()
    if kind == "distribution":
        assert [patch.get_data()[0].sum() for patch in ax.patches] == pytest.approx([1] * 4)
    for line in ax.lines:
        drawn = ax.transData.transform(line.get_xydata())
        assert len(drawn) > 1 and all(ax.bbox.padded(0.1).contains(*point) for point in drawn)


def test_regret_that_only_starts_at_0_keeps_a_plain_log_axis():
    assert invent(experiment([[0, 2, 50]])).plot(log="y").get_yscale() == "log"


def test_a_forest_plot_shows_the_paired_differences():
    rng = np.random.default_rng(0)
    results = invent(*(experiment(rng.normal(n, 1, 20), f"p{n}") for n in (0, 0.1, 5)))
    ax, table = results.plot("forest", baseline="p0"), results.differences("p0")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["p0.1", "p5"]
    zero, *marks = ax.lines
    assert [m.get_color() for m in marks] == [c.get_color() for c in results.plot().lines[1:]]
    assert [zero.get_xdata()[0], *(mark.get_xdata()[0] for mark in marks)] == [0, *table["mean"]]
    bars = [bar.get_segments()[0][:, 0] for bar in ax.collections]
    np.testing.assert_array_equal(bars, table[["low", "high"]])
    assert [mark.get_markerfacecolor() == mark.get_color() for mark in marks] == [False, True]
    assert results.plot("forest").get_yticklabels()[-1].get_text() == "p5 − p0.1"


def test_a_slow_rise_over_wide_horizons_gets_two_log_axes():
    results = invent(*(experiment([3 + n, 4], epoch=[10**n]) for n in (1, 2, 3)))
    ax = results.plot("parameter")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


@pytest.mark.parametrize("own_axes", [False, True])
@pytest.mark.parametrize(("size", "shared"), [((9, 7), False), ((5, 3), True)])
def test_short_legends_stand_in_their_panels_unless_those_are_narrow(own_axes, size, shared):
    results = invent(*(experiment([1, 2], policy, graph) for graph in "gh" for policy in "ab"))
    with pyplot.rc_context({"figure.figsize": size}):
        figure = results.plot(ax=pyplot.subplots(1, 2)[1] if own_axes else None).figure
    assert len(figure.legends) == shared
    for ax in figure.axes:
        assert legend(ax) == ["a", "b"] and (ax.get_legend() is None) == shared


def test_a_curves_band_is_the_summarys_lopsided_interval():
    results = invent(experiment(np.random.default_rng(0).pareto(1.5, 40)))
    (row,) = results.summary().itertuples()
    assert row.high - row.mean > 2 * (row.mean - row.low)
    band = results.plot(band="interval").collections[0]
    assert band_at(band, 100) == pytest.approx((row.low, row.high))


def test_the_tails_band_is_the_exact_binomial_interval():
    results = invent(experiment(np.arange(1.0, 21)))
    corners = results.plot("tail").collections[0].get_paths()[0].vertices
    for x in 3, 17, 20:
        exact = stats.binomtest(21 - x, 20).proportion_ci()
        assert all(np.isclose(corners, (x, end)).all(axis=1).any() for end in exact)
    assert not results.plot("tail", band="none").collections[0].get_paths()


def test_a_pools_tail_band_allows_for_its_graphs():
    seeds = np.arange(1.0, 21)
    results = invent(*(experiment(seeds + 50 * n, graph=f"g:seed={n}") for n in range(4)))
    low, high = band_at(results.plot("tail", over="seed").collections[0], 101)
    assert low < 0.25 and high > 0.75  # For 80 independent seeds it would be 0.39 to 0.61.


def test_split_experiments_are_marked_and_what_needs_single_seeds_is_refused():
    results = invent(experiment([1, 2, 4]), experiment([2, 3, 5], split=True))
    ax = results.plot()
    assert legend(ax) == ["p, no split", "p, split"] and "interval" in ax.get_ylabel()
    assert results[1:].plot().get_title() == "g, split"
    for kind, band in ("tail", None), ("distribution", None), (None, "quantiles"), (None, "sd"):
        with pytest.raises(FastwalkError, match=f"{kind or band}.* needs single seeds.*--split"):
            results.plot(kind, **({"band": band} if band else {}))


@pytest.mark.parametrize("kind", ["parameter", "forest"])
def test_an_interval_over_capped_seeds_runs_off_the_panel(kind):
    stopped = np.array([[20, 30, 40], [50, 0, 60]])
    rules = [experiment([1, 2, 3], f"p:a={a}") for a in (1, 2)]
    results = invent(*rules, stopped=stopped, recommended=0 * stopped, shortfall=0.0 * stopped)
    ax, across = results.plot(kind), kind == "forest"
    end = ax.collections[0].get_paths()[0].vertices[:, 0 if across else 1].max()
    assert (ax.get_xlim() if across else ax.get_ylim())[1] < 200 < end


def test_a_small_figsize_in_rcparams_never_refuses_a_picture():
    panels = invent(*(experiment([1, 2], graph=f"g{n}") for n in range(6)))
    series = invent(*(experiment([1, 2], f"a policy with the long name {n}") for n in range(12)))
    with pyplot.rc_context({"figure.figsize": (3, 2)}):
        assert len(panels.plot().figure.axes) == 6
        figure = series.plot().figure
    assert len(figure.legends[0].get_texts()) == 12 and figure.get_figheight() > 3
