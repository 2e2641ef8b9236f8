"""On a real card, whose rounding differs, regret has the CPU's distribution."""

import pytest
from scipy import stats

from tests.cuda.cases import CARD, every_case
from tests.engine.reference import agrees, every_reference
from tests.engine.support import run, simulate

pytestmark = pytest.mark.skipif(not CARD, reason="needs a GPU")


@every_case
def test_regret_has_the_cpus_distribution(case):
    trial = case(1_000)
    gpu, cpu = (
        simulate(trial, 4_000, checkpoints=1, device=device, root=root)["regret"].ravel().round(6)
        for root, device in enumerate(["cuda", "cpu"])
    )
    assert stats.ks_2samp(gpu, cpu).pvalue > 1e-5


@every_reference
def test_regret_agrees_with_the_reference(known):
    options = {"epochs": known.epochs, "seeds": known.seeds, "device": "cuda"}
    assert agrees(run(known.graph, known.policy, **options)[0].final(), known)
