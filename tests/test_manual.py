"""The README and the docs hold together, and say what the program does."""

import json
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib import image

import fastwalk
from benchmarks.__main__ import SECTIONS
from fastwalk.cli import COMMANDS, main
from tests.common import assert_same
from tests.docs import DOCS, PAGES, blocks, follow

REFERENCE = (DOCS / "reference.md").read_text("utf-8")


@pytest.fixture
def following(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, quickly=True: follow(DOCS / name, quickly)


def listed(kind):
    return json.loads(CliRunner().invoke(main, ["list", kind, "--format", "json"]).stdout)[kind]


@pytest.mark.parametrize("page", [*PAGES, DOCS.parent / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_source_files_that_are_named_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(r"`((?:fastwalk|tests|examples)/[\w/.]*)`", text)
    assert named and [name for name in named if not (DOCS.parent / name).exists()] == []


def test_every_page_and_command_is_listed():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text("utf-8") for page in PAGES[1:])
    assert all(f"`{name}" in REFERENCE for name in COMMANDS)


@pytest.mark.parametrize("kind", ["graphs", "policies", "adversaries"])
def test_every_name_and_parameter_is_documented(kind):
    text, rows = (DOCS / f"{kind}.md").read_text("utf-8"), listed(kind)
    assert len(rows) >= 8
    for row in rows:
        for name in row["name"], *re.findall(r"(\w+)=", row["parameters"]):
            assert re.search(rf"[`:]{name}[`=]", text), name


def test_list_says_what_a_policy_knows_and_reads():
    rows = {row["name"]: (row["knows"], row["reads"]) for row in listed("policies")}
    assert rows["ucb1"] == ("nothing", "reward")
    assert rows["exp-weights"] == ("M, T", "first visits")
    assert rows["edge-hedge"] == ("M", "transitions")
    for format_ in "table", "csv":
        assert "gaussian-exit" in CliRunner().invoke(main, ["list", "--format", format_]).stdout


def test_the_reference_lists_every_public_name_and_no_other():
    cells = re.findall(r"\| ([^|\n]*) \|$", REFERENCE, re.MULTILINE)
    assert {name for cell in cells for name in re.findall(r"`(\w+)", cell)} == set(fastwalk.__all__)


def test_each_hooks_signature_is_given():
    page = (DOCS / "plugins.md").read_text("utf-8")
    for contract in fastwalk.Policy, fastwalk.Rule, fastwalk.Adversary:
        for hook in *contract.HOOKS, "start":
            assert f"`{hook}({', '.join(contract.arguments(hook))})`" in page


def test_each_benchmark_has_its_place():
    places = re.findall(r"<!-- /(\w+) -->", (DOCS / "performance.md").read_text("utf-8"))
    assert places == ["machine", *SECTIONS]


# Each of these has a test of its own below, which also checks what comes out.
CHECKED = {"idea-to-paper", "clusters", "log-tutorial", "graph-files", "results-file"}


@pytest.mark.parametrize("page", [p for p in PAGES if p.stem not in CHECKED], ids=lambda p: p.name)
def test_the_examples_run(page, following):
    following(page, quickly="```console" not in page.read_text("utf-8"))


def test_from_an_idea_to_a_figure_and_a_table(following):
    following("idea-to-paper.md")
    assert r"\mathbf" in Path("regret.tex").read_text("utf-8")
    assert image.imread("forest.png").shape[:2] == (260, 1100)
    assert b"/MediaBox [ 0 0 396 115.2 ]" in Path("regret.pdf").read_bytes()


def test_the_job_array_gives_the_sweep_run_whole(following):
    following("clusters.md")
    merged = fastwalk.load("grid.h5")
    assert len(merged) == 50
    assert_same(merged, fastwalk.sweep("grid.toml"))


def test_from_a_log_to_a_decision(following):
    following("log-tutorial.md", quickly=False)
    assert Path("ranking.png").exists() and Path("replay.png").exists()
    text = (DOCS / "log-tutorial.md").read_text("utf-8")
    for row in fastwalk.load("replay.h5").summary().itertuples():
        claimed = re.search(rf"\| `{row.policy}` \| ([\d,]+) \|", text)[1].replace(",", "")
        assert row.mean == pytest.approx(int(claimed), rel=0.2)


def test_the_sample_graphs_and_logs_have_their_values(following, write):
    following("graph-files.md", quickly=False)
    _, *tables = blocks("graph-files.md", "csv")
    graphs = [fastwalk.read_graph("site.csv")]
    graphs += [fastwalk.read_graph(write(text)) for text in tables]
    graphs += [fastwalk.fit(write(text)) for text in blocks("logs.md", "csv")]
    first = [fastwalk.inspect(graph).values[0] for graph in graphs]
    assert first == pytest.approx([2, 1.1, 4, 2, 2.5])


def test_an_unfinished_file_is_read_without_fastwalk(following, capsys):
    following("results-file.md")
    with h5py.File("plays.h5", "r+") as file:  # as if the run were still under way
        file["done"][:, 25:], file["regret"][:, 25:] = 0, np.nan
    means = fastwalk.load("plays.h5").summary()["mean"]
    capsys.readouterr()

    with_h5py, with_xarray = blocks("results-file.md", "python")
    exec(with_h5py, {})
    _, found, most_played = zip(*map(str.split, capsys.readouterr().out.splitlines()), strict=True)
    assert list(map(float, found)) == pytest.approx(list(means)) and most_played[0] == "1"
    exec(with_xarray, {})
    assert float(capsys.readouterr().out) == pytest.approx(means[1])
