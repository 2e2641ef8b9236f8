"""What is compiled, when, and what is loaded to do it."""

import json
import shutil

import numba
import numpy as np
import pytest

from tests.engine.internals import kernel
from tests.engine.support import CHECKOUT, python, run

# Prints the final regrets, and the functions that Numba compiled to get them.
RUN = """
import json, fastwalk
from numba.core import event

with event.install_recorder("numba:compile") as recorder:
    results = fastwalk.run("ring", POLICIES, epochs=40, seeds=3, progress=False)
compiled = {e.data["dispatcher"].py_func.__name__ for _, e in recorder.buffer}
print(json.dumps([[o.final().tolist() for o in results], sorted(compiled), fastwalk.__file__]))
"""


def fresh_run(policies, **options):
    return json.loads(python(RUN.replace("POLICIES", repr(policies)), **options))


def test_a_second_run_compiles_nothing_and_an_edit_is_never_served_stale(tmp_path):
    package = tmp_path / "fastwalk"
    shutil.copytree(CHECKOUT / "fastwalk", package, ignore=shutil.ignore_patterns("__pycache__"))
    options = {"cwd": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    regret, compiled, file = fresh_run("uniform", **options)
    assert compiled and file.startswith(str(package))
    assert fresh_run("uniform", **options) == [regret, [], file]

    # A hook's helper, in neither the kernel's file nor the policy's. Now it always plays node 1.
    with (package / "rng.py").open("a") as source:
        source.write("\n\n@jitable\ndef uniform(rng, lane):\n    return 0.2\n")
    assert min(regret[0]) > 0
    assert fresh_run("uniform", **options)[0] == [[0, 0, 0]]


def test_parameters_and_graphs_need_no_compiling():
    run("ring", "ucb", epochs=20, seeds=2)
    with numba.core.event.install_recorder("numba:compile") as recorder:
        run("grid", ["ucb:scale=2", "ucb:rho=0.5"], epochs=30, seeds=5, playable=["1", "2"])
    assert not recorder.buffer


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_kernels_have_no_reference_counting():
    """It would make them several times slower, and the option that removes it is semi-private."""

    def keep(arrays, other):
        chosen = other
        for i in range(len(other)):
            chosen = arrays[0] if other[i] else chosen
        return chosen[0]

    def code(compiled):
        compiled((np.ones(2),), np.ones(2))
        return compiled.inspect_llvm(compiled.signatures[0])

    def counts(llvm):
        body = llvm.split("\ndefine ")[1]  # the function itself, and not its wrapper for Python
        return "NRT_incref" in body or "NRT_decref" in body

    assert counts(code(numba.njit(keep)))
    assert not counts(code(kernel(keep, variant=None)))


def test_kernels_run_with_the_jit_off():
    policies = ["greedy", "ucb", "exp-weights", "thompson", "model-ucb"]
    regret, compiled, _ = fresh_run(policies, NUMBA_DISABLE_JIT="1")
    assert not compiled
    np.testing.assert_allclose(
        regret, [o.final() for o in run("ring", policies, epochs=40, seeds=3)]
    )


def loaded_by(*commands):
    code = f"""
import sys
from fastwalk.cli import main
for words in {commands!r}:
    assert not main(words.split(), standalone_mode=False)
print(*sys.modules)
"""
    return set(python(code).splitlines()[-1].split())


def test_help_loads_no_numba():
    loaded = loaded_by("--help", "run --help")
    assert "fastwalk.cli.run" in loaded
    assert not loaded & {"numba", "matplotlib", "scipy", "pandas"}


def test_run_loads_no_matplotlib_and_no_cuda():
    loaded = loaded_by("run ring -p greedy -T 20 -n 2 --quiet")
    assert "numba" in loaded
    assert not loaded & {"matplotlib", "numba.cuda", "distributed", "polars"}
