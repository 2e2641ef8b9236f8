"""Every kernel compiles and links for an H100. That needs no card, once Numba assumes one."""

import re
from types import SimpleNamespace
from unittest import mock

import pytest

from fastwalk import FastwalkError
from fastwalk.engine.cuda import driver
from tests.cuda.cases import CASES, EXTRA, SIMULATED, Case, every_case
from tests.strategies.support import POLICY, SCORE, cell, edited

pytestmark = pytest.mark.skipif(not EXTRA or SIMULATED, reason="needs the CUDA extra, unsimulated")


@pytest.fixture
def card():
    """The driver's module, with a card that links kernels and loads none."""
    with mock.patch("numba.cuda.is_available"):
        module = driver()
    h100 = SimpleNamespace(compute_capability=(9, 0))
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", lambda: h100),
        mock.patch("numba.cuda.cudadrv.devices.get_context", lambda: SimpleNamespace(device=h100)),
        mock.patch("numba.cuda.dispatcher._Kernel.bind"),
    ):
        yield module


def compiled(card, job):
    """The kernel that the driver would launch for `job`."""
    from numba.cuda.typing.typeof import typeof

    types = tuple(map(typeof, (*card.CardDriver(job, range(2)).arguments, 1)))
    return card.kernel_for(card.Rules.of(job)).compile(types)


@every_case
def test_compiles_and_links_for_sm_90(card, case):
    from cuda.core import Linker, LinkerOptions, ObjectCode

    ptx = compiled(card, case.job(100, "cuda")).inspect_asm(None)
    options = LinkerOptions(arch="sm_90a", verbose=True, ptxas_options="-v", no_cache=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    linker.link("cubin")
    report = re.sub(r"\w{80,}", "...", linker.get_info_log())
    print(report)
    (registers,) = map(
        int, re.findall(r"used (\d+) registers, used \d+ barriers, \d+ stack", report)
    )
    if case is CASES["ucb"]:  # With 64 registers, half of the card's threads can be resident.
        assert registers <= 64
        assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in report


@pytest.mark.parametrize(
    ("score", "message"),
    [("TABLE[t + v]", "over 64 KiB of global arrays"), ("np.i0(0.5)", "won't compile for CUDA")],
)
def test_a_plug_in_that_cuda_cannot_take_is_refused_in_a_line(card, score, message):
    text = edited(POLICY, (SCORE, f"return {score}")) + "TABLE = np.arange(9_000.0)"
    job = Case(cell(text)["MyPolicy"]()).job(100, "cuda")
    with pytest.raises(FastwalkError, match=message), card.card_errors(job):
        compiled(card, job).library.get_cubin()


def test_freed_arrays_are_given_back_before_the_memory_is_measured(card):
    from numba.cuda.cudadrv import driver as low

    gpu = mock.Mock()
    with mock.patch.multiple(low, driver=gpu, _logger=mock.Mock(), create=True):
        gpu.cuMemGetInfo = lambda: (800 + 100 * gpu.cuMemFree.call_count, 1_000)
        gpu.cuMemFree.__name__ = "cuMemFree"
        context = low.Context(None, None)
        context.memory_manager.initialize()
        low._alloc_finalizer(context.memory_manager, 1, 1, 100)()  # as an array's death does
        assert not gpu.cuMemFree.called
        with mock.patch("numba.cuda.current_context", lambda: context):
            assert card.memory().free == 900
