"""The runner: its numbers, its tasks, its limits and its progress."""

import dataclasses
import re
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest

from fastwalk import jit, run, sweep
from fastwalk.engine import job as sizing
from fastwalk.engine.quantities import RECORDS
from fastwalk.engine.simulation import simulate
from fastwalk.errors import FastwalkError
from fastwalk.graphs import analysis
from fastwalk.graphs.families import load_graph
from fastwalk.logs.visits import Visits
from fastwalk.results.store import MemoryStore
from fastwalk.runner import pools, progress, work
from fastwalk.runner.tasks import Task, TaskSize, cut
from tests.common import assert_same, before_each_task, on_ring

SMALL = {"epochs": 100, "seeds": 70, "checkpoints": 8}


def whole(seeds, epochs, **options):
    return Task(on_ring(epochs, **options), 0, range(seeds), range(seeds), 801)


def test_results_are_the_engines_however_the_work_is_cut(out, monkeypatch):
    options = SMALL | {"seed": 3, "record": RECORDS}
    uncut = run("ring", "ucb", threads=1, **options)
    rows = simulate(on_ring(100, root=3, checkpoints=uncut[0].epoch, record=RECORDS), range(70))
    for name, expected in rows.items():
        np.testing.assert_array_equal(uncut[0].rows(name), expected)
    assert_same(run("ring", "ucb", threads=5, out=out, **options), uncut)
    monkeypatch.setattr(sizing, "width", lambda *_: 3)
    with ThreadPoolExecutor(2) as executor:
        assert_same(run("ring", "ucb", executor=executor, **options), uncut)
        assert executor.submit(int).result() == 0  # the caller's executor stays open


def test_a_plug_in_that_plays_one_node_has_that_nodes_gap(plug_in):
    (outcome,) = run("ring", f"{plug_in}:Fixed:node=4", **SMALL)
    gap = analysis.gaps(load_graph("ring"))[4]
    np.testing.assert_allclose(outcome.rows(), np.tile(gap * outcome.epoch, (70, 1)))


def test_defaults_follow_the_adversary():
    def names(results):
        return [(outcome.policy_name, outcome.adversary_name) for outcome in results]

    assert names(run("adversarial-ring", **SMALL)) == [("exp-weights", "gaussian-exit")]
    with pytest.warns(UserWarning, match="nothing to learn"):
        plain = run("adversarial-ring", adversary="none", **SMALL)
    assert names(plain) == [("greedy", "none"), ("ucb", "none")]


def test_playable_nodes_are_stored(out):
    (outcome,) = run("ring", "ucb", playable=[5, "2"], record="plays", out=out, **SMALL)
    assert (outcome.playable, list(outcome.playable_nodes)) == (("2", "5"), [2, 5])
    assert (outcome.rows("plays").sum(axis=1) == 100).all()


def test_visits_are_replayed(out):
    visits = Visits(("a", "b"), [0, 2, 3], [0, 1, 1], [1, 1, 1], [40, 40])
    (outcome,) = run(visits, "greedy", out=out, **SMALL)
    assert (outcome.final() == 1).all()  # b is played once, in the warm-up, and earns 1 less
    assert outcome.graph.digest == visits.graph.digest


