import pytest
from click.testing import CliRunner

from fastwalk.cli import main
from tests.cuda.cases import CARD, EXTRA, SIMULATED
from tests.engine.support import python


@pytest.mark.skipif(CARD or (EXTRA and SIMULATED), reason="there is a card")
def test_without_a_card_or_the_extra_nothing_runs(tmp_path):
    out = tmp_path / "out.h5"
    done = CliRunner().invoke(main, ["run", "ring", "--device", "cuda", "-o", str(out)])
    assert done.exit_code == 1
    assert ("no NVIDIA GPU" if EXTRA else "fastwalk[cuda]") in done.stderr
    assert not done.stdout
    assert not out.exists()


@pytest.mark.skipif(EXTRA, reason="numba-cuda has Numba itself import it")
def test_a_run_on_the_cpu_imports_no_cuda():
    code = (
        "import sys, fastwalk; fastwalk.run('ring', 'greedy', epochs=20, seeds=1);"
        "print([name for name in sys.modules if name.startswith(('numba.cuda', 'cuda'))])"
    )
    assert python(code).strip() == "[]"
