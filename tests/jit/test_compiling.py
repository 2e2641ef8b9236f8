"""What is compiled, when, and what is loaded to do it."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from fastwalk import jit
from fastwalk.jit import cache, internals
from fastwalk.jit.parts import Code, Packed, Part, call
from fastwalk.policies import arithmetic
from tests.engine.internals import kernel
from tests.engine.support import CHECKOUT, experiment, python, run, simulate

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
    options = {"cwd": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": ""}

    regret, compiled, file = fresh_run("uniform", **options)
    assert compiled and file.startswith(str(package))
    assert fresh_run("uniform", **options) == [regret, [], file]

    # A hook's helper, in neither the kernel's file nor the policy's. Now it always plays node 1.
    with (package / "policies/base.py").open("a") as source:
        source.write("\nimport fastwalk.rng as r\nr.uniform = r.jitable(lambda rng, lane: 0.2)\n")
    assert min(regret[0]) > 0
    regret, compiled, _ = fresh_run("uniform", **options)
    assert regret == [[0, 0, 0]]
    assert "select" in compiled and "walk" not in compiled


def test_the_digest_covers_every_module_that_shapes_compiled_code():
    package = CHECKOUT / "fastwalk"
    covered = {path for pattern in cache.ENGINE + cache.RULES for path in package.glob(pattern)}
    covered.add(package / "traces.py")  # Its parts name its digest themselves.
    marks = "jitable", "@kernel", "@intrinsic", "for_kernels", "np.uint32, np.uint64"
    compiling = {
        path for path in package.rglob("*.py") if any(map(path.read_text("utf-8").count, marks))
    }
    assert {package / "arrays.py", package / "strategies/compiling.py"} < compiling <= covered


def test_a_new_pairing_of_compiled_rules_compiles_nothing():
    for policy, adversary in ("ucb", "switch"), ("greedy", "gaussian-exit"):
        simulate(experiment("ring", policy, 20, adversary), 2)
    with numba.core.event.install_recorder("numba:compile") as recorder:
        simulate(experiment("ring", "ucb", 20, "gaussian-exit"), 2)
        simulate(experiment("grid", "greedy", 20, "switch"), 2)
    assert not recorder.buffer


@pytest.fixture
def double(tmp_path, monkeypatch):
    """Makes a small kernel anew, calls it, and says whether that took a compilation."""
    monkeypatch.setattr(internals, "_cache_folder", lambda: tmp_path / "cache")
    (tmp_path / "cache").mkdir()

    def compiles():
        titles = []
        with jit.announcing(titles.append):
            assert kernel(lambda x: 2 * x, title="it")(21) == 42
        return titles == ["it"]

    return compiles


needs_jit = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@needs_jit
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + b[100:]])
def test_a_damaged_cache_costs_one_compilation(double, tmp_path, damage):
    assert [double(), double()] == [True, False]
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [double(), double()] == [True, False]


@needs_jit
def test_a_full_or_unwritable_cache_costs_compilations(double, tmp_path, monkeypatch):
    def fill(path, content):
        path.touch()
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill)
        assert [double(), double()] == [True, True]
    (tmp_path / "cache").rmdir()  # so nothing half written was left
    (tmp_path / "cache").touch()
    assert [double(), double()] == [True, True]


def test_with_no_folder_to_write_to_nothing_is_cached(monkeypatch):
    monkeypatch.setattr(internals.caching.CacheImpl, "_locator_classes", [])
    assert internals._cache_folder.__wrapped__() is None


def test_the_oldest_files_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_FILES", 8)
    for number in range(30):
        cache.write(cache.file_for(tmp_path, str(number)), b"code")
    assert 6 <= len(list(tmp_path.iterdir())) <= 8


def test_processes_number_their_functions_apart():
    code = """
import os, fastwalk.jit.internals as i
child = os.fork() if hasattr(os, "fork") else 0
if child:
    os.waitpid(child, 0)
print(next(i.bytecode.FunctionIdentity._unique_ids))
"""
    numbers = [
        *map(int, python(code).split()),
        next(internals.bytecode.FunctionIdentity._unique_ids),
    ]
    assert np.diff(sorted(numbers)).min() > 1e6


class Mixed(NamedTuple):
    skipped: tuple
    strided: np.ndarray
    transposed: np.ndarray
    numbers: tuple
    inner: int
    out: np.ndarray


def add_up(s, lo, hi, t):
    flag, small, half, whole = s.numbers
    for lane in range(lo, hi):
        s.out[lane] = s.strided[1, lane] + s.transposed[lane, 2] + flag + small + half + whole
    if t < 0:
        raise ValueError("before the first epoch")
    return call(s.inner, t - 1) + 1 if t else 0


@needs_jit
def test_a_part_sees_its_state_as_python_does_and_its_exceptions_cross_links():
    table = np.arange(60.0).reshape(3, 20)
    numbers = True, np.int8(-3), np.float32(0.5), -(2**40)
    state = Mixed((table, 1), table[::-2, ::5], table[:, :4].T, numbers, 0, np.zeros(4))
    code = Code(add_up, None)
    inner = Part(code, Packed(state, 4))
    outer = Part(code, Packed(state._replace(inner=inner.link), 4))
    assert outer.run(1) == 1
    np.testing.assert_array_equal(state.out, table[0, ::5] + table[2, :4] - 1.5 - 2**40)

    def fail(s, lo, hi, t):
        return call(s.inner, -1)

    with pytest.raises(ValueError, match="before the first epoch"):
        Part(Code(fail, None), Packed(state._replace(inner=inner.link), 4)).run(0)


def test_the_vector_instructions_give_pythons_bits():
    a, b = np.random.default_rng(0).normal(size=(2, 12))

    def both(a, b):
        jit.prefetch(a, 3)
        arithmetic.add_scaled(a, b, 0.3)
        return arithmetic.dot(a, b)

    assert kernel(both, variant=None)(a.copy(), b) == both(a.copy(), b)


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
    assert "fastwalk.cli.runs" in loaded
    assert not loaded & {"numba", "matplotlib", "scipy", "pandas"}


def test_a_small_run_loads_only_what_it_uses():
    run("ring", "greedy", epochs=20, seeds=2)
    loaded = loaded_by("run ring -p greedy -T 20 -n 2 --quiet")
    assert "numba" in loaded
    assert not loaded & {"matplotlib", "numba.cuda", "distributed", "polars", "pandas", "h5py"}
    assert not loaded & {"scipy.linalg", "scipy.sparse", "numba.np.arraymath"}
