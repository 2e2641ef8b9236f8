"""Every kernel compiles for an H100. That needs no card, once Numba is told which to assume."""

import subprocess
from importlib import metadata
from types import SimpleNamespace

import pytest

from tests.cuda.cases import EXTRA, SIMULATED, every_case

pytestmark = pytest.mark.skipif(not EXTRA or SIMULATED, reason="needs the CUDA extra, unsimulated")


@every_case
def test_compiles_to_ptx_and_assembles_for_sm_90(case, monkeypatch, tmp_path):
    from numba import cuda
    from numba.cuda.typing.typeof import typeof

    from fastwalk.engine.cuda.kernel import thread

    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    job = case(100)._job(0, 10, ())
    types = tuple(map(typeof, (job.setup.table, job.start(range(2)), 100, 1)))
    ptx, _ = cuda.compile_ptx(thread(job.rules), types, cc=(9, 0), device=False, abi="numba")
    assert ".target sm_90" in ptx
    assert ".entry" in ptx

    (tmp_path / "kernel.ptx").write_text(ptx)
    (ptxas,) = (file for file in metadata.files("nvidia-cuda-nvcc-cu12") if file.name == "ptxas")
    subprocess.run([ptxas.locate(), "-arch=sm_90", "kernel.ptx"], cwd=tmp_path, check=True)
