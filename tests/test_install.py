"""Installed outside the checkout, as a user would, it runs `ring` and the README's examples."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.docs import blocks
from tests.engine.support import CHECKOUT

pytestmark = pytest.mark.install


def call(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """One for both ways, since its dependencies take most of the time."""
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


def install_and_run(requirement, environment, folder):
    call(environment / "pip", "uninstall", "--yes", "fastwalk", cwd=folder)
    call(environment / "pip", "install", "--no-compile", requirement, cwd=folder)
    where = call(
        environment / "python", "-c", "import fastwalk; print(fastwalk.__file__)", cwd=folder
    )
    assert where.startswith(str(environment.parent))

    words = ["run", "ring", "-T", "1000", "-n", "500", "-o", "ring.h5", "--format", "json"]
    greedy, ucb = json.loads(call(environment / "fastwalk", *words, cwd=folder))
    assert (greedy["policy"], ucb["policy"], ucb["seeds"]) == ("greedy", "ucb", 500)
    assert ucb["mean"] == pytest.approx(1058.8, abs=5)
    call(environment / "fastwalk", "plot", "ring.h5", "-o", "ring.png", cwd=folder)
    assert (folder / "ring.png").read_bytes().startswith(b"\x89PNG")

    for line in "".join(blocks("../README.md", "sh")).splitlines():
        if line.startswith("fastwalk "):
            words = [*shlex.split(line)[1:], "-T", "1e4", "-n", "32"]
            assert "greedy" in call(environment / "fastwalk", *words, cwd=folder)
    for script in blocks("../README.md", "python"):
        assert "greedy" in call(environment / "python", "-c", script, cwd=folder)


def test_from_a_wheel(environment, tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    install_and_run(wheel, environment, tmp_path)


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="this is no git checkout")
def test_from_a_git_url(environment, tmp_path):
    install_and_run(f"git+{CHECKOUT.as_uri()}", environment, tmp_path)
