"""LaTeX and Markdown tables, the table that ends a run, and the page from an idea to a paper."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.common import cli
from tests.results.invented import experiment, invent

AWKWARD = r"[a_b] 50% & #1 $x^2$ {~\}<|>--αΛ *c*"


def around(mean):
    """Two seeds whose 95% interval reaches 12.7 from the mean."""
    return [mean - 1, mean + 1]


def cells(markdown):
    header, _, *rows = (line.split("|")[1:-1] for line in markdown.splitlines() if line[:1] == "|")
    return [[cell.strip() for cell in row] for row in (header, *rows)]


@pytest.fixture
def results():
    return invent(
        experiment(around(1200), "ucb", "ring", defaults={"policy.scale": 1.0}),
        experiment(around(30), "ucb:scale=0.1", "ring"),
        experiment(around(40), "greedy", "ring"),
        experiment(around(70), "ucb:scale=0.1", "grid"),
        experiment(around(-5), "greedy", "grid"),
        reward=np.arange(30.0).reshape(5, 2, 3),
    )


def test_policies_by_graphs_with_the_best_in_bold(results):
    assert cells(results.table(labels={"ucb": "UCB", "grid": "Grid"})) == [
        ["policy", "ring", "Grid"],
        ["UCB (scale=1)", "1,200 (1,187 to 1,213)", "–"],
        ["UCB (scale=0.1)", "**30** (17 to 43)", "70 (57 to 83)"],
        ["greedy", "40 (27 to 53)", "**-5** (-18 to 8)"],
    ]
    assert "Final regret, T = 100, 2 seeds. The ranges are 95%" in results.table()
    assert ["**" in row[1] for row in cells(results.table(quantity="reward"))[1:]] == [0, 0, 1]
    lines = [" ".join(line.split()) for line in results.table("latex").splitlines()]
    assert lines[2:] == [
        *(r"\begin{tabular}{lrr}", r"\toprule", r"policy & ring & grid \\", r"\midrule"),
        r"ucb:scale=1 & $1{,}200$ ($1{,}187$ to $1{,}213$) & -- \\",
        r"ucb:scale=0.1 & $\mathbf{30}$ ($17$ to $43$) & $70$ ($57$ to $83$) \\",
        r"greedy & $40$ ($27$ to $53$) & $\mathbf{-5}$ ($-18$ to $8$) \\",
        *(r"\bottomrule", r"\end{tabular}"),
    ]


def test_differences_are_bold_where_their_interval_leaves_out_0():
    results = invent(*map(experiment, ([0, 0], around(12), around(-14)), "abc"))
    assert cells(results.table(baseline="a"))[1:] == [
        ["b", "12 (-1 to 25)"],
        ["c", "**-14** (-27 to -1)"],
    ]


def test_bold_marks_all_that_pairing_cannot_tell_from_the_best():
    shared, *own = np.random.default_rng(0).normal(size=(4, 200))
    regret = 1000 + 100 * shared + own + np.array([[0], [0.1], [3]])
    rows = cells(invent(*map(experiment, regret, "abc")).table())[1:]
    assert ["**" in cell for _, cell in rows] == [True, True, False]


def test_a_default_is_left_unnamed_where_naming_it_would_make_two_policies_one():
    usual = experiment(around(30), "ucb", defaults={"policy.rho": 0.8})
    results = invent(usual, experiment(around(90), "ucb:rho=0.8"))
    assert [row[0] for row in cells(results.table())[1:]] == ["ucb", "ucb:rho=0.8"]
    assert results.differences()["mean"].tolist() == [60]


def test_names_stay_text(results):
    labels = {"greedy": AWKWARD}
    assert r"{[}a\_b] 50\% \& \#1 \$x\textasciicircum{}2\$" in results.table("latex", labels=labels)
    assert r"\[a_b\] 50% \& #1 \$x^2\$ {\~\\}\<\|\>--αΛ \*c\*" in results.table(labels=labels)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no LaTeX")
def test_latex_compiles_whatever_the_names(results, tmp_path):
    table = results.table("latex", labels={"greedy": AWKWARD, "ring": "é\n\\input{x}"})
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{table}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_the_command_prints_each_kind_of_table(swept):
    def printed(*words):
        return cells(cli("summary", swept.path, "--format", "markdown", *words).stdout)

    assert printed()[0][1:3] == ["ring:nodes=5, T = 100", "ring:nodes=5, T = 1,000"]
    assert printed("--over", "nodes", "-w", "T=100", "--label", "ring", "Rings")[0][1:] == ["Rings"]
    assert printed("--exponents")[0] == ["policy", "ring:nodes=5", "ring:nodes=9"]
    one_horizon = cli("summary", swept.path, "-w", "T=100", "--exponents")
    assert "sweep T" in one_horizon.stdout
    assert "T =" not in cli("summary", swept.path, "--format", "markdown", "--exponents").stdout
    assert printed("--against", "nodes")[0][1] == "ring, T = 100"
    assert printed("--differences")[-1][0] == "ucb:scale=1 − ucb:scale=0.1"
    assert "Did you mean 'ring'" in cli("summary", swept.path, "--label", "rinq", "x").stderr


def test_a_table_and_a_refused_plot_load_no_large_library(swept):
    code = f"""
import sys
from fastwalk import FastwalkError, load
from fastwalk.cli.results import print_summary
from fastwalk.results import panels

results, panels.MAX_SERIES = load({str(swept.path)!r}), 1
print_summary(results, "table")
try:
    results.plot()
except FastwalkError:
    print({{"pandas", "scipy", "xarray", "matplotlib", "rich", "numba"}} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("\nset()\n")
