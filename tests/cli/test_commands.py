"""What `run`, `sweep` and `summary` print."""

import csv
import inspect
import io
import subprocess
import sys

import numpy as np
import pytest

import fastwalk
from fastwalk import run
from fastwalk.cli.results import print_summary
from fastwalk.runner.options import OPTIONS, Execution
from fastwalk.runner.sweeps import KEYS
from tests.common import cli, cli_json, made_up


def table_of(capsys, *finals):
    """The lines of the table for policies p0, p1, … whose seeds end at these values."""
    rows = (np.array(final, float)[:, None] for final in finals)
    print_summary(made_up(*((f"p{i}", [1000], row, {}) for i, row in enumerate(rows))), "table")
    return capsys.readouterr().out.splitlines()


@pytest.mark.parametrize(
    ("final", "cells"),
    [
        # With two seeds, each end is 12.706 times half of their difference from the mean.
        ([190_421.7, 191_121.7], "190,800 186,300 to 195,200 495 190,500 190,800 191,100"),
        ([0.5121, 0.5141], "0.513 0.500 to 0.526 0.00141 0.512 0.513 0.514"),
        ([-3.004, 3], "0 -38 to 38 4.25 -2.70 0 2.70"),
        ([100 / 3, 100 / 3 + 1e-14], "33.333 33.333 to 33.333 0 33.333 33.333 33.333"),
        ([0, 0], "0 0 to 0 0 0 0 0"),
        ([12.3456789, np.nan], "12.346 - - 12.346 12.346 12.346"),
        ([np.nan, np.nan], "- - - - - -"),
    ],
)
def test_a_table_shows_the_digits_that_its_error_allows(capsys, final, cells):
    assert table_of(capsys, final)[3].split() == ["p0", *cells.split()]


def test_a_table_says_once_what_all_rows_share_and_lines_up_its_points(capsys):
    title, header, _, first, second = table_of(capsys, [1, 1.002], [1000, 1000.2])
    assert title == "Final regret on g, T = 1,000, 2 seeds"
    assert header.split() == ["policy", "mean", "95%", "interval", "sd", "q05", "median", "q95"]
    assert first.index(".") == second.index(".") and first.index(" to ") == second.index(" to ")
    title, header, *_ = table_of(capsys, [1, 2], [1, np.nan])
    assert "seeds" in header and "seeds" not in title


def test_results_under_another_formats_name_are_warned_of(tmp_path):
    result = cli("run", "ring", "-T", 20, "-n", 2, "-o", tmp_path / "results.csv")
    assert result.exit_code == 0 and "--format csv" in result.stderr
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["results.csv"]


def test_run_and_summary_print_the_same(out, tmp_path):
    listed = tmp_path / "playable.txt"
    listed.write_text("3\n4\n")
    rows = cli_json(
        *("run", "ring", "-p", "ucb:scale=0.1", "-p", "greedy", "-T", "1e2", "-n", "1_0"),
        *("--seed", 7, "--playable", 1, "--playable-file", listed, "--record", "reward", "-o", out),
    )
    assert rows == cli_json("summary", out)
    promised = {"graph", "policy", "adversary", "epochs", "seeds", "mean", "se", "sd"}
    assert rows[0].keys() >= promised | {"q05", "median", "q95"}
    truth = run("ring", "ucb:scale=0.1", epochs=100, seeds=10, seed=7, playable=["1", "3", "4"])
    assert rows[0]["mean"] == truth[0].final().mean()
    table = csv.DictReader(io.StringIO(cli("summary", out, "--format", "csv").stdout))
    assert [float(row["sd"]) for row in table] == [row["sd"] for row in rows]


def test_a_long_table_is_cut_short_only_where_a_file_has_the_rest(out, monkeypatch):
    monkeypatch.setattr("fastwalk.cli.results._TABLE_ROWS", 1)
    words = "run", "ring", "-T", 20, "-n", 2
    assert "ucb" in cli(*words).stdout and len(cli_json(*words, "-o", out)) == 2
    cut = cli(*words, "-o", out).stdout
    assert "ucb" not in cut and "and 1 more" in cut


def test_summarys_other_tables(swept):
    where = "-w", "nodes=5", "-w", "scale=0.1", "-w", "scale=1"
    assert len(cli_json("summary", swept.path, *where, "--quantity", "realised")) == 4
    compared = cli_json("summary", swept.path, *where, "--baseline", "ucb:scale=0.1")
    assert [row["policy"] for row in compared] == ["ucb"] * 2
    fitted = cli_json("summary", swept.path, *where, "--exponents")
    assert [row["over"] for row in fitted] == ["horizons"] * 2
    table = cli("summary", swept.path, *where, "--baseline", "ucb", "--confidence", 0.9).stdout
    assert table.startswith("Final regret minus that of ucb:scale=1 on ring:nodes=5")
    assert "90%" in table
    assert "exponent" in cli("summary", swept.path, "--against", "nodes").stdout
    assert "over 12.5" in cli("summary", swept.path, "--above", 12.5).stdout
    assert "plain summary" in cli("summary", swept.path, "--above", 1, "--exponents").stderr
    assert "KEY=VALUE" in cli("summary", swept.path, "-w", "ucb").stderr


def test_summary_loads_neither_numba_nor_matplotlib(swept):
    code = (
        "import sys; from fastwalk.cli import main; main(sys.argv[1:], standalone_mode=False); "
        "assert not {'numba', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, "summary", swept.path], check=True)


def test_a_small_run_imports_only_what_it_uses():
    unused = "h5py filelock rich cloudpickle psutil pandas scipy.sparse polars fastwalk.logs"
    code = (
        "import sys; from fastwalk.cli import main; main(standalone_mode=False); "
        f"assert not (loaded := set({unused!r}.split()) & sys.modules.keys()), loaded"
    )
    subprocess.run([sys.executable, "-c", code, "run", "ring", "-T", "100", "-n", "4"], check=True)


@pytest.mark.parametrize("checkpoints", ["0", "x", "2.5", "1,000", "linear:0"])
def test_unreadable_checkpoints_have_the_status_of_a_bad_option(checkpoints):
    result = cli("run", "ring", "--checkpoints", checkpoints)
    assert result.exit_code == 2 and "Invalid value for '--checkpoints'" in result.stderr


@pytest.mark.parametrize("name", OPTIONS)
def test_an_option_is_a_keyword_a_flag_and_perhaps_a_key(name):
    assert name in inspect.signature(run).parameters and f"  {name}: " in run.__doc__
    assert (f"--{name}" in cli("run", "--help").stdout) == (name not in ("executor", "progress"))
    assert (name in KEYS) == (name not in ("adversary", *Execution.declared()))


@pytest.mark.parametrize("name", fastwalk.__all__)
def test_each_public_name_loads(name):
    assert getattr(fastwalk, name).__name__.endswith(name)


def test_an_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="seedz"):
        run("ring", seedz=3)
