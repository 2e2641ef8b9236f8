"""A picture replaces only one that fastwalk drew, and LaTeX sets users' text."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from matplotlib import pyplot
from PIL import Image

from fastwalk import FastwalkError
from fastwalk.plots import style
from tests.common import cli

SIGNS = "x ≤ ∞, 10⁵ ≠ ξₜ × ρˣ⁻¹ ∈ ℝ, 5% ± é"


def has_latex():
    programs = all(map(shutil.which, ["latex", "dvipng", "kpsewhich"]))
    return programs and subprocess.run(["kpsewhich", "type1cm.sty"], capture_output=True).stdout


def blank():
    return style.figure(1, 1)


@pytest.mark.parametrize("suffix", style.FORMATS)
def test_a_picture_replaces_only_an_unchanged_picture_of_ours(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    path.touch()  # An empty file has nothing to lose.
    style.save(blank(), path)
    ours = path.read_bytes()
    style.save(style.figure(2, 1), path)
    assert path.read_bytes() != ours

    blank().savefig(path, metadata={"Creator": "fastwalk"})
    edited = ours[:-20] + b"?" + ours[-19:]
    for theirs in path.read_bytes(), edited, b"%PDF a paper that includes " + ours, b"notes":
        path.write_bytes(theirs)
        with pytest.raises(FastwalkError, match=r"isn't an earlier version.*--overwrite"):
            style.save(blank(), path)
        assert path.read_bytes() == theirs
    style.save(blank(), path, overwrite=True)
    assert style.is_ours(path)


def test_a_sealed_picture_is_well_formed(tmp_path):
    for name in "a.png", "a.svg":
        style.save(blank(), tmp_path / name)
    with Image.open(tmp_path / "a.png") as image:
        assert image.info["Creator"].startswith("fastwalk")
        image.verify()
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")
def test_a_pipe_is_not_read_to_see_whose_it_is(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert style.check_path(tmp_path / "pipe.png") == tmp_path / "pipe.png"


@pytest.mark.parametrize(
    "line",
    [
        "inspect ring:nodes=3 --plot",
        "sample ring -n 9 --plot",
        "trace ring -p ucb -T 20 --plot",
        "rank log.csv --plot",
        "plot RESULTS -w T=100 -w nodes=5 -o",
    ],
)
def test_every_command_spares_another_picture(line, tmp_path, monkeypatch, swept):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("path,count\na > b,40\nb,40\n")
    (path := tmp_path / "a.svg").write_text("mine")
    words = [swept.path if word == "RESULTS" else word for word in line.split()]
    assert "--overwrite" in cli(*words, path).stderr and path.read_text() == "mine"
    assert cli(*words, path, "--overwrite").exit_code == 0 and style.is_ours(path)


def test_latex_gets_signs_by_name():
    assert style.latex_literal(SIGNS).replace("é", "").isascii()
    assert style.latex_literal("a---b") == "a-{}-{}-b"


@pytest.mark.skipif(not has_latex(), reason="there is no LaTeX that Matplotlib can use")
def test_latex_sets_signs_and_names_what_it_cannot(tmp_path):
    def save(text):
        with pyplot.rc_context({"text.usetex": True}):
            figure = blank()
            figure.suptitle(style.literal(text))
            style.save(figure, tmp_path / "a.png")

    save(SIGNS)
    assert style.is_ours(tmp_path / "a.png")
    with pytest.raises(FastwalkError, match=r"LaTeX can't set.*U\+4E2D"):
        save("中")
