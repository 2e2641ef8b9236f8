"""The CUDA driver and kernel, under Numba's simulator, give the CPU's very numbers."""

from types import SimpleNamespace

import numpy as np
import pytest

import fastwalk
from benchmarks import gpu as benchmark
from tests.cuda.cases import EXTRA, GRAPH, SIMULATED, every_case
from tests.engine.support import ALL_RECORDS, experiment, run, simulate

pytestmark = pytest.mark.skipif(not (EXTRA and SIMULATED), reason="needs the CUDA simulator")


def free_memory(monkeypatch, size):
    memory = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=size))
    monkeypatch.setattr("numba.cuda.current_context", lambda: memory)


@every_case
def test_matches_the_cpu(case):
    trial = case(150)
    gpu = simulate(trial, 3, record=ALL_RECORDS, device="cuda")
    for name, rows in simulate(trial, 3, record=ALL_RECORDS).items():
        np.testing.assert_array_equal(gpu[name], rows, name)


def test_a_policy_that_needs_no_first_visits():
    trial = experiment(GRAPH, "ucb1", 100)
    assert (simulate(trial, 2, device="cuda")["regret"] == simulate(trial, 2)["regret"]).all()


def test_blocks_are_sized_from_free_memory_and_launches_are_bounded(monkeypatch):
    trial, ticks = experiment("line:nodes=3", "greedy", 300), []
    alone = simulate(trial, 150, checkpoints=5)["regret"]
    from fastwalk.engine.cuda import driver

    widths, run_block = [], driver._run_block
    monkeypatch.setattr(
        driver, "_run_block", lambda *given: widths.append(len(given[2])) or run_block(*given)
    )
    tables = sum(np.asarray(part).nbytes for part in trial._setup.table)
    free_memory(monkeypatch, (tables + 50_000) / driver.MEMORY_SHARE)
    gpu = simulate(trial, 150, checkpoints=5, device="cuda", tick=ticks.append)["regret"]
    assert (gpu == alone).all()
    assert 1 < len(widths) < len(ticks)
    assert sum(ticks) == 150 * 300


def test_a_state_that_does_not_fit_is_refused_by_name(monkeypatch):
    free_memory(monkeypatch, 1e6)
    with pytest.raises(fastwalk.FastwalkError, match=r"model-ucb needs .* on the card"):
        run("ring:nodes=200", "model-ucb", epochs=300, seeds=1, device="cuda")


def test_the_file_records_the_device_and_says_so_on_another(tmp_path):
    options = {"epochs": 50, "out": tmp_path / "out.h5"}
    run("ring", "greedy", seeds=2, device="cuda", **options)
    with pytest.raises(fastwalk.FastwalkError, match="on cuda"):
        run("ring", "greedy", seeds=4, **options)
    (resumed,) = run("ring", "greedy", seeds=4, device="cuda", **options)
    (unbroken,) = run("ring", "greedy", seeds=4, epochs=50)
    assert resumed.device == "cuda"
    assert (resumed.final() == unbroken.final()).all()


def test_a_sweep():
    grid = {"graphs": "ring", "policies": ["greedy", "ucb"], "epochs": [20, 40], "seeds": 2}
    gpu, cpu = (fastwalk.sweep(grid, device=device, progress=False) for device in ("cuda", "cpu"))
    assert [outcome.final().tolist() for outcome in gpu] == [o.final().tolist() for o in cpu]


def test_the_benchmark_reports_both_rates():
    card, core, ratio, agreement = benchmark.measure(epochs=60, seeds=20, cpu_seeds=200)
    assert ratio.value == pytest.approx(card.value / core.value)
    assert agreement.met


class Overruns(fastwalk.Policy):
    def start(self, problem, lanes):
        return np.zeros((500, lanes))

    @staticmethod
    def choose(s, lane, t, rng):
        return int(s[t, lane])


class Views(Overruns):
    def start(self, problem, lanes):
        return np.zeros((2000, lanes, 2))[:, :, 0]


@pytest.mark.parametrize(("policy", "message"), [(Overruns(), "epoch 500"), (Views(), "a view")])
def test_a_plug_in_is_vetted_on_the_cpu(policy, message):
    with pytest.raises(fastwalk.FastwalkError, match=message):
        run("ring", policy, epochs=1000, seeds=1, device="cuda")
