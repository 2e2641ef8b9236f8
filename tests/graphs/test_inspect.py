import csv
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from matplotlib.patches import Circle, FancyArrowPatch

from fastwalk.cli import main
from fastwalk.cli.output import print_rows
from fastwalk.graphs.graph import Graph
from fastwalk.inspection import inspect
from fastwalk.plots import style

AWKWARD = ["=1+1", r"$\frac$", "[red]", "a/b", "\x1b[2J", "São Paulo, SP", ":smile:"]


def run(*arguments, code=0):
    result = CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_json():
    found = json.loads(run("ring", "--format", "json").stdout)
    assert (found["max_row_sum"], found["assumption_holds"]) == (0.8, True)
    assert found["spectral_radius"] == pytest.approx(0.68294383)
    assert list(found["nodes"][1]) == ["node", "value", "sd", "gap", "centrality"]
    assert found["nodes"][1]["node"] == "1"
    assert found["nodes"][1]["value"] == pytest.approx(3.86729595)
    assert found["nodes"] == inspect("ring").summary().to_dict("records")


def test_csv_and_top():
    rows = list(csv.DictReader(io.StringIO(run("ring", "--format", "csv", "--top", 3).stdout)))
    assert [row["node"] for row in rows] == ["1", "0", "2"]
    assert float(rows[0]["centrality"]) == pytest.approx(0.00101523, abs=5e-9)


def test_the_table_reports_on_the_assumption():
    assert "assumption holds" in run("ring").stdout
    assert "multiples of 2 steps" in run("line:stay=0").stdout


def test_it_says_when_there_is_nothing_to_learn():
    assert "nothing to learn." in run("random:min_exit=0.3,max_exit=0.3").stdout
    assert "gaussian-exit" in run("adversarial-ring", "--format", "json").stderr
    assert "nothing to learn" not in run("ring").output


def test_a_large_graph_has_a_short_table_and_no_centrality():
    lines = run("ring:nodes=6000,best=777").stdout.splitlines()
    assert len(lines) < 35
    assert lines[4].split()[::4] == ["777", "-"]
    nodes = json.loads(run("ring:nodes=6000", "--format", "json").stdout)["nodes"]
    assert len(nodes) == 6000
    assert nodes[0]["centrality"] is None


def test_a_file_whose_walks_hardly_end(tmp_path):
    path = tmp_path / "slow.csv"
    path.write_text("source,target,probability\na,a,0.999999999999\na,b,1e-12\n")
    assert "1,000,000,000,001" in run(path).stdout


@pytest.mark.parametrize(("suffix", "magic"), [("PNG", b"PNG"), ("svg", b"xml"), ("pdf", b"PDF")])
def test_pictures(tmp_path, suffix, magic):
    run("theorem5", "--plot", tmp_path / f"pair.{suffix}")
    assert magic in (tmp_path / f"pair.{suffix}").read_bytes()[:8]


@pytest.mark.parametrize(("name", "message"), [("a.csv", "must end in"), ("x/a.png", "no folder")])
def test_a_bad_picture_path_is_refused_before_any_work(tmp_path, name, message):
    result = run("ring", "--plot", tmp_path / name, code=1)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("spec", "nodes", "arrows", "note"),
    [
        ("ring", 9, 36, "ring"),
        ("complete:nodes=20", 20, 160, "120 likeliest of 380"),
        ("line:nodes=9000", 20, 78, "20 of 9,000 nodes"),
    ],
)
def test_the_drawing_has_each_node_and_edge_or_says_what_it_left_out(spec, nodes, arrows, note):
    ax = inspect(spec).plot()
    circles = [patch for patch in ax.patches if isinstance(patch, Circle)]
    assert sorted(np.hypot(*c.center) for c in circles) == pytest.approx([0] + [1] * nodes)
    assert sum(isinstance(patch, FancyArrowPatch) for patch in ax.patches) == arrows
    assert note in ax.get_title()


def test_labels_stay_text_in_a_drawing(tmp_path):
    graph = Graph.from_matrix(np.eye(7) / 2, labels=AWKWARD, name="$x^$")
    with pyplot.rc_context({"svg.fonttype": "none"}):
        style.save(inspect(graph).plot(), tmp_path / "labels.svg")
    drawn = (tmp_path / "labels.svg").read_text()
    assert r">$\frac$<" in drawn
    assert ">$x^$<" in drawn


def test_labels_stay_text_in_each_format(capsys):
    rows = [{"node": label, "value": np.float64(-1), "sd": np.nan} for label in AWKWARD]
    print_rows(rows)
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert all(label in shown for label in AWKWARD if label.isprintable())
    print_rows(rows, "csv")
    cells = list(csv.reader(io.StringIO(capsys.readouterr().out)))
    assert cells[1:] == [[label, "-1.0", ""] for label in ["'=1+1", *AWKWARD[1:]]]
    print_rows(rows, "json")
    assert json.loads(capsys.readouterr().out) == [row | {"sd": None} for row in rows]
