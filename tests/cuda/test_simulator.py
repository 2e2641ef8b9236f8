"""The CUDA driver and kernel, under Numba's simulator, give the CPU's very numbers."""

import math
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import fastwalk
from benchmarks import gpu as benchmark
from fastwalk.engine.simulation import Simulation, simulate
from tests.cuda.cases import CASES, EXTRA, SIMULATED, Case, every_case, interrupted
from tests.engine.support import ALL_RECORDS, run

pytestmark = pytest.mark.skipif(not (EXTRA and SIMULATED), reason="needs the CUDA simulator")

SMALL = Case("greedy", source="line:nodes=3")


@every_case
def test_matches_the_cpu_across_a_save_and_restore(case):
    gpu, cpu = (case.job(120, device, record=ALL_RECORDS) for device in ("cuda", "cpu"))
    np.testing.assert_equal(interrupted(gpu, range(1, 7, 2)), simulate(cpu, range(1, 7, 2)))


def test_a_policy_that_needs_no_first_visits_with_checkpoints_from_epoch_0():
    gpu, cpu = (Case("exp3").job(60, on, checkpoints=[0, 0, 7, 60]) for on in ("cuda", "cpu"))
    np.testing.assert_equal(simulate(gpu, range(2)), simulate(cpu, range(2)))


def test_more_seeds_than_one_cuda_block_has_threads():
    gpu, cpu = (SMALL.job(6, device) for device in ("cuda", "cpu"))
    np.testing.assert_equal(simulate(gpu, range(150)), simulate(cpu, range(150)))


class Card:
    """Gives the simulator a limited memory, and counts what its live arrays take of that."""

    def __init__(self, monkeypatch, total):
        from numba import cuda

        self.total, self.most, self._held, self._to_device = total, 0, {}, cuda.to_device
        monkeypatch.setattr(cuda, "to_device", self.to_device)
        monkeypatch.setattr(cuda, "current_context", lambda: self)

    def get_memory_info(self):
        return SimpleNamespace(total=self.total, free=self.total - sum(self._held.copy().values()))

    def to_device(self, array, stream):
        copy = self._to_device(array, stream)
        self._held[id(copy)] = array.nbytes
        weakref.finalize(copy, self._held.pop, id(copy))
        self.most = max(self.most, self.total - self.get_memory_info().free)
        return copy


def test_threads_that_each_want_much_of_the_card_take_turns(monkeypatch):
    gpu, cpu = (SMALL.job(100, device, record=ALL_RECORDS) for device in ("cuda", "cpu"))
    tables = sum(np.asarray(part).nbytes for part in gpu.tables[0])
    card, together = Card(monkeypatch, 2.5 * (tables + 4.5 * gpu.lane_bytes)), threading.Barrier(6)

    def work(seeds):
        simulation = Simulation(gpu, seeds)
        together.wait(60)  # All have now sized their blocks for an empty card.
        while not simulation.finished:
            simulation.advance()
        return simulation.rows["regret"]

    with ThreadPoolExecutor(6) as threads:
        regret = np.vstack(list(threads.map(work, [range(i, i + 6) for i in range(0, 36, 6)])))
    assert card.total / 2 < card.most <= card.total
    np.testing.assert_equal(regret, simulate(cpu, range(36))["regret"])


def test_a_block_waits_for_room_only_while_another_runs(monkeypatch):
    job = CASES["ucb"].job(100, "cuda")
    simulation = Simulation(job, range(5))
    Card(monkeypatch, job.lane_bytes)
    assert simulation.advance() == 0
    monkeypatch.setattr("fastwalk.engine.cuda.card.CardDriver.last_use", -math.inf)
    with pytest.raises(fastwalk.FastwalkError, match=r"5 seeds of ucb needs .* free on the card"):
        simulation.advance()


def test_a_state_that_does_not_fit_is_refused_by_name(monkeypatch):
    Card(monkeypatch, 1e6)
    with pytest.raises(fastwalk.FastwalkError, match=r"one seed of model-ucb .* the card has"):
        run("ring:nodes=200", "model-ucb", epochs=300, seeds=1, device="cuda")


@pytest.mark.parametrize("step", ["current_context", "to_device", "simulator.kernel.BlockManager"])
def test_a_busy_card_or_a_failed_launch_is_a_plain_error(step, monkeypatch):
    from cuda.core._utils.cuda_utils import CUDAError
    from numba.cuda.cudadrv.driver import CudaAPIError

    for kind in CUDAError, CudaAPIError:
        monkeypatch.setattr(f"numba.cuda.{step}", mock.Mock(side_effect=kind("it is busy")))
        with pytest.raises(fastwalk.FastwalkError, match="the GPU failed: it is busy"):
            run("ring", "greedy", epochs=20, seeds=1, device="cuda")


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
