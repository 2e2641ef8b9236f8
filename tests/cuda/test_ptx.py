"""Every kernel compiles and links for an H100. That needs no card, once Numba assumes one."""

import re
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.cuda.cases import CASES, EXTRA, SIMULATED, every_case

pytestmark = pytest.mark.skipif(not EXTRA or SIMULATED, reason="needs the CUDA extra, unsimulated")


def assembled(job):
    """What the assembler reports of the kernel that the driver would launch for `job`."""
    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba.cuda.typing.typeof import typeof

    from fastwalk.engine.cuda import card

    h100 = SimpleNamespace(compute_capability=(9, 0))
    with (
        mock.patch("numba.cuda.dispatcher.get_current_device", lambda: h100),
        mock.patch("numba.cuda.cudadrv.devices.get_context", lambda: SimpleNamespace(device=h100)),
        mock.patch("numba.cuda.dispatcher._Kernel.bind"),  # which would load it
    ):
        types = tuple(map(typeof, (*card.CardDriver(job, range(2)).arguments, 1)))
        ptx = card.kernel_for(card.Rules.of(job)).compile(types).inspect_asm(None)
    options = LinkerOptions(arch="sm_90a", verbose=True, ptxas_options="-v", no_cache=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    linker.link("cubin")
    return re.sub(r"\w{80,}", "...", linker.get_info_log())


@every_case
def test_compiles_and_links_for_sm_90(case):
    report = assembled(case.job(100, "cuda"))
    print(report)
    (registers,) = map(
        int, re.findall(r"used (\d+) registers, used \d+ barriers, \d+ stack", report)
    )
    if case is CASES["ucb"]:  # With 64 registers, half of the card's threads can be resident.
        assert registers <= 64
        assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in report