def test_a_repeated_experiment_runs_once_but_namesakes_are_refused():
    assert len(run("ring", ["ucb", "greedy", "ucb:scale=1"], **SMALL)) == 2
    impostor = dataclasses.replace(load_graph("ring:nodes=4"), name="ring")
    with pytest.raises(FastwalkError, match="graph ring stands for two different things"):
        sweep({"graphs": ["ring", impostor]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "seeds must be at least 1"),
        ({"seeds": 1e12}, "seeds must be at most"),
        ({"seeds": 2.5}, "whole number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"checkpoints": 1e9}, "checkpoints must be at most"),
        ({"record": ["play"]}, "Did you mean 'plays'"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"device": "gpu"}, "unknown device"),
        ({"executor": 4}, "an executor is"),
        ({"scheduler": "tcp://127.0.0.1:1", "threads": 2}, "their own threads"),
        ({"seeds": 1e8, "checkpoints": 1e5}, r"needs 160 TB of memory.*Give it a file"),
        ({"seeds": 1e8, "epochs": 4e9, "checkpoints": 1, "threads": 1}, "years|of memory"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(FastwalkError, match=message):
        run("ring", **options)


@pytest.mark.parametrize("workers", [1, 2, 7, 64])
@pytest.mark.parametrize("seeds", [1, 5, 256, 1000, 100_003])
def test_tasks_cover_each_seed_once_and_fill_the_workers(workers, seeds):
    tasks = list(cut([whole(seeds, 1000)], pools.LOCAL, lambda: workers))
    assert [seed for task in tasks for seed in task.seeds] == list(range(seeds))
    assert len(tasks) >= 0.75 * min(workers, seeds)
    assert max(task.nbytes for task in tasks) <= pools.LOCAL.bytes


def test_tasks_are_cut_for_the_workers_that_there_are_by_then():
    workers = 1
    tasks = cut([whole(1000, 10**9)], pools.REMOTE, lambda: workers)
    first = next(tasks)
    pool = types.SimpleNamespace(workers=lambda: 1, task_size=pools.REMOTE)
    assert not work.has_room([first], pool)  # the rest is kept for later workers
    workers = 256
    rest = list(tasks)
    assert [seed for task in (first, *rest) for seed in task.seeds] == list(range(1000))
    assert len(first.seeds) <= 256 and len(rest) >= 0.9 * 256


def test_tasks_for_a_gpu_are_large_and_leave_the_width_to_its_driver():
    tasks = list(cut([whole(10**6, 10**6, device="cuda")], pools.GPU, lambda: 1))
    assert [task.width for task in tasks] == [None] * 3
    assert sum(len(task.seeds) for task in tasks) == 10**6
    assert max(task.nbytes for task in tasks) <= pools.GPU.bytes


def test_a_checked_run_gives_the_same_numbers(plug_in):
    options = {"epochs": 20, "seeds": 3, "record": ["reward"]}
    policy = f"{plug_in}:Fixed:node=2"
    assert_same(run("ring", policy, checked=True, **options), run("ring", policy, **options))


def test_a_slow_store_holds_the_workers_back(monkeypatch):
    seeds, lock = {"made": 0, "stored": 0, "most": 0}, threading.Lock()
    write = MemoryStore.write

    def counted(job, some):
        with lock:
            seeds["made"] += len(some)

    def slow(self, place, some, rows):
        threading.Event().wait(0.005)
        seeds["most"] = max(seeds["most"], seeds["made"] - seeds["stored"])
        seeds["stored"] += len(some)
        write(self, place, some, rows)

    before_each_task(monkeypatch, counted)
    monkeypatch.setattr(sizing, "width", lambda *_: 10)
    monkeypatch.setattr(MemoryStore, "write", slow)
    monkeypatch.setattr(pools, "LOCAL", TaskSize(0, 1))
    monkeypatch.setattr(work, "PENDING_BYTES", 50 * 65)  # 50 seeds of 8 checkpoints and a flag
    run("ring", "greedy", threads=2, **(SMALL | {"seeds": 400}))
    assert seeds["stored"] == 400 and seeds["most"] <= 50


def test_progress_off_a_terminal_is_rare_lines_on_standard_error(capsys, monkeypatch):
    run("ring", **SMALL)
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    run("ring", progress=False, **SMALL)
    assert capsys.readouterr() == ("", "")
    run("ring", **SMALL)
    printed, errors = capsys.readouterr()
    assert not printed
    assert re.fullmatch(r"100%  [\d,.]+( \w+)? epochs/s, 1 s left", errors.splitlines()[-1])


def test_a_terminal_has_a_bar_and_hears_of_compiling_only_when_that_happens(capsys, monkeypatch):
    run("ring", **SMALL)
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(progress, "_BAR_SECONDS", 0)
    run("ring", **SMALL)
    printed, errors = capsys.readouterr()
    assert not printed and "━" in errors and "epochs/s" in errors and "compiling" not in errors

    def compile_and_check(job):
        jit._announce("[bold]Mine")
        threading.Event().wait(0.3)

    monkeypatch.setattr(work, "compile_and_check", compile_and_check)
    run("ring", "ucb", **SMALL)
    assert "compiling [bold]Mine" in capsys.readouterr().err


def test_progress_counts_the_rounds_to_come(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    task = dataclasses.replace(whole(8, 100), advanced=800)
    with ExitStack() as closing:
        shown = progress.Progress(True, closing)
        for to_come in 3, 0:
            shown.note, shown.foreseen = f"{to_come} to come", to_come * task.seconds
            shown.add([task])
            shown.finished(task)
            shown.show()
    lines = capsys.readouterr().err.splitlines()
    assert [(line[:4], line[-9:]) for line in lines] == [
        (" 25%", "3 to come"),
        ("100%", "0 to come"),
    ]


def test_one_pool_serves_all_the_rounds_of_a_precision(monkeypatch):
    opening = mock.Mock(wraps=pools.open_pool)
    monkeypatch.setattr(work, "open_pool", opening)
    assert run("ring", "greedy", epochs=300, precision="15%").seeds > 64
    assert opening.call_count == 1
